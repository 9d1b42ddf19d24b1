"""A trained learner, with all that it needs to decide on raw rows and to go on learning."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import pandas as pd

from cbjax.core import InputError, Learner
from cbjax.core.checksums import checksum
from cbjax.datasets.preparation import Preparation
from cbjax.datasets.targets import Units
from cbjax.learners.corral import Corral
from cbjax.oracles.ogd import Iterate
from cbjax.oracles.potter import Potter
from cbjax.policy.actions import indices_of, mask_of
from cbjax.policy.memory import Memory
from cbjax.policy.stepping import Learned, Rows, Stepper, shared
from cbjax.policy.storage import Parts, read, write
from cbjax.simulator.checks import seed_list
from cbjax.words.amounts import counted


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Policy:
    """A trained learner and the preparation of its features. Get one from `train` or `load`.

    Rows are given as `Preparation.transform` takes them: a DataFrame, dicts, or a file. A missing
    column is refused, and an unseen category gives a warning. Learning gives a new policy.
    """

    action_names: tuple[str, ...]
    preparation: Preparation
    units: Units
    """Whether outcomes are rewards or losses, and the range that the learner sees as [0, 1]."""
    _stepper: Stepper
    _learned: Learned
    _memory: Memory
    _lone_draws: dict[int, Iterator[int]] = dataclasses.field(default_factory=dict, init=False)
    """By seed, a count of the single rows that it has drawn for."""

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

    def probabilities(self, rows: Any, *, available: Any = None, **options: Any) -> pd.DataFrame:
        """Each action's probability, with a row for each row given and a column for each action.

        A row's probabilities do not depend on the other rows.

        Args:
            rows: Their contexts.
            available: The actions that may be taken: a list of names for all rows or for each, or
                booleans in a DataFrame with the actions as columns, or in an array (n, K).
            options: How to read a file of rows.
        """
        return self._frame(rows, probabilities_of(self, self._features(rows, options), available))

    def choose(
        self, rows: Any, *, seed: int | None = None, available: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Draw each row's `action`. Log its `propensity` too, so that the log can be evaluated.

        With a seed, the same rows get the same draws. Single rows each get the seed's next draw,
        so that a loop over them explores as often as it says.
        """
        features = self._features(rows, options)
        probs = probabilities_of(self, features, available)
        below, uniforms = probs.cumsum(1), self._generator(seed, features).random((len(probs), 1))
        drawn = (below <= uniforms * below[:, -1:]).sum(1)
        chances = probs[np.arange(len(probs)), drawn]
        chosen = {"action": np.array(self.action_names, object)[drawn], "propensity": chances}
        return pd.DataFrame(chosen, index=self._frame(rows, probs).index)

    def _generator(self, seed: int | None, features: np.ndarray) -> np.random.Generator:
        if seed is None:
            return np.random.default_rng()
        [seed] = seed_list([seed]).tolist()
        turn = (
            next(self._lone_draws.setdefault(seed, itertools.count())) if len(features) == 1 else 0
        )
        return np.random.default_rng([seed, turn, self.rounds, int(checksum(features), 16)])

    def learn(
        self, rows: Any, actions: Any, outcomes: Any, propensities: Any = None, **options: Any
    ) -> Self:
        """The policy after it has learned from these decisions, in order.

        Args:
            rows: Their contexts.
            actions: The name of each row's action.
            outcomes: Each reward, or each loss if it was trained on losses; for labels, 1 if the
                action was right and else 0. One outside `units` widens them.
            propensities: The probability that each action had; by default this policy's.
            options: How to read a file of rows.
        """
        features = self._features(rows, options)
        count = len(features)
        played = indices_of(_column(actions, "actions", count, object), self.action_names)
        values = _column(outcomes, "outcomes", count, float)
        if propensities is None:
            chances = probabilities_of(self, features)[np.arange(count), played]
        else:
            chances = _column(propensities, "propensities", count, float)
            if (wrong := (chances <= 0) | (chances > 1)).any():
                raise InputError(f"propensities[{wrong.argmax()}] is outside (0, 1]")
        after = taught(self._widened(values), features, played, values, chances)
        return dataclasses.replace(after, _memory=self._memory.with_rows(features, played, values))

    def _widened(self, outcomes: np.ndarray) -> Self:
        """With units that hold these outcomes. A model of ½ + ⟨θ, φ⟩ shrinks θ to match."""
        units = self.units
        middle, half = (units.low + units.high) / 2, (units.high - units.low) / 2
        if (reach := float(np.abs(outcomes - middle).max(initial=0))) <= half * (1 + 1e-9):
            return self

        def is_model(part: Any) -> bool:
            return isinstance(part, Potter | Iterate)

        def shrunk(part: Any) -> Any:
            if not is_model(part):
                return part
            return part._replace(
                theta=jax.tree.map(lambda x: x * np.float32(half / reach), part.theta)
            )

        parts = jax.tree.leaves(self._learned.state, is_model)
        if parts and not any(map(is_model, parts)):
            warnings.warn(
                f"the outcomes pass [{units.low:g}, {units.high:g}], and "
                f"{type(self.learner).__name__} cannot rescale what it has learned. Its earlier "
                "rows will count too much, unless it is trained again on all of them",
                stacklevel=3,
            )
        state = jax.tree.map(shrunk, self._learned.state, is_leaf=is_model)
        wider = Units(units.kind, middle - reach, middle + reach)
        return dataclasses.replace(self, units=wider, _learned=self._learned._replace(state=state))

    def save(self, path: str | Path) -> None:
        """Write a file that `load` opens, in this release and every later one."""
        parts = Parts(
            self.action_names,
            self.preparation,
            self.units,
            self._stepper,
            self._learned,
            self._memory,
        )
        write(parts, Path(path).expanduser())

    @functools.cached_property
    def _among(self) -> Stepper:
        """The stepper for rows in which some actions are absent."""
        return Stepper(self.learner, self._stepper.problem.replace(masked=True))

    def _features(self, rows: Any, options: dict[str, Any]) -> np.ndarray:
        features, notes = self.preparation.transform(rows, **options)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return features

    def _frame(self, rows: Any, probs: np.ndarray) -> pd.DataFrame:
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(probs, index=index, columns=pd.Index(self.action_names))


