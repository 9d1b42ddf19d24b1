"""What is decided before any code is written: which nodes are needed, vary by lane, are stored.

A node that is not stored is a formula for one element, and is written out inside the loop of the
stored node that reads it. So a chain of elementwise operations becomes one loop.
"""

import collections
from collections.abc import Hashable, Iterable, Iterator, Sequence

from cbjax.vector.graph import COMPARISONS, Graph, Node, Region

_ALWAYS_STORED = {"input", "constant", "concatenate", "reduce", "scatter", "carry", "result"}
_SMALL_TABLE = 12  # Lanes read a larger one into a buffer.
_LONG_ROW = 64  # A shorter row is copied out of a table that changes.
_LONGEST_FORMULA = 24  # In nodes. It bounds the depth of recursion.

Use = tuple[Hashable, tuple[Node, ...], int]
"""Where a formula is written out, the views on the way there, and how deep in it this node is."""

_REPEATED: Use = "repeated", (), 0
_SHARED: Use = "shared", (), 0
"""By the lanes of a reader. Worked out by itself, a node can have its vectors along an axis."""


class Plan:
    """The decisions for a graph in which these inputs vary by lane."""

    def __init__(self, graph: Graph, varies: Sequence[bool]) -> None:
        self.needed = _needed(graph.outputs)
        self._readers: dict[Node, list[Node]] = collections.defaultdict(list)
        for node in self.needed:
            for source in _sources(node):
                self._readers[source].append(node)
        self.varying = self._reached(
            x for x, is_in in zip(graph.inputs, varies, strict=True) if is_in
        )
        self.stored: set[Node] = set()
        self.tables: set[Node] = set()
        """Arrays whose rows are read at an index that varies, and which no loop changes."""
        self._uses: dict[Node, set[Use]] = collections.defaultdict(set)
        self._reads: dict[Node, dict[Node, bool]] = {}
        self._captured: dict[Node, set[Node]] = {}
        self._choose_stored(graph.root, graph.outputs)

    def _reached(self, nodes: Iterable[Node]) -> set[Node]:
        found, waiting = set(), list(nodes)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self._readers[node]
        return found

    def steps(self, region: Region) -> list[Node]:
        """The loops and stored nodes of a region, in order."""
        return [node for node in region.nodes if node in self.stored]

    def slots(self, loop: Node) -> list[int]:
        """Which of a loop's carries are needed."""
        return [n for n, carry in enumerate(loop.detail.carries) if carry in self.needed]

    def _choose_stored(self, region: Region, ends: Sequence[Node]) -> None:
        for node in ends:  # Those of one shape are written by one loop.
            self._uses[node].add(((region, node.shape, node in self.varying), (), 0))
        for node in reversed(region.nodes):
            if node.op == "loop":
                self._choose_in_loop(node)
            elif node in self.needed:
                if self._must_store(node):
                    self.stored.add(node)
                self._use_operands(node)

    def _choose_in_loop(self, node: Node) -> None:
        loop, slots = node.detail, self.slots(node)
        for n in slots:
            self.stored |= {node, loop.carries[n], loop.results[n]}
            self._use(node.operands[n], loop.carries[n], {((node, n), (), 0)}, False)
            if loop.nexts[n].region is not loop.body:
                self._use(loop.nexts[n], loop.carries[n], {((node, n, "next"), (), 0)}, True)
        self._choose_stored(loop.body, [loop.nexts[n] for n in slots])

    def _must_store(self, node: Node) -> bool:
        uses = self._uses[node]
        if node.op in _ALWAYS_STORED or node.size <= 1:
            return True
        if any(depth >= _LONGEST_FORMULA for _, _, depth in uses):
            return True
        if node.op == "view" and len(node.operands) > 1:
            table, *starts = node.operands
            is_varying = any(start in self.varying for start in starts)
            if is_varying and table.size > _SMALL_TABLE:
                return True
            if is_varying or any(start.size > 1 for start in starts):
                return self._is_reused(node)
            return table.region is node.region and not self._is_read_in_time(node)
        if (
            node.op == "map"
            and node.detail in COMPARISONS
            and not any(at == _SHARED[0] for at, *_ in uses)
        ):
            return False  # Comparing again is as quick as reading the answer.
        return node.op == "map" and self._is_reused(node)

    def _is_read_in_time(self, row: Node) -> bool:
        """Whether a long row can be left in its table, since it is not read after that changes."""
        steps, readers = row.region.nodes, {at for at, *_ in self._uses[row]} - {_REPEATED[0]}
        if row.size < _LONG_ROW or not readers <= set(steps):
            return False
        last = max(place for place, step in enumerate(steps) if step in readers)
        changers = (step for step in steps[:last] if step.op in ("scatter", "loop"))
        return not any(row.operands[0] in step.operands for step in changers)

    def _is_reused(self, node: Node) -> bool:
        return len({use[:2] for use in self._uses[node]}) > 1

    def _use_operands(self, node: Node) -> None:
        uses = {(node, (), 0)} if node in self.stored else self._uses[node]
        is_view = node.op in ("view", "reshape")
        uses = {(at, (*views, node) if is_view else views, depth + 1) for at, views, depth in uses}
        size = node.operands[1].size if node.op == "scatter" else node.size
        for number, operand in enumerate(node.operands):
            is_repeated = node.op in ("map", "view", "scatter") and operand.size < size
            if node.op == "view" and number == 0 and len(node.operands) > 1:
                is_repeated = True
                is_fixed = operand.region.depth == 0 < node.region.depth
                if is_fixed and any(start in self.varying for start in node.operands[1:]):
                    self.stored.add(operand)
                    self.tables.add(operand)
            is_outside = operand.region is not node.region
            self._use(operand, node, uses, is_repeated or is_outside)

    def _use(self, node: Node, reader: Node, uses: set[Use], is_repeated: bool) -> None:
        self._uses[node] |= uses
        if is_repeated:
            self._uses[node].add(_REPEATED)
        if reader in self.varying and node not in self.varying:
            self._uses[node].add(_SHARED)

    def reads(self, node: Node) -> dict[Node, bool]:
        """The stored nodes behind a node's elements, and whether each is read only in place."""
        return {node: True} if node in self.stored else self.sources(node)

    def sources(self, node: Node) -> dict[Node, bool]:
        """The same, for working out a node that may itself be stored."""
        if node not in self._reads:
            found = self._reads[node] = {}
            for operand in node.operands:
                for source, in_place in self.reads(operand).items():
                    found[source] = found.get(source, True) and in_place and node.op == "map"
        return self._reads[node]

    def is_disturbed(self, node: Node, scatter: Node) -> bool:
        """Whether a scatter's operand reads its table anywhere but where each update goes."""
        table, _, _, *starts = scatter.operands
        if node is table or table not in self.reads(node):
            return node is table
        if node.op == "map":
            return any(self.is_disturbed(operand, scatter) for operand in node.operands)
        is_there = node.operands == (table, *starts) and node.detail == scatter.detail[1]
        is_one_window = all(start.size == 1 for start in starts)
        return not (is_there and is_one_window and node.shape == scatter.operands[1].shape)

    def captured(self, loop: Node) -> set[Node]:
        """The stored nodes from outside a loop that its body reads."""
        if loop not in self._captured:
            body, nexts = loop.detail.body, [loop.detail.nexts[n] for n in self.slots(loop)]
            read = self.last_reads(body, nexts)
            self._captured[loop] = {node for node in read if node.region is not body}
        return self._captured[loop]

    def last_reads(self, region: Region, ends: Sequence[Node]) -> dict[Node, Node | None]:
        """The last step that reads each stored node; None for one that is read at the end."""
        last: dict[Node, Node | None] = {}
        for step in self.steps(region):
            operands = step.operands
            if step.op == "loop":
                operands = [*(operands[n] for n in self.slots(step)), *self.captured(step)]
            last |= {source: step for operand in operands for source in self.reads(operand)}
        return last | {source: None for node in ends for source in self.reads(node)}


def _sources(node: Node) -> Iterator[Node]:
    """What a node's value depends on. A loop's state depends on how often it runs."""
    if node.op not in ("carry", "result"):
        yield from node.operands
        return
    (owner,), loop = node.operands, node.operands[0].detail
    if node.op == "result":
        yield loop.carries[node.detail]
    else:
        yield from (owner.operands[node.detail], loop.nexts[node.detail], loop.carries[0])


def _needed(outputs: Sequence[Node]) -> set[Node]:
    found, waiting = set(), list(outputs)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += _sources(node)
    return found
