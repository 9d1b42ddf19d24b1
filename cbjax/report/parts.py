"""A report and its parts. They hold plain text, which the page and the terminal each make safe."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclasses.dataclass(frozen=True, eq=False)
class Picture:
    """A figure, which is drawn only if it has to be written."""

    draw: Callable[[Any], "Figure"]
    """It is given `cbjax.plotting`, which is slow to import."""
    caption: str = ""


@dataclasses.dataclass(frozen=True)
class Note:
    """A paragraph in small print."""

    text: str


@dataclasses.dataclass(frozen=True)
class Verbatim:
    """Lines that keep their layout, such as a command or a file's settings."""

    text: str


Part: TypeAlias = "str | list[str] | Note | Verbatim | Picture | DataFrame"
"""A string is a paragraph, a list has bullets, and a table's cells are text."""

Content: TypeAlias = "bytes | DataFrame | Picture | Callable[[Path], None]"
"""A table becomes CSV, a picture takes its format from the suffix, and a function writes itself."""


@dataclasses.dataclass(frozen=True, eq=False)
class Section:
    """Detail that the page folds under a heading."""

    heading: str
    parts: Sequence[Part]
    is_open: bool = False
    is_printed: bool = False
    """Whether the terminal shows its text and tables too."""


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    """Everything that a command says and leaves behind."""

    title: str
    sentences: Sequence[str] = ()
    """The answer comes first."""
    picture: Picture | None = None
    table: "DataFrame | None" = None
    """A few rows of text."""
    note: str = ""
    """What the table's numbers mean."""
    warnings: Sequence[str] = ()
    errors: Sequence[str] = ()
    """What went wrong in the work. A command with any exits with status 1."""
    is_refuted: bool = False
    """Whether a bound is violated or a claim refuted, which `--strict` makes an error."""
    sections: Sequence[Section] = ()
    files: Mapping[str, Content] = dataclasses.field(default_factory=dict)
    has_page: bool = True
    """Whether `report.html` is written beside the files."""
