"""Flags that several commands share."""

import argparse
from pathlib import Path


def folder_name(text: str) -> Path:
    """A flag's folder. An empty name, as from an unset variable, would mean the current one."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)


def add_saving_flags(command: argparse.ArgumentParser) -> None:
    """The flags that leave a comparison's winner as a saved policy."""
    add = command.add_argument
    add("--save", metavar="FILE", type=folder_name, help="save the winner as a trained policy")
    add("--save-row", metavar="NAME", help="the learner or constant to save in the winner's place")
