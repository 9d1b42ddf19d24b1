"""The record, in an output folder, of the files that cbjax wrote there and what they held."""

import dataclasses
import hashlib
import re
from pathlib import Path
from typing import Self

FILE = ".cbjax-outputs"

_HEADER = re.compile(r"cbjax (\w+) ?(\w*)")
# Before 0.3.0 the first line named no command, and each could be told by one of its files.
_OLD_COMMANDS = {"summary.csv": "sweep", "audit.csv": "audit", "estimates.csv": "logs"}


def checksum(path: Path) -> str:
    """Of a file's bytes; empty for a link, a folder or nothing, none of which cbjax wrote."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclasses.dataclass(frozen=True)
class Ledger:
    """As text, it has a line for the command and then a line for each entry."""

    command: str
    entries: frozenset[tuple[str, str]]
    """Names and checksums. While a file is being replaced, both of its checksums are here."""
    fingerprint: str = ""
    """Of the report that the files show."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FILE
        text = path.read_text("utf-8", errors="replace") if path.is_file() else ""
        first, *lines = text.splitlines() or [""]
        pairs = (line.partition(" ") for line in lines)
        entries = {(name, digest) for digest, _, name in pairs if digest and name}
        if header := _HEADER.fullmatch(first):
            return cls(header[1], frozenset(entries), header[2])
        # Before 0.3.0 a sweep did not list its results either.
        if (folder / "cbjax-tiles").is_dir() and (digest := checksum(folder / "results.nc")):
            return cls("sweep", frozenset({*entries, ("results.nc", digest)}))
        commands = [_OLD_COMMANDS[name] for name, _ in entries if name in _OLD_COMMANDS]
        return cls(min(commands, default=""), frozenset(entries))

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self.entries}

    def is_intact(self, folder: Path, name: str) -> bool:
        """Whether this file is there, just as cbjax wrote it."""
        return name in self.names and (name, checksum(folder / name)) in self.entries

    def write(self, path: Path) -> None:
        lines = [f"cbjax {self.command} {self.fingerprint}".strip()]
        lines += [f"{digest} {name}" for name, digest in sorted(self.entries)]
        path.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")
