"""Where finished work is kept, so that a command can resume: arrays under names, in one folder."""

import contextlib
import dataclasses
import time
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cbjax.core.files import PARTIAL_PREFIX, atomic

_ABANDONED_SECONDS = 3600
_DAMAGED = (zipfile.BadZipFile, EOFError, ValueError, KeyError, NotImplementedError)


@dataclasses.dataclass(frozen=True)
class Store:
    """Every write is atomic, so processes may share it. What is damaged counts as absent."""

    folder: Path

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with atomic(self._path(name)) as temporary:
            np.savez(temporary, **arrays)

    def load(self, name: str, *only: str) -> dict[str, np.ndarray] | None:
        """The arrays of this name, or only some of them."""
        try:
            with self._path(name).open("rb") as file, np.load(file) as stored:
                return {key: stored[key] for key in only or stored}
        except (FileNotFoundError, *_DAMAGED):
            return None

    def names(self, prefix: str) -> list[str]:
        return sorted(path.stem for path in self.folder.glob(f"{prefix}*.npz"))

    def drop(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def tidy(self) -> None:
        """Remove the half-written files of killed commands, once no process can still own them."""
        for folder in (self.folder, self.folder.parent):
            for path in folder.glob(f"{PARTIAL_PREFIX}*"):
                with contextlib.suppress(FileNotFoundError):  # Its writer has just renamed it.
                    if path.is_file() and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                        path.unlink()

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
