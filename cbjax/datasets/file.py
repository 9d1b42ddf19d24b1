"""Loading a dataset from its options: `kind = "dataset"` in a sweep file."""

from pathlib import Path
from typing import Any

from cbjax.core.errors import require_known
from cbjax.core.fields import settings_of
from cbjax.datasets.loaded import Loaded
from cbjax.datasets.options import Options
from cbjax.datasets.prepare import prepare
from cbjax.datasets.sources import reading


class DatasetFile(Options):
    """Real data as a bandit: a labelled file, every action's loss or reward, or candidates."""

    kind = "dataset"

    def load(self) -> Loaded:
        """Read and prepare the data."""
        with reading(self) as (table, source):
            return prepare(table, source, self)


def load(path: str | Path | None = None, **options: Any) -> Loaded:
    """Read a file as an environment. The options are the other fields of `DatasetFile`."""
    require_known("dataset option", options, settings_of(DatasetFile))
    return DatasetFile(path=path, **options).load()
