"""The sweep file of one learner on one instance, written for people to read."""

import inspect
import json
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.core import Component, Environment, Learner
from cbjax.core.fields import settings_of
from cbjax.learners.pairing import innermost
from cbjax.settings.kinds import built_in, to_table
from cbjax.simulator.feedback import feedback_of


def sweep_file(
    env: Environment, name: str, learner: Learner, folder: Path, notes: list[str], **keys: Any
) -> str:
    """The text of a file to be kept in `folder`. `keys` are those above the first heading."""
    if feedback := feedback_of(learner):
        learner, keys["feedback"] = innermost(learner), feedback
    if (home := next(_homes((env, learner)), None)) is not None:
        is_within = folder.resolve().is_relative_to(home)  # Then they can move together.
        keys["imports"] = Path(
            os.path.relpath(home, folder.resolve()) if is_within else home
        ).as_posix()
    lines = ["# " + "".join(filter(str.isprintable, note)) for note in notes]
    lines += [f"{key} = {_value(value)}" for key, value in keys.items()]
    key = name if name.isascii() and name.replace("-", "_").isidentifier() else _value(name)
    for heading, component in (f"learners.{key}", learner), ("env", env):
        lines += ["", f"[{heading}]", f"kind = {_value(type(component))}"]
        for setting, value in _changed(component).items():
            doc = settings_of(type(component))[setting].doc
            if doc:
                lines.append(f"# {' '.join(doc.split())}")
            lines.append(f"{setting} = {_value(value)}")
    return "\n".join(lines) + "\n"


def _changed(component: Component) -> dict[str, Any]:
    """The settings that are not at their defaults, with the large arrays last."""
    _, *settings = to_table(component, changed=True).items()
    given = [(name, value) for name, value in settings if value is not None]
    return dict(sorted(given, key=lambda item: np.size(item[1])))


def _value(value: Any) -> str:
    if isinstance(value, Component):
        value = {"kind": type(value), **_changed(value)}
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{name} = {_value(item)}' for name, item in value.items())} }}"
    if callable(value):
        if value in built_in().values():
            return _value(value.kind)
        return _value(f"{_module_name(value)}:{getattr(value, '__name__', '')}")
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        if np.ndim(value) < 3:
            return f"[{', '.join(map(_value, value))}]"
        return "[\n" + "".join(f"    {_value(row)},\n" for row in value) + "]"
    return json.dumps(value, ensure_ascii=False, default=repr).replace("\x7f", "\\u007f")


def _module_name(value: Any) -> str:
    """That of a script is the name of its file."""
    name = getattr(value, "__module__", "")
    file = getattr(sys.modules.get(name), "__file__", None)
    return Path(file).stem if name == "__main__" and file else name


def _homes(values: Any) -> Iterator[Path]:
    """The folders from which the user's own classes and functions among these are imported."""
    for value in values:
        if isinstance(value, Component):
            yield from _homes([type(value), *_changed(value).values()])
        elif callable(value) and (file := getattr(inspect.getmodule(value), "__file__", None)):
            name, path = _module_name(value), Path(file).resolve()
            is_installed = path.is_relative_to(Path(sysconfig.get_path("purelib")).resolve())
            if not (is_installed or name.startswith("cbjax.")):
                yield path.parents[name.count(".") + (path.stem == "__init__")]
