"""FastCB against SquareCB, after Foster and Krishnamurthy (2021)."""

from cbjax.learners import FastCB, SquareCB
from cbjax.oracles import OGD, LogisticOGD
from cbjax.papers.charts import learning_curves
from cbjax.papers.output import compared, report_of
from cbjax.papers.trials import Method, Study, tuned_and_fixed
from cbjax.report import Report

SEEDS = 8

_GAMMAS = {"gamma": [10, 50, 100, 400, 700, 1000], "gamma_exponent": [0.25, 0.5]}
_SQUARE = _GAMMAS | {"oracle.learning_rate": [0.3, 1, 3, 10, 30]}
_LOGISTIC = _GAMMAS | {"oracle.learning_rate": [3, 10, 30, 100, 300]}

METHODS = {
    "SquareCB-square": Method(SquareCB(oracle=OGD(schedule="anytime")), _SQUARE),
    "SquareCB-logistic": Method(SquareCB(oracle=LogisticOGD(schedule="anytime")), _LOGISTIC),
    "FastCB-logistic": Method(FastCB(oracle=LogisticOGD(schedule="anytime")), _LOGISTIC),
}


def run(study: Study) -> Report:
    """The losses, the win-loss tables and the learning curves."""
    chosen = tuned_and_fixed(study.play("fastcb", METHODS))
    tables, figures, said = compared(chosen, "fastcb")
    return report_of(tables, figures | {"fastcb_curves": learning_curves(chosen["tuned"])}, said)
