"""Reasons to distrust a measured slope."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.claims import Claim
from cbjax.analysis.fits import Bend, Fit
from cbjax.analysis.intervals import mean_interval
from cbjax.analysis.selection import Selection
from cbjax.words import cautions as said
from cbjax.words.names import heading, short_name

_FEWEST_IN_THE_TAIL = 5
_OPENING_ROUNDS = 32
_SATURATED = 0.8  # The share of the opening regret per round that a whole run still pays.


def cautions(
    results: xr.Dataset, claim: Claim, selection: Selection, chosen: np.ndarray, fit: Fit, x: str
) -> Iterator[str]:
    """The warnings for a fit through the `chosen` positions of the selection."""
    fitted, y = selection.points.iloc[chosen], claim.y

    def places(which: np.ndarray) -> str:
        return said.places(fitted[which], len(fitted), selection.along)

    fitted_as = f"each rise of {y}" if selection.rate and selection.rate.has_constant else y
    if np.isnan(fit.slope) and not claim.bound:
        yield said.NO_SLOPE.format(y=fitted_as)
    elif np.isnan(fit.low) and not claim.bound:
        yield said.NO_INTERVAL.format(y=fitted_as)
    if fit.bend is not None:
        yield bend_warning(fit.bend, x)
    if claim.quantile is not None:
        beyond = results.sizes["seed"] * min(claim.quantile, 1 - claim.quantile)
        if beyond < _FEWEST_IN_THE_TAIL:
            yield said.THIN_TAIL.format(beyond=beyond)
    if failed := (results["failed_at"].to_numpy()[selection.points.index] > 0).sum():
        yield said.FAILED.format(count=failed)
    for case, paths in (("worst", selection.worst_over), ("best", selection.best_over)):
        for path in paths:
            grid = selection.points[path]
            if grid.dtype.kind not in "iuf":  # Names and switches have no edge.
                continue
            for end, edge in (("lower", grid.min()), ("upper", grid.max())):
                if (on_edge := (fitted[path] == edge).to_numpy()).any():
                    name = short_name(path)
                    yield said.EDGE.format(case=case, name=name, end=end, places=places(on_edge))
    if y.endswith("regret") and (saturated := _saturated(results, y, fitted.index)).any():
        yield said.SATURATED.format(places=places(saturated))


def bend_warning(bend: Bend, x: str) -> str:
    """What to say of a curve that bends, and of the rate if that bends too."""
    is_straight = abs(bend.rate_after - bend.rate_before) < 0.01
    words = said.BEND if is_straight else said.BEND + said.RATE_BENDS
    return words.format(x=heading(x), **bend._asdict())


def _saturated(results: xr.Dataset, y: str, rows: pd.Index) -> np.ndarray:
    """Where regret per round over the whole run is close to the most that its opening suggests."""
    saturated = []
    for row in rows:
        rounds, trials = results["round"].to_numpy()[row], results[y].to_numpy()[row]
        early = np.flatnonzero(rounds <= min(_OPENING_ROUNDS, rounds[-1] / 16))
        ends = [early.max(initial=0), -1]
        mean, _, high = mean_interval(trials[:, ends] / rounds[ends], axis=0)
        opening = np.fmax(mean[0], high[0])
        saturated.append(early.size > 0 and 0 < _SATURATED * opening <= mean[1])
    return np.array(saturated)
