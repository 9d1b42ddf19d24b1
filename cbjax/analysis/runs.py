"""Runs of `simulate` in the shape of a sweep's results, so that one analysis serves both."""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.core import InputError
from cbjax.simulator.run import Run

Source = xr.Dataset | Run | Sequence[Run] | Mapping[str, Run | Sequence[Run]]
"""A sweep's results, a run, a list of runs, or a dict of those under the learners' names."""


def as_results(source: Source) -> xr.Dataset:
    """With the dimensions point, seed and checkpoint."""
    if not isinstance(source, xr.Dataset):
        return _joined(_named(source))
    if "axes" not in source.attrs or not {"seed", "checkpoint"} <= set(source.dims):
        raise InputError("expected a sweep's results, with their seeds and checkpoints, or a Run")
    if "point" in source.dims:
        return source
    own = [name for name in source.coords if name not in source.dims]
    return source.reset_coords(own).expand_dims("point").set_coords(own)


def _named(source: Any) -> list[tuple[str, Run]]:
    named = []
    for name, runs in source.items() if isinstance(source, Mapping) else [("", source)]:
        named += [(name, run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    if not named or not all(isinstance(run, Run) for _, run in named):
        raise InputError("expected a sweep's results, a Run, or a list or dict of runs")
    if any(not np.array_equal(run.seeds, named[0][1].seeds) for _, run in named):
        raise InputError("runs are compared seed by seed, so they need the same seeds")
    return [(str(name) or run.name, run) for name, run in named]


def _joined(named: list[tuple[str, Run]]) -> xr.Dataset:
    points = pd.concat([_points(name, run) for name, run in named], ignore_index=True)
    paths = list(dict.fromkeys(path for _, run in named for path in run.grid))
    if len(named) > 1 and points.duplicated(["learner", "horizon", "num_actions", *paths]).any():
        raise InputError('nothing tells two of these runs apart: name them, as in {"a": run, …}')
    width = max(len(run.rounds) for _, run in named)
    results = xr.concat([_records(run, width) for _, run in named], "point", data_vars="all")
    results = results.assign_coords({name: ("point", points[name].to_numpy()) for name in points})
    if points["horizon"].nunique() > 1:
        paths = ["horizon", *paths]
    return results.assign_attrs(axes=json.dumps(paths))


def _points(name: str, run: Run) -> pd.DataFrame:
    """An axis of arrays is numbered. A run that stopped early has its last round as horizon."""
    axes = [_as_typed(v) if v.ndim == 1 else range(len(v)) for v in run.grid.values()]
    facts = {"learner": name, "horizon": run.rounds[-1], "num_actions": run.num_actions}
    facts |= {"regret_kind": run.regret_kind, "theorem": run.theorem}
    rows = (dict(zip(run.grid, values, strict=True)) for values in itertools.product(*axes))
    return pd.DataFrame(facts | row for row in rows)


def _as_typed(values: np.ndarray) -> np.ndarray:
    """0.1 in float32 becomes 0.1 in float64."""
    return values.astype(str).astype(float) if values.dtype.kind == "f" else values


def _records(run: Run, width: int) -> xr.Dataset:
    """A run with fewer checkpoints than others repeats its first."""
    kept = np.maximum(np.arange(len(run.rounds) - width, len(run.rounds)), 0)
    failed_at = run.failed_at.reshape(len(run.seeds), -1).T
    records = {
        name: (("point", "seed", "checkpoint"), by_seed.swapaxes(0, 1)[..., kept])
        for name, values in ({"regret": run.regret} | run.records).items()
        for by_seed in [values.reshape(*failed_at.T.shape, -1)]
    }
    rounds = ("point", "checkpoint"), np.tile(run.rounds[kept], (len(failed_at), 1))
    trials = xr.Dataset(records, {"seed": run.seeds, "round": rounds})
    return trials.assign(
        bound=trials["bound"].mean("seed"), failed_at=(("point", "seed"), failed_at)
    )
