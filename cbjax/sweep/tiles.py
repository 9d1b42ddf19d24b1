"""Finished trials and snapshots of unfinished ones, as the store and a cluster hold them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from cbjax.core.checksums import checksum
from cbjax.core.store import Store
from cbjax.settings.naming import versions
from cbjax.simulator.grid import Tile
from cbjax.simulator.playing import Outcome

FOLDER = "cbjax-tiles"
_HEADER = "header.json"


class Piece(NamedTuple):
    """The results of some points for some seeds, and what made them."""

    arrays: dict[str, np.ndarray]
    """Each leads with (point, seed)."""
    ids: list[str]
    seeds: list[int]
    batch_width: int
    versions: dict[str, str]

    @classmethod
    def of(cls, batch: Tile, ids: list[str], outcome: Outcome) -> Self:
        resolved = {f"resolved.{path}": values for path, values in outcome.resolved.items()}
        named: dict[str, Any] = (
            outcome.records | resolved | {"failed_at": outcome.state[0].failed_at}
        )
        arrays = {
            name: values.reshape(len(batch.seeds), len(ids), *values.shape[3:]).swapaxes(0, 1)
            for name, values in named.items()
        }
        made_by = versions() | {"backend": jax.default_backend()}
        return cls(arrays, ids, batch.seeds.tolist(), math.prod(batch.grid.widths), made_by)

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        """Pieces of the same points, as one."""
        arrays = {
            name: np.concatenate([piece.arrays[name] for piece in pieces], axis=1)
            for name in pieces[0].arrays
        }
        seeds = [seed for piece in pieces for seed in piece.seeds]
        return pieces[0]._replace(arrays=arrays, seeds=seeds)

    def save(self, store: Store) -> None:
        header = {name: value for name, value in self._asdict().items() if name != "arrays"}
        store.save(f"tile-{checksum(header)}", {_HEADER: json.dumps(header), **self.arrays})


def stored_pieces(
    store: Store, ids: list[str], seeds: int
) -> Iterator[tuple[Piece, list[int], Any]]:
    """Each piece of these trials, cut to the seeds asked for, with its rows and where they go."""
    points_of = defaultdict(list)
    for point, name in enumerate(ids):
        points_of[name].append(point)
    for name in store.names("tile-"):
        if (header := store.load(name, _HEADER)) is None:
            continue
        piece = Piece({}, **json.loads(header[_HEADER].item()))
        pairs = [(row, point) for row, id in enumerate(piece.ids) for point in points_of[id]]
        wanted = [seed for seed in piece.seeds if seed < seeds]  # They ascend.
        if pairs and wanted and (stored := store.load(name)):
            arrays = {
                key: stored[key][:, : len(wanted)] for key in sorted(stored.keys() - {_HEADER})
            }
            rows, points = map(list, zip(*pairs, strict=True))
            yield piece._replace(arrays=arrays), rows, np.ix_(points, wanted)


def stored_trials(store: Store, ids: list[str], seeds: int) -> np.ndarray:
    """Which trials are stored, (point, seed)."""
    done = np.zeros((len(ids), seeds), bool)
    for _, _, cells in stored_pieces(store, ids, seeds):
        done[cells] = True
    return done


def save_snapshot(store: Store, name: str, round: int, so_far: Outcome) -> None:
    state = {f"state.{index}": leaf for index, leaf in enumerate(jax.tree.leaves(so_far.state))}
    store.save(name, {"round": round, **state, **so_far.records})


def load_snapshot(store: Store, name: str, layout: Any) -> tuple[int, Outcome | None]:
    """The round that a batch had reached, and its outcome then; 0 if none can be read."""
    if (stored := store.load(name)) is None:
        return 0, None
    treedef = jax.tree.structure(layout)
    leaves = [stored.pop(f"state.{index}") for index in range(treedef.num_leaves)]
    return int(stored.pop("round")), Outcome(treedef.unflatten(leaves), stored, {}, None)
