"""One element of any node, from the stored nodes behind it."""

from collections.abc import Sequence

import numpy as np

from cbjax.vector import arithmetic
from cbjax.vector.code import Code, Value
from cbjax.vector.graph import Axis, Node
from cbjax.vector.indices import ZERO, Index, Place, flat, unflat
from cbjax.vector.memory import Stored


class Elements:
    """Holds the stored nodes, and writes out the formulas of the others."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.stored: dict[Node, Stored] = {}
        self._era = 0

    def forget(self) -> None:
        """Memory has changed, so what was read must be read again."""
        self._era += 1

    def cost(self, *nodes: Node) -> int:
        """Roughly, the instructions in one element of these nodes."""
        formulas, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in formulas and node not in self.stored:
                formulas.add(node)
                waiting += node.operands
        return sum(arithmetic.cost(node.detail) for node in formulas if node.op == "map")

    def at(self, node: Node, place: Place) -> Value:
        """The node broadcasts to the place."""
        pairs = zip(place, node.shape, strict=False)
        place = tuple(ZERO if size == 1 else index for index, size in pairs)
        if (key := (node, place, self._era)) not in self.code.known:
            self.code.known[key] = self._evaluated(node, place)
        return self.code.known[key]

    def _evaluated(self, node: Node, place: Place) -> Value:
        if node in self.stored:
            return self.stored[node].read(flat(place, node.shape))
        if node.op == "map":
            operands = [self.at(operand, place) for operand in node.operands]
            return arithmetic.apply(node.detail, node.dtype, *operands)
        if node.op == "iota":
            return place[node.detail].value(self.code, node.dtype)
        if node.op == "constant":
            number = np.frombuffer(node.detail, node.dtype)[flat(place, node.shape).constant]
            return self.code.constant(number, node.dtype)
        table, *starts = node.operands
        if node.op == "reshape":
            return self.at(table, unflat(self.code, flat(place, node.shape), table.shape))
        return self.at(table, self.in_table(node.detail, starts, place))

    def in_table(self, axes: Sequence[Axis], starts: Sequence[Node], place: Place) -> Place:
        """Where a place of a view or of a scatter's updates is."""
        found, waiting = [], iter(starts)
        for axis in axes:
            index = (ZERO if axis.follows is None else place[axis.follows]) * axis.stride
            if axis.most_start is not None:
                index += Index.of(self.at(next(waiting), place), axis.most_start)
            found.append(index + axis.offset)
        return tuple(found)
