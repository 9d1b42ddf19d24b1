"""A sweep from start to finish: check, plan, play what is missing, write the outputs."""

import contextlib
import dataclasses
import functools
import shutil
import tempfile
import time
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbjax.core import InputError
from cbjax.core.terminal import progress_bar
from cbjax.report import OutputFolder, Report
from cbjax.report.files import file_names
from cbjax.report.parts import Content
from cbjax.simulator.grid import Devices, Tile
from cbjax.simulator.run import warn_of_failures
from cbjax.sweep import local, results, spec
from cbjax.sweep.cluster import Cluster
from cbjax.sweep.comparison import Comparison, comparison
from cbjax.sweep.plan import Plan, make_plan
from cbjax.sweep.store import Store

if TYPE_CHECKING:
    import xarray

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
            those of an earlier run stay as they are.
        engine: Overrides the sweep's engine: "auto", "vector" or "xla".
    """
    read = spec.read(sweep, seeds, engine)
    return _finished(read, None, out, scheduler, progress, outputs).results


def compare(
    path: str | Path | None = None,
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    tune: bool = False,
    engine: str | None = None,
    progress: bool = False,
    **options: Any,
) -> "Answer":
    """Compare the usual learners over one pass of a labelled file, as `cbjax sweep --data` does.

    The answer has the `winner`, the learners that it `ties` with, and the `ranking` as a table.

    Args:
        path: A file, or "openml:ID".
        out: The folder to resume from and write to. Without one, nothing is kept.
        seeds: How many shuffles of the rows; by default 5.
        tune: Whether each learner first tries 8 settings, on other seeds.
        engine: "auto", "vector" or "xla".
        progress: Whether to show progress on standard error.
        options: Any of `cbjax.datasets.load`, such as `label`; and `delay`, `random_delay`,
            `batch` and `forgetting`.
    """
    table = comparison(path, **options) | ({"tune": True} if tune else {})
    compared = Comparison.of(spec.read(table, seeds, engine))
    answer = _finished(compared.sweep, compared, out, None, progress, True).answer
    assert answer is not None
    return answer


def _finished(
    sweep: spec.Sweep,
    compared: Comparison | None,
    out: str | Path | None,
    scheduler: str | None,
    progress: bool,
    outputs: bool,
) -> "Finished":
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        outputs = outputs and out is not None
        job = stack.enter_context(open_job(sweep, path, scheduler, progress, compared, outputs))
        with job.folder:
            job.play()
            finished = job.finish()
            job.folder.write(
                finished.report() if outputs else finished.bare(), keep_others=not outputs
            )
    warn_of_failures(finished.results["failed_at"].to_numpy(), stacklevel=4)
    return finished


@dataclasses.dataclass(frozen=True, eq=False)
class Finished:
    """A sweep's results, and all else that its report needs."""

    results: "xarray.Dataset"
    claims: list[Any]
    notes: list[str]
    files: dict[str, Content]
    answer: "Answer | None"
    """Of a comparison."""

    def bare(self) -> Report:
        """`results.nc` alone."""
        files = {results.FILE: functools.partial(results.save, self.results)}
        return Report(title="", files=files, has_page=False)

    def report(self) -> Report:
        from cbjax.sweep.reporting import below, report_of

        report = report_of(
            self.results, self.claims, self.notes, {**self.bare().files, **self.files}
        )
        return (
            below(self.answer.report(self.notes), report, self.results) if self.answer else report
        )


@dataclasses.dataclass
class Job:
    """A checked sweep and the folder that it runs in."""

    plan: Plan
    claims: list[Any]
    folder: OutputFolder
    cluster: Cluster | None
    progress: bool
    searches: "Searches | None" = None
    """Until `play` has run them, the plan has stand-ins for the instances that they find."""
    tuning: "Tuning | None" = None
    """Until `play` has run it, the plan has each learner's first setting."""
    comparison: Comparison | None = None
    play_seconds: float = 0.0

    @property
    def store(self) -> Store:
        return Store(self.folder.path)

    def stored(self) -> Any:
        """Which trials are done, (point, seed)."""
        return self.store.done(self.plan.ids, self.plan.sweep.seeds)

    def play(self, shard: tuple[int, int] = (0, 1)) -> int:
        """Play this shard's missing trials, and return how many there were."""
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
        return self._play("Simulating", self.plan, tiles)

    def _play(self, label: str, plan: Plan, tiles: list[Tile]) -> int:
        if not tiles:
            return 0
        if (free := shutil.disk_usage(self.folder.path).free) < plan.result_bytes:
            raise OSError(
                f"the results need {plan.result_bytes / 2**20:,.1f} MiB or more, and the "
                f"disk of {self.folder.path} has {free / 2**20:,.1f} MiB free"
            )
        began = time.perf_counter()
        rounds = sum(tile.size * tile.grid.horizon for tile in tiles)
        with progress_bar(label, rounds, self.progress) as advance:
            (self.cluster or local).play_tiles(plan, tiles, self.store, advance)
        self.play_seconds += time.perf_counter() - began
        return sum(tile.size for tile in tiles)

    def finish(self) -> Finished:
        """Gather the stored trials."""
        dataset, answer = results.assemble(self.plan, self.store), None
        self.store.tidy()
        files: dict[str, Content] = {}
        if self.searches is not None:
            files |= self.searches.files(self.plan.sweep, self.folder.path)
        if self.tuning is not None:
            tried, scale = self.tuning.table(), self.comparison.shrinkage if self.comparison else 1
            files["tuning.csv"] = tried.assign(regret=scale * tried["regret"])
        if self.comparison is not None:
            from cbjax.sweep.answer import Answer

            answer = Answer(self.comparison, self.plan.sweep, dataset)
            _ = answer.winner  # That plays one more run, which a report must not.
            dataset = self.comparison.restated(dataset)
        notes = [self.tuning.sentence()] if self.tuning else []
        return Finished(dataset, self.claims, notes, files, answer)


@contextlib.contextmanager
def open_job(
    sweep: spec.Sweep,
    out: Path,
    scheduler: str | None,
    progress: bool,
    comparison: Comparison | None = None,
    outputs: bool = True,
    is_sharded: bool = False,
) -> Generator[Job]:
    """Check everything that can be checked before any work, writing nothing."""
    names = _file_names(sweep, comparison is not None) if outputs else []
    folder = OutputFolder(out, "sweep", [results.FILE, *names])
    with contextlib.ExitStack() as stack:
        cluster = (
            None
            if scheduler is None
            else stack.enter_context(contextlib.closing(Cluster(scheduler)))
        )
        searches = _searches(sweep)
        devices = Devices.local() if cluster is None else cluster.devices()
        if is_sharded:  # Shards must agree on the tiles, whatever cores each has.
            devices = devices._replace(cores=1)
        tuning = _tuning(sweep, devices)
        sweep = tuning.chosen() if tuning else searches.outline() if searches else sweep
        plan = make_plan(sweep, devices)
        yield Job(plan, _claims(plan), folder, cluster, progress, searches, tuning, comparison)


def _tuning(sweep: spec.Sweep, devices: Devices) -> "Tuning | None":
    if sweep.table.get("tune", False) is False:
        return None
    from cbjax.sweep.tuning import Tuning

    return Tuning(sweep, devices)


def _searches(sweep: spec.Sweep) -> "Searches | None":
    if not any(claim.get("search") for claim in sweep.claims):
        return None
    from cbjax.sweep.searches import Searches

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


def _file_names(sweep: spec.Sweep, is_comparison: bool) -> list[str]:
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
