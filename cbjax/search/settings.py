"""The space of any environment's own settings, each within a range."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cbjax.core import Component, Environment, InputError
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real, settings_of
from cbjax.search.space import Genes, Space


@dataclasses.dataclass(frozen=True, eq=False)
class Settings(Space):
    """A positive range is searched in logarithms. An array's entries each have the whole range."""

    env: Environment
    ranges: Mapping[str, Any]
    """For paths such as "env.gap", [low, high]."""

    def __post_init__(self) -> None:
        if not (isinstance(self.ranges, Mapping) and self.ranges):
            raise InputError('a search needs ranges, such as { "env.gap" = [0.001, 0.5] }')
        for path, ends in self.ranges.items():
            is_pair = isinstance(ends, list | tuple) and len(ends) == 2 and all(map(is_real, ends))
            if not (is_pair and -math.inf < ends[0] < ends[1] < math.inf):
                raise InputError(f"the range of {path} must be [low, high], not {ends!r}")
        for corner in itertools.islice(itertools.product((1, -1), repeat=len(self.ranges)), 64):
            self.instance(self.filled(**dict(zip(self.ranges, corner, strict=True))))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {path: np.shape(self._declared(path)) for path in self.ranges}

    @property
    def name(self) -> str:
        return repr(self.ranges)

    def _declared(self, path: str) -> Any:
        root, *names = str(path).split(".")
        if root != "env" or not names:
            raise InputError(f"cannot search {path!r}: paths start with 'env.'")
        value: Any = self.env
        for name in names:
            fields = settings_of(type(value)) if isinstance(value, Component) else {}
            if name not in fields:
                raise unknown(f"{type(value).__name__} setting", name, fields)
            field, value = fields[name], getattr(value, name)
        if field.is_static or not (field.is_number or np.ndim(value)):
            raise InputError(
                f"cannot search {path}: it must be a number, or an array that the environment is "
                "given. Sweep sizes and modes in [over]"
            )
        return value

    def values(self, genes: Genes) -> dict[str, Any]:
        """The settings by path, to four digits."""
        values = {}
        for path, (low, high) in self.ranges.items():
            place = (genes[path] + 1) / 2
            exact = low * (high / low) ** place if low > 0 else low + (high - low) * place
            short = np.clip(np.char.mod("%.4g", exact).astype(float), low, high)
            values[path] = short if short.ndim else float(short)
        return values

    def instance(self, genes: Genes) -> Environment:
        env, values = self.env, self.values(genes)
        own = {path[4:]: value for path, value in values.items() if path.count(".") == 1}
        try:
            for path in values.keys() - {f"env.{name}" for name in own}:
                env = env.replace_at(path[4:], values[path])
            return env.replace(**own)  # At once, for an environment that checks them together.
        except InputError as error:
            raise InputError(f"the ranges of a search must suit the environment: {error}") from None

    def known(self, rng: np.random.Generator) -> Iterator[Genes]:
        """The diagonal of the box, which is a grid if one number is searched."""
        for place in rng.permutation(np.linspace(-1, 1, 13)):
            yield self.filled(**dict.fromkeys(self.ranges, place))
