"""A learner's bound, tested where it can fail: on a hard instance, at a long enough horizon."""

import warnings

import jax
import numpy as np

from cbjax.core import Discrete, Environment, InputError, Learner
from cbjax.search.arena import Arena, playing
from cbjax.search.families import family_hunts, has_bound, problem_of
from cbjax.search.hunt import Hunt
from cbjax.search.playing import Court
from cbjax.search.sizes import Sizes
from cbjax.testing.contract import TOLERANCE, require

_HORIZONS = 2**12, 2**14, 2**16
_BUDGET, _SEEDS, _LARGEST_SIZE = 3, 128, 32


def search_for_violation(learner: Learner, env: Environment, any_family: bool, dtype: str) -> bool:
    """Require the bound to survive a short search among instances like `env`, if there is one.

    Returns whether there was: a family that the learner can play, and has a bound on.
    """
    problem, arena = jax.eval_shape(problem_of, env), Arena(Court(dtype))
    own = "tables" if isinstance(problem.context, Discrete) else "linear"
    own = "adversary" if problem.regret_kind == "policy" else own
    sizes = {"num_actions": problem.num_actions}
    sizes |= {"dimension": problem.context.shape[1]} if own == "linear" else {}
    sizes = {name: size for name, size in sizes.items() if 2 <= size <= _LARGEST_SIZE}

    def hunt_at(family: str, horizon: int) -> Hunt | None:
        try:
            ladder = [Sizes(horizon=horizon, **sizes)]
            [hunt] = family_hunts(learner, family, ladder, arena.court, budget=_BUDGET, searches=1)
            return hunt if has_bound(learner, hunt.rungs[0].space) else None
        except InputError:  # It refuses the family.
            return None
        except Exception as error:  # It may be written for `env` alone.
            cause = str(error).partition("\n")[0]
            warnings.warn(f"the bound was not tested on {family}: {cause}", stacklevel=4)
            return None

    families = [own, "tables", "linear", "adversary"] if any_family else [own]
    for family in dict.fromkeys(families):
        if (hunt := hunt_at(family, _HORIZONS[0])) is None:
            continue
        shares = _shares_of_the_horizon(hunt)
        if np.isnan(shares).all():
            continue
        horizon = _HORIZONS[np.argmax(np.append(shares[:-1] <= 1 / 4, True))]
        if shares[_HORIZONS.index(horizon)] >= 1:
            warn_of_vacuous_bound(learner, horizon)
        else:
            _require_bound(hunt_at(family, horizon) or hunt, family, arena)
        return True
    return False


def warn_of_vacuous_bound(learner: Learner, horizon: int) -> None:
    """A check that cannot fail must not pass in silence."""
    warnings.warn(
        f"{type(learner).__name__}: its bound is above the largest possible regret at "
        f"T = {horizon:,}, so nothing has tested it",
        stacklevel=2,
    )


def _shares_of_the_horizon(hunt: Hunt) -> np.ndarray:
    """The bound over T, at each of the horizons."""
    space = hunt.rungs[0].space

    def share(env: Environment, horizon: jax.Array) -> jax.Array:
        problem = problem_of(env, horizon)
        bound = hunt.learner.bind(problem).bound(problem, horizon)
        return (np.nan if bound is None else bound.value) / horizon

    every = jax.jit(jax.vmap(share, (None, 0)))
    return np.asarray(every(space.example, np.array(_HORIZONS, float)))


def _require_bound(hunt: Hunt, family: str, arena: Arena) -> None:
    [found], horizon = arena.finish(hunt.run()), hunt.rungs[0].horizon
    played = arena.finish(playing(hunt.learner, [found.env], horizon, np.arange(_SEEDS)))
    where = f"on an instance that a search of {family} found; `cbjax audit` shows more"
    require(not (found.failures or played.failed_at.any()), f"its trials fail {where}")
    regret, bound = played.values[0, :, -1], played.bounds[0, :, -1].mean()
    require(
        not regret.mean() - bound > 4 * regret.std(ddof=1) / np.sqrt(_SEEDS) + TOLERANCE,
        f"its mean regret after round {horizon} is {regret.mean():.4g}, above its bound "
        f"{bound:.4g}, {where}",
    )
