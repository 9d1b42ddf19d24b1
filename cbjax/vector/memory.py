"""Where stored arrays live: small ones in registers, and the rest in buffers.

Every read and write checks, while the code is written, that its index stays within the array.
"""

import collections
import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from cbjax.vector.code import ADDRESS, Code, Value, type_name
from cbjax.vector.graph import BOOL, INDEX, Shape
from cbjax.vector.indices import Index, Term, possibilities

ALIGNMENT = 64
_FEW_CHOICES = 16


def in_memory(dtype: np.dtype) -> np.dtype:
    """A boolean is kept as 0 or −1 in a whole word, which is how a vector's masks are."""
    return INDEX if dtype == BOOL else dtype


class Scratch:
    """Hands out parts of one block of memory, and takes them back."""

    def __init__(self, code: Code) -> None:
        self.code, self.size = code, 0
        self._free: dict[int, list[int]] = collections.defaultdict(list)

    def buffer(self, shape: Shape, dtype: np.dtype, lanes: int, is_fresh: bool = False) -> "Buffer":
        """A fresh buffer shares its memory with none that came before."""
        buffer = Buffer(self.code, "%scratch", 0, shape, dtype, lanes)
        if self._free[buffer.bytes] and not is_fresh:
            buffer.offset = self._free[buffer.bytes].pop()
        else:
            buffer.offset, self.size = self.size, self.size + buffer.bytes
        return buffer

    def release(self, buffer: "Buffer") -> None:
        self._free[buffer.bytes].append(buffer.offset)


def _is_vector(term: Term) -> bool:
    return term.value is not None and term.lanes > 1


def _require_inside(index: Index, shape: Shape) -> None:
    if not index.is_below(math.prod(shape)):
        raise IndexError(f"compiled code could reach outside an array of shape {shape}")


