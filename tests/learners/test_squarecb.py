import jax
import numpy as np
import numpy_reductions as reference
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy_reductions import GOLDEN, dataset_problem, table_problem
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import environments, oracles, rules
from cbjax.learners import FastCB, SquareCB

HORIZON = 2000
ENV = environments.FiniteClass(num_functions=16, num_contexts=32)


class Echo(cbjax.Oracle):
    """Predicts its own state."""

    def predict(self, state, context):
        return state


@jax.jit
def probs_at(learner, predictions, t):
    context = cbjax.Discrete(id=np.array(0), num_contexts=1, num_actions=len(predictions))
    return learner.act(predictions, t, context, None).probs


def bound_of(learner, problem, t=10_000.0):
    bound = learner.bind(problem).bound(problem, t)
    return np.nan if bound is None else float(bound.value)


@pytest.fixture(scope="module")
def square_run():
    over = {"env.epsilon": [0, 0.05], "learner.gamma_exponent": [0, 0.5]}
    return reference.traced(ENV, SquareCB(), HORIZON, over=over)


@pytest.mark.parametrize(("lane", "exponent"), [(0, 0), (1, 0.5)])
def test_squarecb_matches_numpy(square_run, lane, exponent):
    run, draws = square_run
    gamma = 2 * np.sqrt(2 * 3 * HORIZON / (np.log(16) / 2))
    errors, regret = np.zeros(16), 0
    for t, values, losses, uniform in reference.table_rounds(draws):
        scheduled = gamma * ((t - 1) / HORIZON) ** exponent
        probs = reference.igw(reference.vovk(errors, values), scheduled)
        action = reference.choose(probs, uniform)
        errors += (values[:, action] - losses[action]) ** 2
        regret += probs @ draws.rounds.means[t - 1] - draws.rounds.means[t - 1].min()
        assert action == run.trace.action[0, 0, lane, t - 1]
    assert_allclose(run.regret[0, 0, lane, -1], regret, rtol=1e-9)


def test_the_reduction_holds_on_every_path(square_run):
    run, _ = square_run
    gamma, error = run.resolved["gamma"][..., 0, None], run.records["oracle_error"][..., 0, :]
    assert (run.regret[..., 0, :] <= 2 * 3 * run.rounds / gamma + gamma / 4 * error).all()


def test_squarecb_beats_uniform_and_stays_under_its_bound(square_run):
    run, draws = square_run
    assert (run.regret.mean(0) <= run.bound[0]).all()
    assert (run.regret[..., -1] < reference.uniform_regret(draws) / 3).all()


@pytest.mark.parametrize("form", ["loss", "reward"])
def test_fastcb_matches_numpy_and_beats_uniform(form):
    run, draws = reference.traced(ENV, FastCB(form=form, floor=0.01), HORIZON)
    if form == "loss":
        gamma = max(40, np.sqrt(5 * 4 * draws.problem.optimal_loss * HORIZON / (14 * np.log(16))))
    else:
        gamma = max(16, np.sqrt(9 * 4 * draws.problem.optimal_reward * HORIZON / (20 * np.log(16))))
    log_losses, played = np.zeros(16), []
    for _, values, losses, uniform in reference.table_rounds(draws):
        mean = reference.posterior(log_losses, 1) @ values
        mean = np.maximum(mean, 0.01) if form == "loss" else np.minimum(mean, 0.99)
        played.append(reference.igw(mean, gamma, mean.min() if form == "loss" else 1 - mean.min()))
        action = reference.choose(played[-1], uniform)
        log_losses -= np.log(values[:, action] if losses[action] else 1 - values[:, action])
    assert_allclose(run.trace.probs[0], played, rtol=1e-8)
    assert run.regret[0, -1] < reference.uniform_regret(draws) / 3


@pytest.mark.parametrize("form", ["loss", "reward"])
def test_fastcb_stays_under_a_bound_that_uniform_play_would_break(form):
    reference.assert_under_a_bound_that_bites(FastCB(form=form), 2**17)


def test_the_minimax_rule_keeps_the_reduction_and_records_its_gap():
    learner = SquareCB(rule=rules.Minimax())
    run = cbjax.simulate(ENV, learner, horizon=200, seeds=4, dtype="float64")
    gamma = run.resolved["gamma"][:, None]
    assert (run.regret <= 3 * run.rounds / gamma + gamma / 4 * run.records["oracle_error"]).all()
    assert (run.regret.mean(0) <= run.bound[0]).all()
    assert run.records["duality_gap"].max() < 1e-3 and not run.records["fallbacks"].any()


def test_schedules_match_vowpal_wabbit():
    defaults = {"gamma_scale": 10, "gamma_exponent": 0.5}
    cases = [case for case in GOLDEN["vowpal_wabbit"] if case["policy"] == "squarecb"]
    for case in cases + [defaults | row for row in GOLDEN["vowpal_wabbit_trace"]]:
        gamma, exponent = float(case["gamma_scale"]), float(case["gamma_exponent"])
        learner = SquareCB(oracle=Echo(), gamma=gamma, gamma_exponent=exponent)
        probs = probs_at(learner, np.array(case["predicted_losses"]), case["updates_before"] + 1)
        assert_allclose(probs, case["pmf"], atol=1e-6, err_msg=str(case))


@pytest.mark.parametrize("t", [2**24 - 2, 2**24 + 1, 10**8, 2 * 10**9])
def test_the_schedule_holds_at_late_rounds(t):
    learner = SquareCB(oracle=Echo(), gamma=25.0, gamma_multiplier=4.0, gamma_exponent=0.5)
    probs = probs_at(learner, np.array([0.25, 0.75]), np.int32(t))
    assert_allclose(probs[1], 1 / (2 + 50 * (t - 1) ** 0.5), rtol=1e-6)


