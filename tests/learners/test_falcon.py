import jax
import jax.numpy as jnp
import numpy as np
import numpy_reductions as reference
import pytest
from jax import lax
from numpy.testing import assert_allclose
from numpy_reductions import GOLDEN, dataset_problem, table_problem
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import environments
from cbjax.learners import Falcon, FalconPlus
from cbjax.learners.falcon import epoch_ends
from cbjax.oracles import LeastSquares

HORIZON = 2048
ENV = environments.FiniteClass(num_functions=16, num_contexts=32)


def fits(schedule, horizon):
    ends = np.asarray(jax.jit(epoch_ends, static_argnums=0)(schedule, float(horizon)))
    return ends[ends < horizon].tolist()


def test_the_schedules():
    assert fits("doubling", 2 * 10**9) == [2**m for m in range(1, 31)]
    assert [len(fits("doubling", 2**m)) for m in (1, 8, 16, 17)] == [0, 7, 15, 16]
    assert [len(fits("loglog", 2**m)) for m in (1, 8, 16, 17)] == [0, 2, 3, 4]
    for case in GOLDEN["loglog_schedule"]:
        assert_allclose(fits("loglog", case["T"]), case["tau"][:-1], rtol=2e-7)
        with jax.enable_x64(True):
            assert fits("loglog", case["T"]) == case["tau"][:-1]


def test_epochs_end_exactly_at_powers_of_two():
    problem = table_problem(horizon=2e9)
    learner = Falcon().bind(problem)
    state, feedback = learner.init(problem, None), cbjax.Feedback(0, 1.0, None)
    rounds = np.array([2**m + step for m in range(2, 31) for step in (-1, 0, 1)], np.int32)
    after = jax.jit(jax.vmap(lambda t: learner.update(state, t, problem.context, feedback)))(rounds)
    assert after.calls.tolist() == [0, 1, 0] * 29
    ends = rounds[1::3].astype(float)
    assert_allclose(after.gamma[1::3], np.sqrt(4 * ends / np.log(8 * ends / 0.05)) / 30, rtol=1e-5)


@pytest.mark.parametrize(
    ("learner", "ends", "multiplier"),
    [
        (Falcon(), [2**m for m in range(1, 11)], 120),
        (FalconPlus(schedule="loglog"), [90, 608, 1579], 16),
    ],
)
def test_finite_runs_match_numpy_and_learn(learner, ends, multiplier):
    over = {"learner.gamma_multiplier": [1, multiplier]}
    run, draws = reference.traced(ENV, learner, HORIZON, over=over)
    errors, gamma, member, played = np.zeros(16), 0, 0, []
    for t, values, losses, uniform in reference.table_rounds(draws):
        played.append(reference.igw(values[member], multiplier * gamma))
        action = reference.choose(played[-1], uniform)
        errors += (values[:, action] - losses[action]) ** 2
        if t in ends:
            member, epoch = errors.argmin(), ends.index(t) + 2
            gamma = np.sqrt(4 * t / np.log(16 * t / 0.05)) / 30
            if learner.kind == "falcon_plus":
                samples, errors = t - [0, *ends][epoch - 2], np.zeros(16)
                error = np.log(16 * 2 * epoch**2 / 0.05) / ((1 - np.exp(-0.5)) * samples)
                gamma = np.sqrt(4 / error) / 2
    assert_allclose(run.trace.probs[0, 1], played, rtol=1e-9)
    assert (run.records["oracle_calls"][..., -1] == len(ends)).all()
    assert (run.regret[0, :, -1] < np.array([1, 0.33]) * reference.uniform_regret(draws)).all()
    assert np.isfinite(run.bound[:, 0]).all() and np.isnan(run.bound[:, 1, -1]).all()


@pytest.mark.parametrize("learner", [Falcon(gamma_multiplier=8.0), FalconPlus()])
def test_it_stays_under_a_bound_that_uniform_play_would_break(learner):
    reference.assert_under_a_bound_that_bites(learner, 2**21)


