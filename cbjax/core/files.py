"""Writing a file so that readers see all of it or none of it."""

import contextlib
import shutil
import uuid
from collections.abc import Generator
from pathlib import Path

PARTIAL_PREFIX = ".cbjax-partial-"


@contextlib.contextmanager
def atomic(path: Path) -> Generator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A file that is replaced keeps its permissions, and a link keeps pointing to it.
    """
    path = path.resolve()
    temporary = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        if path.is_file():  # Before anything private is in it.
            temporary.touch(0o600)
        yield temporary
        if path.is_file():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
