"""Everything that is written for the compiler and not for the reader.

Each function has a plain meaning, given in its first line, and a form that one platform compiles
well. Formulas call these by name, and hold no tricks of their own.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Tree = TypeVar("Tree")

_SMALL = 32


def once(values: Array) -> Array:
    """The same values, computed once however often they are used.

    XLA otherwise computes them again in each place. That may round differently, which breaks a
    test for equality, and values looked up in a table keep a copy of the whole old table alive.
    A CPU ignores the usual barrier, but never repeats a division: here, one by 1. The vector
    engine needs neither, since it rounds an expression in one way wherever it stands.
    """
    return lax.platform_dependent(
        values, vector=lambda same: same, cpu=_divided_by_one, default=lax.optimization_barrier
    )


def _divided_by_one(values: Array) -> Array:
    one = np.ones((), values.dtype)
    return values / lax.clamp(one, lax.stop_gradient(values), one)


def rarely(needed: Array, change: Callable[[Tree, Any], Tree], value: Tree, given: Any) -> Tree:
    """change(value, given) if needed, and otherwise the value.

    Under `vmap` a `cond` runs both sides in every round. On a CPU this runs `change` only in the
    rounds in which some lane needs it. An accelerator would have to ask the host, and has so many
    lanes that one usually does. `change` must not close over arrays: pass them as `given`.
    """

    def always(needed: Array, value: Tree, given: Any) -> Tree:
        return jax.tree.map(functools.partial(jnp.where, needed), change(value, given), value)

    on_cpu = functools.partial(_at_most_once, change)
    return lax.platform_dependent(needed, value, given, cpu=on_cpu, default=always)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _at_most_once(change: Callable[..., Any], needed: Array, value: Any, given: Any) -> Any:
    def step(loop: tuple[Array, Any]) -> tuple[Array, Any]:
        return jnp.zeros_like(needed), change(loop[1], given)

    return lax.while_loop(lambda loop: loop[0], step, (needed, value))[1]


@_at_most_once.defjvp
def _as_a_branch(change: Callable[..., Any], primals: Any, tangents: Any) -> tuple[Any, Any]:
    def branch(value: Any, given: Any) -> Any:
        return lax.cond(primals[0], change, lambda same, _: same, value, given)

    return jax.jvp(branch, primals[1:], tangents[1:])


def times(matrix: Array, vector: Array) -> Array:
    """matrix @ vector. A small product is written out, which XLA fuses with the rest of a round."""
    return (matrix * vector).sum(-1) if len(vector) <= _SMALL else matrix @ vector


def transpose_times(matrix: Array, vector: Array) -> Array:
    """matrixᵀ @ vector, likewise."""
    return (matrix * vector[:, None]).sum(0) if len(vector) <= _SMALL else vector @ matrix


def row_of(table: Array, index: Array) -> Array:
    """table[index], for an index known not to be negative."""
    return lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)


def mapped_row(g: Callable[[Array], Array], table: Array, index: Array) -> Array:
    """g(table[index]), for an elementwise g.

    The vector engine maps the whole table, since it does that once, outside any loop that
    leaves the table and g unchanged.
    """
    return lax.platform_dependent(
        index, vector=lambda row: g(table)[row], default=lambda row: g(table[row])
    )


def read_block(table: Array, block: Array, rows: int) -> Array:
    """One block of a table that stacks blocks of so many rows."""
    if len(table) == rows:
        return table
    return lax.dynamic_slice_in_dim(table, block * rows, rows, allow_negative_indices=False)


def write_block(table: Array, block: Array, value: Array) -> Array:
    """The table with one such block replaced. A TPU would write a slice one lane at a time."""
    if len(table) == len(value):
        return value
    return lax.platform_dependent(table, block, value, tpu=_write_by_mask, default=_write_slice)


def _write_slice(table: Array, block: Array, value: Array) -> Array:
    start = block * len(value)
    return lax.dynamic_update_slice_in_dim(table, value, start, 0, allow_negative_indices=False)


def _write_by_mask(table: Array, block: Array, value: Array) -> Array:
    blocks = table.reshape(-1, *value.shape)
    is_chosen = jnp.arange(len(blocks))[:, None, None] == block
    return jnp.where(is_chosen, value, blocks).reshape(table.shape)
