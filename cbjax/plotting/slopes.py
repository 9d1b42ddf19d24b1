"""The log-log figure of a claim: data, fit and bound above, local slopes below."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from cbjax.analysis import ALLOWANCE, Finding
from cbjax.core import InputError
from cbjax.plotting.axes import log_scale
from cbjax.plotting.canvas import Key, Size, drawing, finished, legend_inside, panels, with_bound
from cbjax.plotting.text import Words
from cbjax.plotting.theme import COLUMN, GREY, series
from cbjax.words.names import Labels, heading

_SHADE = 0.15


def plot_findings(
    findings: Sequence[Finding],
    axes: Axes | Sequence[Axes] | None = None,
    *,
    title: str = "",
    size: Size | None = None,
    local_slopes: bool | None = None,
    verdict: bool = True,
    labels: Labels | None = None,
    math: bool = False,
) -> Figure:
    """Findings as log-log plots of data, fit and bound. Those with one x and y share a panel.

    Args:
        findings: From `check_claims`.
        axes: Your own, one for each panel. For one panel, a second takes the local slopes.
        title: Above the figure.
        size: The figure's width and height in inches, legend included.
        local_slopes: Whether to draw them below. By default, unless axes or a size are given.
        verdict: Whether the legend has the claim and its verdict after each slope.
        labels: Your words for learners, paths and records, such as `{"horizon": "$T$"}`.
        math: Whether text between two `$` is a formula.
    """
    words, shared = Words(labels, math), by_panel(findings)
    with drawing(axes, size) as given:
        if local_slopes is None:
            local_slopes = len(given) == 2 * len(shared) if given else size is None
        keys = [_key(own, words, verdict, local_slopes) for own in shared]
        heights = [2, 0.75][: 1 + local_slopes]
        if not given:
            parts = panels(keys, (COLUMN, 0.4 + sum(heights)), size, title, words)
            grids = (part.add_gridspec(len(heights), height_ratios=heights) for part in parts)
            plots = [list(grid.subplots(squeeze=False).flat) for grid in grids]
        elif len(given) == len(heights) * len(shared):
            plots = [given[index :: len(shared)] for index in range(len(shared))]
            given[0].set_title(words(title) or given[0].get_title())
        else:
            raise InputError(f"these findings need {len(heights) * len(shared)} axes")
        for own, key, (top, *below) in zip(shared, keys, plots, strict=True):
            _panel(top, below[0] if below else None, own, words)
            if given:
                legend_inside(top, key, words)
        return finished(*itertools.chain(*plots))


def by_panel(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Those with the same x and y, in order of first appearance."""
    shared: dict[Any, list[Finding]] = {}
    for finding in findings if isinstance(findings, Iterable) else [findings]:
        if not isinstance(finding, Finding):
            raise InputError("findings must be those of cbjax.analysis.check_claims")
        shared.setdefault((finding.x, finding.claim.y, finding.claim.quantile), []).append(finding)
    if not shared:
        raise InputError("there are no findings to plot")
    return list(shared.values())


def _panel(top: Axes, bottom: Axes | None, findings: list[Finding], words: Words) -> None:
    curves, claim = [finding.curve for finding in findings], findings[0].claim
    xs = np.concatenate([curve["x"] for curve in curves])
    for index, curve in enumerate(curves):
        _data(top, curve, index)
        # A bound that several share is drawn once, in grey, so that it seems to belong to none.
        same = [x["bound"].round(3).equals(curve["bound"].round(3)) for x in curves]
        if same.index(True) == index:
            color = series(index)["color"] if sum(same) == 1 else GREY
            top.plot(curve["x"], curve["bound"], "--", color=color, linewidth=0.8, zorder=3)
    if bottom is not None:
        if not bottom.get_shared_x_axes().joined(bottom, top):
            bottom.sharex(top)
        # Local slopes stand side by side, so that their intervals can be told apart.
        step = (np.fmax.reduce(xs) / np.fmin.reduce(xs)) ** 0.018
        for index, curve in enumerate(curves):
            _local_slopes(bottom, curve, index, step ** (index - (len(curves) - 1) / 2))
        _claimed(bottom, findings)
        bottom.set_ylabel(words.axis("local slope"))
        top.tick_params(labelbottom=False)

    if any(curve[["x", "y"]].notna().all(axis=1).any() for curve in curves):
        log_scale(top, "x", xs.round(9))
        log_scale(top, "y")
    if bounds := [curve["bound"].max() for curve in curves if curve["bound"].notna().any()]:
        # Far looser bounds than the tightest may leave the frame: they would flatten the data.
        ceiling = np.nanmax([1.5 * min(bounds), *(30 * curve["y"].max() for curve in curves)])
        if max(bounds) > ceiling:
            floor = np.nanmin([curve[["y", "bound"]].min().min() for curve in curves])
            top.set_ylim(floor / 1.5, ceiling)
    quantile = f", {claim.quantile:g} quantile" if claim.quantile else ""
    top.set_ylabel(words(heading(claim.y, words.labels) + quantile, 30))
    (bottom or top).set_xlabel(words.axis(findings[0].x))


