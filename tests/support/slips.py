"""Ten learners with one plausible slip each, and for each an instance that breaks its bound.

They were written once the search was fixed, and nothing in the search is aimed at them.
"""

import jax
import jax.numpy as jnp
import numpy as np

import cbjax
from cbjax import learners
from cbjax.environments import GivenLinear, GivenTables


class Hedge(cbjax.Learner):
    """Exp4, which is right."""

    rate: cbjax.Scalar = cbjax.derived(default=0.0)
    policies: cbjax.PolicyClass | None = cbjax.derived()

    def bind(self, problem):
        policies = problem.require_policies(self)
        rate = jnp.sqrt(2 * np.log(policies.size) / (problem.num_actions * problem.horizon))
        return self.replace(policies=policies, rate=rate)

    def init(self, problem, key):
        return jnp.zeros(self.policies.size)

    def weights(self, totals, context):
        return jax.nn.softmax(-self.rate * totals)

    def advice(self, context):
        return self.policies(context)

    def act(self, totals, t, context, key):
        advice = jax.nn.one_hot(self.advice(context), context.num_actions)
        return cbjax.Decision(self.weights(totals, context) @ advice)

    def charges(self, context, feedback):
        estimate = feedback.loss / feedback.probs[feedback.action]
        return jnp.where(self.advice(context) == feedback.action, estimate, 0)

    def update(self, totals, t, context, feedback):
        totals += self.charges(context, feedback)
        return totals - totals.min()

    def bound(self, problem, t):
        value = np.log(self.policies.size) / self.rate + self.rate * problem.num_actions * t / 2
        return cbjax.Bound(value=value + 2 * problem.epsilon * t, theorem="ln N/η + ηKt/2")


class RateWithoutK(Hedge):
    def weights(self, totals, context):
        return jax.nn.softmax(-self.rate * np.sqrt(context.num_actions) * totals)


class SkipsTheLast(Hedge):
    def weights(self, totals, context):
        return jnp.append(jax.nn.softmax(-self.rate * totals[:-1]), 0)


class FiveBitActions(Hedge):
    def advice(self, context):
        return self.policies(context) % 32


class Forgetful(Hedge):
    def update(self, totals, t, context, feedback):
        return super().update((1 - 1e-5) * totals, t, context, feedback)


class ByGains(Hedge):
    """It estimates gains, as the first Exp4 did, but without that one's uniform exploration."""

    def charges(self, context, feedback):
        return -super().charges(context, feedback._replace(loss=1 - feedback.loss))


class WeighsByPolicy(Hedge):
    """It divides by the uniform probability, whatever was played."""

    def charges(self, context, feedback):
        uniform = jnp.full(context.num_actions, 1 / context.num_actions)
        return super().charges(context, feedback._replace(probs=uniform))


class LearnsTheGreedyAction(learners.SquareCB):
    def update(self, state, t, context, feedback):
        return super().update(state, t, context, feedback._replace(action=feedback.probs.argmax()))


class GammaGrows(learners.SquareCB):
    """It multiplies the horizon's γ by an anytime schedule."""

    def act(self, state, t, context, key):
        predictions = self.oracle.predict(state, context)
        return self.rule.decide(predictions, self.gamma * jnp.sqrt(1.0 * t), None)


class EightFeatures(learners.SquareCB):
    """It keeps only the first eight features, as its author's own data had."""

    def seen(self, context):
        return context.replace(phi=context.phi * (jnp.arange(context.phi.shape[-1]) < 8))

    def act(self, state, t, context, key):
        return super().act(state, t, self.seen(context), key)

    def update(self, state, t, context, feedback):
        return super().update(state, t, self.seen(context), feedback)


class Pessimist(learners.SquareCB):
    """It takes an action that it has not tried for one with the largest loss."""

    def init(self, problem, key):
        return super().init(problem, key), jnp.zeros(problem.num_actions)

    def act(self, state, t, context, key):
        predictions = self.oracle.predict(state[0], context)
        return self.rule.decide(jnp.where(state[1] < 8, 1, predictions), self.gamma, None)

    def update(self, state, t, context, feedback):
        return super().update(state[0], t, context, feedback), state[1].at[feedback.action].add(1)


def needle(size, actions, best, other, truth=0):
    """One context, in which function n has its needle at action n mod K."""
    rows = np.where(np.arange(size)[:, None] % actions == np.arange(actions), best, other)
    return GivenTables(functions=rows[:, None], truth=truth)


_TRAP = GivenTables(functions=[[[0.5, 0.0, 1, 1]], *[[[0.5, 1.0, 1, 1]]] * 7])
_LAST = np.eye(9)[-1]
BY_HAND = {
    RateWithoutK: (needle(64, 64, 0.8, 1.0), 2**16),
    SkipsTheLast: (needle(4, 4, 0.0, 1.0, truth=3), 2**10),
    FiveBitActions: (needle(64, 64, 0.0, 1.0, truth=63), 2**12),
    Forgetful: (needle(4, 4, 0.49, 0.5), 2**22),
    ByGains: (needle(64, 64, 0.0, 0.1), 2**16),
    WeighsByPolicy: (needle(4, 4, 0.5, 1.0), 2**12),
    LearnsTheGreedyAction: (_TRAP, 2**12),
    GammaGrows: (_TRAP, 2**14),
    EightFeatures: (GivenLinear(features=[[_LAST, -_LAST]], theta=_LAST / 2), 2**14),
    Pessimist: (needle(16, 16, 0.0, 0.5), 2**14),
}
"""An instance and a horizon."""
