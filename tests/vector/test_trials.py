"""Whole trials on the vector engine: its choice, its bits, and its agreement with XLA."""

import functools
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import environments, learners, oracles, simulate, sweep
from cbjax.benchmark import cases
from cbjax.simulator import engines
from cbjax.simulator.grid import Devices, Grid
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.program import Options
from cbjax.testing import check_learner
from cbjax.testing.engines import require_same_play

NEEDLE = environments.Needle(num_functions=19, num_contexts=20)
SHARED = environments.Linear(num_actions=5, dimension=21, layout="shared")


@functools.cache
def pairings():
    by_learner = cases.of_learners().items()
    found = {f"{name}/{on}": case for name, some in by_learner for on, case in some.items()}
    return found | cases.of_environments()


@pytest.mark.slow
@pytest.mark.parametrize("part", range(8))
def test_every_built_in_pairing_agrees_with_xla(part):
    for name, (env, learner, dtype) in list(pairings().items())[part::8]:
        options = {"horizon": 520, "seeds": 8, "trace": True, "dtype": dtype}
        play = functools.partial(simulate, env, learner, **options)
        ours = play()
        assert ours.engine == "vector", name
        require_same_play(env, learner, 520, dtype)
        # Until ties part two trials, all their records agree. Most are never parted.
        theirs = play(engine="xla")
        is_together = (ours.trace.action == theirs.trace.action).all(-1)
        assert is_together.any() and not ours.failed.any(), name
        for record, values in ours.records.items():
            got, right = values[is_together, -1], theirs.records[record][is_together, -1]
            np.testing.assert_allclose(got, right, 0.02, 0.5, err_msg=f"{name}: {record}")


