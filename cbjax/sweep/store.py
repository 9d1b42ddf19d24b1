"""The folder of finished tiles and of snapshots of unfinished runs. Every write is atomic."""

import contextlib
import json
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cbjax.core.files import PARTIAL_PREFIX, atomic
from cbjax.settings.naming import digest
from cbjax.simulator.playing import Outcome
from cbjax.sweep.piece import Piece

FOLDER = "cbjax-tiles"
_ABANDONED_SECONDS = 3600
_DAMAGED = (zipfile.BadZipFile, EOFError, ValueError, KeyError, NotImplementedError)


class Store:
    """Holds trials under their points' content names, whichever sweep asked for them."""

    def __init__(self, out: Path) -> None:
        self.folder = out / FOLDER

    def save(self, piece: Piece) -> None:
        header = {name: value for name, value in piece._asdict().items() if name != "arrays"}
        self._write(f"tile-{digest(header)}", {"header.json": json.dumps(header), **piece.arrays})

    def pieces(self, ids: list[str], seeds: int) -> Iterator[tuple[Piece, list[int], Any]]:
        """Each stored piece of these trials, with `(rows of the piece, index into the results)`.

        The piece is cut to the seeds asked for. A damaged file is skipped, and so is done again.
        """
        points_of = defaultdict(list)
        for point, name in enumerate(ids):
            points_of[name].append(point)
        for path in sorted(self.folder.glob("tile-*.npz")):
            try:
                with path.open("rb") as file, np.load(file) as stored:
                    piece = Piece({}, **json.loads(stored["header.json"].item()))
                    pairs = [
                        (row, p) for row, name in enumerate(piece.ids) for p in points_of[name]
                    ]
                    wanted = [seed for seed in piece.seeds if seed < seeds]  # They ascend.
                    if not (pairs and wanted):
                        continue
                    names = set(stored) - {"header.json"}
                    arrays = {name: stored[name][:, : len(wanted)] for name in sorted(names)}
            except _DAMAGED:
                continue
            rows, points = map(list, zip(*pairs, strict=True))
            yield piece._replace(arrays=arrays), rows, np.ix_(points, wanted)

    def done(self, ids: list[str], seeds: int) -> np.ndarray:
        """Which trials are stored, (point, seed)."""
        done = np.zeros((len(ids), seeds), bool)
        for _, _, cells in self.pieces(ids, seeds):
            done[cells] = True
        return done

    def save_snapshot(self, name: str, round: int, so_far: Outcome) -> None:
        arrays = {
            f"state.{index}": leaf for index, leaf in enumerate(jax.tree.leaves(so_far.state))
        }
        self._write(f"snapshot-{name}", {"round": round, **arrays, **so_far.records})

    def load_snapshot(self, name: str, layout: Any) -> tuple[int, Outcome | None]:
        """The round that a batch had reached, and its outcome then; 0 if none can be read."""
        treedef = jax.tree.structure(layout)
        try:
            with (self.folder / f"snapshot-{name}.npz").open("rb") as file:
                stored = dict(np.load(file))
            leaves = [stored.pop(f"state.{index}") for index in range(treedef.num_leaves)]
            return int(stored.pop("round")), Outcome(treedef.unflatten(leaves), stored, {}, None)
        except (FileNotFoundError, *_DAMAGED):
            return 0, None

    def drop_snapshot(self, name: str) -> None:
        (self.folder / f"snapshot-{name}.npz").unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the half-written files of killed commands, once no shard can still own them."""
        for folder in (self.folder, self.folder.parent):
            for path in folder.glob(f"{PARTIAL_PREFIX}*"):
                with contextlib.suppress(FileNotFoundError):  # Its writer has just renamed it.
                    if path.is_file() and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        path.unlink()

    def _write(self, name: str, arrays: dict[str, Any]) -> None:
        with atomic(self.folder / f"{name}.npz") as temporary:
            np.savez(temporary, **arrays)
