"""What the commands do to their own process, and a library must not: flags, cache, exit."""

import contextlib
import functools
import gc
import io
import os
import re
import sys
import threading
import time
import typing
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import jax

from cbjax.core import InputError
from cbjax.core.terminal import say
from cbjax.simulator.workers import tune_cpu

_CACHE_BYTES = 2**30
_GRACE_SECONDS = 1.5
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_DAMAGED_ENTRY = re.compile(r"Error reading persistent compilation cache entry for '(\w+)'")


def prepare_process() -> None:
    """Tune XLA for the CPU, and keep compiled programs on disk for the next run."""
    tune_cpu()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "cbjax"))
        _empty_if_full(home / "cbjax")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    warnings.showwarning = typing.cast(Any, functools.partial(_mend_cache, warnings.showwarning))


def _empty_if_full(cache: Path) -> None:
    """Under JAX's own limit on the size, one missing file would stop all caching for good."""
    entries = [*cache.glob("*-cache"), *cache.glob("*-atime")]
    with contextlib.suppress(OSError):
        if sum(path.stat().st_size for path in entries) > _CACHE_BYTES:
            for path in entries:
                path.unlink()


def _mend_cache(show: Callable[..., None], message: Warning | str, *details: Any) -> None:
    """JAX warns of a damaged entry on every run, and replaces it only once it is removed."""
    if not (damaged := _DAMAGED_ENTRY.match(str(message))) or "Timeout" in str(message):
        return show(message, *details)
    for path in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{damaged[1]}-*"):
        with contextlib.suppress(OSError):
            path.unlink()


def run_command(main: Callable[[], int], resumes: bool = False) -> NoReturn:
    """Run a command and exit: 2 for bad input, 1 for a failure, 130 for Ctrl-C. No traceback."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Not every encoding has γ.
            stream.reconfigure(errors="backslashreplace")
    # Imports make a great many objects that never die, and collecting would visit them each time.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        status = main()
        gc.freeze()
        sys.exit(status)
    except InputError as error:
        _stop(2, f"error: {error}")
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        advice = "\nFinished work is kept: mend that and run the same command again."
        _stop(1, f"error: {error}{advice if resumes else ''}")
    except KeyboardInterrupt:
        advice = " Finished work is kept: run the same command again to go on."
        _stop(130, f"\nStopped.{advice if resumes else ''}")


def _stop(status: int, message: str) -> NoReturn:
    say(message, error=True)
    # Workers save their state at the end of a chunk. One that is compiling cannot be stopped.
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))
        sys.stdout.flush()
    finally:
        os._exit(status)
