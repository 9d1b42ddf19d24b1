"""The figures' command and its catalogue, and the checker on real runs."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

from cbjax import InputError, Learner, cli, sweep
from cbjax.analysis.claims import parse_claims
from cbjax.analysis.points import setting_table
from cbjax.figures.building import faults_of, page_from, recipes
from cbjax.figures.checks import read_checks
from cbjax.figures.laws import theorems
from cbjax.settings.files import read_table
from cbjax.settings.kinds import kinds_of
from cbjax.settings.naming import Describer
from cbjax.sweep import catalog, spec

ROOT = Path(__file__).parents[2]
SWEEPS = {n: read_table(p) for n, p in catalog.bundled().items() if n.startswith("claims/")}
RECORDS = {"oracle_error", "expected_regret", "bound"}
BUILT = [name for name, recipe in recipes().items() if recipe.is_default]
ON_PAGE = [name for name in BUILT if name != "coverage"]  # That one is in docs/deciding.md.


def command(*words):
    return cli.run(["figures", "--quick", *map(str, words)])


@pytest.mark.slow
def test_the_checker_can_fail(tmp_path):
    """The example of the manual, with three learners that have no √T rate."""
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/claims.md").read_text("utf-8"), re.S)
    table = tomllib.loads(example[1]) | {"checkpoints": 2, "regrets": ["expected"]}
    table["learners"] |= {
        "uniform": {"kind": "uniform"},
        "constant": {"kind": "squarecb", "gamma": 30},
        "greedy": {"kind": "epsilon_greedy"},
    }
    table["over"]["horizon"] += [16384, 65536]  # ε-greedy bends on shorter ones.
    [claim] = table["claims"]
    table["claims"] = [claim | {"learner": name} for name in table["learners"]]
    table["claims"].append(claim | {"learner": "greedy", "exponent": 2 / 3})
    sweep.run(table, tmp_path)
    found = pd.read_csv(tmp_path / "claims.csv")
    assert found["verdict"][:4].tolist() == ["matches", *["grows faster"] * 3]
    assert found["verdict"][4] == "matches"
    assert found["slope"][1] == pytest.approx(1)
    assert "saturated" in found["warnings"][1]
    assert 0 < found["ratio_to_bound"][0] < 1


@pytest.mark.parametrize("name", SWEEPS)
def test_our_claims_fit_their_sweeps(name):
    """Without tracing anything: a grid stands in for each search."""
    points, describe = spec.read(SWEEPS[name]).points, Describer()
    rows = [{"learner": p.name, "horizon": p.horizon, "num_actions": 2, **p.labels} for p in points]
    table, own = pd.DataFrame(rows), [{"env": describe(p.env), "learner": {}} for p in points]
    grid = {"search": "", "budget": None, "worst_over": list({"env.gap"} & set(table))}
    claims = [claim | (grid if "search" in claim else {}) for claim in SWEEPS[name]["claims"]]
    settings = setting_table(table["learner"], own)
    assert parse_claims(claims, table, lambda _: RECORDS, settings)
    assert SWEEPS[name]["seeds"] >= 16


def test_every_row_is_a_claim_and_every_figure_of_the_page_exists():
    stated = [(name, claim["label"]) for name, table in SWEEPS.items() for claim in table["claims"]]
    assert len(set(stated)) == len(stated)
    assert {(row.sweep, row.label) for check in read_checks() for row in check.rows} <= set(stated)
    page = (ROOT / "docs/theory-checks.md").read_text("utf-8")
    assert re.findall(r'src="../figures/(.*?).png"', page) == ON_PAGE
    for name in BUILT:
        assert all((ROOT / "figures" / f"{name}.{kind}").is_file() for kind in ("png", "pdf"))


def test_one_figure_by_name_and_then_from_its_stored_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("quantile") == 0
    out, stored = Path("results/quick"), Path("results/figures/quick/figures/quantile")
    assert {path.name for path in out.glob("[!.]*")} == {"quantile.png", "quantile.pdf"}
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    assert json.loads(sweep.load(stored).attrs["sweep"])["seeds"] == 2
    picture = (out / "quantile.png").read_bytes()
    monkeypatch.setattr("cbjax.sweep.local.play_tiles", lambda *_: pytest.fail("played again"))
    assert command("quantile") == 0
    assert (out / "quantile.png").read_bytes() == picture


def test_refusals_and_the_list(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'horizon'"):
        command("horizn")
    with pytest.raises(InputError, match="overwrite the real figures"):
        command("--out", "figures")
    assert command("--list") == 0
    listed = capsys.readouterr().out
    assert "Regret against γ and ε\n" in listed and "Tsallis entropy (only by name)" in listed
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_quick_mode_builds_each_kind_of_figure_and_then_the_page(tmp_path):
    """The other checks are drawn by the same code, and their tables are copied."""
    names = {"horizon", "coverage", *(name for name, each in recipes().items() if each.caption)}
    for table in [*(ROOT / "figures").glob("*.csv"), ROOT / "figures/.cbjax-outputs"]:
        shutil.copy(table, tmp_path)
    assert command(*sorted(names), "--out", tmp_path, "--store", tmp_path / "runs") == 0
    page = (tmp_path / "theory-checks.md").read_text("utf-8")
    assert re.findall(r'src="(.*?).png"', page) == ON_PAGE and "mean nothing" in page
    assert {path.stem for path in tmp_path.glob("*.pdf")} == names
    assert set(pd.read_csv(tmp_path / "horizon.csv")["seeds"]) == {2}


def test_the_page_is_that_of_the_tables_whose_controls_fail_and_whose_bounds_hold():
    page = (ROOT / "docs/theory-checks.md").read_text("utf-8")
    assert page_from(ROOT / "figures", "../figures/", quick=False) == page
    for check in (check for check in read_checks() if check.theorem):
        table = pd.read_csv(ROOT / "figures" / f"{check.name}.csv")
        assert list(table["label"].unique()) == [row.label for row in check.rows]
        assert not faults_of(check.name, table)
    for theorem in theorems():
        assert not faults_of(theorem.name, pd.read_csv(ROOT / "figures" / f"{theorem.name}.csv"))
    audit = pd.read_csv(ROOT / "figures/audit.csv")
    assert not faults_of("audit", audit)
    assert set(audit["learner"]) > set(kinds_of(Learner)), "run cbjax figures audit"
    swapped = pd.read_csv(ROOT / "figures/horizon.csv").eval("control = ~control")
    assert "horizon: SquareCB is a control, and passed" in faults_of("horizon", swapped)
    assert "horizon: greedy violates its bound" in faults_of("horizon", swapped)
