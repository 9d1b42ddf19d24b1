"""Feel-Good Thompson sampling (Zhang 2022) over a finite class, in its form for losses.

    P(f) ∝ exp(−Σ η·(f(x, a) − ℓ)² − λ·Σ min_b f(x, b)),    play the best action of f ~ P

The second sum favours functions that promise a small loss. The constants below are ours, by the
paper's argument. With d = f(x, a) − f*(x, a), a round's regret is at most μ·E d² + K/4μ + E Δ,
where Δ = min f − min f*. For η ≤ ¼, Cauchy-Schwarz and Hoeffding's lemma show that the logarithm
of the total weight, which stays above −ln N, falls by at least ⅝η·E d² + λ·E Δ − λ²/4. So with
μ = ⅝η/λ,

    E Reg ≤ ln N/λ + λT·(0.4·K/η + ¼).
"""

from typing import Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    Feedback,
    FunctionClass,
    KahanSum,
    Learner,
    Problem,
    Scalar,
    derived,
    setting,
)
from cbjax.learners.policy_bounds import log_size
from cbjax.learners.policy_weights import action_weights, exponential_weights, playable


class FeelGood(Learner):
    """Thompson sampling with a bonus for optimism, which gives it a worst-case bound."""

    kind = "feel_good"
    learning_rate: Scalar = setting(default=0.25, above=0, doc="η; the bound needs at most ¼")
    optimism: Auto = setting(default=None, above=0, doc="λ; by default the theorem's")
    functions: FunctionClass = derived()

    def bind(self, problem: Problem) -> Self:
        functions, optimism = problem.require_functions(self), self.optimism
        if optimism is None:
            optimism = jnp.sqrt(log_size(functions.size) / (self._price(problem) * problem.horizon))
        return self.replace(functions=functions, optimism=optimism)

    def init(self, problem: Problem, key: Array) -> KahanSum:
        return KahanSum.zeros(self.functions.size)

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        best = self.functions(context).argmin(1)
        mass = action_weights(exponential_weights(state, 1.0), best, context.num_actions)
        return Decision(playable(mass, context))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        errors = self.functions.at_action(context, feedback.action) - feedback.loss
        promises = self.functions(context).min(1)
        return state.add(self.learning_rate * errors**2 + self.optimism * promises)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        if not problem.realizable:
            return None
        value = (
            log_size(self.functions.size) / self.optimism + self.optimism * self._price(problem) * t
        )
        is_covered = (problem.epsilon == 0) & (self.learning_rate <= 0.25)
        return Bound(
            value=jnp.where(is_covered, value, jnp.nan),
            theorem="Feel-Good: ln N/λ + λt(0.4K/η + ¼), in expectation",
        )

    def _price(self, problem: Problem) -> Scalar:
        return 0.4 * problem.num_actions / self.learning_rate + 0.25
