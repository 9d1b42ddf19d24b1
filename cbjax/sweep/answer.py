"""The answer of `--data`: the best learner, and what it gains over the baselines."""

import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.margins import Lapse, fall, lapse, margin, mean_over_rows
from cbjax.analysis.points import at_horizon
from cbjax.analysis.ranking import Gain, Ranking
from cbjax.core.store import Store
from cbjax.datasets.targets import Units
from cbjax.environments.candidates import Candidates
from cbjax.learners.entrants import entrants
from cbjax.policy.reliance import relied_on
from cbjax.policy.trained import Policy, probabilities_of
from cbjax.policy.training import train
from cbjax.report import Report, comparing
from cbjax.sweep.comparison import Comparison, baseline_losses
from cbjax.sweep.judging import Judged, in_judged_order, is_online, judge
from cbjax.sweep.plan import Plan
from cbjax.sweep.spec import Sweep
from cbjax.words.amounts import Figures, counted, listing
from cbjax.words.grounds import grounds, lapsed, reliance

_MEASURES = {"labels": "accuracy", "rewards": "mean reward", "losses": "mean loss"}
_HELD_OUT = (
    "A learner's figure is that of the policy which would be saved: it is trained on some units, "
    "and valued on others. A cold start is its mean over one pass, with the cost of learning."
)
_ONLINE = "Figures are means over one pass from a cold start, so they include the cost of learning."
_INTERVALS = (
    "Intervals are 95%, and cover the units as well as the seeds. Those of gains are paired by "
    "row, and allow for a choice among {}. The best constant is chosen in hindsight."
)


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """A finished comparison. `results` are on the range that was played."""

    comparison: Comparison
    played: Sweep
    results: xr.Dataset
    _judged: dict[str, Judged]
    columns: list[str] | None = None
    """Those that the choices of a learner that wins depend on."""

    @functools.cached_property
    def _passes(self) -> dict[str, np.ndarray]:
        """Each policy's mean loss over one pass, by seed."""
        names = self.results["learner"].values.tolist()
        return dict(zip(names, at_horizon(self.results, "loss"), strict=True))

    @functools.cached_property
    def _losses(self) -> dict[str, Judged]:
        """Every policy's, least first."""
        constants, env = self.comparison.constants, self.played.points[0].env
        columns = {name: int(constants[name].action) for name in self._passes if name in constants}
        columns["uniform"] = -1
        blocks = baseline_losses(env, self.played.points[0].horizon)
        table = np.concatenate([block[:, list(columns.values())] for block in blocks]).astype(float)
        found = {name: Judged(own, np.zeros(0)) for name, own in zip(columns, table.T, strict=True)}
        for name, (by_row, by_seed) in self._judged.items():
            if (
                np.isnan(self._passes[name]).any()
                or np.isnan(by_seed).any()
                or np.isnan(by_row).all()
            ):
                found[name] = Judged(np.full(len(by_row), np.nan), by_seed)
            elif len(by_seed):
                found[name] = Judged(by_row.astype(float), by_seed)
            else:  # One seed's rows show the spread, around the mean of all.
                shift = self._passes[name].mean() - np.nanmean(by_row, dtype=float)
                found[name] = Judged(by_row + shift, self._passes[name])
        means = {name: self._mean(each.by_row).value for name, each in found.items()}
        return dict(
            sorted(found.items(), key=lambda pair: np.nan_to_num(means[pair[0]], nan=np.inf))
        )

    @property
    def _learners(self) -> list[str]:
        """Best first, without any that failed."""
        return [
            n for n, x in self._losses.items() if n in self._judged and not np.isnan(x.by_row).all()
        ]

    @property
    def _constant(self) -> str:
        return next(iter(self.comparison.constants))

    @property
    def _units(self) -> Units:
        return self.comparison.data.rescaled().units

    def _mean(self, terms: np.ndarray, *by_seed: np.ndarray, comparisons: int = 1) -> Gain:
        """Of losses in [0, 1], or of differences between them."""
        sample, rows = self.comparison.data.sample, ~np.isnan(terms)
        unseen = 0.5 / max(len(np.unique(sample.units[rows])), 1)
        seeds = [each for each in by_seed if len(each) > 1]
        return mean_over_rows(terms, sample, comparisons, seeds, (unseen, unseen))

    def _savings(self, name: str, over: str) -> np.ndarray:
        """By row, in the user's units."""
        return (self._units.high - self._units.low) * (
            self._losses[over].by_row - self._losses[name].by_row
        )

    def _gain(self, name: str, over: str) -> Gain:
        own, other = self._losses[name], self._losses[over]
        is_paired = len(own.by_seed) == len(other.by_seed)
        seeds = [other.by_seed - own.by_seed] if is_paired else [own.by_seed, other.by_seed]
        gain = self._mean(other.by_row - own.by_row, *seeds, comparisons=len(self._learners))
        return Gain(*(self._units.high - self._units.low) * np.array(gain))

    @functools.cached_property
    def _lapses(self) -> dict[str, Lapse]:
        """The learners that beat the best constant over the whole file, but not at its end."""
        ahead = [name for name in self._learners if self._gain(name, self._constant).is_shown]
        sample = self.comparison.data.sample
        found = {name: lapse(self._savings(name, self._constant), sample) for name in ahead}
        return {name: late for name, late in found.items() if late is not None}

    @functools.cached_property
    def _ranked(self) -> Ranking:
        order = [name for name in self._losses if name in (*self._learners, self._constant)]
        values = {name: -place for place, name in enumerate(order)}
        return Ranking(values, self._gain, self._constant, dict.fromkeys(self._lapses, "lapses"))

    @property
    def winner(self) -> str:
        """The best learner that is shown to beat the best constant, and otherwise that."""
        return self._ranked.winner or self._constant

    @property
    def ties(self) -> list[str]:
        """The learners that the best is not shown to beat."""
        return self._ranked.ties

    def trained(self, name: str) -> Policy:
        """A row's policy. It is the most typical of the runs that were judged, played to its end.

        A fresh run could be far worse than those, above all for a learner that seldom explores.
        """
        data, learner = self.comparison.data.rescaled(), self.comparison.rows(self.played)[name]
        if name not in self._judged or is_online(self.comparison):
            return train(data, learner)
        losses = self._judged[name].by_seed
        ordered = dataclasses.replace(data, env=in_judged_order(data.env, data.sample))
        return train(ordered, learner, seed=int(np.abs(losses - np.median(losses)).argmin()))

    @functools.cached_property
    def overtaken_by(self) -> str | None:
        """Any constant action that is shown to beat the winner in the latest rows."""
        sample = self.comparison.data.sample
        for name in self._losses:
            if name in self.comparison.constants and name != self.winner:
                fallen = fall(self._savings(self.winner, name), sample)
                if fallen is not None and fallen.gain.high < 0:
                    return name
        return None

    @functools.cached_property
    def ranking(self) -> pd.DataFrame:
        """`ranking.csv`: every row in the user's units, best first."""
        usual, rows = entrants(), []
        standings = dict.fromkeys(self.ties, "ties") | {self._ranked.best: "best learner"}
        standings |= dict.fromkeys(self._lapses, "does not hold in the latest rows")
        standings |= dict.fromkeys(self._judged.keys() - set(self._learners), "failed")
        standings[self.winner] = "best"
        for name, (by_row, by_seed) in self._losses.items():
            value, *ends = self._units.from_loss(np.clip(self._mean(by_row, by_seed), 0, 1))
            rows.append(
                {
                    "policy": name,
                    "model": usual[name].model if name in usual else "",
                    "exploration": usual[name].exploration if name in usual else "",
                    **{"value": value, "low": np.min(ends), "high": np.max(ends)},
                    "gain": self._gain(name, self._constant).value,
                    "standing": standings.get(name, ""),
                    "cold_start": self._units.from_loss(self._passes[name].mean()),
                }
            )
        return pd.DataFrame(rows)

    def report(self, notes: list[str]) -> Report:
        """The answer in words. `notes` follow it."""
        units, ranking, sample = self._units, self.ranking, self.comparison.data.sample
        measure, top = _MEASURES[units.kind], ranking.set_index("policy").loc[self.winner]
        show = Figures(
            top["high"] - top["value"], max(abs(top["value"]), (units.high - units.low) / 10)
        )
        shown = ranking[
            (ranking["model"] != "") | ranking["policy"].isin([self._constant, "uniform"])
        ]
        table = shown[["policy"]].copy()
        table[measure] = shown["value"].map(show)
        table["95% interval"] = list(map(show.between, shown["low"], shown["high"]))
        if not is_online(self.comparison):
            table["cold start"] = shown["cold_start"].map(show)
        caption = (
            f"Each policy's {measure}, with its 95% interval. The line is the best constant's."
        )
        sentences = [*self._verdict(show, measure), *self._lately(show, measure)]
        if self.columns is not None:
            sentences.append(reliance(self.winner, self.columns))
        outcome = measure.removeprefix("mean ")
        sentences.append(
            grounds(outcome, units.kind == "losses", sample.unit, sample.count, sample.time)
        )
        return comparing.comparison_report(
            title=self.played.title,
            sentences=[*sentences, *self._effects(show), *notes],
            picture=comparing.values_picture(shown, self._constant, measure, caption),
            table=table.assign(**{"": shown["standing"]}),
            ranking=ranking,
            method=" ".join(self._method()),
            warnings=self.comparison.left_out,
            reading=self.comparison.data.description,
            sections=[],
            files={},
        )

    def _method(self) -> Iterator[str]:
        data = self.comparison.data
        yield _ONLINE if is_online(self.comparison) else _HELD_OUT
        yield _INTERVALS.format(counted(len(self._learners), "learner"))
        if isinstance(data.env, Candidates):
            yield "Where its action is not on offer, a constant plays uniformly."
        if (span := self._units) != data.units:
            yield (
                f"Learners saw the range that the outcomes span, {span.low:g} to {span.high:g}; "
                "regret and loss are stated on the declared one."
            )

    def _verdict(self, show: Figures, measure: str) -> Iterator[str]:
        values, constant = self.ranking.set_index("policy")["value"].map(show), self._constant
        if not self._learners:
            yield (
                f"No learner could be judged. The best constant is {constant}, at "
                f"{values[constant]}."
            )
            return
        best = self._ranked.winner or self._learners[0]
        lead = self._gain(best, constant)
        over_constant, over_uniform = show.gain(lead), show.gain(self._gain(best, "uniform"))
        if self.winner == best:
            yield (
                f"The best learner is {best}, whose {measure} is {values[best]}: a gain of "
                f"{over_constant} over the best constant action, {constant}, and of {over_uniform} "
                "over uniform play."
            )
        elif best in self._lapses:
            yield (
                f"No learner is shown to beat the best constant action, {constant}, in the latest "
                "rows."
            )
            share, gain = self._lapses[best]
            yield lapsed(best, constant, share, show.gain(gain))
            return
        else:
            verb = "is shown to beat" if lead.value > 0 else "beats"
            yield (
                f"No learner {verb} the best constant action, {constant}, whose {measure} is "
                f"{values[constant]}."
            )
            yield (
                f"The best learner is {best}, at {values[best]}: a gain of {over_constant} over "
                f"that constant, and of {over_uniform} over uniform play."
            )
        if len(self.ties) == len(self._learners) - 1 > 1:
            yield "Every other learner ties with it."
        elif self.ties:
            yield f"It ties with {listing(self.ties, 10)}."
        elif len(self._learners) > 1:
            yield "No other learner ties with it."
        if self.winner == best and entrants()[best].exploration == "greedy":
            yield "It never explores, so its own logs could not be used to evaluate anything else."

    def _lately(self, show: Figures, measure: str) -> Iterator[str]:
        """What the latest rows say of the winner, where that is worse."""
        if fallen := fall(-self._losses[self.winner].by_row, self.comparison.data.sample):
            value = show(self._units.from_loss(-fallen.gain.value))
            yield (
                f"In the latest {fallen.share:.0%} of the rows, the {measure} of {self.winner} is "
                f"{value}."
            )
        if self.overtaken_by is not None:
            yield f"There, {self.overtaken_by} is shown to beat it. Compare on recent rows alone."

    def _effects(self, show: Figures) -> Iterator[str]:
        """The model with the exploration fixed, and the reverse, from a cold start."""
        usual, width = entrants(), self._units.high - self._units.low
        cells = {(usual[n].model, usual[n].exploration): self._passes[n] for n in self._learners}
        ways = [way for model, way in cells if model == "kernel" and ("linear", way) in cells]

        def gain(by_seed: np.ndarray, comparisons: int) -> Gain:
            mean, reach = width * by_seed.mean(), width * margin(0, [by_seed], comparisons)
            return Gain(mean, mean - reach, mean + reach)

        # Only the linear models can forget, which would be a second difference between them.
        forgets = any(str(name).endswith("forgetting") for name in self.results)
        is_grouped = self.comparison.data.sample.count < self.played.points[0].horizon
        if len(ways) < 2 or forgets or is_grouped:  # In a pass, a model may recall a unit.
            return
        grid = np.array([[cells[model, way] for way in ways] for model in ("linear", "kernel")])
        richer, by_way = gain((grid[0] - grid[1]).mean(0), 1), grid.mean(0)
        yield (
            "From a cold start on these very rows, and with the same exploration, the kernel model "
            f"gains {show.gain(richer)} over the linear one."
        )
        first, last = by_way.mean(1).argmin(), by_way.mean(1).argmax()
        if (lead := gain(by_way[last] - by_way[first], math.comb(len(ways), 2))).is_shown:
            yield (
                f"On the same models, the best exploration, {ways[first]}, gains {show.gain(lead)} "
                f"over the worst, {ways[last]}."
            )


def answer_of(
    comparison: Comparison, plan: Plan, results: xr.Dataset, store: Store, progress: bool
) -> Answer:
    """Judge a finished comparison's learners."""
    found = Answer(comparison, plan.sweep, results, judge(comparison, plan, store, progress))
    data = comparison.data
    if found.winner not in entrants():
        return found
    if isinstance(data.env, Candidates):
        return dataclasses.replace(found, columns=list(data.preparation.columns))
    policy = found.trained(found.winner)
    decide, features = functools.partial(probabilities_of, policy), np.asarray(data.env.features)
    return dataclasses.replace(found, columns=relied_on(decide, features, data.preparation.sources))
