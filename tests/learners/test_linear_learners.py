import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracle_runs import GOLDEN, LAYOUTS, problem_for, random_examples
from quick_compiles import quick_compiles  # noqa: F401
from scipy.stats import norm

import cbjax
from cbjax import Environment, Feedback, PerAction, Problem, Round, Shared
from cbjax.core.sampling import integers, one_hot, uniform
from cbjax.environments import Dataset, Linear
from cbjax.learners import LinUCB, RegCB, Supervised, Thompson
from cbjax.testing.replay import replay


@jax.jit
def follow(learner, problem, contexts, actions, losses):
    """The final state and every round's distribution, when these actions are forced."""
    learner = learner.bind(problem)

    def step(state, round):
        t, context, action, losses = round
        probs = learner.act(state, t, context, jax.random.key(0)).probs
        feedback = Feedback(action, losses[action], probs, None, losses)
        return learner.update(state, t, context, feedback), probs

    rounds = jnp.arange(1, len(actions) + 1), contexts, actions, losses
    return jax.lax.scan(step, learner.init(problem, jax.random.key(0)), rounds)


def sharing_ties(index):
    best = np.isclose(index, index.min(-1, keepdims=True), rtol=0, atol=1e-12)
    return best / best.sum(-1, keepdims=True)


def test_linucb_golden_vectors():
    golden = {name: np.array(values) for name, values in GOLDEN["linucb"].items()}
    contexts = PerAction(phi=golden["phi"], num_actions=3)
    learner, problem = LinUCB(), problem_for(contexts, radius=0.5)
    state, probs = follow(learner, problem, contexts, golden["action"], golden["losses"])
    np.testing.assert_allclose(probs, sharing_ties(golden["index"]))
    np.testing.assert_allclose(state.ridge.theta.total[0], golden["final_theta"], atol=1e-6)
    beta = learner.bind(problem).confidence_radius
    np.testing.assert_allclose(beta(0.0), 1.72387341534, rtol=1e-6)


def linucb_index(means, widths, t, log_det):
    return means - 0.3 * (0.5 * np.sqrt(2 * np.log(10) + log_det) + np.sqrt(2) * 0.7) * widths


