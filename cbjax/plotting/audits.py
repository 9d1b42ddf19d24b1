"""An audit's tables as figures: learner by family, and regret against the size that grows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from cbjax.plotting.axes import band, log_scale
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
_SYMBOLS = {"horizon": "T", "num_actions": "K", "num_functions": "N", "dimension": "d"}
_SYMBOLS |= {"num_contexts": "contexts", "log(num_functions)": "N", "epsilon": "ε"}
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
    if (table["setting"] == "outside").any():
        notes.append("hatched: outside its setting")
    if len(table) < len(learners) * len(families):
        notes.append("blank: not played")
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

    It is drawn against the x of the first row. The other arguments are those of `plot_findings`.
    """
    words, sizes = Words(labels, math), sizes[sizes["x"] == sizes["x"].iloc[0]]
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
    """The figure of a report: a row for each family, or for many learners the table.

    A row has regret against x, and then its share of the bound along every size.
    """
    learners, families, words = list(table["learner"].unique()), _families(table), Words()
    if len(learners) > _MOST_CURVES:
        return plot_audit(table)
    sizes = sizes[sizes["x"] != "start"]
    bounded = sizes[sizes["ratio_to_bound"].notna()]
    columns = 1 + max(bounded.groupby("family")["x"].nunique(), default=0)
    each = max(2.4 + 1.15 * (columns - 1), COLUMN), 0.4 + 1.6 * len(families)
    [part] = panels([_key(learners, sizes, words)], each, None, "", words)
    ratios = [2, *[1] * (columns - 1)]
    grid, plots = part.add_gridspec(len(families), columns, width_ratios=ratios), []
    for row, family in enumerate(families):
        plots.append(axes := part.add_subplot(grid[row, 0]))
        own = sizes[(sizes["family"] == family) & (sizes["x"] == table["x"].iloc[0])]
        for name, line in own.groupby("learner", sort=False):
            _curve(axes, line, learners.index(name))
        _finish(axes, own, words)
        slopes = table.loc[table["family"] == family, "slope"].dropna().map("{:z.2f}".format)
        title = words(f"{family}: slope {', '.join(slopes)}" if len(slopes) else family, 28, 3)
        is_outside = (own["setting"] == "outside").all()
        axes.set_title(f"{title}\n(outside its setting)" if is_outside else title)
        own = bounded[bounded["family"] == family]
        cells = [part.add_subplot(grid[row, 1 + place]) for place in range(own["x"].nunique())]
        draw_ratios(cells, own, "ratio_to_bound", learners, "share of the bound", words)
        plots += cells
    return finished(*plots)


def draw_ratios(
    cells: list[Axes],
    table: pd.DataFrame,
    column: str,
    learners: list[str],
    label: str,
    words: Words,
) -> None:
    """A column of ratios along each x, in panels that share their y. The dashed line is at 1."""
    top = 1.1 * max(table[column].max(), 1 if table[column].max() > 0.25 else 0)
    for axes, (x, rows) in zip(cells, table.groupby("x", sort=False), strict=True):
        for name, line in rows.sort_values("value").groupby("learner", sort=False):
            look = series(learners.index(str(name)))
            axes.plot(line["value"], line[column], linewidth=0.9, **look)
            ends = (
                line[column] * line[f"regret_{end}"] / line["regret"] for end in ("low", "high")
            )
            axes.vlines(line["value"], *ends, color=look["color"], linewidth=0.7)
        axes.axhline(1, color=GREY, linestyle="--", linewidth=0.9)
        values = np.unique(rows["value"])
        log_scale(axes, "x", values[np.unique(np.linspace(0, len(values) - 1, 3).astype(int))])
        axes.set(ylim=(0, top if top > 0 else None), xlabel=words(_SYMBOLS.get(str(x), str(x))))
        axes.tick_params(labelleft=axes is cells[0])
    for axes in cells[:1]:
        axes.set_ylabel(words(label))


def plot_tuned(
    table: pd.DataFrame,
    axes: Axes | None = None,
    *,
    size: Size | None = None,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """Rows of `tuned.csv`: each value's worst regret found. The best is ringed.

    The other arguments are those of `plot_findings`.
    """
    named = ["learner", "family"]
    words, lines = Words(labels, math), list(table.groupby(named, sort=False))
    looks = [Line2D([], [], **series(index)) for index in range(len(lines))]
    key = Key([*looks], [(", ".join(map(words.name, x[named].iloc[0])),) for _, x in lines])
    with drawing(axes, size) as given:
        plot = given[0] if given else panels([key], (COLUMN, 2.4), size, "", words)[0].subplots()
        for index, (_, line) in enumerate(lines):
            band(
                plot,
                *(line[x] for x in ("value", "regret", "regret_low", "regret_high")),
                **series(index),
            )
            best = line[line["is_best"]]
            plot.plot(best["value"], best["regret"], "o", markersize=9, mfc="none", color="black")
        for which, column in ("x", "value"), ("y", "regret"):
            if (table[column] > 0).all():
                log_scale(plot, which)
        plot.set_xlabel(words.axis(table["setting"].iloc[0]))
        plot.set_ylabel(words(words.labels.get("regret", "worst regret found")))
        if given:
            legend_inside(plot, key, words)
        return finished(plot)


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
