"""A program as a graph of a few kinds of operation, to which all of JAX's are reduced.

    input, constant, iota   have no operands
    map                     applies a function of `arithmetic` to each element
    view, reshape           pick elements of the first operand
    concatenate, reduce     do what their names say
    scatter                 is the first operand with some elements changed
    loop                    repeats a region; `carry` nodes are its state, `result` nodes its end

Equal operations become one node. One that depends on no loop's state is moved before all loops.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

Shape = tuple[int, ...]

BOOL, INDEX = np.dtype(bool), np.dtype(np.int32)
KEY, WORD = np.dtype(np.uint64), np.dtype(np.uint32)
"""A key is one integer, whose two words are those of Threefry."""
COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"
MOST_NODES, MOST_ELEMENTS, MOST_DEPTH = 50_000, 2**26, 24


class Uncovered(Exception):
    """The program has something that this compiler does not handle. The message names it."""


@dataclasses.dataclass(eq=False)
class Region:
    """Nodes in the order in which they run: the whole program, or the body of a loop."""

    depth: int
    nodes: list["Node"] = dataclasses.field(default_factory=list)
    known: dict[Any, "Node"] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(eq=False, repr=False)
class Node:
    """An array, and the operation that makes it."""

    op: str
    operands: tuple["Node", ...]
    shape: Shape
    dtype: np.dtype
    detail: Any
    region: Region

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Axis(NamedTuple):
    """A position along one axis of a table: offset + stride × index[follows] + start[index]."""

    follows: int | None = None
    stride: int = 1
    offset: int = 0
    most_start: int | None = None
    """If there is a start, the most that it can be. The starts are the node's last operands."""


@dataclasses.dataclass(eq=False)
class Loop:
    """While the first carry is true, all carries become their nexts. Operands are the firsts."""

    body: Region
    carries: list[Node]
    nexts: list[Node]
    results: list[Node]


