"""The contract of an environment: its rounds are what its `Problem` says they are."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cbjax.core import Context, Discrete, Environment, Feedback, Problem, Round, sample
from cbjax.core.masks import only, restricted, unmasked
from cbjax.core.sampling import uniform
from cbjax.testing import contract
from cbjax.testing.contract import TOLERANCE, require
from cbjax.testing.least_norm import least_norm

_SURPRISE = 20.0  # A correct environment fails each statistical test with chance about e⁻²⁰.
_MAX_COLUMNS = 64  # Of the features, in the test that they say nothing about the noise.


class _Sample(NamedTuple):
    """What was drawn; every array but the problem's has a leading axis of rounds."""

    problem: Problem
    rounds: Round
    features: Any
    blocks: Any
    function_errors: Any
    """(N,) each regressor's largest error, if there is a class."""
    function_range: Any
    policy_range: Any


def check_environment(
    env: Environment, *, horizon: int | None = None, dtype: str = "float32"
) -> None:
    """Raise `AssertionError`, saying why, unless the environment keeps its contract.

    Its losses lie in [0, 1], or have noise of at most `sigma`, and average to its means, whatever
    the context. Each promise of its `Problem` holds: the layout, ‖φ‖ ≤ 1, a member of each class
    within ε, the optimal loss and reward, `iid` and `masked`. An adaptive adversary faces a learner
    that plays at random.

    Args:
        env: The environment.
        horizon: How many rounds; by default 4,000.
        dtype: "float32" or "float64".
    """
    with contract.checking(env, Environment, dtype):
        horizon = contract.rounds_to_check(env, horizon, 4000)
        drawn = contract.lower(functools.partial(_play, horizon=horizon), env)()
        contract.require_unit_range(drawn.rounds.means, "means")
        _require_noise_as_declared(drawn)
        _require_valid_contexts(drawn)
        _require_valid_classes(drawn)
        _require_unbiased(drawn)
        _require_levels(drawn)
        if drawn.problem.realizable:
            _require_realizable(drawn)


def _play(env: Environment, horizon: int) -> _Sample:
    instance_key, round_key, player_key = jax.random.split(jax.random.key(0), 3)
    instance = env.instance(instance_key, jnp.asarray(horizon, float))
    problem = env.problem(instance, jnp.asarray(horizon, float))
    require(isinstance(problem, Problem), "problem must return a cbjax.Problem")
    actions = jnp.arange(problem.num_actions)

    def checked(round: Round) -> Round:
        require(isinstance(round, Round), "draw and react must return a cbjax.Round")
        require(isinstance(round.context, Context), "wrap features in Shared or PerAction")
        contract.require_same_layout(
            problem.context, unmasked(round.context), "from problem to draw, context"
        )
        available = round.context.available
        require((available is not None) == problem.masked, "masked must say if contexts have masks")
        if available is not None:
            contract.require_same_layout(actions > 0, available, "available")
        for name in ("means", "losses"):
            values = getattr(round, name)
            contract.require_shape(values, actions.shape, name)
            require(values.dtype == jnp.zeros(0).dtype, f"{name} are {values.dtype}: astype(float)")
        return round

    def adapt(memory: Any, step: tuple[Array, Round, Array]) -> tuple[Any, Round]:
        t, round, numbers = step
        round = checked(env.react(instance, memory, t, round))
        probs = restricted(jax.nn.softmax(8 * numbers[1:]), round.context.available)
        action = sample(probs, numbers[0])
        after = env.observe(instance, memory, round, Feedback(action, round.losses[action], probs))
        contract.require_same_layout(memory, after, "the memory")
        return after, round

    times = jnp.arange(1, horizon + 1, dtype=jnp.int32)
    keys = jax.random.split(round_key, horizon)
    rounds = jax.vmap(lambda t, key: checked(env.draw(instance, t, key)))(times, keys)
    if (memory := env.memory(instance)) is not None:
        require(not problem.iid, "it adapts to the learner, so it cannot declare iid")
        contract.require_storable(memory, "the memory")
        numbers = uniform(player_key, (horizon, 1 + problem.num_actions))
        _, rounds = lax.scan(adapt, memory, (times, rounds, numbers))

    errors = function_range = policy_range = None
    if problem.functions is not None:
        values = jax.vmap(problem.functions)(rounds.context)
        contract.require_shape(values[0], (problem.functions.size, len(actions)), "the functions")
        errors = jnp.abs(values - rounds.means[:, None]).swapaxes(0, 1)
        errors = only(errors, rounds.context.available).max((1, 2))
        function_range = values.min(), values.max()
    if problem.policies is not None:
        advice = jax.vmap(problem.policies)(rounds.context)
        contract.require_shape(advice[0], (problem.policies.size,), "the policies")
        require(jnp.issubdtype(advice.dtype, jnp.integer), "the policies must give integers")
        policy_range = advice.min(), advice.max()
    features, blocks = jax.vmap(lambda x: (x.features(), x.block(actions)))(rounds.context)
    contract.require_shape(features[0], (len(actions), problem.context.shape[1]), "the features")
    return _Sample(problem, rounds, features, blocks, errors, function_range, policy_range)


