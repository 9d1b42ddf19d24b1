"""Pictures of an instance that is written out in full, and of what a learner did on it.

Each has one row for each context and action, so that they can be read side by side.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cbjax.analysis import mean_interval
from cbjax.core import Environment, InputError
from cbjax.environments import GivenLinear, GivenPhases, GivenTables
from cbjax.plotting.canvas import Size, drawing, finished, new_figure
from cbjax.plotting.text import plain
from cbjax.plotting.theme import COLUMN, series, style

_MOST_NUMBERS = 16, 12  # The rows and columns up to which each cell shows its number.
_MOST_LABELS = 32

_Curves = tuple[np.ndarray, np.ndarray]  # Rounds, and values along them.


def plot_instance(
    env: Environment, axes: Axes | None = None, *, size: Size | None = None
) -> Figure:
    """A `given_…` instance: its mean losses in each phase, beside its class or features.

    Each context's least loss is outlined. `size` is the figure's, in inches.
    """
    if not isinstance(env, GivenTables | GivenLinear | GivenPhases):
        raise InputError("only given_tables, given_linear and given_phases have a picture")
    with drawing(axes, size) as given:
        plot = given[0] if given else new_figure(size or (1.5 * COLUMN, 2.6)).subplots()
        _instance(plot, env, plot.bbox.width / plot.figure.dpi)
        return finished(plot)


def _instance(axes: Axes, env: GivenTables | GivenLinear | GivenPhases, width: float) -> None:
    """In about so many inches, the rows' labels included."""
    means = np.asarray(env.means)
    phases, contexts, actions = means.shape
    model, labels, title = _model(env)
    weights = np.ones((phases, contexts)) if env.frequencies is None else env.frequencies
    weights = weights / weights.sum(1, keepdims=True)
    lengths = np.ones(phases) if env.lengths is None else np.asarray(env.lengths)
    lengths = lengths / lengths.sum()
    is_played = (lengths[:, None] * weights > 0)[..., None]
    room = min(_MOST_NUMBERS[1], 3.2 * width - 2.4 * (contexts > 1))
    is_small = contexts * actions <= _MOST_NUMBERS[0] and phases + len(model) <= room

    losses = np.concatenate([means, model]) if isinstance(env, GivenTables) else means
    shades: dict[str, Any] = {"cmap": "Oranges", "vmin": losses.min()}
    shades["vmax"] = losses.min() + 2 * np.ptp(losses) + 1e-9  # Light enough for black digits.
    digits = int(np.clip(np.ceil(1 - np.log10(np.ptp(losses) + 1e-9)), 2, 3)) if is_small else 0
    _columns(axes, np.where(is_played, means, np.nan), 0, digits, True, shades)
    first = phases + 0.5
    if isinstance(env, GivenTables):
        _columns(axes, model, first, digits, True, shades)
    elif isinstance(env, GivenLinear):
        _columns(axes, model, first, 2 * is_small, False, {"cmap": "RdBu_r", "vmin": -2, "vmax": 2})
    elif len(model):
        _columns(axes, model, first, 0, False, {"cmap": "Greys", "vmin": -0.1, "vmax": 1.6})

    names = [f"phase {p}\n{length:.0%}" for p, length in enumerate(lengths)]
    step = 1 + int(len(model) / min(17, 3.5 * width))
    places = [*range(phases), *(first + np.arange(len(model)))[::step]]
    names = [*(names if phases > 1 else ["mean"]), *labels[::step]]
    axes.set_xticks(
        places, ["\n".join(map(plain, name.split("\n"))) for name in names], size="small"
    )
    axes.set_xlim(-0.5, first + len(model) - 0.5 if len(model) else phases - 0.5)
    cycles = getattr(env, "cycles", 1)
    title = f", and {title}" if title else ""
    if cycles > 1:
        title = f", cycled {cycles:g} times{title}"
    axes.set_title(plain(f"Mean losses{title}", int(13 * width), 3))
    _rows(axes, contexts, actions, lengths @ weights)


