"""A sweep from start to finish: check, plan, play what is missing, write the outputs."""

import contextlib
import dataclasses
import functools
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray

from cbjax.analysis import Claim
from cbjax.report import Report
from cbjax.simulator.run import warn_of_failures
from cbjax.sweep import results, spec
from cbjax.sweep.answer import Answer, answer_of
from cbjax.sweep.comparison import Comparison, comparison
from cbjax.sweep.job import Job, Played, open_job
from cbjax.sweep.reporting import report_of


def run(
    sweep: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    outputs: bool = True,
    engine: str | None = None,
) -> xarray.Dataset:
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
    return _finished(read, out, outputs, scheduler=scheduler, progress=progress).results


def compare(
    path: str | Path | None = None,
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    tune: bool = False,
    engine: str | None = None,
    progress: bool = False,
    **options: Any,
) -> Answer:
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
    answer = _finished(compared.sweep, out, True, comparison=compared, progress=progress).answer
    assert answer is not None
    return answer


@dataclasses.dataclass(frozen=True, eq=False)
class Finished:
    """A sweep's results, and all else that its report needs."""

    results: xarray.Dataset
    claims: list[Claim]
    chosen: spec.Chosen
    answer: Answer | None
    """Of a comparison."""

    def bare(self) -> Report:
        """`results.nc` alone."""
        files = {results.FILE: functools.partial(results.save, self.results)}
        return Report(title="", files=files, has_page=False)

    def report(self) -> Report:
        _, files, notes = self.chosen
        opening = None if self.answer is None else self.answer.report(notes)
        return report_of(self.results, self.claims, notes, {**self.bare().files, **files}, opening)


def finish(job: Job, played: Played) -> Finished:
    """Gather the stored trials."""
    dataset, chosen = results.assemble(played.plan, job.store), played.chosen
    job.store.tidy()
    if job.comparison is None:
        return Finished(dataset, job.claims, chosen, None)
    answer = answer_of(job.comparison, played.plan, dataset, job.store, job.progress)
    scale = job.comparison.shrinkage
    files = {name: x.assign(regret=scale * x["regret"]) for name, x in chosen.files.items()}
    return Finished(job.comparison.restated(dataset), [], chosen._replace(files=files), answer)


def _finished(sweep: spec.Sweep, out: str | Path | None, outputs: bool, **options: Any) -> Finished:
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        outputs = outputs and out is not None
        job = stack.enter_context(open_job(sweep, path, outputs=outputs, **options))
        with job.folder:
            finished = finish(job, job.play())
            report = finished.report() if outputs else finished.bare()
            job.folder.write(report, keep_others=not outputs)
    warn_of_failures(finished.results["failed_at"].to_numpy(), stacklevel=4)
    return finished
