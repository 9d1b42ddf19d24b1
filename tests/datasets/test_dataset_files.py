"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import types
import urllib.error
import zipfile

import numpy as np
import pandas as pd
import pytest

from cbjax import InputError
from cbjax.datasets import DatasetFile, limits, load

CLEAN = """\
size,colour,price,kind
1.5,red,1200.5,b
2.25,blue,300,a
,red,4500,b
0.5,green,80.25,a
3,blue,2000,c
1,red,15,c
"""
SIZE = np.array([1.5, 2.25, 1.65, 0.5, 3, 1])  # The gap holds the mean of the rest.
PRICE = np.array([1200.5, 300, 4500, 80.25, 2000, 15])
FEATURES = np.c_[
    (SIZE - SIZE.mean()) / SIZE.std(),
    np.eye(3)[[0, 1, 0, 2, 1, 0]],
    (PRICE - PRICE.mean()) / PRICE.std(),
    np.ones(6),
]
HEADER, BODY = CLEAN.split("\n", 1)
ARFF = f"""\
% A comment
@RELATION things
@attribute size numeric
@Attribute colour\t{{blue, green, red}}
@attribute price real
@attribute kind {{a,b,c}}

@data
{BODY.replace(",red,4500", "?, red, 4500")}"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return read


def assert_clean(loaded):
    np.testing.assert_allclose(loaded.env.features, FEATURES, atol=1e-6)
    assert loaded.env.labels.tolist() == [1, 0, 1, 0, 2, 2]


def zipped(*names):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return stream.getvalue()


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped by points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "grouped by commas": CLEAN.replace("4500", '"4,500"'),
    "grouped by a hard space": CLEAN.replace("4500", "4\xa0500"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("b\n", "b\n\n,,,\n  \n"),
    "title": "Things in 2024\n\n" + CLEAN,
    "padded title": "Things,,,\n,,,\n" + CLEAN,
    "title with a comma": "Things, 2024\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("red", "Red", 1).replace("kind", "KIND"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "one trailing separator": CLEAN.replace("300,a", "300,a,"),
    "quotes": CLEAN.replace("red", '"red, dark"'),
    "two-line cell": CLEAN.replace("green", '"pale\ngreen"'),
    "na": CLEAN.replace("\n,red", "\nN/A,red"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "no header": BODY,
    "numbers as names": "0,1,2,3\n" + BODY,
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_result(read, variant):
    assert_clean(read(SAME[variant]))


REFUSED = {
    "short row": (CLEAN.replace("0.5,green", "green"), "line 5 has 3 cells and most rows have 4"),
    "long row": (CLEAN.replace("4500", "4,500"), "line 4 has 5 cells"),
    "stray word": (CLEAN.replace("300", "n.a."), "line 3, column 'price': 'n.a.' is not a plain"),
    "after blank rows": ("\n\n" + CLEAN.replace("300", "inf"), "line 5, .*not finite"),
    "overflow": (CLEAN.replace("300", "1e999"), "line 3, .*not finite"),
    "currency": ("x,y\n$1,a\n€2,b\n$3,a\n", r"line 2, column 'x': '\$1' is not a plain"),
    "two marks": (CLEAN.replace("2.25", '"2,25"'), "line 3, column 'size'.*decimal mark"),
    "ambiguous": ("x;y\n7;a\n1,234;b\n5;a\n", "line 3, .*decimal comma or a thousands"),
    "same names": (CLEAN.replace("price", "size"), "2 columns are named 'size'"),
    "header twice": (CLEAN + CLEAN, "line 8 repeats the header"),
    "open quote": (CLEAN.replace("green", '"green'), "line 5: .*quote"),
    "totals": (CLEAN + "8.25,,8095.75,\n", "line 8, column 'kind'.*missing label"),
    "empty": (" \n", "empty"),
    "header only": (HEADER, "0 rows"),
    "one column": ("x\n1\n2\n", "two columns"),
    "cp1252": (CLEAN.replace("green", "grün").encode("cp1252"), "line 5 is not utf-8"),
    "utf-16": (CLEAN.encode("utf-16"), "set encoding"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_what_cannot_be_read_is_named(read, variant):
    content, message = REFUSED[variant]
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        read(content)


def test_options_settle_what_the_file_cannot(read):
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(read(CLEAN.replace("\n,", "\n?,").replace(",", "  "), separator=" "))
    assert read(BODY, header=True).env.labels.size == 5
    ambiguous = "x;y\n7;a\n1,234;b\n5;a\n"
    assert read(ambiguous, decimal=",").env.features[:, 0].argmin() == 1
    assert read(ambiguous, decimal=".").env.features[:, 0].argmax() == 1


@pytest.mark.parametrize("body", ["x,u,a\nz,v,b\nx,v,b\nz,u,a\n", "1,5,0\n2,7,1\n4,3,1\n9,4,0\n"])
def test_no_row_is_lost_as_a_header(read, body):
    loaded = read(body)
    assert loaded.env.labels.tolist() == [0, 1, 1, 0]
    assert "no header" in loaded.description
    assert read("p,q,r\n" + body).env.labels.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.csv.gz", gzip.compress(CLEAN.encode())),
        ("DATA.TSV.BZ2", bz2.compress(SAME["tabs"].encode())),
        ("data.xz", lzma.compress(CLEAN.encode())),
        ("data.zip", zipped("data.csv")),
        ("data.arff", ARFF),
        ("data.parquet", pd.read_csv(io.StringIO(CLEAN)).to_parquet()),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_format_gives_the_same(read, name, content):
    assert_clean(read(content, name))


@pytest.mark.parametrize("name", ["data.libsvm", "a9a"])
def test_libsvm(read, name):
    loaded = read("+1 1:2 3:1 \n-1 3:-1\n# A comment\n+1 1:2 3:1\n-1 3:-1\n", name)
    assert loaded.env.features.tolist() == [[1, 1, 1], [-1, -1, 1]] * 2
    assert (loaded.action_names, loaded.env.labels.tolist()) == (("-1", "1"), [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.arff", ARFF.replace("300,a", "300,a,7"), "line 10 is not ARFF"),
        ("a.arff", ARFF.replace("0.5,green", "0.5,pink"), "line 12 .*pink"),
        ("a.arff", ARFF.replace("300,a", "300,?"), "line 10, column 'kind'.*missing label"),
        ("a.arff", CLEAN, "not ARFF"),
        ("a.libsvm", "1 1:2\n0 1:x\n1 1:3\n", "line 2 is not LIBSVM"),
        ("a.libsvm", "1 1:2\n0 2000000000:1\n", "2,000,000,000 columns"),
        ("a.parquet", CLEAN, "as Parquet"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "is whole"),
        ("a.zip", zipped("a.csv", "b.csv"), "2 files"),
        ("a.xlsx", "", "Excel workbook.*Save it as CSV"),
    ],
    ids=range(10),
)
def test_broken_files(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_size_limits_hold_after_decompression(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="passes the limit"):
        read(gzip.compress(CLEAN.encode() * 100), "data.csv.gz")
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    for name, content in [("a.csv", CLEAN), ("a.arff", ARFF)]:
        with pytest.raises(InputError, match="limit of 10 cells"):
            read(content, name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"path": "a.csv", "openml": 6}, "exactly one of"),
        ({"path": "absent.csv"}, "absent.csv: no such file"),
        ({"path": "."}, "folder"),
        ({"path": "a.csv", "lable": "y"}, "Did you mean 'label'"),
        ({"path": "a.csv", "separator": ";;"}, "one character"),
        ({"builtin": "mnist"}, "'digits'"),
    ],
)
def test_wrong_sources(options, message):
    with pytest.raises(InputError, match=message):
        load(**options)


def test_openml_against_a_stand_in(monkeypatch):
    def fetch_openml(*, data_id, as_frame, parser):
        if data_id != 6:
            raise urllib.error.URLError("no route")
        frame = pd.read_csv(io.StringIO(CLEAN), dtype={"kind": "category"})
        return types.SimpleNamespace(frame=frame.iloc[:, [3, 0, 1, 2]], target_names=["kind"])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    assert_clean(DatasetFile(openml=6).load())
    with pytest.raises(InputError, match=r"OpenML dataset 7: cannot fetch it.*no route"):
        DatasetFile(openml=7).load()
