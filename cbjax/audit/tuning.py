"""Minimax tuning: the value of one setting whose worst regret found is least."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cbjax.analysis.intervals import bootstrap_interval, mean_interval, resampled
from cbjax.audit.exhibits import instance_files
from cbjax.audit.request import Request, make_request
from cbjax.core import InputError, Learner
from cbjax.core.errors import require_known
from cbjax.core.fields import is_real
from cbjax.report import Picture, Report
from cbjax.search.arena import Work, together
from cbjax.search.families import sizes_of
from cbjax.search.files import instance_file
from cbjax.search.hardest import SEEDS, Hardest, played_anew, tested
from cbjax.search.hunt import DEFAULT_BUDGET
from cbjax.search.minimax import Contest, minimax
from cbjax.search.places import Place
from cbjax.search.plans import Effort, Quarry, planned, skipped_in_words, within_setting
from cbjax.search.sizes import EPSILON, EVERY_SYMBOL
from cbjax.settings.learners import Learners, read_learners
from cbjax.settings.numbers import number_at, resolver, with_number
from cbjax.words.amounts import amount, listed_in_words, number, two_digits

_FACTORS = 2 ** np.arange(-4, 4.1, 0.5)
_MOST_VALUES = 64
_FILES = "tuned.csv", "instances.csv", "tuned.png", "report.html"
_NOTE = (
    "Every value is played on every instance that any search found, and its figure is its mean "
    "regret on the worst of them, with a 95% interval. Harder instances may exist."
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Tuned:
    """What `tune` returns."""

    table: pd.DataFrame
    """The rows of `tuned.csv`: one for each value, learner and family."""
    instances: pd.DataFrame = dataclasses.field(repr=False)
    """The rows of `instances.csv`: every value's regret on every instance that was found."""
    hardest: dict[tuple[str, str], Hardest] = dataclasses.field(repr=False)
    """By learner and family, the best value's hardest instance."""
    answers: list[str]


def tune(
    learners: Learners,
    setting: str,
    out: str | Path | None = None,
    *,
    values: Iterable[float] | None = None,
    families: str | Iterable[str] | None = None,
    seeds: int = SEEDS,
    budget: float = DEFAULT_BUDGET,
    seed: int = 0,
    progress: bool = False,
    engine: str | None = None,
    scheduler: str | None = None,
    **sizes: Any,
) -> Tuned:
    """The value of a setting whose worst regret found is least, in each family of its setting.

    Args:
        learners: As for `run`.
        setting: A number of the learner's, such as "gamma_multiplier" or "oracle.regularizer".
        out: The folder to resume from and write to. Without one, nothing is kept.
        values: Those to try. By default 17, from a sixteenth of the learner's own to 16 times it.
        sizes: One value of any size of `run`, and `epsilon`. The other arguments are as there.
    """
    require_known("size", sizes, EVERY_SYMBOL)
    effort, epsilon = (
        Effort.of(families, seeds, budget, seed, engine),
        sizes.pop("epsilon", EPSILON),
    )
    place = Place(None if out is None else Path(out), True, progress, scheduler)
    return tuned(learners, setting, values, make_request(effort, None, sizes, epsilon), place)[0]


