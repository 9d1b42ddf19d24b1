"""Tables with one row for each event and candidate, and the flags of `--data`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quick_compiles import quick_compiles  # noqa: F401
from sweep_commands import command

from cbjax import InputError, datasets, learners, policy, rollout, sweep
from cbjax.sweep import spec
from cbjax.sweep.comparison import comparison
from cbjax.testing import check_environment, replay

TRIPS = """trip,mode,took,price,income
b,car,0,30,1
a,car,1,10,5
b,air,1,50,1
c,bus,1,20,3
a,bus,0,20,5
b,bus,0,10,1
"""
NAMED = {"event": "trip", "action": "mode", "reward": "took"}


def load(folder, text=TRIPS, **options):
    (folder / "trips.csv").write_text(text)
    return datasets.load(folder / "trips.csv", **options)


def journeys(events=600):
    """The rich fly if they can, and all others take the cheapest."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"trip": np.repeat(range(events), 3), "mode": ["air", "bus", "car"] * events}
    )
    frame = frame.assign(price=rng.random(3 * events), rich=np.repeat(rng.random(events) < 0.5, 3))
    frame = frame[(frame["mode"] == "car") | (rng.random(3 * events) < 0.7)]
    worth = 2.0 * (frame.rich & (frame["mode"] == "air")) - frame.price
    return frame.assign(took=worth == worth.groupby(frame.trip).transform("max"))


def test_events_gather_their_rows_wherever_they_stand(tmp_path):
    loaded = load(tmp_path, order="file", **NAMED)
    assert loaded.action_names == ("air", "bus", "car") and loaded.env.default_horizon == 3
    assert "3 events in column 'trip', with 1 to 3 candidates" in loaded.description
    rounds = replay(loaded.env, 3).rounds
    available, phi = rounds.context.available, rounds.context.phi
    assert_array_equal(available, [[1, 1, 1], [0, 1, 1], [0, 1, 0]])
    assert_array_equal(rounds.losses[available], [0, 1, 1, 1, 0, 0])
    row, _ = loaded.preparation.transform({"price": 10, "income": 5})
    assert_allclose(phi[1, 2], [*row[0], 0, 0, 1, 0, 0, row[0, 1]])
    assert_array_equal(phi[1, 0], phi[1, 1])

    unnamed = replay(load(tmp_path, event="trip", loss="took", order="file").env, 3).rounds
    assert_array_equal(unnamed.context.available, [[1, 1, 1], [1, 1, 0], [1, 0, 0]])
    assert_array_equal(unnamed.losses[0], [0, 1, 0])


@pytest.mark.parametrize("action", ["mode", pytest.param(None, marks=pytest.mark.slow)])
def test_a_linear_learner_can_use_the_events_features(action):
    frame = journeys()
    env = datasets.from_frame(frame, event="trip", action=action, reward="took").env
    out, blind = (
        rollout(each, learners.LinUCB(), 0, checkpoints=1)
        for each in (env, env.replace(event_columns=()))
    )
    assert not out.failed and out.loss[-1] < 0.6 * blind.loss[-1]


