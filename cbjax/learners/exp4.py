"""Exp4 (Auer, Cesa-Bianchi, Freund and Schapire 2002), in its form for losses.

    P(π) ∝ exp(−η·L̂(π)),    p(a) = Σ_{π(x) = a} P(π),    L̂(π) += ℓ·1{π(x) = a}/p(a)

    E Reg ≤ ln N/η + ηKT/2,    which is √(2KT ln N) at η = √(2 ln N/(KT)).

With a `share`, the weights and the bound are those of `fixed_share.py`.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import Bound, Context, Decision, Feedback, KahanSum, Problem, Scalar, setting
from cbjax.core.compiler import rarely
from cbjax.learners import fixed_share
from cbjax.learners.policy_bounds import against_class, log_size
from cbjax.learners.policy_weights import (
    OverPolicies,
    action_weights,
    estimates,
    exponential_weights,
    importance_weight,
    playable,
)

_REFRESH_ROUNDS = 64
# float32 underflows at e⁻⁸⁷. After this much decay, a weight lost there is still negligible.
_LARGEST_DECAY = 40.0


class Exp4(OverPolicies):
    """Exponential weights over a finite class of policies, which all learn from every round."""

    kind = "exp4"
    handles = ("masks", "drift")
    share: Scalar | None = setting(
        default=None, low=0, below=1, doc="α of fixed share: about the switches expected a round"
    )

    def _tuned_rate(self, problem: Problem) -> Scalar:
        size, horizon = self.policies.size, problem.horizon
        penalty = log_size(size)
        if self.share is not None:
            penalty = fixed_share.penalty(size, self.share, horizon, self.share * horizon)
        return jnp.sqrt(2 * penalty / (problem.num_actions * horizon))

    def init(self, problem: Problem, key: Array) -> Any:
        weights = RunningWeights if self.share is None else fixed_share.SharedWeights
        return weights.uniform(self.policies.size)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        weights = action_weights(state.weights, self._advice(context), context.num_actions)
        return Decision(playable(weights, context))

    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        advice = self._advice(context)
        if self.share is not None:
            return state.after(estimates(advice, context, feedback), self._rate, self.share)
        if context.available is not None:
            is_absent = ~jnp.asarray(context.available)[advice]
            state = state.charge(t, is_absent, feedback.loss, self._rate)
        estimate = feedback.loss * importance_weight(feedback)
        return state.charge(t, advice == feedback.action, estimate, self._rate)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        size, rate = self.policies.size, self._rate
        if self.share is not None:
            return fixed_share.bound(problem, t, size, rate, self.share)
        if problem.drifting:
            return None
        value = log_size(size) / rate + rate * problem.num_actions * t / 2
        return against_class(problem, t, value, "Exp4: ln N/η + ηKt/2")


class RunningWeights(NamedTuple):
    """exp(−η·L̂) up to a common factor, with no exponential per policy in most rounds.

    A round multiplies the weights by exp(−η·ℓ̂). That alone would pile up rounding errors, and lose
    for good a weight that underflows. So every few rounds the weights are computed afresh from the
    compensated sum L̂ = settled + recent.
    """

    weights: Array
    settled: KahanSum
    recent: Array
    """The losses since the last refresh."""
    decay: Array
    """Σ η·ℓ̂ since the last refresh: no weight has fallen by more than exp(−decay)."""

    @classmethod
    def uniform(cls, size: int) -> Self:
        """The weights before any loss."""
        return cls(jnp.ones(size), KahanSum.zeros(size), jnp.zeros(size), jnp.zeros(()))

    def charge(self, t: Array, charged: Array, loss: Scalar, rate: Scalar) -> "RunningWeights":
        """The weights after round t, in which the `charged` policies lose `loss`."""
        weights = self.weights * jnp.where(charged, jnp.exp(-rate * loss), 1)
        recent = self.recent + jnp.where(charged, loss, 0)
        decay = jnp.where(t % _REFRESH_ROUNDS == 0, jnp.inf, self.decay + rate * loss)
        state = RunningWeights(weights, self.settled, recent, decay)
        return rarely(decay > _LARGEST_DECAY, RunningWeights._refreshed, state, rate)

    def _refreshed(self, rate: Scalar) -> "RunningWeights":
        settled = self.settled.add(self.recent)
        weights = exponential_weights(settled, rate)
        return RunningWeights(weights, settled, jnp.zeros_like(weights), jnp.zeros_like(self.decay))
