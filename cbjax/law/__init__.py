"""The regret law of a learner: its exponents and its constant. See `cbjax law --help`."""

from cbjax.law.results import Law
from cbjax.law.runner import run

__all__ = ["Law", "run"]
