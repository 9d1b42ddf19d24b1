"""An audit's tables as figures: learner by family, and regret against the size that grows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from cbjax.plotting.axes import log_scale
from cbjax.plotting.canvas import (
    Key,
    Size,
    drawing,
    finished,
    legend_inside,
    new_figure,
    panels,
    with_bound,
)
from cbjax.plotting.text import Words
from cbjax.plotting.theme import COLUMN, GREY, series, style
from cbjax.words.names import Labels, heading

_FAMILIES = "tables", "linear", "misspecified", "adversary"
_MOST_CURVES = 4  # More learners than this are shown as a table of colours.
_SLOPES = LinearSegmentedColormap.from_list("slopes", ["#9CCBEA", "#F6F1DC", "#E8894A"])


def plot_audit(
    table: pd.DataFrame,
    axes: Axes | None = None,
    *,
    size: Size | None = None,
    verdict: bool = True,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """The rows of `audit.csv`, learner by family: the worst slope, and the share of the bound.

    Colour runs from a slope of ½ to 1. A hatched cell is outside the learner's setting, and a
    fault is outlined unless `verdict` is off. The other arguments are those of `plot_findings`.
    """
    with drawing(axes, size) as given:
        usual = 1.7 + 0.95 * len(_families(table)), 0.7 + 0.24 * table["learner"].nunique()
        plot = given[0] if given else new_figure(size or usual).subplots()
        _cells(plot, table, verdict, Words(labels, math))
        return finished(plot)


def _cells(axes: Axes, table: pd.DataFrame, verdict: bool, words: Words) -> None:
    learners, families = list(table["learner"].unique()), _families(table)
    is_narrow = axes.bbox.width / axes.figure.dpi < 0.9 * len(families)
    for row in table.to_dict("records"):
        x, y = families.index(row["family"]), learners.index(row["learner"])
        is_outside = row["setting"] == "outside"
        is_wrong = verdict and (row["bound_violated"] or row["failed"])
        color = _SLOPES(Normalize(0.5, 1)(row["slope"])), 0.45 if is_outside else 1
        color = "white" if np.isnan(row["slope"]) else color
        cell = Rectangle((x - 0.48, y - 0.45), 0.96, 0.9, facecolor=color, edgecolor="white")
        cell.set(hatch="////" if is_outside else "", linewidth=0)
        axes.add_patch(cell)
        if is_wrong:
            cell.set(edgecolor="black", linewidth=1.5, hatch="")
        text = "–" if np.isnan(row["slope"]) else f"{row['slope']:z.2f}"
        if row["failed"]:
            text = "fails"
        elif not np.isnan(share := row["ratio_to_bound"]):
            text += (" " if is_narrow else " · ") + ("<1%" if share < 0.005 else f"{share:.0%}")
        text = words(text, 5 if is_narrow else 20)
        ink, weight = GREY if is_outside else "black", "bold" if is_wrong else "normal"
        axes.text(x, y, text, ha="center", va="center_baseline", size="small", c=ink, weight=weight)
    axes.set(xlim=(-0.5, len(families) - 0.5), ylim=(len(learners) - 0.5, -0.5))
    names = [words(words.name(family)) for family in families]
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set_xticks(range(len(families)), names, rotation=25 * is_narrow)
    names = [words(words.name(name), 18 if is_narrow else 30, 1) for name in learners]
    axes.set_yticks(range(len(learners)), names)
    notes = [f"slope in {heading(table['x'].iloc[0], words.labels)} · share of the bound"]
    notes += ["hatched: outside its setting"] * (table["setting"] == "outside").any().item()
    notes += ["blank: not played"] * (len(table) < len(learners) * len(families))
    axes.set_xlabel(words("; ".join(notes), 30 if is_narrow else 48, 5))
    axes.grid(False)
    axes.spines[:].set_visible(False)


def plot_growth(
    sizes: pd.DataFrame,
    axes: Axes | None = None,
    *,
    size: Size | None = None,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """Rows of `sizes.csv`: the worst regret found, with its 95% interval and its bound.

    The other arguments are those of `plot_findings`.
    """
    words = Words(labels, math)
    named = [name for name in ("learner", "family") if sizes[name].nunique() > 1] or ["learner"]
    lines = [line for _, line in sizes.groupby(named, sort=False)]
    names = [", ".join(map(words.name, line[named].iloc[0])) for line in lines]
    with drawing(axes, size) as given:
        key = _key(names, sizes, words)
        plot = given[0] if given else panels([key], (COLUMN, 2.4), size, "", words)[0].subplots()
        for index, line in enumerate(lines):
            _curve(plot, line, index)
        _finish(plot, sizes, words)
        if given:
            legend_inside(plot, key, words)
        return finished(plot)


@style()
def audit_figure(table: pd.DataFrame, sizes: pd.DataFrame) -> Figure:
    """The one figure of a report: a panel for each family, or for many learners the table."""
    learners, families, words = list(table["learner"].unique()), _families(table), Words()
    if len(learners) > _MOST_CURVES:
        return plot_audit(table)
    rows, columns = (2, 2) if len(families) == 4 else (1, len(families))
    each = max(2.2 * columns, COLUMN), 0.5 + 1.7 * rows
    [part] = panels([_key(learners, sizes, words)], each, None, "", words)
    plots = part.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, family in zip(plots, families, strict=True):
        own = sizes[sizes["family"] == family]
        for name, line in own.groupby("learner", sort=False):
            _curve(axes, line, learners.index(name))
        _finish(axes, own, words)
        is_outside = (own["setting"] == "outside").all()
        slopes = table.loc[table["family"] == family, "slope"].dropna().map("{:z.2f}".format)
        title = family + f": slope {', '.join(slopes)}" * bool(len(slopes))
        axes.set_title(words(title, 28, 3) + "\n(outside its setting)" * bool(is_outside))
        axes.label_outer()
    return finished(*plots)


def _families(table: pd.DataFrame) -> list[str]:
    return [family for family in _FAMILIES if family in set(table["family"])]


def _curve(axes: Axes, line: pd.DataFrame, index: int) -> None:
    look, x = series(index), line["value"]
    axes.plot(x, line["regret"].where(line["regret"] > 0), **look)
    axes.vlines(x, line["regret_low"], line["regret_high"], color=look["color"], linewidth=0.8)
    axes.plot(x, line["bound"], color=look["color"], linestyle="--", linewidth=0.9)


def _finish(axes: Axes, sizes: pd.DataFrame, words: Words) -> None:
    if (sizes["regret"] > 0).any():
        log_scale(axes, "x", np.array(sizes["value"]))
        log_scale(axes, "y")
    axes.set_xlabel(words.axis(sizes["x"].iloc[0]))
    axes.set_ylabel(words(words.labels.get("regret", "worst regret found")))


def _key(names: list[str], sizes: pd.DataFrame, words: Words) -> Key:
    looks = [Line2D([], [], **series(index)) for index in range(len(names))]
    key = Key([*looks], [(str(name),) for name in names])
    return with_bound(key, words) if sizes["bound"].notna().any() else key
