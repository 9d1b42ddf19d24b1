"""FastCB (Foster and Krishnamurthy 2021): reweighted IGW with a log-loss oracle of regret B.

With L* the best policy's total loss and R* = T − L* its total reward,

    loss form      E Reg ≤ 10K·L*/γ + 28γB    for γ ≥ 10K
    reward form    E Reg ≤  9K·R*/γ + 20γB    for γ ≥ 4K

The default γ minimises the right side.
"""

from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import Bound, Context, Decision, Problem, Scalar, setting, static
from cbjax.core.masks import unmasked
from cbjax.learners.reduction import (
    Reduction,
    bind_oracle,
    promised_regret,
    regret_to_tune_by,
    tunable,
)
from cbjax.rules.inverse_gap import Form, reweighted_igw


class _Constants(NamedTuple):
    exploration: int
    estimation: int
    least_gamma: int
    """In units of K."""


_CONSTANTS = {"loss": _Constants(10, 28, 10), "reward": _Constants(9, 20, 4)}


class FastCB(Reduction):
    """A reduction to log-loss regression whose regret scales with the best loss or reward.

    The default oracle is the Bayes mixture over a finite class, and Newton steps on a logistic
    model otherwise.
    """

    kind = "fastcb"
    handles = ("masks",)
    form: Form = static(default="loss", doc="whether small losses, or small rewards, are exploited")
    floor: Scalar = setting(
        default=1e-6,
        low=0,
        high=0.5,
        doc="the least predicted loss (or reward); a prediction of 0 would stop all exploration",
    )

    def bind(self, problem: Problem) -> Self:
        oracle = bind_oracle(self.oracle, problem, "log")
        regret, tuned = regret_to_tune_by(oracle, problem), None
        if regret is not None:
            exploration, estimation, least = _CONSTANTS[self.form]
            optimal = problem.num_actions * self._optimal_rate(problem) * problem.horizon
            tuned = jnp.sqrt(exploration * optimal / (estimation * tunable(regret, problem)))
            tuned = jnp.maximum(tuned, least * problem.num_actions)
        return self.replace(oracle=oracle)._scheduled(problem, tuned)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        low, high = (self.floor, 1) if self.form == "loss" else (0, 1 - self.floor)
        predictions = jnp.clip(self.oracle.predict(state, unmasked(context)), low, high)
        probs = reweighted_igw(predictions, self.gamma_at(t), context.available, form=self.form)
        return Decision(probs, predictions)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        regret = promised_regret(self.oracle, problem, t, "log")
        is_scheduled = self.gamma_exponent is not None
        if regret is None or (is_scheduled and not problem.iid):
            return None
        exploration, estimation, least = _CONSTANTS[self.form]
        gamma, least_gamma = self.gamma_at(t), least * problem.num_actions
        optimal = jnp.minimum(
            t, self._optimal_rate(problem) * (t if problem.iid else problem.horizon)
        )
        regret -= t * jnp.log1p(-self.floor)  # The most that flooring adds to the log loss.
        value = exploration * problem.num_actions * optimal / self._harmonic_gamma(t)
        value += estimation * gamma * regret
        if is_scheduled:  # Each round before γ_t is large enough costs at most 1.
            ratio = jnp.divide(least_gamma, self.gamma_at(2))
            value += 1 + ratio ** jnp.divide(1, self.gamma_exponent)
        name = "L*" if self.form == "loss" else "R*"
        return Bound(
            value=jnp.where((gamma >= least_gamma) & (problem.epsilon == 0), value, jnp.nan),
            theorem=f"FastCB: {exploration}K·{name}/γ + {estimation}γB, in expectation",
        )

    def _optimal_rate(self, problem: Problem) -> Scalar:
        return problem.optimal_loss if self.form == "loss" else problem.optimal_reward