def test_a_cost_is_charged_at_each_weight_from_one_reading(tmp_path):
    options = NAMED | {"cost": "price", "value_range": [0, 2], "order": "file"}
    loaded = load(tmp_path, cost_weight=0.1, **options)
    net = loaded.units.from_loss(replay(loaded.env, 1).rounds.losses[0])
    assert_allclose(net, [1 - 5, 0 - 1, 0 - 3], atol=1e-6)
    assert (loaded.rescaled().units.low, loaded.rescaled().units.high) == (-5, 0)

    table = {
        "seeds": 1,
        "env": {"kind": "dataset", "path": tmp_path / "trips.csv", **options},
        "learners": {"uniform": "uniform"},
        "over": {"env.cost_weight": [0, 0.1]},
    }
    assert len(spec.read(table).readings) == 1
    final = sweep.run(table).isel(seed=0, checkpoint=-1)
    assert_allclose(final.regret, [(2 / 3 + 1 / 2) / 2, (5 / 3 + 2 / 2) / 6], rtol=1e-5)
    charged = 2 * final.total_outcome_loss + 0.1 * (final.total_cost - 3 * 10)
    assert_allclose(3 * final.loss[1], charged[1] / 6, rtol=1e-5)
    table["env"], table["over"] = {"kind": "smoothed", "base": table["env"]}, {}
    assert spec.read(table).points[0].horizon == 3


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (
            "a,car,0,9,5",
            {},
            "line 8, column 'mode': 'car' is listed twice for the event 'a'.*line 3",
        ),
        ("d,,,,2", {}, "line 8, column 'trip': 'd' is an event with no candidate"),
        ("d,,,,2", {"action": None}, "line 8, column 'trip': 'd' is an event with no candidate"),
        ("a,,0,9,5", {}, "line 8, column 'mode': '' is a missing action"),
        (",car,0,9,5", {}, "line 8, column 'trip': '' names no event"),
        ("c,Car,0,9,5", {}, "line 8, column 'mode': 'Car' differs"),
        ("c,car,,9,5", {}, "line 8, column 'took': '' is missing"),
        ("c,car,2,9,5", {}, "line 8, column 'took': '2' is outside"),
        ("c,car,0,,5", {"cost": "price"}, "line 8, column 'price': '' is missing"),
        ("", {"event": None}, "name its event column"),
        ("", {"event": "tirp"}, "Did you mean 'trip'"),
        ("", {"reward": None}, "either reward or loss"),
        ("", {"label": "mode"}, "either reward or loss"),
        ("", {"cost": "took"}, "must differ"),
        ("", {"cost_weight": 2}, "name its column as cost"),
        ("", {"cost": "price", "cost_weight": -1}, "cost_weight must be a finite number ≥ 0"),
    ],
)
def test_bad_input_is_refused_by_its_row_or_key(tmp_path, row, options, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, TRIPS + row, **NAMED | options)


def test_thousands_of_candidates_are_read_and_too_many_refused():
    frame = pd.DataFrame({"visit": np.arange(9000) // 3000, "item": np.arange(9000) % 3000})
    frame = frame.assign(size=np.sin(frame["item"]), click=frame["item"] == 7)
    loaded = datasets.from_frame(frame, event="visit", action="item", reward="click")
    assert loaded.env.offers.shape == (3, 3000) and "known only by" in loaded.description
    assert datasets.from_frame(frame, label="item", categorical=["item"]).env.num_actions == 3000
    with pytest.raises(InputError, match="nothing to choose"):
        datasets.from_frame(frame[:50], event="item", reward="click")
    lopsided = pd.DataFrame({"visit": np.maximum(np.arange(30_000), 15_000), "click": 1})
    with pytest.raises(InputError, match="pass the limits"):
        datasets.from_frame(lopsided, event="visit", reward="click")


def test_no_policy_is_made_as_if_the_actions_were_fixed(tmp_path):
    with pytest.raises(InputError, match="offer candidates"):
        policy.train(load(tmp_path, **NAMED))


def test_the_flags_reach_every_learner():
    table = comparison("x.csv", delay=100, batch=1e3, forgetting=0.99)
    assert table["feedback"] == {"delay": 100, "batch": 1000}
    for name in "fourier", "squarecb", "fastcb", "linucb", "greedy":
        assert "forgetting=0.99" in repr(table["learners"][name])


@pytest.mark.slow
def test_the_command_compares_learners_on_candidates(tmp_path):
    frame = journeys()
    check_environment(datasets.from_frame(frame, cost="price", **NAMED).env)
    frame.to_csv(tmp_path / "trips.csv", index=False)
    flags = ["--data", tmp_path / "trips.csv", "--out", tmp_path, "--seeds", 1]
    flags += [word for key, name in NAMED.items() for word in (f"--{key}", name)]
    assert "feedback.delay must be" in command(*flags, "--delay", -1, status=2)
    command(*flags, "--delay", 5, "--batch", 10)
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("learner")
    assert not summary.failed.any() and summary.loss["linucb"] < 0.5 * summary.loss["uniform"]
    assert_allclose(summary.regret["uniform"], (1 - 1 / frame.groupby("trip").size()).sum(), 1e-5)
