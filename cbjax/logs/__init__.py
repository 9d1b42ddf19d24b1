"""Off-policy evaluation: what other policies would have earned. See `cbjax logs --help`."""

from cbjax.logs.estimators import Estimate, dm, dr, ips, snips
from cbjax.logs.evaluation import Evaluation, evaluate
from cbjax.logs.log import Log, load
from cbjax.logs.model import cross_fit
from cbjax.logs.recording import record
from cbjax.logs.replaying import replay
from cbjax.logs.training import train

__all__ = [
    "Estimate",
    "Evaluation",
    "Log",
    "cross_fit",
    "dm",
    "dr",
    "evaluate",
    "ips",
    "load",
    "record",
    "replay",
    "snips",
    "train",
]