def test_a_constant_gamma_takes_no_power():
    learner = SquareCB(oracle=Echo(), gamma=10.0)
    assert "pow" not in str(jax.make_jaxpr(probs_at)(learner, np.zeros(2), 1))


def test_the_floor_keeps_fastcb_exploring():
    learner = FastCB(oracle=Echo(), gamma=100.0)
    assert_allclose(probs_at(learner, np.array([0, 0.5]), 1)[1], 2e-8, rtol=1e-4)
    assert_array_equal(probs_at(learner.replace(floor=0.0), np.array([0, 0.5]), 1), [1, 0])


def test_default_tunings_give_the_theorems_bounds():
    problem, regret = table_problem(), np.log(8) / 2
    expected = {
        rules.IGW(): np.sqrt(2 * 3 * 1e4 * regret),
        rules.LogBarrier(): np.sqrt(3 * 1e4 * regret),
        rules.EpsilonGreedy(): 1.89 * (4 * regret * 1e8) ** (1 / 3),
    }
    for rule, value in expected.items():
        assert_allclose(bound_of(SquareCB(rule=rule), problem), value, rtol=1e-3)
    small_loss = table_problem(optimal_loss=0.0)
    assert_allclose(bound_of(FastCB(floor=0.0), small_loss), 280 * 4 * np.log(8), rtol=1e-5)


def test_tuning_assumes_the_given_epsilon_and_the_bound_the_true_one():
    problem, regret = table_problem(epsilon=0.1), np.log(8) / 2
    assert_allclose(bound_of(SquareCB(), problem), np.sqrt(6e4 * (regret + 100)), rtol=1e-5)
    gamma = 2 * np.sqrt(6e4 / regret)
    expected = 6e4 / gamma + gamma / 4 * (regret + 100)
    assert_allclose(bound_of(SquareCB(misspecification=0.0), problem), expected, rtol=1e-5)


@pytest.mark.parametrize("exponent", [0.0, 0.25, 0.5, 1.0])
def test_a_schedules_bound_covers_the_sum_over_its_rounds(exponent):
    learner = SquareCB(gamma=20.0, gamma_multiplier=2.0, gamma_exponent=exponent)
    for t in (1, 2, 10_000):
        gammas = 40 * np.arange(t) ** exponent
        exact = (6 / np.maximum(gammas, 6)).sum() + gammas[-1] / 4 * np.log(8) / 2
        assert exact * (1 - 1e-5) <= bound_of(learner, table_problem(), float(t)) <= 1.01 * exact


@pytest.mark.parametrize(
    ("learner", "facts"),
    [
        (SquareCB(), {"realizable": False}),
        (SquareCB(oracle=oracles.Bayes()), {}),
        (SquareCB(oracle=oracles.Hedge(learning_rate=1.0)), {}),
        (SquareCB(rule=rules.Softmax()), {}),
        (SquareCB(rule=rules.Greedy()), {}),
        (SquareCB(rule=rules.ReweightedIGW()), {}),
        (SquareCB(rule=rules.EpsilonGreedy(explore_prob=0.0)), {}),
        (SquareCB(gamma=0.0), {}),
        (FastCB(), {"realizable": False}),
        (FastCB(), {"epsilon": 0.01}),
        (FastCB(oracle=oracles.Vovk()), {}),
        (FastCB(gamma=39.0), {}),
        (FastCB(gamma=15.0, form="reward"), {}),
        (FastCB(gamma_exponent=0.5), {"iid": False}),
    ],
)
def test_there_is_no_bound_outside_the_theorem(learner, facts):
    problem = table_problem(**facts)
    assert np.isnan(bound_of(learner, problem)) and np.isfinite(learner.bind(problem).gamma)


def test_minimax_has_no_bound_under_misspecification():
    with jax.enable_x64(True):
        assert np.isnan(bound_of(SquareCB(rule=rules.Minimax()), table_problem(epsilon=0.1)))


def test_a_class_of_one_has_a_finite_gamma():
    problem = table_problem([[0.2, 0.7]])
    assert bound_of(SquareCB(), problem) < 2 and np.isfinite(FastCB().bind(problem).gamma)


@pytest.mark.parametrize(
    ("learner", "oracle"), [(SquareCB(), oracles.Ridge), (FastCB(), oracles.LogisticNewton)]
)
def test_a_dataset_gets_practical_defaults_and_no_bound(learner, oracle):
    bound = learner.bind(dataset_problem())
    assert type(bound.oracle) is oracle and (bound.gamma, bound.gamma_exponent) == (100, 0.5)
    assert bound.bound(dataset_problem(), 100.0) is None


@pytest.mark.parametrize(
    ("problem", "cure"),
    [(dataset_problem(), "finite function class"), (table_problem(), "float64")],
)
def test_minimax_is_refused_with_the_cure(problem, cure):
    with pytest.raises(cbjax.InputError, match=cure):
        SquareCB(rule=rules.Minimax()).bind(problem)


def test_greedy_regret_does_not_depend_on_the_best_actions_label():
    learner = SquareCB(oracle=oracles.Ridge(), rule=rules.Greedy())
    means = np.array([0.3, 0.4, 0.4, 0.4, 0.4])
    first, last = (
        cbjax.simulate(environments.Bandit(means=order), learner, horizon=200, seeds=200).regret
        for order in (means, means[::-1])
    )
    difference = first[:, -1] - last[:, -1]
    assert abs(difference.mean()) < 3 * difference.std() / np.sqrt(200)
