"""From a table of cells to an environment, with an account of what was done."""

import dataclasses

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.core.checksums import row_keys
from cbjax.datasets.candidates import prepare_candidates
from cbjax.datasets.cells import Cells
from cbjax.datasets.grouping import Outcomes
from cbjax.datasets.limits import require_size
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.options import CANDIDATES, Options
from cbjax.datasets.sample import fit_rows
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
    cells = Cells(table, options.categorical)

    if actions:
        units = Units(
            "losses" if options.losses else "rewards", *checked_range(options.value_range)
        )
        losses = read_losses(cells, actions, units)
        fitted = fit_rows(cells, actions, options, Outcomes(pd.factorize(row_keys(losses))[0]))
        env = LossTable(features=fitted.features, losses=losses, order=order)
        target = (
            f"{len(actions)} actions, with {units.kind} in [{units.low:g}, {units.high:g}] "
            f"mapped to losses in [0, 1]: {listing(actions)}"
        )
    else:
        units, names = Units(), table.others(table.find_all(options.drop))
        if len(names) <= 1:
            raise InputError("no column is left for the features. Add one, or drop fewer")
        column = table.find(label) if label is not None else table.label or names[-1]
        labels, actions = read_classes(cells, column)
        fitted = fit_rows(cells, [column], options, Outcomes(labels))
        env = Dataset(
            features=fitted.features, labels=labels, num_actions=len(actions), order=order
        )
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
    heading = f"{source}: {rows:,} rows{', played in file order' if order == 'file' else ''}"
    loaded = Loaded(
        env=env,
        description="\n  ".join([heading, target, *fitted.lines, *table.notes]),
        action_names=tuple(actions),
        feature_names=fitted.preparation.feature_names,
        preparation=fitted.preparation,
        sample=fitted.sample,
        units=units,
    )
    if isinstance(env, LossTable) and (span := spanned(cells, actions, units)) != units:
        spanning = env.replace(losses=read_losses(cells, actions, span))
        rescaled = dataclasses.replace(loaded, env=spanning, units=span)
        return dataclasses.replace(loaded, env=env.replace(is_stretched=True), _rescaled=rescaled)
    return loaded
