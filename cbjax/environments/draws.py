"""A round's randomness, cut from as few hashes as possible. The float type changes no draw."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri

from cbjax.core import Context, Round, Scalar

MAX_ACTIONS = 2**16
MAX_ITEMS = 2**24
"""The most contexts, functions, policies or features."""


def words(key: Array, *counts: int) -> list[Array]:
    """Vectors of random 32-bit words, of these lengths. Each hash gives two words."""
    pool = jax.random.key_data(jax.random.split(key, math.ceil(sum(counts) / 2))).ravel()
    edges = itertools.accumulate(counts, initial=0)
    return [pool[begin:end] for begin, end in itertools.pairwise(edges)]


def to_index(word: Array, size: int) -> Array:
    """An integer from 0 to size − 1 for each word."""
    return (word % jnp.uint32(size)).astype(jnp.int32)


def to_uniform(word: Array) -> Array:
    """A multiple of 2⁻²³ in [0, 1) for each word."""
    return (word >> 9).astype(float) / 2.0**23


def words_for_signs(shape: tuple[int, ...]) -> int:
    """How many words `to_signs` needs."""
    return math.ceil(math.prod(shape) / 32)


def to_signs(words: Array, shape: tuple[int, ...]) -> Array:
    """An array of ±1, one bit each."""
    bits = words[:, None] & 2 ** np.arange(32, dtype=np.uint32)
    return jnp.where(bits.ravel()[: math.prod(shape)].reshape(shape) != 0, 1.0, -1.0).astype(float)


def signs(key: Array, shape: tuple[int, ...]) -> Array:
    """An array of independent ±1."""
    return to_signs(words(key, words_for_signs(shape))[0], shape)


def permutation(key: Array, size: int) -> Array:
    """0, …, size − 1 in a random order."""
    return jnp.argsort(words(key, size)[0]).astype(jnp.int32)


def misspecify(model: Array, epsilon: Scalar, direction: Array) -> Array:
    """The model's means moved by ε up or down, but never out of [0, 1]."""
    return jnp.clip(model + epsilon * direction, 0, 1)


def bernoulli_round(context: Context, means: Array, coins: Array) -> Round:
    """A round with independent 0/1 losses, from one word per action."""
    means = means.astype(float)
    return Round(context, means, (to_uniform(coins) < means).astype(float))


def noisy_round(context: Context, means: Array, coins: Array, sigma: Scalar | None) -> Round:
    """A round whose losses are the means plus Gaussian noise, or coin flips if there is no σ."""
    if sigma is None:
        return bernoulli_round(context, means, coins)
    noise = ndtri((to_uniform(coins) + 2.0**-24).astype(jnp.float32)).astype(float)
    return Round(context, means.astype(float), means + sigma * noise)
