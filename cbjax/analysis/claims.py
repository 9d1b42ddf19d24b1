"""A claimed rate, and how a sweep file states one."""

import dataclasses
import math
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from cbjax.analysis.points import flattened
from cbjax.analysis.rates import read_rate
from cbjax.analysis.selection import Selection, rate_sizes, select
from cbjax.analysis.verdicts import Direction
from cbjax.core.errors import InputError, require_known, unknown
from cbjax.core.fields import is_real

SEARCH = "search"
"""The path that marks the points which a search found."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Claim:
    """The statement that a learner's mean `y` at the horizon grows like `x` to the `exponent`.

    A `rate` may take the place of both.
    """

    learner: str
    """The learner's name in the sweep."""
    x: str | Sequence[str] = ()
    """A swept path, "log(path)", "L*", "R*", "bound" or a record. A list is fitted jointly."""
    exponent: float | Sequence[float] = ()
    """The claimed exponent, one for each x."""
    y: str = "regret"
    """The record that grows."""
    worst_over: str | Sequence[str] = ()
    """Swept paths over which the largest mean is taken: the envelope."""
    best_over: str | Sequence[str] = ()
    """Swept paths over which the smallest envelope is then taken: a tuned parameter."""
    where: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """For some swept paths, the value or list of values to keep."""
    label: str = ""
    """What figures call it; by default the learner's name."""
    rate: str = ""
    """A formula such as "√(KT ln N)" or "a + b·ln T". By default x is each size that moves."""
    direction: Direction = "about"
    """An upper bound is "at most", a lower bound "at least", and both together "about"."""
    quantile: float | None = None
    """The quantile of `y` over seeds, such as 0.95, in place of its mean."""
    search: str | Mapping[str, Sequence[float]] = ""
    """In place of `worst_over`: a family of the audit, or [low, high] for some "env.…" paths."""
    budget: float | None = None
    """Millions of rounds that each search evolves for, at each size."""
    bound: str = ""
    """In place of `rate`: a formula with its constants, which `y` itself must not pass."""

    def __post_init__(self) -> None:
        for name in ("learner", "y", "label", "rate", "bound"):
            if not isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be text, not {getattr(self, name)!r}")
        for name in ("x", "worst_over", "best_over"):
            if not all(isinstance(path, str) for path in listed(getattr(self, name))):
                raise InputError(f"{name} must be a name or a list of names")
        if not isinstance(self.where, Mapping):
            raise InputError('where must be a table, such as { "env.gap" = 0.25 }')
        if not isinstance(self.search, str | Mapping):
            raise InputError(
                'search must be a family, or ranges such as { "env.gap" = [0.01, 0.5] }'
            )
        if self.budget is not None and not self.search:
            raise InputError("budget is that of a search, and the claim has none")
        if self.direction not in typing.get_args(Direction):
            raise unknown("direction", self.direction, typing.get_args(Direction))
        if self.quantile is not None and not (is_real(self.quantile) and 0 < self.quantile < 1):
            raise InputError(f"quantile must lie between 0 and 1, not {self.quantile!r}")
        exponents = listed(self.exponent)
        if not all(is_real(exponent) and math.isfinite(exponent) for exponent in exponents):
            raise InputError(f"exponent must be a number such as 0.5, not {self.exponent!r}")
        if self.bound and (self.rate or exponents or read_rate(self.bound).has_constant):
            raise InputError("a bound is a formula with no free constant, rate or exponent")
        if self.formula:
            read_rate(self.formula)
            if exponents:
                raise InputError("give either rate or exponent, not both")
        elif not exponents:
            raise InputError('it needs x and exponent, or a rate such as "sqrt(K T ln N)"')
        elif len(exponents) != len(listed(self.x)):
            raise InputError("x and exponent must have the same number of entries, one or more")

    @property
    def formula(self) -> str:
        return self.rate or self.bound


def parse_claims(
    tables: Sequence[Mapping[str, Any] | Claim],
    points: pd.DataFrame,
    recorded: Callable[[str], set[str]],
    settings: pd.DataFrame | None = None,
) -> list[Claim]:
    """The `[[claims]]` of a sweep file, refused unless the points and records suit them."""
    claims = read_claims(tables)
    _each(claims, lambda claim: selection_for(claim, points, recorded(claim.learner), settings))
    return claims


def read_claims(tables: Sequence[Mapping[str, Any] | Claim]) -> list[Claim]:
    """The `[[claims]]` of a sweep file, each checked alone."""
    if not isinstance(tables, list | tuple):
        raise InputError("claims must be a list of tables: start each with [[claims]]")
    return _each(tables, lambda table: table if isinstance(table, Claim) else _from_table(table))


def _each(claims: Sequence[Any], function: Callable[[Any], Any]) -> list[Any]:
    results = []
    for position, claim in enumerate(claims, 1):
        try:
            results.append(function(claim))
        except InputError as error:
            raise InputError(f"claim {position}: {error}") from None
    return results


def search_label(claim: Claim) -> str:
    """What the points of a claim's search are marked with; empty if it has none."""
    if not claim.search:
        return ""
    space = claim.search
    if not isinstance(space, str):
        space = ", ".join(f"{path} in {listed(ends)}" for path, ends in flattened(space).items())
    label = space if claim.y == "regret" else f"{space} for {claim.y}"
    if claim.quantile is not None:
        label += f" at the {claim.quantile:g} quantile"
    if claim.best_over:
        label += f" against every {' and '.join(listed(claim.best_over))}"
    return label if claim.budget is None else f"{label} (budget {claim.budget})"


def selection_for(
    claim: Claim, points: pd.DataFrame, recorded: set[str], settings: pd.DataFrame | None
) -> Selection:
    """The points that a claim is about. `settings` has the numbers that are not swept."""
    if claim.learner not in set(points["learner"]):
        raise unknown("learner", claim.learner, points["learner"].unique())
    if claim.y not in recorded | {"regret"}:
        raise unknown(f"record of {claim.learner} for y", claim.y, sorted(recorded | {"regret"}))
    points = points[points["learner"] == claim.learner]
    marks = points.get(SEARCH, pd.Series("", points.index))
    # Stored results may have searched the mean, and each setting alone.
    plain = dataclasses.replace(claim, quantile=None, best_over=())
    points = points[marks == search_label(claim if search_label(claim) in set(marks) else plain)]
    if points.empty:
        raise InputError(f"the sweep has no points of {claim.learner} for this claim's search")
    searched = [] if isinstance(claim.search, str) else flattened(claim.search)
    points = points.drop(columns=[SEARCH, *searched], errors="ignore")
    where = {path: listed(values) for path, values in flattened(claim.where).items()}
    worst, best = listed(claim.worst_over), listed(claim.best_over)
    rate, xs = read_rate(claim.formula) if claim.formula else None, listed(claim.x)
    selection = select(
        points, recorded, claim.learner, xs, worst, best, where, rate, bool(claim.bound)
    )
    if rate is None:
        return selection
    return selection._replace(sizes=rate_sizes(rate, selection, settings))


def _from_table(table: Mapping[str, Any]) -> Claim:
    if not isinstance(table, Mapping):
        raise InputError(f"it must be a table, not {table!r}")
    keys = [field.name for field in dataclasses.fields(Claim)]
    require_known("key", table, keys)
    if "learner" not in table:
        raise InputError("it needs learner")
    return Claim(**table)


def listed(value: Any) -> list[Any]:
    """A list or tuple as a list, and anything else as a list of one."""
    return list(value) if isinstance(value, list | tuple) else [value]
