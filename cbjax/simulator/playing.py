"""Playing batches in compiled chunks, short enough to interrupt and to save."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax.core.terminal import progress_bar
from cbjax.simulator import engines, workers
from cbjax.simulator.grid import Grid, Tile
from cbjax.simulator.program import numerics
from cbjax.simulator.run import Step
from cbjax.simulator.trial import Player, World

_CHUNK_SECONDS = 0.4
_SHORTEST_CHUNK = 32
_COPIED_BYTES = 2**20  # Each call copies the state, so it plays a round for every so many bytes.
_chunk_rounds: dict[Any, int] = {}  # Per program. Chunking never changes a result, only its pace.
_locks: dict[Any, threading.Lock] = {}


class Outcome(NamedTuple):
    """Trials after so many rounds. Every array leads with (seed, environment, learner)."""

    state: tuple[Player, World]
    records: dict[str, np.ndarray]
    """Per checkpoint; those not yet reached hold the latest values."""
    resolved: dict[str, Any]
    trace: Step | None


def play_batch(
    tile: Tile,
    begin: int = 0,
    earlier: Outcome | None = None,
    after_chunk: Callable[[int, Outcome], None] = lambda round, so_far: None,
) -> Outcome:
    """One batch, from its start or from after round `begin`. A failed trial's records are NaN.

    `after_chunk` may raise to stop. What it is given is padded, and can be given back as `earlier`.
    """
    grid, inputs, traces = tile.grid, tile.inputs(), []
    program, last = grid.program, int(grid.rounds[-1])
    state = tile.padded(earlier.state) if earlier else grid.blank_state()
    records, advance = earlier.records if earlier else {}, engines.advancing(program)
    pace = program.advance.fingerprint, program.engine, grid.widths
    while begin < last:
        length = max(_chunk_rounds.get(pace, _SHORTEST_CHUNK), program.state_bytes // _COPIED_BYTES)
        length = min(length, program.trace_rounds or last)
        end = min(begin + length, last)
        edges = np.clip(np.concatenate([[begin], grid.rounds]), begin, end).astype(np.int32)

        with _first_call_alone(pace), numerics(program.options.dtype, program.platform):
            clock = time.perf_counter()
            player, world, latest, resolved, trace = advance(*inputs, *state, edges)
            latest = jax.tree.map(np.asarray, latest)
            if length < last or pace not in _chunk_rounds:
                _chunk_rounds[pace] = _next_length(length, end - begin, time.perf_counter() - clock)

        for name, values in records.items():
            latest[name] = np.where(grid.rounds > begin, latest[name], values)
        if trace is not None:
            traces.append(Step(*(np.asarray(rows)[:, :, :, : end - begin] for rows in trace)))
        begin, state, records = end, (player, world), latest
        after_chunk(end, Outcome(state, records, resolved, None))

    trace = jax.tree.map(lambda *parts: np.concatenate(parts, axis=3), *traces or [None])
    outcome = tile.unpadded(Outcome(state, records, resolved, trace))
    if (failed := outcome.state[0].failed_at[..., None] > 0).any():
        outcome.records.update({n: np.where(failed, np.nan, v) for n, v in outcome.records.items()})
    return outcome


@contextlib.contextmanager
def _first_call_alone(pace: Any) -> Generator[None]:
    """Other threads wait for a program's first call, or each would trace and compile it too."""
    with _locks.setdefault(pace, threading.Lock()):
        if pace not in _chunk_rounds:
            yield
            return
    yield


def _next_length(length: int, played: int, seconds: float) -> int:
    """Aim at `_CHUNK_SECONDS`, without letting a call's fixed cost talk the length down."""
    aim = int(played * _CHUNK_SECONDS / seconds)
    if seconds > 3 * _CHUNK_SECONDS:
        return max(aim, _SHORTEST_CHUNK)
    quick = played == length and seconds < 1.5 * _CHUNK_SECONDS
    return min(max(aim, length * 3 // 2 if quick else length), 32 * length, 2**30)


def play_grid(
    grid: Grid, seeds: np.ndarray, begin: int = 0, state: Any = None, progress: bool = False
) -> Outcome:
    """Every trial of a grid, on all cores or devices: from the start, or from a state."""
    shape = len(seeds), grid.envs.width, grid.learners.width

    def cells(places: Tile) -> Any:
        return np.ix_(places.seeds, places.envs, places.learners)

    def play(places: Tile, stop: threading.Event) -> Outcome:
        reported = begin

        def after_chunk(round: int, _: Outcome) -> None:
            nonlocal reported
            advance((round - reported) * places.size)
            reported = round
            if stop.is_set():
                raise workers.Stopped

        own = jax.tree.map(lambda leaf: leaf[cells(places)], state)
        tile = places._replace(seeds=seeds[places.seeds])
        return play_batch(tile, begin, own and Outcome(own, {}, {}, None), after_chunk)

    whole, tiles = None, list(grid.tiles(np.arange(len(seeds))))
    total = (int(grid.rounds[-1]) - begin) * sum(tile.size for tile in tiles)
    with progress_bar("Simulating", total, progress) as advance:
        for places, outcome in workers.run_jobs(play, tiles):
            whole = whole or jax.tree.map(lambda x: np.empty(shape + x.shape[3:], x.dtype), outcome)
            index = cells(places)
            for array, part in zip(jax.tree.leaves(whole), jax.tree.leaves(outcome), strict=True):
                array[index] = part
    assert whole is not None
    return whole
