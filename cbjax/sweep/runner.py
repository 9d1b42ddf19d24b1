"""A sweep from start to finish: check, plan, play what is missing, write the outputs."""

import contextlib
import dataclasses
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbjax.core import InputError
from cbjax.core.imports import meanwhile
from cbjax.core.terminal import progress_bar
from cbjax.report import ledger
from cbjax.simulator.grid import Devices, Tile
from cbjax.sweep import local, results, spec
from cbjax.sweep.cluster import Cluster
from cbjax.sweep.comparison import Comparison
from cbjax.sweep.plan import Plan, make_plan
from cbjax.sweep.store import Store

if TYPE_CHECKING:
    import xarray

    from cbjax.report.outputs import Outputs
    from cbjax.sweep.answer import Answer
    from cbjax.sweep.searches import Searches
    from cbjax.sweep.tuning import Tuning


def run(
    sweep: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    outputs: bool = True,
    engine: str | None = None,
) -> "xarray.Dataset":
    """Run a sweep and return its results. Failed trials are marked in `failed_at`.

    Args:
        sweep: A sweep file, the name of a bundled one, or a dict of the same shape, in which
            components may stand for their tables.
        out: The folder to resume from and write to. Without one, nothing is kept.
        seeds: Overrides the sweep's number of seeds.
        scheduler: The address of a Dask scheduler to hand the work to.
        progress: Whether to show progress on standard error.
        outputs: Whether to write the summary, figures and report beside `results.nc`. If not,
            those of an earlier run are removed.
        engine: Overrides the sweep's engine: "auto", "vector" or "xla".
    """
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        read = spec.read(sweep, seeds, engine)
        job = stack.enter_context(open_job(read, folder, scheduler, progress))
        with job.exclusive():
            job.play()
            return job.finish(outputs and out is not None)[0]


@dataclasses.dataclass
class Job:
    """A checked sweep and the folder that it runs in."""

    plan: Plan
    claims: list[Any]
    out: Path
    cluster: Cluster | None
    progress: bool
    searches: "Searches | None" = None
    """Until `play` has run them, the plan has stand-ins for the instances that they find."""
    tuning: "Tuning | None" = None
    """Until `play` has run it, the plan has each learner's first setting."""
    comparison: Comparison | None = None
    answer: "Answer | None" = None
    """Of a comparison, once it is finished."""
    play_seconds: float = 0.0

    @property
    def store(self) -> Store:
        return Store(self.out)

    def stored(self) -> Any:
        """Which trials are done, (point, seed)."""
        return self.store.done(self.plan.ids, self.plan.sweep.seeds)

    @contextlib.contextmanager
    def exclusive(self, on_wait: Callable[[], None] = lambda: None) -> Generator[None]:
        """Hold the folder, waiting for any other command that holds it."""
        import filelock

        self.store.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.store.folder / "lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def play(self, shard: tuple[int, int] = (0, 1), imports: Sequence[str] = ()) -> int:
        """Play this shard's missing trials, and return how many there were.

        The modules in `imports` load while the trials compile, which leaves Python idle.
        """
        if shard[1] > 1 or self.cluster is not None:
            _require_checkable(self.plan)
        self.store.folder.mkdir(parents=True, exist_ok=True)
        if self.searches is not None:
            found = self.searches.run(self.store.folder, self.progress)
            self.plan = make_plan(found, self.plan.devices)
        if self.tuning is not None:
            self._play("Tuning", self.tuning.plan, self.tuning.remaining(self.store))
            self.tuning.read(self.store)
            self.plan = make_plan(self.tuning.chosen(), self.plan.devices)
        tiles = self.plan.remaining(self.stored(), shard)
        with meanwhile(imports):
            return self._play("Simulating", self.plan, tiles)

    def _play(self, label: str, plan: Plan, tiles: list[Tile]) -> int:
        if not tiles:
            return 0
        if (free := shutil.disk_usage(self.out).free) < plan.result_bytes:
            raise OSError(
                f"the results need {plan.result_bytes / 2**20:,.1f} MiB or more, and the "
                f"disk of {self.out} has {free / 2**20:,.1f} MiB free"
            )
        began = time.perf_counter()
        rounds = sum(tile.size * tile.grid.horizon for tile in tiles)
        with progress_bar(label, rounds, self.progress) as advance:
            (self.cluster or local).play_tiles(plan, tiles, self.store, advance)
        self.play_seconds += time.perf_counter() - began
        return sum(tile.size for tile in tiles)

    def finish(self, outputs: bool = True) -> tuple["xarray.Dataset", "Outputs | None"]:
        """Write `results.nc`, and if asked the other outputs."""
        dataset = played = results.assemble(self.plan, self.store)
        if self.comparison is not None:
            dataset = self.comparison.restated(played)
        results.save(dataset, self.out)
        self.store.tidy()
        if not outputs:
            ledger.remove_outputs(self.out)
            return dataset, None
        from cbjax.report.outputs import write_outputs
        from cbjax.report.spreadsheet import to_csv

        files = self.searches.files(self.plan.sweep, self.out) if self.searches else {}
        notes, opening = [self.tuning.sentence()] if self.tuning else [], None
        if self.tuning is not None:
            tried, scale = self.tuning.table(), self.comparison.shrinkage if self.comparison else 1
            files["tuning.csv"] = to_csv(tried.assign(regret=scale * tried["regret"]))
        if self.comparison is not None:
            from cbjax.sweep.answer import Answer

            self.answer = Answer(self.comparison, self.plan.sweep, played)
            notes, opening = [], self.answer.opening(notes)
            files["ranking.csv"] = to_csv(self.answer.ranking)
        return dataset, write_outputs(dataset, self.claims, self.out, files, notes, opening)


