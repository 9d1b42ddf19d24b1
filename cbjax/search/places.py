"""Where a command's searches run, are stored and are reported."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import TypeVar

from cbjax.core.store import Store
from cbjax.core.terminal import progress_bar
from cbjax.remote import connected
from cbjax.report import OutputFolder
from cbjax.search.arena import Arena, Work
from cbjax.search.playing import Court

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Place:
    """With no `out`, nothing is kept. Without `writes`, only the trials are."""

    out: Path | None = None
    writes: bool = True
    progress: bool = False
    scheduler: str | None = None
    tell: Callable[[str], None] = lambda text: None
    """It is given what there is to say before the end."""

    @contextlib.contextmanager
    def opened(
        self, command: str, names: Iterable[str], court: Court
    ) -> Generator[tuple[Arena, OutputFolder | None]]:
        """The arena, and the folder if there is to be a report. It refuses before any work."""
        folder = OutputFolder(self.out, command, names) if self.out and self.writes else None
        store = Store(self.out / f".cbjax-{command}") if self.out else None
        with connected(self.scheduler) as client, folder or contextlib.nullcontext():
            yield Arena(court, store, client), folder

    def finish(self, arena: Arena, label: str, rounds: float, work: Work[Result]) -> Result:
        """Run a search of about so many rounds."""
        with progress_bar(label, rounds, self.progress) as advance:
            result = dataclasses.replace(arena, advance=advance).finish(work)
            advance(rounds)
        return result
