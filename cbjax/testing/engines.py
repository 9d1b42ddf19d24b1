"""Whether a learner plays the same on the vector engine as under XLA.

Whole runs cannot be compared. Rounding breaks a tie one way or the other, and from there on two
runs are different trials. So both engines start again and again from one state, for a few rounds.
"""

import dataclasses
from typing import Any

import numpy as np

from cbjax.core import Environment, Learner
from cbjax.simulator.grid import Grid
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.playing import play_grid
from cbjax.simulator.program import Options
from cbjax.testing.contract import require

_SEEDS, _ROUNDS = 8, 4
_TOLERANCE = 2e-3
_MOST_TIES = 0.25


def require_same_play(env: Environment, learner: Learner, horizon: int, dtype: str) -> None:
    """Fail if more short stretches differ than ties explain. They span the powers of two."""
    lanes = Lanes.stack([env], dtype), Lanes.stack([learner], dtype)
    ours, theirs = (
        Grid.of(*lanes, horizon, np.array([horizon]), Options((), 1, True, dtype, engine), _SEEDS)
        for engine in ("vector", "xla")
    )

    def play(grid: Grid, begin: int, end: int, state: Any) -> Any:
        stretch = dataclasses.replace(grid, rounds=np.array([min(end, horizon)]))
        return play_grid(stretch, np.arange(_SEEDS), begin, state)

    differs, state, played = [], None, 0
    for begin in [0, *(2**power - 2 for power in range(3, (horizon - 1).bit_length()))]:
        if begin:
            state, played = play(ours, played, begin, state).state, begin
        probs = [play(grid, begin, begin + _ROUNDS, state).trace.probs for grid in (ours, theirs)]
        differs.append(~np.isclose(*probs, rtol=0, atol=_TOLERANCE, equal_nan=True).all((-2, -1)))
    require(
        np.mean(differs) <= _MOST_TIES,
        f"from the same state, it plays other probabilities on the vector engine than under XLA "
        f"in {np.mean(differs):.0%} of the trials. Look for a choice that rounding decides, such "
        'as a test of two floats for equality. If there is none, use engine="xla", and report this',
    )
