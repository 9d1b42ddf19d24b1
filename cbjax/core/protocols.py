"""The four kinds of component, and the values that pass between them.

Every method is pure and written for one trial. Mean losses lie in [0, 1], and the round number `t`
is an int32 that counts from 1. A state is any pytree of arrays. `bind` returns a copy with each
open setting filled in from the problem, or raises `InputError` if the pairing makes no sense; all
later calls go to that copy.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core.component import Component
from cbjax.core.contexts import Context
from cbjax.core.errors import InputError
from cbjax.core.fields import Scalar, setting, static
from cbjax.core.problem import Problem

NEVER = 2**31 - 1
"""A round past every horizon."""


class Round(NamedTuple):
    """One round as the environment fixes it. The learner sees the context and one loss."""

    context: Context
    means: Array
    """(K,) expected losses given the past and the context; used only to measure regret."""
    losses: Array
    """(K,) realized losses: in [0, 1], unless the problem declares `sigma`."""


class Decision(NamedTuple):
    """What `Learner.act` returns. The simulator draws the action from `probs`."""

    probs: Array
    """(K,) the distribution over actions."""
    predictions: Array | None = None
    """(K,) predicted losses, if there are any: their error is recorded as `oracle_error`."""
    memo: Any = None
    """Any pytree, handed back in `Feedback.memo`: which policy was drawn, say."""
    diagnostics: Mapping[str, Array] | None = None
    """Named scalars. The simulator records the running sum of each."""


class Feedback(NamedTuple):
    """What `Learner.update` learns from."""

    action: Array
    loss: Array
    probs: Array
    """(K,) the distribution that the action was drawn from."""
    memo: Any = None
    losses: Array | None = None
    """(K,) every action's loss; given only to a learner that declares `full_information`."""


class Bound(Component):
    """A theorem's upper bound on the regret that `Problem.regret_kind` names."""

    value: Scalar = setting(doc="the bound; NaN for numbers outside the theorem's conditions")
    theorem: str = static(doc="the statement in a few words, and whether it is in expectation")

    def __post_init__(self) -> None:
        """NaN is a legitimate value here, so the usual checks do not apply."""


class _Declaring(Component):
    """A component that lists, in `handles`, the conditions that it allows for.

    A class answers for its own code alone, so a subclass that adds any starts with an empty list.
    """

    handles: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        has_mixin = len(cls.__bases__) > 1
        has_method = any(_is_method(name, member) for name, member in vars(cls).items())
        if (has_mixin or has_method) and "handles" not in vars(cls):
            cls.handles = ()
        super().__init_subclass__()


def _is_method(name: str, member: Any) -> bool:
    """Functions, properties and jitted functions all have `__get__`."""
    is_special = name.startswith("__") and name != "__call__"
    return hasattr(member, "__get__") and not is_special


class Environment(Component):
    """A source of contexts and losses. Define `problem` and `draw`; the rest is optional."""

    @property
    def default_horizon(self) -> int | None:
        """The number of rounds to play when none is given: one pass, for a dataset."""
        return None

    def instance(self, key: Array, horizon: Scalar) -> Any:
        """The hidden truth, drawn once per seed."""
        return None

    def problem(self, instance: Any, horizon: Scalar) -> Problem:
        """What the learner may know."""
        raise NotImplementedError

    def draw(self, instance: Any, t: Array, key: Array) -> Round:
        """Round t. It cannot depend on the learner, so all learners share it."""
        raise NotImplementedError

    def redraw(self, instance: Any, key: Array, horizon: Scalar) -> Any:
        """For `Drifting`: the instance with another truth, but the same problem and contexts."""
        raise InputError(
            f"{type(self).__name__} has no hidden truth to draw afresh, so it cannot drift. Use an "
            "environment such as linear, needle or bandit, or define its `redraw`"
        )

    def memory(self, instance: Any) -> Any:
        """An adaptive adversary's initial memory. None declares the environment oblivious."""
        return None

    def react(self, instance: Any, memory: Any, t: Array, round: Round) -> Round:
        """An adaptive adversary's change to the drawn round, made before the learner acts."""
        return round

    def observe(self, instance: Any, memory: Any, round: Round, feedback: Feedback) -> Any:
        """An adaptive adversary's memory after it has seen the learner play."""
        return memory

    def diagnose(self, instance: Any, t: Array, action: Array) -> Mapping[str, Array]:
        """Named scalars about the action played, such as its cost. Their sums are recorded."""
        return {}


