"""A report in the terminal."""

import shutil
import textwrap

from pandas import DataFrame

from cbjax.core.terminal import say
from cbjax.report.parts import Note, Part, Picture, Report, Verbatim
from cbjax.words.tables import is_numbers

_MOST_WARNINGS = 10


def show(report: Report, strict: bool = False) -> int:
    """Print the answer, its table, the warnings and the errors. Returns the exit status."""
    say()
    for part in " ".join(report.sentences), report.table, report.note:
        _part(part)
    for section in report.sections:
        if section.is_printed:
            say()
            for part in section.parts:
                _part(part)
    for warning in report.warnings[:_MOST_WARNINGS]:
        paragraph(f"warning: {warning}")
    if len(report.warnings) > _MOST_WARNINGS:
        say(f"warning: report.html has {len(report.warnings) - _MOST_WARNINGS} more")
    for error in report.errors:
        paragraph(f"error: {error}", error=True)
    return 1 if report.errors or (strict and report.is_refuted) else 0


def paragraph(text: str, *, error: bool = False) -> None:
    """Print sentences, wrapped if they go to a terminal."""
    if text:
        lines = textwrap.wrap(text, _width(), break_long_words=False, break_on_hyphens=False)
        say("\n".join(lines), error=error)


def _part(part: "Part | None") -> None:
    if isinstance(part, str):
        paragraph(part)
    elif isinstance(part, Note):
        paragraph(part.text)
    elif isinstance(part, Verbatim):
        say(part.text)
    elif isinstance(part, list):
        for sentence in part:
            paragraph(str(sentence))
    elif not (part is None or isinstance(part, Picture)):
        _table(part)


def _table(cells: DataFrame) -> None:
    """Columns between blank lines. Long cells fold, so that the table fits the terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for name, column in cells.items():
        side = "right" if is_numbers(column) else "left"
        grid.add_column(Text(str(name)), justify=side, overflow="fold")
    for row in cells.itertuples(index=False):
        grid.add_row(*map(Text, row))
    console = Console(width=_width())
    lines = ("".join(part.text for part in line).rstrip() for line in console.render_lines(grid))
    say("\n".join(["", *lines, ""]))


def _width() -> int:
    """The terminal's. Lines for a file or a pipe stay whole."""
    return min(shutil.get_terminal_size((10**6, 0)).columns, 10**6)
