"""The few rows that stand for a whole grid: each learner's best setting on its hardest task."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cbjax.analysis.points import varying
from cbjax.words.names import is_learners


class Leaders(NamedTuple):
    """A row of the summary for each learner and each task that has a name, such as a file."""

    rows: pd.DataFrame
    named: list[str]
    """The paths that tell those tasks apart."""
    best_over: list[str]
    worst_over: list[str]
    has_shorter: bool
    """Whether rows at shorter horizons were passed over."""


def leaders(summary: pd.DataFrame) -> Leaders:
    """At the largest horizon, the setting with the least worst regret, and no failure if it can."""
    points = summary.iloc[:, : list(summary).index("seeds")]
    tasks = [path for path in varying(points) if not is_learners(path)]
    named = [path for path in tasks if not pd.api.types.is_numeric_dtype(points[path])]
    cell = ["learner", *named]
    last = points[points["horizon"] == points.groupby(cell)["horizon"].transform("max")]
    worst = [path for path in varying(last, cell) if path in tasks]
    best = varying(last, cell + worst)
    ranked = summary.loc[last.index].assign(sound=lambda table: table["failed"] == 0)
    ranked = ranked.sort_values(["sound", "regret"], ascending=[True, False], na_position="first")
    ranked = ranked.drop_duplicates(cell + best).sort_index()
    ranked = ranked.sort_values(["sound", "regret"], ascending=[False, True])
    rows = ranked.drop_duplicates(cell).drop(columns="sound")
    task = points.groupby(named, sort=False).ngroup()[rows.index] if named else np.zeros(len(rows))
    rows = rows.iloc[np.argsort(task, kind="stable")]
    return Leaders(rows, named, best, worst, len(last) < len(points))
