"""Online ridge regression and the Vovk–Azoury–Warmuth forecaster.

    A = ρI + Σ φφᵀ,    θ = A⁻¹ Σ (y − ½)φ

    ridge    ŷ = ½ + ⟨θ, φ⟩                  B = ρR² + d·ln(1 + T/(ρd))
    VAW      ŷ = ½ + ⟨θ, φ⟩/(1 + φᵀA⁻¹φ)     B = ρR² + (d/4)·ln(1 + T/(ρd))

Predictions are clipped to [0, 1]. Neither needs a projection.

Under noise of variance σ² the bounds hold in expectation. VAW's ¼ becomes E(y − ½)² ≤ ¼ + σ², and
ridge's 1 becomes 1 + σ²: with q = φᵀA⁻¹φ, Σ (y − ŷ)²/(1 + q) is the least penalised error, which
costs σ²·Σ q/(1 + q), and a clipped error e ≤ 1 has e² ≤ e²/(1 + q) + q/(1 + q).
"""

import jax.numpy as jnp
from jax import Array

from cbjax.core import Context, Problem, Scalar, setting
from cbjax.oracles.forgetting import SecondOrder, if_remembering
from cbjax.oracles.potter import Potter, log_det_bound


class Ridge(SecondOrder):
    """Exact ridge regression on all past examples: Kd to predict, d² to update."""

    kind = "ridge"
    handles = ("noise",)
    regularizer: Scalar = setting(default=1.0, above=0, doc="ρ, the weight of the penalty ‖θ‖²")

    def predict(self, state: Potter, context: Context) -> Array:
        return jnp.clip(0.5 + state.scores(context), 0, 1)

    def update(
        self, state: Potter, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Potter:
        state = self._discounted(state, weight)
        return state.regress(state.example(context, action), loss, weight)

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.radius is None:
            return None
        log_det = log_det_bound(problem, t, self.regularizer)
        if problem.sigma is not None:
            log_det = (1 + problem.sigma**2) * log_det
        return if_remembering(self.regularizer * problem.radius**2 + log_det, self.forgetting)


class VAW(Ridge):
    """The Vovk–Azoury–Warmuth forecaster: ridge, shrunk towards ½ on unfamiliar features."""

    kind = "vaw"
    handles = ("noise",)

    def predict(self, state: Potter, context: Context) -> Array:
        return jnp.clip(0.5 + state.scores(context) / (1 + state.variances(context)), 0, 1)

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        if problem.radius is None:
            return None
        log_det = log_det_bound(problem, t, self.regularizer)
        bound = self.regularizer * problem.radius**2 + log_det / 4
        if problem.sigma is not None:
            bound += problem.sigma**2 * log_det
        return if_remembering(bound, self.forgetting)
