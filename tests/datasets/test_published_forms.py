"""The forms that published files take: each gives the right values, or is refused by name."""

import datetime
import io
import types
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.sparse
from scipy.stats import zscore

from cbjax import InputError
from cbjax.datasets import from_arrays, from_frame, limits, load

FILES = Path(__file__).parent / "files"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return read


def assert_holds(loaded, numbers, labels):
    """The features are the z-scores of these columns and an intercept, and no row is lost."""
    expected = np.c_[zscore(np.asarray(numbers, float)), np.ones(len(labels))]
    np.testing.assert_allclose(loaded.env.features, expected, atol=1e-5)
    assert [loaded.action_names[label] for label in loaded.env.labels] == list(map(str, labels))


# How pandas reads each file when told its form, and which columns are then the features and label.
@pytest.mark.parametrize(
    ("name", "told", "features", "label"),
    [
        ("case.arff", {"skiprows": 5}, [0, 1], 2),
        ("comment.arff", {"skiprows": 5}, [0, 1], 2),
        ("spaces.arff", {"skiprows": 5, "sep": " "}, [0, 1], 2),
        ("range.arff", {"skiprows": 4}, [0], 1),
        ("integer_fraction.arff", {"skiprows": 4}, [0], 1),
        ("comment_first.txt", {"skiprows": 2, "sep": "[ :]", "engine": "python"}, [2, 4], 0),
        ("empty_columns.csv", {"skiprows": 1}, [0, 1], 2),
        ("stray_note.csv", {"skiprows": 1}, [0, 1], 2),
        ("flag.csv", {"skiprows": 1}, [0, 1], 2),
        ("long_ids.csv", {"skiprows": 1}, [0], 1),
        ("row_names.csv", {"skiprows": 1}, [1], 2),
        ("short_header.tsv", {"skiprows": 1, "sep": "\t"}, [1, 2], 3),
        ("ticket_codes.csv", {"skiprows": 1}, [1], 2),
        ("whitespace.data", {"sep": r"\s+"}, [0, 1], 2),
    ],
)
def test_files_give_the_right_values(name, told, features, label):
    frame = pd.read_csv(FILES / name, header=None, **told)
    assert_holds(load(FILES / name), frame[features].fillna(0), frame[label])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vw_multiclass.vw", "Vowpal Wabbit.*as CSV"),
        ("vw_logged.vw", "Vowpal Wabbit.*as CSV"),
        ("multilabel.txt", "line 1 .*multi-label LIBSVM"),
        ("versions.csv", "'3.10' differs from the label '3.1'.*categorical"),
        ("two_headers.csv", r"line 2 is a second header \(id, limit"),
        ("cp1252.csv", "line 2 is not utf-8.*encoding"),
    ],
)
@pytest.mark.parametrize("suffix", [None, ".csv", ".txt"])
def test_files_are_refused_by_name_under_any_suffix(read, name, message, suffix):
    with pytest.raises(InputError, match=message):
        read((FILES / name).read_bytes(), f"data{suffix}" if suffix else name)


def test_the_cures_that_messages_name_work():
    assert load(FILES / "versions.csv", categorical="y").action_names == ("3.1", "3.10", "3.9")
    assert "town=Orléans" in load(FILES / "cp1252.csv", encoding="cp1252").feature_names


def test_quoted_line_breaks():
    loaded = load(FILES / "multiline.csv")
    assert len(loaded.env.labels) == 12
    assert "prompt=Hi, sort a, b\nThanks" in loaded.feature_names


def test_rewards_alone_and_as_true_or_false():
    alone = load(FILES / "rewards_only.csv", rewards=["arm1", "arm2", "arm3"])
    np.testing.assert_array_equal(alone.env.losses, 1 - pd.read_csv(FILES / "rewards_only.csv"))
    assert alone.env.features.tolist() == [[1]] * 30
    frame = pd.read_csv(FILES / "true_false.csv")
    for loaded in load(FILES / "true_false.csv", rewards="a,b"), from_frame(frame, rewards="a,b"):
        np.testing.assert_array_equal(loaded.env.losses, ~frame[["a", "b"]])


def test_free_text_is_dropped_and_said_to_be(read):
    rows = "".join(f'"Find x, if x + {i} is 9\nA. 1, 2",t{i % 2},TRUE,false\n' for i in range(9))
    loaded = read("prompt,topic,small,large\n" + rows, rewards=["small", "large"])
    assert loaded.feature_names == ("topic=t0", "topic=t1", "intercept")
    assert "free text" in loaded.description
    with pytest.raises(InputError, match=r"line 4, column 'large': 'maybe' is not a number"):
        content = "prompt,topic,small,large\n" + rows.replace("t1,TRUE,false", "t1,1,maybe")
        read(content, rewards=["small", "large"])


