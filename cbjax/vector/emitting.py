"""The code of a whole graph: its stored nodes and loops in order, and the memory that they use.

A loop whose count varies runs until every lane has ended. A mask of the lanes that still run
guards each write to an array that was there before.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from cbjax.vector import arithmetic
from cbjax.vector.code import Code, Value
from cbjax.vector.elements import Elements
from cbjax.vector.graph import Graph, Node, Region, Shape
from cbjax.vector.indices import Index, Place, blocks, flat, places, sweep
from cbjax.vector.memory import Buffer, Registers, Scratch, Stored
from cbjax.vector.planning import Plan
from cbjax.vector.reducing import Reduction

_IN_REGISTERS = 12
_AT_ONCE = 8  # Elements or runs in each pass of a loop.
_LIGHT = 12  # A longer formula is written out half as often.
_COLUMNS_AT_ONCE = 32
_ROW_BY_ROW = 16  # Rows of this length are visited one by one, each by the lanes that chose it.
_LONG_TABLE = 16  # Lanes choose by mask among fewer rows than this.


class Emitter:
    """Writes `void run(ptr %arrays, ptr %scratch)`. The arrays are `given`, and then `results`."""

    def __init__(self, graph: Graph, varies: Sequence[bool], width: int) -> None:
        self.code, self.plan, self._width = Code(), Plan(graph, varies), width
        self.scratch, self._elements = Scratch(self.code), Elements(self.code)
        self._stored = self._elements.stored
        self._by_lane: dict[Node, Buffer] = {}
        self._mask: Value | None = None
        self._last_reads: dict[Node, Node | None] = {}
        self._owned: dict[Node, Buffer] = {}
        """The buffers that this region may change, by the node that each now holds."""
        self._borrowed: set[Buffer] = set()
        """Those of them that it must leave to its loop."""
        self.given = [node for node in self.plan.steps(graph.root) if self._is_given(node)]
        self.results = list(dict.fromkeys(graph.outputs))
        self._region(graph.root, self.results, self._write_results)

    def lanes(self, node: Node) -> int:
        return self._width if node in self.plan.varying else 1

    def _is_small(self, node: Node) -> bool:
        return node.size <= _IN_REGISTERS

    def _is_given(self, node: Node) -> bool:
        return node.op == "input" or (node.op == "constant" and not self._is_small(node))

    def _argument(self, number: int, node: Node) -> Buffer:
        slot = self.code.run(f"getelementptr ptr, ptr %arrays, i64 {number}")
        base = self.code.run(f"load ptr, ptr {slot}")
        return Buffer(self.code, base, 0, node.shape, node.dtype, self.lanes(node))

    def _write_results(self) -> None:
        for number, node in enumerate(self.results, len(self.given)):
            self._fill({self._argument(number, node): node})

    # Regions, and who owns which buffer.

    def _region(self, region: Region, ends: Sequence[Node], finish: Callable[[], None]) -> None:
        self._last_reads = self.plan.last_reads(region, ends)
        for step in self.plan.steps(region):
            self._elements.forget()
            if step.op == "loop":
                self._loop(step)
            else:
                self._keep(step, self._evaluate(step))
            for node in [n for n in self._owned if self._last_reads.get(n, step) is step]:
                self._release(self._owned.pop(node))
        self._elements.forget()
        finish()
        for buffer in self._owned.values():
            self._release(buffer)

    def _keep(self, node: Node, stored: Stored) -> None:
        self._stored[node] = stored
        if isinstance(stored, Buffer) and stored.base == "%scratch":
            self._owned[node] = stored
        is_long = node.size >= 4 * _LONG_TABLE
        if node in self.plan.tables and is_long and self.lanes(node) >= 4:
            self._by_lane[node] = self._lane_by_lane(node)

    def _release(self, buffer: Buffer) -> None:
        if buffer not in self._borrowed:
            self.scratch.release(buffer)

    def _can_take(self, node: Node, step: Node, lanes: int) -> bool:
        """Whether a step may overwrite a node's buffer, since nothing later reads it."""
        is_last = self._last_reads.get(node) is step
        return is_last and node in self._owned and self._owned[node].lanes == lanes

    # Stored nodes.

    def _evaluate(self, node: Node) -> Stored:
        lanes = self.lanes(node)
        if self._is_given(node):
            return self._settled(node, self._argument(self.given.index(node), node))
        if node.op == "reduce":
            reduction = Reduction(self._elements, node, lanes)
            return self._collected(node, reduction.at, reduction.has_runs, reduction.most)
        if node.op == "concatenate":
            return self._concatenate(node)
        if node.op == "scatter":
            return self._scatter(node)
        if node.op == "view" and (rows := self._rows(node)):
            return rows
        if node.op == "view" and self._has_long_rows(node.operands[1:], node):
            buffer = self.scratch.buffer(node.shape, node.dtype, lanes)
            self._row_by_row(node.operands[1:], None, lambda mask: self._fill({buffer: node}, mask))
            return buffer
        if self._is_small(node):
            return Registers(self.scratch, node.shape, self._values(node))
        for source, is_in_place in self.plan.sources(node).items():
            is_alike = is_in_place and (source.shape, source.dtype) == (node.shape, node.dtype)
            if is_alike and self._can_take(source, node, lanes):
                self._fill({(buffer := self._owned.pop(source)): node}, self._mask_for(lanes))
                return buffer
        return self._copy(node, lanes)

    def _mask_for(self, lanes: int) -> Value | None:
        return self._mask if lanes > 1 else None

    def _values(self, node: Node) -> list[Value]:
        return [self._elements.at(node, place) for place in places(node.shape)]

    def _settled(self, node: Node, buffer: Buffer) -> Stored:
        """A small array moves to registers."""
        if not self._is_small(node):
            return buffer
        values = [buffer.read(Index(number)) for number in range(node.size)]
        return Registers(self.scratch, node.shape, values)

    def _copy(self, node: Node, lanes: int) -> Buffer:
        buffer = self.scratch.buffer(node.shape, node.dtype, lanes)
        self._fill({buffer: node})
        return buffer

    def _fill(self, sources: dict[Buffer, Node], mask: Value | None = None) -> None:
        """Write nodes of one shape to buffers, in one loop that reads before it writes."""
        first = next(iter(sources))

        def visit(some: list[Place]) -> None:
            for place in some:
                values = [self._elements.at(node, place) for node in sources.values()]
                for buffer, value in zip(sources, values, strict=True):
                    buffer.write(flat(place, first.shape), value, mask)

        sweep(self.code, first.shape, first.lanes == 1, self._at_once(*sources.values()), visit)

    def _at_once(self, *nodes: Node) -> int:
        return _AT_ONCE if self._elements.cost(*nodes) <= _LIGHT else _AT_ONCE // 2

    def _collected(
        self, node: Node, values_at: Callable[[list[Place]], list[Value]], has_runs: bool, most: int
    ) -> Stored:
        if node.size <= most and not (has_runs and node.size >= 4):
            return Registers(self.scratch, node.shape, values_at(places(node.shape)))
        buffer = self.scratch.buffer(node.shape, node.dtype, self.lanes(node))

        def visit(some: list[Place]) -> None:
            for place, value in zip(some, values_at(some), strict=True):
                buffer.write(flat(place, node.shape), value)

        sweep(self.code, node.shape, has_runs, most, visit)
        return self._settled(node, buffer)

    def _concatenate(self, node: Node) -> Stored:
        axis = node.detail
        if self._is_small(node):
            parts = [np.array(self._values(x), object).reshape(x.shape) for x in node.operands]
            return Registers(self.scratch, node.shape, np.concatenate(parts, axis).ravel().tolist())
        buffer, first = self.scratch.buffer(node.shape, node.dtype, self.lanes(node)), 0
        for part in node.operands:

            def visit(some: list[Place], part: Node = part, first: int = first) -> None:
                for place in some:
                    moved = *place[:axis], place[axis] + first, *place[axis + 1 :]
                    buffer.write(flat(moved, node.shape), self._elements.at(part, place))

            sweep(self.code, part.shape, buffer.lanes == 1, 1, visit)
            first += part.shape[axis]
        return buffer

    def _scatter(self, node: Node) -> Stored:
        (table, updates, is_valid, *starts), (function, axes) = node.operands, node.detail
        combine = functools.partial(arithmetic.apply, function, node.dtype)

        def change(place: Place) -> tuple[Index, Value, Value]:
            index = flat(self._elements.in_table(axes, starts, place), node.shape)
            return index, self._elements.at(updates, place), self._elements.at(is_valid, place)

        if self._is_small(node) and self._is_small(updates):
            values = self._values(table)
            for index, update, valid in map(change, places(updates.shape)):
                for number, old in enumerate(values):
                    is_here = index.value(self.code, np.dtype(np.int32)).equals(number) & valid
                    values[number] = is_here.where(combine(old, update), old)
            return Registers(self.scratch, node.shape, values)

        lanes, mask = self.lanes(node), None
        early = {x for x in node.operands[1:] if self.plan.is_disturbed(x, node)}
        if table not in early and self._can_take(table, node, lanes):
            buffer, mask = self._owned.pop(table), self._mask_for(lanes)
        else:
            buffer, early = self._copy(table, lanes), set()
        self._stored |= {operand: self._copy(operand, self.lanes(operand)) for operand in early}
        self._elements.forget()

        # Each update of a run has a place of its own only if they all have the same start.
        has_runs = lanes == 1 and all(start.size == 1 for start in starts)

        def write(mask: Value | None) -> None:
            def visit(some: list[Place]) -> None:
                for index, update, valid in map(change, some):
                    allowed = mask if valid.known else valid & mask if mask else valid
                    buffer.change(index, combine, update, allowed)

            sweep(self.code, updates.shape, has_runs, self._at_once(updates), visit)

        if self._has_long_rows(starts, updates):
            self._row_by_row(starts, mask, write)
        else:
            write(mask)
        for operand in early:
            del self._stored[operand]
        return self._settled(node, buffer)

    # Rows at an index that varies.

    def _has_long_rows(self, starts: Sequence[Node], row: Node) -> bool:
        is_one_row = all(start.size == 1 for start in starts)
        return is_one_row and row.size >= _ROW_BY_ROW and any(self.lanes(x) > 1 for x in starts)

    def _row_by_row(
        self, starts: Sequence[Node], mask: Value | None, visit: Callable[[Value], None]
    ) -> None:
        """Visit each distinct row once, with the mask of the lanes that have chosen it."""
        varying = {x: self._stored[x] for x in starts if self.lanes(x) > 1}
        values = [self.code.splat(self._values(start)[0], self._width) for start in varying]

        def step(state: list[Value]) -> list[Value]:
            (chosen,) = state
            for start, value in zip(varying, values, strict=True):
                least = self.code.across("smin", chosen.where(value, np.iinfo(value.dtype).max))
                self._stored[start] = Registers(self.scratch, start.shape, [least])
                chosen &= value.equals(least)
            self._elements.forget()
            visit(chosen)
            return [state[0] & ~chosen]

        waiting = mask or self.code.splat(self.code.constant(True, bool), self._width)
        self.code.loop([waiting], lambda state: self.code.across("or", state[0]), step)
        self._stored |= varying

    def _lane_by_lane(self, table: Node) -> Buffer:
        """A copy in which each lane's numbers lie together, so that its rows do too."""
        source, lanes = self._stored[table], self.lanes(table)
        copy = self.scratch.buffer((lanes, table.size), table.dtype, 1, is_fresh=True)

        def visit(index: Index, count: int, state: list[Value]) -> list[Value]:
            copy.write(index + Index.run(lanes) * table.size, source.read(index))
            return state

        blocks(self.code, table.size, 1, visit)
        return copy

    def _rows(self, node: Node) -> Stored | None:
        """A view's rows, four columns at a time, if they are rows of a table that allows that."""
        (table, *starts), axes = node.operands, node.detail
        source = self._by_lane.get(table, self._stored.get(table))
        varying = [start for start in starts if start in self.plan.varying]
        is_row = bool(varying and node.shape) and axes[-1][:2] == (len(node.shape) - 1, 1)
        if not (is_row and node.shape[-1] >= 4 and self._width >= 4):
            return None
        if any(start.shape[-1:] > (1,) for start in starts):
            return None
        if not isinstance(source, Buffer) or source.lanes > 1:
            return None
        own = Index.run(self._width) * table.size if table in self._by_lane else Index()
        buffer = self.scratch.buffer(node.shape, node.dtype, self._width)

        def visit(some: list[Place]) -> None:
            def columns(first: Index, count: int, state: list[Value]) -> list[Value]:
                for done in range(0, count, 4):
                    start = min(done, count - 4)  # The last four may reach back.
                    place = *some[0], first + start
                    index = flat(self._elements.in_table(axes, starts, place), table.shape) + own
                    values = source.read_four(index, self._width)
                    for n in range(done - start, 4):
                        buffer.write(flat(place, node.shape) + n, values[n])
                return state

            blocks(self.code, node.shape[-1], _COLUMNS_AT_ONCE, columns)

        sweep(self.code, node.shape[:-1], False, 1, visit)
        return self._settled(node, buffer)

    # Loops.

    def _loop(self, node: Node) -> None:
        loop, slots = node.detail, self.plan.slots(node)
        nexts = {loop.carries[n]: loop.nexts[n] for n in slots}
        small = [carry for carry in nexts if self._is_small(carry)]
        firsts = self._all_values(small, [node.operands[carry.detail] for carry in small])
        buffers = self._first_buffers(node, [carry for carry in nexts if carry not in small])
        outside = self._mask, self._last_reads, self._owned, self._borrowed

        def running(state: list[Value]) -> Value:
            return state[0] & outside[0] if outside[0] and state[0].lanes > 1 else state[0]

        def step(state: list[Value]) -> list[Value]:
            self._stored |= buffers | self._in_registers(small, state)
            self._owned, self._borrowed = dict(buffers), set(buffers.values())
            self._mask = running(state) if state[0].lanes > 1 else self._mask
            later: list[Value] = []

            def finish() -> None:
                later.extend(self._all_values(small, [nexts[carry] for carry in small]))
                self._write_nexts({buffer: nexts[carry] for carry, buffer in buffers.items()})

            self._region(loop.body, list(nexts.values()), finish)
            if state[0].lanes == 1:
                return later
            return [running(state).where(new, old) for new, old in zip(later, state, strict=True)]

        last = self.code.loop(firsts, lambda state: self.code.across("or", running(state)), step)
        self._mask, self._last_reads, self._owned, self._borrowed = outside
        for carry, stored in (buffers | self._in_registers(small, last)).items():
            self._keep(loop.results[carry.detail], stored)

    def _all_values(self, carries: list[Node], nodes: list[Node]) -> list[Value]:
        pairs = zip(carries, nodes, strict=True)
        return [self.code.splat(x, self.lanes(c)) for c, node in pairs for x in self._values(node)]

    def _in_registers(self, carries: list[Node], values: list[Value]) -> dict[Node, Stored]:
        waiting = iter(values)
        return {
            carry: Registers(self.scratch, carry.shape, [next(waiting) for _ in range(carry.size)])
            for carry in carries
        }

    def _first_buffers(self, node: Node, carries: list[Node]) -> dict[Node, Buffer]:
        """Each carry's buffer. That of its first value serves, if the loop is its last reader."""
        buffers = {}
        for carry in carries:
            first, lanes = node.operands[carry.detail], self.lanes(carry)
            if self._can_take(first, node, lanes) and first not in self.plan.captured(node):
                buffers[carry] = self._owned.pop(first)
            else:
                buffers[carry] = self._copy(first, lanes)
        return buffers

    def _write_nexts(self, nexts: dict[Buffer, Node]) -> None:
        """The largest go first. One that reads what is written before it is copied beforehand."""
        groups: dict[tuple[Shape, int], dict[Buffer, Node]] = {}
        for buffer, node in sorted(nexts.items(), key=lambda pair: -pair[0].bytes):
            if self._stored.get(node) is not buffer:
                groups.setdefault((buffer.shape, buffer.lanes), {})[buffer] = node
        written: set[Stored] = set()
        copies: dict[Node, Buffer] = {}
        for group in groups.values():
            for node in group.values():
                reads = [(self._stored[x], is_so) for x, is_so in self.plan.reads(node).items()]
                if any(x in written or (x in group and not in_place) for x, in_place in reads):
                    copies[node] = copies.get(node) or self._copy(node, self.lanes(node))
            written |= group.keys()
        before = dict(self._stored)
        self._stored |= copies
        for (_, lanes), group in groups.items():
            self._elements.forget()
            self._fill(group, self._mask_for(lanes))
        for node, copy in copies.items():
            self.scratch.release(copy)
            del self._stored[node]
        self._stored |= before
