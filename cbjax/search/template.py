"""Templates: a few genes that expand to an instance of any size.

Hard instances have few distinct parts, many times over. So a template has three kinds of row (of
function, phase or direction), two kinds of context, and four kinds of action, the last of which
stands for all the rest. They also have exact ties. So each entry names a colour of the palette

    0,  1,  a,  a − g,  a + h,

and entries that tie move together. Polishing then adds a free `detail` to every entry.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from cbjax.core import InputError
from cbjax.search.sizes import Sizes
from cbjax.search.space import Genes, Space, moved, other_part

ZERO, ONE, LEVEL, BELOW, ABOVE = COLOURS = -1.0, -0.5, 0.0, 0.5, 1.0
ROWS, CONTEXTS, ACTIONS = KINDS = 3, 2, 4
DETAILED_ROWS = 8
NEEDLE = BELOW, LEVEL, LEVEL, LEVEL

_MOST_NUMBERS = 2**21
_OCTAVES = 7  # How far a gap falls as its gene falls by 1.
_NEAR_TIE, _LEAST_LARGE_GAP = 2.0**-11, 1 / 4
_POWERS = (1, 1, 1), (0.5, 0.5, 0.5), (0.5, 0.5, 0), (0, 0, 0.5), (0, 0, 1), (1, 0, 0), (0, 1, 0)
_FIXED = "colours", "gaps", "detail", "unit", "follows"  # Genes that `moved` does not suit.


@dataclasses.dataclass(frozen=True)
class Template(Space):
    """A space of one family, at given sizes. With several phases, a model errs by up to ε."""

    sizes: Sizes
    phases: int = 1
    is_single: bool = False
    """Whether there is one context, for a learner that ignores them."""
    is_adversarial: ClassVar[bool] = False
    uses: ClassVar[tuple[str, ...]] = "horizon", "num_actions", "num_functions", "num_contexts"

    def __post_init__(self) -> None:
        if (numbers := self.numbers_read * self.num_contexts) > _MOST_NUMBERS:
            raise InputError(
                f"an instance of these sizes has {numbers:,} numbers, and a search can move "
                f"{_MOST_NUMBERS:,} at most. Lower the actions, functions, dimension or contexts"
            )

    @property
    def name(self) -> str:
        return repr(self)

    @property
    def numbers_read(self) -> int:
        return self.sizes.num_functions * self.sizes.num_actions

    @property
    def num_contexts(self) -> int:
        """By default, enough for N different policies."""
        return 1 if self.is_single else self.sizes.num_contexts or max(2, self._digits)

    @property
    def _digits(self) -> int:
        return math.ceil(math.log(self.sizes.num_functions, self.sizes.num_actions) - 1e-9)

    @property
    def natural_gap(self) -> float:
        """About the gap that a good learner finds hardest."""
        sizes = self.sizes
        return math.sqrt(sizes.num_actions * math.log(sizes.num_functions + 1) / sizes.horizon)

    def at_horizon(self, horizon: int) -> Self:
        return dataclasses.replace(self, sizes=self.sizes.replace(horizon=horizon))

    def without_contexts(self) -> Self | None:
        """The space for a learner that ignores contexts, if it has one."""
        return None if self.sizes.num_contexts else dataclasses.replace(self, is_single=True)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {
            "colours": KINDS,
            "level": (),  # a.
            "gaps": (2,),  # g and h, in logarithms.
            "unit": (),  # The natural gap of the sizes that g and h are meant for.
            "follows": (3,),  # The powers of the natural gap with which g, h and a have moved.
            "detail": (DETAILED_ROWS, CONTEXTS, ACTIONS),
            "twist": (),  # Whether each context has its actions in an order of its own.
            "places": (3,),  # Of the truth, of the first action, and of the second kind of context.
            "rarity": (),  # How few of the contexts are of the second kind.
            "often": (self.phases,),  # How often that kind is drawn.
        }
        if self.phases > 1:
            shapes["lengths"] = (self.phases,)
        if self.phases > 1 and not self.is_adversarial:
            shapes["errors"] = self.phases, CONTEXTS, ACTIONS
        return shapes

    def filled(self, g: float = 0.5, h: float = 0.5, **genes: Any) -> Genes:
        usual = {"gaps": gap_gene(np.array([g, h])), "unit": gap_gene(self.natural_gap)}
        return super().filled(**usual | {"rarity": -1, "follows": (1, 1, 0)} | genes)

    def patterns(self) -> Iterator[dict[str, Any]]:
        """Eight settings of genes with large gaps."""
        raise NotImplementedError

    def corners(self) -> list[Genes]:
        """Each pattern as it is, and with everything that is special in the last place."""
        last = {"places": 1, "twist": 1, "rarity": 0.75}
        return [
            self.filled(follows=0, **pattern | place)
            for pattern in self.patterns()
            for place in ({}, last)
        ]

    def known_gaps(self) -> list[float]:
        """From the likeliest to be hard."""
        gaps = np.minimum(np.array([1.5, 3, 0.75, 6, 12]) * self.natural_gap, 0.5)
        return list(dict.fromkeys([*gaps.tolist(), 0.5]))

    def coarsened(self, genes: Genes) -> Genes:
        gaps = gap(genes["gaps"])
        gaps = np.where(gaps > _LEAST_LARGE_GAP / 8, gaps.clip(_LEAST_LARGE_GAP), _NEAR_TIE)
        return genes | {
            "gaps": gap_gene(gaps),
            "detail": 0 * genes["detail"],
            "follows": np.zeros(3),
        }

    def carried(self, genes: Genes) -> list[Genes]:
        """With gaps that move as they have so far, then around that, and in every other way."""
        ratio, own = self.natural_gap / gap(genes["unit"]), genes["follows"]
        reverse = (0, 0, 0) if own.any() else (1, 1, 0)
        ways: list[tuple[Any, float]] = [(own, 1), (reverse, 1), (own, 1.5), (own, 1 / 1.5)]
        ways += [(powers, 1) for powers in _POWERS if tuple(own) != powers]
        variants = []
        for powers, factor in ways:
            factors = ratio ** np.array(powers, float) * np.array([factor, factor, 1])
            moves = {
                "gaps": gap_gene(gap(genes["gaps"]) * factors[:2]),
                "unit": gap_gene(self.natural_gap),
            }
            moves |= {
                "level": _nearer_an_end(genes["level"], factors[2]),
                "follows": np.array(powers, float),
            }
            variants.append(genes | moves)
        return variants

    def random(self, rng: np.random.Generator) -> Genes:
        colours = rng.choice(COLOURS, KINDS, p=[0.12, 0.16, 0.34, 0.19, 0.19])
        colours[1:] = np.where(rng.random(colours[1:].shape) < 0.4, colours[0], colours[1:])
        if rng.random() < 0.5:
            colours[:, 1] = colours[:, 0]
        if rng.random() < 0.5:
            colours[2] = colours[1]
        drawn = super().random(rng).items()
        genes: dict[str, Any] = {name: values for name, values in drawn if rng.random() < 0.6}
        genes |= {"colours": colours, "gaps": rng.uniform(-0.2, 1, 2), "detail": 0}
        genes |= {"places": rng.choice([-1, 1, rng.uniform(-1, 1)], 3)}
        genes |= {"unit": gap_gene(self.natural_gap), "follows": (1, 1, 0)}
        return self.filled(**genes)

    def child(self, genes: Genes, rng: np.random.Generator) -> Genes:
        genes, names = dict(genes), [name for name in genes if name not in _FIXED]
        for move in rng.random(rng.geometric(0.5)):
            if move < 0.4:
                genes["colours"] = _recoloured(genes["colours"], rng)
            elif move < 0.6:
                genes["gaps"] = _regapped(genes["gaps"], rng)
            elif move < 0.72:
                genes["level"] = _releveled(genes["level"], rng)
            else:
                name = names[rng.integers(len(names))]
                genes[name] = moved(genes[name], rng)
        return genes

    def polished(self, genes: Genes, rng: np.random.Generator) -> Genes:
        move = rng.random()
        if move < 0.4:
            return genes | {"detail": moved(genes["detail"], rng)}
        if move < 0.65:
            return genes | {"gaps": _regapped(genes["gaps"], rng)}
        return (
            genes | {"level": _releveled(genes["level"], rng)}
            if move < 0.8
            else self.child(genes, rng)
        )

    def _losses(self, genes: Genes, rows: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """(row, S, K), from each row's kind and the rank of each of its actions."""
        level, (g, h) = (float(genes["level"]) + 1) / 2, gap(genes["gaps"])
        palette = np.array([0, 1, level, level - g, level + h])
        cells = self._context_kinds(genes)[:, None], np.minimum(ranks, ACTIONS - 1)
        losses = palette[colour_index(genes["colours"])][rows[:, None, None], *cells]
        details = genes["detail"][(np.arange(len(rows)) % DETAILED_ROWS)[:, None, None], *cells]
        return cut(np.clip(losses + g * details, 0, 1), min(g, h, max(min(level, 1 - level), 1e-3)))

    def _context_kinds(self, genes: Genes) -> np.ndarray:
        """(S,). The second kind is one block of the contexts."""
        total = self.num_contexts
        count = min(max(1, int(total * 2 ** (-5 - 4 * float(genes["rarity"])))), total // 2)
        first = index(genes["places"][2], total - count + 1)
        return ((np.arange(total) >= first) & (np.arange(total) < first + count)).astype(int)

    def _ranks(self, genes: Genes) -> np.ndarray:
        """(S, K): where each action stands among the kinds."""
        count = self.sizes.num_actions
        twists = _scatter(1, self.num_contexts, count)[0] if genes["twist"] > 0 else 0
        firsts = index(genes["places"][1], count) + twists + np.zeros(self.num_contexts, int)
        return (np.arange(count) - firsts[:, None]) % count

    def _members(self, genes: Genes) -> tuple[np.ndarray, np.ndarray]:
        """The kind of each member of the class, and how far it is turned in each context (N, S).

        Member 0 is alone of its kind. The copies of a kind that is spun each favour other actions,
        which makes needles.
        """
        size, count = self.sizes.num_functions, self.sizes.num_actions
        third = np.clip(
            round(_second_share(genes["share"], 1, 1) * (size - 1)), 1, max(size - 2, 1)
        )
        kinds = np.minimum(np.arange(size), 1) + (np.arange(size) >= max(size - third, 2))
        return kinds, (genes["spun"] > 0)[kinds, None] * _turns(size, self.num_contexts, count)

    def _schedule(self, genes: Genes) -> dict[str, Any]:
        """The settings that every `given_…` environment has."""
        kinds = self._context_kinds(genes)
        counts = np.bincount(kinds, minlength=CONTEXTS)
        is_even = genes["rarity"] == -1  # Then `often` = 0 draws all contexts equally.
        second = _second_share(genes["often"], *(counts if is_even else (1, 1)))
        second = second[:, None] if counts[1] else np.zeros((self.phases, 1))
        frequencies = np.where(kinds, second, 1 - second) / counts[kinds]
        settings = {"frequencies": frequencies.round(3 + len(str(len(kinds))))}
        if self.phases > 1:
            lengths = (genes["lengths"] + 1) ** 3 + 1e-9
            settings["lengths"] = (lengths / lengths.sum()).round(3)
        if "errors" in genes:
            cells = kinds[:, None], np.minimum(self._ranks(genes), ACTIONS - 1)
            settings |= {"errors": genes["errors"][:, *cells].round(2) + 0.0}
            settings |= {"epsilon": self.sizes.epsilon}
        return settings


def gap(gene: Any) -> Any:
    """From 2⁻¹⁴ to 1. A good learner's hardest gap is near 1/√T, and a bad one's near 1."""
    return 2.0 ** (_OCTAVES * (gene - 1))


def gap_gene(value: Any) -> Any:
    """The inverse of `gap`."""
    return np.asarray(np.clip(1 + np.log2(np.maximum(value, 1e-9)) / _OCTAVES, -1, 1))


def index(gene: Any, count: int) -> np.ndarray:
    """A whole number below `count`."""
    return np.minimum(((np.asarray(gene) + 1) / 2 * count).astype(int), count - 1)


def colour_index(colours: np.ndarray) -> np.ndarray:
    return np.rint(2 * colours + 2).astype(int)


def cut(values: Any, unit: float = 1.0) -> np.ndarray:
    """Rounded towards 0, which keeps any norm, to a few digits of `unit`, to be read in a file."""
    power = 10.0 ** (2 - np.floor(np.log10(min(unit, 0.5))))
    return np.trunc(np.round(np.asarray(values) * power, 6)) / power + 0.0


def _second_share(gene: Any, first: int, second: int) -> Any:
    """From none at −1 to all at 1. At 0 it is in proportion to the two counts."""
    weight = second * (1 + gene) ** 3
    return weight / (weight + first * (1 - gene) ** 3 + 1e-12)


@functools.lru_cache(maxsize=64)
def _scatter(rows: int, columns: int, count: int) -> np.ndarray:
    """Fixed whole numbers below `count` with no pattern, so that no two contexts are alike."""
    return np.random.default_rng(0).integers(count, size=(rows, columns))


@functools.lru_cache(maxsize=64)
def _turns(size: int, contexts: int, count: int) -> np.ndarray:
    """(N, S): a linear code of each member's digits, which uses all actions evenly in a context."""
    places = math.ceil(math.log(max(size, 2), count) - 1e-9)
    digits = np.arange(size)[:, None] // count ** np.arange(places) % count
    code = np.hstack([np.eye(places, dtype=int), _scatter(places, contexts, count)])[:, :contexts]
    code[0] = 1
    return digits @ code % count


def _recoloured(colours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    row, context, action = (
        slice(None) if rng.random() < chance else rng.integers(size)
        for size, chance in zip(KINDS, (0.15, 0.6, 0.15), strict=True)
    )
    if row in (1, 2) and rng.random() < 0.5:
        row = slice(1, None)
    part, changed = (row, context, action), colours.copy()
    if rng.random() < 0.7:
        changed[part] = COLOURS[rng.integers(len(COLOURS))]
    else:
        changed[part] = colours[other_part(part, KINDS, rng)]
    return changed


def _regapped(gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Both by one factor, or each by its own."""
    octaves = rng.normal(0, (0.25, 0.6, 2)[rng.integers(3)], rng.integers(1, 3))
    return np.clip(gaps + octaves / _OCTAVES, -1, 1)


def _releveled(level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Anywhere, or by a factor: its distance from 0 or 1 may itself be a gap."""
    return (
        moved(level, rng) if rng.random() < 0.5 else _nearer_an_end(level, 2 ** rng.normal(0, 0.6))
    )


def _nearer_an_end(level: np.ndarray, factor: float) -> np.ndarray:
    end = 1 if level > 0 else -1
    return np.asarray(np.clip(end + (level - end) * factor, -1, 1))
