"""From a log's evaluation to its report."""

import pandas as pd

from cbjax.logs import words
from cbjax.logs.evaluation import Evaluation
from cbjax.logs.log import Log
from cbjax.report import Report, Section, comparing
from cbjax.words.amounts import number

FILES = *comparing.FILES, "estimates.csv"

_MOST_DRAWN, _MOST_ROWS = 18, 500
_CAPTION = "Each policy's value a row, with its 95% interval. The line is the logger's."
_EVIDENCE = (
    "Effective rows are (Σw)²/Σw² of the weights w. Effective rewards are "
    "the rows that carry the variance. Sound weights average 1."
)


def report_of(found: Evaluation, log: Log, name: str) -> Report:
    """For the log in the file of this name."""
    drawn, noun = words.leading(found.ranking, _MOST_DRAWN), "loss" if log._is_loss else "reward"
    return comparing.comparison_report(
        title=f"Policies on {name}",
        sentences=found.answer,
        picture=comparing.values_picture(drawn, "logged", f"{noun} a row", _CAPTION),
        table=words.short_table(found.ranking, found._figures, noun),
        ranking=found.ranking,
        method=words.METHOD,
        warnings=found.warnings,
        reading=log.description,
        sections=[
            Section("Every estimator", [words.ESTIMATORS, _by_estimator(found)]),
            Section("How much evidence there is", [_EVIDENCE, _evidence(found.ranking)]),
        ],
        files={"estimates.csv": found.estimates},
    )


def _by_estimator(found: Evaluation) -> pd.DataFrame:
    show, cells = found._figures, {name: {} for name in found.ranking["policy"]}
    for row in found.estimates.to_dict("records"):
        interval = show.between(row["low"], row["high"]).replace(" ", "\N{NO-BREAK SPACE}")
        text = f"{show(row['value'])} ({interval})".replace("– (–)", "–")
        cells.setdefault(row["policy"], {})[row["estimator"]] = text
    table = pd.DataFrame({"policy": name, **own} for name, own in cells.items() if own)
    return table.head(_MOST_ROWS).fillna("")


def _evidence(ranking: pd.DataFrame) -> pd.DataFrame:
    rows = ranking.head(_MOST_ROWS)
    shown = rows[["policy"]].copy()
    for name in "effective_rows", "effective_rewards":
        shown[name] = rows[name].map("{:,.0f}".format)
    for name in "mean_weight", "largest_weight":
        shown[name] = ["" if pd.isna(value) else number(value) for value in rows[name]]
    return shown.assign(standing=rows["standing"]).rename(columns=lambda n: n.replace("_", " "))
