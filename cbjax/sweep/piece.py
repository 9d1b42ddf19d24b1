"""Finished trials, in the form that is stored and sent between machines."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from cbjax.settings.naming import versions
from cbjax.simulator.grid import Tile
from cbjax.simulator.playing import Outcome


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
