"""The successors of SquareCB whose bounds are free of K. Each has dec_γ ≤ c/γ in its own game, so

    E Reg ≤ cT/γ + γB/4,    which is √(cTB) at γ = 2√(cT/B).

SmoothIGW (Zhu and Mineiro 2022) plays p(a) = (1/K)/(1 + hγ·gap(a)), and the rest greedily: IGW at
hKγ. It competes with any q ≤ 1/(hK), that is, with the mean of the best hK actions. Exploring costs
at most 1/(hγ), and Σ q²/(γp) ≤ 1/(hγ) + Σ q·gap, so c = 2/h.

SpannerIGW competes with the best action, and has c of order d²: see `rules/spanner.py`.
"""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    InputError,
    Oracle,
    Problem,
    Scalar,
    setting,
)
from cbjax.core.masks import count, unmasked
from cbjax.learners.linear import sub_gaussian
from cbjax.learners.reduction import (
    Reduction,
    bind_oracle,
    promised_regret,
    regret_to_tune_by,
    tunable,
)
from cbjax.oracles.forgetting import if_remembering
from cbjax.oracles.ogd import OGD
from cbjax.oracles.potter import log_det_bound
from cbjax.oracles.ridge import Ridge
from cbjax.rules import igw
from cbjax.rules.spanner import spanner_igw, spread


def _tuned(problem: Problem, c: Scalar, regret: Scalar | None) -> Scalar | None:
    if regret is None:
        return None
    error = tunable(regret + problem.epsilon**2 * problem.horizon, problem)
    return 2 * jnp.sqrt(c * problem.horizon / error)


class SmoothIGW(Reduction):
    """Inverse gap weighting that competes with the best share h of the actions, however many.

    Its bound is on the smoothed regret that the environment `smoothed` reports.
    """

    kind = "smooth_igw"
    handles = ("masks", "noise")
    smoothing: Auto = setting(
        default=None, above=0, high=1, doc="h; by default the problem's, or else 1/K"
    )

    def bind(self, problem: Problem) -> Self:
        oracle = bind_oracle(self.oracle, problem)
        smoothing = _smoothing(problem) if self.smoothing is None else self.smoothing
        tuned = _tuned(problem, 2 / smoothing, regret_to_tune_by(oracle, problem))
        return self.replace(oracle=oracle, smoothing=smoothing)._scheduled(problem, tuned)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        predictions = self.oracle.predict(state, unmasked(context))
        gamma = self.smoothing * count(context.num_actions, context.available) * self.gamma_at(t)
        return Decision(igw(predictions, gamma, context.available), predictions)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        regret = promised_regret(self.oracle, problem, t)
        if regret is None:
            return None
        dec = jnp.divide(2 / self.smoothing, self._harmonic_gamma(t))
        dec = jnp.where(self.smoothing <= _smoothing(problem), dec, jnp.nan)
        return self._summed(problem, t, dec, regret, "SmoothIGW: 2t/(hγ) + γ(B + ε²t)/4")


def _smoothing(problem: Problem) -> Scalar:
    """The h of the problem's regret. At 1/K, smoothed regret is against the best action."""
    return 1 / problem.num_actions if problem.smoothing is None else problem.smoothing


class SpannerIGW(Reduction):
    """Inverse gap weighting on d actions that span the rest. It needs features for each action.

    Its oracle is ridge or ogd, whose predictions it takes unclipped. Most actions have probability
    0, so its logs cannot support importance weighting.
    """

    kind = "spanner_igw"
    handles = ("masks", "noise")

    def bind(self, problem: Problem) -> Self:
        if problem.context.shape[0] > 1:
            raise InputError(
                "SpannerIGW needs one linear model on features of each action. Use an environment "
                "such as many_actions or linear, or smooth_igw"
            )
        oracle = (Ridge() if self.oracle is None else self.oracle).bind(problem)
        if type(oracle) not in (Ridge, OGD):
            raise InputError(
                f"SpannerIGW needs predictions that are linear in the features, which "
                f"{type(oracle).__name__} does not promise. Use the oracle ridge or ogd"
            )
        tuned = _tuned(problem, _constant(problem), _unclipped(oracle, problem, problem.horizon))
        return self.replace(oracle=oracle)._scheduled(problem, tuned)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        is_ridge = isinstance(self.oracle, Ridge)
        predictions = 0.5 + (state.scores(context) if is_ridge else context.dot(state.theta))
        probs = spanner_igw(predictions, context.features(), self.gamma_at(t), context.available)
        return Decision(probs, predictions)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        regret = _unclipped(self.oracle, problem, t)
        if regret is None or not problem.realizable:
            return None
        # The spanner would magnify any part of the means that is not linear.
        regret = jnp.where(problem.epsilon == 0, regret, jnp.nan)
        regret = if_remembering(regret, getattr(self.oracle, "forgetting", None))
        dec = jnp.divide(_constant(problem), self._harmonic_gamma(t))
        return self._summed(problem, t, dec, regret, "SpannerIGW: 1.5(1 + 1.56d)²t/γ + γB/4")


def _constant(problem: Problem) -> Scalar:
    return 1.5 * spread(min(problem.dimension, problem.num_actions))


def _unclipped(oracle: Oracle, problem: Problem, t: Scalar) -> Scalar | None:
    """B without the clip. Ridge has E Σ e²/(1 + q) ≤ ρR² + σ²·Σ q/(1 + q), with q ≤ 1/ρ."""
    if not isinstance(oracle, Ridge) or problem.radius is None:
        return oracle.regret_bound(problem, t)
    noise = sub_gaussian(problem) ** 2 * log_det_bound(problem, t, oracle.regularizer)
    return (1 + 1 / oracle.regularizer) * (oracle.regularizer * problem.radius**2 + noise)
