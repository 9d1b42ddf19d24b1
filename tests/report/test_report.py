"""The files that a sweep leaves, and the overview figure."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from reports import write_outputs
from synthetic_results import synthetic

from cbjax import plotting
from cbjax.analysis import Claim

HORIZONS = {"horizon": [100, 400, 1600]}


def root(point, seeds):
    return point["horizon"] ** 0.5 * np.linspace(0.9, 1.1, seeds)


def names(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".cbjax-")}


def test_outputs_are_written_kept_and_cleared(tmp_path, monkeypatch):
    settings = dict(matplotlib.rcParams.copy())
    results = synthetic(root, HORIZONS, learners="ab", bound=lambda p: p["horizon"])
    claims = [Claim(learner="a", x="horizon", exponent=0.5)]
    (tmp_path / "claim-7.png").write_text("mine")
    outputs = write_outputs(results, claims, tmp_path)
    always = {"summary.csv", "regret.png", "report.html", "claim-7.png"}
    optional = {"claims.csv", "claim-1.png", "claim-1.pdf", "ratios.csv", "differences.csv"}
    assert names(tmp_path) == always | optional
    assert dict(matplotlib.rcParams.copy()) == settings
    table = pd.read_csv(tmp_path / "claims.csv")
    assert ",".join(table.columns[:7]) == "learner,x,exponent,slope,slope_low,slope_high,verdict"
    assert table["verdict"].tolist() == outputs.table["verdict"].tolist() == ["matches"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(.{10})', page) == ["data:image"] * 2
    assert "Paired differences" in page

    with monkeypatch.context() as patch:
        patch.setattr(plotting, "plot_regret", lambda *_, **__: pytest.fail("a rerun drew again"))
        write_outputs(results, claims, tmp_path)

    write_outputs(synthetic(root, {}), [], tmp_path)
    assert names(tmp_path) == always
    assert (tmp_path / "claim-7.png").read_text() == "mine"
    picture = (tmp_path / "regret.png").read_bytes()
    (tmp_path / "regret.png").unlink()
    write_outputs(synthetic(root, {}), [], tmp_path)
    assert (tmp_path / "regret.png").read_bytes() == picture


def test_a_page_opens_with_its_answer_one_figure_and_a_short_table(tmp_path):
    own = {"a": {"gamma": [1, 2, 4]}}
    results = synthetic(root, HORIZONS, learners="ab", own=own, checkpoints=2)
    claims = [
        Claim(learner="a", x="horizon", exponent=0.5, best_over="learners.a.gamma"),
        Claim(learner="b", x="horizon", exponent=0.25),
    ]
    write_outputs(results, claims, tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    top = page.partition("</h1>")[2].partition("<details")[0]
    assert top.startswith("\n<p class=answer>Of the 2 claimed rates, 1 is refuted and 1 matches.")
    assert re.findall("<img|<table|<tr", top) == ["<img", "<table", "<tr", "<tr", "<tr"]
    headings = set(re.findall("<th[^>]*>([^<]*)", page))
    assert {"γ", "horizon T", "loss"} <= headings and not {"seeds", "bound", "failed"} & headings
    assert ".png" not in page and "learners.a.gamma" in pd.read_csv(tmp_path / "summary.csv")


def test_users_text_stays_text(tmp_path):
    name = r"=1+1 <script> $\nosuch$"
    results = synthetic(root, HORIZONS, learners=[name])
    results.attrs["title"] = name
    write_outputs(results, [Claim(learner=name, x="horizon", exponent=0.5)], tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert set(pd.read_csv(tmp_path / "summary.csv")["learner"]) == {f"'{name}"}


@pytest.mark.parametrize("regret", [np.nan, 0.0, -3.0])
def test_results_that_no_logarithm_can_show_still_get_their_outputs(tmp_path, regret):
    results = synthetic(lambda p, n: regret, HORIZONS | {"env.path": ["a.csv", "b.csv"]})
    claim = Claim(learner="a", x="horizon", exponent=0.5, worst_over="env.path")
    outputs = write_outputs(results, [claim], tmp_path)
    assert "no slope" in outputs.warnings[0]
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")


def test_a_crowded_overview_shows_the_best_setting_and_every_value():
    gammas = [2.0**k for k in range(16)]

    def regret(point, seeds):
        gamma = point.get("learners.a.gamma", 1)
        return gamma + 4096 / gamma

    results = synthetic(regret, {}, learners="ab", own={"a": {"gamma": gammas}})
    figure = plotting.plot_regret(results)
    by_gamma, by_round = figure.axes
    assert [text.get_text() for text in figure.subfigs[3].legends[0].texts] == ["a: γ = 64", "b"]
    assert by_round.lines[0].get_ydata()[-1] == 128
    assert by_gamma.lines[0].get_xdata().tolist() == gammas
    assert by_gamma.lines[2].get_ydata().tolist() == [4097, 4097]
