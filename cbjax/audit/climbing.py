"""One learner in one family, up every size.

1. Independent searches climb x. Other hunts follow them where there is another aim: the share of a
   bound that differs between instances, or a tail bound.
2. One search takes what they found to the small and the large values of every other size.
3. Where the share of the bound still rises at the top, it goes on while its budget lasts.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cbjax.analysis.intervals import mean_error
from cbjax.audit.request import Request
from cbjax.audit.results import Case, Probe
from cbjax.audit.starts import Start
from cbjax.core import Environment, InputError
from cbjax.search.aims import Aim, tail_bounds
from cbjax.search.arena import Work, together
from cbjax.search.families import has_bound, rungs_of, sizes_of
from cbjax.search.hardest import played_anew, tested
from cbjax.search.hunt import Found, Hunt, hardest_of
from cbjax.search.plans import Quarry
from cbjax.search.sizes import Sizes, with_epsilon

SIDE_HORIZON = 2**14
"""Of the other sizes, and the longest for a family outside the learner's setting."""

_SIDES = {
    "num_actions": [(2,), (16, 64)],
    "num_functions": [(2,), (128, 1024)],
    "dimension": [(1,), (16, 32)],
    "num_contexts": [(32, 256)],
}
_LONGER = {"num_contexts": 4}  # Contexts are cheap, and each needs its own rounds.
_STEP = 4  # From the top size to one further.
_FEWEST_SEEDS, _MOST_TAIL_SEEDS, _NEAR = 16, 1024, 0.9
_RISE, _PLAINLY_OVER = 1.05, 1.5
_RUNG_TRIALS = 48  # About what one search, its race and its report play at a large size.
_DEAREST_RUNG = 2**28  # In rounds of weight 1. A learner with a huge state stops before that.
_FURTHER = 16  # The budgets that one family may spend on going further.


@dataclasses.dataclass(eq=False)
class _Path:
    """A hunt along one size, and what it has found."""

    along: str
    hunt: Hunt
    founds: list[Found] = dataclasses.field(default_factory=list)
    probes: list[Probe] = dataclasses.field(default_factory=list)

    @property
    def sizes(self) -> list[Sizes]:
        rungs: Any = self.hunt.rungs
        return [rung.space.sizes for rung in rungs]

    @property
    def is_rising(self) -> bool:
        if len(self.probes) < 2 or self.hunt.aim.kind == "tail":
            return False
        shares = (mean_error(x.found.regret[:, -1] / x.found.bound[-1]) for x in self.probes[-2:])
        (before, error_before, _), (share, error, _) = shares
        is_clear = share - before > 2 * np.hypot(error, error_before)
        return bool(is_clear and _RISE * before < share < _PLAINLY_OVER)


