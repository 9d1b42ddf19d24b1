"""Every policy and learner on one log."""

import dataclasses
import functools
import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbjax.core import InputError, Learner, Oracle
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real
from cbjax.core.terminal import progress_bar
from cbjax.learners.entrants import entrants
from cbjax.logs import words
from cbjax.logs.contenders import Contender, Kind, Play, every_estimate
from cbjax.logs.estimators import Estimate
from cbjax.logs.fitting import FEW_ROWS
from cbjax.logs.given import given
from cbjax.logs.log import Log, contexts_of, expected_rounds, open_rows
from cbjax.logs.model import cross_fit
from cbjax.logs.replaying import SEEDS, replayed, stepper_for
from cbjax.logs.standings import Standings
from cbjax.logs.training import held_out
from cbjax.policy.reliance import relied_on
from cbjax.policy.stepping import too_large
from cbjax.policy.trained import Policy, probabilities_of
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import workers
from cbjax.simulator.checks import whole_number
from cbjax.simulator.program import MAX_TRIAL_BYTES
from cbjax.words.amounts import Figures

_FEWEST_SEEDS = 4
_USUAL_WORK, _MOST_WORK = 1e9, 2e11  # Of one learner's replays, and of all its work: a minute.
_COLUMNS = ["policy", "estimator", "value", "low", "high", "rows", "effective_rows"]


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """What a log says. Figures are in the units of its reward or loss, for one row."""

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
        learners: Those to train and to replay: your own by name, or names from the usual
            comparison. By default all of those, but for any that would take minutes.
        seeds: How many replays each gets. By default 16, and down to 4 for a slow one.
        clip: Adds estimates whose weights are clipped to this.
        oracle: The model of the reward, as for `cross_fit`.
        progress: Whether to show progress on standard error.
    """
    if not isinstance(log, Log):
        raise InputError("evaluate takes what cbjax.logs.load returns")
    check_options(learners, seeds, clip)
    seeds = None if seeds is None else int(seeds)
    plan, left_out = _plan(log, learners, seeds)
    constants = [f"always {name}" for name in (*log.action_names, *log._untaken)]
    names = pd.Index(["logged", "uniform", *constants, *map(str, policies or {}), *plan])
    if names.has_duplicates:
        raise InputError(f"two policies are named {names[names.duplicated()][0]!r}. Rename yours")
    own = {}
    for name, policy in (policies or {}).items():
        with blaming(str(name)):
            own[str(name)] = given(log, policy)

    predictions, count = cross_fit(log, oracle), len(log.action_names)

    def contender(name: str, kind: Kind, probs: Any) -> Contender:
        return Contender.of(log, name, kind, lambda: Play.of(log, predictions, probs))

    fixed = [contender("logged", "logged", None), contender("uniform", "uniform", 1 / count)]
    fixed += [contender(constants[action], "constant", action) for action in range(count)]
    fixed += [contender(name, "given", each.probs) for name, each in own.items()]
    tried = _tried(log, plan, progress)
    learned = [contender(name, "learner", x.probs) for name, x in tried.items() if x.policy]
    replays = {name: each.replay for name, each in tried.items() if each.replay}
    standings = Standings(log, fixed + learned, own, replays)

    columns, winner = None, standings.winner
    if winner and winner.name in tried and (policy := tried[winner.name].policy):
        decide = functools.partial(probabilities_of, policy)
        columns = relied_on(decide, log.features, log._preparation.sources)
    elif winner and winner.name in own and (find := own[winner.name].columns):
        columns = find()
    faults = [f"{name} is left out: {each.fault}." for name, each in tried.items() if each.fault]
    return Evaluation(
        answer=list(words.answer(standings, columns)),
        warnings=[*words.warnings(standings), *left_out, *faults],
        best=winner.name if winner else None,
        ranking=standings.table(),
        estimates=_estimates(standings, fixed, constants[count:], clip),
        _figures=words.figures_for(standings),
    )


def _estimates(
    standings: Standings, fixed: list[Contender], untaken: list[str], clip: float | None
) -> pd.DataFrame:
    log, rows = standings.log, []
    for each in fixed:
        for estimator, estimate in every_estimate(log, each.play(), clip).items():
            *figures, effective = standings.in_units(estimate)
            rows.append((each.name, estimator, *figures, len(log.rewards), effective))
    estimators = dict.fromkeys(row[1] for row in rows)
    rows += [
        (n, e, math.nan, math.nan, math.nan, len(log.rewards), 0)
        for n in untaken
        for e in estimators
    ]
    for name, replay in standings.replays.items():
        rows.append((name, "replay", *standings.in_units(replay), replay.effective_rows))
    return pd.DataFrame(rows, columns=pd.Index(_COLUMNS))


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


class _Task(NamedTuple):
    learner: Learner
    seeds: int
    replay_work: float
    training_work: float


class _Tried(NamedTuple):
    replay: Estimate | None
    probs: np.ndarray | None
    policy: Policy | None
    fault: str


def _plan(log: Log, wanted: Any, seeds: int | None) -> tuple[dict[str, _Task], list[str]]:
    """Which learners to try, and a sentence on each that is left out."""
    usual, rounds, plan, left_out = entrants(), expected_rounds(log), {}, []
    if isinstance(wanted, Mapping):
        for name, learner in wanted.items():
            with blaming(str(name)):
                stepper_for(log, learner).shapes()
        return {str(name): _Task(each, seeds or SEEDS, 1, 4) for name, each in wanted.items()}, []
    if wanted is None and len(log.rewards) < FEW_ROWS * len(log.action_names):
        return {}, [
            f"No learner is tried on under {FEW_ROWS} rows for each action, unless it is named."
        ]
    chances, context = log.propensities[open_rows(log)], contexts_of(log, 0)
    thinned, rows = (chances.min(initial=1) / chances).sum(), len(log.rewards)
    for name in usual if wanted is None else [wanted] if isinstance(wanted, str) else wanted:
        if (size := stepper_for(log, usual[name].learner).state_bytes()) > MAX_TRIAL_BYTES:
            left_out.append(f"{name} is left out: {too_large(size)}.")
            continue
        replay = usual[name].work(context, thinned, rounds) + size
        training = usual[name].work(context, 1.5 * rows, rows)
        if wanted is None and _FEWEST_SEEDS * replay + training > _MOST_WORK:
            left_out.append(f"{name} is left out, since it would be slow. Name it to try it.")
        else:
            count = int(np.clip(_USUAL_WORK / replay, _FEWEST_SEEDS, SEEDS))
            plan[name] = _Task(usual[name].learner, seeds or count, replay, training)
    return plan, left_out


def _tried(log: Log, plan: dict[str, _Task], progress: bool) -> dict[str, _Tried]:
    def attempt(name: str, stop: threading.Event) -> _Tried:
        def did(work: float) -> None:
            advance(work)
            if stop.is_set():
                raise workers.Stopped

        task, replay, per_row = plan[name], None, plan[name].training_work / len(log.rewards)
        try:
            seeds = list(range(task.seeds))
            replay = replayed(log, task.learner, seeds, lambda share: did(share * task.replay_work))
            return _Tried(
                replay, *held_out(log, task.learner, lambda rows: did(rows * per_row)), ""
            )
        except InputError as error:
            return _Tried(replay, None, None, str(error).rstrip("."))

    totals = {name: x.seeds * x.replay_work + 0.85 * x.training_work for name, x in plan.items()}
    with progress_bar("Learning", sum(totals.values()), progress and bool(plan)) as advance:
        found = dict(workers.run_jobs(attempt, sorted(plan, key=lambda name: -totals[name])))
    return {name: found[name] for name in plan}
