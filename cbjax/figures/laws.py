"""The regret laws of the main theorems, which open the page of theory checks."""

import dataclasses

import pandas as pd
from matplotlib.figure import Figure

from cbjax.analysis.verdicts import REFUTING
from cbjax.core import Learner
from cbjax.figures.controls import GreedyClaimingIGW
from cbjax.figures.runs import Runs
from cbjax.learners import EpsilonGreedy, Exp4, LinUCB, SquareCB
from cbjax.oracles import VAW
from cbjax.plotting import plot_law


@dataclasses.dataclass(frozen=True)
class Theorem:
    """A learner in the family that its bound is about."""

    name: str
    label: str
    learner: Learner
    family: str
    statement: str
    control: bool = False

    def draw(self, runs: Runs) -> Figure:
        return plot_law(runs.law(self.label, self.learner, self.family).points)

    def table(self, runs: Runs) -> pd.DataFrame:
        """The rows of `law.csv`, each with the constant."""
        law = runs.law(self.label, self.learner, self.family)
        table = law.table.merge(law.constants, on=["learner", "family"])
        return table.assign(refuted=table["verdict"].isin(REFUTING), control=self.control)


def theorems() -> list[Theorem]:
    return [
        Theorem("law", "SquareCB", SquareCB(), "tables", "√((K − 1)T ln N), with Vovk's oracle"),
        Theorem("law-exp4", "Exp4", Exp4(), "tables", "√(2KT ln N)"),
        Theorem(
            "law-epsilon-greedy", "ε-greedy", EpsilonGreedy(), "tables", "of order T^⅔(K ln N)^⅓"
        ),
        Theorem(
            "law-vaw",
            "SquareCB with VAW",
            SquareCB(oracle=VAW()),
            "linear",
            "of order √(KdT ln(1 + T/d))",
        ),
        Theorem("law-linucb", "LinUCB", LinUCB(), "linear", "of order d√T ln(1 + T/d)"),
        Theorem(
            "law-greedy",
            "greedy",
            SquareCB(rule=GreedyClaimingIGW()),
            "tables",
            "SquareCB's, which it falsely claims",
            control=True,
        ),
    ]
