"""The learner's half of a round. A trial plays it against an environment, and a policy on rows."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from cbjax.core import Context, Decision, InputError, Learner, Problem
from cbjax.core.masks import Mask, only
from cbjax.learners.pairing import innermost
from cbjax.simulator.streams import Stream, round_key


def first_state(learner: Learner, problem: Problem, keys: Array) -> Any:
    return learner.init(problem, round_key(keys, Stream.LEARNER, 0))


def act(learner: Learner, state: Any, t: Array, context: Context, key: Array) -> Decision:
    """`learner.act`, refused unless it gives a probability for each action."""
    decision = learner.act(state, t, context, key)
    if jnp.shape(decision.probs) != (context.num_actions,):
        raise InputError(
            f"{type(innermost(learner)).__name__}.act gave probabilities of shape "
            f"{jnp.shape(decision.probs)}, but the actions have shape {(context.num_actions,)}"
        )
    return decision


def is_distribution(probs: Array, available: Mask) -> Array:
    """Whether the probabilities add up to 1, and are those of available actions."""
    # A NaN fails every comparison, and a forbidden probability is made to spoil the sum.
    probs = jnp.where(probs < -1e-6, 2, probs)
    mass = (probs if available is None else only(probs, available, 2 * (probs != 0))).sum()
    return jnp.abs(mass - 1) < 1e-3
