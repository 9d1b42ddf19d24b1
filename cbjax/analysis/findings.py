"""Checking claims: the slope of ln y on ln x, redone on resampled seeds, and its verdict."""

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.cautions import cautions
from cbjax.analysis.claims import Claim, listed, search_label, selection_for
from cbjax.analysis.fits import Fit, fit_increments, fit_powers, fit_terms, log
from cbjax.analysis.intervals import bootstrap_interval, resampled, with_searches, with_shared_luck
from cbjax.analysis.points import (
    at_horizon,
    final_bound,
    point_table,
    stored_settings,
    stored_shortfalls,
)
from cbjax.analysis.rates import read_rate, terms_of
from cbjax.analysis.runs import Source, as_results
from cbjax.analysis.selection import RECORDS, Selection
from cbjax.analysis.verdicts import REFUTING, Direction, Verdict, verdict_of_sum
from cbjax.analysis.violations import violation_warnings, violations
from cbjax.core import InputError
from cbjax.words.names import describe

_ROUNDING = 1e-4


class Coefficient(NamedTuple):
    """The factor of one term of a formula, with its 95% interval."""

    term: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2g} ({self.low:.2g} to {self.high:.2g}) × {self.term}"


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """What the results say about one exponent of a claim."""

    claim: Claim
    x: str
    exponent: float
    """The claimed exponent, or the slope that the claimed rate has on the same points."""
    slope: float
    slope_low: float
    slope_high: float
    verdict: Verdict
    ratio_to_bound: float
    """The largest mean regret over its bound among the fitted points; NaN without a theorem."""
    curve: pd.DataFrame = dataclasses.field(repr=False)
    """By `x`: `y`, `y_low`, `y_high`, `fit`, `bound`, and the `local_slope` from the row before,
    with its `_low` and `_high`. In a joint fit, every other x is moved to its geometric mean."""
    warnings: tuple[str, ...]
    bound_violated: bool = False
    """Whether regret is above the learner's bound, beyond noise, at a point of the claim."""
    scope: str = ""
    """The instances that the verdict is about. It says nothing of any others."""
    joint_with: tuple[str, ...] = ()
    """The other x of a joint fit."""
    ratio_to_formula: float = math.nan
    """The largest y over the claimed formula, constants included, among the fitted points. For a
    `bound` from below, it is the least."""
    coefficients: tuple[Coefficient, ...] = ()
    """For a formula that is a sum, the factor of each term that fits best."""
    best: str = ""
    """With `best_over`, the best setting at the largest x."""
    x_falls: bool = False
    """Whether the rate is about small x, as 1/Δ is."""

    @property
    def checked(self) -> str:
        """What the verdict is about: "level" for a claim with `bound`, and otherwise "growth"."""
        return "level" if self.claim.bound else "growth"

    @property
    def refuted(self) -> bool:
        """Whether the whole interval lies on a side that the claim forbids."""
        is_false = self.checked == "level" and self.verdict == "violates its bound"
        return is_false or self.verdict in REFUTING


def check_claims(results: Source, claims: Claim | Iterable[Claim]) -> list[Finding]:
    """One finding for each claim, or for each x of a joint claim."""
    results = as_results(results)
    points, recorded = point_table(results), set(map(str, results.data_vars))
    claims = [claims] if isinstance(claims, Claim) else list(claims)
    if not all(isinstance(claim, Claim) for claim in claims):
        raise InputError("claims must be a list of cbjax.analysis.Claim")
    settings, above, findings = stored_settings(results), violations(results), []
    for claim in claims:
        selection = selection_for(claim, points, recorded, settings)
        kinds = [] if settings is None else settings.loc[selection.points.index, "env.kind"]
        findings += _check(results, claim, selection, above, _scope(claim, list(kinds)))
    return findings


def claims_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """One row per finding."""
    measured = ["x", "exponent", "slope", "slope_low", "slope_high", "verdict"]
    stated, judged = ["direction", "rate", "quantile"], ["refuted", "bound_violated", "scope"]
    judged += ["checked", "ratio_to_formula", "best"]
    rows = [
        [
            finding.claim.learner,
            *(getattr(finding, name) for name in measured),
            finding.claim.label,
            finding.claim.y,
            finding.ratio_to_bound,
            ", ".join(finding.joint_with),
            "; ".join(finding.warnings),
            finding.claim.direction,
            finding.claim.formula,
            finding.claim.quantile,
            *(getattr(finding, name) for name in judged),
            " + ".join(map(str, finding.coefficients)),
        ]
        for finding in findings
    ]
    columns = ["learner", *measured, "label", "y", "ratio_to_bound", "joint_with", "warnings"]
    return pd.DataFrame(rows, columns=pd.Index([*columns, *stated, *judged, "coefficients"]))


