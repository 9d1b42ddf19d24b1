"""A compiler from a traced JAX function to code that runs it in every lane of a vector.

It knows nothing of bandits. `read` makes a `Graph` of a jaxpr, or raises `Uncovered`, and a
`Kernel` runs that graph on many inputs at once, as `vmap` would.
"""

from cbjax.vector.graph import Graph, Uncovered
from cbjax.vector.kernel import Kernel, register_bytes
from cbjax.vector.primitives import on_host
from cbjax.vector.reading import read

__all__ = ["Graph", "Kernel", "Uncovered", "on_host", "read", "register_bytes"]
