"""`cbjax sweep`."""

import argparse
import contextlib
import datetime
import re
import tempfile
import time
from pathlib import Path
from typing import Any

from cbjax.cli import data_flags
from cbjax.cli.flags import folder_name
from cbjax.cli.saving import add_saving_flags, save_policy
from cbjax.core.terminal import say
from cbjax.report import show
from cbjax.report.printing import paragraph
from cbjax.simulator.checks import ENGINES
from cbjax.sweep import catalog, conditions, estimate, listing, spec
from cbjax.sweep.comparison import Comparison, comparison
from cbjax.sweep.job import Job, open_job
from cbjax.sweep.runner import finish
from cbjax.sweep.searches import Searches
from cbjax.sweep.tuning import Tuning


def add_arguments(command: argparse.ArgumentParser) -> None:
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
    data_flags.add_flags(command)
    add = command.add_argument_group("how the learners are taught, with --data").add_argument
    add("--delay", metavar="N", type=float, help="each loss arrives so many rounds late")
    add("--random-delay", metavar="MEAN", type=float, help="and a geometric time later still")
    add("--batch", metavar="N", type=float, help="losses are learned so many at a time")
    add("--forgetting", metavar="FACTOR", type=float, help="such as 0.99, for the linear models")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if match is None or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 0 to N − 1, got {text!r}")
    return int(match[1]), int(match[2])


def run(arguments: argparse.Namespace) -> int:
    began = time.perf_counter()
    if arguments.list is not None:
        say("\n".join(listing.lines(arguments.list)))
        return 0
    options = data_flags.options_from(arguments)
    if [arguments.file, arguments.data, arguments.openml, arguments.builtin].count(None) != 3:
        arguments.refuse(
            "give either a sweep file or --data FILE (or --openml ID, or --builtin NAME)"
        )
    taught = data_flags.options_from(arguments, conditions.OPTIONS)
    if arguments.file is not None and (name := next(iter(options | taught), None)):
        place = "in feedback" if name in taught else "in env"
        place = "on a learner or its oracle" if name == "forgetting" else place
        flag = data_flags.flag(name)
        arguments.refuse(f"{flag} goes with --data; in a sweep file, set {name} {place}")
    if arguments.save and arguments.file is not None:
        arguments.refuse("--save goes with --data; for another learner, use cbjax.policy.train")
    if arguments.save_row and not arguments.save:
        arguments.refuse("--save-row goes with --save FILE")
    if arguments.out is None and not arguments.dry_run:
        arguments.refuse("--out DIR is required")

    if arguments.file is None:
        source = comparison(arguments.data, **options, **taught)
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
        opened = open_job(
            sweep,
            out,
            comparison=compared,
            scheduler=arguments.scheduler,
            progress=True,
            is_sharded=arguments.shard is not None,
        )
        job = stack.enter_context(opened)
        if arguments.dry_run:
            return _dry_run(job, arguments.shard or (0, 1))
        return _run(job, arguments, began)


def _dry_run(job: Job, shard: tuple[int, int]) -> int:
    tiles = job.plan.remaining(job.stored(job.plan), shard)
    say("\n".join(estimate.describe(job.plan, tiles)))
    if isinstance(job.choice, Searches):
        say(f"search:   about {job.choice.rounds:,} rounds before those")
    if isinstance(job.choice, Tuning):
        tiles += (trials := job.choice.remaining(job.store))
        say(f"tuning:   {sum(tile.size for tile in trials):,} trials before those")
    for line in job.comparison.left_out if job.comparison else ():
        say(line)
    seconds = datetime.timedelta(seconds=round(estimate.seconds_to_play(tiles)))
    say(f"time:     about {seconds} (h:mm:ss) here, plus seconds a program to compile")
    return 0


def _run(job: Job, arguments: argparse.Namespace, began: float) -> int:
    # Shards play side by side, and the last to end writes the outputs.
    played = job.play(arguments.shard) if arguments.shard else None
    with job.folder:
        if played is None:
            played = job.play()
        elif missing := int((~job.stored(played.plan)).sum()):
            say(f"Ran {played.trials:,} trials. {missing:,} remain for the other shards.")
            return 0
        finished = finish(job, played)
        job.folder.write(report := finished.report())

    status = show(report, arguments.strict)
    reused, seconds = (
        finished.results["failed_at"].size - played.trials,
        time.perf_counter() - began,
    )
    say()
    paragraph(
        f"Ran {played.trials:,} trials and reused {reused:,} in {seconds:.1f} s "
        f"({played.seconds:.1f} s compiling and simulating). Results are in {job.folder.path}"
    )
    if arguments.save and (answer := finished.answer) is not None:
        if answer.overtaken_by and not arguments.save_row:
            paragraph(
                f"Nothing is saved, since {answer.winner} is beaten in the latest rows. To save a "
                "learner or a constant all the same, add --save-row NAME.",
                error=True,
            )
            return 1
        name = arguments.save_row or answer.winner
        save_policy(answer.trained(name), name, arguments.save)
    return status
