"""Playing tiles on a Dask cluster."""

import dataclasses
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax

from cbjax.core.store import Store
from cbjax.remote import as_they_end, on_a_device, other_code, unpickled, worker_slots
from cbjax.settings.naming import versions
from cbjax.simulator.grid import Devices, Grid, Tile
from cbjax.simulator.playing import play_batch
from cbjax.simulator.program import Program
from cbjax.sweep.plan import Plan
from cbjax.sweep.tiles import Piece

_checked_programs: dict[Any, Program] = {}  # On a worker.


class Cluster:
    """A sweep's use of a Dask client."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def devices(self) -> Devices:
        """The workers' devices, which decide the tiles' widths. Waits for a first worker."""

        def batch_bytes(grid: Grid) -> int:
            portable = self._client.submit(unpickled, versions(), _portable(grid), pure=False)
            return self._client.submit(_batch_bytes, portable, pure=False).result()

        platform = self._client.submit(_platform, pure=False).result()
        threads = sum(self._client.nthreads().values())
        return Devices(platform, threads, batch_bytes, threads)

    def play_tiles(
        self, plan: Plan, tiles: Sequence[Tile], store: Store, on_rounds: Callable[[int], None]
    ) -> None:
        """Play every tile, storing each here as it arrives."""
        # A grid's data travels once, as a task, so that it outlives any worker that holds it.
        grids = {
            grid: self._client.submit(unpickled, versions(), _portable(grid), pure=False)
            for grid in dict.fromkeys(tile.grid for tile in tiles)
        }
        futures, rounds = [], {}
        for tile in tiles:
            arguments = versions(), grids[tile.grid], pickle.dumps((tile[1:], plan.ids_of(tile)))
            futures.append(self._client.submit(_play, *arguments, pure=False))
            rounds[futures[-1].key] = tile.size * tile.grid.horizon
        for key, piece in as_they_end(self._client, futures):
            piece.save(store)
            on_rounds(rounds[key])


def _platform() -> str:
    worker_slots()
    return jax.default_backend()


def _batch_bytes(portable: Any) -> int:
    return _checked(*portable).batch_bytes()


def _portable(grid: Grid) -> bytes:
    """A traced program cannot be sent, so a worker gets what it needs to trace and check one."""
    program = grid.program
    wanted = program.advance.fingerprint, program.records, program.options, program.platform
    return pickle.dumps((dataclasses.replace(grid, program=None), wanted))


def _checked(grid: Grid, wanted: tuple[Any, ...]) -> Grid:
    """The grid with its program, if this worker's code is that which named the results."""
    if wanted not in _checked_programs:
        program = Program.of(grid.envs.component, grid.learners.component, *wanted[2:])
        if (program.advance.fingerprint, program.records) != wanted[:2]:
            raise other_code(grid.learners.component, grid.envs.component)
        _checked_programs[wanted] = program
    return dataclasses.replace(grid, program=_checked_programs[wanted])


def _play(wanted: dict[str, str], portable: Any, which: bytes) -> Piece:
    places, ids = unpickled(wanted, which)
    with on_a_device():
        batches = Tile(_checked(*portable), *places).batches()
        return Piece.join([Piece.of(batch, ids, play_batch(batch)) for batch in batches])