X = [[1.5, 20], [-2.25, 7], [0.5, 31], [4.75, 7], [3, 12]]
Y = ["a", "b", "a", "b", "b"]


def lines(form):
    return "".join(form.format(*X[i], Y[i], n=i + 1) + "\n" for i in range(5))


ARFF = "@relation r\n@attribute x real\n@attribute z integer\n@attribute y {a,b}\n@data\n"
FORMS = {
    "write.table": '"x" "z" "y"\n' + lines('"{n}" {} {} "{}"'),
    "write.table, named rows": '"x" "z" "y"\n' + lines('"Smith, Mr. {n}" {} {} "{}"'),
    "write.table, decimal commas": "x z y\n" + lines("{} {} {}").replace(".", ","),
    "write.csv": '"","x","z","y"\n' + lines('"{n}",{},{},"{}"'),
    "write.csv, years": '"","1990","2000","y"\n' + lines('"{n}",{},{},"{}"'),
    "savetxt": "# made by a script on some day\n# x z y\n" + lines("{} {} {}"),
    "aligned, then a tab": lines("{}    {}\t{}"),
    "doubled tabs": lines("{}\t{}\t{}").replace("\t7", "\t\t7"),
    "comma and space": lines("{}, {}, {}"),
    "a line of prose, no header": "|1x3 Cross validator\n" + lines("{}, {}, {}"),
    "comments with commas": "# one, two, three, four\n# five\nx,z,y\n" + lines("{},{},{}"),
    "title one cell short": "Sales, 2024\nx,z,y\n" + lines("{},{},{}"),
    "rows padded, header not": "x,z,y\n" + lines("{},{},{},,,"),
    "padded, no header": lines("{},{},{},,,,"),
    "padded, with a title": "Sales,,,,,,\n,,,,,,\n,x,z,y,,,\n" + lines(",{},{},{},,,"),
    "bars and spaces": "net x | z | y\n" + lines("{} | {} | {}"),
    "dos": lines("{},{},{}") + "\x1a",
    "arff under another name": "% about\n" + ARFF + lines("{},{},{}"),
    "arff, comments and tabs": ARFF + lines("{}\t{} , '{}' % it's row {n}"),
    "arff, sparse": ARFF + lines("{{0 {}, 1 {}, 2 {}}}").replace(", 2 a", ""),
    "keel": "@relation r\n@attribute y{a, b}\n@attribute x real[-3.0,5.0]\n"
    "@attribute z integer [1, 40]\n@inputs x, z\n@outputs y\n@data\n" + lines("{2}, {0}, {1}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_of_one_table(read, form):
    assert_holds(read(FORMS[form], "data.txt"), X, Y)


@pytest.mark.parametrize(
    "first", ["1.5,,,,a", ",,,,a", "?,2,NA,4,a", "#1,2,3,4,a", "1.5,0.2,3,4,rare"], ids=range(5)
)
def test_no_row_of_data_is_skipped(read, first):
    body = "".join(
        f"{'#' * ('#' in first)}{i % 3},{i}.5,{i % 4},7,{'ab'[i % 2]}\n" for i in range(8)
    )
    try:
        assert len(read(f"{first}\n{body}").env.labels) == 9
    except InputError as error:
        assert "rare" in first and "set header" in str(error)
        assert len(read(f"{first}\n{body}", header=False).env.labels) == 9


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2\n" + lines("{},{},{n},{}"), "line 1 has 2 cells"),
        ("x,z\n" + lines("{},{},{}"), "line 1 has 2 cells"),
        ("x,z\n" + lines("{2},{0},{1}"), "line 1 has 2 cells"),
        ("1.5,oops,a\n" + lines("{},{},{}"), "line 1, column '2': 'oops'"),
        ("x,z,y\n" + lines('{},{},"{}"').replace('7,"b"', '7,"b', 1), "line 3: .*quote"),
        ("x,z,y\n" + lines("{},{},{}") + '1,2,"a\n', "line 7: .*quote"),
        (lines('{{"x": {}, "z": {}, "y": "{}"}}'), "JSON"),
        (b"PK\x03\x04\x14\x00", "should end in .xlsx or .zip"),
        ("<!DOCTYPE html>\n<p>a, b</p>\n<p>c, d</p>\n", "web page"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS"),
        ("x\tz\ty\nc\tc\td\n\t\tclass\n" + lines("{}\t{}\t{}"), "Orange"),
        ("shared |user a\n0:1:0.5 |item b\n|item c\n", "Vowpal Wabbit"),
        (lines("{n} 1.0 'row|f x:{} z:{} |g {}"), "Vowpal Wabbit"),
        (ARFF.replace("integer", "relational"), "line 3: 'relational' attributes"),
        (ARFF + lines("{},{},{}").replace("31", "3l"), "line 8, column 'z': '3l' is not a number"),
        (ARFF + lines("{},{},{}") + "1,2,5%\n", "line 11 is not ARFF.*5%"),
    ],
    ids=range(16),
)
def test_what_would_be_misread_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([2**62 + 1, 2**62 + 2]),
        [10**30 + 1, 10**30 + 2],
        pd.Series(["9007199254740992", "9007199254740993"], dtype="category"),
        [0.3, 0.1 + 0.2],
        pd.Series(["x2", "x²"], dtype="category"),
        pd.Series(["hId", "hid"], dtype="category"),
    ],
    ids=range(6),
)
def test_distinct_labels_stay_distinct(labels):
    assert from_arrays([0.5, 2], labels).action_names == tuple(map(str, labels))


