"""From a log and a learner to a policy."""

import numpy as np

from cbjax.core import InputError, Learner
from cbjax.learners.recommendation import recommended
from cbjax.logs.log import Log, problem_of, units_of
from cbjax.policy.stepping import Stepper
from cbjax.policy.trained import Policy, taught
from cbjax.policy.training import settled
from cbjax.simulator.checks import seed_list


def train(log: Log, learner: Learner | None = None, *, seed: int = 0) -> Policy:
    """The policy after it has learned from every row of a log, with each row's propensity.

    The rows are shuffled, unless the log keeps their order. The learner is by default
    `recommended()`. Evaluate the policy on other rows than these.
    """
    if not isinstance(log, Log):
        raise InputError("train takes what cbjax.logs.load returns")
    [seed], count, units = seed_list([seed]).tolist(), len(log.rewards), units_of(log)
    problem = problem_of(log, count)
    learner = recommended() if learner is None else learner
    stepper = Stepper(settled(learner, problem), problem)
    untrained = Policy(
        action_names=log.action_names,
        preparation=log._preparation,
        units=units,
        _stepper=stepper,
        _learned=stepper.start(seed),
        _seen=(),
    )
    rows = np.random.default_rng(seed).permutation(count) if problem.iid else np.arange(count)
    losses = units.to_loss(log.rewards[rows])
    return taught(untrained, log.features[rows], log.actions[rows], losses, log.propensities[rows])
