"""What the environments on discrete contexts share: the contexts, and needle-shaped means."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from cbjax.core import Context, Discrete, FunctionClass, PolicyClass, Scalar, setting
from cbjax.environments import draws


class NeedleFunctions(FunctionClass):
    """One regressor per policy: a low loss for the policy's action, a higher one for the rest."""

    policies: PolicyClass = setting(doc="where each regressor puts its needle")
    best: Scalar = setting(doc="the loss of the policy's action")
    other: Scalar = setting(doc="the loss of every other action")

    @property
    def size(self) -> int:
        return self.policies.size

    def __call__(self, context: Context) -> Array:
        return needle(self.policies(context), context.num_actions, self.best, self.other)

    # With only two values, nothing need be computed for each regressor and action.
    def at_action(self, context: Context, action: Array) -> Array:
        return jnp.where(self.policies(context) == action, self.best, self.other).astype(float)

    def mixture(self, context: Context, weights: Array, g: Callable[[Array], Array]) -> Array:
        best, other = (g(jnp.asarray(level, float)) for level in (self.best, self.other))
        actions = jnp.arange(context.num_actions, dtype=jnp.int32)
        mass = jnp.where(self.policies(context) == actions[:, None], weights, 0).sum(-1)
        # Taking most of the mass from the whole would leave only rounding error.
        is_most = 2 * mass > mass.sum()
        rest = jnp.where(is_most, jnp.where(is_most, 0, mass).sum(), mass.sum() - mass)
        return best * mass + other * rest


def needle(action: Array, num_actions: int, best: Scalar, other: Scalar) -> Array:
    """`best` at the action and `other` elsewhere, along a new last axis."""
    is_best = action[..., None] == jnp.arange(num_actions, dtype=jnp.int32)
    return jnp.where(is_best, best, other).astype(float)


def discrete(id: Array | int, num_contexts: int, num_actions: int) -> Discrete:
    """The context with this id."""
    return Discrete(
        id=jnp.asarray(id, jnp.int32), num_contexts=num_contexts, num_actions=num_actions
    )


def context_and_coins(key: Array, num_contexts: int, num_actions: int) -> tuple[Discrete, Array]:
    """A uniformly random context, and one random word for each action's loss."""
    which, coins = draws.words(key, 1, num_actions)
    return discrete(draws.to_index(which[0], num_contexts), num_contexts, num_actions), coins


def tabular_radius(entries: int) -> float:
    """A bound on ‖θ‖ for a table of means of which at most so many differ from ½."""
    return math.sqrt(entries) / 2
