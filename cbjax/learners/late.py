"""Late and batched feedback, for any learner.

The loss of round s arrives at the end of round s + delay + G, with G geometric of mean
`random_delay`. `update` is then given round s as it was: its t, context, probabilities and memo.

A batch needs no buffer. One state learns each loss as it arrives, and the state that plays becomes
a copy of it after every `batch` losses, which is the same as learning them all at that moment.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cbjax.core import Bound, Context, Decision, Feedback, Problem, Scalar, setting, static
from cbjax.core.epochs import InEpochs
from cbjax.core.gradients import jumps
from cbjax.core.masks import with_mask
from cbjax.core.sampling import key_to_uniform
from cbjax.learners.pairing import Wrapper, covered_bound, innermost, paired
from cbjax.learners.pending import Pending

_DELAY_STREAM = np.uint32(2**32 - 1)  # No split of the learner's key reaches it.


class Knowledge(NamedTuple):
    """The learner's states."""

    playing: Any
    learning: Any
    """Under batches, the state that has every loss which has arrived."""
    arrivals: Array


class LateState(NamedTuple):
    """What has arrived, and what has not."""

    known: Knowledge
    pending: Pending | None


def own_state(state: Any) -> Any:
    """The state of the learner that the user gave, as it plays."""
    return state.known.playing if isinstance(state, LateState) else state


class Late(Wrapper):
    """A learner whose losses come late or in batches. A setting left out costs nothing."""

    handles = ("masks", "noise", "drift")
    delay: Scalar | None = setting(default=None, low=0, doc="the rounds by which a loss is late")
    random_delay: Scalar | None = setting(default=None, low=0, doc="the mean of a further delay")
    batch: Scalar | None = setting(default=None, low=1, doc="how many losses are learned at once")
    capacity: int = static(low=1, doc="more than any delay that ends within the horizon")

    def bind(self, problem: Problem) -> Self:
        return self.replace(learner=paired(self.learner, problem))

    def init(self, problem: Problem, key: Array) -> LateState:
        state = self.learner.init(problem, key)
        known = Knowledge(state, None if self.batch is None else state, jnp.int32(0))
        if self.delay is None and self.random_delay is None:
            return LateState(known, None)

        def first_round() -> tuple[Context, Feedback]:
            context, losses = problem.context, jnp.zeros(problem.num_actions)
            context = with_mask(context, losses == 0) if problem.masked else context
            decision = self.learner.act(state, jnp.int32(1), context, key)
            revealed = losses if innermost(self).full_information else None
            return context, Feedback(jnp.int32(0), losses[0], losses, decision.memo, revealed)

        is_random = self.random_delay is not None
        return LateState(
            known, Pending.empty(jax.eval_shape(first_round), self.capacity, is_random)
        )

    def act(self, state: LateState, t: Array, context: Context, key: Array) -> Decision:
        decision = self.learner.act(state.known.playing, t, context, key)
        if self.random_delay is None:
            return decision
        u = key_to_uniform(jax.random.fold_in(key, _DELAY_STREAM))
        u, mean = (jnp.asarray(x, jnp.float32) for x in (u, _rounds(self.random_delay)))
        return decision._replace(memo=(decision.memo, jnp.log1p(-u) / -jnp.log1p(1 / mean)))

    def update(self, state: LateState, t: Array, context: Context, feedback: Feedback) -> LateState:
        if state.pending is None:
            return LateState(self._learn(state.known, t, context, feedback), None)
        delay = _whole(0 if self.delay is None else self.delay, self.capacity)
        if self.random_delay is not None:
            memo, further = feedback.memo
            delay, feedback = delay + _whole(further, self.capacity), feedback._replace(memo=memo)
        pending = state.pending.keep(t, (context, feedback))

        def learn(known: Knowledge, round: Array) -> Knowledge:
            return self._learn(known, round, *pending.recall(round, (context, feedback)))

        if self.random_delay is None:
            arrives = (delay < t) & (delay < self.capacity)
            round = jnp.where(arrives, t - delay, t)
            known = lax.cond(arrives, learn, lambda same, _: same, state.known, round)
            return LateState(known, pending)
        pending, newest = pending.schedule(t, delay)

        def learn_next(loop: tuple[Knowledge, Array]) -> tuple[Knowledge, Array]:
            known, round = loop
            return learn(known, round), pending.after(round)

        known, _ = lax.while_loop(lambda loop: loop[1] > 0, learn_next, (state.known, newest))
        return LateState(known, pending)

    def _learn(self, known: Knowledge, t: Array, context: Context, feedback: Feedback) -> Knowledge:
        """One more loss. Epochs count arrivals, so that each fit has the data it was tuned for."""
        parts, arrivals = self.learner.split_update(), known.arrivals + 1
        state = known.playing if self.batch is None else known.learning
        state = parts.gather(state, t, context, feedback)
        if isinstance(innermost(self), InEpochs):
            is_due = parts.epoch_end(arrivals) == arrivals
            state = _if(is_due, lambda state: parts.refit_if_due(state, arrivals), state)
        if self.batch is None:
            return Knowledge(state, None, arrivals)
        is_whole = arrivals % _whole(self.batch, 2**31 - 128) == 0
        return Knowledge(_if(is_whole, lambda _: state, known.playing), state, arrivals)

    def report(self, state: LateState) -> Mapping[str, Array]:
        return self.learner.report(state.known.playing)

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        bound = covered_bound(self.learner, problem, t)
        for value, prompt in (self.delay, 0), (self.random_delay, 0), (self.batch, 1):
            if bound is not None and value is not None:
                bound = bound.replace(value=jnp.where(value == prompt, bound.value, jnp.nan))
        return bound


def _rounds(value: Scalar) -> Array:
    return jumps(jnp.asarray(value, float), "its losses arrive in whole rounds")


def _whole(value: Scalar, most: int) -> Array:
    return jnp.minimum(_rounds(value), most).astype(jnp.int32)


def _if(needed: Array, change: Callable[[Any], Any], value: Any) -> Any:
    """As `rarely`, but a gradient in one part of the value does not seem to reach the others."""
    return lax.fori_loop(jnp.int32(0), needed.astype(jnp.int32), lambda _, x: change(x), value)
