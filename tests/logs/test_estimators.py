"""The estimators, against Open Bandit Pipeline 0.5.7's values and against simulated truth."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from logged_rows import load, logged, means

from cbjax import InputError, logs, oracles
from cbjax.datasets.sample import Sample
from cbjax.environments import GivenLinear
from cbjax.learners import Uniform

# Rows and votes by (primary2004, message) in Gerber, Green and Larimer's mailing experiment.
MAILING = [
    [[22952, 5862], [114681, 27192], [22799, 5937], [22666, 6945]],
    [[15266, 6159], [76562, 29538], [15405, 6379], [15535, 7493]],
]
# Rows and clicks by item in the Open Bandit Dataset's uniform sample (Saito and others).
SHOWN = """272 302 304 298 285 313 290 316 260 290 309 345 295 273 303 249 296 276 293 284 298 311
304 296 263 334 285 299 294 328 279 321 249 286"""
CLICKED = "4 0 1 2 0 0 2 1 0 1 0 3 1 1 1 1 0 1 2 1 3 1 1 2 0 3 2 2 2 0 4 1 0 3"
# ips, snips, ips with w ≤ 10, dm, dr, the effective rows, and the standard error of ips.
CHECKS = """\
random uniform 0.00460000 0.00460000 0.00460000 0.00469594 0.00459256 10000.0 0.00067671
random first 0.01360000 0.01470588 0.00400000 0.01209677 0.01450968 272.0 0.00679898
mailing uniform 0.32773175 0.32786338 0.32773175 0.32768125 0.32768125 191127.9 0.00118479
mailing last 0.37762942 0.37794822 0.37762942 0.37701822 0.37701822 38201.0 0.00306770
mailing targeted 0.33822393 0.33613196 0.33822393 0.33553603 0.33553603 73552.1 0.00234436"""


def expanded(cells):
    """Contexts, actions and rewards with these counts by (context, action)."""
    rows, ones = np.moveaxis(np.array(cells), -1, 0)
    places = np.repeat(np.arange(2 * rows.size), np.stack([rows - ones, ones], -1).ravel())
    return np.unravel_index(places, (*rows.shape, 2)), rows, ones


@pytest.mark.parametrize("case", CHECKS.splitlines(), ids=lambda case: case.partition(" 0")[0])
def test_the_check_values(case):
    source, policy, *numbers = case.split()
    if source == "mailing":
        (contexts, actions, rewards), rows, ones = expanded(MAILING)
        logger, model = np.array([1, 5, 1, 1]) / 8, ones / rows
    else:
        cells = np.array([SHOWN.split(), CLICKED.split()], int).T[None]
        (contexts, actions, rewards), rows, ones = expanded(cells)
        logger, model = np.full(34, 1 / 34), (ones + 0.5) / (rows + 100)
    sure = np.eye(len(logger))
    probs = {"uniform": sure.mean(0), "first": sure[0], "last": sure[-1]}.get(policy)
    probs = sure[1 + 2 * contexts] if probs is None else probs
    given = probs, actions, rewards, logger[actions]
    ips = logs.ips(*given)
    others = logs.snips(*given), logs.ips(*given, clip=10), logs.dm(probs, model[contexts])
    found = [each.value for each in (ips, *others, logs.dr(*given, model[contexts]))]
    *values, effective, error = map(float, numbers)
    np.testing.assert_allclose(found, values, atol=6e-9, rtol=0)
    assert ips.effective_rows == pytest.approx(effective, abs=0.06)
    assert (ips.high - ips.low) / 2 == pytest.approx(1.959964 * error, abs=2e-8)


FOUR = [[1, 0], [0.5, 0.5], [0, 1], [1, 0]], [0, 1, 0, 0], [2, -1, 7, 0], [0.5, 0.25, 0.1, 0.2]
MODEL = [[1, 0], [0, 1], [2, 2], [1, 3]]


def test_four_rows_by_hand_and_under_jit_and_vmap():
    # The weights are 2, 2, 0 and 5, and the model expects 1, ½, 2 and 1.
    assert logs.ips(*FOUR).value == pytest.approx(2 / 4)
    assert logs.snips(*FOUR).value == pytest.approx(2 / 9)
    assert logs.snips(*FOUR).effective_rows == pytest.approx(81 / 33)
    assert logs.dm(FOUR[0], MODEL).value == pytest.approx(4.5 / 4)
    assert logs.dr(*FOUR, MODEL).value == pytest.approx((4.5 + 2 - 4 - 5) / 4)
    assert logs.dr(*FOUR, MODEL, clip=1).value == pytest.approx((4.5 + 1 - 2 - 1) / 4)
    for estimator, given in (logs.ips, FOUR), (logs.snips, FOUR), (logs.dr, (*FOUR, MODEL)):
        mapped = jax.jit(jax.vmap(estimator))(*(np.array([each] * 2) for each in given))
        np.testing.assert_allclose(np.array(mapped)[:, 1], estimator(*given), rtol=1e-5)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, [0.5, 0.6], "a distribution"),
        (0, [[1, 0]] * 3, "shape"),
        (1, [0, 1, 2, 0], "from 0 to 1"),
        (1, [0, -1, 0, 0], "from 0 to 1"),
        (2, [[2], [1], [7], [0]], "shape"),
        (3, [0.5, 0, 0.1, 0.2], r"propensities\[1\]"),
        (3, [0.5, 1, np.nan, 0.2], r"propensities\[2\]"),
    ],
)
def test_wrong_arrays_are_refused(place, value, message):
    with pytest.raises(InputError, match=message):
        logs.ips(*FOUR[:place], value, *FOUR[place + 1 :])


def test_the_reward_model_learns_the_means_in_any_units_and_never_from_its_own_row():
    frame = logged(6000)
    predictions = logs.cross_fit(log := load(frame))
    assert np.abs(predictions - means(frame["x"], 0.3)).mean() < 0.03
    moved = logs.cross_fit(load(frame.assign(reward=frame["reward"] * 1e6 - 7)))
    np.testing.assert_allclose((moved + 7) / 1e6, predictions, atol=1e-5)
    # Noise in 60 copies of each row, which a model that had seen the unit would predict.
    copies = pd.concat([logged(100, effect=0)] * 60)
    for unit, is_seen in (None, False), ("none", True):
        for oracle in None, oracles.Kernel(bandwidth=0.01):
            own = load(copies, unit=unit)
            errors = logs.cross_fit(own, oracle)[np.arange(6000), own.actions] - own.rewards
            assert ((errors**2).mean() < 0.8 * own.rewards.var()) == is_seen
    with pytest.raises(InputError, match="online Oracle"):
        logs.cross_fit(log, oracles.LeastSquares())


class Skewed(Uniform):
    def act(self, state, t, context, key):
        probs = jnp.array([0.05, 0.25, 0.7])
        probs = jnp.where(context.phi[0, 0] > 0, probs, probs[::-1])
        return super().act(state, t, context, key)._replace(probs=probs)


@pytest.mark.slow
def test_intervals_cover_the_truth_over_2000_simulated_logs():
    count, rng = 2000, np.random.default_rng(0)
    env = GivenLinear(features=rng.uniform(-0.7, 0.7, (16, 3, 2)), theta=[0.35, -0.35])
    frame, truth = logs.record(env, Skewed(), horizon=count * count)
    whole, covered = load(frame), []
    targets = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1 / 3] * 3])
    values = targets @ truth.mean().to_numpy()
    for rows in np.split(np.arange(count * count), count):
        names = "features", "actions", "rewards", "propensities"
        part = {name: getattr(whole, name)[rows] for name in names}
        log = dataclasses.replace(whole, _sample=Sample.plain(count), **part)
        given, model = (log.actions, log.rewards, log.propensities), logs.cross_fit(log)
        for probs, value in zip(targets, values, strict=True):
            found = (
                logs.ips(probs, *given),
                logs.snips(probs, *given),
                logs.dr(probs, *given, model),
            )
            unweighted = logs.snips(probs, *given[:2], np.ones(count))
            covered.append([each.low <= value <= each.high for each in (*found, unweighted)])
    coverage = np.reshape(covered, (count, len(targets), -1)).mean(0)
    print(coverage)
    assert coverage[:, :3].min() >= 0.92 and coverage[:, :3].max() <= 0.97
    assert coverage[:, 3].min() < 0.5
