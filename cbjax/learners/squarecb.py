"""SquareCB (Foster and Rakhlin 2020): predict, apply a rule, draw, update.

For a square-loss oracle of regret B, misspecification ε and any γ_t that never falls,

    E Reg ≤ Σ_t dec(γ_t) + (γ_T/4)(B + ε²T).

With dec(γ) ≤ c(K − 1)/γ, the constant γ = 2√(c(K − 1)T/(B + ε²T)) gives √(c(K − 1)T(B + ε²T)).
"""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    FunctionClass,
    Problem,
    Rule,
    Scalar,
    derived,
    setting,
)
from cbjax.core.masks import unmasked
from cbjax.learners.reduction import (
    Reduction,
    bind_oracle,
    promised_regret,
    regret_to_tune_by,
    tunable,
)
from cbjax.rules import IGW
from cbjax.rules.among import decide


class SquareCB(Reduction):
    """An online regression oracle's predictions, turned into a distribution by a rule.

    The default oracle is Vovk's over a finite class, and ridge regression otherwise.
    """

    kind = "squarecb"
    handles = ("masks", "noise")
    rule: Rule = setting(default=IGW(), doc="the exploration rule")
    misspecification: Auto = setting(
        default=None, low=0, doc="the ε that tuning assumes; by default the problem's"
    )
    candidates: FunctionClass | None = derived()

    def bind(self, problem: Problem) -> Self:
        oracle = bind_oracle(self.oracle, problem)
        epsilon = problem.epsilon if self.misspecification is None else self.misspecification
        error = regret_to_tune_by(oracle, problem)
        if error is not None:
            error = tunable(error + epsilon**2 * problem.horizon, problem)
        rule = self.rule.bind(problem, error)
        candidates = problem.require_functions(rule) if rule.needs_candidates else None
        bound = self.replace(
            oracle=oracle, rule=rule, misspecification=epsilon, candidates=candidates
        )
        return bound._scheduled(
            problem, None if error is None else rule.tuned_gamma(problem, error)
        )

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        candidates = None if self.candidates is None else self.candidates(unmasked(context))
        predictions = self.oracle.predict(state, unmasked(context))
        return decide(self.rule, predictions, self.gamma_at(t), candidates, context.available)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        regret = promised_regret(self.oracle, problem, t)
        dec = self.rule.dec_bound(problem.num_actions, jnp.asarray(self._harmonic_gamma(t)))
        if regret is None or dec is None or (problem.masked and "masks" not in self.rule.handles):
            return None
        return self._summed(problem, t, dec, regret, "SquareCB: Σ dec(γ) + γ(B + ε²t)/4")
