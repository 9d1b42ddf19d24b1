"""A law from start to finish: check, search each family's design in turn, and report."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cbjax.core import InputError
from cbjax.law import reporting
from cbjax.law.design import Design, first_ladder
from cbjax.law.formulas import require_formula
from cbjax.law.results import Law, Measured
from cbjax.report import Report
from cbjax.search.hunt import DEFAULT_BUDGET
from cbjax.search.places import Place
from cbjax.search.plans import Effort, planned, require_some, within_setting
from cbjax.settings.learners import Learners, read_learners

SEEDS = 128


def run(
    learners: Learners,
    out: str | Path | None = None,
    *,
    families: str | Iterable[str] | None = None,
    rate: str | None = None,
    seeds: int = SEEDS,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    progress: bool = False,
    outputs: bool = True,
    engine: str | None = None,
    scheduler: str | None = None,
) -> Law:
    """Measure how the worst regret found grows with every size, in each family of its setting.

    Args:
        learners: A learner, a kind, "module:Class", a TOML file, or a dict of learners by name.
        out: The folder to resume from and write to. Without one, nothing is kept.
        families: Some of "tables", "linear", "misspecified" and "adversary".
        rate: A formula in T, K, N, d and ε. By default it is the learner's bound, or else the
            fitted powers. The other arguments are those of `audit.run`.
    """
    place = Place(None if out is None else Path(out), outputs, progress, scheduler)
    return law(learners, Effort.of(families, seeds, budget, seed, engine), rate, place)[0]


def law(
    source: Learners, effort: Effort, rate: str | None, place: Place
) -> tuple[Law, Report | None]:
    """`run`, with the report if it wrote one."""
    if not isinstance(rate, str | None):
        raise InputError(f'rate must be a formula such as "sqrt(K T ln N)", not {rate!r}')
    learners, table = read_learners(source)
    court, designs = effort.court(table), []
    quarries, skipped = within_setting(*planned(learners, first_ladder(), effort, court))
    for quarry in quarries:
        design = Design(quarry, effort.seeds, len(quarries))
        try:
            if rate is not None:
                require_formula(rate, design.names, quarry.family, design.planned_sizes())
            designs.append(design)
        except InputError as refusal:
            skipped[quarry.name, quarry.family] = str(refusal)
    require_some(learners, [design.quarry for design in designs], skipped)
    with place.opened("law", reporting.FILES, court) as (arena, folder):
        place.tell(str(effort))
        every = []
        for design in designs:
            ladders = place.finish(
                arena, design.quarry.family, design.planned_rounds(), design.run()
            )
            every.append(Measured(design, ladders, rate))
            if designs[1:]:
                place.tell(reporting.answer(every[-1]))
        found = Law(
            table=pd.DataFrame(row for each in every for row in each.law_rows()),
            constants=pd.DataFrame(row for each in every for row in each.constant_rows()),
            points=pd.DataFrame(row for each in every for row in each.point_rows()),
            skipped=skipped,
            answers=[reporting.answer(each) for each in every],
        )
        if folder is None:
            return found, None
        folder.write(report := reporting.report_of(found, every, effort))
    return found, report
