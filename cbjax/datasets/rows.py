"""Rows of text as a table: which are titles, which is the header, and which are data."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from cbjax.core import InputError
from cbjax.datasets.cells import is_number, is_word
from cbjax.datasets.limits import require_size
from cbjax.datasets.table import ROW_NAMES, TEXT, Layout, Table
from cbjax.words.amounts import counted, listing

Row = tuple[int, list[str]]
"""A line's number and the cells on it."""

_SAMPLE_ROWS = 100
_CHUNK_CELLS = 2**20


def table_of(
    rows: Iterator[Row],
    layout: Layout,
    line_word: str,
    require_width: Callable[[int], None] = lambda width: None,
) -> Table:
    """The table in rows that are not blank. `require_width` may refuse it before it is held."""
    sample = []
    for line, cells in itertools.islice(rows, _SAMPLE_ROWS):
        require_size(0, len(cells))
        sample.append((line, [cell.strip() for cell in cells]))
    if not sample:
        raise InputError("every cell is empty")
    widths = collections.Counter(len(cells) for _, cells in sample)
    width = max(widths, key=lambda width: (widths[width] * width, width))
    require_width(width)
    reach = max(place + 1 for _, cells in sample for place, cell in enumerate(cells) if cell)
    for _, cells in sample:  # Some rows may lack the separators that only trail the others.
        cells += [""] * (width - len(cells)) * (len(cells) >= reach)
    start = _first_row(sample, width, layout.header)
    notes = [
        f"skipped {line_word} {line}, a title: {' '.join(cells).strip()[:40]!r}"
        for line, cells in sample[:start]
    ]
    (line, first), below = sample[start], _grid(sample[start + 1 :], width)
    if is_short := int(len(first) == width - 1):  # R writes no name above its row names.
        first.insert(0, ROW_NAMES)
    frame = collect(itertools.chain(sample[start:], rows), width)
    head, body, header = frame.iloc[0], frame.iloc[1:], layout.header
    if header is None:
        header = _is_header(head.iloc[is_short:], body.iloc[:, is_short:], line_word)
    if is_short and not (header and _are_row_names(body[0])):
        raise _ragged(line, width - 1, width)
    for line, cells in [] if header else sample[:start]:
        if not _is_plainly_title(cells, below):
            raise _ragged(line, len(cells), width)

    if header:
        _refuse_more_headers(head, body, below, line_word)
        frame, names = body, list(head)
    else:
        names = [str(place + 1) for place in range(width)]
        layout = dataclasses.replace(layout, positions=tuple(names))
        notes.append(f"no header: {line_word} {head.name} is data, and columns are named 1, 2, ...")
    frame = frame.set_axis(names, axis="columns")
    table = Table(frame, frame.index.to_numpy(), notes, layout=layout, line_word=line_word)
    unnamed = [column for column, name in zip(table.frame, names, strict=True) if not name]
    filled = (table.frame[unnamed] if header else table.frame).ne("").sum()
    table.margin = tuple(filled.index[(2 * filled < len(frame)) if header else filled == 0])
    if noted := [column for column in table.margin if filled[column]]:
        notes.append(f"dropped as notes in the margin: {listing(noted)}")
    return table


