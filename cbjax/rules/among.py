"""Any rule, among the actions that are available."""

import jax.numpy as jnp
from jax import Array

from cbjax.core import Decision, Rule, Scalar
from cbjax.core.masks import Mask, restricted


def decide(
    rule: Rule, predictions: Array, gamma: Scalar, candidates: Array | None, available: Mask
) -> Decision:
    """The rule's decision. One that knows no masks sees each absent action as the worst one."""
    if available is None:
        return rule.decide(predictions, gamma, candidates)
    if "masks" in rule.handles:
        return rule.decide_among(predictions, gamma, candidates, available)
    candidates = None if candidates is None else as_worst(candidates, available)
    decision = rule.decide(as_worst(predictions, available), gamma, candidates)
    return decision._replace(probs=restricted(decision.probs, available))


def as_worst(losses: Array, available: Array, margin: Scalar = 0) -> Array:
    """Along the last axis, each absent action's entry is the largest available one's + margin."""
    worst = jnp.where(available, losses, -jnp.inf).max(-1, keepdims=True)
    return jnp.where(available, losses, worst + margin)
