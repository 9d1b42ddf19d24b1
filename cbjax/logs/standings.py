"""Which policies a log can judge, which of those is best, and which tie with it."""

import dataclasses
import functools

import pandas as pd

from cbjax.analysis.margins import Lapse, lapse
from cbjax.analysis.ranking import Gain, Ranking
from cbjax.logs.contenders import FEW_REWARDS, Contender
from cbjax.logs.estimators import Estimate
from cbjax.logs.given import Given
from cbjax.logs.log import Log


@dataclasses.dataclass(frozen=True, eq=False)
class Standings:
    """The contenders on one log. The first is the logger."""

    log: Log
    contenders: list[Contender]
    given: dict[str, Given]
    replays: dict[str, Estimate]
    _gains: dict[tuple[str, str], Gain] = dataclasses.field(default_factory=dict)

    @property
    def logged(self) -> Contender:
        return self.contenders[0]

    @property
    def rivals(self) -> list[Contender]:
        return self.contenders[1:]

    def of_kind(self, *kinds: str) -> list[Contender]:
        return [each for each in self.contenders if each.kind in kinds]

    def doubt(self, contender: Contender) -> str:
        """Why the log cannot judge a policy; empty if it can."""
        overlap = self.log._overlap
        short = {f"always {self.log.action_names[each.action]}" for each in overlap.misfits}
        if contender.kind == "logged":
            return ""
        if (
            contender.kind == "given"
            and self.given[contender.name].own_rows
            and contender.has_few_rows
        ):
            return "trained on these rows"
        if contender.is_huge:
            return "a huge weight"
        if contender.has_few_rows:
            return "few rows"
        if overlap.is_unsound or contender.is_misfit or contender.name in short:
            return "weights do not average 1"
        return ""

    def gain(self, contender: Contender, over: Contender) -> Gain:
        """With an interval that allows for the choice.

        Against the logger, the constants are one family of comparisons, and the rest another,
        which has half the chance of a false win, so that the two together stay under 4%.
        Uniform play is a mixture of the constants, so it cannot win unless one of them does.
        """
        if (key := (contender.name, over.name)) not in self._gains:
            if over is not self.logged:
                count = len(self.rivals)
            elif contender.kind in ("constant", "uniform"):
                count = len(self.of_kind("constant"))
            else:
                count = 2 * len(self.of_kind("given", "learner"))
            self._gains[key] = contender.gain_over(over, self.log, count)
        return self._gains[key]

    @functools.cached_property
    def lapses(self) -> dict[Contender, Lapse]:
        """Those that beat the logger over the whole log, but not at its end. The best is first."""
        ahead = [x for x in self.rivals if not self.doubt(x) and self.gain(x, self.logged).is_shown]
        ahead.sort(key=lambda each: -each.value)
        found = {each: lapse(each.play().gains(self.log), self.log._sample) for each in ahead}
        return {each: late for each, late in found.items() if late is not None}

    @functools.cached_property
    def _by_name(self) -> dict[str, Contender]:
        return {each.name: each for each in self.contenders}

    @functools.cached_property
    def _ranking(self) -> Ranking:
        doubts = {each.name: doubt for each in self.rivals if (doubt := self.doubt(each))}
        return Ranking(
            {name: each.value for name, each in self._by_name.items()},
            lambda name, over: self.gain(self._by_name[name], self._by_name[over]),
            self.logged.name,
            doubts | {each.name: "does not hold in the latest rows" for each in self.lapses},
            [each.name for each in self.of_kind("learner")],
        )

    @functools.cached_property
    def judged(self) -> list[Contender]:
        """The rivals that it can judge, best first."""
        return [self._by_name[name] for name in self._ranking.rivals]

    @property
    def winner(self) -> Contender | None:
        return self._by_name.get(self._ranking.winner or "")

    @property
    def ties(self) -> list[Contender]:
        """The other rivals that the winner is not shown to beat."""
        return [self._by_name[name] for name in self._ranking.ties]

    @property
    def is_thin(self) -> bool:
        thin = [each.has_few_rows or each.has_few_rewards or each.is_huge for each in self.rivals]
        return 2 * sum(thin) > len(thin) or self.logged.has_few_rewards

    def in_units(self, estimate: Estimate) -> Estimate:
        """As a loss, if that is what the log has."""
        value, low, high, rows = estimate
        return Estimate(0 - value, 0 - high, 0 - low, rows) if self.log._is_loss else estimate

    def table(self) -> pd.DataFrame:
        """One row for each policy: any winner, the others that can be judged, and then the rest."""
        rows = []
        for name in sorted(self._ranking.order, key=lambda name: name != self._ranking.winner):
            each, gain = self._by_name[name], self._ranking.gain(name, self.logged.name)
            replay = self.replays.get(name)
            rows.append(
                {
                    "policy": name,
                    "estimator": "held_out" if each.kind == "learner" else "sndr",
                    **self.in_units(each.estimate)._asdict(),
                    **dict(zip(("gain", "gain_low", "gain_high"), gain, strict=True)),
                    "standing": self._standing(each),
                    "effective_rewards": each.effective_rewards,
                    "mean_weight": each.mean_weight,
                    "largest_weight": each.largest_weight,
                    "cold_start": None if replay is None else self.in_units(replay).value,
                }
            )
        return pd.DataFrame(rows)

    def _standing(self, contender: Contender) -> str:
        if contender in self.lapses:
            return self._ranking.doubts[contender.name]
        if doubt := self.doubt(contender):
            return f"cannot judge: {doubt}"
        if contender is self.logged:
            return ""
        if self.winner is None:
            is_scarce = (
                contender.has_few_rewards and self.logged.effective_rewards < 10 * FEW_REWARDS
            )
            return "cannot judge: few rewards" if is_scarce else ""
        if contender is self.winner:
            return "best"
        return "ties" if contender.name in self._ranking.ties else "worse"
