"""The user's own instances, which an audit plays beside those that it finds."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import jax

from cbjax.analysis.claims import listed
from cbjax.core import Discrete, Environment, InputError
from cbjax.search.families import problem_of
from cbjax.settings.files import imports_folder, read_table
from cbjax.settings.kinds import Builder
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks

Starts = str | Path | Environment | Iterable[str | Path | Environment] | None

_MOST = 64


class Start(NamedTuple):
    """One instance, and where it belongs."""

    env: Environment
    name: str
    family: str
    sizes: dict[str, int]
    """Those that its problem shows."""
    horizons: list[int]
    """Empty if it is played at all of the audit's."""


def read_starts(sources: Starts) -> list[Start]:
    """From files with an `[env]`, or several `[[env]]`, and any `horizon`; or from environments."""
    is_one = isinstance(sources, str | Path | Environment)
    starts = [start for each in ([sources] if is_one else sources or []) for start in _read(each)]
    if len(starts) > _MOST:
        raise InputError(f"an audit starts from {_MOST} instances at most, not {len(starts):,}")
    return starts


def _read(source: object) -> Iterator[Start]:
    if isinstance(source, Environment):
        yield _placed(source, type(source).__name__, [])
        return
    if not (isinstance(source, str | Path) and Path(source).is_file()):
        raise InputError(f"start must be an environment or a TOML file, and {source} is neither")
    table, folder = read_table(path := Path(source)), Path(source).parent
    with blaming(str(path)):
        if not table.get("env"):
            raise InputError('it declares no instance: add [env] with kind = "given_tables"')
        if table.keys() & {"over", "together"}:
            raise InputError("an audit sweeps nothing. Give each instance an [[env]] of its own")
        given = listed(table.get("horizon", []))
        horizons = [checks.whole_number("horizon", each, 2, checks.MAX_HORIZON) for each in given]
        builder, nodes = Builder(folder, imports_folder(table, folder)), listed(table["env"])
        envs = [builder.playable(builder.build(Environment, node, "env")) for node in nodes]
        names = [
            f"{path.name}, instance {n}" if envs[1:] else path.name for n in range(1, len(envs) + 1)
        ]
        yield from [_placed(env, name, horizons) for env, name in zip(envs, names, strict=True)]


def _placed(env: Environment, name: str, horizons: list[int]) -> Start:
    problem = jax.eval_shape(problem_of, env)
    sizes, finite = {"num_actions": problem.num_actions}, problem.functions or problem.policies
    if finite is not None:
        sizes["num_functions"] = finite.size
    if not (is_discrete := isinstance(problem.context, Discrete)):
        sizes["dimension"] = problem.context.shape[1]
    if problem.regret_kind == "policy":
        family = "adversary"
    elif jax.jit(lambda env: problem_of(env).epsilon)(env) > 0 or not problem.iid:
        family = "misspecified"
    else:
        family = "tables" if is_discrete else "linear"
    return Start(env, name, family, sizes, horizons)
