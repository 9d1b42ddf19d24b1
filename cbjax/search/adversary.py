"""Oblivious adversaries, and the known hard instances among them."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from cbjax.core import Environment
from cbjax.environments import GivenPhases
from cbjax.search.space import Genes
from cbjax.search.template import (
    ACTIONS,
    CONTEXTS,
    LEVEL,
    NEEDLE,
    ONE,
    ROWS,
    ZERO,
    Template,
    index,
)


@dataclasses.dataclass(frozen=True)
class Adversary(Template):
    """The kinds of row are the phases. Each kind of policy advises one kind of action."""

    phases: int = ROWS
    is_adversarial = True

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = super().shapes | {"cycles": ()}
        of_policies = {"advice": (ROWS, CONTEXTS), "spun": (ROWS,), "share": ()}
        return shapes if self.is_single else shapes | of_policies

    @property
    def numbers_read(self) -> int:
        return self.sizes.num_actions if self.is_single else super().numbers_read

    def without_contexts(self) -> Self:
        """Against the constant policies."""
        return dataclasses.replace(self, is_single=True)

    def filled(self, g: float = 0.5, h: float = 0.5, **genes: Any) -> Genes:
        return super().filled(g, h, **{"advice": -1, "spun": 1} | genes)

    def instance(self, genes: Genes) -> Environment:
        ranks, count = self._ranks(genes), self.sizes.num_actions
        settings = self._schedule(genes) | {"means": self._losses(genes, np.arange(ROWS), ranks)}
        cycles = max(1, round((self.sizes.horizon / 2) ** (2 * float(genes["cycles"]) - 1)))
        if self.is_single:
            return GivenPhases(means=settings["means"], lengths=settings["lengths"], cycles=cycles)
        kinds, turns = self._members(genes)
        advice = index(genes["advice"], ACTIONS)[kinds[:, None], self._context_kinds(genes)]
        policies = (advice + turns - ranks[:, 0]) % count
        policies = np.roll(policies, int(index(genes["places"][0], len(kinds))), 0)
        return GivenPhases(policies=policies, cycles=cycles, **settings)

    def patterns(self) -> Iterator[dict[str, Any]]:
        """Needles, and two policies that take turns."""
        for level, g in (1, 1), (-0.5, 0.25):
            yield {"colours": NEEDLE, "level": level, "g": g}
        yield {"colours": NEEDLE, "level": 1, "g": 1, "spun": -1, "advice": [[-1], [-0.4], [-0.4]]}
        later = [ONE, ZERO, ONE, ONE]
        for other, first in itertools.product((ONE, LEVEL), (0, -0.3)):
            colours = np.array([[ZERO, other, ONE, ONE], later, later])[:, None]
            yield {"colours": colours, "lengths": [first, 0, -1]}
        yield {"colours": _in_turn([0, 1, 2]), "level": 1, "g": 1}

    def known(self, rng: np.random.Generator) -> Iterator[Genes]:
        """The same with small gaps, at middling and large losses."""
        turns = ([0, 0, 0], 0), ([0, 1, 1], [0, 0, -1]), ([0, 1, 0], 0)
        for g, (best, lengths), is_large in itertools.product(self.known_gaps(), turns, (1, 0)):
            places, level = rng.uniform(-1, 1, 3), 1 if is_large else g
            yield self.filled(
                g, g, colours=_in_turn(best), lengths=lengths, level=level, places=places
            )


def _in_turn(best: list[int]) -> np.ndarray:
    """The colours of a needle that lies at these kinds of action, phase by phase."""
    return np.array([np.roll(NEEDLE, action) for action in best])[:, None]
