"""Which rows are not independent: those of one user, copies of a row, or a run of one action."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import bdtrc

from cbjax.datasets.cells import Cells

_PEOPLE = (
    "user|customer|cust|client|visitor|person|subject|participant|patient|student|member|player|"
    "subscriber|account|household|cookie|email|session|mrn|respondent|donor|voter|employee"
)
_THINGS = "device|event|request|order|item|product|store|shop|row|record|transaction|u|g|gu|uu"
_ID = re.compile(
    rf"(?i:(.*[ _.-])?(id|({_PEOPLE}|{_THINGS})id)|id[ _.-].*|"
    rf"({_PEOPLE})[ _.-]?(no|number|key|hash))"
    r"|.*[a-z](Id|ID)"
)
_FEWEST_UNITS = 20  # An id with fewer values, such as a segment's, is a category.
_LARGEST_COPIES = 20  # On average. Larger groups of equal labelled rows are a coarse feature.
_UNLIKELY = 1e-4
_SURELY_STUCK = 0.9  # What counts as chance, where the chance of an outcome is not known.


class Outcomes(NamedTuple):
    """What each row drew: its action in a log, and otherwise its label or its losses."""

    codes: np.ndarray
    chances: np.ndarray | None = None
    """The probability that it had, where that is known."""


def is_id_name(name: str) -> bool:
    return _ID.fullmatch(name) is not None


def codes_of(cells: Cells, name: str) -> np.ndarray:
    """A number for each value of a column. A row with no value has a number of its own."""
    codes = cells.categories(name, is_exact=cells.is_declared(name)).codes
    return _renumbered(np.where(codes < 0, -1 - np.arange(len(codes)), codes))


def repeating_id(cells: Cells, names: Sequence[str]) -> str | None:
    """An id that repeats: a person's before any other, and then the one with the fewest values."""
    found = []
    for name in names:
        is_person = re.match(_PEOPLE, name.lower()) is not None
        if name not in cells.categorical and (
            is_id_name(name) or re.fullmatch(_PEOPLE, name, re.I)
        ):
            count = codes_of(cells, name).max() + 1
            fewest = 2 if is_person and is_id_name(name) else _FEWEST_UNITS
            if fewest <= count < len(cells.table.frame):
                found.append((not is_person, count, name))
    return min(found)[-1] if found else None


def assigning_column(cells: Cells, names: Sequence[str], actions: Outcomes) -> str | None:
    """A column whose rows share an action far more often than separate draws would."""
    alone, found = np.arange(len(actions.codes)), []
    fewest = max(_FEWEST_UNITS, 3 * (actions.codes.max() + 1))
    for name in names:
        groups = _renumbered(cells.table.frame[name])
        if fewest <= groups.max() + 1 < len(groups) and is_stuck(groups, alone, actions):
            found.append((groups.max(), name))
    return min(found)[-1] if found else None


def is_stuck(groups: np.ndarray, units: np.ndarray, outcomes: Outcomes) -> bool:
    """Whether two rows of a group, from different units, mostly have the same outcome."""
    apart = _pairs(groups) - _pairs(groups, units)
    if not apart:
        return False
    same = _pairs(groups, outcomes.codes) - _pairs(groups, units, outcomes.codes)
    if outcomes.chances is None:
        chance = ((np.bincount(outcomes.codes) / len(groups)) ** 2).sum()
        hurdle = max(chance, _SURELY_STUCK)
    else:
        chance = hurdle = np.average(outcomes.chances, weights=np.bincount(groups)[groups] - 1)
    trials = int(_joint(groups, units).max() - groups.max())
    is_beyond_chance = bdtrc(int(trials * same / apart) - 1, trials, chance) < _UNLIKELY
    return bool(same / apart > (1 + hurdle) / 2 and is_beyond_chance)


def copies(
    contexts: np.ndarray, rows: np.ndarray, units: np.ndarray, outcomes: Outcomes, is_log: bool
) -> np.ndarray | None:
    """The groups of rows that are plainly copies, from keys of their contexts and of whole rows."""
    contexts, rows = _renumbered(contexts), _renumbered(rows)
    count = contexts.max() + 1
    # A label may follow from coarse features. An action is drawn anew whatever they are.
    is_fine = count >= _FEWEST_UNITS and (is_log or len(rows) <= _LARGEST_COPIES * count)
    if is_fine and is_stuck(contexts, units, outcomes):
        return contexts
    # Coarse rows are equal by chance too, but then their counts have no common factor.
    counts = np.bincount(rows)
    factor = np.gcd.reduce(counts)
    if float(factor) ** -len(counts) < _UNLIKELY and units.max() + 1 == len(units):
        return _joint(rows, pd.Series(rows).groupby(rows).cumcount().to_numpy() // factor)
    return None


def runs(actions: Outcomes, order: np.ndarray) -> np.ndarray | None:
    """The runs of one action in this order of rows, if they are longer than separate draws give."""
    codes = actions.codes[order]
    is_same, shares = np.diff(codes) == 0, (np.bincount(codes) / len(codes))[codes]
    chance = max(shares.mean(), 0 if actions.chances is None else actions.chances.mean())
    if not bdtrc(int(is_same.sum()) - 1, len(is_same), min(chance + 0.02, 1)) < _UNLIKELY:
        return None
    return np.concatenate([[0], np.cumsum(~is_same)])[np.argsort(order)]


def merged(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The groups in which two rows are together if either grouping leads from one to the other."""
    size = one.max() + other.max() + 2
    links = coo_array((np.ones(len(one)), (one, one.max() + 1 + other)), (size, size))
    return _renumbered(connected_components(links, directed=False)[1][one])


def _renumbered(values: np.ndarray | pd.Series) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def _joint(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    for other in others:
        first = _renumbered(first * (other.max() + 1) + other)
    return first


def _pairs(*groupings: np.ndarray) -> int:
    """How many pairs of rows are together in all of these."""
    sizes = np.bincount(_joint(*groupings))
    return int((sizes * (sizes - 1) // 2).sum())
