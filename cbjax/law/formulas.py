"""The rate that a law's constant multiplies."""

from collections.abc import Sequence

import numpy as np

from cbjax.analysis.rates import read_rate
from cbjax.core import InputError
from cbjax.search.sizes import EVERY_SYMBOL, Sizes

BOUND = "bound"
"""The name of a learner's bound, where it is none of the usual formulas."""

_UNDER_A_ROOT = "(K − 1)T ln N", "KT ln N", "KT ln K", "KT", "(K − 1)T", "NT ln N"
_OTHERS = ("T^(2/3) (K ln N)^(1/3)",)
_EXACT = 1e-3


def values_of(formula: str, sizes: Sequence[Sizes]) -> np.ndarray:
    """At each of these sizes."""
    known = {
        s: np.array([getattr(x, name) or 0 for x in sizes]) for name, s in EVERY_SYMBOL.items()
    }
    return np.broadcast_to(read_rate(formula)(known), len(sizes))


def require_formula(
    formula: str, names: Sequence[str], family: str, sizes: Sequence[Sizes]
) -> None:
    """Refuse a rate that has sizes which the family lacks, or is not positive at these sizes."""
    rate, symbols = read_rate(formula), [EVERY_SYMBOL[name] for name in names]
    if rate.has_constant:
        raise InputError('a law fits a factor for each term. Write a constant term as "1 + …"')
    if strangers := [name for name in rate.names if name not in symbols]:
        raise InputError(f"the rate has {strangers[0]}, but {family} has only {', '.join(symbols)}")
    for place, value in zip(sizes, values_of(formula, sizes), strict=True):
        if not 0 < value < np.inf:
            raise InputError(
                f"the rate {formula!r} must be positive, and is {value:g} at {place.only(*names)}"
            )


def formula_of_bound(bounds: np.ndarray, sizes: Sequence[Sizes]) -> str:
    """A usual formula that equals the bound at every one of these sizes, or else `BOUND`."""
    for formula in *(f"√({inside})" for inside in _UNDER_A_ROOT), *_OTHERS:
        factors = bounds / values_of(formula, sizes)
        if np.ptp(factors) < _EXACT * factors.min():
            factor = float(factors.mean())
            if abs(factor - 1) < _EXACT:
                return formula
            if formula.startswith("√") and abs(factor**2 - round(factor**2, 1)) < _EXACT:
                return f"√({round(factor**2, 1):g}{formula[2:]}"
            return f"{factor:.4g}·{formula}"
    return BOUND


def formula_of_powers(slopes: dict[str, float]) -> str:
    """Such as "T^0.8 K^0.02 (ln N)^0.01"."""
    bases = EVERY_SYMBOL | {"num_functions": "(ln N)"}
    powers = {name: round(slope, 2) for name, slope in slopes.items() if np.isfinite(slope)}
    return " ".join(f"{bases[name]}^{power:g}" for name, power in powers.items() if power) or "1"
