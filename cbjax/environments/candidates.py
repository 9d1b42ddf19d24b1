"""A table with one row for each event and candidate. `cbjax.datasets` builds it.

One model scores every candidate, so what describes only the event cancels between them. It is
therefore multiplied by the candidate's name, or with no names by the candidate's own features.

With ℓ the outcome as a loss, R the outcomes' range and w the weight of a cost c,

    loss = (R·ℓ + w·(c − min c))/(R + w·(max c − min c)).
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from cbjax.core import PerAction, Round, Scalar, setting, static
from cbjax.environments.dataset import Rows

MOST_NAMES = 100
"""More names than this get no indicators."""
MOST_PRODUCTS = 256
"""More products than this are left out."""


class Candidates(Rows):
    """Each round is an event, and its candidates are the available actions."""

    offers: Array | np.ndarray = setting(doc="(events, K): each action's row, or −1 if absent")
    losses: Array | np.ndarray = setting(doc="each row's outcome, as a loss in [0, 1]")
    costs: Array | np.ndarray | None = setting(default=None, doc="each row's cost")
    cost_weight: Scalar = setting(default=1.0, low=0, doc="w, in outcomes for each unit of cost")
    outcome_range: Scalar = setting(default=1.0, above=0, doc="R")
    is_stretched: bool = static(
        default=False,
        doc="whether learners see the least of the losses as 0, and the greatest as 1",
    )
    is_named: bool = static(default=False, doc="whether an action is the same one in every event")
    event_columns: tuple[int, ...] = static(
        default=(), doc="the features that an event's candidates share, except the intercept"
    )

    @property
    def default_horizon(self) -> int:
        return len(self.offers)

    @property
    def has_names(self) -> bool:
        """Whether φ has an indicator of each action."""
        return self.is_named and self.offers.shape[1] <= MOST_NAMES

    @property
    def _own_columns(self) -> list[int]:
        return sorted(set(range(self.features.shape[1] - 1)) - set(self.event_columns))

    @property
    def num_products(self) -> int:
        """How many of φ's features are products; 0 if there would be too many."""
        partners = self.offers.shape[1] if self.has_names else len(self._own_columns)
        count = partners * len(self.event_columns)
        return count if count <= MOST_PRODUCTS else 0

    def context(self, features: Array, available: Array) -> PerAction:
        """An event's context, from each action's prepared row (K, d) and the mask.

        An absent action copies one that is there, so a learner that reads no mask never prefers it.
        """
        size = len(available)
        copied = jnp.where(available, jnp.arange(size), available.argmax())
        parts = [rows := features[copied]]
        if self.has_names:
            parts.append((copied[:, None] == jnp.arange(size)).astype(rows.dtype))
        if self.num_products:
            partners = parts[1] if self.has_names else rows[:, np.array(self._own_columns)]
            shared = rows[:, np.array(self.event_columns)]
            parts.append((partners[:, :, None] * shared[:, None]).reshape(size, -1))
        return PerAction(phi=jnp.hstack(parts), num_actions=size, available=available)

    def _loss_span(self) -> Array | None:
        if not self.is_stretched:
            return None
        losses, costs = jnp.asarray(self.losses, float), 0.0
        if self.costs is not None:
            costs = self.cost_weight / self.outcome_range * jnp.ptp(jnp.asarray(self.costs, float))
        return jnp.stack([losses.min(), losses.max() + costs]) / (1 + costs)

    def _round(self, row: Array) -> Round:
        rows = jnp.asarray(self.offers)[row]
        available, rows = rows >= 0, jnp.maximum(rows, 0)
        losses = jnp.asarray(self.losses, float)[rows]
        if self.costs is not None:
            costs, weight = jnp.asarray(self.costs, float), self.cost_weight / self.outcome_range
            charged = losses + weight * (costs[rows] - costs.min())
            losses = jnp.minimum(charged / (1 + weight * (costs.max() - costs.min())), 1)
        context = self.context(jnp.asarray(self.features, float)[rows], available)
        return Round(context, losses, losses)

    def diagnose(self, instance: Array, t: Array, action: Array) -> dict[str, Array]:
        if self.costs is None:
            return {}
        row = jnp.asarray(self.offers)[self._row(instance, t), action]
        cost, loss = (jnp.asarray(values, float)[row] for values in (self.costs, self.losses))
        return {"total_cost": cost, "total_outcome_loss": loss}
