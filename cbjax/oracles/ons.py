"""The Online Newton Step (Hazan, Agarwal and Kale 2007) on the square loss of f = ½ + ⟨θ, φ⟩.

With residuals r = y − f of size at most M, and A = ρI at first,

    A ← A + (r/M)²φφᵀ,    θ ← θ + r·A⁻¹φ,    B = ρR² + M²·d·ln(1 + T/(ρd)).

A is the usual Σ ggᵀ divided by the squared bound on the gradient g. Projections are in its norm:

    slab    before the step, onto |⟨θ, φ⟩| ≤ ½ for the played φ      M = 1        d² a round
    ball    after the step, onto ‖θ‖ ≤ R                             M = R + ½    d³ a round

The slab (Luo, Agarwal, Cesa-Bianchi and Langford 2016) holds every model with values in [0, 1],
and those are the models that its bound is against.
"""

from typing import Literal, Self

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from cbjax.core import Auto, Context, InputError, Problem, Scalar, setting, static
from cbjax.core.compiler import rarely
from cbjax.oracles.forgetting import SecondOrder, if_remembering
from cbjax.oracles.ogd import usable_radius
from cbjax.oracles.potter import Potter, Table, log_det_bound, onto_slab

_NEWTON_STEPS = 12


class ONS(SecondOrder):
    """The Online Newton Step with the square loss."""

    kind = "ons"
    regularizer: Auto = setting(
        default=None, above=0, doc="ρ; by default 1, or the number of features with no radius"
    )
    projection: Literal["slab", "ball"] = static(
        default="slab", doc="the cheap projection, or the exact one onto the ball"
    )
    radius: Auto = setting(default=None, above=0, doc="R of the ball; by default the problem's")

    def bind(self, problem: Problem) -> Self:
        radius, regularizer = self.radius, self.regularizer
        if self.projection == "slab" and radius is not None:
            raise InputError('ONS uses a radius only with projection = "ball"')
        if self.projection == "ball" and radius is None:
            if problem.radius is None:
                raise InputError(
                    'ONS with projection = "ball" needs a radius, and this environment declares '
                    'none. Set radius, or use projection = "slab"'
                )
            radius = usable_radius(problem.radius)
        if regularizer is None:
            regularizer = float(problem.context.shape[1]) if problem.radius is None else 1.0
        return self.replace(regularizer=regularizer, radius=radius)

    @property
    def _largest_residual(self) -> Scalar:
        return 1.0 if self.projection == "slab" else self.radius + 0.5

    def predict(self, state: Potter, context: Context) -> Array:
        return jnp.clip(0.5 + state.scores(context), 0, 1)

    def update(
        self, state: Potter, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Potter:
        state = self._discounted(state, weight)
        example = state.example(context, action)
        score, shift = onto_slab(example, 0.5 if self.projection == "slab" else jnp.inf)
        residual = loss - 0.5 - score
        curvature = weight * (residual / self._largest_residual) ** 2
        state = state.step(example, curvature, weight * residual, shift * (weight > 0))
        if self.projection == "slab":
            return state
        outside = (state.theta.total**2).sum() > self.radius**2
        theta = rarely(outside, _onto_ball, state.theta, (state.roots, self.radius))
        return state._replace(theta=theta)

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.radius is None:
            return None
        log_det = log_det_bound(problem, t, self.regularizer)
        bound = self.regularizer * problem.radius**2 + self._largest_residual**2 * log_det
        bound = if_remembering(bound, self.forgetting)
        if self.projection == "slab":
            return bound
        return jnp.where(self.radius >= problem.radius, bound, jnp.nan)


def _onto_ball(theta: Table, ball: tuple[Array, Scalar]) -> Table:
    """(I + m·A⁻¹)⁻¹θ, for the m > 0 that gives it the ball's radius as its norm."""
    roots, radius = ball
    inverses, identity = roots.mT @ roots, jnp.eye(roots.shape[-1])

    def shrunk(m: Array) -> tuple[Array, Array]:
        """θ(m), and its derivative."""
        factor = jnp.linalg.cholesky(identity + m * inverses), True
        at_m = cho_solve(factor, theta.total[..., None])
        return at_m, -cho_solve(factor, inverses @ at_m)

    def newton(_: Array, m: Array) -> Array:
        # 1/‖θ(m)‖ is concave, so from m = 0 the iterates rise to the root.
        at_m, slope = shrunk(m)
        square = (at_m**2).sum()
        return m - (jnp.sqrt(square) / radius - 1) * square / (at_m * slope).sum()

    m = lax.fori_loop(0, _NEWTON_STEPS, newton, jnp.zeros(()))
    return theta.add(jnp.int32(0), -m * (inverses @ shrunk(m)[0])[..., 0])
