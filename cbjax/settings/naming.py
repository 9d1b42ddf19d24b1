"""Settings as JSON, and names computed from content."""

import hashlib
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from cbjax._version import __version__
from cbjax.core import Component
from cbjax.core.fields import settings_of
from cbjax.simulator.lanes import is_key, is_number


def versions() -> dict[str, str]:
    """The libraries that results depend on."""
    return {"cbjax_version": __version__, "jax_version": jax.__version__}


class Describer:
    """Turns settings into JSON values, with defaults spelt out and arrays as checksums."""

    def __init__(self) -> None:
        self._arrays: dict[int, tuple[Any, dict[str, Any]]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Component):
            described = {"kind": self(type(value))}
            for name, field in settings_of(type(value)).items():
                item = self(getattr(value, name))
                described[name] = float(item) if field.is_number and type(item) is int else item
            return described
        if isinstance(value, Mapping):
            return {str(name): self(item) for name, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [self(item) for item in value]
        if isinstance(value, type) or callable(value):
            module, name = (getattr(value, key, "") for key in ("__module__", "__qualname__"))
            is_built_in = module.startswith("cbjax.") and hasattr(value, "kind")
            return value.kind if is_built_in else f"{module}:{name}"
        if is_key(value):
            return jax.random.key_data(value).tolist()
        if hasattr(value, "shape"):
            return self._array(value) if value.ndim else value.item()
        return value if isinstance(value, str | int | float | None) else str(value)

    def leaves(self, tree: Any) -> list[Any]:
        """Every leaf, as a program is given it."""
        return [float(leaf) if is_number(leaf) else self(leaf) for leaf in jax.tree.leaves(tree)]

    def _array(self, value: Any) -> dict[str, Any]:
        if id(value) not in self._arrays:
            data = np.ascontiguousarray(value)
            checksum = hashlib.sha256(data.data).hexdigest()
            facts = {"shape": list(data.shape), "dtype": data.dtype.name, "sha256": checksum}
            self._arrays[id(value)] = value, facts  # Holding the array keeps its id its own.
        return self._arrays[id(value)][1]
