"""What an audit is asked to do, checked before any work."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbjax.analysis.rates import read_rate
from cbjax.core import InputError
from cbjax.core.errors import require_known, unknown
from cbjax.core.fields import is_real
from cbjax.search.families import FAMILIES, spaces
from cbjax.search.hunts import checked_budget
from cbjax.search.sizes import Sizes
from cbjax.simulator import checks

RANGES = {
    "horizon": (1024, 4096, 16384),
    "num_actions": (2, 4, 8, 16),
    "num_functions": (4, 16, 64),
    "dimension": (2, 4, 8, 16),
}
"""The values of each x, unless others are given."""
SYMBOLS = {"horizon": "T", "num_actions": "K", "num_functions": "N", "dimension": "d"}
EPSILON = "4/sqrt(T)"
SEEDS = 64

_HORIZON = 4096  # Where it is not x.
_MOST_VALUES, _MOST_SEEDS = 32, 2**14


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The families, sizes and effort of an audit."""

    families: tuple[str, ...]
    x: str
    ladder: tuple[Sizes, ...]
    """In order of x. Only the misspecified family uses their ε."""
    epsilon: str
    seeds: int
    budget: float
    seed: int
    engine: str | None = None

    @property
    def values(self) -> list[int]:
        """Those of x."""
        return [getattr(sizes, self.x) for sizes in self.ladder]

    def __str__(self) -> str:
        sizes = {name: [getattr(self.ladder[0], name)] for name in SYMBOLS} | {self.x: self.values}
        parts = [f"{SYMBOLS[name]} = {', '.join(map(str, all))}" for name, all in sizes.items()]
        parts += [f"S = {self.ladder[0].num_contexts}"] * bool(self.ladder[0].num_contexts)
        parts += [f"ε = {self.epsilon}"] * ("misspecified" in self.families)
        return (
            f"{'; '.join(parts)}. Budget: {self.budget:g} million rounds at each size, from search "
            f"seed {self.seed}. Regret is the mean of {self.seeds} other seeds."
        )


def make_request(
    families: Any,
    x: str,
    sizes: Mapping[str, Any],
    epsilon: Any,
    seeds: Any,
    budget: Any,
    seed: Any,
    engine: Any = None,
) -> Request:
    """The request. `sizes` has a number, a list for x, or None for the default."""
    families = [families] if isinstance(families, str) else list(families or FAMILIES)
    require_known("family", families, FAMILIES)
    if x not in RANGES:
        raise unknown("x", x, RANGES)
    given = {name: _listed(value) for name, value in sizes.items() if value is not None}
    values = given.pop(x, RANGES[x])
    values = sorted({checks.whole_number(x, value, 1, checks.MAX_HORIZON) for value in values})
    if not 2 <= len(values) <= _MOST_VALUES:
        raise InputError(f"x is {x}, so a slope needs 2 to {_MOST_VALUES} different values of it")
    fixed: dict[str, Any] = {"horizon": _HORIZON}
    if x == "num_actions":  # A class of N policies uses N actions at most.
        fixed["num_functions"] = max(values[-1], Sizes.num_functions)
    for name, value in given.items():
        if len(value) != 1:
            raise InputError(f"x is {x}, so {name} takes one value")
        fixed[name] = value[0]
    ladder = tuple(with_epsilon(Sizes(**fixed | {x: value}), epsilon) for value in values)
    for family in families:
        spaces(family, ladder[-1])
    return Request(
        families=tuple(dict.fromkeys(families)),
        x=x,
        ladder=ladder,
        epsilon=str(epsilon),
        seeds=checks.whole_number("seeds", seeds, 2, _MOST_SEEDS),
        budget=checked_budget(budget),
        seed=checks.whole_number("seed", seed, 0, 2**32 - 1),
        engine=None if engine is None else checks.engine_name(engine),
    )


def with_epsilon(sizes: Sizes, epsilon: Any) -> Sizes:
    """With ε from a number, or from a formula in the sizes, which is capped at 1."""
    if not is_real(epsilon):
        rate, known = read_rate(str(epsilon)), {s: getattr(sizes, n) for n, s in SYMBOLS.items()}
        if rate.has_constant or not rate.names.keys() <= known.keys():
            raise InputError(f"epsilon may be a formula in {', '.join(known)}, not {epsilon!r}")
        epsilon = float(np.minimum(rate(known), 1 if rate.names else np.inf))
    return dataclasses.replace(sizes, epsilon=float(f"{epsilon:.6g}"))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
