"""Where every random number comes from: a function of seed, stream and round, and nothing else."""

import enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import Environment, Round
from cbjax.core.sampling import key_to_uniform
from cbjax.simulator.lanes import is_key


class Stream(enum.IntEnum):
    INSTANCE = 0
    ENVIRONMENT = 1
    LEARNER = 2
    ACTION = 3


class Draws(NamedTuple):
    """All the randomness of one round. Learners that share a seed share it."""

    round: Round
    learner_key: Array
    uniform: Array
    """Selects the action, by inverse CDF."""


def stream_keys(seed: Any) -> Array:
    """One key per stream. A round's key folds t into it; t = 0 is for initialisation."""
    root = seed if is_key(seed) else _key_of(jnp.asarray(seed))
    return jax.vmap(lambda stream: jax.random.fold_in(root, stream))(jnp.arange(len(Stream)))


def _key_of(seed: Array) -> Array:
    """As `jax.random.key` makes it, but for the offset that JAX can be set to add."""
    high = seed >> 32 if seed.dtype.itemsize == 8 else jnp.zeros_like(seed)
    return jax.random.wrap_key_data(jnp.stack([high, seed]).astype(jnp.uint32), impl="threefry2x32")


def round_key(keys: Array, stream: Stream, t: Array | int) -> Array:
    return jax.random.fold_in(keys[stream.value], t)


def draw(env: Environment, instance: Any, keys: Array, t: Array) -> Draws:
    """The draws of round t."""
    round = env.draw(instance, t, round_key(keys, Stream.ENVIRONMENT, t))
    learner_key, action_key = (round_key(keys, each, t) for each in (Stream.LEARNER, Stream.ACTION))
    return Draws(round, learner_key, key_to_uniform(action_key))
