"""Exp4, its variants and the context-free learners."""

import functools
import json
import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from quick_compiles import quick_compiles  # noqa: F401
from scipy.optimize import brentq

import cbjax
from cbjax import (
    ConstantPolicies,
    Discrete,
    Feedback,
    InputError,
    KahanSum,
    PolicyTable,
    Problem,
    Shared,
)
from cbjax.environments import Bandit, Needle, Switching
from cbjax.learners import UCB1, Exp3, Exp3PerContext, Exp3Policies, Exp4, Exp4Tsallis, TsallisINF
from cbjax.learners.exp4 import RunningWeights
from cbjax.learners.policy_weights import estimates, exponential_weights, tsallis_weights
from cbjax.learners.ucb1 import Arms
from cbjax.testing import replay

GOLDEN = json.loads((Path(__file__).parents[1] / "golden/policies.json").read_text())
KEY = jax.random.key(0)
T, K, N, S, GAP = 4000, 4, 16, 4, 0.3
NEEDLE = Needle(num_actions=K, num_functions=N, num_contexts=S, gap=GAP)
BANDIT = Bandit(num_actions=K, gap=GAP)
ENVS = {
    **dict.fromkeys([Exp4, Exp4Tsallis, Exp3Policies, Exp3PerContext], NEEDLE),
    **dict.fromkeys([Exp3, TsallisINF, UCB1], BANDIT),
}


def context(x=0, contexts=1, actions=K):
    return Discrete(id=jnp.asarray(x), num_contexts=contexts, num_actions=actions)


def sums(values):
    return KahanSum(jnp.asarray(values, float), jnp.zeros(len(values)))


@functools.cache
def played(kind):
    return cbjax.simulate(ENVS[kind], kind(), horizon=T, seeds=8, trace=True, regrets=["expected"])


def softmax(losses, rate):
    weights = np.exp(-rate * (losses - losses.min()))
    return weights / weights.sum()


def tsallis(losses, rate, q):
    u = rate * (1 - q) / q * (losses - losses.min())
    nu = brentq(lambda nu: ((nu + u) ** (-1 / (1 - q))).sum() - 1, 1, len(u) ** (1 - q) + 1e-9)
    return (nu + u) ** (-1 / (1 - q))


Q = 1 - 1 / (2 + math.log(N / K))
TSALLIS_RATE = math.sqrt(2 * Q * (N ** (1 - Q) - 1) / ((1 - Q) * T * K**Q))
WEIGHTS = {
    Exp4: lambda losses, t: softmax(losses, math.sqrt(2 * math.log(N) / (K * T))),
    Exp4Tsallis: lambda losses, t: tsallis(losses, TSALLIS_RATE, Q),
    Exp3: lambda losses, t: softmax(losses, math.sqrt(2 * math.log(K) / (K * T))),
    TsallisINF: lambda losses, t: tsallis(losses, 1 / math.sqrt(t), 0.5),
}
BOUNDS = {
    Exp4: math.sqrt(2 * K * T * math.log(N)),
    Exp4Tsallis: TSALLIS_RATE * T * K**Q / Q,
    Exp3Policies: math.sqrt(2 * N * T * math.log(N)),
    Exp3PerContext: math.sqrt(2 * S * K * T * math.log(K)),
    Exp3: math.sqrt(2 * K * T * math.log(K)),
    TsallisINF: 4 * math.sqrt(K * T) + 1,
    UCB1: math.sqrt(8 * (K - 1) * T * math.log(T)) + (1 + math.pi**2 / 3) * (K - 1),
}


@functools.cache
def contexts_and_table(kind):
    if ENVS[kind] is BANDIT:
        return np.zeros(T, int), np.arange(K)[None]
    drawn = replay(NEEDLE, T)
    return drawn.rounds.context.id, drawn.problem.policies.actions


def first_rounds(kind, count=400):
    """(t, context, action, loss, probabilities) of seed 0."""
    trace = played(kind).trace
    columns = contexts_and_table(kind)[0], trace.action[0], trace.loss[0], trace.probs[0]
    return zip(range(1, count + 1), *columns, strict=False)


@pytest.mark.parametrize("kind", ENVS)
def test_beats_uniform_play_and_stays_under_the_theorems_bound(kind):
    run = played(kind)
    np.testing.assert_allclose(run.bound[:, -1], BOUNDS[kind], rtol=1e-5)
    assert (run.regret.mean(0) <= run.bound[0]).all()
    assert run.regret[:, -1].mean() < 0.5 * GAP * (1 - 1 / K) * T


