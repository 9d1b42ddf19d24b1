"""Logs with forced rows, repeated users, drift or costs, on which plain estimates go wrong."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logged_rows import load, logged

from cbjax import InputError, learners, logs, policy
from cbjax.figures import coverage, simulated_logs
from cbjax.policy import memory

FILES = Path(__file__).parent / "files"
LINEAR = learners.recommended(linear=True)


def read(name, action, reward=None, propensity="p", **options):
    options |= {"propensity": propensity} if propensity else {"estimate_propensities": True}
    return logs.load(FILES / f"{name}.csv.gz", action=action, reward=reward, **options)


def judged(log, policies=None, names=("squarecb",)):
    found = logs.evaluate(log, policies, names, seeds=2)
    return found, found.ranking.set_index("policy"), " ".join(found.answer + found.warnings)


@pytest.mark.parametrize(
    ("given", "truths", "said"),
    [
        (("forced", "offer", "reward"), {"always mail": 8.77}, "In 245 of the 10,000 rows"),
        (
            ("age_band", "offer", "bought", None),
            {"always coupon": 0.247, "always nothing": 0.297},
            "trees",
        ),
        (
            ("ramp", "page", "bought", None),
            {"always new": 0.225, "always old": 0.275},
            "column 'time'",
        ),
        (("p_treated", "treated", "spend", "ps"), {}, "probability of the action 1 in every row"),
        (("users", "offer", "reward"), {}, "column 'user_id' (250 in all)"),
        (("duplicates", "arm", "click"), {"kernel": 0.5, "always A": 0.5}, "(600 in all)"),
        (("drift", "offer", "reward"), {}, "does not hold to its end"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_no_winner_is_named_where_there_is_none(given, truths, said):
    log = read(*given)
    found, table, text = judged(log, names=["kernel"] if "kernel" in truths else ["squarecb"])
    assert found.best is None and said in f"{text} {log.description}"
    for name, truth in truths.items():
        assert table["low"][name] < truth < table["high"][name]
        assert not table["standing"][name]


def test_a_cost_is_asked_about_and_then_minimised():
    with pytest.raises(InputError, match="named like a cost"):
        read("cost", "action", "cost", "probability")
    log = read("cost", "action", None, "probability", loss="cost")
    found, table, text = judged(log)
    assert found.best == "always 1" and "A lower value of 'cost'" in text
    assert table["low"].iloc[0] < 0.187 < table["high"].iloc[0] and table["gain"].iloc[0] > 0.25
    assert logs.train(log, LINEAR).probabilities({"plan": "a"})["1"].item() > 0.9
    assert (
        judged(read("cost", "action", "cost", "probability", more_is_better=True))[0].best
        == "always 3"
    )


def test_a_learned_win_names_the_columns_that_it_rests_on():
    assert "rests on clicked, which" in judged(read("leak", "mail", "bought"))[2]


def test_time_is_no_feature_so_a_policy_keeps_its_promise_a_month_later():
    log = read("timestamp", "offer", "bought")
    trained = logs.train(log)
    assert trained.preparation.columns == ("member",)
    found, table, _ = judged(read("timestamp_later", "offer", "bought"), {"mine": trained}, ())
    assert found.best == "mine" and table["low"]["mine"] < 0.29 < table["high"]["mine"]


def test_actions_match_by_value_and_an_id_is_known_by_its_name():
    trained = logs.train(read("rates12", "rate", "revenue", categorical=["rate"]), LINEAR)
    later = pd.read_csv(FILES / "rates8.csv.gz").astype({"rate": object})
    _, table, text = judged(read("rates8", "rate", "revenue"), {"mine": trained}, ())
    assert not table["standing"]["mine"].startswith("cannot") and "takes 4.0" not in text
    assert trained.learn(later[:2], [4, "4.00"], [0, 4]).rounds == trained.rounds + 2
    log = logs.load(
        FILES / "userid.csv.gz", action="variant", reward="stayed", fixed_propensities="uniform"
    )
    assert log.features.shape[1] == 1


def coarse(rows, seed):
    """Two contexts, so that every row of a fresh log equals some row of an old one."""
    return logged(rows, seed).assign(x=lambda frame: np.sign(frame["x"]))


def own_rows(trained, frame):
    log = load(frame)
    features = trained.preparation.transform(frame)[0]
    return trained._memory.recognised(features, log.actions, log.rewards, log.propensities)


@pytest.mark.parametrize("make", [logged, coarse])
def test_a_policy_knows_its_rows_among_others_in_any_order_and_from_any_batch(make, tmp_path):
    first, second, fresh = (make(2000, seed) for seed in range(3))
    trained = logs.train(load(first), LINEAR)
    trained.learn(second, second["action"], second["reward"]).save(tmp_path / "policy.zip")
    trained, both = policy.load(tmp_path / "policy.zip"), pd.concat([first, second, fresh[:300]])
    assert own_rows(trained, both).tolist() == [True] * 4000 + [False] * 300
    assert own_rows(trained, both.sample(frac=1, random_state=0)).sum() == 4000
    assert not own_rows(trained, fresh).any()
    _, table, text = judged(load(both), {"mine": trained}, ())
    assert "judged on the other 300" in text and table["effective_rows"]["mine"] < 300


def test_a_policy_knows_its_rows_after_an_export_that_rounds_and_rescales():
    frame = logged(2000)
    again = frame.assign(x=frame["x"].round(3), reward=100 * frame["reward"])
    assert own_rows(logs.train(load(frame), LINEAR), again).mean() > 0.99


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.random(4000), lambda rng: rng.permutation(4000) / 4000]
)
def test_a_log_that_was_assigned_by_the_commonest_seed_is_sound(draw):
    actions = 1 * (draw(rng := np.random.default_rng(0)) < 0.5)
    frame = pd.DataFrame({"action": actions, "reward": rng.normal(actions / 2), "propensity": 0.5})
    assert judged(load(frame), names=())[0].best == "always 1"


def test_a_fresh_log_of_the_same_customers_is_not_taken_for_its_own():
    rng, frame = np.random.default_rng(0), logged(3000, logger=(1 / 3,) * 3)
    again = frame.assign(action=rng.permutation(frame["action"]), reward=rng.integers(2, size=3000))
    assert not own_rows(logs.train(load(frame), LINEAR), again).any()


def test_past_its_limit_a_memory_leaves_out_what_it_may_have_forgotten(monkeypatch):
    monkeypatch.setattr(memory, "MOST_ROWS", 1000)
    first, fresh = logged(4000), logged(4000, seed=1)
    trained = logs.train(load(first), LINEAR)
    is_own = own_rows(trained, pd.concat([first, fresh]))
    assert len(trained._memory.keys) == 1000 and not own_rows(trained, fresh).any()
    assert is_own[:4000].all() and 0.2 < 1 - is_own[4000:].mean() < 0.3


@pytest.mark.slow
def test_a_gain_that_is_running_out_wins_nothing_and_a_sorted_file_has_no_time():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 20_000)
    actions = rng.integers(2, size=len(time))

    def log(gain):
        rewards = 1 * (rng.random(len(time)) < 0.3 + gain * actions)
        return pd.DataFrame({"action": actions, "reward": rewards, "propensity": 0.5})

    # The gain ends at exactly 0, so one log in 40 may seem to end above it.
    assert (
        sum(judged(load(log(0.3 - 0.3 * time)), names=())[0].best is None for _ in range(40)) >= 36
    )
    assert judged(load(log(0.3 - 0.15 * time)), names=())[0].best == "always 1"
    for column in "action", "reward":
        found, _, text = judged(load(log(0.1).sort_values(column)), names=())
        assert found.best == "always 1" and "the file is sorted" in text


@pytest.mark.slow
@pytest.mark.parametrize("kind", simulated_logs.KINDS)
def test_how_many_of_100_logs_name_a_winner(kind):
    named = [simulated_logs.verdict(kind, seed) for seed in range(100)]
    assert named.count("always 1") >= 70 if kind == "effect" else named.count(None) >= 93


@pytest.mark.slow
def test_intervals_hold_for_heavy_tails_where_the_normal_ones_do_not():
    made = [coverage.HARD_LOGS["lognormal, σ = 2"](seed) for seed in range(200)]
    normal = [logs.snips([1, 0, 0], *(frame[name] for name in frame)) for frame, _ in made]
    assert np.mean([each.low <= 0.4 <= each.high for each in normal]) < 0.85
    assert np.mean([coverage.covers(*each) for each in made]) >= 0.92
