"""FALCON and FALCON+ (Simchi-Levi and Xu 2021): IGW on a model that is refitted between epochs.

Epoch m is rounds τ_{m−1} + 1 to τ_m. It plays IGW(f̂, γ_m), and γ_1 = 0. With C = ln N or d:

    FALCON     fits on all rounds so far     γ_m = (1/30)·√(K·τ_{m−1}/(C + ln(τ_{m−1}/δ)))
    FALCON+    fits on the last epoch        γ_m = ½√(K/E(τ_{m−1} − τ_{m−2}, δ/2m²))

    doubling   τ_m = 2^m                     loglog   τ_m = ⌊2T^(1 − 2^−m)⌋

E(n, δ) is the oracle's error bound, or (C + ln(1/δ))/n if it has none. While every γ_m is at most
½√(K/E), each policy's true and predicted regrets are within twice each other plus 5.15K/γ_m, by
induction on m. A round of epoch m then costs at most 7.15K/γ_m.
"""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Bound,
    Context,
    Decision,
    Feedback,
    Problem,
    Scalar,
    derived,
    setting,
    static,
)
from cbjax.core.epochs import DOUBLING_ENDS, InEpochs, first_end
from cbjax.core.masks import unmasked
from cbjax.core.protocols import NEVER
from cbjax.oracles.offline import FiniteERM, LeastSquares, OfflineOracle
from cbjax.rules import igw

if TYPE_CHECKING:
    AutoOfflineOracle = Any
else:
    AutoOfflineOracle = OfflineOracle | None

Schedule = Literal["doubling", "loglog"]


def epoch_ends(schedule: Schedule, horizon: Scalar) -> Array:
    """The rounds τ_1, τ_2, … after which to fit, as int32; then a round that never comes."""
    if schedule == "doubling":
        ends = jnp.asarray(DOUBLING_ENDS)
    else:
        powers = [jnp.sqrt(jnp.asarray(horizon, float))]
        for _ in range(3):  # τ_5 ≥ T up to T = 2³².
            powers.append(jnp.sqrt(horizon * powers[-1]))
        ends = jnp.minimum(2 * jnp.stack(powers), horizon).astype(jnp.int32)
    return jnp.where(ends < jnp.asarray(horizon).astype(jnp.int32), ends, NEVER)


class EpochState(NamedTuple):
    """The data for the next fit, and what this epoch plays."""

    data: Any
    model: Any
    gamma: Array
    calls: Array


class _Falcon(InEpochs):
    _forgets: ClassVar[bool]
    """Whether each fit sees only the last epoch."""

    oracle: AutoOfflineOracle = setting(
        default=None, doc="by default erm over a finite class, and otherwise least_squares"
    )
    schedule: Schedule = static(default="doubling", doc="about log₂ T fits, or log₂ log₂ T")
    gamma_multiplier: Scalar = setting(default=1.0, low=0, doc="a factor on each epoch's γ")
    delta: Scalar = setting(default=0.05, above=0, high=0.5, doc="δ, the chance the bound fails")
    no_data: Any = derived()
    ends: Array = derived()
    gammas: Array = derived()
    """γ_2, γ_3, …: each is for the epoch that follows the same entry of `ends`."""

    def _theorem_gammas(self, problem: Problem) -> Array:
        raise NotImplementedError

    def bind(self, problem: Problem) -> Self:
        default = LeastSquares() if problem.functions is None else FiniteERM()
        oracle = (default if self.oracle is None else self.oracle).bind(problem)
        ends = epoch_ends(self.schedule, problem.horizon)
        bound = self.replace(oracle=oracle, no_data=oracle.init(problem), ends=ends)
        return bound.replace(gammas=self.gamma_multiplier * bound._theorem_gammas(problem))

    def init(self, problem: Problem, key: Array) -> EpochState:
        model = jax.tree.map(jnp.zeros_like, jax.eval_shape(self.oracle.fit, self.no_data))
        return EpochState(self.no_data, model, jnp.zeros(()), jnp.int32(0))

    def act(self, state: EpochState, t: Array, context: Context, key: Array) -> Decision:
        predictions = self.oracle.predict(state.model, unmasked(context))
        return Decision(igw(predictions, state.gamma, context.available), predictions)

    def gather(
        self, state: EpochState, t: Array, context: Context, feedback: Feedback
    ) -> EpochState:
        data = self.oracle.add(state.data, unmasked(context), feedback.action, feedback.loss)
        return state._replace(data=data)

    def epoch_end(self, t: Array) -> Array:
        return first_end(self.ends, t)

    def refit(self, state: EpochState, t: Array) -> EpochState:
        data = self.no_data if self._forgets else state.data
        gamma = self.gammas[(self.ends < t).sum()]
        return EpochState(data, self.oracle.fit(state.data), gamma, state.calls + 1)

    def report(self, state: EpochState) -> dict[str, Array]:
        return {"oracle_calls": state.calls}

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        errors = self.oracle.error_bound(problem, *self._samples_and_deltas())
        if errors is None or not (problem.realizable and problem.iid):
            return None
        is_safe = self.gammas <= _safe_gammas(problem, errors) * (1 + 1e-6)
        applies = (is_safe | (self.ends >= t)).all() & (problem.epsilon == 0)
        starts = jnp.minimum(self.ends, t)
        costs = jnp.minimum(7.15 * problem.num_actions / self.gammas, 1)
        # The last term is Hoeffding's allowance for the draw of the contexts.
        value = starts[0] + (jnp.diff(starts, append=t) * costs).sum()
        value += jnp.sqrt(t * jnp.log(2 / self.delta) / 2)
        return Bound(
            value=jnp.where(applies, value, jnp.nan),
            theorem="FALCON: Σ min(1, 7.15K/γ) + √(t ln(2/δ)/2), with probability 1 − δ",
        )

    def _samples_and_deltas(self) -> tuple[Array, Array]:
        """For each fit, how many examples it sees, and its share δ/2m² of the chance to fail."""
        samples = jnp.diff(self.ends, prepend=jnp.int32(0)) if self._forgets else self.ends
        epochs = jnp.arange(len(self.ends), dtype=float) + 2
        return samples.astype(float), self.delta / (2 * epochs**2)


def _safe_gammas(problem: Problem, errors: Scalar) -> Array:
    return jnp.sqrt(problem.num_actions / errors) / 2


class Falcon(_Falcon):
    """Inverse gap weighting on an offline fit to all earlier epochs, for i.i.d. contexts."""

    kind = "falcon"
    handles = ("masks",)
    _forgets = False

    def _theorem_gammas(self, problem: Problem) -> Array:
        rounds = self.ends.astype(float)
        log_term = self.oracle.complexity(problem) + jnp.log(rounds / self.delta)
        return jnp.sqrt(problem.num_actions * rounds / log_term) / 30


class FalconPlus(_Falcon):
    """Inverse gap weighting on an offline fit to the last epoch alone, for i.i.d. contexts."""

    kind = "falcon_plus"
    handles = ("masks",)
    _forgets = True

    def _theorem_gammas(self, problem: Problem) -> Array:
        samples, deltas = self._samples_and_deltas()
        errors = self.oracle.error_bound(problem, samples, deltas)
        if errors is None:
            errors = (self.oracle.complexity(problem) - jnp.log(deltas)) / samples
        return _safe_gammas(problem, errors)
