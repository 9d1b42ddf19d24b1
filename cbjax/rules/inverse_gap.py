"""Inverse gap weighting (Abe and Long 1999; Foster and Rakhlin 2020).

p(a) = 1/(K + γ·gap(a)) for every action but the best, which takes the rest. In every rule, K
counts the available actions, and an absent one has probability 0.

Reweighted (Foster and Krishnamurthy 2021), it is p(a) = w/(K·w + γ·gap(a)), with

    loss form      w = min ŷ, the best predicted loss
    reward form    w = 1 − min ŷ, the best predicted reward
"""

from typing import Literal

import jax.numpy as jnp
from jax import Array

from cbjax.core import Rule, Scalar, static
from cbjax.core.errors import unknown
from cbjax.core.gradients import jumps
from cbjax.core.masks import Mask, count, least, only
from cbjax.rules.certificate import gaps_of, one_round

Form = Literal["loss", "reward"]


def igw(predictions: Array, gamma: Scalar, available: Mask = None) -> Array:
    """The IGW distribution for predicted losses (K,). Tied best actions share the rest."""
    gaps = gaps_of(predictions, available)
    probs = 1 / (count(len(gaps), available) + gamma * gaps)
    return give_rest_to_best(only(probs, available), gaps)


def give_rest_to_best(probs: Array, gaps: Array) -> Array:
    """Complete a distribution: what `probs` leaves over goes equally to the actions of gap 0."""
    best = jumps(gaps, "the best action takes the rest of the probability") == 0
    return probs + best * ((1 - probs.sum()) / best.sum(dtype=probs.dtype))


class IGW(Rule):
    """Inverse gap weighting, the rule of SquareCB: dec_γ ≤ 2(K − 1)/γ."""

    kind = "igw"
    handles = ("masks",)

    def __call__(self, predictions: Array, gamma: Scalar, available: Mask = None) -> Array:
        return igw(predictions, gamma, available)

    def dec_bound(self, num_actions: int, gamma: Scalar) -> Scalar:
        return 2 * (num_actions - 1) / gamma


def reweighted_igw(
    predictions: Array, gamma: Scalar, available: Mask = None, *, form: Form = "loss"
) -> Array:
    """The reweighted distribution for predicted losses (K,) in [0, 1], in either form.

    With w = 0, an action with γ·gap > 0 is never played; 0/0 counts as 1/K, like any other tie.
    """
    if form not in ("loss", "reward"):
        raise unknown("form", form, ("loss", "reward"))
    predictions = one_round(predictions)
    best = least(predictions, available)
    gaps = only(predictions - best, available, 1)
    weight = best if form == "loss" else 1 - best
    weights = jnp.where(gamma * gaps == 0, 1, weight)  # There w cancels, even if it is 0.
    probs = weights / (count(len(gaps), available) * weights + gamma * gaps)
    return give_rest_to_best(only(probs, available), gaps)


class ReweightedIGW(Rule):
    """Reweighted inverse gap weighting, the rule of FastCB."""

    kind = "reweighted_igw"
    handles = ("masks",)
    form: Form = static(default="loss", doc="explore less when losses, or rewards, are small")

    def __call__(self, predictions: Array, gamma: Scalar, available: Mask = None) -> Array:
        return reweighted_igw(predictions, gamma, available, form=self.form)
