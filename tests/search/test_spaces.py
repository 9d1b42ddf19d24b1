"""Whatever the search proposes keeps its promises, and the known hard families are among it."""

import dataclasses

import numpy as np
import pytest
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import InputError
from cbjax.environments import Bandit, Decoy, Needle, SmallLossNeedle, Trap
from cbjax.search.evolution import Evolution
from cbjax.search.families import FAMILIES, spaces
from cbjax.search.settings import Settings
from cbjax.search.sizes import Sizes
from cbjax.testing import check_environment, replay

USUAL = Sizes(horizon=4000, epsilon=0.1)
ODD = Sizes(horizon=4000, num_actions=3, num_functions=1, dimension=7, num_contexts=1, epsilon=1)


def every_space(sizes):
    found = [space for family in FAMILIES for space in spaces(family, sizes)]
    return [*found, found[-1].without_contexts()]


def proposals(space, generations):
    """The instances of a search that wanders: its scores are noise."""
    rng, seen = np.random.default_rng(0), []

    def score(envs, seeds):
        seen.extend(envs)
        return rng.random((len(envs), seeds))

    def varied(genes, rng):
        return (space.child, space.polished)[rng.integers(2)](genes, rng)

    ends = [space.filled(**dict.fromkeys(space.shapes, end)) for end in (-1, 0, 1)]
    seen.extend(map(space.instance, [*ends, *space.corners(), *space.known(rng)]))
    Evolution(space, varied, score, curiosity=1).run([], 64 * generations, rng, favours=False)
    return seen


@pytest.mark.parametrize("sizes", [USUAL, ODD], ids=["usual", "odd"])
def test_every_proposal_is_an_instance_that_its_environment_accepts_at_any_size(sizes):
    rng = np.random.default_rng(0)
    large = Sizes(horizon=10**6, num_actions=33, num_functions=100, dimension=17, num_contexts=70)
    for space in every_space(sizes):
        assert {env.means.shape[2] for env in proposals(space, 5)} == {sizes.num_actions}
        larger = dataclasses.replace(space, sizes=large)
        for genes in larger.carried(space.random(rng)):
            assert larger.instance(larger.coarsened(genes)).means.shape[2] == 33
            assert space.instance(space.carried(genes)[0]).means.shape[2] == sizes.num_actions


def test_a_template_keeps_its_ties_and_can_put_everything_last():
    [space] = spaces("tables", Sizes(horizon=4096, num_functions=1024, num_contexts=256))
    needle, last = map(space.instance, space.corners()[:2])
    best = needle.functions.argmin(2)
    assert set(np.unique(needle.functions)) == {0, 1} and len(np.unique(best, axis=0)) == 1024
    assert (np.bincount(best[:, 200]) == 256).all() and np.ptp(needle.frequencies) == 0
    assert last.truth == 1023 and last.frequencies[0, -1] == 0.5


def test_a_linear_truth_can_lie_in_any_feature_with_the_same_means():
    [space] = spaces("linear", Sizes(horizon=4096, dimension=32))
    first, last = (
        space.instance(space.corners()[2] | {"places": np.array([end, 0, 0])}) for end in (-1, 1)
    )
    assert (first.theta.argmax(), last.theta.argmax()) == (0, 31)
    np.testing.assert_allclose(first.means, last.means, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("index", range(6))
def test_proposals_keep_the_promises_of_their_problem(index):
    usual, odd = (proposals(every_space(sizes)[index], 6) for sizes in (USUAL, ODD))
    for env in usual[2], usual[-1], odd[-1]:
        check_environment(env)


def test_the_search_starts_from_the_trap_and_the_decoy():
    def rows(env):
        means = replay(env, 4096).rounds.means[[0, 2047, 2048, 4095]]
        return np.sort(means)

    sizes = Sizes(horizon=4096, num_actions=2, num_functions=2, dimension=1, epsilon=0.25)
    for space, built_in in zip(
        spaces("misspecified", sizes), [Decoy(num_actions=2, epsilon=0.25), Trap()], strict=True
    ):
        first = space.instance(next(space.known(np.random.default_rng(0))))
        np.testing.assert_allclose(rows(first), rows(built_in), atol=2e-3)


def test_evolution_climbs_through_noise_and_its_control_does_not():
    space = Settings(Bandit(means=[0.5] * 8), {"env.means": [0, 1]})
    target = np.resize([0.9, 0.1, 0.5], 8)

    def distance(env):
        return np.abs(env.means - target).mean()

    def best(weight):
        rng = np.random.default_rng(0)

        def score(envs, seeds):
            heights = np.array([1 - weight * distance(env) for env in envs])
            return heights[:, None] + rng.normal(0, 0.05, (len(envs), seeds))

        found = Evolution(space, space.child, score, curiosity=0.3).run(
            [], 5000, rng, favours=False
        )
        return distance(space.instance(found[0]))

    assert best(1) < 0.1 < 0.2 < best(0)


@pytest.mark.parametrize(
    ("env", "ranges", "message"),
    [
        (Needle(), {"env.gapp": [0.1, 0.2]}, "Did you mean 'gap'"),
        (Needle(), {"gap": [0.1, 0.2]}, "paths start with"),
        (Needle(), {"env.gap": [0.2, 0.1]}, r"\[low, high\]"),
        (Needle(), {"env.gap": [0.1, 2]}, "must suit the environment"),
        (Needle(), {"env.num_actions": [2, 8]}, "Sweep sizes"),
        (Bandit(), {"env.means": [0, 1]}, "an array that the environment is given"),
        (SmallLossNeedle(), {"env.gap": [0, 0.6], "env.best_loss": [0, 0.6]}, "must be ≤ 1"),
    ],
)
def test_bad_ranges_are_refused(env, ranges, message):
    with pytest.raises(InputError, match=message):
        Settings(env, ranges)
