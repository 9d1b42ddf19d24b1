"""Least squares on logarithms. Arrays start with an axis of resamples, the data first."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from cbjax.analysis.intervals import bootstrap_interval
from cbjax.analysis.verdicts import ALLOWANCE, Direction, Verdict, verdict


class Bend(NamedTuple):
    """The slopes before and after one level, of the curve and of the rate."""

    before: float
    after: float
    rate_before: float
    rate_after: float


class Fit(NamedTuple):
    """The slope in one x at its large end, beside the slopes of the rate and the bound there."""

    exponent: float
    slope: float
    low: float
    high: float
    bound_slope: float
    x_falls: bool
    """Whether the rate is about small x: 1/Δ is, while 1/√T is about large T."""
    is_fitted: np.ndarray
    """For each level, whether it belongs to the large end."""
    curve: pd.DataFrame
    bend: Bend | None
    """Where the curve bends otherwise than the rate does, if it does."""

    def verdict(self, direction: Direction, bound_violated: bool) -> Verdict:
        measured = self.exponent, self.slope, self.low, self.high, direction, self.x_falls
        return verdict(*measured, bound_slope=self.bound_slope, bound_violated=bound_violated)


def log(values: np.ndarray) -> np.ndarray:
    """The logarithm; NaN for what is not positive."""
    return np.log(np.where(values > 0, values, np.nan))


def large_end(log_x: np.ndarray) -> np.ndarray:
    """The fewest of the top levels that span half the range of ln x."""
    is_low = log_x <= (log_x.min() + log_x.max()) / 2 + 1e-6
    return ~(log_x < log_x[is_low].max(initial=-np.inf) - 1e-6)


def fit_powers(
    log_x: np.ndarray, y: np.ndarray, log_rate: np.ndarray, bound: np.ndarray, seeds: int
) -> list[Fit]:
    """ln y on every ln x at once: (resample, level, x) and (resample, level); the rest (level,).

    Each x has its slope from its own large end, unless the others cannot be told from it there.
    """
    log_y, fits = log(y), []
    for term, overall in enumerate(_slopes(log_x[:1], log_rate[None])[0]):
        falls = bool(overall < 0 and log_x[0, :, term].max() <= 0)
        kept = large_end(-log_x[0, :, term] if falls else log_x[0, :, term])
        if np.isnan(_slopes(log_x[:1, kept], np.zeros((1, kept.sum())))).any():
            kept = np.ones_like(kept)
        slopes = _slopes(log_x[:, kept], log_y[:, kept])
        exponents, of_bound = (
            _slopes(log_x[:1, kept], each[None, kept])[0] for each in (log_rate, log(bound))
        )
        slope, low, high = map(float, bootstrap_interval(slopes[:, term], seeds))
        centred = log_x - log_x[:, kept].mean(1, keepdims=True)
        others = np.delete(slopes[:, None] * centred, term, -1).sum(-1)
        rate = log_rate - np.delete(exponents * centred[0], term, -1).sum(-1)
        line = log_y[0, kept].mean() + slope * centred[0, :, term]
        along, (own, line, top, rate) = _by_x(
            log_x[0, :, term], log_y - others, line, log(bound) - others[0], rate
        )
        curve = _curve(along, own, line, top, _local(along, own), seeds)
        exponent, bend = round(float(exponents[term]), 9) + 0.0, _bend(along, own, rate, seeds)
        fits.append(Fit(exponent, slope, low, high, of_bound[term], falls, kept, curve, bend))
    return fits


def fit_terms(y: np.ndarray, terms: np.ndarray, seeds: int) -> tuple[np.ndarray, ...]:
    """The c ≥ 0 of y = Σ c·term with the least relative error, and the ends of their ranges.

    `y` is (resample, level), and `terms` is (level, term). A range holds the fit's own interval
    and what every level asks for, so it is wide if the terms do not fit.
    """
    found = np.full((len(y), terms.shape[1]), np.nan)
    for row, own in zip(found, y, strict=True):
        if (own > 0).all() and np.isfinite(terms).all():
            row[:] = nnls(terms / own[:, None], np.ones(len(own)))[0]
    value, low, high = bootstrap_interval(found, seeds)
    with np.errstate(invalid="ignore", divide="ignore"):
        misfits = y[0] / (terms @ value)
    return value, np.fmin(low.clip(0), value * misfits.min()), np.fmax(high, value * misfits.max())


def fit_increments(
    x: np.ndarray, y: np.ndarray, rate: np.ndarray, bound: np.ndarray, seeds: int
) -> Fit:
    """y = a + b·rate, by the slope of its increments Δy/Δ ln x, which a does not touch.

    That slope is 0 for a + b·ln x, and e for a + b·x^e.
    """
    along, (y, rate, bound) = _by_x(levels := log(x), y, rate, bound)
    middles, steps = (along[1:] + along[:-1]) / 2, np.diff(along) * np.sign(rate[-1] - rate[0])
    rises, claimed, allowed = (log(np.diff(each) / steps) for each in (y, rate, bound))
    falls = bool(rate[-1] < rate[0] and along.max() <= 0)
    kept = large_end(-middles if falls else middles)
    design = np.broadcast_to(middles[kept, None], (len(rises), kept.sum(), 1))
    slope, low, high = map(float, bootstrap_interval(_slopes(design, rises[:, kept])[:, 0], seeds))
    exponent, of_bound = (
        _slopes(design[:1], each[None, kept])[0, 0] for each in (claimed, allowed)
    )
    terms = np.nan_to_num(np.column_stack([np.ones_like(rate), rate]))
    line = terms @ np.linalg.pinv(terms) @ y[0]
    local = np.pad(_local(middles, rises), ((0, 0), (1, 0)), constant_values=np.nan)
    curve = _curve(along, log(y), log(line), log(bound), local, seeds)
    exponent, bend = round(float(exponent), 9) + 0.0, _bend(middles, rises, claimed, seeds)
    is_fitted = np.isin(levels, along[np.append(kept, False) | np.append(False, kept)])
    return Fit(exponent, slope, low, high, of_bound, falls, is_fitted, curve, bend)


def _slopes(log_x: np.ndarray, log_y: np.ndarray) -> np.ndarray:
    """Least-squares slopes, (resample, x); NaN if a value is missing or some x does not move."""
    design = np.nan_to_num(log_x - log_x.mean(1, keepdims=True))
    slopes = np.linalg.pinv(design) @ (log_y - log_y.mean(1, keepdims=True))[..., None]
    determined = np.linalg.matrix_rank(design, tol=1e-4) == design.shape[-1]
    return np.where(determined[:, None], slopes[..., 0], np.nan)


def _by_x(log_x: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The levels in order of x. Those of a joint fit that share an x are averaged."""
    along, level = np.unique(log_x, return_inverse=True)
    places = [level == index for index in range(len(along))]
    return along, [np.stack([array[..., at].mean(-1) for at in places], -1) for array in arrays]