def collect(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """The rows as a frame indexed by line, built in chunks to keep few Python strings alive."""
    rows, chunks = iter(rows), []
    while True:
        lines, flat = [], []
        for line, cells in itertools.islice(rows, _CHUNK_CELLS // width):
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise _ragged(line, len(cells), width)
            lines.append(line)
            flat += cells[:width]
        if chunks and not lines:
            return pd.concat(chunks)
        text = pd.Series(pa.array(flat, pa.large_string()), dtype=TEXT).str.strip().array
        places = np.arange(0, len(flat), width)
        columns = {column: text.take(places + column) for column in range(width)}
        chunks.append(pd.DataFrame(columns, index=np.array(lines, int)))


def _ragged(line: int, cells: int, width: int) -> InputError:
    return InputError(
        f"line {line} has {counted(cells, 'cell')} and most rows have {width}. "
        "Complete or remove it, and put quotes around text that holds the separator"
    )


def _grid(rows: list[Row], width: int) -> np.ndarray:
    """The rows that have all their cells."""
    whole = [cells[:width] for _, cells in rows if len(cells) >= width]
    return np.array(whole, object).reshape(-1, width)


def _words_above_numbers(cells: Iterable[str], below: np.ndarray) -> list[bool]:
    """For each column that holds numbers alone, whether the cell above it is a word."""
    return [
        is_word(cell)
        for cell, column in zip(cells, below.T, strict=False)
        if any(map(is_number, column)) and not any(map(is_word, column))
    ]


def _first_row(sample: list[Row], width: int, header: bool | None) -> int:
    """How many rows come before the header, or before the data if there is none."""
    used = int((2 * (_grid(sample, width) != "").sum(axis=0) > len(sample)).sum())
    for start, (_, cells) in enumerate(sample[:-1]):
        following, below = sample[start + 1][1], _grid(sample[start + 2 :], width)
        is_sparse = 2 * sum(map(bool, cells)) < used or (used > 1 and not any(cells[1:]))
        if len(cells) == width and is_sparse:  # A title with separators after it, or data.
            is_plain = not any(cells[1:]) if header else _is_plainly_title(cells, below)
            is_title = is_plain or (
                header is not False and _has_header(sample[start + 1 :], width, used)
            )
        elif len(cells) == width - 1 and not is_sparse:  # A header that lacks a name, or a title.
            above = _words_above_numbers(following, below)
            is_title = len(following) == width and bool(above) and all(above)
        else:
            is_title = len(cells) < width or (len(cells) > width and cells[0].startswith("#"))
        if not is_title:
            return start
    return len(sample) - 1


def _has_header(sample: list[Row], width: int, used: int) -> bool:
    """Whether the first row that is mostly filled is all words that do not come again."""
    grid = _grid(sample, width)
    grid = grid[np.argmax([*(2 * (grid != "").sum(axis=1) > used), True]) :]
    names = [(place, cell) for place, cell in enumerate(grid[0] if len(grid) else []) if cell]
    return bool(names) and all(is_word(cell) and cell not in grid[1:, at] for at, cell in names)


def _is_plainly_title(cells: list[str], below: np.ndarray) -> bool:
    """Whether a row cannot be data, not even data with cells missing."""
    is_prose = is_word(cells[0]) and (len(cells) == 1 or cells[0].startswith("# "))
    return is_prose or any(_words_above_numbers(cells, below))


def _are_row_names(cells: pd.Series) -> bool:
    return cells.is_unique and not cells.str.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*").mean() > 0.5


def _is_header(first: pd.Series, body: pd.DataFrame, line_word: str) -> bool:
    """Whether the first row names the columns, as opposed to resembling the rows below it."""
    if body.empty or (len(first) > 2 and list(first) == list(map(str, range(len(first))))):
        return True
    body = body[~(body == first).all(axis="columns")]
    filled = (first != "").to_numpy(bool)
    recurs = (body == first).any().to_numpy(bool)[filled]
    names = first.to_numpy(object)[filled]
    words = np.array([is_word(name) for name in names], bool) & ~recurs
    numbers = [name for name in names if is_number(name)]
    if not (numbers or recurs.any()):
        return True
    # Numbers can name columns too, but then they run in order: years, or wavelengths.
    steps = np.diff(pd.to_numeric(numbers, errors="coerce"))
    in_order = (steps > 0).all() or (steps < 0).all()
    can_name = in_order and (len(numbers) > 4 or all(map(str.isdecimal, numbers)))
    below = body[:_SAMPLE_ROWS].to_numpy(object)[:, filled]
    if any(_words_above_numbers(names, below)) and (can_name or words.mean() > 0.5):
        return True
    if recurs[-1] and words.mean() <= 0.5:
        return False
    if not recurs[-1] and (words.mean() > 0.5 or words[-1] or not filled[0]) and can_name:
        return True
    if not words.any() and filled[0]:
        return False
    raise InputError(
        f"{line_word} {first.name} may be column names or data. Start the file with a row of "
        "names that are not numbers, or set header to true or false"
    )


def _refuse_more_headers(
    head: pd.Series, body: pd.DataFrame, below: np.ndarray, line_word: str
) -> None:
    repeats = (body == head).all(axis="columns")
    if repeats.any():
        raise InputError(f"{line_word} {repeats.idxmax()} repeats the header. Remove it")
    above = _words_above_numbers(below[0], below[2:]) if len(below) > 10 else []
    if sum(above) > max(len(above) / 2, 1):
        raise InputError(
            f"{line_word} {body.index[0]} is a second header ({listing(below[0], 4)}), below that "
            f"of {line_word} {head.name}. Remove one of the two"
        )
