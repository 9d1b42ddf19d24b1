"""Playing tiles on a Dask cluster. Workers get the data with the job and write nothing."""

import concurrent.futures
import dataclasses
import functools
import logging
import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import jax

from cbjax.core import InputError
from cbjax.core.store import Store
from cbjax.settings.naming import versions
from cbjax.simulator.grid import Devices, Grid, Tile
from cbjax.simulator.playing import play_batch
from cbjax.simulator.program import Program
from cbjax.simulator.workers import free_slots, taking, tune_cpu
from cbjax.sweep.plan import Plan
from cbjax.sweep.tiles import Piece

_CONNECT_SECONDS = 10
_checked_programs: dict[Any, Program] = {}  # On a worker.


class Cluster:
    """A connection to a scheduler, which gives a lost worker's tiles to the others."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("a scheduler needs Dask: pip install distributed") from None
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def close(self) -> None:
        # A client that has lost its scheduler would log the traceback of its try to reconnect.
        log = logging.getLogger("distributed.client")
        log.disabled, was_disabled = True, log.disabled
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def devices(self) -> Devices:
        """The workers' devices, which decide the tiles' widths. Waits for a first worker."""

        def batch_bytes(grid: Grid) -> int:
            portable = self._client.submit(_unpickle, versions(), _portable(grid), pure=False)
            return self._client.submit(_batch_bytes, portable, pure=False).result()

        platform = self._client.submit(_platform, pure=False).result()
        threads = sum(self._client.nthreads().values())
        return Devices(platform, threads, batch_bytes, threads)

    def play_tiles(
        self, plan: Plan, tiles: Sequence[Tile], store: Store, on_rounds: Callable[[int], None]
    ) -> None:
        """Play every tile, storing each here as it arrives."""
        import distributed

        # A grid's data travels once, as a task, so that it outlives any worker that holds it.
        grids = {
            grid: self._client.submit(_unpickle, versions(), _portable(grid), pure=False)
            for grid in dict.fromkeys(tile.grid for tile in tiles)
        }
        futures = distributed.as_completed(loop=self._client.loop)
        rounds = {}
        for tile in tiles:
            arguments = versions(), grids[tile.grid], pickle.dumps((tile[1:], plan.ids_of(tile)))
            future = self._client.submit(_play, *arguments, pure=False)
            rounds[future.key] = tile.size * tile.grid.horizon
            futures.add(future)
        for future in futures:
            try:
                future.result().save(store)
            except distributed.KilledWorker as error:
                raise OSError(f"a tile killed every worker that tried it: {error}") from None
            except concurrent.futures.CancelledError:
                raise OSError("the connection to the Dask scheduler was lost") from None
            on_rounds(rounds[future.key])
            future.release()


@functools.cache
def _worker_slots() -> Any:
    """Prepare this worker, once. Its threads then share out its devices."""
    tune_cpu()
    # Another worker on this machine may see the same GPU, and JAX would take 75% of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return free_slots()


def _platform() -> str:
    _worker_slots()
    return jax.default_backend()


def _batch_bytes(portable: Any) -> int:
    return _checked(*portable).batch_bytes()


def _portable(grid: Grid) -> bytes:
    """A traced program cannot be sent, so a worker gets what it needs to trace and check one."""
    program = grid.program
    wanted = program.advance.fingerprint, program.records, program.options, program.platform
    return pickle.dumps((dataclasses.replace(grid, program=None), wanted))


def _require_versions(wanted: dict[str, str]) -> None:
    if versions() != wanted:
        raise InputError(f"a worker has {versions()}, and this machine {wanted}: install the same")


def _unpickle(wanted: dict[str, str], grid: bytes) -> Any:
    _require_versions(wanted)
    _worker_slots()
    try:
        return pickle.loads(grid)
    except (ImportError, AttributeError) as error:
        raise InputError(f"a worker lacks this sweep's code ({error}): install it there") from None


def _checked(grid: Grid, wanted: tuple[Any, ...]) -> Grid:
    """The grid with its program, if this worker's code is that which named the results."""
    if wanted not in _checked_programs:
        program = Program.of(grid.envs.component, grid.learners.component, *wanted[2:])
        if (program.advance.fingerprint, program.records) != wanted[:2]:
            names = (type(lanes.component).__name__ for lanes in (grid.learners, grid.envs))
            raise InputError(
                f"a worker has other code for {' or '.join(names)} than this machine. Give it the "
                "same files, and restart the workers after every edit"
            )
        _checked_programs[wanted] = program
    return dataclasses.replace(grid, program=_checked_programs[wanted])


def _play(wanted: dict[str, str], portable: Any, which: bytes) -> Piece:
    _require_versions(wanted)
    places, ids = pickle.loads(which)
    with taking(_worker_slots()):
        batches = Tile(_checked(*portable), *places).batches()
        return Piece.join([Piece.of(batch, ids, play_batch(batch)) for batch in batches])
