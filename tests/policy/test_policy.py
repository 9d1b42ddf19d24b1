"""A trained policy: on new rows, going on learning, and through a file."""

import dataclasses
import json
import subprocess
import sys
import zipfile

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sweep_commands import environment

import cbjax
from cbjax import InputError, datasets, learners, oracles, policy
from cbjax.policy import storage
from cbjax.policy.stepping import shared
from cbjax.settings import stored

LEARNER = learners.SquareCB(gamma=3.0, gamma_exponent=0.5)


def customers(count, seed=0):
    rng = np.random.default_rng(seed)
    age, town = rng.normal(50, 10, count), rng.choice(["Bonn", "Metz"], count)
    plan = np.where(town == "Metz", "team", np.where(age > 50, "pro", "basic"))
    return pd.DataFrame({"age": age, "town": town, "plan": plan})


DATA, LATER = datasets.from_frame(customers(400)), customers(3000, seed=1)


@pytest.fixture(scope="module")
def trained():
    return policy.train(DATA, LEARNER, seed=2)


@pytest.fixture
def saved(trained, tmp_path):
    trained.save(path := tmp_path / "policy.zip")
    return path


def test_it_goes_on_from_the_run_as_ridge_regression_and_igw_would(trained):
    run = cbjax.simulate(DATA.env, LEARNER, seeds=[2], regrets=())
    np.testing.assert_array_equal(
        trained._learned.state.roots, run.state.learner.root.total[0].reshape(3, 4, 4)
    )
    rows = LATER[:200]
    drawn = trained.choose(rows, seed=0)
    rewards = 1 * (drawn["action"] == rows["plan"])
    after = trained.learn(rows, drawn["action"], rewards, drawn["propensity"])

    x, predictions = DATA.preparation.transform(rows)[0].astype(float), []
    for action, name in enumerate(trained.action_names):
        root = np.array(trained._learned.state.roots[action], float)
        gram, own = np.linalg.inv(root.T @ root), x[drawn["action"] == name]
        target = gram @ run.state.learner.theta.total[0, action]
        target += own.T @ (0.5 - rewards[drawn["action"] == name])
        predictions.append(np.clip(0.5 + x @ np.linalg.solve(gram + own.T @ own, target), 0, 1))
    gaps = np.transpose(predictions - np.min(predictions, 0))
    probs = 1 / (3 + 3 * 600**0.5 * gaps)
    probs += (gaps == 0) * ((1 - probs.sum(1)) / (gaps == 0).sum(1))[:, None]
    np.testing.assert_allclose(after.probabilities(rows), probs, atol=1e-3)
    assert (trained.rounds, after.rounds) == (400, 600)


def test_new_rows_are_prepared_as_the_fitted_ones_were(trained):
    older = LATER.query("age > 55 and town == 'Bonn'")  # Standardised afresh, half would be young.
    probs = trained.probabilities(older[["town", "age"]])
    assert (probs.idxmax(axis=1) == "pro").all() and probs.index.equals(older.index)
    assert list(probs) == ["basic", "pro", "team"] and len(trained.probabilities(older[:0])) == 0
    with pytest.raises(InputError, match="no column 'age'"):
        trained.probabilities({"town": "Bonn"})
    with pytest.warns(UserWarning, match="'town' has unseen values in 1 row.*Graz"):
        assert trained.probabilities({"town": "Graz", "age": 30}).sum().sum() == pytest.approx(1)


def test_choices_follow_the_probabilities(trained):
    rows = pd.DataFrame({"age": np.full(20_000, 50.5), "town": "Bonn"})
    drawn, probs = trained.choose(rows, seed=1), trained.probabilities(rows[:1]).iloc[0]
    np.testing.assert_allclose(
        drawn["action"].value_counts()[probs.index] / 20_000, probs, atol=0.01
    )
    np.testing.assert_array_equal(drawn["propensity"], probs[drawn["action"]])
    with pytest.raises(InputError, match="seed"):
        trained.choose(rows, seed=-1)


def test_another_process_gives_the_same_bits_on_any_subset(trained, saved, tmp_path):
    LATER.sample(700, random_state=0).to_csv(tmp_path / "rows.csv")
    code = (
        "import cbjax, pandas as pd; cbjax.tune_cpu(); p = cbjax.policy.load('policy.zip');"
        "rows = pd.read_csv('rows.csv', index_col=0, float_precision='round_trip');"
        "pd.concat([p.probabilities(rows), p.probabilities(rows[5:6])]).to_parquet('probs.pq')"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment(), check=True)
    theirs = pd.read_parquet(tmp_path / "probs.pq")
    np.testing.assert_array_equal(theirs, trained.probabilities(LATER).loc[theirs.index])


