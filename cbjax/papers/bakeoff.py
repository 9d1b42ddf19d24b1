"""The bake-off of Bietti, Agarwal and Langford (2021), with ridge regression under every method."""

import pandas as pd

from cbjax.learners import AdaCB, Cover, LinUCB, RegCB, SquareCB, Supervised, Thompson
from cbjax.oracles import Ridge
from cbjax.papers.charts import loss_distributions
from cbjax.papers.output import compared, report_of
from cbjax.papers.trials import Method, Study, tuned_and_fixed
from cbjax.report import Report
from cbjax.rules import EpsilonGreedy, Greedy

SEEDS = 4

_BASELINE = "supervised"
_GAMMAS = {"gamma": [10, 100, 1000]}

METHODS = {
    "greedy": Method(SquareCB(oracle=Ridge(), rule=Greedy())),
    "ε-greedy": Method(
        SquareCB(oracle=Ridge(), rule=EpsilonGreedy()), {"rule.explore_prob": [0.02, 0.05, 0.1]}
    ),
    "Cover-NU": Method(Cover(num_policies=4, uniform=False), {"psi": [0.01, 0.1, 1]}),
    "RegCB-opt": Method(RegCB(), {"confidence": [0.001, 0.01, 0.1]}),
    "LinUCB": Method(LinUCB(), {"beta_multiplier": [0.3, 1, 3]}),
    "Thompson": Method(Thompson(), {"scale": [0.01, 0.03, 0.1]}),
    "SquareCB": Method(SquareCB(oracle=Ridge(), gamma_exponent=0.5), _GAMMAS),
    "AdaCB": Method(AdaCB(oracle=Ridge()), _GAMMAS),
    _BASELINE: Method(Supervised(oracle=Ridge())),
}


def run(study: Study) -> Report:
    """The losses, the win-loss tables and the distribution of normalised loss."""
    chosen = tuned_and_fixed(study.play("bakeoff", METHODS))
    tables, figures, said = compared(chosen, "bakeoff")
    tables["bakeoff_normalised"] = losses = normalised(tables["bakeoff_losses"])
    return report_of(tables, figures | {"bakeoff_normalised": loss_distributions(losses)}, said)


def normalised(losses: pd.DataFrame) -> pd.DataFrame:
    """(loss − baseline)/baseline, where the baseline counts as making at least one mistake."""
    is_baseline = losses["learner"] == _BASELINE
    keys = ["tuning", "dataset"]
    baseline = losses.loc[is_baseline, [*keys, "loss"]].rename(columns={"loss": "baseline"})
    both = losses[~is_baseline].merge(baseline, on=keys)
    ratio = (both["loss"] - both["baseline"]) / both["baseline"].clip(lower=1 / both["rows"])
    return both[[*keys, "learner"]].assign(normalised_loss=ratio)
