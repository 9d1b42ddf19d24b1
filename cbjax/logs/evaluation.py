"""Every policy and learner on one log."""

import dataclasses
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbjax.core import InputError, Learner, Oracle
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real
from cbjax.core.terminal import progress_bar
from cbjax.learners.entrants import entrants
from cbjax.logs import words
from cbjax.logs.contenders import Contender
from cbjax.logs.fixed import fixed_policies, given
from cbjax.logs.log import Log, contexts_of, expected_rounds
from cbjax.logs.model import cross_fit
from cbjax.logs.replaying import SEEDS, replayed, stepper_for
from cbjax.logs.standings import Standings
from cbjax.policy.stepping import too_large
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import workers
from cbjax.simulator.checks import whole_number
from cbjax.simulator.program import MAX_TRIAL_BYTES
from cbjax.words.amounts import Figures

_FEWEST_SEEDS = 6
_USUAL_WORK, _MOST_WORK = 5e9, 2e11  # For one learner: about a second, and a minute.
_COLUMNS = ["policy", "estimator", "value", "low", "high", "rows", "effective_rows"]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """What a log says. Figures are in the reward's units, for one row."""

    answer: list[str]
    """A few sentences, of which the first is the verdict."""
    warnings: list[str]
    """Each reason to doubt a figure, and each learner that was left out."""
    best: str | None
    """The best policy's name, if it is shown to beat the logger."""
    ranking: pd.DataFrame = dataclasses.field(repr=False)
    """One row for each policy, with its gain over the logger: `ranking.csv`."""
    estimates: pd.DataFrame = dataclasses.field(repr=False)
    """One row for each policy and estimator: `estimates.csv`."""
    _figures: Figures = dataclasses.field(repr=False)


def evaluate(
    log: Log,
    policies: Mapping[str, Any] | None = None,
    learners: Mapping[str, Learner] | Sequence[str] | None = None,
    *,
    seeds: int | None = None,
    clip: float | None = None,
    oracle: Oracle | None = None,
    progress: bool = False,
) -> Evaluation:
    """Estimate the logger, uniform play, each constant action, and these policies and learners.

    Args:
        log: What `load` returns.
        policies: By name, a saved `Policy` or its probabilities: (n, K) or (K,) in the order of
            `action_names`, or a DataFrame with the actions as columns.
        learners: Those to replay: your own by name, or names from the usual comparison. By
            default all of those, but for any that would take minutes.
        seeds: How many replays each gets. By default 16, and down to 6 for a slow one.
        clip: Adds estimates whose weights are clipped to this.
        oracle: The reward model of `dm` and `dr`, as for `cross_fit`.
        progress: Whether to show progress on standard error.
    """
    if not isinstance(log, Log):
        raise InputError("evaluate takes what cbjax.logs.load returns")
    check_options(learners, seeds, clip)
    seeds = None if seeds is None else int(seeds)
    plan, left_out = _replays(log, learners, seeds)
    constants = [f"always {name}" for name in (*log.action_names, *log._untaken)]
    names = ["logged", "uniform", *constants, *map(str, policies or {}), *plan]
    for name in pd.Index(names)[pd.Index(names).duplicated()]:
        raise InputError(f"two policies are named {name!r}. Rename yours")
    own = {}
    for name, policy in (policies or {}).items():
        with blaming(str(name)):
            own[str(name)] = given(log, policy)

    fixed = list(fixed_policies(log, own, cross_fit(log, oracle), clip))
    replays = _replayed(log, plan, progress)
    failed = [f"{name} failed, and is left out." for name in plan if replays[name] is None]
    learned = list(filter(None, map(replays.get, plan)))
    standings = Standings(log, [contender for contender, _ in fixed] + learned, own)

    rows: list[Any] = [
        (contender.name, estimator, *estimate[:3], len(log.rewards), estimate.effective_rows)
        for contender, estimates in fixed
        for estimator, estimate in estimates.items()
    ]
    for name in constants[len(log.action_names) :]:
        rows += [(name, each, *[math.nan] * 3, len(log.rewards), 0) for each in fixed[0][1]]
    rows += [(each.name, "replay", *each.estimate, each.estimate[3]) for each in learned]
    return Evaluation(
        answer=list(words.answer(standings)),
        warnings=[*words.warnings(standings), *left_out, *failed],
        best=standings.winner.name if standings.winner else None,
        ranking=standings.table(),
        estimates=pd.DataFrame(rows, columns=pd.Index(_COLUMNS)),
        _figures=words.figures_for(standings),
    )


def check_options(learners: Any, seeds: Any, clip: Any) -> None:
    """Refuse what `evaluate` would, without a log."""
    if not (clip is None or (is_real(clip) and 1 <= clip < math.inf)):
        raise InputError(f"clip is the largest weight, and must be at least 1, got {clip!r}")
    if seeds is not None:
        whole_number("seeds", seeds, 2, 10_000)
    if not isinstance(learners, Mapping | None):
        for name in [learners] if isinstance(learners, str) else learners:
            if name not in entrants():
                raise unknown("learner", name, entrants())


_Plan = dict[str, tuple[Learner, int, float]]  # A learner, its seeds, and the work of one.


def _replays(log: Log, wanted: Any, seeds: int | None) -> tuple[_Plan, list[str]]:
    """What to replay, and a sentence on each learner that is left out."""
    usual, rounds, plan, left_out = entrants(), expected_rounds(log), {}, []
    if isinstance(wanted, Mapping):
        for name, learner in wanted.items():
            with blaming(str(name)):
                stepper_for(log, learner).shapes()
        return {str(name): (learner, seeds or SEEDS, 1) for name, learner in wanted.items()}, []
    thinned = (log.propensities.min() / log.propensities).sum()
    for name in usual if wanted is None else [wanted] if isinstance(wanted, str) else wanted:
        learner, work = usual[name].learner, usual[name].work(contexts_of(log, 0), thinned, rounds)
        if (size := stepper_for(log, learner).state_bytes()) > MAX_TRIAL_BYTES:
            left_out.append(f"{name} is left out: {too_large(size)}.")
        elif wanted is None and _FEWEST_SEEDS * (work + size) > _MOST_WORK:
            left_out.append(f"{name} is left out, since it would be slow. Name it to replay it.")
        else:
            count = int(np.clip(_USUAL_WORK / (work + size), _FEWEST_SEEDS, SEEDS))
            plan[name] = learner, seeds or count, work + size
    return plan, left_out


def _replayed(log: Log, plan: _Plan, progress: bool) -> dict[str, Contender | None]:
    def play(name: str, stop: threading.Event) -> Contender | None:
        def on_block(share: float) -> None:
            advance(share * work)
            if stop.is_set():
                raise workers.Stopped

        learner, seeds, work = plan[name]
        return replayed(log, name, learner, list(range(seeds)), on_block)

    totals = {name: seeds * work for name, (_, seeds, work) in plan.items()}
    with progress_bar("Replaying", sum(totals.values()), progress and bool(plan)) as advance:
        return dict(workers.run_jobs(play, sorted(plan, key=lambda name: -totals[name])))
