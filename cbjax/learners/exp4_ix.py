"""Exp4-IX (Neu 2015): Exp4 with implicit exploration, whose regret is small with high probability.

    P(π) ∝ exp(−η·L̂(π)),    L̂(π) += ℓ·1{π(x) = a}/(p(a) + η/2)

The realized regret is at most ln N/η + η·Σ_t Σ_a ℓ̂(a) + L̂(π*) − L(π*). Each ℓ̂ is too small on
average, which gives the mean. By the paper's Lemma 1, such a sum passes that of the true losses by
ln(1/δ)/η with probability δ at most. With δ/2 for the first sum, and δ/2N for each policy:

    E Reg ≤ ln N/η + ηKT
      Reg ≤ 2 ln N/η + ηKT + (1/η + 1)·ln(2/δ)    with probability 1 − δ

The default is the paper's η = √(2 ln N/(KT)).
"""

import jax.numpy as jnp
from jax import Array

from cbjax.core import Bound, Context, Decision, Feedback, KahanSum, Problem, Scalar
from cbjax.core.sampling import pick
from cbjax.learners.policy_bounds import against_class, log_size
from cbjax.learners.policy_weights import (
    OverPolicies,
    action_weights,
    exponential_weights,
    playable,
)


class Exp4IX(OverPolicies):
    """Exp4 with estimates that are biased low, so that no single run is far above the mean."""

    kind = "exp4_ix"

    def _tuned_rate(self, problem: Problem) -> Scalar:
        return jnp.sqrt(2 * log_size(self.policies.size) / (problem.num_actions * problem.horizon))

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        weights = exponential_weights(state, self._rate)
        mass = action_weights(weights, self._advice(context), context.num_actions)
        return Decision(playable(mass, context))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        estimate = feedback.loss / (pick(feedback.probs, feedback.action) + self._rate / 2)
        return state.add(jnp.where(self._advice(context) == feedback.action, estimate, 0))

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        value = log_size(self.policies.size) / self._rate + self._rate * problem.num_actions * t
        return against_class(problem, t, value, "Exp4-IX: ln N/η + ηKt")

    def tail_bound(self, problem: Problem, t: Scalar, delta: Scalar) -> Bound:
        rate, confidence = self._rate, jnp.log(2 / delta)
        value = 2 * log_size(self.policies.size) / rate + rate * problem.num_actions * t
        return Bound(
            value=value + (1 / rate + 1) * confidence,
            theorem="Exp4-IX: 2 ln N/η + ηKt + (1/η + 1) ln(2/δ), with probability 1 − δ",
        )
