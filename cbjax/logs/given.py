"""A policy of the user's, on a log's rows."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.logs.log import Log, outcomes_of
from cbjax.policy.actions import places_of
from cbjax.policy.reliance import relied_on
from cbjax.policy.trained import Policy, probabilities_of
from cbjax.words.amounts import listing


class Given(NamedTuple):
    """Its probabilities, and what is known of it."""

    probs: np.ndarray
    """(n, K). They are NaN for the units that it was trained on."""
    strangers: list[str]
    """Its actions that the log lacks."""
    strange_share: float
    notes: list[str]
    columns: Callable[[], list[str]] | None
    """For a saved policy, those that its choices depend on."""

    @property
    def own_rows(self) -> int:
        return int(np.isnan(self.probs[:, 0]).sum())


def given(log: Log, policy: Any) -> Given:
    """A saved policy, or probabilities: a frame with actions as columns, (n, K) or (K,)."""
    rows, notes, columns = len(log.rewards), [], None
    is_own = np.zeros(rows, bool)
    if isinstance(policy, Policy):
        features, notes = policy.preparation.apply(dataclasses.replace(log._table, notes=[]))
        decide = functools.partial(probabilities_of, policy)
        names, probs = list(policy.action_names), decide(features)
        columns = functools.partial(relied_on, decide, features, policy.preparation.sources)
        actions = np.array(places_of(log.action_names, names))[log.actions]
        is_own = policy._memory.recognised(features, actions, outcomes_of(log), log.propensities)
        is_own = np.isin(log._sample.units, log._sample.units[is_own])
    else:
        names = list(map(str, policy if isinstance(policy, pd.DataFrame) else log.action_names))
        try:
            probs = np.broadcast_to(np.asarray(policy, float), (rows, len(names)))
        except (TypeError, ValueError):
            shapes = f"({rows}, {len(names)}) or ({len(names)},)"
            raise InputError(f"expected a Policy, or probabilities of shape {shapes}") from None
        if not (probs.min() >= 0 and np.abs(probs.sum(1) - 1).max() < 1e-3):
            raise InputError("each row of probabilities must be a distribution over the actions")
    places = places_of(names, log.action_names)
    if max(places) < 0:
        raise InputError(
            f"its actions are {listing(names)}, and the log's are {listing(log.action_names)}"
        )
    matched = np.zeros((rows, len(log.action_names) + 1))
    for place, own in zip(places, (probs / probs.sum(1, keepdims=True)).T, strict=True):
        matched[:, place] += own
    strangers = [name for name, place in zip(names, places, strict=True) if place < 0]
    known = np.where(is_own[:, None], np.nan, matched[:, :-1])
    return Given(known, strangers, float(matched[:, -1].mean()), notes, columns)
