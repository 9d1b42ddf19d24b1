"""How a comparison of policies opens, whether they played a labelled file or a log."""

from collections.abc import Mapping, Sequence

import pandas as pd

from cbjax.report.parts import Content, Picture, Report, Section, Verbatim

FILES = "ranking.csv", "answer.png", "report.html"


def values_picture(values: pd.DataFrame, reference: str, label: str, caption: str) -> Picture:
    """Each policy's value with its interval, beside a line for the `reference`."""
    return Picture(
        lambda plots: plots.plot_values(values, reference=reference, label=label), caption
    )


def comparison_report(
    *,
    title: str,
    sentences: Sequence[str],
    picture: Picture,
    table: pd.DataFrame,
    ranking: pd.DataFrame,
    method: str,
    warnings: Sequence[str],
    reading: str,
    sections: Sequence[Section],
    files: Mapping[str, Content],
) -> Report:
    """The answer to "which should we deploy?", followed by a command's own sections and files."""
    return Report(
        title=title,
        sentences=sentences,
        picture=picture,
        table=table,
        note=method,
        warnings=warnings,
        sections=[Section("How the file was read", [Verbatim(reading)]), *sections],
        files={**files, "ranking.csv": ranking, "answer.png": picture},
    )
