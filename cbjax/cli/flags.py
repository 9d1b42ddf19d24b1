"""Flags that several commands share."""

import argparse
from pathlib import Path


def folder_name(text: str) -> Path:
    """A flag's folder. An empty name, as from an unset variable, would mean the current one."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)
