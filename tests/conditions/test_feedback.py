"""Late and batched feedback: when each loss is learned, and in every way of running."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from built_ins import NEEDLE
from numpy.testing import assert_allclose, assert_array_equal
from numpy_reductions import choose, igw, vovk
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import InputError, analysis, rollout, simulate, sweep
from cbjax.environments import Bandit
from cbjax.learners import ILTCB, AdaCB, Falcon, SquareCB, Uniform
from cbjax.settings.writing import sweep_file
from cbjax.sweep import spec
from cbjax.testing import replay

ARMS = Bandit(means=[0.2, 0.6])
ROUNDS = 600


class Ledger(cbjax.Learner):
    """Counts how often it has been taught each round, with that round's own memo and context."""

    def init(self, problem, key):
        return jnp.zeros(ROUNDS, jnp.int32)

    def act(self, state, t, context, key):
        return cbjax.Decision(jnp.full(2, 0.5), memo=t, diagnostics={"acted": 1.0})

    def update(self, state, t, context, feedback):
        return state.at[t - 1].add(feedback.memo == t)

    def report(self, state):
        return {"taught": state.sum()}


@jax.jit
def taught(feedback):
    """After each round, whether each round has been learned."""
    return rollout(ARMS, Ledger(), 0, ROUNDS, feedback=feedback, keep=lambda state: state).kept


@pytest.mark.parametrize(
    ("delay", "batch"), [(0, 1), (3, 1), (0, 7), (31, 16), (599, 1), (600, 1), (1e12, 3), (2, 1e12)]
)
def test_each_loss_is_learned_once_at_the_end_of_its_batch(delay, batch):
    rounds = np.arange(1, ROUNDS + 1)
    learned = np.ceil(rounds / batch) * batch + delay
    feedback = {"delay": float(delay), "batch": float(batch)}
    assert_array_equal(taught(feedback), rounds[:, None] >= learned)


def test_random_delays_are_geometric_and_overtake_each_other():
    counts = np.asarray(taught({"delay": 2.0, "random_delay": 4.0}))
    assert counts.max() == 1 and counts[-1, :500].all()
    further = (counts.argmax(0) - np.arange(ROUNDS) - 2)[:500]
    assert further.min() == 0 and (np.diff(further) < -1).any()
    assert abs(further.mean() - 4) < 0.6 and abs((further == 0).mean() - 0.2) < 0.055  # 3 errors.


def test_a_ring_that_wraps_around_loses_nothing():
    over = {"feedback.delay": [0, 15, 10**6], "feedback.random_delay": [0, 3]}
    run = simulate(ARMS, Ledger(), horizon=ROUNDS, over=over, feedback={"batch": 4})
    assert len(run.state.player.learner.pending.first[0, 0, 0]) == 128
    for lane in np.ndindex(3, 2):
        feedback = {path[9:]: float(over[path][i]) for path, i in zip(over, lane, strict=True)}
        expected = taught(feedback | {"batch": 4.0})[-1]
        assert_array_equal(run.state.learner[0][lane], expected)
        assert run.records["taught"][0][lane][-1] == expected.sum()
    assert (run.records["acted"][..., -1] == ROUNDS).all()


def test_squarecb_matches_numpy_and_resumes():
    options = {"horizon": 90, "feedback": {"delay": 15, "batch": 4}, "trace": True}
    run, drawn = simulate(NEEDLE, SquareCB(), **options), replay(NEEDLE, 90)
    gamma = 2 * np.sqrt(2 * 3 * 90 / (np.log(8) / 2))
    advice = drawn.problem.policies.actions[drawn.rounds.context.id]
    errors = np.zeros((1, 8))
    for t, values in enumerate(0.5 - 0.3 * np.eye(4)[advice]):
        known = max(t - 15, 0) // 4 * 4
        probs = igw(vovk(errors[: known + 1].sum(0), values).round(12), gamma)
        assert_allclose(run.trace.probs[0, t], probs, atol=1e-4)
        action = choose(probs, drawn.uniforms[t])
        errors = np.vstack([errors, (values[:, action] - drawn.rounds.losses[t, action]) ** 2])

    paused = simulate(NEEDLE, SquareCB(), until=37, **options)
    resumed = simulate(NEEDLE, SquareCB(), state=paused.state, **options)
    jax.tree.map(assert_array_equal, resumed.state.player, run.state.player)
    with pytest.raises(InputError, match="other settings"):
        simulate(NEEDLE, SquareCB(), state=paused.state, **options | {"feedback": {"delay": 14}})


