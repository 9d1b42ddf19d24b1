"""Parquet files and Excel workbooks. Both can unpack to far more than their size."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import pyarrow.parquet

from cbjax.core import InputError
from cbjax.datasets import limits
from cbjax.datasets.cells import spelt
from cbjax.datasets.rows import table_of
from cbjax.datasets.table import Layout, Table
from cbjax.words.amounts import listing

_BATCH_BYTES = 2**24
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_LARGE_WORKBOOK = "Keep a sample of the rows, or save the sheet as CSV"


def read_parquet(path: Path) -> Table:
    """Columns with the types that the file gives them."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _require_parquet_size(file)
            frame = file.read().to_pandas(date_as_object=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"cannot read it as Parquet: {error}") from error
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return Table(frame.reset_index(named) if named else frame)


def _require_parquet_size(file: pyarrow.parquet.ParquetFile) -> None:
    facts = file.metadata
    limits.require_size(facts.num_rows, facts.num_columns)
    groups = map(facts.row_group, range(facts.num_row_groups))
    chunks = [group.column(place) for group in groups for place in range(facts.num_columns)]
    limits.require_size(sum(chunk.num_values for chunk in chunks), 1, "value, lists unpacked,")
    texts = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    limits.require_text_size(sum(chunk.total_uncompressed_size for chunk in texts))
    # A text that is stored once may fill every row, so count them in batches that surely fit.
    size = 0
    for name in {chunk.path_in_schema for chunk in texts}:
        longest = max(c.total_uncompressed_size for c in texts if c.path_in_schema == name)
        for batch in file.iter_batches(max(_BATCH_BYTES // (longest + 1), 16), columns=[name]):
            offsets = 4 * len(batch)
            limits.require_text_size(size := size + max(batch.nbytes - offsets, 0))


def read_workbook(path: Path, layout: Layout) -> Table:
    """One sheet, laid out like a CSV file. A formula counts as the value last saved with it."""
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = _new_sheets(file) if file.read(2) == b"PK" else _old_sheets(path)
            name = _chosen(list(sheets), layout.sheet)
            rows = _held(sheets[name])
    except InputError:
        raise
    except Exception as error:  # A damaged workbook raises whatever its parser happens to meet.
        raise InputError(
            f"cannot read it as an Excel workbook: {str(error)[:120]!r}. Save it as CSV"
        ) from error
    width = max(map(len, rows.values()), default=0)
    if width < (1 if layout.found_separator else 2):  # New rows may have a single column.
        raise InputError(f"the sheet {name!r} has no table. Set sheet: {listing(sheets, 30)}")
    _require_workbook_cells(len(rows) * width)
    for row in rows.values():
        row += [None] * (width - len(row))
    texts = ((number, list(map(spelt, row))) for number, row in rows.items())
    table = table_of(texts, layout, "row")
    for place, column in enumerate(table.frame):
        typed = pd.Series([rows[number][place] for number in table.frame.index], table.frame.index)
        if typed.dtype.kind in "fiumM":
            table.frame[column] = typed
    table.notes.insert(0, f"sheet {name!r}" + f" of {listing(sheets)}" * (len(sheets) > 1))
    return table


def _new_sheets(file: io.BufferedReader) -> dict[str, Iterable[Sequence[Any]]]:
    import openpyxl
    from openpyxl.utils import range_boundaries

    def rows(sheet: Any) -> Iterator[list[Any]]:
        # A workbook that is only read does not list its merged cells.
        ranges = _MERGED.findall(archive.read(sheet._worksheet_path))
        edges = (range_boundaries(cells.decode()) for cells in ranges)
        merged = [(top - 1, end, left - 1, right) for left, top, right, end in edges]
        yield from _unmerged(sheet.values, merged)

    archive = zipfile.ZipFile(file)
    _require_workbook_bytes(sum(member.file_size for member in archive.infolist()))
    sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
    shown_first = sorted(sheets, key=lambda sheet: sheet.sheet_state != "visible")
    return {sheet.title: rows(sheet) for sheet in shown_first}


def _old_sheets(path: Path) -> dict[str, Iterable[Sequence[Any]]]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer():
            return int(cell.value)
        special = {xlrd.XL_CELL_BOOLEAN: bool, xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get}
        return None if cell.value == "" else special.get(cell.ctype, lambda same: same)(cell.value)

    def rows(sheet: Any) -> Iterator[list[Any]]:
        return _unmerged((list(map(value, row)) for row in sheet.get_rows()), sheet.merged_cells)

    _require_workbook_bytes(path.stat().st_size)
    book = xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True, formatting_info=True)
    return {sheet.name: rows(sheet) for sheet in sorted(book.sheets(), key=lambda s: s.visibility)}


def _unmerged(rows: Iterable[Sequence[Any]], merged: Iterable[Any]) -> Iterator[list[Any]]:
    """Each cell of a merged range has the range's value, unless that is a title alone in its row.

    A range is its first row, the row after it, its first column and the column after it.
    """
    waiting, current = sorted(merged, reverse=True), []
    for number, cells in enumerate(rows):
        row = list(cells)
        is_title = sum(cell is not None for cell in row) == 1
        while waiting and waiting[-1][0] <= number:
            _, end, left, right = waiting.pop()
            if left < len(row) and not (is_title and right > left + 1):
                current.append((end, left, right, row[left]))
        current = [each for each in current if number < each[0]]
        for _, left, right, value in current if any(cell is not None for cell in row) else ():
            row += [None] * (right - len(row))
            row[left:right] = [value] * (right - left)
        yield row


def _chosen(names: list[str], wanted: str | int | None) -> str:
    for name in names:
        if wanted is None or name.strip().casefold() == str(wanted).strip().casefold():
            return name
    raise InputError(f"there is no sheet {str(wanted)!r}. Sheets: {listing(names, 30)}")


def _held(sheet: Iterable[Sequence[Any]]) -> dict[int, list[Any]]:
    """The rows that are not blank, by number."""
    rows, cells = {}, 0
    for number, row in enumerate(sheet, start=1):
        _require_workbook_cells(cells := cells + max(len(row), 1))
        if any(cell is not None and spelt(cell).strip() for cell in row):
            rows[number] = list(row)
    return rows


def _require_workbook_bytes(size: int) -> None:
    if size > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"unpacked, the workbook passes the limit of {limits.MAX_WORKBOOK_BYTES // 2**20} MiB. "
            + _LARGE_WORKBOOK
        )


def _require_workbook_cells(cells: int) -> None:
    if cells > limits.MAX_WORKBOOK_CELLS:
        raise InputError(
            f"the sheet passes the limit of {limits.MAX_WORKBOOK_CELLS:,} cells. {_LARGE_WORKBOOK}"
        )
