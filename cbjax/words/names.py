"""What people read in place of a path such as `learners.squarecb.gamma`, and of its values."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.words.amounts import number

Labels = Mapping[str, str]
"""A caller's own words for some names, paths and headings."""

_NAMES = {
    "horizon": "horizon T",
    "num_actions": "actions K",
    "env.num_actions": "actions K",
    "env.base.num_actions": "actions K",
    "env.num_functions": "class size N",
    "log(env.num_functions)": "ln N",
    "log(horizon)": "ln T",
    "env": "environment",
    "env.kind": "environment",
    "env.path": "file",
    "env.builtin": "dataset",
    "env.num_contexts": "contexts S",
    "env.dimension": "dimension d",
    "env.epsilon": "misspecification ε",
    "env.gap": "gap Δ",
    "gamma": "γ",
    "gamma_multiplier": "γ multiplier",
    "oracle_error": "oracle's squared error",
    "L*": "best loss L*",
    "R*": "best reward R*",
    "bound": "the theorem's bound",
}


def checked_labels(labels: Labels | None) -> Labels:
    """Empty if there are none."""
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not all(isinstance(v, str) for v in labels.values()):
        raise InputError('labels must map names to text, such as {"horizon": "rounds"}')
    return labels


def heading(path: str, labels: Labels | None = None) -> str:
    """A swept path or a record in words: the caller's, if they have any for it."""
    name = short_name(path)
    if labels and (path in labels or name in labels):
        return labels[path if path in labels else name]
    words = name.removeprefix("env.").removeprefix("feedback.").replace(".", " ")
    return _NAMES.get(name, words.replace("_", " "))


def value_texts(column: pd.Series) -> pd.Series:
    """A setting's values, to four digits or as many more as tell them apart. Missing is empty."""
    values = column.dropna().unique()
    for digits in range(4, 18):
        texts = {value: _text(value, digits) for value in values}
        if len(set(texts.values())) == len(texts):
            break
    return pd.Series([texts.get(value, "") for value in column], column.index, object)


def _text(value: Any, digits: int) -> str:
    if not isinstance(value, float | int | np.number) or isinstance(value, bool):
        return str(value)
    is_whole = 10 ** (digits - 1) <= abs(value) < 1e10
    return f"{value:,.0f}" if is_whole else f"{value:.{digits}g}"


def settings_text(
    points: pd.DataFrame, paths: Iterable[str], labels: Labels | None = None
) -> pd.Series:
    """Each point's values of these paths, such as "γ = 10, gap Δ = 0.1"."""
    columns = [(heading(path, labels), value_texts(points[path]).tolist()) for path in paths]
    texts = [
        ", ".join(f"{name} = {values[row]}" for name, values in columns if values[row])
        for row in range(len(points))
    ]
    return pd.Series(texts, points.index, object)


def is_learners(path: str) -> bool:
    """Whether a swept path is a learner's setting, as opposed to part of the task."""
    return path.startswith("learner")


def short_name(path: str) -> str:
    """A path without its leading "learners.NAME.", or a run's "learner."."""
    return path.split(".", 2)[-1] if path.startswith("learners.") else path.removeprefix("learner.")


def describe(point: pd.Series, paths: Iterable[str]) -> str:
    """A point's values of these paths, such as "gamma = 10, env.gap = 0.1"."""
    values = [(short_name(path), point[path]) for path in paths]
    return ", ".join(
        f"{name} = {value if isinstance(value, str) else number(value)}"
        for name, value in values
        if not pd.isna(value) and value != ""
    )


def name_parts(name: str) -> set[str]:
    """The words of a column's name, in lower case: "userID" and "user_id" both have user and id."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
