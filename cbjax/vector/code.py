"""The text of one LLVM function, written an instruction at a time."""

import contextlib
import dataclasses
import functools
import struct
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from cbjax.vector.graph import BOOL

ADDRESS = np.dtype(np.int64)

_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_COMPARISONS = {
    **{"eq": np.equal, "lt": np.less, "le": np.less_equal},
    **{"ne": np.not_equal, "gt": np.greater, "ge": np.greater_equal},
}


@functools.cache
def type_name(dtype: np.dtype, lanes: int = 1) -> str:
    if dtype.kind == "f":
        element = "float" if dtype.itemsize == 4 else "double"
    else:
        element = "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _operator(name: str) -> tuple[Callable[..., "Value"], Callable[..., "Value"]]:
    def forward(self: "Value", other: Any) -> "Value":
        return self.code.binary(name, self, self.like(other))

    def backward(self: "Value", other: Any) -> "Value":
        return self.code.binary(name, self.like(other), self)

    return forward, backward


@dataclasses.dataclass(eq=False, slots=True)
class Value:
    """A number, or a vector of them. Python's operators on it write LLVM's own instructions."""

    code: "Code"
    text: str
    dtype: np.dtype
    lanes: int = 1
    known: Any = None
    """The number itself, if it is a constant."""

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def type(self) -> str:
        return type_name(self.dtype, self.lanes)

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.code.constant(other, self.dtype)

    def bitcast(self, dtype: DTypeLike) -> "Value":
        return self.code.cast("bitcast", self, np.dtype(dtype))

    def where(self, if_true: Any, if_false: Any) -> "Value":
        like = if_true if isinstance(if_true, Value) else if_false
        return self.code.select(self, like.like(if_true), like.like(if_false))

    def equals(self, other: Any) -> "Value":
        return self.code.binary("eq", self, self.like(other))

    def is_nan(self) -> "Value":
        return self.code.binary("ne", self, self)

    def __invert__(self) -> "Value":
        return self ^ ~np.zeros((), self.dtype)

    __add__, __radd__ = _operator("add")
    __sub__, __rsub__ = _operator("sub")
    __mul__, __rmul__ = _operator("mul")
    __truediv__, __rtruediv__ = _operator("fdiv")
    __and__, __or__, __xor__ = (_operator(name)[0] for name in _BITWISE)
    __lshift__, __rshift__ = _operator("shl")[0], _operator("shr")[0]
    __lt__, __gt__ = _operator("lt")
    __le__, __ge__ = _operator("le")


