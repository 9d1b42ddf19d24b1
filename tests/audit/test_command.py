"""The audit as a user runs it: a wrong learner in a file of their own, and what it leaves."""

import contextlib
import io
import re
import shutil
import sys
import tomllib

import pandas as pd
import pytest
from sweep_commands import ROOT, command

from cbjax import InputError, audit, cli

FLAGS = "--family tables --horizon 256 1024 --budget 1 --strict"
COLUMNS = "learner,family,x,slope,slope_low,slope_high,regret,bound,ratio_to_bound,bound_violated"


def run(folder, line):
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        patch.chdir(folder)
        patch.setenv("COLUMNS", "1000")  # Sentences wrap to it, and pytest's workers inherit 80.
        return cli.run(["audit", *line.split()]), printed.getvalue()


@pytest.fixture(scope="module")
def third(tmp_path_factory):
    folder = tmp_path_factory.mktemp("third")
    shutil.copy(ROOT / "tests/support/wrong_learners.py", folder / "audited.py")
    return folder, *run(folder, f"audited:Third --out out {FLAGS}")


def test_a_violated_bound_is_the_first_thing_said_and_fails_strictly(third):
    folder, status, printed = third
    sizes, answer, *_ = filter(None, printed.splitlines())
    assert status == 1 and sizes.startswith("T = 256, 1024; K = 4; N = 8")
    assert answer.startswith("audited:Third violates its bound on tables")
    assert "never prove" in printed
    assert (folder / "out/audit.csv").read_text().startswith(COLUMNS)
    [row] = pd.read_csv(folder / "out/audit.csv").itertuples()
    assert row.bound_violated and row.regret_low > row.bound
    assert row.slope_low < row.slope < row.slope_high
    page = (folder / "out/report.html").read_text("utf-8")
    assert page.index(answer) < page.index("<img") < page.index("<table") < page.index("<details")
    assert page.count("<img") >= 2 and "is best, with mean loss" in page


def test_the_hard_instance_reproduces_its_regret_from_any_folder(third, tmp_path):
    [row] = pd.read_csv(third[0] / "out/audit.csv").itertuples()
    file = third[0] / "out" / row.instance
    assert tomllib.loads(file.read_text("utf-8"))["imports"] == "../.."
    printed = command(file, "--out", "again", "--strict", status=1, cwd=tmp_path)
    assert "the bound is violated" in printed
    [again] = pd.read_csv(tmp_path / "again/summary.csv").itertuples()
    assert (again.regret, again.bound) == pytest.approx((row.regret, row.bound), rel=1e-5)


def test_it_resumes_and_only_strictness_fails_it(third, monkeypatch):
    folder, before = third[0], (third[0] / "out/audit.csv").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("cbjax.search.arena.play_grid", lambda *_: pytest.fail("played again"))
        assert run(folder, f"audited:Third --out out {FLAGS.removesuffix('--strict')}")[0] == 0
    assert (folder / "out/audit.csv").read_bytes() == before
    with pytest.raises(InputError, match="from `cbjax audit`"):
        from cbjax import sweep

        sweep.run(folder / "out/hard/audited_Third-tables.toml", folder / "out")


def test_a_seed_decides_the_search_and_never_meets_the_reported_seeds(third, monkeypatch):
    from cbjax.search import arena

    seeds, play = [], arena.play_grid
    monkeypatch.setattr(arena, "play_grid", lambda grid, own: seeds.append(own) or play(grid, own))
    learner = sys.modules["audited"].Third()
    found = [audit.search(learner, "tables", 256, budget=0.6, seed=seed) for seed in (0, 1, 0)]
    first, other, again = (each.env.functions.tolist() for each in found)
    assert first == again != other
    assert [len(own) for own in seeds if own.min() < 2**24] == [64] * 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("squarcb", "Did you mean 'squarecb'"),
        ("nowhere:Mine", "cannot import"),
        ("mine.py", "is no TOML file"),
        ("swept.toml", "an audit sweeps no setting"),
        ("empty.toml", "no learner is declared"),
        ("exp4 --family linear", "needs a finite policy class"),
        ("exp4 --family tables --x dimension --dimension 2 4", "have no d"),
        ("exp4 --horizon 1024", "different values"),
        ("exp4 --num-actions 2 4", "takes one value"),
        ("exp4 --num-actions 1", "num_actions must be"),
        ("exp4 --num-functions 60000", "a search can move"),
        ("exp4 --epsilon 2", "from 0 to 1"),
        ("exp4 --epsilon 1/√S", "a formula in T"),
        ("exp4 --budget nan", "millions of rounds"),
        ("exp4 --seeds 1", "seeds must be"),
        ("exp4 --out mine", "already holds report.html"),
        ("exp4 --out empty.toml", "is a file"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, line, message):
    (tmp_path / "swept.toml").write_text('learners.a = { kind = "exp3", over = { x = [1] } }')
    (tmp_path / "empty.toml").touch()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.html").touch()
    with pytest.raises(InputError, match=message):
        run(tmp_path, f"--out out {line}")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_file_of_learners_with_one_that_fails_and_one_outside_its_setting(tmp_path):
    (tmp_path / "two.toml").write_text(
        '[learners]\n"=<b>a/b" = "ucb1"\nunderflow = "wrong_learners:Underflowing"\n'
    )
    status, printed = run(
        tmp_path, "two.toml --out out --family adversary --horizon 256 4096 --budget 2"
    )
    assert status == 1 and "underflow fails on adversary" in printed
    assert "Adversary is outside its setting" in printed
    table = pd.read_csv(tmp_path / "out/audit.csv")
    assert table["learner"].tolist() == ["'=<b>a/b", "underflow"]
    assert table["setting"][0] == "outside" and table["failed"][1] > 0
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<b>" not in page and re.search(r"\d+ of 64 runs fail here", page)
    hard = tomllib.loads((tmp_path / "out" / table["instance"][0]).read_text("utf-8"))
    assert "policies" not in hard["env"]  # It ignores contexts, so it meets the constant ones.


@pytest.mark.slow
def test_the_examples_of_the_manual(tmp_path, capsys):
    page = (ROOT / "docs/audit.md").read_text("utf-8")
    learner, searches = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "floored.py").write_text(learner, "utf-8")
    line = re.search(r"cbjax.audit mine(:.*)", page)[1]
    assert "violates its bound on adversary" in run(tmp_path, f"floored{line} --budget 2")[1]
    assert "It goes on playing" in (tmp_path / "results/mine/report.html").read_text("utf-8")
    exec(searches, {})
    assert "GivenPhases" in capsys.readouterr().out
