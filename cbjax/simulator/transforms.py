"""What it takes for a run to work under its caller's `grad` and `shard_map`."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.flatten_util import ravel_pytree

from cbjax.core import InputError
from cbjax.core.gradients import Jump, refusing_jumps
from cbjax.learners.pairing import innermost

_MOST_FORWARD = 32


def with_gradient(plain: Callable[..., Any], scored: Callable[..., Any]) -> Callable[..., Any]:
    """`plain(env, learner, key)`, whose derivatives are those of `scored`, or a refusal."""

    @jax.custom_jvp
    def run(*arguments: Any) -> Any:
        return _unchecked(plain, *arguments)

    def differentiate(arguments: Any, tangents: Any) -> tuple[Any, Any]:
        leaves, tree = jax.tree.flatten(arguments)
        moving = {
            index: (jax.tree_util.keystr(path[1:])[1:], tangent)
            for index, (path, tangent) in enumerate(jax.tree.leaves_with_path(tangents))
            if not isinstance(tangent, SymbolicZero) and tangent.dtype != jax.dtypes.float0
        }
        names = ", ".join(name for name, _ in moving.values())
        if min(moving) < len(jax.tree.leaves(arguments[0])):
            raise InputError(
                f"regret has no valid gradient in an environment's settings ({names}): they move "
                "its coin flips, which autodiff cannot see. Compare runs on the same seeds instead"
            )

        def of_moving(leaves: list[Any], values: list[Array]) -> Any:
            changed = dict(zip(moving, values, strict=True))
            return scored(*tree.unflatten([changed.get(i, leaf) for i, leaf in enumerate(leaves)]))

        try:
            with refusing_jumps():
                changes = [tangent for _, tangent in moving.values()]
                return _jvp(of_moving, leaves, [leaves[index] for index in moving], changes)
        except Jump as jump:
            raise InputError(
                f"the regret of {type(innermost(arguments[1])).__name__} has no valid gradient in "
                f"{names}: {jump}, so its play jumps as that changes. Differentiate in a setting "
                "that the probabilities are smooth in, or compare runs on the same seeds"
            ) from None

    run.defjvp(differentiate, symbolic_zeros=True)
    return lambda *arguments: run(*_varying(arguments, _varying_axes(arguments)))


def _jvp(function: Callable[..., Any], fixed: Any, values: Any, changes: Any) -> tuple[Any, Any]:
    """`jax.jvp` in `values`.

    A few numbers carry their derivatives forward beside the run, so that even `grad` needs no
    memory of past rounds. Many are left to the caller's mode.
    """
    change, _ = ravel_pytree(changes)
    if change.size > _MOST_FORWARD and not _varying_axes(values):
        return jax.jvp(jax.jit(lambda values: function(fixed, values)), (values,), (changes,))

    def jacobian(fixed: Any, values: Any) -> tuple[Any, Any]:
        flat, unravel = ravel_pytree(values)

        def along(direction: Array) -> tuple[Any, Any]:
            out, slopes = jax.jvp(lambda x: function(fixed, unravel(x)), (flat,), (direction,))
            return out, [slope for slope in jax.tree.leaves(slopes) if _is_float(slope)]

        return jax.vmap(along, out_axes=(None, -1))(jnp.eye(flat.size))

    out, columns = _unchecked(jax.jit(jacobian), fixed, values)
    slopes = ((column * change).sum(-1) for column in columns)
    return out, jax.tree.map(
        lambda x: next(slopes) if _is_float(x) else SymbolicZero(jax.typeof(x).to_tangent_aval()),
        out,
    )


def _is_float(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.floating)


def _varying_axes(tree: Any) -> frozenset[Any]:
    """The axes of a `shard_map` along which some leaf differs between devices."""
    return frozenset().union(*(jax.typeof(leaf).mat.varying for leaf in jax.tree.leaves(tree)))


def _varying(tree: Any, axes: frozenset[Any]) -> Any:
    """The tree, declared to differ between devices along these axes."""

    def declare(leaf: Any) -> Any:
        missing = tuple(axes - _varying_axes(leaf))
        return lax.pcast(leaf, missing, to="varying") if missing else leaf

    return jax.tree.map(declare, tree)


def _unchecked(function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's value, traced without `shard_map`'s check of what varies between devices.

    That check rejects every loop whose carry starts from a constant, in a plug-in too. A trial
    never communicates, so it is right to declare that all it returns varies.
    """
    axes = _varying_axes(arguments)
    with contextlib.ExitStack() as stack:
        if axes:
            stack.enter_context(_without_the_check())
        out = function(*arguments)
    return _varying(out, axes)


def _without_the_check() -> Any:
    """JAX has no public switch for one function. This is the only private name that cbjax uses."""
    try:
        from jax._src.config import _check_vma
    except ImportError:
        raise InputError(
            f"with jax {jax.__version__}, rollout needs shard_map(..., check_vma=False)"
        ) from None
    return _check_vma(False)
