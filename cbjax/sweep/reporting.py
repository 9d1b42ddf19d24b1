"""From a sweep's results to its report."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from cbjax import analysis
from cbjax.analysis import ALLOWANCE, Claim, Finding
from cbjax.analysis.violations import violation_warnings, violations
from cbjax.report import Note, Picture, Report, Section, Verbatim
from cbjax.report.leads import edges, least_regret, nearest_bound, short_rows
from cbjax.report.parts import Content
from cbjax.report.verdicts import gravest_first, verdicts
from cbjax.words.names import short_name
from cbjax.words.tables import readable

_SHORT_ROWS, _LONG_ROWS, _MOST_TOGETHER, _MOST_FAILURES = 16, 500, 5, 10
_REGRET = "Mean regret over seeds, with its 95% interval."
_CLAIM = "Means with 95% intervals, and their fit. Below is the slope from each point to the next."
_TABLES = {
    "claims": (
        "Every claim",
        "The slope of ln y on ln x in the upper half of its range, with a 95% bootstrap interval "
        f"over seeds and searches. It matches within {ALLOWANCE} of the exponent, if its interval "
        f"is within {2 * ALLOWANCE}. It grows faster or slower if its whole interval is more than "
        f"{ALLOWANCE} away. A claim of at most or at least forbids one side only, and holds "
        "otherwise. A steep slope has not settled, as long as the learner meets a bound of the "
        "claimed rate.",
    ),
    "summary": (
        "Every point",
        "Means at the horizon with 95% intervals. Failed trials are left out.",
    ),
    "ratios": ("Regret over bound", "Mean regret as a share of the theorem's bound."),
    "differences": (
        "Paired differences",
        "The regret of learner minus that of versus, on the same seeds, each at its best swept "
        "setting. Below 0, learner is better.",
    ),
}


class _Digest(NamedTuple):
    """An answer, and the few rows that show it."""

    sentences: list[str]
    cells: pd.DataFrame
    note: str


def report_of(
    results: xr.Dataset,
    claims: Sequence[Claim] = (),
    notes: Sequence[str] = (),
    files: Mapping[str, Content] = {},
    opening: Report | None = None,
) -> Report:
    """The verdicts if there are claims, and otherwise who has the least regret. `notes` follow.

    An `opening` answers in their place, and the rest stands below it.
    """
    groups = [analysis.check_claims(results, [claim]) for claim in claims]
    findings = [finding for group in groups for finding in group]
    tables = {
        "summary": analysis.summarize(results),
        "claims": analysis.claims_table(findings),
        "ratios": analysis.bound_ratios(results),
        "differences": analysis.paired_differences(results),
    }
    summary, alarms = tables["summary"], violation_warnings(results, violations(results))
    rows, choice = short_rows(summary)
    first = _digest([*least_regret(results, summary)], rows, choice, "summary.csv", len(summary))
    sections = []
    if findings:
        is_all_claimed = len(rows) <= len({claim.learner for claim in claims})
        parts = [" ".join(first.sentences), first.cells, Note(first.note)]
        sections.append(Section("Regret", parts, is_printed=not is_all_claimed))
        rows = analysis.claims_table(
            gravest_first(findings) if findings[_SHORT_ROWS:] else findings
        )
        first = _digest([*verdicts(findings)], rows, "", "claims.csv", len(rows))

    warnings = [
        f"claim {position} ({group[0].claim.learner}): {warning}"
        for position, group in enumerate(groups, 1)
        for warning in dict.fromkeys(w for finding in group for w in finding.warnings)
        if warning not in alarms.values()
    ]
    if not any(claim.best_over for claim in claims):
        warnings += edges(summary)
    drawn, (picture, *others) = _pictures(results, groups)
    sections += [Section("More figures", others)] if others else []
    violated = [f"{learner}: {alarm}." for learner, alarm in alarms.items()]
    report = Report(
        title=results.attrs.get("title") or "cbjax sweep",
        sentences=[*violated, *first.sentences, *nearest_bound(tables["ratios"]), *notes],
        picture=picture,
        table=first.cells,
        note=first.note,
        warnings=warnings,
        errors=list(_failures(results)),
        is_refuted=bool(alarms) or any(finding.refuted for finding in findings),
        sections=[*sections, *_whole_tables(tables), _settings(results)],
        files={**{f"{name}.csv": x for name, x in tables.items() if len(x)}, **drawn, **files},
    )
    return report if opening is None else _below(opening, report, violated)


def _below(opening: Report, sweep: Report, violated: list[str]) -> Report:
    sections = [Section("Warnings on regret", [list(sweep.warnings)])] if sweep.warnings else []
    sections += [Section("Regret", [sweep.picture])] if sweep.picture else []
    sections += sweep.sections
    return dataclasses.replace(
        opening,
        warnings=[*violated, *opening.warnings],
        errors=sweep.errors,
        is_refuted=sweep.is_refuted,
        sections=[*opening.sections, *sections],
        files={**sweep.files, **opening.files},
    )


def _digest(sentences: list[str], rows: pd.DataFrame, how: str, file: str, total: int) -> _Digest:
    cells, shared = readable(rows.head(_SHORT_ROWS))
    notes = [how, shared]
    if "±" in cells.to_string():
        notes.append("Intervals are 95%.")
    if len(cells) < total:
        notes.append(f"All {total:,} rows are in {file}.")
    return _Digest(sentences, cells, " ".join(filter(None, notes)))


def _pictures(
    results: xr.Dataset, groups: list[list[Finding]]
) -> tuple[dict[str, Picture], list[Picture]]:
    """The files, and the page's figures with the one that shows the answer first."""
    files = {"regret.png": Picture(lambda plots: plots.plot_regret(results, title=""), _REGRET)}
    shown = []
    for position, group in enumerate(groups, 1):
        caption = f"Claim {position}. {_CLAIM}" if groups[1:] else _CLAIM
        shown.append(Picture(lambda plots, own=group: plots.plot_findings(own), caption))
        files[f"claim-{position}.png"] = files[f"claim-{position}.pdf"] = shown[-1]
    shown.append(files["regret.png"])

    def gravest(plots: Any) -> Any:
        """With a few findings that can share its panel."""
        findings = [finding for group in groups for finding in group]
        leading = plots.slopes.by_panel(gravest_first(findings))[0][:_MOST_TOGETHER]
        return plots.plot_findings(sorted(leading, key=findings.index))

    def first_panel(plots: Any) -> Any:
        paths = plots.overview.usual_panels(results)[0]
        return plots.plot_regret(results, x=short_name(paths[0]) if paths else "round", title="")

    if len(groups) > 1:
        shown.insert(0, Picture(gravest, _CLAIM))
    elif not groups and results.sizes["point"] > len(set(results["learner"].to_numpy())):
        shown.insert(0, Picture(first_panel, _REGRET))
    return files, shown


