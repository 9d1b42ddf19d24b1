"""Factoring and solving small matrices, in plain JAX. Large ones are left to XLA."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.vector.graph import Uncovered

_MOST_ROWS = 64


def _each(function: Callable[..., Any], *matrices: Array) -> Any:
    """The function, on each of a batch of square matrices."""
    *batch, rows, columns = matrices[0].shape
    if not 0 < rows == columns <= _MOST_ROWS:
        raise Uncovered(f"linear algebra on {rows:,} × {columns:,} matrices")
    for _ in batch:
        function = jax.vmap(function)
    return function(*matrices)


def cholesky(matrices: Array) -> Array:
    """L with LLᵀ = A, from A's lower triangle. All NaN unless A is positive definite."""

    def factor(a: Array) -> Array:
        rows = lax.iota(jnp.int32, len(a))

        def add_column(k: Array, low: Array) -> Array:
            rest = a[:, k] - low @ low[k]
            return low.at[:, k].set(jnp.where(rows >= k, rest / jnp.sqrt(rest[k]), 0))

        low = lax.fori_loop(0, len(a), add_column, jnp.zeros_like(a))
        return jnp.where((jnp.diag(low) > 0).all(), low, jnp.nan)

    return _each(factor, matrices)


def lu(matrices: Array) -> tuple[Array, Array, Array]:
    """Gaussian elimination with partial pivoting: L and U in one, the swaps, and the order."""

    def factor(a: Array) -> tuple[Array, Array, Array]:
        rows = lax.iota(jnp.int32, len(a))

        def eliminate(k: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            a, swaps, order = state
            pivot = jnp.where(rows >= k, jnp.abs(a[:, k]), -1).argmax().astype(jnp.int32)
            a, order = (x.at[k].set(x[pivot]).at[pivot].set(x[k]) for x in (a, order))
            ratios = a[:, k] / jnp.where(a[k, k] == 0, 1, a[k, k])
            changed = jnp.where(rows > k, a - jnp.outer(ratios, a[k]), a)
            changed = jnp.where(rows == k, ratios[:, None], changed)
            return jnp.where(rows[:, None] > k, changed, a), swaps.at[k].set(pivot), order

        return lax.fori_loop(0, len(a), eliminate, (a, rows, rows))

    return _each(factor, matrices)


def triangular_solve(
    a: Array,
    b: Array,
    *,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
) -> Array:
    """X with AX = B or XA = B, by substitution."""
    is_turned = transpose_a == left_side  # XA = B is AᵀXᵀ = Bᵀ.
    is_lower = lower != is_turned

    def solve(a: Array, b: Array) -> Array:
        rows = lax.iota(jnp.int32, len(a))

        def substitute(x: Array, k: Array) -> tuple[Array, None]:
            is_known = rows < k if is_lower else rows > k
            rest = b[k] - jnp.where(is_known[:, None], a[k][:, None] * x, 0).sum(0)
            return x.at[k].set(rest if unit_diagonal else rest / a[k, k]), None

        return lax.scan(substitute, jnp.zeros_like(b), rows, reverse=not is_lower)[0]

    x = _each(solve, a.mT if is_turned else a, b if left_side else b.mT)
    return x if left_side else x.mT
