"""Exp4 with the Tsallis entropy (Kale 2014).

    P = argmin ⟨P, L̂⟩ + (1 − Σ P^q)/((1 − q)η),    p(a) = Σ_{π(x) = a} P(π)

    E Reg ≤ (N^(1−q) − 1)/((1 − q)η) + ηTK^q/(2q)

At q = 1 − 1/(2 + ln(N/K)) and the best η this is at most 2√(eKT(2 + ln(N/K))), for N ≥ K.
q = ½ costs N^¼, and q → 1 is Exp4.
"""

import math
from typing import Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import Auto, Bound, Context, Decision, Feedback, KahanSum, Problem, Scalar, setting
from cbjax.learners.policy_bounds import against_class, log_size
from cbjax.learners.policy_weights import (
    OverPolicies,
    action_weights,
    estimates,
    playable,
    tsallis_weights,
)


class Exp4Tsallis(OverPolicies):
    """Exp4 with the Tsallis entropy as its regulariser, which turns ln N into ln(N/K)."""

    kind = "exp4_tsallis"
    handles = ("masks",)
    q: Auto = setting(
        default=None, above=0, below=1, doc="the entropy's order; by default 1 − 1/(2 + ln(N/K))"
    )

    def _terms(self, problem: Problem) -> tuple[Scalar, Scalar]:
        """A and B of the bound A/η + ηBT."""
        penalty = jnp.expm1((1 - self.q) * log_size(self.policies.size)) / (1 - self.q)
        return penalty, problem.num_actions**self.q / (2 * self.q)

    def _tuned_rate(self, problem: Problem) -> Scalar:
        penalty, stability = self._terms(problem)
        return jnp.sqrt(penalty / (stability * problem.horizon))

    def bind(self, problem: Problem) -> Self:
        ratio = max(problem.require_policies(self).size / problem.num_actions, 1)
        q = 1 - 1 / (2 + math.log(ratio)) if self.q is None else self.q
        return OverPolicies.bind(self.replace(q=q), problem)

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        weights = tsallis_weights(state, self._rate, self.q)
        advice = self._advice(context)
        return Decision(playable(action_weights(weights, advice, context.num_actions), context))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        return state.add(estimates(self._advice(context), context, feedback))

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        penalty, stability = self._terms(problem)
        value = penalty / self._rate + self._rate * stability * t
        theorem = "Tsallis Exp4: (N^(1−q) − 1)/((1 − q)η) + ηtK^q/(2q)"
        return against_class(problem, t, value, theorem)
