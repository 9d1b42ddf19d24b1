"""The reasons to distrust a rate or a bound, in words. `analysis` finds which of them apply."""

import pandas as pd

from cbjax.words.amounts import number
from cbjax.words.names import describe

NO_SLOPE = "no slope: {y} and x must be positive at every point, and x must vary"
NO_INTERVAL = "no interval: too few seeds, or {y} is too close to 0"
BEND = "the curve bends: its slope in {x} goes from {before:z.2f} to {after:z.2f}"
RATE_BENDS = ", where the rate's goes from {rate_before:z.2f} to {rate_after:z.2f}"
THIN_TAIL = "only {beyond:.2g} seeds lie beyond the quantile, so its interval is too narrow"
FAILED = "failed trials are left out: {count}"
EDGE = "the {case} {name} is on the grid's {end} edge {places}"
SATURATED = "regret is saturated (the learner barely learns) {places}"


def places(points: pd.DataFrame, total: int, paths: list[str]) -> str:
    """Where these are, among so many points that differ in these paths."""
    if len(points) == total:
        return "at every point"
    first = f"at {describe(points.iloc[0], paths)}"
    return f"{first} and {len(points) - 1} more" if len(points) > 1 else first


def violation(round: float, regret: float, bound: float, place: str, others: int) -> str:
    """A learner's worst violation of its bound, at a place, and how many others it has."""
    text = (
        f"the bound is violated: mean regret is {number(regret)} against a bound of "
        f"{number(bound)} after round {number(round)}"
    )
    if place:
        text += f" at {place}"
    return f"{text}, and at {others} more of its points" if others else text