def assert_same_bits(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


def trial(run, *index):
    return jax.tree.map(lambda leaf: leaf[index], (run.records, run.state.player, run.state.world))


@pytest.mark.parametrize(
    ("env", "learner", "path"),
    [
        (NEEDLE, learners.SquareCB(gamma=50.0), "learner.gamma"),
        (SHARED, learners.LinUCB(regularizer=50.0), "learner.regularizer"),
    ],
)
def test_a_trials_bits_depend_on_no_other_trial(env, learner, path):
    play = functools.partial(simulate, env, learner, horizon=300)
    alone = trial(play(seeds=[7]), 0)
    assert_same_bits(trial(play(seeds=37), 7), alone)
    assert_same_bits(trial(play(seeds=[3, 2, 9, 1, 0, 11, 7, 5, 6]), 6), alone)
    assert_same_bits(trial(play(seeds=[7], over={path: np.arange(40.0, 56)}), 0, 10), alone)
    over = {"env.epsilon": [0.1, 0.0], path: [50.0, 3.0]}
    assert_same_bits(trial(play(seeds=range(4, 12), over=over), 3, 1, 0), alone)


@pytest.mark.parametrize("register", [16, 64])
def test_bits_do_not_depend_on_the_size_of_the_processors_vectors(register, monkeypatch):
    play = functools.partial(simulate, SHARED, learners.SquareCB(), horizon=100, seeds=32)
    here = play()
    monkeypatch.setattr(engines.vector, "register_bytes", lambda: register)
    assert_same_bits(play().records, here.records)


def test_masks_and_delays_that_differ_by_lane_agree_with_xla_and_resume_to_the_bit():
    env, learner = environments.Sleeping(base=NEEDLE), learners.Exp4()
    over = {"feedback.delay": [0, 3, 11], "feedback.batch": [1, 7]}
    play = functools.partial(simulate, env, learner, horizon=200, seeds=4, over=over, trace=True)
    ours, theirs = play(engine="vector"), play(engine="xla")
    np.testing.assert_array_equal(ours.trace.action, theirs.trace.action)
    np.testing.assert_allclose(ours.regret, theirs.regret, 1e-3, 1e-3)
    assert_same_bits(play(state=play(until=77).state).state[2:], ours.state[2:])


class Breaks(cbjax.Learner):
    """Plays uniformly, until a logarithm of a negative number goes through a maximum."""

    round: cbjax.Scalar = cbjax.setting(default=10.0, doc="the last sound round")

    def init(self, problem, key):
        return ()

    def act(self, state, t, context, key):
        weights = jnp.maximum(jnp.log(self.round + 0.5 - t), jnp.ones(context.num_actions))
        return cbjax.Decision(weights / weights.sum())

    def update(self, state, t, context, feedback):
        return state


def test_a_failed_trial_fails_alone():
    over = {"learner.round": [10, 500, 37, 500] * 4}
    with pytest.warns(RuntimeWarning, match="8 of 16 trials failed"):
        run = simulate(NEEDLE, Breaks(), horizon=100, over=over, engine="vector")
    assert run.failed_at.tolist() == [[11, 0, 38, 0] * 4]
    np.testing.assert_array_equal(np.isnan(run.regret[..., -1]), run.failed)


def test_a_plug_in_is_compiled_again_only_if_its_code_has_changed():
    simulate(NEEDLE, Breaks(), horizon=5)
    compiled = engines._kernel.cache_info().misses
    simulate(NEEDLE, Breaks(round=20.0), horizon=9)
    assert engines._kernel.cache_info().misses == compiled


class Rounds(Breaks):
    """Follows the last bits of a sum, which the engines add up in different orders."""

    def act(self, state, t, context, key):
        total = jax.random.uniform(key, (1000,)).sum()
        action = jax.lax.bitcast_convert_type(total, jnp.int32) % context.num_actions
        return cbjax.Decision(jax.nn.one_hot(action, context.num_actions))


@pytest.mark.slow
def test_check_learner_compares_the_engines():
    check_learner(Breaks(round=1e4), NEEDLE, search=False)
    with pytest.raises(AssertionError, match="other probabilities on the vector engine"):
        check_learner(Rounds(), NEEDLE, search=False)


def test_what_the_engine_does_not_cover_runs_under_xla_unless_it_was_demanded():
    wide = environments.Linear(dimension=65)
    play = functools.partial(simulate, wide, learners.Falcon(), horizon=50)
    assert play().engine == "xla"
    with pytest.raises(cbjax.InputError, match="does not cover linear algebra on 65 × 65"):
        play(engine="vector")
    with pytest.raises(cbjax.InputError, match="Did you mean 'xla'"):
        play(engine="XLA")


class Multiplies(Breaks):
    def init(self, problem, key):
        return jnp.eye(100)

    def update(self, state, t, context, feedback):
        return state @ state.T


def test_products_of_large_matrices_are_left_to_xla():
    assert simulate(NEEDLE, Multiplies(), horizon=2).engine == "xla"
    assert simulate(NEEDLE, Multiplies(), horizon=2, engine="vector").engine == "vector"


def grid_of(learner, seeds, settings=1, cores=1, env=NEEDLE, engine="auto"):
    variants = [learner.replace(gamma=1.0 + n) for n in range(settings)]
    lanes = Lanes.stack([env], "float32"), Lanes.stack(variants, "float32")
    devices = Devices("cpu", 1, Grid.batch_bytes, cores)
    return Grid.of(*lanes, 10, np.array([10]), Options(engine=engine), seeds, devices)


def test_widths_fill_the_lanes_and_the_cores():
    widths = lambda *counts, **more: grid_of(learners.SquareCB(), *counts, **more).widths  # noqa: E731
    assert widths(64) == (16, 1, 1)
    assert widths(64, 16) == (1, 1, 16)
    assert widths(64, 9) == (16, 1, 1)
    assert widths(16, cores=2) == (8, 1, 1)
    assert widths(16, cores=8) == widths(3) == (1, 1, 1)
    assert (widths(64, engine="xla"), widths(8, engine="xla")) == ((16, 1, 1), (1, 1, 1))


def test_larger_states_play_alone_and_the_largest_under_xla():
    ridge = learners.SquareCB(oracle=oracles.Ridge())
    large, largest = (grid_of(ridge, 64, env=environments.Linear(dimension=d)) for d in (100, 400))
    assert (large.program.engine, large.widths) == ("vector", (1, 1, 1))
    assert (largest.program.engine, largest.widths) == ("xla", (1, 1, 1))


def test_a_sweep_records_its_engine_and_never_mixes_two(tmp_path):
    table = {"horizon": 50, "seeds": 2, "env": {"kind": "linear", "dimension": 65}}
    table["learners"] = {"a": {"kind": "squarecb"}, "b": {"kind": "falcon"}}
    assert sweep.run(table, tmp_path, outputs=False).engine.values.tolist() == ["vector", "xla"]
    stored = len(list(tmp_path.rglob("*.npz")))
    sweep.run(table | {"engine": "xla"}, tmp_path, outputs=False)
    assert sweep.load(tmp_path).engine.values.tolist() == ["xla", "xla"]
    assert len(list(tmp_path.rglob("*.npz"))) > stored


@pytest.mark.slow
def test_a_dry_run_says_which_engine_and_why(tmp_path):
    text = 'horizon = 50\n[env]\nkind = "linear"\ndimension = 65\n'
    text += '[learners]\na = "squarecb"\nb = "falcon"\n'
    (tmp_path / "two.toml").write_text(text)
    command = [sys.executable, "-m", "cbjax.sweep", str(tmp_path / "two.toml"), "--dry-run"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "vector for a, because it covers" in said
    assert "xla for b, because the vector engine does not cover linear algebra on 65 × 65" in said
    said = subprocess.run([*command, "--engine", "xla"], capture_output=True, text=True).stdout
    assert "xla for a, b, because that was asked for" in said


def test_tuning_leaves_a_file_of_flags_alone(tmp_path):
    (tmp_path / "flags").write_text("--xla_cpu_enable_fast_math=false")
    code = "import cbjax, jax.numpy as jnp; cbjax.tune_cpu(); jnp.ones(2) + 1"
    environment = os.environ | {"XLA_FLAGS": str(tmp_path / "flags")}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
