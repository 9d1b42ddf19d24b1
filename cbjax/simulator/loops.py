"""The two loops over a trial's rounds. Neither has any say in what a round means.

`scan` is `rollout`'s: its length is static, so it can be differentiated. `advance` is `simulate`'s:
its rounds are arguments, so one program serves every horizon and can stop and go on.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.core.compiler import row_of
from cbjax.simulator.run import Step
from cbjax.simulator.streams import Draws
from cbjax.simulator.trial import Player, Trial, World

_SHORTEST_BLOCK = 16
FIXED_ROUNDS = 32

SomeRounds = Callable[[Trial, Callable[..., Any], Any, Array, Array], tuple[Array, Any]]
"""(trial, play, carry, done, most) to the last round played, at most `most`, and the carry."""


def scan(
    step: Callable[[Any, Array], tuple[Any, Any]],
    record: Callable[[Any, Array], Any],
    state: Any,
    rounds: tuple[int, ...],
) -> tuple[Any, Any, Any]:
    """The last state, `record` after each of `rounds`, and what `step` gave in every round."""
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(record, state, jnp.int32(1)))

    def play_round(carry: Any, _: None) -> tuple[Any, Any]:
        state, records, t, slot = carry
        state, kept = step(state, t)
        is_due = t == row_of(jnp.asarray(rounds, jnp.int32), slot)
        row = lax.cond(is_due, lambda: record(state, t), lambda: blank)
        records = jax.tree.map(lambda rows, one: rows.at[slot].set(one), records, row)
        return (state, records, t + 1, slot + is_due), kept

    records = jax.tree.map(lambda leaf: jnp.zeros((len(rounds), *leaf.shape), leaf.dtype), blank)
    carry = state, records, jnp.int32(1), jnp.int32(0)
    (state, records, *_), kept = lax.scan(play_round, carry, length=rounds[-1])
    return state, records, kept


def advance(
    trial: Trial,
    player: Player,
    world: World,
    edges: Array,
    trace_rounds: int,
    some_rounds: SomeRounds,
) -> tuple[Player, World, dict[str, Array], Step | None]:
    """Play the rounds after edges[0] up to edges[-1], recording at each later edge."""

    def play(carry: Any, t: Array, draws: Draws) -> Any:
        player, world, trace = carry
        player, world, played = trial.play(player, world, t, draws)
        if trace is not None:
            row, step = t - edges[0] - 1, Step(played.action, played.probs, played.loss)
            trace = jax.tree.map(lambda rows, one: rows.at[row].set(one), trace, step)
        return player, world, trace

    def stretch(end: Array, done: Array, carry: Any) -> tuple[Array, Any]:
        most = jnp.minimum(end, trial.epoch_end(done + 1))
        last, (player, world, trace) = some_rounds(trial, play, carry, done, most)
        return last, (trial.end_epoch(player, last), world, trace)

    def segment(carry: Any, edge: tuple[Array, Array]) -> tuple[Any, dict[str, Array]]:
        begin, end = edge
        _, carry = lax.while_loop(
            lambda loop: loop[0] < end, lambda loop: stretch(end, *loop), (begin, carry)
        )
        return carry, trial.record(carry[0], carry[1], end)

    carry = player, world, _empty_trace(trace_rounds, trial.problem.num_actions)
    (player, world, trace), records = lax.scan(segment, carry, (edges[:-1], edges[1:]))
    return player, world, records, trace


def _drawing_ahead(
    rounds: int,
    numbers: int,
    trial: Trial,
    play: Callable[..., Any],
    carry: Any,
    done: Array,
    most: Array,
) -> tuple[Array, Any]:
    """A block of rounds that are drawn at once, since a CPU hashes several times faster in bulk.

    It has so many rounds, or fewer if their draws would be more numbers than stay in cache.
    """
    drawn = jax.eval_shape(trial.draw, done).round
    block = min(rounds, numbers // sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(drawn)))
    if block < _SHORTEST_BLOCK:
        return most, lax.fori_loop(
            done, most, lambda n, x: play(x, n + 1, trial.draw(n + 1)), carry
        )
    draws = jax.vmap(trial.draw)(done + 1 + jnp.arange(block, dtype=jnp.int32))

    def play_round(offset: Array, carry: Any) -> Any:
        return play(carry, done + 1 + offset, jax.tree.map(lambda x: row_of(x, offset), draws))

    count = jnp.minimum(block, most - done)
    return done + count, lax.fori_loop(jnp.int32(0), count, play_round, carry)


in_long_blocks = functools.partial(_drawing_ahead, 128, 2**15)
in_short_blocks = functools.partial(_drawing_ahead, 16, 2**11)


def in_fixed_counts(
    trial: Trial, play: Callable[..., Any], carry: Any, done: Array, most: Array
) -> tuple[Array, Any]:
    """The same for an accelerator, which has lanes enough to draw each round as it comes.

    A GPU waits for the host after each step of a loop whose count is not known in advance. So the
    rounds go in fixed counts, and only the few left over go one by one.
    """

    def play_round(loop: tuple[Array, Any]) -> tuple[Array, Any]:
        return loop[0] + 1, play(loop[1], loop[0] + 1, trial.draw(loop[0] + 1))

    def play_many(loop: tuple[Array, Any]) -> tuple[Array, Any]:
        return lax.fori_loop(0, FIXED_ROUNDS, lambda _, loop: play_round(loop), loop)

    loop = lax.while_loop(lambda loop: most - loop[0] >= FIXED_ROUNDS, play_many, (done, carry))
    return lax.while_loop(lambda loop: loop[0] < most, play_round, loop)


def _empty_trace(rounds: int, num_actions: int) -> Step | None:
    if not rounds:
        return None
    return Step(jnp.zeros(rounds, jnp.int32), jnp.zeros((rounds, num_actions)), jnp.zeros(rounds))
