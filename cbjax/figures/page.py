"""The page of theory checks, written from the table that lies beside each figure."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from cbjax.figures.checks import Check
from cbjax.figures.laws import Theorem
from cbjax.words.amounts import two_digits

_OPENING = """\
The first table has [the regret law](law.md) of each main theorem's learner, on the hardest
instances that a search finds. Each cell has the measured exponent with its 95% interval, the
exponent of the theorem's bound on the same points, and the verdict. The constant is the worst
regret found as a share of the bound, so the theorem has 1. A check can refute a theorem, and never
prove it."""

_FURTHER = """\
Each further theorem is stated as a [claim](claims.md), in its own direction and with its
logarithms. A measured slope stands beside that of the theorem's rate on the same points."""

_METHOD = """\
Each row is a claim in a file of `sweeps/claims/`, with a 95% bootstrap interval, and
[one rule](claims.md#the-verdict) gives its verdict, which is about growth alone. **Over rate** is
y over the claimed formula, and **over bound** is mean regret over the learner's bound, each at its
largest. A **control** must be refuted or violate the bound that it claims. Rows in italics are not
drawn. Each figure's CSV file has its [warnings](claims.md#the-verdict) in full. Sizes, seeds and
budgets, in millions of rounds, were chosen by their cost. Unless a section says otherwise, K = 4
and N = 32, and the needle has 256 contexts and the worst of a grid of gaps Δ = 1/2, 1/4, …. A
verdict describes the sizes that were played: regret far below a loose bound can grow faster there.

`cbjax figures` rebuilds the figures, their tables and this page, and resumes from
`results/figures` if it was stopped. `cbjax figures NAME` rebuilds one. `--list` gives the
names, among them further checks that are built only by name. `--quick` only tests the code."""

_COLUMNS = (
    "Claim",
    "Rate",
    "Its slope",
    "Measured (95%)",
    "Verdict",
    "Over rate",
    "Over bound",
    "Seeds",
)
_CAUTIONS = "bends", "saturated"  # Words of the warnings that a verdict should not stand without.
_LEADING = "audit", "atlas"  # The figures that follow the main results.
_SIZES = {"horizon": "T", "num_actions": "K", "log(num_functions)": "ln N", "dimension": "d"}


def render_page(
    laws: Sequence[Theorem],
    checks: Sequence[Check],
    tables: Mapping[str, pd.DataFrame],
    others: Mapping[str, tuple[str, str]],
    folder: str,
    quick: bool,
) -> str:
    """The Markdown. `others` are further figures' titles and captions; `folder` leads each link."""
    pictures = {
        name: [f"## {name}", _filled(f"**{title}.** {caption}"), _image(name, title, folder)]
        for name, (title, caption) in others.items()
    }
    versions = {version for check in checks for version in tables[check.name]["jax_version"]}
    parts = [
        "# Theory checks",
        *(["**Quick mode: these numbers mean nothing.**"] if quick else []),
        _OPENING,
        _table(
            ["Learner, and its bound", *_SIZES.values(), "Constant"],
            (_law(each, tables[each.name]) for each in laws),
        ),
        _FURTHER,
        _table(
            ["Result", "Measured slope, and verdict"],
            (_main(check, tables[check.name]) for check in checks if check.main),
        ),
        *(part for each in laws for part in _law_section(each, folder)),
        *(part for name in _LEADING for part in pictures.pop(name, [])),
        "## Method",
        _METHOD,
        f"Measured in float32 on a CPU, with jax {' and '.join(sorted(versions))}.",
        *(part for check in checks for part in _section(check, tables[check.name], folder)),
        *(part for picture in pictures.values() for part in picture),
    ]
    return "\n\n".join(parts) + "\n"


def _law(theorem: Theorem, table: pd.DataFrame) -> list[str]:
    cells = {
        row[
            "x"
        ]: f"{_decimal(row['slope'])} ± {max(row['slope_high'] - row['slope'], 0.01):.2f} against "
        f"{_decimal(row['bound_slope'])}<br>{row['verdict']}"
        for row in table.to_dict("records")
    }
    name = f"[{theorem.label}](#{theorem.name}){' (control)' if theorem.control else ''}"
    low, high = (table[f"constant_{end}"].iloc[0] for end in ("low", "high"))
    return [
        f"{name}: {theorem.statement}",
        *(cells.get(x, "") for x in _SIZES),
        f"{two_digits(low)} to {two_digits(high)}",
    ]


def _law_section(theorem: Theorem, folder: str) -> list[str]:
    title = f"The law of {theorem.label} on `{theorem.family}`"
    picture = f'<img src="{folder}{theorem.name}.png" alt="{title}" width="680">'
    return [f"## {theorem.name}", f"**{title}.**", picture]


def _main(check: Check, table: pd.DataFrame) -> list[str]:
    drawn = {row.label for row in check.rows if row.drawn}
    lines = [
        f"{_name(row)}: {_decimal(row['slope'])} against {_decimal(row['exponent'])}, "
        f"{row['verdict']}"
        for row in table.to_dict("records")
        if row["label"] in drawn
    ]
    return [f"[{check.title}](#{check.name}). {_starless(check.main)}", "<br>".join(lines)]


def _section(check: Check, table: pd.DataFrame, folder: str) -> list[str]:
    files = ", ".join(f"`{name}`" for name in dict.fromkeys(row.sweep for row in check.rows))
    drawn, rows = {row.label for row in check.rows if row.drawn}, table.to_dict("records")
    parts = [
        f"## {check.name}",
        _filled(f"**{check.title}.** {check.theorem} **Instance.** {check.instance} ({files})"),
        _image(check.name, check.title, folder),
        _table(_COLUMNS, (_cells(row, row["label"] in drawn) for row in rows)),
        _filled(check.note),
    ]
    return list(filter(None, parts))


def _cells(row: Mapping[Any, Any], is_drawn: bool) -> list[str]:
    rate = row["rate"] if isinstance(row["rate"], str) else f"{row['x']}^{row['exponent']:g}"
    low, high = _decimal(row["slope_low"]), _decimal(row["slope_high"])
    return [
        _name(row) if is_drawn else f"_{_name(row)}_",
        f"{row['direction']} `{rate}`",
        _decimal(row["exponent"]),
        f"{_decimal(row['slope'])} ({low} to {high})" if low else _decimal(row["slope"]),
        row["verdict"] + "".join(f"; {word}" for word in _CAUTIONS if word in str(row["warnings"])),
        *(_ratio(row[name]) for name in ("ratio_to_formula", "ratio_to_bound")),
        str(row["seeds"]),
    ]


def _name(row: Mapping[Any, Any]) -> str:
    return _starless(f"{row['label']} (control)" if row["control"] else row["label"])


def _ratio(value: float) -> str:
    return "" if math.isnan(value) else two_digits(value)


def _decimal(value: float) -> str:
    return "" if math.isnan(value) else f"{value:z.2f}"


def _image(name: str, title: str, folder: str) -> str:
    height = 600 if name == _LEADING[0] else 420
    return f'<img src="{folder}{name}.png" alt="{title}" height="{height}">'


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _starless(text: str) -> str:
    """On one line, and such that the star of L* starts no emphasis."""
    for symbol in ("L*", "R*", "f*"):
        text = text.replace(symbol, f"{symbol[0]}\\*")
    return " ".join(text.split())


def _filled(text: str) -> str:
    return textwrap.fill(_starless(text), 100, break_long_words=False, break_on_hyphens=False)
