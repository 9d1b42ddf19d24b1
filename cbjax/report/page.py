"""A report as one HTML page that needs no other file. All text is escaped here."""

import base64
from collections.abc import Callable
from html import escape

from pandas import DataFrame

from cbjax.report.parts import Note, Part, Picture, Report, Section, Verbatim
from cbjax.words.tables import is_numbers

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem;
       color: #1a1a1a; background: white; overflow-wrap: break-word }
h1 { font-size: 1.4rem; line-height: 1.25 }
h2 { font-size: 1.15rem; margin-top: 2rem }
p, li, figcaption { max-width: 46rem }
.answer { font-size: 1.15rem; font-weight: 600 }
.note, figcaption { color: #555; font-size: 14px }
figure { margin: 1rem 0 }
img { display: block; max-width: 100%; height: auto; mix-blend-mode: multiply }
.scrolls, pre { overflow: auto }
/* A shadow at the edge shows that there is more to the right. */
.scrolls { background: linear-gradient(white, white) right / 1rem 100% no-repeat local,
                       linear-gradient(to left, #aaa, white) right / 1rem 100% no-repeat }
details .scrolls:has(table), pre { max-height: 32rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.6rem; text-align: left; border-bottom: 1px solid #e6e6e6 }
th { position: sticky; top: 0; background: #f3f3f3 }
.number { text-align: right }
td.number { white-space: nowrap }
td.long { min-width: 14rem }
details { border-top: 1px solid #ccc; padding: 0.6rem 0 }
details:first-of-type { margin-top: 2rem }
summary { font-weight: 600; cursor: pointer }
pre { background: #f6f6f6; padding: 0.8rem; font-size: 13px; white-space: pre-wrap }
@media (max-width: 30rem) { table { font-size: 12px } th, td { padding: 0.2rem 0.3rem } }
"""
_HEAD = '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">'
_LONG_CELL = 30
_USUAL_SCALE, _LEAST_SCALE = 0.75, 0.4  # Below the least, a figure's text is too small: it scrolls.


def page(report: Report, png: Callable[[Picture], bytes]) -> str:
    """The answer, one figure and a short table, and then the rest, mostly folded.

    The second sentence stays with the first, which it often qualifies.
    """
    first, second, *later = [*report.sentences, "", ""]
    opening = [second, report.picture, report.table, Note(report.note), " ".join(later).strip()]
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        f"{_HEAD}\n{_tag('title', report.title)}\n<style>{_STYLE}</style>",
        _tag("h1", report.title),
        _tag("p", first, "answer"),
        *(_part(part, png) for part in opening if part is not None),
    ]
    for heading, sentences in ("Errors", report.errors), ("Warnings", report.warnings):
        if sentences:
            lines.append(_tag("h2", heading) + _part(list(sentences), png))
    lines += [_section(section, png) for section in report.sections]
    return "\n".join([*filter(None, lines), "</html>\n"])


def _section(section: Section, png: Callable[[Picture], bytes]) -> str:
    start = "<details open>" if section.is_open else "<details>"
    parts = "".join(_part(part, png) for part in section.parts)
    return f"{start}{_tag('summary', section.heading)}{parts}</details>"


def _part(part: Part, png: Callable[[Picture], bytes]) -> str:
    if isinstance(part, str):
        return _tag("p", part) if part else ""
    if isinstance(part, Note):
        return _tag("p", part.text, "note") if part.text else ""
    if isinstance(part, Verbatim):
        return _tag("pre", part.text)
    if isinstance(part, list):
        return f"<ul>{''.join(_tag('li', str(sentence)) for sentence in part)}</ul>"
    if isinstance(part, Picture):
        return _figure(png(part), part.caption)
    return _table(part)


def _tag(name: str, text: str, style: str = "") -> str:
    start = f"{name} class={style}" if style else name
    return f"<{start}>{escape(text)}</{name}>"


def _table(cells: DataFrame) -> str:
    """It scrolls if it is large."""
    columns = []
    for heading, column in cells.items():
        style = "number" if is_numbers(column) else ""
        body = [_tag("td", t, style or ("long" if len(t) > _LONG_CELL else "")) for t in column]
        columns.append([_tag("th", str(heading), style), *body])
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return f"<div class=scrolls><table>{rows}</table></div>"


def _figure(png: bytes, caption: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    pixels = int.from_bytes(png[16:20])  # The width, in the header.
    size = f'width={_USUAL_SCALE * pixels:.0f} style="min-width: {_LEAST_SCALE * pixels:.0f}px"'
    picture = f'<div class=scrolls><img alt="{escape(caption)}" {size} src="{source}"></div>'
    return f"<figure>{picture}{_tag('figcaption', caption)}</figure>"
