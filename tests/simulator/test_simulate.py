import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cbjax
from cbjax import InputError, simulate
from cbjax.environments import Agnostic, Bandit, Dataset, Needle
from cbjax.learners import SquareCB, Uniform
from cbjax.oracles import OGD
from cbjax.simulator import engines, grid, maps
from cbjax.testing import replay

NEEDLE = Needle(num_actions=3, num_functions=8, num_contexts=16, gap=0.2)
GRID = {"learner.gamma": [10.0, 30.0, 90.0], "env.gap": [0.1, 0.3]}


class Fixed(cbjax.Environment):
    """Two actions whose means swap halfway, if asked to."""

    first: float = 0.0
    second: float = 0.2
    swaps: bool = cbjax.static(default=False)

    def instance(self, key, horizon):
        return horizon

    def problem(self, instance, horizon):
        context = cbjax.Discrete(id=jnp.int32(0), num_contexts=1, num_actions=2)
        policies = cbjax.ConstantPolicies(num_actions=2) if self.swaps else None
        return cbjax.Problem(horizon=horizon, context=context, policies=policies)

    def draw(self, horizon, t, key):
        means = jnp.array([self.first, self.second])
        means = jnp.where(self.swaps & (t > horizon / 2), means[::-1], means)
        return cbjax.Round(self.problem(None, horizon).context, means, means)


class Scripted(Uniform):
    """Plays (p, 1 − p), or after round `switch` the reverse; turns NaN at round `breaks`."""

    p: float = 0.5
    switch: float = 1e9
    breaks: float = 0.0

    def act(self, state, t, context, key):
        probs = jnp.array([self.p, 1 - self.p])
        probs = jnp.where(t > self.switch, probs[::-1], probs)
        probs = jnp.where(t == self.breaks, jnp.nan, probs)
        return cbjax.Decision(probs, diagnostics={"calls": 2})


def same_bits(first, second):
    pairs = zip(jax.tree.leaves(first), jax.tree.leaves(second), strict=True)
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


