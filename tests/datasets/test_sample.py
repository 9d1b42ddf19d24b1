"""Which rows of a file belong together, and when each happened."""

import numpy as np
import pandas as pd
import pytest

from cbjax import InputError, datasets, learners, logs, simulate

RNG, ROWS = np.random.default_rng(0), 600
FRAME = pd.DataFrame({"x": RNG.normal(size=ROWS), "label": RNG.integers(2, size=ROWS)})
WHEN = pd.Timestamp("2025-01-05") + pd.to_timedelta(RNG.permutation(ROWS) // 4, "D")


def read(frame, **options):
    return datasets.from_frame(frame, label="label", **options)


@pytest.mark.parametrize(
    "column",
    [
        WHEN,
        *map(WHEN.strftime, ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M", "%d.%m.%y", "%b %d, %Y"]),
        *map(WHEN.strftime, ["%d%b%y", "%d/%b/%Y:%H:%M:%S +0000"]),
        WHEN.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
        WHEN.strftime("%Y%m%d").astype(int),
        *(WHEN.as_unit(unit).astype(int) for unit in ("s", "ms")),
    ],
    ids=lambda column: str(column[0]),
)
def test_every_spelling_of_a_date_gives_the_same_times_and_no_feature(column):
    data = read(FRAME.assign(date=column))
    assert data.preparation.columns == ("x",) and data.sample.time == "column 'date'"
    np.testing.assert_allclose(data.sample.places, (pd.Series(WHEN).rank() - 1) / ROWS)


def test_a_duration_or_a_weekday_stays_a_feature_and_any_column_can_be_named():
    frame = FRAME.assign(time=RNG.exponential(size=ROWS), day=np.arange(ROWS) % 7)
    assert read(frame).preparation.columns == ("x", "time", "day")
    assert read(frame, time="time").preparation.columns == ("x", "day")
    assert read(frame.assign(day=np.arange(ROWS) // 20)).sample.time == "column 'day'"
    assert read(FRAME.assign(when=WHEN), time="none").sample.places is None
    with pytest.raises(InputError, match="neither dates nor numbers"):
        read(FRAME.assign(town="Bonn"), time="town")


@pytest.mark.parametrize(
    ("name", "count", "units"),
    [
        *((name, 50, 50) for name in ("user_id", "userid", "CustomerID", "user", "item id")),
        *(("paid", 50, ROWS), ("segment_id", 3, ROWS), ("user_id", 3, 3)),
    ],
)
def test_an_id_that_repeats_is_the_unit(name, count, units):
    frame = FRAME.assign(**{name: RNG.permutation(ROWS) % count})
    data = read(frame)
    assert data.sample.count == units and (name in data.preparation.columns) == (units == ROWS)
    assert read(frame, unit=name).sample.count == count
    assert read(frame, unit="none").sample.count == ROWS
    for part, other in zip(data.sample.stages(False), data.sample.stages(False)[1:], strict=False):
        assert not set(data.sample.units[part]) & set(data.sample.units[other])


def test_copies_are_one_unit_and_rows_that_are_equal_by_chance_are_not():
    assert read(pd.concat([FRAME, FRAME[:60]])).sample.count == ROWS
    coarse = pd.DataFrame(RNG.integers(3, size=(ROWS, 2))).assign(label=FRAME["label"])
    assert read(coarse).sample.count == ROWS
    assert read(pd.concat([coarse] * 3)).sample.count == ROWS


def test_a_log_shows_its_unit_by_the_action_that_it_keeps():
    def units(frame):
        return logs.load(frame, action="arm", reward="label", fixed_propensities="uniform")._sample

    shops = RNG.integers(40, size=ROWS)
    assert units(FRAME.assign(shop=shops, arm=RNG.integers(2, size=ROWS))).count == ROWS
    assert units(FRAME.assign(shop=shops, arm=shops % 2)).count == 40
    assert units(FRAME.assign(arm=np.arange(ROWS) // 10 % 2)).count == ROWS // 10


def test_amounts_are_numbers():
    frame = pd.DataFrame(
        {"price": ["$12.50", "$1,200.00", "($3.00)"], "share": ["83.3%", "0", "5 %"]}
    )
    plain = pd.DataFrame({"price": [12.5, 1200, -3], "share": [0.833, 0, 0.05]})
    one, other = (read(each.assign(label=[0, 1, 0])) for each in (frame, plain))
    np.testing.assert_allclose(one.env.features, other.env.features, rtol=1e-6)
    assert one.preparation.transform(plain)[0] == pytest.approx(other.env.features)
    with pytest.raises(InputError, match="not a plain number"):
        read(frame.assign(price=["$1", "€2", "$3"], label=[0, 1, 0]))


def test_a_number_far_outside_its_range_is_held_near_it():
    preparation = read(FRAME).preparation
    features, [note] = preparation.transform([{"x": 1e30}, {"x": FRAME["x"].max()}])
    assert features[0, 0] == pytest.approx(features[1, 0] + 1) and "in 1 row" in note


def test_learners_play_alike_whatever_range_is_declared():
    frame = FRAME.assign(a=1 * (FRAME["x"] > 0), b=1 * (FRAME["x"] < 0)).drop(columns="label")
    narrow, wide = (
        simulate(
            datasets.from_frame(frame, rewards=["a", "b"], value_range=(0, high)).env,
            learners.SquareCB(),
            seeds=8,
        )
        for high in (1, 100)
    )
    assert narrow.regret[:, -1].mean() < 30
    np.testing.assert_allclose(
        100 * wide.regret[:, -1].mean(), narrow.regret[:, -1].mean(), rtol=0.02
    )


@pytest.mark.parametrize("spelt", ["%b-%y", "%G-W%V", "%Y%m%d", "quarter"])
def test_coarse_dates_order_a_file_that_has_the_newest_first(spelt):
    days = pd.date_range("2023-03-01", periods=ROWS)[::-1]
    column = days.to_period("Q").astype(str) if spelt == "quarter" else days.strftime(spelt)
    places = read(FRAME.assign(sent=column, dob=WHEN)).sample.places
    assert (np.diff(places) <= 0).all() and places[0] > 0.8


def test_one_wild_number_does_not_swamp_its_column():
    loaded = read(FRAME.assign(x=FRAME["x"].where(FRAME.index != 6, 99999)))
    assert "x (99999 in row" in loaded.description
    assert loaded.env.features[:, 0].std() == pytest.approx(1, abs=0.05)
    assert np.corrcoef(loaded.env.features[7:, 0], FRAME["x"][7:])[0, 1] > 0.999
    assert loaded.env.features[7:, 0].std() > 0.9
