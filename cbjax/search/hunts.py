"""From a learner and a family to hunts, and from hunts, run side by side, to what they found."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cbjax.core import Environment, Feedback, InputError, Learner, Problem, Scalar
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real
from cbjax.search.arena import Arena
from cbjax.search.families import FAMILIES, spaces
from cbjax.search.hunt import Hunt, Rung, Winner
from cbjax.search.sizes import Sized, Sizes
from cbjax.search.space import Space
from cbjax.simulator import workers
from cbjax.simulator.frozen import reads_first

_MOST_BUDGET = 1e6


class Found(NamedTuple):
    """At one size."""

    hardest: Environment
    tightest: Environment | None
    """The instance that comes nearest to its bound, if that is another."""


def checked_budget(budget: Any) -> float:
    """Millions of rounds, as a float."""
    if not (is_real(budget) and 0 < budget <= _MOST_BUDGET):
        raise InputError(f"budget counts millions of rounds, from above 0 to 1e6, not {budget!r}")
    return float(budget)


def family_hunts(
    learner: Learner, family: str, ladder: Sequence[Sizes], arena: Arena, **options: Any
) -> list[Hunt]:
    """A hunt for each space of the family that the learner can play. If none, its refusal.

    If it has a bound on only some, the others are outside its setting, and are left out.
    """
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    hunts, refusals = [], []
    for column in zip(*(spaces(family, sizes) for sizes in ladder), strict=True):
        try:
            rungs = [Rung(_suited(learner, space), space.sizes.horizon) for space in column]
            hunt = Hunt(learner, rungs, **options)
            hunt.check(arena)
            hunts.append(hunt)
        except Exception as refusal:  # A learner written for one layout may fail in any way.
            refusals.append(refusal)
    if not hunts:
        raise refusals[0]
    return [hunt for hunt in hunts if has_bound(learner, hunt.rungs[0].space)] or hunts


def _suited(learner: Learner, space: Sized) -> Space:
    """A learner that ignores contexts meets only one, where that is what its theorem is about."""
    single = space.without_contexts()
    if single is None or not ignores_contexts(learner, _example(space)):
        return space
    is_needed = has_bound(learner, single) and not has_bound(learner, space)
    return single if is_needed or space.is_adversarial else space


def _example(space: Space) -> Environment:
    return space.instance(space.filled())


def problem_of(env: Environment, horizon: Scalar = 1024.0) -> Problem:
    """What an environment tells a learner, for some seed."""
    return env.problem(env.instance(jax.random.key(0), horizon), horizon)


def has_bound(learner: Learner, space: Space) -> bool:
    """Whether the learner states a bound on instances of this space, for some of its numbers."""

    def bound(env: Environment) -> Any:
        problem = problem_of(env)
        return learner.bind(problem).bound(problem, problem.horizon)

    try:
        return jax.eval_shape(bound, _example(space)) is not None
    except Exception:  # It cannot play there.
        return False


def ignores_contexts(learner: Learner, env: Environment) -> bool:
    """Whether no operation of a round takes the context as its input."""

    def one_round(context: Any, env: Environment) -> Any:
        problem, key, t = problem_of(env), jax.random.key(0), jnp.int32(1)
        bound = learner.bind(problem)
        state = bound.init(problem, key)
        probs, _, memo, _ = bound.act(state, t, context, key)
        losses = probs if bound.full_information else None
        return probs, bound.update(state, t, context, Feedback(t, probs[0], probs, memo, losses))

    return not reads_first(one_round, jax.eval_shape(problem_of, env).context, env)


def run_hunts(
    groups: Sequence[Sequence[Hunt]], arena: Arena, tightest: bool = False
) -> list[list[Found]]:
    """For each group of hunts on one ladder of sizes, what it found at each size."""

    def run(hunt: Hunt, stop: threading.Event) -> list[list[Winner]]:
        own = dataclasses.replace(arena, stop=stop)
        winners = [hunt.run(own)]
        if tightest and hunt.bounds_differ:
            winners.append(dataclasses.replace(hunt, by_share=True).run(own))
        return winners

    winners = dict(workers.run_jobs(run, [hunt for group in groups for hunt in group]))
    return [
        [
            _found(rivals)
            for rivals in zip(*(row for hunt in group for row in winners[hunt]), strict=True)
        ]
        for group in groups
    ]


def _found(rivals: Sequence[Winner]) -> Found:
    hardest = max(rivals, key=lambda winner: winner.value)
    bounded = [winner for winner in rivals if np.isfinite(winner.share)]
    tightest = max(bounded, key=lambda winner: winner.share, default=hardest)
    return Found(hardest.env, None if tightest is hardest else tightest.env)