def test_exp4_stays_under_its_bound_against_an_adversary():
    env = Switching(num_actions=K, num_policies=N, num_contexts=S)
    run = cbjax.simulate(env, Exp4(), horizon=T, seeds=8, regrets=["policy"])
    assert run.regret_kind == "policy"
    assert (run.regret.mean(0) <= run.bound[0]).all()


@pytest.mark.parametrize("kind", WEIGHTS)
def test_matches_numpy(kind):
    table = contexts_and_table(kind)[1]
    losses = np.zeros(table.shape[1])
    for t, x, action, loss, probs in first_rounds(kind):
        expected = np.bincount(table[x], WEIGHTS[kind](losses, t), K)
        np.testing.assert_allclose(probs, expected, atol=3e-6)
        assert (probs * 2**23 % 1 == 0).all()
        losses += (table[x] == action) * float(loss) / float(probs[action])


def test_exp3_per_context_matches_numpy():
    losses, rate = np.zeros((S, K)), math.sqrt(2 * S * math.log(K) / (K * T))
    for _, x, action, loss, probs in first_rounds(Exp3PerContext):
        np.testing.assert_allclose(probs, softmax(losses[x], rate), atol=3e-6)
        losses[x, action] += loss / probs[action]


def test_ucb1_matches_numpy_with_shared_ties_and_fresh_bonuses_for_idle_arms():
    plays, losses = np.zeros(K), np.zeros(K)
    for t, _, action, loss, probs in first_rounds(UCB1):
        scores = losses / plays - np.sqrt(2 * np.log(t) / plays) if plays.all() else plays
        best = np.isclose(scores, scores.min(), rtol=0, atol=1e-9)
        np.testing.assert_allclose(probs, best / best.sum(), atol=1e-6)
        plays[action] += 1
        losses[action] += loss


def test_exp3_over_policies_charges_one_policy_drawn_from_the_weights():
    advice, losses, draws = np.array([0, 1, 1, 1, 2]), np.array([0.0, 1, 0.3, 2, 0.5]), 1000
    policies = PolicyTable(actions=jnp.asarray(advice[None]))
    problem = Problem(horizon=10.0, context=context(), policies=policies)
    learner, state = Exp3Policies(learning_rate=1.0).bind(problem), sums(losses)

    def charged(u):
        decision = learner.act(state, 1, context(), KEY)
        feedback = Feedback(1, 0.5, decision.probs, (decision.memo[0], u))
        return decision.probs, learner.update(state, 1, context(), feedback).value - losses

    probs, charges = jax.jit(jax.vmap(charged))((np.arange(draws) + 0.5) / draws)
    weights, hit = softmax(losses, 1), np.asarray(charges) > 1e-3
    np.testing.assert_allclose(probs[0], np.bincount(advice, weights, K), atol=1e-6)
    assert (hit.sum(1) == 1).all()
    np.testing.assert_allclose(hit.mean(0), weights * (advice == 1) / probs[0, 1], atol=1 / draws)
    np.testing.assert_allclose(charges, hit * 0.5 / weights, rtol=1e-5, atol=1e-6)


def test_exp4_matches_the_golden_run():
    case = GOLDEN["exp4"]
    policies = PolicyTable(actions=jnp.asarray(case["policies"]).T)
    problem = Problem(horizon=8.0, context=context(0, 3, 3), policies=policies)
    learner = Exp4(learning_rate=case["eta"] / 2, learning_rate_multiplier=2.0).bind(problem)

    def step(state, row):
        t, x, action, loss = row
        probs = learner.act(state, t, context(x, 3, 3), KEY).probs
        return learner.update(state, t, context(x, 3, 3), Feedback(action, loss, probs)), probs

    rows = jnp.arange(1, 9), *(jnp.asarray(case[name]) for name in ("x", "action", "loss"))
    state, probs = lax.scan(step, learner.init(problem, KEY), rows)
    np.testing.assert_allclose(probs, case["p"], atol=1e-6)
    np.testing.assert_allclose(state.weights / state.weights.sum(), case["final_P"], atol=1e-6)
    np.testing.assert_allclose(state.settled.value + state.recent, case["final_cum_loss"], 1e-5)


def test_tsallis_weights_match_the_golden_cases():
    solve = jax.jit(tsallis_weights)
    for case in GOLDEN["tsallis"]["cases"]:
        found = solve(sums(case["cum_loss"]), float(case["eta"]), case["q"])
        np.testing.assert_allclose(found, case["P"], rtol=2e-5)


@pytest.mark.parametrize("q", [0.05, 0.5, 0.9, 0.9999])
def test_tsallis_weights_converge_on_a_large_class(q):
    losses = sums(np.random.default_rng(0).random(2**16))
    solve = jax.jit(tsallis_weights)
    for rate in (0.0, 1.0, 30.0, 1e3, 1e6):
        assert np.asarray(solve(losses, rate, q), float).sum() == pytest.approx(1, abs=1e-4)


