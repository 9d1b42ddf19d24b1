"""Reductions. The order of their terms follows from the shapes alone, so rounding does too.

Along a long last axis, the terms are dealt to 8 partial results, which are then combined in pairs.
The few terms left over go to the last of the 8. Along any other axis, the terms are taken in turn.
The order is the same for any number of lanes.
"""

import math
from collections.abc import Sequence

import numpy as np

from cbjax.vector import arithmetic
from cbjax.vector.code import Value
from cbjax.vector.elements import Elements
from cbjax.vector.graph import Node
from cbjax.vector.indices import Index, Place, blocks

_PARTS = 8
_UNROLLED = 32
_CACHE_BYTES = 2**15
_LIGHT = 4  # The instructions in a term that is quicker to work out than to wait for.

Chosen = dict[int, Index]
"""An index along some of the axes that are reduced."""


class Reduction:
    """The elements of a `reduce` node, whose values have so many lanes."""

    def __init__(self, elements: Elements, node: Node, lanes: int) -> None:
        self._factors, (self._function, self._axes) = node.operands, node.detail
        self._elements, self._code, self._lanes = elements, elements.code, lanes
        self._shape = shape = node.operands[0].shape
        identity = np.asarray(arithmetic.identity(self._function, node.dtype)).astype(node.dtype)
        self._identity = self._code.constant(identity, node.dtype)
        last = max((axis for axis, size in enumerate(shape) if size > 1), default=-1)
        self._parted = last if last in self._axes and shape[last] >= 2 * _PARTS else None
        self.has_runs = lanes == 1 and self._parted is None
        """Whether the results may be asked for in runs."""
        self.most = 12 if elements.cost(*node.operands) <= _LIGHT else 4
        """How many results to work on at once. They share reads, and keep the processor busy."""
        is_large = math.prod(shape) * lanes * node.dtype.itemsize > _CACHE_BYTES
        if is_large and self._parted is not None and lanes > 1:
            self.most = 1  # Its terms are then read once, and in the order in which they lie.

    def at(self, places: list[Place]) -> list[Value]:
        if self._parted is None:
            widths = [max([self._lanes, *(index.lanes for index in place)]) for place in places]
            return self._totals(places, [None], widths)
        if self._lanes == 1:
            return [self._folded(x) for x in self._totals(places, [None], [_PARTS] * len(places))]
        return self._paired(places, range(_PARTS))

    def _combine(self, total: Value, *factors: Value) -> Value:
        if len(factors) == 2:
            return self._code.intrinsic("fmuladd", *factors, total)
        if total.text == f"splat ({self._identity})" or total is self._identity:
            return self._code.splat(factors[0], total.lanes)
        return arithmetic.apply(self._function, total.dtype, total, factors[0])

    def _folded(self, parts: Value) -> Value:
        """Combine partial results that lie in one vector."""
        while half := parts.lanes // 2:
            halves = range(half), range(half, 2 * half)
            parts = self._combine(*(self._code.shuffle(parts, None, picks) for picks in halves))
        return parts

    def _paired(self, places: list[Place], parts: range) -> list[Value]:
        """Work out these partial results, as many at once as there are registers for."""
        if len(parts) > 1 and len(parts) * len(places) > _PARTS:
            halves = self._paired(places, parts[::2]), self._paired(places, parts[1::2])
            return [*map(self._combine, *halves)]
        totals = self._totals(places, parts, [self._lanes] * len(parts) * len(places))
        while len(totals) > len(places):
            half = len(totals) // 2
            totals = [*map(self._combine, totals[:half], totals[half:])]
        return totals

    def _term(self, place: Place, chosen: Chosen) -> list[Value]:
        kept = iter(place)
        whole = tuple(chosen[a] if a in chosen else next(kept) for a in range(len(self._shape)))
        return [self._elements.at(factor, whole) for factor in self._factors]

    def _totals(
        self, places: list[Place], parts: Sequence[int | None], widths: list[int]
    ) -> list[Value]:
        """For each part, its total at each place. The part None is all of them."""

        def descend(chosen: Chosen, totals: list[Value]) -> list[Value]:
            waiting = [axis for axis in self._axes if axis not in chosen]
            if not waiting:
                pairs = zip(totals, places, strict=True)
                return [self._combine(total, *self._term(place, chosen)) for total, place in pairs]
            axis = next((axis for axis in waiting if axis != self._parted), waiting[0])

            def visit(first: Index, count: int, totals: list[Value]) -> list[Value]:
                if axis == self._parted:
                    return self._block(places, parts, chosen | {axis: first}, count, totals)
                for n in range(count):
                    totals = descend(chosen | {axis: first + n}, totals)
                return totals

            is_short = math.prod(self._shape[a] for a in waiting) * len(places) <= _UNROLLED
            length = _PARTS if axis == self._parted else max(self._shape[axis] * is_short, 1)
            return blocks(self._code, self._shape[axis], length, visit, totals)

        return descend({}, [self._code.splat(self._identity, width) for width in widths])

    def _block(
        self,
        places: list[Place],
        parts: Sequence[int | None],
        first: Chosen,
        count: int,
        totals: list[Value],
    ) -> list[Value]:
        """The totals with up to 8 more terms. A short block reaches back, and drops the overlap."""
        code, axis, overlap = self._code, self._parted, _PARTS - count
        assert axis is not None
        later, waiting = [], iter(totals)
        for part in parts:
            index = first[axis] + -overlap + (Index.run(_PARTS) if part is None else part)
            for place, total in zip(places, waiting, strict=False):
                if part is not None and part < overlap:
                    later.append(total)
                    continue
                more = self._combine(total, *self._term(place, first | {axis: index}))
                if part is None and overlap:
                    more = code.shuffle(
                        total, more, [*range(overlap), *range(_PARTS + overlap, 2 * _PARTS)]
                    )
                later.append(more)
        return later
