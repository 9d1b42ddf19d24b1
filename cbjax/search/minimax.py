"""The setting of a learner whose worst case is least.

One search for each setting would flatter whichever search was unlucky. So every setting faces
every instance that any search has found, and the search goes on against the leader until that
finds nothing worse and the leader stays.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbjax.core import Environment, Learner
from cbjax.search.arena import Work, playing, together
from cbjax.search.hunt import Hunt, hardest_of

_MOST_TURNS = 8
_WORSE = 1.02  # A search that finds less than this over the known worst has found nothing new.


class Contest(NamedTuple):
    """Every setting on every instance."""

    envs: list[Environment]
    scores: np.ndarray
    """(setting, instance, seed)."""
    failures: int
    shortfalls: np.ndarray
    """Of the last searches."""
    has_ended: bool
    """Whether the leader stood, before the turns ran out."""


def minimax(
    learners: Sequence[Learner], first: int, hunts: Sequence[Hunt], seeds: np.ndarray
) -> Work[Contest]:
    """`hunts` have one rung, in each space of a family. It starts from `first` and the two ends."""
    aim, horizon = hunts[0].aim, hunts[0].rungs[0].horizon
    envs, scores, failures = [], np.zeros((len(learners), 0, len(seeds))), 0
    targets, worst = list(dict.fromkeys([first, 0, len(learners) - 1])), np.zeros(0)
    for turn in range(_MOST_TURNS):
        runs = [
            hunt.replace(learner=learners[target], seed=hunt.seed + turn * 2**32).run()
            for target in targets
            for hunt in hunts
        ]
        founds = [found for [found] in (yield from together(runs))]
        new = [env for found in founds for env in found.leaders]
        plays = [
            playing(learner, [env], horizon, seeds, aim.played, founds[0].weight)
            for learner in learners
            for env in new
        ]
        played = yield from together(plays)
        added = np.reshape(
            [aim.scores(each, horizon, np.nan) for each in played], (len(learners), len(new), -1)
        )
        envs, scores = envs + new, np.concatenate([scores, added], 1)
        failures += sum(int((each.failed_at > 0).sum()) for each in played)
        before, worst = worst, aim.statistic(scores).max(1)
        leader, own = int(worst.argmin()), founds[: len(hunts)]
        has_ended = turn > 0 and targets == [leader] and worst[leader] <= _WORSE * before[leader]
        if has_ended:
            break
        hunts = [hunt.replace(lines=found.lines) for hunt, found in zip(hunts, own, strict=True)]
        targets = [leader]
    return Contest(envs, scores, failures, hardest_of(own).shortfalls, has_ended)
