"""Whether mean regret lies above a recorded bound, beyond what noise explains."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from cbjax.analysis.intervals import mean_error
from cbjax.analysis.points import point_table, varying
from cbjax.words.cautions import violation
from cbjax.words.names import describe

FALSE_ALARMS = 0.01
"""The chance that anything is flagged when every bound is met exactly."""

_ROUNDING = 1e-4


def violated(regret: np.ndarray, bound: np.ndarray, chance: float = FALSE_ALARMS) -> np.ndarray:
    """From (point, seed, checkpoint) and (point, checkpoint), where the bound is violated.

    One-sided Student tests with Bonferroni's correction: the horizons share half of the `chance` of
    a false alarm, and all earlier checkpoints the other half.
    """
    return _is_above(*mean_error(regret, axis=1), bound, chance)


def _is_above(
    mean: np.ndarray, error: np.ndarray, count: np.ndarray, bound: np.ndarray, chance: float
) -> np.ndarray:
    applies = np.isfinite(bound)
    tests = np.full(bound.shape[1], applies[:, :-1].sum())
    tests[-1] = applies[:, -1].sum()
    quantile = -stdtrit(count - 1.0, chance / 2 / np.maximum(tests, 1))
    return mean - quantile * error > bound + _ROUNDING * (1 + np.abs(bound))


def violations(results: xr.Dataset) -> pd.DataFrame:
    """A row for each point whose bound is violated: at the horizon if so, else where most."""
    bound = results["bound"].to_numpy().astype(float)
    moments = np.zeros((3, *bound.shape))
    for point in range(len(bound)):  # All the regrets at once would be copied several times.
        failed = results["failed_at"].values[point, :, None] > 0
        regret = np.where(failed, np.nan, results["regret"].values[point])
        moments[:, point] = mean_error(regret, axis=0)
    above, mean = _is_above(*moments, bound, FALSE_ALARMS), moments[0]
    rows = np.flatnonzero(above.any(1))
    cell = rows, np.where(above[:, -1], -1, np.where(above, mean - bound, 0).argmax(1))[rows]
    found = {"round": results["round"].to_numpy()[cell], "regret": mean[cell], "bound": bound[cell]}
    return pd.DataFrame(found, pd.Index(rows))


def violation_warnings(results: xr.Dataset, found: pd.DataFrame) -> dict[str, str]:
    """For each learner among these `violations`, a sentence about its worst."""
    points, sentences = point_table(results), {}
    for learner, rows in found.groupby(points["learner"], sort=False):
        worst = (rows["regret"] / rows["bound"].abs()).idxmax()
        place = describe(points.loc[worst], varying(points[points["learner"] == learner]))
        round, regret, bound = rows.loc[worst]
        sentences[str(learner)] = violation(round, regret, bound, place, len(rows) - 1)
    return sentences