def load(path: str | Path, *, plug_ins: Iterable[type] = ()) -> Policy:
    """Open a saved policy, which runs no code of the file's and imports nothing that it names.

    If the learner has parts of your own, pass their classes as `plug_ins`.
    """
    return policy_of(read(Path(path).expanduser(), plug_ins))


def policy_of(parts: Parts) -> Policy:
    return Policy(
        action_names=parts.action_names,
        preparation=parts.preparation,
        units=parts.units,
        _stepper=parts.stepper,
        _learned=parts.learned,
        _memory=parts.memory,
    )


def probabilities_of(policy: Policy, features: np.ndarray, available: Any = None) -> np.ndarray:
    """(n, K), for features that are already prepared."""
    stepper, names = policy._stepper, policy.action_names
    if available is not None:
        stepper, available = policy._among, mask_of(available, len(features), names)
    contexts = shared(features, len(names), available)
    probs = np.asarray(stepper.decide(policy._learned, contexts).probs, float)
    if (wrong := np.isnan(probs).any(1)).any():
        raise InputError(
            f"the policy gives no distribution for row {wrong.argmax()} (counting from 0). Look "
            "for an extreme number in it"
        )
    return probs.clip(0, 1)


def taught(
    policy: Any,
    features: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    chances: np.ndarray,
    on_block: Callable[[int], None] = lambda rows: None,
) -> Any:
    """The policy after these rows, whoever chose their actions."""
    if isinstance(policy.learner, Corral):
        raise InputError("CORRAL must know which of its copies chose each action, and rows do not")
    contexts = shared(features, len(policy.action_names))
    losses = policy.units.to_loss(outcomes).clip(0, 1)  # Only rounding can pass the ends.
    rows = Rows(contexts, actions, losses, chances, np.full(len(actions), -1.0))
    learned, own = policy._stepper.learn(policy._learned, rows, on_block)
    if np.isnan(own).any() or any(np.isnan(leaf).any() for leaf in jax.tree.leaves(learned.state)):
        raise InputError(
            f"{type(policy.learner).__name__} failed on these rows, and has learned none of them. "
            "Look for an extreme number, or for an action that had no probability"
        )
    return dataclasses.replace(policy, _learned=learned)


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