@contextlib.contextmanager
def open_job(
    sweep: spec.Sweep,
    out: Path,
    scheduler: str | None,
    progress: bool,
    comparison: Comparison | None = None,
    is_sharded: bool = False,
) -> Generator[Job]:
    """Check everything that can be checked before any work, writing nothing."""
    _check_folder(out)
    with contextlib.ExitStack() as stack:
        cluster = (
            None
            if scheduler is None
            else stack.enter_context(contextlib.closing(Cluster(scheduler)))
        )
        searches = _searches(sweep, out)
        devices = Devices.local() if cluster is None else cluster.devices()
        if is_sharded:  # Shards must agree on the tiles, whatever cores each has.
            devices = devices._replace(cores=1)
        tuning = _tuning(sweep, devices, out)
        sweep = tuning.chosen() if tuning else searches.outline() if searches else sweep
        if comparison is not None:
            ledger.require_own(out, r"ranking\.csv|answer\.png")
        plan = make_plan(sweep, devices)
        yield Job(plan, _claims(plan), out, cluster, progress, searches, tuning, comparison)


def _tuning(sweep: spec.Sweep, devices: Devices, out: Path) -> "Tuning | None":
    if sweep.table.get("tune", False) is False:
        return None
    from cbjax.sweep.tuning import Tuning

    ledger.require_own(out, r"tuning\.csv")
    return Tuning(sweep, devices)


def _searches(sweep: spec.Sweep, out: Path) -> "Searches | None":
    if not any(claim.get("search") for claim in sweep.claims):
        return None
    from cbjax.sweep.searches import Searches

    ledger.require_own(out, r"hard/\w+-\d+\.toml")
    return Searches(sweep)


def _require_checkable(plan: Plan) -> None:
    for point, grid in zip(plan.sweep.points, plan.grid_of, strict=True):
        if grid.program.advance.is_opaque:
            raise InputError(
                f"learners.{point.name} calls code outside JAX, so nothing can show that another "
                "process runs the same. Run this sweep without --shard and --scheduler"
            )


def _claims(plan: Plan) -> list[Any]:
    if not plan.sweep.claims:
        return []
    import pandas

    from cbjax.analysis.claims import parse_claims
    from cbjax.analysis.points import setting_table

    def recorded(learner: str) -> set[str]:
        pairs = zip(plan.sweep.points, plan.grid_of, strict=True)
        programs = {grid.program for point, grid in pairs if point.name == learner}
        names = {"regret"}.union(*(program.records for program in programs))
        return names if any(program.theorem for program in programs) else names - {"bound"}

    points = pandas.DataFrame(results.coordinates(plan))
    settings = setting_table(points["learner"], plan.settings)
    return parse_claims(plan.sweep.claims, points, recorded, settings)


def _check_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; the output needs a folder")
    for name, work in ("audit.csv", "an audit"), ("estimates.csv", "a log's evaluation"):
        if (out / name).exists():
            raise InputError(
                f"{out} holds {work}, whose files would be lost. Choose another folder"
            )
    names = sorted(path.name for path in out.glob("*"))
    taken = [name for name in names if name == results.FILE or ledger.OUTPUT.fullmatch(name)]
    if taken and not (Store(out).folder.is_dir() or ledger.FILE in names):
        raise InputError(
            f"{out} already holds {', '.join(taken)}, which no sweep has written, and a run would "
            "overwrite that. Choose another folder"
        )
