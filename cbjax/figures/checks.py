"""The theory checks of `checks.toml`: which claims share a figure, and what to say of them."""

import dataclasses
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from cbjax.analysis import Finding, claims_table
from cbjax.figures.runs import Runs
from cbjax.plotting import plot_findings
from cbjax.settings.files import read_table
from cbjax.sweep.catalog import bundled


@dataclasses.dataclass(frozen=True)
class Row:
    """One claim of a sweep file."""

    sweep: str
    label: str
    drawn: bool = True
    """False for a row that only explains another, and would crowd the figure."""
    control: bool = False
    """Whether it must be refuted or violate its bound, to show that the check can fail."""


@dataclasses.dataclass(frozen=True)
class Check:
    """One figure of claims, and its section of the page."""

    name: str
    title: str
    rows: list[Row]
    theorem: str = ""
    """A check without one is not on the page, and is built only when it is named."""
    instance: str = ""
    note: str = ""
    """What its numbers say, where the verdicts alone would mislead."""
    main: str = ""
    """For one of the main results that open the page, what it says."""

    def _measured(self, runs: Runs) -> list[tuple[Row, Finding]]:
        return [(row, found) for row in self.rows for found in runs.findings(row.sweep, row.label)]

    def table(self, runs: Runs) -> pd.DataFrame:
        """The rows as in `claims.csv`, and how they were measured. The page is written from it."""
        measured = self._measured(runs)
        results = [runs.results(row.sweep) for row, _ in measured]
        return claims_table(found for _, found in measured).assign(
            control=[row.control for row, _ in measured],
            seeds=[each.sizes["seed"] for each in results],
            jax_version=[each.attrs["jax_version"] for each in results],
        )

    def draw(self, runs: Runs) -> Figure:
        """The figure."""
        findings = [finding for row, finding in self._measured(runs) if row.drawn]
        return plot_findings(findings, title=self.title)


def read_checks() -> list[Check]:
    """Those of the page, in its order, and one for each other file of `sweeps/claims/`."""
    checks = {}
    for name, table in read_table(Path(__file__).with_name("checks.toml")).items():
        usual = table.pop("sweep", name)
        rows = [Row(f"claims/{row.pop('sweep', usual)}", **row) for row in table.pop("rows")]
        checks[name] = Check(name=name, rows=rows, **table)
    for sweep, path in bundled().items():
        folder, _, name = sweep.partition("/")
        if folder == "claims" and name not in checks:
            table = read_table(path)
            rows = [Row(sweep, claim["label"]) for claim in table["claims"]]
            checks[name] = Check(name, table["title"], rows)
    return list(checks.values())
