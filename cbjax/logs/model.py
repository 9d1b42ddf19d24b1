"""The model of the reward, with which estimates are doubly robust."""

from collections.abc import Callable

import numpy as np

from cbjax.core import InputError, Oracle
from cbjax.datasets.sample import own_rng
from cbjax.learners.squarecb import SquareCB
from cbjax.logs.fitting import FEW_ROWS, Inputs, boosted
from cbjax.logs.log import Log, contexts_of, problem_of
from cbjax.policy.stepping import Rows, Stepper
from cbjax.rules import Greedy
from cbjax.simulator.checks import whole_number


def cross_fit(log: Log, oracle: Oracle | None = None, *, folds: int = 3) -> np.ndarray:
    """Every action's predicted reward, (n, K), each from a model that never saw that row's unit.

    The default is boosted trees on the features and the time, and then a ridge regression of what
    they leave for each action. Each of the two is used only if it predicts unseen units better.
    """
    if not isinstance(oracle, Oracle | None):
        raise InputError(f"the reward model must be an online Oracle, got {oracle!r}")
    folds = whole_number("folds", folds, 2, 100)
    inputs = Inputs.of(log.features, log._preparation.sources, log._sample)
    if oracle is not None:
        predictions = inputs.crossed(_by_oracle(log, oracle), folds)
        if not np.isfinite(predictions).all():
            raise InputError(
                f"{type(oracle).__name__} failed on these features: try another oracle"
            )
    else:
        rows, count = np.arange(len(log.rewards)), len(log.action_names)
        predictions, scale = np.full((len(rows), count), log.rewards.mean()), log.rewards.std()
        for model in (_by_trees, _by_ridge) if scale and len(rows) >= FEW_ROWS * count else ():
            left = (log.rewards - predictions[rows, log.actions]) / scale
            step = np.broadcast_to(
                inputs.crossed(model(log, inputs, left), folds), predictions.shape
            )
            if ((left - step[rows, log.actions]) ** 2).mean() < (left**2).mean():
                predictions += scale * step
    return predictions.clip(log.rewards.min(), log.rewards.max())


_Model = Callable[[np.ndarray, np.ndarray], np.ndarray]


def _by_trees(log: Log, inputs: Inputs, targets: np.ndarray) -> _Model:
    def predict(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        if len(seen := inputs.some(seen)) < FEW_ROWS:
            return np.zeros((len(held), 1))
        model = boosted(len(seen), is_classifier=False).fit(inputs.table[seen], targets[seen])
        return model.predict(inputs.table[held])[:, None]

    return predict


def _by_ridge(log: Log, inputs: Inputs, targets: np.ndarray) -> _Model:
    def predict(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        width, weights = log.features.shape[1], []
        for action in range(len(log.action_names)):
            own = inputs.some(seen[log.actions[seen] == action])
            x = log.features[own].astype(float)
            if len(x) < width:
                weights.append(
                    x.T @ np.linalg.solve(x @ x.T + width * np.eye(len(x)), targets[own])
                )
            else:
                weights.append(np.linalg.solve(x.T @ x + width * np.eye(width), x.T @ targets[own]))
        return log.features[held] @ np.transpose(weights)

    return predict


def _by_oracle(log: Log, oracle: Oracle) -> _Model:
    stepper = Stepper(SquareCB(oracle=oracle, rule=Greedy()), problem_of(log, len(log.rewards)))

    def predict(seen: np.ndarray, held: np.ndarray) -> np.ndarray:
        seen, mean = own_rng().permutation(seen), log.rewards[seen].mean()
        # An oracle starts from ½, so that is where the mean reward goes.
        width = 2 * np.abs(log.rewards - mean).max() or 1.0
        losses, always = 0.5 - (log.rewards[seen] - mean) / width, np.full(len(seen), -1.0)
        rows = Rows(contexts_of(log, seen), log.actions[seen], losses, always * np.nan, always)
        learned, _ = stepper.learn(stepper.start(0), rows)
        predicted = stepper.decide(learned, contexts_of(log, held)).predictions
        return mean + (0.5 - np.asarray(predicted, float)) * width

    return predict
