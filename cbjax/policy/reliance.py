"""Which columns a policy's choices depend on."""

from collections.abc import Callable, Sequence

import numpy as np

from cbjax.datasets.sample import own_rng

_DECISIONS, _MOST_ROWS, _FEWEST_ROWS = 50_000, 1000, 50
_LEAST_MOVE, _LEAST_SHARE = 0.01, 0.25  # Of all probability, and of the largest move.


def relied_on(
    decide: Callable[[np.ndarray], np.ndarray], features: np.ndarray, sources: Sequence[str]
) -> list[str]:
    """The columns whose shuffling moves the probabilities most, from the greatest move."""
    rng, columns = own_rng(), list(dict.fromkeys(sources))
    count = int(np.clip(_DECISIONS // (len(columns) + 1), _FEWEST_ROWS, _MOST_ROWS))
    rows, others = features[rng.integers(len(features), size=(2, count))]
    before, moves = decide(rows), {}
    for column in columns:
        is_own = np.append(np.array(sources) == column, False)
        moves[column] = np.abs(decide(np.where(is_own, others, rows)) - before).sum(1).mean() / 2
    least = max(_LEAST_MOVE, _LEAST_SHARE * max(moves.values(), default=0))
    return sorted((column for column in columns if moves[column] >= least), key=lambda c: -moves[c])
