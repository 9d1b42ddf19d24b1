"""A learner's numbers by dotted path, including those that it chooses once it meets a problem."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cbjax.core import Component, Environment, Learner
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real, settings_of
from cbjax.learners.pairing import Wrapper, innermost
from cbjax.simulator.program import numerics
from cbjax.simulator.trial import Trial


def resolver() -> Callable[[Learner, Environment, int], tuple[Learner, dict[str, float]]]:
    """A function to a learner after `bind`, and its numbers. Each traces a plug-in anew."""
    traced = jax.jit(functools.partial(_resolved))

    def resolved(learner: Learner, env: Environment, horizon: int) -> Any:
        with numerics("float32"):
            bound, numbers = traced(env, learner, np.float32(horizon))
        return bound, jax.tree.map(float, numbers)

    return resolved


def number_at(learner: Learner, bound: Learner, numbers: dict[str, float], path: str) -> float:
    """As it was given, or else as the learner resolves it."""
    value: Any = learner
    for name in path.split("."):
        is_known = isinstance(value, Component) and name in settings_of(type(value))
        value = getattr(value, name) if is_known else None
    if value is not None and is_real(value):
        return value
    if path not in numbers:
        raise unknown(f"number of {type(bound).__name__}", path, numbers)
    return float(f"{numbers[path]:.4g}")


def with_number(part: Any, bound: Any, path: str, value: float) -> Any:
    """As `replace_at`, but an oracle that `bind` would choose is written out first."""
    if isinstance(part, Wrapper):
        return part.replace(learner=with_number(part.learner, bound, path, value))
    name, _, rest = path.partition(".")
    if not rest:
        return part.replace(**{name: value})
    inner = getattr(part, name) or type(getattr(bound, name))()
    return part.replace(**{name: with_number(inner, getattr(bound, name), rest, value)})


def _resolved(env: Any, learner: Learner, horizon: Any) -> Any:
    trial = Trial.prepare(env, learner, horizon, np.uint32(0), ())
    return innermost(trial.learner), trial.resolved()
