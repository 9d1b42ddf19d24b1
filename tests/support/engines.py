"""Running one function under XLA and under the vector engine."""

import jax
import numpy as np

from cbjax import vector


def on_the_engine(function, arguments, varies, width):
    """Each argument has a first axis of lanes. One that does not vary gives all lanes its first."""
    graph = vector.read(jax.make_jaxpr(function)(*(x[0] for x in arguments)))
    kernel, lanes = vector.Kernel(graph, varies, width), len(arguments[0])
    batches = [
        kernel(*(x[n : n + width] if v else x[0] for x, v in zip(arguments, varies, strict=True)))
        for n in range(0, lanes, width)
    ]
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def under_xla(compiled, arguments, varies):
    """One lane at a time, since `vmap` has rules of its own."""
    lanes = [
        jax.tree.leaves(compiled(*(x[n * v] for x, v in zip(arguments, varies, strict=True))))
        for n in range(len(arguments[0]))
    ]
    return [np.stack([*map(vector.on_host, parts)]) for parts in zip(*lanes, strict=True)]


def assert_agree(
    function, *arguments, rtol=0.0, atol=0.0, patterns=None, widths=(1, 8), compiler=jax.jit
):
    """Both engines agree, whichever arguments vary, and every width gives the same bits."""
    count, compiled = len(arguments), compiler(function)
    alone = [tuple(m == n for m in range(count)) for n in range(count)] if count > 1 else []
    for varies in patterns or [(True,) * count, *alone]:
        wanted = under_xla(compiled, arguments, varies)
        first, *others = (on_the_engine(function, arguments, varies, width) for width in widths)
        for number, (got, right) in enumerate(zip(first, wanted, strict=True)):
            message = f"output {number} when {varies} vary"
            assert (got.shape, got.dtype) == (right.shape, right.dtype), message
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, right, rtol, atol, err_msg=message)
            else:
                np.testing.assert_array_equal(got, right, err_msg=message)
            for other in others:
                np.testing.assert_array_equal(other[number], got, err_msg=f"{message}, wider")
