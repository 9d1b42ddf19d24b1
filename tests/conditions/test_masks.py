"""Rounds that offer only some of the actions, for built-in components and for plug-ins."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from built_ins import LINEAR, NEEDLE, RULES
from numpy.testing import assert_allclose, assert_array_equal
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import InputError, learners, oracles, rollout, rules
from cbjax.core.masks import with_mask
from cbjax.environments import Agnostic, Bandit, Sleeping
from cbjax.rules.among import decide
from cbjax.testing import check_environment, check_learner, check_rule, replay

ARMS = Bandit(means=[0.2, 0.5, 0.9])


def played(env, learner, horizon=60):
    out = rollout(env, learner, 0, horizon, checkpoints=1, trace=True)
    assert not out.failed
    if out.trace.context.available is not None:
        assert not (out.trace.probs * ~out.trace.context.available).any()
    return out


@pytest.mark.parametrize("kind", RULES)
def test_a_rule_plays_as_if_the_absent_actions_did_not_exist(kind):
    rng = np.random.default_rng(0)
    predictions, table = rng.random(6), rng.random((5, 6))
    predictions[1] = 0  # The best of all is absent.
    available = np.array([True, False, True, True, False, False])

    @jax.jit
    def both(rule):
        alone = decide(rule, predictions, 20.0, table, np.arange(6) == 4).probs
        short = rule.decide(predictions[available], 20.0, table[:, available]).probs
        return decide(rule, predictions, 20.0, table, available).probs, short, alone

    with jax.enable_x64(kind == "minimax"):
        masked, short, alone = map(np.asarray, both(RULES[kind]))
    assert_allclose(masked[available], short, atol=1e-6)
    assert not masked[~available].any()
    assert_allclose(alone, np.arange(6) == 4, rtol=1e-6)


def test_regret_is_against_the_best_available_action():
    env = Sleeping(base=Agnostic(num_policies=4, num_contexts=4), sleep_prob=0.7)
    out, rounds = played(env, learners.Uniform(), 2000), replay(env, 2000).rounds
    available = rounds.context.available
    means = np.ma.masked_array(rounds.means, ~available)
    assert_allclose(out.regret[-1], (means.mean(1) - means.min(1)).sum(), rtol=1e-5)
    assert out.regret_kind == "expected" and "policy_regret" not in out.records
    assert_allclose(available.mean(0), 0.3 + 0.7**4 / 4, atol=0.035)
    assert_array_equal(rounds.losses, replay(env.base, 2000).rounds.losses)


class RarelyOffered(Bandit):
    """The worst arm is there in one round of eight."""

    def problem(self, instance, horizon):
        return super().problem(instance, horizon).replace(masked=True)

    def draw(self, instance, t, key):
        round = super().draw(instance, t, key)
        return round._replace(context=with_mask(round.context, jnp.array([True, t % 8 == 0])))


@pytest.mark.parametrize("learner", [learners.Exp3(), learners.Exp4()], ids=["exp3", "exp4"])
def test_importance_weights_do_not_favour_an_action_for_being_absent(learner):
    out = played(RarelyOffered(means=[0.4, 0.9]), learner, 4000)
    assert out.trace.probs[-1, 1] < 0.1  # Charged nothing while absent, it would have nearly 1.
    assert not out.theorem


class Overriding(learners.SquareCB):
    """Inherits a declaration that its own `act` does not earn."""

    def act(self, state, t, context, key):
        assert context.available is None
        predictions = self.oracle.predict(state, context)
        return cbjax.Decision(rules.igw(predictions, self.gamma_at(t)), predictions)


class Boasting(Overriding):
    handles = ("masks",)

    def act(self, state, t, context, key):
        return super().act(state, t, with_mask(context, None), key)


class FirstBest(rules.IGW):
    def __call__(self, predictions, gamma):
        return jax.nn.one_hot(predictions.argmin(), len(predictions))


class Projected(oracles.Ridge):
    """Maps over the context's leaves, which a mask would break."""

    def predict(self, state, context):
        return super().predict(state, jax.tree.map(lambda x: x @ jnp.eye(4), context))

    def update(self, state, context, action, loss, weight=1.0):
        assert len(jax.tree.leaves(context)) == 1
        return super().update(state, context, action, loss, weight)


def test_only_a_class_with_no_code_of_its_own_inherits_support():
    class Retuned(learners.SquareCB):
        rule: cbjax.Rule = cbjax.setting(default=rules.Softmax())

    class Mixin:
        act = Overriding.act

    class Mixed(Mixin, learners.SquareCB):
        pass

    found = [
        "masks" in each().handles for each in (Retuned, Boasting, Overriding, Mixed, FirstBest)
    ]
    assert found == [True, True, False, False, False]


def test_a_learner_that_knows_no_masks_is_wrapped_and_says_so():
    out = played(Sleeping(base=NEEDLE), Overriding(), 400)
    assert out.records["absent_mass"][-1] > 50 and not out.theorem and "gamma" in out.resolved
    assert out.regret[-1] < 0.5 * played(Sleeping(base=NEEDLE), learners.Uniform(), 400).regret[-1]


def test_so_are_its_rule_and_its_oracle():
    learner = learners.SquareCB(rule=FirstBest(), oracle=Projected())
    out = played(Sleeping(base=LINEAR), learner)
    assert not out.theorem and (out.trace.probs[20:].max(1) == 1).mean() > 0.9
    assert played(Sleeping(base=LINEAR), learners.SquareCB()).theorem


def test_probability_on_an_absent_action_fails_the_trial_and_the_checks():
    class BoastingRule(rules.IGW):
        handles = ("masks",)

        def __call__(self, predictions, gamma, available=None):
            return rules.igw(predictions, gamma)

    out = rollout(Sleeping(base=NEEDLE), Boasting(), 0, 20, checkpoints=1, trace=True)
    assert out.failed_at == 1 + (~out.trace.context.available).any(1).argmax()
    with pytest.raises(AssertionError, match="available"):
        check_learner(Boasting(), horizon=20)
    with pytest.raises(AssertionError, match="available"):
        check_rule(BoastingRule())


def test_an_empty_round_fails_too():
    class Closed(RarelyOffered):
        def draw(self, instance, t, key):
            round = super().draw(instance, t, key)
            return round._replace(context=with_mask(round.context, jnp.full(2, t != 5)))

    assert rollout(Closed(means=[0.5, 0.5]), learners.Exp3(), 0, 8, checkpoints=1).failed_at == 5
    with pytest.raises(AssertionError, match="round 5 offers no action"):
        check_environment(Closed(means=[0.5, 0.5]), horizon=8)


def test_what_cannot_be_wrapped_is_refused():
    class Peeking(learners.Supervised):
        def update(self, state, t, context, feedback):
            return state

    class Undeclared(RarelyOffered):
        problem = Bandit.problem

    with pytest.raises(InputError, match="losses of absent actions"):
        rollout(Sleeping(base=ARMS), Peeking(), 0, 5)
    with pytest.raises(InputError, match="masked = False"):
        rollout(Undeclared(means=[0.5, 0.5]), learners.Uniform(), 0, 5)
    with pytest.raises(InputError, match="already says"):
        rollout(Sleeping(base=Sleeping(base=ARMS)), learners.Uniform(), 0, 5)