def test_saving_and_stopping_change_nothing_that_is_learned(trained, saved, tmp_path):
    rows = LATER[:50]
    trained.learn(rows, rows["plan"], np.ones(50)).save(whole := tmp_path / "whole.zip")
    parts = policy.load(saved).learn(rows[:49], rows["plan"][:49], [True] * 49)
    parts.save(saved)
    parts = policy.load(saved).learn(rows.iloc[49], rows["plan"][49], 1)
    np.testing.assert_array_equal(
        parts.probabilities(LATER), policy.load(whole).probabilities(LATER)
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (("prro", 1), "Did you mean 'pro'"),
        (("pro", np.nan), "missing"),
        (("pro", "much"), "must be numbers"),
        ((["pro", "pro"], 1), "1 row, but actions"),
        (("pro", 1, 0), "outside"),
    ],
)
def test_wrong_feedback_is_refused(trained, given, message):
    with pytest.raises(InputError, match=message):
        trained.learn(LATER[:1], *given)


def test_actions_that_pandas_read_as_booleans_are_known(trained):
    named = dataclasses.replace(trained, action_names=("FALSE", "true", "other"))
    found = named.learn(LATER[:2], [True, False], [1, 0]).probabilities(LATER[:9])
    expected = trained.learn(LATER[:2], ["pro", "basic"], [1, 0]).probabilities(LATER[:9])
    np.testing.assert_array_equal(found, expected)


def test_outcomes_beyond_the_trained_range_are_learned_whole(trained):
    rng, rows = np.random.default_rng(0), pd.DataFrame({"age": np.full(6000, 50.0), "town": "Bonn"})
    actions = rng.choice(["basic", "pro", "team"], 6000)
    outcomes = np.select(
        [actions == "pro", actions == "team"], [50.0 * (rng.random(6000) < 0.1), 3], 0.5
    )
    after = trained.learn(rows, actions, outcomes)
    assert after.probabilities(rows[:1]).idxmax(axis=1).item() == "pro" and after.units.high == 50

    def predicted(own):
        contexts = shared(own.preparation.transform(LATER[:50])[0], 3)
        return own.units.from_loss(own._stepper.decide(own._learned, contexts).predictions)

    # What it had learned means the same in the wider units, wherever that was not clipped.
    before, widened = predicted(trained), predicted(trained._widened(np.array([50.0])))
    np.testing.assert_allclose(widened.clip(0, 1), before, atol=1e-4)
    with pytest.warns(UserWarning, match="cannot rescale"):
        policy.train(DATA, learners.UCB1()).learn(LATER[:1], "pro", 7)


def test_single_rows_with_one_seed_explore_as_often_as_they_say(trained, saved):
    row = {"age": 50.5, "town": "Bonn"}
    drawn = [
        [own.choose(row, seed=0)["action"].item() for _ in range(count)]
        for own, count in ((policy.load(saved), 300), (policy.load(saved), 20))
    ]
    probs = trained.probabilities(row).iloc[0]
    shares = pd.Series(drawn[0]).value_counts(normalize=True).reindex(probs.index, fill_value=0)
    assert probs.max() < 0.9 and np.abs(shares - probs).max() < 0.08 and drawn[0][:20] == drawn[1]
    assert trained.choose(LATER[:99], seed=0).equals(trained.choose(LATER[:99], seed=0))


def test_thompson_sampling_logs_the_chance_of_each_action_over_its_draws():
    trained = policy.train(DATA, learners.Thompson(scale=2.0))
    row = {"age": 52, "town": "Bonn"}
    x, fit = DATA.preparation.transform(row)[0][0], trained._learned.state.ridge
    widths = np.linalg.norm(np.reshape(fit.root.total, (3, 4, 4)) @ x, axis=1)
    draws = fit.theta.total @ x + 2 * widths * np.random.default_rng(0).normal(size=(10**5, 3))
    expected = np.bincount(draws.argmin(1), minlength=3) / 10**5
    assert expected.max() < 0.8
    np.testing.assert_allclose(trained.probabilities(row).iloc[0], expected, atol=0.035)


@pytest.mark.parametrize(
    "available",
    [
        [["basic", "team"], ["pro"]],
        pd.DataFrame({"team": [1, 0], "basic": [1, 0], "pro": [0, 1]}),
        np.array([[True, False, True], [False, True, False]]),
    ],
)
def test_only_available_actions_are_taken(trained, available):
    rows = [{"age": 70, "town": "Bonn"}, {"age": 20, "town": "Bonn"}]
    probs = trained.probabilities(rows, available=available)
    assert (probs > 0).to_numpy().tolist() == [[True, False, True], [False, True, False]]
    np.testing.assert_allclose(probs.sum(axis=1), 1, rtol=1e-6)
    assert trained.choose(rows, available=available).iloc[1].tolist() == ["pro", 1]
    assert set(trained.choose(LATER[:200], available=["team"])["action"]) == {"team"}
    with pytest.raises(InputError, match=r"row 1 .* no available action"):
        trained.choose(rows, available=[["pro"], []])