@pytest.mark.parametrize("pair", [("007", "7"), ("1e3", "1000"), ("0.5", "0.50"), ("x2", "x²")])
def test_labels_that_may_be_one_or_two_are_refused(read, pair):
    with pytest.raises(InputError, match=f"'{pair[1]}' differs from the label '{pair[0]}'"):
        from_arrays([0.5, 2, 3], [*pair, "5"])


def test_libsvm_labels_keep_their_digits(read):
    names = ("9007199254740992", "9007199254740993")
    assert read("{} 1:2\n{} 1:3\n".format(*names), "a.svm").action_names == names


@pytest.mark.parametrize(
    ("strays", "is_text"),
    [
        (["V45", "V57", "E878"], True),
        (["85123A", "84406B", "84029G"], True),
        (["5 kg", "6 kg", "7 kg"], False),
        (["n.a.", "unknown", "error"], False),
        (["<0.1", "<0.2", "<0.5"], False),
    ],
)
def test_codes_among_numbers_are_text_and_words_are_not(strays, is_text):
    cells = [*map(str, range(100, 140)), *strays] * 2
    if is_text:
        assert f"0={strays[0]}" in from_arrays(cells, [0, 1] * 43).feature_names
    else:
        with pytest.raises(InputError, match=r"row 40 .*not a plain number"):
            from_arrays(cells, [0, 1] * 43)


DAYS = [datetime.date(2024, 1, day) for day in (1, 2, 3, 10)]


def test_dates_that_are_not_the_time_are_numbers(read):
    frame = pd.DataFrame({"day": DAYS, "y": [*"abba"]})
    arff = "@relation r\n@attribute day date {}\n@attribute y {{a,b}}\n@data\n"
    rows = "".join(f"'{day:%d/%m/%Y} 00:00',{y}\n" for day, y in frame.to_numpy())
    for loaded in (
        from_frame(frame, time="none"),
        read(frame.to_parquet(), "a.parquet", time="none"),
        read(arff.format('"dd/MM/yyyy HH:mm"') + rows, "a.arff", time="none"),
        read(arff.format("") + frame.to_csv(index=False, header=False), "a.arff", time="none"),
    ):
        assert_holds(loaded, [1, 2, 3, 10], "abba")
    with pytest.raises(InputError, match=r"line 5, column 'day'.*not read as a date"):
        read(arff.format("yyyy-MM-dd") + rows, "a.arff")
    dates = pd.read_csv(FILES / "date.arff", skiprows=4, header=None, parse_dates=[0])
    assert_holds(load(FILES / "date.arff", time="none"), dates[0].astype(int), dates[1])


