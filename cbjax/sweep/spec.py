"""A sweep file, checked and expanded into points."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cbjax.core import Environment, InputError, Learner
from cbjax.core.errors import require_known, unknown
from cbjax.settings.files import imports_folder, read_table, require_plain
from cbjax.settings.kinds import Builder, assign
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks
from cbjax.simulator.feedback import with_feedback
from cbjax.simulator.program import Options
from cbjax.simulator.regret import NOTIONS
from cbjax.sweep import axes, catalog

KEYS = {
    "title": "a heading for the figures and the report",
    "seeds": "how many seeds, counting from 0 (default 32)",
    "horizon": "T; a dataset's default is one pass",
    "env": "the environment: a `kind` and its settings",
    "learners": "one table for each learner, under a name of your choice",
    "feedback": "late or batched losses: `delay` (default 0), `batch` (1), `random_delay` (0)",
    "over": "axes that cross: a dotted path and its values",
    "together": "axes whose paths move together",
    "tune": "true, or how many settings each learner tries (8), on seeds that are not reported",
    "claims": "rates to check",
    "checkpoints": f"how many log-spaced rounds to record (default {checks.DEFAULT_CHECKPOINTS})",
    "regrets": "the notions of regret to record (default: all that apply)",
    "dtype": '"float32" (default) or "float64"',
    "engine": '"auto" (default), "vector" or "xla": what plays the trials',
    "imports": "the folder in which to look for a `module:Class` (default: the file's own)",
}
_TOP_LEVEL = {"seeds", "horizon", "env", "checkpoints", "dtype", "feedback"}


@dataclasses.dataclass(frozen=True)
class Point:
    """One learner in one environment for one horizon: a row of the summary."""

    name: str
    labels: dict[str, float | str]
    """The swept paths that apply to it, and their values."""
    source: Any
    """The environment as declared: for a dataset, where its file is."""
    env: Environment
    learner: Learner
    """Wrapped, if its feedback is late."""
    horizon: int
    shortfalls: tuple[float, ...] = ()
    """If searches found it: the logarithm of each one's result over the best."""


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Everything that a sweep file asks for."""

    table: dict[str, Any]
    title: str
    seeds: int
    options: Options
    paths: list[str]
    points: list[Point]
    claims: list[dict[str, Any]]
    datasets: list[Any]
    """The `Loaded` of each dataset."""

    @property
    def readings(self) -> list[str]:
        """How each dataset was read."""
        return [loaded.description for loaded in self.datasets]


class Chosen(NamedTuple):
    """The points that tuning or a search has chosen, and what a report says of the choice."""

    sweep: Sweep
    files: dict[str, Any]
    notes: list[str]


def read(
    source: str | Path | Mapping[str, Any], seeds: int | None = None, engine: str | None = None
) -> Sweep:
    """The sweep in a file, in a bundled sweep of this name, or in a table."""
    if isinstance(source, Mapping):
        table, folder, title = dict(source), Path(), "sweep"
    else:
        path = catalog.locate(source)
        table, folder, title = read_table(path), path.parent, path.stem
    require_plain(table)
    require_known("key", table, KEYS)
    table["seeds"] = table.get("seeds", 32) if seeds is None else seeds
    table |= {} if engine is None else {"engine": engine}
    claims = table.get("claims", [])
    if not (isinstance(claims, list) and all(isinstance(claim, Mapping) for claim in claims)):
        raise InputError("each claim is a table of its own, under the heading [[claims]]")
    count = table.get("checkpoints", checks.DEFAULT_CHECKPOINTS)
    settings: dict[str, Any] = {
        "title": str(table.get("title", title)),
        "seeds": checks.whole_number("seeds", table["seeds"], 1, checks.MAX_SEEDS),
        "options": Options(
            checks.regret_notions(table.get("regrets", NOTIONS)),
            checks.whole_number("checkpoints", count, 1, checks.MAX_CHECKPOINTS),
            dtype=checks.float_type(table.get("dtype", "float32")),
            engine=checks.engine_name(table.get("engine", "auto")),
        ),
    }
    expansion = _Expansion(table, folder)
    points = list(expansion.points())
    return Sweep(
        table=table,
        paths=expansion.paths,
        points=points,
        claims=claims,
        datasets=list(expansion.datasets.values()),
        **settings,
    )


class _Expansion:
    """Crosses the axes, for each learner those that concern it."""

    def __init__(self, table: dict[str, Any], folder: Path) -> None:
        self._table, self._builder = table, Builder(folder, imports_folder(table, folder))
        self.datasets = self._builder.datasets
        self._late: dict[Any, Learner] = {}
        self._axes = axes.crossed(table.get("over", {}), "over")
        self._axes += axes.together(table.get("together", []))
        declared = table.get("learners")
        if not (isinstance(declared, Mapping) and declared):
            raise InputError('no learner is declared: add [learners.NAME] with kind = "squarecb"')
        self._learners = {}
        for name, node in declared.items():
            if {".", "/"} & set(name) or not name.strip() or name == "kind":
                raise InputError(
                    f"{name!r} cannot name a learner: use [learners.NAME], with no dot or slash"
                )
            if isinstance(node, Mapping):
                node = dict(node)
                if misplaced := _TOP_LEVEL & node.keys():
                    raise InputError(
                        f"learners.{name}: {min(misplaced)!r} belongs above the first [heading]"
                    )
                where = f"learners.{name}"
                self._axes += axes.crossed(node.pop("over", {}), f"{where}.over", f"{where}.")
            self._learners[name] = node
        self.paths = [path for axis in self._axes for path in axis]
        for path in self.paths:
            self._check_path(path)
        if "env" not in table and not {"env", "env.kind"} & set(self.paths):
            raise InputError('env is missing: add, say, env = { kind = "needle" }')

    def _check_path(self, path: str) -> None:
        root, *rest = path.split(".")
        if self.paths.count(path) > 1:
            raise InputError(f"{path} is swept twice")
        is_known = path == "horizon" or root == "env" or (root in ("learners", "feedback") and rest)
        if not is_known or "" in rest:
            allowed = ["horizon", "env.SETTING", "learners.NAME.SETTING", "feedback.KEY"]
            raise unknown("path to sweep", path, allowed)
        if root == "learners" and rest[0] not in self._learners:
            raise InputError(f"{path}: {unknown('learner', rest[0], self._learners)}")

    def _axes_of(self, name: str) -> list[axes.Axis]:
        def concerns(path: str) -> bool:
            return not path.startswith("learners.") or path.split(".")[1] == name

        kept = [{path: axis[path] for path in axis if concerns(path)} for axis in self._axes]
        return [axis for axis in kept if axis]

    def points(self) -> Iterator[Point]:
        own = {name: self._axes_of(name) for name in self._learners}
        count = sum(math.prod(map(axes.length, mine)) for mine in own.values())
        if count > axes.MAX_POINTS:
            longest = max(self._axes, key=axes.length)
            raise InputError(
                f"the grid has {count:,} points, and the limit is {axes.MAX_POINTS:,}. Shorten an "
                f"axis; the longest is {', '.join(longest)} with {axes.length(longest):,} values"
            )
        for name, mine in own.items():
            for steps in itertools.product(*(range(axes.length(axis)) for axis in mine)):
                pairs = zip(mine, steps, strict=True)
                yield self._point(name, {path: axis[path][i] for axis, i in pairs for path in axis})

    def _point(self, name: str, values: dict[str, Any]) -> Point:
        env, learner = self._table.get("env"), self._learners[name]
        for path in sorted(values, key=len):  # A whole table first, then settings inside it.
            root, _, rest = path.partition(".")
            with blaming(path):
                if root == "env":
                    env = assign(env, rest, values[path])
                elif root == "learners":
                    learner = assign(learner, rest.partition(".")[2], values[path])
        learner = self._builder.build(Learner, learner, f"learners.{name}")
        source = self._builder.build(Environment, env, "env")
        env = self._builder.playable(source)
        horizon = checks.horizon_for(env, values.get("horizon", self._table.get("horizon")))
        labels = {path: axes.label(value) for path, value in values.items()}
        return Point(name, labels, source, env, self._delayed(learner, values, horizon), horizon)

    def _delayed(self, learner: Learner, values: dict[str, Any], horizon: int) -> Learner:
        """The learner under a point's feedback. Equal ones are one object, and so share lanes."""
        swept = {
            path.partition(".")[2]: [value]
            for path, value in values.items()
            if path.startswith("feedback.")
        }
        late = with_feedback(learner, self._table.get("feedback"), horizon, swept)
        return self._late.setdefault((id(learner), repr(swept), horizon), late)
