"""One trial, round by round: one environment, one learner, one seed. `loops` repeats the round."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from cbjax.core import (
    Bound,
    Component,
    Context,
    Environment,
    Feedback,
    InputError,
    Learner,
    Problem,
    sample,
)
from cbjax.core.fields import settings_of
from cbjax.core.gradients import jumps
from cbjax.core.masks import Mask
from cbjax.core.sampling import pick
from cbjax.learners.pairing import covered_bound, innermost, paired
from cbjax.simulator import regret, turn
from cbjax.simulator.streams import Draws, Stream, draw, stream_keys


class Player(NamedTuple):
    """The part of a trial's state that depends on the learner."""

    learner: Any
    sums: regret.Sums
    failed_at: Array
    """The first round that went wrong, or 0."""


class World(NamedTuple):
    """The part that all learners can share, unless the environment is adaptive."""

    memory: Any
    comparators: regret.Sums


class Trace(NamedTuple):
    """What happened in a round."""

    context: Context
    action: Array
    probs: Array
    loss: Array


class Trial(NamedTuple):
    """Everything that stays fixed during a trial. It is rebuilt from the seed, never stored."""

    env: Environment
    instance: Any
    problem: Problem
    learner: Learner
    keys: Array
    notions: set[str]

    @classmethod
    def prepare(
        cls, env: Environment, learner: Learner, horizon: Any, seed: Any, regrets: tuple[str, ...]
    ) -> Self:
        keys = stream_keys(seed)
        instance = env.instance(keys[Stream.INSTANCE.value], horizon)
        problem = env.problem(instance, horizon)
        notions = regret.notions_for(problem, regrets)
        return cls(env, instance, problem, paired(learner, problem), keys, notions)

    def draw(self, t: Array) -> Draws:
        return draw(self.env, self.instance, self.keys, t)

    def play(
        self, player: Player, world: World, t: Array, draws: Draws
    ) -> tuple[Player, World, Trace]:
        """Round t: the environment moves, the learner acts, both learn, and the sums grow.

        If the round may end an epoch, `end_epoch` must follow.
        """
        round = self.env.react(self.instance, world.memory, t, draws.round)
        available = self._checked_mask(round.context)
        decision = turn.act(self.learner, player.learner, t, round.context, draws.learner_key)
        if round.means.shape != (round.context.num_actions,):
            raise InputError(f"{type(self.env).__name__} must give a mean loss for each action")
        action = sample(lax.stop_gradient(decision.probs), draws.uniform)
        revealed = round.losses if innermost(self.learner).full_information else None
        loss = pick(round.losses, action)
        feedback = Feedback(action, loss, decision.probs, decision.memo, revealed)
        state = self.learner.split_update().gather(player.learner, t, round.context, feedback)
        memory = self.env.observe(self.instance, world.memory, round, feedback)
        memory = jumps(memory, "the adversary's coin flips depend on its probabilities")

        terms = regret.learner_terms(self.notions, round, decision, feedback)
        terms = _merged(terms, self.env.diagnose(self.instance, t, action))
        terms = _merged(terms, decision.diagnostics or {})
        comparators = regret.comparator_terms(self.notions, self.problem, round)
        is_healthy = _is_healthy(self.problem, feedback, terms, available)
        failed_at = jnp.where(is_healthy | (player.failed_at > 0), player.failed_at, t)
        return (
            Player(state, regret.accumulate(player.sums, terms), failed_at),
            World(memory, regret.accumulate(world.comparators, comparators)),
            Trace(round.context, action, decision.probs, loss),
        )

    def _checked_mask(self, context: Context) -> Mask:
        available, name = context.available, type(self.env).__name__
        if (available is not None) != self.problem.masked:
            raise InputError(
                f"{name}'s Problem has masked = {self.problem.masked}, so its contexts must "
                f"{'have' if self.problem.masked else 'not have'} `available`"
            )
        wanted = (context.num_actions,), bool
        if available is not None and (available.shape, available.dtype) != wanted:
            raise InputError(f"{name}: `available` must be {context.num_actions} booleans")
        return available

    def epoch_end(self, t: Array) -> Array:
        """The first round from t on that `end_epoch` must follow."""
        return self.learner.split_update().epoch_end(t)

    def end_epoch(self, player: Player, t: Array) -> Player:
        """The player with its model refitted, if round t has ended an epoch."""
        return player._replace(learner=self.learner.split_update().refit_if_due(player.learner, t))

    def whole_round(
        self, player: Player, world: World, t: Array
    ) -> tuple[tuple[Player, World], Trace]:
        """`draw`, `play` and `end_epoch` in one."""
        player, world, played = self.play(player, world, t, self.draw(t))
        return (self.end_epoch(player, t), world), played

    def initial(self) -> tuple[Player, World]:
        """The state before round 1, with no sums yet: a round shows which there are."""
        state = turn.first_state(self.learner, self.problem, self.keys)
        return Player(state, {}, jnp.int32(0)), World(self.env.memory(self.instance), {})

    def start(self, later: tuple[Player, World]) -> tuple[Player, World]:
        """The state before round 1, in the layout of a later one, as a compiled loop needs."""
        player, world = self.initial()
        sums, comparators = jax.tree.map(jnp.zeros_like, (later[0].sums, later[1].comparators))
        state = player._replace(sums=sums), world._replace(comparators=comparators)
        if jax.tree.structure(state) != jax.tree.structure(later):
            raise InputError(
                f"a state must keep its structure, but {jax.tree.structure(state)} "
                f"becomes {jax.tree.structure(later)}"
            )
        return jax.tree.map(_typed_like, state, later)

    def record(self, player: Player, world: World, t: Array) -> dict[str, Array]:
        """What a checkpoint after round t keeps, but for the bound."""
        record = regret.read(self.problem, player.sums, world.comparators, t)
        return _merged(record, self.learner.report(player.learner))

    def bound(self, rounds: Array) -> Bound:
        """The learner's bound at each of these rounds; NaN, with no theorem, if it has none."""
        rounds = rounds.astype(float)
        bound = jax.vmap(lambda t: covered_bound(self.learner, self.problem, t))(rounds)
        return bound or Bound(value=jnp.full_like(rounds, jnp.nan), theorem="")

    def resolved(self) -> dict[str, Array]:
        """The learner's numbers after `bind`, by dotted path."""
        return _numbers(innermost(self.learner))


