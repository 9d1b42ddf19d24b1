"""Runs as results, selecting among results, and their tables for notebooks and papers."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from synthetic_results import synthetic

from cbjax import InputError, analysis, plotting, simulate, sweep
from cbjax.environments import Needle
from cbjax.learners import SquareCB
from cbjax.sweep.dataset import Results

OVER = {"learner.gamma": [3, 30, 300], "env.gap": [0.1, 0.4]}


@pytest.fixture(scope="module")
def runs():
    return [simulate(Needle(), SquareCB(), horizon=T, seeds=4, over=OVER) for T in (16, 256)]


@pytest.fixture(scope="module")
def swept():
    learner = {"kind": "squarecb", "over": {"gamma": OVER["learner.gamma"]}}
    over = {"horizon": [16, 256], "env.gap": OVER["env.gap"]}
    return sweep.run({"seeds": 4, "env": Needle(), "learners": {"a": learner}, "over": over})


def test_runs_give_the_tables_of_the_same_sweep(runs, swept):
    ours = analysis.summarize({"a": runs}).rename(columns={"learner.gamma": "learners.a.gamma"})
    theirs, keys = analysis.summarize(swept), ["horizon", "env.gap", "learners.a.gamma"]
    ours, theirs = (table.sort_values(keys, ignore_index=True) for table in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, check_like=True, check_dtype=False, rtol=1e-4)
    claim = {"x": "horizon", "exponent": 0.5, "worst_over": "env.gap"}
    slopes = [
        analysis.check_claims(data, analysis.Claim(learner=name, best_over=path, **claim))[0].slope
        for data, name, path in [(runs, "SquareCB", "learner.gamma"), (swept, "a", keys[2])]
    ]
    assert slopes[0] == pytest.approx(slopes[1], abs=1e-4)
    [axes] = plotting.plot_regret(runs[1], x="gamma").axes
    assert np.allclose(axes.lines[0].get_ydata(), runs[1].regret[:, :, 0, -1].mean(0))


def test_runs_that_cannot_be_joined_are_refused(runs):
    fewer = simulate(Needle(), SquareCB(), horizon=16, seeds=3, over=OVER)
    for source, message in ([runs[0]] * 2, "name them"), ([runs[1], fewer], "same"), (1, "a Run"):
        with pytest.raises(InputError, match=message):
            analysis.summarize(source)


def test_results_select_by_learner_and_setting(runs, swept):
    assert swept.sel(learner="a", horizon=256).sizes["point"] == 6
    one = swept.sel({"env.gap": 0.4}, horizon=256, gamma=30)
    assert np.allclose(one.regret[:, -1], runs[1].regret[:, 1, 1, -1], rtol=1e-4)
    assert analysis.summarize(one)["regret"].item() == pytest.approx(one.regret[:, -1].mean())
    some = swept.sel(gamma=slice(30, None), gap=[0.1], seed=2)
    assert sorted(some["learners.a.gamma"].values) == [30, 30, 300, 300] and "seed" not in some.dims
    for wrong, message in ({"horizon": 17}, "16, 256"), ({"gama": 3}, "Did you mean 'gamma'"):
        with pytest.raises(InputError, match=message):
            swept.sel(wrong)
    # What a plain dataset could do.
    assert swept.set_index(point=["horizon", "env.gap"]).sel(horizon=16).regret.shape[0] == 6
    assert xr.concat([swept, swept], "point").sizes["point"] == 24


def test_a_setting_that_only_some_learners_have_selects_among_those():
    own = {"b": {"gamma": [1, 2]}, "c": {"gamma": [2, 3]}}
    plain = synthetic(lambda point, seeds: 1, {}, learners="abc", own=own)
    results = Results(plain.data_vars, plain.coords, plain.attrs)
    assert results.sel(gamma=2)["learner"].values.tolist() == ["b", "c"]


def test_both_show_in_a_notebook(runs, swept):
    assert f"{runs[1].regret[:, 2, 1, -1].astype(float).mean():.5g}" in runs[1]._repr_html_()
    named = swept.assign_coords(learner=("point", ["<b>x"] * 12))._repr_html_()
    assert "&lt;b&gt;x has a worst-case regret of" in named and "<b>x" not in named
    assert "regret of" not in swept.mean("seed")._repr_html_()


def test_a_table_in_latex():
    table = pd.DataFrame({"learner": ["[a_1] 5% & $x$", "ε-greedy"], "horizon": 1000})
    table = table.assign(regret=[-12.34, 50], regret_low=[-13.34, 48], regret_high=[-11.34, 52])
    assert analysis.to_latex(table).splitlines() == [
        "% In every row: horizon T = 1,000.",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"learner & regret \\",
        r"\midrule",
        r"{[}a\_1] 5\% \& \$x\$ & \ensuremath{-}12.3 \ensuremath{\pm} 1.0 \\",
        r"\ensuremath{\varepsilon}-greedy & 50.0 \ensuremath{\pm} 2.0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    asked = analysis.to_latex(table, labels={"regret": "$R_T$", "ε-greedy": "mine"}, math=True)
    assert "learner & $R_T$" in asked and r"\& $x$" in asked and "mine &" in asked


def test_claims_in_latex_can_leave_the_verdict_out():
    results = synthetic(lambda p, n: p["horizon"] ** 0.5, {"horizon": [100, 400, 1600]})
    findings = analysis.check_claims(
        results, analysis.Claim(learner="a", x="horizon", exponent=0.5)
    )
    assert "matches" in analysis.to_latex(findings)
    assert "matches" not in analysis.to_latex(findings, verdict=False)
