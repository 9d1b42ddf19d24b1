"""What an audit is asked to do, checked before any work."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from cbjax.core import InputError
from cbjax.core.errors import unknown
from cbjax.search.families import spaces
from cbjax.search.plans import Effort
from cbjax.search.sizes import SYMBOLS, Sizes, with_epsilon
from cbjax.simulator import checks

RANGES = {
    "horizon": tuple(4**power for power in range(5, 11)),
    "num_actions": (2, 4, 8, 16),
    "num_functions": (4, 16, 64),
    "dimension": (2, 4, 8, 16),
}
"""The values of each x, unless others are given."""

_HORIZON = 4096  # Where it is not x.
_MOST_VALUES = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The sizes and effort of an audit."""

    effort: Effort
    x: str
    ladder: tuple[Sizes, ...]
    """In order of x. Only the misspecified family uses their ε."""
    epsilon: str | float
    climbs: bool
    """Whether it also climbs the sizes that were not `given`."""
    given: frozenset[str]

    @property
    def values(self) -> list[int]:
        """Those of x."""
        return [getattr(sizes, self.x) for sizes in self.ladder]

    def __str__(self) -> str:
        sizes = {name: [getattr(self.ladder[0], name)] for name in SYMBOLS} | {self.x: self.values}
        parts = [f"{SYMBOLS[name]} = {', '.join(map(str, all))}" for name, all in sizes.items()]
        if self.ladder[0].num_contexts:
            parts.append(f"S = {self.ladder[0].num_contexts}")
        if "misspecified" in self.effort.families:
            parts.append(f"ε = {self.epsilon}")
        rest = " From there it climbs each size that was not given." if self.climbs else ""
        return f"{'; '.join(parts)}.{rest} {self.effort}"


def make_request(effort: Effort, x: str | None, sizes: Mapping[str, Any], epsilon: Any) -> Request:
    """`sizes` has a number, a list for x, or None for the default. With no x, all stay fixed."""
    if x is not None and x not in RANGES:
        raise unknown("x", x, RANGES)
    given = {name: _listed(value) for name, value in sizes.items() if value is not None}
    fixed: dict[str, Any] = {"horizon": _HORIZON}
    for name, value in given.items():
        if name != x and len(value) != 1:
            raise InputError(f"{f'x is {x}' if x else 'no size grows'}, so {name} takes one value")
        fixed[name] = value[0] if value else None
    changes: list[dict[str, int]] = [{}]
    if x is not None:
        values = given.get(x, RANGES[x])
        values = sorted({checks.whole_number(x, value, 1, checks.MAX_HORIZON) for value in values})
        if not 2 <= len(values) <= _MOST_VALUES:
            raise InputError(
                f"x is {x}, so a slope needs 2 to {_MOST_VALUES} different values of it"
            )
        if x == "num_actions":  # A class of N policies uses N actions at most.
            fixed.setdefault("num_functions", max(values[-1], Sizes.num_functions))
        changes = [{x: value} for value in values]
    ladder = tuple(with_epsilon(Sizes(**fixed | change), epsilon) for change in changes)
    for family in effort.families:
        spaces(family, ladder[-1])
    return Request(
        effort=effort,
        x=x or "horizon",
        ladder=ladder,
        epsilon=epsilon,
        climbs=x == "horizon" and x not in given,
        given=frozenset(given),
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
