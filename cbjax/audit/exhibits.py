"""The instances of an audit that get a file and a picture, and how the learner behaves on them."""

import dataclasses
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.analysis.intervals import mean_interval
from cbjax.audit.behaviour import Behaviour, runs_to_watch, watch
from cbjax.audit.request import SYMBOLS, Request
from cbjax.audit.results import Case, Hardest
from cbjax.core.terminal import progress_bar
from cbjax.report.files import file_names
from cbjax.search.arena import Arena
from cbjax.search.families import FAMILIES
from cbjax.settings.writing import sweep_file
from cbjax.simulator import workers


@dataclasses.dataclass(frozen=True, eq=False)
class Exhibit:
    """An instance that the report shows."""

    case: Case
    found: Hardest
    file: str
    title: str
    text: str = ""
    """Its sweep file."""
    seen: Behaviour | None = None


def instance_files(cases: list[Case]) -> list[str]:
    """The file of each case's hardest instance at the largest x."""
    stems = file_names(case.name for case in cases)
    return [f"hard/{stems[case.name]}-{case.family}.toml" for case in cases]


def watched(
    cases: list[Case], request: Request, arena: Arena, out: Path, progress: bool
) -> list[Exhibit]:
    """Every case's exhibits, each with a few runs that were traced."""

    def complete(exhibit: Exhibit, stop: threading.Event) -> Exhibit:
        env, horizon = exhibit.found.env, exhibit.found.horizon
        seeds = np.flatnonzero(exhibit.found.failed_at == 0)[: runs_to_watch(env, horizon)]
        seen = watch(exhibit.case.learner, env, horizon, seeds, arena.dtype) if len(seeds) else None
        advance(1)
        return dataclasses.replace(
            exhibit, text=_sweep_file(exhibit, request, arena, out), seen=seen
        )

    pairs = zip(cases, instance_files(cases), strict=True)
    exhibits = [exhibit for case, file in pairs for exhibit in _exhibits(case, file, request)]
    with progress_bar("Watching", len(exhibits), progress) as advance:
        completed = dict(workers.run_jobs(complete, exhibits))
    return [completed[exhibit] for exhibit in exhibits]


def _exhibits(case: Case, file: str, request: Request) -> list[Exhibit]:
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
        Exhibit(
            case,
            found,
            file.removesuffix(".toml") + f"{suffix}.toml",
            f"{case.name} on {case.family}, {SYMBOLS[request.x]} = {request.values[place]}",
        )
        for place, found, suffix in shown.values()
    ]


def _sweep_file(exhibit: Exhibit, request: Request, arena: Arena, out: Path) -> str:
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
