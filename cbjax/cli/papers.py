"""`cbjax papers`."""

import argparse

from cbjax.cli.flags import folder_name
from cbjax.core.terminal import say
from cbjax.papers import bakeoff, fastcb, quality
from cbjax.papers.sources import load_all
from cbjax.papers.trials import Study
from cbjax.report import OutputFolder, show
from cbjax.simulator import checks

EXPERIMENTS = {"fastcb": fastcb, "bakeoff": bakeoff, "quality": quality}


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    seeds = ", ".join(f"{module.SEEDS} for {name}" for name, module in EXPERIMENTS.items())
    add("experiment", choices=EXPERIMENTS, help="the experiment to run")
    add("--data", metavar="FOLDER", type=folder_name, help="labelled files (default: from OpenML)")
    add("--only", metavar="PATTERN", help="use only the names that match, such as '*.csv.gz'")
    add("--seeds", metavar="N", type=int, help=f"shuffles of each dataset (default: {seeds})")
    for flag, default, content in (
        ("--out", "figures/papers", "tables and figures"),
        ("--store", "results/papers", "stored trials"),
    ):
        text = f"{content} (default: {default})"
        add(flag, metavar="DIR", type=folder_name, default=default, help=text)


def run(arguments: argparse.Namespace) -> int:
    experiment = EXPERIMENTS[arguments.experiment]
    seeds = experiment.SEEDS if arguments.seeds is None else arguments.seeds
    seeds = checks.whole_number("--seeds", seeds, 2, checks.MAX_SEEDS)
    datasets = load_all(arguments.data, arguments.only)
    names = [f"{arguments.experiment}_*.{suffix}" for suffix in ("csv", "png", "pdf")]
    with OutputFolder(arguments.out, "papers", names) as folder:
        report = experiment.run(Study(datasets, seeds, arguments.store))
        folder.write(report, keep_others=True)
    show(report)
    say(f"\nTables and figures are in {arguments.out}")
    return 0
