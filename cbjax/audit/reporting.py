"""From an audit's results to its report."""

import typing
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.audit import words
from cbjax.audit.exhibits import Exhibit
from cbjax.audit.explanation import explain
from cbjax.audit.request import Request
from cbjax.audit.results import Audit, Case
from cbjax.environments import GivenLinear, GivenPhases, GivenTables
from cbjax.report import Picture, Report, Section, Verbatim
from cbjax.report.parts import Part
from cbjax.search.families import FAMILIES
from cbjax.search.plans import skipped_in_words
from cbjax.words.amounts import listed_in_words

FILES = "audit.csv", "sizes.csv", "audit.png", "report.html"


def report_of(audit: Audit, request: Request, exhibits: list[Exhibit], out: Path) -> Report:
    """The answers, and then each case's hardest instance, the gravest first."""

    def gravity(case: Case) -> Any:
        steepness = np.nan_to_num(case.fit.slope)
        return not case.failed, not case.is_violated, case.setting == "outside", -steepness

    names, sections = list(dict.fromkeys(audit.table["learner"])), []
    if len(audit.answers) > 1:
        sections.append(Section("Each learner", [audit.answers], is_open=True, is_printed=True))
    cases = sorted(dict.fromkeys(exhibit.case for exhibit in exhibits), key=gravity)
    for case in cases:
        parts: list[Part] = [f"Searched: {FAMILIES[case.family]}. {words.detail(case)}"]
        parts += [part for each in exhibits if each.case is case for part in _details(each, out)]
        heading = f"The hardest instance for {case.name} on {case.family}"
        sections.append(Section(heading, parts, is_open=case is cases[0]))
    overview = Picture(
        lambda plots: plots.audits.audit_figure(audit.table, audit.sizes),
        "Mean regret on the hardest instance found, and its share of the bound along each size.",
    )
    failed = audit.table["failed"].sum()
    return Report(
        title=f"Audit of {names[0] if len(names) == 1 else f'{len(names)} learners'}",
        sentences=audit.answers if len(audit.answers) == 1 else [_tally(audit)],
        picture=overview,
        table=words.short_table(audit),
        note=" ".join([words.CAVEAT, *skipped_in_words(audit.skipped)]),
        errors=[f"{failed:,} trials failed, and are left out of the means."] if failed else [],
        is_refuted=bool(audit.table["bound_violated"].any()),
        sections=[*sections, Section("The search", [str(request)])],
        files={"audit.csv": audit.table, "sizes.csv": audit.sizes, "audit.png": overview}
        | {exhibit.file: exhibit.text for exhibit in exhibits},
    )


def _details(exhibit: Exhibit, out: Path) -> list[Part]:
    found, seen, env = exhibit.found, exhibit.seen, typing.cast(Any, exhibit.found.env)

    def draw(_: Any) -> Any:
        from cbjax.plotting.instances import exhibit_figure

        played, runs = None, (found.rounds, found.regret)
        if seen is not None:
            rounds = np.unique(np.linspace(1, found.horizon, 256).astype(int))
            played = seen.timeline(env.means.shape[1])
            runs = rounds, seen.regret.cumsum(1)[:, rounds - 1]
        return exhibit_figure(env, played, runs, (found.rounds, found.bound))

    sentences = list(explain(env, seen)) if seen else []
    if (failed := np.flatnonzero(found.failed_at)).size:
        first = failed[found.failed_at[failed].argmin()]
        sentences.insert(
            0,
            f"{len(failed)} of {len(found.failed_at)} runs fail here, the earliest in round "
            f"{found.failed_at[first]} of seed {first}.",
        )
    picture = Picture(draw, f"{exhibit.title}. Actions, contexts and phases count from 0.")
    return [
        picture
        if isinstance(env, GivenTables | GivenLinear | GivenPhases)
        else f"{exhibit.title}.",
        sentences,
        Verbatim(f"cbjax sweep {(out / exhibit.file).as_posix()} --out DIR"),
    ]


def _tally(audit: Audit) -> str:
    """Several learners' results in one sentence, with each under its gravest fault."""
    table, parts = audit.table, []
    is_linear = (table["x"] == "horizon") & (table["slope"] >= words.NEARLY_LINEAR)
    for fault, rows in (
        ("failed trials", table["failed"] > 0),
        ("a violated bound", table["bound_violated"]),
        ("nearly linear regret", is_linear & (table["setting"] != "outside")),
    ):
        if names := table.loc[rows[table.index], "learner"].unique().tolist():
            parts.append(f"{fault} for {listed_in_words(names)}")
            table = table[~table["learner"].isin(names)]
    found = "; ".join(parts) or "no violated bound and no failed trial"
    return f"Among {len(audit.answers)} learners, the search found {found}."
