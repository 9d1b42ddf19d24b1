"""Reductions. The order of their terms follows from the shapes alone, so rounding does too.

Along a long last axis, term n goes to the partial result n mod 8, and those are combined in pairs.
Along any other, the terms are taken in turn. The order is the same for any number of lanes.
"""

import math
from collections.abc import Callable

import numpy as np

from cbjax.vector import arithmetic
from cbjax.vector.code import Value
from cbjax.vector.elements import Elements
from cbjax.vector.graph import Node
from cbjax.vector.indices import RUN, Index, Place, blocks

_UNROLLED = 32


class Reduction:
    """The elements of a `reduce` node, whose values have so many lanes."""

    def __init__(self, elements: Elements, node: Node, lanes: int) -> None:
        (self._terms,), (self._function, self._axes) = node.operands, node.detail
        self._elements, self._code, self._lanes = elements, elements.code, lanes
        identity = np.asarray(arithmetic.identity(self._function, node.dtype)).astype(node.dtype)
        self._identity = self._code.constant(identity, node.dtype)
        shape = self._terms.shape
        last = max((axis for axis, size in enumerate(shape) if size > 1), default=None)
        self._parted = last if last in self._axes and shape[last] >= 2 * RUN else None
        self.has_runs = lanes == 1 and self._parted is None
        """Whether the results may be asked for in runs."""
        self.most = 4 if self._parted is None or lanes == 1 else 1
        """How many results to work on at once, to keep the processor busy."""

    def at(self, places: list[Place]) -> list[Value]:
        if self._parted is None:
            widths = [max([self._lanes, *(index.lanes for index in place)]) for place in places]
        else:
            widths = [RUN] * len(places) if self._lanes == 1 else [self._lanes] * RUN * len(places)
        state = [self._code.splat(self._identity, width) for width in widths]
        state = self._descend(places, {}, state, is_first=True)
        if self._parted is None:
            return state
        if self._lanes == 1:
            return [self._folded(vector) for vector in state]
        return [self._paired(state[n * RUN : (n + 1) * RUN]) for n in range(len(places))]

    def _combine(self, total: Value, term: Value) -> Value:
        return arithmetic.apply(self._function, term.dtype, total, term)

    def _paired(self, parts: list[Value]) -> Value:
        while half := len(parts) // 2:
            parts = [*map(self._combine, parts[:half], parts[half:])]
        return parts[0]

    def _folded(self, parts: Value) -> Value:
        while half := parts.lanes // 2:
            halves = range(half), range(half, 2 * half)
            parts = self._combine(*(self._code.shuffle(parts, None, picks) for picks in halves))
        return parts

    def _term(self, place: Place, chosen: dict[int, Index]) -> Value:
        kept = iter(place)
        whole = tuple(chosen[a] if a in chosen else next(kept) for a in range(len(self._terms.shape)))
        return self._elements.at(self._terms, whole)

    def _descend(
        self, places: list[Place], chosen: dict[int, Index], state: list[Value], is_first: bool
    ) -> list[Value]:
        """The state with all terms that have the chosen indices. The first replace the identity."""
        shape = self._terms.shape
        waiting = [axis for axis in self._axes if axis not in chosen and axis != self._parted]
        if not waiting and self._parted is not None:
            return self._in_parts(places, chosen, state, self._parted)
        if not waiting:
            terms = [self._term(place, chosen) for place in places]
            if is_first:
                return [self._code.splat(x, y.lanes) for x, y in zip(terms, state, strict=True)]
            return [*map(self._combine, state, terms)]
        axis, inside = waiting[0], math.prod(shape[a] for a in self._axes if a not in chosen)

        def visit(first: Index, count: int, state: list[Value]) -> list[Value]:
            for index in (first + n for n in range(count)):
                is_start = is_first and index == Index()
                state = self._descend(places, {**chosen, axis: index}, state, is_start)
            return state

        is_short = inside * len(places) <= _UNROLLED
        return blocks(self._code, shape[axis], max(shape[axis], 1) if is_short else 1, visit, state)

    def _in_parts(
        self, places: list[Place], chosen: dict[int, Index], state: list[Value], axis: int
    ) -> list[Value]:
        def by_lanes(first: Index, count: int, state: list[Value]) -> list[Value]:
            state = list(state)
            for number, place in enumerate(places):
                for n in range(count):
                    term = self._term(place, {**chosen, axis: first + n})
                    state[number * RUN + n] = self._combine(state[number * RUN + n], term)
            return state

        def by_runs(first: Index, count: int, state: list[Value]) -> list[Value]:
            """A last, short run reaches back over terms that are already in, and drops them."""
            run = first + (count - RUN) + Index.run(RUN)
            terms = [self._code.splat(self._term(p, {**chosen, axis: run}), RUN) for p in places]
            if count < RUN:
                rest = self._code.splat(self._identity, RUN)
                picks = range(RUN - count, 2 * RUN - count)
                terms = [self._code.shuffle(term, rest, picks) for term in terms]
            return [*map(self._combine, state, terms)]

        visit: Callable[..., list[Value]] = by_runs if self._lanes == 1 else by_lanes
        return blocks(self._code, self._terms.shape[axis], RUN, visit, state)
