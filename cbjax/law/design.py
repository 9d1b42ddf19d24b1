"""The sizes at which a law is measured, and the search for the hardest instance at each.

Every size has a ladder, along which all others are fixed. A few more points are large in several
sizes at once, which shows whether one formula fits them all.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbjax.analysis.intervals import mean_error
from cbjax.search.arena import Work, playing, together
from cbjax.search.families import rungs_of, sizes_of
from cbjax.search.hardest import Hardest, played_anew, tested
from cbjax.search.hunt import Found, Hunt
from cbjax.search.plans import Quarry
from cbjax.search.sizes import EPSILON, Sizes, with_epsilon
from cbjax.search.tasks import Line, fresh_seeds

JOINT = "joint"
"""In place of a size, for the points that belong to no ladder."""

_LADDERS: dict[str, tuple[dict[str, int], tuple[float, ...]]] = {  # The other sizes, and its own.
    "horizon": ({}, tuple(4**power for power in range(5, 11))),
    "num_actions": ({"horizon": 2**14, "num_functions": 64}, (2, 4, 8, 16, 32, 64)),
    "num_functions": ({"horizon": 2**12}, (4, 16, 64, 256, 1024, 4096)),
    "dimension": ({"horizon": 2**14}, (2, 4, 8, 16, 32, 64)),
    "epsilon": ({"horizon": 2**16}, tuple(2.0**-power for power in range(8, 2, -1))),
}
_JOINT = (
    Sizes(horizon=2**16, num_actions=16, num_functions=16, dimension=8),
    Sizes(horizon=2**14, num_actions=8, num_functions=256, dimension=16),
)
_SATURATED = 1 / 3  # Of the opening regret per round, over a whole run on the easiest instances.
_OPENING_ROUNDS, _LONGER, _MOST_LENGTHENINGS = 32, 4, 2
# Of the budget. What is hard changes its shape as K or d grows, but hardly as these do.
_SHARES = {"num_functions": 1 / 4, "epsilon": 1 / 4, JOINT: 1 / 4}
_MOST_EXTRA, _MOST_FOR_NOISE, _ERROR = 8, 4, 0.025
_DEAREST_TRIAL = 2**23  # In rounds of weight 1.


class Ladder(NamedTuple):
    """The hardest instances along one size."""

    along: str
    sizes: list[Sizes]
    winners: list[Found]
    hardest: list[Hardest]
    notes: list[str]


def first_ladder() -> list[Sizes]:
    """That of the horizon, from which the others start."""
    return _sizes("horizon")


def _sizes(along: str) -> list[Sizes]:
    fixed, values = _LADDERS[along]
    changes: list[dict[str, Any]] = [{"horizon": 2, **fixed, along: value} for value in values]
    ladder = [Sizes(**change) for change in changes]
    return ladder if along == "epsilon" else [with_epsilon(sizes, EPSILON) for sizes in ladder]


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    """One learner in one family. On `misspecified` it meets the first model that suits it."""

    quarry: Quarry
    seeds: int
    groups: int
    """How many designs share the chance of a false alarm."""

    @property
    def hunt(self) -> Hunt:
        return self.quarry.hunts[0]

    @property
    def names(self) -> list[str]:
        """Of the sizes that have a ladder."""
        own = [name for name in sizes_of(self.hunt) if name in _LADDERS]
        return [*own, "epsilon"] if self.quarry.family == "misspecified" else own

    def planned_sizes(self) -> list[Sizes]:
        """Of every ladder, before any horizon is made longer."""
        return [sizes for name in self.names for sizes in _sizes(name)]

    def planned_rounds(self) -> float:
        """Roughly."""
        return 1.5 * self.hunt.planned_rounds() + self.seeds * 2 * 4**10

    def run(self) -> Work[list[Ladder]]:
        founds = yield from self.hunt.run()
        start = founds[2].pooled  # At T = 2¹⁴. From there, the searches are independent again.
        taken = {sizes.only(*self.names) for sizes in self.planned_sizes()}
        joint = [with_epsilon(sizes, EPSILON) for sizes in _JOINT]
        joint = [sizes for sizes in joint if sizes.only(*self.names) not in taken]
        works = [self._reported(Ladder("horizon", first_ladder(), founds, [], []))]
        works += [self._ladder(name, _sizes(name), start) for name in self.names[1:]]
        ladders = yield from together([*works, self._ladder(JOINT, joint, start)])
        marked = iter(tested([x for ladder in ladders for x in ladder.hardest], self.groups))
        return [x._replace(hardest=[next(marked) for _ in x.hardest]) for x in ladders]

    def _ladder(self, along: str, sizes: list[Sizes], start: Line) -> Work[Ladder]:
        notes: list[str] = []
        sizes = list(self._playable(sizes, notes))
        if along != JOINT and sizes:
            sizes = yield from self._unsaturated(along, sizes, notes)
        rungs, budget = (
            rungs_of(self.hunt.rungs[0].space, sizes),
            self.hunt.budget * _SHARES.get(along, 1),
        )
        hunt = self.hunt.replace(rungs=rungs, lines=[start] * self.hunt.searches, budget=budget)
        hunt = hunt.replace(knockout_seeds=2 * (self.seeds // 16))
        if along == "dimension":  # Each doubling makes other instances hard.
            hunt = hunt.replace(always_evolves=True)
        if along == JOINT:
            hunt = hunt.replace(lines=[start], searches=1, always_evolves=True)
        founds = yield from hunt.run()
        return (yield from self._reported(Ladder(along, sizes, founds, [], notes)))

    def _playable(self, ladder: list[Sizes], notes: list[str]) -> Iterator[Sizes]:
        for sizes in ladder:
            try:
                reason = "a round is too slow" if self._cost(sizes) > _DEAREST_TRIAL else ""
            except Exception as refusal:  # A learner may fail to trace in any way.
                reason = str(refusal).partition("\n")[0].rstrip(".")
            if reason:
                notes.append(f"it was not played at {sizes.only(*self.names)}: {reason}")
            else:
                yield sizes

    def _cost(self, sizes: Sizes) -> float:
        return sizes.horizon * self.hunt.weight(rungs_of(self.hunt.rungs[0].space, [sizes])[0])

    def _unsaturated(self, along: str, ladder: list[Sizes], notes: list[str]) -> Work[list[Sizes]]:
        """With a horizon at which the learner has learned the easy instances of the top size."""
        if along == "epsilon":  # There, linear regret is what is measured.
            return ladder
        lengthenings, last = 0, np.inf
        while (share := (yield from self._saturation(ladder[-1]))) > _SATURATED:
            longer = [with_epsilon(x.replace(horizon=_LONGER * x.horizon), EPSILON) for x in ladder]
            is_stuck = share > 0.9 * last or lengthenings == _MOST_LENGTHENINGS
            if is_stuck or self._cost(longer[-1]) > _DEAREST_TRIAL:
                notes.append(f"regret is saturated at {ladder[-1].only(along, 'horizon')}")
                break
            ladder, lengthenings, last = longer, lengthenings + 1, share
        return ladder

    def _saturation(self, sizes: Sizes) -> Work[float]:
        [(space, horizon, _)] = rungs_of(self.hunt.rungs[0].space, [sizes])
        envs = [space.instance(genes) for genes in space.corners()[::2]]
        seeds = fresh_seeds(np.random.default_rng(0), 2)
        played = yield from playing(self.hunt.learner, envs, horizon, seeds)
        rounds = self.hunt.court.grid(self.hunt.learner, envs, horizon).rounds
        rates = np.nan_to_num(mean_error(played.regret, axis=1)[0]).max(0) / rounds
        return float(rates[-1] / max(rates[rounds <= _OPENING_ROUNDS].max(), 1e-9))

    def _reported(self, ladder: Ladder) -> Work[Ladder]:
        """A point has more seeds where two budgets pay for them, or its noise calls for them."""
        plays = []
        for sizes, found in zip(ladder.sizes, ladder.winners, strict=True):
            affordable = 2 * self.hunt.budget * 1e6 / (sizes.horizon * found.weight) / self.seeds
            needed = min(np.ceil((found.noise / _ERROR) ** 2 / self.seeds), _MOST_FOR_NOISE)
            seeds = self.seeds * int(np.clip(max(affordable, needed), 1, _MOST_EXTRA))
            plays.append(
                played_anew(self.hunt.learner, found.env, sizes.horizon, seeds, found.weight)
            )
        return ladder._replace(hardest=(yield from together(plays)))
