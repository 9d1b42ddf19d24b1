"""`results.nc`: the stored trials of one sweep as a labelled dataset."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from cbjax.core import InputError
from cbjax.core.fields import is_real
from cbjax.core.store import Store
from cbjax.settings.naming import Describer
from cbjax.sweep.dataset import Results
from cbjax.sweep.plan import Plan
from cbjax.sweep.tiles import stored_pieces

FILE = "results.nc"
FORMAT_VERSION = 1


def load(path: str | Path) -> xarray.Dataset:
    """The results in an output folder, or in a `results.nc` file.

    They select by learner and setting, as in `results.sel(learner="squarecb", horizon=1024)`.
    """

    path = Path(path) / FILE if Path(path).is_dir() else Path(path)
    try:
        with path.open("rb") as file:  # With an xarray from before 2025.8, cbjax wrote netCDF-3.
            engine = "scipy" if file.read(3) == b"CDF" else "h5netcdf"
        results = xarray.load_dataset(path, engine=engine)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read results from {path}: {error}") from None
    version = results.attrs.get("format_version")
    if version is None or "cbjax_version" not in results.attrs:
        raise InputError(f"{path} does not hold cbjax results")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this cbjax reads up to {FORMAT_VERSION}: upgrade it"
        )
    return Results(results.data_vars, results.coords, results.attrs)


def save(results: xarray.Dataset, path: Path) -> None:
    """Write the results. Going through a Python file makes a full disk an ordinary OSError."""
    with path.open("w+b") as file:
        results.to_netcdf(file, engine="h5netcdf")


def coordinates(plan: Plan) -> dict[str, np.ndarray]:
    """What tells the points apart: the learner's name, the horizon, K and each swept path."""
    points = plan.sweep.points
    columns = {
        "learner": np.array([point.name for point in points]),
        "horizon": np.array([point.horizon for point in points]),
        "num_actions": np.array([grid.program.num_actions for grid in plan.grid_of]),
    }
    for path in plan.sweep.paths:
        labels = [point.labels.get(path) for point in points]
        if all(label is None or is_real(label) for label in labels):
            columns.setdefault(path, np.array(labels, float))
        else:
            columns[path] = np.array(["" if label is None else str(label) for label in labels])
    return columns


def assemble(plan: Plan, store: Store) -> xarray.Dataset:
    """Gather a finished sweep's trials from the store."""

    sweep = plan.sweep
    trials, means, versions = _gather(plan, store)
    kinds = np.array([grid.program.regret_kind for grid in plan.grid_of])
    regret = trials[f"{kinds[0]}_regret"]
    for kind in set(kinds) - {kinds[0]}:
        regret = np.where((kinds == kind)[:, None, None], trials[f"{kind}_regret"], regret)

    axes = ("point", "seed", "checkpoint")
    variables: dict[str, Any] = {"regret": (axes, regret)}
    variables |= {name: (axes[: values.ndim], values) for name, values in sorted(trials.items())}
    variables |= {
        name: (axes[::2][: values.ndim], values) for name, values in sorted(means.items())
    }
    columns = coordinates(plan) | {
        "regret_kind": kinds,
        "theorem": np.array([grid.program.theorem for grid in plan.grid_of]),
        "engine": np.array([grid.program.engine for grid in plan.grid_of]),
        "settings": np.array([json.dumps(settings) for settings in plan.settings], object),
    }
    if any(point.shortfalls for point in sweep.points):
        columns["shortfalls"] = np.array([json.dumps(x.shortfalls) for x in sweep.points], object)
    labels: dict[str, Any] = {name: ("point", values) for name, values in columns.items()}
    labels["seed"] = np.arange(sweep.seeds)
    labels["round"] = axes[::2], np.stack([grid.rounds for grid in plan.grid_of])
    attributes = {
        "format_version": FORMAT_VERSION,
        "title": sweep.title,
        "axes": json.dumps(sweep.paths),
        "sweep": json.dumps(Describer()(sweep.table)),
        "dtype": sweep.options.dtype,
        **{name: ", ".join(sorted(seen)) for name, seen in versions.items()},
    }
    return Results(variables, labels, attributes)


def _gather(plan: Plan, store: Store) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], Any]:
    """The arrays per trial; the bound and the resolved numbers as means over seeds; versions."""
    shape = len(plan.ids), plan.sweep.seeds
    trials = {name: np.zeros(shape, np.int32) for name in ("failed_at", "batch_width")}
    sums: dict[str, np.ndarray] = {}
    versions = defaultdict(set)
    counted = np.zeros(shape[0])
    for piece, rows, cells in stored_pieces(store, plan.ids, plan.sweep.seeds):
        # Pieces may overlap after a sweep has grown: the first to hold a trial counts.
        row, column = np.nonzero(trials["batch_width"][cells] == 0)
        source = np.asarray(rows)[row], column
        target = cells[0][row, 0], cells[1][0, column]
        trials["batch_width"][target] = piece.batch_width
        healthy = piece.arrays["failed_at"][source] == 0
        np.add.at(counted, target[0], healthy)
        for name, values in piece.arrays.items():
            if name == "bound" or name.startswith("resolved."):
                total = sums.setdefault(name, np.zeros((2, shape[0], *values.shape[2:])))
                np.add.at(total[0], target[0][healthy], values[source][healthy])
                total[1, np.unique(target[0])] = 1
            else:
                if name not in trials:
                    trials[name] = np.full((*shape, *values.shape[2:]), np.nan, values.dtype)
                trials[name][target] = values[source]
        for name, version in piece.versions.items():
            versions[name].add(version)
    if not trials["batch_width"].all():
        raise OSError(f"tiles disappeared from {store.folder}")
    with np.errstate(invalid="ignore"):
        means = {
            name: np.where(present > 0, (total.T / counted).T, np.nan).astype(
                plan.sweep.options.dtype
            )
            for name, (total, present) in sums.items()
        }
    return trials, means, versions
