"""The settings of a run that belong to no component, and their limits."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.core
import numpy as np

from cbjax.core import Environment, InputError, Learner
from cbjax.core.errors import unknown
from cbjax.core.fields import is_real
from cbjax.simulator.lanes import is_key
from cbjax.simulator.regret import DECLARED, NOTIONS

MAX_HORIZON = 2_000_000_000  # Rounds are counted in int32.
MAX_SEEDS = 2**24
MAX_CHECKPOINTS = 10_000
MAX_RESULT_BYTES = 8 * 2**30
ENGINES = ("auto", "vector", "xla")
DEFAULT_CHECKPOINTS = 24


def _plain(value: Any) -> Any:
    """A NumPy or JAX array as Python numbers."""
    if isinstance(value, jax.core.Tracer):
        raise InputError("a horizon or a checkpoint shapes the program, so it cannot be traced")
    if is_key(value):
        raise InputError("give a number of seeds or a list of whole numbers, not a JAX key")
    return value.tolist() if hasattr(value, "tolist") else value


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """The value as an int. A float such as 1e6 counts if it is whole."""
    value = _plain(value)
    if not (is_real(value) and low <= value <= high and value == int(value)):
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}")
    return int(value)


def require_pairing(env: Any, learner: Any, caller: str) -> None:
    """Refuse anything but an environment and a learner."""
    if not (isinstance(env, Environment) and isinstance(learner, Learner)):
        raise InputError(
            f"{caller} takes an Environment (of loaded data, its .env), then a Learner"
        )


def horizon_for(env: Environment, horizon: Any) -> int:
    """The horizon given, or the environment's own."""
    if horizon is None and env.default_horizon is None:
        raise InputError("horizon is missing: only a dataset or a fixed sequence has its own")
    return whole_number(
        "horizon", env.default_horizon if horizon is None else horizon, 1, MAX_HORIZON
    )


def seed_list(seeds: int | Iterable[int]) -> np.ndarray:
    """Seeds 0 to n − 1 for a count n, or the seeds listed."""
    seeds = _plain(seeds)
    if not isinstance(seeds, Iterable):
        return np.arange(whole_number("seeds", seeds, 1, MAX_SEEDS), dtype=np.uint32)
    listed = [whole_number("a seed", seed, 0, 2**32 - 1) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise InputError("seeds must list at least one seed, and none twice")
    return np.array(listed, np.uint32)


def checkpoint_rounds(checkpoints: int | Sequence[int], horizon: int) -> np.ndarray:
    """The rounds to record at, ending with the horizon: so many log-spaced, or those listed."""
    checkpoints = _plain(checkpoints)
    if isinstance(checkpoints, Iterable):
        listed = {whole_number("a checkpoint", round, 1, horizon) for round in checkpoints}
        return np.array(sorted(listed | {horizon}), np.int32)
    count = whole_number("checkpoints", checkpoints, 1, MAX_CHECKPOINTS)
    spaced = np.rint(float(horizon) ** np.linspace(1, 0, count)[::-1])
    return np.clip(spaced, np.arange(1, count + 1), horizon).astype(np.int32)


def engine_name(engine: Any) -> str:
    if not isinstance(engine, str) or engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    return engine


def float_type(dtype: Any) -> str:
    """The name of the floating-point type."""
    name = getattr(dtype, "__name__", str(dtype))
    if name not in ("float32", "float64"):
        raise unknown("dtype", dtype, ("float32", "float64"))
    return name


def regret_notions(regrets: Any) -> tuple[str, ...]:
    """The notions of regret to record, in a fixed order."""
    if not isinstance(regrets, list | tuple):
        raise InputError(f"regrets must be a list drawn from: {', '.join(NOTIONS)}")
    for notion in regrets:
        if notion not in NOTIONS + DECLARED:
            raise unknown("notion of regret", notion, NOTIONS + DECLARED)
    return tuple(notion for notion in NOTIONS if notion in regrets)


def require_results_fit(size: int, sizes: str) -> None:
    """Refuse results that would not fit in memory."""
    if size > MAX_RESULT_BYTES:
        raise InputError(
            f"the results would take {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_RESULT_BYTES // 2**30} GiB. Lower one of these: {sizes}"
        )
