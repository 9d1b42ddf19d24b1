"""Handing work to a Dask cluster. Workers get the data with the job, and write nothing."""

import concurrent.futures
import contextlib
import functools
import logging
import os
import pickle
from collections.abc import Generator, Iterable, Iterator
from typing import Any

from cbjax.core import InputError
from cbjax.settings.naming import versions
from cbjax.simulator.workers import free_slots, taking, tune_cpu

_CONNECT_SECONDS = 10


@contextlib.contextmanager
def connected(address: str | None) -> Generator[Any]:
    """A client of the scheduler, which gives a lost worker's jobs to the others; or None."""
    if not address:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        yield client
    finally:
        # A client that has lost its scheduler would log the traceback of its try to reconnect.
        log = logging.getLogger("distributed.client")
        log.disabled, was_disabled = True, log.disabled
        try:
            client.close()
        finally:
            log.disabled = was_disabled


def as_they_end(client: Any, futures: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """Each future's key and result."""
    import distributed

    for future in distributed.as_completed(futures, loop=client.loop):
        try:
            result = future.result()
        except distributed.KilledWorker as error:
            raise OSError(f"a job killed every worker that tried it: {error}") from None
        except concurrent.futures.CancelledError:
            raise OSError("the connection to the Dask scheduler was lost") from None
        yield future.key, result
        future.release()


@functools.cache
def worker_slots() -> Any:
    """Prepare this worker, once. Its threads then share out its devices."""
    tune_cpu()
    # Another worker on this machine may see the same GPU, and JAX would take 75% of it.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return free_slots()


def on_a_device() -> contextlib.AbstractContextManager[None]:
    """On a worker, wait for one of its devices."""
    return taking(worker_slots())


def unpickled(wanted: dict[str, str], job: bytes) -> Any:
    """On a worker, a job from a machine with these versions."""
    if versions() != wanted:
        raise InputError(f"a worker has {versions()}, and this machine {wanted}: install the same")
    worker_slots()
    try:
        return pickle.loads(job)
    except (ImportError, AttributeError) as error:
        raise InputError(f"a worker lacks some of the code ({error}): install it there") from None


def other_code(*components: Any) -> InputError:
    """The refusal of a worker whose code is not that which named the results."""
    names = " or ".join(type(component).__name__ for component in components)
    return InputError(
        f"a worker has other code for {names} than this machine. Give it the same files, and "
        "restart the workers after every edit"
    )
