"""The answer of `--data`: the best learner, its gains, and the policy that it leaves."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from quick_compiles import quick_compiles  # noqa: F401
from reports import undrawn  # noqa: F401

import cbjax
from cbjax import InputError, cli, learners, policy, sweep
from cbjax.analysis.margins import margin
from cbjax.learners.entrants import entrants
from cbjax.sweep import answer, comparison, spec
from cbjax.sweep.judging import Judged
from cbjax.words.amounts import Figures

ROWS = 400


def routing(effect, seed=0):
    """`large` is right 70% of the time. `small` is right 50%, and more often where x is high."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, ROWS)
    right = rng.random((2, ROWS)) < [0.7 - effect * x, 0.5 + effect * x]
    return pd.DataFrame({"x": x, "large": right[0], "small": right[1]})


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command, with few learners: each takes seconds to compile."""
    monkeypatch.chdir(tmp_path)

    def main(frame, line, names=("squarecb",)):
        monkeypatch.setattr(comparison, "entrants", lambda: {n: entrants()[n] for n in names})
        frame.to_csv("a.csv", index=False)
        assert cli.run(shlex.split(f"sweep --data a.csv --out out {line}")) == 0
        return capsys.readouterr().out

    return main


@pytest.mark.usefixtures("undrawn")
def test_a_learner_that_wins_is_named_and_saved_whatever_range_is_declared(run):
    frame, found = routing(0.9), []
    for high in 1, 100:
        printed = run(frame, f"--rewards large,small --value-range 0 {high} --save best.zip")
        assert "\nThe best learner is squarecb" in printed and "always large" in printed
        ranking, results = pd.read_csv("out/ranking.csv").set_index("policy"), sweep.load("out")
        summary = pd.read_csv("out/summary.csv").set_index("learner").loc[ranking.index]
        np.testing.assert_allclose(high * (1 - summary["loss"]), ranking["cold_start"], atol=1e-4)
        best = high * (1 - results["optimal_total_loss"][0, 0, -1] / ROWS)
        assert best == pytest.approx(frame[["large", "small"]].max(axis=1).mean(), abs=1e-4)
        probs = policy.load("best.zip").probabilities(pd.DataFrame({"x": [-0.5, 0.9]}))
        found.append((ranking, high * summary["regret"], probs))
    assert found[0][0].equals(found[1][0]) and found[0][2].equals(found[1][2])
    np.testing.assert_allclose(found[0][1], found[1][1], rtol=1e-5)
    assert ranking["value"]["always large"] == pytest.approx(frame["large"].mean())
    assert probs.idxmax(axis=1).tolist() == ["large", "small"]


def test_when_no_learner_beats_a_constant_the_first_sentence_says_so(run, tmp_path):
    costs = routing(0).assign(
        large=lambda f: 30 - 8 * f["large"], small=lambda f: 30 - 8 * f["small"]
    )
    printed = run(costs, "--losses large small --value-range 0 50 --save best.zip")
    sentence = "No learner beats the best constant action, always large, whose mean loss is "
    sentence += f"{costs['large'].mean():.1f}"
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"\n\n{sentence}" in printed, printed
    assert page.index(sentence) < page.index("<img") < page.index("<table") < page.index("<details")
    assert policy.load("best.zip").learner == learners.Constant(action=0)


@pytest.mark.parametrize(
    ("line", "message"),
    [("--save a.csv", "cannot name"), ("--save b --save-row squarcb", "Did you mean 'squarecb'")],
)
def test_saving_is_refused_before_any_work(run, tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        run(routing(0), f"--rewards large,small {line}")
    assert not (tmp_path / "out").exists()


def compared(path, **options):
    return comparison.Comparison.of(spec.read(comparison.comparison(path, **options)))


def test_learners_that_do_not_fit_are_left_out_by_name(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((400, 768))).add_prefix("x")
    frame.assign(label=np.arange(400) % 200).to_parquet(tmp_path / "wide.parquet")
    wide = compared(tmp_path / "wide.parquet")
    assert [line.split()[0] for line in wide.left_out] == ["fourier", "linucb"]
    assert "1.6 GiB" in wide.left_out[0]
    assert set(entrants()) - {point.name for point in wide.sweep.points} == {
        "fourier",
        "linucb",
    }


def test_ties_are_paired_and_the_model_is_told_from_the_exploration(tmp_path):
    (frame := routing(0)).to_csv(tmp_path / "a.csv", index=False)
    own = compared(tmp_path / "a.csv", rewards=["large", "small"])
    names, rng = [point.name for point in own.sweep.points], np.random.default_rng(0)
    luck = np.array([-0.1, -0.05, 0, 0.05, 0.1])  # It dwarfs every difference, unless paired.
    passes = {
        name: 0.3 - 0.04 * ("kernel" in name) + 0.02 * ("greedy" in name) + luck for name in names
    }
    passes["fourier"] = np.r_[np.nan, np.zeros(4)]
    table = np.array(list(passes.values())) + rng.normal(0, 1e-4, (len(names), 5))
    variables = {"loss": table, "failed_at": np.isnan(table)}
    results = xr.Dataset(
        {k: (("point", "seed"), v) for k, v in variables.items()}, {"learner": ("point", names)}
    )
    rows = frame["large"].mean() - frame["large"].to_numpy()
    judged = {
        n: Judged(rows + seeds.mean(), seeds)
        for n, seeds in zip(names, table, strict=True)
        if n in entrants()
    }
    found = answer.Answer(own, own.sweep, results, judged)
    text = " ".join(found.report([]).sentences)
    assert text.startswith("No learner is shown to beat") and found.winner == "always large"
    assert len(found.ties) == 1 and found.ties[0] in ("kernel", "kernel_fastcb")
    assert "kernel model gains +0.040" in text and "gains +0.020" in text
    assert found.ranking.set_index("policy")["standing"]["fourier"] == "failed"


@pytest.mark.usefixtures("undrawn")
def test_a_learner_that_only_recalls_customers_does_not_win(run):
    rng = np.random.default_rng(0)
    customers = (
        pd.DataFrame(rng.normal(size=(40, 4)))
        .add_prefix("x")
        .assign(label=rng.integers(3, size=40))
    )
    printed = run(pd.concat([customers] * 5).sample(frac=1, random_state=0), "", ["kernel"])
    kernel = pd.read_csv("out/ranking.csv").set_index("policy").loc["kernel"]
    assert kernel["low"] < 1 / 3 < kernel["high"] < kernel["cold_start"] and "No learner" in printed


@pytest.mark.usefixtures("undrawn")
def test_a_rule_that_turns_over_near_the_end_is_no_winner(run):
    x, day = np.random.default_rng(0).normal(size=2000), np.arange(2000) // 20
    frame = pd.DataFrame({"day": day, "x": x, "label": (x > 0) ^ (day >= 75)})
    printed = run(frame.sample(frac=1, random_state=0), "")
    assert "does not hold to its end" in printed and "time is column 'day'" in printed


def test_a_margin_is_students_or_the_normal_one_at_its_two_ends():
    assert margin(0, [[1, 2, 3, 4, 5]]) == pytest.approx(2.776445 * 0.5**0.5)
    assert margin(4, [[7, 7]], comparisons=10) == pytest.approx(2 * 2.807034)
    assert np.isnan(margin(1, [[3]]))
    assert (Figures(0.005, 0.4)(0.37795), Figures(3, 2e4)(20123.4)) == ("0.378", "20,123")


@pytest.mark.slow
def test_an_interval_covers_what_the_saved_policy_earns_on_new_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "entrants", lambda: {"squarecb": entrants()["squarecb"]})
    x, covered = np.linspace(-1, 1, 401), []
    means = np.clip([0.7 - 0.9 * x, 0.5 + 0.9 * x], 0, 1).T
    for seed in range(40):
        routing(0.9, seed)[:200].to_csv(tmp_path / "a.csv", index=False)
        found = sweep.compare(tmp_path / "a.csv", rewards=["large", "small"])
        saved = found.trained("squarecb")
        truth = (saved.probabilities(pd.DataFrame({"x": x})) * means).sum(axis=1).mean()
        row = found.ranking.set_index("policy").loc["squarecb"]
        covered.append((row["low"] <= truth <= row["high"], row["high"] - row["low"]))
    share, width = np.mean(covered, 0)
    assert share >= 0.9 and width < 0.2


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_tuned_learner_is_saved_with_the_setting_that_it_played(run):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"])
    frame["label"] = np.where(frame["x"] * frame["y"] > 0, "same", "mixed")
    names = "squarecb", "kernel"
    printed = run(frame, "--tune --seeds 3 --save best.zip --save-row kernel", names)
    ranking, tried = pd.read_csv("out/ranking.csv"), pd.read_csv("out/tuning.csv")
    assert ranking["policy"][0] == "kernel" and "the best of 8 settings" in printed
    assert tried["learner"].value_counts().to_dict() == dict.fromkeys(names, 8)
    results = sweep.load("out")
    played = json.loads(results["settings"][results["learner"] == "kernel"].item())["learner"]
    assert policy.load("best.zip").learner.gamma_multiplier == played["gamma_multiplier"]


def test_a_cost_is_charged_at_its_weight_in_the_users_units(tmp_path):
    frame = pd.DataFrame({"trip": [1, 1, 2, 2, 2], "mode": ["bus", "car", "bus", "car", "air"]})
    frame.assign(took=[1, 0, 0, 1, 0], price=[2, 4, 2, 6, 9]).to_csv(
        tmp_path / "a.csv", index=False
    )
    named = {"event": "trip", "action": "mode", "reward": "took", "cost": "price"}
    own = compared(tmp_path / "a.csv", **named, cost_weight=0.1, value_range=(0, 100))
    [losses] = comparison.baseline_losses(own.sweep.points[0].env, 2)
    # Air is absent from the first trip, where uniform play earns (0.8 − 0.4)/2.
    expected = [(0.2 - 0.9) / 2, (0.8 - 0.2) / 2, (-0.4 + 0.4) / 2, (0.2 - 0.7 / 3) / 2]
    np.testing.assert_allclose(
        own.data.rescaled().units.from_loss(losses.mean(0)), expected, atol=1e-6
    )
    assert list(own.constants) == ["always bus", "always car", "always air"]


def test_compare_is_the_command_as_a_function(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(comparison, "entrants", lambda: {"squarecb": entrants()["squarecb"]})
    found = cbjax.sweep.compare(builtin="iris", seeds=4, delay=2)
    assert found.winner == found.ranking["policy"][0] == "squarecb"
    assert not capsys.readouterr().out
