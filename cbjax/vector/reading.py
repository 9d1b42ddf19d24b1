"""From a jaxpr to a graph. Each rule gives one of JAX's primitives the meaning that XLA does.

An unknown primitive, parameter or type raises `Uncovered`, so a newer JAX is never misread.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from cbjax.vector import primitives, rewrites
from cbjax.vector.graph import BOOL, INDEX, Axis, Graph, Node, Uncovered

_UNROLLED_STEPS, _UNROLLED_EQUATIONS = 16, 400
_CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}
# These are advice to XLA or to a derivative, and never change a value.
_HINTS = {
    *("accuracy", "copy_semantics", "devices", "indices_are_sorted", "out_sharding", "precision"),
    *("sharding", "srcs", "unique_indices", "unroll", "weak_type", "linear", "_split_transpose"),
}


def read(jaxpr: Any) -> Graph:
    """The graph of a closed jaxpr."""
    if not jax.threefry_partitionable.value:
        raise Uncovered("random bits with jax_threefry_partitionable off")
    graph = Graph()
    inputs = [graph.input(aval.shape, primitives.stored_as(aval.dtype)) for aval in jaxpr.in_avals]
    graph.outputs = _call(graph, jaxpr, inputs)
    return graph


def _call(graph: Graph, jaxpr: Any, arguments: Sequence[Node]) -> list[Node]:
    constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
    nodes = dict(zip(jaxpr.invars, arguments, strict=True))
    for variable, value in zip(jaxpr.constvars, constants, strict=True):
        nodes[variable] = _constant(graph, value, variable.aval)

    def node_of(atom: Any) -> Node:
        return _constant(graph, atom.val, atom.aval) if hasattr(atom, "val") else nodes[atom]

    for equation in jaxpr.eqns:
        results = _apply(graph, equation, [node_of(atom) for atom in equation.invars])
        for variable, node in zip(equation.outvars, results, strict=True):
            wanted = variable.aval.shape, primitives.stored_as(variable.aval.dtype)
            if (node.shape, node.dtype) != wanted:
                raise Uncovered(f"this use of {equation.primitive.name}")
            nodes[variable] = node
    return [node_of(atom) for atom in jaxpr.outvars]


def _constant(graph: Graph, value: Any, aval: Any) -> Node:
    return graph.constant(primitives.on_host(value), primitives.stored_as(aval.dtype))


def _apply(graph: Graph, equation: Any, operands: list[Node]) -> Sequence[Node]:
    name = equation.primitive.name
    given = {key: value for key, value in equation.params.items() if key not in _HINTS}
    if equation.effects:
        raise Uncovered("a callback or another side effect")
    if name in _CALLS:
        return _call(graph, given[_CALLS[name]], operands)
    if name == "call_hi_primitive":  # In newer versions of JAX, it stands for ordinary code.
        expand = functools.partial(equation.primitive.to_lojax, **equation.params)
        shapes = [jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in equation.invars]
        return _call(graph, jax.make_jaxpr(expand)(*shapes), operands)
    if name in rewrites.RULES:
        _require_known(name, rewrites.RULES[name], given)
        shapes = [jax.ShapeDtypeStruct(node.shape, node.dtype) for node in operands]
        plain = jax.make_jaxpr(lambda *arrays: rewrites.RULES[name](*arrays, **given))(*shapes)
        return _call(graph, plain, operands)
    if (rule := _CONTROL.get(name) or primitives.RULES.get(name)) is None:
        raise Uncovered(f"the operation {name}")
    _require_known(name, rule, given)
    results = rule(graph, *operands, **given)
    return [results] if isinstance(results, Node) else results


_accepted: set[tuple[str, ...]] = set()


def _require_known(name: str, rule: Callable[..., Any], given: dict[str, Any]) -> None:
    if (name, *given) not in _accepted:
        if unknown := given.keys() - inspect.signature(rule).parameters.keys():
            raise Uncovered(f"{name} with {', '.join(sorted(unknown))}")
        _accepted.add((name, *given))


def _while(
    graph: Graph,
    *operands: Node,
    cond_jaxpr: Any,
    cond_nconsts: int,
    body_jaxpr: Any,
    body_nconsts: int,
) -> list[Node]:
    for_test, rest = operands[:cond_nconsts], operands[cond_nconsts:]
    for_body, firsts = rest[:body_nconsts], rest[body_nconsts:]

    def tested(state: Sequence[Node]) -> Node:
        return _call(graph, cond_jaxpr, [*for_test, *state])[0]

    def with_test(state: Sequence[Node]) -> list[Node]:
        goes_on = tested(state)
        return [graph.reduce("or", goes_on, range(len(goes_on.shape))), *state]

    def step(_: Node, *state: Node) -> list[Node]:
        later = _call(graph, body_jaxpr, [*for_body, *state])
        if cond_jaxpr.out_avals[0].shape:  # Under vmap, members that have ended keep their state.
            goes_on = tested(state)
            for n, old in enumerate(state):
                mask = graph.broadcast(goes_on, old.shape, range(len(goes_on.shape)))
                later[n] = graph.map("select", mask, later[n], old)
        return with_test(later)

    return graph.loop(with_test(firsts), step)[1:]


def _scan(
    graph: Graph,
    *operands: Node,
    jaxpr: Any,
    length: int,
    reverse: bool,
    num_consts: int = 0,
    num_carry: int = 0,
    ft_in: Any = None,
    ft_out: Any = None,
) -> list[Node]:
    if ft_in is not None:  # Newer versions of JAX give a tree in place of the two counts.
        num_consts, num_carry, _ = map(len, ft_in.unpack())
    fixed, rest = operands[:num_consts], operands[num_consts:]
    firsts, sequences = rest[:num_carry], rest[num_carry:]
    stacks = [
        graph.broadcast(graph.constant(0, primitives.stored_as(y.dtype)), (length, *y.shape))
        for y in jaxpr.out_avals[num_carry:]
    ]

    def visit(position: Node, state: Sequence[Node]) -> list[Node]:
        rows = [graph.view(x, x.shape[1:], _row(x), {0: position}) for x in sequences]
        later = _call(graph, jaxpr, [*fixed, *state[:num_carry], *rows])
        always = graph.constant(True, BOOL)
        for n, stack in enumerate(state[num_carry:], num_carry):
            later[n] = graph.scatter("second", stack, later[n], always, _row(stack), {0: position})
        return later

    state = [*firsts, *stacks]
    if length <= _UNROLLED_STEPS and length * _size(jaxpr) <= _UNROLLED_EQUATIONS:
        for position in reversed(range(length)) if reverse else range(length):
            state = visit(graph.constant(position, INDEX), state)
        return state

    def step(_: Node, done: Node, *state: Node) -> list[Node]:
        later = visit(graph.map("sub", length - 1, done) if reverse else done, state)
        done = graph.map("add", done, 1)
        return [graph.test("lt", done, length), done, *later]

    if length >= 2**31:
        raise Uncovered("a scan of 2³¹ steps or more")
    return graph.loop([graph.constant(True, BOOL), graph.constant(0, INDEX), *state], step)[2:]


def _row(table: Node) -> list[Axis]:
    return [Axis(), *map(Axis, range(len(table.shape) - 1))]


def _size(jaxpr: Any) -> int:
    """The number of equations, with those of the jaxprs inside."""
    equations = getattr(jaxpr, "jaxpr", jaxpr).eqns
    values = [value for equation in equations for value in equation.params.values()]
    values = [x for value in values for x in (value if isinstance(value, tuple) else [value])]
    return len(equations) + sum(_size(value) for value in values if hasattr(value, "eqns"))


def _cond(
    graph: Graph, index: Node, *operands: Node, branches: Any, branches_platforms: Any = None
) -> list[Node]:
    """Each branch is a loop that runs at most once, and hands the results on to the next."""
    if branches_platforms is not None:
        return _call(graph, branches[_for_cpu(branches_platforms)], operands)
    # A result that some branch passes through starts as that operand, and is changed in place.
    passed: dict[int, int] = {}
    for branch in branches:
        inner = getattr(branch, "jaxpr", branch)
        for n, atom in enumerate(inner.outvars):
            if not hasattr(atom, "val") and atom in inner.invars:
                passed[n] = inner.invars.index(atom)
    results = [
        operands[passed[n]]
        if n in passed
        else graph.broadcast(graph.constant(0, primitives.stored_as(aval.dtype)), aval.shape)
        for n, aval in enumerate(branches[0].out_avals)
    ]
    last = len(branches) - 1
    chosen = graph.map("select", graph.test("lt", index, 0), last, graph.map("min", index, last))
    for number, branch in enumerate(branches):

        def step(_: Node, *state: Node, branch: Any = branch) -> list[Node]:
            current = {operands[operand]: state[n] for n, operand in passed.items()}
            later = _call(graph, branch, [current.get(node, node) for node in operands])
            return [graph.constant(False, BOOL), *later]

        results = graph.loop([graph.test("eq", chosen, number), *results], step)[1:]
    return results


def _for_cpu(platforms: Sequence[Sequence[str] | None]) -> int:
    """The branch for the CPU, unless an earlier one is for this engine, by the name "vector"."""
    for number, names in enumerate(platforms):
        if names is None or {"vector", "cpu"} & set(names):
            return number
    raise Uncovered("code with no branch for a CPU")


def _platform_index(graph: Graph, *, platforms: Any) -> Node:
    return graph.constant(_for_cpu(platforms), np.int32)


def _linear_solve(graph: Graph, *operands: Node, const_lengths: Any, jaxprs: Any) -> list[Node]:
    first = const_lengths.matvec + const_lengths.vecmat
    fixed = operands[first : first + const_lengths.solve]
    return _call(graph, jaxprs.solve, [*fixed, *operands[sum(const_lengths) :]])


_CONTROL: dict[str, Callable[..., Any]] = {
    "while": _while,
    "scan": _scan,
    "cond": _cond,
    "platform_index": _platform_index,
    "custom_linear_solve": _linear_solve,
}
