"""Primitives that are easiest to state in plain JAX, which is then read like any other code."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.vector import matrices

_PICKED = 64  # Up to so many of the greatest are quicker picked one by one than sorted.
_RANKED = 24  # Up to so many elements, comparing all pairs is quicker than merging.


def _running(combine: Callable[..., Array], x: Array, *, axis: int, reverse: bool) -> Array:
    if not x.size:
        return x
    rows = jnp.moveaxis(x, axis, 0)

    def step(loop: tuple[Any, Array], row: Array) -> tuple[Any, Array]:
        total = jnp.where(loop[0], row, combine(loop[1], row))
        return (False, total), total

    return jnp.moveaxis(lax.scan(step, (True, rows[0]), rows, reverse=reverse)[1], 0, axis)


def _in_order(x: Array) -> Array:
    """Integers in the floats' total order, from −NaN through −0 and 0 to NaN."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    bits = lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
    return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)


def _sort_key(x: Array) -> Array:
    """To a sort, −0 equals 0 and every NaN comes last."""
    if jnp.issubdtype(x.dtype, jnp.floating):
        x = jnp.where(x == 0, 0, jnp.where(jnp.isnan(x), jnp.nan, x))
    return _in_order(x)


def _precedes(first: Sequence[Array], second: Sequence[Array]) -> Array:
    is_before = first[-1] < second[-1]
    for one, other in zip(first[-2::-1], second[-2::-1], strict=True):
        is_before = (one < other) | ((one == other) & is_before)
    return is_before


def _order_by_rank(*keys: Array) -> Array:
    places = lax.iota(jnp.int32, len(keys[0]))
    keys = *keys, places
    ranks = _precedes(keys, [key[:, None] for key in keys]).sum(1, dtype=jnp.int32)
    return jnp.where(ranks == places[:, None], places, 0).sum(1, dtype=jnp.int32)


def _order_by_merging(*keys: Array) -> Array:
    """A merge sort from the bottom up, in which the places are the last key."""
    size = len(keys[0])

    def at(columns: Sequence[Array], place: Array) -> list[Array]:
        return [
            lax.dynamic_slice(c, [place], [1], allow_negative_indices=False)[0] for c in columns
        ]

    def merge_runs(columns: Any, run: Array) -> tuple[Any, None]:
        def take_next(left: Array, place: Array) -> tuple[Array, Any]:
            first = place & -(2 * run)
            left = jnp.where(place == first, first, left)
            right = place - left + first + run
            one, other = at(columns, left), at(columns, right)
            has_right = right < jnp.minimum(first + 2 * run, size)
            is_left = ~has_right | ((left < first + run) & _precedes(one, other))
            return left + is_left, jax.tree.map(functools.partial(lax.select, is_left), one, other)

        return lax.scan(take_next, jnp.int32(0), places)[1], None

    places = lax.iota(jnp.int32, size)
    runs = 1 << lax.iota(jnp.int32, (size - 1).bit_length())
    return lax.scan(merge_runs, [*keys, places], runs)[0][-1]


def _sorted_by(keys: Sequence[Array], arrays: Sequence[Array], axis: int) -> list[Array]:
    if not keys[0].size:
        return list(arrays)
    order_of = _order_by_rank if keys[0].shape[axis] <= _RANKED else _order_by_merging
    for _ in keys[0].shape[1:]:
        order_of = jax.vmap(order_of)
    order = jnp.moveaxis(order_of(*(jnp.moveaxis(key, axis, -1) for key in keys)), -1, axis)
    return [jnp.take_along_axis(x, order, axis, mode="promise_in_bounds") for x in arrays]


def _sort(*arrays: Array, dimension: int, num_keys: int, is_stable: bool) -> list[Array]:
    return _sorted_by([_sort_key(key) for key in arrays[:num_keys]], arrays, dimension)


def _top_k(x: Array, *, k: int, axis: int = -1, is_stable: bool = True) -> list[Array]:
    axis, ranks = axis % x.ndim, ~_in_order(x)
    places = lax.broadcasted_iota(jnp.int32, x.shape, axis)
    if not 0 < k <= _PICKED < x.shape[axis]:
        ordered = _sorted_by([ranks], [x, places], axis)
        return [lax.slice_in_dim(array, 0, k, axis=axis) for array in ordered]

    def pick_next(is_left: Array, _: None) -> tuple[Array, Array]:
        least = jnp.where(is_left, ranks, ranks.max()).min(axis, keepdims=True)
        place = jnp.where(is_left & (ranks == least), places, x.shape[axis]).min(axis)
        return is_left & (places != jnp.expand_dims(place, axis)), place

    picked = jnp.moveaxis(lax.scan(pick_next, jnp.ones(x.shape, bool), length=k)[1], 0, axis)
    return [jnp.take_along_axis(x, picked, axis, mode="promise_in_bounds"), picked]


RULES: dict[str, Callable[..., Any]] = {
    "cumsum": functools.partial(_running, lax.add),
    "cumprod": functools.partial(_running, lax.mul),
    "cummin": functools.partial(_running, lax.min),
    "cummax": functools.partial(_running, lax.max),
    "eq_to": lambda x, y: _in_order(x) == _in_order(y),
    "le_to": lambda x, y: _in_order(x) <= _in_order(y),
    "lt_to": lambda x, y: _in_order(x) < _in_order(y),
    "cholesky": matrices.cholesky,
    "lu": matrices.lu,
    "triangular_solve": matrices.triangular_solve,
    "sort": _sort,
    "top_k": _top_k,
}
