"""Exponential weights over a finite class: w(f) ∝ exp(−η · cumulative loss of f).

         loss      prediction                                             B = ln N/η for
Hedge    square    Σ w(f) f                                               η ≤ ½
Vovk     square    ½ + ln(A(1)/A(0))/2η,  A(y) = Σ w(f) exp(−η(f − y)²)   η ≤ 2
Bayes    log       Σ w(f) f                                               η ≤ 1
"""

import math
from typing import ClassVar, Literal, Self

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import Context, FunctionClass, KahanSum, Oracle, Problem, Scalar, derived, setting

_LEAST_LIKELIHOOD = 1e-30  # Keeps a refuted regressor's log loss finite, and its weight negligible.


class _ExponentialWeights(Oracle):
    """The state is each regressor's cumulative loss."""

    _largest_rate: ClassVar[float]
    """The largest η at which B = ln N/η holds."""

    learning_rate: Scalar = setting(above=0, doc="η")
    functions: FunctionClass = derived()

    def bind(self, problem: Problem) -> Self:
        return self.replace(functions=problem.require_functions(self))

    def init(self, problem: Problem, key: Array) -> KahanSum:
        return KahanSum.zeros(self.functions.size)

    def _loss(self, values: Array, label: Array) -> Array:
        return (values - label) ** 2

    def _weights(self, state: KahanSum) -> Array:
        return jnp.exp(-self.learning_rate * state.above_minimum())

    def predict(self, state: KahanSum, context: Context) -> Array:
        weights = self._weights(state)
        return jnp.minimum(self.functions.mixture(context, weights, lambda f: f) / weights.sum(), 1)

    def update(
        self, state: KahanSum, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> KahanSum:
        return state.add(weight * self._loss(self.functions.at_action(context, action), loss))

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar:
        bound = math.log(self.functions.size) / self.learning_rate
        return jnp.where(self.learning_rate <= self._largest_rate, bound, jnp.nan)


class Hedge(_ExponentialWeights):
    """The weighted mean of a finite class under the square loss: B = 2 ln N."""

    kind = "hedge"
    _largest_rate = 0.5
    learning_rate: Scalar = setting(default=0.5, above=0, high=50, doc="η; the bound needs η ≤ ½")


class Vovk(_ExponentialWeights):
    """Vovk's aggregating algorithm for a finite class under the square loss: B = ½ ln N."""

    kind = "vovk"
    _largest_rate = 2.0
    learning_rate: Scalar = setting(default=2.0, above=0, high=50, doc="η; the bound needs η ≤ 2")

    def predict(self, state: KahanSum, context: Context) -> Array:
        # At a tiny η, A(1)/A(0) would round to 1. Mixing at a larger one keeps the bound.
        rate = jnp.maximum(self.learning_rate, jnp.finfo(state.total.dtype).eps ** (1 / 3))
        weights = self._weights(state)

        def mixture(y: Array) -> Array:
            return self.functions.mixture(context, weights, lambda f: jnp.exp(-rate * (f - y) ** 2))

        at_zero, at_one = jax.vmap(mixture)(jnp.arange(2, dtype=weights.dtype))
        return jnp.clip(0.5 + jnp.log(at_one / at_zero) / (2 * rate), 0, 1)


class Bayes(_ExponentialWeights):
    """The Bayes mixture of a finite class under the log loss: B = ln N."""

    kind = "bayes"
    _largest_rate = 1.0
    learning_rate: Scalar = setting(default=1.0, above=0, high=50, doc="η; the bound needs η ≤ 1")

    @property
    def loss_function(self) -> Literal["square", "log"]:
        return "log"

    def _loss(self, values: Array, label: Array) -> Array:
        one, zero = (jnp.log(jnp.maximum(p, _LEAST_LIKELIHOOD)) for p in (values, 1 - values))
        return -label * one - (1 - label) * zero
