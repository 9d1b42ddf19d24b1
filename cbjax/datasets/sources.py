"""From a dataset's options to its table: a file, OpenML, or scikit-learn's own data."""

import contextlib
from collections.abc import Generator
from pathlib import Path

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.datasets.formats import read_file
from cbjax.datasets.options import READING, Builtin, Options
from cbjax.datasets.table import Layout, Table, as_frame
from cbjax.words.amounts import listing


@contextlib.contextmanager
def reading(options: Options, like: Layout | None = None) -> Generator[tuple[Table, str]]:
    """The source's table and name. Every refusal, in the caller's block too, starts with that name.

    With `like`, a file is read in that layout and not by the reading options.
    """
    # Checked here and not on construction, because a sweep's axis may supply the source.
    if [options.path, options.openml, options.builtin].count(None) != 2:
        raise InputError("a dataset needs exactly one of path, openml and builtin")
    source = str(options.builtin or options.path or f"OpenML dataset {options.openml}")
    try:
        if options.openml is not None:
            table = _read_openml(options.openml, options)
        elif options.builtin is not None:
            table = _read_builtin(options.builtin)
        else:
            layout = like or Layout(**{name: getattr(options, name) for name in READING})
            table = read_file(Path(str(options.path)).expanduser(), layout)
        if options.sheet is not None and table.line_word != "row":
            raise InputError("only an Excel workbook has sheets. Leave sheet out")
        yield table, source
    except InputError as error:
        raise InputError(f"{source}: {error}") from error.__cause__


def _read_openml(data_id: int, options: Options) -> Table:
    """A dataset from openml.org, which scikit-learn downloads once and keeps."""
    from sklearn.datasets import fetch_openml

    try:
        # With pandas 3 the quicker parser can fail, and then deletes the download.
        fetched = fetch_openml(data_id=data_id, as_frame="auto", parser="liac-arff")
    except (OSError, ValueError) as error:
        suspects = "the id and the network" if isinstance(error, OSError) else "the id"
        raise InputError(
            f"cannot fetch it: {error}. Check {suspects}, or download the file"
        ) from error
    frame, targets = fetched.frame, fetched.target_names
    if frame is None:  # Sparse data comes as a matrix, in which a category is its index.
        frame = as_frame(fetched.data, "the data").set_axis(fetched.feature_names, axis="columns")
        for name, levels in (getattr(fetched, "categories", None) or {}).items():
            if name in frame:
                frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), levels)
        for place, name in enumerate(targets):
            column = pd.Series(np.reshape(fetched.target, (len(frame), -1))[:, place])
            frame[name] = column if column.dtype.kind in "fiu" else column.astype("category")
    if len(targets) < 2:
        return Table(frame, label=targets[0] if targets else None)
    if options.label is None:
        if not (options.rewards or options.losses):
            raise InputError(f"it has several targets: {listing(targets)}. Set label, or rewards")
        return Table(frame)
    others = [name for name in targets if name.casefold() != str(options.label).casefold()]
    return Table(frame.drop(columns=others))  # As features, they could give the label away.


def _read_builtin(name: Builtin) -> Table:
    import sklearn.datasets

    return Table(getattr(sklearn.datasets, f"load_{name}")(as_frame=True).frame, label="target")
