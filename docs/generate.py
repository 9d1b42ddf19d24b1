"""Writes the reference pages: `python docs/generate.py`."""

import ast
import dataclasses
import functools
import importlib
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cbjax import Component, cli
from cbjax.core.fields import settings_of
from cbjax.sweep import listing, spec

PUBLIC_MODULES = (
    "cbjax",
    "cbjax.environments",
    "cbjax.learners",
    "cbjax.oracles",
    "cbjax.rules",
    "cbjax.datasets",
    "cbjax.sweep",
    "cbjax.audit",
    "cbjax.law",
    "cbjax.dec",
    "cbjax.logs",
    "cbjax.policy",
    "cbjax.analysis",
    "cbjax.plotting",
    "cbjax.testing",
)
_NOTICE = "Generated from the code by `python docs/generate.py`."
_WIDTH = 80


class _Spelt(str):
    """A default value or a type, spelt the same way in every process."""

    __repr__ = str.__str__


def _statements(defined: Any) -> ast.FunctionDef | ast.ClassDef:
    return ast.parse(textwrap.dedent(inspect.getsource(defined))).body[0]


@functools.cache
def annotations(defined: Any) -> dict[str, str]:
    """The types of a function's parameters and result, or of a class's fields, as written."""
    if inspect.isclass(defined):
        found = {}
        for owner in reversed(defined.__mro__):
            for node in _statements(owner).body if owner.__module__.startswith("cbjax") else ():
                if isinstance(node, ast.AnnAssign):
                    found[node.target.id] = _written(node.annotation)
                elif getattr(node, "name", None) == "__init__":
                    found |= annotations(owner.__init__) | {"return": ""}
        return found
    function = _statements(defined)
    arguments = (node for node in ast.walk(function.args) if isinstance(node, ast.arg))
    written = {argument.arg: argument.annotation for argument in arguments}
    written["return"] = function.returns
    return {name: _written(node) for name, node in written.items() if node}


def _written(annotation: ast.expr) -> str:
    text = ast.unparse(annotation)
    return text if "Literal" in text else text.replace("'", "")


