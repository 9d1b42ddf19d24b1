"""Where a plot goes: the caller's axes or a new figure, with a legend measured to fit."""

import contextlib
import io
import math
import typing
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from cbjax.core import InputError
from cbjax.core.fields import is_real
from cbjax.plotting.text import Words, add_fallbacks
from cbjax.plotting.theme import GREY, save, style
from cbjax.words.names import heading

Size = tuple[float, float]
"""Width and height in inches."""

_GAP = 0.1  # Inches around a legend or a title.
_LEAST_PLOT = 0.9  # Inches of height, with the ticks and the label.


class Key(NamedTuple):
    """A legend's entries. A text in several parts breaks between them first."""

    handles: list[Artist]
    texts: list[tuple[str, ...]]


def with_bound(key: Key, words: Words) -> Key:
    """With an entry for the dashed lines."""
    dashed = Line2D([], [], color=GREY, linestyle="--", linewidth=0.9)
    return Key([*key.handles, dashed], [*key.texts, (heading("bound", words.labels),)])


class _Shown(Figure):
    """A notebook shows it, with or without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        save(self, buffer := io.BytesIO())
        return buffer.getvalue(), {"width": round(130 * self.get_figwidth())}


@contextlib.contextmanager
def drawing(axes: Axes | Sequence[Axes] | None, size: Size | None) -> Generator[list[Axes]]:
    """Yield the caller's axes, which keep their own style, or else none, in cbjax's style."""
    given = [] if axes is None else list(np.ravel(typing.cast(Any, axes)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError("axes must be Matplotlib axes, such as those of plt.subplots()")
    if size is not None:
        if given:
            raise InputError("give axes or a size, not both")
        if np.shape(size) != (2,) or not all(is_real(side) and 1 <= side <= 100 for side in size):
            raise InputError(f"size must be a width and a height of 1 to 100 inches, not {size!r}")
    with contextlib.nullcontext() if given else style():
        yield given


def new_figure(size: Size) -> Figure:
    """One that lays itself out."""
    return FigureCanvasAgg(_Shown(figsize=size, layout="constrained")).figure


def finished(*plots: Axes) -> Figure:
    """The whole figure of these axes, once their text can be drawn and stays inside it."""
    for axes in plots:
        add_fallbacks(axes)
        for text in axes.title, axes.xaxis.label, axes.yaxis.label:
            text.set_wrap("$" not in text.get_text())
    return plots[0].figure.figure


def panels(
    keys: Sequence[Key], each: Size, size: Size | None, title: str, words: Words
) -> list[SubFigure]:
    """A new figure with room for a plot above each key. Without a size, it grows to hold them."""
    columns = 2 if len(keys) == 4 else min(len(keys), 3)
    rows = math.ceil(len(keys) / columns)
    figure = new_figure(size or (each[0] * columns, each[1] * rows))
    grid, width = figure.add_gridspec(2 * rows, columns), figure.get_figwidth()
    plots, strips = [], np.full(rows, 0.01)
    for index, key in enumerate(keys):
        row, column = divmod(index, columns)
        plot, strip = (figure.add_subfigure(grid[2 * row + below, column]) for below in (0, 1))
        plots.append(plot)
        if key.handles:
            legend = _legend(strip, key, words, width / columns, "upper center")
            strips[row] = max(strips[row], _inches(legend)[1] + _GAP)
    taken = strips.sum()
    if title:
        letters = int(110 * width / figure.suptitle("").get_fontproperties().get_size_in_points())
        taken += _inches(figure.suptitle(words(title, letters, 3)))[1] + _GAP
    height = each[1] if size is None else (size[1] - taken) / rows
    if height < _LEAST_PLOT:
        needed = math.ceil(10 * (taken + rows * _LEAST_PLOT)) / 10
        raise InputError(
            f"this plot and its legend need a height of {needed} inches: raise it, or plot less"
        )
    figure.set_figheight(taken + rows * height)
    grid.set_height_ratios([part for strip in strips for part in (height, strip)])
    return plots


def legend_inside(axes: Axes, key: Key, words: Words) -> None:
    """In the top left corner, where no layout can cut it. The y axis grows to clear the lines."""
    if not key.handles:
        return
    room = 0.9 * axes.bbox.width / axes.figure.dpi  # A layout may yet narrow the axes.
    box = _legend(axes, key, words, room, "upper left").get_window_extent()
    box = box.padded(0.06 * axes.figure.dpi)
    lines = [line for line in axes.lines if line.get_transform() is axes.transData]
    for _ in range(12):
        axes.get_ylim()  # Settles any pending autoscaling.
        paths = (axes.transData.transform_path(line.get_path()) for line in lines)
        if not any(path.intersects_bbox(box, filled=False) for path in paths):
            break
        axes.set_ylim(top=(axes.transAxes - axes.transData).transform((0, 1.1))[1])


def _legend(owner: Axes | SubFigure, key: Key, words: Words, room: float, place: str) -> Legend:
    """With as many columns as fit in so many inches, or else with its texts wrapped."""
    size, base = matplotlib.rcParams["legend.fontsize"], matplotlib.rcParams["font.size"]
    look: dict[str, Any] = {"loc": place, "frameon": False, "borderpad": 0, "borderaxespad": 0.4}
    look |= {"labelspacing": 0.3, "columnspacing": 1.2, "handletextpad": 0.5}
    look["fontsize"] = min(base, max(7, 0.7 * base)) if size == "medium" else size

    def made(width: int, columns: int) -> Legend:
        texts = [
            "\n".join(words(part, width, 3) for part in parts)
            if len(" ".join(parts)) > width
            else words(" ".join(parts), width)
            for parts in key.texts
        ]
        add_fallbacks(legend := owner.legend(key.handles, texts, ncols=columns, **look))
        return legend

    width, room = min(max(len(" ".join(parts)) for parts in key.texts), 120) or 1, 0.95 * room
    while (needed := _inches(legend := made(width, 1))[0]) > room and width > 8:
        legend.remove()
        width = max(min(width - 2, int(width * room / needed)), 8)
    if (columns := min(int(room / (needed + 0.15)), len(key.texts))) > 1:
        legend.remove()
        legend = made(width, columns)
    legend.set_in_layout(False)
    return legend


def _inches(artist: Any) -> np.ndarray:
    add_fallbacks(artist)
    return artist.get_window_extent().size / artist.figure.dpi