class Graph:
    """Builds nodes, and holds a program's inputs and outputs."""

    def __init__(self) -> None:
        self.root = self.region = Region(0)
        self.inputs: list[Node] = []
        self.outputs: list[Node] = []
        self.count = 0
        self.largest_product = 0
        """The most multiplications in a product of two matrices inside a loop."""

    def _new(
        self, op: str, operands: Sequence[Node], shape: Shape, dtype: DTypeLike, detail: Any = None
    ) -> Node:
        self.count += 1
        if self.count > MOST_NODES:
            raise Uncovered(f"more than {MOST_NODES:,} operations")
        if math.prod(shape) > MOST_ELEMENTS:
            raise Uncovered(f"an array of more than {MOST_ELEMENTS:,} elements")
        return Node(
            op, tuple(operands), tuple(map(int, shape)), np.dtype(dtype), detail, self.region
        )

    def add(
        self, op: str, operands: Sequence[Node], shape: Shape, dtype: DTypeLike, detail: Any = None
    ) -> Node:
        is_invariant = all(operand.region is self.root for operand in operands)
        region = self.root if is_invariant else self.region
        key = op, tuple(operands), tuple(shape), np.dtype(dtype), detail
        if key not in region.known:
            node = region.known[key] = self._new(op, operands, shape, dtype, detail)
            node.region = region
            region.nodes.append(node)
        return region.known[key]

    def input(self, shape: Shape, dtype: DTypeLike) -> Node:
        self.inputs.append(self.add("input", (), shape, dtype, len(self.inputs)))
        return self.inputs[-1]

    def constant(self, value: Any, dtype: DTypeLike) -> Node:
        array = np.asarray(value, dtype)
        return self.add("constant", (), array.shape, array.dtype, array.tobytes())

    def iota(self, shape: Shape, axis: int, dtype: DTypeLike = INDEX) -> Node:
        return self.convert(self.add("iota", (), shape, INDEX, axis), dtype)

    def map(self, function: str, *operands: Node | float, dtype: DTypeLike | None = None) -> Node:
        """Operands broadcast. Numbers, and by default the result, have the last node's type."""
        like = [operand for operand in operands if isinstance(operand, Node)][-1].dtype
        nodes = [x if isinstance(x, Node) else self.constant(x, like) for x in operands]
        shape = np.broadcast_shapes(*(node.shape for node in nodes))
        dtype, nodes = like if dtype is None else dtype, [*map(self._plainest, nodes)]
        arrays = [node for node in nodes if node.shape]
        if shape and not arrays:
            return self.broadcast(self.map(function, *nodes, dtype=dtype), shape)
        if arrays and all(
            _is_two_valued(x) and x.operands[0] is arrays[0].operands[0] for x in arrays
        ):
            # A function of an array that holds only two values is worked out for those two.
            sides = ([x.operands[side] if x.shape else x for x in nodes] for side in (1, 2))
            values = [self.map(function, *side, dtype=dtype) for side in sides]
            nodes, function = [arrays[0].operands[0], *values], "select"
        nodes = [self.broadcast(node, shape) if node.shape else node for node in nodes]
        return self.add("map", nodes, shape, dtype, function)

    def _plainest(self, node: Node) -> Node:
        """The one number that an array repeats, or else the array."""
        table = node
        while table.op == "view" and len(table.operands) == 1:
            table = table.operands[0]
        return node if table.shape else table

    def test(self, comparison: str, left: Node, right: Node | float) -> Node:
        return self.map(comparison, left, right, dtype=BOOL)

    def convert(self, node: Node, dtype: DTypeLike) -> Node:
        return node if node.dtype == dtype else self.map("convert", node, dtype=dtype)

    def view(
        self, table: Node, shape: Shape, axes: Sequence[Axis], starts: dict[int, Node] | None = None
    ) -> Node:
        """Elements of a table. `starts`, by its axis, have the view's rank or none."""
        if not starts and table.shape == shape and list(axes) == [*map(Axis, range(len(shape)))]:
            return table
        axes, clamped = self._within(table, shape, axes, starts or {})
        return self.add("view", (table, *clamped), shape, table.dtype, axes)

    def scatter(
        self,
        function: str,
        table: Node,
        updates: Node,
        is_valid: Node,
        axes: Sequence[Axis],
        starts: dict[int, Node],
    ) -> Node:
        """The table with function(old, update) in each valid place of such a view, in turn."""
        axes, clamped = self._within(table, updates.shape, axes, starts)
        operands = table, updates, is_valid, *clamped
        return self.add("scatter", operands, table.shape, table.dtype, (function, axes))

    def _within(
        self, table: Node, shape: Shape, axes: Sequence[Axis], starts: dict[int, Node]
    ) -> tuple[tuple[Axis, ...], list[Node]]:
        """Clamp the starts. Only here do a program's own numbers become addresses."""
        if starts and not table.size:
            raise Uncovered("an index into an empty array")
        axes, clamped = list(axes), []
        for number, start in sorted(starts.items()):
            axis = axes[number]
            most = table.shape[number] - (1 if axis.follows is None else shape[axis.follows])
            if most > 0:
                top = min(most, np.iinfo(start.dtype).max)
                clamped.append(self.convert(self.map("min", self.map("max", start, 0), top), INDEX))
                axes[number] = axis._replace(most_start=most)
        return tuple(axes), clamped

    def broadcast(self, node: Node, shape: Shape, places: Sequence[int] | None = None) -> Node:
        """The node's axes go to these places, by default the last."""
        if places is None:
            places = range(len(shape) - len(node.shape), len(shape))
        pairs = zip(node.shape, places, strict=True)
        axes = [Axis(place if size == shape[place] else None) for size, place in pairs]
        return self.view(node, tuple(shape), axes)

    def transpose(self, node: Node, order: Sequence[int]) -> Node:
        shape = tuple(node.shape[axis] for axis in order)
        return self.view(node, shape, [Axis(list(order).index(a)) for a in range(len(order))])

    def part(self, node: Node, axis: int, first: int, count: int) -> Node:
        """So many slices along an axis."""
        shape = *node.shape[:axis], count, *node.shape[axis + 1 :]
        axes = [Axis(a, offset=first * (a == axis)) for a in range(len(shape))]
        return self.view(node, shape, axes)

    def at(self, node: Node, axis: int, position: int) -> Node:
        """One slice, without that axis."""
        axes = [*map(Axis, range(len(node.shape) - 1))]
        axes.insert(axis, Axis(offset=position))
        return self.view(node, node.shape[:axis] + node.shape[axis + 1 :], axes)

    def reshape(self, node: Node, shape: Shape) -> Node:
        long = [axis for axis, size in enumerate(shape) if size != 1]
        if node.shape == shape:
            return node
        if [size for size in node.shape if size != 1] != [shape[axis] for axis in long]:
            return self.add("reshape", (node,), shape, node.dtype)
        places = iter(long)
        axes = [Axis(next(places) if size != 1 else None) for size in node.shape]
        return self.view(node, shape, axes)

    def concatenate(self, parts: Sequence[Node], axis: int) -> Node:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.add("concatenate", parts, tuple(shape), parts[0].dtype, axis)

    def stack(self, parts: Sequence[Node], axis: int) -> Node:
        shape = *parts[0].shape[:axis], 1, *parts[0].shape[axis:]
        return self.concatenate([self.reshape(part, shape) for part in parts], axis)

    def reduce(self, function: str, node: Node, axes: Sequence[int]) -> Node:
        """A sum of products has the two factors as operands, and rounds each term once."""
        shape = tuple(size for axis, size in enumerate(node.shape) if axis not in axes)
        if all(node.shape[axis] == 1 for axis in axes):
            return self.reshape(node, shape)
        factors = [node]
        if function == "add" and node.detail == "mul" and node.dtype.kind == "f":
            factors = [self.broadcast(factor, node.shape) for factor in node.operands]
        return self.add("reduce", factors, shape, node.dtype, (function, tuple(sorted(axes))))

    def loop(self, firsts: Sequence[Node], step: Callable[..., Sequence[Node]]) -> list[Node]:
        """The state after repeating `step` on it for as long as its first node is true."""
        outside, body = self.region, Region(self.region.depth + 1)
        if body.depth > MOST_DEPTH:
            raise Uncovered(f"more than {MOST_DEPTH} loops and branches inside each other")
        node = self._new("loop", firsts, (), BOOL)
        results = [self._new("result", (node,), x.shape, x.dtype, n) for n, x in enumerate(firsts)]
        self.region = body
        carries = [self._new("carry", (node,), x.shape, x.dtype, n) for n, x in enumerate(firsts)]
        node.detail = Loop(body, carries, list(step(*carries)), results)
        self.region = outside
        outside.nodes.append(node)
        return results


def _is_two_valued(node: Node) -> bool:
    is_choice = node.op == "map" and node.detail == "select"
    return is_choice and not node.operands[1].shape and not node.operands[2].shape
