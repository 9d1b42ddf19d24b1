"""CSV and its kin, through the standard library: which separator, and where each row begins."""

import collections
import csv
import dataclasses
import itertools
import re
from collections.abc import Iterator

from cbjax.core import InputError
from cbjax.datasets.limits import require_size
from cbjax.datasets.rows import Row, table_of
from cbjax.datasets.table import Layout, Table
from cbjax.datasets.text import Text
from cbjax.words.amounts import counted

# Commas come last because they are also decimal marks in files that use the others.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SAMPLE_LINES = 100
_DECIMAL = re.compile(r"(?<!\S)[-+]?\d+,\d+(?!\S)")
_NO_TABLE = (
    "found no table with two columns or more. Separate the columns by commas, semicolons, tabs "
    "or spaces, or set separator"
)


def read_delimited(text: Text, layout: Layout) -> Table:
    """Every cell as text."""
    separator = layout.separator or _separator(text.head, layout.found_separator)
    lines, separators, tabs = text.count(separator, "\t")
    most_cells = lines + separators + tabs * (separator == " ")

    def require_width(width: int) -> None:
        if width < 2 and layout.found_separator is None:
            raise InputError(_NO_TABLE)
        require_size(min(lines, most_cells // width), width)  # A row may take several lines.

    spanning: list[int] = []
    found = dataclasses.replace(layout, found_separator=separator)
    table = table_of(_rows(text, separator, spanning), found, "line", require_width)
    if separator != ",":
        name = (_SEPARATORS | {" ": "blanks"}).get(separator, repr(separator))
        table.notes.insert(0, f"separated by {name}")
    if spanning:
        table.notes.append(
            f"{counted(len(spanning), 'row')} with line breaks in quotes, from line {spanning[0]}"
        )
    return table


def _separator(head: str, before: str | None) -> str:
    """The mark that cuts the most lines into equally many cells."""
    unquoted = re.sub(r'(?<![^\s,;|])"(?:""|[^"])*+"', "q", head)
    lines = [line.rstrip() for line in unquoted.split("\n") if line.strip()]
    lines = ([line for line in lines if not line.startswith("#")] or lines)[:_SAMPLE_LINES]
    if before and (before in lines[0] or not any(mark in lines[0] for mark in _SEPARATORS)):
        return before

    def alike(lines: list[str], mark: str | None) -> int:
        widths = collections.Counter(len(line.split(mark)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    # Blanks are in all kinds of text, so they separate only where the other marks do not.
    spaced, without_decimals = alike(lines, None), [_DECIMAL.sub("0", line) for line in lines]
    is_aligned = all(re.search(r"\d {2,}[-.\d]", line) for line in lines[1:] or lines)
    rivals = max(alike(without_decimals, mark) for mark in ";|,")
    if 2 * spaced > len(lines) > 2 * rivals and spaced + is_aligned > alike(lines, "\t"):
        return " "
    best = max(_SEPARATORS, key=lambda mark: alike(lines, mark))
    return best if alike(lines, best) else before or ","


def _rows(text: Text, separator: str, spanning: list[int]) -> Iterator[Row]:
    """The rows that are not blank. Those that take several lines are added to `spanning`."""
    lines = text.lines()
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    lines, copies = itertools.tee(lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            written = next(copies)
            if reader.line_num > line or "\n" in "".join(cells[-1:]):
                # A stray quote takes in the next rows, and is then not closed as a cell's would be.
                written += "".join(itertools.islice(copies, reader.line_num - line))
                tight = re.sub('" +', '"', written) if separator != " " else written
                next(csv.reader([tight], delimiter=separator, skipinitialspace=True, strict=True))
                spanning.append(line)
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}. Look for a quote that is not closed") from None
