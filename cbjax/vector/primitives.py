"""JAX's primitives on arrays, as nodes of a graph. A rule's keywords are JAX's own parameters."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from cbjax.vector import functions
from cbjax.vector.graph import BOOL, COMPARISONS, KEY, WORD, Axis, Graph, Node, Shape, Uncovered

_MATRIX = 8  # A factor with fewer rows or columns counts as some vectors.

RULES: dict[str, Callable[..., Any]] = {}


def _is_key(dtype: Any) -> bool:
    return jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


@functools.cache
def stored_as(dtype: Any) -> np.dtype:
    """The type of a node that holds values of one of JAX's types."""
    if str(dtype) == "key<fry>":
        return KEY
    if str(dtype) in ("bool", "float32", "float64") or getattr(dtype, "kind", "") in ("i", "u"):
        return np.dtype(dtype)
    raise Uncovered(f"the type {dtype}")


def on_host(value: Any) -> np.ndarray:
    """An array as a node holds it."""
    if not (hasattr(value, "dtype") and _is_key(value.dtype)):
        return np.asarray(value)
    words = np.asarray(jax.random.key_data(value), KEY)
    return words[..., 0] << np.uint64(32) | words[..., 1]


def _rule(*names: str) -> Callable[[Callable[..., Any]], None]:
    return lambda rule: RULES.update(dict.fromkeys(names, rule))


# Elementwise operations.

_SAME_TYPE = (
    *("abs", "add", "and", "ceil", "div", "floor", "max", "min", "neg", "not", "or", "rem"),
    *("shift_left", "shift_right_arithmetic", "shift_right_logical", "sign", "sqrt", "sub", "xor"),
    *("clz", "population_count"),
)


def _elementwise(name: str, graph: Graph, *operands: Node) -> Node:
    return graph.map(name, *operands)


def _comparison(name: str, graph: Graph, *operands: Node) -> Node:
    return graph.map(name, *operands, dtype=BOOL)


def _function(name: str, graph: Graph, *operands: Node) -> Node:
    functions.require(name, operands[0].dtype)
    return graph.map(name, *(graph.convert(node, operands[0].dtype) for node in operands))


RULES |= {name: functools.partial(_elementwise, name) for name in _SAME_TYPE}
RULES |= {name: functools.partial(_function, name) for name in functions.NAMES}
RULES |= {n: functools.partial(_comparison, n) for n in COMPARISONS}
RULES["add_any"] = RULES["add"]
RULES["square"] = lambda graph, x: graph.map("mul", x, x)
RULES["rsqrt"] = lambda graph, x: graph.map("div", 1, graph.map("sqrt", x))
RULES["is_finite"] = lambda graph, x: graph.test("lt", graph.map("abs", x), np.inf)
RULES["clamp"] = lambda graph, low, x, high: graph.map("min", graph.map("max", x, low), high)


@_rule("copy", "device_put", "optimization_barrier", "random_clone", "stop_gradient")
def _unchanged(graph: Graph, *operands: Node) -> Sequence[Node]:
    return operands


@_rule("mul")
def _mul(graph: Graph, x: Node, y: Node, *, out_dtype: Any = None) -> Node:
    dtype = x.dtype if out_dtype is None else stored_as(out_dtype)
    return _product(graph, graph.convert(x, dtype), graph.convert(y, dtype))


def _product(graph: Graph, x: Node, y: Node) -> Node:
    """As in XLA, a mask of the product's own shape selects: 0 × ∞ and 0 × NaN are then 0."""
    for mask, other in (x, y), (y, x):
        is_mask = mask.op == "map" and mask.detail == "convert" and mask.operands[0].dtype == BOOL
        if is_mask and mask.shape == np.broadcast_shapes(x.shape, y.shape):
            return graph.map("select", mask.operands[0], other, 0)
    return graph.map("mul", x, y)


@_rule("logistic")
def _logistic(graph: Graph, x: Node) -> Node:
    return graph.map("div", 1, graph.map("add", 1, RULES["exp"](graph, graph.map("neg", x))))


@_rule("round")
def _round(graph: Graph, x: Node, *, rounding_method: Any) -> Node:
    is_even = rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN
    return graph.map("roundeven" if is_even else "round", x)


