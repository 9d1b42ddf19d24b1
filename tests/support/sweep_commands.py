"""Running the sweep command as a user does, in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from cbjax.sweep import load

ROOT = Path(__file__).parents[2]

# A suite started as a background job ignores SIGINT. Its children would too, unless it is handled.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT)} | extra


def start(*arguments, env=None, **options):
    line = [sys.executable, "-m", "cbjax.sweep", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(line, env=env or environment(), **pipes, **options)


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def command(*arguments, status=0, **options):
    return finish(start(*arguments, **options), status)


def wait_until(condition, *processes):
    deadline = time.monotonic() + 200
    while not (value := condition()):
        assert time.monotonic() < deadline
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
    return value


def assert_same_bits(folder, other):
    first, second = load(folder), load(other)
    assert set(first.data_vars) == set(second.data_vars)
    for name in set(first.data_vars) - {"batch_width"}:  # That one follows the cores.
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


@contextlib.contextmanager
def service(module, *arguments, folder):
    line = [
        sys.executable,
        "-m",
        f"distributed.cli.{module}",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
    ]
    line += ["--dashboard-address", "127.0.0.1:0", *arguments]
    process = subprocess.Popen(line, cwd=folder, env=environment(), stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def cluster(folder, workers):
    """A scheduler's address on this machine, and its workers' processes."""
    with contextlib.ExitStack() as stack:
        contact = folder / "scheduler.json"
        flags = "--port", "0", "--scheduler-file", contact
        scheduler = stack.enter_context(service("dask_scheduler", *flags, folder=folder))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"), scheduler)
        address = json.loads(contact.read_text())["address"]
        flags = address, "--no-nanny", "--nthreads", "1"
        started = (service("dask_worker", *flags, folder=folder) for _ in range(workers))
        yield address, list(map(stack.enter_context, started))
