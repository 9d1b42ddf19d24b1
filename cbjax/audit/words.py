"""An audit's results in plain sentences, and its short table."""

import math

import numpy as np
import pandas as pd

from cbjax.analysis.intervals import mean_interval
from cbjax.audit.results import Audit, Case
from cbjax.search.aims import DELTAS
from cbjax.search.sizes import SYMBOLS
from cbjax.words.amounts import interval, listed_in_words, number

CAVEAT = "A search can refute a rate or a bound, and never prove one: harder instances may exist."
NEARLY_LINEAR = 0.8
"""The least slope in T that is called so."""


def answer(cases: list[Case]) -> str:
    """One learner's result: the gravest thing that was found in its setting."""
    name, symbol = cases[0].name, SYMBOLS[cases[0].x]
    inside = [case for case in cases if case.setting != "outside"]
    outside = [case for case in cases if case.setting == "outside"]
    worst = max(inside or cases, key=lambda case: np.nan_to_num(case.fit.slope, nan=-np.inf))
    growth = f"the worst regret found grows like {symbol}^{worst.fit.slope:z.2f}"
    if math.isnan(worst.fit.slope):
        growth = "the worst regret found is too small or too noisy to have a slope"
    bounded = [case for case in inside if np.isfinite(case.nearest.found.ratio_to_bound)]
    tailed = [case for case in inside if np.isfinite(case.tail_rates).any()]
    share = max((case.nearest.found.ratio_to_bound for case in bounded), default=math.nan)
    broken = [case for case in inside if case.x == "horizon" and case.fit.slope >= NEARLY_LINEAR]
    if failing := [case for case in cases if case.failed]:
        sentences = [f"{name} fails on {_families(failing)}: {failure(failing[0])}"]
    elif violating := [case for case in cases if case.is_violated]:
        gravest = max(violating, key=lambda case: np.nan_to_num(case.nearest.found.ratio_to_bound))
        sentences = [f"{name} violates its bound on {_families(violating)}: {violation(gravest)}"]
    elif broken:
        sentences = [f"{name} has nearly linear regret on {_families(broken)}: {growth}."]
        if set(broken) <= set(bounded):
            sentences.append("No violation of its bound was found at these horizons.")
    elif bounded or tailed:
        reach = f", and reaches {share:.0%} of the bound{_excuse(share)}" if bounded else ""
        families = _families(bounded or tailed)
        sentences = [f"No violation of {name}'s bound was found on {families}: {growth}{reach}."]
    elif inside:
        sentences = [f"{name} states no bound on {_families(inside)}, where {growth}."]
    else:
        sentences = [f"{name} has no guarantee on {_families(cases)}: {growth}."]
    if tailed and not any(case.is_violated for case in cases):
        sentences.append(_tails(np.fmax.reduce([case.tail_rates for case in tailed])))
    reached: dict[str, list[Case]] = {}
    for case in inside or cases:
        reached.setdefault(case.reached, []).append(case)
    sentences += [f"On {_families(own)} it reached {sizes}." for sizes, own in reached.items()]
    for case in inside or cases:
        sentences += [f"On {case.family}, {text}." for text in case.disagreements]
        sentences += [f"On {case.family}, {stop[0].lower()}{stop[1:]}" for stop in case.stops]
    if outside:
        verb = "is" if len(outside) == 1 else "are"
        sentences.append(f"{_families(outside).capitalize()} {verb} outside its setting.")
    return " ".join(dict.fromkeys(sentences))


def violation(case: Case) -> str:
    """The numbers of a case's gravest violation."""
    found, place = case.gravest.found, case.gravest.place
    if not found.violated_at:
        rate = found.tail_rates[DELTAS.index(found.violated_delta)]
        return (
            f"{rate:.0%} of {len(found.regret):,} runs exceed its tail bound for "
            f"δ = {found.violated_delta:g} at {place}."
        )
    at = np.searchsorted(found.rounds, found.violated_at)
    mean, low, high = (number(round(float(v), 1)) for v in mean_interval(found.regret[:, at]))
    early = f", after round {found.violated_at}" if found.violated_at < found.horizon else ""
    bound = number(found.bound[at])
    return f"regret is {mean} ({low} to {high}) against a bound of {bound} at {place}{early}."


