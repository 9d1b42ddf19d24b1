"""How a comparison's learners are taught: delay, batches and forgetting."""

from typing import Any

from cbjax.core import Component
from cbjax.core.fields import settings_of
from cbjax.learners.fastcb import FastCB
from cbjax.oracles.logistic import LogisticNewton
from cbjax.simulator.feedback import KEYS

OPTIONS = (*KEYS, "forgetting")


def applied(table: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The sweep under those of `OPTIONS` that are among these."""
    if given := {key: options[key] for key in KEYS if key in options}:
        table = table | {"feedback": given}
    if (factor := options.get("forgetting")) is None:
        return table
    return table | {
        "learners": {name: _forgetful(x, factor) for name, x in table["learners"].items()}
    }


def _forgetful(part: Any, factor: float) -> Any:
    """The part with this factor, wherever in it there is a setting for one."""
    if not isinstance(part, Component):
        return part
    if isinstance(part, FastCB) and part.oracle is None:  # Its default on a dataset.
        part = part.replace(oracle=LogisticNewton())
    names = settings_of(type(part))
    changes = {name: _forgetful(getattr(part, name), factor) for name in names}
    return part.replace(**changes | ({"forgetting": factor} if "forgetting" in names else {}))
