"""From a table of cells to an environment, with an account of what was done."""

import dataclasses

import numpy as np

from cbjax.core import InputError
from cbjax.datasets.candidates import prepare_candidates
from cbjax.datasets.cells import Cells
from cbjax.datasets.features import fit_features
from cbjax.datasets.limits import require_size
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.options import CANDIDATES, Options
from cbjax.datasets.table import Table
from cbjax.datasets.targets import Units, checked_range, read_classes, read_losses, spanned
from cbjax.environments.dataset import Dataset, LossTable
from cbjax.words.amounts import counted, listing

_LABEL_NAMES = ("label", "class", "target")


def prepare(table: Table, source: str, options: Options) -> Loaded:
    """Split the columns into targets and features, and encode both."""
    rows, columns = table.frame.shape
    require_size(rows, columns)
    if rows < 2:
        raise InputError(f"found {counted(rows, 'row')} of data, and at least 2 are needed")
    if any(getattr(options, name) is not None for name in CANDIDATES):
        return prepare_candidates(table, source, options)
    label, order = options.label, options.order
    actions = table.find_all(options.losses) + table.find_all(options.rewards)
    if (label is not None) + bool(options.losses) + bool(options.rewards) > 1:
        raise InputError("give only one of label, losses and rewards")
    if options.value_range is not None and not actions:
        raise InputError("value_range describes losses or rewards: name their columns too")
    dropped, cells = table.find_all(options.drop), Cells(table, options.categorical)

    if actions:
        units = Units(
            "losses" if options.losses else "rewards", *checked_range(options.value_range)
        )
        losses = read_losses(cells, actions, units)
        preparation, features, origin = fit_features(cells, actions, dropped)
        env = LossTable(features=features, losses=losses, order=order)
        target = (
            f"{len(actions)} actions, with {units.kind} in [{units.low:g}, {units.high:g}] "
            f"mapped to losses in [0, 1]: {listing(actions)}"
        )
    else:
        units, names = Units(), table.others(dropped)
        if len(names) <= 1:
            raise InputError("no column is left for the features. Add one, or drop fewer")
        column = table.find(label) if label is not None else table.label or names[-1]
        labels, actions = read_classes(cells, column)
        preparation, features, origin = fit_features(cells, [column], dropped)
        env = Dataset(features=features, labels=labels, num_actions=len(actions), order=order)
        by_default = " (the last)" if label is None and table.label is None else ""
        likelier = [name for name in names if name.casefold() in _LABEL_NAMES]
        if by_default and likelier and column not in likelier:
            table.notes.append(f"{likelier[0]!r} is read as a feature: if it is the label, name it")
        if order == "file" and np.count_nonzero(np.diff(labels)) < len(actions) < rows / 2:
            table.notes.append("the rows are sorted by label, so repeating the last one wins")
        target = (
            f"label column {column!r}{by_default}, {len(actions)} classes: {listing(actions)}; "
            f"the largest has {np.bincount(labels).max() / rows:.1%} of the rows"
        )
    heading = f"{source}: {rows:,} rows" + ", played in file order" * (order == "file")
    loaded = Loaded(
        env=env,
        description="\n  ".join([heading, target, origin, *table.notes]),
        action_names=tuple(actions),
        feature_names=preparation.feature_names,
        preparation=preparation,
        units=units,
    )
    if isinstance(env, LossTable) and (span := spanned(cells, actions, units)) != units:
        env = env.replace(losses=read_losses(cells, actions, span))
        return dataclasses.replace(
            loaded, _rescaled=dataclasses.replace(loaded, env=env, units=span)
        )
    return loaded
