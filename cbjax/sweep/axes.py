"""The axes of a sweep: `[over]`, `[[together]]` and a learner's own `over`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.core import Component, InputError
from cbjax.core.fields import is_real
from cbjax.settings.kinds import to_table, whole_number_settings
from cbjax.simulator.checks import whole_number

MAX_POINTS = 100_000
_COUNTS = "horizon", "feedback.delay", "feedback.batch"
_SPACINGS = {"geomspace": np.geomspace, "linspace": np.linspace}

Axis = dict[str, list[Any]]
"""Dotted paths that move together, each with its values."""


def crossed(table: Any, where: str, prefix: str = "") -> list[Axis]:
    """One axis for each path of the table. A number that repeats counts once."""
    return [
        {path: list(dict.fromkeys(values)) if all(map(is_real, values)) else values}
        for path, values in _paths(table, where, prefix)
    ]


def together(tables: Any) -> list[Axis]:
    """One axis for each table."""
    tables = tables if isinstance(tables, list) else [tables]
    axes = [dict(_paths(table, "together", "")) for table in tables]
    for axis in axes:
        if len({len(values) for values in axis.values()}) != 1:
            lengths = ", ".join(f"{path} has {len(values)}" for path, values in axis.items())
            raise InputError(f"together: each path needs as many values as the others; {lengths}")
    return axes


def length(axis: Axis) -> int:
    """The number of steps along an axis."""
    return len(next(iter(axis.values())))


def _paths(table: Any, where: str, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    if not isinstance(table, Mapping):
        raise InputError(f"{where} must be a table of paths and their values, got {table!r}")
    for name, value in table.items():
        keys = list(value) if isinstance(value, Mapping) else []
        if keys and not any(key.lower().endswith("space") for key in keys):
            # TOML reads an unquoted env.gap as a table inside a table.
            yield from _paths(value, where, f"{prefix}{name}.")
        else:
            yield prefix + name, _values(prefix + name, value)


def _values(path: str, value: Any) -> list[Any]:
    if isinstance(value, Mapping) and len(value) == 1 and value.keys() <= _SPACINGS.keys():
        return _spaced(path, *next(iter(value.items())))
    values = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(
            f"{path} must be a list of values, {{ geomspace = [first, last, count] }} or "
            f"{{ linspace = [first, last, count] }}, got {value!r}"
        )
    return [item.item() if isinstance(item, np.generic) else item for item in values]


def _spaced(path: str, spacing: str, arguments: Any) -> list[Any]:
    is_valid = isinstance(arguments, list | tuple) and len(arguments) == 3
    if not (is_valid and all(is_real(item) and np.isfinite(item) for item in arguments)):
        raise InputError(f"{path}: {spacing} takes [first, last, count], got {arguments!r}")
    first, last, count = arguments
    if spacing == "geomspace" and min(first, last) <= 0:
        raise InputError(f"{path}: geomspace needs positive ends, got {first} and {last}")
    count = whole_number(f"{path}: the count", count, 1, MAX_POINTS)
    values = _SPACINGS[spacing](first, last, count)
    is_whole = path in _COUNTS or path.rpartition(".")[2] in whole_number_settings()
    return [round(value) if is_whole else float(f"{value:.12g}") for value in values]


def label(value: Any) -> float | str:
    """A value as it appears in tables and figures."""
    if is_real(value):
        return value
    if isinstance(value, Component):
        table = to_table(value, changed=True) | {
            "kind": getattr(value, "kind", type(value).__name__)
        }
        value = {name: item for name, item in table.items() if np.ndim(item) == 0}
    if isinstance(value, Mapping):
        rest = ", ".join(f"{name}={label(item)}" for name, item in value.items() if name != "kind")
        return f"{value.get('kind', '')}({rest})" if rest else str(value.get("kind"))
    return value.as_posix() if isinstance(value, Path) else str(value)
