"""Every built-in rule, oracle and learner passes the checks of `cbjax.testing`.

The kinds are read from the packages, so a new one is checked without being listed here.
"""

import jax.numpy as jnp
import numpy as np
import pytest
from built_ins import LEARNERS, LINEAR, NEEDLE, ORACLES, RULES, env_for
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import learners, simulate
from cbjax.environments import Adaptive, Bandit
from cbjax.testing import check_learner, check_oracle, check_rule


def test_the_kinds_are_found():
    assert {"igw", "minimax"} < set(RULES)
    assert {"vovk", "ridge", "optax"} < set(ORACLES)
    assert {"squarecb", "exp4", "iltcb", "linucb"} < set(LEARNERS)


@pytest.mark.parametrize("kind", RULES)
def test_rule(kind):
    check_rule(RULES[kind], dtype="float64" if kind == "minimax" else "float32")


@pytest.mark.parametrize("kind", ORACLES)
def test_oracle(kind):
    check_oracle(ORACLES[kind], horizon=200 if kind == "fourier" else None)


LONG_TO_COMPILE = {"corral", "cover", "iltcb", "spanner_igw"}


@pytest.mark.parametrize(
    "kind",
    [pytest.param(k, marks=pytest.mark.slow) if k in LONG_TO_COMPILE else k for k in LEARNERS],
)
def test_learner(kind):
    check_learner(LEARNERS[kind], env_for(kind), search=False)


def test_a_learner_cannot_see_the_means():
    class NoMeans(Bandit):
        def draw(self, instance, t, key):
            round = super().draw(instance, t, key)
            return round._replace(means=round.means * jnp.nan)

    arms = {"means": [0.5, 0.2]}
    honest, blind = (
        simulate(env, learners.UCB1(), horizon=200, trace=True)
        for env in (Bandit(**arms), NoMeans(**arms))
    )
    np.testing.assert_array_equal(honest.trace.probs, blind.trace.probs)
    assert blind.failed.all() and not honest.failed.any()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ORACLES)
def test_squarecb_with_every_oracle(kind):
    env = NEEDLE if kind in ("hedge", "vovk", "bayes") else LINEAR
    check_learner(learners.SquareCB(oracle=ORACLES[kind]), env, horizon=200, search=False)


@pytest.mark.slow
@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.optimised
def test_learner_in_float64_on_the_default_environment(kind):
    check_learner(LEARNERS[kind], dtype="float64", search=False)


@pytest.mark.slow
@pytest.mark.optimised
def test_an_adversary_resumes_too():
    check_learner(learners.Exp4(), Adaptive(num_policies=8, num_contexts=8))


PAIRS = [
    *(("fastcb", kind) for kind in ("ogd", "logistic", "logistic_newton", "mlp")),
    *(("corral", kind) for kind in ("ogd", "ridge", "ons")),
    *(("adacb", kind) for kind in ("ridge", "vaw")),
    ("supervised", "ogd"),
    pytest.param("supervised", "fourier", marks=pytest.mark.optimised),
    *((kind, None) for kind in ("falcon", "falcon_plus", "epsilon_greedy", "explore_first")),
    *((kind, None) for kind in ("iltcb", "cover")),
]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "oracle"), PAIRS)
def test_learner_with_an_oracle_over_features(kind, oracle):
    check_learner(LEARNERS[kind].replace(oracle=ORACLES.get(oracle)), LINEAR, search=False)
