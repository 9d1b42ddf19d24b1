"""An audit from start to finish: check, search, play the winners on other seeds, and report."""

import dataclasses
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.analysis.intervals import mean_error
from cbjax.analysis.violations import violated
from cbjax.audit import exhibits, reporting, words
from cbjax.audit.learners import Learners, read_learners, setting_of
from cbjax.audit.request import EPSILON, SEEDS, SYMBOLS, Request, make_request, with_epsilon
from cbjax.audit.results import Audit, Case, Hardest, audit_table, sizes_table, slope_of
from cbjax.core import Environment, InputError, Learner
from cbjax.core.errors import require_known
from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.report import OutputFolder, Report
from cbjax.report.files import file_names
from cbjax.search.arena import Arena
from cbjax.search.hunt import DEFAULT_BUDGET, Hunt, Rung
from cbjax.search.hunts import checked_budget, family_hunts, run_hunts
from cbjax.search.settings import Settings
from cbjax.search.sizes import Sizes
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks, workers

_STORE = ".cbjax-audit"
_Size = int | Iterable[int] | None
_Hunts = dict[tuple[str, str], list[Hunt]]


def run(
    learners: Learners,
    out: str | Path | None = None,
    *,
    families: str | Iterable[str] | None = None,
    x: str = "horizon",
    horizon: _Size = None,
    num_actions: _Size = None,
    num_functions: _Size = None,
    dimension: _Size = None,
    num_contexts: int | None = None,
    epsilon: float | str = EPSILON,
    seeds: int = SEEDS,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    progress: bool = False,
    outputs: bool = True,
    engine: str | None = None,
) -> Audit:
    """Search for each learner's hardest instances, over a range of x, in each family it can play.

    Args:
        learners: A learner, a kind, "module:Class", a TOML file, or a dict of learners by name.
        out: The folder to resume from and write to. Without one, nothing is kept.
        families: Some of "tables", "linear", "misspecified" and "adversary"; by default all.
        x: Which of the next four sizes grows. It takes a list, and the others a number.
        horizon: T.
        num_actions: K.
        num_functions: N, the size of a class of functions or policies.
        dimension: d.
        num_contexts: S; by default as few as the other sizes need.
        epsilon: The misspecified family's ε: a number, or a formula in T, K, N and d.
        seeds: How many seeds the reported regret is the mean of.
        budget: Millions of rounds that each search evolves for, at each size.
        seed: The search's own seed.
        progress: Whether to show progress on standard error.
        outputs: Whether to write the tables, the report and the hard instances into `out`.
        engine: "auto", "vector" or "xla", as for `simulate`; by default the file's, or "auto".
    """
    sizes = {"horizon": horizon, "num_actions": num_actions, "num_functions": num_functions}
    sizes |= {"dimension": dimension, "num_contexts": num_contexts}
    request = make_request(families, x, sizes, epsilon, seeds, budget, seed, engine)
    return audit(learners, request, None if out is None else Path(out), progress, outputs)[0]


def audit(
    source: Learners,
    request: Request,
    out: Path | None,
    progress: bool,
    writes: bool = True,
    on_start: Callable[[], None] = lambda: None,
) -> tuple[Audit, Report | None]:
    """`run`, with the report if it wrote one. `on_start` is called once nothing can be refused."""
    learners, table = read_learners(source)
    dtype = checks.float_type(table.get("dtype", "float32"))
    engine = checks.engine_name(request.engine or table.get("engine", "auto"))
    arena = Arena(dtype, engine, None if out is None else Store(out / _STORE))
    hunts, skipped = _plan(learners, request, arena)
    if out is None or not writes:
        on_start()
        return _searched(learners, hunts, skipped, request, arena, progress, False)[0], None
    stems = file_names(name for name, _ in hunts)
    instances = [
        f"hard/{stems[name]}-{family}{suffix}.toml"
        for name, family in hunts
        for suffix in ("", "-violation", "-failure", "-short")
    ]
    with OutputFolder(out, "audit", [*reporting.FILES, *instances]) as folder:
        on_start()
        found, cases = _searched(learners, hunts, skipped, request, arena, progress, True)
        shown = exhibits.watched(cases, request, arena, out, progress)
        folder.write(report := reporting.report_of(found, request, shown, out))
    return found, report


def _searched(
    learners: Mapping[str, Learner],
    hunts: Any,
    skipped: dict[tuple[str, str], str],
    request: Request,
    arena: Arena,
    progress: bool,
    has_files: bool,
) -> tuple[Audit, list[Case]]:
    rounds = sum(hunt.planned_rounds() for group in hunts.values() for hunt in group)
    rounds += len(hunts) * request.seeds * sum(sizes.horizon for sizes in request.ladder)
    with progress_bar("Searching", rounds, progress) as advance:
        cases = _cases(hunts, request, dataclasses.replace(arena, advance=advance))
    files = exhibits.instance_files(cases) if has_files else [""] * len(cases)
    found = Audit(
        table=audit_table(cases, request, files),
        sizes=sizes_table(cases, request),
        hardest={(case.name, case.family): case.hardest for case in cases},
        skipped=skipped,
        answers=[words.answer([c for c in cases if c.name == name], request) for name in learners],
    )
    return found, cases


