"""Matching the actions that a user names to those that a policy or a log has."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.core.errors import unknown


def places_of(given: Iterable[Any], names: Sequence[str]) -> list[int]:
    """Each one's place among the names, or −1: as written, or else by value, as 4 and 4.0 are."""
    exact, by_value = {name: place for place, name in enumerate(names)}, {}
    for place, name in enumerate(names):
        by_value[_value(name)] = -1 if _value(name) in by_value else place
    return [exact.get(str(each).strip(), by_value.get(_value(each), -1)) for each in given]


def _value(action: Any) -> Any:
    text = str(action).strip().casefold()
    try:
        return (
            int(text) if text.lstrip("+-").isdecimal() else float(text) if text != "nan" else text
        )
    except ValueError:
        return text


def indices_of(actions: Any, names: Sequence[str]) -> np.ndarray:
    """The same, but one that has no place is refused."""
    codes, distinct = pd.factorize(np.array([str(action) for action in actions], object))
    places = places_of(distinct, names)
    if -1 in places:
        raise unknown("action", distinct[places.index(-1)], names)
    return np.array(places, np.int32)[codes]


def mask_of(available: Any, rows: int, names: Sequence[str]) -> np.ndarray:
    """(rows, K) booleans: from a table of them, a list of names, or a list for each row."""
    mask = np.zeros((rows, len(names)), bool)
    if isinstance(available, pd.DataFrame):
        columns, table = indices_of(available.columns, names), available.to_numpy()
    else:
        entries = [available] if isinstance(available, str) else list(available)
        is_nested = all(isinstance(x, Iterable) and not isinstance(x, str) for x in entries)
        lists = [list(entry) for entry in entries] if is_nested and entries else [entries]
        if all(isinstance(x, bool | np.bool_) for own in lists for x in own) and any(lists):
            columns, table = np.arange(len(names)), np.array(lists, object)
        else:
            columns = np.arange(len(names))
            table = np.array([np.isin(columns, indices_of(own, names)) for own in lists])
    if (
        table.shape not in ((rows, len(columns)), (1, len(columns)))
        or not np.isin(table, (0, 1)).all()
    ):
        raise InputError(f"available must say true or false for each action, in 1 or {rows:,} rows")
    mask[:, columns] = table
    if not mask.any(1).all():
        raise InputError(f"row {mask.any(1).argmin()} (counting from 0) has no available action")
    return mask
