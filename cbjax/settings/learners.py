"""The learners that a command is given: a kind, a class, a file or a dict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cbjax.core import InputError, Learner
from cbjax.settings.files import imports_folder, read_table
from cbjax.settings.kinds import Builder

Learners = Learner | str | Path | Mapping[str, Any]


def read_learners(source: Learners) -> tuple[dict[str, Learner], Mapping[str, Any]]:
    """The learners by name, and the table of the file that they come from, if any."""
    table: Mapping[str, Any] = {}
    folder, is_file = Path(), isinstance(source, Path) or str(source).lower().endswith(".toml")
    if isinstance(source, Mapping):
        declared = source
    elif isinstance(source, Learner):
        is_built_in = type(source).__module__.startswith("cbjax.")
        declared = {source.kind if is_built_in else type(source).__name__: source}
    elif not isinstance(source, str | Path):
        raise InputError(f"expected a learner, a kind, a file or a dict of learners: {source!r}")
    elif is_file or ("." in str(source) and ":" not in str(source)):
        if not (is_file and Path(source).is_file()):
            raise InputError(f"{source} is no TOML file. Name a kind, module:Class or a TOML file")
        table, folder = read_table(Path(source)), Path(source).parent
        declared = table.get("learners")
    else:
        declared = {source: source}
    if not (isinstance(declared, Mapping) and declared):
        raise InputError('no learner is declared: add [learners.NAME] with kind = "squarecb"')
    builder, learners = Builder(folder, imports_folder(table, folder)), {}
    for name, node in declared.items():
        if isinstance(node, Mapping) and "over" in node:
            raise InputError(
                f"learners.{name}: an audit sweeps no setting. Give each value a table"
            )
        where = "learner" if node is source else f"learners.{name}"
        learners[str(name)] = builder.build(Learner, node, where)
    return learners, table
