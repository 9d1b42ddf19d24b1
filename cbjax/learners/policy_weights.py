"""What the learners of the Exp4 family share: from estimated losses L̂ to weights, to actions.

Under a mask they follow the policies whose action is available, and charge each of the others the
loss that was suffered (the specialists of Freund, Schapire, Singer and Warmuth 1997). Charging
those nothing would favour whatever is often absent.
"""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from cbjax.core import (
    Auto,
    Context,
    Feedback,
    KahanSum,
    Learner,
    PolicyClass,
    Problem,
    Scalar,
    derived,
    round_to_grid,
    setting,
)
from cbjax.core.masks import restricted, unmasked
from cbjax.core.sampling import pick

_NEWTON_STEPS = 8
_LARGEST_CORRECTION = 30.0  # In the exponent of a weight.


def exponential_weights(losses: KahanSum, rate: Scalar) -> Array:
    """exp(−η·L̂), up to a factor that keeps the largest weight within range."""
    # Unclipped, a huge η times the sums' rounding error would overflow.
    correction = jnp.clip(rate * losses.error, -_LARGEST_CORRECTION, _LARGEST_CORRECTION)
    return jnp.exp(correction - rate * (losses.total - losses.total.min()))


def tsallis_weights(losses: KahanSum, rate: Scalar, q: Scalar) -> Array:
    """P = (ν + u)^(−1/(1 − q)), with u = η(1 − q)/q·(L̂ − min L̂) and ν such that ΣP = 1.

    Newton's method on (ΣP)^(q − 1) rises monotonically from ν = 1. It tracks ν − 1, which keeps
    its digits as q nears 1.
    """
    gaps = losses.above_minimum()
    u = rate * (1 - q) / q * (gaps - gaps.min())

    def weights(excess: Array) -> Array:
        return jnp.exp(jnp.log1p(excess + u) / (q - 1))

    def newton_step(_: Array, excess: Array) -> Array:
        current = weights(excess)
        total, slope = current.sum(), (current / (1 + excess + u)).sum()
        return excess + total * jnp.expm1((1 - q) * jnp.log(total)) / slope

    return weights(lax.fori_loop(0, _NEWTON_STEPS, newton_step, jnp.zeros((), u.dtype)))


def playable(weights: Array, context: Context) -> Array:
    """The available actions in proportion to `weights`, in a form that is safe to divide by."""
    return round_to_grid(restricted(weights / weights.sum(), context.available))


def action_weights(weights: Array, advice: Array, num_actions: int) -> Array:
    """Each action's total weight among the policies that advise it, (K,)."""
    return (advice == jnp.arange(num_actions)[:, None]).astype(weights.dtype) @ weights


def importance_weight(feedback: Feedback) -> Array:
    """1/p(a) for the action played."""
    return 1 / pick(feedback.probs, feedback.action)


def if_absent(advice: Array, context: Context, loss: Array) -> Scalar:
    """The loss for each policy that advised an absent action, and 0 for the others."""
    available = context.available
    return 0 if available is None else jnp.where(jnp.asarray(available)[advice], 0, loss)


def estimates(advice: Array, context: Context, feedback: Feedback) -> Array:
    """ℓ̂: each policy that advised the action played has ℓ/p(a)."""
    estimate = feedback.loss * importance_weight(feedback)
    return jnp.where(advice == feedback.action, estimate, if_absent(advice, context, feedback.loss))


class FixedRate(Learner):
    """A learner with one η for all rounds. A subclass says which its theorem asks for."""

    learning_rate: Auto = setting(default=None, above=0, doc="η; by default the theorem's")
    learning_rate_multiplier: Scalar = setting(default=1.0, above=0, doc="a factor on η")

    def _tuned_rate(self, problem: Problem) -> Scalar:
        raise NotImplementedError

    @property
    def _rate(self) -> Scalar:
        return self.learning_rate * self.learning_rate_multiplier

    def bind(self, problem: Problem) -> Self:
        if self.learning_rate is not None:
            return self
        return self.replace(learning_rate=self._tuned_rate(problem))


class OverPolicies(FixedRate):
    """One that keeps an estimated loss for each policy of the problem's class."""

    policies: PolicyClass = derived()

    def bind(self, problem: Problem) -> Self:
        return FixedRate.bind(self.replace(policies=problem.require_policies(self)), problem)

    def init(self, problem: Problem, key: Array) -> Any:
        return KahanSum.zeros(self.policies.size)

    def _advice(self, context: Context) -> Array:
        return self.policies(unmasked(context))
