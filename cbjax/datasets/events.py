"""From a table of one row for each event and candidate, to each event's offers."""

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.datasets.cells import Categories, Cells
from cbjax.datasets.limits import MAX_CELLS, MAX_NAMED_ACTIONS
from cbjax.datasets.targets import read_classes
from cbjax.words.amounts import counted


def read_offers(
    cells: Cells, event: str, action: str | None, outcome: str
) -> tuple[np.ndarray, list[str]]:
    """The row of each event's each action, or −1; and the actions' names.

    Events keep the order of their first rows. With no names, an event's k-th row is action k.
    """
    table, events = cells.table, cells.categories(event, is_exact=True)
    if (events.codes < 0).any():
        problem = "names no event. Write the event in each of its rows"
        raise table.refusal(event, int(events.codes.argmin()), problem)
    _require_candidates(cells, event, events, action or outcome)
    if action is None:
        places = pd.Series(events.codes).groupby(events.codes).cumcount().to_numpy()
        names = [f"candidate {place + 1}" for place in range(places.max() + 1)]
    else:
        places, names = read_classes(cells, action, "action", MAX_NAMED_ACTIONS)
    _require_size(event, action, len(events.levels), len(names))

    offers = np.full((len(events.levels), len(names)), -1, np.int32)
    if (repeated := pd.Series(events.codes * len(names) + places).duplicated()).any():
        row = int(repeated.argmax())
        first = int(((events.codes == events.codes[row]) & (places == places[row])).argmax())
        raise table.refusal(
            str(action),
            row,
            f"is listed twice for the event {events.levels[events.codes[row]][:60]!r}, first in "
            f"{table.row(first)}. Remove one of the two rows",
        )
    offers[events.codes, places] = np.arange(len(places))
    if ((offers >= 0).sum(1) == 1).all():
        raise InputError(
            f"every event in column {event!r} has one row, so there is nothing to choose. Name the "
            "column that an event's candidates share"
        )
    return offers, names


def _require_candidates(cells: Cells, event: str, events: Categories, column: str) -> None:
    """An outer join leaves an event with no candidate as a row of blanks."""
    is_filled = cells.categories(column, is_exact=cells.is_declared(column)).codes >= 0
    is_empty = np.bincount(events.codes, is_filled)[events.codes] == 0
    if is_empty.any():
        problem = f"is an event with no candidate: {column!r} is missing. Add one, or remove it"
        raise cells.table.refusal(event, int(is_empty.argmax()), problem)


def _require_size(event: str, action: str | None, events: int, actions: int) -> None:
    if actions > MAX_NAMED_ACTIONS or events * actions > MAX_CELLS:
        cure = f"Is {event!r} the event?" if action is None else f"List {action!r} in drop instead"
        raise InputError(
            f"{counted(events, 'event')} of up to {actions:,} candidates pass the limits of "
            f"{MAX_NAMED_ACTIONS:,} actions and {MAX_CELLS:,} events × actions. {cure}"
        )


def event_columns(features: np.ndarray, offers: np.ndarray) -> tuple[int, ...]:
    """The features, except the intercept, that never differ within an event."""
    events, places = np.nonzero(offers >= 0)
    rows, others = offers[events, places], offers.max(1)[events]
    columns = enumerate(features.T[:-1])
    return tuple(index for index, column in columns if (column[rows] == column[others]).all())
