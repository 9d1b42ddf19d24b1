"""From the hardest instances at every size to exponents, verdicts and constants."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cbjax.analysis.cautions import bend_warning
from cbjax.analysis.findings import Coefficient
from cbjax.analysis.fits import Fit, fit_terms, large_end
from cbjax.analysis.intervals import mean_interval
from cbjax.analysis.rates import terms_of
from cbjax.analysis.verdicts import verdict_of_sum
from cbjax.law.design import JOINT, Design, Ladder
from cbjax.law.formulas import formula_of_bound, formula_of_powers, values_of
from cbjax.search.hardest import Hardest, growth, resampled_regret
from cbjax.search.hunt import disagreement
from cbjax.search.sizes import Sizes

NO_CLAIM = "no claim"
"""The verdict where there is neither a bound nor a rate."""

_X = {"num_functions": "log(num_functions)"}


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Law:
    """What `run` returns."""

    table: pd.DataFrame
    """The rows of `law.csv`: one for each learner, family and size."""
    constants: pd.DataFrame
    """The rows of `constants.csv`: one for each learner, family and term of the rate."""
    points: pd.DataFrame = dataclasses.field(repr=False)
    """The rows of `points.csv`: regret, bound and rate at every point of the design."""
    skipped: dict[tuple[str, str], str]
    """By learner and family, why it was not searched."""
    answers: list[str]
    """The law of each learner and family, in a sentence."""


@dataclasses.dataclass(frozen=True, eq=False)
class Measured:
    """One learner in one family. Arrays run over the points of all its ladders."""

    design: Design
    ladders: list[Ladder]
    given: str | None
    """The user's rate."""

    @functools.cached_property
    def sizes(self) -> list[Sizes]:
        return [sizes for ladder in self.ladders for sizes in ladder.sizes]

    @functools.cached_property
    def hardest(self) -> list[Hardest]:
        return [found for ladder in self.ladders for found in ladder.hardest]

    @functools.cached_property
    def _along(self) -> np.ndarray:
        return np.array([ladder.along for ladder in self.ladders for _ in ladder.sizes])

    @functools.cached_property
    def _regret(self) -> tuple[np.ndarray, int]:
        return resampled_regret(
            self.hardest, [x for ladder in self.ladders for x in ladder.winners]
        )

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        return np.array([found.bound[-1] for found in self.hardest], float)

    @property
    def is_by_bound(self) -> bool:
        """Whether the rate is the learner's own bound."""
        return self.given is None and bool((self.bounds > 0).all())

    @property
    def is_violated(self) -> bool:
        return any(found.is_violation for found in self.hardest)

    @property
    def failed(self) -> int:
        searched = sum(found.failures for ladder in self.ladders for found in ladder.winners)
        return searched + sum(int((found.failed_at > 0).sum()) for found in self.hardest)

    @functools.cached_property
    def _xs(self) -> dict[str, np.ndarray]:
        """By size, for the ladders that have two points or more."""
        xs = {}
        for along, sizes, *_ in self.ladders:
            if along != JOINT and len(sizes) > 1:
                values = np.array([getattr(each, along) for each in sizes], float)
                xs[along] = np.log(values) if along in _X else values
        return xs

    @functools.cached_property
    def fits(self) -> dict[str, Fit]:
        claimed = self.bounds if self.given is None else self._rates
        return {along: self._fit(along, claimed) for along in self._xs}

    def _fit(self, along: str, rate: np.ndarray) -> Fit:
        (regret, seeds), own = self._regret, self._along == along
        return growth(self._xs[along], regret[:, own], rate[own], self.bounds[own], seeds)

    @functools.cached_property
    def verdicts(self) -> dict[str, str]:
        return {along: self._verdict(along) for along in self.fits}

    def _verdict(self, along: str) -> str:
        fit, is_violated = self.fits[along], self._is_violated_along(along)
        if np.isnan(fit.exponent):
            return "violates its bound" if is_violated else NO_CLAIM
        if self.given is None:
            return fit.verdict("at most", is_violated)
        alone = (self._fit(along, x).verdict("about", is_violated) for x in self._terms.values())
        return verdict_of_sum(fit.verdict("about", is_violated), alone)

    def _is_violated_along(self, along: str) -> bool:
        """The joint points count for every size."""
        pairs = zip(self._along, self.hardest, strict=True)
        return any(found.is_violation for own, found in pairs if own in (along, JOINT))

    @functools.cached_property
    def formula(self) -> str:
        if self.given is not None:
            return self.given
        if self.is_by_bound:
            return formula_of_bound(self.bounds, self.sizes)
        return formula_of_powers({along: fit.slope for along, fit in self.fits.items()})

    @functools.cached_property
    def _terms(self) -> dict[str, np.ndarray]:
        if self.is_by_bound:
            return {self.formula: self.bounds}
        return {term: values_of(term, self.sizes) for term in terms_of(self.formula)}

    @functools.cached_property
    def _is_fitted(self) -> np.ndarray:
        """The large end of each ladder, and the joint points."""
        kept = self._along == JOINT
        for along, x in self._xs.items():
            kept[self._along == along] = large_end(np.log(x))
        return kept

    @functools.cached_property
    def coefficients(self) -> list[Coefficient]:
        (regret, seeds), kept = self._regret, self._is_fitted
        terms = np.column_stack(list(self._terms.values()))[kept]
        fitted = fit_terms(regret[:, kept], terms, seeds)
        return [Coefficient(*each) for each in zip(self._terms, *fitted, strict=True)]

    @functools.cached_property
    def _fitted(self) -> np.ndarray:
        return np.array([each.value for each in self.coefficients]) @ list(self._terms.values())

    @property
    def _rates(self) -> np.ndarray:
        """The rate at every point. A sum has its fitted coefficients."""
        first, *others = self._terms.values()
        return self._fitted if others else first

    def warnings(self, along: str) -> Iterator[str]:
        [ladder] = [ladder for ladder in self.ladders if ladder.along == along]
        yield from ladder.notes
        horizons = [sizes.horizon for sizes in ladder.sizes]
        if along == "horizon" and (self.bounds[self._along == along] >= horizons).all():
            yield "the bound is at least T at every horizon, so no learner could violate it there"
        if along in self.fits:
            if (bend := self.fits[along].bend) is not None:
                yield bend_warning(bend, _X.get(along, along))
            yield from disagreement(ladder.winners, [sizes.only(along) for sizes in ladder.sizes])

    @property
    def _who(self) -> dict[str, Any]:
        return {"learner": self.design.quarry.name, "family": self.design.quarry.family}

    def law_rows(self) -> Iterator[dict[str, Any]]:
        with np.errstate(invalid="ignore", divide="ignore"):
            shares, ratios = self._regret[0][0] / self.bounds, self._regret[0][0] / self._rates
        for along, fit in self.fits.items():
            own = self._along == along
            yield (
                self._who
                | {"x": _X.get(along, along)}
                | {"slope": fit.slope, "slope_low": fit.low, "slope_high": fit.high}
                | {"bound_slope": fit.exponent, "verdict": self.verdicts[along]}
                | {"ratio_to_formula": np.fmax.reduce(ratios[own & self._is_fitted])}
                | {
                    "ratio_to_bound": np.fmax.reduce(shares[own | (self._along == JOINT)]),
                    "bound_violated": self._is_violated_along(along),
                }
                | {"failed": self.failed, "warnings": "; ".join(self.warnings(along))}
            )

    def constant_rows(self) -> Iterator[dict[str, Any]]:
        for term, value, low, high in self.coefficients:
            ends = {"constant": value, "constant_low": low, "constant_high": high}
            yield self._who | {"rate": term} | ends | {"is_bound": self.is_by_bound}

    def point_rows(self) -> Iterator[dict[str, Any]]:
        rates, fitted = self._rates, self._fitted
        for place, (along, sizes, found) in enumerate(
            zip(self._along, self.sizes, self.hardest, strict=True)
        ):
            regret, low, high = map(float, mean_interval(found.regret[:, -1]))
            yield (
                self._who
                | {"x": _X.get(along, str(along)), "value": getattr(sizes, along, np.nan)}
                | {"regret": regret, "regret_low": low, "regret_high": high}
                | {"bound": self.bounds[place], "rate": rates[place], "fit": fitted[place]}
                | {"is_fitted": self._is_fitted[place], "seeds": len(found.regret)}
                | {name: getattr(sizes, name) for name in self.design.names}
                | {"formula": self.formula if len(self._terms) == 1 else "fitted sum"}
            )
