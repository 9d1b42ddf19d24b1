"""Tables for people: words for headings, one cell for a mean and its interval, no idle column."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from cbjax.core import InputError
from cbjax.words.amounts import amount
from cbjax.words.names import Labels, heading, is_learners, settings_text, short_name, value_texts
from cbjax.words.tex import escaped

_CONTEXT = "horizon", "num_actions", "env", "search", "seeds", "regret_kind", "theorem"
_CONTEXT += "x", "y", "rate", "quantile", "checked"
_FLAGS = "failed", "bound_violated"
_UNSHOWN = ["label", "direction", "ratio_to_bound", "joint_with", "warnings", "refuted", "scope"]
_UNSHOWN += ["best", "coefficients"]
_HEADINGS = {"bound": "bound", "exponent": "claimed", "x": "slope in", "y": "slope of"}
_HEADINGS |= {"ratio": "share of bound", "regret_kind": "kind of regret"}
_HEADINGS |= {"ratio_to_formula": "over formula"}
_PHRASES = {"x": "slope in {}", "y": "slope of {}", "regret_kind": "{} regret"}
_PHRASES |= {"checked": "{} is checked"}
_SIGNS = {"at most": "≤ ", "at least": "≥ "}


class Readable(NamedTuple):
    """A table of text."""

    cells: pd.DataFrame
    shared: str
    """A sentence with the settings that were left out because every row has them."""


def readable(table: pd.DataFrame, labels: Labels | None = None, verdict: bool = True) -> Readable:
    """Any table of this package, or some of its rows and columns, as text."""
    labels = labels or {}
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=str)
    if "exponent" in table:
        table = _claims(table, labels)
    table = table if verdict else table.drop(columns=["verdict", "bound_violated"], errors="ignore")
    own = [name for name in table if is_learners(name) and "." in name and table[name].count()]
    ends = {f"{name}_{end}" for name in table for end in ("low", "high") if _has_ends(table, name)}
    cells, shared = {}, []
    for name in table.columns.difference([*own[1:], *ends], sort=False):
        title = heading(name, {**_HEADINGS, **labels})
        if name in own and len(set(map(short_name, own))) > 1:
            title, texts = "setting", settings_text(table, own, labels)
        elif name in own:
            texts = pd.concat([value_texts(table[path]) for path in own], axis=1).sum(axis=1)
        else:
            texts = _texts(table, name)
        if name in ("learner", "versus", "policy"):
            texts = texts.map(lambda text: labels.get(text, text))
        if not texts.any() or (name in _FLAGS and not table[name].any()):
            continue
        if (name in _CONTEXT or name.startswith(("env.", "feedback."))) and texts.nunique() == 1:
            shared.append(_PHRASES.get(name, "{1} = {0}").format(texts[0], title))
        else:
            cells[name if title in cells else title] = texts
    sentence = f"In every row: {', '.join(shared)}." if shared else ""
    return Readable(pd.DataFrame(cells), sentence)


def is_numbers(cells: pd.Series) -> bool:
    """Whether a column of text holds amounts, which stand flush right."""
    return all(re.fullmatch(r"([-+–≤≥±%(),. \xa0\de]|to)*", cell) for cell in cells)


def _has_ends(table: pd.DataFrame, name: str) -> bool:
    return f"{name}_low" in table and f"{name}_high" in table


def _texts(table: pd.DataFrame, name: str) -> pd.Series:
    column = table[name]
    if _has_ends(table, name):
        return pd.Series(map(amount, column, table[f"{name}_low"], table[f"{name}_high"]))
    if column.dtype == bool:
        return column.map({True: "yes", False: "no"})
    if name in ("loss", "bound") and column.dtype.kind == "f":
        return column.map(amount)
    return value_texts(column)


def _claims(table: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """A claim goes by its label, and its exponent has its direction."""
    rows = table.to_dict("records")
    for row in rows:
        row |= {name: heading(row[name], labels) for name in ("x", "y") if name in row}
        if isinstance(row.get("label"), str) and row["label"]:
            row["learner"] = row["label"]
        claimed, direction = f"{round(row['exponent'], 2):g}", row.get("direction")
        if direction in _SIGNS:  # Of a rate such as 1/Δ, "at most" puts no ceiling on the slope.
            is_rising = row["exponent"] >= 0
            claimed = _SIGNS[direction] + claimed if is_rising else f"{claimed} ({direction})"
        row["exponent"] = claimed
    unshown = [*_UNSHOWN, "bound_violated"] if "verdict" in table else _UNSHOWN
    if all(row.get("y") == "regret" for row in rows):
        unshown = [*unshown, "y"]
    first = [name for name in ("learner", "y", "quantile", "rate") if name in table]
    order = [name for name in dict.fromkeys([*first, *table]) if name not in unshown]
    return pd.DataFrame(rows, columns=pd.Index(order))


def tabular(table: Readable, math: bool) -> str:
    """The table as LaTeX for the booktabs package. With `math`, formulas pass unchanged."""
    if table.cells.empty:
        raise InputError("the table is empty")
    cells, sides = table.cells.copy(), ""
    for name, column in table.cells.items():
        sides += "r" if is_numbers(column) else "l"
        if is_numbers(column):
            cells[name] = [re.sub(r"(?<!e)-", "−", text) for text in column]

    def line(texts: Iterable[str]) -> str:
        return " & ".join(escaped(text, math) for text in texts) + r" \\"

    lines = [f"% {escaped(table.shared, math)}"] if table.shared else []
    lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", line(cells), r"\midrule"]
    lines += map(line, cells.itertuples(index=False))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
