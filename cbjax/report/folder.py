"""The output folder of any command. Nothing else writes, replaces or removes a report's files."""

import contextlib
import dataclasses
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Self

from cbjax.core import InputError
from cbjax.core.files import PARTIAL_PREFIX, atomic
from cbjax.core.terminal import say
from cbjax.report import files, ledger
from cbjax.report.ledger import Ledger
from cbjax.report.parts import Report

_LOCK = ".cbjax-lock"
_STAGE = f"{PARTIAL_PREFIX}report-"


class OutputFolder:
    """A folder in which cbjax replaces or removes only what it wrote and nobody has edited.

    Making one checks the folder and writes nothing. A `with` block holds it against other
    commands, and `write` inside that block leaves all of a report's files or none of them.
    """

    def __init__(self, path: str | Path, command: str, names: Iterable[str]) -> None:
        """`names` are the files that the command may write. A `*` stands for any text."""
        self.path, self._command, self._names = Path(path), command, list(names)
        self._held = contextlib.ExitStack()
        self._check(self._names)

    def __enter__(self) -> Self:
        """Wait for any other command that holds the folder, and check it again."""
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / _LOCK)
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                say(f"Waiting for another command that is using {self.path}", error=True)
                held.enter_context(lock.acquire())
            self._record(self._check(self._names))
            self._held = held.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._held.close()

    def write(self, report: Report, *, keep_others: bool = False) -> None:
        """Write a report's files, and remove those of the earlier report unless `keep_others`.

        The figures are not drawn again if the folder already has this very report.
        """
        plain, drawn = files.plain_files(report), files.drawn_names(report)
        before = self._check([*plain, *drawn])
        fingerprint = files.fingerprint(report, plain) if report.has_page else ""
        is_same = report.has_page and fingerprint == before.fingerprint
        if drawn and not (is_same and all((self.path / name).exists() for name in drawn)):
            plain |= files.drawn_files(report)
        kept = before.names if keep_others else set(drawn)
        self._replace(plain, kept - plain.keys(), fingerprint)

    def _check(self, patterns: Collection[str]) -> Ledger:
        """The ledger, if files of these names can be written here with nothing lost."""
        for folder in {self.path, *((self.path / pattern).parent for pattern in patterns)}:
            _require_writable(folder)
        found = Ledger.read(self.path)
        present = sorted(name for name in found.names if (self.path / name).exists())
        if present and found.command != self._command:
            raise InputError(
                f"{self.path} holds {_some(present)} from `cbjax {found.command}`, whose work "
                "would be lost. Choose another folder"
            )
        names = [name for pattern in patterns for name in self._existing(pattern)]
        if taken := sorted({name for name in names if not found.is_intact(self.path, name)}):
            edited = [name for name in taken if name in found.names]
            reason = "someone has edited since cbjax wrote it" if edited else "cbjax did not write"
            raise InputError(
                f"{self.path} already holds {_some(edited or taken)}, which {reason}, and a run "
                "would overwrite that. Move it away, or choose another folder"
            )
        return dataclasses.replace(found, command=self._command)

    def _existing(self, pattern: str) -> list[str]:
        if "*" in pattern:
            return [path.relative_to(self.path).as_posix() for path in self.path.glob(pattern)]
        return [pattern] if os.path.lexists(self.path / pattern) else []

    def _replace(self, new: Mapping[str, files.Encoded], kept: set[str], fingerprint: str) -> None:
        """Everything that needs room on the disk happens before the first file is touched."""
        for abandoned in self.path.glob(f"{_STAGE}*"):  # By a command that was killed.
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_STAGE, dir=self.path) as temporary:
            stage = Path(temporary)
            staged = {name: stage / f"new-{index}" for index, name in enumerate(new)}
            for name, content in new.items():
                if isinstance(content, bytes):
                    staged[name].write_bytes(content)
                else:
                    content(staged[name])
            written = frozenset((name, ledger.checksum(path)) for name, path in staged.items())
            before = self._check(new.keys())  # Drawing takes time, in which files can change.
            entries = written | {entry for entry in before.entries if entry[0] in kept}
            Ledger(self._command, entries, fingerprint).write(stage / ledger.FILE)
            stale = [name for name in before.names - kept - new.keys() if self._owns(before, name)]
            # If the command is killed from here on, the next one still knows every file.
            self._record(Ledger(self._command, before.entries | written))
            self._swap(staged | {ledger.FILE: stage / ledger.FILE}, stale, stage)

    def _owns(self, found: Ledger, name: str) -> bool:
        is_inside = (self.path / name).resolve().is_relative_to(self.path.resolve())
        return is_inside and found.is_intact(self.path, name)

    def _swap(self, staged: Mapping[str, Path], stale: list[str], stage: Path) -> None:
        """Move the new files in and the stale ones out. If a move fails, all are taken back."""
        with contextlib.ExitStack() as undo:
            for index, name in enumerate([*stale, *staged]):
                target, old = self.path / name, stage / f"old-{index}"
                if not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    undo.callback(target.unlink, missing_ok=True)
                elif name != ledger.FILE:  # The ledger is last, and is never missing.
                    target.replace(old)
                    undo.callback(old.replace, target)
                    if name in staged:
                        shutil.copymode(old, staged[name])
                if name in staged:
                    staged[name].replace(target)
            undo.pop_all()

    def _record(self, record: Ledger) -> None:
        with atomic(self.path / ledger.FILE) as temporary:
            record.write(temporary)


def require_outside(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse an input that belongs to the folder's report, since the next report removes it."""
    owned = {os.path.realpath(folder / name) for name in Ledger.read(folder).names}
    for path in inputs:
        if os.path.lexists(path) and os.path.realpath(path) in owned:
            raise InputError(
                f"{path} belongs to the report in {folder}, which this run would replace. "
                "Copy the file elsewhere, or choose another folder"
            )


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.exists():
        raise InputError(f"{nearest} is a link to nothing; the output needs a folder")
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; the output needs a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only; the output needs a folder that can be written")


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 6 else f"{', '.join(names[:5])} and more"