def signature(function: Any, typed: bool = False) -> str:
    """The parameters and defaults of a function or class, with their types if asked."""
    types = {name: _Spelt(text) for name, text in annotations(function).items() if typed and text}

    def plain(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        if isinstance(default, Component):
            default = _Spelt(f"{type(default).__name__}()")
        elif default is dataclasses.MISSING or repr(default) == "<factory>":
            default = _Spelt("...")
        elif default is not parameter.empty and callable(default):
            default = _Spelt(default.__name__)
        annotation = types.get(parameter.name, parameter.empty)
        return parameter.replace(annotation=annotation, default=default)

    parameters = inspect.signature(function).parameters.values()
    if inspect.isclass(function) and issubclass(function, Component):
        parameters = [p for p in parameters if p.name in settings_of(function)]  # None derived.
    result = types.get("return", inspect.Signature.empty)
    kept = [plain(p) for p in parameters if p.name != "self" and p.name[0] != "_"]
    return str(inspect.Signature(kept, return_annotation=result))


def _wrapped(call: str) -> str:
    """A long signature with one parameter to a line."""
    if len(call) <= _WIDTH:
        return call
    name, _, rest = call.partition("(")
    parameters, result = re.fullmatch(r"(.*)\)( -> .*|)", rest).groups()
    each = re.split(r", (?=\*|\w+: )", parameters)
    return f"{name}(\n" + "".join(f"    {parameter},\n" for parameter in each) + f"){result}"


def exports() -> Iterator[tuple[str, str, Any]]:
    """Every public name: its module, its name and its value."""
    for module_name in PUBLIC_MODULES:
        module = importlib.import_module(module_name)
        for name in module.__all__:
            if not inspect.ismodule(value := getattr(module, name)):
                yield module_name, name, value


def heading(name: str, value: Any, typed: bool = False) -> str:
    """A name as it is called."""
    is_callable = inspect.isfunction(value) or inspect.isclass(value)
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    return name + signature(value, typed) if is_callable and not is_error else name


def members(cls: type, typed: bool = False) -> Iterator[tuple[str, Any]]:
    """The public methods and properties that a class introduces."""
    unlisted = (
        [] if issubclass(cls, Component) else [b for b in cls.__bases__ if b.__name__[0] == "_"]
    )
    for name, member in (pair for owner in (cls, *unlisted) for pair in vars(owner).items()):
        is_new = not any(hasattr(base, name) for base in cls.__mro__[1:] if base not in unlisted)
        if is_new and not name.startswith("_"):
            if isinstance(member, property):
                yield f"{name}: {annotations(member.fget)['return']}" if typed else name, member
            elif inspect.isfunction(member) or isinstance(member, classmethod):
                yield name + signature(getattr(cls, name), typed), getattr(cls, name)
    if "__call__" in vars(cls) and not any("__call__" in vars(base) for base in cls.__mro__[1:]):
        yield "__call__" + signature(cls.__call__, typed), cls.__call__


def attributes(cls: type) -> Iterator[tuple[str, str]]:
    """The fields and class constants that are no settings, with their docstrings."""
    if hasattr(cls, "kind"):
        return
    settings = getattr(cls, "__dataclass_fields__", {}) if issubclass(cls, Component) else {}
    body = _statements(cls).body
    for node, following in itertools.pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            is_constant = "ClassVar" in ast.unparse(node.annotation)
            if is_constant or node.target.id not in settings:
                doc = following.value.value if isinstance(following, ast.Expr) else ""
                yield node.target.id, " ".join(doc.split())


def flags(command: str) -> list[Any]:
    """A command's arguments."""
    return cli.parser(command)._actions


def _cell(text: str) -> str:
    return text.replace("|", "\\|").replace("*", "\\*")


def _settings_table(cls: type) -> Iterator[str]:
    if fields := settings_of(cls):
        yield "| setting | default | meaning | allowed |\n|---|---|---|---|"
        for name, field in fields.items():
            cells = (
                f"`{name}`" + "†" * field.is_static,
                listing.default_of(field),
                field.doc,
                field.allowed,
            )
            yield f"| {' | '.join(map(_cell, cells))} |"
        yield ""


def _kinds() -> Iterator[str]:
    yield f"# Kinds and their settings\n\n{_NOTICE} `--list KIND` prints the same.\n"
    yield "Each value of a setting marked † compiles its own program. Other numbers share one.\n"
    for family, kinds in listing.families().items():
        yield f"## {family.__name__}\n"
        for kind, cls in kinds.items():
            yield f"### `{kind}`: `{cls.__name__}`\n\n{inspect.getdoc(cls)}\n"
            yield from _settings_table(cls)


def _api() -> Iterator[str]:
    yield f"# API reference\n\n{_NOTICE} These names are the public API; all others may change.\n"
    for module in PUBLIC_MODULES:
        yield f"## `{module}`\n"
        named = [(name, value) for home, name, value in exports() if home == module]
        kinds = [name for name, value in named if isinstance(getattr(value, "kind", None), str)]
        if kinds:
            yield f"In [kinds.md](kinds.md): {', '.join(f'`{name}`' for name in kinds)}.\n"
        for name, value in named:
            if name in kinds:
                continue
            yield f"### `{name}`\n"
            if not (inspect.isfunction(value) or inspect.isclass(value)):
                yield f"{_VALUES[name]}\n"
                continue
            text = (inspect.getdoc(value) or "").replace("Args:\n", "Arguments:\n\n")
            yield f"```python\n{_wrapped(heading(name, value, typed=True))}\n```\n\n{text}\n"
            if inspect.isclass(value):
                if issubclass(value, Component) and dataclasses.is_dataclass(value):
                    yield from _settings_table(value)
                for field, doc in attributes(value):
                    if doc:
                        yield f"- `{field}: {annotations(value)[field]}`: {doc}"
                for title, member in members(value, typed=True):
                    yield f"- `{title}`: {' '.join((inspect.getdoc(member) or '').split())}"
                yield ""


_VALUES = {
    "ALLOWANCE": "How far a slope may lie from its exponent and still match, for log factors.",
    "Auto": "The annotation of a setting that is a number, or None for `bind` to choose it.",
    "Scalar": "The annotation of a number that may be traced, so that `vmap` can sweep it.",
    "__version__": "The version of cbjax.",
}


def _command() -> Iterator[str]:
    yield f"# Flags and keys\n\n{_NOTICE} [sweeps.md](sweeps.md) explains them.\n"
    yield "`cbjax NAME` is also `python -m cbjax.NAME`, and takes `--help` and `--version`.\n"
    for command in cli.COMMANDS:
        yield f"\n## `cbjax {command}`\n\n| argument | meaning |\n|---|---|"
        for action in flags(command):
            if action.dest in ("help", "version"):
                continue
            name = action.metavar or " | ".join(action.choices or ())
            names = name if isinstance(name, tuple) else [name + " …" * (action.nargs == "+")]
            spelling = _cell(" ".join([*action.option_strings[-1:], *names]).strip())
            yield f"| `{spelling}` | {(action.help or '') % vars(action)} |"
    yield "\n## A sweep file\n\n| key | meaning |\n|---|---|"
    yield from (f"| `{key}` | {meaning} |" for key, meaning in spec.KEYS.items())


def pages() -> dict[str, str]:
    """The generated files, by their paths in the repository."""
    parts = {
        "docs/kinds.md": _kinds(),
        "docs/api.md": _api(),
        "docs/command.md": _command(),
    }
    return {
        name: "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"
        for name, lines in parts.items()
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parents[1] / name).write_text(text, encoding="utf-8")
