"""Every built-in learner, oracle, rule and environment, in a pairing that runs."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from cbjax import environments, learners
from cbjax.core import Environment, InputError, Learner, Oracle, Rule
from cbjax.settings.kinds import kinds_of
from cbjax.simulator.program import numerics
from cbjax.simulator.trial import Trial

PROBLEMS = {
    "needle": environments.Needle(num_actions=4, num_functions=32, num_contexts=256),
    "linear": environments.Linear(num_actions=4, dimension=16),
}


class Case(NamedTuple):
    env: Environment
    learner: Learner
    dtype: str = "float32"


def _defaults(family: type) -> Iterator[tuple[str, Any]]:
    """Each kind that needs no argument. The others hold a user's own model or data."""
    for kind, cls in kinds_of(family).items():
        with contextlib.suppress(TypeError):
            if isinstance(default := cls(), family):
                yield kind, default


def _is_playable(case: Case) -> bool:
    try:
        with numerics(case.dtype):
            jax.eval_shape(lambda: Trial.prepare(case.env, case.learner, 100.0, 0, ()).initial())
    except InputError:
        return False
    return True


def of_learners(problems: dict[str, Any] = PROBLEMS) -> dict[str, dict[str, Case]]:
    """Each learner, and SquareCB with each oracle and rule, on the problems that it accepts."""
    contenders = dict(_defaults(Learner))
    for setting, family in (("oracle", Oracle), ("rule", Rule)):
        for kind, part in _defaults(family):
            contenders[f"squarecb, {setting} {kind}"] = learners.SquareCB().replace(
                **{setting: part}
            )
    found = {}
    for name, learner in contenders.items():
        dtype = "float64" if name.endswith("minimax") else "float32"
        cases = {problem: Case(env, learner, dtype) for problem, env in problems.items()}
        found[name] = {problem: case for problem, case in cases.items() if _is_playable(case)}
    return found


def of_environments() -> dict[str, Case]:
    """SquareCB in each environment."""
    return {kind: Case(env, learners.SquareCB()) for kind, env in _defaults(Environment)}
