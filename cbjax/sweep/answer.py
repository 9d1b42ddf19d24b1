"""The answer of `--data`: the best learner, and what it gains over the baselines."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from cbjax.analysis.intervals import mean_interval
from cbjax.analysis.margins import margin
from cbjax.analysis.points import at_horizon
from cbjax.analysis.ranking import Gain, Ranking
from cbjax.environments.candidates import Candidates
from cbjax.learners.entrants import entrants
from cbjax.report import Report, comparing
from cbjax.simulator.simulate import simulate
from cbjax.sweep.comparison import Comparison, baseline_losses
from cbjax.sweep.spec import Sweep
from cbjax.words.amounts import Figures, counted, listing

_MEASURES = {"labels": "accuracy", "rewards": "mean reward", "losses": "mean loss"}
_MOST_TRACED = 2**24  # Rounds × actions.
_METHOD = (
    "Figures are means over one pass from a cold start, so they include the cost of learning. "
    "Intervals are 95%. Seeds only replay the same rows, so the ties and most intervals are about "
    "this file alone. The best learner's two gains also cover the luck of the rows, taken as "
    "independent, and allow for a choice among {}. The best constant is chosen in hindsight."
)


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """A finished comparison. `results` are on the range that was played."""

    comparison: Comparison
    played: Sweep
    results: xr.Dataset

    @functools.cached_property
    def _losses(self) -> dict[str, np.ndarray]:
        """Each row's mean loss by seed, least first."""
        pairs = zip(
            self.results["learner"].values.tolist(), at_horizon(self.results, "loss"), strict=True
        )
        return dict(sorted(pairs, key=lambda pair: np.nan_to_num(pair[1].mean(), nan=np.inf)))

    @property
    def _learners(self) -> list[str]:
        """Best first, without any that failed on a seed."""
        sound = [name for name, losses in self._losses.items() if np.isfinite(losses).all()]
        return [name for name in sound if name in entrants()]

    @property
    def _constant(self) -> str:
        return next(iter(self.comparison.constants))

    def _gain(self, by_seed: np.ndarray, row_variance: float = 0, comparisons: int = 1) -> Gain:
        """A saving of loss in the user's units."""
        units = self.comparison.data.rescaled().units
        mean, reach = by_seed.mean(), margin(row_variance, [by_seed], comparisons)
        return Gain(*(units.high - units.low) * np.array([mean, mean - reach, mean + reach]))

    @functools.cached_property
    def gains(self) -> tuple[Gain, Gain]:
        """The best learner's, over the best constant and over uniform play.

        One more run of it gives the variance of its lead from row to row.
        """
        best, column = self._learners[0], int(self.comparison.constants[self._constant].action)
        point = next(point for point in self.played.points if point.name == best)
        rounds = min(point.horizon, _MOST_TRACED // len(self.comparison.constants))
        run = simulate(point.env, point.learner, until=rounds, regrets=(), trace=True)
        assert run.trace is not None
        baselines = np.concatenate([b[:, [column, -1]] for b in baseline_losses(point.env, rounds)])
        variances = (baselines.T - run.trace.loss).var(1, float, ddof=1) / point.horizon
        over_constant, over_uniform = (
            self._gain(self._losses[name] - self._losses[best], variance, len(self._learners))
            for name, variance in zip((self._constant, "uniform"), variances, strict=True)
        )
        return over_constant, over_uniform

    @functools.cached_property
    def _ranked(self) -> Ranking:
        def gain(name: str, over: str) -> Gain:
            if over == self._constant:
                return self.gains[0]
            return self._gain(self._losses[over] - self._losses[name], 0, len(self._learners) - 1)

        values = {name: -self._losses[name].mean() for name in (*self._learners, self._constant)}
        return Ranking(values, gain, self._constant)

    @property
    def winner(self) -> str:
        """The best learner if it is shown to beat the best constant, and otherwise that."""
        return self._ranked.winner or self._constant

    @property
    def ties(self) -> list[str]:
        """The learners that the best is not shown to beat."""
        return self._ranked.ties

    @functools.cached_property
    def ranking(self) -> pd.DataFrame:
        """`ranking.csv`: every row in the user's units, best first."""
        units, usual, rows = self.comparison.data.rescaled().units, entrants(), []
        standings = dict.fromkeys(self.ties, "ties") | dict.fromkeys(
            self._learners[:1], "best learner"
        )
        for name, losses in self._losses.items():
            value, low, high = map(float, mean_interval(units.from_loss(losses)))
            gain = self._gain(self._losses[self._constant] - losses)
            rows.append(
                {
                    "policy": name,
                    "model": usual[name].model if name in usual else "",
                    "exploration": usual[name].exploration if name in usual else "",
                    **{"value": value, "low": low, "high": high, "gain": gain.value},
                    "standing": "failed" if np.isnan(losses).any() else standings.get(name, ""),
                }
            )
        table = pd.DataFrame(rows)
        return table.assign(standing=table["standing"].mask(table["policy"] == self.winner, "best"))

    def report(self, notes: list[str]) -> Report:
        """The answer in words. `notes` follow it."""
        units, ranking = self.comparison.data.rescaled().units, self.ranking
        measure, top = _MEASURES[units.kind], ranking.set_index("policy").loc[self.winner]
        reach = self.gains[0].high - self.gains[0].value if self._learners else 0
        show = Figures(reach, max(abs(top["value"]), (units.high - units.low) / 10))
        shown = ranking[
            (ranking["model"] != "") | ranking["policy"].isin([self._constant, "uniform"])
        ]
        table = shown[["policy"]].copy()
        table[measure] = shown["value"].map(show)
        table["95% interval"] = list(map(show.between, shown["low"], shown["high"]))
        caption = (
            f"Each policy's {measure}, with its 95% interval over seeds. The line is the best "
            "constant's."
        )
        return comparing.comparison_report(
            title=self.played.title,
            sentences=[*self._verdict(show, measure), *self._effects(show), *notes],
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
        yield _METHOD.format(counted(len(self._learners), "learner"))
        if isinstance(data.env, Candidates):
            yield "Where its action is not on offer, a constant plays uniformly."
        if (span := data.rescaled().units) != data.units:
            yield (
                f"Learners saw the range that the outcomes span, {span.low:g} to {span.high:g}; "
                "regret and loss are stated on the declared one."
            )

    def _verdict(self, show: Figures, measure: str) -> Iterator[str]:
        values, constant = self.ranking.set_index("policy")["value"].map(show), self._constant
        if not self._learners:
            yield f"Every learner failed. The best constant is {constant}, at {values[constant]}."
            return
        best, (over_constant, over_uniform) = self._learners[0], map(show.gain, self.gains)
        if self.winner == best:
            yield (
                f"The best learner is {best}, whose {measure} is {values[best]}: a gain of "
                f"{over_constant} over the best constant action, {constant}, and of {over_uniform} "
                "over uniform play."
            )
        else:
            verb = "is shown to beat" if self.gains[0].value > 0 else "beats"
            yield (
                f"No learner {verb} the best constant action, {constant}, whose {measure} is "
                f"{values[constant]}."
            )
            yield (
                f"The best learner is {best}, at {values[best]}: a gain of {over_constant} over "
                f"that constant, and of {over_uniform} over uniform play."
            )
        if self.played.seeds == 1:
            yield "One seed gives no interval, so none of this is sure."
        elif len(self.ties) == len(self._learners) - 1 > 1:
            yield "Paired by seed, every other learner ties with it."
        elif self.ties:
            yield f"Paired by seed, it ties with {listing(self.ties, 10)}."
        elif len(self._learners) > 1:
            yield "Paired by seed, no other learner ties with it."
        if self.winner == best and entrants()[best].exploration == "greedy":
            yield "It never explores, so its own logs could not be used to evaluate anything else."

    def _effects(self, show: Figures) -> Iterator[str]:
        """The model with the exploration fixed, and the reverse."""
        usual = entrants()
        cells = {(usual[n].model, usual[n].exploration): self._losses[n] for n in self._learners}
        ways = [way for model, way in cells if model == "kernel" and ("linear", way) in cells]
        # Only the linear models can forget, which would be a second difference between them.
        if len(ways) > 1 and not any(str(name).endswith("forgetting") for name in self.results):
            grid = np.array([[cells[model, way] for way in ways] for model in ("linear", "kernel")])
            richer, by_way = self._gain((grid[0] - grid[1]).mean(0)), grid.mean(0)
            first, last = by_way.mean(1).argmin(), by_way.mean(1).argmax()
            pairs = len(ways) * (len(ways) - 1) // 2
            lead = self._gain(by_way[last] - by_way[first], 0, pairs)
            yield (
                f"With the same exploration, the kernel model gains {show.gain(richer)} over the "
                f"linear one. On the same models, the best exploration, {ways[first]}, gains "
                f"{show.gain(lead)} over the worst, {ways[last]}."
            )
