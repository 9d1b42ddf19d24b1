"""What a log shows about its own propensities, and where an action had no chance.

With true propensities, an action's weight 1{a}/p averages 1 in every group of contexts in which
the logger may take it. So a tree looks for a group where it does not, on half of the units, and
the other half tests what it finds. Too little weight can mean that an action is rare there. Too
much can only mean that the propensities are wrong, or that a feature came after the action.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbjax.analysis.margins import margin
from cbjax.datasets.sample import own_rng
from cbjax.logs.fitting import FEW_ROWS, Inputs

TOLERANCE, ESTIMATED_TOLERANCE = 0.03, 0.25
"""On a mean weight: for rounding, or for the errors of a model that the reward model makes up."""

_FORCED = 0.999
_NO_CHANCE = 0.02  # Of an estimated propensity, unless the action is rare everywhere.
_MISSED = 20  # An action had no chance where it would have been taken so often, and never was.
_MOST_ACTIONS, _LEAVES, _LEAF_ROWS = 32, 6, 40
_SELDOM = 50  # Sound propensities are questioned in one of 20 logs, over so many.
_PROPENSITY = "the propensity"


class Misfit(NamedTuple):
    """A group of rows in which an action's weights do not average 1."""

    action: int
    weight: float
    rows: int
    columns: tuple[str, ...]
    """Those that mark the group out. The whole log has none."""
    size: float
    """How many margins it is from 1."""


@dataclasses.dataclass(frozen=True, eq=False)
class Overlap:
    """Where a log can speak of which action."""

    available: np.ndarray
    """(n, K): whether the logger gave the action a chance."""
    misfits: list[Misfit]
    """The gravest first."""
    stated_for: int | None = None
    """The action whose probability the column seems to hold in every row."""

    @property
    def is_unsound(self) -> bool:
        """Whether the propensities cannot be true."""
        actions = {each.action for each in self.misfits}
        is_most = 2 * len(actions) > min(self.available.shape[1], _MOST_ACTIONS)
        return is_most or any(each.weight > 1 for each in self.misfits)


def of_stated(inputs: Inputs, actions: np.ndarray, chances: np.ndarray) -> Overlap:
    """For propensities that were logged or declared."""
    found = _tested(inputs, actions, chances)
    if found.misfits and actions.max() == 1:
        for action in 1, 0:
            reread = np.where(actions == action, chances, 1 - chances)
            if reread.min() > 0 and not _tested(inputs, actions, reread).misfits:
                return dataclasses.replace(found, stated_for=action)
    return found


def of_estimates(inputs: Inputs, actions: np.ndarray, probs: np.ndarray) -> Overlap:
    """For every action's estimated propensity. The same test is then one of balance."""
    shares = np.bincount(actions) / len(actions)
    available = probs >= np.minimum(_NO_CHANCE, shares / 5)
    chances = probs[np.arange(len(actions)), actions]
    available &= ~_never_taken(inputs, actions, chances)
    return Overlap(available, _misfits(inputs, actions, chances, available, ESTIMATED_TOLERANCE))


def _tested(inputs: Inputs, actions: np.ndarray, chances: np.ndarray) -> Overlap:
    is_taken = actions[:, None] == np.arange(actions.max() + 1)
    available = (is_taken | (chances < _FORCED)[:, None]) & ~_never_taken(inputs, actions, chances)
    if actions.max() == 1:
        # Between two actions, a true propensity gives both. The noise hides how it was rounded.
        noise = own_rng().uniform(-0.03, 0.03, len(actions))
        table = np.column_stack([inputs.table, np.where(actions, chances, 1 - chances) + noise])
        inputs = Inputs(table.astype(np.float32), (*inputs.sources, _PROPENSITY), inputs.sample)
    return Overlap(available, _misfits(inputs, actions, chances, available, TOLERANCE))


def _never_taken(inputs: Inputs, actions: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(n, K): the groups in which an action is all but absent, though it is common elsewhere."""
    from sklearn.tree import DecisionTreeClassifier

    count, units = actions.max() + 1, inputs.sample.units
    if len(actions) < FEW_ROWS * count:
        return np.zeros((len(actions), count), bool)
    rows = inputs.some(np.arange(len(actions)), 0.2)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=4 * _LEAVES, min_samples_leaf=_LEAF_ROWS, random_state=0
    )
    leaves = tree.fit(inputs.table[rows], actions[rows]).apply(inputs.table)
    size = leaves.max() + 1
    weights = np.bincount(leaves * count + actions, 1 / chances, size * count).reshape(size, count)
    least = np.array([np.quantile(chances[actions == action], 0.05) for action in range(count)])
    draws = np.bincount(np.unique(units * size + leaves) % size, minlength=size)
    is_absent = weights < 0.02 * np.bincount(leaves, minlength=size)[:, None]
    return (is_absent & (draws[:, None] * least >= _MISSED))[leaves]


def _misfits(
    inputs: Inputs,
    actions: np.ndarray,
    chances: np.ndarray,
    available: np.ndarray,
    tolerance: float,
) -> list[Misfit]:
    tested = np.argsort(-np.bincount(actions), kind="stable")[:_MOST_ACTIONS]
    is_open, weights = available[:, tested], (actions[:, None] == tested) / chances[:, None]
    excess = is_open * (weights - 1)
    groups = [(np.arange(len(actions)), ())]
    if len(actions) >= FEW_ROWS * available.shape[1]:
        groups += _suspects(inputs, excess.clip(max=20))
    z, found = margin(1, (), _SELDOM * len(groups) * len(tested)), []
    # A sound weight has the variance E w² − 1, however few of a group's rows happen to show it.
    usual = (weights**2).sum(0) / weights.sum(0) - 1
    for rows, columns in groups:
        units = inputs.sample.units[rows]
        for place, action in enumerate(tested):
            if count := int(is_open[rows, place].sum()):
                mean = excess[rows, place].sum() / count
                errors = np.bincount(units, excess[rows, place])
                floor = usual[place] * (np.bincount(units, is_open[rows, place]) ** 2).sum()
                reach = max(z * np.sqrt(max((errors**2).sum(), floor)) / count, tolerance)
                if abs(mean) > reach:
                    found.append(Misfit(int(action), 1 + mean, count, columns, abs(mean) / reach))
    return sorted(found, key=lambda each: -each.size)


def _suspects(inputs: Inputs, excess: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
    """Groups of rows, each with its columns, that a tree on the other half of the units marks."""
    from sklearn.tree import DecisionTreeRegressor

    is_first = inputs.sample.lots() < 0.5
    for is_seen in (is_first, ~is_first) if not is_first.all() else ():
        seen, held = inputs.some(np.flatnonzero(is_seen), 0.2), np.flatnonzero(~is_seen)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_LEAVES, min_samples_leaf=_LEAF_ROWS, random_state=0
        )
        leaves = tree.fit(inputs.table[seen], excess[seen]).apply(inputs.table[held])
        # The first split is the clearest, and pools what later ones may scatter.
        if tree.tree_.node_count > 1:
            is_left = inputs.table[held, tree.tree_.feature[0]] <= tree.tree_.threshold[0]
            first = (inputs.sources[tree.tree_.feature[0]],)
            yield from ((held[is_left], first), (held[~is_left], first))
        for leaf in np.unique(leaves):
            rows = held[leaves == leaf]
            path = tree.decision_path(inputs.table[rows[:1]]).indices[:-1]
            yield rows, tuple(dict.fromkeys(inputs.sources[n] for n in tree.tree_.feature[path]))
