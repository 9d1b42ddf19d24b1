"""Positions in arrays, kept as sums whose range is known, and loops over them.

An array that varies by lane has a vector for each element. One that all lanes share uses vectors
too: its index is then a *run* of neighbouring positions along one axis.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from cbjax.vector.arithmetic import convert
from cbjax.vector.code import ADDRESS, Code, Value
from cbjax.vector.graph import INDEX, Shape

RUN = 16
"""The longest run."""


class Term(NamedTuple):
    """`stride` times a number from 0 to `most`. A value of None is the run 0, 1, …, `most`."""

    value: Value | None
    most: int
    stride: int = 1

    @property
    def lanes(self) -> int:
        return self.most + 1 if self.value is None else self.value.lanes


@dataclasses.dataclass(frozen=True, slots=True)
class Index:
    """A constant plus some terms."""

    constant: int = 0
    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, value: Value, most: int) -> Self:
        """A number that is sure to be from 0 to `most`."""
        return cls(0, (Term(value, most),)) if value.known is None else cls(int(value.known))

    @classmethod
    def run(cls, length: int) -> Self:
        return cls(0, (Term(None, length - 1),) if length > 1 else ())

    def __add__(self, other: "Index | int") -> "Index":
        if not isinstance(other, Index):
            return Index(self.constant + other, self.terms)
        strides: dict[tuple[Value | None, int], int] = {}
        for value, most, stride in self.terms + other.terms:
            strides[value, most] = strides.get((value, most), 0) + stride
        terms = tuple(Term(*key, stride) for key, stride in strides.items() if stride)
        return Index(self.constant + other.constant, terms)

    def __mul__(self, factor: int) -> "Index":
        terms = tuple(Term(value, most, stride * factor) for value, most, stride in self.terms)
        return Index(self.constant * factor, terms)

    def is_below(self, size: int) -> bool:
        """Whether it is sure to be from 0 to size − 1."""
        spans = [term.most * term.stride for term in self.terms]
        least = self.constant + sum(span for span in spans if span < 0)
        return least >= 0 and least + sum(map(abs, spans)) < size

    @property
    def lanes(self) -> int:
        return max((term.lanes for term in self.terms), default=1)

    def split(self, is_apart: Callable[[Term], bool]) -> tuple["Index", list[Term]]:
        """The index without some terms, and those terms."""
        rest = Index(self.constant, tuple(term for term in self.terms if not is_apart(term)))
        return rest, [term for term in self.terms if is_apart(term)]

    def choices(self, terms: Sequence[Term]) -> Iterator[tuple[Value, "Index"]]:
        """For each value that these further terms can take: where they do, and the sum."""
        for numbers in itertools.product(*(range(term.most + 1) for term in terms)):
            pairs = list(zip(terms, numbers, strict=True))
            is_so, *others = [term.value.equals(n) for term, n in pairs if term.value is not None]
            for other in others:
                is_so &= other
            yield is_so, self + sum(term.stride * n for term, n in pairs)

    def value(self, code: Code, dtype: np.dtype = ADDRESS) -> Value:
        total = None
        for value, most, stride in self.terms:
            number = code.sequence(range(most + 1), dtype) if value is None else value
            number = convert(number, dtype) if stride == 1 else convert(number, dtype) * stride
            total = number if total is None else total + number
        if total is None:
            return code.constant(self.constant, dtype)
        return total + self.constant if self.constant else total

    def divided(self, code: Code, size: int, count: int) -> tuple["Index", "Index"]:
        """The quotient by `size`, which is below `count`, and the remainder."""
        rest, whole = self.split(lambda term: term.stride % size == 0)
        quotient, rest = self.constant // size, Index(self.constant % size, rest.terms)
        if rest.is_below(size):
            return Index(quotient, tuple(t._replace(stride=t.stride // size) for t in whole)), rest
        number = self.value(code, INDEX)
        quotient, rest = (code.binary(name, number, number.like(size)) for name in ("udiv", "urem"))
        return Index.of(quotient, count - 1), Index.of(rest, size - 1)


Place = tuple[Index, ...]
"""An index for each axis."""

ZERO = Index()


def possibilities(terms: Sequence[Term]) -> int:
    return math.prod(term.most + 1 for term in terms)


def flat(place: Place, shape: Shape) -> Index:
    """The place's number, in row-major order."""
    total = ZERO
    for index, size in zip(place, shape, strict=True):
        total = total * size + index
    return total


def unflat(code: Code, index: Index, shape: Shape) -> Place:
    place = []
    for axis in reversed(range(1, len(shape))):
        index, last = index.divided(code, shape[axis], math.prod(shape[:axis]))
        place.append(last)
    return (index, *reversed(place)) if shape else ()


def places(shape: Shape) -> list[Place]:
    return [tuple(map(Index, numbers)) for numbers in np.ndindex(shape)]


def blocks(
    code: Code,
    size: int,
    length: int,
    visit: Callable[[Index, int, list[Value]], list[Value]],
    state: Sequence[Value] = (),
) -> list[Value]:
    """The state after visit(first, count, state) for each block of an axis, in a loop if many."""
    whole, rest = divmod(size, length)
    state = list(state)
    if whole > 1:

        def step(counter: Value, state: list[Value]) -> list[Value]:
            return visit(Index.of(counter, whole - 1) * length, length, state)

        state = code.repeat(whole, state, step)
    elif whole:
        state = visit(ZERO, length, state)
    return visit(Index(whole * length), rest, state) if rest else state


def tiling(shape: Shape, has_runs: bool, most: int) -> tuple[Shape, int | None]:
    """How much of each axis one pass of a loop covers, in `most` pieces; and the axis of runs."""
    along = max((axis for axis, size in enumerate(shape) if size >= 4), default=None)
    along, lengths = along if has_runs else None, [1] * len(shape)
    for axis in reversed(range(len(shape))):
        unit = RUN if axis == along else 1
        pieces = math.ceil(shape[axis] / unit)
        taken = max(pieces, 1) if pieces <= most else max(most // 2, 1)
        lengths[axis], most = taken * unit, most // taken if taken == pieces else 1
    return tuple(lengths), along


def sweep(
    code: Code, shape: Shape, has_runs: bool, most: int, visit: Callable[[list[Place]], None]
) -> None:
    """Loop over an array, and visit up to `most` places or runs in each pass."""
    lengths, along = tiling(shape, has_runs, most)

    def descend(chosen: list[list[Index]]) -> None:
        if (axis := len(chosen)) == len(shape):
            return visit(list(itertools.product(*chosen)))

        def block(first: Index, count: int, _: list[Value]) -> list[Value]:
            unit = RUN if axis == along else 1
            pieces = [first + n + Index.run(min(unit, count - n)) for n in range(0, count, unit)]
            descend([*chosen, pieces])
            return []

        blocks(code, shape[axis], lengths[axis], block)

    descend([])