@dataclasses.dataclass(eq=False)
class Climb:
    """`run` it in an arena."""

    quarry: Quarry
    request: Request
    starts: Sequence[Start]
    groups: int
    """How many climbs share the chance of a false alarm."""
    stops: list[str] = dataclasses.field(default_factory=list, init=False)

    def planned_rounds(self) -> float:
        """Roughly."""
        hunts = self._along_x()
        reported = self.request.effort.seeds * sum(rung.horizon for rung in hunts[0].rungs)
        sides = 12 * self.request.effort.budget * 1e6 if self._climbs else 0
        return reported + sum(hunt.planned_rounds() + sides for hunt in hunts)

    def run(self) -> Work[Case]:
        x, hunts = self.request.x, self._along_x()
        paths = [_Path(x, hunt) for hunt in hunts]
        yield from together([self._walk(path, reports=False) for path in paths])
        winners = [hardest_of(rivals) for rivals in zip(*(p.founds for p in paths), strict=True)]
        pairs = zip(paths[0].sizes, winners, strict=True)
        main = yield from together(
            [self._probe(x, sizes, found, hunts[0]) for sizes, found in pairs]
        )
        for path in paths:
            path.probes = main

        others = [each for path in paths for each in self._other_aims(path)]
        sides = [each for path in paths for each in self._sides(path)] if self._climbs else []
        given = together([self._given(*each) for each in self._start_sizes(paths[0].sizes)])
        *_, given = yield from together([*map(self._walk, others + sides), given])
        further = (yield from self._further([*paths, *sides])) if self._climbs else []

        probes = [
            *main,
            *(probe for path in others + sides + further for probe in path.probes),
            *given,
        ]
        numbers = [(*probe.found.bound, *probe.found.tail_rates) for probe in probes]
        if np.isnan(numbers).all() and has_bound(self.quarry.learner, hunts[0].rungs[0].space):
            self.stops.append("The learner's bound is NaN at every size, so nothing has tested it.")
        marked = tested([probe.found for probe in probes], self.groups)
        return Case(
            name=self.quarry.name,
            learner=self.quarry.learner,
            family=self.quarry.family,
            setting=self.quarry.setting,
            x=x,
            probes=[
                probe._replace(found=found) for probe, found in zip(probes, marked, strict=True)
            ],
            winners=winners,
            uses=tuple(dict.fromkeys(name for hunt in hunts for name in sizes_of(hunt))),
            failures=sum(
                x.failures for path in paths + others + sides + further for x in path.founds
            ),
            stops=self.stops,
        )

    @property
    def _climbs(self) -> bool:
        return self.request.climbs and self.quarry.setting != "outside"

    def _along_x(self) -> list[Hunt]:
        """With the user's instances in the races of their sizes."""
        is_cut = self.request.climbs and not self._climbs
        ladder = [x for x in self.request.ladder if not is_cut or x.horizon <= SIDE_HORIZON]
        guests = [
            [start.env for start, own in self._start_sizes(ladder) if own == sizes]
            for sizes in ladder
        ]
        return [
            hunt.replace(
                rungs=[x._replace(guests=own) for x, own in zip(hunt.rungs, guests, strict=False)]
            )
            for hunt in self.quarry.hunts
        ]

    def _start_sizes(self, ladder: Sequence[Sizes]) -> Iterator[tuple[Start, Sizes]]:
        for start in self.starts:
            for horizon in start.horizons or sorted({sizes.horizon for sizes in ladder}):
                sizes = ladder[0].replace(horizon=horizon, **start.sizes)
                yield start, with_epsilon(sizes, self.request.epsilon)

    def _has_tail(self, env: Environment, horizon: int) -> bool:
        dtype = self.quarry.hunts[0].court.dtype
        return bool(
            np.isfinite(tail_bounds(self.quarry.learner, env, horizon, np.zeros(1), dtype)).any()
        )

    def _tail_aims(self, path: _Path) -> list[Aim]:
        space, horizon, _ = path.hunt.rungs[-1]
        return [Aim("tail")] if self._has_tail(space.example, horizon) else []

    def _other_aims(self, path: _Path) -> list[_Path]:
        aims = [Aim("share")] if any(found.bounds_differ for found in path.founds) else []
        hunt = path.hunt.replace(searches=2)
        return [_Path(path.along, hunt.replace(aim=aim)) for aim in aims + self._tail_aims(path)]

    def _sides(self, path: _Path) -> Iterator[_Path]:
        place = [sizes.horizon for sizes in path.sizes].index(SIDE_HORIZON)
        base, found = path.sizes[place], path.founds[place]
        for aim in Aim("share" if np.isfinite(found.share) else "value"), *self._tail_aims(path):
            for name in [
                n for n in sizes_of(path.hunt) if n in _SIDES and n not in self.request.given
            ]:
                start = base.replace(horizon=base.horizon * _LONGER.get(name, 1))
                for values in _SIDES[name]:
                    ladder = [self._moved(start, name, value) for value in values]
                    if side := self._onward(path.hunt.replace(aim=aim), found, name, ladder):
                        yield side

    def _moved(self, sizes: Sizes, name: str, value: int) -> Sizes:
        sizes = sizes.replace(**{name: value})
        if name == "num_actions" and "num_functions" not in self.request.given:
            sizes = sizes.replace(num_functions=max(value, sizes.num_functions))
        return with_epsilon(sizes, self.request.epsilon)

    def _onward(self, hunt: Hunt, found: Found, along: str, ladder: list[Sizes]) -> _Path | None:
        """One search from what was found, as far up the ladder as the learner can be played."""
        rungs, budget = [], self.request.effort.budget
        for sizes in ladder:
            try:
                [rung] = rungs_of(hunt.rungs[0].space, [sizes])
                cost, reason = _cost(hunt, rung), "a round there is too slow"
            except Exception as refusal:  # A learner may fail to trace in any way.
                cost, reason = np.inf, str(refusal).partition("\n")[0].rstrip(".")
            if cost > max(_DEAREST_RUNG, _FURTHER * budget * 1e6):
                self.stops.append(f"It was not played at {sizes.only(along)}: {reason}.")
                break
            rungs.append(rung)
        onward = hunt.replace(rungs=rungs, searches=1, lines=[found.pooled], budget=budget / 2)
        return _Path(along, onward) if rungs else None

    def _further(self, paths: list[_Path]) -> Work[list[_Path]]:
        """One size at a time, where the share of the bound is largest."""
        left, further = _FURTHER * self.request.effort.budget * 1e6, []
        while rising := [path for path in paths if path.is_rising]:
            path = max(rising, key=lambda path: path.probes[-1].found.ratio_to_bound)
            paths.remove(path)
            top, stops = path.sizes[-1], len(self.stops)
            try:
                ladder = [self._moved(top, path.along, _STEP * getattr(top, path.along))]
            except InputError:
                ladder = []
            onward = self._onward(path.hunt, path.founds[-1], path.along, ladder)
            if onward is None or (cost := _cost(onward.hunt, onward.hunt.rungs[0])) > left:
                rises = f"The share of the bound still rises at {top.only(path.along)}"
                self.stops[stops:] = [f"{rises}, where the budget ends."]
                continue
            left -= cost
            yield from self._walk(onward)
            further.append(onward)
            paths.append(dataclasses.replace(onward, probes=[path.probes[-1], *onward.probes]))
        return further

    def _walk(self, path: _Path, reports: bool = True) -> Work[None]:
        path.founds = yield from path.hunt.run()
        if reports:
            pairs = zip(path.sizes, path.founds, strict=True)
            path.probes = yield from together(
                [self._probe(path.along, *x, path.hunt) for x in pairs]
            )

    def _probe(self, along: str, sizes: Sizes, found: Found, hunt: Hunt) -> Work[Probe]:
        """A large size has fewer seeds, unless its race came near the bound."""
        seeds = self.request.effort.seeds
        affordable = 2 * hunt.budget * 1e6 / (sizes.horizon * found.weight)
        if is_tail := hunt.aim.kind == "tail":
            seeds = int(
                np.clip(
                    affordable,
                    seeds if found.value > _NEAR**4 / 2 else _FEWEST_SEEDS,
                    max(seeds, _MOST_TAIL_SEEDS),
                )
            )
        elif hunt.searches == 1 and not found.share > _NEAR:
            seeds = int(min(max(affordable, _FEWEST_SEEDS), seeds))
        dtype = hunt.court.dtype if is_tail else None
        played = yield from played_anew(
            hunt.learner, found.env, sizes.horizon, seeds, found.weight, dtype
        )
        return Probe(along, sizes, played)

    def _given(self, start: Start, sizes: Sizes) -> Work[Probe]:
        hunt, seeds, dtype = self.quarry.hunts[0], self.request.effort.seeds, None
        if self._has_tail(start.env, sizes.horizon):
            affordable = 2 * hunt.budget * 1e6 / sizes.horizon
            seeds, dtype = max(seeds, int(min(affordable, _MOST_TAIL_SEEDS))), hunt.court.dtype
        played = yield from played_anew(hunt.learner, start.env, sizes.horizon, seeds, 1, dtype)
        return Probe("horizon", sizes, played, start.name)


def _cost(hunt: Hunt, rung: Any) -> float:
    return _RUNG_TRIALS * rung.horizon * hunt.weight(rung)
