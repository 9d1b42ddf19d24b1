"""The two ways to play a batch. Both run the same traced program, and differ only in rounding.

XLA runs `maps.advance_all`, which is the definition. The vector engine puts each trial in a lane
of the processor's vectors. A trial's bits there do not depend on the lanes beside it or on how
many they are, so their number is chosen for speed alone.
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

MOST_LANES, FEWEST_LANES = 16, 4
_SMALL_STATE_BYTES, _SMALL_INSTANCE_BYTES = 2**11, 2**15

_kernel = functools.lru_cache(maxsize=256)(vector.Kernel)


def advancing(program: Program) -> Callable[..., Any]:
    """A function like `maps.advance_all`, on the program's engine."""
    if program.graph is None:
        return maps.compiled(program.platform)
    return lambda _, *arguments: _advance_in_lanes(program, *arguments)


def lanes_for(trials: int) -> int:
    """The lanes that so many trials take. A lone trial's vectors run along its own arrays."""
    return 1 if trials == 1 else max(FEWEST_LANES, 2 ** math.ceil(math.log2(trials)))


def kernel_for(program: Program, seeds: int, envs: Lanes, learners: Lanes) -> vector.Kernel:
    """The vector engine's code for a batch of so many seeds in these lanes, on this processor."""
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
    # Two registers for each number keep a processor busier, if all the lanes stay in its caches.
    has_room = seeds == 1 or program.instance_bytes <= _SMALL_INSTANCE_BYTES
    registers = 2 if has_room and program.state_bytes <= _SMALL_STATE_BYTES else 1
    fitting = registers * vector.register_bytes() // np.dtype(program.options.dtype).itemsize
    return _kernel(program.graph, varies, min(lanes_for(trials), max(fitting, FEWEST_LANES)))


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
    state = jax.tree.leaves((player, world))
    arrays = [*envs.leaves, *learners.leaves, horizon, seeds[0] if shape[0] == 1 else seeds]
    arrays = [*map(vector.on_host, arrays), *state, edges]

    def play(first: int) -> list[np.ndarray]:
        """As many trials as there are lanes. Spare lanes repeat the last."""
        numbers = np.minimum(first + np.arange(kernel.width), trials - 1)
        seed, env, learner = trial = np.unravel_index(numbers, shape)
        if_varying = [env] * len(envs.leaves) + [learner] * len(learners.leaves) + [..., seed]
        places = [(lanes, ...) for lanes in if_varying] + [(trial, (0, 0, 0))] * len(state)
        each = zip(arrays, [*places, (..., ...)], kernel.varies, kernel.inputs, strict=True)
        return kernel(*(np.asarray(x[at[not varies]], node.dtype) for x, at, varies, node in each))

    parts = [play(first) for first in range(0, trials, kernel.width)]
    results = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    results = [array[:trials].reshape(*shape, *array.shape[1:]) for array in results]
    return program.advance.tree.unflatten(results)
