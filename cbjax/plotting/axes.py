"""What all plots share: scales, ticks, and a mean with its band."""

import math
from typing import Any, Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike


def log_scale(axes: Axes, which: Literal["x", "y"], values: ArrayLike | None = None) -> None:
    """Make an axis logarithmic. It is ticked at `values` if those are a few powers of two."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_minor_locator(ticker.NullLocator())
    powers = np.log2(np.unique(np.asarray([] if values is None else values, float)))
    if 1 < len(powers) <= 12 and np.allclose(powers, powers.round()):
        base = 2 if powers.max() > 10 or powers.min() < -2 else None
        is_clear = np.diff(powers, prepend=-np.inf) > np.ptp(powers) / 13  # Of the tick before.
        axis.set_major_locator(ticker.FixedLocator((2 ** powers[is_clear].round()).tolist()))
        axis.set_major_formatter(lambda value, _: _tick(value, base))
    else:
        axis.set_major_locator(_LogTicks())
        axis.set_major_formatter(lambda value, _: _tick(value))


def band(
    axes: Axes, x: ArrayLike, mean: ArrayLike, low: ArrayLike, high: ArrayLike, **look: Any
) -> Line2D:
    """A line of means in its shaded interval."""
    [line] = axes.plot(x, mean, **look)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    return line


class _LogTicks(ticker.Locator):
    """Three to seven round numbers, however few decades the axis spans."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        decades = math.log10(high / low)
        if decades < 0.8:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        steps = (1, 2, 5) if decades < 2 else (1, 3) if decades < 3 else (1,)
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
        powers = range(first, last + 1, math.ceil(decades / 7))
        return [step * 10.0**power for power in powers for step in steps]


def _tick(value: float, base: int | None = None) -> str:
    if base:
        return rf"$\mathdefault{{{base}^{{{round(math.log(value, base))}}}}}$"
    if value <= 0 or 1e-3 <= value < 1e4:
        return f"{value:.5g}"
    mantissa, power = f"{value:.2e}".split("e")
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g}{{\times}}"
    return rf"$\mathdefault{{{factor}10^{{{int(power)}}}}}$"
