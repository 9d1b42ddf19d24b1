"""An audit from start to finish: check, climb each family in turn, and report."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cbjax.audit import exhibits, reporting, words
from cbjax.audit.climbing import Climb
from cbjax.audit.request import Request, make_request
from cbjax.audit.results import Audit, audit_table, sizes_table
from cbjax.audit.starts import Start, Starts, read_starts
from cbjax.core import Environment, InputError, Learner
from cbjax.core.errors import require_known
from cbjax.report import Report
from cbjax.search.arena import Arena, together
from cbjax.search.families import family_hunts, sizes_of
from cbjax.search.hardest import MOST_SEEDS, SEEDS, Hardest, played_anew, tested
from cbjax.search.hunt import DEFAULT_BUDGET, Hunt, Rung, checked_budget, hardest_of
from cbjax.search.places import Place
from cbjax.search.plans import Effort, Quarry, Skipped, planned, require_some
from cbjax.search.playing import Court
from cbjax.search.settings import Settings
from cbjax.search.sizes import EPSILON, SYMBOLS, Sizes, with_epsilon
from cbjax.settings.learners import Learners, read_learners
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks

_Size = int | Iterable[int] | None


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
    start: Starts = None,
    scheduler: str | None = None,
) -> Audit:
    """Search for each learner's hardest instances, up every size, in each family it can play.

    Args:
        learners: A learner, a kind, "module:Class", a TOML file, or a dict of learners by name.
        out: The folder to resume from and write to. Without one, nothing is kept.
        families: Some of "tables", "linear", "misspecified" and "adversary"; by default all.
        x: Which of the next four sizes grows. It takes a list, and the others a number.
            If x is the horizon and has no list, the sizes that are not given are climbed too.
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
        start: Your own instances: environments, or TOML files that declare some.
        scheduler: The address of a Dask scheduler to hand the searches to.
    """
    sizes = {"horizon": horizon, "num_actions": num_actions, "num_functions": num_functions}
    sizes |= {"dimension": dimension, "num_contexts": num_contexts}
    request = make_request(Effort.of(families, seeds, budget, seed, engine), x, sizes, epsilon)
    place = Place(None if out is None else Path(out), outputs, progress, scheduler)
    return audit(learners, request, place, start)[0]


def audit(
    source: Learners, request: Request, place: Place, start: Starts = None
) -> tuple[Audit, Report | None]:
    """`run`, with the report if it wrote one."""
    learners, table = read_learners(source)
    court = request.effort.court(table)
    quarries, skipped = _growing(
        *planned(learners, request.ladder, request.effort, court), request.x
    )
    require_some(learners, quarries, skipped)
    starts = _shared_out(read_starts(start), quarries, request, court)
    names = [*reporting.FILES, *exhibits.possible_files(quarries)]
    with place.opened("audit", names, court) as (arena, folder):
        place.tell(str(request))
        cases = []
        for quarry, own in zip(quarries, starts, strict=True):
            climb = Climb(quarry, request, own, len(quarries))
            cases.append(place.finish(arena, quarry.family, climb.planned_rounds(), climb.run()))
            if quarries[1:]:
                place.tell(f"{quarry.name} on {quarry.family}: {words.detail(cases[-1])}")
        found = Audit(
            table=audit_table(
                cases, exhibits.instance_files(cases) if folder else [""] * len(cases)
            ),
            sizes=sizes_table(cases),
            hardest={(case.name, case.family): case.hardest for case in cases},
            skipped=skipped,
            answers=[words.answer([c for c in cases if c.name == name]) for name in learners],
        )
        if folder is None:
            return found, None
        shown = exhibits.watched(cases, court, folder.path, place.progress)
        folder.write(report := reporting.report_of(found, request, shown, folder.path))
    return found, report


def _growing(quarries: list[Quarry], skipped: Skipped, x: str) -> tuple[list[Quarry], Skipped]:
    """Those whose instances have the size x."""
    own = [q._replace(hunts=[hunt for hunt in q.hunts if x in sizes_of(hunt)]) for q in quarries]
    flat = {
        (q.name, q.family): f"its instances here have no {SYMBOLS[x]}" for q in own if not q.hunts
    }
    return [quarry for quarry in own if quarry.hunts], skipped | flat


def _shared_out(
    starts: list[Start], quarries: list[Quarry], request: Request, court: Court
) -> list[list[Start]]:
    """Each quarry's. An instance that no learner would meet is refused."""
    shares: list[list[Start]] = [[] for _ in quarries]
    for start in starts:
        refusal = InputError(
            f"{start.name} belongs to the family {start.family}, which is not searched"
        )
        for quarry, own in zip(quarries, shares, strict=True):
            if quarry.family == start.family:
                try:
                    with blaming(f"{quarry.name} cannot play {start.name}"):
                        for horizon in start.horizons or [request.ladder[-1].horizon]:
                            court.grid(
                                quarry.learner, [start.env], checks.horizon_for(start.env, horizon)
                            )
                    own.append(start)
                except InputError as error:
                    refusal = error
        if not any(own and own[-1] is start for own in shares):
            raise refusal
    return shares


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
    court = Court(checks.float_type(dtype), checks.engine_name(engine))
    count = checks.whole_number("seeds", seeds, 1, MOST_SEEDS)
    options: dict[str, Any] = {
        "budget": checked_budget(budget),
        "seed": checks.whole_number("seed", seed, 0, 2**32),
    }
    if isinstance(family, Environment) and not sizes:
        rung = Rung(Settings(family, over or {}), checks.horizon_for(family, horizon))
        hunts = [Hunt(learner, [rung], court, **options)]
    elif isinstance(family, str) and over is None:
        require_known("size", sizes, [field.name for field in dataclasses.fields(Sizes)])
        epsilon = sizes.pop("epsilon", EPSILON)
        ladder = [with_epsilon(Sizes(horizon=horizon, **sizes), epsilon)]
        hunts = family_hunts(learner, family, ladder, court, **options)
    else:
        raise InputError("give a family's name and its sizes, or an environment and over")
    arena = Arena(court)
    found = hardest_of([row[0] for row in arena.finish(together([hunt.run() for hunt in hunts]))])
    horizon = hunts[0].rungs[0].horizon
    return tested([arena.finish(played_anew(learner, found.env, horizon, count, found.weight))])[0]