def test_adacb_counts_every_round_that_arrives():
    out = rollout(Bandit(gap=0.0), AdaCB(), 0, 509, feedback={"delay": 9}, checkpoints=1)
    assert out.records["disagreement"][-1] == 500


@pytest.mark.slow
@pytest.mark.parametrize("learner", [Falcon(), ILTCB()], ids=["falcon", "iltcb"])
def test_an_epoch_ends_when_its_losses_have_arrived(learner):
    feedback = {"delay": 40, "random_delay": 2}
    out = rollout(NEEDLE, learner, 0, 90, feedback=feedback, checkpoints=[41, 80, 90])
    early, middle, late = out.records["oracle_calls"]
    assert not out.failed and early == 0 < middle == late  # From 32 arrivals to under 64.


@pytest.mark.slow
def test_the_gradient_is_that_of_the_expected_regret_or_is_refused():
    def regret(gamma, seeds, delay=5):
        def one(seed):
            feedback = {"delay": delay, "batch": 2}
            return rollout(NEEDLE, SquareCB(gamma=gamma), seed, 40, feedback=feedback).regret[-1]

        return jax.vmap(one)(seeds)

    seeds, mean = jnp.arange(4000), jax.jit(regret)
    slopes = np.asarray(jax.jit(jax.jacfwd(regret))(20.0, seeds))
    differences = np.asarray(mean(22.0, seeds) - mean(18.0, seeds)) / 4
    error = np.hypot(slopes.std(), differences.std()) / np.sqrt(len(seeds))
    assert abs(slopes.mean() - differences.mean()) < 4 * error < 0.3 * abs(differences.mean())
    with pytest.raises(InputError, match=r"SquareCB has no valid gradient in delay"):
        jax.grad(lambda delay: regret(20.0, seeds, delay).mean())(5.0)


def test_a_sweep_file_has_it_as_an_axis_and_as_the_x_of_a_claim(tmp_path):
    table = {
        "seeds": 4,
        "horizon": 200,
        "env": {"kind": "bandit", "means": [0.0, 1.0]},
        "feedback": {"batch": 2},
        "learners": {"greedy": {"kind": "squarecb", "rule": "greedy"}},
        "over": {"feedback.delay": {"geomspace": [4, 15, 3]}},
    }
    results = sweep.run(table)
    assert_array_equal(results["feedback.delay"], [4, 8, 15])
    assert_allclose(results.regret[:, :, -1].mean("seed"), np.array([6, 10, 17]) / 2)
    assert "resolved.gamma" in results and '"kind": "squarecb"' in str(results.settings[0].item())
    claim = analysis.Claim(learner="greedy", rate="feedback.delay + feedback.batch")
    assert analysis.check_claims(results, [claim])[0].verdict == "matches"

    point = spec.read(table).points[1]
    file = tmp_path / "again.toml"
    file.write_text(sweep_file(point.env, "greedy", point.learner, tmp_path, [], horizon=200))
    assert spec.read(file).points[0].learner == point.learner


@pytest.mark.parametrize(
    ("feedback", "message"),
    [
        ({"delay": -1}, "feedback.delay must be a whole number ≥ 0, got -1"),
        ({"delay": 1.5}, "feedback.delay must be a whole"),
        ({"delay": "ten"}, "feedback.delay must be a whole"),
        ({"batch": 0}, "feedback.batch must be a whole number ≥ 1"),
        ({"batch": True}, "feedback.batch must be"),
        ({"random_delay": float("nan")}, "feedback.random_delay must be a finite number"),
        ({"dealy": 3}, "Did you mean 'delay'"),
        (100, "feedback must hold"),
        ({"delay": 10**9}, "GiB in each trial.*feedback.delay"),
    ],
)
def test_bad_feedback_is_refused_by_its_key(feedback, message):
    table = {"horizon": 2 * 10**9, "env": "bandit", "learners": {"u": "uniform"}}
    with pytest.raises(InputError, match=message):
        sweep.run(table | {"feedback": feedback})
    with pytest.raises(InputError, match=message):
        rollout(ARMS, Uniform(), 0, 2 * 10**9, feedback=feedback)
