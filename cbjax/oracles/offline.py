"""Offline regression: least squares on a batch of rounds, which running sums stand in for.

FiniteERM       f̂ = argmin_f Σ (f − y)²                          N sums
LeastSquares    θ = (ρI + Σ φφᵀ)⁻¹ Σ (y − ½)φ,  f̂ = ½ + ⟨θ, φ⟩    a Gram matrix per block
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Component,
    Context,
    FunctionClass,
    KahanSum,
    Problem,
    Scalar,
    derived,
    setting,
)
from cbjax.oracles.potter import Table


class OfflineOracle(Component):
    """An offline regression oracle. Define `init`, `add`, `fit`, `predict` and `complexity`."""

    def bind(self, problem: Problem) -> Self:
        """Fill in open settings from the problem, or refuse it."""
        return self

    def init(self, problem: Problem) -> Any:
        """The summary of no data: a pytree whose shapes never change."""
        raise NotImplementedError

    def add(self, data: Any, context: Context, action: Array, loss: Array) -> Any:
        """The summary with one more example."""
        raise NotImplementedError

    def fit(self, data: Any) -> Any:
        """The model of these data. This is what counts as an oracle call."""
        raise NotImplementedError

    def predict(self, model: Any, context: Context) -> Array:
        """Every action's predicted loss, (K,), in [0, 1]."""
        raise NotImplementedError

    def complexity(self, problem: Problem) -> Scalar:
        """C, such as ln N or d: a fit to n examples has a squared error of order C/n."""
        raise NotImplementedError

    def error_bound(self, problem: Problem, n: Scalar, delta: Scalar) -> Scalar | None:
        """A bound, with probability 1 − δ, on a realizable fit's squared error; None if unproven.

        The error is the mean over the distributions that the n examples were drawn from, each of
        which may depend on the examples before it.
        """
        return None


class FiniteERM(OfflineOracle):
    """The member of a finite class with the least squared error; the first, if several tie."""

    kind = "erm"
    functions: FunctionClass = derived()

    def bind(self, problem: Problem) -> Self:
        return self.replace(functions=problem.require_functions(self))

    def init(self, problem: Problem) -> KahanSum:
        return KahanSum.zeros(self.functions.size)

    def add(self, data: KahanSum, context: Context, action: Array, loss: Array) -> KahanSum:
        return data.add((self.functions.at_action(context, action) - loss) ** 2)

    def fit(self, data: KahanSum) -> Array:
        """The member's index, or −1 if the data hold a NaN."""
        excess = data.above_minimum()
        return jnp.where(jnp.isnan(excess).any(), -1, excess.argmin()).astype(jnp.int32)

    def predict(self, model: Array, context: Context) -> Array:
        return jnp.where(model < 0, jnp.nan, self.functions(context)[model])

    def complexity(self, problem: Problem) -> Scalar:
        return math.log(self.functions.size)

    def error_bound(self, problem: Problem, n: Scalar, delta: Scalar) -> Scalar:
        # A member off by Δ has E exp(−excess loss) ≤ E exp(−Δ²/2) ≤ exp(−(1 − e^−½)·EΔ²).
        return (self.complexity(problem) - jnp.log(delta)) / (-math.expm1(-0.5) * n)


class Moments(NamedTuple):
    """Σ φφᵀ, (blocks·d, d), and Σ (y − ½)φ, (blocks, d)."""

    gram: Table
    target: Table


class LeastSquares(OfflineOracle):
    """Ridge-penalised least squares on the features: d² per example, d³ per fit."""

    kind = "least_squares"
    regularizer: Scalar = setting(default=1.0, above=0, doc="ρ, the weight of the penalty ‖θ‖²")

    def init(self, problem: Problem) -> Moments:
        blocks, width = problem.context.shape
        gram, target = jnp.zeros((blocks * width, width)), jnp.zeros((blocks, width))
        return Moments(Table(gram, gram), Table(target, target))

    def add(self, data: Moments, context: Context, action: Array, loss: Array) -> Moments:
        block, phi = context.block(action), context.feature(action)
        return Moments(
            data.gram.add(block, jnp.outer(phi, phi)),
            data.target.add(block, (loss - 0.5) * phi[None]),
        )

    def fit(self, data: Moments) -> Array:
        """θ, (blocks, d)."""
        blocks, width = data.target.total.shape
        grams = data.gram.total.reshape(blocks, width, width) + self.regularizer * jnp.eye(width)
        return jax.vmap(_solve)(grams, data.target.total)

    def predict(self, model: Array, context: Context) -> Array:
        return jnp.clip(0.5 + context.dot(model), 0, 1)

    def complexity(self, problem: Problem) -> Scalar:
        return problem.dimension


def _solve(matrix: Array, vector: Array) -> Array:
    """matrix⁻¹·vector. Rounding can make that of collinear features singular, so the diagonal
    grows by as much as rounding could have taken from it."""
    scale, size = jnp.diag(matrix) ** -0.5, len(vector)
    floor = size * jnp.finfo(matrix.dtype).eps * jnp.eye(size)
    return scale * jnp.linalg.solve(matrix * jnp.outer(scale, scale) + floor, scale * vector)
