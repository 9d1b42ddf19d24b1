"""Flexible models of a log's rows. Each predicts only for units that it has not seen."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from cbjax.datasets.sample import Sample, own_rng

TIME = "time"
FEW_ROWS = 100
"""For each action. A log with fewer is too thin for any model, and for any verdict."""

_MOST_CELLS = 10**7  # Of the rows that one model is fitted to.


class Inputs(NamedTuple):
    """What a model may know of each row: its features, and its place in time."""

    table: np.ndarray
    sources: tuple[str, ...]
    """The name of the column behind each of the table's."""
    sample: Sample

    @classmethod
    def of(cls, features: np.ndarray, sources: Sequence[str], sample: Sample) -> Self:
        places = np.zeros(len(features)) if sample.places is None else sample.places
        scores = (places - 0.5) * 12**0.5
        return cls(
            np.column_stack([features[:, :-1], scores]).astype(np.float32), (*sources, TIME), sample
        )

    def some(self, rows: np.ndarray, share: float = 1) -> np.ndarray:
        """These rows, or as many of them as a model can be fitted to in seconds."""
        most = max(int(share * _MOST_CELLS) // self.table.shape[1], 2000)
        return rows if len(rows) <= most else own_rng().choice(rows, most, False)

    def crossed(
        self, predict: Callable[[np.ndarray, np.ndarray], np.ndarray], folds: int = 3
    ) -> np.ndarray:
        """predict(seen, held) for each fold's rows, gathered in the order of the log."""
        import sklearn.ensemble  # noqa: F401  # Its threads can be limited only once it is loaded.

        parts = (self.sample.lots() * folds).astype(int)
        if parts.max() == 0:  # One unit leaves nothing to hold out, and no verdict can follow.
            return predict(np.arange(len(parts)), np.arange(len(parts)))
        held = [np.flatnonzero(parts == part) for part in np.unique(parts)]
        # Threads that wait for each other make these small fits 20 times slower on a busy machine.
        with threadpool_limits(1):
            found = [predict(np.flatnonzero(parts != parts[rows[0]]), rows) for rows in held]
        return np.concatenate(found)[np.argsort(np.concatenate(held))]


def boosted(rows: int, is_classifier: bool) -> Any:
    """Small boosted trees, which stop growing once rows that they set aside gain nothing."""
    from sklearn import ensemble

    kind = (
        ensemble.HistGradientBoostingClassifier
        if is_classifier
        else ensemble.HistGradientBoostingRegressor
    )
    return kind(
        learning_rate=0.2,
        max_iter=200,
        max_leaf_nodes=4 if rows < 10**4 else 8,
        min_samples_leaf=int(3 * rows**0.5),
        l2_regularization=1.0,
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=4,
        tol=1e-5,
        random_state=0,
    )
