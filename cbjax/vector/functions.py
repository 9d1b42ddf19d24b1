"""Threefry and the elementary functions.

Those that a loop often calls are written out for float32, so that they run on whole vectors. The
rest come from the C library, a lane at a time. Either way no lane's result depends on another's.
"""

import ctypes
import functools
import math
import sys
from collections.abc import Callable, Sequence

import numpy as np

from cbjax.vector.code import Value
from cbjax.vector.graph import KEY, WORD, Uncovered

NAMES = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf"),
    *("erf_inv", "erfc", "exp", "exp2", "expm1", "lgamma", "log", "log1p", "nextafter", "pow"),
    *("sin", "sinh", "tan", "tanh"),
)

_SINGLE, _INTEGER = np.dtype(np.float32), np.dtype(np.int32)
_LN2_HIGH, _LN2_LOW = 0.693359375, math.log(2) - 0.693359375  # The first times n is exact.


def require(name: str, dtype: np.dtype) -> None:
    """Raise `Uncovered` unless `evaluate` has this function."""
    if dtype.kind != "f" or not (_is_written(name, dtype) or _address(name, dtype)):
        raise Uncovered(f"the operation {name} on {dtype}")


def evaluate(name: str, *operands: Value) -> Value:
    code, dtype = operands[0].code, operands[0].dtype
    if _is_written(name, dtype):
        return _WRITTEN[name](*operands)
    address, lanes = _address(name, dtype), max(x.lanes for x in operands)
    assert address is not None
    each = [[code.lane(x, lane) for x in operands] for lane in range(lanes)]
    return code.vector([code.call_outside(address, *numbers) for numbers in each])


def _is_written(name: str, dtype: np.dtype) -> bool:
    return name in _WRITTEN and dtype == _SINGLE


@functools.cache
def _address(name: str, dtype: np.dtype) -> int | None:
    """Where the C library's function is, if it has one."""
    library = ctypes.cdll.ucrtbase if sys.platform == "win32" else ctypes.CDLL(None)
    function = getattr(library, name + "f" * (dtype == _SINGLE), None)
    return function and ctypes.cast(function, ctypes.c_void_p).value


def words(key: Value) -> tuple[Value, Value]:
    """The high and the low half of a key."""
    code = key.code
    if (key.text, "words") in code.known:
        return code.known[key.text, "words"]
    return code.cast("trunc", key >> 32, WORD), code.cast("trunc", key, WORD)


def joined(high: Value, low: Value) -> Value:
    code = high.code
    key = code.cast("zext", high, KEY) << 32 | code.cast("zext", low, KEY)
    code.known[key.text, "words"] = tuple(code.widened(high, low))
    return key


def threefry(key: Value, count: Value) -> Value:
    """Threefry-2x32 with 20 rounds (Salmon et al. 2011), of the words 0 and `count`."""
    high, low = words(key)
    keys = high, low, high ^ low ^ 0x1BD11BDA
    x, y = high, count + low
    for group in range(1, 6):
        for rotation in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x = x + y
            y = x ^ key.code.intrinsic("fshl", y, y, y.like(rotation))
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
    return joined(x, y)


def _times_plus(x: Value, y: Value | float, z: Value | float) -> Value:
    return x.code.intrinsic("fmuladd", x, x.like(y), x.like(z))


def _polynomial(x: Value, coefficients: Sequence[Value | float]) -> Value:
    """The highest power comes first."""
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = _times_plus(x, total, coefficient)
    return total


# (eʳ − 1 − r)/r² for |r| ≤ ½ ln 2, fitted by least squares so that eʳ is right to 10⁻⁸.
_EXP_SERIES = 0.00137513821, 0.00836892343, 0.0416695342, 0.166665184, 0.499999886


def _reduced_exp(x: Value, least: float) -> tuple[Value, Value]:
    """r and 2ⁿ⁻¹, where x = n·ln 2 + r."""
    x = (x < least).where(least, x)
    x = (x > 89).where(89, x)
    shifted = _times_plus(x, 1 / math.log(2), 1.5 * 2**23 + 126)  # Its low bits are n + 126.
    n = shifted - (1.5 * 2**23 + 126)
    r = _times_plus(n, -_LN2_LOW, _times_plus(n, -_LN2_HIGH, x))
    return r, (shifted.bitcast(_INTEGER) << 23).bitcast(_SINGLE)


def _exp(x: Value) -> Value:
    r, scale = _reduced_exp(x, -87.5)  # There the scale is 0.
    return _polynomial(r, [2 * coefficient for coefficient in (*_EXP_SERIES, 1, 1)]) * scale


def _expm1(x: Value) -> Value:
    r, scale = _reduced_exp(x, -20)
    return _times_plus(scale, _times_plus(r * r, _polynomial(r, _EXP_SERIES), r), scale - 0.5) * 2


def _tanh(x: Value) -> Value:
    size = x.code.intrinsic("fabs", x)
    e = _expm1(2 * (size > 10).where(10, size))
    return x.code.intrinsic("copysign", e / (e + 2), x)


def _log(x: Value) -> Value:
    """With x = 2ⁿ(1 + f) and s = f/(2 + f), ln(1 + f) = 2 atanh s = f − s(f − 2s²/3 − 2s⁴/5 …)."""
    bits = x.bitcast(_INTEGER)
    exponent = (bits - np.float32(math.sqrt(0.5)).view(_INTEGER)) >> 23
    f = (bits - (exponent << 23)).bitcast(_SINGLE) - 1
    s = f / (f + 2)
    rest = _times_plus(s * s, _polynomial(s * s, [-2 / 9, -2 / 7, -2 / 5, -2 / 3]), f)
    n = x.code.cast("sitofp", exponent, _SINGLE)
    result = _times_plus(n, math.log(2), f - s * rest)
    at_the_edges = x.equals(0).where(-np.inf, (x < 0).where(np.nan, x))
    return ((x > 0) & (x < np.inf)).where(result, at_the_edges)


def _log1p(x: Value) -> Value:
    """The logarithm of the rounded sum, and what the rounding lost, to first order."""
    total = 1 + x
    lost = (x - (total - 1)) / total
    return _log(total) + lost.is_nan().where(0, lost)


# Giles (2011), "Approximating the erfinv function", as XLA has it.
_CENTRE = (
    *(2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087),
    *(-0.00125372503, -0.00417768164, 0.246640727, 1.50140941),
)
_TAIL = (
    *(-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773),
    *(-0.0076224613, 0.00943887047, 1.00167406, 2.83297682),
)


def _erf_inv(x: Value) -> Value:
    w = 0 - _log(1 - x * x)
    centre, tail = (
        _polynomial(w - 2.5, _CENTRE),
        _polynomial(x.code.intrinsic("sqrt", w) - 3, _TAIL),
    )
    return x * (w < 5).where(centre, w.equals(np.inf).where(w, tail))


_WRITTEN: dict[str, Callable[..., Value]] = {
    "erf_inv": _erf_inv,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "tanh": _tanh,
}
