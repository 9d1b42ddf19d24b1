"""`tune`: a like budget for each learner, chosen on some seeds and reported on others."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from quick_compiles import quick_compiles  # noqa: F401
from reports import undrawn  # noqa: F401

import cbjax
from cbjax import InputError, learners, sweep
from cbjax.environments import Bandit, Linear
from cbjax.learners.entrants import entrants
from cbjax.sweep import spec
from cbjax.sweep.proposals import Proposals
from cbjax.sweep.tuning import FIRST_SEED


class Dial(learners.Uniform):
    """It plays the second action as often as its exploration setting is far from 0.1."""

    gamma_multiplier: float = cbjax.setting(default=1.0)

    def act(self, state, t, context, key):
        share = jax.numpy.tanh(abs(jax.numpy.log10(self.gamma_multiplier) + 1))
        return cbjax.Decision(jax.numpy.stack([1 - share, share]))


TABLE = {"seeds": 4, "horizon": 20, "checkpoints": 1, "env": Bandit(means=[0.2, 0.6])}


@pytest.mark.usefixtures("undrawn")
def test_each_task_gets_its_best_setting_from_other_seeds_and_resumes(tmp_path, monkeypatch):
    play, seeds = sweep.local.play_tiles, []

    def watched(plan, tiles, *others):
        seeds.append({int(seed) for tile in tiles for seed in tile.seeds})
        play(plan, tiles, *others)

    monkeypatch.setattr(sweep.local, "play_tiles", watched)
    table = TABLE | {"tune": 5, "over": {"env.means": [[0.2, 0.6], [0.6, 0.2]]}}
    table["learners"] = {
        "mine": Dial(),
        "own": {"kind": Dial, "over": {"gamma_multiplier": [7, 0.2]}},
    }
    results, tried = sweep.run(table, tmp_path), pd.read_csv(tmp_path / "tuning.csv")
    assert seeds == [{FIRST_SEED, FIRST_SEED + 1}, {0, 1, 2, 3}]
    assert tried["learner"].value_counts().to_dict() == {"mine": 10, "own": 4}
    least = tried.groupby(["learner", "env.means"])["regret"].transform("min")
    assert tried["chosen"].equals(tried["regret"] == least)
    chosen = [json.loads(each)["learner"]["gamma_multiplier"] for each in results.settings.values]
    assert chosen == [0.1, 11, 0.2, 7]  # Of 1, 0.1, 0.011, 11 and 1.2, and of its own two.
    np.testing.assert_allclose(
        results["regret"][:, 0, -1], least[tried["chosen"]], rtol=1e-5, atol=1e-6
    )
    assert "These had fewer: own (2)" in (tmp_path / "report.html").read_text("utf-8")
    assert sweep.run(table, tmp_path).equals(results) and len(seeds) == 2


def test_every_usual_learner_gets_as_many_settings_that_matter():
    env = cbjax.environments.Dataset(features=np.eye(2), labels=np.arange(2), num_actions=2)
    named = {name: entrant.learner for name, entrant in entrants().items()}
    points = spec.read({"env": env, "learners": named, "feedback": {"delay": 1}}).points
    found = {point.name: Proposals(8)(point) for point in points}
    for point in points:
        assert len({repr(learner) for _, learner in found[point.name]}) == 8
        assert found[point.name][0] == ({}, point.learner)
    moved = {name: " ".join(tried[1][0]) for name, tried in found.items()}
    assert moved["fastcb"] == "gamma_multiplier oracle.regularizer"
    assert moved["linucb"] == "beta_multiplier regularizer"
    assert moved["epsilon_greedy"] == "rule.explore_prob oracle.regularizer"
    assert moved["kernel_greedy"] == "oracle.regularizer oracle.bandwidth"
    assert found["fastcb"][1][1].learner.oracle.kind == "logistic_newton"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["exp3", "cover", "iltcb", "falcon", "thompson", "explore_first"])
def test_other_learners_have_valid_candidates(kind):
    [point] = spec.read({"env": Linear(), "horizon": 100, "learners": {"a": kind}}).points
    assert len({repr(learner) for _, learner in Proposals(8)(point)}) == 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tune": 1}, "tune must be"),
        ({"tune": "yes"}, "tune must be"),
        ({"learners": {"a": "uniform"}}, "no setting to move"),
        ({"tune": 2, "over": {"learners.a.gamma_multiplier": [1, 2, 3]}}, "lists 3 settings"),
    ],
)
def test_a_wrong_budget_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        sweep.run(TABLE | {"tune": True, "learners": {"a": Dial()}} | changes)
