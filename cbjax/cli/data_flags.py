"""The options of `load` as a command's flags, made from the declarations of `DatasetFile`."""

import argparse
import typing
from collections.abc import Iterable
from typing import Any, Literal

from cbjax.core.fields import Field, settings_of
from cbjax.datasets.options import Options

OPTIONS = tuple(name for name in settings_of(Options) if name != "path")
"""Every option but the file's path, which each command takes in its own way."""

_METAVARS = {"label": "COLUMN", "openml": "ID", "separator": "CHARACTER"}
_METAVARS |= dict.fromkeys(("event", "action", "reward", "loss", "cost", "unit", "time"), "COLUMN")
_SEPARATORS = {r"\t": "\t", "tab": "\t", "space": " "}
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def add_flags(parser: argparse.ArgumentParser, names: Iterable[str] = OPTIONS) -> None:
    """Add a flag for each of these options, such as `--value-range` for `value_range`."""
    group = parser.add_argument_group(
        "how to read the data", "Give several columns as `a b`, as `a,b`, or by repeating the flag."
    )
    for name in names:
        field = settings_of(Options)[name]
        spelling: dict[str, Any] = {"metavar": _METAVARS.get(name, "NAME")} | _spelling(field)
        group.add_argument(flag(name), help=field.doc.replace("%", "%%"), **spelling)


def options_from(arguments: argparse.Namespace, names: Iterable[str] = OPTIONS) -> dict[str, Any]:
    """The options whose flags were given. "a,b" is split later, when the columns are known."""
    given = {name: getattr(arguments, name, None) for name in names}
    return {name: value for name, value in given.items() if value is not None}


def flag(name: str) -> str:
    """How an option is typed."""
    return "--" + name.replace("_", "-")


def _spelling(field: Field) -> dict[str, Any]:
    kind = field.types[0]
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return {"choices": parts, "type": str.lower, "metavar": "|".join(parts)}
    if origin is tuple and parts[-1] is Ellipsis:
        return {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    if origin is tuple:
        return {"nargs": 2, "type": float, "metavar": ("LOW", "HIGH")}
    if kind is bool:
        return {"type": _truth, "metavar": "true|false"}
    if field.name == "separator":
        return {"type": lambda text: _SEPARATORS.get(text.lower(), text)}
    return {"type": kind} | ({"metavar": "NUMBER"} if kind is float else {})


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise argparse.ArgumentTypeError(f"expected true or false, got {text!r}")
    return _TRUTHS[text.lower()]
