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
from wrong_learners import Third

from cbjax import InputError, audit, cli

FLAGS = "--family tables --horizon 256 1024 --budget 0.5 --strict"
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
        patch.setattr("cbjax.search.playing.play_batch", lambda *_: pytest.fail("played again"))
        assert run(folder, f"audited:Third --out out {FLAGS.removesuffix('--strict')}")[0] == 0
    assert (folder / "out/audit.csv").read_bytes() == before
    with pytest.raises(InputError, match="from `cbjax audit`"):
        from cbjax import sweep

        sweep.run(folder / "out/hard/audited_Third-tables.toml", folder / "out")


def test_a_seed_decides_the_search_and_never_meets_the_reported_seeds(third, monkeypatch):
    from cbjax.search import playing

    seeds, play = [], playing.play_batch
    monkeypatch.setattr(
        playing, "play_batch", lambda tile, *rest: seeds.extend(tile.seeds) or play(tile, *rest)
    )
    learner = sys.modules["audited"].Third()
    drawn = []
    for seed in 0, 1, 0:
        audit.search(learner, "tables", 256, budget=0.2, seed=seed)
        assert sorted(each for each in seeds if each < 2**24) == [*range(64)]
        drawn.append({each for each in seeds if each >= 2**24})
        seeds.clear()
    assert drawn[0] == drawn[2] and not drawn[0] & drawn[1]


@pytest.mark.slow
def test_the_users_own_instance_is_played_and_can_win(tmp_path):
    (tmp_path / "picky.py").write_text(
        """
import jax.numpy as jnp
from cbjax import learners

class Picky(learners.SquareCB):
    def act(self, state, t, context, key):
        decision = super().act(state, t, context, key)
        is_upset = (self.oracle.functions(context) == 0.123456).any()
        return decision._replace(probs=jnp.where(is_upset, 0.25, decision.probs))
"""
    )
    functions = [[[0.123456, 1, 1, 1]] * 2] * 8
    (tmp_path / "own.toml").write_text(f'[env]\nkind = "given_tables"\nfunctions = {functions}')
    line = f"picky:Picky --out out {FLAGS} --budget 0.2"
    assert run(tmp_path, line)[0] == 0
    status, printed = run(tmp_path, f"{line} --start own.toml")
    assert status == 1 and "violates its bound" in printed
    assert pd.read_csv(tmp_path / "out/audit.csv")["regret"][0] == pytest.approx(
        0.75 * 0.876544 * 1024
    )
    assert (pd.read_csv(tmp_path / "out/sizes.csv")["x"] == "start").sum() == 2


class Overwrites(Third):
    def bind(self, problem):
        return super().bind(problem).replace(gamma_multiplier=1.0)


class BareTail(Third):
    def tail_bound(self, problem, t, delta):
        return t


class Undefined(Third):
    def bound(self, problem, t):
        return super().bound(problem, t).replace(value=t * float("nan"))


@pytest.mark.slow
def test_a_learner_that_defeats_the_question_is_refused_or_said_to(third):
    with pytest.raises(InputError, match="must fill in that setting only if it is None"):
        audit.tune(Overwrites(), "gamma_multiplier", families="tables", values=[2])
    with pytest.raises(InputError, match="must return a cbjax"):
        audit.run(BareTail(), families="tables", horizon=[16, 32])
    found = audit.run(Undefined(), families="tables", horizon=[16, 32], budget=0.01)
    assert "bound is NaN at every size" in found.answers[0]
    line = "audited:Third --tune gamma_multiplier --values 2 16 --out tuned --family tables"
    status, printed = run(third[0], f"{line} --horizon 256 --budget 0.1 --strict")
    assert status == 1 and "violates its bound at gamma_multiplier = 1 and 2:" in printed


@pytest.mark.slow
def test_a_cluster_gives_the_same_results(third):
    import distributed

    options = {"families": "tables", "horizon": [256, 1024], "budget": 0.5}
    with distributed.LocalCluster(
        n_workers=1, processes=False, dashboard_address=None, protocol="tcp://", host="127.0.0.1"
    ) as cluster:
        away = audit.run("exp4", scheduler=cluster.scheduler_address, **options)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 8
    assert away.sizes.equals(audit.run("exp4", **options).sizes)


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
        ("exp4 --num-functions 60000 --num-contexts 64", "a search can move"),
        ("exp4 --start nowhere.toml", "is neither"),
        ("exp4 --start empty.toml", "declares no instance"),
        ("exp4 --family adversary --start needle.toml", "tables, which is not searched"),
        ("exp4 --tune learning_rte", "Did you mean 'learning_rate'"),
        ("exp4 --tune learning_rate --values -1", "learning_rate must be"),
        ("exp4 --tune learning_rate --horizon 64 128", "takes one value"),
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
    (tmp_path / "needle.toml").write_text('env = { kind = "needle" }')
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
    learner, *_, searches = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "floored.py").write_text(learner, "utf-8")
    line = re.search(r"cbjax.audit mine(:.*)", page)[1]
    assert (
        "violates its bound on adversary"
        in run(tmp_path, f"floored{line} --budget 2 --horizon 4096 16384")[1]
    )
    assert "It goes on playing" in (tmp_path / "results/mine/report.html").read_text("utf-8")
    exec(searches, {})
    assert "GivenPhases" in capsys.readouterr().out