def tuned(
    source: Learners, setting: str, values: Iterable[float] | None, request: Request, place: Place
) -> tuple[Tuned, Report | None]:
    """`tune`, with the report if it wrote one."""
    learners, table = read_learners(source)
    court, values = request.effort.court(table), None if values is None else list(values)
    quarries, skipped = within_setting(*planned(learners, request.ladder, request.effort, court))
    grids = [_Grid.of(quarry, setting, values) for quarry in quarries]
    files = instance_files(quarries)
    with place.opened("audit", [*_FILES, *files], court) as (arena, folder):
        place.tell(str(request))
        results = [
            place.finish(arena, grid.quarry.family, grid.rounds, grid.run(request.effort.seeds))
            for grid in grids
        ]
        found = Tuned(
            table=pd.concat([result.table for result in results], ignore_index=True),
            instances=pd.concat([result.instances() for result in results], ignore_index=True),
            hardest={(q.name, q.family): x.hardest for q, x in zip(quarries, results, strict=True)},
            answers=[result.answer(request) for result in results],
        )
        if folder is None:
            return found, None
        picture = Picture(lambda plots: plots.plot_tuned(found.table), _NOTE)
        violations = [text for result in results for text in result.violations()]
        failures = sum(result.contest.failures for result in results)
        report = Report(
            title=f"Minimax tuning of {setting}",
            sentences=[*violations, *found.answers],
            is_refuted=bool(violations),
            picture=picture,
            table=_short_table(found.table),
            note=" ".join([_NOTE, *skipped_in_words(skipped)]),
            warnings=[warning for result in results for warning in result.warnings()],
            errors=[f"{failures:,} trials failed. Each counts as a regret of 4T."]
            if failures
            else [],
            files={"tuned.csv": found.table, "instances.csv": found.instances, "tuned.png": picture}
            | {file: x.file(folder.path) for file, x in zip(files, results, strict=True)},
        )
        folder.write(report)
    return found, report


@dataclasses.dataclass(frozen=True, eq=False)
class _Grid:
    """The values to try for one learner in one family."""

    quarry: Quarry
    setting: str
    values: list[float]
    learners: list[Learner]
    default: int
    """The place of the learner's own value."""

    @classmethod
    def of(cls, quarry: Quarry, setting: str, given: list[Any] | None) -> "_Grid":
        space, horizon, _ = quarry.hunts[0].rungs[0]
        resolved = resolver()
        bound, numbers = resolved(quarry.learner, space.example, horizon)
        own = number_at(quarry.learner, bound, numbers, setting)
        if given is None and not own:
            raise InputError(f"{setting} is 0 by default, so give the values to try")
        if given is not None and not (0 < len(given) <= _MOST_VALUES and all(map(is_real, given))):
            raise InputError(f"values must be 1 to {_MOST_VALUES} numbers")
        learners, is_whole = {own: quarry.learner}, setting not in numbers
        for value in given or [float(f"{own * factor:.3g}") for factor in _FACTORS if factor != 1]:
            if is_whole and (given is None or float(value).is_integer()):
                value = round(value)
            try:
                learner = with_number(quarry.learner, bound, setting, value)
                quarry.hunts[0].replace(learner=learner).planned_rounds()
                learners.setdefault(value, learner)
            except InputError:
                if given is not None:
                    raise
        for value, learner in learners.items():
            played = resolved(learner, space.example, horizon)[1].get(setting, value)
            if not np.isclose(played, value, rtol=1e-3):
                raise InputError(
                    f"{quarry.name} plays {setting} = {played:.4g} where it is given {value:g}. "
                    "Its bind must fill in that setting only if it is None"
                )
        values = sorted(learners)
        return cls(
            quarry, setting, values, [learners[value] for value in values], values.index(own)
        )

    @property
    def rounds(self) -> int:
        return 8 * sum(hunt.planned_rounds() for hunt in self.quarry.hunts)

    def run(self, seeds: int) -> Work["_Result"]:
        contest = yield from minimax(
            self.learners, self.default, self.quarry.hunts, np.arange(seeds)
        )
        means, horizon = contest.scores.mean(2), self.quarry.hunts[0].rungs[0].horizon
        worst = means.max(1)
        best = self.default if worst[self.default] == worst.min() else int(worst.argmin())
        plays = [
            played_anew(learner, contest.envs[own.argmax()], horizon, seeds)
            for learner, own in zip(self.learners, means, strict=True)
        ]
        return _Result(self, contest, best, tested((yield from together(plays))))


