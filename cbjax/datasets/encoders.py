"""How one column becomes features. The fitted rows and all later ones take the same path."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cbjax.datasets.cells import Categories, Cells
from cbjax.datasets.limits import require_size
from cbjax.datasets.options import Decimal


@dataclasses.dataclass(frozen=True, kw_only=True)
class ZScore:
    """(value / scale − mean) / deviation. Without the scale, squares could overflow.

    A value stops one deviation beyond the fitted range, so that it cannot swamp the others.
    """

    name: str
    scale: float
    mean: float
    deviation: float
    blank: float | None
    """What a missing cell counts as, if not the mean."""
    decimal: Decimal | None
    is_time: bool
    had_gaps: bool
    low: float
    high: float
    """The fitted range of value / scale."""

    def __post_init__(self) -> None:
        numbers = self.scale, self.mean, self.deviation, self.blank or 0, self.low, self.high
        if not (all(map(math.isfinite, numbers)) and self.scale > 0 and self.deviation > 0):
            raise ValueError(f"the numbers of {self.name!r} cannot standardise it")
        if not isinstance(self.name, str) or self.decimal not in (None, ".", ","):
            raise ValueError(f"{self.name!r} lacks a name or a decimal mark")

    @property
    def headings(self) -> list[str]:
        return [self.name]

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.blank is not None:
            values = np.where(np.isnan(values), self.blank, values)
        centred = np.where(np.isnan(values), 0, self._held(values) - self.mean)
        return (centred / self.deviation).astype(np.float32)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.abs(self._held(values) - values / self.scale) > 0

    def _held(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip(
                values / self.scale, self.low - self.deviation, self.high + self.deviation
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Indicators:
    """One indicator for each level, and perhaps one for all other values."""

    name: str
    levels: tuple[str, ...]
    is_exact: bool
    """Whether letter case counts."""
    has_other: bool
    had_gaps: bool

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.levels, tuple)):
            raise ValueError(f"{self.name!r} lacks a name or a list of levels")

    @property
    def headings(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels + ("(other)",) * self.has_other]

    def places(self, cells: Cells, column: Categories) -> np.ndarray:
        """For each of the column's levels, its index among the fitted ones, or −1."""
        key = str if self.is_exact else str.casefold
        known = {key(level): place for place, level in enumerate(self.levels)}
        places = np.array([known.get(key(level), -1) for level in column.levels], int)
        # A frame may hold the codes "07" and "2" as 7 and 2.0. Rare codes are not on record,
        # so text that may be one of them is not matched by value.
        is_typed = cells.table.frame[self.name].dtype.kind in "fiu"
        if (places < 0).any() and (is_typed or not self.has_other):
            fitted, given = _small_numbers(self.levels), _small_numbers(column.levels)
            fitted = fitted.dropna().drop_duplicates(keep=False)
            by_value = given.map(dict(zip(fitted, fitted.index, strict=True))).fillna(-1)
            places = np.where(places < 0, by_value.to_numpy(int), places)
        return places

    def encode(self, column: Categories, places: np.ndarray) -> np.ndarray:
        """Each row's indicator, or −1 for none."""
        other = len(self.levels) if self.has_other else -1
        return np.append(np.where(places < 0, other, places), -1).astype(np.int32)[column.codes]


Encoder = ZScore | Indicators


def _small_numbers(levels: Sequence[str]) -> pd.Series:
    """The levels as floats, and NaN for words and for numbers that a float would round."""
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").astype(float)
    return numbers.where(numbers.abs() < 2**53)


def assemble(encoders: Sequence[Encoder], encoded: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """The float32 matrix, with a last column of 1s."""
    starts = np.cumsum([0, *(len(encoder.headings) for encoder in encoders)])
    require_size(rows, int(starts[-1]), "features after encoding text")
    matrix = np.zeros((rows, starts[-1] + 1), np.float32)
    for encoder, column, start in zip(encoders, encoded, starts, strict=False):
        if isinstance(encoder, Indicators):
            present = np.flatnonzero(column >= 0)
            matrix[present, start + column[present]] = 1
        else:
            matrix[:, start] = column
    matrix[:, -1] = 1
    return matrix
