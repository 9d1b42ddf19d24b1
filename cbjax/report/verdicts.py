"""Findings in words."""

import collections
import math
from collections.abc import Iterator, Sequence

from cbjax.analysis.findings import Finding
from cbjax.words.amounts import interval, listed_in_words, number
from cbjax.words.names import heading

# From the gravest: what a slope says of a claim, then the verb for one claim and for several.
_VERDICTS = {
    "violates its bound": ("and violates its bound", "violates its bound", "violate their bounds"),
    "grows faster": ("so it grows faster than the claim of {}", "is refuted", "are refuted"),
    "grows slower": ("so it grows slower than the claim of {}", "is refuted", "are refuted"),
    "not settled": (
        "which has not settled to the claim of {}, though it meets such a bound",
        "has not settled",
        "have not settled",
    ),
    "inconclusive": ("which is inconclusive for {}", "is inconclusive", "are inconclusive"),
    "matches": ("which matches the claim of {}", "matches", "match"),
    "holds": ("so the claim of {} holds", "holds", "hold"),
}


def gravest_first(findings: Sequence[Finding]) -> list[Finding]:
    """Violations, refutations, doubts, and then those that pass."""
    return sorted(findings, key=lambda finding: min(list(_VERDICTS).index(finding.verdict), 5))


def verdicts(findings: Sequence[Finding]) -> Iterator[str]:
    """The verdict or a count of them, the gravest, and the instances that they are about."""
    if not findings:
        return
    first = gravest_first(findings)[0]
    if len(findings) > 1:
        yield _tally(findings)
    if len(findings) == 1 or first.verdict not in ("matches", "holds"):
        yield _sentence(first)
    yield from dict.fromkeys(_levels(findings, first))
    if scopes := [*filter(None, dict.fromkeys(finding.scope for finding in findings))]:
        yield f"This is about {', or '.join(scopes)}."


def _levels(findings: Sequence[Finding], first: Finding) -> Iterator[str]:
    """What was checked, and how the gravest claim stands to its formula."""
    checked = {finding.checked for finding in findings}
    opening = "Only growth was checked" if checked == {"growth"} else "The level itself was checked"
    if len(checked) > 1:
        opening = "A claim with a bound is checked for its level, and the others only for growth"
    if math.isfinite(first.ratio_to_formula):
        y = heading(first.claim.y).removeprefix("the ")
        ratio = number(float(f"{first.ratio_to_formula:.3g}"))
        is_floor = first.claim.bound and first.claim.direction == "at least"
        formula = first.claim.formula if findings[1:] else ""
        opening += (
            f": the {y} of {_name(first)} {'falls to' if is_floor else 'reaches'} {ratio} times "
            f"{formula or 'the claimed formula'}"
        )
    yield f"{opening}."
    for finding in {id(each.claim): each for each in findings}.values():
        if finding.coefficients:
            yield (
                f"The best fit for {_name(finding)} is "
                f"{' + '.join(map(str, finding.coefficients))}."
            )
        if finding.best:
            yield f"At its largest size, {_name(finding)} does best with {finding.best}."


def _tally(findings: Sequence[Finding]) -> str:
    counts = collections.Counter(_VERDICTS[each.verdict][1:] for each in gravest_first(findings))
    if len(counts) > 1:
        parts = [f"{count} {verbs[count > 1]}" for verbs, count in counts.items()]
        return f"Of the {len(findings)} claimed rates, {listed_in_words(parts)}."
    [(_, verb)] = counts
    if len(findings) > 2 or any(finding.claim.bound for finding in findings):
        every = "Both" if len(findings) == 2 else f"All {len(findings)}"
        return f"{every} claimed rates {verb}."
    slopes = [
        f"{_name(each)} has {interval(each.slope, math.nan, math.nan)} in {heading(each.x)} "
        f"(claimed {each.exponent:.2g})"
        for each in findings
    ]
    return f"Both claimed rates {verb}: {', and '.join(slopes)}."


def _sentence(finding: Finding) -> str:
    claim, y = finding.claim, heading(finding.claim.y).removeprefix("the ")
    y = y if claim.quantile is None else f"{claim.quantile:g} quantile of {y}"
    if claim.bound:
        side, fault = (
            ("above", "falls below") if claim.direction == "at least" else ("under", "exceeds")
        )
        outcome = {"holds": f"stays {side}", "inconclusive": f"is not shown to stay {side}"}
        return f"The {y} of {_name(finding)} {outcome.get(finding.verdict, fault)} {claim.bound}."
    rate = f"{claim.rate} (slope {finding.exponent:.2g})" if claim.rate else ""
    stated = f"{claim.direction} {rate or f'{finding.x}^{finding.exponent:.3g}'}"
    measured = interval(finding.slope, finding.slope_low, finding.slope_high)
    return (
        f"The {y} of {_name(finding)} has {measured} in {heading(finding.x)}, "
        f"{_VERDICTS[finding.verdict][0].format(stated)}."
    )


def _name(finding: Finding) -> str:
    return f'"{finding.claim.label}"' if finding.claim.label else finding.claim.learner
