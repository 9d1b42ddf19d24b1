"""The settings that tuning tries for a learner: its own, then others spread around them.

Up to three of its numbers move: how much it explores, how smoothly its oracle fits, and a kernel's
bandwidth. Proposal i multiplies number j by spread_j^(2u − 1), with u = (½ + i·α_j) mod 1. That
covers the box evenly at any budget, and every learner gets the same points of it.
"""

import numpy as np

from cbjax.core import Component, Learner
from cbjax.core.fields import settings_of
from cbjax.rules import EpsilonGreedy, Greedy
from cbjax.settings.numbers import resolver, with_number
from cbjax.sweep.spec import Point

# The first of each table that a learner has, with its spread. Under 1, more means less exploration.
_EXPLORATION = {
    "rule.explore_prob": 10,
    "gamma_multiplier": 1 / 100,
    "beta_multiplier": 10,
    "bonus_multiplier": 10,
    "explore_multiplier": 10,
    "learning_rate_multiplier": 1 / 10,
    "confidence": 100,
    "psi": 100,
    "scale": 10,
}
_SMOOTHING = {"regularizer": 30, "learning_rate": 1 / 10}
_ALPHAS = 0.2451223, 0.5698403, 0.4142136  # From the plastic number and √2.


class Proposals:
    """One sweep's proposals. Equal ones are one object, so that their tasks share lanes."""

    def __init__(self, budget: int) -> None:
        self._budget, self._made = budget, {}
        self._resolved = resolver()

    def __call__(self, point: Point) -> list[tuple[dict[str, float], Learner]]:
        """Each with its changes by dotted path. The first is the point's own learner."""
        bound, numbers = self._resolved(point.learner, point.env, point.horizon)
        found = []
        for changes in _changes(bound, numbers, self._budget):
            learner = point.learner
            for path, value in changes.items():
                learner = with_number(learner, bound, path, value)
            key = id(point.learner), *changes.items()
            found.append((changes, self._made.setdefault(key, learner)))
        return found


def _changes(bound: Learner, numbers: dict[str, float], budget: int) -> list[dict[str, float]]:
    rule = getattr(bound, "rule", None)
    ignored = {"gamma_multiplier"} if isinstance(rule, Greedy | EpsilonGreedy) else set()
    usable = {path: value for path, value in numbers.items() if value > 0 and path not in ignored}
    named = {path.rpartition(".")[2]: path for path in usable}
    knobs = [
        next(((path, spread) for path, spread in _EXPLORATION.items() if path in usable), None),
        next(((named[name], spread) for name, spread in _SMOOTHING.items() if name in named), None),
        (named["bandwidth"], 2) if "bandwidth" in named else None,
    ]
    changes: list[dict[str, float]] = [{}]
    for index in range(1, budget if any(knobs) else 1):
        changes.append({})
        for knob, alpha in zip(knobs, _ALPHAS, strict=True):
            if knob is not None:
                path, spread = knob
                value = usable[path] * spread ** (2 * ((0.5 + index * alpha) % 1) - 1)
                changes[-1][path] = _within(bound, path, float(f"{value:.2g}"))
    return changes


def _within(bound: Component, path: str, value: float) -> float:
    *parents, name = path.split(".")
    for parent in parents:
        bound = getattr(bound, parent)
    limits = settings_of(type(bound))[name].range
    return float(np.clip(value, limits.low or 0, np.inf if limits.high is None else limits.high))
