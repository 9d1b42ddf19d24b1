"""Spreading independent jobs over this machine's cores or accelerators."""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

import jax

Job = TypeVar("Job")
Result = TypeVar("Result")

_CPU_FLAGS = {
    # A loop whose step touches fewer bytes becomes one function. That makes a round ten times as
    # quick, but it would also keep a larger step, such as a convolution, from XLA's libraries.
    "--xla_backend_extra_options": "xla_cpu_small_while_loop_byte_threshold=16384",
    "--xla_cpu_prefer_vector_width": "512",
    # Level 3 unrolls short loops before it can vectorise them, and takes longer to compile.
    "--xla_backend_optimization_level": "2",
}


def tune_cpu() -> None:
    """Let XLA compile small loops whole, which speeds up `rollout` and `engine="xla"` on a CPU.

    The vector engine has no need of it. Call it before JAX's first computation. It adds to the
    environment variable `XLA_FLAGS`, and so affects all JAX code in the process. Flags that are
    already set there stay as they are, and so does a variable that names a file of flags.
    """
    present = os.environ.get("XLA_FLAGS", "").strip()
    if not present or present.startswith("--"):
        added = [f"{flag}={value}" for flag, value in _CPU_FLAGS.items() if flag not in present]
        os.environ["XLA_FLAGS"] = " ".join([present, *added]).strip()


class Stopped(Exception):
    """Raised inside a job whose results are no longer wanted."""


def slots() -> list[Any]:
    """One device for each job that can run at once. A lone CPU device has a slot per core."""
    devices = jax.local_devices()
    if len(devices) > 1 or devices[0].platform != "cpu":
        return list(devices)
    has_affinity = hasattr(os, "sched_getaffinity")
    return devices * (len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1)


@contextlib.contextmanager
def taking(free: "queue.SimpleQueue[Any]") -> Generator[None]:
    """Wait for one of these devices, and make it this thread's default."""
    device = free.get()
    try:
        with jax.default_device(device):
            yield
    finally:
        free.put(device)


def free_slots() -> "queue.SimpleQueue[Any]":
    """`slots`, for threads to share."""
    free: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for device in slots():
        free.put(device)
    return free


def run_jobs(
    work: Callable[[Job, threading.Event], Result], jobs: Sequence[Job]
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with its result as it ends. The event tells running jobs to stop early."""
    stop, free = threading.Event(), free_slots()

    def on_a_device(job: Job) -> tuple[Job, Result]:
        with taking(free):
            return job, work(job, stop)

    if len(jobs) == 1:
        yield on_a_device(jobs[0])
        return
    pool = ThreadPoolExecutor(free.qsize())
    try:
        for future in as_completed([pool.submit(on_a_device, job) for job in jobs]):
            yield future.result()
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
