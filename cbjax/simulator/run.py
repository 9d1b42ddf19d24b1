"""What `simulate` and `rollout` return."""

import dataclasses
import html
import warnings
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax import Array

from cbjax.learners.late import own_state
from cbjax.simulator.trial import Player, Trace, World
from cbjax.words.amounts import counted

if TYPE_CHECKING:
    import xarray


class Step(NamedTuple):
    """Every round of `simulate`. Contexts are left out, since all lanes share them."""

    action: Any
    probs: Any
    loss: Any


class State(NamedTuple):
    """Trials after `round` rounds. Pass that of `simulate` back to it, to go on."""

    round: int
    settings: Any
    """What the run was given, which a run that goes on from here must be given too."""
    player: Player
    world: World

    @property
    def learner(self) -> Any:
        """The learner's own state, with leading axes (seed, *grid)."""
        return own_state(self.player.learner)


class _Records:
    """The usual readings of a run's records."""

    @property
    def regret(self: Any) -> Any:
        """The notion of regret that `regret_kind` names."""
        return self.records[f"{self.regret_kind}_regret"]

    @property
    def loss(self: Any) -> Any:
        """The mean realized loss per round so far."""
        return self.records["loss"]

    @property
    def bound(self: Any) -> Any:
        """The theorem's bound on `regret`; NaN where none applies."""
        return self.records["bound"]

    @property
    def failed(self: Any) -> Any:
        """Whether each trial went non-finite or played something that was no distribution."""
        return self.failed_at > 0


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Rollout(_Records):
    """The results of `rollout`: a pytree of one trial, to which `vmap` adds leading axes."""

    rounds: tuple[int, ...] = dataclasses.field(metadata={"static": True})
    """The round number of each checkpoint."""
    records: dict[str, Array]
    """Everything recorded, by name, along the checkpoints. NaN if the trial failed."""
    failed_at: Array
    """The first round in which the trial went wrong, or 0."""
    resolved: dict[str, Array]
    """The learner's numbers after tuning, by dotted path."""
    regret_kind: str = dataclasses.field(metadata={"static": True})
    theorem: str = dataclasses.field(metadata={"static": True})
    """What `bound` states; empty where no theorem applies."""
    state: State
    """The final state. `state.learner` is the learner's own."""
    trace: Trace | None
    """On request, every round's `context`, `action`, `probs` and `loss`."""
    kept: Any
    """On request, what `keep` picked from the learner's state after every round."""


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Run(_Records):
    """The results of `simulate`. Arrays have the axes (seed, *grid) and then their own."""

    seeds: np.ndarray
    grid: dict[str, np.ndarray]
    """The swept paths and their values, in the order of the axes."""
    rounds: np.ndarray
    """The round number of each checkpoint."""
    records: dict[str, np.ndarray]
    """Everything recorded, by name, with a last axis of checkpoints. NaN for a failed trial."""
    failed_at: np.ndarray
    """The first round in which a trial went wrong, or 0."""
    resolved: dict[str, np.ndarray]
    """The learner's numbers after tuning, by dotted path. `gamma` is before its multiplier."""
    regret_kind: str
    theorem: str
    """What `bound` states; empty where no theorem applies."""
    state: State
    """For `simulate` to go on from. `state.learner` is the learner's own state."""
    trace: Step | None
    """On request, every round's `action`, `probs` and `loss`."""
    name: str
    """The learner's class, which tables and figures call it by."""
    num_actions: int
    engine: str
    """What ran the trials: "vector" or "xla"."""

    def to_xarray(self) -> "xarray.Dataset":
        """The records with named axes. Its means skip failed trials."""
        import xarray

        trial = ("seed", *self.grid)
        records = {"regret": self.regret, **self.records}
        variables: dict[str, Any] = {
            name: ((*trial, "checkpoint"), values) for name, values in records.items()
        }
        variables["failed_at"] = trial, self.failed_at
        # An axis of arrays is numbered, and `grid` has its values.
        axes = {path: v if v.ndim == 1 else np.arange(len(v)) for path, v in self.grid.items()}
        coordinates = {"seed": self.seeds, **axes, "round": ("checkpoint", self.rounds)}
        facts = {"regret_kind": self.regret_kind, "theorem": self.theorem, "engine": self.engine}
        return xarray.Dataset(variables, coordinates, facts)

    def _repr_html_(self) -> str:
        """For a notebook: the last checkpoint's means over seeds, for each point of the grid."""
        last = self.to_xarray()[["regret", "loss", "bound"]].isel(checkpoint=-1, drop=True)
        by_seed = last.to_dataframe(["seed", *self.grid]).astype(float)
        points = by_seed.groupby(list(self.grid) or (lambda _: ""), sort=False)
        table = points.mean()
        table.insert(1, "standard error", points["regret"].sem())
        table = table.dropna(axis=1, how="all").reset_index(drop=not self.grid)
        cells = table.to_html(index=False, border=0, max_rows=24, float_format="{:.5g}".format)
        failed = f" {self.failed.sum():,} failed trials are left out." if self.failed.any() else ""
        return (
            f"<p>{html.escape(self.name)} after {self.state.round:,} rounds: means over "
            f"{counted(len(self.seeds), 'seed')}.{failed}</p>{cells}"
        )

    def __repr__(self) -> str:
        return (
            f"Run({self.failed.size} trials of shape {self.failed.shape}, {self.failed.sum()} "
            f"failed, round {self.state.round}, records: {', '.join(self.records)})"
        )


def warn_of_failures(failed_at: np.ndarray, stacklevel: int) -> None:
    """Tell a caller in Python that some trials' records are NaN."""
    if failed := np.count_nonzero(failed_at):
        warnings.warn(
            f"{failed:,} of {failed_at.size:,} trials failed, so their records are NaN and tables "
            "leave them out. failed_at has the round in which each went wrong",
            RuntimeWarning,
            stacklevel,
        )
