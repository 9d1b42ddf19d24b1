"""CORRAL (Agarwal, Luo, Neyshabur and Schapire 2017) over SquareCB, for an unknown ε.

As in Foster, Gentile, Mohri and Zimmert (2020), copy m of M = ⌊ln T⌋ assumes ε_m = e^−m. Each round
draws a copy m from q̄ = (1 − 1/T)·q + 1/(TM), plays its IGW, and trains it with weight 1/q̄_m:

    γ_m = 2√(2(K − 1)T/(ρ_m·B + ε_m²·T))
    1/q_j ← 1/q_j + η_j·(ℓ·1{j = m}/q̄_m + ν),    with the ν that makes q sum to 1
    if 1/q̄_j > ρ_j:    ρ_j ← 2/q̄_j,    η_j ← e^(1/ln T)·η_j        (ρ_j starts at 2M)

The order √(KTB) + εT√K, up to logarithms, needs an oracle whose regret under weights up to ρ is at
most ρ·B. The built-in oracles take each weight as it comes, at their usual rate, which their
theorems do not cover: Vovk's needs η·weight ≤ 2. So no bound is promised or recorded.
"""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Context,
    Decision,
    Feedback,
    Learner,
    Problem,
    Scalar,
    derived,
    round_to_grid,
    sample,
    setting,
)
from cbjax.core.masks import unmasked
from cbjax.core.sampling import one_hot, pick, uniform
from cbjax.learners.reduction import AutoOracle, bind_oracle, regret_to_tune_by, tunable
from cbjax.rules import IGW, igw
from cbjax.rules.barrier import solve_barrier

_SLOTS = 21  # ⌊ln T⌋ at the longest horizon. Slots past M keep q = 0, so no T needs a new program.
_PRACTICAL_REGRET = 1e-3  # Puts the boldest copy's γ near SquareCB's practical 100·√T.


class Master(NamedTuple):
    """The copies' oracle states, stacked, and the master's numbers for each."""

    copies: Any
    weights: Array
    """q."""
    rates: Array
    """η."""
    thresholds: Array
    """ρ."""


class Corral(Learner):
    """A log-barrier master over copies of SquareCB, each tuned for another misspecification level.

    The recorded distribution is that of the copy drawn. With no theorem, B is 0.001.
    """

    kind = "corral"
    handles = ("masks",)
    oracle: AutoOracle = setting(
        default=None, doc="each copy's online regression oracle; by default chosen from the problem"
    )
    learning_rate: Auto = setting(
        default=None, above=0, doc="the master's first η; by default √(M/(KT·max(B, 1)))"
    )
    gamma_multiplier: Scalar = setting(default=1.0, low=0, doc="a factor on every copy's γ")
    problem: Problem = derived()
    oracle_regret: Scalar = derived()

    def bind(self, problem: Problem) -> Self:
        oracle = bind_oracle(self.oracle, problem)
        regret = regret_to_tune_by(oracle, problem)
        regret = _PRACTICAL_REGRET if regret is None else regret
        regret = jnp.nan_to_num(regret, nan=_PRACTICAL_REGRET)
        rate = self.learning_rate
        if rate is None:
            scale = problem.num_actions * problem.horizon * jnp.maximum(regret, 1)
            rate = jnp.sqrt(_num_copies(problem) / scale)
        return self.replace(
            oracle=oracle,
            learning_rate=rate,
            problem=problem,
            oracle_regret=tunable(regret, problem),
        )

    def init(self, problem: Problem, key: Array) -> Master:
        copies = jax.vmap(lambda key: self.oracle.init(problem, key))(jax.random.split(key, _SLOTS))
        ones = jnp.ones(_SLOTS)
        return Master(
            copies, _even(problem), ones * self.learning_rate, ones * 2 * _num_copies(problem)
        )

    def act(self, state: Master, t: Array, context: Context, key: Array) -> Decision:
        chances = round_to_grid(self._mixed(state.weights))
        drawn = sample(chances, uniform(key))
        epsilon = jnp.exp(-1 - drawn.astype(float))
        error = pick(state.thresholds, drawn) * self.oracle_regret
        gamma = IGW().tuned_gamma(self.problem, error + epsilon**2 * self.problem.horizon)
        # `sample` gives an index even for NaN chances, which would hide a master gone wrong.
        gamma = jnp.where(jnp.isnan(chances).any(), jnp.nan, self.gamma_multiplier * gamma)
        predictions = self.oracle.predict(_copy(state, drawn), unmasked(context))
        probs = igw(predictions, gamma, context.available)
        return Decision(probs, predictions, memo=(drawn, pick(chances, drawn)))

    def update(self, state: Master, t: Array, context: Context, feedback: Feedback) -> Master:
        drawn, chance = feedback.memo
        copy, context = _copy(state, drawn), unmasked(context)
        copy = self.oracle.update(copy, context, feedback.action, feedback.loss, 1 / chance)
        copies = jax.tree.map(lambda stack, one: stack.at[drawn].set(one), state.copies, copy)

        estimates = one_hot(drawn, _SLOTS) * (feedback.loss / chance)
        weights = solve_barrier(1 / state.weights + state.rates * estimates, state.rates)
        weights /= weights.sum()
        inverses = 1 / self._mixed(weights)
        passed = (weights > 0) & (inverses > state.thresholds)
        growth = jnp.exp(1 / jnp.log(jnp.maximum(self.problem.horizon, 2)))
        rates = jnp.where(passed, growth * state.rates, state.rates)
        return Master(copies, weights, rates, jnp.where(passed, 2 * inverses, state.thresholds))

    def _mixed(self, weights: Array) -> Array:
        return weights + (_even(self.problem) - weights) / self.problem.horizon


def _num_copies(problem: Problem) -> Array:
    return jnp.clip(jnp.floor(jnp.log(problem.horizon)), 1, _SLOTS)


def _even(problem: Problem) -> Array:
    """The uniform distribution on the M copies."""
    return (jnp.arange(_SLOTS) < _num_copies(problem)) / _num_copies(problem)


def _copy(state: Master, drawn: Array) -> Any:
    """The oracle's state in one base learner."""
    return jax.tree.map(lambda stack: stack[drawn], state.copies)
