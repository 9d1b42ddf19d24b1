"""What an audit found, and its tables."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbjax.analysis.cautions import bend_warning
from cbjax.analysis.fits import Fit
from cbjax.analysis.intervals import mean_interval
from cbjax.core import Learner
from cbjax.search.families import Setting
from cbjax.search.hardest import Hardest, growth, resampled_regret
from cbjax.search.hunt import Found, disagreement
from cbjax.search.sizes import Sizes

_TAILS = "tail_rate_05", "tail_rate_01"


class Probe(NamedTuple):
    """An instance that was reported on, and the size whose ladder it belongs to."""

    along: str
    sizes: Sizes
    found: Hardest
    start: str = ""
    """Where it comes from, if it is the user's own."""

    @property
    def place(self) -> str:
        where = self.sizes.only(*dict.fromkeys([self.along, "horizon"]))
        return f"{where}, on {self.start}" if self.start else where


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One learner in one family."""

    name: str
    learner: Learner
    family: str
    setting: Setting
    x: str
    probes: list[Probe]
    """The hardest instance at each x, and then all others."""
    winners: list[Found]
    """By x, as the searches left them."""
    uses: tuple[str, ...]
    """The sizes that its instances have."""
    failures: int
    """Trials that failed during the search."""
    stops: list[str]
    """Sentences on what it could not reach or test."""

    @property
    def along_x(self) -> list[Probe]:
        return self.probes[: len(self.winners)]

    @property
    def hardest(self) -> list[Hardest]:
        return [probe.found for probe in self.along_x]

    @functools.cached_property
    def fit(self) -> Fit:
        x = np.array([getattr(probe.sizes, self.x) for probe in self.along_x], float)
        bounds = np.array([found.bound[-1] for found in self.hardest], float)
        regret, seeds = resampled_regret(self.hardest, self.winners)
        fit = growth(x, regret, bounds, bounds, seeds)
        return fit._replace(slope=np.nan) if np.isnan(fit.low) else fit  # That one is only noise.

    @property
    def is_violated(self) -> bool:
        return any(probe.found.is_violation for probe in self.probes)

    @property
    def nearest(self) -> Probe:
        """That of the gravest violation of the mean's bound, or else of the largest share."""
        return max(
            self.probes,
            key=lambda x: (
                x.found.violated_at > 0,
                np.nan_to_num(x.found.ratio_to_bound, nan=-np.inf),
            ),
        )

    @property
    def gravest(self) -> Probe:
        """`nearest`, unless only the tail bound is violated."""
        tails = [probe for probe in self.probes if probe.found.violated_delta]
        if self.nearest.found.violated_at or not tails:
            return self.nearest
        return max(tails, key=lambda probe: np.nansum(probe.found.tail_rates))

    @property
    def tail_rates(self) -> np.ndarray:
        """For each δ, the largest share of runs that exceeded the tail bound."""
        return np.fmax.reduce([probe.found.tail_rates for probe in self.probes])

    @property
    def reached(self) -> str:
        """The largest of each size that was searched, in words."""
        own = [probe.sizes for probe in self.probes if not probe.start]
        tops = {name: max(getattr(sizes, name) or 0 for sizes in own) for name in self.uses}
        tops = {name: top for name, top in tops.items() if top}
        return own[0].replace(**tops).only(*tops)

    @property
    def failed(self) -> int:
        """Trials that failed, in the search or after it."""
        return self.failures + sum(int((x.found.failed_at > 0).sum()) for x in self.probes)

    @property
    def disagreements(self) -> list[str]:
        return list(disagreement(self.winners, [probe.place for probe in self.along_x]))

    def warnings(self) -> Iterator[str]:
        if self.failed:
            yield f"{self.failed:,} trials failed, and are left out of the means"
        if np.isnan(self.fit.slope):
            yield "no slope: mean regret must be clearly above 0 at every size"
        if self.fit.bend is not None:
            yield bend_warning(self.fit.bend, self.x)
        yield from self.disagreements


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Audit:
    """What `run` returns."""

    table: pd.DataFrame
    """The rows of `audit.csv`: one for each learner and each family that it can play."""
    sizes: pd.DataFrame = dataclasses.field(repr=False)
    """The rows of `sizes.csv`: the same at each size."""
    hardest: dict[tuple[str, str], list[Hardest]] = dataclasses.field(repr=False)
    """By learner and family, the hardest instance found at each value of x."""
    skipped: dict[tuple[str, str], str]
    """By learner and family, why it was not searched."""
    answers: list[str]
    """The result for each learner, in words."""


def audit_table(cases: list[Case], files: list[str]) -> pd.DataFrame:
    """One row for each case."""
    rows = []
    for case, file in zip(cases, files, strict=True):
        last, fit = case.hardest[-1], case.fit
        regret, low, high = map(float, mean_interval(last.regret[:, -1]))
        rows.append(
            {"learner": case.name, "family": case.family, "x": case.x}
            | {"slope": fit.slope, "slope_low": fit.low, "slope_high": fit.high}
            | {"regret": regret, "bound": float(last.bound[-1])}
            | {
                "ratio_to_bound": case.nearest.found.ratio_to_bound,
                "bound_violated": case.is_violated,
            }
            | {"setting": case.setting, "regret_low": low, "regret_high": high}
            | {"bound_slope": fit.bound_slope}
            | {"failed": case.failed, "instance": file, "warnings": "; ".join(case.warnings())}
            | dict(zip(_TAILS, case.tail_rates, strict=True))
            | {"reached": case.reached}
        )
    return pd.DataFrame(rows)


def sizes_table(cases: list[Case]) -> pd.DataFrame:
    """One row for each case and size. Its regret is that of the first instance found there."""
    rows = []
    for case in cases:
        groups: dict[tuple[str, Sizes, str], list[Hardest]] = {}
        for along, sizes, found, start in case.probes:
            groups.setdefault((along, sizes, start), []).append(found)
        for (along, sizes, start), founds in groups.items():
            regret, low, high = map(float, mean_interval(founds[0].regret[:, -1]))
            rows.append(
                {"learner": case.name, "family": case.family, "x": "start" if start else along}
                | {"value": getattr(sizes, along)}
                | {"regret": regret, "regret_low": low, "regret_high": high}
                | {"bound": float(founds[0].bound[-1]), "setting": case.setting}
                | {"ratio_to_bound": np.fmax.reduce([found.ratio_to_bound for found in founds])}
                | {"bound_violated": any(found.is_violation for found in founds)}
                | dict(zip(_TAILS, np.fmax.reduce([x.tail_rates for x in founds]), strict=True))
                | {name: getattr(sizes, name) for name in case.uses}
                | {"seeds": len(founds[0].regret)}
            )
    return pd.DataFrame(rows)