@_rule("integer_pow")
def _integer_pow(graph: Graph, x: Node, *, y: int) -> Node:
    if y < 0:
        return graph.map("div", 1, RULES["integer_pow"](graph, x, y=-y))
    if y < 2:
        return x if y else graph.broadcast(graph.constant(1, x.dtype), x.shape)
    rest = RULES["integer_pow"](graph, graph.map("mul", x, x), y=y // 2)
    return graph.map("mul", x, rest) if y % 2 else rest


@_rule("select_n")
def _select_n(graph: Graph, which: Node, *cases: Node) -> Node:
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        is_later = which if which.dtype == BOOL else graph.test("ge", which, number)
        chosen = graph.map("select", is_later, case, chosen)
    return chosen


@_rule("convert_element_type")
def _convert(graph: Graph, x: Node, *, new_dtype: Any) -> Node:
    return graph.convert(x, stored_as(new_dtype))


@_rule("bitcast_convert_type")
def _bitcast(graph: Graph, x: Node, *, new_dtype: Any) -> Node:
    if stored_as(new_dtype).itemsize != x.dtype.itemsize or BOOL in (x.dtype, new_dtype):
        raise Uncovered("a bitcast to another size")
    return graph.map("bitcast", x, dtype=new_dtype)


# Shapes.


@_rule("iota")
def _iota(graph: Graph, *, dtype: Any, shape: Shape, dimension: int) -> Node:
    return graph.iota(shape, dimension, stored_as(dtype))


@_rule("empty")
def _empty(graph: Graph, *, shape: Shape, dtype: Any) -> Node:
    return graph.broadcast(graph.constant(0, stored_as(dtype)), shape)


@_rule("broadcast_in_dim")
def _broadcast(graph: Graph, x: Node, *, shape: Shape, broadcast_dimensions: Shape) -> Node:
    return graph.broadcast(x, shape, broadcast_dimensions)


@_rule("reshape")
def _reshape(graph: Graph, x: Node, *, new_sizes: Shape, dimensions: Shape | None) -> Node:
    return graph.reshape(graph.transpose(x, dimensions) if dimensions else x, tuple(new_sizes))


@_rule("squeeze")
def _squeeze(graph: Graph, x: Node, *, dimensions: Shape) -> Node:
    return graph.reshape(x, tuple(n for axis, n in enumerate(x.shape) if axis not in dimensions))


@_rule("transpose")
def _transpose(graph: Graph, x: Node, *, permutation: Shape) -> Node:
    return graph.transpose(x, permutation)


@_rule("rev")
def _rev(graph: Graph, x: Node, *, dimensions: Shape) -> Node:
    axes = [Axis(a, -1, n - 1) if a in dimensions else Axis(a) for a, n in enumerate(x.shape)]
    return graph.view(x, x.shape, axes)


@_rule("slice")
def _slice(
    graph: Graph, x: Node, *, start_indices: Shape, limit_indices: Shape, strides: Shape | None
) -> Node:
    ranges = [*map(range, start_indices, limit_indices, strides or [1] * len(x.shape))]
    axes = [Axis(axis, taken.step, taken.start) for axis, taken in enumerate(ranges)]
    return graph.view(x, tuple(map(len, ranges)), axes)


@_rule("tile")
def _tile(graph: Graph, x: Node, *, reps: Shape) -> Node:
    pairs = list(zip(reps, x.shape, strict=True))
    copies = graph.broadcast(x, sum(pairs, ()), range(1, 2 * len(pairs), 2))
    return graph.reshape(copies, tuple(map(math.prod, pairs)))


@_rule("concatenate")
def _concatenate(graph: Graph, *parts: Node, dimension: int) -> Node:
    return graph.concatenate(parts, dimension)


@_rule("stack")
def _stack(graph: Graph, *parts: Node, axis: int) -> Node:
    return graph.stack(parts, axis)


@_rule("unstack")
def _unstack(graph: Graph, x: Node, *, axis: int) -> list[Node]:
    return [graph.at(x, axis, position) for position in range(x.shape[axis])]


@_rule("split")
def _split(graph: Graph, x: Node, *, sizes: Shape, axis: int) -> list[Node]:
    ends = itertools.accumulate(sizes)
    return [graph.part(x, axis, int(end - n), int(n)) for end, n in zip(ends, sizes, strict=True)]


@_rule("pad")
def _pad(graph: Graph, x: Node, fill: Node, *, padding_config: Sequence[Shape]) -> Node:
    for axis, (before, after, between) in enumerate(padding_config):
        if between:
            raise Uncovered("padding between elements")
        if before or after:
            shapes = [(*x.shape[:axis], max(n, 0), *x.shape[axis + 1 :]) for n in (before, after)]
            first, last = (graph.broadcast(fill, shape) for shape in shapes)
            whole = graph.concatenate([first, x, last], axis)
            x = graph.part(whole, axis, max(-before, 0), before + x.shape[axis] + after)
    return x


# Indexing.


@_rule("dynamic_slice")
def _dynamic_slice(graph: Graph, x: Node, *starts: Node, slice_sizes: Shape) -> Node:
    axes = [*map(Axis, range(len(starts)))]
    return graph.view(x, tuple(slice_sizes), axes, dict(enumerate(starts)))


@_rule("dynamic_update_slice")
def _dynamic_update_slice(graph: Graph, x: Node, update: Node, *starts: Node) -> Node:
    axes, always = [*map(Axis, range(len(starts)))], graph.constant(True, BOOL)
    return graph.scatter("second", x, update, always, axes, dict(enumerate(starts)))


def _windows(
    graph: Graph,
    table: Node,
    indices: Node,
    shape: Shape,
    window_axes: Shape,
    collapsed: Shape,
    indexed: Shape,
    batched: dict[int, int],
) -> tuple[list[Axis], dict[int, Node], Node]:
    """For a gather or a scatter: its axes, its starts, and whether each window is in the table."""
    places = [axis for axis in range(len(shape)) if axis not in window_axes]
    windows, axes = iter(window_axes), []
    for axis in range(len(table.shape)):
        if axis in batched:
            axes.append(Axis(places[batched[axis]]))
        else:
            axes.append(Axis(None if axis in collapsed else next(windows)))
    starts, is_inside = {}, graph.constant(True, BOOL)
    of_starts = tuple(size if axis in places else 1 for axis, size in enumerate(shape))
    for number, axis in enumerate(indexed):
        start = starts[axis] = graph.reshape(graph.at(indices, len(places), number), of_starts)
        follows = axes[axis].follows
        most = table.shape[axis] - (1 if follows is None else shape[follows])
        top = min(most, np.iinfo(start.dtype).max)
        fits = graph.map("and", graph.test("ge", start, 0), graph.test("le", start, top))
        is_inside = graph.map("and", is_inside, fits)
    return axes, starts, is_inside


@_rule("gather")
def _gather(
    graph: Graph,
    table: Node,
    indices: Node,
    *,
    dimension_numbers: Any,
    slice_sizes: Shape,
    mode: Any,
    fill_value: Any,
) -> Node:
    d = dimension_numbers
    batched = dict(zip(d.operand_batching_dims, d.start_indices_batching_dims, strict=True))
    dropped = *d.collapsed_slice_dims, *batched
    window = iter(size for axis, size in enumerate(slice_sizes) if axis not in dropped)
    batch = iter(indices.shape)
    rank = len(d.offset_dims) + len(indices.shape) - 1
    shape = tuple(next(window if axis in d.offset_dims else batch) for axis in range(rank))
    axes, starts, is_inside = _windows(
        graph, table, indices, shape, d.offset_dims, dropped, d.start_index_map, batched
    )
    found = graph.view(table, shape, axes, starts)
    if mode != lax.GatherScatterMode.FILL_OR_DROP:
        return found
    return graph.map("select", is_inside, found, graph.constant(on_host(fill_value), table.dtype))


def _scatter(
    function: str,
    graph: Graph,
    table: Node,
    indices: Node,
    updates: Node,
    *,
    dimension_numbers: Any,
    mode: Any,
    update_jaxpr: Any,
    update_consts: Any,
) -> Node:
    if function == "second" and update_jaxpr and update_jaxpr.outvars != update_jaxpr.invars[1:]:
        raise Uncovered("a scatter that applies a function")
    d = dimension_numbers
    batched = dict(zip(d.operand_batching_dims, d.scatter_indices_batching_dims, strict=True))
    layout = d.update_window_dims, d.inserted_window_dims, d.scatter_dims_to_operand_dims
    axes, starts, is_valid = _windows(graph, table, indices, updates.shape, *layout, batched)
    if mode == lax.GatherScatterMode.CLIP:
        is_valid = graph.constant(True, BOOL)
    return graph.scatter(function, table, updates, is_valid, axes, starts)


RULES["scatter"] = functools.partial(_scatter, "second")
for _name, _separator in itertools.product(("add", "sub", "mul", "min", "max"), "-_"):
    RULES[f"scatter{_separator}{_name}"] = functools.partial(_scatter, _name)


# Reductions.


def _reduce(function: str, graph: Graph, x: Node, *, axes: Shape) -> Node:
    return graph.reduce(function, x, axes)


def _first_extreme(function: str, graph: Graph, x: Node, *, axes: Shape, index_dtype: Any) -> Node:
    """Where the first least or greatest element is. A NaN counts as that."""
    (axis,) = axes
    others = [other for other in range(len(x.shape)) if other != axis]
    extreme = graph.broadcast(graph.reduce(function, x, axes), x.shape, others)
    is_found = graph.map("or", graph.test("eq", x, extreme), graph.test("ne", x, x))
    places = graph.map("select", is_found, graph.iota(x.shape, axis), x.shape[axis] - 1)
    return graph.convert(graph.reduce("min", places, axes), index_dtype)


RULES |= {f"reduce_{n}": functools.partial(_reduce, n) for n in ("min", "max", "and", "or", "xor")}
RULES["reduce_sum"] = functools.partial(_reduce, "add")
RULES["reduce_prod"] = functools.partial(_reduce, "mul")
RULES |= {f"arg{name}": functools.partial(_first_extreme, name) for name in ("min", "max")}


@_rule("dot_general")
def _dot(
    graph: Graph, x: Node, y: Node, *, dimension_numbers: Any, preferred_element_type: Any
) -> Node:
    """A sum of products. The summed axes go last, unless the larger operand ends in another."""
    dtype = x.dtype if preferred_element_type is None else stored_as(preferred_element_type)
    sides = []
    for node, summed, batch in zip((x, y), *dimension_numbers, strict=True):
        free = [axis for axis in range(len(node.shape)) if axis not in (*summed, *batch)]
        groups = {"batch": batch, "summed": summed, len(sides): free}
        labels = {a: (group, n) for group, axes in groups.items() for n, a in enumerate(axes)}
        sides.append([labels[axis] for axis in range(len(node.shape))])
    sizes = dict(zip(sides[0] + sides[1], x.shape + y.shape, strict=True))
    larger = sides[y.size >= x.size]
    is_last = not larger or larger[-1][0] == "summed"
    ranks = ["batch", 0, 1, "summed"] if is_last else ["summed", "batch", 0, 1]
    order = sorted(sizes, key=lambda label: (ranks.index(label[0]), label[1]))
    shape = tuple(sizes[label] for label in order)
    factors = [
        graph.broadcast(graph.convert(node, dtype), shape, [*map(order.index, labels)])
        for node, labels in zip((x, y), sides, strict=True)
    ]
    summed = [axis for axis, label in enumerate(order) if label[0] == "summed"]
    if graph.region.depth and min(math.prod(shape) // max(z.size, 1) for z in (x, y)) >= _MATRIX:
        graph.largest_product = max(graph.largest_product, math.prod(shape))
    return graph.reduce("add", _product(graph, *factors), summed)


# Random numbers, as JAX's partitionable Threefry makes them.


@_rule("random_seed")
def _seed(graph: Graph, seeds: Node, *, impl: Any) -> Node:
    return graph.convert(seeds if seeds.dtype.itemsize == 8 else graph.convert(seeds, WORD), KEY)


@_rule("random_wrap")
def _wrap(graph: Graph, words: Node, *, impl: Any) -> Node:
    last = len(words.shape) - 1
    return graph.map("join", graph.at(words, last, 0), graph.at(words, last, 1), dtype=KEY)


@_rule("random_unwrap")
def _unwrap(graph: Graph, keys: Node) -> Node:
    return graph.stack([graph.map(n, keys, dtype=WORD) for n in ("high", "low")], len(keys.shape))


@_rule("random_fold_in")
def _fold_in(graph: Graph, keys: Node, data: Node) -> Node:
    return graph.map("threefry", keys, graph.convert(data, WORD), dtype=KEY)


@_rule("random_split")
def _split_keys(graph: Graph, keys: Node, *, shape: Shape) -> Node:
    counts = graph.reshape(graph.iota((math.prod(shape),), 0, WORD), tuple(shape))
    keys = graph.broadcast(keys, (*keys.shape, *shape), range(len(keys.shape)))
    return graph.map("threefry", keys, counts, dtype=KEY)


@_rule("random_bits")
def _bits(
    graph: Graph,
    keys: Node,
    *,
    bit_width: int,
    shape: Shape,
    num_streams: int = 1,
    order: Any = None,
) -> Node:
    if num_streams != 1 or order is not None:
        raise Uncovered("random bits in several streams or in another order")
    hashes = RULES["random_split"](graph, keys, shape=shape)
    if bit_width == 64:
        return hashes
    words = (graph.map(half, hashes, dtype=WORD) for half in ("high", "low"))
    return graph.convert(graph.map("xor", *words), f"uint{bit_width}")