def test_binary_columns_are_named(read):
    content = pd.DataFrame(
        {"image": [b"\xff\xd8", b"\x89P"], "x": [0.5, 2], "y": [0, 1]}
    ).to_parquet()
    with pytest.raises(InputError, match=r"'image' holds binary data.*drop"):
        read(content, "a.parquet")
    assert_holds(read(content, "a.parquet", drop="image"), [0.5, 2], [0, 1])


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_workbooks(read, monkeypatch):
    rows = zip(DAYS, [1.5, None, 2.5, 5], [True, False, True, True], [7, 9, 9, 7], strict=True)
    sales = [["Sales in 2024"], [], ["day", "size", "member", "plan"], *rows]
    content = workbook(Sales=sales, Notes=[["About"]], Wrong=[*sales, [DAYS[0], "#REF!", True, 7]])
    for loaded in (
        read(content, "a.xlsx", time="none"),
        load(FILES / "old.xls", sheet="sales", time="none"),
    ):
        assert loaded.feature_names == ("day", "size", "member=True", "member=False", "intercept")
        expected = zscore([[1, 1.5], [2, 3], [3, 2.5], [10, 5]])
        np.testing.assert_allclose(loaded.env.features[:, :2], expected, atol=1e-5)
        assert (loaded.action_names, loaded.env.labels.tolist()) == (("7", "9"), [0, 1, 1, 0])
    for sheet, message in [
        ("Notes", "'Notes' has no table"),
        ("Wrong", "row 8, column 'size': '#REF!'"),
        ("Costs", "no sheet 'Costs'. Sheets: Sales, Notes, Wrong"),
    ]:
        with pytest.raises(InputError, match=message):
            read(content, "a.xlsx", sheet=sheet)
    with pytest.raises(InputError, match="only an Excel workbook"):
        load(FILES / "flag.csv", sheet="Sales")
    monkeypatch.setattr(limits, "MAX_WORKBOOK_CELLS", 12)
    with pytest.raises(InputError, match="limit of 12 cells"):
        read(content, "a.xlsx")


def test_sparse_openml_against_a_stand_in(monkeypatch):
    def fetch_openml(*, data_id, as_frame, parser):
        if as_frame is True:
            raise ValueError("Sparse ARFF datasets cannot be loaded with as_frame=True")
        return types.SimpleNamespace(
            frame=None,
            data=scipy.sparse.csr_matrix(np.c_[X, [0, 1, 2, 0, 0]]),
            target=np.array(Y, object),
            feature_names=["x", "z", "town"],
            target_names=["y"],
            categories={"town": ["Bonn", "Graz", "Metz"]},
        )

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    assert_holds(load(openml=1, drop="town"), X, Y)
    assert load(openml=1).feature_names[2:5] == ("town=Bonn", "town=Graz", "town=Metz")


def test_openml_when_its_quicker_parser_fails(monkeypatch):
    def fetch_openml(*, data_id, as_frame, parser="auto"):
        if parser != "liac-arff":
            raise TypeError("expected string or bytes-like object, got 'int'")
        return types.SimpleNamespace(frame=pd.DataFrame(X).assign(y=Y), target_names=["y"])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    assert_holds(load(openml=1), X, Y)


def test_openmls_other_targets_are_never_features(monkeypatch):
    frame = pd.DataFrame(X).assign(y=Y, z=Y)
    fetched = types.SimpleNamespace(frame=frame, target_names=["y", "z"])
    monkeypatch.setattr("sklearn.datasets.fetch_openml", lambda **_: fetched)
    assert_holds(load(openml=1, label="y"), X, Y)
    with pytest.raises(InputError, match="several targets"):
        load(openml=1)


def test_a_parquet_files_named_index_is_a_column(tmp_path):
    frame = pd.DataFrame({"age": [3, 9, 4, 4, 7], "x": [1.5, 0, 2, 1, 1], "y": Y})
    frame.set_index("age").to_parquet(tmp_path / "a.parquet")
    assert load(tmp_path / "a.parquet").feature_names[:2] == ("age", "x")


def test_merged_cells_hold_their_value_and_a_merged_title_is_a_title(tmp_path):
    import openpyxl

    book, rows = openpyxl.Workbook(), [[1, 5, "a"], [1, 7, "b"], [1, 2, "a"], [4, 3, "b"]]
    for row in [["Sales"], ["group", "x", "y"], *rows]:
        book.active.append(row)
    book.save(tmp_path / "plain.xlsx")
    for cells in "A1:C1", "A3:A5":
        book.active.merge_cells(cells)
    book.save(tmp_path / "merged.xlsx")
    plain, merged = (load(tmp_path / name).env for name in ("plain.xlsx", "merged.xlsx"))
    np.testing.assert_array_equal(merged.features, plain.features)


@pytest.mark.parametrize(
    "line",
    [
        "cat | furry small",
        "cat 2.0 first|size height:1.5 |look furry",
        "ca 185.1:0.65:0.01 | room a",
        "ccb shared |user age",
        "slates action 0 | shirt",
    ],
)
def test_vowpal_wabbits_other_labels_are_refused(line, tmp_path):
    (tmp_path / "a.txt").write_text(f"{line}\n" * 9)
    with pytest.raises(InputError, match="Vowpal Wabbit"):
        load(tmp_path / "a.txt")
