"""Reading a sweep's results: the table of its points, and each trial's value at the horizon."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def point_table(results: xr.Dataset) -> pd.DataFrame:
    """One row per point: `learner`, `horizon`, `num_actions` and every swept path."""
    names = dict.fromkeys(["learner", "horizon", "num_actions", *json.loads(results.attrs["axes"])])
    return pd.DataFrame({name: results[name].to_numpy() for name in names})


def setting_table(learners: Iterable[str], settings: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """One row per point, with every setting under its path, whether or not it is swept."""
    pairs = zip(learners, settings, strict=True)
    rows = [
        {
            "env": each["env"],
            "feedback": each.get("feedback", {}),
            "learners": {name: each["learner"]},
        }
        for name, each in pairs
    ]
    return pd.DataFrame(map(flattened, rows))


def stored_settings(results: xr.Dataset) -> pd.DataFrame | None:
    """The `setting_table` of a sweep's results."""
    if "settings" not in results.coords:
        return None
    return setting_table(results["learner"].values, map(json.loads, results["settings"].values))


def stored_shortfalls(results: xr.Dataset) -> np.ndarray:
    """(point, search): ln of what each search found over the best; 0 where none chose the point."""
    texts = results["shortfalls"].values if "shortfalls" in results.coords else []
    rows = [json.loads(text) for text in texts]
    table = np.zeros((results.sizes["point"], max(map(len, rows), default=0)))
    for row, own in zip(table, rows, strict=False):
        row[: len(own)] = own
    return table


def flattened(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables under dotted paths. TOML reads the unquoted key env.gap as nested, too."""
    flat = {}
    for key, value in table.items():
        path = f"{prefix}{key}"
        flat |= flattened(value, f"{path}.") if isinstance(value, Mapping) else {path: value}
    return flat


def at_horizon(results: xr.Dataset, name: str) -> np.ndarray:
    """A record after the last round, (point, seed), with NaN for failed trials."""
    if name == "optimal_total_reward":
        return results["horizon"].to_numpy()[:, None] - at_horizon(results, "optimal_total_loss")
    record = results[name].isel(checkpoint=-1, missing_dims="ignore")
    values = record.transpose("point", ...).to_numpy().astype(float)
    return np.where(results["failed_at"].to_numpy() > 0, np.nan, values.reshape(len(values), -1))


def final_bound(results: xr.Dataset) -> np.ndarray:
    """Each point's bound at the horizon; NaN where no theorem applies."""
    return results["bound"].to_numpy()[:, -1].astype(float)


def groups(points: pd.DataFrame, paths: Iterable[str]) -> list[pd.DataFrame]:
    """The points split by their values of these paths, in order of first appearance."""
    keys = list(paths)
    if not keys:
        return [points]
    return [group for _, group in points.groupby(keys, sort=False, dropna=False)]


def varying(points: pd.DataFrame, within: Iterable[str] = ()) -> list[str]:
    """The paths that take several values among points that agree on the paths `within`."""
    fixed = list(dict.fromkeys(within))
    cells = len(points.drop_duplicates(fixed)) if fixed else 1
    paths = [
        path
        for path in points
        if path not in fixed and len(points.drop_duplicates([*fixed, path])) > cells
    ]
    return [path for path in paths if path != "num_actions" or "env.num_actions" not in points]
