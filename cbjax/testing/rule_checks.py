"""The contract of an exploration rule."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cbjax.core import Rule
from cbjax.core.masks import Mask, only
from cbjax.environments import FiniteClass
from cbjax.rules import among, dec
from cbjax.testing import contract
from cbjax.testing.contract import TOLERANCE, require

_ACTIONS, _FUNCTIONS = 5, 8
_GAMMAS = (0.0, 1.0, 30.0, 1e3, 1e5)
_MASKS = np.array([[1, 1, 1, 1, 1], [1, 0, 1, 1, 0], [0, 0, 0, 1, 0]], bool)


def check_rule(rule: Rule, *, dtype: str = "float32") -> None:
    """Raise `AssertionError`, saying why, unless the rule keeps its contract.

    For γ from 0 to 10⁵, and predictions that include ties, zeros and ones, it gives a
    distribution, treats all actions alike, and stays under its `dec_bound`. If it declares
    masks, the same holds among the available actions, however few.
    """
    with contract.checking(rule, Rule, dtype):
        is_masked = "masks" in rule.handles
        cases = list(itertools.product(_predictions(), _GAMMAS, _MASKS[: 3 if is_masked else 1]))
        predictions, gammas, masks = (
            np.array(column, dtype) for column in zip(*cases, strict=True)
        )
        play = contract.lower(_play, rule, predictions, gammas, masks > 0 if is_masked else None)
        probs, shifted, value, bound = play()

        def describe(index: np.intp) -> str:
            row, gamma, mask = cases[index]
            offer = "" if mask.all() else f", with only actions {np.flatnonzero(mask)} available,"
            return (
                f"for predictions {row.round(4)} and γ = {gamma:g}{offer} it gives {probs[index]}"
            )

        valid = contract.is_distribution(probs)
        require(valid.all(), f"{describe(valid.argmin())}, which is no distribution")
        strays = (probs * (1 - masks)).any(1)
        require(not strays.any(), describe(strays.argmax()))
        alike = np.isclose(shifted, probs, atol=TOLERANCE).all(1)
        require(
            alike.all() or rule.needs_candidates,  # A game over a class may have many solutions.
            f"{describe(alike.argmin())}, but {shifted[alike.argmin()]} with the actions in "
            "another order. Share ties equally: argmin favours the first action",
        )
        if bound is not None:
            above = (gammas > 0) & (value > bound * 1.001 + 1e-6)
            first = above.argmax()
            require(
                not above.any(),
                f"{describe(first)}, whose dec is {value[first]:.4g}, above dec_bound "
                f"{bound[first]:.4g}",
            )


def _predictions() -> list[np.ndarray]:
    generator = np.random.default_rng(0)
    spread, close = generator.random((2, 4, _ACTIONS))
    ties = [0.2, 0.9, 0.2, 0.5, 0.9], [0.5] * _ACTIONS, [0.0] * _ACTIONS, [1.0] * _ACTIONS
    return [*spread, *(0.5 + close / 100), *map(np.array, ties), np.array([1.0, 0, 1, 0.5, 1])]


def _play(rule: Rule, predictions: Array, gammas: Array, masks: Mask) -> Any:
    env = FiniteClass(num_actions=_ACTIONS, num_functions=_FUNCTIONS, num_contexts=1)
    problem = env.problem(env.instance(jax.random.key(0), 1000.0), 1000.0)
    rule = rule.bind(problem, 1.0)
    table = problem.require_functions(rule)(problem.context)

    def decide(row: Array, gamma: Array, mask: Mask, shift: Array) -> Array:
        candidates = jnp.roll(table, shift, 1) if rule.needs_candidates else None
        mask = None if mask is None else jnp.roll(mask, shift)
        probs = among.decide(rule, jnp.roll(row, shift), gamma, candidates, mask).probs
        contract.require_shape(probs, (_ACTIONS,), "the probabilities")
        return jnp.roll(probs, -shift)

    def case(row: Array, gamma: Array, mask: Mask) -> Any:
        probs, shifted = jax.vmap(lambda shift: decide(row, gamma, mask, shift))(jnp.array([0, 3]))
        if mask is not None:  # The form without a mask is another method, and must agree.
            probs = jnp.where(mask.all(), decide(row, gamma, None, jnp.array(0)), probs)
        if rule.needs_candidates:
            best = only(table, mask, jnp.inf).min(1, keepdims=True)
            payoffs = table - best - gamma / 4 * (table - row) ** 2
            value = (payoffs @ probs).max()
        else:
            value = dec(probs, row, gamma, mask)
        return probs, shifted, value, rule.dec_bound(_ACTIONS, gamma)

    return jax.vmap(case)(predictions, gammas, masks)
