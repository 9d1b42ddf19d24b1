"""Any policy as weights on a log's rows, and what those weights can and cannot show.

A policy is judged where the logger gave its action a chance, and elsewhere does as the logger did.
With its weights w and a model q of the reward, it is ranked by the self-normalised, doubly robust

    mean q(x, π) + Σ w·(r − q(x, a)) / Σ w,

which is `snips` where the model predicts nothing.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal, NamedTuple, Self

import numpy as np

from cbjax.analysis.margins import margin, mean_over_rows
from cbjax.analysis.ranking import Gain
from cbjax.logs.estimators import Estimate, effective_rows, ips_terms, snips_terms
from cbjax.logs.fitting import FEW_ROWS
from cbjax.logs.log import Log
from cbjax.logs.overlap import ESTIMATED_TOLERANCE, TOLERANCE

FEW_REWARDS, FEW_UNITS = 20, 20
_HUGE_SHARE, _HUGE_RATIO = 0.05, 10  # Of the total weight; to the usual weight.
_SELDOM = 50  # Sound weights are questioned in one of 20 logs, over so many.

Kind = Literal["logged", "uniform", "constant", "given", "learner"]


class Play(NamedTuple):
    """A policy on each row. A weight of NaN marks a row on which it cannot be judged."""

    own: np.ndarray
    """π(a|x)/p, where the logged action had a chance."""
    missing: np.ndarray
    """Its probability of the actions that had none."""
    expected: np.ndarray
    """q(x, π)."""
    errors: np.ndarray
    """r − q(x, a)."""

    @classmethod
    def of(cls, log: Log, predictions: np.ndarray, probs: np.ndarray | int | None) -> Self:
        """From probabilities (n, K), which may add up to less than 1; an action; or the logger."""
        rows, available = np.arange(len(log.actions)), log._overlap.available
        taken = predictions[rows, log.actions]
        if probs is None:
            return cls(np.ones(len(rows)), np.zeros(len(rows)), taken, log.rewards - taken)
        if isinstance(probs, int):  # This spares each constant a pass over all the actions.
            is_open = available[:, probs]
            chance, covered = is_open * (log.actions == probs), is_open * 1.0
            expected = is_open * predictions[:, probs]
        else:
            probs = available * probs
            chance, covered = probs[rows, log.actions], probs.sum(1)
            expected = (probs * predictions).sum(1)
        missing = np.where(covered > 1 - 1e-4, 0, 1 - covered)
        return cls(
            chance / log.propensities, missing, expected + missing * taken, log.rewards - taken
        )

    @property
    def weights(self) -> np.ndarray:
        return self.own + self.missing

    def gains(self, log: Log) -> np.ndarray:
        """Each row's term of its gain over the logger."""
        counts, terms = ~np.isnan(self.own), np.full(len(self.own), np.nan)
        if counts.any():
            corrections = snips_terms(self.weights[counts], self.errors[counts])
            terms[counts] = self.expected[counts] + corrections - log.rewards[counts]
        # What rounding leaves of no gain must not pass for a sure one.
        return np.where(np.abs(terms) <= 1e-12 * np.abs(log.rewards).max(), 0, terms)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Contender:
    """A policy, and how much evidence the log has of it."""

    name: str
    kind: Kind
    play: Callable[[], Play]
    """Made on demand: a thousand actions' weights would not all fit."""
    estimate: Estimate
    effective_units: float
    effective_rewards: float
    """(Σ ψ²)²/Σ ψ⁴ for the rows' terms ψ: if rewards are rare, about the number seen."""
    mean_weight: float
    largest_weight: float
    heaviest_row: int
    missing: float
    """Its mean probability of actions that had no chance."""
    is_huge: bool
    is_misfit: bool
    """Whether the weights fail to average 1."""

    @classmethod
    def of(cls, log: Log, name: str, kind: Kind, play: Callable[[], Play]) -> Self:
        played, units = play(), log._sample.units
        counts, gains = ~np.isnan(played.own), played.gains(log)
        own, count = np.nan_to_num(played.own), max(int(counts.sum()), 1)
        if kind != "logged":  # A row with no choice is no evidence.
            own = own * (log._overlap.available.sum(1) > 1)
        # The logger is known on every row, and the gain on those that count.
        gain = float(np.nansum(gains) / count) if own.any() else math.nan
        terms = log.rewards + gain + np.nan_to_num(gains - gain) * len(own) / count
        squares = (own * played.errors) ** 2
        mean, largest = float(np.nansum(played.weights) / count), float(own.max())
        # With sound propensities, E w² is about mean(w²)/mean(w), however few rows have weight.
        by_unit = np.bincount(units, np.nan_to_num(played.weights - mean)) / count
        variance = max((by_unit**2).sum(), ((own**2).sum() / (own.sum() or 1) - 1) / count)
        tolerance = ESTIMATED_TOLERANCE if log._origin == "estimated" else TOLERANCE
        allowed = max(tolerance, margin(variance, (), _SELDOM * len(log.action_names)))
        others = np.delete(own, own.argmax())
        usual = (others**2).sum() / (others.sum() or 1)
        return cls(
            name=name,
            kind=kind,
            play=play,
            estimate=estimate_of(log, terms, own),
            effective_units=_effective_units(log, own),
            effective_rewards=float(effective_rows(squares / (squares.max() or 1))),
            mean_weight=mean,
            largest_weight=largest,
            heaviest_row=int(own.argmax()),
            missing=float(np.nansum(played.missing) / count),
            is_huge=bool(largest > max(_HUGE_SHARE * own.sum(), _HUGE_RATIO * usual) and usual),
            is_misfit=bool(counts.any() and abs(mean - 1) > allowed),
        )

    @property
    def value(self) -> float:
        return self.estimate.value

    @property
    def has_few_rows(self) -> bool:
        return self.estimate.effective_rows < FEW_ROWS or self.effective_units < FEW_UNITS

    @property
    def has_few_rewards(self) -> bool:
        return self.effective_rewards < FEW_REWARDS

    def gain_over(self, other: "Contender", log: Log, comparisons: int) -> Gain:
        """Paired by row, on the rows that count for both."""
        terms = self.play().gains(log) - other.play().gains(log)
        (down, up), (their_down, their_up) = (
            _unseen(log, c.value, c.effective_units) for c in (self, other)
        )
        unseen = math.hypot(down, their_up), math.hypot(up, their_down)
        return mean_over_rows(terms, log._sample, comparisons, unseen=unseen)