@pytest.mark.parametrize("contexts", [2, 64])  # Policies are charged by table, then one by one.
def test_every_notion_of_regret_matches_its_definition(contexts):
    env = Agnostic(num_actions=3, num_policies=8, num_contexts=contexts)
    run = simulate(env, SquareCB(oracle=OGD(), gamma=20.0), horizon=300, seeds=[5], trace=True)
    drawn = replay(env, 300, seed=5)
    means, losses = drawn.rounds.means.astype(float), drawn.rounds.losses.astype(float)
    advice = np.asarray(jax.vmap(drawn.problem.policies)(drawn.rounds.context))
    probs, actions, rows = run.trace.probs[0], run.trace.action[0], np.arange(300)

    def best_policy(costs):
        return np.take_along_axis(costs, advice, 1).cumsum(0).min(1)

    played, optimal = (probs * means).sum(1).cumsum(), means.min(1).cumsum()
    expected = {
        "expected_regret": played - optimal,
        "pseudo_regret": means[rows, actions].cumsum() - optimal,
        "policy_regret": played - best_policy(means),
        "realized_regret": losses[rows, actions].cumsum() - best_policy(losses),
        "loss": losses[rows, actions].cumsum() / (rows + 1),
        "optimal_total_loss": optimal,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(run.records[name][0], values[run.rounds - 1], atol=1e-4)
    assert run.regret_kind == "policy"
    np.testing.assert_array_equal(actions, (probs.cumsum(1) <= drawn.uniforms[:, None]).sum(1))


def test_a_grid_keeps_the_order_of_its_axes_and_resumes_to_the_same_bits():
    settings = {"horizon": 2000, "seeds": 3, "over": GRID}
    whole = simulate(NEEDLE, SquareCB(), **settings)
    assert whole.regret.shape == (3, 3, 2, 24)
    np.testing.assert_array_equal(whole.resolved["gamma"][1, :, 1], GRID["learner.gamma"])
    np.testing.assert_allclose(
        whole.records["optimal_total_loss"][1, 2, :, -1], [800, 400], rtol=1e-6
    )
    assert whole.to_xarray().regret.dims == ("seed", *GRID, "checkpoint")

    stopped = simulate(NEEDLE, SquareCB(), until=777, **settings)
    resumed = simulate(NEEDLE, SquareCB(), state=stopped.state, **settings)
    assert same_bits(resumed.state, whole.state)
    assert stopped.rounds[-1] == 777 < resumed.rounds[0]
    assert same_bits(resumed.regret, whole.regret[..., -len(resumed.rounds) :])

    alone = simulate(NEEDLE, SquareCB(), horizon=2000, seeds=[2], over=GRID)
    assert same_bits(alone.regret[0], whole.regret[2])
    for other in ({"seeds": 2}, {"horizon": 3000}, {"over": GRID | {"learner.gamma": [1, 2, 3]}}):
        with pytest.raises(InputError, match="other settings"):
            simulate(NEEDLE, SquareCB(), state=stopped.state, **settings | other)
    with pytest.raises(InputError, match="other settings"):
        simulate(NEEDLE, SquareCB(rule=cbjax.rules.Greedy()), state=stopped.state, **settings)


@pytest.mark.parametrize("engine", ["vector", "xla"])
def test_new_numbers_seeds_and_horizons_do_not_compile(engine):
    def compiled():
        return maps.compiled("cpu")._cache_size(), engines._kernel.cache_info().misses

    simulate(NEEDLE, SquareCB(), horizon=100, over=GRID, engine=engine)
    before = compiled()
    simulate(NEEDLE, SquareCB(), horizon=100, seeds=[9], over=GRID, engine=engine)
    other = {"learner.gamma": [1, 2, 3], "env.gap": [0.05, 0.4]}
    simulate(NEEDLE.replace(epsilon=0.01), SquareCB(), horizon=170, over=other, engine=engine)
    assert compiled() == before


def test_wide_batches_with_padding_agree_with_narrow_ones(monkeypatch):
    narrow = simulate(NEEDLE, SquareCB(), horizon=200, seeds=5, over=GRID)
    monkeypatch.setattr(grid, "choose_widths", lambda *_: (3, 2, 2))
    wide = simulate(NEEDLE, SquareCB(), horizon=200, seeds=5, over=GRID)
    np.testing.assert_allclose(wide.regret, narrow.regret, rtol=1e-4)


def test_arrays_sweep_as_numbers_do(capsys):
    means = [[0, 1], [0.5, 0.25], [0.75, 0.25]]
    over = {"learner.p": [0.5, 1], "env.means": means}
    run = simulate(Bandit(means=[0, 0]), Scripted(), horizon=100, over=over, progress=True)
    np.testing.assert_allclose(run.regret[0, ..., -1], [[50, 12.5, 25], [0, 25, 50]])
    np.testing.assert_array_equal(run.grid["env.means"], means)
    assert run.to_xarray().regret.sel({"env.means": 1, "learner.p": 1})[0, -1] == 25
    assert "100%" in capsys.readouterr().err
    for bad, message in ([[0, 1], [0]], "arrays of one shape"), ([[0, 1], [0, 2]], "outside"):
        with pytest.raises(InputError, match=message):
            simulate(Bandit(means=[0, 0]), Uniform(), horizon=10, over={"env.means": bad})


@pytest.mark.parametrize("transform", [jax.jit, jax.grad, lambda f: lambda x: jax.vmap(f)(x[None])])
def test_under_a_transformation_it_points_to_rollout(transform):
    with pytest.raises(InputError, match=r"cbjax\.rollout"):
        transform(lambda x: simulate(NEEDLE, SquareCB(gamma=x), horizon=10).regret)(jnp.ones(()))


def test_a_state_may_start_as_a_python_number_but_must_keep_its_shape():
    class Counts(Uniform):
        grows: bool = cbjax.static(default=False)

        def init(self, problem, key):
            return 0

        def update(self, state, t, context, feedback):
            return state + (jnp.ones(2) if self.grows else 0.5)

    assert simulate(Fixed(), Counts(), horizon=10).state.learner == 5
    with pytest.raises(InputError, match=r"learner changes from float32\[\] to float32\[2\]"):
        simulate(Fixed(), Counts(grows=True), horizon=10)


@pytest.mark.parametrize("horizon", [10**7, pytest.param(10**8, marks=pytest.mark.slow)])
def test_a_constant_gap_sums_exactly(horizon):
    run = simulate(Fixed(), Uniform(), horizon=horizon)
    assert run.regret[0, -1] == pytest.approx(0.1 * horizon, rel=1e-6)


def test_policy_regret_may_be_negative_and_pseudo_regret_never_falls():
    env = Fixed(first=0.1, second=0.9, swaps=True)
    run = simulate(env, Scripted(p=0.9, switch=5000), horizon=10_000)
    assert run.regret[0, -1] == pytest.approx(0.18 * 10_000 - 5000, rel=1e-5)
    assert (np.diff(run.records["pseudo_regret"]) >= 0).all()
    np.testing.assert_array_equal(run.records["calls"][0], 2 * run.rounds)


def test_a_bad_lane_is_reported_and_leaves_the_others_alone():
    def play(breaks, p=0.5):
        over = {"learner.breaks": breaks}
        return simulate(Fixed(), Scripted(p=p), horizon=100, seeds=2, over=over)

    clean, broken = play([-1, -2, -3]), play([-1, 40, -3])
    np.testing.assert_array_equal(broken.failed_at, [[0, 40, 0]] * 2)
    assert np.isnan(broken.regret[:, 1]).all()
    assert same_bits(broken.regret[:, ::2], clean.regret[:, ::2])
    assert play([-1, -2, -3], p=1.5).failed.all()


def test_a_loss_outside_the_range_fails_the_trial():
    assert simulate(Fixed(first=-1.0, second=5.0), Uniform(), horizon=10).failed.all()


def test_the_first_draws_are_pinned_whatever_the_global_setting():
    with jax.threefry_partitionable(False):
        run = simulate(NEEDLE, Uniform(), horizon=12, seeds=2, trace=True)
    assert run.trace.action.tolist() == [
        [1, 2, 0, 0, 0, 0, 2, 1, 1, 0, 1, 0],
        [1, 1, 1, 0, 1, 1, 1, 0, 0, 2, 1, 0],
    ]
    assert run.trace.loss.tolist() == [
        [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1],
        [0, 0, 0, 1, 1, 0, 1, 1, 0, 1, 1, 0],
    ]


def test_float64_leaves_the_global_setting_alone():
    run = simulate(Fixed(), Uniform(), horizon=1000, dtype="float64")
    assert run.regret[0, -1] == pytest.approx(100, rel=1e-14)
    assert jnp.zeros(1).dtype == jnp.float32


def test_a_dataset_is_shuffled_anew_for_each_seed_and_pass():
    env = Dataset(features=np.arange(50.0)[:, None], labels=np.arange(50) % 2, num_actions=2)
    passes = np.concatenate([replay(env, 150, seed).rounds.context.x for seed in (0, 1)])
    passes = passes.reshape(6, 50)
    np.testing.assert_array_equal(np.sort(passes), np.tile(np.arange(50), (6, 1)))
    assert len(np.unique(passes, axis=0)) == 6
    assert env.default_horizon == 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": None}, "horizon is missing"),
        ({"horizon": 2**31}, "horizon must be"),
        ({"seeds": [2**32]}, "a seed must be"),
        ({"seeds": [1, 1]}, "none twice"),
        ({"seeds": 0}, "seeds must be"),
        ({"dtype": "float16"}, "float32, float64"),
        ({"over": {"learner.gama": [1]}}, "Did you mean 'gamma'"),
        ({"over": {"learner.gamma": [1, np.inf]}}, "gamma must be a finite number"),
        ({"over": {"env.num_actions": [2, 3]}}, "cbjax.sweep.run"),
        ({"over": {"horizon": [2, 3]}}, "cbjax.sweep.run"),
        ({"horizon": 10**9, "trace": True}, "rounds traced"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        simulate(NEEDLE, SquareCB(), **{"horizon": 10} | settings)


def test_importing_changes_no_setting_and_starts_no_backend():
    script = """
import os, sys, jax
before = dict(os.environ), dict(jax.config.values)
import cbjax
assert before == (dict(os.environ), {name: jax.config.values[name] for name in before[1]})
assert not {"xarray", "pandas", "matplotlib", "cbjax.sweep"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # Raises once any array has been made.
"""
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


@pytest.mark.slow
def test_jaxs_offset_of_seeds_changes_no_result():
    script = (
        "import cbjax; from cbjax import environments as e, learners as l;"
        "print(cbjax.simulate(e.Bandit(), l.Uniform(), horizon=99, seeds=2).loss[:, -1])"
    )
    printed = [
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"JAX_RANDOM_SEED_OFFSET": offset}
        )
        for offset in "07"
    ]
    assert printed[0] == printed[1]
