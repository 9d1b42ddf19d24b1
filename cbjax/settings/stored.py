"""A component as a saved policy holds it. Its class is only ever looked up, and never imported."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cbjax.core import Component, InputError
from cbjax.core.fields import settings_of
from cbjax.settings.kinds import built_in, to_table

_PARTS = "cbjax.learners", "cbjax.oracles", "cbjax.rules"


def by_name(plug_ins: Iterable[type]) -> dict[str, type]:
    """The caller's classes by their names in a file."""
    classes = list(plug_ins) if isinstance(plug_ins, Iterable) else [plug_ins]
    if not all(isinstance(cls, type) and issubclass(cls, Component) for cls in classes):
        raise InputError("plug_ins must list classes: your own learner, oracle or rule")
    return {cls.__name__: cls for cls in classes}


def to_json(value: Any, where: str = "the learner") -> Any:
    """A component or one of its settings."""
    if isinstance(value, Component):
        table, kinds = to_table(value), {cls: kind for kind, cls in built_in().items()}
        cls, settings = table.pop("kind"), {}
        for name, item in table.items():
            field = settings_of(cls)[name]
            if not (callable(item) and item is field.default and field.is_static):
                settings[name] = to_json(item, f"{cls.__name__}.{name}")
        named = {"kind": kinds[cls]} if cls in kinds else {"plug_in": cls.__name__}
        return named | {"settings": settings}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"table": {key: to_json(item, where) for key, item in value.items()}}
    if type(value) in (tuple, list):
        return {type(value).__name__: [to_json(item, where) for item in value]}
    if isinstance(getattr(value, "dtype", None), np.dtype) and value.dtype.kind in "biuf":
        return {"array": value.tolist()} if value.ndim else value.item()
    if isinstance(value, str | int | float | None):
        return value
    raise InputError(
        f"{where} is {value!r}, which a file of data cannot hold. Make it the default of a "
        "subclass, and pass that class to load"
    )


def from_json(node: Any, plug_ins: dict[str, type]) -> Any:
    """What `to_json` was given."""
    if not isinstance(node, dict):
        return node
    if "array" in node:
        if (array := np.array(node["array"])).dtype.kind not in "biuf":
            raise InputError("an array among the settings must hold numbers")
        return array
    if "table" in node:
        return {key: from_json(item, plug_ins) for key, item in node["table"].items()}
    for sequence in (tuple, list):
        if sequence.__name__ in node:
            return sequence(from_json(item, plug_ins) for item in node[sequence.__name__])
    if "plug_in" in node and node["plug_in"] not in plug_ins:
        raise InputError(
            f"it needs your class {node['plug_in']!r:.80}, and a file never imports one. In "
            "Python, pass that class: policy.load(path, plug_ins=[...])"
        )
    cls = plug_ins[node["plug_in"]] if "plug_in" in node else built_in().get(node["kind"])
    if cls is None or not (node.get("plug_in") or cls.__module__.startswith(_PARTS)):
        raise InputError(f"this cbjax has no {node['kind']!r:.80}: upgrade it")
    if newer := node["settings"].keys() - settings_of(cls).keys():
        raise InputError(f"{cls.__name__} has no setting {min(newer)!r:.80} here: upgrade cbjax")
    return cls(**{name: from_json(item, plug_ins) for name, item in node["settings"].items()})
