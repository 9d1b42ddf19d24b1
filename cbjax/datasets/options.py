"""The options of a dataset: the keywords of `load`, the keys of a sweep file, and the flags."""

from pathlib import Path
from typing import Any, Literal

from cbjax.core import Component, InputError, setting, static
from cbjax.environments.dataset import Order

Format = Literal["csv", "arff", "libsvm", "parquet", "excel"]
Builtin = Literal["digits", "iris", "wine", "breast_cancer"]
Decimal = Literal[".", ","]

OPENML_PREFIX = "openml:"
READING = ("format", "encoding", "separator", "decimal", "header", "sheet")
"""The options that turn a file into cells, whatever the columns mean."""
CANDIDATES = ("event", "action", "reward", "loss", "cost", "cost_weight")
"""The options of a table with one row for each event and candidate."""


class Options(Component):
    """Where a dataset is, how to read it, and what its columns mean."""

    path: str | Path | None = static(
        default=None, doc="a CSV, TSV, ARFF, LIBSVM, Parquet or Excel file; text may be compressed"
    )
    openml: int | None = static(default=None, low=1, doc="instead of a file: an OpenML dataset id")
    builtin: Builtin | None = static(
        default=None, doc="instead of a file: a dataset that scikit-learn ships"
    )
    label: str | int | None = static(default=None, doc="the column of classes; by default the last")
    losses: tuple[str, ...] = static(default=(), doc="instead of label: each action's loss column")
    rewards: tuple[str, ...] = static(
        default=(), doc="instead of label: each action's reward column"
    )
    event: str | int | None = static(
        default=None, doc="in a table of candidates: the column that an event's rows share"
    )
    action: str | int | None = static(
        default=None, doc="with event: the column that names each candidate, if there is one"
    )
    reward: str | int | None = static(default=None, doc="with event: the column of rewards")
    loss: str | int | None = static(default=None, doc="instead of reward: the column of losses")
    cost: str | int | None = static(
        default=None, doc="with event: a column of costs to charge against the outcome"
    )
    cost_weight: float | None = setting(
        default=None, low=0, doc="how much outcome one unit of cost is worth; by default 1"
    )
    value_range: tuple[float, float] | None = static(
        default=None, doc="the lowest and highest possible loss or reward; by default 0 and 1"
    )
    drop: tuple[str, ...] = static(default=(), doc="columns to leave out")
    categorical: tuple[str, ...] = static(
        default=(), doc="columns whose cells are categories exactly as written, even numbers"
    )
    unit: str | int | None = static(
        default=None,
        doc="the column whose rows belong together, such as a user's id, or none; by default as "
        "found",
    )
    time: str | int | None = static(
        default=None, doc="the column of each row's time, or none; by default as found"
    )
    order: Order = static(default="shuffled", doc="play the rows shuffled, or in the file's order")
    format: Format | None = static(default=None, doc="by default the file's suffix tells")
    encoding: str = static(default="utf-8", doc="the encoding of a text file")
    separator: str | None = static(
        default=None,
        doc="the character between cells, or a space for any blanks; by default as found",
    )
    decimal: Decimal | None = static(default=None, doc="the decimal mark; by default as found")
    header: bool | None = static(
        default=None, doc="whether the first row names the columns; by default as found"
    )
    sheet: str | int | None = static(
        default=None, doc="the name of a workbook's sheet; by default the first"
    )

    def __post_init__(self) -> None:
        for name in ("losses", "rewards", "value_range", "drop", "categorical"):
            value = getattr(self, name)
            if isinstance(value, list | str):
                object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        super().__post_init__()
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"separator must be one character, not a quote: {self.separator!r}")


def source_options(text: str) -> dict[str, Any]:
    """The option of a dataset that names this file, or this "openml:ID"."""
    if not text.lower().startswith(OPENML_PREFIX):
        return {"path": text}
    number = text[len(OPENML_PREFIX) :].strip()
    if not number.isdecimal():
        raise InputError(f"{text}: an OpenML dataset is named by its number, as in openml:6")
    return {"openml": int(number)}
