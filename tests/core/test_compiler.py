"""Each form that is written for the compiler has its plain meaning."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sweep_commands import environment

from cbjax.core import Discrete, FunctionClass
from cbjax.core.compiler import once, rarely, read_block, times, transpose_times, write_block
from cbjax.environments import Needle


@pytest.mark.parametrize("width", [32, 33])
def test_products_that_are_written_out(width):
    matrix, vector = np.split(np.random.default_rng(0).integers(1, 9, (4, width)) * 1.0, [3])
    np.testing.assert_array_equal(jax.jit(times)(matrix, vector[0]), matrix @ vector[0])
    np.testing.assert_array_equal(jax.jit(transpose_times)(matrix.T, vector[0]), matrix @ vector[0])


@pytest.mark.parametrize("spread", [1, 100])
def test_the_needles_short_cuts_are_those_of_any_class(spread):
    env, weights = Needle(gap=0.2), np.random.default_rng(0).random(32) ** spread

    def steep(loss):
        return jnp.exp(spread * loss)

    @jax.jit
    def both_ways(key):
        functions = env.problem(env.instance(key, 10), 10).functions
        context = Discrete(num_actions=4, id=jnp.int32(5), num_contexts=256)
        return [
            jnp.append(
                cls.at_action(functions, context, 2),
                cls.mixture(functions, context, weights, steep),
            )
            for cls in (type(functions), FunctionClass)
        ]

    np.testing.assert_allclose(*both_ways(jax.random.key(0)), rtol=1e-6)


def test_the_other_forms_have_their_plain_meanings_in_lanes():
    def forms(table, block):
        doubled = rarely(
            block > 0, lambda rows, by: by * rows, once(read_block(table, block, 2)), 2
        )
        return write_block(table, block, doubled)

    tables = np.random.default_rng(0).normal(size=(3, 6, 2)).astype(np.float32)
    expected = tables.copy()
    expected[1, 2:4] *= 2
    expected[2, 4:6] *= 2
    np.testing.assert_array_equal(jax.jit(jax.vmap(forms))(tables, jnp.arange(3)), expected)


@pytest.mark.slow
def test_both_engines_and_rollout_agree_in_a_process_that_never_calls_tune_cpu():
    code = """
import cbjax, numpy as np
env, learner = cbjax.environments.Linear(), cbjax.learners.LinUCB()
runs = [cbjax.simulate(env, learner, horizon=200, seeds=16, engine=e) for e in ("vector", "xla")]
alone = cbjax.rollout(env, learner, 0, 200).regret[-1]
print(np.isclose(*(run.regret[:, -1] for run in runs), 1e-3).mean(), runs[1].regret[0, -1], alone)
"""
    untuned = {name: value for name, value in environment().items() if name != "XLA_FLAGS"}
    said = subprocess.run(
        [sys.executable, "-c", code], env=untuned, capture_output=True, check=True
    )
    agreeing, first, alone = map(float, said.stdout.split())
    # The widths of the first rounds tie, so rounding parts a few seeds.
    assert agreeing > 0.5 and first == pytest.approx(alone, rel=1e-3)
