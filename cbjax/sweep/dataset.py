"""A sweep's results as users hold them: a dataset that selects by setting, and shows its answer."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.runs import as_results
from cbjax.analysis.selection import matches
from cbjax.analysis.summaries import summarize
from cbjax.core.errors import InputError, unknown
from cbjax.report.leads import least_regret, short_rows
from cbjax.words.names import short_name
from cbjax.words.tables import readable

_MOST_ROWS = 16


class Results(xr.Dataset):
    """An `xarray.Dataset` in all else.

    An index over `point` could select too, but would refuse users' `set_index` and `concat`.
    """

    __slots__ = ()

    def sel(self, indexers: Any = None, *options: Any, **named: Any) -> Any:
        """Also by any coordinates of the points at once: a value, a list or a slice of each.

        A path may go by its end, as in `gap=0.1`. Numbers need only agree to four digits.
        """
        wanted = {**indexers, **named} if isinstance(indexers, Mapping) else named
        paths = [str(name) for name, values in self.coords.items() if values.dims == ("point",)]
        own = {name: wanted[name] for name in wanted if name not in {*self.dims, "drop"}}
        if options or not own or own.keys() & {"method", "tolerance", *self.xindexes} or not paths:
            return super().sel(indexers, *options, **named)
        keep = np.ones(self.sizes["point"], bool)
        for name, value in own.items():
            keep &= _where(self._column(name, paths), value)
        if not keep.any():
            raise InputError(f"no point has {' and '.join(f'{k} = {v}' for k, v in own.items())}")
        rows = np.flatnonzero(keep)
        is_one = len(rows) == 1 and all(map(np.isscalar, own.values()))
        rest = {name: value for name, value in wanted.items() if name not in own}
        return self.isel(point=rows[0] if is_one else rows, drop=rest.get("drop", False)).sel(
            **rest
        )

    def _column(self, name: str, paths: list[str]) -> pd.Series:
        """Each point's value. Learners' settings of one name, such as gamma, act as one."""
        ends = {
            path: short_name(path).removeprefix("env.").removeprefix("feedback.") for path in paths
        }
        meant = [name] if name in paths else [path for path in paths if ends[path] == name]
        if not meant:
            raise unknown("setting", name, dict.fromkeys([*ends.values(), *map(str, self.dims)]))
        if len(set(map(short_name, meant))) > 1:
            raise InputError(f"{name} could be {' or '.join(meant)}: give the whole path")
        columns = pd.DataFrame({path: self[path].to_numpy() for path in meant})
        return columns.mask(columns == "").bfill(axis=1).iloc[:, 0].rename(name)

    def _repr_html_(self) -> str:
        try:
            results = as_results(self)
            summary = summarize(results)
            answer, (rows, how) = " ".join(least_regret(results, summary)), short_rows(summary)
        except (KeyError, ValueError, IndexError, InputError):  # Cut down, as by a mean over seeds.
            return super()._repr_html_()
        cells, shared = readable(rows.head(_MOST_ROWS))
        rest = f"analysis.summarize has all {len(summary):,} rows." * (len(cells) < len(summary))
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(answer)}</p>'
            f"{cells.to_html(index=False, border=0)}<p>{escape(f'{how} {shared} {rest}')}</p></div>"
            f"<details><summary>The dataset</summary>{super()._repr_html_()}</details>"
        )


def _where(column: pd.Series, value: Any) -> np.ndarray:
    if isinstance(value, slice):
        ends = column.dropna().agg(["min", "max"])
        low, high = (
            end if v is None else v for v, end in zip((value.start, value.stop), ends, strict=True)
        )
        return column.between(low, high).to_numpy()
    return matches(column, np.ravel(value).tolist())
