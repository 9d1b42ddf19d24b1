"""A report's files as bytes: tables that are safe in a spreadsheet, figures and the page."""

import functools
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

from pandas import DataFrame

from cbjax._version import __version__
from cbjax.core.checksums import checksum
from cbjax.report.page import page
from cbjax.report.parts import Picture, Report

PAGE = "report.html"

Encoded: TypeAlias = bytes | Callable[[Path], None]


def plain_files(report: Report) -> dict[str, Encoded]:
    """The files that need no drawing."""
    return {
        name: to_csv(content) if isinstance(content, DataFrame) else content
        for name, content in report.files.items()
        if not isinstance(content, Picture)
    }


def drawn_names(report: Report) -> list[str]:
    """The names of the others."""
    names = [name for name, content in report.files.items() if isinstance(content, Picture)]
    return [*names, PAGE] if report.has_page else names


def drawn_files(report: Report) -> dict[str, Encoded]:
    """The figures and the page. Each picture is drawn once, and never waits for LaTeX."""
    from cbjax import plotting

    figure_of = functools.cache(lambda picture: picture.draw(plotting))

    @functools.cache
    def rendered(picture: Picture, format: str) -> bytes:
        with plotting.style({"text.usetex": False, "savefig.dpi": 200}):
            plotting.save(figure_of(picture), buffer := io.BytesIO(), format=format)
        return buffer.getvalue()

    files: dict[str, Encoded] = {
        name: rendered(content, Path(name).suffix[1:])
        for name, content in report.files.items()
        if isinstance(content, Picture)
    }
    if report.has_page:
        files[PAGE] = _utf8(page(report, lambda picture: rendered(picture, "png")))
    return files


def fingerprint(report: Report, plain: dict[str, Encoded]) -> str:
    """A checksum of a report's words and tables, which between them settle its figures."""
    tables = [content for content in plain.values() if isinstance(content, bytes)]
    return checksum(__version__, page(report, lambda picture: b""), tables)


def to_csv(table: DataFrame) -> bytes:
    """A table as UTF-8 CSV. Missing numbers are empty, and no text is read as a formula."""
    texts = {name: table[name].map(_inert) for name in table.select_dtypes(exclude="number")}
    safe = table.assign(**texts).rename(columns=_inert)
    return _utf8(safe.to_csv(index=False, float_format="%.15g", lineterminator="\n"))


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A bare carriage return would not be quoted, and so would start a new row.
    text = re.sub("\r\n?", "\n", value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def file_names(texts: Iterable[str]) -> dict[str, str]:
    """For each text, a part of a file's name that any system takes, and that is no other's."""
    names: dict[str, str] = {}
    for text in dict.fromkeys(texts):
        name = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:60] or "learner"
        while name.lower() in map(str.lower, names.values()):
            name += f"_{len(names) + 1}"
        names[text] = name
    return names
