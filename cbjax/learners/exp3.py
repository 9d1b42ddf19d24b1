"""Exp3 (Auer, Cesa-Bianchi, Freund and Schapire 2002), and one copy of it for each of S contexts.

p(a) ∝ exp(−η·L̂(a)),    L̂(a) += ℓ/p(a) for the action played

E Reg ≤ S ln K/η + ηKT/2,    which is √(2SKT ln K) at η = √(2S ln K/(KT)).
"""

from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.core import (
    Bound,
    Context,
    Decision,
    Discrete,
    Feedback,
    InputError,
    KahanSum,
    Problem,
    Scalar,
)
from cbjax.core.classes import context_id
from cbjax.learners.policy_bounds import against_all_tables, against_constants, log_size
from cbjax.learners.policy_weights import FixedRate, estimates, exponential_weights, playable


class Exp3(FixedRate):
    """Exponential weights over the actions. It ignores the context."""

    kind = "exp3"
    handles = ("masks",)

    def _tuned_rate(self, problem: Problem) -> Scalar:
        return jnp.sqrt(2 * log_size(problem.num_actions) / (problem.num_actions * problem.horizon))

    def init(self, problem: Problem, key: Array) -> KahanSum:
        return KahanSum.zeros(problem.num_actions)

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        return Decision(playable(exponential_weights(state, self._rate), context))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        return state.add(estimates(jnp.arange(context.num_actions), context, feedback))

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        value = (
            log_size(problem.num_actions) / self._rate + self._rate * problem.num_actions * t / 2
        )
        return against_constants(problem, t, value, "Exp3: ln K/η + ηKt/2")


class Exp3PerContext(FixedRate):
    """A separate Exp3 for each of S discrete contexts, whose regret grows like √S."""

    kind = "exp3_per_context"
    handles = ("masks",)

    def _tuned_rate(self, problem: Problem) -> Scalar:
        penalty = _num_contexts(problem) * log_size(problem.num_actions)
        return jnp.sqrt(2 * penalty / (problem.num_actions * problem.horizon))

    def bind(self, problem: Problem) -> Self:
        _num_contexts(problem)
        return super().bind(problem)

    def init(self, problem: Problem, key: Array) -> KahanSum:
        return KahanSum.zeros((_num_contexts(problem), problem.num_actions))

    def act(self, state: KahanSum, t: Array, context: Context, key: Array) -> Decision:
        return Decision(playable(exponential_weights(_row(state, context), self._rate), context))

    def update(self, state: KahanSum, t: Array, context: Context, feedback: Feedback) -> KahanSum:
        row = _row(state, context)
        charged = row.add(estimates(jnp.arange(context.num_actions), context, feedback))
        return jax.tree.map(
            lambda table, row: lax.dynamic_update_index_in_dim(table, row, context_id(context), 0),
            state,
            charged,
        )

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        penalty = _num_contexts(problem) * log_size(problem.num_actions)
        value = penalty / self._rate + self._rate * problem.num_actions * t / 2
        return against_all_tables(problem, t, value, "Exp3 per context: S ln K/η + ηKt/2")


def _row(state: KahanSum, context: Context) -> KahanSum:
    return jax.tree.map(lambda table: jnp.asarray(table)[context_id(context)], state)


def _num_contexts(problem: Problem) -> int:
    if not isinstance(problem.context, Discrete):
        raise InputError(
            "Exp3PerContext needs finitely many contexts, and this environment has features. "
            "Use an environment such as needle or agnostic, or exp3 to ignore the context"
        )
    return problem.context.num_contexts
