"""Where a log's propensities come from: a column, the user's word, or an estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbjax.core import InputError
from cbjax.core.fields import is_real
from cbjax.datasets.cells import Cells
from cbjax.logs.fitting import FEW_ROWS, Inputs, boosted
from cbjax.policy.actions import places_of
from cbjax.words.amounts import counted, listing

_FEWEST_TO_FIT = 30  # Rows of an action.
_SMALLEST = 1e-30  # Fourth powers of reward/propensity must stay finite.


def read(cells: Cells, name: str) -> np.ndarray:
    """A column of probabilities."""
    values = cells.numbers(name)
    if (wrong := ~((values > 0) & (values <= 1))).any():
        problem = (
            f"is not a propensity ({counted(int(wrong.sum()), 'row')} in all). It must be in "
            "(0, 1]: the probability with which that row's action was chosen"
        )
        raise cells.table.refusal(name, int(wrong.argmax()), problem)
    if values.min() < _SMALLEST:
        problem = f"is below {_SMALLEST:g}, too small to have been drawn. Correct it"
        raise cells.table.refusal(name, int(values.argmin()), problem)
    return values


def declared(
    fixed: Any, actions: np.ndarray, names: list[str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's propensity, and the declared actions that no row has."""
    if isinstance(fixed, str) and fixed.lower() == "uniform":
        return np.full(len(actions), 1 / len(names)), ()
    if not isinstance(fixed, Mapping):
        raise InputError('fixed propensities are "uniform", or a probability for each action')
    given = {}
    for (spelt, chance), place in zip(fixed.items(), places_of(fixed, names), strict=True):
        name = names[place] if place >= 0 else str(spelt).strip()
        if name in given:
            raise InputError(f"the propensity of {name!r} is declared twice")
        if not (is_real(chance) and (_SMALLEST if name in names else 0) <= chance <= 1):
            raise InputError(f"the propensity of {name!r} must be in (0, 1], got {chance!r}")
        given[name] = float(chance)
    if missing := [name for name in names if name not in given]:
        raise InputError(f"no propensity is declared for {listing(missing)}")
    if abs(sum(given.values()) - 1) > 0.011:  # Three times 0.33 will do.
        raise InputError(f"the declared propensities add up to {sum(given.values()):.4g}, not 1")
    untaken = tuple(name for name in given if name not in names)
    return np.array([given[name] for name in names])[actions], untaken


def estimated(inputs: Inputs, actions: np.ndarray) -> tuple[np.ndarray, str]:
    """Every action's probability in each row, from cross-fitted trees if they beat the shares."""
    rows, counts = len(actions), np.bincount(actions)
    shares = np.broadcast_to(counts / rows, (rows, len(counts)))

    def predict(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        seen, probs = inputs.some(seen), shares[held].copy()
        common = np.flatnonzero(np.bincount(actions[seen]) >= _FEWEST_TO_FIT)
        if len(common) > 1:
            seen = seen[np.isin(actions[seen], common)]
            model = boosted(len(seen), is_classifier=True).fit(inputs.table[seen], actions[seen])
            probs[:, common] = shares[0, common].sum() * model.predict_proba(inputs.table[held])
        return probs

    if rows >= FEW_ROWS * len(counts):
        fitted = np.maximum(inputs.crossed(predict), 1 / rows)
        if np.log(fitted / shares)[np.arange(rows), actions].mean() > 0:
            return fitted, "boosted trees on the features and the time"
    return shares, "each action's share of the rows, since neither features nor time predict it"
