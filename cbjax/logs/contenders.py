"""Any policy as weights on a log's rows, and what those weights can and cannot show."""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal, Self

import numpy as np

from cbjax.analysis.margins import margin
from cbjax.analysis.ranking import Gain
from cbjax.logs.estimators import Estimate, effective_rows
from cbjax.logs.log import Log, expected_rounds

FEW_ROWS, FEW_REWARDS = 100, 20
_HUGE_SHARE, _HUGE_RATIO = 0.05, 10  # Of the total weight; to the median weight.
_TOLERANCE = 0.03  # On the mean weight, for rounded propensities.
_RARELY = 50  # Sound propensities are questioned in 5%/50 of logs.

Kind = Literal["logged", "uniform", "constant", "given", "learner"]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Contender:
    """A policy whose value is Σ w·r/Σ w. A learner's weight is how often a replay kept the row."""

    name: str
    kind: Kind
    weights: Callable[[], np.ndarray]
    """Made on demand: a thousand actions' weights would not all fit."""
    by_seed: tuple[np.ndarray, ...]
    """For a learner, one array: each replay's value."""
    estimate: Estimate
    effective_rewards: float
    """(Σ ψ²)²/Σ ψ⁴ for the rows' terms ψ: if rewards are rare, about the number seen."""
    mean_weight: float
    largest_weight: float
    heaviest_row: int
    is_huge: bool
    is_misfit: bool
    """Whether the weights fail to average 1. A learner's is its rounds over the n·c expected."""

    @classmethod
    def of(
        cls,
        log: Log,
        name: str,
        kind: Kind,
        weights: Callable[[], np.ndarray],
        *,
        by_seed: tuple[np.ndarray, ...] = (),
        rounds: float | None = None,
    ) -> Self:
        own = weights()
        value, terms = _terms(log, own)
        effective, squares = float(effective_rows(own)), terms**2
        reach, rounds = margin(squares.sum(), by_seed), effective if rounds is None else rounds
        is_fixed, mean, largest = kind != "learner", float(own.mean()), float(own.max())
        is_huge = largest > _HUGE_SHARE * own.sum() and largest > _HUGE_RATIO * np.median(
            own[own > 0]
        )
        # With sound propensities, E w² is about mean(w²)/mean(w), however few rows have weight.
        variance = max(own.var(), (own**2).mean() / (mean or 1) - 1) / len(own)
        if not is_fixed:  # One replay's rounds are binomial, and their mean varies less.
            expected = expected_rounds(log)
            mean, variance = rounds / expected, 1 / expected if expected >= FEW_ROWS else math.inf
        allowed = max(_TOLERANCE, margin(variance, (), _RARELY * len(log.action_names)))
        return cls(
            name=name,
            kind=kind,
            weights=weights,
            by_seed=by_seed,
            estimate=widened(log, own, Estimate(value, value - reach, value + reach, rounds)),
            effective_rewards=effective and _carriers(squares) * rounds / effective,
            mean_weight=mean,
            largest_weight=largest,
            heaviest_row=int(own.argmax()),
            is_huge=is_fixed and bool(is_huge),
            is_misfit=abs(mean - 1) > allowed,
        )

    @property
    def value(self) -> float:
        return self.estimate.value

    @property
    def has_few_rows(self) -> bool:
        return self.estimate.effective_rows < FEW_ROWS

    @property
    def has_few_rewards(self) -> bool:
        return self.effective_rewards < FEW_REWARDS

    def gain_over(self, other: "Contender", log: Log, comparisons: int) -> Gain:
        """Paired by row. Each side also allows for an extreme reward that it happened not to see.

        That term is the one of Wilson's interval, and matters only where rewards are few.
        """
        variance = ((_terms(log, self.weights())[1] - _terms(log, other.weights())[1]) ** 2).sum()
        unseen = margin(1, (), comparisons) * np.ptp(log.rewards)
        variance += sum(
            (unseen / max(c.estimate.effective_rows, 1)) ** 2 / 2 for c in (self, other)
        )
        gain = self.value - other.value
        reach = margin(variance, self.by_seed + other.by_seed, comparisons)
        return Gain(gain, gain - reach, gain + reach)


def widened(log: Log, weights: np.ndarray, estimate: Estimate) -> Estimate:
    """Where all of a policy's rows have one reward, the normal interval would have no width.

    It then also covers a share 3/m of either extreme, which m effective rows could have missed.
    """
    seen = log.rewards[weights > 0]
    if not len(seen) or np.ptp(seen):
        return estimate
    share = min(1, 3 / estimate.effective_rows)
    low, high = estimate.value + share * (
        np.array([log.rewards.min(), log.rewards.max()]) - seen[0]
    )
    return estimate._replace(low=np.fmin(estimate.low, low), high=np.fmax(estimate.high, high))


def _terms(log: Log, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The value, and each row's part in its error."""
    if not (total := weights.sum()):
        return math.nan, np.full(len(weights), np.nan)
    above = log.rewards - (least := log.rewards.min())  # Equal rewards must give equal values.
    mean = (weights * above).sum() / total
    return float(least + mean), weights * (above - mean) / total


def _carriers(squares: np.ndarray) -> float:
    return float(effective_rows(squares / squares.max())) if squares.max() > 0 else 0.0
