"""`cbjax audit`, or `python -m cbjax.audit`."""

import argparse
import time
from collections.abc import Sequence

from cbjax.audit import words
from cbjax.audit.request import EPSILON, RANGES, SEEDS, SYMBOLS, make_request
from cbjax.audit.runner import audit
from cbjax.core.terminal import say
from cbjax.search.families import FAMILIES
from cbjax.search.hunt import DEFAULT_BUDGET
from cbjax.simulator.checks import ENGINES
from cbjax.sweep.printing import paragraph, table
from cbjax.sweep.process import command_parser, folder_name, prepare_process, run_command

_PROGRAM = "python -m cbjax.audit"


def parser(program: str = _PROGRAM) -> argparse.ArgumentParser:
    """The command's arguments."""
    command = command_parser(
        program,
        "Search for a learner's hardest instances, and hold it to its bound there.",
        "squarecb --out results/audit",
    )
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
    return command


def main(line: Sequence[str] | None = None, program: str = _PROGRAM) -> int:
    """Run the command, and return its exit status."""
    began, given = time.perf_counter(), parser(program).parse_args(line)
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
    prepare_process()
    found = audit(given.learner, request, given.out, True, on_start=lambda: paragraph(str(request)))
    say()
    for answer in found.answers:
        paragraph(answer)
    table(words.short_table(found, request))
    for note in (*words.skipped(found), words.CAVEAT):
        paragraph(note)
    seconds = time.perf_counter() - began
    say(f"Done in {seconds:.0f} s. {given.out / 'report.html'} shows why each instance is hard.")
    is_violated = given.strict and found.table["bound_violated"].any()
    return int(is_violated or found.table["failed"].any())


if __name__ == "__main__":
    run_command(main)
