"""The learners that others are measured against.

Every learner should beat uniform play. The best constant action shows whether a context is worth
anything, and a supervised learner shows what bandit feedback costs.
"""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array, lax

from cbjax.core import Context, Decision, Feedback, Learner, Oracle, Problem, Scalar, setting
from cbjax.core.masks import count, only, restricted, unmasked
from cbjax.core.sampling import one_hot
from cbjax.oracles.ridge import Ridge
from cbjax.rules import greedy


class Uniform(Learner):
    """Plays every available action with the same probability, and learns nothing."""

    kind = "uniform"
    handles = ("masks", "noise")

    def init(self, problem: Problem, key: Array) -> None:
        return None

    def act(self, state: None, t: Array, context: Context, key: Array) -> Decision:
        available = context.available
        probs = jnp.full(context.num_actions, 1 / count(context.num_actions, available))
        return Decision(only(probs, available))

    def update(self, state: None, t: Array, context: Context, feedback: Feedback) -> None:
        return None


class Constant(Learner):
    """Always plays one action, and learns nothing. Where that is absent, it plays uniformly."""

    kind = "constant"
    handles = ("masks", "noise")
    action: Scalar = setting(
        default=0, low=0, doc="which action, counting from 0; any other number fails"
    )

    def init(self, problem: Problem, key: Array) -> None:
        return None

    def act(self, state: None, t: Array, context: Context, key: Array) -> Decision:
        probs = one_hot(jnp.asarray(self.action), context.num_actions)
        return Decision(restricted(probs, context.available))

    def update(self, state: None, t: Array, context: Context, feedback: Feedback) -> None:
        return None


class Supervised(Learner):
    """One-against-all regression that sees every loss: what bandit feedback is measured against."""

    kind = "supervised"
    handles = ("masks", "noise")
    full_information = True
    oracle: Oracle = setting(default=Ridge(), doc="the online oracle; it gets K examples a round")

    def bind(self, problem: Problem) -> Self:
        return self.replace(oracle=self.oracle.bind(_in_examples(problem)))

    def init(self, problem: Problem, key: Array) -> Any:
        return self.oracle.init(_in_examples(problem), key)

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        predictions = self.oracle.predict(state, unmasked(context))
        return Decision(greedy(predictions, context.available), predictions)

    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        def learn(state: Any, example: tuple[Any, ...]) -> tuple[Any, None]:
            return self.oracle.update(state, unmasked(context), *example), None

        actions = jnp.arange(context.num_actions, dtype=jnp.int32)
        examples = actions, feedback.losses
        if context.available is not None:  # An absent action's example has weight 0.
            examples = *examples, jnp.asarray(context.available, float)
        return lax.scan(learn, state, examples)[0]


def _in_examples(problem: Problem) -> Problem:
    """The problem with its horizon counted in the oracle's examples."""
    return problem.replace(horizon=problem.horizon * problem.num_actions)
