"""Where a log's propensities come from: a column, the user's word, or an estimate."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbjax.core import InputError
from cbjax.core.fields import is_real
from cbjax.datasets.cells import Cells
from cbjax.words.amounts import counted, listing

_SMALLEST = 1e-30  # Fourth powers of reward/propensity must stay finite.
_FOLDS = 3
_CLEARLY = 2.0  # Standard errors by which a model of the features must beat the actions' shares.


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
    by_case = {name.casefold(): name for name in names}
    given = {}
    for spelt, chance in fixed.items():
        name = str(spelt).strip()
        name = name if name in names else by_case.get(name.casefold(), name)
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


def estimated(features: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, str]:
    """Cross-fitted logistic regression, unless the actions' shares predict about as well."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows = len(actions)
    shares = (np.bincount(actions) / rows)[actions]
    fitted, folds = shares.copy(), np.random.default_rng(0).permutation(rows) % _FOLDS
    for fold in range(_FOLDS):
        if len(np.unique(seen := actions[folds != fold])) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = LogisticRegression().fit(features[folds != fold], seen)
            if len(held := np.flatnonzero((folds == fold) & np.isin(actions, seen))):
                columns = np.searchsorted(model.classes_, actions[held])
                fitted[held] = model.predict_proba(features[held])[np.arange(len(held)), columns]
    fitted = np.maximum(fitted, 1 / rows)  # What has happened once had about that chance.
    gains = np.log(fitted / shares)
    if gains.mean() > _CLEARLY * gains.std() / rows**0.5:
        return fitted, "logistic regression on the features"
    return shares, "each action's share of the rows, since the features do not predict it"
