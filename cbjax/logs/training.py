"""From a log and a learner to a policy, and what that policy does on units that it has not met."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np

from cbjax.core import InputError, Learner
from cbjax.learners.recommendation import recommended
from cbjax.logs.log import Log, outcomes_of, problem_of, units_of
from cbjax.policy.memory import Memory
from cbjax.policy.stepping import Stepper
from cbjax.policy.trained import Policy, probabilities_of, taught
from cbjax.policy.training import settled
from cbjax.simulator.checks import seed_list


def train(log: Log, learner: Learner | None = None, *, seed: int = 0) -> Policy:
    """The policy after it has learned from every row of a log, with each row's propensity.

    The rows are shuffled, unless the log keeps their order. The learner is by default
    `recommended()`. `evaluate` leaves these rows out when it judges the policy.
    """
    if not isinstance(log, Log):
        raise InputError("train takes what cbjax.logs.load returns")
    [seed], rows = seed_list([seed]).tolist(), np.arange(len(log.rewards))
    rows = rows if log._order == "file" else np.random.default_rng(seed).permutation(rows)
    policy = _taught(
        _untrained(log, recommended() if learner is None else learner, seed), log, rows
    )
    memory = Memory.empty().with_rows(log.features, log.actions, outcomes_of(log))
    return dataclasses.replace(policy, _memory=memory)


def held_out(
    log: Log, learner: Learner, on_block: Callable[[int], None] = lambda rows: None
) -> tuple[np.ndarray, Policy]:
    """Its probabilities (n, K), each after training on other units; and the last of those policies.

    They are NaN for the units that it starts from.
    """
    policy, stages = _untrained(log, learner, 0), log._sample.stages(log._order == "file")
    probs = np.full((len(log.rewards), len(log.action_names)), np.nan, np.float32)
    for seen, new in itertools.pairwise(stages):
        policy = _taught(policy, log, seen, on_block)
        probs[new] = probabilities_of(policy, log.features[new])
    return probs, policy


def _untrained(log: Log, learner: Learner, seed: int) -> Policy:
    problem = problem_of(log, len(log.rewards))
    stepper = Stepper(settled(learner, problem), problem)
    return Policy(
        action_names=log.action_names,
        preparation=log._preparation,
        units=units_of(log),
        _stepper=stepper,
        _learned=stepper.start(seed),
        _memory=Memory.empty(),
    )


def _taught(
    policy: Policy, log: Log, rows: np.ndarray, on_block: Callable[[int], None] = lambda rows: None
) -> Policy:
    decisions = log.actions[rows], outcomes_of(log)[rows], log.propensities[rows]
    return taught(policy, log.features[rows], *decisions, on_block)
