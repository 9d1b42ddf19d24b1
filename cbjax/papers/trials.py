"""Grids of settings played on every dataset, and the choice among them."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbjax import sweep
from cbjax.core import Environment, InputError, Learner
from cbjax.core.terminal import say


class Method(NamedTuple):
    """A learner, and the numbers to try for it."""

    learner: Learner
    grid: Mapping[str, Sequence[float]] = {}

    @property
    def settings(self) -> list[str]:
        """The grid's points in words, in the order that a sweep plays them."""
        return [
            ", ".join(f"{path}={value:g}" for path, value in zip(self.grid, values, strict=True))
            for values in itertools.product(*self.grid.values())
        ]


@dataclasses.dataclass(frozen=True)
class Study:
    """What the command gives an experiment."""

    datasets: Mapping[str, Environment]
    seeds: int
    store: Path
    """Where trials are kept, so that a rerun goes on from them."""

    def play(self, stage: str, methods: Mapping[str, Method]) -> pd.DataFrame:
        """One row a trial: dataset, rows, learner, setting, seed, loss, and its learning curve."""
        spec = {
            "seeds": self.seeds,
            "regrets": ["expected"],
            "learners": {name: method.learner for name, method in methods.items()},
            "over": {
                f"learners.{name}.{path}": values
                for name, method in methods.items()
                for path, values in method.grid.items()
            },
        }
        points = [(name, text) for name, method in methods.items() for text in method.settings]
        trials = []
        for place, (dataset, env) in enumerate(self.datasets.items(), start=1):
            say(f"{stage}: {dataset} ({place} of {len(self.datasets)})")
            results = sweep.run({**spec, "env": env}, self.store / stage / dataset, outputs=False)
            rounds = results["round"].values[0]
            trials += [
                (dataset, rounds[-1], *point, seed, float(curve[-1]), rounds, curve)
                for point, curves in zip(points, results["loss"].values, strict=True)
                for seed, curve in enumerate(curves)
            ]
        columns = ["dataset", "rows", "learner", "setting", "seed", "loss", "rounds", "curve"]
        return pd.DataFrame(trials, columns=columns)


def mean_losses(trials: pd.DataFrame, per: list[str]) -> pd.DataFrame:
    """The mean loss of each setting in each group; infinite for one that ever failed."""
    scored = trials.assign(loss=trials["loss"].fillna(np.inf))
    return scored.groupby([*per, "setting"], sort=False)[["loss"]].mean().reset_index()


def best_settings(trials: pd.DataFrame, per: list[str]) -> pd.DataFrame:
    """For each group, the setting of least mean loss."""
    means = mean_losses(trials, per)
    return means.loc[means.groupby(per, sort=False)["loss"].idxmin(), [*per, "setting"]]


def tuned_and_fixed(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The later half of the seeds, under settings chosen on the earlier half.

    "tuned" has the best setting for each dataset, and "fixed" the best one over all of them.
    """
    is_tuning = trials["seed"] < (trials["seed"].max() + 1) // 2
    chosen = {
        name: trials[~is_tuning].merge(best_settings(trials[is_tuning], per))
        for name, per in {"tuned": ["dataset", "learner"], "fixed": ["learner"]}.items()
    }
    for reported in chosen.values():
        require_finished(reported)
    return chosen


def require_finished(trials: pd.DataFrame) -> None:
    """Refuse to report a mean that would leave out a failed trial."""
    if len(failed := trials[trials["loss"].isna()]):
        trial = failed.iloc[0]
        raise InputError(
            f"{trial['learner']} went non-finite on {trial['dataset']}, seed {trial['seed']}. "
            "Leave that dataset out with --only"
        )
