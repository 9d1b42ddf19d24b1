"""Which column says when each row happened."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.datasets.cells import Categories, Cells, since_1970
from cbjax.words.names import name_parts

_DATE = re.compile(
    r"(?i)\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/]\d\d?[-/]\d\d|\d\d?\.\d\d?\.\d{4}|^\d\d\.\d\d\.\d\d\b"
    r"|^\d{4}-\d\d$|^\d{8}[t ]\d|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W.*\d\d"
    r"|^\d\d?[a-z]{3}\d\d(\d\d)?$|^\d{4}-?[qw]\d\d?$"
)
_STAMPS = {"timestamp", "datetime", "date", "ts", "epoch", "unixtime", "created", "dt"}
_PERSONAL = {
    "dob",
    "birth",
    "birthday",
    "birthdate",
    "born",
    "signup",
    "joined",
    "registered",
    "registration",
    "since",
    "expiry",
    "expires",
}
_FORMATS = (
    "%b-%y",
    "%b %y",
    "%d%b%y",
    "%d%b%Y",
    "%d/%b/%Y:%H:%M:%S %z",
)  # Which pandas does not guess.
_PERIODS = {"time", "t", "day", "week", "month", "year", "hour", "period", "round", "step", "at"}
_FIRST_SECOND, _LAST_SECOND = 9e8, 2.5e9  # 1998 and 2049.
_LONGEST_CYCLE = 60  # A column with more values is no day of the month, and no minute of the hour.
_MOST_MISSING, _ALIKE = 0.05, 0.98


def find_time(
    cells: Cells, names: Sequence[str], given: str | None
) -> tuple[list[str], np.ndarray | None]:
    """The column of time, followed by any that only repeat it; and each row's time.

    Among several, it is one in which the file is sorted, or else the latest.
    """
    found = {name: times for name in names if (times := _if_time(cells, name)) is not None}
    if given is not None:
        found[given] = _named_time(cells, given)
    if not found:
        return [], None
    chosen = given or max(found, key=lambda name: (_is_sorted(found[name]), found[name].mean()))
    ranks = pd.DataFrame(found).rank()
    echoes = [name for name in found if abs(ranks[name].corr(ranks[chosen])) > _ALIKE]
    return list(dict.fromkeys([chosen, *echoes])), found[chosen]


def _named_time(cells: Cells, name: str) -> np.ndarray:
    dates = _dates(cells, name)
    if isinstance(times := cells.read(name) if dates is None else dates, Categories):
        raise InputError(f"the time column {name!r} holds neither dates nor numbers")
    if np.isnan(times).any():
        problem = "is no time. Fill it in, or write it as the other rows do"
        raise cells.table.refusal(name, int(np.isnan(times).argmax()), problem)
    return times


def _if_time(cells: Cells, name: str) -> np.ndarray | None:
    """The column, if it holds dates, timestamps, or a count of periods that is named as one."""
    if name in cells.categorical or name_parts(name) & _PERSONAL:  # Not when the row happened.
        return None
    times, parts = _dates(cells, name), name_parts(name)
    if times is None:
        first = str(cells.table.frame[name].iloc[0])
        if not (
            parts & (_STAMPS | _PERIODS)
            or re.fullmatch(r"\d{10}(\d{3})*(\.\d+)?|(19|20)\d{6}", first)
        ):
            return None
        if isinstance(times := cells.read(name), Categories) or not _counts_time(times, parts):
            return None
    if np.isnan(times).mean() > _MOST_MISSING or np.nanmin(times) == np.nanmax(times):
        return None
    return pd.Series(times).ffill().bfill().to_numpy()


def _counts_time(values: np.ndarray, parts: set[str]) -> bool:
    if not len(values := values[~np.isnan(values)]):
        return False
    is_since_1970 = any(
        _FIRST_SECOND < values.min() / per_second <= values.max() / per_second < _LAST_SECOND
        for per_second in (1, 1e3, 1e6, 1e9)
    )
    if not parts & (_STAMPS | _PERIODS):
        is_a_day = ((values // 100 % 100 <= 12) & (values % 100 <= 31) & (values < 2.1e7)).all()
        return (is_since_1970 or is_a_day) and _is_sorted(values) and "id" not in parts
    is_long = len(np.unique(values)) > _LONGEST_CYCLE and parts in ({"day"}, {"week"})
    return is_since_1970 or is_long or _is_sorted(values) or parts <= _STAMPS


def _is_sorted(values: np.ndarray) -> bool:
    """Up or down, but for a few rows that came late."""
    moves = np.diff(values)
    return len(moves) >= 20 and bool(np.abs(moves).sum() <= 3 * abs(moves.sum()))


def _dates(cells: Cells, name: str) -> np.ndarray | None:
    """Seconds since 1970, with NaN for what is no date; None unless the first cells are dates."""
    if cells.holds_times(name):
        return cells.times(name)
    first = [str(cell) for cell in cells.table.frame[name].dropna().head(20) if str(cell).strip()]
    if 2 * sum(bool(_DATE.search(cell[:40])) and len(cell) < 40 for cell in first) <= len(first):
        return None
    column = cells.categories(name, is_exact=False)
    for formats in ["ISO8601"], _FORMATS, [None, None], ["mixed", "mixed"]:
        readings = [_seconds(column, each, bool(place)) for place, each in enumerate(formats)]
        readings = [x for x in readings if np.isnan(x[column.codes >= 0]).mean() <= _MOST_MISSING]
        if readings:  # If day and month could be either way round, the wrong way jumps about.
            return min(readings, key=lambda x: (np.isnan(x).sum(), np.nansum(np.abs(np.diff(x)))))
    return None


def _seconds(column: Categories, format: str | None, day_first: bool) -> np.ndarray:
    levels = pd.Index(column.levels)
    if levels.str.fullmatch(r"\d{4}-?W\d\d").all():  # An ISO week stands for its Monday.
        levels, format = levels.str.replace("-", "") + "1", "%GW%V%u"
    with warnings.catch_warnings(action="ignore"):  # Of the format that pandas has guessed.
        times = pd.to_datetime(levels, errors="coerce", dayfirst=day_first, utc=True, format=format)
    return np.append(since_1970(pd.Series(times)), np.nan)[column.codes]
