"""Rows of real data as rounds. `cbjax.datasets` builds these from files, arrays and frames."""

from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cbjax.core import Environment, InputError, Problem, Round, Scalar, Shared, setting, static
from cbjax.core.component import is_concrete
from cbjax.core.sampling import one_hot
from cbjax.environments.arrays import require_within, store_array

Order = Literal["shuffled", "file"]


class Rows(Environment):
    """Each pass visits every row once, as given or in an order drawn from the seed and pass."""

    features: Array | np.ndarray = setting(doc="one row per round, (n, d), used as given")
    order: Order = static(default="shuffled", doc="play the rows shuffled, or always as given")

    def __post_init__(self) -> None:
        store_array(self, "features", ("rows", "columns"))
        super().__post_init__()
        if is_concrete(self.features) and not np.isfinite(self.features).all():
            row, column = np.argwhere(~np.isfinite(self.features))[0]
            raise InputError(f"features[{row}, {column}] is not finite")

    @property
    def default_horizon(self) -> int:
        return len(self.features)

    def _round(self, row: Array) -> Round:
        raise NotImplementedError

    def _loss_span(self) -> Array | None:
        return None

    def instance(self, key: Array, horizon: Scalar) -> Array:
        if self.order == "file":
            return jnp.arange(self.default_horizon, dtype=jnp.int32)
        ranks = jax.random.bits(key, (self.default_horizon,), jnp.uint32)
        return jnp.argsort(ranks).astype(jnp.int32)

    def problem(self, instance: Array, horizon: Scalar) -> Problem:
        context = self._round(jnp.int32(0)).context
        return Problem(
            horizon=horizon,
            context=context,
            iid=self.order == "shuffled",
            loss_span=self._loss_span(),
        )

    def draw(self, instance: Array, t: Array, key: Array) -> Round:
        return self._round(self._row(instance, t))

    def _row(self, instance: Array, t: Array) -> Array:
        passes, position = jnp.divmod(t - 1, len(instance))
        if self.order == "file":
            return position
        # A later pass shifts the order and shuffles it again, which needs no second sort.
        row = instance[position]
        shifted = (row + passes % len(instance)) % len(instance)
        return jnp.where(passes == 0, row, instance[shifted])


class Dataset(Rows):
    """Classification as a bandit: the action is a class, and the loss is 0 if it is right."""

    labels: Array | np.ndarray = setting(doc="each row's class, (n,) integers from 0 to K − 1")
    num_actions: int = static(low=1, doc="K, the number of classes")

    def __post_init__(self) -> None:
        labels = store_array(self, "labels", ("rows",))
        super().__post_init__()
        if len(labels) != len(self.features) or labels.dtype.kind not in "iu":
            raise InputError(f"labels must be {len(self.features)} integers, one for each row")
        require_within("labels", labels, self.num_actions - 1)

    def _round(self, row: Array) -> Round:
        context = Shared(x=jnp.asarray(self.features, float)[row], num_actions=self.num_actions)
        losses = 1 - one_hot(jnp.asarray(self.labels)[row], self.num_actions)
        return Round(context, losses, losses)


class LossTable(Rows):
    """Rows that come with every action's loss."""

    losses: Array | np.ndarray = setting(doc="each row's losses, (n, K), in [0, 1]")
    is_stretched: bool = static(
        default=False,
        doc="whether learners see the least of the losses as 0, and the greatest as 1",
    )

    def __post_init__(self) -> None:
        losses = store_array(self, "losses", ("rows", "actions"))
        super().__post_init__()
        if len(losses) != len(self.features):
            raise InputError(
                f"losses has {len(losses)} rows, but features has {len(self.features)}"
            )
        require_within("losses", losses, 1)

    def _loss_span(self) -> Array | None:
        losses = jnp.asarray(self.losses, float)
        return jnp.stack([losses.min(), losses.max()]) if self.is_stretched else None

    def _round(self, row: Array) -> Round:
        losses = jnp.asarray(self.losses, float)[row]
        context = Shared(x=jnp.asarray(self.features, float)[row], num_actions=len(losses))
        return Round(context, losses, losses)
