"""The audit: a search for a learner's hardest instances. See `cbjax audit --help`."""

from cbjax.audit.results import Audit, Hardest
from cbjax.audit.runner import run, search

__all__ = ["Audit", "Hardest", "run", "search"]
