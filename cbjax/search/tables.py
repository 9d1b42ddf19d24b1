"""Finite classes, and the known hard instances among them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbjax.core import Environment
from cbjax.environments import GivenTables
from cbjax.search.space import Genes
from cbjax.search.template import ABOVE, BELOW, LEVEL, NEEDLE, ONE, ROWS, ZERO, Template, index


class Tables(Template):
    """The kinds of row are the truth, and two kinds of decoy."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return super().shapes | {"spun": (ROWS,), "share": ()}

    def instance(self, genes: Genes) -> Environment:
        kinds, turns = self._members(genes)
        ranks = (self._ranks(genes) - turns[..., None]) % self.sizes.num_actions
        truth = int(index(genes["places"][0], len(kinds)))
        functions = np.roll(self._losses(genes, kinds, ranks), truth, 0)
        return GivenTables(functions=functions, truth=truth, **self._schedule(genes))

    def patterns(self) -> Iterator[dict[str, Any]]:
        """Needles, and a truth against decoys that agree with it on the action that they favour."""
        for level, g in (1, 1), (1, 0.5), (-0.5, 0.25):
            yield {"colours": NEEDLE, "level": level, "g": g, "spun": 1}
        yield {"colours": _against([ZERO, ONE, ONE, ONE], [ONE, ZERO, ONE, ONE])}
        hidden = LEVEL, ZERO, ONE, ONE
        for level, h in (0, 1), (0.8, 1), (0, 2**-11), (-0.6, 2**-11):
            yield {"colours": _against(hidden, [LEVEL, *[ABOVE] * 3]), "level": level, "h": h}

    def known(self, rng: np.random.Generator) -> Iterator[Genes]:
        """Needles at three levels of loss, and decoys all alike; with ε, `Decoy` first."""
        epsilon = self.sizes.epsilon
        for factor in (1, 2, 0.5, 4) if self.phases > 1 and self.num_contexts > 1 else ():
            g = min(factor * epsilon * math.sqrt(self.sizes.num_actions) / 2, 0.5)
            truth = [[ABOVE] * 4, [BELOW, LEVEL, ABOVE, ABOVE]]
            decoy = [[LEVEL] * 4, [ABOVE, LEVEL, ABOVE, ABOVE]]
            errors = [[[-1], [0]], [[0], [0]]]
            colours = [truth, decoy, decoy]
            yield self.filled(colours=colours, g=g, h=epsilon, errors=errors, often=[-1, 1])
        for g, end in itertools.product(self.known_gaps(), (0, 1, -1)):
            common = {"g": g, "h": g, "places": rng.uniform(-1, 1, 3)}
            common["level"] = {0: g, 1: 1, -1: 2 * g - 1}[end]
            common["errors"] = rng.choice([-1, 1]) * np.array([-1, 1, 1, 1])
            yield self.filled(colours=NEEDLE, spun=1, **common)
            if end == 0:
                yield self.filled(colours=_against(NEEDLE, [ABOVE, LEVEL, ABOVE, ABOVE]), **common)


def _against(truth: Any, decoy: Any) -> np.ndarray:
    return np.array([truth, decoy, decoy])[:, None]
