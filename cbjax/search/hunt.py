"""One learner's hardest instance of one space, at each of a ladder of sizes.

Several searches climb the ladder, and share nothing but the corner cases. At each size:

1. Each evolves from what it found at the last size, for as long as its budget allows.
2. Their winners race the best corner cases on further seeds, and one of them is chosen.

The race also shows how far each search fell short, which is the search's share of any error.
Where the budget pays for too few trials to tell instances apart, nothing evolves. The last winner
then races its own variants and the corner cases, and gives way only to a clearly harder one.
If regret then falls behind its own growth so far, the searches evolve there after all.

That is enough to find a violation. An exponent needs the hardest of many near rivals, so a hunt may
pay for a knockout wherever its race has few seeds.
"""

import dataclasses
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbjax.analysis.intervals import mean_error
from cbjax.core import Environment, InputError, Learner
from cbjax.core.fields import is_real
from cbjax.search.aims import Aim, tail_bounds
from cbjax.search.arena import Work, playing, together
from cbjax.search.playing import Court, Played
from cbjax.search.space import Genes, Space
from cbjax.search.tasks import Line, Step, fresh_seeds
from cbjax.simulator.lanes import signature

DEFAULT_BUDGET = 16.0
"""Millions of rounds for each search at each size."""
SEARCHES = 4

_MOST_BUDGET = 1e6
_AGREEMENT = 0.75
_CLEARLY, _OVER = 3, 1.25  # Standard errors; and a factor, for an instance above its bound.
_VARIANTS, _KNOWN = 4, 5
_SHORT_HORIZON = 1024  # A new shape is first searched here, where generations are cheap.
_SMALL_ROUND = 64  # The numbers that a round of weight 1 reads.
_FEWEST_TRIALS, _FEWEST_SHORT_TRIALS = 192, 96  # Of a step; of one that cannot be spared.
_BEHIND = 0.85
_RACERS, _MOST_RACE_SEEDS, _FINAL_SEEDS = 8, 256, 16
_SURVIVORS, _OUT = (6, 3, 1), 2.5  # Of each heat of a knockout; standard errors behind its leader.


class Rung(NamedTuple):
    """One size."""

    space: Space
    horizon: int
    guests: Sequence[Environment] = ()
    """The user's own instances of this size, which join the race."""


class Found(NamedTuple):
    """The winner at one size, and what it scored when it was chosen."""

    leaders: list[Environment]
    """The winner, and then the runner-up."""
    value: float
    noise: float
    """One trial's standard deviation, over that score."""
    seeds: int
    share: float
    """Of its bound; NaN if it has none."""
    race: np.ndarray
    """(search, seed): the scores of each search's own winner, or of a better corner or guest."""
    lines: list[Line]
    failures: int
    bounds_differ: bool
    """Whether instances had different bounds, so that the hardest need not be the tightest."""
    weight: float

    @property
    def env(self) -> Environment:
        return self.leaders[0]

    @property
    def pooled(self) -> Line:
        """What all the searches found, for one search to go on from."""
        lines = [self.lines[place] for place in np.argsort(-self.race.mean(1), kind="stable")]
        best = [genes for line in lines for genes in line.best[:1]]
        return Line(best, [genes for line in lines for genes in line.coarse[:1]])

    @property
    def weakest(self) -> float:
        """The share of the best that the weakest search found; 1 if noise can explain that."""
        means = self.race.mean(1)
        mean, error, _ = mean_error(self.race[means.argmax()] - self.race[means.argmin()])
        return float(np.exp(self.shortfalls.min())) if mean > _CLEARLY * error else 1.0

    @property
    def shortfalls(self) -> np.ndarray:
        """For each search, the logarithm of what it found over the best."""
        means = self.race.mean(1)
        return np.log(np.clip(means / means.max(), 0.1, 1)) if means.max() > 0 else 0 * means


class _Heat(NamedTuple):
    """Instances that have played the same seeds."""

    envs: list[Environment]
    played: Played
    scores: np.ndarray
    values: np.ndarray
    shares: np.ndarray


def checked_budget(budget: Any) -> float:
    """Millions of rounds, as a float."""
    if not (is_real(budget) and 0 < budget <= _MOST_BUDGET):
        raise InputError(f"budget counts millions of rounds, from above 0 to 1e6, not {budget!r}")
    return float(budget)


