"""The command `cbjax`. Each subcommand is a module with `add_arguments` and `run`.

Nothing slow is imported before the subcommand is known, so that `cbjax --help` answers at once.
"""

import argparse
import importlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from cbjax._version import __version__


class Command(NamedTuple):
    """What is known of a subcommand before its module is imported."""

    job: str
    example: str
    resumes: bool = True
    """Whether a stopped run keeps its finished work."""


COMMANDS = {
    "law": Command(
        "measure how a learner's worst regret grows with every size, and its constant",
        "squarecb --family tables --out results/law",
    ),
    "sweep": Command(
        "run a sweep file, or compare learners on a labelled file",
        "quickstart --out results/quickstart",
    ),
    "audit": Command(
        "search for a learner's hardest instances, and hold it to its bound there",
        "squarecb --out results/audit",
    ),
    "dec": Command(
        "compute the decision-estimation coefficient of a finite class",
        "class.toml --out results/dec",
        resumes=False,
    ),
    "logs": Command(
        "estimate from logged decisions what other policies would earn",
        "log.csv --action offer --reward bought --propensity chance --out results/log",
        resumes=False,
    ),
    "figures": Command("rebuild the manual's checks of the theory", "horizon --out results/theory"),
    "papers": Command("rerun a paper's experiment on many datasets", "fastcb --data my_datasets"),
}


def main(*first: str) -> NoReturn:
    """Run the command line, after any `first` words, and exit."""
    words = [*first, *sys.argv[1:]]
    name = _command_name(words)
    arguments = parse(name, words[1:])
    from cbjax.cli.process import prepare_process, run_command

    prepare_process()
    run_command(lambda: _run(name, arguments), COMMANDS[name].resumes)


def run(words: Sequence[str]) -> int:
    """Run a subcommand and leave the process as it is. Returns the exit status, or raises."""
    name = _command_name(words)
    return _run(name, parse(name, words[1:]))


def _run(name: str, arguments: argparse.Namespace) -> int:
    from cbjax.analysis.claims import listed
    from cbjax.report.folder import require_outside

    given = [x for value in vars(arguments).values() for x in listed(value)]
    if arguments.out:
        require_outside(Path(arguments.out), [Path(x) for x in given if isinstance(x, str | Path)])
    return _module(name).run(arguments)


def parse(name: str, words: Sequence[str]) -> argparse.Namespace:
    """A subcommand's arguments. Their `refuse(message)` exits as for any other bad argument."""
    command = parser(name)
    for word in words:
        if any("\ud800" <= character <= "\udfff" for character in word):
            command.error(f"{word!r} is not UTF-8, so no report could name it. Rename it")
    # Before Python 3.14, argparse takes -1e3 for a flag, unless a space comes first.
    words = [
        f" {word}" if re.fullmatch(r"-[\d.]+e[-+]?\d+", word, re.I) else word for word in words
    ]
    return command.parse_args(words, argparse.Namespace(refuse=command.error))


def parser(name: str) -> argparse.ArgumentParser:
    """A subcommand's parser."""
    job, example, _ = COMMANDS[name]
    command = _parser(
        f"cbjax {name}", f"{job[0].upper()}{job[1:]}.", f"Example: cbjax {name} {example}"
    )
    _module(name).add_arguments(command)
    return command


def _command_name(words: Sequence[str]) -> str:
    door = _parser(
        "cbjax",
        "Simulate contextual bandits. `cbjax COMMAND --help` lists a command's flags.",
        f"Start with: cbjax sweep {COMMANDS['sweep'].example}",
    )
    commands = door.add_subparsers(title="commands", dest="name", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.job)
    return door.parse_args(words[:1] or ["--help"]).name


def _parser(program: str, description: str, epilog: str) -> argparse.ArgumentParser:
    # An abbreviated flag would change its meaning whenever a flag is added.
    command = argparse.ArgumentParser(program, None, description, epilog, allow_abbrev=False)
    command.add_argument("--version", action="version", version=f"cbjax {__version__}")
    return command


def _module(name: str) -> Any:
    return importlib.import_module(f"cbjax.cli.{name}")
