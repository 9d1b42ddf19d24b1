"""The two ways to play a batch. Both run the same traced program.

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
from cbjax.simulator.frozen import Frozen
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.program import Program, graph_for
from cbjax.simulator.trial import Player, World

MOST_LANES, FEWEST_LANES = 16, 4
_SMALL_STATE_BYTES, _SMALL_INSTANCE_BYTES = 2**11, 2**15

_kernel = functools.lru_cache(maxsize=256)(vector.Kernel)


def advancing(program: Program) -> Callable[..., Any]:
    """A function like `maps.advance_all`, on the program's engine."""
    if program.graph is None:
        return maps.compiled(program.platform)
    return lambda _, *arguments: _advance_in_lanes(program, *arguments)


def compiled_alone(code: Frozen) -> Callable[..., Any]:
    """Any traced function of one trial, on the engine that suits it. It gives NumPy arrays."""
    graph = graph_for(code, "auto")[0] if jax.default_backend() == "cpu" else None
    if graph is None:
        return lambda *arguments: jax.tree.map(np.asarray, _under_xla(code, *arguments))
    kernel = _kernel(graph, (False,) * len(graph.inputs), 1)

    def call(*arguments: Any) -> Any:
        leaves = map(vector.on_host, jax.tree.leaves(arguments))
        results = kernel(*map(_as_input, leaves, kernel.inputs, kernel.varies))
        return code.tree.unflatten(result[0] for result in results)

    return call


@functools.partial(jax.jit, static_argnums=0)
def _under_xla(code: Frozen, *arguments: Any) -> Any:
    return code(*arguments)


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
        *envs.varies,
        *learners.varies,
        False,  # The horizon.
        seeds > 1,
        *[trials > 1 for _ in jax.tree.leaves(player)],
        *[worlds > 1 for _ in jax.tree.leaves(world)],
        False,  # The edges.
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

    def play(first: int) -> list[np.ndarray]:
        """As many trials as there are lanes. Spare lanes repeat the last."""
        numbers = np.minimum(first + np.arange(kernel.width), trials - 1)
        seed, env, learner = np.unravel_index(numbers, shape)
        inputs = [
            *_in_lanes(envs, env),
            *_in_lanes(learners, learner),
            horizon,
            seeds[seed],
            *(leaf[seed, env, learner] for leaf in state),
            edges,
        ]
        return kernel(*map(_as_input, inputs, kernel.inputs, kernel.varies))

    parts = [play(first) for first in range(0, trials, kernel.width)]
    results = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    results = [array[:trials].reshape(*shape, *array.shape[1:]) for array in results]
    return program.advance.tree.unflatten(results)


def _in_lanes(lanes: Lanes, indices: np.ndarray) -> list[np.ndarray]:
    pairs = zip(map(vector.on_host, lanes.leaves), lanes.varies, strict=True)
    return [leaf[indices] if varies else leaf for leaf, varies in pairs]


def _as_input(array: np.ndarray, node: Any, varies: bool) -> np.ndarray:
    """What is the same in every lane is given once."""
    is_repeated = not varies and np.ndim(array) > len(node.shape)
    return np.asarray(array[0] if is_repeated else array, node.dtype)
