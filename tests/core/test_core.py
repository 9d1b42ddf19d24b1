import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cbjax
from cbjax.core import sampling

SAMPLERS = [cbjax.sample, sampling._sample_at_once]  # The CPU's form, and the accelerators'.


class Part(cbjax.Component):
    rate: cbjax.Scalar = cbjax.setting(default=1.0, above=0)
    size: int = cbjax.static(default=2, low=1)


def test_a_component_is_a_frozen_pytree_of_its_numbers():
    part = Part(rate=3.0)
    assert jax.tree.leaves(part) == [3.0]
    assert jax.jit(lambda part: jnp.zeros(part.size) + part.rate)(part).tolist() == [3, 3]
    with pytest.raises(dataclasses.FrozenInstanceError):
        part.rate = 2.0


@pytest.mark.parametrize("rate", [0, -1.0, np.nan, np.inf, 1e300, "1", True, None, np.ones(2)])
def test_a_bad_number_is_refused_with_its_range(rate):
    with pytest.raises(cbjax.InputError, match="rate must be a finite number > 0"):
        Part(rate=rate)


@pytest.mark.parametrize("sample", SAMPLERS)
@pytest.mark.parametrize("size", [10, 1000])
def test_an_action_of_probability_zero_is_never_drawn(sample, size):
    rng = np.random.default_rng(0)
    draw = jax.jit(jax.vmap(sample, (None, 0)))
    for _ in range(20):
        probs = (rng.random(size) * (rng.random(size) > 0.4)).astype(np.float32)
        probs[[0, -1]], probs[1] = 0, 0.5
        probs /= probs.sum()
        edges = probs.cumsum()
        uniforms = np.r_[0, 1 - 2**-23, edges, np.nextafter(edges, 0), np.nextafter(edges, 2)]
        assert (probs[draw(probs, uniforms.clip(0, 1 - 2**-23))] > 0).all()


@pytest.mark.parametrize("sample", SAMPLERS)
def test_probabilities_on_the_grid_are_the_exact_frequencies(sample):
    probs = cbjax.round_to_grid(jnp.array([1e-8, 0.3, 0, 1e-6, 0.7 - 1e-6, 1e-8]))
    uniforms = np.arange(2**23, dtype=np.float32) / 2**23
    counts = np.bincount(jax.jit(jax.vmap(sample, (None, 0)))(probs, uniforms))
    np.testing.assert_array_equal(counts, probs * 2**23)
    assert (counts > 0).tolist() == [True, True, False, True, True, True]


@pytest.mark.parametrize("sample", SAMPLERS)
@pytest.mark.parametrize("size", [100, 4096, 10_000])
def test_many_small_probabilities_are_drawn_as_stated(sample, size):
    probs = cbjax.rules.igw(jnp.full(size, 0.5).at[0].set(0), 1e5)
    # The index never falls as u grows, so bisection counts all 2²³ uniforms for these actions.
    actions = np.r_[1:20, size - 19 : size + 1]
    draw = jax.jit(jax.vmap(sample, (None, 0)))
    low, high = np.full(len(actions), -1), np.full(len(actions), 2**23)
    for _ in range(24):
        middle = np.maximum((low + high) // 2, 0)
        reached = draw(probs, np.float32(middle / 2**23)) >= actions
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    counts = np.diff(high)[np.diff(actions) == 1]
    np.testing.assert_allclose(counts, probs[1] * 2**23, atol=1.001, rtol=0)


def test_rounding_many_equal_probabilities_keeps_a_distribution():
    probs = cbjax.round_to_grid(jnp.full(50_000, 1 / 50_000))
    assert probs.min() > 0
    assert np.asarray(probs, float).sum() == 1
