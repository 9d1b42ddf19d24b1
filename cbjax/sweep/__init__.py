"""Sweeps: a file of settings in, stored results and figures out. See `cbjax sweep --help`."""

from cbjax.sweep.results import load
from cbjax.sweep.runner import compare, run

__all__ = ["compare", "load", "run"]