def estimate_of(log: Log, terms: np.ndarray, weights: np.ndarray, *by_seed: np.ndarray) -> Estimate:
    """The mean of the rows' terms, which have these weights behind them."""
    mean = np.nansum(terms) / max((~np.isnan(terms)).sum(), 1)
    unseen = _unseen(log, mean, _effective_units(log, weights))
    found = mean_over_rows(terms, log._sample, 1, by_seed, unseen)
    return Estimate(*found, float(effective_rows(weights)))


def _effective_units(log: Log, weights: np.ndarray) -> float:
    return float(effective_rows(np.bincount(log._sample.units, weights)))


def _unseen(log: Log, value: float, units: float) -> tuple[float, float]:
    """How far one more unit, with the least or the greatest reward, would move a value."""
    units = max(units, 1)
    return max(value - log.rewards.min(), 0) / units, max(log.rewards.max() - value, 0) / units


def every_estimate(log: Log, play: Play, clip: float | None) -> dict[str, Estimate]:
    """By the name of the estimator, on the rows that count."""
    counts, found = ~np.isnan(play.own), {}
    rewards, expected, errors = log.rewards[counts], play.expected[counts], play.errors[counts]

    def estimate(terms: np.ndarray, weights: np.ndarray) -> Estimate:
        whole = np.stack([np.full(len(counts), np.nan), np.zeros(len(counts))])
        whole[:, counts] = terms, weights
        return estimate_of(log, *whole)

    for suffix, most in [("", math.inf), *([] if clip is None else [("_clipped", clip)])]:
        weights = play.weights[counts].clip(max=most)
        normalised = snips_terms(weights, rewards) if counts.any() else rewards
        found[f"ips{suffix}"] = estimate(ips_terms(weights, rewards), weights)
        found[f"snips{suffix}"] = estimate(normalised, weights)
        found["dm"] = estimate(expected, np.ones(len(expected)))
        found[f"dr{suffix}"] = estimate(expected + ips_terms(weights, errors), weights)
    return found