@dataclasses.dataclass(frozen=True, eq=False)
class Hunt:
    """Independent searches along one ladder."""

    learner: Learner
    rungs: Sequence[Rung]
    court: Court
    budget: float = DEFAULT_BUDGET
    seed: int = 0
    aim: Aim = dataclasses.field(default_factory=Aim)
    searches: int = SEARCHES
    lines: Sequence[Line] = ()
    """What each search starts from, if it goes on from another hunt."""
    always_evolves: bool = False
    """For sizes that are too far apart to carry a winner between them."""
    knockout_seeds: int = 0
    """Of a knockout's first heat. Each further one has twice as many."""

    def replace(self, **changes: Any) -> "Hunt":
        return dataclasses.replace(self, **changes)

    def weight(self, rung: Rung) -> float:
        """About what a round costs, against one of the default sizes. Tracing may refuse it."""
        example = rung.space.example
        program = self.court.grid(self.learner, [example], rung.horizon, self.aim.played).program
        contexts = getattr(rung.space, "num_contexts", 0)
        return max(1, (rung.space.numbers_read + contexts + program.state_bytes / 8) / _SMALL_ROUND)

    def affordable(self, rung: Rung) -> float:
        """How many trials the budget pays for. A short one costs as much as `_SHORT_HORIZON`."""
        return self.budget * 1e6 / (max(rung.horizon, _SHORT_HORIZON) * self.weight(rung))

    def planned_rounds(self) -> int:
        """About how many rounds `run` plays."""
        total = 0
        for place, (rung, is_own) in enumerate(self._ladder()):
            trials = self.searches * self._trials(rung, is_own, place == 0 and not self.lines)
            if is_own:
                trials += _RACERS * self._race_seeds(rung)
            total += trials * rung.horizon
        return total

    def run(self) -> Work[list[Found]]:
        """The winner at each size."""
        lines, shape, failures = list(self.lines) or [Line([], [])] * self.searches, None, 0
        found: list[Found] = []
        for rung, is_own in self._ladder():
            is_new, shape = shape != signature(rung.space.example), signature(rung.space.example)
            trials, limit = self._trials(rung, is_own, not lines[0].best), self._limit(rung)
            best_corners = self._best_corners(rung, rung.space.corners() if is_own else [])
            (new, failed), corners = yield from together(
                [self._evolved(rung, lines, is_new, trials), best_corners]
            )
            failures += failed
            if not is_own:  # What was hard at a long horizon may be so again.
                pairs = zip(new, lines, strict=True)
                lines = [Line([*own.best[:1], *old.best[:3]], own.coarse) for own, old in pairs]
                continue
            winner = None
            if self._race_seeds(rung) < 4 * self.knockout_seeds:
                last = found[-1] if found else None
                winner = yield from self._knockout(rung, new, corners, limit, last, trials > 0)
            elif not trials:
                winner = yield from self._carry(rung, lines, corners, limit, found[-1:])
                if self._falls_behind(winner, found):
                    leader = winner.pooled.best[:1]
                    lines = [Line([*line.best[:1], *leader], line.coarse) for line in lines]
                    new, failed = yield from self._evolved(rung, lines, False, _FEWEST_SHORT_TRIALS)
                    winner, failures = None, failures + failed
            if winner is None:
                winner = yield from self._race(rung, new, corners, limit)
            found.append(winner._replace(failures=winner.failures + failures))
            lines, failures = [Line(x.best, [*x.coarse[:2], *corners[:1]]) for x in winner.lines], 0
        return found

    def _evolved(
        self, rung: Rung, lines: list[Line], is_new: bool, trials: int
    ) -> Work[tuple[list[Line], int]]:
        """Each search after a step of so many trials, if any; and how many trials failed."""
        if not trials:
            return lines, 0
        asked = self.learner, rung.space, rung.horizon, self.aim, self._limit(rung)
        results = yield [
            Step(*asked, line, is_new, trials, self._entropy(rung, search))
            for search, line in enumerate(lines)
        ]
        return list(map(Line.read, results)), sum(int(each["failures"]) for each in results)

    def _falls_behind(self, winner: Found, found: list[Found]) -> bool:
        """Whether its score is clearly below what the last two sizes foretell."""
        last = found[-2:]
        if self.aim.kind == "tail" or not last or min(each.value for each in last) <= 0:
            return False
        foretold = last[-1].value * max(last[-1].value / last[0].value, 1)
        error = np.sqrt(sum(each.noise**2 / each.seeds for each in (*last, winner)))
        return winner.value < (_BEHIND - 2 * error) * foretold

    def _ladder(self) -> list[tuple[Rung, bool]]:
        """The rungs, and before each new shape a short one that is not reported."""
        ladder, shape = [], None
        for rung in self.rungs:
            if shape != signature(rung.space.example) and rung.horizon > 2 * _SHORT_HORIZON:
                ladder.append((Rung(rung.space.at_horizon(_SHORT_HORIZON), _SHORT_HORIZON), False))
            ladder.append((rung, True))
            shape = signature(rung.space.example)
        return ladder

    def _trials(self, rung: Rung, is_own: bool, is_first: bool) -> int:
        """Of one search's step; 0 if it is not worth taking."""
        trials = int(self.affordable(rung))
        if is_first or self.always_evolves:
            return max(trials, _FEWEST_SHORT_TRIALS)
        return trials if trials >= (_FEWEST_TRIALS if is_own else _FEWEST_SHORT_TRIALS) else 0

    def _race_seeds(self, rung: Rung) -> int:
        wanted = self.affordable(rung) * max(self.searches, 2) / (2 * _RACERS)
        return 2 * int(np.clip(wanted / 2, 1, _MOST_RACE_SEEDS / 2))

    def _entropy(self, rung: Rung, search: int) -> tuple[int, ...]:
        return (
            self.seed,
            search,
            zlib.crc32(f"{rung.space.name} {rung.horizon} {self.aim}".encode()),
        )

    def _limit(self, rung: Rung) -> float:
        if self.aim.kind != "tail":
            return np.nan
        example, seeds = rung.space.example, np.zeros(1)
        return float(
            tail_bounds(self.learner, example, rung.horizon, seeds, self.court.dtype)[0, 0]
        )

    def _playing(self, rung: Rung, envs: Sequence[Environment], seeds: np.ndarray) -> Work[Played]:
        return playing(self.learner, envs, rung.horizon, seeds, self.aim.played, self.weight(rung))

    def _best_corners(self, rung: Rung, corners: list[Genes]) -> Work[list[Genes]]:
        """Those whose regret lasts, at as long a horizon as half the budget pays for."""
        if not corners:
            return []
        share = min(self.affordable(rung) / (4 * len(corners)), 1)
        horizon = min(max(int(share * rung.horizon), _SHORT_HORIZON), rung.horizon)
        short = Rung(rung.space.at_horizon(horizon), horizon)
        seeds = fresh_seeds(np.random.default_rng(self._entropy(rung, self.searches)), 2)
        played = yield from self._playing(short, list(map(short.space.instance, corners)), seeds)
        scores = self.aim.scores(played, horizon, self._limit(short), late=share < 1).mean(1)
        return [corners[place] for place in np.argsort(-scores, kind="stable")[:3]]

    def _race(
        self, rung: Rung, lines: list[Line], corners: list[Genes], limit: float
    ) -> Work[Found]:
        """Among each search's own winner, and the corners."""
        genes = [*(line.best[0] for line in lines), *corners]
        spare = [each for line in lines for each in (*line.coarse[:1], *line.best[1:])]
        heat = yield from self._heat(rung, (genes + spare)[: max(len(genes), _RACERS)], limit)
        best, race = int(heat.values.argmax()), _by_search(heat, len(lines))
        return self._found(rung, heat, best, race, lines, _noise(heat.scores[[best]]))

    def _carry(
        self, rung: Rung, lines: list[Line], corners: list[Genes], limit: float, last: list[Found]
    ) -> Work[Found]:
        """The last winner against its variants. The searches keep the shortfalls that they had."""
        first = int(last[0].race.mean(1).argmax()) if last else 0
        others = [*lines[first].best[1:], *(x.best[0] for x in lines if x is not lines[first])]
        rivals = [rung.space.carried(x)[0] for x in (lines[first].coarse or others)[:1]]
        rivals += itertools.islice(rung.space.known(np.random.default_rng(0)), 1)
        genes = [*rung.space.carried(lines[first].best[0])[:_VARIANTS], *corners[:2], *rivals]
        heat = yield from self._heat(rung, genes, limit)
        # A few seeds of a skewed regret mostly miss its tail, and so understate its noise.
        noise = last[0].noise if last else _noise(heat.scores[:_VARIANTS])
        mean, errors, seeds = mean_error(heat.scores - heat.scores[0])
        error = np.maximum(errors, noise * np.abs(heat.values[:_VARIANTS]).max() / np.sqrt(seeds))
        is_harder = (mean > _CLEARLY * error) | heat.played.failed_at.any(1)
        is_harder[_VARIANTS:] |= heat.shares[_VARIANTS:] > max(1, _OVER * heat.shares[0])
        best = int(np.where(is_harder, heat.values, heat.values[0]).argmax())
        if 0 < best < len(genes):  # Regret with two modes can look steady on a few seeds.
            again = yield from self._heat(rung, [genes[0], genes[best]], limit, 1, _FINAL_SEEDS)
            best = (
                best
                if again.values[1] >= again.values[0] or heat.played.failed_at[best].any()
                else 0
            )
        if best < len(genes):
            carried = Line(
                [genes[best], *([genes[0]] if best else others[:1])], lines[first].coarse
            )
            lines = [carried if line is lines[first] else line for line in lines]
        race = last[0].race if last else np.repeat(heat.scores[[best]], len(lines), 0)
        return self._found(rung, heat, best, race, lines, noise)

    def _knockout(
        self,
        rung: Rung,
        lines: list[Line],
        corners: list[Genes],
        limit: float,
        last: Found | None,
        has_evolved: bool,
    ) -> Work[Found]:
        """Among all that was hard so far, and the known families. The weaker ones drop out."""
        carried, known = rung.space.carried, rung.space.known(np.random.default_rng(0))
        genes = [carried(line.best[0])[0] for line in (*lines, *self.lines[:1])]
        genes += carried(last.pooled.best[0])[:_VARIANTS] if last else []
        genes += [*itertools.islice(known, _KNOWN), *corners[:2]]
        heat = yield from self._heat(rung, genes, limit, 2, self.knockout_seeds)
        race = last.race if last and not has_evolved else _by_search(heat, len(lines))
        scores = heat.scores
        for stage, most in enumerate(_SURVIVORS, 1):
            kept = _survivors(scores, most)
            genes, scores = [genes[place] for place in kept], scores[kept]
            if len(genes) == 1:
                break
            heat = yield from self._heat(
                rung, genes, limit, 2 + stage, self.knockout_seeds << stage
            )
            scores = np.hstack([scores, heat.scores])
        lines, first = list(lines), int(race.mean(1).argmax())  # The winner joins that search.
        lines[first] = Line([genes[0], lines[first].best[0]], lines[first].coarse)
        winner = self._found(rung, heat, int(kept[0]), race, lines, _noise(scores))
        return winner._replace(value=float(scores.mean()), seeds=scores.size)

    def _heat(
        self, rung: Rung, genes: list[Genes], limit: float, stage: int = 0, count: int = 0
    ) -> Work[_Heat]:
        """These instances on the same new seeds: with the guests, or at a later stage so many."""
        envs = [rung.space.instance(each) for each in genes]
        guests = () if stage else rung.guests
        rng = np.random.default_rng(self._entropy(rung, self.searches + 1 + stage))
        seeds = fresh_seeds(rng, count if stage else self._race_seeds(rung))
        groups = [[env] for env in envs] if stage else [envs, *([env] for env in guests)]
        parts = yield from together([self._playing(rung, group, seeds) for group in groups])
        played = Played(*map(np.concatenate, zip(*parts, strict=True)))
        scores = self.aim.scores(played, rung.horizon, limit)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = mean_error(played.regret[..., -1] / played.bounds[..., -1])[0]
        return _Heat([*envs, *guests], played, scores, self.aim.statistic(scores), shares)

    def _found(
        self, rung: Rung, heat: _Heat, best: int, race: np.ndarray, lines: list[Line], noise: float
    ) -> Found:
        bounds = heat.played.bounds[..., -1]
        second = [place for place in np.argsort(-heat.values, kind="stable") if place != best][:1]
        return Found(
            leaders=[heat.envs[place] for place in (best, *second)],
            value=float(heat.values[best]),
            noise=noise,
            seeds=heat.scores.shape[1],
            share=float(heat.shares[best]),
            race=race,
            lines=lines,
            failures=int((heat.played.failed_at > 0).sum()),
            bounds_differ=bool(np.fmax.reduce(bounds, None) > 1.01 * np.fmin.reduce(bounds, None)),
            weight=self.weight(rung),
        )


