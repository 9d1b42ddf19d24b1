"""The flags of the commands that search."""

import argparse

from cbjax.cli.flags import folder_name
from cbjax.report.printing import paragraph
from cbjax.search.families import FAMILIES
from cbjax.search.hardest import SEEDS
from cbjax.search.hunt import DEFAULT_BUDGET
from cbjax.search.places import Place
from cbjax.search.plans import Effort
from cbjax.simulator.checks import ENGINES


def add_search_flags(command: argparse.ArgumentParser, seeds: int = SEEDS) -> None:
    add = command.add_argument
    add("learner", metavar="LEARNER", help="a kind, module:Class, or a TOML file of [learners.*]")
    add(
        "--out",
        metavar="DIR",
        type=folder_name,
        required=True,
        help="the folder to write to and resume from",
    )
    add(
        "--family",
        action="append",
        choices=list(FAMILIES),
        help="may be repeated (default: all that suit it)",
    )
    add(
        "--strict",
        action="store_true",
        help="exit with status 1 if a bound is violated or a rate refuted",
    )
    add(
        "--budget",
        metavar="M",
        type=float,
        default=DEFAULT_BUDGET,
        help="millions of rounds for each search at each size (default: %(default)g)",
    )
    add("--seed", metavar="N", type=int, default=0, help="the search's seed (default: 0)")
    add(
        "--seeds",
        metavar="N",
        type=int,
        default=seeds,
        help="how many other seeds regret is reported on (default: %(default)s)",
    )
    add("--engine", choices=ENGINES, help="what plays the trials (default: auto)")
    add("--scheduler", metavar="ADDRESS", help="hand the searches to this Dask scheduler")


def effort_of(given: argparse.Namespace) -> Effort:
    return Effort.of(given.family, given.seeds, given.budget, given.seed, given.engine)


def place_of(given: argparse.Namespace) -> Place:
    return Place(given.out, True, True, given.scheduler, paragraph)
