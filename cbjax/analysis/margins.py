"""Intervals that cover the sampling of rows as well as of seeds, and figures to match them."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cbjax.analysis.intervals import mean_error, t_quantile
from cbjax.analysis.ranking import Gain


def margin(row_variance: float, by_seed: Iterable[ArrayLike] = (), comparisons: int = 1) -> float:
    """How far a 95% interval reaches, when it is the best of so many comparisons.

    Each of `by_seed` holds the values of a mean over seeds that enters the estimate. The degrees
    of freedom are Satterthwaite's. NaN if one of them has fewer than two values.
    """
    errors = [mean_error(values)[1:] for values in by_seed]
    if any(count < 2 for _, count in errors):
        return math.nan
    variance = row_variance + sum(error**2 for error, _ in errors)
    if not variance > 0:
        return float(variance)
    shares = sum((error**2 / variance) ** 2 / (count - 1) for error, count in errors)
    return float(t_quantile(1 + 1 / max(shares, 1e-9), max(comparisons, 1)) * np.sqrt(variance))


class Figures:
    """Writes amounts with the digits that an interval of this reach leaves worth reading."""

    def __init__(self, reach: float, scale: float = 1.0) -> None:
        step = min(reach / 2, scale / 100) if reach > 0 else scale / 100
        self._decimals = min(-math.floor(math.log10(step)), 6 - math.floor(math.log10(scale)))

    def __call__(self, value: float, sign: str = "") -> str:
        if not math.isfinite(value):
            return "–"
        if -9 < self._decimals < 9 and abs(value) < 1e15:
            return f"{value:{sign}z,.{max(self._decimals, 0)}f}"
        return f"{value:{sign}z.4g}"

    def between(self, low: float, high: float, sign: str = "") -> str:
        """Such as "0.373 to 0.383"."""
        return f"{self(low, sign)} to {self(high, sign)}" if math.isfinite(low + high) else "–"

    def gain(self, gain: Gain) -> str:
        """Such as "+0.066 (+0.059 to +0.073)"."""
        interval = f" ({self.between(gain.low, gain.high, '+')})" * math.isfinite(gain.low)
        return self(gain.value, "+") + interval
