"""`cbjax audit`."""

import argparse
import time

from cbjax.audit.request import RANGES, make_request
from cbjax.audit.runner import audit
from cbjax.audit.tuning import tuned
from cbjax.cli.search_flags import add_search_flags, effort_of, place_of
from cbjax.core.terminal import say
from cbjax.report import show
from cbjax.search.sizes import EPSILON, SYMBOLS


def add_arguments(command: argparse.ArgumentParser) -> None:
    add_search_flags(command)
    add = command.add_argument
    add("--x", choices=list(RANGES), help="the size that the slope is in (default: horizon)")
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
        "--start",
        metavar="FILE",
        action="append",
        help="a TOML file of your own instances; may be repeated",
    )
    add(
        "--tune",
        metavar="SETTING",
        help="find the value of this setting whose worst regret is least",
    )
    add(
        "--values",
        metavar="V",
        type=float,
        nargs="+",
        help="those that --tune tries (default: 17 around the learner's own)",
    )


def run(given: argparse.Namespace) -> int:
    began = time.perf_counter()
    if given.values and not given.tune:
        given.refuse("--values goes with --tune SETTING")
    if given.tune and (given.x or given.start):
        given.refuse("--tune searches at one size, and takes neither --x nor --start")
    sizes = {name: getattr(given, name) for name in (*SYMBOLS, "num_contexts")}
    x = None if given.tune else given.x or "horizon"
    request, place = make_request(effort_of(given), x, sizes, given.epsilon), place_of(given)
    if given.tune:
        _, report = tuned(given.learner, given.tune, given.values, request, place)
    else:
        _, report = audit(given.learner, request, place, given.start)
    assert report is not None
    status, seconds = show(report, given.strict), time.perf_counter() - began
    say(f"Done in {seconds:.0f} s. {given.out / 'report.html'} shows more.")
    return status
