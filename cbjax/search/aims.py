"""What a search makes as large as it can."""

import functools
import math
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cbjax.core import Environment, Learner
from cbjax.search.playing import TAIL, Played
from cbjax.simulator.program import numerics
from cbjax.simulator.trial import Trial

DELTAS = 0.05, 0.01
"""At which a bound that holds with high probability is tested."""


class Aim(NamedTuple):
    """The mean of a record, a quantile of it, its share of the bound, or passing the tail bound."""

    kind: Literal["value", "share", "tail"] = "value"
    record: str = "regret"
    quantile: float | None = None

    @property
    def played(self) -> str:
        return TAIL if self.kind == "tail" else self.record

    @property
    def seeds(self) -> int:
        """Of a generation: enough that some trials lie in the tail."""
        if self.quantile is not None:
            return 4 * min(math.ceil(0.5 / min(self.quantile, 1 - self.quantile)), 32)
        return 8 if self.kind == "tail" else 4

    def statistic(self, scores: np.ndarray) -> Any:
        return scores.mean(-1) if self.quantile is None else np.quantile(scores, self.quantile, -1)

    def scores(self, played: Played, horizon: int, limit: float, late: bool = False) -> np.ndarray:
        """(instance, seed). `limit` is the tail bound, and `late` counts only the last rounds.

        A failed trial counts for more than any regret, so the search seeks it.
        """
        values = played.values[..., -1].astype(float)
        if self.kind == "tail":  # Passing the bound is too rare to steer by, so nearing it counts.
            values = np.clip(values / limit, 0, 1.1) ** 4
        elif late:
            values = values - played.values[..., -2]
        if self.kind == "share":
            values = values / np.maximum(played.bounds[..., -1], 1e-9)
        return np.where(played.failed_at > 0, 4 * horizon, np.nan_to_num(values))


def tail_bounds(
    learner: Learner, env: Environment, horizon: int, seeds: np.ndarray, dtype: str
) -> np.ndarray:
    """The learner's tail bound at the horizon, (seed, δ); NaN where it states none."""
    if type(learner).tail_bound is Learner.tail_bound:
        return np.full((len(seeds), len(DELTAS)), np.nan)
    with numerics(dtype):
        found = _tail_bounds(learner, env, np.asarray(horizon, dtype), seeds.astype(np.uint32))
    return np.asarray(found, float)


@jax.jit
@functools.partial(jax.vmap, in_axes=(None, None, None, 0))
def _tail_bounds(learner: Learner, env: Environment, horizon: Any, seed: Any) -> Any:
    trial = Trial.prepare(env, learner, horizon, seed, ())
    bounds = [trial.learner.tail_bound(trial.problem, horizon, delta) for delta in DELTAS]
    return jnp.array([jnp.nan if bound is None else bound.value for bound in bounds])