def test_an_action_of_probability_zero_does_not_poison_the_estimates():
    feedback = Feedback(1, 1.0, jnp.array([0, 0.5, 0.5]))
    context = Shared(x=jnp.ones(1), num_actions=3)
    np.testing.assert_array_equal(estimates(jnp.arange(3), context, feedback), [0, 2, 0])


def test_weights_stay_accurate_over_ten_million_rounds():
    rounds, rate = 10**7, 2.0**-12
    # The policies take turns to lose, by amounts that differ by about 1/(ηT).
    each = np.float32(0.6) + np.float32(2 / (rate * rounds)) * np.arange(4, dtype=np.float32)

    def step(t, carry):
        charged = jnp.arange(4) == t % 4
        loss = jnp.asarray(each)[t % 4]
        return carry[0].charge(t, charged, loss, rate), carry[1].add(charged * loss)

    start = RunningWeights.uniform(4), KahanSum.zeros(4)
    running, summed = jax.jit(lambda: lax.fori_loop(1, rounds + 1, step, start))()
    exact = softmax(each.astype(float) * rounds / 4, rate)
    assert exact.max() > 3 * exact.min()
    for weights in (running.weights, exponential_weights(summed, rate)):
        np.testing.assert_allclose(weights / weights.sum(), exact, atol=5e-5)


def test_a_weight_that_underflowed_comes_back_at_any_learning_rate():
    charged = np.repeat([[True, False], [False, True]], [20, 21], axis=0)

    def final(rate):
        def step(state, row):
            return state.charge(*row, 1.0, rate), None

        weights = lax.scan(step, RunningWeights.uniform(2), (jnp.arange(1, 42), charged))[0].weights
        return weights / weights.sum()

    rates = np.array([0.1, 3, 10, 1e3, 1e30])
    expected = [softmax(np.array([20.0, 21]), rate) for rate in rates]
    np.testing.assert_allclose(jax.jit(jax.vmap(final))(rates), expected, rtol=1e-4)


def bound_at(learner, t=100.0, **facts):
    problem = Problem(horizon=100.0, **facts)
    bound = learner.bind(problem).bound(problem, t)
    return None if bound is None else float(bound.value)


def test_bounds_follow_the_rate_used_and_pay_for_misspecification():
    learner = Exp4(learning_rate=0.1, learning_rate_multiplier=3.0)
    facts = {"context": context(), "policies": ConstantPolicies(num_actions=K)}
    expected = math.log(K) / 0.3 + 0.3 * K * 50 / 2
    assert bound_at(learner, 50.0, **facts) == pytest.approx(expected)
    misspecified = bound_at(learner, 50.0, realizable=True, epsilon=0.1, **facts)
    assert misspecified == pytest.approx(expected + 2 * 0.1 * 50)
    assert math.isnan(bound_at(UCB1(bonus_multiplier=0.5), iid=True, **facts))


def test_no_bound_is_stated_outside_a_theorems_setting():
    table = PolicyTable(actions=jnp.zeros((S, N), int))
    for learner in (Exp3(), TsallisINF(), UCB1()):
        assert bound_at(learner, context=context(0, S), policies=table, iid=True) is None
        assert bound_at(learner, context=Shared(x=jnp.ones(2), num_actions=K), iid=True) is None
    assert bound_at(UCB1(), context=context(), policies=ConstantPolicies(num_actions=K)) is None
    # Nothing says that these policies include the best one, which pointwise regret is about.
    assert bound_at(Exp4(), context=context(0, S), policies=table, realizable=True) is None


@pytest.mark.parametrize(
    ("learner", "missing"),
    [
        (Exp4(), "finite policy class"),
        (Exp4Tsallis(), "finite policy class"),
        (Exp3Policies(), "finite policy class"),
        (Exp3PerContext(learning_rate=0.1), "finitely many contexts"),
    ],
)
def test_features_without_a_class_are_refused(learner, missing):
    with pytest.raises(InputError, match=missing):
        learner.bind(Problem(horizon=10.0, context=Shared(x=jnp.ones(2), num_actions=K)))


def test_ucb1_tries_each_arm_first_and_passes_nan_on():
    act = jax.jit(lambda arms: UCB1().act(arms, 5, context(), KEY).probs)
    untried = act(Arms(jnp.array([0, 1, 0, 1]), sums([0] * K)))
    np.testing.assert_array_equal(untried, [0.5, 0, 0.5, 0])
    assert np.isnan(act(Arms(jnp.ones(K, int), sums([0, np.nan, 1, 1])))).any()
