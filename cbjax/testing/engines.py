"""Whether a learner plays the same on the vector engine as under XLA.

Whole runs cannot be compared. Rounding breaks a tie one way or the other, and from there on two
runs are different trials. So both engines start again and again from one state, for a few rounds.
"""

from collections.abc import Callable

import numpy as np

from cbjax.simulator.run import Run
from cbjax.testing.contract import require

_ROUNDS = 4
_TOLERANCE = 2e-3
_MOST_TIES = 0.25


def share_that_differs(play: Callable[..., Run], horizon: int) -> float:
    """Of short stretches from a common state, the share in which any probability differs.

    `play` is `simulate` with a trace. The stretches span the powers of two, where epochs end.
    """
    differs, state = [], None
    for begin in [0, *(2**power - 2 for power in range(3, (horizon - 1).bit_length()))]:
        state = play(state=state, until=begin).state if begin else None
        ours, theirs = (
            play(state=state, until=min(begin + _ROUNDS, horizon), engine=engine).trace
            for engine in ("vector", "xla")
        )
        assert ours is not None and theirs is not None
        is_close = np.isclose(ours.probs, theirs.probs, 0, _TOLERANCE, equal_nan=True)
        differs.append(~is_close.all((-2, -1)))
    return float(np.mean(differs))


def require_same_play(play: Callable[..., Run], horizon: int) -> None:
    """Fail if the engines differ more often than ties explain."""
    share = share_that_differs(play, horizon)
    require(
        share <= _MOST_TIES,
        f"from the same state, it plays other probabilities on the vector engine than under XLA "
        f"in {share:.0%} of the trials. Look for a choice that rounding decides, such as a test "
        'of two floats for equality. If there is none, use engine="xla", and report this',
    )
