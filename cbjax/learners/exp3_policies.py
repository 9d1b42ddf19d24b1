"""Exp3 with each policy as an arm: the baseline that shares nothing between policies.

    π ~ P ∝ exp(−η·L̂),    play π(x),    L̂(π) += ℓ/P(π) for that π alone

    E Reg ≤ ln N/η + ηNT/2,    which is √(2NT ln N) at η = √(2 ln N/(NT)).

The action is drawn first, and then π among the policies that advise it. That is the same joint
distribution, and the recorded probabilities are then the actions' true ones.
"""

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Bound,
    Context,
    Decision,
    Feedback,
    KahanSum,
    Problem,
    Scalar,
    round_to_grid,
    sample,
)
from cbjax.core.gradients import jumps
from cbjax.core.sampling import key_to_uniform, one_hot, pick
from cbjax.learners.policy_bounds import against_class, log_size
from cbjax.learners.policy_weights import (
    OverPolicies,
    action_weights,
    exponential_weights,
    if_absent,
    importance_weight,
    playable,
)


class Exp3Policies(OverPolicies):
    """Exp3 over the policies of a finite class, whose regret grows like √N."""

    kind = "exp3_policies"
    handles = ("masks",)

    def _tuned_rate(self, problem: Problem) -> Scalar:
        return jnp.sqrt(2 * log_size(self.policies.size) / (self.policies.size * problem.horizon))

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        weights = exponential_weights(state, self._rate)
        advice = self._advice(context)
        probs = playable(action_weights(weights, advice, context.num_actions), context)
        return Decision(probs, memo=(weights, key_to_uniform(key)))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        weights, u = feedback.memo
        weights = jumps(weights, "it makes draws of its own, besides the action")
        weights = jnp.where(self._advice(context) == feedback.action, weights, 0)
        # Rounded down first: rounding thousands of shares up could leave the largest one negative.
        given_action = round_to_grid(jnp.floor(weights / weights.sum() * 2.0**23) / 2.0**23)
        policy = sample(given_action, u)
        estimate = feedback.loss * importance_weight(feedback) / pick(given_action, policy)
        estimates = estimate * one_hot(policy, self.policies.size)
        if context.available is not None:  # The action played may then be no policy's advice.
            estimates = jnp.where(weights.sum() == 0, 0, estimates)
            estimates += if_absent(self._advice(context), context, feedback.loss)
        return state.add(estimates)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        value = log_size(self.policies.size) / self._rate + self._rate * self.policies.size * t / 2
        return against_class(problem, t, value, "Exp3 over policies: ln N/η + ηNt/2")
