"""Winners on seeds that had no part in finding them, and whether they break a bound there."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from cbjax.analysis.fits import Fit, fit_powers, log
from cbjax.analysis.intervals import (
    mean_error,
    mean_interval,
    resampled,
    with_searches,
    with_shared_luck,
)
from cbjax.analysis.violations import FALSE_ALARMS, violated
from cbjax.core import Environment, Learner
from cbjax.search.aims import DELTAS, tail_bounds
from cbjax.search.arena import Work, playing
from cbjax.search.hunt import Found
from cbjax.search.playing import TAIL
from cbjax.simulator import checks

SEEDS, MOST_SEEDS = 64, 2**14


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Hardest:
    """An instance that a search found, played on seeds that had no part in finding it."""

    env: Environment
    horizon: int
    rounds: np.ndarray = dataclasses.field(repr=False)
    """The round number of each checkpoint."""
    regret: np.ndarray = dataclasses.field(repr=False)
    """(seed, checkpoint), on seeds 0, 1, …; NaN for a failed trial."""
    bound: np.ndarray = dataclasses.field(repr=False)
    """(checkpoint,); NaN where no theorem applies."""
    failed_at: np.ndarray = dataclasses.field(repr=False)
    """(seed,) the first round in which a trial went wrong, or 0."""
    violated_at: int = 0
    """The last checkpoint's round at which mean regret is above the bound, beyond noise, or 0."""
    tail_rates: tuple[float, ...] = (np.nan,) * len(DELTAS)
    """The shares of runs that exceed the tail bound for δ = 0.05 and 0.01, if that was tested."""
    violated_delta: float = 0.0
    """A δ that its rate is above, beyond noise, or 0."""

    @property
    def ratio_to_bound(self) -> float:
        """Mean regret over the bound: at `violated_at`, or else at the horizon."""
        at = np.searchsorted(self.rounds, self.violated_at or self.horizon)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(mean_interval(self.regret[:, at])[0] / self.bound[at])

    @property
    def is_violation(self) -> bool:
        return bool(self.violated_at or self.violated_delta)


def played_anew(
    learner: Learner,
    env: Environment,
    horizon: int,
    seeds: int,
    weight: float = 1,
    tail_dtype: str | None = None,
) -> Work[Hardest]:
    """On a sweep's seeds. With a `tail_dtype`, the tail bound is tested too, in that type."""
    every, record = np.arange(seeds), TAIL if tail_dtype else "regret"
    played = yield from playing(learner, [env], horizon, every, record, weight)
    found = Hardest(
        env=env,
        horizon=horizon,
        rounds=checks.checkpoint_rounds(checks.DEFAULT_CHECKPOINTS, horizon),
        regret=played.regret[0],
        bound=mean_error(played.bounds[0], axis=0)[0],
        failed_at=played.failed_at[0],
    )
    if tail_dtype is None:
        return found
    limits = tail_bounds(learner, env, horizon, every, tail_dtype)
    passes = played.values[0, :, -1:] > limits + 1e-4 * (1 + np.abs(limits))
    rates = np.where(np.isnan(limits).all(0), np.nan, passes.mean(0))
    return dataclasses.replace(found, tail_rates=tuple(rates.tolist()))


def tested(founds: Sequence[Hardest], groups: int = 1) -> list[Hardest]:
    """With their violations marked. So many groups of them share the chance of a false alarm."""
    rates = np.array([found.tail_rates for found in founds])
    tails = int(np.isfinite(rates).sum())
    chance = FALSE_ALARMS / groups / (2 if tails else 1)
    counts = np.array([len(found.regret) for found in founds])
    above = violated(_stacked(founds), np.array([found.bound for found in founds]), chance)
    passes = np.rint(np.nan_to_num(rates) * counts[:, None]).astype(int)
    is_frequent = bdtrc(passes - 1, counts[:, None], DELTAS) < chance / max(tails, 1)
    return [
        dataclasses.replace(
            found,
            violated_at=int(found.rounds[rounds].max(initial=0)),
            violated_delta=float(np.array(DELTAS)[deltas].max(initial=0)),
        )
        for found, rounds, deltas in zip(founds, above, is_frequent, strict=True)
    ]


def resampled_regret(founds: Sequence[Hardest], winners: Sequence[Found]) -> tuple[np.ndarray, int]:
    """Mean regret, (resample, size), varying by seed and by search; and the number of seeds."""
    trials = _stacked(founds)[..., -1]
    shortfalls = np.stack(np.broadcast_arrays(*(winner.shortfalls for winner in winners)))
    values = with_shared_luck(with_searches(resampled(trials), shortfalls))
    return values, int((~np.isnan(trials)).sum(1).min())


def growth(
    x: np.ndarray, regret: np.ndarray, rate: np.ndarray, bound: np.ndarray, seeds: int
) -> Fit:
    """The fit of ln regret on ln x. With no rate, a bend is one from a straight line."""
    design = np.broadcast_to(log(x)[:, None], (*regret.shape, 1))
    if np.isfinite(log(rate)).all():
        return fit_powers(design, regret, log(rate), bound, seeds)[0]
    return fit_powers(design, regret, 0 * x, bound, seeds)[0]._replace(exponent=np.nan)


def _stacked(founds: Sequence[Hardest]) -> np.ndarray:
    """(instance, seed, checkpoint), with NaN for the seeds that an instance did not play."""
    seeds = max(len(found.regret) for found in founds)
    regret = np.full((len(founds), seeds, len(founds[0].rounds)), np.nan)
    for row, found in zip(regret, founds, strict=True):
        row[: len(found.regret)] = found.regret
    return regret
