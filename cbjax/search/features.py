"""Linear models, and the known hard instances among them."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbjax.core import Environment
from cbjax.environments import GivenLinear
from cbjax.environments.given import RADIUS
from cbjax.search.space import Genes
from cbjax.search.template import (
    ABOVE,
    ACTIONS,
    BELOW,
    DETAILED_ROWS,
    LEVEL,
    ONE,
    ZERO,
    Template,
    colour_index,
    cut,
    gap,
    index,
)

_MINUS, _SMALL = BELOW, ABOVE
_NONE, _ALL, _SPIKE = [ZERO] * 4, [ONE] * 4, [_MINUS, ONE, ONE, ONE]


def _rows(*directions: list[float]) -> np.ndarray:
    return np.array(directions)[:, None]


_ARMS: dict[str, Any] = {
    "colours": _rows([ZERO, ONE, ONE, ONE], _NONE, [ZERO, LEVEL, LEVEL, LEVEL]),
    "level": 0.7,
    "lead": 1,
}
"""A bandit of d bad arms. They share a direction, which gives each a larger gap than ‖θ‖/√d."""


class Features(Template):
    """The kinds of row are directions, and the palette is 0, 1, a, −1 and h. ‖θ‖ is g/2.

    The first direction is shared by all. Of the second, each context has two of its own: one for
    its first action, and one for the rest. Of the third, every action has its own.
    """

    uses = "horizon", "num_actions", "dimension", "num_contexts"

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        # θ repeats `theta`, and `lead` adds to its first entry. That feature has its own noise.
        return super().shapes | {"theta": (4,), "lead": (), "noise": (2,)}

    @property
    def numbers_read(self) -> int:
        return self.sizes.num_actions * self.sizes.dimension

    @property
    def num_contexts(self) -> int:
        return self.sizes.num_contexts or max(2, self.sizes.dimension // 2)

    @property
    def natural_gap(self) -> float:
        return self.sizes.dimension * math.sqrt(self.sizes.num_actions / self.sizes.horizon)

    def without_contexts(self) -> None:
        return None

    def instance(self, genes: Genes) -> Environment:
        dimension, (g, h) = self.sizes.dimension, gap(genes["gaps"])
        noise = genes["noise"].clip(0)[np.minimum(np.arange(dimension), 1)]
        noise, features = cut(noise / math.sqrt(dimension)), self._features(genes, h)
        # The largest c ≤ 1 with ‖c·|φ| + noise‖ ≤ 1.
        square, cross = (features**2).sum(-1) + 1e-12, np.abs(features) @ noise
        room = (np.sqrt(cross**2 + square * max(1 - noise @ noise, 0)) - cross) / square
        direction = np.resize(genes["theta"], dimension)
        direction[0] += 8 * genes["lead"] ** 3 * math.sqrt(dimension)
        theta = RADIUS * g * direction / (np.linalg.norm(direction) + 1e-12)
        features = cut(features * np.minimum(room, 1)[..., None], h)
        first = index(genes["places"][0], dimension)  # The shared direction may be any feature.
        return GivenLinear(
            features=np.roll(features, first, -1),
            theta=np.roll(cut(theta, RADIUS * g / math.sqrt(dimension)), first),
            noise=np.roll(noise, first),
            **self._schedule(genes),
        )

    def _features(self, genes: Genes, small: float) -> np.ndarray:
        """(S, K, d), before they are held within their norm."""
        ranks, dimension = self._ranks(genes), self.sizes.dimension
        cells = self._context_kinds(genes)[:, None], np.minimum(ranks, ACTIONS - 1)
        weights = np.array([0, 1, genes["level"], -1, small])[colour_index(genes["colours"])]
        details = genes["detail"][np.arange(dimension) % DETAILED_ROWS][:, *cells]
        features = np.moveaxis(details, 0, -1) / math.sqrt(dimension)
        contexts, actions = np.indices(ranks.shape)
        owns = 0 * ranks, 2 * contexts + np.minimum(ranks, 1), ranks.shape[1] * contexts + ranks
        for weight, own in zip(weights, owns, strict=True):
            features[contexts, actions, own % dimension] += weight[cells]
        return features

    def random(self, rng: np.random.Generator) -> Genes:
        genes = super().random(rng)
        genes["theta"] = rng.uniform(-1, 1, 4)
        genes["colours"] = np.where(rng.random((3, 1, 1)) < 0.35, ZERO, genes["colours"])
        return genes | {"noise": genes["noise"].clip(max=0)} if rng.random() < 0.7 else genes

    def _families(self) -> Iterator[dict[str, Any]]:
        """Random signs, the spike, and features that a context or an action has to itself."""
        yield {"colours": ZERO, "noise": 1, "theta": [1, -1, 1, 1]}
        yield {"colours": _rows(_SPIKE, _NONE, _NONE), "lead": 1, "noise": [0, 0.6]}
        yield {"colours": _rows(_NONE, _ALL, _NONE), "theta": [-1, 1, -1, 1]}
        yield {"colours": _rows(_NONE, _NONE, _ALL), "theta": [-1, 1, 1, 1]}

    def patterns(self) -> Iterator[dict[str, Any]]:
        """Those, d arms, and an action that is good but not the best, or that teaches nothing."""
        yield from (family | {"g": 1} for family in self._families())
        yield _ARMS | {"g": 1}
        yield {"colours": _rows(_NONE, _NONE, _ALL), "theta": [-1, -0.4, 0, 0], "g": 1}
        for level in 1, 0.3:
            colours = _rows([LEVEL, ZERO, ZERO, ZERO], _NONE, _NONE)
            yield {"colours": colours, "level": level, "lead": -1, "g": 1}

    def known(self, rng: np.random.Generator) -> Iterator[Genes]:
        """With small gaps, the families and a bandit of d arms; and with ε, `Trap` first."""
        if self.phases > 1 and self.num_contexts > 1:
            colours = [[[_SMALL] * 4, [LEVEL, ZERO, ZERO, ZERO]], [_NONE] * 2, [_NONE] * 2]
            trap = {"colours": colours, "level": 0.5, "lead": -1, "errors": [[[1]], [[0]]]}
            yield self.filled(1, self.sizes.epsilon, often=[-1, 1], **trap)
        for g, factor in zip(self.known_gaps(), itertools.cycle((1.5, 2.5, 1))):
            common: dict[str, Any] = {"errors": rng.choice([-1, 1], (2, 4))}
            common["places"] = rng.uniform(-1, 1, 3)
            yield from (self.filled(2 * g, **family, **common) for family in self._families())
            yield self.filled(factor * self.natural_gap, **_ARMS, **common)
