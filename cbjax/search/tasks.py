"""The two pieces of work of a search. Each is a pure function, to be stored or sent elsewhere."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbjax._version import __version__
from cbjax.core import Environment, Learner
from cbjax.search.aims import Aim
from cbjax.search.evolution import Evolution
from cbjax.search.playing import Court
from cbjax.search.space import Genes, Space
from cbjax.simulator.checks import MAX_SEEDS
from cbjax.simulator.frozen import fingerprint

Arrays = dict[str, np.ndarray]

_ENOUGH_FOR_PARTS = 1500  # With fewer trials, a step neither tries coarse instances nor polishes.
_ENOUGH_FOR_SEEDS = 256
_COARSE_SHARE, _POLISH_SHARE = 0.12, 0.3


def fresh_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    """Seeds that no sweep can use, so that a winner's regret there is not biased by its win."""
    return rng.integers(MAX_SEEDS, 2**32, count)


@dataclasses.dataclass(frozen=True, eq=False)
class Trials:
    """Instances of one size on some seeds. It gives the arrays of `Played`."""

    learner: Learner
    envs: Sequence[Environment]
    horizon: int
    seeds: np.ndarray
    record: str = "regret"

    @property
    def rounds(self) -> float:
        return len(self.envs) * len(self.seeds) * self.horizon

    def name(self, court: Court) -> str | None:
        played = court.name_of(self.learner, self.envs, self.horizon, self.record)
        return played and f"trials-{fingerprint((played, self.seeds))}"

    def run(self, court: Court) -> Arrays:
        return court.play(self.learner, self.envs, self.horizon, self.seeds, self.record)._asdict()


class Line(NamedTuple):
    """What one search hands from a size to the next, the best first."""

    best: list[Genes]
    coarse: list[Genes]
    """With large gaps. Such an instance may lose at a short horizon, and yet have linear regret."""

    @classmethod
    def read(cls, arrays: Arrays) -> "Line":
        """From a step's result."""
        genes = {name[5:]: values for name, values in arrays.items() if name.startswith("gene.")}
        count, total = int(arrays["best"]), len(next(iter(genes.values())))
        every = [{name: np.asarray(x[row]) for name, x in genes.items()} for row in range(total)]
        return cls(every[:count], every[count:])


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """One search's work at one size. `Line.read` reads what it gives."""

    learner: Learner
    space: Space
    horizon: int
    aim: Aim
    limit: float
    """The tail bound, if that is the aim."""
    line: Line
    is_new: bool
    """Whether the instance's shape is new to the line, so that the known families are tried."""
    trials: int
    entropy: tuple[int, ...]

    @property
    def rounds(self) -> float:
        return self.trials * self.horizon

    def name(self, court: Court) -> str | None:
        played = court.name_of(self.learner, [self.space.example], self.horizon, self.aim.played)
        line = [[sorted(genes.items()) for genes in part] for part in self.line]
        asked = self.space.name, self.aim, repr(self.limit), self.is_new, self.trials, self.entropy
        return played and f"step-{fingerprint((__version__, played, asked, line))}"

    def run(self, court: Court) -> Arrays:
        space, rng, failures = self.space, np.random.default_rng(self.entropy), 0

        def evolution(
            vary: Callable[..., Genes], curiosity: float, late: bool = False
        ) -> Evolution:
            def score(envs: Sequence[Environment], count: int) -> np.ndarray:
                nonlocal failures
                seeds = fresh_seeds(rng, count)
                played = court.play(self.learner, envs, self.horizon, seeds, self.aim.played)
                failures += int((played.failed_at > 0).sum())
                return self.aim.scores(played, self.horizon, self.limit, late)

            seeds = self.aim.seeds // 2 if self.trials < _ENOUGH_FOR_SEEDS else self.aim.seeds
            return Evolution(space, vary, score, self.aim.statistic, seeds, curiosity, not late)

        def coarse_child(genes: Genes, rng: np.random.Generator) -> Genes:
            return space.coarsened(space.child(genes, rng))

        coarse, left, has_parts = self.line.coarse, self.trials, self.trials >= _ENOUGH_FOR_PARTS
        if has_parts and (corners := space.corners()):
            starts: list[Any] = [*coarse, *(corners[place] for place in rng.permutation(16)[:8])]
            # Regret that is still growing at the end foretells a violation at a longer horizon.
            lasting = evolution(coarse_child, 0.6, late=True)
            coarse = lasting.run(starts, _COARSE_SHARE * left, rng, favours=False)[:2]
            left *= 1 - _COARSE_SHARE
        polish = _POLISH_SHARE * self.trials if has_parts else 0
        sharp = evolution(space.child, 0.4 if self.is_new else 0.1)
        best = sharp.run(self._starts(coarse, rng), left - polish, rng, bool(self.line.best))
        if polish:
            best = evolution(space.polished, 0).run(best, polish, rng, favours=True)
        every = [*best[:2], *coarse]
        genes = {f"gene.{name}": np.stack([each[name] for each in every]) for name in every[0]}
        return genes | {"best": np.array(len(best[:2])), "failures": np.array(failures)}

    def _starts(self, coarse: list[Genes], rng: np.random.Generator) -> list[Genes]:
        """In order of promise, since a step at a large size can play only the first few."""
        leader, *others = [self.space.carried(genes) for genes in self.line.best] or [[]]
        followers = [genes for variants in others for genes in variants[:2]]
        known = list(self.space.known(rng))[: None if self.is_new else 2]
        first = [*leader[:4], *coarse[:2], *known[:2], *followers[:2], *leader[4:]]
        return [*first, *followers[2:], *coarse[2:], *known[2:]]


Task = Trials | Step