class Code:
    """Instructions in blocks. One that has no effect is written once wherever it can be seen."""

    def __init__(self) -> None:
        self.lines: list[Any] = ["entry:"]
        self.declarations: set[str] = set()
        self.block, self._count = "entry", 0
        self.known: dict[Any, Any] = {}
        """What has been worked out, on every path to this block."""
        self.choices: set[str] = set()
        """The values that `select` has made."""

    def text(self) -> str:
        return "\n".join(x if isinstance(x, str) else "\n".join(x) for x in self.lines)

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def run(self, instruction: str) -> str:
        """Write an instruction, and name its result."""
        name = self.name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str, dtype: np.dtype, lanes: int) -> Value:
        # LLVM's integers have no sign, so the same text can make values of two types.
        if (key := (instruction, dtype)) not in self.known:
            self.known[key] = Value(self, self.run(instruction), dtype, lanes)
        return self.known[key]

    def constant(self, number: Any, dtype: DTypeLike) -> Value:
        if (known := np.asarray(number, dtype)[()]).dtype.kind == "f":
            text = "0x" + struct.pack(">d", known).hex()
        else:
            text = str(bool(known)).lower() if known.dtype == BOOL else str(known)
        return Value(self, text, known.dtype, 1, known)

    def sequence(self, numbers: Sequence[int], dtype: DTypeLike = np.int32) -> Value:
        items = ", ".join(f"{type_name(np.dtype(dtype))} {number}" for number in numbers)
        return Value(self, f"<{items}>", np.dtype(dtype), len(numbers))

    def splat(self, value: Value, lanes: int) -> Value:
        """A number in every lane."""
        if value.lanes == lanes:
            return value
        assert value.lanes == 1
        if value.known is not None:
            return Value(self, f"splat ({value})", value.dtype, lanes)
        first = f"insertelement <2 x {value.type}> poison, {value}, i32 0"
        return self.shuffle(self.pure(first, value.dtype, 2), None, [0] * lanes)

    def widened(self, *values: Value) -> list[Value]:
        lanes = max(value.lanes for value in values)
        return [self.splat(value, lanes) for value in values]

    def shuffle(self, first: Value, second: Value | None, picks: Sequence[int]) -> Value:
        """These lanes of two vectors that are laid end to end."""
        if len(picks) == 1 and second is None:
            return self.lane(first, picks[0])
        operands = f"{first}, {second or first}, {self.sequence(picks)}"
        return self.pure(f"shufflevector {operands}", first.dtype, len(picks))

    def lane(self, value: Value, lane: int) -> Value:
        if value.lanes == 1:
            return value
        return self.pure(f"extractelement {value}, i32 {lane}", value.dtype, 1)

    def vector(self, numbers: Sequence[Value]) -> Value:
        whole = self.splat(numbers[0], len(numbers))
        for lane, number in enumerate(numbers[1:], 1):
            instruction = f"insertelement {whole}, {number}, i32 {lane}"
            whole = self.pure(instruction, whole.dtype, whole.lanes)
        return whole

    def binary(self, name: str, left: Value, right: Value) -> Value:
        """Arithmetic, a comparison or a shift. Integers that are known are worked out here."""
        kind, dtype = left.dtype.kind, BOOL if name in _COMPARISONS else left.dtype
        folded = _ARITHMETIC.get(name) or _BITWISE.get(name) or _COMPARISONS.get(name)
        if folded and kind != "f" and left.known is not None and right.known is not None:
            return self.constant(folded([left.known], [right.known])[0], dtype)
        if name in _COMPARISONS and kind == "f":
            name = "fcmp une" if name == "ne" else f"fcmp o{name}"
        elif name in _COMPARISONS:
            name = f"icmp {'' if name in ('eq', 'ne') else 's' if kind == 'i' else 'u'}{name}"
        elif name in _ARITHMETIC and kind == "f":
            name = f"f{name}"
        elif name == "shr":
            name = "ashr" if kind == "i" else "lshr"
        left, right = self.widened(left, right)
        return self.pure(f"{name} {left}, {right.text}", dtype, left.lanes)

    def select(self, test: Value, if_true: Value, if_false: Value) -> Value:
        if test.known is not None:
            return if_true if test.known else if_false
        test, if_true, if_false = self.widened(test, if_true, if_false)
        choice = self.pure(f"select {test}, {if_true}, {if_false}", if_true.dtype, test.lanes)
        self.choices.add(choice.text)
        return choice

    def cast(self, name: str, value: Value, dtype: np.dtype) -> Value:
        if (target := type_name(dtype, value.lanes)) == value.type:
            return Value(self, value.text, dtype, value.lanes)
        return self.pure(f"{name} {value} to {target}", dtype, value.lanes)

    def call(self, function: str, dtype: np.dtype, lanes: int, *arguments: Value) -> Value:
        """One of LLVM's own functions."""
        result, types = type_name(dtype, lanes), ", ".join(x.type for x in arguments)
        self.declarations.add(f"declare {result} @{function}({types})")
        listed = ", ".join(map(str, arguments))
        return self.pure(f"call {result} @{function}({listed})", dtype, lanes)

    def call_outside(self, address: int, *arguments: Value) -> Value:
        """A C function with no effect, on numbers of one type."""
        callee = f"{arguments[0].type} inttoptr (i64 {address} to ptr)"
        listed, traits = ", ".join(map(str, arguments)), "nounwind willreturn memory(none)"
        return self.pure(f"call {callee}({listed}) {traits}", arguments[0].dtype, 1)

    def intrinsic(self, name: str, *arguments: Value, flag: bool = False) -> Value:
        """One of LLVM's functions on numbers of one type. Some also take a flag, given as false."""
        widened = self.widened(*arguments)
        dtype, lanes = widened[0].dtype, widened[0].lanes
        flags = [self.constant(False, BOOL)] if flag else []
        return self.call(f"llvm.{name}.{suffix(dtype, lanes)}", dtype, lanes, *widened, *flags)

    def across(self, name: str, value: Value) -> Value:
        """A vector's lanes combined, by "or" or "smin"."""
        if value.lanes == 1:
            return value
        function = f"llvm.vector.reduce.{name}.{suffix(value.dtype, value.lanes)}"
        return self.call(function, value.dtype, 1, value)

    def gap(self) -> list[str]:
        """A place in the text, where instructions can still be put later."""
        self.lines.append(gap := [])
        return gap

    @contextlib.contextmanager
    def filling(self, gap: list[str]) -> Generator[None]:
        outside, self.lines, self.known = (self.lines, self.known), gap, {}
        yield
        self.lines, self.known = outside

    def _begin(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def loop(
        self,
        firsts: Sequence[Value],
        goes_on: Callable[[list[Value]], Value],
        step: Callable[[list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """The state after repeating `step` on it for as long as it `goes_on`."""
        before, head, body, after = self.block, self.name("b"), self.name("b"), self.name("b")
        self.lines.append(f"br label %{head}")
        self._begin(head)
        phis, state = self.gap(), [Value(self, self.name(), x.dtype, x.lanes) for x in firsts]
        self.lines.append(f"br {goes_on(state)}, label %{body}, label %{after}")
        self._begin(body)
        seen = len(self.known)
        nexts = [self.splat(x, old.lanes) for x, old in zip(step(state), state, strict=True)]
        while len(self.known) > seen:
            self.known.popitem()
        self.lines.append(f"br label %{head}")
        for value, first, later in zip(state, firsts, nexts, strict=True):
            sources = f"[{first.text}, %{before}], [{later.text}, %{self.block}]"
            phis.append(f"{value.text} = phi {value.type} {sources}")
        self._begin(after)
        return state

    def repeat(
        self, count: int, firsts: Sequence[Value], step: Callable[..., Sequence[Value]]
    ) -> list[Value]:
        """The state after step(counter, state) for each counter below `count`."""

        def counted(state: list[Value]) -> list[Value]:
            later = step(state[0], state[1:])
            return [self.pure(f"add nuw nsw {state[0]}, 1", ADDRESS, 1), *later]

        zero = self.constant(0, ADDRESS)
        return self.loop([zero, *firsts], lambda state: state[0] < count, counted)[1:]


def suffix(dtype: np.dtype, lanes: int) -> str:
    """A type, as the names of LLVM's functions spell it."""
    element = f"f{8 * dtype.itemsize}" if dtype.kind == "f" else type_name(dtype)
    return element if lanes == 1 else f"v{lanes}{element}"
