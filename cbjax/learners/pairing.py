"""Binding any learner to a problem whose conditions it may never have heard of."""

from collections.abc import Mapping
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Bound,
    Context,
    Decision,
    Feedback,
    InputError,
    Learner,
    Oracle,
    Problem,
    Scalar,
    round_to_grid,
    setting,
)
from cbjax.core.masks import absent_mass, only, restricted, unmasked
from cbjax.core.protocols import SplitUpdate
from cbjax.rules import greedy

Part = TypeVar("Part", Learner, Oracle)


def paired(learner: Learner, problem: Problem) -> Learner:
    """`learner.bind(problem)`, wrapped or refused where it does not handle a condition."""
    if problem.loss_span is not None:
        return Stretched(learner=learner, span=problem.loss_span).bind(problem)
    if problem.masked and "masks" not in learner.handles:
        return Restricted(learner=learner).bind(problem)
    return bound_for_noise(learner, problem)


def bound_for_noise(component: Part, problem: Problem) -> Part:
    """A learner or an oracle, bound; refused if it or an oracle in it needs bounded losses."""
    if problem.sigma is None:
        return component.bind(problem)
    _require_noise(component)  # Before `bind`, whose own refusal would hide this cause.
    bound = component.bind(problem)
    _require_noise(bound)
    return bound


def _require_noise(part: Learner | Oracle) -> None:
    is_log = isinstance(part, Oracle) and part.loss_function == "log"
    if is_log or "noise" not in part.handles:
        raise InputError(
            f"{type(part).__name__} needs losses in [0, 1], and this environment adds unbounded "
            "noise. Use linucb, thompson, ucb1, or squarecb over ridge. Your own class may "
            'declare handles = ("noise",)'
        )
    for value in vars(part).values():
        if isinstance(value, Oracle):
            _require_noise(value)


def covered_bound(learner: Learner, problem: Problem, t: Scalar) -> Bound | None:
    """The learner's bound, unless a condition has changed the regret that it would be about."""
    if problem.drifting:
        return learner.bound(problem, t) if "drift" in learner.handles else None
    is_agnostic = problem.policies is not None and not problem.realizable
    return None if is_agnostic and problem.regret_kind != "policy" else learner.bound(problem, t)


class Wrapper(Learner):
    """A learner that stands between another one and the simulator."""

    learner: Learner = setting(doc="the learner inside")


def innermost(learner: Learner) -> Learner:
    """The learner that the user gave."""
    return innermost(learner.learner) if isinstance(learner, Wrapper) else learner


class Stretched(Wrapper):
    """A learner that sees a span of losses as [0, 1], since its defaults do badly on a sliver."""

    span: Array = setting(doc="the least and the greatest loss")

    def bind(self, problem: Problem) -> Self:
        return self.replace(learner=paired(self.learner, problem.replace(loss_span=None)))

    def init(self, problem: Problem, key: Array) -> Any:
        return self.learner.init(problem.replace(loss_span=None), key)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        decision = self.learner.act(state, t, context, key)
        if decision.predictions is None:
            return decision
        return decision._replace(predictions=self.span[0] + self._width * decision.predictions)

    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        return self.learner.update(state, t, context, self._stretched(feedback))

    def report(self, state: Any) -> Mapping[str, Array]:
        return self.learner.report(state)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        bound = covered_bound(self.learner, problem.replace(loss_span=None), t)
        return None if bound is None else bound.replace(value=self._width * bound.value)

    def split_update(self) -> SplitUpdate:
        parts = self.learner.split_update()

        def gather(state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
            return parts.gather(state, t, context, self._stretched(feedback))

        return parts._replace(gather=gather)

    @property
    def _width(self) -> Array:
        return jnp.where(self.span[1] > self.span[0], self.span[1] - self.span[0], 1)

    def _stretched(self, feedback: Feedback) -> Feedback:
        loss, losses = jax.tree.map(
            lambda x: jnp.clip((x - self.span[0]) / self._width, 0, 1),
            (feedback.loss, feedback.losses),
        )
        return feedback._replace(loss=loss, losses=losses)


class Restricted(Wrapper):
    """A learner that is never shown a mask, with its probability moved off the absent actions.

    That mass goes to the available action of least predicted loss or, with no predictions, to all
    in proportion. It is recorded as `absent_mass`. The learner is told what was really played, and
    with what probability. No theorem covers this.
    """

    def bind(self, problem: Problem) -> Self:
        if self.learner.full_information:
            raise InputError(
                f"{type(self.learner).__name__} would learn from the losses of absent actions. "
                'Have it read context.available, and declare handles = ("masks",)'
            )
        return self.replace(learner=paired(self.learner, problem.replace(masked=False)))

    def init(self, problem: Problem, key: Array) -> Any:
        return self.learner.init(problem.replace(masked=False), key)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        decision = self.learner.act(state, t, unmasked(context), key)
        available = context.available
        if available is None or jnp.shape(decision.probs) != available.shape:
            return decision  # The simulator says what is wrong with it.
        moved = absent_mass(decision.probs, available)
        if decision.predictions is None:
            probs = restricted(decision.probs, available)
        else:
            best = greedy(decision.predictions, available)
            probs = only(decision.probs, available) + moved * best
        # Rounding would make a distribution of anything, and so hide a learner's failure.
        is_rounded = (moved > 0) & (jnp.abs(probs.sum() - 1) < 1e-4)
        return decision._replace(
            probs=jnp.where(is_rounded, round_to_grid(probs), probs),
            diagnostics={**(decision.diagnostics or {}), "absent_mass": moved},
        )

    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        return self.learner.update(state, t, unmasked(context), feedback)

    def report(self, state: Any) -> Mapping[str, Array]:
        return self.learner.report(state)

    def split_update(self) -> SplitUpdate:
        parts = self.learner.split_update()
        return parts._replace(
            gather=lambda state, t, context, feedback: parts.gather(
                state, t, unmasked(context), feedback
            )
        )
