"""`cbjax figures`."""

import argparse
from pathlib import Path

import jax

from cbjax.cli.flags import folder_name
from cbjax.core.terminal import say
from cbjax.report import show

_UNOPTIMISED = "jax_disable_most_optimizations"


def add_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("names", nargs="*", metavar="NAME", help="the figures to build; by default the manual's")
    add("--list", action="store_true", help="list the figures and stop")
    add("--quick", action="store_true", help="tiny runs that test the code; slopes mean nothing")
    add(
        "--out",
        type=folder_name,
        metavar="DIR",
        help="default: figures; results/quick with --quick",
    )
    add(
        "--store",
        type=folder_name,
        default=Path("results/figures"),
        metavar="DIR",
        help="where runs are stored (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    from cbjax.figures.building import build, recipes  # Matplotlib is slow to import.

    if arguments.list:
        for name, recipe in recipes().items():
            say(f"{name:22}{recipe.title}{'' if recipe.is_default else ' (only by name)'}")
        return 0
    # Quick runs are so short that optimising them costs more than it saves.
    before = jax.config.read(_UNOPTIMISED)
    jax.config.update(_UNOPTIMISED, before or arguments.quick)
    try:
        return show(build(arguments.names, arguments.out, arguments.store, arguments.quick, say))
    finally:
        jax.config.update(_UNOPTIMISED, before)
