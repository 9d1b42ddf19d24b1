"""A learner outside the simulator: it decides on rows that are given, and learns from them."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cbjax.core import Context, Decision, Feedback, InputError, Learner, Problem, Shared
from cbjax.core.compiler import rarely, row_of
from cbjax.core.component import is_built_in
from cbjax.core.sampling import pick
from cbjax.learners.pairing import paired
from cbjax.simulator import turn
from cbjax.simulator.engines import compiled_alone
from cbjax.simulator.frozen import Frozen, reads_first
from cbjax.simulator.lanes import is_number, signature
from cbjax.simulator.program import MAX_TRIAL_BYTES, numerics
from cbjax.simulator.streams import Stream, round_key, stream_keys

# Rows go in blocks of one shape: any number share a program, and Ctrl-C is heard between blocks.
_BLOCK_ROWS, _BLOCK_NUMBERS = 2048, 2**18
_DRAWS, _DRAWS_AT_ONCE = 2048, 32  # Of a learner that draws for itself, as Thompson sampling does.


class Learned(NamedTuple):
    """A learner's state after so many rounds, and the seed of its own draws."""

    state: Any
    rounds: Any
    seed: Any


class Rows(NamedTuple):
    """Decisions that were made elsewhere. Every leaf leads with the rows."""

    contexts: Context
    actions: Any
    losses: Any
    propensities: Any
    """The chance that each action had; NaN where it counts as the learner's own draw."""
    hurdles: Any
    """A row is learned only if the learner gives its action more probability than this."""


class Stepper:
    """One learner on one problem. Rows are taken one at a time, so none affects another's bits."""

    def __init__(self, learner: Learner, problem: Problem) -> None:
        if not isinstance(learner, Learner):
            raise InputError(f"expected a Learner, got {learner!r}")
        self.learner, self.problem = learner, problem
        self._given = jax.tree.map(_as_float32, (learner, problem))
        self._compiled: dict[Any, Callable[..., Any]] = {}

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        arguments = *self._given, *arguments
        if (key := (function, signature(arguments))) not in self._compiled:
            self._compiled[key] = compiled_alone(self._traced(function, arguments))
        with numerics("float32"):
            return self._compiled[key](*arguments)

    def _traced(self, function: Callable[..., Any], arguments: Any) -> Frozen:
        """A user's code may have changed since the last stepper, so only ours is remembered."""
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(np.shape(x), x.dtype), arguments)
        leaves, tree = jax.tree.flatten(shapes)
        trace = _traced_once if is_built_in(self.learner) else _traced
        return trace(function, tree, tuple(leaves))

    def shapes(self) -> Any:
        """The shapes and types of the state, for which nothing is allocated."""
        return self._traced(_start, (*self._given, np.uint32(0))).shapes.state

    def state_bytes(self) -> int:
        leaves = jax.tree.leaves(self.shapes())
        return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in leaves)

    def start(self, seed: int) -> Learned:
        """The state before round 1, as this seed of `simulate` has it."""
        if (size := self.state_bytes()) > MAX_TRIAL_BYTES:
            raise InputError(too_large(size))
        return self._run(_start, np.uint32(seed))

    def decide(self, learned: Learned, contexts: Context) -> Decision:
        """The next round's probabilities and any predictions, (n, K), for each of these rows.

        They are NaN where they are no distribution.
        """
        parts = []
        for block, count in _blocks(contexts):
            decided = self._run(_decide, learned, block, np.int32(count))
            parts.append(jax.tree.map(lambda rows, n=count: rows[:n], decided))
        return jax.tree.map(lambda *rows: np.concatenate(rows), *parts)

    def learn(
        self, learned: Learned, rows: Rows, on_block: Callable[[int], None] = lambda count: None
    ) -> tuple[Learned, np.ndarray]:
        """The state after these rows, and the probability that it gave each one's action then.

        That is NaN where its probabilities were no distribution.
        """
        if self.learner.full_information:
            name = type(self.learner).__name__
            raise InputError(f"{name} learns from every action's loss, and these rows have one")
        parts = []
        for block, count in _blocks(rows):
            learned, chances = self._run(_learn, learned, block, np.int32(count))
            parts.append(chances[:count])
            on_block(count)
        return learned, np.concatenate(parts)


def shared(features: Any, num_actions: int, available: Any = None) -> Shared:
    """The context of one row of features, or those of many, stacked."""
    return Shared(x=features, num_actions=num_actions, available=available)


def too_large(size: int) -> str:
    """Why a state of so many bytes is refused."""
    limit = MAX_TRIAL_BYTES / 2**30
    return f"its state would take {size / 2**30:,.1f} GiB, and the limit is {limit:g} GiB"


def _as_float32(leaf: Any) -> Any:
    return np.asarray(leaf, np.float32) if is_number(leaf) or leaf.dtype.kind == "f" else leaf


