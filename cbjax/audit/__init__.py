"""The audit: a search for a learner's hardest instances. See `cbjax audit --help`."""

from cbjax.audit.results import Audit
from cbjax.audit.runner import run, search
from cbjax.audit.tuning import Tuned, tune
from cbjax.search.hardest import Hardest

__all__ = ["Audit", "Hardest", "Tuned", "run", "search", "tune"]
