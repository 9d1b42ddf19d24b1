"""Learners that act on ridge regression's estimate θ and widths w(a) = √(φ(a)ᵀA⁻¹φ(a)).

Each plays the action of least index, and shares ties. With σ the noise's, or ½ in [0, 1]:

    LinUCB      ½ + ⟨θ, φ⟩ − β·w,    β = σ·√(2·ln(1/δ) + ln det A − d·ln ρ) + √ρ·R
    Thompson    ½ + ⟨θ′, φ⟩,         θ′ ~ N(θ, v²A⁻¹)
    RegCB       max(0, ½ + ⟨θ, φ⟩ − √(c·ln(Kt))·w)

With probability 1 − δ, LinUCB has Reg ≤ 2β_T·√(2dT·ln(1 + T/(ρd))). Under forgetting, β counts
at most 1/(1 − λ) rounds, and there is no bound.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    Feedback,
    KahanSum,
    Learner,
    PerAction,
    Problem,
    Scalar,
    derived,
    setting,
)
from cbjax.core.masks import count
from cbjax.core.sampling import normal
from cbjax.oracles.forgetting import forget, forgetting_factor, if_remembering, start
from cbjax.oracles.potter import Potter, log_det_bound
from cbjax.rules import greedy

_PRACTICAL_BETA = 0.25
_PRACTICAL_SCALE = 0.05


def sub_gaussian(problem: Problem) -> Scalar:
    """σ. A loss in [0, 1] is ½-sub-Gaussian."""
    return 0.5 if problem.sigma is None else problem.sigma


class Fit(NamedTuple):
    """The ridge regression so far."""

    ridge: Potter
    log_det: KahanSum
    """ln det A − d·ln ρ."""


class _RidgeLearner(Learner):
    """Ridge regression on the played actions. A subclass turns it into an index."""

    regularizer: Scalar = setting(default=1.0, above=0, doc="ρ, the weight of the penalty ‖θ‖²")
    forgetting: Scalar | None = forgetting_factor()

    def _index(self, means: Array, state: Fit, t: Array, context: Context, key: Array) -> Array:
        raise NotImplementedError

    def init(self, problem: Problem, key: Array) -> Fit:
        return Fit(start(problem.context, self.regularizer, self.forgetting), KahanSum.zeros())

    def act(self, state: Fit, t: Array, context: Context, key: Array) -> Decision:
        means = 0.5 + state.ridge.scores(context)
        probs = greedy(self._index(means, state, t, context, key), context.available)
        return Decision(probs, jnp.clip(means, 0, 1))

    def update(self, state: Fit, t: Array, context: Context, feedback: Feedback) -> Fit:
        ridge = forget(state.ridge, self.regularizer, self.forgetting)
        example = ridge.example(context, feedback.action)
        log_det = state.log_det.add(jnp.log1p(example.variance))
        return Fit(ridge.regress(example, feedback.loss), log_det)


class LinUCB(_RidgeLearner):
    """Optimism over a confidence ellipsoid (Abbasi-Yadkori, Pál and Szepesvári 2011).

    Where the problem promises no norm for θ, as on a dataset, β is the constant 0.25.
    """

    kind = "linucb"
    handles = ("masks", "noise")
    beta_multiplier: Scalar = setting(
        default=1.0, low=0, doc="multiplies β, which is the theorem's, or 0.25 with no radius"
    )
    delta: Scalar = setting(
        default=0.05, above=0, below=1, doc="δ, the chance that the bound fails"
    )
    radius: Auto = derived()
    sigma: Auto = derived()
    largest_log_det: Auto = derived()

    def bind(self, problem: Problem) -> Self:
        bound = self.replace(radius=problem.radius, sigma=sub_gaussian(problem))
        if self.forgetting is None:
            return bound
        memory = 1 / jnp.maximum(1 - self.forgetting, 1 / problem.horizon)
        return bound.replace(largest_log_det=log_det_bound(problem, memory, self.regularizer))

    def confidence_radius(self, log_det: Scalar) -> Scalar:
        """β, from ln det A − d·ln ρ."""
        if self.radius is None:
            return self.beta_multiplier * _PRACTICAL_BETA
        if self.largest_log_det is not None:
            log_det = jnp.minimum(log_det, self.largest_log_det)
        noise = self.sigma * jnp.sqrt(log_det - 2 * jnp.log(self.delta))
        return self.beta_multiplier * (noise + jnp.sqrt(self.regularizer) * self.radius)

    def _index(self, means: Array, state: Fit, t: Array, context: Context, key: Array) -> Array:
        return means - self.confidence_radius(state.log_det.value) * state.ridge.widths(context)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        if problem.radius is None or not problem.realizable:
            return None
        log_det = log_det_bound(problem, t, self.regularizer)
        value = jnp.maximum(2 * self.confidence_radius(log_det), 1) * jnp.sqrt(2 * t * log_det)
        applies = (problem.epsilon == 0) & (self.beta_multiplier >= 1)
        return Bound(
            value=jnp.where(applies, if_remembering(value, self.forgetting), jnp.nan),
            theorem="LinUCB: 2β√(2dT ln(1 + T/(ρd))), with probability 1 − δ",
        )


class Thompson(_RidgeLearner):
    """Linear Thompson sampling (Agrawal and Goyal 2013): greedy on a draw of θ.

    The recorded distribution is the one given that draw. The analysis inflates v far above the
    noise, to σ√(9d·ln(T/δ)) with δ = 0.05; `scale = 0.5` learns much sooner.
    """

    kind = "thompson"
    handles = ("masks", "noise")
    scale: Auto = setting(
        default=None, low=0, doc="v; by default that of the analysis, or 0.05 with no radius"
    )

    def bind(self, problem: Problem) -> Self:
        if self.scale is not None:
            return self
        sigma = sub_gaussian(problem)
        inflated = sigma * jnp.sqrt(9 * problem.dimension * jnp.log(problem.horizon / 0.05))
        return self.replace(scale=_PRACTICAL_SCALE if problem.radius is None else inflated)

    def _index(self, means: Array, state: Fit, t: Array, context: Context, key: Array) -> Array:
        if isinstance(context, PerAction):
            noise = (state.ridge.whiten(context) * normal(key, context.shape)).sum(-1)
        else:  # Actions have separate weights, so their draws are independent.
            noise = state.ridge.widths(context) * normal(key, means.shape)
        return means + self.scale * noise


class RegCB(_RidgeLearner):
    """RegCB-opt (Foster, Agarwal, Dudík, Luo and Schapire 2018) for a linear class.

    An action's index is the least loss given to it by any model whose penalised squared error is
    within c·ln(Kt) of the best.
    """

    kind = "regcb"
    handles = ("masks", "noise")
    confidence: Scalar = setting(default=0.001, low=0, doc="c; larger values explore more")

    def _index(self, means: Array, state: Fit, t: Array, context: Context, key: Array) -> Array:
        actions = count(context.num_actions, context.available)
        slack = self.confidence * jnp.log(actions * jnp.asarray(t, float))
        return jnp.maximum(means - jnp.sqrt(slack) * state.ridge.widths(context), 0)
