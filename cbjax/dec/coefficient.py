"""The decision-estimation coefficient (Foster, Kakade, Qian and Rakhlin 2021) of one context.

    dec_γ = sup_ŷ min_p max_f Σ_a p(a)·[f(a) − min f − (γ/4)(f(a) − ŷ(a))²]

For a given reference ŷ that is a linear programme, whose dual is a distribution q on the class. For
a given q, the hardest reference is its mean. Taking these two steps in turn never lowers the value,
and several starts guard against a local maximum. So the result is a lower bound, and often exact.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from cbjax.core import InputError
from cbjax.core.fields import is_real

STARTS = 64

_MOST_STEPS, _SETTLED = 50, 1e-4


class Coefficient(NamedTuple):
    """What `coefficient` returns."""

    value: float
    reference: np.ndarray
    """The hardest ŷ that was found, (K,)."""


def coefficient(
    functions: ArrayLike, gamma: float, *, starts: int = STARTS, seed: int = 0
) -> Coefficient:
    """dec_γ of a class with these losses, (N, K), searched from around so many of its members."""
    losses = np.asarray(functions, float)
    if not (losses.ndim == 2 and losses.size and ((losses >= 0) & (losses <= 1)).all()):
        raise InputError("functions must be losses in [0, 1], of shape (N, K)")
    if not (is_real(gamma) and 0 < gamma < np.inf):
        raise InputError(f"gamma must be a number above 0, not {gamma!r}")
    losses, rng = np.unique(losses, axis=0), np.random.default_rng(seed)
    references, best_actions = [losses.mean(0)], losses.argmin(1)
    for centre in rng.permutation(losses)[:starts]:
        # At a large γ, the hardest reference lies by a member, or between close rivals.
        is_rival = best_actions != centre.argmin()
        near = losses[np.lexsort((((losses - centre) ** 2).sum(1), ~is_rival))]
        references += [np.vstack([centre, near[:count]]).mean(0) for count in (0, 1, len(centre))]
    # Two steps tell the promising starts from the rest.
    found = [_ascended(losses, gamma, each, 2) for each in np.unique(references, axis=0)]
    found.sort(key=lambda each: -each.value)
    found = [_ascended(losses, gamma, x.reference, _MOST_STEPS) for x in found[: 1 + starts // 8]]
    best = max(found, key=lambda each: each.value)
    return best if best.value > 0 else Coefficient(0.0, losses[0])  # Any member as ŷ gives ≥ 0.


def _ascended(losses: np.ndarray, gamma: float, reference: np.ndarray, steps: int) -> Coefficient:
    best = Coefficient(-np.inf, reference)
    for _ in range(steps):
        value, weights = _game(losses, gamma, reference)
        has_settled = value <= best.value + _SETTLED * abs(value)
        best = max(best, Coefficient(value, reference), key=lambda each: each.value)
        if has_settled:
            break
        reference = weights @ losses
    return best


def _game(losses: np.ndarray, gamma: float, reference: np.ndarray) -> tuple[float, np.ndarray]:
    """The value, and the opponent's distribution on the class."""
    size, count = losses.shape
    game = losses - losses.min(1, keepdims=True) - gamma / 4 * (losses - reference) ** 2
    solved = linprog(  # In (p, v): the least v with game·p ≤ v.
        np.eye(count + 1)[-1],
        np.column_stack([game, -np.ones(size)]),
        np.zeros(size),
        [[1] * count + [0]],
        [1],
        [(0, None)] * count + [(None, None)],
    )
    return float(solved.fun), -solved.ineqlin.marginals
