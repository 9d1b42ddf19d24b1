"""What the learner is judged on: a column of classes, or columns of losses or rewards."""

import dataclasses
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from cbjax.core import InputError
from cbjax.datasets.cells import Categories, Cells
from cbjax.datasets.limits import MAX_ACTIONS, MAX_NAMED_ACTIONS
from cbjax.words.amounts import counted, listing

_FEW_CLASSES = 10
_MANY_NUMERIC_CLASSES = 20


@dataclasses.dataclass(frozen=True)
class Units:
    """What the user's outcomes are. A label counts as a reward: 1 if it is played, and else 0."""

    kind: Literal["labels", "losses", "rewards"] = "labels"
    low: float = 0.0
    high: float = 1.0

    def to_loss(self, value: Any) -> Any:
        """An outcome, or an array of them, as a loss in [0, 1]."""
        gap = value - self.low if self.kind == "losses" else self.high - value
        return gap / (self.high - self.low)

    def from_loss(self, loss: Any) -> Any:
        """A loss in [0, 1], or a mean of them, in the user's units. For labels, the accuracy."""
        gap = loss * (self.high - self.low)
        return self.low + gap if self.kind == "losses" else self.high - gap


def read_classes(
    cells: Cells, name: str, noun: str = "label", most: int = MAX_ACTIONS
) -> tuple[np.ndarray, list[str]]:
    """Each row's class, and the classes' names in sorted order. Messages call a class `noun`."""
    column, written = cells.read(name), cells.categories(name, is_exact=True)
    missing = column.codes < 0 if isinstance(column, Categories) else np.isnan(column)
    if missing.any():
        raise cells.table.refusal(
            name,
            int(missing.argmax()),
            f"is a missing {noun} ({counted(int(missing.sum()), 'row')} in all). Fill in or remove "
            f"those rows, or name another {noun} column; if a word such as NA is a class, list "
            "the column in categorical",
        )
    firsts = np.unique(written.codes, return_index=True)[1]
    is_numeric = not (
        isinstance(column, Categories) or cells.holds_times(name) or name in cells.amounts
    )
    if isinstance(column, np.ndarray) and is_numeric:
        # Only a plus sign and ".0" never tell two classes apart: 3.1 and 3.10 may be versions.
        spellings = [re.sub(r"^\+|^-(?=0\.?0*$)|[.,]0{,2}$", "", level) for level in written.levels]
        values = zip(spellings, column[firsts].tolist(), strict=True)
        keys = likenesses = [_exactly(spelling, value) for spelling, value in values]
    else:
        keys = spellings = written.levels
        likenesses = keys if cells.is_declared(name) else map(_likeness, keys)
        if all(re.fullmatch(r"\d{1,99}", key) for key in keys):
            keys = [(int(key), place) for place, key in enumerate(keys)]

    places = {key: place for place, key in enumerate(sorted(set(keys)))}
    labels = np.array([places[key] for key in keys], np.int32)[written.codes]
    if is_numeric:
        classes = [str(key) if isinstance(key, int) else f"{key:.15g}" for key in places]
        classes = classes if len(set(classes)) == len(classes) else list(map(str, places))
    else:
        classes = [level for _, level in sorted(zip(keys, written.levels, strict=True))]
    is_fractional = is_numeric and any(isinstance(key, float) for key in places)
    most = MAX_NAMED_ACTIONS if name in cells.categorical else most
    _require_classes(cells, name, noun, labels, classes, is_fractional, most)
    _refuse_respelling(cells, name, firsts, written.levels, zip(likenesses, spellings, strict=True))
    if is_numeric and len(classes) > _MANY_NUMERIC_CLASSES and noun == "label":
        cells.table.notes.append(
            "the label is a number with many values: each is a class, and a near miss is a miss"
        )
    if rare := [classes[i] for i in np.flatnonzero(np.bincount(labels) == 1)]:
        cells.table.notes.append(f"classes with a single row: {listing(rare)}")
    return labels, classes


