"""`simulate`: an environment and a learner, over seeds and a grid of their numbers."""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.core
import numpy as np
from jax.extend.core import get_opaque_trace_state

from cbjax.core import Component, Environment, InputError, Learner
from cbjax.learners.late import Late
from cbjax.simulator import checks
from cbjax.simulator.feedback import with_feedback
from cbjax.simulator.frozen import fingerprint
from cbjax.simulator.grid import Grid
from cbjax.simulator.lanes import Lanes, is_number
from cbjax.simulator.playing import play_grid
from cbjax.simulator.program import Options
from cbjax.simulator.regret import NOTIONS
from cbjax.simulator.run import Run, State, warn_of_failures


def simulate(
    env: Environment,
    learner: Learner,
    *,
    horizon: int | None = None,
    seeds: int | Iterable[int] = 1,
    over: Mapping[str, Any] | None = None,
    feedback: Mapping[str, Any] | None = None,
    checkpoints: int | Sequence[int] = checks.DEFAULT_CHECKPOINTS,
    regrets: Sequence[str] = NOTIONS,
    trace: bool = False,
    dtype: str = "float32",
    until: int | None = None,
    state: State | None = None,
    progress: bool = False,
    engine: str = "auto",
) -> Run:
    """Play a learner against an environment, on every core or accelerator.

    It drives compiled programs from Python. Inside `jit`, `vmap` or `grad`, use `rollout`.

    Args:
        env: The environment.
        learner: The learner.
        horizon: T, which tuning assumes. By default one pass over a dataset.
        seeds: How many seeds, counting from 0, or which ones.
        over: Values to cross, such as `{"env.epsilon": [0, 0.1], "learner.gamma": [10, 100]}`:
            numbers, or arrays of one shape. Each path adds an axis after the seed's.
            `"feedback.delay"` is a path too.
            `cbjax.sweep.run` also sweeps sizes and horizons.
        feedback: Late or batched losses, such as `{"delay": 100, "batch": 1000}`. With
            `"random_delay"`, each is later still by a geometric time of that mean.
        checkpoints: How many log-spaced rounds to record at, or which ones.
        regrets: The notions of regret to record, of those that apply. The last two of
            "expected", "pseudo", "policy" and "realized" cost N operations a round.
        trace: Whether to keep every round's action, probabilities and loss.
        dtype: "float32" or "float64".
        until: The round to stop after; by default the horizon.
        state: The `state` of an earlier run with the same settings, to go on from.
        progress: Whether to show progress on standard error.
        engine: What runs the trials: "xla", "vector", or by default the vector engine wherever it
            covers the program and pays. They differ in rounding, and where numbers overflow.
    """
    _require_no_transformation()
    checks.require_pairing(env, learner, "simulate")
    if not isinstance(state, State | None):
        raise InputError("state must be the .state of an earlier run")
    horizon = checks.horizon_for(env, horizon)
    begin = 0 if state is None else int(state.round)
    if begin >= horizon:
        raise InputError(f"this state has played {begin:,} rounds, so it has reached the horizon")
    until = checks.whole_number("until", horizon if until is None else until, begin + 1, horizon)
    seeds, dtype = checks.seed_list(seeds), checks.float_type(dtype)
    notions, engine = checks.regret_notions(regrets), checks.engine_name(engine)
    options = Options(notions, trace=bool(trace), dtype=dtype, engine=engine)
    rounds = np.minimum(checks.checkpoint_rounds(checkpoints, horizon), until)

    axes = _Axes({} if over is None else over, len(seeds))
    name, learner = (
        type(learner).__name__,
        with_feedback(learner, feedback, horizon, axes.of_feedback()),
    )
    envs, learners = axes.lanes("env", env, dtype), axes.lanes("learner", learner, dtype)
    grid = Grid.of(envs, learners, horizon, rounds, options, len(seeds))
    program = grid.program
    numbers = len(program.records) * len(rounds)
    numbers += options.trace * (until - begin) * (program.num_actions + 2)
    checks.require_results_fit(
        math.prod(axes.shape) * (program.state_bytes + numbers * np.dtype(dtype).itemsize),
        "seeds, the grid, checkpoints, or the rounds traced",
    )
    settings = program.round_fingerprint, horizon, seeds, axes.shape, envs.leaves, learners.leaves
    if state is not None and fingerprint(state.settings) != fingerprint(settings):
        raise InputError(
            "this state comes from a run with other seeds, other settings or other code"
        )
    saved = state and axes.nested((state.player, state.world))

    outcome = axes.in_order(play_grid(grid, seeds, begin, saved, progress))
    warn_of_failures(outcome.state[0].failed_at, stacklevel=3)
    _, kept = np.unique(rounds, return_index=True)
    kept = kept[rounds[kept] > begin]
    return Run(
        seeds=seeds,
        grid=axes.values,
        rounds=rounds[kept],
        records={key: values[..., kept] for key, values in outcome.records.items()},
        failed_at=outcome.state[0].failed_at,
        resolved=outcome.resolved,
        regret_kind=program.regret_kind,
        theorem=program.theorem,
        state=State(until, settings, *outcome.state),
        trace=outcome.trace,
        name=name,
        num_actions=program.num_actions,
        engine=program.engine,
    )