def _key(findings: list[Finding], words: Words, verdict: bool, local_slopes: bool) -> Key:
    key = Key([], [_caption(finding, words, verdict) for finding in findings])
    key.handles.extend(Line2D([], [], **_look(index)) for index in range(len(findings)))
    if any(finding.curve["bound"].notna().any() for finding in findings):
        key = with_bound(key, words)
    if local_slopes:
        key.handles.append(Patch(color=GREY, alpha=_SHADE, linewidth=0))
        key.texts.append((f"claimed slope ± {ALLOWANCE}",))
    return key


def _look(index: int) -> dict[str, Any]:
    """Hollow markers, and each series finer than the last, so that equal ones both show."""
    sizes = {"markersize": max(6.5 - 1.2 * index, 4), "linewidth": max(1.6 - 0.4 * index, 0.8)}
    return series(index) | sizes | {"markerfacecolor": "none", "markeredgewidth": 0.9}


def _data(axes: Axes, curve: pd.DataFrame, index: int) -> None:
    look = _look(index)
    x, color = curve["x"], look["color"]
    axes.plot(x, curve["y"], linestyle="none", zorder=4, **look)
    axes.vlines(x, curve["y_low"], curve["y_high"], color=color, linewidth=0.8)
    axes.plot(x, curve["fit"], color=color, linewidth=look["linewidth"])


def _local_slopes(axes: Axes, curve: pd.DataFrame, index: int, shift: float) -> None:
    look, middles = series(index), shift * np.sqrt(curve["x"] * curve["x"].shift())
    axes.plot(middles, curve["local_slope"], linewidth=0.8, markersize=2.5, **look)
    ends = curve["local_slope_low"], curve["local_slope_high"]
    axes.vlines(middles, *ends, color=look["color"], linewidth=0.6)


def _claimed(axes: Axes, findings: list[Finding]) -> None:
    """Each exponent in its allowance. One that sets a series apart takes that series' colour."""
    exponents = [round(finding.exponent, 2) for finding in findings]
    for exponent in filter(np.isfinite, dict.fromkeys(exponents)):
        is_own = exponents.count(exponent) == 1 < len(exponents)
        color = series(exponents.index(exponent))["color"] if is_own else GREY
        axes.axhspan(exponent - ALLOWANCE, exponent + ALLOWANCE, color=color, alpha=_SHADE, lw=0)
        axes.axhline(exponent, color=color, linewidth=0.6, zorder=1)


def _caption(finding: Finding, words: Words, verdict: bool) -> tuple[str, str]:
    slope = "no slope" if np.isnan(finding.slope) else f"slope {finding.slope:z.2f}"
    reach = finding.slope_high - finding.slope
    interval = "" if np.isnan(reach) else f" ± {max(reach, 0.01):.2f}"  # Never a false ± 0.00.
    sign = {"about": "", "at most": "≤ ", "at least": "≥ "}[finding.claim.direction]
    if finding.x_falls:
        sign = sign.translate(str.maketrans("≤≥", "≥≤"))
    stated = "its level" if finding.claim.bound else f"claim {sign}{round(finding.exponent, 2):g}"
    outcome = f", {stated}: {finding.verdict}" if verdict else ""
    name = words.name(finding.claim.label or finding.claim.learner)
    return f"{name}:", f"{slope}{interval}{outcome}".replace("-", "−")
