"""Finite classes of regressors and of policies, evaluated one context at a time."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core.compiler import mapped_row
from cbjax.core.component import Component
from cbjax.core.contexts import Context, Discrete
from cbjax.core.errors import InputError
from cbjax.core.fields import setting, static
from cbjax.core.sampling import pick


class FunctionClass(Component):
    """N regressors f(x, a) with values in [0, 1]."""

    @property
    def size(self) -> int:
        """N."""
        raise NotImplementedError

    def __call__(self, context: Context) -> Array:
        """Every regressor's predicted losses at this context, (N, K)."""
        raise NotImplementedError

    def at_action(self, context: Context, action: Array) -> Array:
        """Every regressor's predicted loss for one action, (N,)."""
        return jax.vmap(pick, (0, None))(self(context), action)

    def mixture(self, context: Context, weights: Array, g: Callable[[Array], Array]) -> Array:
        """Σ_f w(f)·g(f(x, a)) for every action, (K,)."""
        return (weights * g(self(context).T)).sum(-1)


class PolicyClass(Component):
    """N deterministic policies."""

    @property
    def size(self) -> int:
        """N."""
        raise NotImplementedError

    def __call__(self, context: Context) -> Array:
        """Every policy's action at this context, (N,) integers."""
        raise NotImplementedError


class FunctionTable(FunctionClass):
    """Regressors on discrete contexts, listed in full."""

    values: Array = setting(doc="predicted losses, (S, N, K)")

    @property
    def size(self) -> int:
        return self.values.shape[1]

    def __call__(self, context: Context) -> Array:
        return jnp.asarray(self.values)[context_id(context)]

    @property
    def _by_action(self) -> Array:
        """(S, K, N)."""
        return jnp.asarray(self.values).swapaxes(1, 2)

    def at_action(self, context: Context, action: Array) -> Array:
        return self._by_action[context_id(context), action]

    def mixture(self, context: Context, weights: Array, g: Callable[[Array], Array]) -> Array:
        return (weights * mapped_row(g, self._by_action, context_id(context))).sum(-1)


class PolicyTable(PolicyClass):
    """Policies on discrete contexts, listed in full."""

    actions: Array = setting(doc="integer actions, (S, N)")

    @property
    def size(self) -> int:
        return self.actions.shape[1]

    def __call__(self, context: Context) -> Array:
        return jnp.asarray(self.actions)[context_id(context)]


class GreedyPolicies(PolicyClass):
    """The policies that a function class induces: π_f(x) = argmin_a f(x, a)."""

    functions: FunctionClass = setting(doc="the regressors")

    @property
    def size(self) -> int:
        return self.functions.size

    def __call__(self, context: Context) -> Array:
        return self.functions(context).argmin(-1)


class ConstantPolicies(PolicyClass):
    """The K policies that ignore the context."""

    num_actions: int = static(low=1, doc="K")

    @property
    def size(self) -> int:
        return self.num_actions

    def __call__(self, context: Context) -> Array:
        return jnp.arange(self.num_actions)


def context_id(context: Context) -> Array:
    """The id of a discrete context; any other layout is refused."""
    if not isinstance(context, Discrete):
        raise InputError("a table over contexts needs discrete contexts, and these are features")
    return context.id
