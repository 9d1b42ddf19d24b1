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
from cbjax.datasets.grouping import Outcomes
from cbjax.datasets.limits import MAX_CELLS, require_size
from cbjax.datasets.options import READING, Options, source_options
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.sample import Sample, fit_rows
from cbjax.datasets.sources import reading
from cbjax.datasets.table import Table
from cbjax.datasets.targets import Units, checked_range, read_classes
from cbjax.environments.dataset import Order
from cbjax.logs import propensities
from cbjax.logs.fitting import Inputs
from cbjax.logs.overlap import Overlap, of_estimates, of_stated
from cbjax.policy.stepping import shared
from cbjax.words.amounts import counted, listing
from cbjax.words.names import name_parts

OPTIONS = ("value_range", "drop", "categorical", "unit", "time", "order", *READING)
"""The options of a dataset that apply to a log."""

_COSTS = {"cost", "costs", "loss", "losses", "regret", "error", "errors", "penalty", "expense"}
_COSTS |= {"expenses", "latency", "delay", "churn", "churned", "complaints", "failed", "failure"}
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
    """(n,), as they were logged. Losses are negated."""
    propensities: np.ndarray = dataclasses.field(repr=False)
    """(n,): the probability that each row's action had."""
    action_names: tuple[str, ...] = dataclasses.field(repr=False)
    """The actions that were taken at least once."""
    _table: Table = dataclasses.field(repr=False)
    _preparation: Preparation = dataclasses.field(repr=False)
    _origin: Literal["logged", "declared", "estimated"] = dataclasses.field(repr=False)
    _untaken: tuple[str, ...] = dataclasses.field(repr=False)
    _order: Order = dataclasses.field(repr=False)
    _outcome: str = dataclasses.field(repr=False)
    """The name of the column of rewards or losses."""
    _is_loss: bool = dataclasses.field(repr=False)
    _sample: Sample = dataclasses.field(repr=False)
    _overlap: Overlap = dataclasses.field(repr=False)


def outcomes_of(log: Log) -> np.ndarray:
    """The rewards or the losses, as the file has them."""
    return -log.rewards if log._is_loss else log.rewards


def units_of(log: Log) -> Units:
    """The range that the outcomes span, which is what a learner is shown as [0, 1]."""
    low, high = float(outcomes_of(log).min()), float(outcomes_of(log).max())
    high = high if high > low else low + max(1.0, abs(low))
    return Units("losses" if log._is_loss else "rewards", low, high)


def losses_of(log: Log) -> np.ndarray:
    """What a learner is shown."""
    return units_of(log).to_loss(outcomes_of(log))


def contexts_of(log: Log, rows: Any = slice(None)) -> Shared:
    """The contexts of these rows, stacked."""
    return shared(log.features[rows], len(log.action_names))


def open_rows(log: Log) -> np.ndarray:
    """The rows in which every action had a chance. Only those can be replayed."""
    return np.flatnonzero(log._overlap.available.all(1))


def expected_rounds(log: Log) -> float:
    """How many rounds a replay keeps: the rows times the least propensity."""
    chances = log.propensities[open_rows(log)]
    return len(chances) * float(chances.min(initial=1))


def problem_of(log: Log, horizon: float) -> Problem:
    """What a learner is told before it meets the log."""
    return Problem(horizon=horizon, context=contexts_of(log, 0), iid=log._order == "shuffled")


def load(
    source: str | Path | pd.DataFrame,
    *,
    action: str | int,
    reward: str | int | None = None,
    loss: str | int | None = None,
    more_is_better: bool = False,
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
        loss: In its place, a column of which less is better.
        more_is_better: Confirms that a reward is one, though it is named like a cost.
        propensity: The column of the probability that each action had.
        fixed_propensities: In its place, each action's probability by name, or "uniform".
        estimate_propensities: In its place, whether to estimate them from the features.
        options: `unit`, `time`, `drop`, `categorical`, `order`, `value_range`, and how to read a
            file, as for `datasets.load`. The range is only checked.
    """
    require_known("option for a log", options, OPTIONS)
    if (propensity is not None) + (fixed_propensities is not None) + estimate_propensities != 1:
        raise InputError(
            "give exactly one of propensity, fixed_propensities and estimate_propensities"
        )
    if (reward is None) == (loss is None):
        raise InputError("give either reward, of which more is better, or loss, of which less is")
    if reward is not None and not more_is_better and name_parts(str(reward)) & _COSTS:
        raise InputError(
            f"the reward {reward!r} is named like a cost. Is less of it better? Then give it as "
            "the loss (--loss). If more is better, say so (--more-is-better)"
        )
    if isinstance(source, pd.DataFrame):
        file, opened = Options(**options), contextlib.nullcontext((Table(source), "frame"))
    elif isinstance(source, str | Path):
        opened = reading(file := Options(**source_options(str(source)), **options))
    else:
        raise InputError(f"a log is a DataFrame or a file's path, got {type(source).__name__}")
    with opened as (table, name):
        named = action, loss if reward is None else reward, propensity
        return _prepare(table, name, file, named, fixed_propensities, reward is None)


def _prepare(
    table: Table, source: str, options: Options, named: Any, fixed: Any, is_loss: bool
) -> Log:
    rows, columns = table.frame.shape
    require_size(rows, columns)
    if rows < 2:
        raise InputError(f"found {counted(rows, 'row')} of data, and at least 2 are needed")
    taken = [table.find(name) for name in named if name is not None]
    if len(set(taken)) < len(taken):
        raise InputError("the action, the reward and the propensity each need their own column")
    cells = Cells(table, options.categorical)
    rewards = _rewards(cells, taken[1], options.value_range)
    actions, names = read_classes(cells, taken[0], "action")
    if rows * len(names) > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {len(names):,} actions pass the limit of {MAX_CELLS:,}. Keep a "
            "sample of the rows"
        )
    chances, untaken = None, ()
    if len(taken) == 3:
        chances, kind, how = (
            propensities.read(cells, taken[2]),
            "logged",
            f"propensity column {taken[2]!r}",
        )
    elif fixed is not None:
        chances, untaken = propensities.declared(fixed, actions, names)
        kind, how = "declared", "propensities as declared"
    fitted = fit_rows(cells, taken, options, Outcomes(actions, chances), rewards)
    inputs = Inputs.of(fitted.features, fitted.preparation.sources, fitted.sample)
    if chances is None:
        every, method = propensities.estimated(inputs, actions)
        chances, kind, how = (
            every[np.arange(rows), actions],
            "estimated",
            f"propensities estimated by {method}",
        )
        overlap = of_estimates(inputs, actions, every)
    else:
        overlap = of_stated(inputs, actions, chances)
    noun = "loss" if is_loss else "reward"
    lines = [
        f"{source}: {rows:,} rows{', replayed in file order' if options.order == 'file' else ''}",
        f"action column {taken[0]!r}, {len(names)} actions: {listing(names)}",
        f"{noun} column {taken[1]!r}, from {rewards.min():g} to {rewards.max():g}",
        f"{how}, from {chances.min():.3g} to {chances.max():.3g}",
    ]
    return Log(
        description="\n  ".join([*lines, *fitted.lines, *table.notes]),
        features=fitted.features,
        actions=actions,
        rewards=0 - rewards if is_loss else rewards,
        propensities=chances,
        action_names=tuple(names),
        _table=table,
        _preparation=fitted.preparation,
        _origin=kind,
        _untaken=untaken,
        _order=options.order,
        _outcome=taken[1],
        _is_loss=is_loss,
        _sample=fitted.sample,
        _overlap=overlap,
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
