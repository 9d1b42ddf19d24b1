"""Replay by rejection (Li, Chu, Langford and Wang 2011): a log as a stream of online rounds.

With c the least propensity, a row becomes the learner's next round with probability π(a|x)·c/p.
Whatever the context, that happens with probability c, and its action is then distributed as π. So
n rows give about n·c rounds, exactly as online, if the logger gives every action at least c.
So rows in which some action had no chance are left out.
"""

from collections.abc import Callable, Iterable

import numpy as np

from cbjax.core import InputError, Learner
from cbjax.datasets.sample import own_rng
from cbjax.logs.contenders import estimate_of
from cbjax.logs.estimators import Estimate, snips_terms
from cbjax.logs.log import (
    Log,
    contexts_of,
    expected_rounds,
    losses_of,
    open_rows,
    problem_of,
)
from cbjax.policy.stepping import Rows, Stepper
from cbjax.simulator.checks import seed_list

SEEDS = 16


def replay(log: Log, learner: Learner, *, seeds: int | Iterable[int] = SEEDS) -> Estimate:
    """A learner's mean reward over its first `effective_rows` rounds, learning as it goes.

    Each seed shuffles and thins the log anew. The interval covers the sampling of the log's rows
    as well as the seeds, of which it needs two.
    """
    return replayed(log, learner, seed_list(seeds).tolist())


def replayed(
    log: Log,
    learner: Learner,
    seeds: list[int],
    on_block: Callable[[float], None] = lambda share: None,
) -> Estimate:
    """`replay`. `on_block` is told shares of one seed's work."""
    stepper, weights, values, rounds = stepper_for(log, learner), np.zeros(len(log.rewards)), [], 0
    for seed in seeds:
        if len(kept := kept_rows(log, stepper, seed, on_block)):
            weights[kept] += 1 / len(kept)
            values.append(log.rewards[kept].mean())
            rounds += len(kept)
    estimate = estimate_of(log, snips_terms(weights, log.rewards), weights, np.array(values))
    return estimate._replace(effective_rows=round(rounds / max(len(values), 1)))


def stepper_for(log: Log, learner: Learner) -> Stepper:
    """The learner, tuned for the length of a replay."""
    return Stepper(learner, problem_of(log, max(1, round(expected_rounds(log)))))


def kept_rows(
    log: Log, stepper: Stepper, seed: int, on_block: Callable[[float], None] = lambda share: None
) -> np.ndarray:
    """The rows that one replay plays, in order."""
    rng, rows = own_rng(seed), open_rows(log)
    rows = rng.permutation(rows) if log._order == "shuffled" else rows
    chances = log.propensities[rows]
    hurdles = (
        (rng.random(len(rows)) * chances / chances.min(initial=1)).clip(max=1).astype(np.float32)
    )
    rows, hurdles = rows[hurdles < 1], hurdles[hurdles < 1]  # No learner could keep the others.
    given = Rows(
        contexts_of(log, rows), log.actions[rows], losses_of(log)[rows], hurdles * np.nan, hurdles
    )
    _, own = stepper.learn(
        stepper.start(seed), given, lambda done: on_block(done / max(len(rows), 1))
    )
    if np.isnan(own).any():
        name = type(stepper.learner).__name__
        raise InputError(f"{name} gave probabilities that are no distribution")
    return rows[own > hurdles]
