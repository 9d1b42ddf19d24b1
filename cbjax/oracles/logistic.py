"""Online logistic regression: f = σ(⟨θ, φ⟩) under the log loss, whose gradient is g = (f − y)φ.

    gradient    θ ← ball(θ − η·g),    η = R/√T,    B = R√T    (`ogd.py` with G = 1)

    Newton      project θ onto |⟨θ, φ⟩| ≤ R,    A ← A + f(1 − f)/(1 + R)·φφᵀ,    θ ← θ − A⁻¹g
                B = ρR²/2 + ½(1 + R)·e^R·d·ln(1 + T/(4(1 + R)ρd))

The Newton bound is that of the Online Newton Step: over scores within ±R the loss lies above its
tangent by f(1 − f)δ²/(2 + 2R), and (f − y)² ≤ e^R·f(1 − f). No proper learner avoids the e^R
(Hazan, Koren and Levy 2014).
"""

from typing import Literal, Self

import jax.numpy as jnp
from jax import Array
from jax.nn import sigmoid

from cbjax.core import Auto, Context, Problem, Scalar, setting
from cbjax.core.sampling import pick
from cbjax.oracles.forgetting import SecondOrder, if_remembering
from cbjax.oracles.ogd import Descent, Iterate, usable_radius
from cbjax.oracles.potter import Potter, log_det_bound, onto_slab

_PRACTICAL_RATES = {"constant": 1.0, "anytime": 25.0}


class LogisticOGD(Descent):
    """Projected online gradient descent with a logistic model and the log loss.

    Where the problem promises no norm for θ, as on a dataset, there is no projection and each
    step is divided by ‖φ‖², so that one learning rate suits features of any scale. The default is
    then 1, or 25 on the anytime schedule, and no step uses more than 32.
    """

    kind = "logistic"

    @property
    def loss_function(self) -> Literal["log"]:
        return "log"

    def bind(self, problem: Problem) -> Self:
        radius, rate = self.radius, self.learning_rate
        if radius is None and problem.logit_radius is not None:
            radius = usable_radius(problem.logit_radius)
        if rate is None and radius is None:
            rate = _PRACTICAL_RATES[self.schedule]
        elif rate is None:
            rate = self._tuned_rate(radius, 1.0, problem.horizon)
        return self.replace(learning_rate=rate, radius=radius)

    def predict(self, state: Iterate, context: Context) -> Array:
        return sigmoid(context.dot(state.theta))

    def update(
        self, state: Iterate, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Iterate:
        slope = sigmoid(pick(context.dot(state.theta), action)) - loss  # g = slope·φ
        return self._step(state, context, action, slope, weight, longest_rate=32.0)

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.logit_radius is None:
            return None
        return self._regret(problem.logit_radius, 1.0, t)


class LogisticNewton(SecondOrder):
    """Online Newton steps with a logistic model and the log loss.

    Where the problem promises no norm for θ there is no projection, and the curvature is the larger
    of f(1 − f) and (f − y)², which keeps the step after a confident mistake short.
    """

    kind = "logistic_newton"
    regularizer: Auto = setting(
        default=None, above=0, doc="ρ, the curvature at first; by default 1, or 5 with no radius"
    )
    radius: Auto = setting(
        default=None, low=0, doc="R, the limit on the logit; by default the problem's"
    )

    @property
    def loss_function(self) -> Literal["log"]:
        return "log"

    def bind(self, problem: Problem) -> Self:
        radius = problem.logit_radius if self.radius is None else self.radius
        regularizer = self.regularizer
        if regularizer is None:
            regularizer = 5.0 if problem.logit_radius is None else 1.0
        return self.replace(regularizer=regularizer, radius=radius)

    def predict(self, state: Potter, context: Context) -> Array:
        limit = jnp.inf if self.radius is None else self.radius
        return sigmoid(jnp.clip(state.scores(context), -limit, limit))

    def update(
        self, state: Potter, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Potter:
        state = self._discounted(state, weight)
        example = state.example(context, action)
        score, shift = onto_slab(example, jnp.inf if self.radius is None else self.radius)
        residual, curvature = loss - sigmoid(score), sigmoid(score) * sigmoid(-score)
        if self.radius is None:
            curvature = jnp.maximum(curvature, residual**2)
        else:
            curvature /= 1 + self.radius
        return state.step(example, weight * curvature, weight * residual, shift * (weight > 0))

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.logit_radius is None:
            return None
        log_det = log_det_bound(problem, t / (4 * (1 + self.radius)), self.regularizer)
        start = self.regularizer * problem.logit_radius**2
        bound = (start + (1 + self.radius) * jnp.exp(self.radius) * log_det) / 2
        bound = if_remembering(bound, self.forgetting)
        return jnp.where(self.radius >= problem.logit_radius, bound, jnp.nan)
