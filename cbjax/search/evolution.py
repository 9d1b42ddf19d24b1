"""An evolutionary search that tolerates noise. It needs no gradient, since coin flips carry none.

Each generation plays the best instances so far again, beside their children, on new seeds that all
of them share. Where trials are noisy, generations are fewer and have more seeds.
"""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from cbjax.core import Environment
from cbjax.search.space import Genes, Space

POPULATION = 16
_KEPT, _MOST_SEEDS = 4, 128
_MOST_GENERATIONS, _FEWEST_GENERATIONS = 40, 3
_FIRST_ERROR, _LAST_ERROR = 0.2, 0.06  # Of one generation's scores, as a share of them.
_DOUBT = 1.5  # Standard errors that a score is lowered by.


@dataclasses.dataclass(eq=False)
class _Candidate:
    genes: Genes
    env: Environment
    is_favoured: bool = False
    scores: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))


@dataclasses.dataclass(frozen=True)
class Evolution:
    """A way to vary instances, and to score them."""

    space: Space
    vary: Callable[[Genes, np.random.Generator], Genes]
    score: Callable[[Sequence[Environment], int], np.ndarray]
    """It plays on so many new seeds, and gives (instance, seed)."""
    statistic: Callable[[np.ndarray], float] = np.mean
    seeds: int = 4
    curiosity: float = 0.0
    """The share of children that come from nothing, at first."""
    is_fine: bool = True
    """Whether small differences matter, so that noisy trials call for more seeds."""

    def run(
        self, starts: Sequence[Genes], trials: float, rng: np.random.Generator, favours: bool
    ) -> list[Genes]:
        """The best few, best first, after about so many trials and at least one generation.

        If it `favours` the first start, that is given up only for a clearly better instance.
        """
        waiting, seen, left, noise = list(starts), [], trials, 0.5
        while not seen or left >= POPULATION * self.seeds:
            kept, seeds = seen[:_KEPT], self._seeds(trials, left, noise if self.is_fine else 0)
            genes, waiting = waiting[: POPULATION - len(kept)], waiting[POPULATION - len(kept) :]
            parents = [each.genes for each in kept] or list(genes)
            while len(kept) + len(genes) < POPULATION:
                is_new = not parents or rng.random() < self.curiosity * (left / trials) ** 2
                place = int(len(parents) * rng.random() ** 2)
                genes.append(self.vary(self.space.random(rng) if is_new else parents[place], rng))
            new = [_Candidate(each, self.space.instance(each)) for each in genes]
            new[0].is_favoured = favours and not seen
            scores = self.score([each.env for each in kept + new], seeds)
            for each, own in zip(kept + new, scores, strict=True):
                each.scores = np.append(each.scores, own)
            seen, noise = self._ranked(seen + new)
            left -= POPULATION * seeds
        return [each.genes for each in seen[:_KEPT]]

    def _seeds(self, trials: float, left: float, noise: float) -> int:
        """Of the next generation: an even number, and more as the differences get finer."""
        error = _LAST_ERROR + (_FIRST_ERROR - _LAST_ERROR) * left / trials
        least, most = (trials / POPULATION / n for n in (_MOST_GENERATIONS, _FEWEST_GENERATIONS))
        wanted = min(max((noise / error) ** 2, least), most, left / POPULATION, _MOST_SEEDS)
        return max(2 * int(wanted / 2), self.seeds)

    def _ranked(self, candidates: list[_Candidate]) -> tuple[list[_Candidate], float]:
        """The best by score less its error, so that luck must be repeated; and a trial's noise."""
        values = np.array([self.statistic(each.scores) for each in candidates])
        leaders = np.argsort(-values)[: 2 * _KEPT]
        spread = np.sqrt(np.mean([candidates[place].scores.var(ddof=1) for place in leaders]))
        noise = spread / (np.abs(values[leaders]).mean() + 1e-12)
        doubts = [0 if each.is_favoured else len(each.scores) ** -0.5 for each in candidates]
        worth = values - np.abs(values) * np.minimum(_DOUBT * noise * np.array(doubts), 0.9)
        order = np.argsort(-worth, kind="stable")[: 2 * POPULATION]
        return [candidates[place] for place in order], noise
