"""Playing one learner on population after population of instances, and remembering each result."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax.core import Environment, Learner
from cbjax.core.store import Store
from cbjax.simulator import checks, workers
from cbjax.simulator.frozen import fingerprint
from cbjax.simulator.grid import Grid
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.playing import play_grid
from cbjax.simulator.program import Options, Program

_ROUNDS_AT_ONCE = 2**24  # More are split by seeds, so that less is lost on Ctrl-C.


class Played(NamedTuple):
    """Trials of some instances. Those that failed are NaN."""

    values: np.ndarray
    """(instance, seed, checkpoint) the regret, or whichever record is searched for."""
    bounds: np.ndarray
    """(instance, seed, checkpoint)."""
    failed_at: np.ndarray
    """(instance, seed)."""


@dataclasses.dataclass
class Arena:
    """What the searches of one command share.

    A search is a function of its seed and of the trials' results. Those are stored under a name
    for their code and numbers, so a search resumes by starting again.
    """

    dtype: str = "float32"
    engine: str = "auto"
    store: Store | None = None
    """Where results are stored, if anywhere."""
    advance: Callable[[float], None] = lambda rounds: None
    stop: threading.Event = dataclasses.field(default_factory=threading.Event)
    traced: dict[Any, Program] = dataclasses.field(default_factory=dict)

    def grid(self, learner: Learner, envs: Sequence[Environment], horizon: int) -> Grid:
        """A population records only its horizon. An instance alone records as a sweep does."""
        lanes = Lanes.stack(envs, self.dtype)
        if len(envs) > 1:  # A number that happens to be equal in all lanes would compile anew.
            pairs = list(zip(lanes.leaves, lanes.varies, strict=True))
            leaves = tuple(x if np.ndim(x) else np.full(len(envs), x) for x, _ in pairs)
            varies = tuple(varies or not np.ndim(x) for x, varies in pairs)
            lanes = dataclasses.replace(lanes, leaves=leaves, varies=varies)
        count = 1 if len(envs) > 1 else checks.DEFAULT_CHECKPOINTS
        rounds = checks.checkpoint_rounds(count, horizon)
        options = Options((), dtype=self.dtype, engine=self.engine)
        learners = Lanes.stack([learner], self.dtype)
        seeds = 4 if len(envs) > 1 else 64
        return Grid.of(lanes, learners, horizon, rounds, options, seeds, traced=self.traced)

    def play(
        self,
        learner: Learner,
        envs: Sequence[Environment],
        horizon: int,
        seeds: np.ndarray,
        record: str = "regret",
    ) -> Played:
        """Every instance on every seed."""
        grid, parts = self.grid(learner, envs, horizon), []
        record = f"{grid.program.regret_kind}_regret" if record == "regret" else record
        step = max(len(workers.slots()) * grid.widths[0], _ROUNDS_AT_ONCE // (len(envs) * horizon))
        for first in range(0, len(seeds), step):
            if self.stop.is_set():
                raise workers.Stopped
            parts.append(self._remembered(grid, seeds[first : first + step], record))
            self.advance(parts[-1].failed_at.size * horizon)
        return Played(*(np.concatenate(arrays, 1) for arrays in zip(*parts, strict=True)))

    def _remembered(self, grid: Grid, seeds: np.ndarray, record: str) -> Played:
        code = grid.program.advance
        if self.store is None or code.is_opaque:
            return _played(grid, seeds, record)
        numbers = grid.envs.leaves, grid.learners.leaves, grid.rounds, seeds
        name = fingerprint(
            (code.fingerprint, grid.program.engine, jax.__version__, record, numbers)
        )
        if (stored := self.store.load(name)) is None:
            self.store.save(name, stored := _played(grid, seeds, record)._asdict())
        return Played(**stored)


def _played(grid: Grid, seeds: np.ndarray, record: str) -> Played:
    outcome = play_grid(grid, seeds)
    arrays = outcome.records[record], outcome.records["bound"], outcome.state[0].failed_at
    return Played(*(np.asarray(array)[:, :, 0].swapaxes(0, 1) for array in arrays))
