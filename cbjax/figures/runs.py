"""The sweeps behind the figures: each is run once, however many figures use it."""

import functools
import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from cbjax import audit, law, sweep
from cbjax.analysis import Claim, Finding, check_claims
from cbjax.core import Learner
from cbjax.law import Law
from cbjax.learners import SquareCB
from cbjax.rules import Greedy
from cbjax.settings.files import read_table
from cbjax.settings.kinds import kinds_of
from cbjax.sweep import catalog

HORIZONS = 2**10, 2**12, 2**14, 2**16
"""Of the survey."""

_SIZES = ("env.num_actions", "env.num_functions", "env.num_contexts", "env.dimension")
_SIZES += ("env.base.num_actions",)
_AUDIT: dict[str, Any] = {"budget": 4, "seeds": 16}
_QUICK_HORIZON = 256
_QUICK_BUDGET = 0.001
_QUICK_AUDIT: dict[str, Any] = {
    "families": "adversary",
    "horizon": [16, 32],
    "seeds": 2,
    "budget": _QUICK_BUDGET,
}


class Runs:
    """Bundled sweeps by name, stored under one folder."""

    def __init__(self, folder: Path, quick: bool) -> None:
        self.quick = quick
        self._folder = folder / "quick" if quick else folder
        self._results: dict[str, xr.Dataset] = {}
        self._laws: dict[str, Law] = {}

    def results(self, name: str) -> xr.Dataset:
        """A sweep's results. Whatever is not stored yet is played first."""
        if name not in self._results:
            table = read_table(catalog.bundled()[name])
            self._results[name] = sweep.run(
                shrunk(table) if self.quick else table,
                self._folder / name,
                **self._options,
            )
        return self._results[name]

    def findings(self, name: str, label: str) -> list[Finding]:
        """What a sweep says about its claim with this label, unless a quick run left it out."""
        results = self.results(name)
        claims = json.loads(results.attrs["sweep"])["claims"]
        return check_claims(results, [Claim(**each) for each in claims if each["label"] == label])

    @functools.cached_property
    def _learners(self) -> dict[str, Learner]:
        learners: dict[str, Any] = {kind: cls() for kind, cls in kinds_of(Learner).items()}
        learners["squarecb, greedy"] = SquareCB(rule=Greedy())
        return {"exp4": learners["exp4"]} if self.quick else dict(sorted(learners.items()))

    @functools.cached_property
    def survey(self) -> pd.DataFrame:
        """The audit's table for every built-in learner and for greedy, along the horizon alone."""
        return self._audit(self._learners, **_QUICK_AUDIT if self.quick else {"horizon": HORIZONS})

    @functools.cached_property
    def audit(self) -> pd.DataFrame:
        """The survey, with a climb up every size wherever there is a bound to violate."""
        if self.quick:
            return self.survey
        bounded = self.survey.dropna(subset="ratio_to_bound").groupby("learner")["family"]
        climbs = [
            self._audit({str(name): self._learners[str(name)]}, families=list(own))
            for name, own in bounded
        ]
        table = pd.concat([*climbs, self.survey]).drop_duplicates(["learner", "family"])
        return table.sort_values("learner", kind="stable")

    def _audit(self, learners: dict[str, Learner], **options: Any) -> pd.DataFrame:
        return audit.run(
            learners, self._folder / "audit", **self._options, **_AUDIT | options
        ).table

    def law(self, name: str, learner: Learner, family: str) -> Law:
        """At the default effort."""
        if name not in self._laws:
            options: dict[str, Any] = {"budget": _QUICK_BUDGET, "seeds": 2} if self.quick else {}
            self._laws[name] = law.run(
                {name: learner}, self._folder / "laws", families=family, **self._options, **options
            )
        return self._laws[name]

    @property
    def _options(self) -> dict[str, Any]:
        return {"progress": sys.stderr.isatty(), "outputs": False}

    @property
    def with_failures(self) -> list[str]:
        """The sweeps so far in which some trial failed."""
        return [name for name, results in self._results.items() if results["failed_at"].any()]


def shrunk(table: dict[str, Any]) -> dict[str, Any]:
    """A sweep with 2 seeds, short horizons and few programs: one learner, and two of any size."""
    table = json.loads(json.dumps(table)) | {"seeds": 2}
    axes = [table.get("over", {}), *table.get("together", [])]
    horizons = [horizon for axis in axes for horizon in axis.get("horizon", [])]
    longest = max(horizons or [table["horizon"]])

    def shortened(horizon: int) -> int:
        return round(_QUICK_HORIZON * (horizon / longest) ** 0.5)

    for holder in (table, *axes, *(claim.get("where", {}) for claim in table.get("claims", []))):
        if isinstance(value := holder.get("horizon"), list):
            holder["horizon"] = [shortened(horizon) for horizon in value]
        elif value:
            holder["horizon"] = shortened(value)
    for axis in axes:
        if sizes := axis.keys() & _SIZES:
            axis |= {path: axis[path][:2] for path in (sizes if axis is axes[0] else axis)}
    first = next(iter(table["learners"]))
    table["learners"] = {first: table["learners"][first]}
    table["claims"] = [claim for claim in table.get("claims", []) if claim["learner"] == first]
    for axis in axes:
        for path in [p for p in axis if p.startswith("learners.") and p.split(".")[1] != first]:
            del axis[path]
    for claim in table["claims"]:
        if "search" in claim and horizons:
            claim["budget"] = _QUICK_BUDGET
        elif claim.pop("search", None):  # A search would compile twice more for each size.
            claim.pop("budget", None)
            claim["worst_over"] = [path for path in axes[0] if path not in _SIZES]
    return table
