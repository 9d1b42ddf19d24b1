"""The function of a `map` node, on one element. Each has a result for every input: XLA's.

LLVM leaves several undefined: a zero divisor, a long shift, a float that no integer can hold.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cbjax.vector import functions
from cbjax.vector.code import Value, suffix
from cbjax.vector.graph import BOOL, COMPARISONS


def apply(function: str, dtype: np.dtype, *operands: Value) -> Value:
    """The function's result, which is of this type."""
    first = operands[0]
    if function == "convert":
        return convert(first, dtype)
    if function == "bitcast":
        return first.bitcast(dtype)
    if first.dtype == BOOL:
        function = _ON_BOOLEANS.get(function, function)
    if function in ("add", "sub", "mul", "and", "or", "xor", *COMPARISONS):
        return first.code.binary(function, *operands)
    if function in ("ceil", "floor", "round", "roundeven", "sqrt"):
        return first.code.intrinsic(function, first)
    if function in functions.NAMES:
        return functions.evaluate(function, *operands)
    return _FUNCTIONS[function](*operands)


def cost(function: str) -> int:
    """Roughly, the instructions that a function takes."""
    return 100 if function == "threefry" else 20 if function in functions.NAMES else 1


def identity(function: str, dtype: np.dtype) -> Any:
    """The number that a reduction by this function can start from."""
    if function in ("min", "max") and dtype.kind == "f":
        return np.inf if function == "min" else -np.inf
    if function in ("min", "max") and dtype != BOOL:
        return np.iinfo(dtype).max if function == "min" else np.iinfo(dtype).min
    if function in ("and", "min"):
        return ~np.zeros((), dtype)
    return 1 if function == "mul" else -0.0


def convert(x: Value, dtype: np.dtype) -> Value:
    code, kinds = x.code, x.dtype.kind + dtype.kind
    if x.known is not None and "f" not in kinds:
        return code.constant(np.asarray(x.known).astype(dtype), dtype)
    if dtype == BOOL:
        return code.binary("ne", x, x.like(0))
    if kinds == "ff":
        return code.cast("fpext" if dtype.itemsize == 8 else "fptrunc", x, dtype)
    if dtype.kind == "f":
        return code.cast("sitofp" if kinds == "if" else "uitofp", x, dtype)
    if x.dtype.kind == "f":  # It saturates, and NaN becomes 0.
        name = "fptosi" if kinds == "fi" else "fptoui"
        types = f"{suffix(dtype, x.lanes)}.{suffix(x.dtype, x.lanes)}"
        return code.call(f"llvm.{name}.sat.{types}", dtype, x.lanes, x)
    if dtype.itemsize < x.dtype.itemsize:
        return code.cast("trunc", x, dtype)
    return code.cast("sext" if x.dtype.kind == "i" else "zext", x, dtype)


def _extreme(beats: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    """A minimum or a maximum, which is NaN if either number is."""

    def choose(x: Value, y: Value) -> Value:
        if y.known is not None:
            x, y = y, x
        chosen = beats(x, y).where(x, y)
        is_number = x.dtype.kind != "f" or (x.known is not None and not np.isnan(x.known))
        return chosen if is_number else x.is_nan().where(x, chosen)

    return choose


def _dividing(name: str, x: Value, y: Value, by_zero: Any) -> Value:
    """Dividing the least integer by −1 overflows, and gives what dividing it by 1 does."""
    is_zero, is_signed = y.equals(0), x.dtype.kind == "i"
    is_safe = y.known is not None and y.known > 0
    if is_signed and not is_safe:
        y = (x.equals(np.iinfo(x.dtype).min) & y.equals(-1)).where(1, y)
    result = x.code.binary(f"{'s' if is_signed else 'u'}{name}", x, is_zero.where(1, y))
    return is_zero.where(by_zero, result)


def _div(x: Value, y: Value) -> Value:
    return x / y if x.dtype.kind == "f" else _dividing("div", x, y, ~np.zeros((), x.dtype))


def _rem(x: Value, y: Value) -> Value:
    return functions.evaluate("fmod", x, y) if x.dtype.kind == "f" else _dividing("rem", x, y, x)


def _shift(name: str) -> Callable[[Value, Value], Value]:
    def shifted(x: Value, count: Value) -> Value:
        bits = 8 * x.dtype.itemsize
        is_short = convert(count, np.dtype(f"uint{bits}")) < bits
        result = x.code.binary(name, x, is_short.where(count, bits - 1))
        return result if name == "ashr" else is_short.where(result, 0)

    return shifted


def _neg(x: Value) -> Value:
    return x.code.pure(f"fneg {x}", x.dtype, x.lanes) if x.dtype.kind == "f" else 0 - x


def _abs(x: Value) -> Value:
    return x.code.intrinsic("fabs", x) if x.dtype.kind == "f" else (x < 0).where(0 - x, x)


def _sign(x: Value) -> Value:
    return (x > 0).where(1, x if x.dtype.kind == "u" else (x < 0).where(-1, x))


_ON_BOOLEANS = {"add": "or", "max": "or", "mul": "and", "min": "and"}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": _abs,
    "clz": lambda x: x.code.intrinsic("ctlz", x, flag=True),
    "div": _div,
    "max": _extreme(operator.gt),
    "min": _extreme(operator.lt),
    "neg": _neg,
    "not": operator.invert,
    "population_count": lambda x: x.code.intrinsic("ctpop", x),
    "rem": _rem,
    "second": lambda _, x: x,
    "select": Value.where,
    "shift_left": _shift("shl"),
    "shift_right_arithmetic": _shift("ashr"),
    "shift_right_logical": _shift("lshr"),
    "sign": _sign,
    "high": lambda key: functions.words(key)[0],
    "low": lambda key: functions.words(key)[1],
    "join": functions.joined,
    "threefry": functions.threefry,
}
