"""A function traced once, so that the code which is named is the code which runs.

Python code can change while a process lives, as in a notebook. A `Frozen` never calls it again:
it replays the operations that it recorded, and its fingerprint is a checksum of those.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from cbjax.core.checksums import checksum
from cbjax.simulator.lanes import is_key

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_CALLS_OUT = {"pure_callback", "io_callback", "buffer_callback", "ffi_call"}


class Frozen:
    """`function`, as it is now, for arguments like these. Equal ones share compiled programs."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.jaxpr, self.shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        self.tree = jax.tree.structure(self.shapes)
        words = list(_words(self.jaxpr))
        self.fingerprint = checksum(words)
        self.is_opaque = any(word in _CALLS_OUT for word in words if isinstance(word, str))
        """Whether it calls code outside JAX, which the fingerprint cannot cover."""
        self._key = object() if self.is_opaque else (self.fingerprint, self.tree)

    def __call__(self, *arguments: Any) -> Any:
        return self.tree.unflatten(jaxpr_as_fun(self.jaxpr)(*jax.tree.leaves(arguments)))

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and self._key == other._key


def fingerprint(item: Any) -> str:
    """The same, in any process, for equal numbers, arrays and traced operations."""
    return checksum(list(_words(item)))


def _words(item: Any) -> Iterator[object]:
    if hasattr(item, "eqns"):
        yield from _words(tuple(getattr(item, "consts", ())))
        yield from _equations(getattr(item, "jaxpr", item))
    elif isinstance(item, tuple | list):
        for part in item:
            yield from _words(part)
    elif is_key(item):
        yield from _words((str(item.dtype), jax.random.key_data(item)))
    elif hasattr(item, "__array__") and hasattr(item, "shape") and not isinstance(item, type):
        yield np.asarray(item)
    elif isinstance(item, str | int | float | np.dtype | None):
        yield item
    elif not (callable(item) or hasattr(item, "call_wrapped")):  # Not a rule for derivatives.
        yield _ADDRESS.sub("", repr(item))


def _equations(jaxpr: Any) -> Iterator[object]:
    numbers = {variable: n for n, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

    def operands(variables: Any) -> list[object]:
        return [list(_words(v.val)) if hasattr(v, "val") else numbers[v] for v in variables]

    yield [(v.aval.shape, str(v.aval.dtype)) for v in numbers]
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        yield operands(equation.invars)
        yield from _words(sorted(equation.params.items()))
        for variable in equation.outvars:
            numbers[variable] = len(numbers)
    yield operands(jaxpr.outvars)


def reads_first(function: Callable[..., Any], first: Any, *others: Any) -> bool:
    """Whether any operation of a function takes its first argument as an input."""
    traced = jax.make_jaxpr(function)(first, *others).jaxpr
    used = {id(operand) for equation in traced.eqns for operand in equation.invars}
    used |= set(map(id, traced.outvars))
    return bool(used & set(map(id, traced.invars[: len(jax.tree.leaves(first))])))
