"""From points to tiles: which settings share a program, and which trials make one job."""

import dataclasses
import math
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbjax.core.checksums import checksum
from cbjax.settings.naming import Describer, versions
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks
from cbjax.simulator.feedback import feedback_of
from cbjax.simulator.grid import Devices, Grid, Tile
from cbjax.simulator.lanes import Lanes, structure
from cbjax.simulator.program import Program
from cbjax.sweep.spec import Sweep

_TILE_WORK = 2**23  # About a second of one core.
_TRIALS_IN_A_TURN = 4  # In the lanes of a vector, so many take about as long as one.
_SEED_PARTS = 8  # Seeds are split at least this finely, so that a small sweep fills the cores.


@dataclasses.dataclass(frozen=True)
class Plan:
    """A sweep's work. It depends on the settings and the devices, never on what is stored."""

    sweep: Sweep
    devices: Devices
    grids: dict[Grid, np.ndarray]
    """Each grid's points, as (environments, learners) indices into the sweep's."""
    grid_of: list[Grid]
    """By point."""
    ids: list[str]
    """By point: a name for everything that decides its numbers."""
    settings: list[dict[str, Any]]
    tiles: list[Tile]
    result_bytes: int

    def points(self, tile: Tile) -> np.ndarray:
        """A tile's points, (environments, learners)."""
        return self.grids[tile.grid][np.ix_(tile.envs, tile.learners)]

    def ids_of(self, tile: Tile) -> list[str]:
        return [self.ids[point] for point in self.points(tile).flat]

    def remaining(self, done: np.ndarray, shard: tuple[int, int] = (0, 1)) -> list[Tile]:
        """This shard's tiles, cut to the trials that `done`, (point, seed), lacks."""
        left = []
        for tile in self.tiles[shard[0] :: shard[1]]:
            missing = ~done[self.points(tile)[..., None], tile.seeds]
            if missing.any():
                envs, learners = tile.envs[missing.any((1, 2))], tile.learners[missing.any((0, 2))]
                left.append(Tile(tile.grid, tile.seeds[missing.any((0, 1))], envs, learners))
        return left


def make_plan(sweep: Sweep, devices: Devices) -> Plan:
    """Group, check and tile the points. Raises `InputError` for what cannot run or fit."""
    _result_bytes(sweep, num_records=4)  # The fewest there can be: refuse a huge grid at once.
    traced: dict[Any, Program] = {}
    groups = list(_groups(sweep))
    share = devices._replace(cores=math.ceil(devices.cores / len(groups)))
    grids = {_grid(sweep, points, share, traced): points for points in groups}
    size = _result_bytes(sweep, len({name for grid in grids for name in grid.program.records}))
    by_point = {int(point): grid for grid, points in grids.items() for point in points.flat}
    grid_of = [by_point[index] for index in range(len(sweep.points))]

    describe, ids, settings, this_run = Describer(), [], [], uuid.uuid4().hex
    for point, grid in zip(sweep.points, grid_of, strict=True):
        env, learner, code = describe(point.env), describe(point.learner), grid.program.advance
        # Code that no fingerprint covers gets a name that no other run will ask for.
        behaviour = code.fingerprint, grid.program.records, versions(), code.is_opaque and this_run
        leaves = describe.leaves((point.env, point.learner))  # Settings, and what they derive.
        ids.append(
            checksum(env, learner, leaves, grid.rounds.tolist(), behaviour, grid.program.engine)
        )
        declared = {} if point.source is point.env else describe(point.source)
        settings.append({"env": env | declared, "learner": learner, "horizon": point.horizon})
        if feedback := feedback_of(point.learner):
            settings[-1] |= {"learner": learner["learner"], "feedback": feedback}

    # The grids' first tiles come first, so that their programs compile side by side.
    by_grid = [_tiles(grid, sweep.seeds) for grid in grids]
    tiles = [tiles[0] for tiles in by_grid] + [tile for tiles in by_grid for tile in tiles[1:]]
    return Plan(sweep, devices, grids, grid_of, ids, settings, tiles, size)


def work(grid: Grid) -> float:
    """A rough cost of one batch, in rounds of a light learner."""
    trials = math.prod(grid.widths)
    turns = math.ceil(trials / _TRIALS_IN_A_TURN) if grid.program.engine == "vector" else trials
    return turns * grid.horizon * (1 + grid.program.state_bytes / 4096)


def _result_bytes(sweep: Sweep, num_records: int) -> int:
    checkpoints = sweep.options.checkpoints
    numbers = len(sweep.points) * sweep.seeds * checkpoints * num_records
    size = numbers * np.dtype(sweep.options.dtype).itemsize
    sizes = f"seeds = {sweep.seeds:,}, the grid of {len(sweep.points):,} points"
    checks.require_results_fit(size, f"{sizes}, checkpoints = {checkpoints:,}")
    return size


def _groups(sweep: Sweep) -> Iterator[np.ndarray]:
    """The points' indices, as (environments, learners) tables that cover them all."""
    rows = defaultdict(list)
    for index, point in enumerate(sweep.points):
        rows[point.name, point.horizon, id(point.env), structure(point.learner)].append(index)
    tables = defaultdict(list)
    for row in rows.values():
        first = sweep.points[row[0]]
        learners = tuple(id(sweep.points[index].learner) for index in row)
        tables[first.name, first.horizon, structure(first.env), learners].append(row)
    return map(np.array, tables.values())


def _grid(sweep: Sweep, points: np.ndarray, devices: Devices, traced: dict[Any, Program]) -> Grid:
    first, options = sweep.points[points[0, 0]], sweep.options
    envs = Lanes.stack([sweep.points[index].env for index in points[:, 0]], options.dtype)
    learners = Lanes.stack([sweep.points[index].learner for index in points[0]], options.dtype)
    rounds = checks.checkpoint_rounds(options.checkpoints, first.horizon)
    with blaming(f"learners.{first.name}"):
        return Grid.of(envs, learners, first.horizon, rounds, options, sweep.seeds, devices, traced)


def _tiles(grid: Grid, seeds: int) -> list[Tile]:
    batches = math.ceil(seeds / grid.widths[0])
    per_tile = max(1, min(int(_TILE_WORK / work(grid)), batches // _SEED_PARTS))
    return list(grid.tiles(np.arange(seeds), per_tile))