def _is_healthy(
    problem: Problem, feedback: Feedback, terms: dict[str, Array], available: Mask
) -> Array:
    reach = 0.5 if problem.sigma is None else jnp.finfo(jnp.result_type(float)).max
    healthy = turn.is_distribution(feedback.probs, available) & (
        jnp.abs(feedback.loss - 0.5) <= reach
    )
    return healthy & jnp.isfinite(terms["expected_regret"] + terms.get("oracle_error", 0))


def _typed_like(leaf: Any, later: Any) -> Array:
    """A Python number in a first state takes the type that a round gives it."""
    return jnp.asarray(leaf, later.dtype) if jax.typeof(leaf).weak_type else jnp.asarray(leaf)


_RESERVED = {  # The other variables of a run, and of a sweep's results.
    *(f"{notion}_regret" for notion in regret.NOTIONS),
    *("regret", "bound", "loss", "optimal_total_loss", "oracle_error", "failed_at", "batch_width"),
    *("point", "seed", "checkpoint", "round", "learner", "horizon", "num_actions"),
    *("regret_kind", "theorem", "settings", "engine", "shortfalls"),
}


def _merged(record: dict[str, Array], diagnostics: Any) -> dict[str, Array]:
    """The record and a learner's own named scalars."""
    for name, value in diagnostics.items():
        if name in _RESERVED or name in record or not name.isidentifier() or jnp.ndim(value):
            raise InputError(f"the diagnostic {name!r} must be a scalar with a name of its own")
    return record | {name: jnp.asarray(value, float) for name, value in diagnostics.items()}


def _numbers(component: Component, prefix: str = "") -> dict[str, Array]:
    numbers = {}
    for name, field in settings_of(type(component)).items():
        value = getattr(component, name)
        if isinstance(value, Component):
            numbers |= _numbers(value, f"{prefix}{name}.")
        elif field.is_number and value is not None and jnp.ndim(value) == 0:
            numbers[prefix + name] = jnp.asarray(value, float)
    return numbers
