"""The sweep behind `--data`: the usual learners and the baselines, over one pass of a file."""

import dataclasses
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import xarray

from cbjax.core import Environment, InputError, Learner
from cbjax.core.errors import unknown
from cbjax.core.masks import count, only
from cbjax.datasets import Loaded
from cbjax.datasets.options import OPENML_PREFIX, source_options
from cbjax.learners import Constant, Uniform
from cbjax.learners.entrants import entrants
from cbjax.learners.pairing import innermost
from cbjax.policy.stepping import Stepper, too_large
from cbjax.policy.storage import require_replaceable
from cbjax.policy.training import require_supported
from cbjax.simulator.program import MAX_TRIAL_BYTES, numerics
from cbjax.simulator.streams import draw
from cbjax.simulator.trial import Trial
from cbjax.sweep import conditions
from cbjax.sweep.spec import Sweep

_MOST_CONSTANTS = 5
_MOST_WORK = 5e7  # In one round: some hundredths of a second.
_BLOCK = 4096


def comparison(path: str | Path | None, label: str | None = None, **options: Any) -> dict[str, Any]:
    """The sweep for a file, for "openml:ID", or for the source among the dataset's options."""
    taught = {name: options.pop(name) for name in conditions.OPTIONS if name in options}
    options |= {} if path is None else source_options(str(path))
    usual = {name: entrant.learner for name, entrant in entrants().items()}
    table = {
        "title": Path(path or options.get("builtin") or f"{OPENML_PREFIX}{options['openml']}").name,
        "seeds": 5,
        "regrets": ["expected"],
        "env": {"kind": "dataset", **options, **({"label": label} if label else {})},
        "learners": usual | {"uniform": Uniform()},
    }
    return conditions.applied(table, taught)


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """That sweep, fitted to its data. It plays `data.rescaled()`, whatever range was declared."""

    sweep: Sweep
    data: Loaded
    constants: dict[str, Constant]
    """Every action's, best first. The sweep has the first few."""
    left_out: list[str]
    """A sentence on each learner that is."""

    @classmethod
    def of(cls, sweep: Sweep) -> Self:

        [data], usual, points, left_out = sweep.datasets, entrants(), [], []
        if (source := sweep.points[0].source).cost_weight is not None:
            data = source.load()  # A sweep reads the file once for all weights, and so without one.
        env, horizon = data.rescaled().env, sweep.points[0].horizon
        with numerics("float32"):
            problem = env.problem(None, horizon)
        for point in sweep.points:
            if (size := Stepper(point.learner, problem).state_bytes()) > MAX_TRIAL_BYTES:
                left_out.append(f"{point.name} is left out: {too_large(size)}.")
            elif point.name in usual and usual[point.name].work(problem.context, 1, 0) > _MOST_WORK:
                left_out.append(
                    f"{point.name} is left out: on so many features and actions, a round would "
                    f"take over {_MOST_WORK / 1e6:.0f} million operations. A sweep can run it."
                )
            else:
                points.append(dataclasses.replace(point, env=env))
        if len(points) == 1:
            raise InputError(
                f"no learner of the comparison fits. {left_out[0]} Keep fewer columns, or write a "
                'sweep file with oracle = { kind = "ogd" }'
            )
        totals = sum(block.sum(0, float) for block in baseline_losses(env, horizon))
        ranked = np.argsort(totals[:-1], kind="stable").tolist()
        constants = {f"always {data.action_names[a]}": Constant(action=a) for a in ranked}
        for name in list(constants)[:_MOST_CONSTANTS]:
            points.append(dataclasses.replace(points[0], name=name, learner=constants[name]))
        return cls(dataclasses.replace(sweep, points=points), data, constants, left_out)

    @property
    def has_conditions(self) -> bool:
        """Whether the learners' losses are late or forgotten."""
        usual = entrants()
        learners = {point.name: point.learner for point in self.sweep.points}
        return any(learners[name] != usual[name].learner for name in learners.keys() & usual.keys())

    @property
    def shrinkage(self) -> float:
        """A difference of losses on the declared range, for each 1 on the range that is played."""
        declared, played = self.data.units, self.data.rescaled().units
        return (played.high - played.low) / (declared.high - declared.low)

    def restated(self, results: xarray.Dataset) -> xarray.Dataset:
        """The results on the declared range, as any sweep of this dataset has them."""
        declared, played, factor = self.data, self.data.rescaled(), self.shrinkage
        if played is declared:
            return results
        least, rounds = declared.units.to_loss(played.units.from_loss(0)), results["round"]
        changed = {name: factor * results[name] for name in results if str(name).endswith("regret")}
        changed["loss"] = factor * results["loss"] + least
        changed["optimal_total_loss"] = factor * results["optimal_total_loss"] + least * rounds
        changed["oracle_error"] = factor**2 * results["oracle_error"]
        if (name := "total_outcome_loss") in results:  # Before the cost, so on a range of its own.
            losses = typing.cast(Any, declared.env).losses
            changed[name] = np.ptp(losses) * results[name] + losses.min() * rounds
        return results.assign({name: each.astype(np.float32) for name, each in changed.items()})

    def require_saveable(self, path: Path, name: str | None, out: Path | None) -> None:
        """Refuse now what saving would."""

        require_supported(self.data)
        require_replaceable(path, out)
        if name is not None and name not in (rows := self.rows(self.sweep)):
            raise unknown("row to save", name, rows)

    def rows(self, sweep: Sweep) -> dict[str, Learner]:
        """Each row's learner, with the settings that it played."""
        return {point.name: innermost(point.learner) for point in sweep.points} | self.constants


def baseline_losses(env: Any, rounds: int) -> Iterator[np.ndarray]:
    """Blocks (rows, K + 1) in the file's order: each constant's loss, and last uniform play's."""
    with numerics("float32"):
        env = jax.device_put(env.replace(order="file"))
        trial = _prepared(env, np.float32(env.default_horizon))
        for first in range(1, rounds + 1, _BLOCK):
            yield np.asarray(_losses(env, *trial, np.int32(first)))[: rounds + 1 - first]


@jax.jit
def _prepared(env: Environment, horizon: Any) -> tuple[Any, Any]:
    trial = Trial.prepare(env, Uniform(), horizon, np.uint32(0), ())
    return trial.instance, trial.keys


@jax.jit
def _losses(env: Environment, instance: Any, keys: Any, first: Any) -> Any:
    def in_round(t: Any) -> Any:
        round = draw(env, instance, keys, t).round
        available = round.context.available
        mean = only(round.losses, available).sum() / count(len(round.losses), available)
        return jnp.append(only(round.losses, available, mean), mean)

    return jax.vmap(in_round)(first + jnp.arange(_BLOCK))
