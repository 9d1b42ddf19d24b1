"""What a policy π would have earned, from rows (x, a, r) that a logger drew with propensity p.

With the weight w = π(a|x)/p, a model q of the reward, and q(x, π) = Σ_b π(b|x)·q(x, b):

    ips      mean(w·r)
    snips    Σ w·r / Σ w
    dm       mean(q(x, π))
    dr       mean(q(x, π) + w·(r − q(x, a)))

Each is a mean of one term a row, and its interval is the normal one. For `snips` those are the
terms of the delta method, V + w·(r − V)/mean(w). The effective rows are (Σ w)²/Σ w².

NumPy arrays are computed in float64. JAX arrays may be traced, and are then not checked.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from cbjax.core import InputError
from cbjax.core.component import is_concrete

Z = 1.959963984540054
"""How many standard errors a 95% normal interval reaches."""


class Estimate(NamedTuple):
    """A policy's mean reward a row, with its 95% interval."""

    value: Any
    low: Any
    high: Any
    effective_rows: Any
    """How many rows of equal weight would tell as much."""


def ips(
    probs: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    *,
    clip: float | None = None,
) -> Estimate:
    """Inverse propensity scoring: unbiased, if the logger may take whatever the policy does.

    Args:
        probs: The policy's probabilities, (n, K), or (K,) if they are the same in every row.
        actions: The logged actions, (n,) integers from 0 to K − 1.
        rewards: The logged rewards, (n,).
        propensities: The probability that each logged action had, (n,).
        clip: The largest weight. Clipping adds a bias, which the interval does not cover.
    """
    probs, actions, rewards, propensities = _arrays(probs, actions, rewards, propensities)
    weights = _weights(probs, actions, propensities, clip)
    return _mean(ips_terms(weights, rewards), effective_rows(weights))


def snips(
    probs: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    *,
    clip: float | None = None,
) -> Estimate:
    """`ips` divided by the mean weight, which keeps it among the rewards; NaN if that is 0."""
    probs, actions, rewards, propensities = _arrays(probs, actions, rewards, propensities)
    weights = _weights(probs, actions, propensities, clip)
    return _mean(snips_terms(weights, rewards), effective_rows(weights))


def dm(probs: ArrayLike, predictions: ArrayLike) -> Estimate:
    """The direct method, from predicted rewards (n, K). Its interval ignores their errors."""
    probs, predictions = _arrays(probs, predictions)
    terms = _expected(probs, predictions)
    return _mean(terms, float(len(terms)))


def dr(
    probs: ArrayLike,
    actions: ArrayLike,
    rewards: ArrayLike,
    propensities: ArrayLike,
    predictions: ArrayLike,
    *,
    clip: float | None = None,
) -> Estimate:
    """Doubly robust: `dm`, corrected by `ips` of its errors. `cross_fit` gives the predictions."""
    probs, actions, rewards, propensities, predictions = _arrays(
        probs, actions, rewards, propensities, predictions
    )
    weights, expected = _weights(probs, actions, propensities, clip), _expected(probs, predictions)
    _require(len(predictions) == len(actions), "predictions must have a row for each action logged")
    errors = rewards - _logged(predictions, actions)
    return _mean(expected + ips_terms(weights, errors), effective_rows(weights))


def ips_terms(weights: Any, values: Any) -> Any:
    return weights * values


def snips_terms(weights: Any, values: Any) -> Any:
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = (weights * values).sum() / weights.sum()
        return mean + weights * (values - mean) / weights.mean()


def effective_rows(weights: Any) -> Any:
    """(Σ w)²/Σ w², or 0 if every weight is."""
    squares = (weights**2).sum()
    return weights.sum() ** 2 / (squares + (squares == 0))


def _mean(terms: Any, effective: Any) -> Estimate:
    value, reach = terms.mean(), Z * terms.std(ddof=1) / len(terms) ** 0.5
    return Estimate(value, value - reach, value + reach, effective)


def _logged(table: Any, actions: Any) -> Any:
    """Each row's entry for its logged action."""
    return table[actions] if table.ndim == 1 else table[np.arange(len(actions)), actions]


def _weights(probs: Any, actions: Any, propensities: Any, clip: float | None) -> Any:
    _require(probs.ndim == 1 or len(probs) == len(actions), "probs must have shape (n, K) or (K,)")
    last = probs.shape[-1] - 1
    is_within = not is_concrete(actions) or (actions.min() >= 0 and actions.max() <= last)
    _require(actions.dtype.kind in "iu" and is_within, f"actions must be integers from 0 to {last}")
    if is_concrete(propensities) and not (valid := (propensities > 0) & (propensities <= 1)).all():
        row = int(valid.argmin())
        raise InputError(f"propensities[{row}] is {propensities[row]}, which is outside (0, 1]")
    _require(clip is None or not is_concrete(clip) or clip > 0, f"clip must be above 0: {clip}")
    weights = _logged(probs, actions) / propensities
    return weights if clip is None else weights.clip(max=clip)


def _expected(probs: Any, predictions: Any) -> Any:
    fits = predictions.ndim == 2 and probs.shape in (predictions.shape, predictions.shape[1:])
    _require(fits, f"predictions of shape {predictions.shape} do not fit probs of {probs.shape}")
    return (probs * predictions).sum(1)


def _arrays(probs: ArrayLike, *others: ArrayLike) -> list[Any]:
    """All as JAX's if any is, and otherwise as NumPy's. Those of one axis must be equally long."""
    is_jax = any(isinstance(array, jax.Array) for array in (probs, *others))
    convert: Any = jnp.asarray if is_jax else np.asarray
    arrays: list[Any] = [convert(probs, dtype=float), *map(convert, others)]
    arrays = [each.astype(float, copy=False) if each.dtype.kind == "f" else each for each in arrays]
    if len(others) > 1:
        shapes = {array.shape for array in arrays[1:4]}
        is_valid = len(shapes) == 1 and arrays[1].ndim == 1 and len(arrays[1]) > 1
        _require(is_valid, "actions, rewards and propensities must each have shape (n,), n ≥ 2")
    _require(arrays[0].ndim in (1, 2), "probs must have shape (n, K) or (K,)")
    if is_concrete(arrays[0]):
        is_valid = arrays[0].min() >= -1e-6 and abs(arrays[0].sum(-1) - 1).max() < 1e-3
        _require(is_valid, "each row of probs must be a distribution over the actions")
    return arrays


def _require(holds: Any, message: str) -> None:
    if not holds:
        raise InputError(message)
