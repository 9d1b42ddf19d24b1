"""A law in sentences, and its report."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cbjax.analysis.verdicts import ALLOWANCE, REFUTING
from cbjax.law.formulas import BOUND
from cbjax.law.results import Law, Measured
from cbjax.report import Picture, Report, Section
from cbjax.report.files import file_names
from cbjax.search.plans import Effort, skipped_in_words
from cbjax.search.sizes import EVERY_SYMBOL
from cbjax.words.amounts import interval, listed_in_words, two_digits

FILES = "law.csv", "constants.csv", "points.csv", "law*.png", "law*.pdf", "report.html"

_NOTE = (
    "A slope is fitted to the upper half of its range, and its 95% interval covers seeds and "
    f"searches. A verdict checks growth only, and allows {ALLOWANCE} in the slope. The range of a "
    "constant holds every fitted point. Harder instances may exist."
)
_CAPTION = (
    "The worst regret found against the rate, and their ratio along each size. Hollow points lie "
    "at the small end of a size, and are not fitted."
)
_ASTRAY = *REFUTING, "not settled"
_SYMBOLS = EVERY_SYMBOL | {"log(num_functions)": "ln N"}


def answer(measured: Measured) -> str:
    """One sentence."""
    quarry, terms = measured.design.quarry, measured.coefficients
    opening = f"For {quarry.name} on {quarry.family}, the worst regret found"
    if not all(np.isfinite(term.value) for term in terms):
        return f"{opening} has no law: it is not positive at every size, or its trials fail."
    is_astray = any(verdict in _ASTRAY for verdict in measured.verdicts.values())
    if len(terms) > 1:
        verb = "does not follow that sum, whose best fit is" if is_astray else "is"
        return f"{opening} {verb} {' + '.join(map(str, terms))}."
    [(rate, _, low, high)] = terms
    ends = f"from {two_digits(low)} to {two_digits(high)}"
    if is_astray:
        name = "its bound" if rate == BOUND else rate
        return f"{opening} does not follow {name} at these sizes: it is {ends} times that."
    law = "c times its bound" if rate == BOUND else f"c·{rate}"
    sentence = f"{opening} is {law}, with c {ends}"
    return f"{sentence}, where the theorem has 1." if measured.is_by_bound else f"{sentence}."


def _findings(measured: Measured) -> Iterator[str]:
    """What a reader of the law's sentence must also know."""
    if measured.is_violated:
        pairs = zip(measured.hardest, measured.sizes, strict=True)
        worst, sizes = max(
            (x for x in pairs if x[0].is_violation), key=lambda x: x[0].ratio_to_bound
        )
        place = sizes.only(*measured.design.names)
        yield (
            f"It violates its bound: regret is {two_digits(worst.ratio_to_bound)} times that at "
            f"{place}."
        )
    rows = list(measured.law_rows())
    for verdict in _ASTRAY:
        if own := [_SYMBOLS[x["x"]] for x in rows if x["verdict"] == verdict]:
            verb = "has not settled to" if verdict == "not settled" else f"{verdict} than"
            yield f"In {listed_in_words(own)} it {verb} that rate."


def report_of(law: Law, every: list[Measured], effort: Effort) -> Report:
    names, pictures = list(dict.fromkeys(law.table["learner"])), {}
    stems = file_names(names)
    for (name, family), points in law.points.groupby(["learner", "family"], sort=False):  # type: ignore
        stem = f"law-{stems[name]}-{family}" if pictures else "law"
        pictures[stem] = Picture(
            functools.partial(_draw, points), f"{name} on {family}. {_CAPTION}"
        )
    first, *others = pictures.values()
    failed = sum(measured.failed for measured in every)
    return Report(
        title=f"The regret law of {names[0] if len(names) == 1 else f'{len(names)} learners'}",
        sentences=[text for each in every for text in (answer(each), *_findings(each))],
        picture=first,
        table=_short_table(law.table),
        note=" ".join([_NOTE, *skipped_in_words(law.skipped)]),
        warnings=[
            f"{each.design.quarry.name} on {each.design.quarry.family}: {warning}"
            for each in every
            for ladder in each.ladders
            for warning in each.warnings(ladder.along)
        ],
        errors=[f"{failed:,} trials failed, and are left out of the means."] if failed else [],
        is_refuted=bool((law.table["bound_violated"] | law.table["verdict"].isin(REFUTING)).any()),
        sections=[
            *([Section("More figures", others, is_open=True)] if others else []),
            Section("The search", [str(effort)]),
        ],
        files={"law.csv": law.table, "constants.csv": law.constants, "points.csv": law.points}
        | {f"{stem}.{kind}": each for stem, each in pictures.items() for kind in ("png", "pdf")},
    )


def _draw(points: pd.DataFrame, plots: Any) -> Any:
    return plots.plot_law(points)


def _short_table(table: pd.DataFrame) -> pd.DataFrame:
    cells = pd.DataFrame(
        {name: row[name] for name in ("learner", "family")}
        | {"in": _SYMBOLS[row["x"]]}
        | {
            "slope (95%)": interval(row["slope"], row["slope_low"], row["slope_high"]).removeprefix(
                "slope "
            )
        }
        | {"the rate's": "" if np.isnan(row["bound_slope"]) else f"{row['bound_slope']:z.2f}"}
        | {"verdict": row["verdict"], "regret over the rate": two_digits(row["ratio_to_formula"])}
        for row in table.to_dict("records")
    )
    return cells.drop(
        columns=[name for name in ("learner", "family") if table[name].nunique() == 1]
    )
