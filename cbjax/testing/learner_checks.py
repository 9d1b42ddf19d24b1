"""The contract of a learner."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cbjax.core import Component, Decision, Environment, Feedback, InputError, Learner, sample
from cbjax.core.fields import settings_of
from cbjax.environments import Linear, Needle, Sleeping
from cbjax.learners.pairing import paired
from cbjax.simulator.rollout import rollout
from cbjax.simulator.run import Run
from cbjax.simulator.simulate import simulate
from cbjax.testing import contract
from cbjax.testing.contract import require
from cbjax.testing.engines import require_same_play
from cbjax.testing.hard_instances import search_for_violation, warn_of_vacuous_bound

_SEEDS = 8


def check_learner(
    learner: Learner,
    env: Environment | None = None,
    *,
    horizon: int | None = None,
    dtype: str = "float32",
    search: bool = True,
) -> None:
    """Raise `AssertionError`, saying why, unless the learner keeps its contract.

    It sees only the played action's loss, keeps its state's shape, and plays distributions. Its
    bits depend neither on its lane in a sweep nor on stopping at an odd round and resuming. It
    plays the same on both engines. Its mean regret over 8 seeds is not significantly above its
    `bound`. An easy instance cannot test a bound, so a short search then looks for a hard one with
    the same promises. It warns if the bound is above the largest possible regret wherever it
    looks. A learner that declares masks never plays an absent action, of `env` or of `Sleeping`
    over the default environment.

    Args:
        learner: The learner.
        env: By default `Needle` or `Linear`, whichever the learner has a bound on, or accepts.
        horizon: How many rounds; by default 600.
        dtype: "float32" or "float64".
        search: Whether to search, which takes some seconds. `cbjax.audit` searches far more.
    """
    with contract.checking(learner, Learner, dtype):
        horizon = contract.rounds_to_check(env, horizon, 600)
        is_free = env is None
        env = env or contract.first_suitable(
            [Needle(num_functions=8, num_contexts=8, gap=0.3), Linear(dimension=4)],
            lambda problem: learner.bind(problem).bound(problem, problem.horizon),
            horizon,
        )
        contract.lower(functools.partial(_one_round, horizon=horizon), learner, env)
        if is_free and "masks" in learner.handles:
            _require_available(learner, Sleeping(base=env), min(horizon, 100))

        over = next(_three_lanes("learner", learner), None) or next(_three_lanes("env", env), {})
        play = functools.partial(
            simulate,
            env,
            learner,
            horizon=horizon,
            seeds=_SEEDS,
            over=over,
            regrets=(),
            trace=True,
            dtype=dtype,
        )
        run = play()
        if run.failed.any():
            _require_available(learner, env, horizon)
        _require_distributions(run)
        if horizon > 1:
            stop = horizon // 2 | 1
            resumed = play(state=play(until=stop).state)
            _require_same_bits(run.state.player, resumed.state.player, f"a stop at round {stop}")
        if over:
            first, last = (_lane(run.state.player, lane) for lane in (0, 2))
            _require_same_bits(first, last, "its lane in a sweep")
        if run.engine == "vector":
            require_same_play(env, learner, horizon, dtype)
        _require_bound(run)
        is_tested = not search or search_for_violation(learner, env, is_free, dtype)
        if not is_tested and (run.bound >= run.rounds).all():
            warn_of_vacuous_bound(learner, horizon)


def _one_round(learner: Learner, env: Environment, horizon: int) -> Any:
    instance_key, init_key, round_key, act_key = jax.random.split(jax.random.key(0), 4)
    instance, t = env.instance(instance_key, float(horizon)), jnp.int32(1)
    problem, round = env.problem(instance, float(horizon)), env.draw(instance, t, round_key)
    learner = paired(learner, problem)
    require(isinstance(learner, Learner), "bind must return the learner, as self.replace(...) does")
    state = learner.init(problem, init_key)
    contract.require_storable(state, "the state")
    decision = contract.leaving_alone(learner.act, state, t, round.context, act_key)
    require(isinstance(decision, Decision), "act must return a cbjax.Decision")
    contract.require_shape(decision.probs, (problem.num_actions,), "the probabilities")

    action = sample(decision.probs, 0.5)
    partial = Feedback(action, round.losses[action], decision.probs, decision.memo)
    full = partial._replace(losses=round.losses)
    update = functools.partial(contract.leaving_alone, learner.update, state, t, round.context)
    try:
        updated = update(full if learner.full_information else partial)
    except (TypeError, AttributeError, ValueError) as error:
        update(full)  # If this fails too, hidden losses were not the cause.
        raise AssertionError(
            "update needs feedback.losses, but a bandit learner sees only feedback.loss. A "
            "supervised baseline declares full_information = True"
        ) from error
    contract.require_same_layout(state, updated, "the state")
    return updated, decision, learner.report(updated)


def _three_lanes(path: str, component: Component) -> Iterator[dict[str, list[float]]]:
    """For each number that can be swept: its value, another, and its value again."""
    for name, field in settings_of(type(component)).items():
        value = getattr(component, name)
        if isinstance(value, Component):
            yield from _three_lanes(f"{path}.{name}", value)
        elif field.is_number and not field.is_static and isinstance(value, int | float) and value:
            with contextlib.suppress(InputError):
                component.replace(**{name: value * 0.875})
                yield {f"{path}.{name}": [value, value * 0.875, value]}


def _lane(tree: Any, lane: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[:, lane], tree)


def _require_available(learner: Learner, env: Environment, horizon: int) -> None:
    trace = rollout(env, learner, 0, horizon, checkpoints=1, regrets=(), trace=True).trace
    if trace is not None and (available := trace.context.available) is not None:
        strays = np.asarray((trace.probs > 0) & ~available).any(1)
        row = strays.argmax()
        require(
            not strays.any(),
            f"in round {row + 1} it plays {trace.probs[row]}, with only actions "
            f"{np.flatnonzero(available[row])} available",
        )


def _require_distributions(run: Run) -> None:
    assert run.trace is not None
    bad = np.argwhere(~contract.is_distribution(run.trace.probs))
    if bad.size:
        where = tuple(bad[bad[:, -1].argmin()])
        raise AssertionError(
            f"in round {where[-1] + 1} it plays {run.trace.probs[where]}, which is no distribution"
        )
    require(not run.failed.any(), f"its predictions are not finite in round {run.failed_at.max()}")


def _require_same_bits(expected: Any, found: Any, cause: str) -> None:
    pairs = zip(jax.tree.leaves_with_path(expected), jax.tree.leaves(found), strict=True)
    for (path, one), other in pairs:
        require(
            one.tobytes() == other.tobytes(),
            f"{cause} changes {jax.tree_util.keystr(path)[1:]}. Keep all that changes in the state",
        )


def _require_bound(run: Run) -> None:
    excess = run.regret - run.bound
    above = excess.mean(0) > 4 * excess.std(0, ddof=1) / np.sqrt(_SEEDS) + contract.TOLERANCE
    if above.any():
        where = tuple(np.argwhere(above)[-1])
        regret, bound = run.regret.mean(0)[where], run.bound.mean(0)[where]
        raise AssertionError(
            f"its mean regret after round {run.rounds[where[-1]]} is {regret:.4g}, above its "
            f"bound {bound:.4g} ({run.theorem})"
        )
