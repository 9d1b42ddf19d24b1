"""Playing one learner on many instances of one size, in one thread."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax.core import Environment, Learner
from cbjax.simulator import checks, workers
from cbjax.simulator.frozen import fingerprint
from cbjax.simulator.grid import Devices, Grid
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.playing import play_batch
from cbjax.simulator.program import Options, Program
from cbjax.simulator.regret import NOTIONS

TAIL = "tail"
"""As a record: realized regret, or pseudo-regret where there are no policies."""

_POPULATION, _ALONE = (2, 8), (16, 1)  # Seeds and instances. Fixed widths spare compilations.


class Played(NamedTuple):
    """Trials of some instances. Those that failed are NaN."""

    values: np.ndarray
    """(instance, seed, checkpoint) the record that was asked for."""
    regret: np.ndarray
    bounds: np.ndarray
    failed_at: np.ndarray
    """(instance, seed)."""


@dataclasses.dataclass(frozen=True)
class Court:
    """How trials are played."""

    dtype: str = "float32"
    engine: str = "auto"
    stop: threading.Event = dataclasses.field(default_factory=threading.Event)
    traced: dict[Any, Program] = dataclasses.field(default_factory=dict)

    def grid(
        self, learner: Learner, envs: Sequence[Environment], horizon: int, record: str = "regret"
    ) -> Grid:
        """It records at the rounds that a sweep does."""
        lanes = Lanes.stack(envs, self.dtype)
        if len(envs) > 1:  # What happens to be equal in all lanes would otherwise compile anew.
            pairs = zip(lanes.leaves, lanes.varies, strict=True)
            leaves = tuple(x if varies else np.stack([x] * len(envs)) for x, varies in pairs)
            lanes = dataclasses.replace(lanes, leaves=leaves, varies=(True,) * len(leaves))
        seeds, width = _POPULATION if len(envs) > 1 else _ALONE
        if (devices := Devices.local()).platform != "cpu":
            seeds, width = 64, len(envs)
        notions = [name for name in NOTIONS if record == f"{name}_regret"]
        regrets = ("pseudo", "realized") if record == TAIL else tuple(notions)
        grid = Grid.of(
            lanes.take(np.arange(width) % len(envs)) if len(envs) > 1 else lanes,
            Lanes.stack([learner], self.dtype),
            horizon,
            checks.checkpoint_rounds(checks.DEFAULT_CHECKPOINTS, horizon),
            Options(regrets, dtype=self.dtype, engine=self.engine),
            seeds,
            devices._replace(cores=1),
            self.traced,
        )
        return dataclasses.replace(grid, envs=lanes)

    def play(
        self,
        learner: Learner,
        envs: Sequence[Environment],
        horizon: int,
        seeds: np.ndarray,
        record: str = "regret",
    ) -> Played:
        """Every instance on every seed."""
        grid = self.grid(learner, envs, horizon, record)
        regret = f"{grid.program.regret_kind}_regret"
        if record == TAIL:
            has_policies = "realized_regret" in grid.program.records
            record = "realized_regret" if has_policies else "pseudo_regret"
        shape = len(envs), len(seeds)
        arrays = [np.empty((*shape, len(grid.rounds)), self.dtype) for _ in range(3)]
        played = Played(*arrays, np.empty(shape, np.int32))
        for places in grid.tiles(np.arange(len(seeds))):
            outcome = play_batch(places._replace(seeds=seeds[places.seeds]), 0, None, self._check)
            names = regret if record == "regret" else record, regret, "bound"
            parts = *(outcome.records[name] for name in names), outcome.state[0].failed_at
            for array, part in zip(played, parts, strict=True):
                array[np.ix_(places.envs, places.seeds)] = part[:, :, 0].swapaxes(0, 1)
        return played

    def name_of(
        self, learner: Learner, envs: Sequence[Environment], horizon: int, record: str
    ) -> str | None:
        """A name for the code and the numbers of these trials; None if the code cannot be seen."""
        grid = self.grid(learner, envs, horizon, record)
        if (code := grid.program.advance).is_opaque:
            return None
        numbers = grid.envs.leaves, grid.learners.leaves, horizon
        return fingerprint(
            (code.fingerprint, grid.program.engine, jax.__version__, record, numbers)
        )

    def _check(self, *_: Any) -> None:
        if self.stop.is_set():
            raise workers.Stopped
