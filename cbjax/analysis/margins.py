"""Means over a file's rows, with intervals that cover its units and any seeds.

A figure is the mean of one term for each row. A term of NaN marks a row that does not count.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cbjax.analysis.intervals import mean_error, t_quantile
from cbjax.analysis.ranking import Gain
from cbjax.datasets.sample import Sample

_LATEST = 1 / 4, 1 / 2, 1 / 8, 1 / 16
_FEWEST_LATE_UNITS = 20
_SELDOM = 10  # A steady gain seems to fall in one of 40 files, over so many, for each test.


def margin(
    row_variance: float,
    by_seed: Iterable[ArrayLike] = (),
    comparisons: int = 1,
    row_freedom: float = math.inf,
) -> float:
    """How far a 95% interval reaches, when it is the best of so many comparisons.

    Each of `by_seed` holds the values of a mean over seeds that enters the estimate. The degrees
    of freedom are Satterthwaite's. NaN if one of them has fewer than two values.
    """
    errors = [mean_error(values)[1:] for values in by_seed]
    if any(count < 2 for _, count in errors):
        return math.nan
    parts = [(row_variance, row_freedom), *((error**2, count - 1) for error, count in errors)]
    if not (variance := sum(part for part, _ in parts)) > 0:
        return float(variance)
    shares = sum((part / variance) ** 2 / freedom for part, freedom in parts)
    return float(t_quantile(1 + 1 / max(shares, 1e-9), max(comparisons, 1)) * np.sqrt(variance))


def mean_over_rows(
    terms: np.ndarray,
    sample: Sample,
    comparisons: int = 1,
    by_seed: Iterable[ArrayLike] = (),
    unseen: tuple[float, float] = (0, 0),
) -> Gain:
    """The mean with its 95% interval. Errors are summed by unit.

    The fewer units carry the variance, as under heavy tails, the fewer its degrees of freedom.
    `unseen` is how far one more extreme row would move the mean down and up. Allowing for about
    two of those is what Wilson's interval does for a share.
    """
    if not (counts := ~np.isnan(terms)).any():
        return Gain(math.nan, math.nan, math.nan)
    mean, units = float(terms[counts].mean()), sample.units[counts]
    squares = (np.bincount(units, terms[counts] - mean)[np.bincount(units) > 0] / len(units)) ** 2
    if (count := len(squares)) < 2:
        return Gain(mean, math.nan, math.nan)
    variance, by_seed = squares.sum() * count / (count - 1), list(by_seed)
    spread = ((squares / squares.sum()) ** 2).sum() - 1 / count if variance else 0
    freedom = min(count - 1, 2 / max(spread, 1e-12))
    z = margin(1, (), comparisons)
    down, up = (margin(variance + (z * x) ** 2 / 2, by_seed, comparisons, freedom) for x in unseen)
    return Gain(mean, mean - down, mean + up)


class Lapse(NamedTuple):
    """A gain that does not hold to the end of the file."""

    share: float
    """Of the rows, the latest."""
    gain: Gain
    """In those."""


def lapse(terms: np.ndarray, sample: Sample) -> Lapse | None:
    """Whether a gain is gone in the latest rows, or is on its way to that."""
    if sample.places is None:
        return None
    if (fallen := fall(terms, sample)) and fallen.gain.value + fallen.gain.low <= 0:
        return fallen
    last = Lapse(_LATEST[0], _within(terms, sample, sample.places >= 1 - _LATEST[0]))
    # The least-squares line of the terms in time: its slope, and its value at the end.
    mean, centre = np.nanmean(terms), sample.places[~np.isnan(terms)].mean()
    spread = sample.places[~np.isnan(terms)].var() or math.inf
    slopes = (sample.places - centre) * (terms - mean) / spread
    is_falling = mean_over_rows(slopes, sample, _SELDOM).high < 0
    if is_falling and not mean_over_rows(terms + (1 - centre) * slopes, sample).is_shown:
        return last
    return last if last.gain.value <= 0 else None


def fall(terms: np.ndarray, sample: Sample) -> Lapse | None:
    """Of the latest parts whose mean is clearly below the earlier rows', the lowest."""
    if sample.places is None:
        return None
    found = []
    for share in _LATEST:
        is_late = sample.places >= 1 - share
        if len(np.unique(sample.units[is_late & ~np.isnan(terms)])) >= _FEWEST_LATE_UNITS:
            late, early = (_within(terms, sample, rows, _SELDOM) for rows in (is_late, ~is_late))
            if early.value - late.value > math.hypot(
                early.value - early.low, late.high - late.value
            ):
                found.append(Lapse(share, _within(terms, sample, is_late)))
    return min(found, key=lambda each: each.gain.high, default=None)


def _within(terms: np.ndarray, sample: Sample, rows: np.ndarray, comparisons: int = 1) -> Gain:
    return mean_over_rows(np.where(rows, terms, np.nan), sample, comparisons)
