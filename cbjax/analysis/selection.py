"""Which points of a sweep a claim is about, and what role each swept axis plays in it."""

import numbers
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbjax.analysis.points import groups, varying
from cbjax.analysis.rates import SYMBOLS, Rate
from cbjax.core.errors import InputError, unknown

RECORDS = {"L*": "optimal_total_loss", "R*": "optimal_total_reward"}


class Variable(NamedTuple):
    """An x of a claim."""

    text: str
    name: str
    is_swept: bool
    """Whether `name` is a swept path; otherwise it is a record."""
    is_log: bool


class Selection(NamedTuple):
    """A claim's points. One value of y is the min, over a level's tunings, of a tuning's max."""

    points: pd.DataFrame
    """The rows of the sweep's points that take part."""
    variables: list[Variable]
    along: list[str]
    """The paths whose values tell the levels apart."""
    worst_over: list[str]
    best_over: list[str]
    levels: list[list[np.ndarray]]
    """For each level and each tuning, positions in `points`."""
    rate: Rate | None
    sizes: Mapping[str, np.ndarray] | None = None
    """Each point's value of the names in the rate, except those that are recorded."""


def select(
    points: pd.DataFrame,
    recorded: set[str],
    learner: str,
    xs: list[str],
    worst_over: list[str],
    best_over: list[str],
    where: Mapping[str, list[Any]],
    rate: Rate | None,
    is_level: bool = False,
) -> Selection:
    """Arrange a learner's points, or refuse if an axis has no role or there is nothing to fit.

    A claim about a level needs no slope, and is about the worst case along every other axis.
    """
    points = points.drop(columns="learner")
    points = points.loc[:, (points.notna() & (points != "")).any()].drop_duplicates()
    for path in (*worst_over, *best_over, *where):
        if path not in points:
            raise unknown(f"swept path of {learner}", path, points.columns)
    for path, wanted in where.items():
        points = points[matches(points[path], wanted)]

    choices = [*worst_over, *best_over]
    if rate is not None:
        xs = xs or _moving_sizes(rate, points, choices)
        if not (xs or is_level):
            raise InputError(f"no size in the rate moves: sweep {' or '.join(rate.names) or 'one'}")
    variables = [_variable(x, points, recorded) for x in xs]
    along = [variable.name for variable in variables if variable.is_swept]
    if len({*along, *choices}) < len(along) + len(choices):
        raise InputError("a path can stand only once among x, worst_over and best_over")
    for _ in range(len(variables) - len(along)):
        # A recorded x moves along a remaining axis: take the path that tells most points apart.
        along += sorted(varying(points, along + choices), key=lambda p: -points[p].nunique())[:1]
    if (left := varying(points, along + choices)) and is_level:
        worst_over = [*worst_over, *left]
    elif left:
        raise InputError(
            f"the sweep also varies {' and '.join(left)}. Name each in worst_over or best_over, "
            "fix it with where, or list it in x for a joint fit"
        )
    numbered = points.reset_index(drop=True)
    levels = [
        [tuning.index.to_numpy() for tuning in groups(level, best_over)]
        for level in groups(numbered, along)
    ]
    if not variables:
        variables = [Variable("horizon", "horizon", True, False)]
        return Selection(points, variables, along, worst_over, best_over, levels, rate)
    if len(levels) <= len(variables):
        raise InputError(f"the sweep has too few values of {' and '.join(xs)} to fit a slope")
    if rate and rate.has_constant and (len(variables) > 1 or len(levels) < 3):
        raise InputError('a rate that starts with "a +" needs one x, with three values or more')
    swept = [variable.name for variable in variables if variable.is_swept]
    logs = np.log(points[swept].to_numpy(float))
    if swept and np.linalg.matrix_rank(logs - logs.mean(0), tol=1e-9) < len(swept):
        raise InputError(f"{' and '.join(swept)} move together, so no fit can tell them apart")
    return Selection(points, variables, along, worst_over, best_over, levels, rate)


def rate_sizes(
    rate: Rate, selection: Selection, settings: pd.DataFrame | None
) -> dict[str, np.ndarray]:
    """The value at each point of what a rate names, be it swept or set."""
    table, sizes = selection.points, {}
    if settings is not None:
        table = table.combine_first(settings.loc[table.index]).loc[table.index]
    for name in rate.names.keys() - RECORDS:
        paths = SYMBOLS.get(name, (name,))
        columns = (pd.to_numeric(table[path], errors="coerce") for path in paths if path in table)
        column = next((column for column in columns if column.notna().all()), None)
        if column is None:
            raise InputError(f"the formula has {name}, but the sweep gives {paths[0]} no number")
        sizes[name] = column.to_numpy(float)
    if not rate.names.keys() & RECORDS and not (rate(sizes) > 0).all():
        raise InputError("the rate must be positive at every point. Leave others out with where")
    return sizes


def _moving_sizes(rate: Rate, points: pd.DataFrame, choices: list[str]) -> list[str]:
    """The x of a rate: each of its sizes that moves apart from those before it, T first."""
    xs, along = [], []
    for name in sorted(rate.names, key=lambda name: name != "T"):
        path = next((path for path in SYMBOLS.get(name, (name,)) if path in points), None)
        if path is not None and path in varying(points, along + choices):
            along.append(path)
            xs.append(f"log({path})" if rate.names[name] and not rate.has_constant else path)
    if varying(points, along + choices):
        xs += [name for name in rate.names if name in RECORDS][:1]
    return xs


def _variable(text: str, points: pd.DataFrame, recorded: set[str]) -> Variable:
    logarithm = re.fullmatch(r"(?:log|ln)\((.+)\)", text)
    name = logarithm[1].strip() if logarithm else text
    if name not in points:
        records = sorted({*recorded, *RECORDS})
        if name not in records:
            raise unknown("x", name, [*points.columns, *records])
        return Variable(text, RECORDS.get(name, name), False, bool(logarithm))
    values, least = points[name], 1 if logarithm else 0
    if values.nunique() < 2:
        raise InputError(f"x is {text}, but {name} has one value: sweep it in [over]")
    if not pd.api.types.is_numeric_dtype(values) or not (values > least).all():
        raise InputError(
            f"a log-log fit against {text} needs every {name} to be a number above {least}. "
            "Leave the others out with where"
        )
    return Variable(text, name, True, bool(logarithm))


def matches(column: pd.Series, wanted: list[Any]) -> np.ndarray:
    """Which entries equal a wanted value. Numbers need only agree to four digits, as printed."""
    keep = np.zeros(len(column), bool)
    for value in wanted:
        if pd.api.types.is_numeric_dtype(column) and isinstance(value, numbers.Real):
            distance = np.abs(column.to_numpy(float) - float(value))
            hits = (distance == np.fmin.reduce(distance)) & (distance <= 5e-4 * abs(float(value)))
        else:
            hits = column.astype(str).str.lower().to_numpy() == str(value).lower()
        if not hits.any():
            raise unknown(f"value of {column.name}", value, map(str, column.dropna().unique()))
        keep |= hits
    if not keep.any():
        raise InputError(f"where keeps no value of {column.name}")
    return keep
