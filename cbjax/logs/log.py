"""A log of decisions, and reading one from a file or a frame."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbjax.core import InputError, Problem, Shared
from cbjax.core.errors import require_known
from cbjax.datasets.cells import Cells
from cbjax.datasets.features import fit_features
from cbjax.datasets.limits import MAX_CELLS, require_size
from cbjax.datasets.options import READING, Options, source_options
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.sources import reading
from cbjax.datasets.table import Table
from cbjax.datasets.targets import Units, checked_range, read_classes
from cbjax.environments.dataset import Order
from cbjax.logs import propensities
from cbjax.policy.stepping import shared
from cbjax.words.amounts import counted, listing

OPTIONS = ("value_range", "drop", "categorical", "order", *READING)
"""The options of a dataset that apply to a log."""

_LARGEST = 1e30  # Fourth powers of reward/propensity must stay finite.


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Log:
    """Rows of a context, the action that was taken, its reward and its propensity."""

    description: str
    """How it was read."""
    features: np.ndarray = dataclasses.field(repr=False)
    """(n, d), prepared as those of a dataset are."""
    actions: np.ndarray = dataclasses.field(repr=False)
    """(n,) indices into `action_names`."""
    rewards: np.ndarray = dataclasses.field(repr=False)
    """(n,), as they were logged."""
    propensities: np.ndarray = dataclasses.field(repr=False)
    """(n,): the probability that each row's action had."""
    action_names: tuple[str, ...] = dataclasses.field(repr=False)
    """The actions that were taken at least once."""
    _table: Table = dataclasses.field(repr=False)
    _preparation: Preparation = dataclasses.field(repr=False)
    _origin: Literal["logged", "declared", "estimated"] = dataclasses.field(repr=False)
    _untaken: tuple[str, ...] = dataclasses.field(repr=False)
    _order: Order = dataclasses.field(repr=False)


def units_of(log: Log) -> Units:
    """The range that the rewards span, which is what a learner is shown as [0, 1]."""
    low, high = float(log.rewards.min()), float(log.rewards.max())
    return Units("rewards", low, high if high > low else low + max(1.0, abs(low)))


def contexts_of(log: Log, rows: Any = slice(None)) -> Shared:
    """The contexts of these rows, stacked."""
    return shared(log.features[rows], len(log.action_names))


def expected_rounds(log: Log) -> float:
    """How many rounds a replay keeps: the rows times the least propensity."""
    return len(log.rewards) * float(log.propensities.min())


def problem_of(log: Log, horizon: float) -> Problem:
    """What a learner is told before it meets the log."""
    return Problem(horizon=horizon, context=contexts_of(log, 0), iid=log._order == "shuffled")


def load(
    source: str | Path | pd.DataFrame,
    *,
    action: str | int,
    reward: str | int,
    propensity: str | int | None = None,
    fixed_propensities: Mapping[Any, float] | Literal["uniform"] | None = None,
    estimate_propensities: bool = False,
    **options: Any,
) -> Log:
    """Read a log. Every column but those named is a feature, unless it is in `drop`.

    Args:
        source: A DataFrame, a file of any format that `datasets.load` reads, or "openml:ID".
        action: The column of the actions taken.
        reward: The column of their rewards: any numbers, of which more is better.
        propensity: The column of the probability that each action had.
        fixed_propensities: In its place, each action's probability by name, or "uniform".
        estimate_propensities: In its place, whether to estimate them from the features.
        options: `drop`, `categorical`, `order`, `value_range`, and how to read a file, as for
            `datasets.load`. The range is only checked.
    """
    require_known("option for a log", options, OPTIONS)
    if (propensity is not None) + (fixed_propensities is not None) + estimate_propensities != 1:
        raise InputError(
            "give exactly one of propensity, fixed_propensities and estimate_propensities"
        )
    if isinstance(source, pd.DataFrame):
        file, opened = Options(**options), contextlib.nullcontext((Table(source), "frame"))
    elif isinstance(source, str | Path):
        opened = reading(file := Options(**source_options(str(source)), **options))
    else:
        raise InputError(f"a log is a DataFrame or a file's path, got {type(source).__name__}")
    with opened as (table, name):
        return _prepare(table, name, file, (action, reward, propensity), fixed_propensities)


def _prepare(table: Table, source: str, options: Options, named: Any, fixed: Any) -> Log:
    rows, columns = table.frame.shape
    require_size(rows, columns)
    if rows < 2:
        raise InputError(f"found {counted(rows, 'row')} of data, and at least 2 are needed")
    taken = [table.find(name) for name in named if name is not None]
    if len(set(taken)) < len(taken):
        raise InputError("the action, the reward and the propensity each need their own column")
    dropped, cells = table.find_all(options.drop), Cells(table, options.categorical)
    rewards = _rewards(cells, taken[1], options.value_range)
    actions, names = read_classes(cells, taken[0], "action")
    if rows * len(names) > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {len(names):,} actions pass the limit of {MAX_CELLS:,}. Keep a "
            "sample of the rows"
        )
    chances = propensities.read(cells, taken[2]) if len(taken) == 3 else None
    preparation, features, origin = fit_features(cells, taken, dropped)

    untaken: tuple[str, ...] = ()
    if chances is not None:
        kind, how = "logged", f"propensity column {taken[2]!r}"
    elif fixed is not None:
        chances, untaken = propensities.declared(fixed, actions, names)
        kind, how = "declared", "propensities as declared"
    else:
        chances, method = propensities.estimated(features, actions)
        kind, how = "estimated", f"propensities estimated by {method}"
    lines = [
        f"{source}: {rows:,} rows" + ", replayed in file order" * (options.order == "file"),
        f"action column {taken[0]!r}, {len(names)} actions: {listing(names)}",
        f"reward column {taken[1]!r}, from {rewards.min():g} to {rewards.max():g}",
        f"{how}, from {chances.min():.3g} to {chances.max():.3g}",
    ]
    return Log(
        description="\n  ".join([*lines, origin, *table.notes]),
        features=features,
        actions=actions,
        rewards=rewards,
        propensities=chances,
        action_names=tuple(names),
        _table=table,
        _preparation=preparation,
        _origin=kind,
        _untaken=untaken,
        _order=options.order,
    )


def _rewards(cells: Cells, name: str, value_range: Any) -> np.ndarray:
    rewards = cells.numbers(name)
    if (missing := np.isnan(rewards)).any():
        count = counted(int(missing.sum()), "row")
        problem = f"is a missing reward ({count} in all). Write 0 if nothing was earned"
        raise cells.table.refusal(name, int(missing.argmax()), problem)
    low, high = (-_LARGEST, _LARGEST) if value_range is None else checked_range(value_range)
    low, high = max(low, -_LARGEST), min(high, _LARGEST)
    if (outside := (rewards < low) | (rewards > high)).any():
        problem = f"is outside [{low:g}, {high:g}]. Correct it"
        raise cells.table.refusal(name, int(outside.argmax()), problem)
    return rewards
