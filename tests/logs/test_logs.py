"""Reading a log, writing a run as one, and replaying a learner on it."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from logged_rows import load, logged, means

import cbjax
from cbjax import InputError, datasets, environments, learners, logs
from cbjax.logs.replaying import kept_rows, stepper_for

LINEAR = learners.recommended(linear=True).replace(gamma=3.0)  # A steady one.
TEXT = "x,action,reward,propensity\n1.5,a,-3,0.5\n2.5,b,20.5,0.25\n4,a,0,1\n"


def test_a_file_is_read_as_datasets_are(tmp_path):
    (clean := tmp_path / "clean.csv").write_text(TEXT)
    saved = "Größe\r\n\r\n" + TEXT.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    (other := tmp_path / "other.csv").write_bytes(saved.encode("cp1252"))
    for log in load(clean), load(other, encoding="cp1252"), load(pd.read_csv(clean)):
        assert [name.lower() for name in log.action_names] == ["a", "b"]
        assert log.actions.tolist() == [0, 1, 0] and log.rewards.tolist() == [-3, 20.5, 0]
        assert log.propensities.tolist() == [0.5, 0.25, 1] and log.features.shape == (3, 2)
    assert load(clean, drop=["x"]).features.shape == (3, 1)


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        *(("0.25", bad, {}, "line 3, column 'propensity'") for bad in ("0", "1.2", "", "-1", "x")),
        ("0.25", "1e-300", {}, "line 3.*too small"),
        ("20.5", "", {}, "line 3.*missing reward"),
        ("20.5", "1e200", {}, "line 3.*outside"),
        (",b,", ",,", {}, "line 3.*missing action"),
        ("", "", {"value_range": (0, 50)}, r"line 2.*outside \[0, 50\]"),
        ("", "", {"reward": "gain"}, "no column 'gain'"),
        ("", "", {"reward": "propensity"}, "their own column"),
        ("", "", {"propensity": None}, "exactly one of"),
        ("", "", {"label": "x"}, "unknown option"),
        *(
            ("", "", {"propensity": None, "fixed_propensities": fixed}, message)
            for fixed, message in (
                ({"a": 1}, "declared for b"),
                ({"a": 0.5, "b": 0.4}, "add up to 0.9"),
                ({"a": 1, "b": 0}, "'b' must be in"),
                ({"a": 0.5, "A": 0.5}, "twice"),
            )
        ),
    ],
)
def test_a_wrong_log_is_refused_by_row(tmp_path, old, new, options, message):
    (path := tmp_path / "log.csv").write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=message):
        load(path, **options)


def test_propensities_can_be_declared_or_estimated():
    frame = logged(6000)
    bare = frame.drop(columns="propensity").assign(x=np.sign(frame["x"]))
    log = load(bare, propensity=None, estimate_propensities=True)
    assert np.abs(log.propensities - frame["propensity"]).mean() < 0.04
    blind = load(bare.assign(x=np.arange(6000) % 7), propensity=None, estimate_propensities=True)
    assert "share of the rows" in blind.description and len(set(blind.propensities)) == 3
    fixed = load(bare, propensity=None, fixed_propensities={"Call": 0.2, "mail": 0.3, "none": 0.5})
    np.testing.assert_array_equal(fixed.propensities, np.array([0.2, 0.3, 0.5])[fixed.actions])


def test_a_run_is_written_as_a_log_with_its_truth(tmp_path):
    env, learner = environments.Needle(num_contexts=4, num_functions=4), learners.SquareCB()
    frame, truth = logs.record(env, learner, 3, 200)
    run = cbjax.simulate(env, learner, horizon=200, seeds=[3], trace=True)
    frame.to_csv(tmp_path / "log.csv", index=False)
    log, (actions, probs, losses) = load(tmp_path / "log.csv"), (rows[0] for rows in run.trace)
    np.testing.assert_array_equal(log.actions, actions)
    np.testing.assert_array_equal(log.rewards, 1 - losses)
    np.testing.assert_allclose(log.propensities, probs[np.arange(200), actions], rtol=1e-5)
    regret = (truth.max(axis=1) - (probs * truth).sum(axis=1)).sum()
    assert regret == pytest.approx(run.regret[0, -1], rel=1e-4) and log.features.shape == (200, 5)


@pytest.mark.slow
def test_loaded_data_keeps_its_names_and_units_and_an_adversary_has_no_truth():
    table = pd.DataFrame({"x": [0.5, 1.5, 4], "slow": [9, 9, 9], "quick": [2, 2, 2]})
    data = datasets.from_frame(table, losses=["slow", "quick"], value_range=(0, 16))
    frame, truth = logs.record(data, learners.Uniform(), horizon=30)
    assert dict(zip(frame["action"], frame["reward"], strict=True)) == {"slow": -9, "quick": -2}
    assert truth.mean().to_dict() == {"slow": -9, "quick": -2}
    adversary = environments.Adaptive(num_policies=2, num_contexts=2)
    assert logs.record(adversary, learners.Uniform(), horizon=5)[1] is None


def online(rounds, seeds):
    """Each seed's mean reward over fresh rows of the world of `logged`."""
    rng, values = np.random.default_rng(1), []
    for seed in range(seeds):
        x = rng.uniform(-1, 1, rounds)
        losses = 1.0 * (rng.random((rounds, 3)) >= means(x, 0.3))
        env = environments.LossTable(features=np.c_[x * 3**0.5, 1 + 0 * x], losses=losses)
        values.append(1 - cbjax.simulate(env, LINEAR, seeds=[seed], checkpoints=1).loss.item())
    return np.array(values)


