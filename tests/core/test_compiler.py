"""Each form that is written for the compiler has its plain meaning."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from quick_compiles import quick_compiles  # noqa: F401

from cbjax.core import Discrete, FunctionClass
from cbjax.core.compiler import times, transpose_times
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