def _exactly(spelling: str, value: float) -> int | float:
    """A whole number with all its digits, which a float may lack."""
    if abs(value) >= 2**53:
        return int(spelling) if re.fullmatch(r"-?\d+", spelling) else value
    return int(value) if value == int(value) else value


def _likeness(level: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", level).casefold().split()).rstrip(".")


def _refuse_respelling(
    cells: Cells, name: str, rows: np.ndarray, levels: list[str], spelt: Iterable[tuple[Any, str]]
) -> None:
    seen: dict[Any, tuple[str, str]] = {}
    for row, level, (likeness, spelling) in zip(rows, levels, spelt, strict=True):
        first_spelling, first = seen.setdefault(likeness, (spelling, level))
        if first_spelling != spelling:
            raise cells.table.refusal(
                name,
                int(row),
                f"differs from the label {first!r} only in how it is written. Spell them alike; "
                "if they are two classes, list the column in categorical",
            )


def _require_classes(
    cells: Cells,
    name: str,
    noun: str,
    labels: np.ndarray,
    classes: list[str],
    is_fractional: bool,
    most: int,
) -> None:
    rows, count = len(labels), int(labels.max()) + 1
    found = f"the {noun} column {name!r} has {count:,} different values in {rows:,} rows"
    cure = f"Name the column of classes as the {noun}"
    if count == 1:
        raise InputError(
            f"the {noun} column {name!r} has one class, {classes[0]!r}: nothing to choose. {cure}"
        )
    if count > most:
        if most < MAX_NAMED_ACTIONS:
            cure += "; if each is a class, list the column in categorical"
        raise InputError(
            f"{found}, like an id or a measurement; the limit is {most:,} classes. {cure}"
        )
    is_many = count > _FEW_CLASSES and (is_fractional or 2 * count > rows)
    if (is_many or count == rows > 3) and name not in cells.categorical:
        raise InputError(
            f"{found}, like an id or a measurement. {cure}, or group the values into classes; "
            "if each is a class, list the column in categorical"
        )


def read_losses(cells: Cells, names: Sequence[str], units: Units) -> np.ndarray:
    """One column for each action, mapped from the declared range to losses in [0, 1]."""
    if not 2 <= len(set(names)) == len(names):
        raise InputError("name 2 or more different columns, one for each action")
    return np.column_stack([read_outcomes(cells, name, units) for name in names])


def read_outcomes(cells: Cells, name: str, units: Units) -> np.ndarray:
    """One column, mapped from the declared range to losses in [0, 1]."""
    values = cells.numbers(name)
    if np.isnan(values).any():
        problem = "is missing. Every action needs a value in every row: fill in or remove it"
        raise cells.table.refusal(name, int(np.isnan(values).argmax()), problem)
    if (outside := (values < units.low) | (values > units.high)).any():
        problem = f"is outside [{units.low:g}, {units.high:g}]. Set value_range to the true one"
        raise cells.table.refusal(name, int(outside.argmax()), problem)
    return units.to_loss(values).astype(np.float32)


def spanned(cells: Cells, names: Sequence[str], units: Units) -> Units:
    """The units from the least to the greatest outcome in these columns, if those differ."""
    ends = [(np.nanmin(values), np.nanmax(values)) for values in map(cells.numbers, names)]
    low, high = float(np.min(ends)), float(np.max(ends))
    return Units(units.kind, low, high) if low < high else units


def checked_range(pair: Sequence[float] | None) -> tuple[float, float]:
    """The lowest and highest outcome that `value_range` declares."""
    if pair is None:
        return 0.0, 1.0
    is_pair = np.shape(pair) == (2,) and all(isinstance(end, numbers.Real) for end in pair)
    if not (is_pair and 0 < pair[1] - pair[0] < np.inf):
        raise InputError(f"value_range must be two finite numbers, low then high, got {pair!r}")
    return float(pair[0]), float(pair[1])
