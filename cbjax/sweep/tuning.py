"""`tune`: each learner tries as many settings on seeds of their own, and plays only its best."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.core.store import Store
from cbjax.learners import Constant, Uniform
from cbjax.learners.pairing import innermost
from cbjax.settings.plug_ins import blaming
from cbjax.simulator.checks import MAX_SEEDS, whole_number
from cbjax.simulator.grid import Devices, Tile
from cbjax.sweep.axes import MAX_POINTS
from cbjax.sweep.plan import make_plan
from cbjax.sweep.proposals import Proposals
from cbjax.sweep.spec import Chosen, Point, Sweep
from cbjax.sweep.tiles import stored_pieces
from cbjax.words.amounts import listing
from cbjax.words.names import describe, is_learners

BUDGET = 8
FIRST_SEED = MAX_SEEDS
"""Tuning's seeds start where no reported one can be."""


class Tuning:
    """A sweep's proposals, checked but not yet played. Each task has a choice of its own."""

    def __init__(self, sweep: Sweep, devices: Devices) -> None:
        if any(claim.get("search") for claim in sweep.claims):
            raise InputError("a sweep cannot both tune and search. Tune first, then search")
        groups = collections.defaultdict(list)
        for point in sweep.points:
            groups[point.name, *_task(point).items()].append(point)
        self.budget = _budget(sweep.table["tune"], list(groups.values()))
        self._sweep, self._groups = sweep, []
        propose = Proposals(self.budget)
        for first, *others in groups.values():
            if others:  # An `over` of its own says what to try.
                tried = [(_own(point), point) for point in (first, *others)]
            else:
                with blaming(f"learners.{first.name}"):
                    tried = [(c, dataclasses.replace(first, learner=x)) for c, x in propose(first)]
            self._groups.append(tried)
        self._rivals = [pair for tried in self._groups if len(tried) > 1 for pair in tried]
        if not self._rivals:
            raise InputError("tune finds no setting to move. List some under a learner's over")
        seeds, points = max(2, math.ceil(sweep.seeds / 2)), [point for _, point in self._rivals]
        self.plan = make_plan(dataclasses.replace(sweep, points=points, seeds=seeds), devices)

    def remaining(self, store: Store) -> list[Tile]:
        """The tiles that are not stored."""
        tiles = self.plan.remaining(~np.isnan(self._stored(store)))
        return [tile._replace(seeds=tile.seeds + FIRST_SEED) for tile in tiles]

    def _stored(self, store: Store) -> np.ndarray:
        """Regret at the horizon, (proposal, seed): NaN if not yet played, and ∞ if it failed."""
        regret = np.full((len(self.plan.ids), self.plan.sweep.seeds), np.nan)
        pieces = stored_pieces(store, self.plan.ids, FIRST_SEED + self.plan.sweep.seeds)
        for piece, rows, (points, seeds) in pieces:
            if seeds.min() < FIRST_SEED:  # Those are reported.
                continue
            for row, point in zip(rows, points[:, 0], strict=True):
                final = piece.arrays[f"{self.plan.grid_of[point].program.regret_kind}_regret"]
                regret[point, seeds[0] - FIRST_SEED] = np.nan_to_num(final[row, :, -1], nan=np.inf)
        return regret

    def outline(self) -> Sweep:
        """The sweep of each learner's first setting, to check and to size it."""
        return dataclasses.replace(self._sweep, points=[tried[0][1] for tried in self._groups])

    def chosen(self, store: Store) -> Chosen:
        """The sweep of each learner's best setting, once no tile remains."""
        regrets = self._stored(store).mean(1)
        regret_of = dict(zip((id(point) for _, point in self._rivals), regrets, strict=True))
        points = [
            min((point for _, point in tried), key=lambda point: regret_of.get(id(point), 0))
            for tried in self._groups
        ]
        files = {"tuning.csv": self._table(regrets, set(map(id, points)))}
        return Chosen(dataclasses.replace(self._sweep, points=points), files, [self._sentence()])

    def _table(self, regrets: np.ndarray, chosen: set[int]) -> pd.DataFrame:
        """`tuning.csv`: every proposal, with its mean regret on the choosing seeds."""
        return pd.DataFrame(
            {
                "learner": point.name,
                **_task(point),
                "setting": describe(pd.Series(changes, dtype=object), changes) or "default",
                "seeds": self.plan.sweep.seeds,
                "regret": regret if np.isfinite(regret) else np.nan,
                "chosen": id(point) in chosen,
            }
            for (changes, point), regret in zip(self._rivals, regrets, strict=True)
        )

    def _sentence(self) -> str:
        """What was done, and to whom it was not."""
        fewer = {
            f"{tried[0][1].name} ({len(tried)})": None
            for tried in self._groups
            if len(tried) < self.budget
            and type(innermost(tried[0][1].learner)) not in (Uniform, Constant)
        }
        text = (
            f"Each learner plays the best of {self.budget} settings, which {self.plan.sweep.seeds} "
            "other seeds chose; tuning.csv lists them."
        )
        return f"{text} These had fewer: {listing(fewer)}." if fewer else text


def _task(point: Point) -> dict[str, Any]:
    labels = {path: value for path, value in point.labels.items() if not is_learners(path)}
    return {"horizon": point.horizon} | labels


def _own(point: Point) -> dict[str, Any]:
    return {path: value for path, value in point.labels.items() if is_learners(path)}


def _budget(tune: Any, groups: list[list[Point]]) -> int:
    largest = max(groups, key=len)
    budget = max(BUDGET, len(largest)) if tune is True else whole_number("tune", tune, 2, 10_000)
    if len(largest) > budget:
        raise InputError(
            f"learners.{largest[0].name} lists {len(largest):,} settings, and tune allows each "
            f"learner {budget:,}. Raise tune, or list fewer"
        )
    if budget * len(groups) > MAX_POINTS:
        raise InputError(
            f"tuning would play {budget * len(groups):,} points, and the limit is {MAX_POINTS:,}. "
            "Lower tune, or shorten an axis"
        )
    return budget
