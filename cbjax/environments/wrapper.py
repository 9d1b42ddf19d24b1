"""The base of the environments that add one condition to another environment."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from cbjax.core import Environment, Feedback, Problem, Round, Scalar, setting


class Wrapper(Environment):
    """Its base, until a subclass says otherwise. A seed meets the base's own instance and draws."""

    base: Environment = setting(doc="the environment to change")

    @property
    def default_horizon(self) -> int | None:
        return self.base.default_horizon

    def _own(self, key: Array) -> Array:
        """A key that no split of the base's can reach."""
        return jax.random.fold_in(key, np.uint32(2**32 - sum(self.kind.encode())))

    def instance(self, key: Array, horizon: Scalar) -> Any:
        return self.base.instance(key, horizon)

    def problem(self, instance: Any, horizon: Scalar) -> Problem:
        return self.base.problem(instance, horizon)

    def draw(self, instance: Any, t: Array, key: Array) -> Round:
        return self.base.draw(instance, t, key)

    def redraw(self, instance: Any, key: Array, horizon: Scalar) -> Any:
        return self.base.redraw(instance, key, horizon)

    def memory(self, instance: Any) -> Any:
        return self.base.memory(instance)

    def react(self, instance: Any, memory: Any, t: Array, round: Round) -> Round:
        return self.base.react(instance, memory, t, round)

    def observe(self, instance: Any, memory: Any, round: Round, feedback: Feedback) -> Any:
        return self.base.observe(instance, memory, round, feedback)

    def diagnose(self, instance: Any, t: Array, action: Array) -> Mapping[str, Array]:
        return self.base.diagnose(instance, t, action)
