"""The state of every second-order linear method: weights θ and a curvature matrix A, per block.

A is kept as a root U of its inverse, A⁻¹ = UᵀU (Potter's form). Adding c·φφᵀ to A is

    v = Uφ,    q = ‖v‖² = φᵀA⁻¹φ,    U ← U − c·v(Uᵀv)ᵀ/(1 + cq + √(1 + cq))

with compensated sums for U and θ. In float32, Sherman–Morrison updates of A⁻¹ go wrong without a
sign on collinear or badly scaled features, and so does this form without the compensation.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import Context, Discrete, PerAction, Problem, Scalar, Shared
from cbjax.core.compiler import once, read_block, times, transpose_times, write_block
from cbjax.core.sampling import pick


class Example(NamedTuple):
    """One feature vector φ, as a `Potter` state sees it."""

    block: Array
    score: Array
    """⟨θ, φ⟩."""
    variance: Array
    """q = φᵀA⁻¹φ."""
    whitened: Array
    """v = Uφ."""
    direction: Array
    """A⁻¹φ."""


class Table(NamedTuple):
    """Blocks of rows, stacked into one matrix, each with a Kahan sum that updates in place.

    The usual form keeps the rounding error, and then each of its two arrays needs the other's old
    value, which makes XLA copy every block on every update. This one keeps the last term added
    and recovers its error from the new total, so the two writes can follow one another.
    """

    total: Array
    last: Array

    def add(self, block: Array, term: Array) -> Self:
        """The table with a term added to one block."""
        rows = len(term)
        total, last = read_block(self.total, block, rows), read_block(self.last, block, rows)
        error = (total - (total - last)) - last
        lasts = write_block(self.last, block, term - error)
        return type(self)(
            write_block(self.total, block, total + read_block(lasts, block, rows)), lasts
        )


class Potter(NamedTuple):
    """θ, (blocks, d), and the root U of A⁻¹, (blocks·d, d)."""

    theta: Table
    root: Table
    cursor: Array | None = None
    """Under forgetting, the feature whose penalty is next renewed."""

    @classmethod
    def start(cls, context: Context, regularizer: Scalar) -> Self:
        """θ = 0 and A = regularizer·I."""
        blocks, width = context.shape
        root = jnp.tile(jnp.eye(width) / jnp.sqrt(regularizer), (blocks, 1))
        theta = jnp.zeros(context.shape)
        return cls(Table(theta, theta), Table(root, jnp.zeros_like(root)))

    @property
    def roots(self) -> Array:
        """U, (blocks, d, d)."""
        return self.root.total.reshape(*self.theta.total.shape, -1)

    def scores(self, context: Context) -> Array:
        """⟨θ, φ⟩ for every action, (K,)."""
        scores = context.dot(self.theta.total)
        return once(scores) if isinstance(context, Discrete) else scores

    def whiten(self, context: Context) -> Array:
        """Uφ for every action, (K, d)."""
        if isinstance(context, Shared):
            return (self.root.total @ context.x).reshape(context.shape)
        if isinstance(context, PerAction):
            return jax.vmap(times, (None, 0))(self.root.total, context.phi)
        return once(context.select(self.root.total))

    def variances(self, context: Context) -> Array:
        """φᵀA⁻¹φ for every action, (K,)."""
        return (self.whiten(context) ** 2).sum(-1)

    def widths(self, context: Context) -> Array:
        """√(φᵀA⁻¹φ) for every action, (K,)."""
        return jnp.sqrt(self.variances(context))

    def example(self, context: Context, action: Array) -> Example:
        """What an update needs to know of one action's features."""
        block, phi = context.block(action), context.feature(action)
        root = read_block(self.root.total, block, len(phi))
        root = once(root) if len(phi) == 1 else root
        whitened = times(root, phi)
        direction = transpose_times(root, whitened)
        score = pick(self.scores(context), action)
        return Example(block, score, (whitened**2).sum(), whitened, direction)

    def step(self, example: Example, curvature: Scalar, descent: Scalar, shift: Scalar = 0) -> Self:
        """θ ← θ + shift·A⁻¹φ, then A ← A + curvature·φφᵀ, then θ ← θ + descent·A⁻¹φ."""
        growth = 1 + curvature * example.variance
        # U shrinks by √growth. Past this no digit of it is left, so the trial must fail.
        growth = jnp.where(growth < jnp.finfo(growth.dtype).eps ** -2, growth, jnp.nan)
        move = (shift + descent / growth) * example.direction
        shrink = curvature / (growth + jnp.sqrt(growth))
        change = jnp.outer(-shrink * example.whitened, example.direction)
        theta = self.theta.add(example.block, move[None])
        return type(self)(theta, self.root.add(example.block, change), self.cursor)

    def regress(self, example: Example, loss: Array, weight: Scalar = 1.0) -> Self:
        """One more row of the ridge regression of the loss on ½ + ⟨θ, φ⟩."""
        return self.step(example, weight, weight * (loss - 0.5 - example.score))


def onto_slab(example: Example, limit: Scalar) -> tuple[Array, Array]:
    """The score and the `shift` that project θ, in the norm of A, onto |⟨θ, φ⟩| ≤ limit."""
    score = jnp.clip(example.score, -limit, limit)
    return score, (score - example.score) / jnp.where(example.variance > 0, example.variance, 1)


def log_det_bound(problem: Problem, t: Scalar, regularizer: Scalar) -> Array:
    """d·ln(1 + t/(ρd)): the most that t vectors of norm at most 1 add to ln det A."""
    ratio = jnp.maximum(t / regularizer / problem.dimension, 1e-30)  # It must not underflow to 0.
    return problem.dimension * jnp.log1p(ratio)
