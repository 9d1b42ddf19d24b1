"""Building the figures, one after another, and then the page."""

import io
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from cbjax.core.errors import InputError, require_known
from cbjax.figures import coverage, every_learner, examples, one_round, tuning
from cbjax.figures.checks import read_checks
from cbjax.figures.laws import theorems
from cbjax.figures.page import render_page
from cbjax.figures.runs import Runs
from cbjax.plotting import save, style
from cbjax.report import OutputFolder, Report

_OUT = Path("figures")


class Recipe(NamedTuple):
    """How to make one figure."""

    title: str
    draw: Callable[[Runs], Figure]
    caption: str = ""
    table: Callable[[Runs], pd.DataFrame] | None = None
    """Its numbers, which are kept beside it."""
    is_default: bool = True


def recipes() -> dict[str, Recipe]:
    """Every figure by name: the checks, then the others, whose docstrings are their captions."""
    found = {c.name: Recipe(c.title, c.draw, "", c.table, bool(c.theorem)) for c in read_checks()}
    for draw in (
        every_learner.audit,
        every_learner.atlas,
        examples.smoothed,
        one_round.rules,
        one_round.game_value,
        one_round.fastcb_inequality,
        tuning.gamma,
        tuning.gamma_epsilon,
        tuning.quantile,
        examples.oracle_calls,
        examples.news,
    ):
        title, _, caption = (draw.__doc__ or "").partition(".\n")
        found[draw.__name__.replace("_", "-")] = Recipe(title, draw, " ".join(caption.split()))
    found["coverage"] = Recipe("How often a log's answer is wrong", coverage.coverage)
    first = {
        each.name: Recipe(f"The law of {each.label}", each.draw, "", each.table)
        for each in theorems()
    }
    first["audit"] = found.pop("audit")._replace(table=every_learner.table)
    first["atlas"] = found.pop("atlas")._replace(table=every_learner.atlas_table)
    found = first | found
    return dict(sorted(found.items(), key=lambda item: not item[1].is_default))


def build(
    names: Sequence[str],
    out: Path | None,
    store: Path,
    quick: bool,
    on_written: Callable[[str], None] = lambda line: None,
) -> Report:
    """Write these figures, or the manual's, and the page if the folder then has all that it needs.

    Each figure is written as soon as it is ready. The report has the faults that they show.
    """
    known = recipes()
    require_known("figure", names, known)
    names = names or [name for name in known if known[name].is_default]
    out = out or (Path("results/quick") if quick else _OUT)
    is_usual = out.resolve() == _OUT.resolve()
    if quick and is_usual:
        raise InputError("--quick would overwrite the real figures: choose another --out")
    page = "../docs/theory-checks.md" if is_usual else "theory-checks.md"
    wanted = [f"{name}.{suffix}" for name in names for suffix in ("png", "pdf", "csv")]

    runs, faults = Runs(store, quick), []
    with OutputFolder(out, "figures", [*wanted, page]) as folder:
        for name in names:
            began, recipe = time.perf_counter(), known[name]
            with style():
                files = _pictures(recipe.draw(runs), name)
            if recipe.table is not None:
                table = recipe.table(runs)
                faults += [] if quick else faults_of(name, table)
                text = table.to_csv(index=False, float_format="%.4g", lineterminator="\n")
                files[f"{name}.csv"] = text.encode()
            folder.write(Report(title=name, files=files, has_page=False), keep_others=True)
            on_written(f"{out / name}.png and .pdf in {time.perf_counter() - began:.0f} s")
        if (text := page_from(out, "../figures/" if is_usual else "", quick)) is not None:
            report = Report(title=page, files={page: text.encode()}, has_page=False)
            folder.write(report, keep_others=True)
            on_written(os.path.normpath(out / page))
    faults += [f"{name}: some trials failed, and are left out" for name in runs.with_failures]
    return Report(title="Figures", errors=faults, has_page=False)


def page_from(out: Path, folder: str, quick: bool) -> str | None:
    """The page of theory checks, if every check has its table in `out`."""
    checks = [check for check in read_checks() if check.theorem]
    paths = {each.name: out / f"{each.name}.csv" for each in (*theorems(), *checks)}
    if not all(path.is_file() for path in paths.values()):
        return None
    tables = {name: pd.read_csv(path, dtype={"jax_version": str}) for name, path in paths.items()}
    others = {name: (each.title, each.caption) for name, each in recipes().items() if each.caption}
    return render_page(theorems(), checks, tables, others, folder, quick)


def faults_of(name: str, table: pd.DataFrame) -> list[str]:
    """Controls that were not caught, and violated bounds or failed trials of the others."""
    faults = []
    for row in table.to_dict("records"):
        who = f"{name}: {row.get('label') or row['learner']}"
        if row.get("control"):
            if not (row["refuted"] or row["bound_violated"]):
                faults.append(f"{who} is a control, and passed")
        elif row["bound_violated"] or row.get("failed"):
            faults.append(f"{who} {'violates its bound' if row['bound_violated'] else 'fails'}")
    return faults


def _pictures(figure: Figure, name: str) -> dict[str, bytes]:
    vector, picture, smaller = io.BytesIO(), io.BytesIO(), io.BytesIO()
    save(figure, vector, format="pdf")
    save(figure, picture)
    # A palette makes it a third of the size.
    Image.open(picture).convert("RGB").quantize().save(smaller, "png", optimize=True)
    return {f"{name}.pdf": vector.getvalue(), f"{name}.png": smaller.getvalue()}