def test_a_linear_run_matches_numpy_and_learns():
    env = environments.Linear(num_actions=4, dimension=3)
    run, draws = reference.traced(env, FalconPlus(gamma_multiplier=16.0), HORIZON, seeds=1)
    rows, targets, theta, gamma, played, ties = [], [], np.zeros(3), 0, [], 0
    for t, phi in enumerate(draws.rounds.context.phi, 1):
        predictions = np.clip(0.5 + phi @ theta, 0, 1).round(13)  # Keeps exact ties exact.
        played.append(reference.igw(predictions, gamma))
        if gamma and len(np.unique(phi[predictions == predictions.min()], axis=0)) > 1:
            # Different features tie for the best, and rounding decides who takes the rest.
            played[-1], ties = run.trace.probs[0, t - 1], ties + 1
        action = reference.choose(played[-1], draws.uniforms[t - 1])
        rows.append(phi[action])
        targets.append(draws.rounds.losses[t - 1, action] - 0.5)
        if t > 1 and t.bit_count() == 1:
            theta = np.linalg.lstsq(np.r_[rows, np.eye(3)], np.r_[targets, 0, 0, 0])[0]
            gamma = 8 * np.sqrt(4 * len(rows) / (3 + np.log(2 * t.bit_length() ** 2 / 0.05)))
            rows, targets = [], []
    assert_allclose(run.trace.probs[0], played, rtol=1e-8)
    assert ties < 0.02 * HORIZON
    assert run.regret[0, -1] < reference.uniform_regret(draws) / 2 and np.isnan(run.bound).all()


def test_the_bound_falls_below_linear_at_long_horizons():
    problem = table_problem(horizon=1e9)
    assert FalconPlus().bind(problem).bound(problem, 1e9).value < 0.02 * 1e9
    assert Falcon().bind(problem).bound(problem.replace(iid=False), 1e9) is None
    assert np.isnan(Falcon().bind(problem).bound(problem.replace(epsilon=0.1), 1e9).value)


@pytest.mark.parametrize("learner", [Falcon(), FalconPlus(schedule="loglog")])
def test_fitting_stays_inside_a_branch_under_vmap(learner):
    def one_round(multiplier, loss, horizon, t):
        problem = dataset_problem().replace(horizon=horizon)
        bound = learner.replace(gamma_multiplier=multiplier).bind(problem)
        feedback = cbjax.Feedback(jnp.int32(loss), loss, None)
        return bound.update(bound.init(problem, None), t, problem.context, feedback)

    lanes = jax.vmap(one_round, (0, 0, None, None))
    equations = jax.make_jaxpr(lanes)(np.ones(2), np.ones(2), 1000.0, 5).eqns
    assert [eqn.primitive.name for eqn in equations if "custom_linear_solve" in str(eqn)] == [
        "cond"
    ]


def layouts(name, rng, rows):
    """Contexts with a leading axis of rows, and each action's row of the flat design."""
    if name == "discrete":
        ids = rng.integers(3, size=rows)
        design = np.eye(6).reshape(3, 2, 6)[ids]
        return cbjax.Discrete(id=ids, num_contexts=3, num_actions=2), design
    if name == "shared":  # One-hot columns beside an intercept: collinear.
        x = np.c_[np.eye(4)[rng.integers(4, size=rows)], np.ones(rows)]
        return cbjax.Shared(x=x, num_actions=2), np.einsum("ab,td->tabd", np.eye(2), x)
    phi = rng.normal(size=(rows, 2, 4)) * [1e-2, 1, 1e2, 1e4]
    return cbjax.PerAction(phi=phi, num_actions=2), phi


@pytest.mark.parametrize("layout", ["discrete", "shared", "per_action"])
@pytest.mark.optimised
def test_least_squares_stays_accurate_in_float32_over_a_million_rows(layout):
    rng, rows, passes = np.random.default_rng(0), 100, 10_000
    contexts, design = layouts(layout, rng, rows)
    actions, losses, oracle = rng.integers(2, size=rows), rng.random(rows), LeastSquares()

    @jax.jit
    def predictions(contexts, actions, losses):
        def row(index):
            return jax.tree.map(lambda leaf: leaf[index % rows], (contexts, actions, losses))

        data = oracle.init(cbjax.Problem(horizon=1.0, context=row(0)[0]))
        data = lax.fori_loop(0, rows * passes, lambda i, data: oracle.add(data, *row(i)), data)
        return jax.vmap(oracle.predict, (None, 0))(oracle.fit(data), contexts)

    design = design.reshape(rows, 2, -1)
    penalty = np.eye(design.shape[-1]) / np.sqrt(passes)
    played = np.r_[design[np.arange(rows), actions], penalty]
    theta = np.linalg.lstsq(played, np.r_[losses - 0.5, np.zeros(len(penalty))])[0]
    assert_allclose(predictions(contexts, actions, losses), 0.5 + design @ theta, atol=1e-5)
