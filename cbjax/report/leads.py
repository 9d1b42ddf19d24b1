"""Which learner has the least regret, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.intervals import mean_error
from cbjax.analysis.leaders import Leaders, leaders
from cbjax.analysis.margins import margin
from cbjax.analysis.points import at_horizon, groups
from cbjax.analysis.ranking import Gain, Ranking
from cbjax.words.amounts import amount, listed_in_words
from cbjax.words.names import heading, settings_text

_MOST_NAMED, _FEW_ROWS = 4, 8


def short_rows(summary: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Every row of a small summary, or the leaders of a large one, and how they were chosen."""
    found = leaders(summary)
    if len(found.rows) < len(summary) <= _FEW_ROWS:
        return summary, ""
    choices = ["the largest horizon"] if found.has_shorter else []
    if found.best_over:
        choices.append(f"its best {_word(found.best_over, 'setting')}")
    if found.worst_over:
        choices.append(f"its worst {_word(found.worst_over, 'instance')}")
    return found.rows, f"Each learner is at {listed_in_words(choices)}." if choices else ""


def _word(paths: list[str], otherwise: str) -> str:
    """The one name that these paths have, if they have one."""
    names = set(map(heading, paths))
    return names.pop() if len(names) == 1 else otherwise


def least_regret(results: xr.Dataset, summary: pd.DataFrame) -> Iterator[str]:
    """The answer first."""
    found = leaders(summary)
    rows, trials = found.rows.dropna(subset="regret"), at_horizon(results, "regret")
    if rows.empty:
        where = "" if summary["regret"].isna().all() else " at the points that would be compared"
        yield f"Every trial failed{where}."
    elif len(tasks := groups(rows, found.named)) == 1:
        yield from _on_one_task(rows, found, trials)
    elif rows["learner"].nunique() == 1:
        ends = rows.loc[[rows["regret"].idxmin(), rows["regret"].idxmax()]]
        low, high = map(
            "{} at {}".format, ends["regret"].map(amount), settings_text(ends, found.named)
        )
        yield f"The regret of {rows['learner'].iloc[0]} runs from {low} to {high}."
    else:
        wins = pd.Series([task["learner"].iloc[0] for task in tasks]).value_counts()
        (name, count), *others = list(wins.items())[:_MOST_NAMED]
        parts = [f"{name} has the least mean regret on {count} of the {len(tasks)} tasks"]
        yield listed_in_words(parts + [f"{name} on {count}" for name, count in others]) + "."
        clear = sum(not _ranking(task, trials).ties for task in tasks if len(task) > 1)
        yield f"Paired by seed, the lead is beyond noise on {clear} of the {len(tasks)}."
    if failed := summary["failed"].sum():
        yield f"{failed:,} of {summary['seeds'].sum():,} trials failed, and are left out."


def _on_one_task(rows: pd.DataFrame, found: Leaders, trials: np.ndarray) -> Iterator[str]:
    best, others = rows.iloc[0], rows.index[1:]
    regret = "worst-case regret" if found.worst_over else "regret"
    if others.empty:
        text = f"{best['learner']} has a {regret} of "
    else:
        text = f"{best['learner']} has the least {regret}{_among(rows)}: "
    text += amount(best["regret"], best["regret_low"], best["regret_high"])
    text += f" after {best['horizon']:,} rounds"
    if setting := settings_text(rows, found.best_over).iloc[0]:
        text += f", at {setting}"
    if best["bound"] > 0:
        text += f", against a bound of {amount(best['bound'])}"
    yield text + "."
    if others.empty:
        return
    ranking = _ranking(rows, trials)
    leads = [ranking.gain(best["learner"], name) for name in ranking.rivals[1:]]
    if any(np.isnan(lead.low) for lead in leads):
        yield "There are too few seeds for an interval, so that lead may be noise."
    elif ties := ranking.ties:
        rest = [f"{len(ties) - _MOST_NAMED} more"] if len(ties) > _MOST_NAMED else []
        yield f"It is not shown to beat {listed_in_words(ties[:_MOST_NAMED] + rest)}."
    else:
        yield f"Paired by seed, it leads {ranking.rivals[1]} by {amount(*leads[0])}."


def _ranking(rows: pd.DataFrame, trials: np.ndarray) -> Ranking:
    """The learners of one task in the order of their rows, with gains that are paired by seed."""
    regrets = dict(zip(rows["learner"], trials[rows.index], strict=True))

    def gain(name: str, over: str) -> Gain:
        lead = regrets[over] - regrets[name]
        mean, reach = float(mean_error(lead)[0]), margin(0, [lead], len(regrets) - 1)
        return Gain(mean, mean - reach, mean + reach)

    return Ranking({name: -place for place, name in enumerate(regrets)}, gain)


def _among(rows: pd.DataFrame) -> str:
    is_passed_over = rows["regret"].min() < rows["regret"].iloc[0]
    return " of those with no failed trial" if is_passed_over else ""


def nearest_bound(ratios: pd.DataFrame) -> Iterator[str]:
    """From `bound_ratios`, if there are bounds and none is violated."""
    if ratios["ratio"].count() and not ratios["bound_violated"].any():
        share = max(np.ceil(100 * ratios["ratio"].max()), 1)
        yield (
            f"No learner's own bound is violated: mean regret is at most {share:.0f}% of its bound."
        )


def edges(summary: pd.DataFrame) -> Iterator[str]:
    """A warning for each best setting that a wider grid might better."""
    found = leaders(summary)
    for name, rows in found.rows.dropna(subset="regret").groupby("learner", sort=False):
        for path in found.best_over:
            grid = summary.loc[summary["learner"] == name, path]
            if grid.dtype.kind in "iuf" and grid.nunique() > 2:
                for end, edge in ("lower", grid.min()), ("upper", grid.max()):
                    if edge != 0 and (rows[path] == edge).any():
                        yield f"{name}: the best {heading(path)} is on the grid's {end} edge"
