"""Which learners are audited, and which families are within their settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from cbjax.core import InputError, Learner
from cbjax.search.families import FAMILIES, spaces
from cbjax.search.hunts import has_bound
from cbjax.search.sizes import Sizes
from cbjax.settings.files import imports_folder, read_table
from cbjax.settings.kinds import Builder

Learners = Learner | str | Path | Mapping[str, Any]
Setting = Literal["inside", "outside", "unknown"]

_EXACT = ("tables", "linear")
_SETTINGS = {  # Of the kinds that record no bound in some part of their setting.
    **dict.fromkeys(("squarecb", "corral", "supervised"), (*_EXACT, "misspecified")),
    **dict.fromkeys(("fastcb", "adacb", "falcon", "falcon_plus"), _EXACT),
    **dict.fromkeys(("linucb", "thompson", "regcb"), _EXACT),
    **dict.fromkeys(("epsilon_greedy", "explore_first", "iltcb", "cover"), ("tables",)),
}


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


def setting_of(learner: Learner, family: str, is_bounded: bool, sizes: Sizes) -> Setting:
    """A family is inside if a bound covers it, and outside if bounds cover only others."""
    if is_bounded:
        return "inside"
    if (families := _SETTINGS.get(getattr(learner, "kind", ""))) is not None:
        return "inside" if family in families else "outside"
    every = [space for other in FAMILIES for space in spaces(other, Sizes(horizon=sizes.horizon))]
    every += filter(None, [space.without_contexts() for space in every])
    return "outside" if any(has_bound(learner, space) for space in every) else "unknown"
