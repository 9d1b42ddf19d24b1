"""The figure of how often a log's answer is wrong. `docs/deciding.md` has its caption."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cbjax import logs, simulate
from cbjax.environments import Bandit
from cbjax.figures import simulated_logs
from cbjax.figures.runs import Runs
from cbjax.learners import SquareCB
from cbjax.oracles import Ridge
from cbjax.plotting.theme import COLUMN, series

_ROWS, _MEANS, _LOGGER = 2000, np.array([0.4, 0.5, 0.6]), np.array([0.1, 0.3, 0.6])


def coverage(runs: Runs) -> Figure:
    """How often a winner is named, and how often an interval covers the truth."""
    count = 2 if runs.quick else 100
    figure = Figure(figsize=(2 * COLUMN, 2.6))
    named, covered = figure.subplots(1, 2)
    for place, kind in enumerate(simulated_logs.KINDS):
        share = np.mean([simulated_logs.verdict(kind, seed) is not None for seed in range(count)])
        named.barh(place, share, color=series(2 if kind == "effect" else 1)["color"])
        named.text(max(share, 0.05) + 0.02, place, f"{share:.0%}", va="center")
    named.set_yticks(range(len(simulated_logs.KINDS)), simulated_logs.KINDS.values())
    named.set(title="Logs that name a winner", xlim=(0, 1))
    for place, make in enumerate(HARD_LOGS.values()):
        share = np.mean([covers(*make(seed)) for seed in range(2 * count)])
        bars = covered.barh(place, share, color=series(0)["color"])
        covered.bar_label(bars, [f"{share:.0%}"], label_type="center", color="white")
    covered.set_yticks(range(len(HARD_LOGS)), HARD_LOGS)
    covered.set(title="Intervals that cover the truth", xlim=(0, 1))
    for axes, level in (named, 0.05), (covered, 0.95):
        axes.axvline(level, color="black", linestyle=":", linewidth=0.8)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.invert_yaxis()
        axes.grid(False, axis="y")
    return figure


def covers(frame: pd.DataFrame, truth: float) -> bool:
    """Whether the interval of always taking the first action holds its value."""
    log = logs.load(frame, action="action", reward="reward", propensity="p", time="none")
    row = logs.evaluate(log, learners=()).ranking.set_index("policy").loc["always 0"]
    return bool(row["low"] <= truth <= row["high"])


def _fixed(rate: float, tail: float) -> Callable[[int], tuple[pd.DataFrame, float]]:
    def make(seed: int) -> tuple[pd.DataFrame, float]:
        rng = np.random.default_rng(seed)
        actions = rng.choice(len(_LOGGER), _ROWS, p=_LOGGER)
        sizes = rng.lognormal(-(tail**2) / 2, tail, _ROWS)
        rewards = sizes * (rng.random(_ROWS) < rate * _MEANS[actions] / _MEANS[0])
        return pd.DataFrame({"action": actions, "reward": rewards, "p": _LOGGER[actions]}), rate

    return make


def _learning(gamma: float) -> Callable[[int], tuple[pd.DataFrame, float]]:
    def make(seed: int) -> tuple[pd.DataFrame, float]:
        learner = SquareCB(oracle=Ridge(), gamma=gamma, gamma_exponent=0.5)
        run = simulate(Bandit(means=1 - _MEANS), learner, horizon=_ROWS, seeds=[seed], trace=True)
        assert run.trace is not None
        actions, probs, losses = (each[0] for each in run.trace)
        chances = probs[np.arange(_ROWS), actions].clip(max=1)
        return pd.DataFrame({"action": actions, "reward": 1 - losses, "p": chances}), _MEANS[0]

    return make


HARD_LOGS = {
    "a rate of 0.4": _fixed(0.4, 0),
    "a rate of 0.003": _fixed(0.003, 0),
    "lognormal, σ = 1": _fixed(0.4, 1),
    "lognormal, σ = 2": _fixed(0.4, 2),
    "a logger that learns": _learning(1.0),
    "one that learns boldly": _learning(10.0),
}