def _model(env: Any) -> tuple[np.ndarray, list[str], str]:
    """What the learner is told, (column, context, action), with the columns' labels and a title."""
    if isinstance(env, GivenTables):
        names = [f"f{n}\ntrue" if n == env.truth else f"f{n}" for n in range(len(env.functions))]
        within = f" (ε = {env.epsilon:.3g})" if env.epsilon else ""
        return np.asarray(env.functions), names, f"the class{within}"
    if isinstance(env, GivenLinear):
        noise = np.zeros(len(env.theta)) if env.noise is None else env.noise
        names = [
            (f"φ{n}±{jitter:.2g}" if jitter else f"φ{n}")
            + (f"\nθ={theta:.2g}" if len(noise) <= 6 else "")
            for n, (theta, jitter) in enumerate(zip(env.theta, noise, strict=True))
        ]
        within = f" (ε = {env.epsilon:.3g})" if env.epsilon else ""
        return np.moveaxis(env.features, 2, 0), names, f"the features{within}"
    if env.policies is None:
        return np.zeros((0, 0, 0)), [], ""
    chosen = np.eye(env.means.shape[2])[np.asarray(env.policies, int)]
    return chosen, [f"π{n}" for n in range(len(chosen))], "the policies' actions"


def _columns(
    axes: Axes, table: np.ndarray, first: float, digits: int, outlines: bool, shades: Any
) -> None:
    count, contexts, actions = table.shape
    cells = table.reshape(count, -1).T
    extent = first - 0.5, first + count - 0.5, contexts * actions - 0.5, -0.5
    axes.imshow(cells, extent=extent, aspect="auto", interpolation="nearest", **shades)
    for (row, column), value in np.ndenumerate(cells) if digits else ():
        text = "" if np.isnan(value) else f"{value:z.{digits}f}".replace("0.", ".", 1)
        axes.text(first + column, row, text, ha="center", va="center_baseline", size="small")
    is_least = (table == table.min(2, keepdims=True)) & (np.ptp(table, axis=2, keepdims=True) > 0)
    for column, context, action in np.argwhere(is_least) if outlines and count <= 17 else ():
        corner = first + column - 0.45, context * actions + action - 0.42
        axes.add_patch(Rectangle(corner, 0.9, 0.84, fill=False, linewidth=0.7))


def _rows(axes: Axes, contexts: int, actions: int, shares: np.ndarray | None = None) -> None:
    rows = np.arange(contexts * actions)
    rows = rows if len(rows) <= _MOST_LABELS else rows[:: actions * (1 + contexts // _MOST_LABELS)]
    names = [f"action {row % actions}" for row in rows]
    for place, row in enumerate(rows):
        if contexts > 1 and shares is not None and row % actions == 0:
            names[place] = f"context {row // actions} ({shares[row // actions]:.0%}), action 0"
    axes.set_yticks(rows, list(map(plain, names)) if shares is not None else [""] * len(rows))
    axes.set_ylim(contexts * actions - 0.5, -0.5)
    for edge in range(1, contexts) if contexts <= _MOST_LABELS else ():
        axes.axhline(edge * actions - 0.5, color="black", linewidth=0.8)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines[:].set_visible(False)


@style()
def exhibit_figure(env: Any, played: np.ndarray | None, runs: _Curves, bound: _Curves) -> Figure:
    """The instance; any mean probabilities, (context, action, time); and each run's regret."""
    (_, contexts, actions), rounds, regret = env.means.shape, runs[0], runs[1][:64]
    figure = new_figure((3 * COLUMN, np.clip(1 + 0.2 * contexts * actions, 2.3, 6)))
    widths = [2.1, 1] if played is None else [2.1, 1.1, 1]
    first, *middle, last = figure.subplots(1, len(widths), width_ratios=widths)
    _instance(first, env, 1.4 * COLUMN)
    if played is not None:
        extent = 0, rounds[-1], contexts * actions - 0.5, -0.5
        rows, [axes] = played.reshape(contexts * actions, -1), middle
        shades = {"cmap": "Blues", "vmin": 0, "vmax": 1, "interpolation": "nearest"}
        figure.colorbar(
            axes.imshow(rows, extent=extent, aspect="auto", **shades), pad=0.02, aspect=30
        )
        axes.set(title="The learner's probabilities", xlabel="round")
        _rows(axes, contexts, actions)
    last.plot(rounds, regret.T, color=series(0)["color"], linewidth=0.4, alpha=0.4)
    last.plot(rounds, mean_interval(regret, axis=0)[0], color="black", label="mean")
    if np.isfinite(bound[1]).any():
        top = last.get_ylim()[1]
        last.plot(*bound, "--", color=series(1)["color"], label="bound")
        last.set_ylim(top=min(max(top, 1.05 * np.nanmax(bound[1])), 3 * top))
    last.set(title=f"Regret of {len(regret)} runs", xlabel="round")
    last.legend(loc="upper left")
    for axes in (*middle, last):
        axes.locator_params("x", nbins=3)
    return figure
