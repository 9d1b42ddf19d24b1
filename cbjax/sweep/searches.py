"""Claims that search. Each adds a point for the hardest instance found at each of its sizes.

Those points are then played like any others, on seeds that the search never uses.
"""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cbjax.analysis.claims import SEARCH, Claim, read_claims, search_label
from cbjax.analysis.points import flattened
from cbjax.core import Discrete, Environment
from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.report.files import file_names
from cbjax.search.arena import Arena
from cbjax.search.hunt import DEFAULT_BUDGET, Hunt, Rung
from cbjax.search.hunts import checked_budget, family_hunts, problem_of, run_hunts
from cbjax.search.settings import Settings
from cbjax.search.sizes import Sizes
from cbjax.settings.plug_ins import blaming
from cbjax.settings.writing import sweep_file
from cbjax.sweep.spec import Chosen, Point, Sweep


class Searches:
    """A sweep's searches, checked but not yet run."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, self._arena = sweep, Arena(sweep.options.dtype, sweep.options.engine)
        self._ladders: list[tuple[Claim, list[Point], list[Hunt]]] = []
        claims, seen = read_claims(sweep.claims), set()
        for position, claim in enumerate(claims, 1):
            if claim.search and (key := (claim.learner, search_label(claim))) not in seen:
                seen.add(key)
                with blaming(f"claim {position}"):
                    self._ladders += self._ladders_of(claim)
        # A learner whose every claim searches needs no grid.
        gridless = {name for name, _ in seen} - {c.learner for c in claims if not c.search}
        self._grid = [point for point in sweep.points if point.name not in gridless]

    def _ladders_of(self, claim: Claim) -> Iterator[tuple[Claim, list[Point], list[Hunt]]]:
        """One for each setting of the learner."""
        budget = checked_budget(DEFAULT_BUDGET if claim.budget is None else claim.budget)
        options: dict[str, Any] = {"budget": budget, "record": claim.y}
        own = [point for point in self._sweep.points if point.name == claim.learner]
        for learner in {id(point.learner): point.learner for point in own}.values():
            points = [point for point in own if point.learner is learner]
            if isinstance(family := claim.search, str):
                merged = _merged(points, lambda point: _sizes(point, claim.search))
                ladder = sorted(merged, key=lambda sizes: dataclasses.astuple(sizes)[::-1])
                points = [dataclasses.replace(merged[s], source=_named(s)) for s in ladder]
                yield claim, points, family_hunts(learner, family, ladder, self._arena, **options)
            else:
                ranges = flattened(family)
                points = list(_merged(points, lambda p, r=ranges: _others(p, r)).values())
                rungs = [Rung(Settings(point.env, ranges), point.horizon) for point in points]
                yield claim, points, [Hunt(learner, rungs, **options)]

    @property
    def rounds(self) -> int:
        """How many they play."""
        return sum(hunt.planned_rounds() for *_, hunts in self._ladders for hunt in hunts)

    def outline(self) -> Sweep:
        """The sweep with stand-ins for the instances, to check and to size it."""
        spaces = [[rung.space for rung in hunts[0].rungs] for *_, hunts in self._ladders]
        return self._with([[space.instance(space.filled()) for space in row] for row in spaces])

    def chosen(self, store: Store, progress: bool) -> Chosen:
        """The sweep with the instances found, and a file for each."""
        with progress_bar("Searching", self.rounds, progress) as advance:
            arena = dataclasses.replace(self._arena, store=store, advance=advance)
            founds = run_hunts([hunts for *_, hunts in self._ladders], arena)
        sweep = self._with([[found.hardest for found in row] for row in founds])
        return Chosen(sweep, self._files(sweep, store.folder.parent), [])

    def _with(self, instances: list[list[Environment]]) -> Sweep:
        points, paths = list(self._grid), [*self._sweep.paths, SEARCH]
        for (claim, own, _), envs in zip(self._ladders, instances, strict=True):
            for point, env in zip(own, envs, strict=True):
                labels, source = point.labels | {SEARCH: search_label(claim)}, point.source
                if not isinstance(claim.search, str):
                    values = {path: _at(env, path) for path in flattened(claim.search)}
                    labels |= {path: value for path, value in values.items() if not np.ndim(value)}
                    source = env
                points.append(dataclasses.replace(point, labels=labels, source=source, env=env))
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


def _others(point: Point, ranges: dict[str, Any]) -> Any:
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
