"""Fitting the features: z-scores of numbers, indicators of categories, and no useless column."""

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cbjax.datasets.cells import Categories, Cells
from cbjax.datasets.encoders import Encoder, Indicators, ZScore, assemble
from cbjax.datasets.grouping import is_id_name
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.table import ROW_NAMES
from cbjax.words.amounts import counted, listed_in_words, listing

_MAX_LEVELS = 100
_SWAMPING, _FEWEST_VALUES = 30, 10
"""A text column has at most this many indicators: the rarest values share the last one."""

_ROW_NUMBER = re.compile(r"(?i)index|unnamed.*|row[ _.]?(names?|number)")
_FEWEST_ROWS_OF_A_COUNTER = 10
_FEWEST_WORDS_OF_FREE_TEXT = 6

_Changes = dict[str, list[str]]  # What was done, and to which columns.


def fit_features(
    cells: Cells, targets: Sequence[str], drop: Sequence[str], aside: Mapping[str, str]
) -> tuple[Preparation, np.ndarray, str]:
    """Fit every other column: the preparation, the float32 matrix, and a sentence on its origin.

    `aside` has the columns that serve as something else, such as time. What was filled, merged or
    dropped is added to the table's notes.
    """
    table, changes = cells.table, collections.defaultdict(list)
    if drop:
        changes["dropped on request"] += drop
    for name, role in aside.items():
        changes[f"no feature, since it is {role}"].append(name)
    names, encoders, encoded = table.others([*targets, *drop, *aside]), [], []
    for name in names:
        column = cells.read(name)
        if isinstance(column, Categories) and not cells.is_declared(name):
            column = _merge_case(name, column, changes)
        if flaw := _flaw(name, column, is_alone=len(names) == 1):
            changes[f"dropped as {flaw}"].append(name)
        elif isinstance(column, Categories):
            encoders.append(encoder := _fit_indicators(cells, name, column, changes))
            encoded.append(encoder.encode(column, encoder.places(cells, column)))
        else:
            encoders.append(encoder := _fit_z_score(cells, name, column, changes))
            encoded.append(encoder.encode(column))
    matrix = assemble(encoders, encoded, len(table.frame))

    table.notes += [f"{change}: {listing(columns)}" for change, columns in changes.items()]
    if not encoders:
        table.notes.append("no column is usable as a feature: every row looks the same")
    layout = dataclasses.replace(table.layout, targets=tuple(targets))
    return Preparation(tuple(encoders), layout), matrix, _origin(encoders, matrix.shape[1])


def _origin(encoders: list[Encoder], width: int) -> str:
    parts = []
    for kind, noun, how in (ZScore, "numeric", "as z-scores"), (Indicators, "text", "one-hot"):
        if names := [encoder.name for encoder in encoders if isinstance(encoder, kind)]:
            parts.append(f"{counted(len(names), f'{noun} column')} {how} ({listing(names)})")
    return f"{counted(width, 'feature')}: {listed_in_words([*parts, 'an intercept'])}"


def _flaw(name: str, column: np.ndarray | Categories, *, is_alone: bool) -> str | None:
    """Why a column cannot help. A row number could even leak the label of a sorted file."""
    if isinstance(column, Categories):
        rows, present = len(column.codes), int((column.codes >= 0).sum())
        distinct = len(column.levels)
        is_id = distinct > 2 and (distinct == present or distinct > max(_MAX_LEVELS, 0.9 * present))
        words = [len(level.split()) for level in column.levels[:_MAX_LEVELS]]
        if is_id and np.median(words) >= _FEWEST_WORDS_OF_FREE_TEXT:
            return "free text (to use it, add columns that describe it, such as an embedding)"
    else:
        values = np.unique(column[~np.isnan(column)])
        rows, present, distinct = len(column), int((~np.isnan(column)).sum()), len(values)
        is_id = distinct == rows > 2 and (values == values.round()).all()
        if is_id and not (is_id_name(name) or _ROW_NUMBER.fullmatch(name)):
            steps = np.diff(column) * np.sign(column[-1] - column[0])
            counts = (steps > 0).all() and (steps == 1).mean() > 0.5  # Rows may have been removed.
            is_id = counts and distinct >= _FEWEST_ROWS_OF_A_COUNTER and not is_alone
    is_constant = distinct == 1 and present == rows
    is_id = is_id or name == ROW_NAMES
    return "empty" if not distinct else "constant" if is_constant else "an id" if is_id else None


def _wild(values: np.ndarray) -> np.ndarray:
    """A few cells, such as a code of 99999, whose variance would swamp all the others."""
    scaled = values / np.nanmax(np.abs(values))
    low, high = np.nanquantile(scaled, [0.005, 0.995], method="nearest")
    rest = scaled[(scaled >= low) & (scaled <= high)]
    if np.nanstd(scaled) < _SWAMPING * rest.std() or len(np.unique(rest)) < _FEWEST_VALUES:
        return np.zeros(len(values), bool)
    return np.abs(scaled - rest.mean()) > _SWAMPING * (high - low)


def _fit_z_score(cells: Cells, name: str, values: np.ndarray, changes: _Changes) -> ZScore:
    missing, blank = np.isnan(values), None
    if np.nanmin(values) == np.nanmax(values):  # A flag: the mean would erase what it tells.
        blank = float(np.nanmax(values) == 0)
        values = np.where(missing, blank, values)
        changes[f"read missing cells as {blank:g}, since the others are all alike"].append(name)
    elif missing.any():
        changes["filled missing numbers with the mean"].append(f"{name} ({missing.sum():,})")
    if (is_wild := _wild(values)).any():
        far = f"{name} ({values[is_wild][0]:g} in {cells.table.row(int(is_wild.argmax()))})"
        changes["held numbers that lie very far out near the rest"].append(far)
        values = np.where(is_wild, np.nan, values)
    scale = np.nanmax(np.abs(values))
    mean = np.nanmean(values / scale)
    return ZScore(
        name=name,
        scale=float(scale),
        mean=float(mean),
        deviation=float(np.where(np.isnan(values), 0, values / scale - mean).std()),
        blank=blank,
        decimal=cells.marks.get(name, cells.table.layout.decimal),
        is_time=cells.holds_times(name),
        had_gaps=bool(missing.any()),
        low=float(np.nanmin(values) / scale),
        high=float(np.nanmax(values) / scale),
    )


def _merge_case(name: str, column: Categories, changes: _Changes) -> Categories:
    merged, distinct = pd.factorize(np.array([level.casefold() for level in column.levels], object))
    if len(distinct) == len(column.levels):
        return column
    changes["merged values that differ only in letter case"].append(name)
    _, firsts = np.unique(merged, return_index=True)
    return Categories(np.append(merged, -1)[column.codes], [column.levels[i] for i in firsts])


def _fit_indicators(cells: Cells, name: str, column: Categories, changes: _Changes) -> Indicators:
    levels, missing = column.levels, column.codes < 0
    if has_other := len(levels) > _MAX_LEVELS:
        changes[f"merged all but the {_MAX_LEVELS - 1} most common values"].append(name)
        common = np.argsort(-np.bincount(column.codes[~missing]), kind="stable")[: _MAX_LEVELS - 1]
        levels = [levels[i] for i in common]
    if missing.any():
        changes["left missing text without an indicator"].append(f"{name} ({missing.sum():,})")
    return Indicators(
        name=name,
        levels=tuple(levels),
        is_exact=cells.is_declared(name),
        has_other=has_other,
        had_gaps=bool(missing.any()),
    )
