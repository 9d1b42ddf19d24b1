"""An audit's results in plain sentences, and its short table."""

import math
from typing import Any

import numpy as np
import pandas as pd

from cbjax.analysis.intervals import mean_interval
from cbjax.audit.request import SYMBOLS, Request
from cbjax.audit.results import Audit, Case
from cbjax.words.amounts import interval, number

CAVEAT = "A search can refute a rate or a bound, and never prove one: harder instances may exist."
NEARLY_LINEAR = 0.8
"""The least slope in T that is called so."""


def answer(cases: list[Case], request: Request) -> str:
    """One learner's result: the gravest thing that was found in its setting."""
    name, symbol = cases[0].name, SYMBOLS[request.x]
    inside = [case for case in cases if case.setting != "outside"]
    outside = [case for case in cases if case.setting == "outside"]
    worst = max(inside or cases, key=lambda case: np.nan_to_num(case.fit.slope, nan=-np.inf))
    growth = f"regret grows like {symbol}^{worst.fit.slope:z.2f}"
    if math.isnan(worst.fit.slope):
        growth = "regret is too small to have a slope"
    bounded = [case for case in inside if np.isfinite(case.nearest[1].ratio_to_bound)]
    share = max((case.nearest[1].ratio_to_bound for case in bounded), default=math.nan)
    is_linear = request.x == "horizon"
    broken = [case for case in inside if is_linear and case.fit.slope >= NEARLY_LINEAR]
    if failing := [case for case in cases if case.failed]:
        text = f"{name} fails on {_families(failing)}: {failure(failing[0])}"
    elif violating := [case for case in cases if case.is_violated]:
        gravest = max(violating, key=lambda case: case.nearest[1].ratio_to_bound)
        text = f"{name} violates its bound on {_families(violating)}: {violation(gravest, request)}"
    elif broken:
        text = f"{name} has nearly linear regret on {_families(broken)}: at worst, {growth}."
        text += " It stays under its bound at these horizons." * (set(broken) <= set(bounded))
    elif bounded:
        text = (
            f"No violation of {name}'s bound was found on {_families(bounded)}: at worst, "
            f"{growth}, and reaches {share:.0%} of the bound."
        )
    elif inside:
        text = f"{name} states no bound on {_families(inside)}, where at worst {growth}."
    else:
        text = f"{name} has no guarantee on {_families(cases)}: at worst, {growth}."
    if outside:
        verb = "is" if len(outside) == 1 else "are"
        text += f" {_families(outside).capitalize()} {verb} outside its setting."
    return text


def violation(case: Case, request: Request) -> str:
    """The numbers of a case's gravest violation."""
    place, found = case.nearest
    at = np.searchsorted(found.rounds, found.violated_at)
    mean, low, high = (number(round(float(v), 1)) for v in mean_interval(found.regret[:, at]))
    early = f", after round {found.violated_at}" * (found.violated_at < found.horizon)
    return (
        f"regret is {mean} ({low} to {high}) against a bound of {found.bound[at]:.4g} at "
        f"{SYMBOLS[request.x]} = {request.values[place]}{early}."
    )


def failure(case: Case) -> str:
    """How many trials failed, and what that means."""
    return (
        f"{case.failed:,} trials met a number that is not finite, or played probabilities that "
        "are no distribution."
    )


def detail(case: Case, request: Request) -> str:
    """One family's result."""
    fit, symbol = case.fit, SYMBOLS[request.x]
    text = f"Regret on the hardest instances found has {interval(fit.slope, fit.low, fit.high)}"
    text += f" in {symbol}."
    if np.isfinite(case.bound_slope):
        text += f" The bound's is {case.bound_slope:z.2f}."
    if case.is_violated:
        text += f" The bound is violated: {violation(case, request)}"
    elif np.isfinite(share := case.nearest[1].ratio_to_bound):
        text += f" Regret reaches {share:.0%} of the bound"
        text += ", which noise can explain." if share > 1 else "."
        if any(found.bound[-1] >= found.horizon for found in case.tightest[-1:]):
            text += " That bound is above the largest possible regret, so it cannot be violated."
    elif case.setting == "outside":
        text += " This family is outside the learner's setting, so that refutes no theorem."
    else:
        text += " The learner states no bound here."
    last: Any = case.hardest[-1].env
    if last.means.shape[1] == 1 != request.ladder[0].num_contexts:
        text += " The learner ignores contexts, so there is only one."
    if len({type(found.env) for found in case.hardest}) > 1:
        text += " The hardest is a finite class at some sizes, and a linear model at others."
    return " ".join([text, *(f"Warning: {warning}." for warning in case.warnings())])


def short_table(audit: Audit, request: Request) -> pd.DataFrame:
    """What people read, as text."""
    largest, rows = f"{SYMBOLS[request.x]} = {request.values[-1]}", []
    for row in audit.table.to_dict("records"):
        notes = ["trials fail"] * bool(row["failed"]) + ["bound violated"] * row["bound_violated"]
        notes += ["outside its setting"] * (row["setting"] == "outside")
        notes += ["bends"] * ("bends" in row["warnings"])
        slope = interval(row["slope"], row["slope_low"], row["slope_high"])
        rows.append(
            {"learner": row["learner"], "family": row["family"]}
            | {"slope (95%)": slope.removeprefix("slope ")}
            | {f"regret at {largest}": _whole(row["regret"]), "bound": _whole(row["bound"])}
            | {"largest share": _shown(row["ratio_to_bound"], ".0%"), "note": ", ".join(notes)}
        )
    table = pd.DataFrame(rows)
    table = table.loc[:, (table != "").any()]
    return table.drop(columns="learner") if table["learner"].nunique() == 1 else table


def skipped(audit: Audit) -> list[str]:
    """Which families were not searched, and why."""
    families: dict[tuple[str, str], list[str]] = {}
    for (name, family), reason in audit.skipped.items():
        families.setdefault((name, reason.rstrip(".")), []).append(family)
    return [
        f"{name} was not audited on {' or '.join(own)}, as {reason}."
        for (name, reason), own in families.items()
    ]


def _whole(value: float) -> str:
    return _shown(value, ",.0f" if abs(value) >= 100 else ".3g")


def _shown(value: float, format: str) -> str:
    return "" if math.isnan(value) else f"{value:{format}}"


def _families(cases: list[Case]) -> str:
    *others, last = (case.family for case in cases)
    return f"{', '.join(others)} and {last}" if others else last
