"""Which format a file has, by its suffix and its first lines, and so which reader it gets."""

import re
from pathlib import Path

from cbjax.core import InputError
from cbjax.datasets.binary import read_parquet, read_workbook
from cbjax.datasets.delimited import read_delimited
from cbjax.datasets.libsvm import read_libsvm
from cbjax.datasets.options import Format
from cbjax.datasets.table import Layout, Table
from cbjax.datasets.text import Text, uncompressed_name
from cbjax.datasets.weka import read_arff

SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".arff": "arff",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xls": "excel",
}
_OTHER_SUFFIX = re.compile(
    r"\.(ods|xlsb|numbers|(nd)?jsonl?|xml|html?|ya?ml|np[yz]|pkl|pickle|feather|arrow|orc|avro|h5|"
    r"hdf5|nc|mat|mtx|rds|rda(ta)?|dta|sav|sas7bdat|xpt|db|sqlite3?|tar|tgz|zst|7z|rar|z|pdf)"
)
_OTHER_BEGINNINGS = {
    "JSON": r'\s*(\[\s*)?\{\s*"|\s*\[\s*\[',
    "a web page or XML": r"(?i)\s*<(!doctype|html|table|\?xml)",
    "a Git LFS pointer, in place of the file itself": "version https://git-lfs",
    "Matrix Market": "%%MatrixMarket",
    "Orange's table, with three header lines": r".*\n.*\n\t*((class|meta|ignore)\t*)+\n",
}
_SAVE = "Save it as CSV, TSV or Parquet"
_VOWPAL_WABBIT = (
    "Vowpal Wabbit's format is not read. Write it as CSV, with a column for each feature and one "
    "for the label; a logged action:cost:probability takes three columns, of which the cost is "
    "the loss"
)
_VOWPAL_WABBIT_LINE = re.compile(
    r"((shared|[-+\d.:,e]+) +)+('?\w\S*)?\|.*\S"  # Numeric labels, and perhaps a tag.
    r"|\|\S* [^|]+"  # No label.
    r"|(ca|ccb|slates) [^|]*\|.*"
    r"|[^|\t]+\|\w* [^|]*\w:[-+.\d][^|]*(\|\w.*)?"  # Any label, and a feature with a value.
    r"|[^|\t]+ \|\w*( [^\s|]+){2,}"  # Any label, and features that are words.
)
_LIBSVM_LINE = re.compile(r"[-+.,\deE]+(\s+(qid|\d+):[-+.\w]+)+\s*(#.*)?")
_SAMPLE_LINES = 100


def read_file(path: Path, layout: Layout) -> Table:
    """A file's cells."""
    if not path.is_file():
        raise InputError("this is a folder: name a file in it" if path.is_dir() else "no such file")
    plain = uncompressed_name(path)
    suffix, is_compressed = plain.suffix.lower(), plain.name != path.name
    format = layout.format or SUFFIXES.get(suffix)
    if format is None and suffix == ".vw":
        raise InputError(_VOWPAL_WABBIT)
    if format is None and _OTHER_SUFFIX.fullmatch(suffix):
        raise InputError(f"{suffix} files are not read. {_SAVE}")
    if format in ("parquet", "excel"):
        if is_compressed:
            raise InputError(f"only text is read from a {path.suffix} file. Unpack it")
        return read_parquet(path) if format == "parquet" else read_workbook(path, layout)
    text = Text(path, layout.encoding)
    if not text.head:
        raise InputError("the file is empty")
    if format in (None, "csv") and not (layout.format or layout.separator):
        format = _format_of(text.head)
    readers = {"arff": read_arff, "libsvm": read_libsvm}
    return readers.get(format or "csv", read_delimited)(text, layout)


def _format_of(head: str) -> Format:
    """Lines of most formats can be split somewhere, so each would pass for some table."""
    for name, beginning in _OTHER_BEGINNINGS.items():
        if re.match(beginning, head):
            raise InputError(f"this is {name}, which is not read. {_SAVE}")
    lines = [line for line in map(str.strip, head.split("\n")) if line[:1] not in "#%"]
    if lines and lines[0].lower().startswith("@relation"):
        return "arff"
    sample = [line[:1000].rsplit(" ", len(line) > 1000)[0] for line in lines[:_SAMPLE_LINES]]
    is_wabbit = [bool(_VOWPAL_WABBIT_LINE.fullmatch(line)) for line in sample]
    if 2 * sum(is_wabbit) > len(sample) and is_wabbit[0]:  # A table's header would not match.
        raise InputError(f"{_VOWPAL_WABBIT}. If this is a table, set separator to '|'")
    several = [line for line in sample if not re.fullmatch(r"[-+.\d]+", line)]  # Not a lone label.
    is_libsvm = 2 * sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in several) > len(several)
    return "libsvm" if is_libsvm else "csv"
