"""Claims that search. Each adds a point for the hardest instance found at each of its sizes.

Those points are then played like any others, on seeds that the search never uses.
"""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from cbjax.analysis.claims import SEARCH, Claim, listed, read_claims, search_label
from cbjax.analysis.points import flattened
from cbjax.core import Discrete, Environment
from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.report.files import file_names
from cbjax.search.aims import Aim
from cbjax.search.arena import Arena, Work, together
from cbjax.search.families import family_hunts, problem_of
from cbjax.search.hunt import DEFAULT_BUDGET, Hunt, Rung, checked_budget, hardest_of
from cbjax.search.minimax import minimax
from cbjax.search.playing import Court
from cbjax.search.settings import Settings
from cbjax.search.sizes import Sizes
from cbjax.search.tasks import fresh_seeds
from cbjax.settings.plug_ins import blaming
from cbjax.settings.writing import sweep_file
from cbjax.sweep.spec import Chosen, Point, Sweep

_CHOOSING_SEEDS = 32


class _Ladder(NamedTuple):
    """One claim's points for some settings of its learner, (setting, size), and their hunts."""

    claim: Claim
    points: list[list[Point]]
    hunts: list[Hunt]
    """Of the first setting. Several settings are those of `best_over`, which share instances."""

    @property
    def rounds(self) -> int:
        turns = 5 if self.points[1:] else 1
        return turns * sum(hunt.planned_rounds() for hunt in self.hunts)

    def search(self) -> Work[list[list[Point]]]:
        """The points, each with the hardest instance that was found for it."""
        if len(self.points) == 1:
            rows = yield from together([hunt.run() for hunt in self.hunts])
            founds = [hardest_of(rivals) for rivals in zip(*rows, strict=True)]
            pairs = zip(self.points[0], founds, strict=True)
            return [[_found(point, found.env, found.shortfalls) for point, found in pairs]]
        learners = [row[0].learner for row in self.points]
        seeds = fresh_seeds(
            np.random.default_rng(0), max(_CHOOSING_SEEDS, 4 * self.hunts[0].aim.seeds)
        )
        sizes = zip(
            *([hunt.replace(rungs=[rung]) for rung in hunt.rungs] for hunt in self.hunts),
            strict=True,
        )
        contests = yield from together(
            [minimax(learners, len(learners) // 2, own, seeds) for own in sizes]
        )
        statistic = self.hunts[0].aim.statistic
        return [
            [
                _found(point, each.envs[statistic(each.scores[setting]).argmax()], each.shortfalls)
                for point, each in zip(row, contests, strict=True)
            ]
            for setting, row in enumerate(self.points)
        ]


def _found(point: Point, env: Environment, shortfalls: np.ndarray) -> Point:
    return dataclasses.replace(point, env=env, shortfalls=tuple(shortfalls.round(4).tolist()))


class Searches:
    """A sweep's searches, checked but not yet run."""

    def __init__(self, sweep: Sweep, client: Any = None) -> None:
        self._sweep, self._ladders = sweep, []
        self._arena = Arena(Court(sweep.options.dtype, sweep.options.engine), client=client)
        claims, seen = read_claims(sweep.claims), set()
        for position, claim in enumerate(claims, 1):
            if claim.search and (key := (claim.learner, search_label(claim))) not in seen:
                seen.add(key)
                with blaming(f"claim {position}"):
                    self._ladders += self._ladders_of(claim)
        # A learner whose every claim searches needs no grid.
        gridless = {name for name, _ in seen} - {c.learner for c in claims if not c.search}
        self._grid = [point for point in sweep.points if point.name not in gridless]

    def _ladders_of(self, claim: Claim) -> Iterator[_Ladder]:
        budget = checked_budget(DEFAULT_BUDGET if claim.budget is None else claim.budget)
        options: dict[str, Any] = {"budget": budget, "aim": Aim("value", claim.y, claim.quantile)}
        own = [point for point in self._sweep.points if point.name == claim.learner]
        ladders: dict[Any, _Ladder] = {}
        for learner in {id(point.learner): point.learner for point in own}.values():
            points = [point for point in own if point.learner is learner]
            if isinstance(family := claim.search, str):
                merged = _merged(points, lambda point: _sizes(point, claim.search))
                ladder = sorted(merged, key=lambda sizes: dataclasses.astuple(sizes)[::-1])
                points = [dataclasses.replace(merged[s], source=_named(s)) for s in ladder]
                hunts = family_hunts(learner, family, ladder, self._arena.court, **options)
            else:
                ranges = flattened(family)
                points = list(_merged(points, lambda p, r=ranges: _others(p, r)).values())
                rungs = [Rung(Settings(point.env, ranges), point.horizon) for point in points]
                hunts = [Hunt(learner, rungs, self._arena.court, **options)]
            rivals = tuple(_others(point, listed(claim.best_over)) for point in points)
            ladders.setdefault(rivals, _Ladder(claim, [], hunts)).points.append(points)
        yield from ladders.values()

    @property
    def rounds(self) -> int:
        """About how many they play."""
        return sum(ladder.rounds for ladder in self._ladders)

    def outline(self) -> Sweep:
        """The sweep with stand-ins for the instances, to check and to size it."""

        def stand_ins(row: list[Point], hunt: Hunt) -> list[Point]:
            pairs = zip(row, hunt.rungs, strict=True)
            return [dataclasses.replace(point, env=rung.space.example) for point, rung in pairs]

        return self._with([[stand_ins(row, x.hunts[0]) for row in x.points] for x in self._ladders])

    def chosen(self, store: Store, progress: bool) -> Chosen:
        """The sweep with the instances found, and a file for each."""
        with progress_bar("Searching", self.rounds, progress) as advance:
            arena = dataclasses.replace(self._arena, store=store, advance=advance)
            sweep = self._with(arena.finish(together([each.search() for each in self._ladders])))
        return Chosen(sweep, self._files(sweep, store.folder.parent), [])

    def _with(self, found: list[list[list[Point]]]) -> Sweep:
        points, paths = list(self._grid), [*self._sweep.paths, SEARCH]
        for (claim, _, _), rows in zip(self._ladders, found, strict=True):
            for point in itertools.chain(*rows):
                labels, source = point.labels | {SEARCH: search_label(claim)}, point.source
                if not isinstance(claim.search, str):
                    values = {path: _at(point.env, path) for path in flattened(claim.search)}
                    labels |= {path: value for path, value in values.items() if not np.ndim(value)}
                    source = point.env
                points.append(dataclasses.replace(point, labels=labels, source=source))
                paths += labels
        used = [path for path in dict.fromkeys(paths) if any(path in p.labels for p in points)]
        return dataclasses.replace(self._sweep, points=points, paths=used)

    @staticmethod
    def _files(sweep: Sweep, out: Path) -> dict[str, bytes]:
        """A sweep file for each instance that was found, named by its learner and its row."""
        stems, files = file_names(point.name for point in sweep.points), {}
        for row, point in enumerate(sweep.points, 1):
            if SEARCH in point.labels:
                notes = [f"Found by a search of {point.labels[SEARCH]}: row {row} of summary.csv."]
                keys = {
                    "seeds": sweep.seeds,
                    "horizon": point.horizon,
                    "dtype": sweep.options.dtype,
                    "engine": sweep.options.engine,
                }
                text = sweep_file(point.env, point.name, point.learner, out / "hard", notes, **keys)
                files[f"hard/{stems[point.name]}-{row}.toml"] = text.encode()
        return files


def _merged(points: list[Point], key: Callable[[Point], Any]) -> dict[Any, Point]:
    """One point for all that ask for the same search, with the labels that they share."""
    merged: dict[Any, Point] = {}
    for point in points:
        first = merged.setdefault(own := key(point), point)
        shared = {
            path: value for path, value in first.labels.items() if point.labels[path] == value
        }
        merged[own] = dataclasses.replace(first, labels=shared)
    return merged


def _others(point: Point, ranges: Collection[str]) -> Any:
    return tuple(label for label in point.labels.items() if label[0] not in ranges)


def _sizes(point: Point, family: Any) -> Sizes:
    """T, K, N, d and ε of a point, where its environment has them."""
    problem = jax.eval_shape(problem_of, point.env)
    finite = problem.functions or problem.policies
    is_discrete = isinstance(problem.context, Discrete)
    width = (
        getattr(point.env, "dimension", Sizes.dimension)
        if is_discrete
        else problem.context.shape[1]
    )
    return Sizes(
        horizon=point.horizon,
        num_actions=problem.num_actions,
        num_functions=finite.size if finite else Sizes.num_functions,
        dimension=width,
        epsilon=_epsilon(point) if family == "misspecified" else 0.0,
    )


def _epsilon(point: Point) -> float:
    declared = jax.jit(lambda env: problem_of(env, float(point.horizon)).epsilon)(point.env)
    return float(f"{declared:.6g}")


def _named(sizes: Sizes) -> dict[str, int]:
    """What a rate's symbols read from a point's settings."""
    return {name: getattr(sizes, name) for name in ("num_actions", "num_functions", "dimension")}


def _at(component: Any, path: str) -> Any:
    for name in path.split(".")[1:]:
        component = getattr(component, name)
    return component