def _require_noise_as_declared(drawn: _Sample) -> None:
    if (sigma := drawn.problem.sigma) is None:
        contract.require_unit_range(np.asarray(drawn.rounds.losses), "losses")
        return
    squares = np.asarray(drawn.rounds.losses - drawn.rounds.means, np.float64) ** 2
    share = _SURPRISE / len(squares)  # Of Laurent and Massart's bound on a χ² variable.
    spread, allowed = np.sqrt(squares.mean(0).max()), np.sqrt(1 + 2 * np.sqrt(share) + 2 * share)
    require(
        spread <= sigma * allowed + TOLERANCE,
        f"it declares sigma = {sigma:.4g}, but its noise has a deviation of {spread:.4g}",
    )


def _available(drawn: _Sample) -> np.ndarray:
    available = drawn.rounds.context.available
    return np.ones_like(drawn.rounds.means, bool) if available is None else np.asarray(available)


def _require_valid_contexts(drawn: _Sample) -> None:
    context, problem = drawn.rounds.context, drawn.problem
    if isinstance(context, Discrete):
        low, high, count = context.id.min(), context.id.max(), context.num_contexts
        require(
            low >= 0 and high < count, f"context ids run from {low} to {high}, with S = {count}"
        )
    if (available := context.available) is not None:
        require(available.any(1).all(), f"round {available.any(1).argmin() + 1} offers no action")
    require(np.isfinite(drawn.features).all(), "some features are not finite")
    if problem.radius is not None or problem.logit_radius is not None:
        norm = np.linalg.norm(drawn.features, axis=-1).max()
        require(norm <= 1 + TOLERANCE, f"a radius promises ‖φ‖ ≤ 1, but ‖φ‖ reaches {norm:.4g}")


def _require_valid_classes(drawn: _Sample) -> None:
    limits = ("functions", drawn.function_range, 1)
    for name, span, most in limits, ("policies", drawn.policy_range, drawn.problem.num_actions - 1):
        if span is not None:
            low, high = span
            require(low >= 0 and high <= most, f"the {name} give {low} to {high}, not 0 to {most}")


