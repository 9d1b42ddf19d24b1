"""One trial of an environment and a learner, traced once: its facts, its name and its code."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cbjax import vector
from cbjax.core import Component, Environment, InputError, Learner
from cbjax.core.component import is_built_in
from cbjax.core.fields import settings_of
from cbjax.simulator import loops, regret
from cbjax.simulator.frozen import Frozen
from cbjax.simulator.lanes import is_key, signature
from cbjax.simulator.trial import Player, Trial, World

MAX_TRIAL_BYTES = 2**30
"""The most memory that one trial's instance, round or state may take."""

_TRACE_ROUNDS, _TRACE_NUMBERS = 4096, 2**18  # The most that one call traces, for each trial.
_VECTOR_STATE_BYTES, _VECTOR_PRODUCT = 2**20, 2**19

_MOST_KEPT = 256
_built_in: dict[Any, "Program"] = {}


class Options(NamedTuple):
    """What shapes a program, besides its components."""

    regrets: tuple[str, ...] = regret.NOTIONS
    checkpoints: int = 1
    trace: bool = False
    dtype: str = "float32"
    engine: str = "auto"


@contextlib.contextmanager
def numerics(dtype: str, platform: str | None = None) -> Generator[None]:
    """Pin, for this thread only, the JAX settings that would otherwise change results."""
    # A CPU multiplies in full precision anyway, and "highest" can stop it from using vectors.
    precision = "default" if (platform or jax.default_backend()) == "cpu" else "highest"
    with (
        jax.enable_x64(dtype == "float64"),
        jax.threefry_partitionable(True),
        jax.default_matmul_precision(precision),
    ):
        yield


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """The code of a trial, for any seed, horizon and values of the components' leaves."""

    advance: Frozen
    """(env, learner, horizon, seed, player, world, edges) to (player, world, records, resolved,
    trace): `loops.advance`, from the first state if edges[0] is 0."""
    graph: vector.Graph | None
    """The same, as the vector engine has read it. None if it runs under XLA."""
    reason: str
    """Why it runs on its engine."""
    options: Options
    platform: str
    num_actions: int
    regret_kind: str
    theorem: str
    instance_bytes: int
    trace_rounds: int
    round_fingerprint: str
    """Of one round alone, so it does not depend on checkpoints or on tracing."""

    @classmethod
    def of(
        cls,
        env: Environment,
        learner: Learner,
        options: Options,
        platform: str,
        traced: dict[Any, "Program"] | None = None,
    ) -> "Program":
        """Raises `InputError` if the pairing cannot run or would not fit.

        A user's own code may have changed since the last call, so it is traced anew, unless the
        caller keeps the programs of one moment in `traced`.
        """
        known = _built_in if is_built_in(env) and is_built_in(learner) else traced
        known, key = {} if known is None else known, (signature((env, learner)), options, platform)
        if (program := known.get(key)) is None:
            with numerics(options.dtype, platform):
                program = known[key] = cls._traced(env, learner, options, platform)
        for oldest in list(_built_in)[:-_MOST_KEPT]:
            _built_in.pop(oldest, None)
        return program

    @classmethod
    def _traced(cls, env: Environment, learner: Learner, options: Options, platform: str) -> Self:
        facts = {}

        def first_round(*arguments: Any) -> Any:
            trial, t = Trial.prepare(*arguments, options.regrets), jnp.int32(1)
            facts["instance_bytes"] = _bytes((trial.instance, trial.draw(t).round))
            _require_fit(facts["instance_bytes"], "the environment", env)
            _require_fit(_bytes(initial := trial.initial()), "the learner's state", env, learner)
            state, _ = trial.whole_round(*initial, t)
            bound, problem = trial.bound(t[None]), trial.problem
            facts.update(num_actions=problem.num_actions, regret_kind=problem.regret_kind)
            facts.update(theorem=bound.theorem)
            return state, trial.record(*state, t), bound

        arguments = env, learner, np.ones((), options.dtype), np.uint32(0)
        round = Frozen(first_round, *arguments)
        layout = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), round.shapes[0])
        if any(map(is_key, jax.tree.leaves(layout))):
            raise InputError("a state holds a key, which cannot be saved: use jax.random.key_data")
        rows = options.trace * max(1, min(_TRACE_ROUNDS, _TRACE_NUMBERS // facts["num_actions"]))

        def advance(some_rounds: loops.SomeRounds, *arguments: Any) -> Any:
            *fixed, player, world, edges = arguments
            trial = Trial.prepare(*fixed, options.regrets)
            state = _either(edges[0] == 0, trial.start(layout), (player, world))
            player, world, records, trace = loops.advance(trial, *state, edges, rows, some_rounds)
            records["bound"] = jnp.asarray(trial.bound(edges[1:]).value, float)
            return player, world, records, trial.resolved(), trace

        def frozen(some_rounds: loops.SomeRounds) -> Frozen:
            edges = np.zeros(options.checkpoints + 1, np.int32)
            return Frozen(functools.partial(advance, some_rounds), *arguments, *layout, edges)

        facts.update(options=options, platform=platform, trace_rounds=rows)
        facts.update(round_fingerprint=round.fingerprint)
        if not (reason := _reason_for_xla(options, platform, _bytes(layout))):
            graph, reason = graph_for(code := frozen(loops.in_short_blocks), options.engine)
            if graph is not None:
                return cls(code, graph, reason, **facts)
        if options.engine == "vector":
            raise InputError(f'engine = "vector" cannot be used, because {reason}')
        code = frozen(loops.in_long_blocks if platform == "cpu" else loops.in_fixed_counts)
        return cls(code, None, reason, **facts)

    @property
    def engine(self) -> str:
        return "xla" if self.graph is None else "vector"

    @property
    def state(self) -> tuple[Player, World]:
        """The shapes of a trial's state."""
        return self.advance.shapes[:2]

    @functools.cached_property
    def state_bytes(self) -> int:
        return _bytes(self.state)

    @property
    def records(self) -> tuple[str, ...]:
        return tuple(self.advance.shapes[2])


def graph_for(code: Frozen, engine: str) -> tuple[vector.Graph | None, str]:
    """The code as the vector engine reads it, or None if XLA is to run it; and why."""
    try:
        graph = _graph_of(code)
    except vector.Uncovered as uncovered:
        return None, f"the vector engine does not cover {uncovered}"
    if engine == "auto" and graph.largest_product > _VECTOR_PRODUCT:
        return None, "XLA's libraries multiply large matrices faster"
    return graph, "it covers the code, and the sizes suit it"


@functools.lru_cache(maxsize=256)
def _graph_of(code: Frozen) -> vector.Graph:
    """Equal traces share a graph, and so the code that is compiled from it."""
    return vector.read(code.jaxpr)


def _reason_for_xla(options: Options, platform: str, state_bytes: int) -> str:
    """Empty if the vector engine may try. The number of trials has no say, or bits would too."""
    if options.engine == "xla":
        return "that was asked for"
    if platform != "cpu":
        return "the vector engine runs only on a CPU"
    if options.engine == "auto" and state_bytes > _VECTOR_STATE_BYTES:
        return f"a trial's state takes more than {_VECTOR_STATE_BYTES // 2**10:,} KiB"
    return ""


def _either(is_first: Array, first: Any, later: Any) -> Any:
    def choose(path: Any, first: Array, later: Array) -> Array:
        if (first.shape, first.dtype) != (later.shape, later.dtype):
            raise InputError(
                f"a state must keep its shapes and types, but {jax.tree_util.keystr(path[1:])[1:]} "
                f"changes from {first.dtype}{list(first.shape)} to {later.dtype}{list(later.shape)}"
            )
        return jnp.where(is_first, first, later)

    return jax.tree.map_with_path(choose, first, later)


def _bytes(tree: Any) -> int:
    return sum(
        math.prod(np.shape(leaf)) * getattr(getattr(leaf, "dtype", None), "itemsize", 4)
        for leaf in jax.tree.leaves(tree)
    )


def _require_fit(size: int, what: str, *parts: Component) -> None:
    if size <= MAX_TRIAL_BYTES:
        return
    sizes = [f"{name} = {value:,}" for part in parts for name, value in _sizes(part)]
    raise InputError(
        f"{what} would take {size / 2**30:,.1f} GiB in each trial, and the limit is "
        f"{MAX_TRIAL_BYTES / 2**30:g} GiB. Lower one of these sizes: {', '.join(sizes)}"
    )


def _sizes(component: Component) -> Iterator[tuple[str, int]]:
    for name in settings_of(type(component)):
        value = getattr(component, name)
        if isinstance(value, Component):
            yield from _sizes(value)
        elif type(value) is int:
            yield name, value
        elif np.ndim(value) == 2:
            yield f"columns of {name}", value.shape[1]