def test_a_replayed_learner_earns_what_it_does_online():
    played = online(2000, 64)

    def errors_from_online(frames, rounds_within):
        found = [logs.replay(load(frame), LINEAR) for frame in frames]
        assert np.mean([each.effective_rows for each in found]) == pytest.approx(
            2000, rel=rounds_within
        )
        values = np.array([each.value for each in found])
        error = np.hypot(values.std(ddof=1) / 8**0.5, played.std() / 8)
        assert error < 0.005
        return abs(values.mean() - played.mean()) / error

    assert errors_from_online([logged(20_000, seed) for seed in range(8)], 0.02) < 3
    # The control matches the logged action without thinning, as under a uniform logger.
    # How many rows it keeps then depends on the actions that the learner comes to favour.
    unthinned = [logged(8000, seed).assign(propensity=1 / 3) for seed in range(8)]
    assert errors_from_online(unthinned, 0.1) > 3


def test_more_seeds_cannot_shrink_the_interval_below_the_error_of_the_log():
    log = load(logged(900, logger=(1 / 3,) * 3))
    few, many = (logs.replay(log, LINEAR, seeds=seeds) for seeds in (8, 200))
    assert few.high - few.low > many.high - many.low > 2 * 1.96 * log.rewards.std() / 900**0.5


@pytest.mark.slow
def test_the_interval_of_a_replay_covers_the_online_value():
    truth = online(200, 1000).mean()
    found = [logs.replay(load(logged(2000, seed)), LINEAR, seeds=8) for seed in range(400)]
    coverage = np.mean([each.low <= truth <= each.high for each in found])
    print(coverage)
    assert 0.91 <= coverage <= 0.99


def test_file_order_is_kept_and_a_learner_that_cannot_be_replayed_is_refused():
    class Broken(learners.Uniform):
        def act(self, state, t, context, key):
            return cbjax.Decision(jnp.where(t < 5, jnp.ones(3) / 3, jnp.nan))

    for order in ("file", "shuffled"):
        log = load(logged(500), order=order)
        kept = kept_rows(log, stepper_for(log, LINEAR), 0)
        assert (np.diff(kept) > 0).all() == (order == "file")
    for learner, message in (Broken(), "no distribution"), (learners.Supervised(), "every action"):
        with pytest.raises(InputError, match=message):
            logs.replay(log, learner)