def _blocks(rows: Any) -> Iterator[tuple[Any, int]]:
    """Blocks padded with zeros, each with the number of rows in it. There is at least one."""
    leaves = jax.tree.leaves(rows)
    total, width = len(leaves[0]), sum(math.prod(leaf.shape[1:]) for leaf in leaves)
    size = max(1, min(_BLOCK_ROWS, _BLOCK_NUMBERS // (width + 1)))

    def cut(first: int, leaf: np.ndarray) -> np.ndarray:
        part = leaf[first : first + size]
        block = np.zeros((size, *leaf.shape[1:]), jax.dtypes.canonicalize_dtype(leaf.dtype))
        block[: len(part)] = part
        return block

    for first in range(0, max(total, 1), size):
        yield jax.tree.map(functools.partial(cut, first), rows), min(size, total - first)


def _traced(function: Callable[..., Any], tree: Any, shapes: tuple[Any, ...]) -> Frozen:
    with numerics("float32"):
        # A new function each time, since JAX would remember the trace of this one.
        return Frozen(functools.partial(function), *tree.unflatten(shapes))


_traced_once = functools.lru_cache(maxsize=256)(_traced)


def _start(learner: Learner, problem: Problem, seed: Array) -> Learned:
    state = turn.first_state(paired(learner, problem), problem, stream_keys(seed))
    strong = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
    return Learned(strong, jnp.int32(0), seed)


def _decide(
    learner: Learner, problem: Problem, learned: Learned, contexts: Context, count: Array
) -> Decision:
    learner, t = paired(learner, problem), learned.rounds + 1
    key = round_key(stream_keys(learned.seed), Stream.LEARNER, t)

    def act(index: Array) -> Decision:
        context = jax.tree.map(lambda rows: row_of(rows, index), contexts)

        def given(key: Array) -> Decision:
            return Decision(*turn.act(learner, learned.state, t, context, key)[:2])

        decision = _averaged(given, key) if reads_first(given, key) else given(key)
        is_sound = turn.is_distribution(decision.probs, context.available)
        return decision._replace(probs=jnp.where(is_sound, decision.probs, jnp.nan))

    def visit(index: Array, decided: Decision) -> Decision:
        return jax.tree.map(lambda rows, one: rows.at[index].set(one), decided, act(index))

    size, one = len(jax.tree.leaves(contexts)[0]), jax.eval_shape(act, count)
    blank = jax.tree.map(lambda leaf: jnp.zeros((size, *leaf.shape), leaf.dtype), one)
    return lax.fori_loop(0, count, visit, blank)


def _averaged(decide: Callable[[Array], Decision], key: Array) -> Decision:
    """The mean over a learner's own draws. An action drawn from it has exactly that propensity."""

    def some(keys: Array) -> Decision:
        return jax.tree.map(lambda leaf: leaf.mean(0), jax.vmap(decide)(keys))

    means = lax.map(some, jax.random.split(key, (_DRAWS // _DRAWS_AT_ONCE, _DRAWS_AT_ONCE)))
    return jax.tree.map(lambda leaf: leaf.mean(0), means)


def _learn(
    learner: Learner, problem: Problem, learned: Learned, rows: Rows, count: Array
) -> tuple[Learned, Array]:
    learner, keys = paired(learner, problem), stream_keys(learned.seed)

    def update(state: Any, given: Any) -> Any:
        learner, t, context, feedback = given
        return learner.update(state, t, context, feedback)

    def visit(index: Array, carry: tuple[Learned, Array]) -> tuple[Learned, Array]:
        (state, rounds, seed), chances = carry
        row, t = jax.tree.map(lambda leaf: row_of(leaf, index), rows), rounds + 1
        decision = turn.act(learner, state, t, row.contexts, round_key(keys, Stream.LEARNER, t))
        chance = pick(decision.probs, row.actions)
        probs = _as_drawn(decision.probs, row.actions, row.propensities)
        feedback = Feedback(row.actions, row.losses, probs, decision.memo)
        is_learned = chance > row.hurdles
        state = rarely(is_learned, update, state, (learner, t, row.contexts, feedback))
        chance = jnp.where(turn.is_distribution(decision.probs, None), chance, jnp.nan)
        return Learned(state, rounds + is_learned, seed), chances.at[index].set(chance)

    return lax.fori_loop(0, count, visit, (learned, jnp.zeros(len(rows.losses))))


def _as_drawn(probs: Array, action: Array, propensity: Array) -> Array:
    """The distribution to tell the learner of. Of another's, only one entry is known."""
    rest = (1 - propensity) / max(len(probs) - 1, 1)
    theirs = jnp.where(jnp.arange(len(probs)) == action, propensity, rest)
    return jnp.where(jnp.isnan(propensity), probs, theirs)
