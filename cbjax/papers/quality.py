"""How the recommended settings are chosen, and what they reach on all the datasets."""

import dataclasses

from cbjax.analysis import mean_interval
from cbjax.learners import fourier_squarecb, recommended
from cbjax.papers.charts import losses_by_dataset
from cbjax.papers.output import report_of
from cbjax.papers.trials import Method, Study, best_settings, mean_losses, require_finished
from cbjax.report import Report

SEEDS = 10

CANDIDATES = {
    "fourier": Method(
        fourier_squarecb(),
        {
            "oracle.bandwidth": [0.5, 0.8, 1.3],
            "oracle.oracle.regularizer": [0.25, 1],
            "gamma": [100, 1000],
        },
    ),
    "linear": Method(
        recommended(linear=True),
        {"oracle.regularizer": [1, 10, 100], "gamma": [30, 100, 300, 1000]},
    ),
    "kernel": Method(
        recommended(),
        {
            "oracle.bandwidth": [0.3, 0.4, 0.55],
            "oracle.regularizer": [0.1, 0.3],
            "gamma": [100, 1000],
        },
    ),
}


def run(study: Study) -> Report:
    """Rank the candidates on every other dataset, then measure the shipped settings on all."""
    choosing = dict(list(study.datasets.items())[::2])
    tried = dataclasses.replace(study, datasets=choosing, seeds=1).play("choice", CANDIDATES)

    shipped = {name: Method(method.learner) for name, method in CANDIDATES.items()}
    trials = study.play("quality", shipped)
    require_finished(trials)
    # Trials come with their seeds innermost.
    mean, low, high = mean_interval(trials["loss"].to_numpy().reshape(-1, study.seeds))
    losses = trials.loc[trials["seed"] == 0, ["dataset", "learner"]]
    half = ["choosing" if dataset in choosing else "held-out" for dataset in losses["dataset"]]
    losses = losses.assign(half=half, loss=mean, loss_low=low, loss_high=high)

    best = best_settings(tried, ["learner"])
    summary = losses.pivot_table("loss", "half", "learner", margins=True, margins_name="all")
    return report_of(
        {"quality_choice": mean_losses(tried, ["learner"]), "quality_losses": losses},
        {"quality_losses": losses_by_dataset(losses)},
        {
            "Best candidates on the choosing half:": best.to_string(index=False),
            "Mean loss of the shipped settings:": summary[list(shipped)].round(3).to_string(),
        },
    )
