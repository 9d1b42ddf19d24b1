"""What every reader returns: named columns of cells, and how to name a row in a message."""

import collections
import dataclasses
import difflib
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from cbjax.core import InputError
from cbjax.datasets.limits import require_size
from cbjax.datasets.options import Decimal, Format
from cbjax.words.amounts import listing

TEXT = pd.StringDtype("pyarrow")
ROW_NAMES = "row names"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """The options for reading a source, and then what it showed that a few rows might not."""

    format: Format | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: Decimal | None = None
    header: bool | None = None
    sheet: str | int | None = None
    found_separator: str | None = None
    first_index: int | None = None
    """Whether LIBSVM's indices count from 0 or 1."""
    positions: tuple[str, ...] = ()
    """The names given to the columns, in order, if the source has none."""
    targets: tuple[str, ...] = ()
    """The columns that new rows need not have: the label, say."""


@dataclasses.dataclass
class Table:
    """Cells as they were read."""

    frame: pd.DataFrame
    lines: np.ndarray | None = None
    """Each row's line in a text file, or its number in a sheet."""
    notes: list[str] = dataclasses.field(default_factory=list)
    """What was skipped, filled or dropped, for the description."""
    label: str | None = None
    """The label column, where the source names one."""
    layout: Layout = dataclasses.field(default_factory=Layout)
    margin: tuple[str, ...] = ()
    """Columns beside the table, with no name and hardly a cell."""
    is_sparse: bool = False
    """Whether a column that is absent holds zeros."""
    line_word: str = "line"
    """What its owner calls a line: "row" in a workbook, and only there."""

    def __post_init__(self) -> None:
        names = [
            str(name).strip() or f"unnamed {place}"
            for place, name in enumerate(self.frame.columns, start=1)
        ]
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise InputError(f"{count} columns are named {name!r}. Give each its own name")
        self.frame = self.frame.set_axis(names, axis="columns")

    def row(self, position: int) -> str:
        """A row as its owner would look for it."""
        if self.lines is None:
            return f"row {position} (counting from 0)"
        return f"{self.line_word} {self.lines[position]}"

    def refusal(self, name: str, position: int, problem: str) -> InputError:
        """An error that points at one cell and shows it."""
        cell = str(self.frame[name].iloc[position])[:60]
        return InputError(f"{self.row(position)}, column {name!r}: {cell!r} {problem}")

    def others(self, taken: Iterable[str]) -> list[str]:
        """The columns that are neither taken nor margin."""
        left_out = {*taken, *self.margin}
        return [name for name in self.frame.columns if name not in left_out]

    def find_all(self, names: Iterable[str]) -> list[str]:
        """The columns that the user means. "a,b" is a and b, unless a column has that name."""
        known, found = {name.casefold() for name in self.frame.columns}, []
        for name in map(str, [names] if isinstance(names, str) else names):
            parts = [name] if name.strip().casefold() in known else name.split(",")
            found += [self.find(part) for part in parts if part.strip() or len(parts) == 1]
        return found

    def find(self, name: object) -> str:
        """The column that the user means, in whatever letter case."""
        wanted, names = str(name).strip(), list(self.frame.columns)
        if wanted in names:
            return wanted
        matches = [other for other in names if other.casefold() == wanted.casefold()]
        if len(matches) == 1:
            return matches[0]
        nearest = difflib.get_close_matches(wanted, names, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"there is no column {wanted!r}.{hint} Columns: {listing(names, 30)}")


def as_frame(values: Any, what: str) -> pd.DataFrame:
    """A vector or a matrix, dense or sparse, as a frame whose rows count from 0."""
    try:
        shape = np.shape(values)
    except ValueError as error:
        raise InputError(f"the rows of {what} differ in length") from error
    if len(shape) not in (1, 2):
        raise InputError(f"{what} must have shape (rows,) or (rows, columns), got {shape}")
    require_size(shape[0], math.prod(shape[1:]))
    if scipy.sparse.issparse(values):
        values = values.toarray()
    elif not isinstance(values, list | pd.DataFrame | pd.Series):
        values = np.asarray(values)
    return pd.DataFrame(values).reset_index(drop=True)
