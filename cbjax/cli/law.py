"""`cbjax law`."""

import argparse
import time

from cbjax.cli.search_flags import add_search_flags, effort_of, place_of
from cbjax.core.terminal import say
from cbjax.law.runner import SEEDS, law
from cbjax.report import show


def add_arguments(command: argparse.ArgumentParser) -> None:
    add_search_flags(command, SEEDS)
    meaning = "in T, K, N, d and ε (default: the learner's bound, or else the fitted powers)"
    command.add_argument("--rate", metavar="FORMULA", help=meaning)


def run(given: argparse.Namespace) -> int:
    began = time.perf_counter()
    _, report = law(given.learner, effort_of(given), given.rate, place_of(given))
    assert report is not None
    status, seconds = show(report, given.strict), time.perf_counter() - began
    say(f"Done in {seconds:.0f} s. {given.out / 'report.html'} has the figure.")
    return status
