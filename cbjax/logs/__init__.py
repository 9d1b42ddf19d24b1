"""Off-policy evaluation: what other policies would have earned. See `cbjax logs --help`."""

from typing import TYPE_CHECKING

from cbjax.core.imports import on_first_use
from cbjax.logs.estimators import Estimate, dm, dr, ips, snips

if TYPE_CHECKING:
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

# These need pandas, which `--help` should not wait for.
_HOMES = {
    "Evaluation": "evaluation",
    "Log": "log",
    "cross_fit": "model",
    "evaluate": "evaluation",
    "load": "log",
    "record": "recording",
    "replay": "replaying",
    "train": "training",
}
__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
