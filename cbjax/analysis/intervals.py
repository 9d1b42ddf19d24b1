"""95% intervals over seeds. A NaN marks a failed trial, and is never averaged in."""

import functools

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

RESAMPLES = 1000

_DRAWS_AT_ONCE = 2**21

# Searches that share a start, or only carry it, agree more than whole runs do. Between search
# seeds, what is found at one size has differed by 1 to 5%.
_SHARED_LUCK = 0.03


def t_quantile(count: ArrayLike, comparisons: int = 1) -> np.ndarray:
    """How many standard errors a 95% interval from this many seeds reaches; NaN below two."""
    return stdtrit(np.asarray(count, float) - 1, 1 - 0.025 / comparisons)


def mean_error(values: ArrayLike, *, axis: int = -1) -> tuple[np.ndarray, ...]:
    """The mean along an axis, its standard error and the number of values, skipping NaNs."""
    values = np.asarray(values, float)
    count = (~np.isnan(values)).sum(axis)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis) / count
        variance = np.nansum((values - np.expand_dims(mean, axis)) ** 2, axis) / (count - 1)
        return mean, np.sqrt(variance / count), count


def mean_interval(values: ArrayLike, *, axis: int = -1) -> tuple[np.ndarray, ...]:
    """The mean along an axis and the two ends of its 95% Student interval, skipping NaNs.

    With a single value the ends are NaN.
    """
    mean, error, count = mean_error(values, axis=axis)
    reach = t_quantile(count) * error
    return mean, mean - reach, mean + reach


def resampled(values: np.ndarray, quantile: float | None = None) -> np.ndarray:
    """From (..., seed) to (1 + RESAMPLES, ...): the means or quantiles, then of resampled seeds.

    All entries share each resample, which keeps their pairing. The draws are always the same.
    """
    seeds = values.shape[-1]
    rows = values.reshape(-1, seeds)
    statistic = _means if quantile is None else functools.partial(_quantiles, level=quantile)
    rng, step = np.random.default_rng(0), max(1, _DRAWS_AT_ONCE // seeds)
    found = [statistic(rows, np.ones((1, seeds)))]
    for done in range(0, RESAMPLES, step):
        drawn = rng.integers(seeds, size=(min(step, RESAMPLES - done), seeds))
        cells = drawn + seeds * np.arange(len(drawn))[:, None]
        counts = np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape)
        found.append(statistic(rows, counts.astype(float)))
    return np.concatenate(found).reshape(-1, *values.shape[:-1])


def _means(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each row's mean when its seeds count so many times, (resample, row)."""
    with np.errstate(invalid="ignore"):
        return (counts @ np.nan_to_num(rows).T) / (counts @ (~np.isnan(rows)).T.astype(float))


def _quantiles(rows: np.ndarray, counts: np.ndarray, level: float) -> np.ndarray:
    """Likewise, the least value that this share of the seeds does not exceed."""
    columns = []
    for row in rows:
        order = np.argsort(row)
        within = np.cumsum(counts[:, order] * ~np.isnan(row[order]), 1)
        first = (within >= level * within[:, -1:] - 1e-9).argmax(1)
        columns.append(np.where(within[:, -1] > 0, row[order][first], np.nan))
    return np.stack(columns, 1)


def bootstrap_interval(
    estimates: np.ndarray, seeds: int, comparisons: int = 1
) -> tuple[np.ndarray, ...]:
    """The estimate, estimates[0], ± Student's quantile × the standard error of estimates[1:].

    The ends are NaN where over 2.5% of the resamples have no estimate.
    """
    resamples = np.ma.masked_invalid(estimates[1:])
    # Resampling n seeds shrinks their variance by (n − 1)/n.
    error = np.ma.filled(resamples.std(0), np.nan) * np.sqrt(seeds / max(seeds - 1, 1))
    error = np.where(resamples.count(0) >= 0.975 * RESAMPLES, error, np.nan)
    reach = t_quantile(seeds, comparisons) * error
    return estimates[0], estimates[0] - reach, estimates[0] + reach


def with_searches(values: np.ndarray, shortfalls: np.ndarray) -> np.ndarray:
    """Resamples (resample, point) that also vary as much as independent searches did.

    `shortfalls` (point, search) are the logarithms of each search's result over the best. Each
    resample gives every search a random weight, which is the same at all its points.
    """
    if (count := shortfalls.shape[1]) < 2:
        return values
    weights = np.random.default_rng(0).standard_normal((len(values), count))
    weights[0] = 0
    # So few searches call for a wider quantile than the seeds will be given.
    return values * np.exp(t_quantile(count) / t_quantile(10**6) * weights @ shortfalls.T / count)


def with_shared_luck(values: np.ndarray) -> np.ndarray:
    """Resamples (resample, size) that also vary by the luck which all searches at a size share."""
    luck = np.random.default_rng(1).normal(0, _SHARED_LUCK, values[1:].shape)
    return np.concatenate([values[:1], values[1:] * np.exp(luck)])
