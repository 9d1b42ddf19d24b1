"""How the recommended settings are chosen, and what they reach on all the datasets."""

import dataclasses

from cbjax.analysis import mean_interval
from cbjax.core.terminal import say
from cbjax.learners import fourier_squarecb, recommended
from cbjax.papers.charts import losses_by_dataset
from cbjax.papers.output import write_figure, write_table
from cbjax.papers.trials import Method, Study, best_settings, mean_losses, require_finished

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


def run(study: Study) -> None:
    """Rank the candidates on every other dataset, then measure the shipped settings on all."""
    choosing = dict(list(study.datasets.items())[::2])
    tried = dataclasses.replace(study, datasets=choosing, seeds=1).play("choice", CANDIDATES)
    write_table(mean_losses(tried, ["learner"]), study.out / "quality_choice.csv")

    shipped = {name: Method(method.learner) for name, method in CANDIDATES.items()}
    trials = study.play("quality", shipped)
    require_finished(trials)
    # Trials come with their seeds innermost.
    mean, low, high = mean_interval(trials["loss"].to_numpy().reshape(-1, study.seeds))
    losses = trials.loc[trials["seed"] == 0, ["dataset", "learner"]]
    half = ["choosing" if dataset in choosing else "held-out" for dataset in losses["dataset"]]
    losses = losses.assign(half=half, loss=mean, loss_low=low, loss_high=high)
    write_table(losses, study.out / "quality_losses.csv")
    write_figure(losses_by_dataset(losses), study.out / "quality_losses")

    best = best_settings(tried, ["learner"])
    say(f"\nBest candidates on the choosing half:\n{best.to_string(index=False)}")
    summary = losses.pivot_table("loss", "half", "learner", margins=True, margins_name="all")
    say(f"\nMean loss of the shipped settings:\n{summary[list(shipped)].round(3).to_string()}")