class Oracle(_Declaring):
    """An online regression oracle. Define `init`, `predict` and `update`."""

    handles: ClassVar[tuple[str, ...]] = ()
    """With "noise", it takes losses outside [0, 1], and its bound allows for `Problem.sigma`."""

    @property
    def loss_function(self) -> Literal["square", "log"]:
        """The loss that `regret_bound` is about."""
        return "square"

    def bind(self, problem: Problem) -> Self:
        """Fill in open settings from the problem, or refuse it."""
        return self

    def init(self, problem: Problem, key: Array) -> Any:
        """The state before any data."""
        raise NotImplementedError

    def predict(self, state: Any, context: Context) -> Array:
        """Every action's predicted loss, (K,), in [0, 1]."""
        raise NotImplementedError

    def update(
        self, state: Any, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Any:
        """The state after one example, whose loss counts `weight` times."""
        raise NotImplementedError

    def regret_bound(self, problem: Problem, t: Scalar) -> Scalar | None:
        """B: the regret after t unweighted examples, against the class the problem declares.

        None if there is no theorem or no such class; NaN for numbers outside its conditions.
        """
        return None


class Rule(_Declaring):
    """An exploration rule: predicted losses to a distribution. Define `__call__`."""

    needs_candidates: ClassVar[bool] = False
    """Whether `decide` needs the finite class's predictions."""
    handles: ClassVar[tuple[str, ...]] = ()
    """With "masks", `__call__` takes `available` too. Any other rule is wrapped under a mask."""

    def __call__(self, predictions: Array, gamma: Scalar) -> Array:
        """The distribution over actions, (K,)."""
        raise NotImplementedError

    def decide(self, predictions: Array, gamma: Scalar, candidates: Array | None) -> Decision:
        """What learners call. Override it to use the (N, K) candidates or to add diagnostics."""
        return Decision(self(predictions, gamma), predictions)

    def decide_among(
        self, predictions: Array, gamma: Scalar, candidates: Array | None, available: Array
    ) -> Decision:
        """`decide` with a (K,) mask of the available actions, for a rule that handles masks."""
        rule: Any = self
        return Decision(rule(predictions, gamma, available), predictions)

    def bind(self, problem: Problem, error: Scalar | None) -> Self:
        """Fill in open settings, given a bound on the oracle's total squared error, if any."""
        return self

    def dec_bound(self, num_actions: int, gamma: Scalar) -> Scalar | None:
        """A bound on dec_γ of this rule's output, concave in 1/γ; None if there is none."""
        return None

    def tuned_gamma(self, problem: Problem, error: Scalar) -> Scalar:
        """The γ that minimises T·dec_γ + (γ/4)·error; by default, that of inverse gap weighting."""
        return 2 * jnp.sqrt(2 * (problem.num_actions - 1) * problem.horizon / error)


class Learner(_Declaring):
    """A contextual bandit algorithm. Define `init`, `act` and `update`."""

    full_information: ClassVar[bool] = False
    """Whether `Feedback.losses` reveals every action's loss, as for a supervised baseline."""
    handles: ClassVar[tuple[str, ...]] = ()
    """The conditions that its play and its bound allow for: "masks" for `context.available`,
    "noise" for `Problem.sigma`, "drift" for dynamic regret. A subclass with methods of its own does
    not inherit them."""

    def bind(self, problem: Problem) -> Self:
        """Fill in open settings from the problem, or refuse it."""
        return self

    def init(self, problem: Problem, key: Array) -> Any:
        """The state before the first round."""
        raise NotImplementedError

    def act(self, state: Any, t: Array, context: Context, key: Array) -> Decision:
        """The distribution to play in round t."""
        raise NotImplementedError

    def update(self, state: Any, t: Array, context: Context, feedback: Feedback) -> Any:
        """The state after round t."""
        raise NotImplementedError

    def report(self, state: Any) -> Mapping[str, Array]:
        """Named scalars read off the state and recorded at each checkpoint: a support size, say."""
        return {}

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        """The bound on regret after t rounds; None where no theorem applies."""
        return None

    def tail_bound(self, problem: Problem, t: Scalar, delta: Scalar) -> Bound | None:
        """A bound on realized regret that holds with probability 1 − δ; None if there is none.

        Where the problem has no policies, it is about pseudo-regret.
        """
        return None

    def split_update(self) -> "SplitUpdate":
        """`update` as the simulator calls it. Only a learner that works in epochs overrides it."""
        return SplitUpdate(self.update, lambda t: jnp.int32(NEVER), lambda state, t: state)


class SplitUpdate(NamedTuple):
    """A learner's `update`: a light part for every round, then a heavy one for some."""

    gather: Callable[[Any, Array, Context, Feedback], Any]
    epoch_end: Callable[[Array], Array]
    """From a round to the next one, itself included, that has a heavy part."""
    refit_if_due: Callable[[Any, Array], Any]
