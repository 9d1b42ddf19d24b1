"""Contextual bandits in JAX. Importing this package changes no global setting."""

import importlib
from typing import TYPE_CHECKING, Any

from cbjax._version import __version__

if TYPE_CHECKING:
    from cbjax import environments, learners, oracles, rules
    from cbjax.core import (
        Auto,
        Bound,
        Component,
        ConstantPolicies,
        Context,
        Decision,
        Discrete,
        Environment,
        Feedback,
        FunctionClass,
        FunctionTable,
        GreedyPolicies,
        InputError,
        KahanSum,
        Learner,
        Oracle,
        PerAction,
        PolicyClass,
        PolicyTable,
        Problem,
        Round,
        Rule,
        Scalar,
        Shared,
        derived,
        round_to_grid,
        sample,
        setting,
        static,
    )
    from cbjax.simulator.rollout import rollout
    from cbjax.simulator.run import Rollout, Run
    from cbjax.simulator.simulate import simulate
    from cbjax.simulator.workers import tune_cpu

__all__ = [
    "Auto",
    "Bound",
    "Component",
    "ConstantPolicies",
    "Context",
    "Decision",
    "Discrete",
    "Environment",
    "Feedback",
    "FunctionClass",
    "FunctionTable",
    "GreedyPolicies",
    "InputError",
    "KahanSum",
    "Learner",
    "Oracle",
    "PerAction",
    "PolicyClass",
    "PolicyTable",
    "Problem",
    "Rollout",
    "Round",
    "Rule",
    "Run",
    "Scalar",
    "Shared",
    "__version__",
    "derived",
    "environments",
    "learners",
    "oracles",
    "rollout",
    "round_to_grid",
    "rules",
    "sample",
    "setting",
    "simulate",
    "static",
    "tune_cpu",
]


_PACKAGES = (
    *("analysis", "audit", "datasets", "environments", "learners", "logs", "oracles", "plotting"),
    *("dec", "law", "policy", "rules", "sweep", "testing"),
)
_IN_SIMULATOR = {
    **{"Rollout": "run", "Run": "run", "rollout": "rollout"},
    **{"simulate": "simulate", "tune_cpu": "workers"},
}


def __getattr__(name: str) -> Any:
    """Everything loads when it is first used, so that `cbjax --help` does not wait for JAX."""
    if name in _PACKAGES:
        return importlib.import_module(f"cbjax.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'cbjax' has no attribute {name!r}")
    home = f"simulator.{_IN_SIMULATOR[name]}" if name in _IN_SIMULATOR else "core"
    return getattr(importlib.import_module(f"cbjax.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*__all__, *_PACKAGES})
