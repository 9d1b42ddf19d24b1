"""The overview of any sweep: regret round by round, and at the horizon against each axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cbjax.analysis import mean_interval, summarize
from cbjax.analysis.points import groups, point_table, varying
from cbjax.analysis.runs import Source, as_results
from cbjax.core.errors import InputError, unknown
from cbjax.plotting.axes import band, log_scale
from cbjax.plotting.canvas import Key, Size, drawing, finished, legend_inside, panels, with_bound
from cbjax.plotting.text import Words
from cbjax.plotting.theme import COLUMN, series
from cbjax.words.names import Labels, heading, is_learners, settings_text, short_name

_MOST_LINES = 8  # Beyond this, a panel shows one line per learner.
_MOST_LEARNERS = 24
_MOST_AXES = 5
_MOST_NAMES = 24
_FEWEST_ROUNDS = 4  # A line through fewer would give a false shape: two make √T look linear.

_Lines = list[tuple[tuple[str, ...], pd.DataFrame]]
_Looks = list[dict[str, Any]]


def plot_regret(
    results: Source,
    axes: Axes | Sequence[Axes] | None = None,
    *,
    x: str | Sequence[str] | None = None,
    title: str | None = None,
    size: Size | None = None,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """Mean regret with its 95% interval and the bound: against each swept axis, and by round.

    A panel that would be crowded shows each learner's best setting on the hardest task.

    Args:
        results: A sweep's results, a `Run`, or a list or dict of runs.
        axes: Your own, one for each x.
        x: "round", "learner" or a swept path, or a list of them, one for each panel. By default
            all; but only the first on your axes or at your size.
        title: Above the figure. By default the sweep's, unless axes or a size are given.
        size: The figure's width and height in inches, legend included.
        labels: Your words for learners, paths and "regret", such as `{"horizon": "$T$"}`.
        math: Whether text between two `$` is a formula.
    """
    results, words = as_results(results), Words(labels, math)
    points = point_table(results)
    points = points[points["learner"].isin(points["learner"].unique()[:_MOST_LEARNERS])]
    swept = _independent_axes(points)
    table = points.join(summarize(results)[["regret", "regret_low", "regret_high", "bound"]])
    kinds = np.unique(results["regret_kind"].to_numpy())
    regret = f"{kinds[0]} regret" if len(kinds) == 1 else "regret (mixed kinds)"
    with drawing(axes, size) as given:
        if x is not None:
            against = [_paths(name, points) for name in ([x] if isinstance(x, str) else x)]
        else:
            against = usual_panels(results)[: len(given) or (1 if size else None)]
        if not against or (given and len(given) != len(against)):
            raise InputError("there must be one x or more, and as many axes if any are given")
        plans = [_lines(table, swept, paths, words) for paths in against]
        looks = [_looks(lines, list(table["learner"].unique())) for lines, _ in plans]
        keys = [
            _key(lines, own, paths, words)
            for (lines, _), own, paths in zip(plans, looks, against, strict=True)
        ]
        if title is None:
            title = "" if given or size else results.attrs.get("title", "")
        parts = [] if given else panels(keys, (COLUMN, 2.6), size, title, words)
        plots = given or [part.subplots() for part in parts]
        for plot, paths, (lines, note), own, key in zip(
            plots, against, plans, looks, keys, strict=True
        ):
            if paths:
                _against_axis(plot, lines, own, paths, words)
            else:
                _by_round(plot, lines, own, results)
            plot.set_xlabel(words.axis(paths[0] if paths else "round"))
            plot.set_ylabel(words(words.labels.get("regret", regret), 30))
            above = [title * (plot in given[:1]), note]
            plot.set_title("\n".join(words(text, 42) for text in above if text) or plot.get_title())
            if given:
                legend_inside(plot, key, words)
        return finished(*plots)


def usual_panels(results: xr.Dataset) -> list[list[str]]:
    """The paths along each panel, the most telling first. That of the rounds has none."""
    points = point_table(results)
    shared: dict[tuple[str, bool], list[str]] = {}  # All learners' γ share a panel, for example.
    for path in _independent_axes(points):
        is_number = pd.api.types.is_numeric_dtype(points[path])
        shared.setdefault((short_name(path), is_number), []).append(path)
    against = list(shared.values())[:_MOST_AXES]
    by_round = [[]] * (len(np.unique(results["round"][-1])) >= _FEWEST_ROUNDS)
    return (
        against + by_round
        if against
        else by_round + [["learner"]] * (len(points) > 1 or not by_round)
    )


def _paths(x: str, points: pd.DataFrame) -> list[str]:
    paths = [path for path in points if x in (path, short_name(path))]
    # Learners' settings of one name share a panel only if they are alike: numbers, or names.
    kinds = [pd.api.types.is_numeric_dtype(points[path]) for path in paths]
    if not paths and x != "round":
        raise unknown("x", x, ["round", *points])
    return [path for path, kind in zip(paths, kinds, strict=True) if kind == kinds[0]]


def _independent_axes(points: pd.DataFrame) -> list[str]:
    """The swept paths, with one standing for all that move together."""
    paths = sorted(varying(points, ["learner"]), key=lambda p: p in ("horizon", "num_actions"))
    if "horizon" in paths and "env.path" not in paths:
        paths.insert(0, paths.pop(paths.index("horizon")))
    axes: list[str] = []
    for path in paths:
        if path in varying(points, ["learner", *axes]):
            axes.append(path)
    return axes


def _lines(
    table: pd.DataFrame, axes: list[str], across: list[str], words: Words
) -> tuple[_Lines, str]:
    """The labelled lines of the panel along the paths `across`, and how they were chosen."""
    if across:  # A searched instance, for one, has no place along a grid's gaps.
        placed = _has_value(table[across]).any(axis=1)
        table = table[placed | ~placed.groupby(table["learner"]).transform("any")]
    # An axis that only moves in step with x needs no lines of its own.
    others = [path for path in axes if path in varying(table, ["learner", *across])]

    def labelled(lines: list[pd.DataFrame], paths: list[str]) -> _Lines:
        settings = settings_text(table, paths, words.labels)
        has_rivals, found = table["learner"].nunique() > 1, []
        for line in lines:
            name, setting = words.name(line["learner"].iloc[0]), settings[line.index[0]]
            both = (f"{name}:", setting) if has_rivals else (setting,)
            found.append((both if setting else (name,), line))
        return found

    if len(table.drop_duplicates(["learner", *others])) <= _MOST_LINES:
        return labelled(groups(table, ["learner", *others]), others), ""
    tuned = [path for path in others if is_learners(path)]
    tasks = [path for path in others if path not in tuned]
    cell = list(dict.fromkeys(["learner", *across]))
    kept = table.sort_values("regret", ascending=False).drop_duplicates(cell + tuned)
    kept = kept.sort_values("regret").drop_duplicates(cell).sort_index()
    choices = [
        f"{case} {', '.join(dict.fromkeys(heading(path, words.labels) for path in paths))}"
        for case, paths in (("best", tuned), ("worst", tasks))
        if paths
    ]
    lines = labelled(groups(kept, ["learner"]), [] if across else others)
    return lines, "at the " + " for the ".join(choices) if choices else ""


def _looks(lines: _Lines, learners: list[str]) -> _Looks:
    """Among several learners, each keeps its colour in every panel. Markers tell lines apart."""
    owners = [learners.index(line["learner"].iloc[0]) for _, line in lines]
    return [
        series(index) | ({"color": series(owner)["color"]} if len(learners) > 1 else {})
        for index, owner in enumerate(owners)
    ]


def _by_round(plot: Axes, lines: _Lines, looks: _Looks, results: xr.Dataset) -> None:
    drawn = []
    for (_, line), look in zip(lines, looks, strict=True):
        point = results.isel(point=line.index[0])
        rounds, bound = point["round"].to_numpy(), point["bound"].to_numpy()
        # The opening rounds would take most of a logarithmic axis.
        shown = rounds >= min(rounds[-1] / 1000, rounds[max(len(rounds) - 4, 0)])
        mean, low, high = mean_interval(point["regret"].to_numpy()[:, shown], axis=0)
        if len(np.unique(rounds)) < _FEWEST_ROUNDS:
            _apart(plot, rounds[shown], mean, low, high, bound[shown], look)
        else:
            band(plot, rounds[shown], mean, low, high, markevery=max(1, shown.sum() // 8), **look)
            plot.plot(rounds[shown], bound[shown], "--", color=look["color"], linewidth=0.9)
        drawn += [mean, bound[shown]]
    if np.isfinite(np.concatenate(drawn)).any():
        log_scale(plot, "x")
    _scale_y(plot, drawn)


def _against_axis(plot: Axes, lines: _Lines, looks: _Looks, paths: list[str], words: Words) -> None:
    xs = [_along(line, paths) for _, line in lines]
    every = pd.concat([x for x in xs if x is not None]).drop_duplicates()
    is_number = pd.api.types.is_numeric_dtype(every)
    for index, ((_, line), x, look) in enumerate(zip(lines, xs, looks, strict=True)):
        if x is None:  # A learner without this setting is level across the panel.
            ends = every.agg(["min", "max"]) if is_number else [0, len(every) - 1]
            line, places = line.iloc[[0, 0]], np.asarray(ends)
        elif is_number:
            line, places = line.loc[x.sort_values().index], np.sort(x)
        else:
            places = pd.Index(every).get_indexer(x) + 0.0
            places += (paths != ["learner"]) * 0.5 * ((index + 0.5) / len(lines) - 0.5)
        mean, low, high = line["regret"], line["regret_low"], line["regret_high"]
        if is_number or x is None:
            band(plot, places, mean, low, high, markevery=max(1, len(places) // 16), **look)
            plot.plot(places, line["bound"], "--", color=look["color"], linewidth=0.9)
        else:
            _apart(plot, places, mean, low, high, line["bound"], look)
    if not is_number:
        step = -(-len(every) // _MOST_NAMES)
        names = [words(words.name(name), 22, 1) for name in every[::step]]
        plot.set_xticks(
            range(0, len(every), step), names, rotation=50, ha="right", rotation_mode="anchor"
        )
        plot.set_xlim(-0.5, len(every) - 0.5)
    _scale_y(plot, [line[name] for _, line in lines for name in ("regret", "bound")])
    is_positive = is_number and every.min() > 0 and any(x["regret"].count() for _, x in lines)
    # Under a logarithmic y, a power of x is straight only if x is logarithmic too.
    if is_positive and (plot.get_yscale() == "log" or 8 * every.min() <= every.max()):
        log_scale(plot, "x", every)


def _apart(plot: Axes, x: Any, mean: Any, low: Any, high: Any, bound: Any, look: Any) -> None:
    """Points that no line should join."""
    plot.plot(x, mean, linestyle="none", **look)
    plot.vlines(x, low, high, color=look["color"])
    plot.plot(x, bound, "_", color=look["color"], markersize=8)


def _along(line: pd.DataFrame, paths: list[str]) -> pd.Series | None:
    """A line's values of the one path among these that applies to its learner."""
    applies = (path for path in paths if _has_value(line[path]).all())
    return next((line[path] for path in applies), None)


def _has_value(cells: Any) -> Any:
    return cells.notna() & (cells != "")


def _scale_y(plot: Axes, drawn: Sequence[Any]) -> None:
    """Logarithmic if the lines are positive and far apart."""
    values = np.concatenate(drawn)
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if not values.size:
        plot.text(0.5, 0.5, "every trial failed", ha="center", transform=plot.transAxes)
    elif positive.size >= 0.9 * values.size and positive.max() > 8 * positive.min():
        log_scale(plot, "y")
        plot.set_ylim(positive.min() / 1.4, positive.max() * 1.4)


def _key(lines: _Lines, looks: _Looks, paths: list[str], words: Words) -> Key:
    key = Key([Line2D([], [], **look) for look in looks], [label for label, _ in lines])
    if paths == ["learner"] and len(lines) == len({line["learner"].iloc[0] for _, line in lines}):
        key = Key([], [])  # The ticks name them.
    return with_bound(key, words) if any(line["bound"].count() for _, line in lines) else key
