"""The fitted preparation of features, to apply to new rows and to store."""

import dataclasses
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cbjax.core import InputError
from cbjax.core.errors import require_known
from cbjax.datasets.cells import Cells
from cbjax.datasets.encoders import Encoder, Indicators, ZScore, assemble
from cbjax.datasets.options import READING, Options
from cbjax.datasets.sources import reading
from cbjax.datasets.table import Layout, Table, as_frame
from cbjax.words.amounts import counted, listing

_VERSION = 2
_KINDS: dict[str, type] = {"z_score": ZScore, "indicators": Indicators}


@dataclasses.dataclass(frozen=True, repr=False)
class Preparation:
    """How raw rows become features, as fitted to a dataset. Take it from `Loaded.preparation`."""

    _encoders: tuple[Encoder, ...]
    _layout: Layout

    def __repr__(self) -> str:
        return f"<Preparation of {counted(len(self.columns), 'column')}: {listing(self.columns)}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that new rows must have."""
        return tuple(encoder.name for encoder in self._encoders)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the features, in order."""
        return (*(name for encoder in self._encoders for name in encoder.headings), "intercept")

    @property
    def sources(self) -> tuple[str, ...]:
        """The column that each feature but the intercept comes from."""
        return tuple(encoder.name for encoder in self._encoders for _ in encoder.headings)

    def transform(self, rows: Any, **options: Any) -> tuple[np.ndarray, list[str]]:
        """The float32 features (n, d) of new rows, and notes on unseen values and new gaps.

        `rows` is a DataFrame, a list of dicts, one row as a dict or Series, or a file's path; or an
        array, if the fitted columns had no names. A file is read as the fitted one was, except for
        `options`.
        """
        require_known("option for reading", options, READING)
        if not isinstance(rows, str | Path):
            table = self._table_of(rows)
            table.layout = dataclasses.replace(table.layout, decimal=options.get("decimal"))
            return self.apply(table)
        like = dataclasses.replace(
            self._layout,
            header=not self._layout.positions,
            found_separator=self._layout.found_separator or ",",
            decimal=None,  # Each column has its own on record.
            positions=(),
        )
        source = Options(path=rows, **options)
        with reading(source, dataclasses.replace(like, **options)) as (table, _):
            return self.apply(table)

    def to_json(self) -> dict[str, Any]:
        """The preparation as plain values, which `json.dumps` takes."""
        kinds = {cls: kind for kind, cls in _KINDS.items()}
        columns = [{"kind": kinds[type(encoder)], **_plain(encoder)} for encoder in self._encoders]
        return {"version": _VERSION, "columns": columns, "layout": _plain(self._layout)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        """The preparation that `to_json` gave these values."""
        try:
            if values["version"] not in range(1, _VERSION + 1):
                raise ValueError(f"it has version {values['version']!r}: upgrade cbjax")
            columns = [dict(column) for column in values["columns"]]
            for column in columns:
                if values["version"] == 1 and column["kind"] == "z_score":
                    # Its range is not on record, but the scale was the largest size fitted.
                    mean, reach = column["mean"], 3 * column["deviation"]
                    column |= {"low": min(-1.0, mean - reach), "high": max(1.0, mean + reach)}
            encoders = tuple(_built(_KINDS[column.pop("kind")], column) for column in columns)
            layout = _built(Layout, values["layout"])
            Options(**{name: getattr(layout, name) for name in READING})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"cannot read the preparation of features: {error}") from error
        return cls(encoders, layout)

    def _table_of(self, rows: Any) -> Table:
        positions = self._layout.positions
        if isinstance(rows, Mapping) or (isinstance(rows, pd.Series) and not positions):
            rows = [dict(rows)]
        if isinstance(rows, list | tuple) and rows and all(isinstance(x, Mapping) for x in rows):
            rows = pd.DataFrame([dict(row) for row in rows])
        if isinstance(rows, pd.DataFrame):
            # pandas numbers nameless columns from 0, and a file's are numbered from 1.
            if not (positions[:1] == ("1",) and set(rows) == set(range(rows.shape[1]))):
                return Table(rows)
            rows = rows.sort_index(axis="columns")
        elif self.columns and not positions:
            raise InputError(f"give a DataFrame or a file with the columns {listing(self.columns)}")
        frame = as_frame(rows, "the rows")
        if np.ndim(typing.cast(Any, rows)) == 1 and len(positions) > 1:
            frame = frame.T
        return Table(frame, layout=Layout(positions=tuple(map(str, frame))))

    def apply(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """`transform`, for a table that has been read."""
        self._name_columns(table)
        cells, encoded = Cells(table), []
        notes = [note for note in table.notes if note.startswith("skipped")]
        for encoder in self._encoders:
            name = encoder.name
            if isinstance(encoder, Indicators):
                column = cells.categories(name, is_exact=encoder.is_exact)
                places, gaps = encoder.places(cells, column), column.codes < 0
                encoded.append(encoder.encode(column, places))
                if len(unseen := np.flatnonzero(places < 0)):
                    kind = "unseen or rare" if encoder.has_other else "unseen"
                    notes.append(
                        f"column {name!r} has {kind} values in "
                        f"{counted(int(np.isin(column.codes, unseen).sum()), 'row')}, read as "
                        f"{'(other)' if encoder.has_other else 'missing'}: "
                        + listing(column.levels[i] for i in unseen)
                    )
            else:
                is_time = encoder.is_time
                values = cells.times(name) if is_time else cells.numbers(name, encoder.decimal)
                encoded.append(encoder.encode(values))
                gaps = np.isnan(values)
                if far := int(encoder.is_far(values).sum()):
                    notes.append(
                        f"column {name!r} is far outside its fitted range in "
                        f"{counted(far, 'row')}, and is held near that range"
                    )
            if gaps.any() and not encoder.had_gaps:
                rows = counted(int(gaps.sum()), "row")
                notes.append(f"column {name!r} is missing in {rows}, and never was when fitted")
        return assemble(self._encoders, encoded, len(table.frame)), notes

    def _name_columns(self, table: Table) -> None:
        """Give the table's columns the names that they had when fitted."""
        frame, fitted = table.frame, self._layout
        if table.is_sparse:
            frame = frame.reindex(columns=list(fitted.positions or frame), fill_value=0.0)
        elif table.layout.positions and fitted.positions:
            features = [name for name in fitted.positions if name not in fitted.targets]
            if frame.shape[1] not in (len(features), len(fitted.positions)):
                raise InputError(
                    f"the rows have {counted(frame.shape[1], 'column')} with no names, and "
                    f"{len(features):,} are needed, in the order in which they were fitted"
                )
            names = features if frame.shape[1] == len(features) else list(fitted.positions)
            frame = frame.set_axis(names, axis="columns")
        # A column that has a fitted name cannot stand in for another in other letter case.
        spare = Table(frame[:0].drop(columns=list(self.columns), errors="ignore"))
        table.frame = frame.rename(
            columns={spare.find(name): name for name in self.columns if name not in frame}
        )


def _plain(value: Any) -> dict[str, Any]:
    return {name: list(item) if type(item) is tuple else item for name, item in vars(value).items()}


def _built(cls: Any, values: Mapping[str, Any]) -> Any:
    """The dataclass of these plain values, in which every list is of names."""
    lists = {name: tuple(map(str, item)) for name, item in values.items() if type(item) is list}
    return cls(**{**values, **lists})
