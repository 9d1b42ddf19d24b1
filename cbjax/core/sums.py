"""Running sums that stay exact in float32 over 10⁸ terms."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core.fields import Scalar


class KahanSum(NamedTuple):
    """A compensated sum: `error` is how far rounding has pushed `total` above the true sum."""

    total: Array
    error: Array

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...] = ()) -> Self:
        """An empty sum."""
        return cls(jnp.zeros(shape), jnp.zeros(shape))

    @property
    def value(self) -> Array:
        """The sum."""
        return self.total - self.error

    def add(self, term: Scalar) -> Self:
        """The sum with one more term."""
        corrected = term - self.error
        total = self.total + corrected
        return type(self)(total, (total - self.total) - corrected)

    def above_minimum(self) -> Array:
        """value − min(value), exact even where the sums dwarf their differences."""
        return (self.total - self.total.min()) - self.error
