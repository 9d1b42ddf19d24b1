"""What `--list` prints: the kinds, their settings and the bundled sweeps."""

import dataclasses
import inspect
from collections.abc import Iterator

from cbjax.core import Component, Environment, Learner
from cbjax.core.errors import unknown
from cbjax.core.fields import Field, settings_of
from cbjax.settings.kinds import family_of, kinds_of
from cbjax.sweep import catalog
from cbjax.sweep.axes import label


def families() -> dict[type, dict[str, type[Component]]]:
    """Environments, learners, and every family that one of their settings holds."""
    found = {}
    waiting: list[type] = [Environment, Learner]
    for family in waiting:
        if family not in found and (kinds := kinds_of(family)):
            found[family] = kinds
            fields = (field for cls in kinds.values() for field in settings_of(cls).values())
            waiting += filter(None, map(family_of, fields))
    return found


def headline(documented: object) -> str:
    """The first paragraph of a docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def default_of(field: Field) -> str:
    """A setting's default as a sweep file would spell it."""
    if field.default is dataclasses.MISSING:
        return "required"
    if field.default is None:
        return "unset"
    if isinstance(field.default, bool):
        return str(field.default).lower()
    if isinstance(field.default, tuple):
        return str(list(field.default))
    return getattr(field.default, "__name__", None) or str(label(field.default))


def lines(only: str = "") -> Iterator[str]:
    """Every kind with its settings, or only the kinds of one name."""
    by_family = families()
    names = sorted({kind for kinds in by_family.values() for kind in kinds})
    if only and only not in names:
        raise unknown("kind", only, names)
    for family, kinds in by_family.items():
        chosen = {kind: cls for kind, cls in kinds.items() if only in ("", kind)}
        if chosen:
            yield f"{family.__name__} kinds"
        for kind, cls in chosen.items():
            yield f"\n  {kind}: {headline(cls)}"
            for name, field in settings_of(cls).items():
                yield f"      {name} ({default_of(field)}): {field.doc} [{field.allowed}]"
        if chosen:
            yield ""
    if not only:
        yield "Bundled sweeps\n"
        yield from (f"  {name}" for name in catalog.bundled())
