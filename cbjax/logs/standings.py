"""Which policies a log can judge, which of those is best, and which tie with it."""

import dataclasses
import functools

import pandas as pd

from cbjax.analysis.ranking import Gain, Ranking
from cbjax.logs.contenders import Contender
from cbjax.logs.fixed import Given
from cbjax.logs.log import Log


@dataclasses.dataclass(frozen=True, eq=False)
class Standings:
    """The contenders on one log. The first is the logger."""

    log: Log
    contenders: list[Contender]
    given: dict[str, Given]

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
        if contender.kind == "logged":
            return ""
        if contender.kind == "given" and self.given[contender.name].is_trained_here:
            return "trained on these rows"
        if contender.is_huge:
            return "a huge weight"
        if contender.has_few_rows:
            return "few rows"
        # A replay is valid only if the logger may take every action in every context.
        needed = [contender, *(self.of_kind("constant") if contender.kind == "learner" else ())]
        return "weights do not average 1" * any(each.is_misfit for each in needed)

    @functools.cached_property
    def _by_name(self) -> dict[str, Contender]:
        return {each.name: each for each in self.contenders}

    @functools.cached_property
    def _ranking(self) -> Ranking:
        return Ranking(
            {name: each.value for name, each in self._by_name.items()},
            lambda name, over: self.gain(self._by_name[name], self._by_name[over]),
            self.logged.name,
            {each.name: doubt for each in self.rivals if (doubt := self.doubt(each))},
        )

    @functools.cached_property
    def judged(self) -> list[Contender]:
        """The rivals that it can judge, best first."""
        return [self._by_name[name] for name in self._ranking.rivals]

    def gain(self, contender: Contender, over: Contender) -> Gain:
        """With an interval that allows for a choice among all the rivals."""
        return contender.gain_over(over, self.log, len(self.rivals))

    @functools.cached_property
    def ties(self) -> list[Contender]:
        """The other rivals that the best is not shown to beat."""
        return [self._by_name[name] for name in self._ranking.ties]

    @property
    def is_thin(self) -> bool:
        thin = [each.has_few_rows or each.has_few_rewards or each.is_huge for each in self.rivals]
        return 2 * sum(thin) > len(thin)

    @property
    def is_misfit(self) -> bool:
        misfits = [each.is_misfit for each in self.of_kind("uniform", "constant")]
        return 2 * sum(misfits) > len(misfits)

    @functools.cached_property
    def winner(self) -> Contender | None:
        """The best rival, if it is shown to beat the logger."""
        return self.judged[0] if self._ranking.winner and not self.is_misfit else None

    def table(self) -> pd.DataFrame:
        """One row for each policy: those that can be judged, best first, and then the others."""
        rows = []
        for each in map(self._by_name.__getitem__, self._ranking.order):
            gain = self._ranking.gain(each.name, self.logged.name)
            rows.append(
                {
                    "policy": each.name,
                    "estimator": "replay" if each.kind == "learner" else "snips",
                    **each.estimate._asdict(),
                    **dict(zip(("gain", "gain_low", "gain_high"), gain, strict=True)),
                    "standing": self._standing(each),
                    "effective_rewards": each.effective_rewards,
                    "mean_weight": None if each.kind == "learner" else each.mean_weight,
                    "largest_weight": None if each.kind == "learner" else each.largest_weight,
                    "seeds": len(each.by_seed[0]) if each.by_seed else None,
                }
            )
        return pd.DataFrame(rows)

    def _standing(self, contender: Contender) -> str:
        if doubt := self.doubt(contender):
            return f"cannot judge: {doubt}"
        if contender is self.logged:
            return ""
        if self.winner is None:
            return "cannot judge: few rewards" * contender.has_few_rewards
        return "best" if contender is self.winner else "ties" if contender in self.ties else "worse"
