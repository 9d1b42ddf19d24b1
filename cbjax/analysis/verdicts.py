"""The one rule that turns a slope and its interval into a verdict."""

import math
from collections.abc import Iterable
from typing import Literal

Direction = Literal["about", "at most", "at least"]
Verdict = Literal[
    "matches",
    "holds",
    "grows slower",
    "grows faster",
    "not settled",
    "inconclusive",
    "violates its bound",
]

ALLOWANCE = 0.08
"""How far log factors may move a slope: √ln x adds 1/(2 ln x), which is less for x above 520.

It is under half the distance from ½ to ⅔, so no slope matches both.
"""

REFUTING = ("grows slower", "grows faster")


def verdict(
    exponent: float,
    slope: float,
    low: float,
    high: float,
    direction: Direction = "about",
    x_falls: bool | None = None,
    *,
    bound_slope: float = math.nan,
    bound_violated: bool = False,
) -> Verdict:
    """Compare a measured slope and its 95% interval with a claimed exponent.

    "at most" forbids growing faster, "at least" growing slower, and "about" both. With
    `x_falls`, growth is as x falls, as in 1/Δ; by default that is so for a negative exponent.

    not settled    the slope is too steep, but the learner meets a bound that is not
    grows faster   forbidden, and the whole interval is beyond exponent + ALLOWANCE
    grows slower   forbidden, and the whole interval is beyond exponent − ALLOWANCE
    violates its bound   none of those, and `bound_violated`
    matches        the slope is within ALLOWANCE of the exponent, and the interval within twice that
    holds          the same for "at most" or "at least", on the forbidden side alone
    inconclusive   anything else, such as a wide or missing interval
    """
    if exponent < 0 if x_falls is None else x_falls:
        exponent, slope, low, high, bound_slope = -exponent, -slope, -high, -low, -bound_slope
    may_be_faster, may_be_slower = direction == "at least", direction == "at most"
    meets_such_a_bound = bound_slope <= exponent + ALLOWANCE and not bound_violated
    if not may_be_faster and meets_such_a_bound and slope > exponent + ALLOWANCE:
        return "not settled"
    if not may_be_faster and low > exponent + ALLOWANCE:
        return "grows faster"
    if not may_be_slower and high < exponent - ALLOWANCE:
        return "grows slower"
    if bound_violated:
        return "violates its bound"
    is_under = slope - exponent <= ALLOWANCE and high <= exponent + 2 * ALLOWANCE
    is_over = exponent - slope <= ALLOWANCE and low >= exponent - 2 * ALLOWANCE
    if (is_under or may_be_faster) and (is_over or may_be_slower):
        return "matches" if direction == "about" else "holds"
    return "inconclusive"


def verdict_of_sum(fitted: Verdict, of_terms: Iterable[Verdict]) -> Verdict:
    """A sum's factors are free, so it is refuted only where each of its terms would be."""
    is_escaped = fitted in REFUTING and any(each != fitted for each in of_terms)
    return "inconclusive" if is_escaped else fitted
