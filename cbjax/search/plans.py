"""Which learners are searched in which families, with what effort, checked before any work."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from cbjax.core import InputError, Learner
from cbjax.core.errors import require_known
from cbjax.search.families import FAMILIES, Setting, family_hunts, is_bounded, setting_of
from cbjax.search.hardest import MOST_SEEDS
from cbjax.search.hunt import SEARCHES, Hunt, checked_budget
from cbjax.search.playing import Court
from cbjax.search.sizes import Sizes
from cbjax.settings.plug_ins import blaming
from cbjax.simulator import checks


@dataclasses.dataclass(frozen=True)
class Effort:
    """What every command that searches is asked."""

    families: tuple[str, ...]
    seeds: int
    budget: float
    seed: int
    engine: str | None

    @classmethod
    def of(
        cls, families: str | Iterable[str] | None, seeds: Any, budget: Any, seed: Any, engine: Any
    ) -> Self:
        families = [families] if isinstance(families, str) else list(families or FAMILIES)
        require_known("family", families, FAMILIES)
        return cls(
            tuple(dict.fromkeys(families)),
            checks.whole_number("seeds", seeds, 2, MOST_SEEDS),
            checked_budget(budget),
            checks.whole_number("seed", seed, 0, 2**32 - 1),
            None if engine is None else checks.engine_name(engine),
        )

    def court(self, table: Mapping[str, Any]) -> Court:
        """With the `dtype` and `engine` of the file that the learners come from."""
        dtype = checks.float_type(table.get("dtype", "float32"))
        return Court(dtype, checks.engine_name(self.engine or table.get("engine", "auto")))

    def __str__(self) -> str:
        return (
            f"Each of {SEARCHES} searches has {self.budget:g} million rounds at each size, from "
            f"search seed {self.seed}. Regret is measured on other seeds: {self.seeds}, adjusted "
            "to each size's cost."
        )


class Quarry(NamedTuple):
    """One learner in one family."""

    name: str
    family: str
    hunts: list[Hunt]
    """One for each of the family's spaces that it can play."""
    setting: Setting

    @property
    def learner(self) -> Learner:
        return self.hunts[0].learner


Skipped = dict[tuple[str, str], str]


def planned(
    learners: Mapping[str, Learner], ladder: Sequence[Sizes], effort: Effort, court: Court
) -> tuple[list[Quarry], Skipped]:
    """Each learner in each family that it can play, and why it cannot play the others."""
    quarries, skipped = [], {}
    for name, learner in learners.items():
        for family in effort.families:
            try:
                with blaming("it cannot play there"):
                    options = {"budget": effort.budget, "seed": effort.seed}
                    hunts = family_hunts(learner, family, ladder, court, **options)
                    is_covered = any(map(is_bounded, hunts))
            except InputError as refusal:
                skipped[name, family] = str(refusal)
                continue
            setting = setting_of(learner, family, is_covered)
            quarries.append(Quarry(name, family, hunts, setting))
    require_some(learners, quarries, skipped)
    return quarries, skipped


def require_some(names: Iterable[str], quarries: list[Quarry], skipped: Skipped) -> None:
    """Refuse a learner that has no family left."""
    for name in names:
        if all(quarry.name != name for quarry in quarries):
            reasons = (f"\n  {key[1]}: {why}" for key, why in skipped.items() if key[0] == name)
            raise InputError(f"there is nothing to search for {name}.{''.join(reasons)}")


def within_setting(quarries: list[Quarry], skipped: Skipped) -> tuple[list[Quarry], Skipped]:
    """Without the families outside a learner's setting, unless it has no other."""
    at_home = {quarry.name for quarry in quarries if quarry.setting != "outside"}
    away = [(x.name, x.family) for x in quarries if x.setting == "outside" and x.name in at_home]
    kept = [quarry for quarry in quarries if (quarry.name, quarry.family) not in away]
    return kept, skipped | dict.fromkeys(away, "that is outside its setting")


def skipped_in_words(skipped: Skipped) -> list[str]:
    """Which families were not searched, and why."""
    families: dict[tuple[str, str], list[str]] = {}
    for (name, family), reason in skipped.items():
        families.setdefault((name, reason.rstrip(".")), []).append(family)
    return [
        f"{name} was not searched on {' or '.join(own)}, as {reason}."
        for (name, reason), own in families.items()
    ]
