"""A space of instances: named arrays of genes, how they vary, and how they make an environment."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cbjax.core import Environment

Genes = dict[str, np.ndarray]


class Space:
    """Any genes of the right shapes make an instance that keeps the promises of its `Problem`."""

    @property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each gene. Its numbers lie in [−1, 1]."""
        raise NotImplementedError

    def instance(self, genes: Genes) -> Environment:
        """The environment that these genes describe."""
        raise NotImplementedError

    @functools.cached_property
    def example(self) -> Environment:
        return self.instance(self.filled())

    @property
    def name(self) -> str:
        """What tells it from other spaces whose example is the same."""
        raise NotImplementedError

    @property
    def numbers_read(self) -> int:
        """About how many of an instance's numbers a round reads."""
        return 0

    def at_horizon(self, horizon: int) -> "Space":
        """The same space, for another horizon."""
        return self

    def known(self, rng: np.random.Generator) -> Iterator[Genes]:
        """The instances of the known hard families, which a search starts from."""
        yield from ()

    def corners(self) -> list[Genes]:
        """Instances with large gaps, which a sound learner finds easy at any size."""
        return []

    def coarsened(self, genes: Genes) -> Genes:
        """The nearest such instance."""
        return genes

    def carried(self, genes: Genes) -> list[Genes]:
        """What may be hard here, given what was hard at another size. The likeliest come first."""
        return [genes]

    def random(self, rng: np.random.Generator) -> Genes:
        """An instance from nothing."""
        return {name: rng.uniform(-1, 1, shape) for name, shape in self.shapes.items()}

    def child(self, genes: Genes, rng: np.random.Generator) -> Genes:
        """An instance with a few genes moved."""
        genes, names = dict(genes), list(self.shapes)
        for _ in range(rng.geometric(0.4)):
            name = names[rng.integers(len(names))]
            genes[name] = moved(genes[name], rng)
        return genes

    def polished(self, genes: Genes, rng: np.random.Generator) -> Genes:
        """A child for the last generations."""
        return self.child(genes, rng)

    def filled(self, **genes: Any) -> Genes:
        """These genes broadcast to their shapes, and 0 for the rest."""
        return {
            name: np.clip(np.broadcast_to(genes.get(name, 0.0), shape), -1.0, 1.0)
            for name, shape in self.shapes.items()
        }


def moved(gene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A gene with one part moved: an entry, a row or slab along any axes, or all of it."""
    part = tuple(slice(None) if rng.random() < 0.4 else rng.integers(size) for size in gene.shape)
    changed, move = np.array(gene, float), rng.random()
    if move < 0.55:
        changed[part] += rng.standard_normal(gene[part].shape) * (0.05, 0.2, 0.7)[rng.integers(3)]
    elif move < 0.85:  # Hard instances lie in corners.
        changed[part] = rng.integers(-1, 2)
    else:  # And they have exact ties.
        changed[part] = gene[other_part(part, gene.shape, rng)]
    return np.clip(changed, -1, 1)


def other_part(part: tuple[Any, ...], shape: tuple[int, ...], rng: np.random.Generator) -> Any:
    """An index that selects as much as `part` does, somewhere else."""
    pairs = zip(part, shape, strict=True)
    return tuple(each if isinstance(each, slice) else rng.integers(size) for each, size in pairs)