def _require_no_transformation() -> None:
    current = get_opaque_trace_state()
    with jax.core.eval_context():
        if current != get_opaque_trace_state():
            raise InputError(
                "simulate cannot run inside jit, vmap, grad or scan. Use cbjax.rollout(env, "
                "learner, seed, horizon), which is one trial as a pure function"
            )


class _Axes:
    """The axes of `over`, in the user's order and in a grid's (seed, env, learner) order."""

    def __init__(self, over: Mapping[str, Any], num_seeds: int) -> None:
        if not isinstance(over, Mapping):
            raise InputError('over must be a dict, such as {"learner.gamma": [10, 100]}')
        self.values = {path: _axis_values(path, values) for path, values in over.items()}
        self.shape = (num_seeds, *map(len, self.values.values()))
        checks.require_results_fit(math.prod(self.shape) * 512, "seeds or the grid")
        paths = list(self.values)
        self._order = [
            0,
            *(1 + paths.index(path) for path in self._of("env") + self._of("learner")),
        ]

    def _of(self, owner: str) -> list[str]:
        """The feedback's axes are among the learner's."""
        return [path for path in self.values if path.startswith("env.") == (owner == "env")]

    def of_feedback(self) -> dict[str, list[Any]]:
        paths = [path for path in self.values if path.startswith("feedback.")]
        return {path.partition(".")[2]: self.values[path].tolist() for path in paths}

    def lanes(self, owner: str, component: Component, dtype: str) -> Lanes:
        variants = [component]
        for path in self._of(owner):
            is_inside = isinstance(component, Late) and path.startswith("learner.")
            setting, values = path if is_inside else path.partition(".")[2], self.values[path]
            values = values.tolist() if values.ndim == 1 else list(values)
            variants = [
                variant.replace_at(setting, value) for variant in variants for value in values
            ]
            if len({jax.tree.structure(variant) for variant in variants[: len(values)]}) > 1:
                raise InputError(f"{path} changes the shape of the program: use cbjax.sweep.run")
        columns = zip(*map(jax.tree.leaves, variants), strict=True)
        checks.require_results_fit(
            sum(
                len(column) * column[0].nbytes
                for column in columns
                if not is_number(column[0]) and column[0] is not column[-1]
            ),
            "the arrays swept",
        )
        return Lanes.stack(variants, dtype)

    def in_order(self, tree: Any) -> Any:
        """From the axes (seed, env, learner) to (seed, *grid)."""
        shape = [self.shape[axis] for axis in self._order]
        axes = np.argsort(self._order).tolist()

        def arrange(leaf: np.ndarray) -> np.ndarray:
            split = leaf.reshape(*shape, *leaf.shape[3:])
            return split.transpose(*axes, *range(len(axes), split.ndim))

        return jax.tree.map(arrange, tree)

    def nested(self, tree: Any) -> Any:
        """The inverse of `in_order`."""
        rank = len(self.shape)
        counts = [
            math.prod(len(self.values[path]) for path in self._of(o)) for o in ("env", "learner")
        ]
        return jax.tree.map(
            lambda leaf: np.moveaxis(leaf, self._order, range(rank)).reshape(
                self.shape[0], *counts, *leaf.shape[rank:]
            ),
            tree,
        )


def _axis_values(path: str, values: Any) -> np.ndarray:
    if not str(path).startswith(("env.", "learner.", "feedback.")):
        raise InputError(
            f"cannot sweep {path!r}: paths start with 'env.', 'learner.' or 'feedback.'. "
            "To sweep the horizon, use cbjax.sweep.run"
        )
    with contextlib.suppress(ValueError, TypeError):
        array = np.array(values)
        array = np.array(array.tolist()) if array.dtype == object else array
        if array.ndim and array.size and array.dtype.kind in ("fiu" if array.ndim == 1 else "fiub"):
            return array
    raise InputError(f"over[{path!r}] must be a list of numbers, or of arrays of one shape")