def _excuse(share: float) -> str:
    """For a share of the bound that is no violation."""
    return ", which noise can explain" if share > 1 else ""


def _tails(rates: np.ndarray) -> str:
    parts = [f"{rate:.1%} for δ = {delta:g}" for rate, delta in zip(rates, DELTAS, strict=True)]
    return f"The largest share of runs that exceed its tail bound is {', and '.join(parts)}."


def failure(case: Case) -> str:
    """How many trials failed, and what that means."""
    return (
        f"{case.failed:,} trials met a number that is not finite, or played probabilities that "
        "are no distribution."
    )


def detail(case: Case) -> str:
    """One family's result."""
    fit, nearest = case.fit, case.nearest
    slope = interval(fit.slope, fit.low, fit.high)
    sentences = [f"Regret on the hardest instances found has {slope} in {SYMBOLS[case.x]}."]
    if np.isfinite(fit.bound_slope):
        sentences.append(f"The bound's is {fit.bound_slope:z.2f}.")
    if case.is_violated:
        sentences.append(f"The bound is violated: {violation(case)}")
    elif np.isfinite(share := nearest.found.ratio_to_bound):
        place = f"{nearest.place}{_excuse(share)}"
        sentences.append(f"Regret reaches {share:.0%} of the bound at {place}.")
        if all(not x.found.bound[-1] < x.found.horizon for x in case.probes):
            sentences.append(
                "That bound is above the largest possible regret, so it cannot be violated."
            )
    elif case.setting == "outside":
        sentences.append(
            "This family is outside the learner's setting, so that refutes no theorem."
        )
    else:
        sentences.append("The learner states no bound on the mean here.")
    if np.isfinite(case.tail_rates).any() and not case.is_violated:
        sentences.append(_tails(case.tail_rates))
    sentences += [f"It reached {case.reached}.", *dict.fromkeys(case.stops)]
    if "num_contexts" not in case.uses:
        sentences.append("The learner ignores contexts, so there is only one.")
    if case.family == "misspecified" and len({type(found.env) for found in case.hardest}) > 1:
        sentences.append(
            "The hardest is a finite class at some sizes, and a linear model at others."
        )
    return " ".join([*sentences, *(f"Warning: {warning}." for warning in case.warnings())])


def short_table(audit: Audit) -> pd.DataFrame:
    """What people read, as text."""
    rows = []
    for row in audit.table.to_dict("records"):
        faults = {
            "trials fail": row["failed"],
            "bound violated": row["bound_violated"],
            "outside its setting": row["setting"] == "outside",
            "bends": "bends" in row["warnings"],
            "searches disagree": "disagree" in row["warnings"],
        }
        notes = [note for note, applies in faults.items() if applies]
        top = audit.hardest[row["learner"], row["family"]][-1]
        slope = interval(row["slope"], row["slope_low"], row["slope_high"])
        rows.append(
            {"learner": row["learner"], "family": row["family"]}
            | {"slope (95%)": slope.removeprefix("slope ")}
            | {
                "T": f"{top.horizon:,}",
                "regret": _whole(row["regret"]),
                "bound": _whole(row["bound"]),
            }
            | {"largest share": _shown(row["ratio_to_bound"], ".0%"), "note": ", ".join(notes)}
        )
    table = pd.DataFrame(rows)
    table = table.loc[:, (table != "").any()]
    return table.drop(columns="learner") if table["learner"].nunique() == 1 else table


def _whole(value: float) -> str:
    return _shown(value, ",.0f" if abs(value) >= 100 else ".3g")


def _shown(value: float, format: str) -> str:
    return "" if math.isnan(value) else f"{value:{format}}"


def _families(cases: list[Case]) -> str:
    return listed_in_words([case.family for case in cases])
