"""`cbjax dec`."""

import argparse

from cbjax.cli.flags import folder_name
from cbjax.core.terminal import say
from cbjax.dec.runner import HORIZON, SEEDS, curve
from cbjax.report import show


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "file",
        metavar="FILE",
        help="a TOML file with functions, or an [env] that has a finite class",
    )
    add("--out", metavar="DIR", type=folder_name, required=True, help="the folder to write to")
    add("--horizon", metavar="T", type=int, default=HORIZON, help="default: %(default)s")
    add("--gammas", metavar="G", type=float, nargs="+", help="default: powers of 2 from ½ to 8,192")
    add(
        "--seeds",
        metavar="N",
        type=int,
        default=SEEDS,
        help="for each truth (default: %(default)s)",
    )


def run(given: argparse.Namespace) -> int:
    _, report = curve(given.file, given.out, given.horizon, given.gammas, given.seeds, True)
    status = show(report)
    say(f"{given.out / 'report.html'} has the figure.")
    return status
