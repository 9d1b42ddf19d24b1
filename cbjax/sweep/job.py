"""A checked sweep and the folder that it runs in: what is missing there, and playing that."""

import contextlib
import dataclasses
import shutil
import time
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbjax.analysis.claims import Claim, parse_claims
from cbjax.analysis.points import setting_table
from cbjax.core import InputError
from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.remote import connected
from cbjax.report import OutputFolder
from cbjax.report.files import file_names
from cbjax.simulator.grid import Devices, Tile
from cbjax.sweep import local, results, tiles
from cbjax.sweep.cluster import Cluster
from cbjax.sweep.comparison import Comparison
from cbjax.sweep.plan import Plan, make_plan
from cbjax.sweep.searches import Searches
from cbjax.sweep.spec import Chosen, Sweep
from cbjax.sweep.tuning import Tuning


class Played(NamedTuple):
    """What `Job.play` did."""

    chosen: Chosen
    plan: Plan
    trials: int
    seconds: float


@dataclasses.dataclass(frozen=True)
class Job:
    """Get one from `open_job`."""

    plan: Plan
    """Of the sweep's points, or of stand-ins for those that `choice` will choose."""
    choice: Searches | Tuning | None
    comparison: Comparison | None
    claims: list[Claim]
    folder: OutputFolder
    cluster: Cluster | None
    progress: bool

    @property
    def store(self) -> Store:
        return Store(self.folder.path / tiles.FOLDER)

    def stored(self, plan: Plan) -> np.ndarray:
        """Which trials are done, (point, seed)."""
        return tiles.stored_trials(self.store, plan.ids, plan.sweep.seeds)

    def play(self, shard: tuple[int, int] = (0, 1)) -> Played:
        """Choose the points, and play this shard's missing trials of them."""
        began = time.perf_counter()
        if shard[1] > 1 or self.cluster is not None:
            _require_checkable(self.plan)
        self.store.folder.mkdir(parents=True, exist_ok=True)
        chosen = Chosen(self.plan.sweep, {}, [])
        if isinstance(self.choice, Searches):
            chosen = self.choice.chosen(self.store, self.progress)
        elif isinstance(self.choice, Tuning):
            self._play("Tuning", self.choice.plan, self.choice.remaining(self.store))
            chosen = self.choice.chosen(self.store)
        plan = make_plan(chosen.sweep, self.plan.devices) if self.choice else self.plan
        missing = plan.remaining(self.stored(plan), shard)
        self._play("Simulating", plan, missing)
        return Played(chosen, plan, sum(tile.size for tile in missing), time.perf_counter() - began)

    def _play(self, label: str, plan: Plan, missing: list[Tile]) -> None:
        if not missing:
            return
        if (free := shutil.disk_usage(self.folder.path).free) < plan.result_bytes:
            raise OSError(
                f"the results need {plan.result_bytes / 2**20:,.1f} MiB or more, and the "
                f"disk of {self.folder.path} has {free / 2**20:,.1f} MiB free"
            )
        rounds = sum(tile.size * tile.grid.horizon for tile in missing)
        with progress_bar(label, rounds, self.progress) as advance:
            (self.cluster or local).play_tiles(plan, missing, self.store, advance)


@contextlib.contextmanager
def open_job(
    sweep: Sweep,
    out: Path,
    *,
    comparison: Comparison | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    outputs: bool = True,
    is_sharded: bool = False,
) -> Generator[Job]:
    """Check everything that can be checked before any work, writing nothing."""
    names = _file_names(sweep, comparison is not None) if outputs else []
    folder = OutputFolder(out, "sweep", [results.FILE, *names])
    with connected(scheduler) as client:
        cluster = None if client is None else Cluster(client)
        devices = cluster.devices() if cluster else Devices.local()
        if is_sharded:  # Shards must agree on the tiles, whatever cores each has.
            devices = devices._replace(cores=1)
        choice = None
        if sweep.table.get("tune", False) is not False:
            choice = Tuning(sweep, devices)
        elif any(claim.get("search") for claim in sweep.claims):
            choice = Searches(sweep, client)
        plan = make_plan(choice.outline() if choice else sweep, devices)
        yield Job(plan, choice, comparison, _claims(plan), folder, cluster, progress)


def _require_checkable(plan: Plan) -> None:
    for point, grid in zip(plan.sweep.points, plan.grid_of, strict=True):
        if grid.program.advance.is_opaque:
            raise InputError(
                f"learners.{point.name} calls code outside JAX, so nothing can show that another "
                "process runs the same. Run this sweep without --shard and --scheduler"
            )


def _claims(plan: Plan) -> list[Claim]:
    if not plan.sweep.claims:
        return []

    def recorded(learner: str) -> set[str]:
        pairs = zip(plan.sweep.points, plan.grid_of, strict=True)
        programs = {grid.program for point, grid in pairs if point.name == learner}
        names = {"regret"}.union(*(program.records for program in programs))
        return names if any(program.theorem for program in programs) else names - {"bound"}

    points = pd.DataFrame(results.coordinates(plan))
    settings = setting_table(points["learner"], plan.settings)
    return parse_claims(plan.sweep.claims, points, recorded, settings)


def _file_names(sweep: Sweep, is_comparison: bool) -> list[str]:
    """What the report may have, as far as that is known before any work."""
    names = ["report.html", "summary.csv", "regret.png", "ratios.csv", "differences.csv"]
    for position in range(1, len(sweep.claims) + 1):
        names += ["claims.csv", f"claim-{position}.png", f"claim-{position}.pdf"]
    if any(claim.get("search") for claim in sweep.claims):
        stems = file_names(point.name for point in sweep.points).values()
        names += [f"hard/{stem}-[0-9]*.toml" for stem in stems]
    if sweep.table.get("tune"):
        names.append("tuning.csv")
    return [*names, "ranking.csv", "answer.png"] if is_comparison else names
