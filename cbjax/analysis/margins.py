"""Intervals that cover the sampling of rows as well as of seeds, and figures to match them."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from cbjax.analysis.intervals import mean_error, t_quantile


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
