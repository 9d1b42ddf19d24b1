"""Playing tiles on this machine, saving as they go."""

import threading
import time
from collections.abc import Callable, Sequence

from cbjax.core.checksums import checksum
from cbjax.core.store import Store
from cbjax.simulator import workers
from cbjax.simulator.grid import Tile
from cbjax.simulator.playing import Outcome, play_batch
from cbjax.sweep.plan import Plan
from cbjax.sweep.tiles import Piece, load_snapshot, save_snapshot

_SAVE_SECONDS = 2.0  # The most work that a crash loses, unless the state is slow to write.


def play_tiles(
    plan: Plan, tiles: Sequence[Tile], store: Store, on_rounds: Callable[[int], None]
) -> None:
    """Play and store every tile, reporting the rounds played."""

    def play(tile: Tile, stop: threading.Event) -> None:
        saving = _Saving(plan.ids_of(tile), store, stop, on_rounds)
        for batch in tile.batches():
            saving.play(batch)
        saving.flush()

    for _ in workers.run_jobs(play, tiles):
        pass


class _Saving:
    """One tile in play. Every few seconds it stores its finished seeds and the current state."""

    def __init__(
        self, ids: list[str], store: Store, stop: threading.Event, on_rounds: Callable[[int], None]
    ) -> None:
        self._ids, self._store, self._stop, self._on_rounds = ids, store, stop, on_rounds
        self._finished: dict[str, Piece] = {}  # By snapshot name.
        self._due = time.monotonic() + _SAVE_SECONDS

    def play(self, batch: Tile) -> None:
        name = f"snapshot-{checksum(self._ids, batch.seeds.tolist(), batch.grid.widths)}"
        reported = 0

        def after_chunk(round: int, so_far: Outcome) -> None:
            nonlocal reported
            self._on_rounds((round - reported) * batch.size)
            reported = round
            if round < batch.grid.horizon:
                self._save_if_due(lambda: save_snapshot(self._store, name, round, so_far))

        earlier = load_snapshot(self._store, name, batch.grid.program.state)
        self._finished[name] = Piece.of(batch, self._ids, play_batch(batch, *earlier, after_chunk))
        self._save_if_due(lambda: None)

    def _save_if_due(self, snapshot: Callable[[], None]) -> None:
        began, stopping = time.monotonic(), self._stop.is_set()
        if stopping or began >= self._due:
            self.flush()
            snapshot()
            now = time.monotonic()
            self._due = now + max(_SAVE_SECONDS, 20 * (now - began))
        if stopping:
            raise workers.Stopped

    def flush(self) -> None:
        if self._finished:
            Piece.join(list(self._finished.values())).save(self._store)
        for name in self._finished:
            self._store.drop(name)
        self._finished = {}
