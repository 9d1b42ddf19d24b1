"""Running the tasks of many searches side by side, here or on a cluster, and storing each result.

A search is a generator. It yields the tasks that it needs next, and is sent their results. Those
are stored under a name for their code and numbers, so a search resumes by starting again.
"""

import dataclasses
import pickle
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from cbjax import remote
from cbjax.core import Environment, InputError, Learner
from cbjax.core.store import Store
from cbjax.search.playing import Court, Played
from cbjax.search.tasks import Arrays, Task, Trials
from cbjax.settings.naming import versions
from cbjax.simulator import workers

Result = TypeVar("Result")
Work: TypeAlias = Generator[list[Task], list[Arrays], Result]

_ROUNDS_AT_ONCE = 2**23  # More are split by seeds, for other cores and to lose less on Ctrl-C.
_courts: dict[tuple[str, str], Court] = {}  # On a worker.


@dataclasses.dataclass(frozen=True)
class Arena:
    """What the searches of one command share."""

    court: Court = dataclasses.field(default_factory=Court)
    store: Store | None = None
    client: Any = None
    """Of a Dask cluster, if the tasks go to one."""
    advance: Callable[[float], None] = lambda rounds: None

    def finish(self, work: Work[Result]) -> Result:
        """Run a search to its end."""
        try:
            tasks = next(work)
            while True:
                tasks = work.send(self._results(tasks))
        except StopIteration as end:
            return end.value

    def _results(self, tasks: list[Task]) -> list[Arrays]:
        is_named = self.store is not None or self.client is not None
        names = {task: task.name(self.court) if is_named else None for task in tasks}
        found: dict[Task, Arrays] = {}
        for task, name in names.items():
            if self.store and name and (stored := self.store.load(name)):
                found[task] = stored
                self.advance(task.rounds)
        missing = [task for task in tasks if task not in found]
        ending = self._here(missing) if self.client is None else self._away(missing, names)
        for task, arrays in ending:
            if self.store and (name := names[task]):
                self.store.save(name, arrays)
            found[task] = arrays
            self.advance(task.rounds)
        return [found[task] for task in tasks]

    def _here(self, tasks: list[Task]) -> Iterator[tuple[Task, Arrays]]:
        def run(task: Task, stop: threading.Event) -> Arrays:
            return task.run(dataclasses.replace(self.court, stop=stop))

        return workers.run_jobs(run, tasks)

    def _away(self, tasks: list[Task], names: dict[Task, Any]) -> Iterator[tuple[Task, Arrays]]:
        if not all(names.values()):
            raise InputError(
                "the learner calls code outside JAX, so nothing can show that a worker runs the "
                "same. Run this without a scheduler"
            )
        court, futures = (self.court.dtype, self.court.engine), {}
        for task in tasks:
            job = pickle.dumps((task, court, names[task]))
            futures[self.client.submit(_run_on_a_worker, versions(), job, pure=False)] = task
        by_key = {future.key: task for future, task in futures.items()}
        return ((by_key[key], arrays) for key, arrays in remote.as_they_end(self.client, futures))


def _run_on_a_worker(wanted: dict[str, str], job: bytes) -> Arrays:
    task, options, name = remote.unpickled(wanted, job)
    court = _courts.setdefault(options, Court(*options))
    with remote.on_a_device():
        if task.name(court) != name:
            raise remote.other_code(task.learner)
        return task.run(court)


def together(works: Sequence[Work[Any]]) -> Work[list[Any]]:
    """Several searches as one, which asks for all their next tasks at once."""
    results: list[Any] = [None] * len(works)
    answers: dict[int, Any] = dict.fromkeys(range(len(works)))
    while True:
        asked = {}
        for place, answer in answers.items():
            try:
                asked[place] = works[place].send(answer)
            except StopIteration as end:
                results[place] = end.value
        if not asked:
            return results
        done = iter((yield [task for tasks in asked.values() for task in tasks]))
        answers = {place: [next(done) for _ in tasks] for place, tasks in asked.items()}


def one(task: Task) -> Work[Arrays]:
    return (yield [task])[0]


def playing(
    learner: Learner,
    envs: Sequence[Environment],
    horizon: int,
    seeds: np.ndarray,
    record: str = "regret",
    weight: float = 1,
) -> Work[Played]:
    """Every instance on every seed. `weight` is the cost of a round, against a small one's."""
    batch = 2 if len(envs) > 1 else 16
    step = batch * max(1, int(_ROUNDS_AT_ONCE / (batch * len(envs) * horizon * weight)))
    starts = range(0, len(seeds), step)
    parts = yield [Trials(learner, envs, horizon, seeds[at : at + step], record) for at in starts]
    return Played(*(np.concatenate([part[name] for part in parts], 1) for name in Played._fields))
