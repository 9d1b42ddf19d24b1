"""The families that are searched, and which of their spaces suit a learner."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from cbjax.core import Bound, Environment, Feedback, InputError, Learner, Problem, Scalar
from cbjax.core.errors import unknown
from cbjax.search.adversary import Adversary
from cbjax.search.aims import DELTAS
from cbjax.search.features import Features
from cbjax.search.hunt import Hunt, Rung
from cbjax.search.playing import Court
from cbjax.search.sizes import Sizes
from cbjax.search.space import Space
from cbjax.search.tables import Tables
from cbjax.search.template import Template
from cbjax.simulator.frozen import reads_first
from cbjax.simulator.program import numerics

FAMILIES = {
    "tables": "any realizable finite class",
    "linear": "any features and θ within the declared norms",
    "misspecified": "a finite class or a linear model within ε of the means, in phases",
    "adversary": "any oblivious losses in phases, with a class of policies",
}
Setting = Literal["inside", "outside", "unknown"]

_EXACT = ("tables", "linear")
_SETTINGS = {  # Of the kinds that record no bound in some part of their setting.
    **dict.fromkeys(("squarecb", "corral", "supervised"), (*_EXACT, "misspecified")),
    **dict.fromkeys(("fastcb", "adacb", "falcon", "falcon_plus"), _EXACT),
    **dict.fromkeys(("linucb", "thompson", "regcb"), _EXACT),
    **dict.fromkeys(("epsilon_greedy", "explore_first", "iltcb", "cover"), ("tables",)),
}


def spaces(family: str, sizes: Sizes) -> list[Template]:
    """The spaces that make up a family. Each has compiled programs of its own."""
    if family == "misspecified":
        return [Tables(sizes, phases=2), Features(sizes, phases=2)]
    return [{"tables": Tables, "linear": Features, "adversary": Adversary}[family](sizes)]


def family_hunts(
    learner: Learner, family: str, ladder: Sequence[Sizes], court: Court, **options: Any
) -> list[Hunt]:
    """A hunt for each space of the family that the learner can play. If none, its refusal.

    If it has a bound on only some, the others are outside its setting, and are left out.
    """
    if family not in FAMILIES:
        raise unknown("family", family, FAMILIES)
    hunts, refusals = [], []
    for space in spaces(family, ladder[0]):
        try:
            hunt = Hunt(learner, rungs_of(_suited(learner, space), ladder), court, **options)
            hunt.planned_rounds()  # It traces each size, which refuses what cannot run.
            hunts.append(hunt)
        except Exception as refusal:  # A learner written for one layout may fail in any way.
            refusals.append(refusal)
    if not hunts:
        raise refusals[0]
    return [hunt for hunt in hunts if has_bound(learner, hunt.rungs[0].space)] or hunts


def rungs_of(space: Any, ladder: Sequence[Sizes]) -> list[Rung]:
    """A family's space at each of these sizes."""
    return [Rung(dataclasses.replace(space, sizes=sizes), sizes.horizon) for sizes in ladder]


def sizes_of(hunt: Hunt) -> tuple[str, ...]:
    """The names of the sizes that a family's hunt has."""
    space: Any = hunt.rungs[0].space
    unused = {"num_contexts"} if space.is_single else set()
    unused |= {"num_functions"} if space.is_single and space.is_adversarial else set()
    return tuple(name for name in space.uses if name not in unused)


def _suited(learner: Learner, space: Template) -> Template:
    """A learner that ignores contexts meets only one, where that is what its theorem is about."""
    single = space.without_contexts()
    if single is None or not ignores_contexts(learner, space.example):
        return space
    is_needed = has_bound(learner, single) and not has_bound(learner, space)
    return single if is_needed or space.is_adversarial else space


def setting_of(learner: Learner, family: str, is_covered: bool) -> Setting:
    """A family is inside if a bound covers it, and outside if bounds cover only others."""
    if is_covered:
        return "inside"
    if (families := _SETTINGS.get(getattr(learner, "kind", ""))) is not None:
        return "inside" if family in families else "outside"
    every = [space for other in FAMILIES for space in spaces(other, Sizes(horizon=1024))]
    every += filter(None, [space.without_contexts() for space in every])
    return "outside" if any(has_bound(learner, space) for space in every) else "unknown"


def has_bound(learner: Learner, space: Space) -> bool:
    """Whether the learner states a bound or a tail bound on this space, for some of its numbers."""
    try:
        return jax.eval_shape(_bounds, learner, space.example, 1024.0) != []
    except Exception:  # It cannot play there.
        return False


def is_bounded(hunt: Hunt) -> bool:
    """Whether either is a number at the hunt's last size. A bound of a wrong type is refused."""
    space, horizon, _ = hunt.rungs[-1]
    with numerics(hunt.court.dtype):
        bounds = jax.jit(functools.partial(_bounds))(hunt.learner, space.example, float(horizon))
    return bool(np.isfinite([bound.value for bound in bounds]).any())


def _bounds(learner: Learner, env: Environment, horizon: Scalar) -> list[Bound]:
    problem = problem_of(env, horizon)
    bound = learner.bind(problem)
    found = bound.bound(problem, horizon), bound.tail_bound(problem, horizon, DELTAS[0])
    if not all(isinstance(each, Bound | None) for each in found):
        raise InputError("bound and tail_bound must return a cbjax.Bound, or None")
    return [each for each in found if each is not None]


def problem_of(env: Environment, horizon: Scalar = 1024.0) -> Problem:
    """What an environment tells a learner, for some seed."""
    return env.problem(env.instance(jax.random.key(0), horizon), horizon)


def ignores_contexts(learner: Learner, env: Environment) -> bool:
    """Whether no operation of a round takes the context as its input."""

    def one_round(context: Any, env: Environment) -> Any:
        problem, key, t = problem_of(env), jax.random.key(0), jnp.int32(1)
        bound = learner.bind(problem)
        state = bound.init(problem, key)
        probs, _, memo, _ = bound.act(state, t, context, key)
        losses = probs if bound.full_information else None
        return probs, bound.update(state, t, context, Feedback(t, probs[0], probs, memo, losses))

    return not reads_first(one_round, jax.eval_shape(problem_of, env).context, env)
