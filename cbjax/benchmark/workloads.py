"""cbjax's side of the benchmark. Every job is a call of `simulate` with its default recording."""

import functools
from typing import Any

import numpy as np

from cbjax import datasets, environments, learners, oracles, simulate
from cbjax.benchmark.cases import Case
from cbjax.benchmark.timing import Job
from cbjax.core import Environment, Learner

_GAMMAS = {"learner.gamma": np.geomspace(10, 1280, 16)}
_DESCENT = learners.SquareCB(oracle=oracles.OGD(), gamma=300.0)


@functools.cache
def digits() -> Any:
    """scikit-learn's digits as the command reads them: 62 standardised columns, 10 classes."""
    return datasets.load(builtin="digits").env


def _job(env: Environment, learner: Learner, horizon: int, seeds: int, **options: Any) -> Job:
    def call() -> None:
        if simulate(env, learner, horizon=horizon, seeds=seeds, **options).failed.any():
            raise RuntimeError(f"a trial of {learner} failed, so its speed means nothing")

    points = np.prod([len(values) for values in options.get("over", {}).values()], dtype=int)
    return Job(call, horizon * seeds * int(points))


def scale_for(device: Any) -> int:
    """How many times as many seeds as a CPU this device needs, to be full."""
    return 1 if device.platform == "cpu" else 128


def headline(scale: int) -> dict[str, Job]:
    """The named workloads. `scale` multiplies the seeds, to fill an accelerator."""
    linear = environments.Linear(num_actions=10, dimension=20)
    needle, squarecb = environments.Needle(gap=0.05), learners.SquareCB()
    gammas = {"learner.gamma": np.geomspace(100, 3000, 16)}
    gaps = {"env.gap": np.geomspace(0.5, 1 / 128, 8)}
    policies = environments.Needle(num_actions=10, num_functions=1024, num_contexts=64)
    learning_rates = {"learner.learning_rate": np.geomspace(0.001, 0.1, 16)}
    return {
        "digits": _job(digits(), _DESCENT, 20_000, 32 * scale, over=_GAMMAS),
        "single": _job(digits(), _DESCENT, 20_000, 1),
        "needle over γ": _job(needle, squarecb, 16_384, 16 * scale, over=gammas),
        "needle over gaps": _job(needle, squarecb, 16_384, 16 * scale, over=gaps),
        "linear": _job(linear, _DESCENT, 10_000, 32 * scale, over=_GAMMAS),
        "linucb": _job(digits(), learners.LinUCB(), 20_000, 4 * scale),
        "exp4": _job(policies, learners.Exp4(), 20_000, 2 * scale, over=learning_rates),
    }


def over_seeds(scale: int, engine: str) -> dict[str, Job]:
    """The commonest job, one learner on many seeds, for ten pairings from small to large."""
    needle, squarecb = environments.Needle(gap=0.05), learners.SquareCB()
    narrow = environments.Linear(num_actions=4, dimension=8)
    pairings = {
        "ucb1": (environments.Bandit(), learners.UCB1()),
        "exp3": (environments.Bandit(), learners.Exp3()),
        "tables": (environments.FiniteClass(num_functions=8, num_contexts=2), squarecb),
        "fastcb": (environments.SmallLossNeedle(), learners.FastCB()),
        "needle": (needle, squarecb),
        "exp4": (needle, learners.Exp4()),
        "ridge": (narrow, squarecb),
        "linucb": (narrow, learners.LinUCB()),
        "ogd": (environments.Linear(num_actions=10, dimension=20), _DESCENT),
        "digits": (digits(), _DESCENT),
    }
    return {
        name: _job(env, learner, 100_000, 64 * scale, engine=engine)
        for name, (env, learner) in pairings.items()
    }


def at_width(width: int, scale: int) -> Job:
    """`digits`, with so many columns of noise in place of its pixels."""
    features = np.random.default_rng(0).normal(size=(len(digits().labels), width))
    env = digits().replace(features=features.astype(np.float32))
    return _job(env, _DESCENT, 10_000, 2 * scale, over=_GAMMAS)


def one_trial(case: Case, scale: int) -> Job:
    """A built-in at its defaults. The rule that needs float64 is slow, and plays fewer rounds."""
    horizon = 2**15 if case.dtype == "float32" else 2**11
    return _job(case.env, case.learner, horizon, scale, dtype=case.dtype)
