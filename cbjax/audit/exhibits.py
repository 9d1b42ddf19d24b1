"""The instances of an audit that get a file and a picture, and how the learner behaves on them."""

import dataclasses
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbjax.audit.behaviour import Behaviour, runs_to_watch, watch
from cbjax.audit.results import Case, Probe
from cbjax.core.terminal import progress_bar
from cbjax.report.files import file_names
from cbjax.search.files import instance_file
from cbjax.search.hardest import Hardest
from cbjax.search.plans import Quarry
from cbjax.search.playing import Court
from cbjax.simulator import workers

_SUFFIXES = "", "-violation", "-failure", "-short"


@dataclasses.dataclass(frozen=True, eq=False)
class Exhibit:
    """An instance that the report shows."""

    case: Case
    found: Hardest
    file: str
    title: str
    text: bytes = b""
    """Its sweep file."""
    seen: Behaviour | None = None


def instance_files(cases: Sequence[Case | Quarry], suffix: str = "") -> list[str]:
    """The file of each case's hardest instance at the largest x."""
    stems = file_names(case.name for case in cases)
    return [f"hard/{stems[case.name]}-{case.family}{suffix}.toml" for case in cases]


def possible_files(quarries: Sequence[Quarry]) -> list[str]:
    return [file for suffix in _SUFFIXES for file in instance_files(quarries, suffix)]


def watched(cases: list[Case], court: Court, out: Path, progress: bool) -> list[Exhibit]:
    """Every case's exhibits, each with a few runs that were traced if they are short enough."""

    def complete(exhibit: Exhibit, stop: threading.Event) -> Exhibit:
        case, found, seen = exhibit.case, exhibit.found, None
        seeds = np.flatnonzero(found.failed_at == 0)[: runs_to_watch(found.env, found.horizon)]
        if len(seeds):
            seen = watch(case.learner, found.env, found.horizon, seeds, court.dtype)
        advance(1)
        text = instance_file(case.name, case.learner, found, exhibit.title, court, out)
        return dataclasses.replace(exhibit, text=text, seen=seen)

    exhibits = [
        Exhibit(
            case,
            probe.found,
            instance_files(cases, suffix)[place],
            f"{case.name} on {case.family}, {probe.place}",
        )
        for place, case in enumerate(cases)
        for suffix, probe in _shown(case).items()
    ]
    with progress_bar("Watching", len(exhibits), progress) as advance:
        completed = dict(workers.run_jobs(complete, exhibits))
    return [completed[exhibit] for exhibit in exhibits]


def _shown(case: Case) -> dict[str, Probe]:
    """The hardest instance at the largest x, and any others that are needed to see a fault."""
    top = case.along_x[-1]
    wanted = (
        [top],
        [case.gravest] if case.is_violated and not top.found.is_violation else [],
        [probe for probe in reversed(case.probes) if probe.found.failed_at.any()],
        [probe for probe in case.along_x if runs_to_watch(probe.found.env, probe.found.horizon)],
    )
    shown: dict[str, Probe] = {}
    for suffix, probes in zip(_SUFFIXES, wanted, strict=True):
        if probes and all(probes[-1] is not probe for probe in shown.values()):
            shown[suffix] = probes[-1]
    return shown