def _require_unbiased(drawn: _Sample) -> None:
    """Bernstein's inequality for the noise: alone, over time, and against means and context."""
    means = np.asarray(drawn.rounds.means, np.float64)
    noise, variance = np.asarray(drawn.rounds.losses) - means, means * (1 - means)
    if drawn.problem.sigma is not None:
        variance = np.full_like(means, drawn.problem.sigma**2)

    def is_biased(weights: np.ndarray) -> np.ndarray:
        spread = np.sqrt(2 * _SURPRISE * (weights**2 * variance).sum(0))
        return np.abs((weights * noise).sum(0)) > spread + _SURPRISE * np.abs(weights).max(0)

    biased = is_biased(np.ones_like(means))
    action = biased.argmax()
    require(
        not biased.any(),
        f"action {action}'s losses average {drawn.rounds.losses[:, action].mean():.4g}, but its "
        f"means average {means[:, action].mean():.4g}",
    )
    require(not is_biased(means - means.mean(0)).any(), "the losses do not follow the means")
    if stretch := _surprising_stretch(noise, variance):
        raise AssertionError(f"the losses do not average to the means in {stretch}")
    columns = [drawn.blocks, *np.moveaxis(drawn.features[..., :_MAX_COLUMNS], -1, 0)]
    require(
        not any(is_biased(column - column.mean(0)).any() for column in columns),
        "the context predicts the losses better than the means do. Is one key used for both? "
        "Split it",
    )


def _require_levels(drawn: _Sample) -> None:
    problem, means = drawn.problem, np.asarray(drawn.rounds.means, np.float64)

    def margin(values: np.ndarray) -> np.ndarray:
        return np.sqrt(2 * _SURPRISE * values.var(0) / len(values)) + TOLERANCE

    best = np.where(_available(drawn), means, np.inf).min(1)
    for name, values in ("optimal_loss", best), ("optimal_reward", 1 - best):
        declared = getattr(problem, name)
        require(
            values.mean() <= declared + margin(values),
            f"{name} is declared to be at most {declared:.4g}, but it is {values.mean():.4g}",
        )
    if problem.iid and len(means) > 1:
        values = np.column_stack([means, best])
        deviations = values - values.mean(0)
        if stretch := _surprising_stretch(deviations, np.broadcast_to(values.var(0), values.shape)):
            raise AssertionError(f"it declares iid, but the means are unlike the rest in {stretch}")


def _surprising_stretch(terms: np.ndarray, variances: np.ndarray) -> str:
    """Rounds whose centred terms add up to more than Bernstein's inequality allows, if any.

    The stretches tried have every length 2^k, and overlap by half.
    """
    totals, spreads = (np.cumsum(np.pad(rows, ((1, 0), (0, 0))), 0) for rows in (terms, variances))
    rounds, largest = len(terms), np.abs(terms).max(0)
    for length in 2 ** np.arange(3, rounds.bit_length()):
        first = np.append(np.arange(0, rounds - length, length // 2), rounds - length)
        total, spread = (sums[first + length] - sums[first] for sums in (totals, spreads))
        surprise = _SURPRISE + np.log(len(first))
        allowed = np.sqrt(2 * surprise * spread) + surprise * largest * 2 / 3 + TOLERANCE * length
        if (odd := (np.abs(total) > allowed).any(1)).any():
            return f"rounds {first[odd][0] + 1} to {first[odd][0] + length}"
    return ""


def _require_realizable(drawn: _Sample) -> None:
    from scipy.special import logit

    problem, slack = drawn.problem, float(drawn.problem.epsilon) + TOLERANCE
    claim = f"it declares realizable with ε = {problem.epsilon:.4g}"
    if drawn.function_errors is not None:
        error = drawn.function_errors.min()
        require(error <= slack, f"{claim}, but the closest of its functions is off by {error:.4g}")
    means = np.asarray(drawn.rounds.means, np.float64)
    low, high = np.maximum(means - slack, 0), np.minimum(means + slack, 1)
    features = drawn.features * _available(drawn)[..., None]  # An absent action asks nothing of θ.
    low, high = np.where(_available(drawn), low, 0), np.where(_available(drawn), high, 1)
    for name, score in ("radius", lambda mean: mean - 0.5), ("logit_radius", logit):
        if (radius := getattr(problem, name)) is not None:
            norm = least_norm(features, drawn.blocks, score(low), score(high))
            found = f"the shortest that does has norm {norm:.4g}" if norm < np.inf else "none does"
            require(
                norm <= radius * 1.001 + TOLERANCE,
                f"{claim}, so some θ within {name} = {radius:.4g} must fit the means, but {found}",
            )
