"""From a dataset and a learner to a policy."""

from typing import Any

import jax
import numpy as np

from cbjax.core import Component, InputError, Learner, Problem
from cbjax.core.component import is_built_in
from cbjax.core.fields import settings_of
from cbjax.datasets.loaded import Loaded
from cbjax.environments.candidates import Candidates
from cbjax.learners.recommendation import recommended
from cbjax.policy.memory import Memory
from cbjax.policy.stepping import Learned, Stepper, shared
from cbjax.policy.trained import Policy
from cbjax.simulator.program import numerics
from cbjax.simulator.simulate import simulate


def train(data: Loaded, learner: Learner | None = None, *, seed: int = 0) -> Policy:
    """The policy after one pass over a dataset, in which it sees only its own actions' outcomes.

    That is this seed's run of `simulate`. The learner is by default `recommended()`.
    """
    require_supported(data)
    data, learner = data.rescaled(), recommended() if learner is None else learner
    run = simulate(data.env, learner, seeds=[seed], regrets=())
    if run.failed[0]:
        raise InputError(f"{type(learner).__name__} failed in round {run.failed_at[0]:,}")
    features, rounds = np.asarray(data.env.features), run.state.round
    context = shared(features[0], len(data.action_names))
    problem = Problem(horizon=rounds, context=context, iid=data.env.order == "shuffled")
    state = jax.tree.map(lambda leaf: leaf[0], run.state.learner)
    return Policy(
        action_names=data.action_names,
        preparation=data.preparation,
        units=data.units,
        _stepper=Stepper(settled(learner, problem), problem),
        _learned=Learned(state, np.int32(rounds), np.uint32(run.seeds[0])),
        _memory=Memory.empty().with_rows(features),
    )


def require_supported(data: Any) -> None:
    """Refuse data of which no policy can be made."""
    if not isinstance(data, Loaded):
        raise InputError("a policy is trained on what datasets.load or datasets.from_frame returns")
    if isinstance(data.env, Candidates):
        raise InputError(
            "a policy chooses among fixed actions, and these data offer candidates: one cannot be "
            "trained or saved from a table with an event column"
        )


def settled(learner: Learner, problem: Problem) -> Learner:
    """A built-in learner with its open settings filled in, so that no later default can move it."""

    def plain(value: Any) -> Any:
        if isinstance(value, Component):
            names = settings_of(type(value))
            return type(value)(**{name: plain(getattr(value, name)) for name in names})
        return value.item() if isinstance(value, jax.Array) and not value.ndim else value

    if not (isinstance(learner, Learner) and is_built_in(learner)):
        return learner
    with numerics("float32"):
        return plain(learner.bind(problem))
