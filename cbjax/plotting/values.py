"""Policies side by side: what each earns, with its interval."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cbjax.plotting.canvas import Key, Size, drawing, finished, legend_inside, panels
from cbjax.plotting.text import Words
from cbjax.plotting.theme import COLUMN, GREY, series
from cbjax.words.names import Labels

_LOOKS: dict[str, dict[str, Any]] = {
    "best": series(1) | {"marker": "D"},
    "best learner": series(0) | {"marker": "D"},
    "ties": series(0),
    "cannot judge": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
    "": {"color": GREY, "marker": "o"},
}


def plot_values(
    ranking: pd.DataFrame,
    axes: Axes | None = None,
    *,
    reference: str | None = None,
    label: str = "reward",
    size: Size | None = None,
    verdict: bool = True,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """The rows of `ranking.csv`, from the top: each `policy`'s `value`, from `low` to `high`.

    Colour shows the `standing`, unless `verdict` is off. A dashed line marks the value of the
    policy named as `reference`. The other arguments are those of `plot_findings`.
    """
    words, rows = Words(labels, math), ranking.to_dict("records")
    standings = [str(row.get("standing")).partition(":")[0] for row in rows]
    standings = [name if verdict and name in _LOOKS else "" for name in standings]
    names = [name for name in _LOOKS if name and name in standings]
    key = Key([Line2D([], [], **_LOOKS[name]) for name in names], [(name,) for name in names])
    with drawing(axes, size) as given:
        usual = 1.25 * COLUMN, 0.75 + 0.17 * len(rows)
        plot = given[0] if given else panels([key], usual, size, "", words)[0].subplots()
        for place, (row, standing) in enumerate(zip(rows, standings, strict=True)):
            plot.plot([row["low"], row["high"]], [place, place], color=_LOOKS[standing]["color"])
            plot.plot(row["value"], place, **_LOOKS[standing])
            if row["policy"] == reference and np.isfinite(row["value"]):
                plot.axvline(row["value"], color=GREY, linestyle="--", linewidth=0.8, zorder=1.8)
        plot.set_yticks(range(len(rows)), [words(words.name(row["policy"]), 26, 1) for row in rows])
        plot.set(ylim=(len(rows) - 0.4, -0.6), xlabel=words(label, 30))
        plot.locator_params("x", nbins=5)
        if given:
            legend_inside(plot, key, words)
        return finished(plot)