def regcb_index(means, widths, t, log_det):
    return np.maximum(means - np.sqrt(0.2 * np.log(3 * t)) * widths, 0)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("learner", "index"),
    [
        (LinUCB(beta_multiplier=0.3, regularizer=2.0, delta=0.1), linucb_index),
        (RegCB(confidence=0.2, regularizer=2.0), regcb_index),
        (Supervised(oracle=cbjax.oracles.Ridge(regularizer=2.0)), lambda means, *_: means),
    ],
    ids=["linucb", "regcb", "supervised"],
)
def test_matches_numpy_with_an_idle_arm(learner, index, layout):
    examples, dense = random_examples(layout, rounds=150)
    actions = np.where(np.arange(150) < 40, examples.actions, examples.actions % 2)
    losses = np.random.default_rng(1).random((150, 3))
    problem = problem_for(examples.contexts, radius=0.7)
    _, probs = follow(learner, problem, examples.contexts, actions, losses)

    gram, moment = 2 * np.eye(dense.shape[-1]), np.zeros(dense.shape[-1])
    for t, phi in enumerate(dense):
        means = 0.5 + phi @ np.linalg.solve(gram, moment)
        widths = np.sqrt(np.diag(phi @ np.linalg.solve(gram, phi.T)))
        expected = sharing_ties(index(means, widths, t + 1, np.linalg.slogdet(gram / 2)[1]))
        np.testing.assert_allclose(probs[t], expected, atol=1e-6)
        seen = slice(None) if learner.full_information else [actions[t]]
        gram += phi[seen].T @ phi[seen]
        moment += phi[seen].T @ (losses[t, seen] - 0.5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_thompson_plays_an_action_as_often_as_the_posterior_prefers_it(layout):
    examples, dense = random_examples(layout, actions=2)
    losses = np.random.default_rng(1).random((60, 2))
    learner, problem = Thompson(scale=0.2), problem_for(examples.contexts)
    state, _ = follow(learner, problem, examples.contexts, examples.actions, losses)
    keys = jax.random.split(jax.random.key(0), 20_000)
    probs = jax.jit(jax.vmap(lambda key: learner.act(state, 61, problem.context, key).probs))(keys)

    played = dense[np.arange(60), examples.actions]
    covariance = np.linalg.inv(np.eye(dense.shape[-1]) + played.T @ played)
    theta = covariance @ played.T @ (losses[np.arange(60), examples.actions] - 0.5)
    difference = dense[0, 1] - dense[0, 0]
    chance = norm.cdf(difference @ theta / (0.2 * np.sqrt(difference @ covariance @ difference)))
    assert probs[:, 0].mean() == pytest.approx(chance, abs=4 * 0.5 / np.sqrt(len(keys)))


@pytest.mark.parametrize("learner", [LinUCB(), Thompson(), RegCB(), Supervised()])
def test_beats_uniform_play(learner):
    run = cbjax.simulate(Linear(), learner, horizon=40_000, seeds=4)
    means = replay(Linear(), 40_000).rounds.means
    assert run.regret[0, -1] < 0.7 * (means.mean(1) - means.min(1)).sum()
    assert not run.failed.any()
    assert (run.regret <= run.bound).all() if learner.kind == "linucb" else not run.theorem


def test_linucb_states_its_bound_only_under_its_conditions():
    context = Shared(x=np.zeros(2), num_actions=3)
    problem = Problem(horizon=1e4, context=context, radius=0.5, realizable=True)

    def bound(learner, problem):
        return learner.bind(problem).bound(problem, 1e4)

    log_det = 6 * np.log1p(1e4 / 6)
    beta = 0.5 * np.sqrt(2 * np.log(20) + log_det) + 0.5
    assert bound(LinUCB(), problem).value == pytest.approx(2 * beta * np.sqrt(2e4 * log_det))
    assert np.isnan(bound(LinUCB(beta_multiplier=0.9), problem).value)
    assert np.isnan(bound(LinUCB(), problem.replace(epsilon=0.01)).value)
    assert bound(LinUCB(), problem.replace(radius=None)) is None
    assert bound(LinUCB(), problem.replace(realizable=False)) is None


def test_linucb_takes_no_oracle():
    with pytest.raises(TypeError, match="oracle"):
        LinUCB(oracle=cbjax.oracles.Ridge())


@pytest.mark.parametrize("learner", [LinUCB(), Thompson(), RegCB()])
def test_a_nan_reaches_the_probabilities(learner):
    contexts = Shared(x=np.ones((2, 3)), num_actions=2)
    losses = np.array([[np.nan, 0], [0, 0]])
    _, probs = follow(learner, problem_for(contexts), contexts, np.zeros(2, int), losses)
    assert np.isfinite(probs[0]).all()
    assert np.isnan(probs[1]).any()


@pytest.mark.parametrize("intercept", [0.0, 1.0])
def test_empty_contexts_share_ties_unless_there_is_an_intercept(intercept):
    features = np.tile([0, 0, intercept], (200, 1))
    env = Dataset(features=features, labels=np.full(200, 2), num_actions=4)
    probs = cbjax.simulate(env, LinUCB(), trace=True).trace.probs[0]
    np.testing.assert_array_equal(probs[-1], [0, 0, 1, 0] if intercept else [0.25] * 4)


class Collinear(Environment):
    """Seven one-hot columns and an intercept, which is their sum."""

    def instance(self, key, horizon):
        return 0.3 + 0.4 * uniform(key, (7, 3))

    def problem(self, instance, horizon):
        return Problem(horizon=horizon, context=Shared(x=jnp.zeros(8), num_actions=3), radius=1.0)

    def draw(self, instance, t, key):
        context_key, loss_key = jax.random.split(key)
        group = integers(context_key, 7)
        context = Shared(x=jnp.append(one_hot(group, 7), 1.0), num_actions=3)
        means = instance[group]
        return Round(context, means, (uniform(loss_key, means.shape) < means).astype(float))


@pytest.mark.optimised
def test_linucb_in_float32_has_the_regret_of_float64():
    single, double = (
        cbjax.simulate(Collinear(), LinUCB(), horizon=10**6, seeds=3, dtype=dtype).regret[:, -1]
        for dtype in ("float32", "float64")
    )
    np.testing.assert_allclose(single, double, rtol=0.05)
