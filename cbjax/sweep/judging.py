"""What each learner of a comparison loses on each row, so that rows can be judged as evidence.

The policy that `--save` would leave is trained on some units, and valued on others. Under late
feedback, forgetting or the file's order, and on candidates, the question is how a learner fares
while it goes on learning, so each row counts as its pass meets it.
"""

import itertools
import threading
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax.core.checksums import checksum
from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.datasets.sample import Sample
from cbjax.environments.candidates import Candidates
from cbjax.learners.entrants import entrants
from cbjax.learners.pairing import innermost
from cbjax.policy.stepping import Learned, Stepper, shared
from cbjax.simulator import workers
from cbjax.simulator.program import numerics
from cbjax.simulator.simulate import simulate
from cbjax.simulator.streams import Stream, stream_keys
from cbjax.sweep.comparison import Comparison
from cbjax.sweep.plan import Plan
from cbjax.sweep.spec import Point

_MOST_TRACED = 2**24  # Rounds × actions.


class Judged(NamedTuple):
    """One policy's losses, on the range that is played."""

    by_row: np.ndarray
    """NaN for a row that does not count, and for all if it failed."""
    by_seed: np.ndarray


def is_online(comparison: Comparison) -> bool:
    env = comparison.data.env
    is_taught = comparison.has_conditions or env.order == "file"
    is_ungrouped = comparison.data.sample.count == env.default_horizon
    return isinstance(env, Candidates) or (is_taught and is_ungrouped)


def judge(comparison: Comparison, plan: Plan, store: Store, progress: bool) -> dict[str, Judged]:
    """Each learner's, by name."""
    sweep, online = plan.sweep, is_online(comparison)
    indices = [index for index, point in enumerate(sweep.points) if point.name in entrants()]

    def judged(index: int, stop: threading.Event) -> Judged:
        name = (
            f"judged-{checksum(plan.ids[index], sweep.seeds, comparison.data.sample.units, online)}"
        )
        if (stored := store.load(name)) is None:
            value = _along_its_pass if online else _held_out
            stored = value(
                comparison, sweep.points[index], sweep.seeds, sweep.options.engine
            )._asdict()
            store.save(name, stored)
        advance(1)
        return Judged(**stored)

    with progress_bar("Judging", len(indices), progress) as advance:
        found = dict(workers.run_jobs(judged, indices))
    return {sweep.points[index].name: found[index] for index in indices}


def in_judged_order(env: Any, sample: Sample) -> Any:
    """The dataset with its rows in the order in which a judged learner meets them."""
    order = np.concatenate(sample.stages(env.order == "file"))
    names = [name for name in ("features", "labels", "losses") if hasattr(env, name)]
    return env.replace(order="file", **{name: getattr(env, name)[order] for name in names})


def _held_out(comparison: Comparison, point: Point, seeds: int, engine: str) -> Judged:
    env: Any = point.env
    stages = comparison.data.sample.stages(env.order == "file")
    order, learner = np.concatenate(stages), innermost(point.learner)
    ordered, count = in_judged_order(env, comparison.data.sample), len(comparison.data.action_names)
    with numerics("float32"):
        stepper = Stepper(learner, ordered.problem(None, len(order)))
    losses, state, done = np.full((seeds, len(order)), np.nan, np.float32), None, 0
    for seen, new in itertools.pairwise(stages):
        done += len(seen)
        state = simulate(
            ordered, learner, seeds=seeds, regrets=(), until=done, state=state, engine=engine
        ).state
        table = (
            env.losses[new] if hasattr(env, "losses") else env.labels[new, None] != np.arange(count)
        )
        for seed in range(seeds):
            own = jax.tree.map(lambda leaf, seed=seed: leaf[seed], state.learner)
            learned = Learned(own, np.int32(done), np.uint32(seed))
            losses[seed, new] = (
                stepper.decide(learned, shared(env.features[new], count)).probs * table
            ).sum(1)
    valued = order[len(stages[0]) :]
    return Judged(losses.mean(0), losses[:, valued].sum(1, float) / max(len(valued), 1))


def _along_its_pass(comparison: Comparison, point: Point, seeds: int, engine: str) -> Judged:
    """The rows are those of seed 0. The sweep has the seeds."""
    rounds = min(point.horizon, _MOST_TRACED // len(comparison.constants))
    run = simulate(point.env, point.learner, until=rounds, regrets=(), trace=True, engine=engine)
    assert run.trace is not None
    with numerics("float32"):
        order = point.env.instance(stream_keys(np.uint32(0))[Stream.INSTANCE.value], point.horizon)
    losses = np.full(point.horizon, np.nan, np.float32)
    losses[np.asarray(order)[:rounds]] = run.trace.loss[0]
    return Judged(losses, np.zeros(0))
