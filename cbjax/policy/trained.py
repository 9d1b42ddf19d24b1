"""A trained learner, with all that it needs to decide on raw rows and to go on learning."""

import dataclasses
import hashlib
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from cbjax.core import InputError, Learner
from cbjax.core.errors import unknown
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.targets import Units
from cbjax.learners.corral import Corral
from cbjax.policy.stepping import Learned, Rows, Stepper, shared
from cbjax.simulator.checks import seed_list
from cbjax.words.amounts import counted

_MOST_DIGESTS = 1000
_TRUTHS = "true", "false"


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Policy:
    """A trained learner and the preparation of its features. Get one from `train` or `load`.

    Rows are given as `Preparation.transform` takes them: a DataFrame, one row as a dict, or a file.
    A missing column is refused, and an unseen category gives a warning. A policy never changes.
    """

    action_names: tuple[str, ...]
    preparation: Preparation
    units: Units
    """Whether outcomes are rewards or losses, and the range that the learner sees as [0, 1]."""
    _stepper: Stepper
    _learned: Learned
    _seen: tuple[str, ...]
    """The `digest` of each set of rows that it was trained on."""

    def __repr__(self) -> str:
        return (
            f"<Policy: {type(self.learner).__name__} after {counted(self.rounds, 'round')}, "
            f"{len(self.action_names)} actions, {counted(len(self.preparation.columns), 'column')}>"
        )

    @property
    def learner(self) -> Learner:
        """The algorithm and its settings."""
        return self._stepper.learner

    @property
    def rounds(self) -> int:
        """How many rows it has learned from."""
        return int(self._learned.rounds)

    def probabilities(self, rows: Any, **options: Any) -> pd.DataFrame:
        """Each action's probability, with a row for each row given and a column for each action.

        A row's probabilities do not depend on the other rows. `options` say how to read a file.
        """
        return self._frame(rows, probabilities_of(self, self._features(rows, options)))

    def choose(self, rows: Any, *, seed: int | None = None, **options: Any) -> pd.DataFrame:
        """Draw each row's `action`. Log its `propensity` too, so that the log can be evaluated."""
        rng = np.random.default_rng(None if seed is None else seed_list([seed]).item())
        probs = probabilities_of(self, self._features(rows, options))
        below = probs.cumsum(1)
        drawn = (below <= rng.random((len(probs), 1)) * below[:, -1:]).sum(1)
        chances = probs[np.arange(len(probs)), drawn]
        chosen = {"action": np.array(self.action_names, object)[drawn], "propensity": chances}
        return pd.DataFrame(chosen, index=self._frame(rows, probs).index)

    def learn(
        self, rows: Any, actions: Any, outcomes: Any, propensities: Any = None, **options: Any
    ) -> Self:
        """The policy after it has learned from these decisions, in order.

        Args:
            rows: Their contexts.
            actions: The name of each row's action.
            outcomes: Each reward, or each loss if it was trained on losses; for labels, 1 if the
                action was right and else 0. One outside `units` is clipped, with a warning.
            propensities: The probability that each action had; by default this policy's.
            options: How to read a file of rows.
        """
        features = self._features(rows, options)
        count, units = len(features), self.units
        played = self._indices(_column(actions, "actions", count, object))
        values = _column(outcomes, "outcomes", count, float)
        if outside := int(((values < units.low) | (values > units.high)).sum()):
            warnings.warn(
                f"{counted(outside, 'outcome')} outside [{units.low:g}, {units.high:g}], the range "
                "that the policy was trained on, counted as the nearer end",
                stacklevel=2,
            )
        if propensities is None:
            chances = probabilities_of(self, features)[np.arange(count), played]
        else:
            chances = _column(propensities, "propensities", count, float)
            if (wrong := (chances <= 0) | (chances > 1)).any():
                raise InputError(f"propensities[{wrong.argmax()}] is outside (0, 1]")
        return taught(self, features, played, units.to_loss(values).clip(0, 1), chances)

    def save(self, path: str | Path) -> None:
        """Write a file that `load` opens, in this release and every later one."""
        from cbjax.policy.storage import write

        write(self, Path(path).expanduser())

    def _features(self, rows: Any, options: dict[str, Any]) -> np.ndarray:
        features, notes = self.preparation.transform(rows, **options)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return features

    def _frame(self, rows: Any, probs: np.ndarray) -> pd.DataFrame:
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(probs, index=index, columns=pd.Index(self.action_names))

    def _indices(self, actions: np.ndarray) -> np.ndarray:
        places = {name: place for place, name in enumerate(self.action_names)}
        # pandas reads a file's TRUE or true as True.
        places = {name.title(): places[name] for name in places if name.lower() in _TRUTHS} | places
        codes, distinct = pd.factorize(actions, use_na_sentinel=False)
        names = [f"{a:.15g}" if isinstance(a, float) else str(a).strip() for a in distinct]
        for name in set(names) - places.keys():
            raise unknown("action", name, self.action_names)
        return np.array([places[name] for name in names], np.int32)[codes]


def probabilities_of(policy: Policy, features: np.ndarray) -> np.ndarray:
    """(n, K), for features that are already prepared."""
    contexts = shared(features, len(policy.action_names))
    probs = np.asarray(policy._stepper.decide(policy._learned, contexts).probs, float)
    if (wrong := ~((np.abs(probs.sum(1) - 1) < 1e-3) & (probs.min(1) > -1e-6))).any():
        raise InputError(
            f"the policy gives no distribution for row {wrong.argmax()} (counting from 0). Look "
            "for an extreme number in it"
        )
    return probs.clip(0, 1)


def taught(
    policy: Any, features: np.ndarray, actions: np.ndarray, losses: np.ndarray, chances: np.ndarray
) -> Any:
    """The policy after these rows, whoever chose their actions."""
    if isinstance(policy.learner, Corral):
        raise InputError("CORRAL must know which of its copies chose each action, and rows do not")
    contexts = shared(features, len(policy.action_names))
    rows = Rows(contexts, actions, losses, chances, np.full(len(actions), -1.0))
    learned, own = policy._stepper.learn(policy._learned, rows)
    if np.isnan(own).any() or any(np.isnan(leaf).any() for leaf in jax.tree.leaves(learned.state)):
        raise InputError(
            f"{type(policy.learner).__name__} failed on these rows, and has learned none of them. "
            "Look for an extreme number, or for an action that had no probability"
        )
    seen = (*policy._seen[: _MOST_DIGESTS - 1], digest(features))
    return dataclasses.replace(policy, _learned=learned, _seen=seen)


def digest(features: np.ndarray) -> str:
    """A name for a set of rows, in whatever order."""
    odd = np.arange(1, 2 * features.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    sums = np.zeros(len(features), np.uint64)
    for column, factor in zip(np.asarray(features, "<f4").view("<u4").T, odd, strict=True):
        sums += column * factor
    return hashlib.sha256(np.sort(sums).astype("<u8").tobytes()).hexdigest()[:16]


def _column(values: Any, name: str, count: int, kind: type) -> np.ndarray:
    is_many = isinstance(values, Iterable) and not isinstance(values, str) and np.ndim(values)
    try:
        column = np.asarray(values if is_many else [values], kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if column.shape != (count,):
        raise InputError(f"there are {counted(count, 'row')}, but {name} has shape {column.shape}")
    if kind is float and not (is_finite := np.isfinite(column)).all():
        raise InputError(f"{name}[{is_finite.argmin()}] is missing or not finite")
    return column