def _local(log_x: np.ndarray, log_y: np.ndarray) -> np.ndarray:
    return np.diff(log_y, prepend=np.nan) / np.diff(log_x, prepend=np.nan)


def _curve(
    log_x: np.ndarray,
    log_y: np.ndarray,
    log_fit: np.ndarray,
    log_bound: np.ndarray,
    local: np.ndarray,
    seeds: int,
) -> pd.DataFrame:
    columns = {"x": np.exp(log_x)}
    columns |= zip(("y", "y_low", "y_high"), np.exp(bootstrap_interval(log_y, seeds)), strict=True)
    columns |= {"fit": np.exp(log_fit), "bound": np.exp(log_bound)}
    names = "local_slope", "local_slope_low", "local_slope_high"
    return pd.DataFrame(columns | dict(zip(names, bootstrap_interval(local, seeds), strict=True)))


def _bend(log_x: np.ndarray, log_y: np.ndarray, log_rate: np.ndarray, seeds: int) -> Bend | None:
    """The chords on either side of an inner level, if they surely differ more than the rate's."""
    if len(log_x) < 3:
        return None

    def chords(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = (values[:, 1:-1] - values[:, :1]) / (log_x[1:-1] - log_x[0])
        return before, (values[:, -1:] - values[:, 1:-1]) / (log_x[-1] - log_x[1:-1])

    before, after = chords(log_y - log_rate)
    turn, low, high = bootstrap_interval(after - before, seeds, comparisons=len(log_x) - 2)
    bends = (np.abs(turn) > 2 * ALLOWANCE) & (low * high > 0)
    if not bends.any():
        return None
    sharpest = np.where(bends, np.abs(turn), 0).argmax()
    slopes = *chords(log_y), *chords(np.atleast_2d(log_rate))
    return Bend(*(float(each[0, sharpest]) for each in slopes))
