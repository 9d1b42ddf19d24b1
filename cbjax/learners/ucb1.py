"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002), for losses.

Play each arm once, and then argmin_a mean(a) − c·√(2 ln t/n(a)). For c ≥ 1, an arm of gap Δ is
played at most 8c² ln T/Δ² + 1 + π²/3 times in expectation. So whatever the gaps,

    E Reg ≤ c·√(8(K − 1)T ln T) + (1 + π²/3)(K − 1).

That is for losses in [0, 1], which are ½-sub-Gaussian. Under noise of scale σ, c is times 2σ.
"""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from cbjax.core import (
    Auto,
    Bound,
    Context,
    Decision,
    Feedback,
    KahanSum,
    Learner,
    Problem,
    Scalar,
    derived,
    setting,
)
from cbjax.core.masks import only
from cbjax.learners.policy_bounds import has_one_context
from cbjax.rules import greedy


class Arms(NamedTuple):
    """What each arm has shown so far."""

    plays: Array
    losses: KahanSum


class UCB1(Learner):
    """Optimism over i.i.d. arms. It ignores the context."""

    kind = "ucb1"
    handles = ("masks", "noise")
    bonus_multiplier: Scalar = setting(default=1.0, low=0, doc="c, a factor on the bonus")
    sigma: Auto = derived()

    @property
    def _scale(self) -> Scalar:
        c = self.bonus_multiplier
        return c if self.sigma is None else 2 * self.sigma * c

    def bind(self, problem: Problem) -> Self:
        return self.replace(sigma=problem.sigma)

    def init(self, problem: Problem, key: Array) -> Arms:
        return Arms(jnp.zeros(problem.num_actions, jnp.int32), KahanSum.zeros(problem.num_actions))

    def act(self, state: Arms, t: Array, context: Context, key: Array) -> Decision:
        plays = jnp.maximum(state.plays, 1).astype(float)
        bonus = self._scale * jnp.sqrt(2 * jnp.log(jnp.asarray(t, float)) / plays)
        # Untried arms go first, by their count of 0: a score of −∞ would have a gap of NaN.
        all_tried = only(state.plays, context.available, 1).all()
        scores = jnp.where(all_tried, state.losses.value / plays - bonus, state.plays)
        return Decision(greedy(scores, context.available))

    def update(self, state: Arms, t: Array, context: Context, feedback: Feedback) -> Arms:
        played = jnp.arange(context.num_actions) == feedback.action
        return Arms(state.plays + played, state.losses.add(played * feedback.loss))

    def bound(self, problem: Problem, t: Scalar) -> Bound | None:
        if not (problem.iid and has_one_context(problem)) or problem.masked:
            return None
        c, others = self._scale, problem.num_actions - 1
        value = c * jnp.sqrt(8 * others * t * jnp.log(t)) + (1 + math.pi**2 / 3) * others
        factor = "c" if self.sigma is None else "2σc"
        theorem = f"UCB1: {factor}√(8(K − 1)t ln t) + (1 + π²/3)(K − 1), in expectation"
        return Bound(value=jnp.where(self.bonus_multiplier >= 1, value, jnp.nan), theorem=theorem)
