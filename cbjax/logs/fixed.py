"""The policies that do not learn: the logger, uniform play, the constants, and the user's own."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.logs import estimators
from cbjax.logs.contenders import Contender, Kind, widened
from cbjax.logs.estimators import Estimate
from cbjax.logs.log import Log
from cbjax.policy.trained import Policy, digest, probabilities_of
from cbjax.words.amounts import listing


class Given(NamedTuple):
    """A policy of the user's, on the log's rows."""

    probs: np.ndarray
    """(n, K + 1). The last column is for all the actions that the log lacks."""
    strangers: list[str]
    """Those actions."""
    is_saved: bool
    is_trained_here: bool
    notes: list[str]


def given(log: Log, policy: Any) -> Given:
    """A saved policy, or probabilities: a frame with actions as columns, (n, K) or (K,)."""
    rows, notes, is_trained_here = len(log.rewards), [], False
    if isinstance(policy, Policy):
        table = dataclasses.replace(log._table, notes=[])
        features, notes = policy.preparation._apply(table)
        names, probs = list(policy.action_names), probabilities_of(policy, features)
        is_trained_here = digest(features) in policy._seen
    else:
        names = list(map(str, policy if isinstance(policy, pd.DataFrame) else log.action_names))
        try:
            probs = np.broadcast_to(np.asarray(policy, float), (rows, len(names)))
        except (TypeError, ValueError):
            shapes = f"({rows}, {len(names)}) or ({len(names)},)"
            raise InputError(f"expected a Policy, or probabilities of shape {shapes}") from None
        if not (probs.min() >= 0 and np.abs(probs.sum(1) - 1).max() < 1e-3):
            raise InputError("each row of probabilities must be a distribution over the actions")
    places = {name.casefold(): place for place, name in enumerate(log.action_names)}
    places |= {name: place for place, name in enumerate(log.action_names)}
    columns = [places.get(name, places.get(name.casefold(), -1)) for name in names]
    if max(columns) < 0:
        raise InputError(
            f"its actions are {listing(names)}, and the log's are {listing(log.action_names)}"
        )
    matched = np.zeros((rows, len(log.action_names) + 1))
    for column, own in zip(columns, probs.T, strict=True):
        matched[:, column] += own
    strangers = [name for name, column in zip(names, columns, strict=True) if column < 0]
    return Given(matched, strangers, isinstance(policy, Policy), is_trained_here, notes)


def fixed_policies(
    log: Log, policies: dict[str, Given], predictions: np.ndarray, clip: float | None
) -> Iterator[tuple[Contender, dict[str, Estimate]]]:
    """Each with its estimates by estimator."""
    count, rows, chances = len(log.action_names), len(log.rewards), log.propensities
    of_logged = predictions[np.arange(rows), log.actions]

    def assess(name: str, kind: Kind, weights: Any, *arrays: Any) -> Any:
        return Contender.of(log, name, kind, weights), _estimates(log, weights(), *arrays, clip)

    # To the logger and to a constant, all other actions are one, which spares a pass over K.
    ones = np.ones(rows)
    yield assess("logged", "logged", lambda: ones, [1], log.actions * 0, ones, of_logged[:, None])
    evenly = np.full(count, 1 / count), log.actions, chances, predictions
    yield assess("uniform", "uniform", lambda: 1 / (count * chances), *evenly)
    for action, name in enumerate(log.action_names):
        either = np.column_stack([predictions[:, action], of_logged])
        arrays = [1, 0], (log.actions != action).astype(int), chances, either
        yield assess(
            f"always {name}", "constant", lambda a=action: (log.actions == a) / chances, *arrays
        )
    for name, policy in policies.items():
        # No model knows an action that was never taken: it is given the mean reward.
        padded = np.column_stack([predictions, ones * log.rewards.mean()])
        weights = policy.probs[np.arange(rows), log.actions] / chances
        yield assess(name, "given", lambda w=weights: w, policy.probs, log.actions, chances, padded)


def _estimates(
    log: Log,
    weights: np.ndarray,
    probs: Any,
    actions: np.ndarray,
    propensities: np.ndarray,
    predictions: np.ndarray,
    clip: float | None,
) -> dict[str, Estimate]:
    rows, found = (probs, actions, log.rewards, propensities), {}
    for suffix, most in {"": None, **({} if clip is None else {"_clipped": clip})}.items():
        found[f"ips{suffix}"] = widened(log, weights, estimators.ips(*rows, clip=most))
        found[f"snips{suffix}"] = widened(log, weights, estimators.snips(*rows, clip=most))
        found["dm"] = estimators.dm(probs, predictions)
        found[f"dr{suffix}"] = widened(log, weights, estimators.dr(*rows, predictions, clip=most))
    return found
