"""An experiment's files: tables as CSV, figures as PNG and PDF."""

import pandas as pd
from matplotlib.figure import Figure

from cbjax.analysis.wins import BAKE_OFF, FIVE_PERCENT, win_loss
from cbjax.papers.charts import win_tables
from cbjax.report import Picture, Report, Section, Verbatim
from cbjax.report.parts import Content


def report_of(
    tables: dict[str, pd.DataFrame], figures: dict[str, Figure], said: dict[str, str]
) -> Report:
    """Tables keep four decimals, figures come as PNG and PDF, and `said` is printed."""
    files: dict[str, Content] = {f"{name}.csv": table.round(4) for name, table in tables.items()}
    for name, figure in figures.items():
        files[f"{name}.png"] = files[f"{name}.pdf"] = Picture(lambda _, figure=figure: figure)
    sections = [Section(k, [k, Verbatim(text)], is_printed=True) for k, text in said.items()]
    return Report(title="", sections=sections, files=files, has_page=False)


def compared(
    chosen: dict[str, pd.DataFrame], name: str
) -> tuple[dict[str, pd.DataFrame], dict[str, Figure], dict[str, str]]:
    """For `report_of`: the losses and win-loss tables under each way of tuning."""
    trials = pd.concat([reported.assign(tuning=tuning) for tuning, reported in chosen.items()])
    keys = ["tuning", "dataset", "rows", "learner", "setting"]
    losses = trials.groupby(keys, sort=False, as_index=False)["loss"].mean()

    def tables(threshold: float) -> dict[str, pd.DataFrame]:
        return {tuning: win_loss(runs, threshold=threshold) for tuning, runs in chosen.items()}

    wins = tables(BAKE_OFF)
    counts = pd.concat(wins, names=["tuning"]).reset_index()
    figure = win_tables(wins, trials["dataset"].nunique(), BAKE_OFF)

    # With both thresholds in sight, an order that hangs on one of them shows.
    totals = {
        f"net wins, |z| > {threshold}": pd.concat(tables(threshold), names=["tuning"]).sum(axis=1)
        for threshold in (BAKE_OFF, FIVE_PERCENT)
    }
    means = losses.groupby(["tuning", "learner"], sort=False)["loss"].mean()
    summary = pd.DataFrame({"mean loss": means.round(3), **totals})
    return (
        {f"{name}_losses": losses, f"{name}_wins": counts},
        {f"{name}_wins": figure},
        {"Mean loss and net wins:": summary.to_string()},
    )
