"""What a learner did on an instance, round by round, gathered by phase, context and action."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cbjax.core import Learner, PerAction
from cbjax.environments import GivenLinear, GivenPhases, GivenTables
from cbjax.environments.discrete import discrete
from cbjax.simulator.program import numerics
from cbjax.simulator.rollout import rollout

_MOST_RUNS, _FEWEST_RUNS, _MOST_NUMBERS = 24, 8, 2**21


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Behaviour:
    """Some runs in full. Arrays are (run, round), and then (action,) where that applies."""

    phases: np.ndarray
    """(round,)."""
    contexts: np.ndarray
    actions: np.ndarray
    probs: np.ndarray
    means: np.ndarray
    best: np.ndarray
    """The action that regret is measured against."""
    beliefs: np.ndarray | None
    """(run, context, action) the learner's predictions at the end, if it makes any."""

    @property
    def regret(self) -> np.ndarray:
        """Each round's share of the regret."""
        compared = np.take_along_axis(self.means, self.best[..., None], -1)[..., 0]
        return (self.probs * self.means).sum(-1) - compared

    def timeline(self, num_contexts: int, bins: int = 64) -> np.ndarray:
        """Mean probabilities, (context, action, time); NaN where a context is absent."""
        rounds, bins = len(self.phases), min(bins, len(self.phases))
        cells = (self.contexts * bins + np.arange(rounds) * bins // rounds).ravel()
        columns = self.probs.reshape(len(cells), -1).T
        totals = np.array([np.bincount(cells, each, num_contexts * bins) for each in columns])
        with np.errstate(invalid="ignore"):
            return (totals / totals.sum(0)).reshape(-1, num_contexts, bins).swapaxes(0, 1)


def runs_to_watch(env: Any, horizon: int) -> int:
    """How many runs fit in memory in full; none, if that is too few to tell anything."""
    if not isinstance(env, GivenTables | GivenLinear | GivenPhases):
        return 0
    width = env.means.shape[2]
    if isinstance(env, GivenLinear):
        width *= max(1, env.features.shape[2] // 4)
    runs = min(_MOST_NUMBERS // (horizon * width), _MOST_RUNS)
    return runs if runs >= _FEWEST_RUNS else 0


def watch(learner: Learner, env: Any, horizon: int, seeds: np.ndarray, dtype: str) -> Behaviour:
    """Play these seeds again on a `given_…` instance, keeping every round."""

    def one_run(env: Any, seed: jax.Array) -> Any:
        played = rollout(env, learner, seed, horizon, checkpoints=1, regrets=(), trace=True)
        key, length = jax.random.key(0), jnp.asarray(horizon, float)
        schedule = env.instance(key, length)
        bound, (_, count, actions) = learner.bind(env.problem(schedule, length)), env.means.shape
        if isinstance(env, GivenLinear):
            contexts = jax.vmap(lambda phi: PerAction(phi=phi, num_actions=actions))(env.features)
        else:
            contexts = jax.vmap(lambda id: discrete(id, count, actions))(jnp.arange(count))
        last = jax.vmap(lambda x: bound.act(played.state.learner, jnp.int32(horizon), x, key))
        return played.trace, last(contexts).predictions, schedule.ends, env.means

    with numerics(dtype):
        found = jax.jit(jax.vmap(one_run, (None, 0)))(env, seeds.astype(np.uint32))
    trace, beliefs, ends, table = jax.tree.map(np.asarray, found)
    phases = np.searchsorted(ends[0], np.arange(horizon) % ends[0, -1] + 1)
    if isinstance(env, GivenLinear):
        phi, noise = trace.context.phi, 0 if env.noise is None else np.abs(env.noise)
        misfits = [np.abs(np.abs(phi - own) - noise).sum((2, 3)) for own in env.features]
        contexts = np.argmin(misfits, 0)
        errors = 0 if env.errors is None else env.epsilon * env.errors[phases, contexts]
        means = np.clip(0.5 + phi @ env.theta + errors, 0, 1)
    else:
        contexts = trace.context.id
        means = table[0][phases, contexts]
    best = _best_policy(env, contexts, means) if isinstance(env, GivenPhases) else means.argmin(-1)
    return Behaviour(
        phases=phases,
        contexts=contexts,
        actions=trace.action,
        probs=trace.probs.astype(float),
        means=means.astype(float),
        best=best,
        beliefs=beliefs,
    )


def _best_policy(env: GivenPhases, contexts: np.ndarray, means: np.ndarray) -> np.ndarray:
    """The actions of each run's best policy in hindsight."""
    _, count, actions = env.means.shape
    constants = np.repeat(np.arange(actions)[:, None], count, 1)
    policies = constants if env.policies is None else np.asarray(env.policies, int)
    totals = np.zeros((len(contexts), count, actions))
    np.add.at(totals, (np.arange(len(contexts))[:, None], contexts), means)
    best = policies[totals[:, np.arange(count), policies].sum(-1).argmin(1)]
    return np.take_along_axis(best, contexts, 1)
