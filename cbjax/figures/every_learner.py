"""The audit of every built-in learner, and the atlas that ranks them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cbjax.figures.runs import HORIZONS, Runs
from cbjax.law.formulas import values_of
from cbjax.plotting import plot_audit
from cbjax.plotting.axes import log_scale
from cbjax.plotting.theme import COLUMN, series
from cbjax.search.sizes import Sizes

_UNRANKED = "constant", "exp3", "supervised", "tsallis_inf", "ucb1", "uniform"
_RATES = {"tables": "√(KT ln N)", "linear": "√(KdT)", "adversary": "√(KT ln N)"}


def table(runs: Runs) -> pd.DataFrame:
    """The rows of `audit.csv`."""
    return runs.audit.drop(columns="instance")


def audit(runs: Runs) -> Figure:
    """Where each learner works, and where it breaks.

    [The audit](audit.md) of every built-in learner at its default settings, and of SquareCB with
    the greedy rule. It has a quarter of the default budget and of the seeds. Where the learner has
    a bound it climbs every size, and elsewhere it stops at T = 2¹⁶.
    Each cell has the slope in T on the hardest instances found, and the largest share of its bound
    that the learner reaches at any size. A violated bound would be boxed, and none is. FALCON and
    ILTCB are steep here by their [constants](#constants), and RegCB by its practical `confidence`,
    which no theorem covers. On so few seeds, a regret with heavy tails can have no slope, or a
    share above 100% that is only noise.
    """
    rows = runs.audit
    figure = Figure(figsize=(1.6 * COLUMN, 0.9 + 0.22 * rows["learner"].nunique()))
    plot_audit(rows, figure.subplots())
    return figure


def atlas(runs: Runs) -> Figure:
    """The built-in learners, ranked by their worst-case constant.

    The worst regret that the audit above found at T = 2¹⁶, K = 4, N = 8, d = 4 and two contexts,
    over the same rate for all, with its 95% interval over seeds. A learner appears in the families
    of its own setting, unless it ignores contexts or sees every action's loss. It is also left out
    where its regret comes so seldom that the interval reaches 0. All are at their default settings,
    and a search may have missed a learner's worst case.
    """
    rows, figure = atlas_table(runs), Figure(figsize=(2 * COLUMN, 3.3))
    families = [(name, own) for name in _RATES if len(own := rows[rows["family"] == name])]
    for axes, (family, own) in zip(
        figure.subplots(1, len(families), squeeze=False)[0], families, strict=True
    ):
        places, look = np.arange(len(own)), series(list(_RATES).index(family))
        axes.hlines(places, own["constant_low"], own["constant_high"], color=look["color"])
        axes.plot(own["constant"], places, linestyle="none", **look)
        axes.set_yticks(places, own["learner"])
        axes.set(title=family, xlabel=f"regret over {_RATES[family]}")
        axes.set_ylim(len(own) - 0.5, -0.5)
        log_scale(axes, "x")
    return figure


def atlas_table(runs: Runs) -> pd.DataFrame:
    """The constants, the least of each family first."""
    rows = runs.survey
    is_ranked = (rows["setting"] != "outside") & rows["family"].isin(list(_RATES))
    is_ranked &= ~rows["learner"].isin(_UNRANKED)
    rows, top = (
        rows[is_ranked & ((rows["regret_low"] > 0) | runs.quick)],
        [Sizes(horizon=HORIZONS[-1])],
    )
    rates = rows["family"].map({family: values_of(rate, top)[0] for family, rate in _RATES.items()})
    table = rows[["learner", "family", "bound_violated"]].assign(
        **{f"constant{end}": rows[f"regret{end}"] / rates for end in ("", "_low", "_high")}
    )
    return table.sort_values(["family", "constant"])