@dataclasses.dataclass(eq=False)
class Buffer:
    """Elements in row-major order. Each has `lanes` numbers, side by side."""

    code: Code
    base: str
    offset: int
    shape: Shape
    dtype: np.dtype
    lanes: int

    @property
    def bytes(self) -> int:
        exact = math.prod(self.shape) * self.lanes * in_memory(self.dtype).itemsize
        return math.ceil(exact / ALIGNMENT) * ALIGNMENT

    def _pointer(self, position: Index) -> str:
        """The address of a number. Its constant comes last, so that neighbours share the rest."""
        code, pointer, dtype = self.code, self.base, in_memory(self.dtype)
        if position.terms:
            steps = Index(0, position.terms).value(code)
            instruction = f"getelementptr {type_name(dtype)}, ptr {pointer}, {steps}"
            pointer = code.pure(instruction, ADDRESS, 1).text
        distance = self.offset + position.constant * dtype.itemsize
        return code.run(f"getelementptr i8, ptr {pointer}, i64 {distance}")

    def load(self, position: Index, count: int) -> Value:
        """So many numbers that lie side by side."""
        _require_inside(position + Index.run(count), (*self.shape, self.lanes))
        dtype = in_memory(self.dtype)
        source = f"{type_name(dtype, count)}, ptr {self._pointer(position)}"
        value = Value(self.code, self.code.run(f"load {source}, align 1"), dtype, count)
        return value < 0 if self.dtype == BOOL else value

    def store(self, position: Index, value: Value) -> None:
        _require_inside(position + Index.run(value.lanes), (*self.shape, self.lanes))
        value = self.code.cast("sext", value, INDEX) if self.dtype == BOOL else value
        # Of a choice between a new value and the old, LLVM would otherwise make a masked store,
        # which is very slow on AMD's chips.
        how = "store volatile" if value.text in self.code.choices else "store"
        self.code.lines.append(f"{how} {value}, ptr {self._pointer(position)}, align 1")

    def _side_by_side(self, index: Index) -> tuple[Index, int] | None:
        """Where the numbers at an index begin and how many they are, if they are neighbours."""
        first, wide = index.split(lambda term: term.lanes > 1)
        if not wide:
            return first * self.lanes, self.lanes
        is_run = wide == [Term(None, index.lanes - 1)]
        return (first, index.lanes) if is_run else None

    def _positions(self, index: Index, lanes: int) -> list[Index]:
        """Where each lane's number is."""
        first, vectors = index.split(_is_vector)
        first, runs = first.split(lambda term: term.value is None)
        step, found = sum(term.stride for term in runs), []
        for lane in range(lanes):
            terms = [t._replace(value=self.code.lane(t.value, lane)) for t in vectors if t.value]
            element = first + Index(step * lane, tuple(terms))
            found.append(element * self.lanes + lane % self.lanes)
        return found

    def read(self, index: Index) -> Value:
        if neighbours := self._side_by_side(index):
            return self.load(*neighbours)
        rest, vectors = index.split(_is_vector)
        if vectors and possibilities(vectors) <= min(_FEW_CHOICES, 2 * index.lanes):
            return _chosen(self.read, rest, vectors)
        return self.code.vector([self.load(at, 1) for at in self._positions(index, index.lanes)])

    def write(self, index: Index, value: Value, mask: Value | None = None) -> None:
        if mask is None and (neighbours := self._side_by_side(index)):
            self.store(neighbours[0], self.code.splat(value, neighbours[1]))
        else:
            self.change(index, lambda _, new: new, value, mask)

    def change(
        self, index: Index, combine: Callable[..., Value], update: Value, mask: Value | None
    ) -> None:
        """Put combine(old, update) at an index, in the lanes of the mask."""

        def change_at(position: Index, count: int, update: Value, mask: Value | None) -> None:
            old = self.load(position, count)
            new = combine(old, update)
            self.store(position, self.code.splat(mask.where(new, old) if mask else new, count))

        rest, vectors = index.split(_is_vector)
        if neighbours := self._side_by_side(index):
            change_at(*neighbours, update, mask)
        elif self.lanes > 1 and possibilities(vectors) <= min(_FEW_CHOICES, 2 * self.lanes):
            for is_so, choice in rest.choices(vectors):
                self.change(choice, combine, update, is_so & mask if mask else is_so)
        else:
            for lane, position in enumerate(self._positions(index, index.lanes)):
                own_mask = mask and self.code.lane(mask, lane)
                change_at(position, 1, self.code.lane(update, lane), own_mask)

    def read_four(self, index: Index, lanes: int) -> list[Value]:
        """Four neighbours in each lane's own row, from a buffer that all lanes share.

        Each lane loads its four at once, and each group of four lanes is then transposed.
        """
        code = self.code
        pieces = [self.load(position, 4) for position in self._positions(index, lanes)]
        a, b, c, d = (_end_to_end(pieces[lane::4]) for lane in range(4))

        def mixed(x: Value, y: Value, *picks: int) -> Value:
            groups = range(0, lanes, 4)
            return code.shuffle(x, y, [g + p % 4 + p // 4 * lanes for g in groups for p in picks])

        halves = [(mixed(a, b, *p), mixed(c, d, *p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
        return [mixed(*half, *p) for half in halves for p in ((0, 1, 4, 5), (2, 3, 6, 7))]


def _end_to_end(vectors: Sequence[Value]) -> Value:
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    first, second = _end_to_end(vectors[:half]), _end_to_end(vectors[half:])
    return first.code.shuffle(first, second, range(2 * first.lanes))


def _chosen(read: Callable[[Index], Value], rest: Index, terms: Sequence[Term]) -> Value:
    """Read every place that the terms allow, and let each lane keep its own."""
    (_, first), *others = rest.choices(terms)
    found = read(first)
    for is_so, choice in others:
        found = is_so.where(read(choice), found)
    return found


class Registers:
    """A small array as one value for each element. A loop over it reads a copy in memory."""

    def __init__(self, scratch: Scratch, shape: Shape, values: Sequence[Value]) -> None:
        self.shape, self.values = shape, list(values)
        self._scratch, self._copy = scratch, None
        self._gap = scratch.code.gap()

    def read(self, index: Index) -> Value:
        _require_inside(index, self.shape)
        if not index.terms:
            return self.values[index.constant]
        rest, vectors = index.split(_is_vector)
        if vectors and possibilities(vectors) <= _FEW_CHOICES:
            return _chosen(self.read, rest, vectors)
        if [term.value for term in index.terms] == [None]:
            picks = [index.constant + n * index.terms[0].stride for n in range(index.lanes)]
            return self._scratch.code.vector([self.values[pick] for pick in picks])
        return self._in_memory().read(index)

    def _in_memory(self) -> Buffer:
        if self._copy is None:
            lanes, dtype = max(value.lanes for value in self.values), self.values[0].dtype
            self._copy = self._scratch.buffer(self.shape, dtype, lanes, is_fresh=True)
            with self._scratch.code.filling(self._gap):
                for number, value in enumerate(self.values):
                    self._copy.write(Index(number), value)
        return self._copy


Stored = Buffer | Registers
