"""A grid of environments × learners that share a program, and the tiles that cover it."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from cbjax.simulator import engines, maps, workers
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.program import Options, Program, numerics
from cbjax.simulator.widths import (
    ACCELERATOR_BYTES,
    Widths,
    choose_widths,
    most_lanes,
    vector_widths,
)

_measured: dict[Any, int] = {}


class Devices(NamedTuple):
    """Where grids will run: here, or on a cluster."""

    platform: str
    count: int
    batch_bytes: Callable[["Grid"], int]
    """The memory that one batch needs there, by the compiler's own count."""
    cores: int = 1
    """How many batches a grid should have at least, so that no core is idle."""

    @classmethod
    def local(cls) -> Self:
        platform, count = jax.default_backend(), jax.local_device_count()
        return cls(platform, count, Grid.batch_bytes, len(workers.slots()))


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """Every learner in every environment, played up to the last of `rounds`.

    `dataclasses.replace` may give it other lanes, another horizon or other rounds of the same
    shapes, which compiles nothing.
    """

    envs: Lanes
    learners: Lanes
    horizon: int
    rounds: np.ndarray
    program: Program
    widths: Widths
    """How many trials run side by side, as one batch."""

    @classmethod
    def of(
        cls,
        envs: Lanes,
        learners: Lanes,
        horizon: int,
        rounds: np.ndarray,
        options: Options,
        num_seeds: int,
        devices: Devices | None = None,
        traced: dict[Any, Program] | None = None,
    ) -> Self:
        """Trace the first lane, as `Program.of` does, and choose widths that fit the devices."""
        options, devices = options._replace(checkpoints=len(rounds)), devices or Devices.local()
        program = Program.of(envs.component, learners.component, options, devices.platform, traced)
        counts = num_seeds, envs.width, learners.width
        if program.graph is not None:
            widths = vector_widths(program, counts, devices.cores)
            return cls(envs, learners, horizon, rounds, program, widths)
        lanes = most_lanes(program, counts, devices.count)
        while True:
            widths = choose_widths(program, counts, lanes)
            grid = cls(envs, learners, horizon, rounds, program, widths)
            if devices.platform == "cpu" or math.prod(widths) == 1:
                return grid
            if (needed := devices.batch_bytes(grid)) <= ACCELERATOR_BYTES:
                return grid
            lanes = int(0.8 * math.prod(widths) * ACCELERATOR_BYTES / needed)

    @property
    def compiled_as(self) -> Any:
        """Equal for grids that share a compiled program."""
        code = self.program.advance, self.program.engine
        return code, self.widths, self.envs.varies, self.learners.varies

    def tiles(self, seeds: np.ndarray, batches: int = 1) -> Iterator["Tile"]:
        """Tiles of up to so many batches, which hold every trial once."""
        envs = _split(np.arange(self.envs.width), self.widths[1])
        learners = _split(np.arange(self.learners.width), self.widths[2])
        for *lanes, some in itertools.product(
            envs, learners, _split(seeds, batches * self.widths[0])
        ):
            yield Tile(self, some, *lanes)

    def held_bytes(self) -> int:
        """The instances and states of one batch: a floor on its memory, known without compiling."""
        instances = self.widths[0] * self.widths[1] * self.program.instance_bytes
        return instances + math.prod(self.widths) * self.program.state_bytes

    def compile(self, device: Any = None) -> Any:
        """The program of one batch, for the default device or for a described one."""
        sharding = device and jax.sharding.SingleDeviceSharding(device)
        code, *arguments = next(self.tiles(np.zeros(1))).inputs()
        arguments = *arguments, *self.blank_state(), np.zeros(len(self.rounds) + 1, np.int32)
        shapes = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), arguments
        )
        with numerics(self.program.options.dtype, self.program.platform):
            return maps.compiled(self.program.platform).lower(code, *shapes).compile()

    def batch_bytes(self, device: Any = None) -> int:
        """The memory that one batch needs, by the compiler's own count."""
        if self.program.graph is not None:
            _, envs, learners, _, seeds = next(self.tiles(np.zeros(1))).inputs()
            kernel = engines.kernel_for(self.program, len(seeds), envs, learners)
            return kernel.bytes + 2 * math.prod(self.widths) * self.program.state_bytes
        if self.compiled_as not in _measured:
            try:
                _measured[self.compiled_as] = memory_of(self.compile(device))
            except jax.errors.JaxRuntimeError as error:
                if "RESOURCE_EXHAUSTED" not in str(error):
                    raise
                return 8 * ACCELERATOR_BYTES  # A TPU's compiler refuses what cannot fit.
        return _measured[self.compiled_as]

    def blank_state(self) -> Any:
        """What a batch is given in place of a state, when it starts from round 1."""
        return jax.tree.map(
            lambda leaf: np.zeros((*self.widths, *leaf.shape), leaf.dtype), self.program.state
        )


def memory_of(compiled: Any) -> int:
    """The bytes that a compiled program needs."""
    needs = compiled.memory_analysis()
    return needs.argument_size_in_bytes + needs.output_size_in_bytes + needs.temp_size_in_bytes


class Tile(NamedTuple):
    """Some of a grid's trials, and one job: these seeds, in the lanes of these indices."""

    grid: Grid
    seeds: np.ndarray
    envs: np.ndarray
    learners: np.ndarray

    @property
    def shape(self) -> Widths:
        return len(self.seeds), len(self.envs), len(self.learners)

    @property
    def size(self) -> int:
        """The number of trials."""
        return math.prod(self.shape)

    def batches(self) -> list["Tile"]:
        """Its parts that run at once. They differ only in their seeds."""
        return [self._replace(seeds=seeds) for seeds in _split(self.seeds, self.grid.widths[0])]

    def _lanes(self) -> list[np.ndarray]:
        """A batch's lanes along each axis. The last is repeated, so that the program is reused."""
        pairs = zip(self.shape, self.grid.widths, strict=True)
        return [np.minimum(np.arange(width), count - 1) for count, width in pairs]

    def inputs(self) -> tuple[Any, ...]:
        """A batch's arguments of `maps.advance_all`, up to the state."""
        grid, (seeds, envs, learners) = self.grid, self._lanes()
        return (
            grid.program.advance,
            grid.envs.take(self.envs[envs]),
            grid.learners.take(self.learners[learners]),
            np.asarray(grid.horizon, grid.program.options.dtype),
            self.seeds[seeds].astype(np.uint32),
        )

    def padded(self, state: Any) -> Any:
        """A batch's state at the grid's widths."""
        return jax.tree.map(lambda leaf: leaf[np.ix_(*self._lanes())], state)

    def unpadded(self, tree: Any) -> Any:
        """A batch's results on the host, for its own trials only."""
        return jax.tree.map(lambda leaf: np.asarray(leaf)[tuple(map(slice, self.shape))], tree)


def _split(items: np.ndarray, width: int) -> list[np.ndarray]:
    return [items[first : first + width] for first in range(0, len(items), width)]