def _by_search(heat: _Heat, searches: int) -> np.ndarray:
    """The scores of each search's own winner, or of a harder one that all of them were offered."""
    shared = range(searches, len(heat.values))
    own = [max([search, *shared], key=heat.values.__getitem__) for search in range(searches)]
    return heat.scores[own]


def _survivors(scores: np.ndarray, most: int) -> np.ndarray:
    """The places of the best, in order, without those that are clearly behind."""
    means, errors, _ = mean_error(scores)
    order = np.argsort(-means, kind="stable")[:most]
    return order[means[order[0]] - means[order] <= _OUT * np.hypot(errors[order[0]], errors[order])]


def _noise(scores: np.ndarray) -> float:
    return float(np.sqrt(scores.var(1, ddof=1).mean()) / (np.abs(scores.mean(1)).mean() + 1e-12))


def hardest_of(rivals: Sequence[Found]) -> Found:
    """Of several spaces' winners at one size. Search i stands for search i of every space."""
    races = np.stack([found.race[:, : min(x.race.shape[1] for x in rivals)] for found in rivals])
    best = races[races.mean(2).argmax(0), np.arange(races.shape[1])]
    failures = sum(found.failures for found in rivals)
    return max(rivals, key=lambda found: found.value)._replace(race=best, failures=failures)


def disagreement(winners: Sequence[Found], places: Sequence[str]) -> Iterator[str]:
    """A warning, if at one of these places some search found far less than another."""
    share, place = min(zip((winner.weakest for winner in winners), places, strict=True))
    if share < _AGREEMENT:
        yield (
            f"the {len(winners[0].race)} searches disagree: at {place}, the weakest found "
            f"{share:.0%} of what the best did. A larger budget may find more"
        )
