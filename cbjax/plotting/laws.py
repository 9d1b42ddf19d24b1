"""A regret law as a figure, and a decision-estimation coefficient."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbjax.core import InputError
from cbjax.plotting.axes import band, log_scale
from cbjax.plotting.canvas import Size, drawing, finished, new_figure
from cbjax.plotting.text import Words
from cbjax.plotting.theme import COLUMN, GREY, series, style
from cbjax.words.names import Labels

_NAMES = {"horizon": "T", "num_actions": "K", "log(num_functions)": "N", "dimension": "d"}
_NAMES |= {"epsilon": "ε", "joint": "several"}


def plot_law(
    points: pd.DataFrame,
    *,
    title: str = "",
    size: Size | None = None,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """One learner and family of `points.csv`: regret against the rate, and their ratio by size.

    Hollow points are not fitted. The other arguments are those of `plot_findings`.
    """
    if len(points[["learner", "family"]].drop_duplicates()) != 1:
        raise InputError("plot_law draws one learner in one family: select its rows first")
    words, ladders = Words(labels, math), [rows for _, rows in points.groupby("x", sort=False)]
    sized = [rows for rows in ladders if rows["value"].notna().all()]
    with drawing(None, size):
        figure = new_figure(size or (2 * COLUMN, 2.5))
        first, *cells = figure.subplots(1, 1 + len(sized), width_ratios=[2, *[1] * len(sized)])
        for index, rows in enumerate(ladders):
            _points(first, rows["rate"], rows, 1, index, _NAMES[rows["x"].iloc[0]])
        _collapse(first, points, words)
        ratios = points["regret_high"] / points["rate"].where(points["rate"] > 0)
        has_bound = np.allclose(points["bound"], points["rate"]) and ratios.max() > 0.25
        top = 1.08 * np.nanmax([ratios.max(), 1 if has_bound else 1e-9])
        for index, (axes, rows) in enumerate(zip(cells, sized, strict=True)):
            axes.plot(
                rows["value"], rows["regret"] / rows["rate"], color=series(index)["color"], lw=0.7
            )
            _points(axes, rows["value"], rows, rows["rate"], index)
            axes.plot(rows["value"], rows["fit"] / rows["rate"], color="black", linewidth=0.7)
            axes.plot(rows["value"], rows["bound"] / rows["rate"], "--", color=GREY, linewidth=0.9)
            log_scale(axes, "x", rows["value"].iloc[[0, len(rows) // 2, -1]])
            axes.set(ylim=(0, top), xlabel=words(words.name(_NAMES[rows["x"].iloc[0]])))
            axes.tick_params(labelleft=not index)
        cells[0].set_ylabel(words("regret over the rate"))
        # Among the points, the legend's markers would pass for data.
        handles, names = first.get_legend_handles_labels()
        spacing: dict[str, Any] = {"handlelength": 1.3, "handletextpad": 0.4, "columnspacing": 1}
        figure.legend(handles, names, loc="outside lower center", ncols=len(names), **spacing)
        if title:
            figure.suptitle(words(title, 90, 2))
        return finished(first, *cells)


def _points(axes: Axes, x: Any, rows: pd.DataFrame, unit: Any, index: int, name: str = "") -> None:
    look, y = series(index), (rows["regret"] / unit).where(rows["regret"] > 0)
    kept = rows["is_fitted"].astype(bool)
    axes.vlines(x, rows["regret_low"] / unit, rows["regret_high"] / unit, look["color"], lw=0.7)
    axes.plot(x[kept], y[kept], linestyle="none", label=name, zorder=4, **look)
    axes.plot(x[~kept], y[~kept], linestyle="none", mfc="white", mew=0.8, zorder=3, **look)


def _collapse(axes: Axes, points: pd.DataFrame, words: Words) -> None:
    line, formula = points.sort_values("rate"), points["formula"].iloc[0]
    factor = (line["fit"] / line["rate"]).iloc[0]
    axes.plot(line["rate"], line["fit"], color="black", linewidth=0.7, label=f"{factor:.2g} × rate")
    if np.allclose(line["bound"], line["rate"]):
        axes.plot(line["rate"], line["bound"], "--", color=GREY, linewidth=0.9, label="bound")
    if (points["regret"] > 0).any():
        log_scale(axes, "x")
        log_scale(axes, "y")
    name = "the learner's bound" if formula == "bound" else formula
    axes.set_xlabel(words(f"rate: {words.name(str(name))}", 40, 2))
    axes.set_ylabel(words(words.labels.get("regret", "worst regret found")))


@style()
def dec_figure(curve: pd.DataFrame, regret: pd.DataFrame) -> Figure:
    """The coefficient in γ, and the regret that it predicts beside the minimax rule's."""
    figure = new_figure((2 * COLUMN, 2.4))
    left, right = figure.subplots(1, 2)
    undrawn = curve["gamma"][curve["dec"] <= 0]
    name = f"this class, which has 0 from γ = {undrawn.min():g}" if len(undrawn) else "this class"
    left.plot(curve["gamma"], curve["dec"].where(curve["dec"] > 0), label=name, **series(0))
    left.plot(
        curve["gamma"], curve["any_class"], "--", color=GREY, label="(K − 1)/γ, for any class"
    )
    right.plot(regret["gamma"], regret["predicted"], color=series(0)["color"], label="predicted")
    ends = (regret[name] for name in ("gamma", "regret", "regret_low", "regret_high"))
    band(right, *ends, label="the minimax rule, on its worst truth", **series(1))
    left.set(xlabel="γ", ylabel="decision-estimation coefficient")
    right.set(xlabel="γ", ylabel=f"regret after {regret['horizon'].iloc[0]:,} rounds")
    right.set_ylim(0, 1.4 * max(regret["predicted"].max(), regret["regret_high"].max(), 1e-3))
    if (curve["any_class"] > 0).all():
        log_scale(left, "y")
    for axes in left, right:
        log_scale(axes, "x")
        axes.legend()
    return finished(left, right)
