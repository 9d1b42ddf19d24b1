"""Projected online gradient descent on the square loss of f = ½ + ⟨θ, φ⟩.

    θ ← ball(θ − η_t·g),    g = 2(f − y)φ,    ‖g‖ ≤ G = 2R + 1

For any convex loss with gradients of norm at most G, its regret B against ‖θ‖ ≤ R is

    constant    η_t = η       B = R²/(2η) + ηG²T/2     η = R/(G√T)    gives  B = RG√T
    anytime     η_t = η/√t    B = (2R²/η + ηG²)√T      η = √2·R/G     gives  B = 2RG√(2T)

Under noise of variance σ², the bound holds in expectation with G² = (2R + 1)² + 4σ².
With no radius there is no projection and no bound, and the step is θ ← θ − min(η_t, ½)·g/‖φ‖².
"""

from typing import Literal, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import Auto, Context, Oracle, Problem, Scalar, setting, static
from cbjax.core.sampling import pick

_PRACTICAL_RATES = {"constant": 0.1, "anytime": 2.0}


class Iterate(NamedTuple):
    """The state of gradient descent."""

    theta: Array
    count: Array | None
    """The number of updates so far, if the schedule needs it."""


class Descent(Oracle):
    """The settings, the step and the theorem, which hold for any convex loss."""

    learning_rate: Auto = setting(
        default=None, above=0, doc="η; by default the theorem's, or a practical one with no radius"
    )
    radius: Auto = setting(
        default=None, above=0, doc="R, the ball to project onto; by default the problem's"
    )
    schedule: Literal["constant", "anytime"] = static(
        default="constant", doc="whether the t-th step uses η, or η/√t, which needs no horizon"
    )

    def init(self, problem: Problem, key: Array) -> Iterate:
        count = None if self.schedule == "constant" else jnp.int32(0)
        return Iterate(jnp.zeros(problem.context.shape), count)

    def _step(
        self,
        state: Iterate,
        context: Context,
        action: Array,
        slope: Array,
        weight: Scalar,
        longest_rate: float,
    ) -> Iterate:
        """The step against g = slope·φ. An example of weight 0 is not counted."""
        rate, count = self.learning_rate * weight, state.count
        if count is not None:
            count += jnp.asarray(weight) > 0
            rate /= jnp.sqrt(jnp.maximum(count, 1).astype(float))
        if self.radius is None:
            step = jnp.minimum(rate, longest_rate) * slope / _squared_norm(context.feature(action))
            return Iterate(context.add(state.theta, action, -step), count)
        theta = context.add(state.theta, action, -rate * slope)
        return Iterate(_onto_ball(theta, self.radius), count)

    def _tuned_rate(self, radius: Scalar, steepest: Scalar, horizon: Scalar) -> Scalar:
        """η, from R, G and T."""
        if self.schedule == "constant":
            return radius / steepest * jnp.sqrt(1 / horizon)
        return radius / steepest * jnp.sqrt(2.0)

    def _regret(self, declared: Scalar, steepest: Scalar, t: Scalar) -> Scalar:
        """B against the declared radius, or NaN if the ball is smaller than that."""
        rate = self.learning_rate
        if self.schedule == "constant":
            bound = declared**2 / (2 * rate) + rate * steepest**2 * t / 2
        else:
            bound = ((self.radius + declared) ** 2 / (2 * rate) + rate * steepest**2) * jnp.sqrt(t)
        return jnp.where(self.radius >= declared, bound, jnp.nan)


class OGD(Descent):
    """Projected online gradient descent with the square loss.

    Where the problem promises no norm for θ, as on a dataset, there is no projection and each
    step is divided by ‖φ‖², so that one learning rate suits features of any scale. The default is
    then 0.1, or 2 on the anytime schedule. A rate of ½ fits the example exactly: no step uses more.
    """

    kind = "ogd"
    handles = ("noise",)

    def bind(self, problem: Problem) -> Self:
        radius, rate = self.radius, self.learning_rate
        if radius is None and problem.radius is not None:
            radius = usable_radius(problem.radius)
        if rate is None and radius is None:
            rate = _PRACTICAL_RATES[self.schedule]
        elif rate is None:
            rate = self._tuned_rate(radius, _steepest(radius, problem.sigma), problem.horizon)
        return self.replace(learning_rate=rate, radius=radius)

    def predict(self, state: Iterate, context: Context) -> Array:
        return jnp.clip(0.5 + context.dot(state.theta), 0, 1)

    def update(
        self, state: Iterate, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Iterate:
        prediction = 0.5 + pick(context.dot(state.theta), action)
        slope = 2 * (prediction - loss)  # g = slope·φ
        return self._step(state, context, action, slope, weight, longest_rate=0.5)

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.radius is None:
            return None
        return self._regret(problem.radius, _steepest(self.radius, problem.sigma), t)


def _steepest(radius: Scalar, sigma: Scalar | None) -> Scalar:
    """G."""
    return 2 * radius + 1 if sigma is None else jnp.hypot(2 * radius + 1, 2 * sigma)


def _onto_ball(theta: Array, radius: Scalar) -> Array:
    """θ·min(R/‖θ‖, 1)."""
    squares = (theta**2).sum()
    shrink = jnp.minimum(radius / jnp.sqrt(jnp.where(squares == 0, 1e-36, squares)), 1)
    # A norm that has overflowed would reset θ to 0, and the trial would look healthy.
    return theta * jnp.where(shrink > 0, shrink, jnp.nan)


def _squared_norm(phi: Array) -> Array:
    """‖φ‖², in a form that is safe to divide by."""
    return jnp.maximum(phi @ phi, 1e-12)


def usable_radius(declared: Scalar) -> Array:
    """A radius to tune by and divide by, even where the problem declares that θ = 0."""
    return jnp.maximum(declared, 1e-6)
