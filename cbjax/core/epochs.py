"""Learners that gather data every round, and do their heavy work only when an epoch ends."""

from typing import Any, final

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cbjax.core.contexts import Context
from cbjax.core.protocols import NEVER, Feedback, Learner, SplitUpdate

DOUBLING_ENDS = 2 << np.arange(30, dtype=np.int32)


def first_end(ends: Array | np.ndarray, t: Array) -> Array:
    """The first of these rounds that is not before round t, or `NEVER`."""
    return jnp.where(ends >= t, ends, NEVER).min()


class InEpochs(Learner):
    """A learner whose `update` has two parts.

    The simulator calls the parts itself, and keeps `refit` outside its loop of rounds: a solver
    inside that loop, even on a branch not taken, stops XLA from compiling it as one function.
    """

    def epoch_end(self, t: Array) -> Array:
        """The last round of the epoch that holds round t. It may depend on the horizon alone."""
        raise NotImplementedError

    def gather(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        """The state with round t's data."""
        raise NotImplementedError

    def refit(self, state: Any, t: Array) -> Any:
        """The state for the epoch that follows round t."""
        raise NotImplementedError

    def refit_if_due(self, state: Any, t: Array) -> Any:
        return lax.cond(self.epoch_end(t) == t, self.refit, lambda same, t: same, state, t)

    def split_update(self) -> SplitUpdate:
        return SplitUpdate(self.gather, self.epoch_end, self.refit_if_due)

    @final
    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        return self.refit_if_due(self.gather(state, t, context, feedback), t)
