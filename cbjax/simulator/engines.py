"""The two ways to play a batch. Both run the same traced program, and differ only in rounding.

XLA runs `maps.advance_all`, which is the definition. The vector engine puts each trial of the
batch in a lane of the processor's vectors.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cbjax import vector
from cbjax.simulator import maps
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.program import Program
from cbjax.simulator.trial import Player, World


def advancing(program: Program) -> Callable[..., Any]:
    """A function like `maps.advance_all`, on the program's engine."""
    if program.graph is None:
        return maps.compiled(program.platform)
    return lambda _, *arguments: _advance_in_lanes(program, *arguments)


def kernel_for(program: Program, seeds: int, envs: Lanes, learners: Lanes) -> vector.Kernel:
    """The vector engine's code for a batch of so many seeds in these lanes."""
    assert program.graph is not None
    trials = seeds * envs.width * learners.width
    player, world = program.state
    # An oblivious world is the same for every learner.
    worlds = seeds * envs.width if world.memory is None else trials
    varies = (
        *(*envs.varies, *learners.varies, False, seeds > 1),
        *[trials > 1] * len(jax.tree.leaves(player)),
        *[worlds > 1] * len(jax.tree.leaves(world)),
        False,
    )
    return _kernel(program.graph, varies, vector_width(trials))


def vector_width(trials: int) -> int:
    """The lanes that so many trials take. A vector of two is no quicker than one of four."""
    return 1 if trials == 1 else max(4, 2 ** math.ceil(math.log2(trials)))


_kernel = functools.lru_cache(maxsize=256)(vector.Kernel)


def _advance_in_lanes(
    program: Program,
    envs: Lanes,
    learners: Lanes,
    horizon: np.ndarray,
    seeds: np.ndarray,
    player: Player,
    world: World,
    edges: np.ndarray,
) -> Any:
    shape = len(seeds), envs.width, learners.width
    kernel, trials = kernel_for(program, len(seeds), envs, learners), math.prod(shape)
    # Spare lanes repeat the last trial.
    trial = np.unravel_index(np.minimum(np.arange(kernel.width), trials - 1), shape)
    seed, env, learner = trial
    sources = [
        *((leaf, env if is_so else ...) for leaf, is_so in zip(envs.leaves, envs.varies)),
        *((leaf, learner if is_so else ...) for leaf, is_so in zip(learners.leaves, learners.varies)),
    ]
    given = [vector.on_host(leaf)[lanes] for leaf, lanes in sources]
    given += [horizon, seeds[seed if len(seeds) > 1 else 0]]
    state, rest = jax.tree.leaves((player, world)), kernel.varies[len(given) : -1]
    given += [leaf[trial if is_so else (0, 0, 0)] for leaf, is_so in zip(state, rest, strict=True)]
    pairs = zip([*given, edges], kernel.inputs, strict=True)
    results = kernel(*(np.asarray(array, node.dtype) for array, node in pairs))
    results = [array[:trials].reshape(*shape, *array.shape[1:]) for array in results]
    return jax.tree.structure(program.advance.shapes).unflatten(results)
