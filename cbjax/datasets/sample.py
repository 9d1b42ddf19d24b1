"""A file's rows as evidence: their features, which of them belong together, and their time."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.core.checksums import row_keys
from cbjax.datasets import grouping
from cbjax.datasets.cells import Cells
from cbjax.datasets.features import fit_features
from cbjax.datasets.grouping import Outcomes
from cbjax.datasets.options import Options
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.times import find_time

_STAGES = 0.4, 0.55, 0.7, 0.85
_FEWEST_RUNS = 5  # For each action or label. With fewer, the file has been sorted.


def own_rng(seed: int = 0) -> np.random.Generator:
    """A stream that no experiment has used. `default_rng(0)` may have assigned the very actions."""
    return np.random.default_rng([seed, *b"cbjax"])


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """Rows of different units are independent."""

    units: np.ndarray
    """(n,): each row's unit, counting from 0."""
    places: np.ndarray | None
    """(n,): the share of the rows that came before each, if their time is known."""
    unit: str
    time: str
    """What the two are, in words."""

    @classmethod
    def plain(cls, rows: int) -> "Sample":
        """Independent rows, in no order."""
        return cls(np.arange(rows), None, "each row", "unknown")

    @property
    def count(self) -> int:
        """Of units."""
        return int(self.units.max()) + 1

    def lots(self, in_file_order: bool = False) -> np.ndarray:
        """A number in [0, 1) for each row, which a unit's rows share. A split is a cut of these."""
        firsts = np.unique(self.units, return_index=True)[1]
        shuffled = own_rng().permutation(self.count)
        ranks = np.argsort(np.argsort(firsts)) if in_file_order else shuffled
        return ranks[self.units] / self.count

    def stages(self, in_file_order: bool) -> list[np.ndarray]:
        """The rows in parts, each to be valued by what has been learned from those before it.

        Unlike folds that each learn from all the others, such parts have uncorrelated errors.
        """
        parts = np.searchsorted(_STAGES, self.lots(in_file_order), "right")
        rows = np.arange(len(parts))
        rows = rows if in_file_order else own_rng(1).permutation(rows)
        return [rows[parts[rows] == part] for part in np.unique(parts)]


class Fitted(NamedTuple):
    """What `fit_rows` gives."""

    preparation: Preparation
    features: np.ndarray
    sample: Sample
    lines: list[str]
    """For the description."""


def fit_rows(
    cells: Cells,
    targets: Sequence[str],
    options: Options,
    outcomes: Outcomes,
    rewards: np.ndarray | None = None,
) -> Fitted:
    """Find the unit and the time, and fit the other columns as features. A log has `rewards`."""
    table, is_log = cells.table, rewards is not None
    dropped, others = table.find_all(options.drop), table.others(targets)
    unit, has_unit = _named(cells, options.unit, targets)
    time, has_time = _named(cells, options.time, targets)
    columns, times = find_time(cells, others, time) if has_time else ([], None)
    if has_unit and unit is None:  # A dropped id still says which rows belong together.
        unit = grouping.repeating_id(cells, [name for name in others if name not in columns])
    aside = dict.fromkeys(columns, "time") | ({} if unit is None else {unit: "the unit"})
    preparation, features, origin = fit_features(cells, targets, dropped, aside)

    order, when = _order(times, columns, outcomes, rewards) if has_time else (None, "none")
    units, what = np.arange(len(features)), "each row"
    if unit is not None:
        units, what = grouping.codes_of(cells, unit), f"column {unit!r}"
    if has_unit and options.unit is None:
        is_assigned = grouping.is_stuck(units, np.arange(len(units)), outcomes)
        usable = [name for name in others if name not in dropped]
        if (
            is_log
            and not is_assigned
            and (unit := grouping.assigning_column(cells, usable, outcomes))
        ):
            units, what = grouping.codes_of(cells, unit), f"column {unit!r}, which keeps its action"
        contexts = row_keys(features)
        rows = row_keys(features, outcomes.codes, outcomes.codes if rewards is None else rewards)
        if (copies := grouping.copies(contexts, rows, units, outcomes, is_log)) is not None:
            units, what = grouping.merged(units, copies), f"{what} with its copies"
        is_ungrouped = units.max() + 1 == len(units)
        if (
            is_log
            and is_ungrouped
            and order is not None
            and (runs := grouping.runs(outcomes, order)) is not None
        ):
            units, what = runs, "each run of one action"
    sample = Sample(units, None if order is None else _places(order, times), what, when)
    lines = [origin, f"unit: {what}, {sample.count:,} in all; time: {when}"]
    return Fitted(preparation, features, sample, lines)


def _named(
    cells: Cells, option: str | int | None, targets: Sequence[str]
) -> tuple[str | None, bool]:
    """The column that an option names, and whether there may be one at all."""
    if option is None:
        return None, True
    if str(option).lower() == "none" and "none" not in map(str.lower, cells.table.frame):
        return None, False
    if (name := cells.table.find(option)) in targets:
        raise InputError(f"{name!r} cannot be the unit or the time: it is an outcome or an action")
    return name, True


def _order(
    times: np.ndarray | None, columns: list[str], outcomes: Outcomes, rewards: np.ndarray | None
) -> tuple[np.ndarray | None, str]:
    """The rows from the earliest, and what tells that. A file sorted by outcome has no order."""
    codes = outcomes.codes
    if times is not None:  # Rows of one day are in no order, however the file has them.
        ties = own_rng().random(len(times))
        return np.lexsort((ties, times)), f"column {columns[0]!r}"
    # Where the propensities are unknown, one action and then another is a change over time.
    may_be_sorted = rewards is None or outcomes.chances is not None
    has_few_runs = np.count_nonzero(np.diff(codes)) < min(
        _FEWEST_RUNS * (codes.max() + 1), len(codes) / 10
    )
    is_by_reward = rewards is not None and len(set(np.sign(np.diff(rewards))) - {0}) == 1
    if (may_be_sorted and has_few_runs) or is_by_reward:
        return None, "unknown, since the file is sorted"
    return np.arange(len(codes)), "the file's order"


def _places(order: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    ranks = np.argsort(order) if times is None else pd.Series(times).rank().to_numpy() - 1
    return ranks / len(order)
