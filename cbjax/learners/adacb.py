"""AdaCB (Foster, Rakhlin, Simchi-Levi and Xu 2020), with an online oracle in place of epochs.

Each round plays IGW on the K_t actions that are greedy for some regressor still plausible:

    finite class    squared error within β = ½·ln(N/δ) of the least
    linear class    within LinUCB's ellipsoid: an action's lower limit is below every upper one

    γ_t = γ·√n_t,    n_t = Σ_{s ≤ t} (K_s − 1)/(K − 1),    the rounds of disagreement so far

The truth stays plausible with probability 1 − δ, so E Reg ≤ (4(K − 1)/γ + γB/4)·√T + δT. A round
with K_t = 1 then costs nothing, which on a large gap is soon every round.
"""

import math
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    Feedback,
    InputError,
    KahanSum,
    Learner,
    Problem,
    Scalar,
    derived,
    setting,
)
from cbjax.core.compiler import once
from cbjax.core.gradients import jumps
from cbjax.core.masks import Mask, least, only, unmasked
from cbjax.learners.linear import LinUCB
from cbjax.learners.reduction import (
    PRACTICAL_GAMMA,
    AutoOracle,
    bind_oracle,
    promised_regret,
    regret_to_tune_by,
    tunable,
)
from cbjax.oracles.aggregating import Hedge, Vovk
from cbjax.oracles.ridge import Ridge
from cbjax.rules.inverse_gap import give_rest_to_best

_RULED_OUT = "its confidence set rules actions out"


class AdaState(NamedTuple):
    """The oracle's state (for a linear class, inside LinUCB's), and n_t."""

    fit: Any
    disagreement: KahanSum


class AdaCB(Learner):
    """Inverse gap weighting on the actions that a confidence set has not ruled out.

    It records `disagreement`, the rounds in which several actions were left, weighted by how many.
    """

    kind = "adacb"
    handles = ("masks", "noise")
    oracle: AutoOracle = setting(
        default=None, doc="vovk, hedge, ridge or vaw; by default chosen from the problem"
    )
    gamma: Auto = setting(
        default=None, low=0, doc="γ in γ·√n; by default 4√((K − 1)/B), or 100 with no theorem"
    )
    gamma_multiplier: Scalar = setting(default=1.0, low=0, doc="a factor on γ")
    beta_multiplier: Scalar = setting(
        default=1.0, low=0, doc="a factor on β, the confidence set's size; the bound needs ≥ 1"
    )
    delta: Auto = setting(
        default=None, above=0, below=1, doc="δ, the chance of losing the truth; by default 1/T"
    )
    ellipsoid: LinUCB | None = derived()

    def bind(self, problem: Problem) -> Self:
        oracle = bind_oracle(self.oracle, problem)
        if not isinstance(oracle, Vovk | Hedge | Ridge):
            raise InputError(
                f"AdaCB needs a confidence set, and {type(oracle).__name__} has none. "
                "Use the oracle vovk, hedge, ridge or vaw"
            )
        delta = 1 / jnp.maximum(problem.horizon, 2) if self.delta is None else self.delta
        gamma, regret = self.gamma, regret_to_tune_by(oracle, problem)
        if gamma is None and regret is not None:
            tuned = 4 * jnp.sqrt((problem.num_actions - 1) / tunable(regret, problem))
            gamma = jnp.nan_to_num(tuned, nan=PRACTICAL_GAMMA)
        ellipsoid = None
        if isinstance(oracle, Ridge):
            ellipsoid = LinUCB(
                regularizer=oracle.regularizer,
                forgetting=oracle.forgetting,
                beta_multiplier=self.beta_multiplier,
                delta=delta,
            ).bind(problem)
        gamma = PRACTICAL_GAMMA if gamma is None else gamma
        return self.replace(oracle=oracle, gamma=gamma, delta=delta, ellipsoid=ellipsoid)

    def init(self, problem: Problem, key: Array) -> AdaState:
        return AdaState((self.ellipsoid or self.oracle).init(problem, key), KahanSum.zeros())

    def act(self, state: AdaState, t: Array, context: Context, key: Array) -> Decision:
        predictions, plausible = self._survey(state.fit, unmasked(context), context.available)
        predictions = once(predictions)
        count = plausible.sum(dtype=float)
        share = (count - 1) / max(context.num_actions - 1, 1)
        gamma = self.gamma_multiplier * self.gamma * jnp.sqrt(state.disagreement.add(share).value)
        best = jnp.where(plausible, predictions, jnp.inf).min()
        gaps = jnp.where(plausible, predictions - best, 1)
        probs = give_rest_to_best(jnp.where(plausible, 1 / (count + gamma * gaps), 0), gaps)
        return Decision(probs, predictions, memo=share)

    def _survey(self, fit: Any, context: Context, available: Mask) -> tuple[Array, Array]:
        """The predictions, and a mask of the actions left. A NaN rules nothing out."""
        if self.ellipsoid is None:
            values = once(self.oracle.functions(context))
            beta = self.beta_multiplier * (math.log(len(values)) - jnp.log(self.delta)) / 2
            refuted = fit.above_minimum()[:, None] > jumps(beta, _RULED_OUT)
            beaten = values > only(values, available, jnp.inf).min(-1, keepdims=True)
            predictions = self.oracle.predict(fit, context)
            return predictions, only(~(refuted | beaten).all(0), available, False)
        scores = fit.ridge.scores(context)
        widths = self.ellipsoid.confidence_radius(fit.log_det.value) * fit.ridge.widths(context)
        lower, upper = jumps(once(jnp.stack([scores - widths, scores + widths])), _RULED_OUT)
        predictions = self.oracle.predict(fit.ridge, context)
        return predictions, only(~(lower > least(upper, available)), available, False)

    def update(self, state: AdaState, t: Array, context: Context, feedback: Feedback) -> AdaState:
        if self.ellipsoid is None:
            fit = self.oracle.update(state.fit, unmasked(context), feedback.action, feedback.loss)
        else:
            fit = self.ellipsoid.update(state.fit, t, context, feedback)
        return AdaState(fit, state.disagreement.add(feedback.memo))

    def report(self, state: AdaState) -> dict[str, Array]:
        return {"disagreement": state.disagreement.value}

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        regret = promised_regret(self.oracle, problem, t)
        if regret is None:
            return None
        gamma = jnp.asarray(self.gamma_multiplier * self.gamma)
        value = (4 * (problem.num_actions - 1) / gamma + gamma * regret / 4) * jnp.sqrt(t)
        applies = (problem.epsilon == 0) & (self.beta_multiplier >= 1) & (gamma > 0)
        return Bound(
            value=jnp.where(applies, value + self.delta * t, jnp.nan),
            theorem="AdaCB: (4(K − 1)/γ + γB/4)√t + δt, in expectation",
        )
