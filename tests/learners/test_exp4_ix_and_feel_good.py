"""Both learners against float64 versions that are written from their formulas."""

import jax
import numpy as np
import pytest
from scipy.special import softmax

from cbjax import environments, learners, rollout

FUNCTIONS = np.random.default_rng(0).random((6, 3, 4))
ADVICE, HORIZON = FUNCTIONS.argmin(2), 300


def exp4_ix(context, action, loss, probs):
    rate = np.sqrt(2 * np.log(6) / (4 * HORIZON))
    return rate * (ADVICE[:, context] == action) * loss / (probs[action] + rate / 2)


def feel_good(context, action, loss, probs):
    optimism = np.sqrt(np.log(6) / ((0.4 * 4 / 0.25 + 0.25) * HORIZON))
    return (FUNCTIONS[:, context, action] - loss) ** 2 / 4 + optimism * FUNCTIONS[:, context].min(1)


@pytest.mark.parametrize(
    ("learner", "charge"), [(learners.Exp4IX(), exp4_ix), (learners.FeelGood(), feel_good)]
)
def test_it_plays_as_its_formula_says(learner, charge):
    env = environments.GivenTables(functions=FUNCTIONS)
    trace = jax.tree.map(np.asarray, rollout(env, learner, 0, HORIZON, trace=True).trace)
    totals = np.zeros(6)
    for context, action, played, loss in zip(
        trace.context.id, trace.action, trace.probs, trace.loss, strict=True
    ):
        probs = np.bincount(ADVICE[:, context], softmax(-totals), 4)
        np.testing.assert_allclose(played, probs, atol=1e-4)
        totals += charge(context, action, loss, probs)


def test_the_tail_bound_is_no_looser_than_the_papers():
    env, log = environments.GivenTables(functions=FUNCTIONS), np.log(6)
    problem = env.problem(env.instance(None, 1e4), 1e4)
    value = learners.Exp4IX().bind(problem).tail_bound(problem, 1e4, 0.05).value
    main = 2 * np.sqrt(2 * 4e4 * log)
    assert main < value <= main + (np.sqrt(2 * 4e4 / log) + 1) * np.log(40)
