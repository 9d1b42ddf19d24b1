"""Drawing from a distribution, and random numbers that are the same in float32 and float64."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cbjax.core.compiler import row_of
from cbjax.core.fields import Scalar
from cbjax.core.gradients import jumps

_GRID = 2.0**23  # Uniform draws are multiples of 1/_GRID.
_FEW = 12  # So few probabilities add up to within the grid as they are.


def uniform(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Uniform numbers in [0, 1)."""
    return jax.random.uniform(key, shape, jnp.float32).astype(float)


def normal(key: Array, shape: tuple[int, ...] = ()) -> Array:
    """Standard normal numbers."""
    return jax.random.normal(key, shape, jnp.float32).astype(float)


def integers(key: Array, high: int, shape: tuple[int, ...] = ()) -> Array:
    """Integers from 0 to high − 1, uniform to within high/2³²."""
    return (jax.random.bits(key, shape, jnp.uint32) % jnp.uint32(high)).astype(jnp.int32)


def key_to_uniform(key: Array) -> Array:
    """A uniform number read off a derived key's own bits, which saves hashing it again."""
    return (jax.random.key_data(key)[0] >> 9).astype(float) / _GRID


def one_hot(index: Array, size: int) -> Array:
    """The distribution that is sure of one index."""
    return (jnp.arange(size) == index).astype(float)


def pick(values: Array, index: Array) -> Array:
    """values[index] for a short vector, in a form that stays fast under `vmap`."""
    return jnp.where(jnp.arange(values.shape[0]) == index, values, 0).sum()


def sample(probs: Array, u: Scalar) -> Array:
    """The index that the uniform number u selects by inverse CDF; never one of probability 0."""
    probs = jumps(jnp.asarray(probs), "it makes draws of its own, besides the action")
    probs, u = lax.stop_gradient((probs, jnp.asarray(u)))
    return lax.platform_dependent(probs, u, cpu=_sample_in_turn, default=_sample_at_once)


# Both take the last index of positive probability that has at most u of the mass before it.
def _sample_in_turn(probs: Array, u: Scalar) -> Array:
    parts, is_reached = _exactly(probs, u) if len(probs) > _FEW else ((probs,), lambda x: x <= u)

    def visit(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        before, chosen = carry
        chosen = jnp.where((row_of(probs, index) > 0) & is_reached(*before), index, chosen)
        after = [total + row_of(part, index) for total, part in zip(before, parts, strict=True)]
        return after, chosen

    start = [jnp.zeros((), probs.dtype)] * len(parts), jnp.int32(0)
    return lax.fori_loop(np.int32(0), np.int32(len(probs)), visit, start)[1]


def _sample_at_once(probs: Array, u: Scalar) -> Array:
    parts, is_reached = _exactly(probs, u)
    reached = is_reached(*(jnp.cumsum(part) - part for part in parts)) | (
        jnp.cumsum(probs > 0) == 1
    )
    return jnp.where(reached & (probs > 0), jnp.arange(len(probs), dtype=jnp.int32), 0).max()


def _exactly(probs: Array, u: Scalar) -> tuple[tuple[Array, Array], Callable[..., Array]]:
    """Two parts of the probabilities, and whether running sums of them are within u of the mass.

    A plain running sum near 1 loses its small terms. Whole steps of the grid add without error,
    and the fractions left over add among themselves.
    """
    steps = probs * _GRID
    whole = jnp.floor(steps)
    excess = u * ((whole.sum() - _GRID) + (steps - whole).sum())  # The mass is only about 1.
    return (whole, steps - whole), lambda whole, fraction: (whole - u * _GRID) + fraction <= excess


def round_to_grid(probs: Array) -> Array:
    """Round to multiples of 2⁻²³ that sum to 1, keeping positive entries positive.

    `sample` then draws each index with exactly its stated probability, which matters to a learner
    that divides by it. Gradients pass through as if nothing were rounded.
    """
    return _rounded(probs)


@jax.custom_jvp
def _rounded(probs: Array) -> Array:
    counts = jnp.where(probs > 0, jnp.maximum(jnp.floor(probs * _GRID), 1), probs)
    return (counts + one_hot(probs.argmax(), probs.shape[0]) * (_GRID - counts.sum())) / _GRID


_rounded.defjvps(lambda tangent, rounded, probs: tangent.astype(rounded.dtype))