def search(
    learner: Learner,
    family: str | Environment,
    horizon: int,
    *,
    over: Mapping[str, Sequence[float]] | None = None,
    seeds: int = SEEDS,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    dtype: str = "float32",
    engine: str = "auto",
    **sizes: Any,
) -> Hardest:
    """The hardest instance that one search finds. It can refute a bound, and never prove one.

    Args:
        learner: The learner.
        family: The name of a family, or any environment whose settings `over` ranges over.
        horizon: T.
        over: With an environment, ranges such as `{"env.gap": (0.001, 0.5)}`. Each entry of an
            array setting has the whole range.
        seeds: How many seeds the instance is then played on.
        budget: Millions of rounds to evolve for.
        seed: The search's own seed.
        dtype: "float32" or "float64".
        engine: "auto", "vector" or "xla", as for `simulate`.
        sizes: With a family, any of the sizes of `run`, and `epsilon`.
    """
    if not isinstance(learner, Learner):
        raise InputError(f"search takes a Learner first, not {learner!r}")
    arena = Arena(checks.float_type(dtype), checks.engine_name(engine))
    count = checks.whole_number("seeds", seeds, 1, 2**14)
    options: dict[str, Any] = {
        "budget": checked_budget(budget),
        "seed": checks.whole_number("seed", seed, 0, 2**32),
    }
    if isinstance(family, Environment) and not sizes:
        rung = Rung(Settings(family, over or {}), checks.horizon_for(family, horizon))
        hunts = [Hunt(learner, [rung], **options)]
    elif isinstance(family, str) and over is None:
        allowed = [field.name for field in dataclasses.fields(Sizes)]
        require_known("size", sizes, allowed)
        epsilon = sizes.pop("epsilon", EPSILON)
        ladder = [with_epsilon(Sizes(horizon=horizon, **sizes), epsilon)]
        hunts = family_hunts(learner, family, ladder, arena, **options)
    else:
        raise InputError("give a family's name and its sizes, or an environment and over")
    [[found]] = run_hunts([hunts], arena)
    return _reported([(learner, found.hardest, hunts[0].rungs[0].horizon)], count, arena)[0]


def _plan(
    learners: Mapping[str, Learner], request: Request, arena: Arena
) -> tuple[_Hunts, dict[tuple[str, str], str]]:
    """The hunts of each learner and family, and why the others have none."""
    hunts, skipped = {}, {}
    options = {"budget": request.budget, "seed": request.seed}
    for name, learner in learners.items():
        for family in request.families:
            try:
                with blaming("it cannot play there"):
                    group = family_hunts(learner, family, request.ladder, arena, **options)
            except InputError as refusal:
                skipped[name, family] = str(refusal)
                continue
            if group := [hunt for hunt in group if _grows(hunt)]:
                hunts[name, family] = group
            else:
                skipped[name, family] = f"its instances here have no {SYMBOLS[request.x]}"
        if not any(owner == name for owner, _ in hunts):
            reasons = (f"\n  {family}: {skipped[name, family]}" for family in request.families)
            raise InputError(f"there is nothing to search for {name}.{''.join(reasons)}")
    return hunts, skipped


def _grows(hunt: Hunt) -> bool:
    first, last = hunt.rungs[0], hunt.rungs[-1]
    return (first.horizon, first.space.shapes) != (last.horizon, last.space.shapes)


def _cases(hunts: _Hunts, request: Request, arena: Arena) -> list[Case]:
    founds = run_hunts(list(hunts.values()), arena, tightest=True)
    entries = {
        id(env): (group[0].learner, env, sizes.horizon)
        for group, row in zip(hunts.values(), founds, strict=True)
        for found, sizes in zip(row, request.ladder, strict=True)
        for env in filter(None, found)
    }
    played = dict(
        zip(entries, _reported(list(entries.values()), request.seeds, arena), strict=True)
    )
    cases = []
    for ((name, family), group), row in zip(hunts.items(), founds, strict=True):
        hardest = [played[id(found.hardest)] for found in row]
        tightest = [played[id(found.tightest or found.hardest)] for found in row]
        learner, is_bounded = group[0].learner, any(np.isfinite(t.bound[-1]) for t in tightest)
        cases.append(
            Case(
                name=name,
                learner=learner,
                family=family,
                setting=setting_of(learner, family, is_bounded, request.ladder[0]),
                hardest=hardest,
                tightest=tightest,
                failures=sum(hunt.failures for hunt in group),
                fit=slope_of(request.values, hardest),
            )
        )
    return cases


def _reported(
    entries: list[tuple[Learner, Environment, int]], seeds: int, arena: Arena
) -> list[Hardest]:
    """Each instance on a sweep's seeds. All their comparisons with bounds count as one family."""

    def play(index: int, stop: threading.Event) -> Any:
        learner, env, horizon = entries[index]
        return dataclasses.replace(arena, stop=stop).play(learner, [env], horizon, np.arange(seeds))

    played = dict(workers.run_jobs(play, range(len(entries))))
    trials = (played[index] for index in range(len(entries)))
    regret, bounds, failed_at = map(np.concatenate, zip(*trials, strict=True))
    bounds = mean_error(bounds, axis=1)[0]
    above, reported = violated(regret, bounds), []
    for index, (_, env, horizon) in enumerate(entries):
        rounds = checks.checkpoint_rounds(checks.DEFAULT_CHECKPOINTS, horizon)
        reported.append(
            Hardest(
                env=env,
                horizon=horizon,
                rounds=rounds,
                regret=regret[index],
                bound=bounds[index],
                failed_at=failed_at[index],
                violated_at=int(rounds[above[index]].max(initial=0)),
            )
        )
    return reported
