"""The three layouts of a context, behind the one interface that linear models use.

A linear model is a table with one row of d weights per block; an action uses one block.

    Shared      one feature vector for all actions      K blocks
    PerAction   one feature vector for each action      1 block
    Discrete    an id among S                           S·K blocks, d = 1, feature 1
"""

import jax.numpy as jnp
from jax import Array

from cbjax.core.compiler import times
from cbjax.core.component import Component
from cbjax.core.fields import setting, static


class Context(Component):
    """What the learner sees before it acts."""

    num_actions: int = static(low=1, doc="K")
    available: Array | None = setting(
        default=None, doc="which actions may be played, (K,) booleans; by default all"
    )

    @property
    def shape(self) -> tuple[int, int]:
        """(blocks, d): the shape of a linear model's table of weights."""
        raise NotImplementedError

    def features(self) -> Array:
        """Every action's feature vector, (K, d)."""
        raise NotImplementedError

    def feature(self, action: Array) -> Array:
        """One action's feature vector, (d,)."""
        return self.features()[action]

    def block(self, action: Array) -> Array:
        """The index of the block that an action uses."""
        raise NotImplementedError

    def select(self, table: Array) -> Array:
        """Each action's block of a (blocks, ...) table, (K, ...)."""
        return table[self.block(jnp.arange(self.num_actions))]

    def dot(self, weights: Array) -> Array:
        """⟨θ, φ(x, a)⟩ for every action, (K,)."""
        return (self.select(weights) * self.features()).sum(-1)

    def add(self, weights: Array, action: Array, step: Array) -> Array:
        """θ + step · φ(x, action), for a scalar step."""
        return weights.at[self.block(action)].add(step * self.feature(action))


class Shared(Context):
    """One feature vector, and a separate model for each action."""

    x: Array = setting(doc="features, (d,)")

    @property
    def shape(self) -> tuple[int, int]:
        return self.num_actions, self.x.shape[-1]

    def features(self) -> Array:
        return jnp.broadcast_to(self.x, self.shape)

    def feature(self, action: Array) -> Array:
        return self.x

    def block(self, action: Array) -> Array:
        return action

    def select(self, table: Array) -> Array:
        return table

    def dot(self, weights: Array) -> Array:
        return weights @ self.x


class PerAction(Context):
    """A feature vector for each action, and one model for them all."""

    phi: Array = setting(doc="features, (K, d)")

    @property
    def shape(self) -> tuple[int, int]:
        return 1, self.phi.shape[-1]

    def features(self) -> Array:
        return self.phi

    def block(self, action: Array) -> Array:
        return jnp.zeros(jnp.shape(action), jnp.int32)

    def select(self, table: Array) -> Array:
        return jnp.broadcast_to(table, (self.num_actions, *table.shape[1:]))

    def dot(self, weights: Array) -> Array:
        return times(self.phi, weights[0])

    def add(self, weights: Array, action: Array, step: Array) -> Array:
        return weights + step * self.feature(action)


class Discrete(Context):
    """One of finitely many contexts. A linear model has one weight per context and action."""

    id: Array = setting(doc="which context, an integer from 0 to S − 1")
    num_contexts: int = static(low=1, doc="S")

    @property
    def shape(self) -> tuple[int, int]:
        return self.num_contexts * self.num_actions, 1

    def features(self) -> Array:
        return jnp.ones((self.num_actions, 1))

    def feature(self, action: Array) -> Array:
        return jnp.ones(1)

    def block(self, action: Array) -> Array:
        return self.id * self.num_actions + action

    def select(self, table: Array) -> Array:
        return table.reshape(self.num_contexts, self.num_actions, *table.shape[1:])[self.id]
