"""Fixed share (Herbster and Warmuth 1998): Exp4 that ends each round with P ← (1 − α)P + α/N.

That is Exp4 over sequences of policies, where one that switches m times has a prior of at least
exp(−A):

    A = ln N + m·ln(N/α) − T·ln(1 − α),    E Reg ≤ A/η + ηKT/2.

The default η is tuned for m = αT.
"""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jax.nn import log_softmax
from jax.scipy.special import xlogy

from cbjax.core import Bound, Problem, Scalar
from cbjax.learners.policy_bounds import against_class, log_size


class SharedWeights(NamedTuple):
    """P, kept as its logarithm."""

    logs: Array

    @classmethod
    def uniform(cls, size: int) -> Self:
        """The weights before any loss."""
        return cls(log_softmax(jnp.zeros(size)))

    @property
    def weights(self) -> Array:
        return jnp.exp(self.logs)

    def after(self, losses: Array, rate: Scalar, share: Scalar) -> "SharedWeights":
        """P ← P·exp(−η·ℓ̂), normalised, and then P ← (1 − α)P + α/N."""
        kept = jnp.log1p(-share) + log_softmax(self.logs - rate * losses)
        return SharedWeights(jnp.logaddexp(kept, jnp.log(share) - math.log(len(self.logs))))


def penalty(size: int, share: Scalar, t: Scalar, switches: Scalar) -> Scalar:
    """A."""
    moving = switches * log_size(size) - xlogy(switches, share)
    return log_size(size) + moving - t * jnp.log1p(-share)


def bound(problem: Problem, t: Scalar, size: int, rate: Scalar, share: Scalar) -> Bound | None:
    """A/η + ηKt/2. Under drift it needs to know the number of switches."""
    if problem.drifting and problem.switches is None:
        return None
    switches = 0.0 if problem.switches is None else problem.switches
    value = penalty(size, share, t, switches) / rate + rate * problem.num_actions * t / 2
    if problem.drifting:  # The comparator is each phase's true policy.
        problem = problem.replace(drifting=False, realizable=True)
    theorem = "Exp4 with fixed share: (ln N + m ln(N/α) − t ln(1 − α))/η + ηKt/2"
    return against_class(problem, t, jnp.where(value < jnp.inf, value, jnp.nan), theorem)
