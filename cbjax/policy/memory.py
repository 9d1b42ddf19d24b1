"""Which rows a policy was trained on, so that it is never judged on them.

It keeps three 32-bit keys of a row: of its context, of that with its action and outcome, and of
the 48 rows that end with it. Rows are also equal by chance, so a key alone proves nothing.
Where outcomes vary, the last key rests only on the actions and on the outcomes' ups and downs.
So it survives an export that rounds the features or changes the units.
"""

import hashlib
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr, chdtr

from cbjax.core.checksums import mixed, row_keys

MOST_ROWS = 2**20
"""Beyond so many, it keeps those of the least context keys."""

_WINDOW, _FEWEST_CHANGES = 48, 12
_UNLIKELY, _CLEARLY = 1e-3, 3
_CONTEXT, _ROW, _STRETCH = range(3)
_NONE = 0  # In place of a key.


class Memory(NamedTuple):
    """The rows that a policy has learned from."""

    keys: np.ndarray
    """(rows, 3)."""
    digests: tuple[str, ...]
    """All that a file of format 1 knows: the `digest` of each whole set of rows."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 3), np.uint32), ())

    def with_rows(self, features: np.ndarray, *decisions: np.ndarray) -> Self:
        """With these too. `decisions` are the actions and outcomes, if the rows are a log's."""
        keys = np.concatenate([self.keys, _keys(features, *decisions)])
        if len(keys) > MOST_ROWS:
            keys = keys[np.argsort(keys[:, _CONTEXT], kind="stable")[:MOST_ROWS]]
        return self._replace(keys=keys)

    def recognised(
        self, features: np.ndarray, actions: np.ndarray, outcomes: np.ndarray, chances: np.ndarray
    ) -> np.ndarray:
        """Which rows of a log may be among them."""
        if self.digests and digest(features) in self.digests:
            return np.ones(len(features), bool)
        keys = _keys(features, actions, outcomes)
        logged = self.keys[self.keys[:, _ROW] != _NONE]
        is_own = _in_known_stretches(logged, keys)
        if is_own.any():
            found = keys[is_own, _ROW]
            logged = logged[~_among(logged[:, _ROW], found)]
        new = np.flatnonzero(~is_own)
        if _agree_too_often(logged, keys[new], chances[new], actions.max() + 1):
            is_own[new] = np.isin(keys[new, _CONTEXT], logged[:, _CONTEXT])
        elif _is_either_within(logged[:, _ROW], keys[new, _ROW]):
            is_own[new] = _among(keys[new, _ROW], logged[:, _ROW])
        # A table showed the outcomes of any action, so a context that only one row has is enough.
        tabled = self.keys[self.keys[:, _ROW] == _NONE, _CONTEXT]
        if len(np.unique(tabled)) > 0.9 * len(tabled):
            is_own |= np.isin(keys[:, _CONTEXT], tabled)
        if len(self.keys) == MOST_ROWS and is_own.any():  # Any row that it forgot may be its own.
            is_own |= keys[:, _CONTEXT] >= self.keys[:, _CONTEXT].max()
        return is_own


def digest(features: np.ndarray) -> str:
    """Format 1's name for a set of rows, in whatever order."""
    odd = np.arange(1, 2 * features.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    sums = np.zeros(len(features), np.uint64)
    for column, factor in zip(np.asarray(features, "<f4").view("<u4").T, odd, strict=True):
        sums += column * factor
    return hashlib.sha256(np.sort(sums).astype("<u8").tobytes()).hexdigest()[:16]


def _keys(features: np.ndarray, *decisions: np.ndarray) -> np.ndarray:
    keys = np.zeros((len(features), 3), np.uint64)
    keys[:, _CONTEXT] = row_keys(features)
    if decisions:
        rows = keys[:, _ROW] = mixed(keys[:, _CONTEXT] + row_keys(*decisions))
        if len(rows) >= _WINDOW:
            actions, outcomes = decisions
            turns = np.sign(np.diff(outcomes, prepend=outcomes[0]))
            exact = np.where(_changes(np.diff(rows)) >= _FEWEST_CHANGES, _of_windows(rows), _NONE)
            is_varied = _changes(turns[1:]) >= _FEWEST_CHANGES
            keys[_WINDOW - 1 :, _STRETCH] = np.where(
                is_varied, _of_windows(row_keys(actions, turns)), exact
            )
    return (keys >> np.uint64(32)).astype(np.uint32)


def _of_windows(keys: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(keys, _WINDOW)
    return windows @ (mixed(np.arange(_WINDOW, dtype=np.uint64)) | np.uint64(1))


def _changes(steps: np.ndarray) -> np.ndarray:
    """In each window, how many of the steps from one row to the next are not 0."""
    return np.convolve(steps != 0, np.ones(_WINDOW - 1), "valid")


def _in_known_stretches(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The rows of stretches that the policy met in the same order. Chance does not repeat those."""
    is_end = np.isin(keys[:, _STRETCH], known[:, _STRETCH]) & (keys[:, _STRETCH] != _NONE)
    # Among many keys one or two may match by chance, so it takes three in a row.
    is_middle = is_end & np.roll(is_end, 1) & np.roll(is_end, -1)
    is_end = is_middle | np.roll(is_middle, 1) | np.roll(is_middle, -1)
    return np.convolve(is_end, np.ones(_WINDOW))[_WINDOW - 1 :] > 0


def _agree_too_often(known: np.ndarray, keys: np.ndarray, chances: np.ndarray, count: int) -> bool:
    """Whether rows with a known context also have its action and outcome more than fresh draws do.

    For a fresh row, the mean of 1{known}/propensity is at most the actions known for its context.
    """
    choices = pd.Series(known[:, _ROW]).groupby(known[:, _CONTEXT]).nunique()
    most = choices.reindex(keys[:, _CONTEXT]).to_numpy(float).clip(max=count)
    excess = (np.isin(keys[:, _ROW], known[:, _ROW]) / chances - most)[~np.isnan(most)]
    return bool(excess.sum() > _CLEARLY * np.sqrt((excess**2).sum()))


def _is_either_within(known: np.ndarray, rows: np.ndarray) -> bool:
    """Whether one set holds every row of the other, as often, and chance would not have it so."""
    small, large = (pd.Series(each).value_counts() for each in sorted((known, rows), key=len))
    if small.empty or (large.reindex(small.index, fill_value=0) < small).any():
        return False
    counts, share = small.reindex(large.index, fill_value=0), small.sum() / (len(known) + len(rows))
    totals = (counts + large).to_numpy()
    # With many kinds of row, chance leaves some out. With few, it gives less even proportions.
    all_within = np.prod(bdtr(totals // 2, totals, share))
    unevenness = ((counts - share * totals) ** 2 / (share * (1 - share) * totals)).sum()
    return bool(all_within < _UNLIKELY or chdtr(len(totals) - 1, unevenness) < _UNLIKELY)


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The first occurrences of each key, as many as the others have of it."""
    seen = pd.Series(keys).groupby(keys).cumcount().to_numpy()
    return seen < pd.Series(others).value_counts().reindex(keys, fill_value=0).to_numpy()
