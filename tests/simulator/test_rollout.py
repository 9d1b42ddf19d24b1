import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from built_ins import LEARNERS, env_for
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal
from quick_compiles import quick_compiles  # noqa: F401
from sweep_commands import environment

from cbjax import InputError, rollout, simulate
from cbjax.environments import Adaptive, Bandit, Needle
from cbjax.learners import Exp3, Exp4, SquareCB, Uniform
from cbjax.testing import replay

NEEDLE = Needle(num_actions=3, num_functions=8, num_contexts=16, gap=0.2)
ARMS = Bandit(means=[0.2, 0.6])


def assert_agrees(env, learner):
    run = simulate(env, learner, engine="xla", horizon=40, seeds=2)
    out = jax.jit(jax.vmap(lambda seed: rollout(env, learner, seed, 40)))(jnp.arange(2))
    assert (out.rounds, out.theorem) == (tuple(run.rounds), run.theorem)
    assert out.regret_kind == run.regret_kind and not out.failed.any()
    ours, theirs = ((x.records, x.resolved, x.state.learner) for x in (out, run))
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-3, atol=1e-3), ours, theirs)


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=() if kind in ("squarecb", "falcon") else pytest.mark.slow)
        for kind in LEARNERS
    ],
)
def test_every_learner_agrees_with_simulate(kind):
    assert_agrees(env_for(kind), LEARNERS[kind])


def test_so_does_an_adversary():
    assert_agrees(Adaptive(num_policies=4, num_contexts=4), Exp4())


def test_it_keeps_every_round_on_request():
    out = rollout(NEEDLE, SquareCB(), 5, 30, trace=True, keep=lambda state: state.value)
    drawn = replay(NEEDLE, 30, seed=5)
    assert_array_equal(out.trace.context.id, drawn.rounds.context.id)
    assert_array_equal(out.trace.loss, drawn.rounds.losses[np.arange(30), out.trace.action])
    assert_array_equal(
        out.trace.action, (out.trace.probs.cumsum(1) <= drawn.uniforms[:, None]).sum(1)
    )
    values = jax.vmap(drawn.problem.functions)(drawn.rounds.context)[
        np.arange(30), :, out.trace.action
    ]
    assert_allclose(out.kept, ((values - out.trace.loss[:, None]) ** 2).cumsum(0), rtol=1e-5)


def test_keys_and_integers_of_any_kind_are_seeds():
    def losses(seed):
        return rollout(ARMS, Uniform(), seed, 40, trace=True).trace.loss

    big = 2**32 - 1
    for same in np.uint32(big), jax.random.key(np.uint32(big)), jax.random.PRNGKey(np.uint32(big)):
        assert_array_equal(losses(same), losses(big))
    with jax.threefry_partitionable(False):
        assert_array_equal(jax.jit(losses)(np.uint32(big)), losses(big))
    for impl in "threefry2x32", "rbg":
        first, second = jax.vmap(losses)(jax.random.split(jax.random.key(0, impl=impl)))
        assert (first != second).any()


def test_any_leaf_maps_and_runs_nest_in_a_scan():
    def regret(means, rate):
        return rollout(Bandit(means=means), Exp3(learning_rate=rate), 0, 50).regret[-1]

    means, rates = jnp.array([[0.2, 0.6], [0.9, 0.1]]), jnp.array([0.01, 0.1, 0.5])
    mapped = lax.map(lambda rate: jax.vmap(regret, (0, None))(means, rate), rates)
    over = {"learner.learning_rate": rates, "env.means": means}
    assert_allclose(mapped, simulate(ARMS, Exp3(), horizon=50, over=over).regret[0, ..., -1], 1e-4)


def test_a_failed_trial_is_marked_and_has_no_numbers():
    out = jax.vmap(lambda rate: rollout(ARMS, Exp3(learning_rate=rate), 0, 9))(jnp.r_[0.1, np.nan])
    assert out.failed_at.tolist() == [0, 1]
    assert np.isnan(out.regret).any(1).tolist() == [False, True]


def test_it_is_one_scan_whose_memory_does_not_grow_even_for_a_gradient():
    def regret(horizon, **options):
        return lambda x: rollout(ARMS, Exp3(learning_rate=x), 0, horizon, **options).regret[-1]

    def memory(function):
        needs = jax.jit(function).lower(0.1).compile().memory_analysis()
        return needs.temp_size_in_bytes + needs.output_size_in_bytes

    assert str(jax.make_jaxpr(regret(77_777))(0.1)).count("length=77777") == 1
    assert memory(regret(10**6)) < 10**5 and memory(jax.grad(regret(10**6))) < 10**5
    assert memory(lambda x: rollout(ARMS, Exp3(learning_rate=x), 0, 10**6, trace=True)) > 10**6


@pytest.mark.slow
def test_it_runs_and_differentiates_in_a_shard_map():
    script = """
import jax, jax.numpy as jnp, numpy as np, cbjax
from jax.sharding import PartitionSpec as P
env = cbjax.environments.Needle(num_functions=4, num_contexts=4)
def regrets(seeds, rate):
    learner = cbjax.learners.Exp4(learning_rate=rate)
    return jax.vmap(lambda seed: cbjax.rollout(env, learner, seed, 30).regret[-1])(seeds)
def measured(function, seeds):
    return jax.jit(jax.value_and_grad(lambda x, s: function(s, x) @ jnp.arange(4.0)))(0.2, seeds)
expected = measured(regrets, jnp.arange(4))
mesh = jax.make_mesh((2,), ("seed",), (jax.sharding.AxisType.Auto,))
for check in True, False:
    sharded = jax.shard_map(
        regrets, mesh=mesh, in_specs=(P("seed"), P()), out_specs=P("seed"), check_vma=check
    )
    np.testing.assert_allclose(measured(sharded, jnp.arange(4)), expected, rtol=1e-4)
with jax.set_mesh(jax.make_mesh((2,), ("seed",))):
    seeds = jax.device_put(np.arange(4), P("seed"))
    sharded = jax.shard_map(regrets, in_specs=(P("seed"), P()), out_specs=P("seed"))
    found = np.asarray(jax.jit(sharded)(seeds, 0.2)) @ np.arange(4)
    np.testing.assert_allclose(found, np.asarray(expected[0]), rtol=1e-4)
"""
    devices = environment(JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
    subprocess.run([sys.executable, "-c", script], check=True, env=devices)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rollout(ARMS, Uniform(), 2**32, 5), "a seed must be"),
        (lambda: rollout(ARMS, Uniform(), np.arange(3), 5), "jax.vmap"),
        (lambda: jax.jit(lambda x: rollout(ARMS, Uniform(), x, 5))(0.5), "integer or a JAX key"),
        (lambda: jax.jit(lambda x: rollout(ARMS, Uniform(), 0, x))(5), "cannot be traced"),
        (lambda: rollout(ARMS, Uniform(), 0), "horizon is missing"),
        (lambda: rollout(Uniform(), ARMS, 0, 5), "takes an Environment"),
        (lambda: rollout(ARMS, Uniform(), 0, 5, keep=True), "keep must be a function"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
