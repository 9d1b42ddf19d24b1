"""Tables for a paper."""

from collections.abc import Sequence

import pandas as pd

from cbjax.analysis.findings import Finding, claims_table
from cbjax.analysis.runs import Source
from cbjax.analysis.summaries import summarize
from cbjax.words.names import Labels, checked_labels
from cbjax.words.tables import readable, tabular


def to_latex(
    table: pd.DataFrame | Sequence[Finding] | Source,
    *,
    verdict: bool = True,
    labels: Labels | None = None,
    math: bool = False,
) -> str:
    """A `tabular` for the booktabs package, with each mean and its 95% interval in one cell.

    Settings that every row shares are left out, and named in a comment above it.

    Args:
        table: Findings, results or runs to summarize, or any rows and columns of their tables.
        verdict: Whether claims show theirs.
        labels: Your words for learners, paths and headings, such as `{"horizon": "$T$"}`.
        math: Whether text between two `$` is a formula. All other text is escaped.
    """
    return tabular(readable(_frame(table), checked_labels(labels), verdict), math)


def _frame(table: object) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    each = table if isinstance(table, list | tuple) else [table]
    findings = [found for found in each if isinstance(found, Finding)]
    return claims_table(findings) if len(findings) == len(each) else summarize(table)  # type: ignore
