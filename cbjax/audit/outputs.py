"""An audit's files: its tables, its hard instances as sweep files, and its page."""

import dataclasses
import re
import threading
import typing
from pathlib import Path
from typing import Any

import numpy as np

from cbjax._version import __version__
from cbjax.analysis.intervals import mean_interval
from cbjax.analysis.leaders import listed_in_words
from cbjax.audit import words
from cbjax.audit.behaviour import Behaviour, runs_to_watch, watch
from cbjax.audit.explanation import explain
from cbjax.audit.request import SYMBOLS, Request
from cbjax.audit.results import Audit, Case, Hardest
from cbjax.core import InputError
from cbjax.core.terminal import progress_bar
from cbjax.report import html, ledger
from cbjax.report.pictures import png
from cbjax.report.spreadsheet import to_csv
from cbjax.search.arena import Arena
from cbjax.search.families import FAMILIES
from cbjax.simulator import workers
from cbjax.sweep.writing import sweep_file

_STORE = ".cbjax-audit"


@dataclasses.dataclass(frozen=True, eq=False)
class _Exhibit:
    """An instance that gets a file and a picture."""

    case: Case
    found: Hardest
    file: str
    title: str


def store_in(out: Path) -> Path:
    """Where the search keeps its trials. A folder where other files would be lost is refused."""
    if any(path.exists() and not path.is_dir() for path in (out, out / "hard")):
        raise InputError(f"{out} and {out / 'hard'} must be folders, and one is a file")
    for name, work in ("results.nc", "a sweep"), ("estimates.csv", "a log's evaluation"):
        if (out / name).exists():
            raise InputError(
                f"{out} holds {work}, whose report would be lost. Choose another folder"
            )
    instances = rf"hard/\w+-({'|'.join(FAMILIES)})(-violation|-failure|-short)?\.toml"
    ledger.require_own(out, rf"audit\.(csv|png)|sizes\.csv|report\.html|{instances}")
    return out / _STORE


def instance_files(cases: list[Case]) -> list[str]:
    """The file of each case's hardest instance at the largest x."""
    stems = ledger.file_names(case.name for case in cases)
    return [f"hard/{stems[case.name]}-{case.family}.toml" for case in cases]


def write(
    audit: Audit, cases: list[Case], request: Request, arena: Arena, out: Path, progress: bool
) -> None:
    """Write everything, and remove what an earlier audit left."""
    pairs = zip(cases, audit.table["instance"], strict=True)
    exhibits = [exhibit for case, file in pairs for exhibit in _exhibits(case, file, request)]
    files = {"audit.csv": to_csv(audit.table), "sizes.csv": to_csv(audit.sizes)}
    for exhibit in exhibits:
        files[exhibit.file] = _sweep_file(exhibit, request, arena, out).encode()
    source = ledger.digest(
        b"".join([*files.values(), str([__version__, out, request, audit]).encode()])
    )
    if ledger.is_current(out, source):
        return

    def watched(exhibit: _Exhibit, stop: threading.Event) -> Behaviour | None:
        env, horizon = exhibit.found.env, exhibit.found.horizon
        seeds = np.flatnonzero(exhibit.found.failed_at == 0)[: runs_to_watch(env, horizon)]
        return watch(exhibit.case.learner, env, horizon, seeds, arena.dtype) if len(seeds) else None

    details: dict[_Exhibit, list[str]] = {}
    with progress_bar("Drawing", len(exhibits), progress) as advance:
        for exhibit, seen in workers.run_jobs(watched, exhibits):
            details[exhibit] = _details(exhibit, seen, out)
            advance(1)
    files["audit.png"] = _overview(audit)
    page = _page(audit, request, files["audit.png"], {each: details[each] for each in exhibits})
    ledger.write(out, source, files | {"report.html": page.encode()})


def _exhibits(case: Case, file: str, request: Request) -> list[_Exhibit]:
    """The hardest instance at the largest x, and any others that are needed to see a fault."""
    places, shown = range(len(case.hardest)), {id(case.hardest[-1]): (-1, case.hardest[-1], "")}
    if case.is_violated and not case.hardest[-1].violated_at:
        shown[id(case.nearest[1])] = (*case.nearest, "-violation")
    for suffix, wanted in (
        ("-failure", [i for i in places if case.hardest[i].failed_at.any()]),
        (
            "-short",
            [i for i in places if runs_to_watch(case.hardest[i].env, case.hardest[i].horizon)],
        ),
    ):
        for place in wanted[-1:]:
            shown.setdefault(id(case.hardest[place]), (place, case.hardest[place], suffix))
    return [
        _Exhibit(
            case,
            found,
            file.removesuffix(".toml") + f"{suffix}.toml",
            f"{case.name} on {case.family}, {SYMBOLS[request.x]} = {request.values[place]}",
        )
        for place, found, suffix in shown.values()
    ]


