"""Data that is already in memory: DataFrames, and dense or sparse arrays."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from cbjax.core import InputError
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.options import Options
from cbjax.datasets.prepare import prepare
from cbjax.datasets.table import Layout, Table, as_frame
from cbjax.datasets.targets import checked_range
from cbjax.environments.dataset import Order


def from_frame(
    frame: pd.DataFrame,
    *,
    label: str | int | None = None,
    losses: Sequence[str] = (),
    rewards: Sequence[str] = (),
    value_range: Sequence[float] | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    order: Order = "shuffled",
    event: str | int | None = None,
    action: str | int | None = None,
    reward: str | int | None = None,
    loss: str | int | None = None,
    cost: str | int | None = None,
    cost_weight: float | None = None,
    unit: str | int | None = None,
    time: str | int | None = None,
) -> Loaded:
    """A DataFrame as an environment. The options are those of `DatasetFile`."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"from_frame takes a pandas DataFrame, got {type(frame).__name__}")
    lists = {"losses": losses, "rewards": rewards, "drop": drop, "categorical": categorical}
    names = {"label": label, "event": event, "action": action}
    names |= {"reward": reward, "loss": loss, "cost": cost, "unit": unit, "time": time}
    columns = {key: str(name) for key, name in names.items() if name is not None}
    options = _options(value_range, lists, order=order, cost_weight=cost_weight, **columns)
    return prepare(Table(frame), "frame", options)


def from_arrays(
    features: Any,
    labels: Any = None,
    *,
    losses: Any = None,
    rewards: Any = None,
    value_range: Sequence[float] | None = None,
    order: Order = "shuffled",
) -> Loaded:
    """Features (n, d) with either labels (n,) of any type, or losses or rewards (n, K)."""
    given = [target for target in (labels, losses, rewards) if target is not None]
    if len(given) != 1:
        raise InputError("give exactly one of labels, losses and rewards")
    frame = as_frame(features, "features")
    targets = as_frame(given[0], "labels, losses or rewards")
    if len(targets) != len(frame):
        raise InputError(f"features has {len(frame):,} rows, and its targets {len(targets):,}")
    if labels is not None and targets.shape[1] != 1:
        raise InputError(f"labels must be one class a row, got shape {targets.shape}")
    names = ["label"] if labels is not None else [f"action {a}" for a in range(targets.shape[1])]
    table = Table(pd.concat([frame, targets.set_axis(names, axis="columns")], axis="columns"))
    if not isinstance(features, pd.DataFrame):
        table.layout = Layout(positions=tuple(table.frame.columns[: frame.shape[1]]))
    lists = {} if labels is not None else {"losses" if rewards is None else "rewards": names}
    return prepare(table, "arrays", _options(value_range, lists, order=order))


def _options(value_range: Any, lists: dict[str, Any], **options: Any) -> Options:
    """The options, from any kind of sequence: a frame's `columns`, say."""
    options |= {
        key: names if isinstance(names, str) else tuple(names) for key, names in lists.items()
    }
    pair = None if value_range is None else checked_range(value_range)
    return Options(value_range=pair, **options)
