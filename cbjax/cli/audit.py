"""`cbjax audit`."""

import argparse
import time

from cbjax.audit.request import EPSILON, RANGES, SEEDS, SYMBOLS, make_request
from cbjax.audit.runner import audit
from cbjax.cli.flags import folder_name
from cbjax.core.terminal import say
from cbjax.report import show
from cbjax.report.printing import paragraph
from cbjax.search.families import FAMILIES
from cbjax.search.hunt import DEFAULT_BUDGET
from cbjax.simulator.checks import ENGINES


def add_arguments(command: argparse.ArgumentParser) -> None:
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
        help="may be repeated (default: all that it can play)",
    )
    add(
        "--x",
        choices=list(RANGES),
        default="horizon",
        help="the size that grows (default: horizon)",
    )
    add("--strict", action="store_true", help="exit with status 1 if a bound is violated")
    usual = {"horizon": 4096, "num_actions": 4, "num_functions": 8, "dimension": 4}
    for name, symbol in SYMBOLS.items():
        values = " ".join(map(str, RANGES[name]))
        meaning = f"one value (default: {usual[name]}), or several if it is x (default: {values})"
        add(f"--{name.replace('_', '-')}", metavar=symbol, type=int, nargs="+", help=meaning)
    add("--num-contexts", metavar="S", type=int, help="default: as few as the other sizes need")
    add(
        "--epsilon",
        metavar="FORMULA",
        default=EPSILON,
        help="ε of misspecified: a number, or a formula (default: %(default)s)",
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
        default=SEEDS,
        help="how many other seeds regret is reported on (default: %(default)s)",
    )
    add("--engine", choices=ENGINES, help="what plays the trials (default: auto)")


def run(given: argparse.Namespace) -> int:
    began = time.perf_counter()
    sizes = {name: getattr(given, name) for name in (*SYMBOLS, "num_contexts")}
    request = make_request(
        given.family,
        given.x,
        sizes,
        given.epsilon,
        given.seeds,
        given.budget,
        given.seed,
        given.engine,
    )
    _, report = audit(
        given.learner, request, given.out, True, True, lambda: paragraph(str(request))
    )
    assert report is not None
    status, seconds = show(report, given.strict), time.perf_counter() - began
    say(f"Done in {seconds:.0f} s. {given.out / 'report.html'} shows why each instance is hard.")
    return status