def _whole_tables(tables: Mapping[str, pd.DataFrame]) -> Iterator[Section]:
    for name, (heading, explanation) in _TABLES.items():
        if rows := len(tables[name]):
            cells, shared = readable(tables[name].head(_LONG_ROWS))
            rest = f"All {rows:,} rows are in {name}.csv." if rows > _LONG_ROWS else ""
            yield Section(heading, [explanation, cells, Note(f"{shared} {rest}".strip())])


def _settings(results: xr.Dataset) -> Section:
    facts = [f"{k} {v}" for k, v in results.attrs.items() if k not in ("title", "axes", "sweep")]
    if "engine" in results.coords:
        facts.append(f"engine {' and '.join(sorted(set(results['engine'].to_numpy())))}")
    sweep = json.dumps(json.loads(results.attrs.get("sweep", "{}")), indent=2, ensure_ascii=False)
    return Section("Settings", [Verbatim(sweep), Note(", ".join(facts).replace("_", " "))])


def _failures(results: xr.Dataset) -> Iterator[str]:
    failed_at = results["failed_at"].to_numpy()
    if not len(failed := np.argwhere(failed_at > 0)):
        return
    yield (
        f"{len(failed):,} of {failed_at.size:,} trials failed and are left out of the means. They "
        "met a non-finite number, a loss outside [0, 1] or probabilities that are no distribution."
    )
    paths = json.loads(results.attrs.get("axes", "[]"))
    for point, seed in failed[:_MOST_FAILURES]:
        values = {path: results[path].values[point] for path in paths}
        place = "".join(f", {p} = {v}" for p, v in values.items() if str(v) not in ("", "nan"))
        name = results["learner"].values[point]
        yield f"learner {name}{place}, seed {seed}, round {failed_at[point, seed]:,}"
    if len(failed) > _MOST_FAILURES:
        yield "There are more: results.nc marks them all in failed_at."