def _check(
    results: xr.Dataset, claim: Claim, selection: Selection, above: pd.DataFrame, scope: str
) -> list[Finding]:
    """Arrays here start with an axis of resamples, whose first entry is the data as they are."""
    rows, rate = selection.points.index.to_numpy(), selection.rate
    trials = at_horizon(results, claim.y)[rows]
    values = with_searches(resampled(trials, claim.quantile), stored_shortfalls(results)[rows])
    chosen = _choose(values, selection)
    seeds = int((~np.isnan(trials[chosen[0]])).sum(1).min())
    x, y = _x_values(results, selection, chosen), np.take_along_axis(values, chosen, 1)
    log_x = log(np.where([variable.is_log for variable in selection.variables], log(x), x))

    def at_levels(formula: str) -> np.ndarray:
        sizes = {name: _means(results, RECORDS[name], rows)[0] for name in RECORDS}
        found = read_rate(formula)(sizes | dict(selection.sizes or {}))
        return np.broadcast_to(found, len(rows))[chosen[0]]

    if rate is None:
        claimed = np.exp(log_x[0] @ np.array(listed(claim.exponent), float))
    else:
        claimed = at_levels(claim.formula)
    kinds = set(results["regret_kind"].to_numpy()[rows])
    is_regret = claim.y == "regret" or {f"{kind}_regret" for kind in kinds} == {claim.y}
    is_bounded = is_regret and claim.quantile is None
    bounds = np.where(is_bounded, final_bound(results)[rows[chosen[0]]], np.nan)
    level = _level_verdict(y, claimed, seeds, claim.direction) if claim.bound else None
    if claim.search:
        y = with_shared_luck(y)
    limit = claimed if claim.bound else bounds

    def against(formula: np.ndarray) -> list[Fit]:
        return fit_powers(log_x, y, log(formula), limit, seeds)

    coefficients, term_fits = [], []
    if rate and rate.has_constant:
        fits = [fit_increments(x[0, :, 0], y, claimed, limit, seeds)]
    elif len(terms := terms_of(claim.formula)) > 1:
        columns = np.column_stack([at_levels(term) for term in terms])
        factors, *ends = fit_terms(y, columns, seeds)
        coefficients = [Coefficient(*each) for each in zip(terms, factors, *ends, strict=True)]
        are_free = not claim.bound and np.isfinite(factors).all()  # Only a level fixes them.
        fits = against(columns @ factors if are_free else claimed)
        term_fits = [against(column) for column in columns.T if are_free and column.all()]
    else:
        fits = against(claimed)
    is_violated = is_regret and bool(above.index.isin(rows).any())
    own = above[above.index.isin(rows)] if is_violated else above
    alarm = violation_warnings(results, own).get(claim.learner)
    top = selection.points.iloc[chosen[0, np.nan_to_num(claimed).argmax()]]

    findings, names = [], [variable.text for variable in selection.variables]
    for term, (name, fit) in enumerate(zip(names, fits, strict=True)):
        if rate is None:
            fit = fit._replace(exponent=float(listed(claim.exponent)[term]))
        notes = cautions(results, claim, selection, chosen[0], fit, name)
        ratios = (y[0] / claimed)[slice(None) if level else fit.is_fitted]
        of_terms = (each[term].verdict(claim.direction, is_violated) for each in term_fits)
        verdict = level or verdict_of_sum(fit.verdict(claim.direction, is_violated), of_terms)
        if verdict in ("matches", "holds") and not _reaches(claim.quantile, seeds):
            verdict = "inconclusive"
        extreme = np.fmin if level and claim.direction == "at least" else np.fmax
        findings.append(
            Finding(
                claim=claim,
                x=name,
                exponent=fit.exponent,
                slope=fit.slope,
                slope_low=fit.low,
                slope_high=fit.high,
                verdict=verdict,
                ratio_to_bound=float(np.exp(np.fmax.reduce(log(y[0]) - log(bounds)))),
                curve=fit.curve,
                warnings=(*filter(None, [alarm]), *notes),
                bound_violated=is_violated or level == "violates its bound",
                scope=scope,
                joint_with=tuple(other for other in names if other != name),
                ratio_to_formula=float(extreme.reduce(ratios)),
                coefficients=tuple(coefficients),
                best=describe(top, selection.best_over),
                x_falls=fit.x_falls,
            )
        )
    return findings


def _level_verdict(y: np.ndarray, formula: np.ndarray, seeds: int, direction: Direction) -> Verdict:
    """Whether y is under the formula at every level, or over it for a claim of "at least"."""
    excess = formula - y if direction == "at least" else y - formula
    _, low, high = bootstrap_interval(excess / np.abs(formula), seeds, comparisons=len(formula))
    if (low > _ROUNDING).any():
        return "violates its bound"
    return "holds" if (high <= _ROUNDING).all() else "inconclusive"


def _reaches(quantile: float | None, seeds: int) -> bool:
    """Whether, with 95% chance, some seed lies beyond the quantile."""
    return quantile is None or max(quantile, 1 - quantile) ** seeds <= 0.05


def _scope(claim: Claim, kinds: list[str]) -> str:
    family = " and ".join(dict.fromkeys(kinds))
    if not claim.search:
        return family and f"the {family} family only"
    space = (
        claim.search if isinstance(claim.search, str) else f"{family} with {search_label(claim)}"
    )
    return f"what a search found in {space}, which can refute and never prove"


def _choose(values: np.ndarray, selection: Selection) -> np.ndarray:
    """Each level's point, (resample, level): the best tuning's worst case."""
    values = np.nan_to_num(values, nan=np.inf)  # Where every trial failed is worst, and never best.
    chosen = []
    for tunings in selection.levels:
        worst = np.stack([cases[values[:, cases].argmax(1)] for cases in tunings], 1)
        best = np.take_along_axis(values, worst, 1).argmin(1)
        chosen.append(worst[np.arange(len(worst)), best])
    return np.stack(chosen, 1)


def _x_values(results: xr.Dataset, selection: Selection, chosen: np.ndarray) -> np.ndarray:
    """Every x at the chosen points, before any logarithm, (resample, level, x)."""
    columns = [
        selection.points[variable.name].to_numpy(float)[chosen]
        if variable.is_swept
        else np.take_along_axis(_means(results, variable.name, selection.points.index), chosen, 1)
        for variable in selection.variables
    ]
    return np.stack(columns, -1)


def _means(results: xr.Dataset, name: str, rows: np.ndarray | pd.Index) -> np.ndarray:
    return resampled(at_horizon(results, name)[rows])