@dataclasses.dataclass(frozen=True, eq=False)
class _Result:
    grid: _Grid
    contest: Contest
    best: int
    worst_cases: list[Hardest]
    """Each value on its own hardest instance."""

    @property
    def hardest(self) -> Hardest:
        return self.worst_cases[self.best]

    def violations(self) -> Iterator[str]:
        pairs = zip(self.grid.values, self.worst_cases, strict=True)
        if ratios := {number(value): x.ratio_to_bound for value, x in pairs if x.violated_at}:
            yield (
                f"{self.grid.quarry.name} violates its bound at {self.grid.setting} = "
                f"{listed_in_words(list(ratios))}: regret reaches "
                f"{two_digits(max(ratios.values()))} times that."
            )

    @property
    def table(self) -> pd.DataFrame:
        grid, scores = self.grid, self.contest.scores
        places, worst = np.arange(len(scores)), scores.mean(2).argmax(1)
        regret, low, high = mean_interval(scores[places, worst])
        cases = resampled(scores).max(2)
        excess = bootstrap_interval(
            cases - cases[:, [self.best]], scores.shape[2], len(scores) - 1 or 1
        )
        return pd.DataFrame(
            {"value": grid.values, "regret": regret, "regret_low": low, "regret_high": high}
            | {"is_best": places == self.best, "ties": (excess[1] <= 0) & (places != self.best)}
            | {"is_default": places == grid.default, "instance": worst + 1}
            | {"learner": grid.quarry.name, "family": grid.quarry.family, "setting": grid.setting}
        )

    def instances(self) -> pd.DataFrame:
        regret, low, high = mean_interval(self.contest.scores)
        values, envs = np.indices(regret.shape)
        columns = {"value": np.array(self.grid.values)[values], "instance": envs + 1}
        columns |= {"regret": regret, "regret_low": low, "regret_high": high}
        table = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
        return table.assign(learner=self.grid.quarry.name, family=self.grid.quarry.family)

    def answer(self, request: Request) -> str:
        grid, table, scores = self.grid, self.table, self.contest.scores
        best, uses = table.iloc[self.best], sizes_of(grid.quarry.hunts[0])
        sizes = request.ladder[0].only(*(name for name in uses if name != "num_contexts"))
        sentences = [
            f"For {grid.quarry.name} on {grid.quarry.family} at {sizes}, the best {grid.setting} "
            f"is {number(best['value'])}: its worst regret on the {scores.shape[1]} instances "
            f"found is {amount(best['regret'], best['regret_low'], best['regret_high'])}."
        ]
        if ties := [number(value) for value in table["value"][table["ties"]]]:
            allowance = f"allowing for the {len(table)} values compared"
            sentences.append(f"It ties with {listed_in_words(ties)}, {allowance}.")
        if self.best == grid.default:
            return " ".join([*sentences, "That is the default."])
        cases = resampled(scores[[self.best, grid.default]]).max(2)
        gain, low, high = bootstrap_interval(1 - cases[:, 0] / cases[:, 1], scores.shape[2])
        default = f"{number(grid.values[grid.default])}, whose worst is {number(cases[0, 1])}"
        sentences.append(
            f"It gains {gain:.0%} ({low:.0%} to {high:.0%}) over the default of {default}."
        )
        return " ".join(sentences)

    def warnings(self) -> Iterator[str]:
        who = f"{self.grid.quarry.name} on {self.grid.quarry.family}"
        if self.best in (0, len(self.grid.values) - 1):
            yield f"{who}: the best value is the first or last that was tried. Give other values"
        if not self.contest.has_ended:
            yield f"{who}: the search was still finding harder instances when it ended"

    def file(self, out: Path) -> bytes:
        quarry, value = self.grid.quarry, number(self.grid.values[self.best])
        title = f"{quarry.name} on {quarry.family}, with {self.grid.setting} = {value}"
        learner, court = self.grid.learners[self.best], quarry.hunts[0].court
        return instance_file(quarry.name, learner, self.hardest, title, court, out)


def _short_table(table: pd.DataFrame) -> pd.DataFrame:
    marks = {"is_best": "best", "ties": "ties", "is_default": "default"}
    cells = pd.DataFrame(
        {name: row[name] for name in ("learner", "family")}
        | {row["setting"]: number(row["value"])}
        | {"worst regret found": amount(row["regret"], row["regret_low"], row["regret_high"])}
        | {"": ", ".join(mark for name, mark in marks.items() if row[name])}
        for row in table.to_dict("records")
    )
    return cells.drop(
        columns=[name for name in ("learner", "family") if table[name].nunique() == 1]
    )
