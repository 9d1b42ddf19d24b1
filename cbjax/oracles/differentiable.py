"""Oracles that take one step of an optax optimiser per example. They have no regret bound.

The model gives a logit z for each action and predicts σ(z). The step is on the played action's

    square loss    (σ(z) − y)²
    log loss       y·softplus(−z) + (1 − y)·softplus(z),    which is finite for any z.
"""

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import relu, sigmoid, softplus

from cbjax.core import (
    Context,
    Discrete,
    InputError,
    Oracle,
    Problem,
    Scalar,
    Shared,
    setting,
    static,
)
from cbjax.core.errors import unknown
from cbjax.core.fields import Field, Range
from cbjax.core.sampling import normal, one_hot, pick


class Training(NamedTuple):
    """The model's parameters and the optimiser's state."""

    params: Any
    optimizer: Any


class Differentiable(Oracle):
    """The optimiser and the loss. A subclass supplies the model."""

    loss: Literal["square", "log"] = static(default="square", doc="the loss to descend")
    optimizer: str | Callable[..., Any] = static(
        default="adam",
        doc="an optax optimiser's name, or a function from learning_rate and options to one",
    )
    learning_rate: Scalar = setting(default=0.002, above=0, doc="the optimiser's learning rate")
    options: dict[str, Any] | None = setting(
        default=None, doc="its other numbers by keyword, such as b1; sweep one as options.b1"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (self.options or {}).items():
            Field(f"options.{name}", (float, Array), None, "", Range(), False).check(value)
        try:
            inspect.signature(self._factory).bind(learning_rate=0, **self.options or {})
        except TypeError as error:
            raise InputError(f"options do not suit optimizer {self.optimizer!r}: {error}") from None

    def replace_at(self, path: str, value: Any) -> Self:
        name, _, option = path.partition(".")
        if name == "options" and option:
            return self.replace(options=(self.options or {}) | {option: value})
        return super().replace_at(path, value)

    @property
    def loss_function(self) -> Literal["square", "log"]:
        return self.loss

    @property
    def _factory(self) -> Callable[..., Any]:
        if not isinstance(self.optimizer, str):
            return self.optimizer
        if self.optimizer not in _named_optimizers():
            raise unknown("optimizer", self.optimizer, _named_optimizers())
        return _named_optimizers()[self.optimizer]

    def _transformation(self) -> Any:
        return self._factory(learning_rate=self.learning_rate, **self.options or {})

    def _parameters(self, key: Array, context: Context) -> Any:
        raise NotImplementedError

    def _logits(self, params: Any, context: Context) -> Array:
        raise NotImplementedError

    def init(self, problem: Problem, key: Array) -> Training:
        params = self._parameters(key, problem.context)
        shape = jax.eval_shape(self._logits, params, problem.context).shape
        if shape != (problem.num_actions,):
            raise InputError(
                f"the model must give one logit for each of {problem.num_actions} actions, "
                f"but its output has shape {shape}"
            )
        return Training(params, self._transformation().init(params))

    def predict(self, state: Training, context: Context) -> Array:
        return sigmoid(self._logits(state.params, context))

    def update(
        self, state: Training, context: Context, action: Array, loss: Array, weight: Scalar = 1.0
    ) -> Training:
        import optax

        def objective(params: Any) -> Array:
            logit = pick(self._logits(params, context), action)
            if self.loss == "square":
                return weight * (sigmoid(logit) - loss) ** 2
            return weight * (loss * softplus(-logit) + (1 - loss) * softplus(logit))

        value, grad = jax.value_and_grad(objective)(state.params)
        updates, optimizer = optax.with_extra_args_support(self._transformation()).update(
            grad, state.optimizer, state.params, value=value, grad=grad, value_fn=objective
        )
        stepped = Training(optax.apply_updates(state.params, updates), optimizer)
        # Momentum and step counts would move even on a gradient of 0.
        return jax.tree.map(lambda old, new: jnp.where(weight == 0, old, new), state, stepped)


class OptaxOracle(Differentiable):
    """Any differentiable model, trained by any optax optimiser.

    For a sweep file, subclass it in your own module and give the two functions as defaults.
    """

    kind = "optax"
    handles = ("noise",)
    init_fn: Callable[..., Any] = static(doc="(key, an example context) to the parameters")
    apply_fn: Callable[..., Any] = static(doc="(parameters, context) to every action's logit, (K,)")

    def _parameters(self, key: Array, context: Context) -> Any:
        return self.init_fn(key, context)

    def _logits(self, params: Any, context: Context) -> Array:
        return self.apply_fn(params, context)


@functools.cache
def _named_optimizers() -> dict[str, Callable[..., Any]]:
    """The functions of optax that make an optimiser from a learning rate."""
    import optax

    functions = inspect.getmembers(optax, inspect.isfunction)
    return {
        name: function
        for name, function in functions
        if function.__module__ == optax.sgd.__module__
        and "learning_rate" in inspect.signature(function).parameters
    }


class MLP(Differentiable):
    """A ReLU network, trained by an optax optimiser.

    It has one output per action for shared features or a context's id, and one output in all for
    per-action features. The last layer starts at 0, so that every action is first predicted ½.
    """

    kind = "mlp"
    handles = ("noise",)
    width: int = static(default=64, low=1, high=4096, doc="the units in each hidden layer")
    depth: int = static(default=1, low=1, high=16, doc="the number of hidden layers")

    def _parameters(self, key: Array, context: Context) -> list[tuple[Array, Array]]:
        inputs = _inputs(context)
        sizes = [inputs.shape[-1]] + [self.width] * self.depth
        layers = [
            (normal(layer_key, shape) * (2 / shape[0]) ** 0.5, jnp.zeros(self.width))
            for layer_key, shape in zip(
                jax.random.split(key, self.depth), itertools.pairwise(sizes), strict=True
            )
        ]
        outputs = context.num_actions if inputs.ndim == 1 else 1
        return [*layers, (jnp.zeros((self.width, outputs)), jnp.zeros(outputs))]

    def _logits(self, params: Any, context: Context) -> Array:
        *hidden, (last_weights, last_biases) = params
        values = _inputs(context)
        for weights, biases in hidden:
            values = relu(values @ weights + biases)
        return (values @ last_weights + last_biases).ravel()


def _inputs(context: Context) -> Array:
    if isinstance(context, Discrete):
        return one_hot(context.id, context.num_contexts)
    return context.x if isinstance(context, Shared) else context.features()
