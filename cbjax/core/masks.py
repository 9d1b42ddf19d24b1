"""Arithmetic over the actions that are available. A mask of None means all, and costs nothing."""

import copy
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

from cbjax.core.contexts import Context
from cbjax.core.fields import Scalar

Mask = Array | None
"""(K,) booleans: whether each action is available."""

AnyContext = TypeVar("AnyContext", bound=Context)


def with_mask(context: AnyContext, available: Mask) -> AnyContext:
    """The context with another mask. Unlike `replace`, it does not run `__post_init__` again."""
    changed = copy.copy(context)
    object.__setattr__(changed, "available", available)
    return changed


def unmasked(context: AnyContext) -> AnyContext:
    """The context as an oracle sees it: one that maps over its leaves must meet only features."""
    return context if context.available is None else with_mask(context, None)


def only(values: Array, available: Mask, absent: Scalar = 0) -> Array:
    """The values, with `absent` in place of those of the absent actions."""
    return values if available is None else jnp.where(available, values, absent)


def least(values: Array, available: Mask) -> Array:
    """The least value of an available action."""
    return only(values, available, jnp.inf).min()


def count(num_actions: int, available: Mask) -> Scalar:
    """K_t, the number of actions available."""
    return num_actions if available is None else jnp.sum(available, dtype=float)


def restricted(probs: Array, available: Mask) -> Array:
    """The distribution given that the action is available; uniform if that has no chance."""
    if available is None:
        return probs
    kept = only(probs, available)
    shares = jnp.where(kept.sum() == 0, available, kept)
    return kept + absent_mass(probs, available) * (shares / shares.sum())


def absent_mass(probs: Array, available: Array) -> Array:
    """The probability of the absent actions."""
    return jnp.where(available, 0, probs).sum()
