"""Numbers, intervals and lists in words."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """A number in a label: whole ones in full, others to four digits."""
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e10 else f"{value:.4g}"


def two_digits(value: float) -> str:
    """Such as 0.77 and 340."""
    return number(float(f"{value:.2g}"))


def counted(number: int, noun: str, plural: str = "") -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 8) -> str:
    """Some of the items, on one line and without control characters."""
    shown = [item if item.isprintable() and len(item) < 60 else repr(item[:60]) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def listed_in_words(items: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class Figures:
    """Writes amounts with the digits that an interval of this reach leaves worth reading."""

    def __init__(self, reach: float, scale: float = 1.0) -> None:
        step = min(reach / 2, scale / 100) if reach > 0 else scale / 100
        self._decimals = min(-math.floor(math.log10(step)), 6 - math.floor(math.log10(scale)))

    def __call__(self, value: float, sign: str = "") -> str:
        if not math.isfinite(value):
            return "–"
        if -9 < self._decimals < 9 and abs(value) < 1e15:
            return f"{value:{sign}z,.{max(self._decimals, 0)}f}"
        return f"{value:{sign}z.4g}"

    def between(self, low: float, high: float, sign: str = "") -> str:
        """Such as "0.373 to 0.383"."""
        return f"{self(low, sign)} to {self(high, sign)}" if math.isfinite(low + high) else "–"

    def gain(self, gain: tuple[float, float, float]) -> str:
        """A value and its interval, such as "+0.066 (+0.059 to +0.073)"."""
        value, low, high = gain
        if not math.isfinite(low):
            return self(value, "+")
        return f"{self(value, '+')} ({self.between(low, high, '+')})"


def amount(mean: float, low: float = math.nan, high: float = math.nan) -> str:
    """Such as "93.0 ± 3.9", with the digits that the interval leaves worth reading."""
    if not math.isfinite(mean):
        return "" if math.isnan(mean) else str(mean)
    reach, scale = (high - low) / 2, max(abs(mean), 1)
    if not math.isfinite(reach):
        return Figures(abs(mean) / 50, scale)(mean)
    show = Figures(reach, scale)
    return f"{show(mean)} ± {show(reach)}"


def interval(slope: float, low: float, high: float) -> str:
    """A slope, and its interval if it has one."""
    if math.isnan(slope):
        return "no slope"
    return f"slope {slope:z.2f}" + ("" if math.isnan(low) else f" ({low:z.2f} to {high:z.2f})")
