"""`cbjax sweep`, or `python -m cbjax.sweep`."""

import argparse
import contextlib
import datetime
import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cbjax.core.terminal import say
from cbjax.datasets import flags
from cbjax.simulator.checks import ENGINES
from cbjax.sweep import catalog, conditions, estimate, listing, printing, spec
from cbjax.sweep.comparison import Comparison, comparison
from cbjax.sweep.process import (
    add_saving_flags,
    command_parser,
    folder_name,
    prepare_process,
    run_command,
)
from cbjax.sweep.runner import Job, open_job

_PROGRAM = "python -m cbjax.sweep"
_FOR_OUTPUTS = "xarray", "h5netcdf", "matplotlib.figure", "matplotlib.backends.backend_pdf"


def parser(program: str = _PROGRAM) -> argparse.ArgumentParser:
    """The command's arguments."""
    command = command_parser(
        program,
        "Run a sweep of contextual bandit simulations, or compare learners on a file.",
        "quickstart --out results/quickstart",
    )
    add = command.add_argument
    add("file", nargs="?", metavar="FILE.toml", help="a sweep file, or a bundled sweep's name")
    add("--data", metavar="FILE", help="compare learners on a labelled file, or on openml:ID")
    add("--out", metavar="DIR", type=folder_name, help="the folder to write to and resume from")
    add("--seeds", metavar="N", type=int, help="override the number of seeds")
    add("--tune", action="store_true", help="let each learner try 8 settings, on other seeds")
    add_saving_flags(command)
    add("--strict", action="store_true", help="exit with 1 on a violated bound or refuted claim")
    add("--dry-run", action="store_true", help="print programs, trials, memory and time; no run")
    add("--engine", choices=ENGINES, help="what plays the trials (default: auto)")
    add("--shard", metavar="I/N", type=_shard, help="run only part I of N, counting from 0")
    add("--scheduler", metavar="ADDRESS", help="hand the work to a Dask cluster")
    add("--list", nargs="?", const="", metavar="KIND", help="list kinds, settings and sweeps")
    flags.add_flags(command)
    conditions.add_flags(command)
    return command


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 0 to N − 1, got {text!r}")
    return int(match[1]), int(match[2])


def main(line: Sequence[str] | None = None, program: str = _PROGRAM) -> int:
    """Run the command, and return its exit status."""
    began = time.perf_counter()
    command = parser(program)
    arguments = command.parse_args(line)
    if arguments.list is not None:
        say("\n".join(listing.lines(arguments.list)))
        return 0
    options = flags.options_from(arguments)
    if [arguments.file, arguments.data, arguments.openml, arguments.builtin].count(None) != 3:
        command.error("give either a sweep file or --data FILE (or --openml ID, or --builtin NAME)")
    for name in options if arguments.file is not None else ():
        command.error(f"{flags.flag(name)} goes with --data; in a sweep file, set {name} in env")
    for name in flags.options_from(arguments, conditions.OPTIONS) if arguments.file else ():
        place = "on a learner or its oracle" if name == "forgetting" else "in feedback"
        command.error(f"{flags.flag(name)} goes with --data; in a sweep file, set {name} {place}")
    if arguments.save and arguments.file is not None:
        command.error("--save goes with --data; for another learner, use cbjax.policy.train")
    if arguments.save_row and not arguments.save:
        command.error("--save-row goes with --save FILE")
    if arguments.out is None and not arguments.dry_run:
        command.error("--out DIR is required")

    prepare_process()
    if arguments.file is None:
        source = conditions.applied(comparison(arguments.data, **options), arguments)
        return _sweep(source, arguments.out, arguments, began)
    status = _sweep(arguments.file, arguments.out, arguments, began)
    for subfolder, name in catalog.parts(arguments.file).items():
        say()
        out = arguments.out and arguments.out / subfolder
        status = max(status, _sweep(name, out, arguments, time.perf_counter()))
    return status


def _sweep(
    source: str | dict[str, Any], out: Path | None, arguments: argparse.Namespace, began: float
) -> int:
    sweep = spec.read(source, arguments.seeds, arguments.engine)
    if arguments.tune and not sweep.table.get("tune"):
        sweep.table["tune"] = True
    for reading in sweep.readings:
        say(reading)
    compared = Comparison.of(sweep) if arguments.file is None else None
    if compared is not None:
        sweep = compared.sweep
        if arguments.save:
            compared.require_saveable(arguments.save, arguments.save_row, out)
    with contextlib.ExitStack() as stack:
        out = out or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        is_sharded = arguments.shard is not None
        opened = open_job(sweep, out, arguments.scheduler, True, compared, is_sharded)
        job = stack.enter_context(opened)
        if arguments.dry_run:
            return _dry_run(job, arguments.shard or (0, 1))
        status = _run(job, arguments.shard, arguments.strict, began)
    if arguments.save and job.answer is not None:
        name = arguments.save_row or job.answer.winner
        job.answer.comparison.save(name, job.plan.sweep, arguments.save)
        say(f"Saved {name} as {arguments.save}.")
    return status


def _dry_run(job: Job, shard: tuple[int, int]) -> int:
    tiles = job.plan.remaining(job.stored(), shard)
    say("\n".join(estimate.describe(job.plan, tiles)))
    if job.searches is not None:
        say(f"search:   {job.searches.rounds:,} rounds before those, on this machine")
    if job.tuning is not None:
        tiles += (trials := job.tuning.remaining(job.store))
        say(f"tuning:   {sum(tile.size for tile in trials):,} trials before those")
    for line in job.comparison.left_out if job.comparison else ():
        say(line)
    seconds = datetime.timedelta(seconds=round(estimate.seconds_to_play(tiles)))
    say(f"time:     about {seconds} (h:mm:ss) here, plus seconds a program to compile")
    return 0


def _run(job: Job, shard: tuple[int, int] | None, strict: bool, began: float) -> int:
    def on_wait() -> None:
        say(f"Waiting for another command that is using {job.out}", error=True)

    with contextlib.ExitStack() as stack:
        if shard is None:
            stack.enter_context(job.exclusive(on_wait))
            played = job.play(imports=_FOR_OUTPUTS)
        else:  # Shards play side by side, and the last to end writes the outputs.
            played = job.play(shard)
            stack.enter_context(job.exclusive(on_wait))
            if missing := int((~job.stored()).sum()):
                say(f"Ran {played:,} trials. {missing:,} remain for the other shards.")
                return 0
        results, outputs = job.finish()

    assert outputs is not None
    printing.outputs(outputs)
    reused = results["failed_at"].size - played
    say()
    printing.paragraph(
        f"Ran {played:,} trials and reused {reused:,} in {time.perf_counter() - began:.1f} s "
        f"({job.play_seconds:.1f} s compiling and simulating). Results are in {job.out}"
    )
    failures = printing.failures(results, job.plan.sweep.paths)
    for line in failures:
        say(line, error=True)
    return 1 if failures or (strict and outputs.is_refuted) else 0


if __name__ == "__main__":
    run_command(main)