def _sweep_file(exhibit: _Exhibit, request: Request, arena: Arena, out: Path) -> str:
    case, found = exhibit.case, exhibit.found
    mean, low, high = mean_interval(found.regret[:, -1])
    bound = f" The bound is {found.bound[-1]:.5g}." * bool(np.isfinite(found.bound[-1]))
    notes = [
        f"Found by the audit among: {FAMILIES[case.family]}.",
        f"Mean regret on these seeds is {mean:.5g} ({low:.5g} to {high:.5g}).{bound}",
    ]
    keys: dict[str, Any] = {
        "title": exhibit.title,
        "seeds": request.seeds,
        "horizon": found.horizon,
    }
    keys |= {"regrets": []} | ({} if arena.dtype == "float32" else {"dtype": arena.dtype})
    keys |= {} if arena.engine == "auto" else {"engine": arena.engine}
    name = re.sub(r"[./]|^kind$|^\s*$", "_", case.name)
    return sweep_file(found.env, name, case.learner, out / "hard", notes, **keys)


def _overview(audit: Audit) -> bytes:
    from cbjax.plotting.audits import audit_figure

    return png(lambda _: audit_figure(audit.table, audit.sizes))


def _details(exhibit: _Exhibit, seen: Behaviour | None, out: Path) -> list[str]:
    from cbjax.plotting.instances import exhibit_figure

    found, env = exhibit.found, typing.cast(Any, exhibit.found.env)
    played, runs = None, (found.rounds, found.regret)
    if seen is not None:
        rounds = np.unique(np.linspace(1, found.horizon, 256).astype(int))
        played, runs = (
            seen.timeline(env.means.shape[1]),
            (rounds, seen.regret.cumsum(1)[:, rounds - 1]),
        )
    picture = png(lambda _: exhibit_figure(env, played, runs, (found.rounds, found.bound)))
    sentences = list(explain(env, seen)) if seen else []
    if (failed := np.flatnonzero(found.failed_at)).size:
        first = failed[found.failed_at[failed].argmin()]
        sentences.insert(
            0,
            f"{len(failed)} of {len(found.failed_at)} runs fail here, the earliest in round "
            f"{found.failed_at[first]} of seed {first}.",
        )
    command = f"cbjax sweep {(out / exhibit.file).as_posix()} --out DIR"
    return [
        html.figure(picture, f"{exhibit.title}. Actions, contexts and phases count from 0."),
        html.bullets(sentences),
        html.tag("pre", command),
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


def _page(
    audit: Audit, request: Request, overview: bytes, details: dict[_Exhibit, list[str]]
) -> str:
    is_one = len(audit.answers) == 1
    parts = html.opening(
        audit.answers if is_one else [_tally(audit)],
        html.figure(overview, "Mean regret on the hardest instance found at each size."),
        words.short_table(audit, request),
        " ".join([words.CAVEAT, *words.skipped(audit)]),
    )
    parts += [] if is_one else [html.bullets(audit.answers)]

    def gravity(case: Case) -> Any:
        steepness = np.nan_to_num(case.fit.slope)
        return not case.failed, not case.is_violated, case.setting == "outside", -steepness

    cases = sorted(dict.fromkeys(exhibit.case for exhibit in details), key=gravity)
    for case in cases:
        said = html.tag("p", f"Searched: {FAMILIES[case.family]}. {words.detail(case, request)}")
        own = [part for exhibit, each in details.items() if exhibit.case is case for part in each]
        heading = f"The hardest instance for {case.name} on {case.family}"
        parts.append(html.details(heading, said, *own, is_open=case is cases[0]))
    parts.append(html.details("The search", html.tag("p", str(request))))
    names = list(dict.fromkeys(audit.table["learner"]))
    return html.document(
        f"Audit of {names[0] if len(names) == 1 else f'{len(names)} learners'}", parts
    )
