"""Who is best and who ties: the one rule, for learners in a sweep, on a file and on a log."""

import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple


class Gain(NamedTuple):
    """How much better one policy does than another, with its interval."""

    value: float
    low: float
    high: float

    @property
    def is_shown(self) -> bool:
        """Whether the whole interval lies above 0. Without an interval, nothing is shown."""
        return bool(self.low > 0)


@dataclasses.dataclass(frozen=True, eq=False)
class Ranking:
    """Policies in order. One beats another only if its gain is shown, and otherwise they tie."""

    values: Mapping[str, float]
    """Each policy's value, the baseline's included. Higher is better, and NaN means it failed."""
    measure: Callable[[str, str], Gain]
    """The gain of one over another, with a 95% interval that allows for the comparisons made."""
    baseline: str | None = None
    """What a winner has to beat, such as the logger or the best constant."""
    doubts: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The policies that the evidence cannot judge, each with the reason."""
    learned: Collection[str] = ()
    """Those that win only if they are shown to beat any other policy that would."""

    def gain(self, name: str, over: str) -> Gain:
        return Gain(0, 0, 0) if name == over else self.measure(name, over)

    @functools.cached_property
    def order(self) -> list[str]:
        """Every policy: those that can be judged, best first, and then the others."""
        judged = sorted(filter(self._is_judged, self.values), key=lambda name: -self.values[name])
        return judged + [name for name in self.values if not self._is_judged(name)]

    @property
    def rivals(self) -> list[str]:
        """Those that can be judged, best first, without the baseline."""
        return [name for name in self.order if self._is_judged(name) and name != self.baseline]

    @property
    def best(self) -> str | None:
        """The first rival, whether or not its lead is shown."""
        return self.rivals[0] if self.rivals else None

    @functools.cached_property
    def ties(self) -> list[str]:
        """The other rivals that the winner, or else the best, is not shown to beat."""
        top = self.winner or self.best
        return [
            name for name in self.rivals if name != top and not self.gain(str(top), name).is_shown
        ]

    @functools.cached_property
    def winner(self) -> str | None:
        """The best rival that is shown to beat the baseline, if there is one."""
        if self.baseline is None:
            return self.best
        shown = [name for name in self.rivals if self.gain(name, self.baseline).is_shown]
        plain = next((name for name in shown if name not in self.learned), None)
        better = (name for name in shown if plain is None or self.gain(name, plain).is_shown)
        return next((name for name in better if name in self.learned), plain)

    def _is_judged(self, name: str) -> bool:
        return name not in self.doubts and not math.isnan(self.values[name])
