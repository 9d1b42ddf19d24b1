"""Tables of a sweep's results at the horizon."""

import itertools

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.intervals import mean_interval
from cbjax.analysis.points import at_horizon, final_bound, groups, point_table
from cbjax.analysis.runs import Source, as_results
from cbjax.analysis.violations import violations
from cbjax.words.names import describe, is_learners


def summarize(results: Source) -> pd.DataFrame:
    """One row per point: mean regret with its 95% interval, mean loss per round, and the bound.

    `seeds` counts all trials. The `failed` ones among them are left out of the means.
    """
    results = as_results(results)
    points = _settings(results)
    regret, low, high = mean_interval(at_horizon(results, "regret"))
    return points.assign(
        seeds=results.sizes["seed"],
        failed=(results["failed_at"].to_numpy() > 0).sum(1),
        regret_kind=results["regret_kind"].to_numpy(),
        regret=regret,
        regret_low=low,
        regret_high=high,
        loss=mean_interval(at_horizon(results, "loss"))[0],
        bound=final_bound(results),
    )


def bound_ratios(results: Source) -> pd.DataFrame:
    """Mean regret over its bound, with a 95% interval, at each point where a theorem applies.

    `bound_violated` allows for noise and the number of comparisons, and covers every checkpoint.
    """
    results = as_results(results)
    points, bound = _settings(results), final_bound(results)
    applies = bound > 0
    ratio, low, high = mean_interval(at_horizon(results, "regret")[applies] / bound[applies, None])
    theorem = results["theorem"].to_numpy()[applies]
    table = points[applies].assign(ratio=ratio, ratio_low=low, ratio_high=high, theorem=theorem)
    return table.assign(bound_violated=table.index.isin(violations(results).index))


def paired_differences(results: Source) -> pd.DataFrame:
    """The regret of `learner` minus that of `versus`, seed by seed, with a 95% interval.

    Each pair of learners has a row for each task. A learner with swept settings enters at its
    best, which the same seeds choose. `seeds` counts those on which neither failed.
    """
    results = as_results(results)
    points, regret = _settings(results), at_horizon(results, "regret")
    means = np.nan_to_num(mean_interval(regret)[0], nan=np.inf)
    task = [path for path in points if not is_learners(path)]
    own = [path for path in points if is_learners(path) and path != "learner"]
    rows = []
    for rivals in groups(points, task) if points["learner"].nunique() > 1 else ():
        best = [group.index[means[group.index].argmin()] for group in groups(rivals, ["learner"])]
        entrants = [(i, points.at[i, "learner"], describe(points.iloc[i], own)) for i in best]
        shared = rivals[task].iloc[0].tolist()
        for (i, name, tuning), (j, other, other_tuning) in itertools.combinations(entrants, 2):
            paired = regret[i] - regret[j]
            counted = int((~np.isnan(paired)).sum())
            interval = map(float, mean_interval(paired))
            rows.append([name, other, *shared, counted, *interval, tuning, other_tuning])
    measured = ["seeds", "difference", "difference_low", "difference_high"]
    columns = ["learner", "versus", *task, *measured, "learner_at", "versus_at"]
    return pd.DataFrame(rows, columns=pd.Index(columns))


def _settings(results: xr.Dataset) -> pd.DataFrame:
    return point_table(results).drop(columns="env.num_actions", errors="ignore")
