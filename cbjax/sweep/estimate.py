"""What `--dry-run` prints."""

import dataclasses
import math
import threading
import time
from collections import defaultdict
from typing import Any

import numpy as np

from cbjax.simulator import workers
from cbjax.simulator.grid import Grid, Tile
from cbjax.simulator.playing import play_batch
from cbjax.sweep.plan import Plan, work

_PROBE_WORK = 2**19
_MOST_PROBES = 8


def describe(plan: Plan, tiles: list[Tile]) -> list[str]:
    """The size of a sweep, of which these tiles remain."""
    sweep, slots = plan.sweep, min(len(workers.slots()), max(len(tiles), 1))
    programs = list({grid.compiled_as: grid for grid in plan.grids}.values())
    largest = sorted(programs, key=Grid.held_bytes)[-_MOST_PROBES:]
    sizes = workers.run_jobs(lambda grid, _: plan.devices.batch_bytes(grid), largest)
    batch = max(size for _, size in sizes)
    return [
        f"programs: {len(programs):,}",
        *_engines(plan),
        f"trials:   {len(sweep.points) * sweep.seeds:,} ({len(sweep.points):,} points × "
        f"{sweep.seeds:,} seeds), {sum(tile.size for tile in tiles):,} to run",
        f"rounds:   {sum(tile.size * tile.grid.horizon for tile in tiles):,} in {len(tiles):,} "
        f"tiles of up to {max(math.prod(grid.widths) for grid in plan.grids):,} lanes",
        f"memory:   about {(plan.result_bytes + slots * batch) / 2**20:,.1f} MiB besides Python "
        f"and JAX: {plan.result_bytes / 2**20:,.1f} of results, and {batch / 2**20:,.1f} on each "
        f"of {slots} cores or devices",
    ]


def _engines(plan: Plan) -> list[str]:
    """A line for each reason that some learners have for their engine."""
    names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for point, grid in zip(plan.sweep.points, plan.grid_of, strict=True):
        names[grid.program.engine, grid.program.reason][point.name] = None
    return [
        f"engine:   {engine} for {', '.join(learners)}, because {reason}"
        for (engine, reason), learners in names.items()
    ]


def seconds_to_play(tiles: list[Tile]) -> float:
    """Time a few rounds of the costliest programs here, and scale the others by their size."""
    amounts: dict[Any, float] = defaultdict(float)
    examples = {}
    for tile in tiles:
        amounts[tile.grid.compiled_as] += work(tile.grid) * len(tile.seeds) / tile.grid.widths[0]
        examples[tile.grid.compiled_as] = tile.grid
    costliest = sorted(amounts, key=lambda program: -amounts[program])[:_MOST_PROBES]
    probes = workers.run_jobs(_seconds_per_work, [examples[program] for program in costliest])
    pace = {grid.compiled_as: seconds for grid, seconds in probes}
    typical = float(np.median(list(pace.values()))) if pace else 0.0
    total = sum(amount * pace.get(program, typical) for program, amount in amounts.items())
    return total / max(1, min(len(workers.slots()), len(tiles)))


def _seconds_per_work(grid: Grid, stop: threading.Event) -> float:
    rounds = min(grid.horizon, math.ceil(grid.horizon * _PROBE_WORK * grid.widths[0] / work(grid)))
    short = dataclasses.replace(grid, rounds=np.minimum(grid.rounds, rounds))
    batch = next(short.tiles(np.zeros(1)))
    play_batch(batch)  # Compiles.
    began = time.perf_counter()
    play_batch(batch)
    return (time.perf_counter() - began) * grid.horizon / rounds / work(grid)
