"""The vocabulary that every other part shares. Its public names are exported by `cbjax`."""

from cbjax.core.classes import (
    ConstantPolicies,
    FunctionClass,
    FunctionTable,
    GreedyPolicies,
    PolicyClass,
    PolicyTable,
)
from cbjax.core.component import Component
from cbjax.core.contexts import Context, Discrete, PerAction, Shared
from cbjax.core.errors import InputError
from cbjax.core.fields import Auto, Scalar, derived, setting, static
from cbjax.core.problem import Problem
from cbjax.core.protocols import (
    Bound,
    Decision,
    Environment,
    Feedback,
    Learner,
    Oracle,
    Round,
    Rule,
)
from cbjax.core.sampling import round_to_grid, sample
from cbjax.core.sums import KahanSum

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
    "Round",
    "Rule",
    "Scalar",
    "Shared",
    "derived",
    "round_to_grid",
    "sample",
    "setting",
    "static",
]