def rewrite(path, change=lambda header: None, **entries):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    change(header := json.loads(contents["policy.json"]))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (contents | {"policy.json": json.dumps(header)} | entries).items():
            archive.writestr(name, data)


def oracle(**node):
    return lambda header: header["learner"]["settings"].update(oracle=node)


THETA = "state.theta.total"


@pytest.mark.parametrize(
    ("change", "entries", "message"),
    [
        (lambda header: header.update(version=3), {}, "format 3.*upgrade"),
        (lambda header: header.update(format="other"), {}, "no saved policy"),
        (lambda header: header.pop("units"), {}, "damaged"),
        (lambda header: header.update(rounds=-1), {}, "rounds must be"),
        (lambda header: header.update(actions=["a", "a", "b"]), {}, "different names"),
        (lambda header: header["actions"].append("more"), {}, "the learner needs"),
        (lambda header: header["arrays"].pop(THETA), {}, f"as {THETA}, and the file has nothing"),
        (lambda header: header["learner"]["settings"].update(gamma=-1), {}, "gamma must be"),
        (lambda header: header["learner"]["settings"].update(new=1), {}, "no setting 'new'"),
        (oracle(kind="this:s", settings={}), {}, "has no 'this:s'"),
        (oracle(plug_in="this:s", settings={}), {}, "never imports"),
        (oracle(kind="oracles.mlp", settings={"optimizer": "this:s"}), {}, "unknown optimizer"),
        (oracle(kind="oracles.fourier", settings={"num_features": 8192}), {}, "GiB"),
        (lambda header: None, {THETA: bytes(44)}, "damaged"),
        (lambda header: None, {THETA: bytes(2**22)}, "the limit is 48"),
        (lambda header: None, {THETA: np.full(12, np.nan, "<f4").tobytes()}, "NaN"),
        (lambda header: None, {"policy.json": "[" * 10**5}, "damaged"),
        (lambda header: None, {"policy.json": " " * 2**25}, "the limit is 16,777,216"),
    ],
)
def test_a_wrong_file_is_refused_and_imports_nothing(saved, change, entries, message):
    rewrite(saved, change, **entries)
    with pytest.raises(InputError, match=message):
        policy.load(saved)
    assert "this" not in sys.modules


def test_a_flipped_or_missing_byte_is_refused_or_changes_nothing(trained, saved):
    whole, expected, refused = saved.read_bytes(), trained.probabilities(LATER[:9]), 0
    for place in range(0, len(whole), 17):
        for data in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :],
        ):
            saved.write_bytes(data)
            try:
                assert policy.load(saved).probabilities(LATER[:9]).equals(expected)
            except InputError:
                refused += 1
    assert refused > 1.5 * len(whole) / 17


def test_only_a_policy_is_overwritten_and_a_huge_file_is_not_read(trained, saved, tmp_path):
    first = saved.read_bytes()
    policy.load(saved).save(saved)
    (notes := tmp_path / "notes.txt").write_text("mine")
    for path in notes, tmp_path, notes / "policy.zip":
        with pytest.raises(InputError, match=r"no saved policy|is a file"):
            trained.save(path)
    assert (notes.read_text(), saved.read_bytes()) == ("mine", first)
    with saved.open("r+b") as file:
        file.truncate(storage._FILE_BYTES + 1)
    with pytest.raises(InputError, match="at most"):
        policy.load(saved)
    saved.unlink()


class Tilted(cbjax.Rule):
    tilt: jnp.ndarray | np.ndarray = cbjax.setting()

    def __call__(self, predictions, gamma):
        return (weights := self.tilt * (2 - predictions)) / weights.sum()


def test_a_plug_in_is_passed_in_by_the_caller(trained, saved):
    def header_with(rule):
        return lambda header: header.update(learner=stored.to_json(LEARNER.replace(rule=rule)))

    rewrite(saved, header_with(Tilted(tilt=np.array([0.0, 1.0, 0.0]))))
    with pytest.raises(InputError, match=r"needs your class 'Tilted'.*plug_ins"):
        policy.load(saved)
    assert policy.load(saved, plug_ins=[Tilted]).probabilities(LATER[:1])["pro"][0] > 0.999
    with pytest.raises(InputError, match=r"OptaxOracle\.init_fn.*cannot hold"):
        stored.to_json(oracles.OptaxOracle(init_fn=len, apply_fn=len))
