"""From the tables of a sweep file to components."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cbjax import datasets, environments, learners, oracles, rules
from cbjax.core import Component, Environment, InputError
from cbjax.core.errors import require_known, unknown
from cbjax.core.fields import Field, settings_of
from cbjax.settings.plug_ins import blaming, import_name


@functools.cache
def built_in() -> dict[str, type[Component]]:
    """Every built-in class that has a kind, under its package and kind, as in "oracles.ridge"."""
    return {
        f"{package.__name__.removeprefix('cbjax.')}.{cls.kind}": cls
        for package in (datasets, environments, learners, oracles, rules)
        for cls in (getattr(package, name) for name in package.__all__)
        if isinstance(cls, type) and "kind" in vars(cls)
    }


def kinds_of(family: type) -> dict[str, type[Component]]:
    """The built-in classes of a family, such as `Learner`, by kind. A dataset is an environment."""
    families = (family, datasets.DatasetFile) if family is Environment else family
    found = {cls.kind: cls for cls in built_in().values() if issubclass(cls, families)}
    return dict(sorted(found.items()))


def to_table(component: Component, *, changed: bool = False) -> dict[str, Any]:
    """A component's class as `kind`, and its settings: all, or those not at their defaults."""
    table: dict[str, Any] = {"kind": type(component)}
    for name, field in settings_of(type(component)).items():
        value = getattr(component, name)
        if not (changed and _is_default(value, field.default)):
            table[name] = value
    return table


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(value, Component) and type(value) is type(default):
        pairs = zip(to_table(value).values(), to_table(default).values(), strict=True)
        return all(_is_default(*pair) for pair in pairs)
    return not getattr(value, "ndim", 0) and not getattr(default, "ndim", 0) and value == default


@functools.cache
def whole_number_settings() -> frozenset[str]:
    """The names of the built-in settings that are sizes, such as `num_actions`."""
    fields = [
        field
        for cls in built_in().values()
        if cls is not datasets.DatasetFile
        for field in settings_of(cls).values()
    ]
    sizes = {field.name for field in fields if int in field.types}
    return frozenset(sizes - {field.name for field in fields if field.is_number})


def family_of(field: Field) -> type[Component] | None:
    """The family of components that a field holds, if it holds one."""
    return next((t for t in field.types if isinstance(t, type) and issubclass(t, Component)), None)


def as_table(node: Any) -> dict[str, Any]:
    """A component, a kind's name or a table, as a new table."""
    if isinstance(node, Component):
        return to_table(node)
    if isinstance(node, str):
        return {"kind": node}
    if not isinstance(node, Mapping):
        raise InputError(f'expected a table such as {{ kind = "..." }}, got {node!r}')
    return dict(node)


def assign(node: Any, path: str, value: Any) -> Any:
    """The node with the value at a dotted path replaced; the empty path replaces it all."""
    if not path:
        return value
    name, _, rest = path.partition(".")
    table = as_table({} if node is None else node)
    return table | {name: assign(table.get(name), rest, value)}


class Builder:
    """Builds components, and equal tables only once, so that points share their data."""

    def __init__(self, folder: Path, imports: Path) -> None:
        self._folder, self._imports = folder, imports
        self._built: dict[Hashable, Any] = {}
        self._arrays: dict[Hashable, np.ndarray] = {}
        self.datasets: dict[Any, Any] = {}
        """What each dataset's options have loaded."""

    def build(self, family: type, node: Any, where: str, default: Any = None) -> Any:
        """The component that `node` describes. Errors start with its place in the file."""
        if isinstance(node, family):
            return node
        key = family, _frozen(node)
        if key not in self._built:
            self._built[key] = self._construct(family, node, where, default)
        return self._built[key]

    def playable(self, source: Any) -> Environment:
        """An environment, or that of a dataset. All weights of a cost share one reading."""
        if isinstance(source, Environment):
            return source
        is_weighted = source.cost is not None and source.cost_weight is not None
        file = source.replace(cost_weight=None) if is_weighted else source
        if file not in self.datasets:
            self.datasets[file] = file.load()
        env = self.datasets[file].env
        if is_weighted and source not in self._built:
            self._built[source] = env.replace(cost_weight=source.cost_weight)
        return self._built[source] if is_weighted else env

    def _construct(self, family: type, node: Any, where: str, default: Any) -> Component:
        with blaming(where):
            table = as_table(node)
            if "kind" not in table and isinstance(default, Component):
                table = as_table(default) | table
            cls = self._class(family, table)
            fields = settings_of(cls)
            require_known(f"{getattr(cls, 'kind', cls.__name__)} setting", table, fields)
            for name, field in fields.items():
                if name not in table and field.default is dataclasses.MISSING:
                    raise InputError(f"{name} is missing; it must be {field.allowed}")
        values = {name: self._value(fields[name], table[name], f"{where}.{name}") for name in table}
        with blaming(where):
            return cls(**values)

    def _class(self, family: type, table: dict[str, Any]) -> type[Component]:
        known = kinds_of(family)
        if "kind" not in table:
            raise InputError(
                f"the key 'kind' is missing, and settings need it. Allowed: {', '.join(known)}"
            )
        kind = table.pop("kind")
        if isinstance(kind, str) and ":" in kind:
            kind = import_name(kind, self._imports)
        elif isinstance(kind, str) and kind in known:
            return known[kind]
        elif not isinstance(kind, type):
            raise unknown("kind", kind, [*known, "my_module:MyClass"])
        if not (isinstance(kind, type) and (issubclass(kind, family) or kind in known.values())):
            raise InputError(f"{kind!r} is not a subclass of cbjax's {family.__name__}")
        return typing.cast(type[Component], kind)

    def _value(self, field: Field, value: Any, where: str) -> Any:
        family = family_of(field)
        if family is not None and value is not None:
            built = self.build(family, value, where, field.default)
            return self.playable(built) if family is Environment else built
        if isinstance(value, str) and Callable in map(typing.get_origin, field.types):
            with blaming(where):
                return import_name(value, self._imports)
        if field.name == "path" and isinstance(value, str | Path):
            return str(self._folder / Path(value).expanduser())
        if isinstance(value, float) and int in field.types and value.is_integer():
            return int(value)
        if isinstance(value, list) and field.is_static:
            return tuple(value)
        if isinstance(value, list) and not field.is_number and jax.Array in field.types:
            return self._array(value, where)
        return value

    def _array(self, value: list[Any], where: str) -> np.ndarray:
        key = _frozen(value)
        if key not in self._arrays:
            rows = np.asarray(value, dtype=object)
            if not all(type(number) in (int, float) for number in rows.flat):
                raise InputError(f"{where} must hold numbers, in rows of equal length")
            self._arrays[key] = np.asarray(value)
        return self._arrays[key]


def _frozen(node: Any) -> Hashable:
    if isinstance(node, Mapping):
        return frozenset((name, _frozen(value)) for name, value in node.items())
    if isinstance(node, list | tuple):
        return tuple(map(_frozen, node))
    return (type(node), node) if isinstance(node, str | int | float) else id(node)
