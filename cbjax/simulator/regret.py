"""The notions of regret, as running sums and their reading at a checkpoint.

With μ the mean losses, ℓ the realized ones, p the distribution played and a the action:

    expected   Σ ⟨p, μ⟩ − min_a μ(a)
    pseudo     Σ μ(a) − min_a μ(a)
    policy     Σ ⟨p, μ⟩ − min_π Σ μ(π(x))
    realized   Σ ℓ(a) − min_π Σ ℓ(π(x))

    smoothed   Σ ⟨p, μ⟩ − min_{q ≤ 1/(hK)} ⟨q, μ⟩
    dynamic    the expected regret, under the name that it has where the truth drifts

Under a mask the minimum is over the available actions, and no policy is a comparator.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.core import Context, Decision, Discrete, Feedback, KahanSum, Problem, Round, Scalar
from cbjax.core.masks import Mask, count, least, only
from cbjax.core.sampling import one_hot, pick

NOTIONS = ("expected", "pseudo", "policy", "realized")
DECLARED = ("dynamic", "smoothed")
"""Notions that only a problem can ask for. Where it does, they are always recorded."""

_LOOKUP_COST = 4  # Looking up one policy costs about as much as adding this many table entries.

Sums = dict[str, KahanSum]


def notions_for(problem: Problem, wanted: tuple[str, ...]) -> set[str]:
    """Those of the wanted notions that apply here, and always the one that is reported first."""
    applicable = NOTIONS if problem.policies is not None and not problem.masked else NOTIONS[:2]
    return {problem.regret_kind, *(notion for notion in wanted if notion in applicable)}


def learner_terms(
    notions: set[str], round: Round, decision: Decision, feedback: Feedback
) -> dict[str, Array]:
    """One round's terms of the sums that depend on the learner."""
    gaps = round.means - least(round.means, round.context.available)
    terms = {"expected_regret": (decision.probs * gaps).sum(), "loss": feedback.loss}
    if "pseudo" in notions:
        terms["pseudo_regret"] = pick(gaps, feedback.action)
    if decision.predictions is not None:
        terms["oracle_error"] = (decision.probs * (decision.predictions - round.means) ** 2).sum()
    return terms


def comparator_terms(notions: set[str], problem: Problem, round: Round) -> dict[str, Array]:
    """One round's terms of the sums that the learner is compared with."""
    best = least(round.means, round.context.available)
    terms = {"optimal_total_loss": best}
    if problem.smoothing is not None:
        gaps, available = round.means - best, round.context.available
        terms["smoothed_gap"] = _mean_of_least(gaps, problem.smoothing, available)
    if "policy" in notions:
        terms["policy_gaps"] = _charge(problem, round.context, round.means - best)
    if "realized" in notions:
        terms["policy_losses"] = _charge(problem, round.context, round.losses)
    return terms


def _mean_of_least(gaps: Array, share: Scalar, available: Mask) -> Array:
    """The mean of the least n = hK gaps, which is max_τ τ − Σ (τ − gap)₊/n.

    That τ is the n-th least gap. Bisecting [0, 1] for it is far quicker than sorting.
    """
    size, gaps = share * count(len(gaps), available), only(gaps, available, 1)

    def halve(_: Array, interval: tuple[Array, Array]) -> tuple[Array, Array]:
        low, width = interval[0], interval[1] / 2
        return jnp.where((gaps < low + width).sum() < size, low + width, low), width

    start = jnp.zeros((), gaps.dtype), jnp.ones((), gaps.dtype)
    level, _ = lax.fori_loop(0, jnp.finfo(gaps.dtype).nmant + 1, halve, start)
    return level - jnp.maximum(level - gaps, 0).sum() / size


def _charge(problem: Problem, context: Context, costs: Array) -> Array:
    """Each policy's cost (N,); or, where that is cheaper, the costs in a (S, K) table."""
    assert problem.policies is not None
    if isinstance(context, Discrete) and problem.dimension <= _LOOKUP_COST * problem.policies.size:
        return jnp.outer(one_hot(context.id, context.num_contexts), costs)
    return costs.at[problem.policies(context)].get(wrap_negative_indices=False)


def _best_policy(problem: Problem, charged: KahanSum) -> Array:
    """The least total cost of any policy."""
    policies, totals = problem.policies, charged.value
    assert policies is not None
    if totals.ndim == 2:

        def at(id: Array, costs: Array) -> Array:
            return costs[policies(problem.context.replace(id=id))]

        totals = jax.vmap(at)(jnp.arange(len(totals), dtype=jnp.int32), totals).sum(0)
    return totals.min()


def read(problem: Problem, sums: Sums, comparators: Sums, t: Array) -> dict[str, Array]:
    """What is recorded after round t."""
    record = {name: total.value for name, total in sums.items()}
    record["optimal_total_loss"] = comparators["optimal_total_loss"].value
    if "smoothed_gap" in comparators:
        record["smoothed_regret"] = record["expected_regret"] - comparators["smoothed_gap"].value
    if problem.drifting:
        record["dynamic_regret"] = record["expected_regret"]
    if "policy_gaps" in comparators:
        best = _best_policy(problem, comparators["policy_gaps"])
        record["policy_regret"] = record["expected_regret"] - best
    if "policy_losses" in comparators:
        best = _best_policy(problem, comparators["policy_losses"])
        record["realized_regret"] = record["loss"] - best
    record["loss"] = record["loss"] / jnp.maximum(t, 1)
    return record


def accumulate(sums: Sums, terms: dict[str, Array]) -> Sums:
    """The sums with one more round. The first round opens them."""
    sums = sums or {name: KahanSum.zeros(term.shape) for name, term in terms.items()}
    return {name: total.add(terms[name]) for name, total in sums.items()}
