"""Logs whose truth is known, each with a trait that ordinary logs have.

In every kind but "effect", no action is better than another in any context.
"""

from typing import Any

import numpy as np
import pandas as pd

from cbjax import learners, logs

KINDS = {
    "sound": "sound",
    "forced": "forced rows",
    "band": "a band of ages",
    "ramp": "a ramp in time",
    "users": "repeated users",
    "copies": "copies of rows",
    "misstated": "misstated propensities",
    "own": "a policy's own rows",
    "effect": "a true gain of 0.05",
}
ROWS = 5000
_LOGGER = np.array([0.2, 0.3, 0.5])


def simulated(kind: str, seed: int, rows: int = ROWS) -> pd.DataFrame:
    """Three actions, and a rate of about 0.3. The logs of a band and of a ramp have no `p`."""
    rng, time = np.random.default_rng([seed, list(KINDS).index(kind)]), np.arange(rows) / rows
    age, rate = rng.uniform(20, 70, rows).round(2), np.full(rows, 0.3)
    probs = np.tile(_LOGGER, (rows, 1))
    if kind == "forced":
        probs[age > 68.75], rate = (0, 0, 1), np.where(age > 68.75, 0, 0.9)
    elif kind == "band":
        probs[abs(age - 45) < 10], rate = (0.2, 0.6, 0.2), np.where(abs(age - 45) < 10, 0.45, 0.2)
    elif kind == "ramp":
        probs[:, 1], probs[:, 2], rate = 0.1 + 0.6 * time, 0.7 - 0.6 * time, 0.15 + 0.3 * time
    elif kind == "misstated":
        probs[age > 45], rate = (0.3, 0.4, 0.3), np.where(age > 45, 0.8, 0.1)
    actions = (rng.random((rows, 1)) > probs.cumsum(1)[:, :-1]).sum(1)
    stated = _LOGGER[actions] if kind == "misstated" else probs[np.arange(rows), actions]
    frame = pd.DataFrame(
        {"age": age, "score": rng.normal(size=rows), "action": actions, "p": stated}
    )
    if kind == "users":
        users = rng.permutation(rows) // 20
        frame = frame.iloc[users].assign(user_id=users, score=frame["score"].to_numpy())
        rate = rng.beta(1.2, 2.8, rows)[users]
    frame["reward"] = 1 * (rng.random(rows) < rate + 0.05 * (kind == "effect") * (actions == 1))
    if kind == "copies":
        frame = frame.iloc[rng.permutation(rows) // 4]
    return frame.drop(columns="p") if kind in ("band", "ramp") else frame


def verdict(kind: str, seed: int) -> str | None:
    """The winner that `evaluate` names, among the constants and a learner."""
    frame = simulated(kind, seed)
    source: dict[str, Any] = (
        {"propensity": "p"} if "p" in frame else {"estimate_propensities": True}
    )
    log = logs.load(frame, action="action", reward="reward", **source)
    if kind == "own":  # Trained on nine tenths of the log, by a learner that can overfit.
        earlier = logs.load(frame[: 9 * ROWS // 10], action="action", reward="reward", **source)
        return logs.evaluate(log, {"saved": logs.train(earlier, learners.recommended())}, ()).best
    names = {"effect": (), "users": ["kernel"], "copies": ["kernel"]}.get(kind, ["squarecb"])
    return logs.evaluate(log, learners=names, seeds=2).best
