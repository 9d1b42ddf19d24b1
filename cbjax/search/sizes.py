"""The sizes of a family's instances."""

import dataclasses
from typing import Any

import numpy as np

from cbjax.analysis.rates import read_rate
from cbjax.core import InputError
from cbjax.core.fields import is_real
from cbjax.simulator.checks import MAX_HORIZON, whole_number
from cbjax.words.amounts import listed_in_words

SYMBOLS = {"horizon": "T", "num_actions": "K", "num_functions": "N", "dimension": "d"}
EVERY_SYMBOL = SYMBOLS | {"num_contexts": "S", "epsilon": "ε"}
EPSILON = "4/sqrt(T)"

_LARGEST = 2**16


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sizes:
    """The sizes of an instance. Without `num_contexts`, each family has as few as it needs."""

    horizon: int
    num_actions: int = 4
    num_functions: int = 8
    dimension: int = 4
    num_contexts: int | None = None
    epsilon: float = 0.0

    def __post_init__(self) -> None:
        least = {"horizon": 2, "num_actions": 2, "num_functions": 1, "dimension": 1}
        if self.num_contexts is not None:
            least["num_contexts"] = 1
        for name, low in least.items():
            high = MAX_HORIZON if name == "horizon" else _LARGEST
            object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
        if not 0 <= self.epsilon <= 1:
            raise InputError(f"epsilon must be from 0 to 1, got {self.epsilon}")

    def only(self, *names: str) -> str:
        """Some of them in words, such as "T = 4,096 and K = 4"."""
        parts = [f"{EVERY_SYMBOL[name]} = {getattr(self, name):,.10g}" for name in names]
        return listed_in_words(parts)

    def replace(self, **changes: Any) -> "Sizes":
        return dataclasses.replace(self, **changes)


def with_epsilon(sizes: Sizes, epsilon: Any) -> Sizes:
    """With ε from a number, or from a formula in the sizes, which is capped at 1."""
    if not is_real(epsilon):
        rate, known = read_rate(str(epsilon)), {s: getattr(sizes, n) for n, s in SYMBOLS.items()}
        if rate.has_constant or not rate.names.keys() <= known.keys():
            raise InputError(f"epsilon may be a formula in {', '.join(known)}, not {epsilon!r}")
        epsilon = float(np.minimum(rate(known), 1 if rate.names else np.inf))
    return dataclasses.replace(sizes, epsilon=float(f"{epsilon:.6g}"))
