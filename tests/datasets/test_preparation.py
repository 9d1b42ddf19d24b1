"""New rows get exactly the features that they would have had among the fitted rows."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from cbjax import InputError
from cbjax.datasets import Preparation, Units, from_arrays, from_frame, load

FILES = Path(__file__).parent / "files"
ROWS = 240
RANDOM = np.random.default_rng(0)
# Each column is one that a few rows, read alone, would get wrong.
FRAME = pd.DataFrame(
    {
        "size": np.where(RANDOM.random(ROWS) < 0.3, np.nan, RANDOM.normal(5, 2, ROWS).round(3)),
        "doors": RANDOM.choice(["2", "4", "5more", None], ROWS),
        "colour": RANDOM.choice(["red", "RED", "blue", "NA"], ROWS),
        "zip": RANDOM.choice(["02134", "10001"], ROWS),
        "town": [f"t{i % 120}" for i in range(ROWS)],
        "flag": RANDOM.choice([1, np.nan], ROWS),
        "member": RANDOM.random(ROWS) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 9, ROWS), "D"),
        "user_id": RANDOM.permutation(ROWS),
        "y": RANDOM.choice(["a", "b"], ROWS),
    }
)
SUBSETS = [[0], [1], [2], [119], [7, 3], list(range(ROWS))]


@pytest.fixture(scope="module")
def loaded():
    return from_frame(FRAME, categorical=["zip"], time="none")


def stored(preparation):
    values = preparation.to_json()
    assert json.loads(json.dumps(values, allow_nan=False)) == values
    restored = Preparation.from_json(json.loads(json.dumps(values)))
    assert restored == preparation and hash(restored) == hash(preparation)
    return restored


def assert_same(loaded, rows, subset, **options):
    features, _ = stored(loaded.preparation).transform(rows, **options)
    np.testing.assert_array_equal(features, loaded.env.features[subset], strict=True)


@pytest.mark.parametrize("subset", SUBSETS, ids=range(6))
def test_frames_in_any_column_order_with_extra_columns(loaded, subset):
    rows = FRAME.iloc[subset, ::-1].drop(columns=["y", "user_id"]).assign(extra=[[1]] * len(subset))
    assert_same(loaded, rows, subset)
    # pandas gives the codes other types, and the dates none.
    assert_same(loaded, pd.read_csv(io.StringIO(rows.to_csv())), subset)


def test_one_row_and_none(loaded):
    assert_same(loaded, FRAME.iloc[4], [4])
    assert_same(loaded, FRAME.iloc[4].to_dict(), [4])
    assert_same(loaded, FRAME[:0], [])


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "european.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "nameless.csv": lambda frame, path: frame.to_csv(path, index=False, header=False),
    "r.txt": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False, na_rep="NA"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_files_of_a_few_rows(tmp_path, name):
    WRITERS[name](FRAME, path := tmp_path / name)
    loaded = load(path, categorical="4" if "nameless" in name else "zip")
    for subset in SUBSETS[2:5]:
        WRITERS[name](FRAME.iloc[subset, :-1], path)
        assert_same(loaded, path, subset)


@pytest.mark.parametrize(
    ("name", "head"),
    [("stray_note.csv", 1), ("short_header.tsv", 1), ("whitespace.data", 0), ("date.arff", 4)],
)
def test_one_line_of_a_published_file(tmp_path, name, head):
    lines = (FILES / name).read_text().splitlines(keepends=True)
    (tmp_path / name).write_text("".join([*lines[:head], lines[head + 5]]))
    assert_same(load(FILES / name), tmp_path / name, [5])


def test_a_single_column_and_other_options(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("größe;y\n1,5;a\n2,125;b\n7;a\n".encode("cp1252"))
    loaded = load(path, encoding="cp1252")
    path.write_bytes("größe\n2,125\n".encode("cp1252"))
    assert_same(loaded, path, [1])
    path.write_text("y,größe\nb,2.125\n", encoding="utf-8")
    assert_same(loaded, path, [1], encoding="utf-8", decimal=".")


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_rows_that_lack_the_first_and_last_index(tmp_path, first):
    lines = [f"0 {first}:2 {first + 2}:1\n", f"1 {first + 1}:3\n", f"1 {first + 2}:5\n"]
    (path := tmp_path / "a.svm").write_text("".join(lines))
    loaded = load(path)
    path.write_text(lines[1])
    assert_same(loaded, path, [1])
    assert_same(loaded, [[0, 3, 0]], [1])


def test_arrays():
    features = np.c_[RANDOM.normal(size=6), np.ones(6), RANDOM.normal(size=6)]
    loaded = from_arrays(features, [0, 1] * 3)
    for rows in features[[2]], features[2], scipy.sparse.csr_array(features[[2]]):
        assert_same(loaded, rows, [2])
    assert_same(from_arrays(features[:, 0], [0, 1] * 3), features[:2, 0], [0, 1])
    with pytest.raises(InputError, match="4 columns with no names, and 3 are needed"):
        loaded.preparation.transform(np.ones((2, 4)))


def test_nameless_columns_do_not_shift(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,1.5,20\nb,2.5,7\na,0.5,9\nb,4,7\n")
    loaded = load(path, label=1, header=False)
    frame = pd.read_csv(path, header=None)
    for rows in frame[1:2], frame.iloc[1:2, ::-1], [2.5, 7]:
        assert_same(loaded, rows, [1])


def test_what_is_new_is_handled_and_reported(loaded):
    rows = FRAME[:3].assign(colour=["green", "Blue", "green"], town="t0", member=[True, None, True])
    features, notes = loaded.preparation.transform(rows)
    named = pd.DataFrame(features, columns=loaded.feature_names)
    assert named.filter(like="colour").sum(axis="columns").tolist() == [0, 1, 0]
    assert notes == [
        "column 'colour' has unseen values in 2 rows, read as missing: green",
        "column 'member' is missing in 1 row, and never was when fitted",
    ]
    assert loaded.preparation.transform(FRAME[:50])[1] == []
    features, [note] = loaded.preparation.transform(FRAME[:1].assign(town="Bonn"))
    assert features[0, loaded.feature_names.index("town=(other)")] == 1 and "Bonn" in note


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.drop(columns="doors"), "no column 'doors'"),
        (FRAME[:2].assign(size=["1", "big"]), "row 1 .*'size': 'big' is not a number"),
        (FRAME[:1].assign(day="01/02/2024"), "'day'.* is not a date"),
        (FRAME.to_numpy(), "give a DataFrame"),
    ],
    ids=range(4),
)
def test_wrong_rows_are_refused(loaded, rows, message):
    with pytest.raises(InputError, match=message):
        loaded.preparation.transform(rows)


def test_letter_case_of_names():
    frame = pd.DataFrame({"t": [0.5, 2], "T": [9, 4], "size": [1, 3], "y": [0, 1]})
    loaded = from_frame(frame)
    assert_same(loaded, frame.rename(columns={"size": "SIZE"}), [0, 1])
    with pytest.raises(InputError, match="no column 'T'"):
        loaded.preparation.transform(frame.drop(columns="T"))


def test_the_stored_form_still_opens_and_a_damaged_one_does_not():
    values = json.loads((FILES / "preparation-1.json").read_text())
    features, _ = Preparation.from_json(values).transform({"size": 4, "colour": "Blue"})
    assert features.tolist() == [[3, 0, 1, 1]]  # The sizes 0 and 2 have mean 1 and deviation 1.
    size, colour = values["columns"]
    for damaged in (
        [],
        values | {"version": 2},
        values | {"columns": [size | {"deviation": 0}]},
        values | {"columns": [size | {"mean": "1"}]},
        values | {"columns": [colour | {"levels": 7}]},
        values | {"layout": {"separator": ";;"}},
    ):
        with pytest.raises(InputError, match="cannot read the preparation"):
            Preparation.from_json(damaged)


def test_losses_map_back_to_the_users_units(loaded):
    values = np.array([[-5, 20], [0, 7.5]])
    for kind in "losses", "rewards":
        table = from_arrays([0.5, 2], **{kind: values}, value_range=(-5, 20))
        assert table.units == Units(kind, -5, 20)
        np.testing.assert_allclose(table.units.from_loss(table.env.losses), values, atol=1e-5)
    assert (loaded.units.kind, loaded.units.from_loss(0.25)) == ("labels", 0.75)


@pytest.mark.parametrize("kind", ["rewards", "losses"])
def test_rescaled_data_does_not_depend_on_the_declared_range(kind):
    frame = pd.DataFrame({"x": [1.0, 2.5, 4.0], "a": [2, 2.5, 4], "b": [3, 2, 2]})
    tight, loose = (
        from_frame(frame, **{kind: ["a", "b"]}, value_range=ends) for ends in ((2, 4), (-5, 1e12))
    )
    assert tight.rescaled() is tight and loose.units.high == 1e12
    assert loose.rescaled().units == tight.units
    np.testing.assert_array_equal(loose.rescaled().env.losses, tight.env.losses)
