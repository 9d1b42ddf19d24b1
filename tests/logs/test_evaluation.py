"""What a log is said to show, and the command that says it."""

import re
import shlex
import sys

import numpy as np
import pandas as pd
import pytest
from logged_rows import NAMES, load, logged
from matplotlib.figure import Figure

from cbjax import InputError, cli, learners, logs, plotting, policy, sweep
from cbjax.learners.entrants import entrants

LINEAR = learners.recommended(linear=True)


def evaluate(frame, policies=None, replayed=(), **options):
    return logs.evaluate(load(frame, **options), policies, replayed)


def test_every_row_equals_the_array_function_of_its_name():
    log = load(frame := logged(3000))
    targeted = np.eye(3)[1 * (frame["x"] < 0.17)]
    found = logs.evaluate(log, {"mine": targeted}, ["squarecb"], clip=4)
    table, model = found.estimates.set_index(["policy", "estimator"]), logs.cross_fit(log)
    policies = {f"always {name}": probs for name, probs in zip(NAMES, np.eye(3), strict=True)}
    policies |= {"uniform": np.ones(3) / 3, "mine": targeted, "logged": np.eye(3)[log.actions]}
    for name, probs in policies.items():
        rows = probs, log.actions, log.rewards, log.propensities ** (name != "logged")
        expected = {"dm": logs.dm(probs, model)}
        for suffix, clip in ("", None), ("_clipped", 4):
            expected[f"ips{suffix}"] = logs.ips(*rows, clip=clip)
            expected[f"snips{suffix}"] = logs.snips(*rows, clip=clip)
            expected[f"dr{suffix}"] = logs.dr(*rows, model, clip=clip)
        for estimator, estimate in expected.items():
            value, low, high, rows = table.loc[name, estimator].drop("rows")
            np.testing.assert_allclose([value, rows], [estimate.value, estimate.effective_rows])
            # The report allows for an extreme row too, which matters little among so many.
            assert (
                low <= estimate.low + 1e-9 < low + 2e-3
                and high - 2e-3 < estimate.high <= high + 1e-9
            )
    np.testing.assert_allclose(
        table.loc["squarecb", "replay"].drop("rows"), logs.replay(log, LINEAR)
    )
    assert len(table) == 6 * 7 + 1 and found.best == "mine" and not found.warnings


def test_the_answer_is_in_the_units_of_the_reward_whatever_range_is_declared():
    frame = logged(20_000)
    plain = evaluate(frame, replayed=["squarecb"])
    assert plain.best == "squarecb" and plain.answer[0].startswith("The best policy is squarecb")
    assert "allowing for the 5 policies" in plain.answer[0]
    money = frame.assign(reward=frame["reward"] * 250 - 100)
    moved = evaluate(money, replayed=["squarecb"], value_range=(-1e6, 1e6)).ranking
    for column in "value", "low", "high":
        np.testing.assert_allclose((moved[column] + 100) / 250, plain.ranking[column])


def test_among_many_equal_policies_a_winner_is_seldom_named():
    def equal(seed):
        rng = np.random.default_rng(seed)
        columns = {"action": rng.integers(20, size=4000), "reward": rng.normal(size=4000)}
        return evaluate(pd.DataFrame(columns | {"propensity": 0.05}))

    found = [equal(seed) for seed in range(20)]
    assert sum(each.best is not None for each in found) <= 1
    assert sum(each.answer[0].startswith("No policy is shown to beat") for each in found) >= 19
    # Without allowing for their number, many would seem to beat the true mean of 0.
    assert sum(each.ranking["low"][0] > 0 for each in found) >= 5


def rare(frame):
    return frame.assign(reward=1 * (np.arange(len(frame)) % 150 == 0))


def one_tiny(frame):
    return frame.assign(propensity=np.r_[frame["propensity"][:7], 1e-6, frame["propensity"][8:]])


def huge_order(frame):
    return frame.assign(reward=np.r_[2.5 * frame["reward"][:7], 1e6, frame["reward"][8:]])


def leaky(frame):
    return frame.assign(spent=frame["reward"], code=frame["action"].str.upper())


def never_calls_on_the_right(frame):
    frame = frame.assign(propensity=frame["propensity"] / np.where(frame["x"] > 0, 0.9, 1))
    return frame[(frame["x"] < 0) | (frame["action"] != "call")]


@pytest.mark.parametrize(
    ("change", "said", "doubted"),
    [
        (rare, ["too thin to rank learners", "27 of its 4,000 rows", "Few rewards"], "always call"),
        (huge_order, ["one reward of 1e+06, in row 7", "100% of the variance"], "uniform"),
        (lambda frame: frame[:150], ["too thin", "Few effective rows"], "squarecb"),
        (one_tiny, ["huge weight", "1,000,000, in row 7", "least propensity"], "uniform"),
        (lambda frame: frame.assign(propensity=1), ["every propensity is 1"], "uniform"),
        (lambda f: f.assign(propensity=f["propensity"] / 2), ["cannot compare"], "always mail"),
        (leaky, ["do not average 1", "code was recorded after the decision"], "squarecb"),
    ],
)
def test_a_log_that_cannot_answer_says_so(change, said, doubted):
    found = evaluate(change(logged(4000)), replayed=["squarecb"])
    text = " ".join(found.answer + found.warnings)
    assert all(phrase in text for phrase in said), text
    assert found.ranking.set_index("policy")["standing"][doubted].startswith("cannot judge")
    assert found.best != doubted


def test_an_action_is_judged_only_where_the_logger_gave_it_a_chance():
    frame = never_calls_on_the_right(logged(40_000))
    found = evaluate(frame)
    left, call = frame["x"] < 0, found.ranking.set_index("policy").loc["always call"]
    truth = np.where(left, 0.4 + 0.3 * frame["x"], frame["reward"]).mean()
    assert call["low"] < truth < call["high"] and found.best == "always mail"
    closed = re.search(r"In ([\d,]+) of the", " ".join(found.answer))[1].replace(",", "")
    assert int(closed) == pytest.approx((~left).sum(), rel=0.01)


def test_an_action_that_never_earned_keeps_an_interval_and_a_sure_winner_wins():
    frame = logged(3000)
    found = evaluate(frame.assign(reward=1 * (frame["action"] == "mail")))
    rows = found.estimates.query("policy == 'always call' and estimator in ('ips', 'snips')")
    np.testing.assert_allclose(rows["high"], 3 / rows["effective_rows"], rtol=0.1)
    assert found.best == "always mail"
    assert "0 of its 3,000 rows" in evaluate(frame.assign(reward=5)).answer[0]


def test_declared_propensities_and_actions_that_were_never_taken_are_named():
    frame = logged(3000, logger=(1 / 3,) * 3).drop(columns="propensity")
    fixed = dict.fromkeys(NAMES, 1 / 3) | {"visit": 0}
    mine = pd.DataFrame({"visit": 0.25, "mail": np.full(3000, 0.75)})
    found = evaluate(frame, {"mine": mine}, propensity=None, fixed_propensities=fixed)
    text = " ".join(found.answer + found.warnings)
    assert "declared, not logged" in text and "never takes visit, on which mine puts 25%" in text
    assert found.estimates.query("policy == 'always visit'")["value"].isna().sum() == 4
    guessed = evaluate(frame, propensity=None, estimate_propensities=True)
    assert "estimated, not logged" in guessed.answer[-1]


def test_a_saved_policy_is_ranked_only_on_rows_that_it_was_not_trained_on():
    trained = logs.train(load(frame := logged(4000)), LINEAR)
    again = evaluate(frame.sample(frac=1, random_state=0), {"mine": trained})
    assert again.best != "mine" and "trained on these very rows" in again.warnings[-1]
    # The later rows have another mean and spread, and must not be standardised afresh.
    later = evaluate(logged(20_000, seed=1).query("x > -0.5"), {"mine": trained})
    assert later.best == "mine" and not later.warnings and "rests on x," in " ".join(later.answer)
    assert later.ranking["low"][0] < 0.5639 < later.ranking["high"][0]  # The best there is.
    with pytest.raises(InputError, match="mine: there is no column 'x'"):
        evaluate(frame.rename(columns={"x": "y"}), {"mine": trained})
    with pytest.raises(InputError, match="two policies are named 'uniform'"):
        evaluate(frame, {"uniform": trained})


def test_slow_learners_get_fewer_seeds_or_are_left_out(monkeypatch):
    plans = []
    monkeypatch.setattr("cbjax.logs.evaluation._tried", lambda *given: sys.exit(given[1]))
    monkeypatch.setattr("cbjax.logs.evaluation._USUAL_WORK", 5e7)
    monkeypatch.setattr("cbjax.logs.evaluation._MOST_WORK", 1.2e9)
    for names in None, ["fourier"]:
        with pytest.raises(SystemExit) as stop:
            evaluate(logged(4000), replayed=names)
        plans.append({name: task.seeds for name, task in stop.value.code.items()})
    assert set(entrants()) - set(plans[0]) == {"fourier"} == set(plans[1])
    assert (plans[0]["squarecb"], plans[0]["kernel"]) == (16, 4)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def main(line):
        words = f"logs log.csv --action action --reward reward --out out {line}"
        return cli.run(shlex.split(words))

    return main


def test_the_command_writes_its_files_and_saves_the_winner(run, tmp_path, capsys):
    names = {"call": "<b>$a$", "mail": "=SUM(1)", "none": "\x1b[2J"}
    logged(20_000).replace({"action": names}).to_csv("log.csv", sep=";", index=False)
    assert run("--propensity propensity --learners squarecb,greedy --save kept/best.zip") == 0
    printed, page = capsys.readouterr().out, (tmp_path / "out/report.html").read_text("utf-8")
    table = pd.read_csv("out/estimates.csv")
    assert " ".join(table) == "policy estimator value low high rows effective_rows"
    assert table["estimator"].tolist() == ["ips", "snips", "dm", "dr"] * 5 + ["replay"] * 2
    assert page.index("The best policy") < page.index("<img") < page.index("<table")
    assert "<b>" not in page and "promise no coverage" in page and "\x1b" not in printed
    chosen = policy.load("kept/best.zip").probabilities(pd.DataFrame({"x": [-1, 1]}))
    assert chosen.idxmax(axis=1).tolist() == [names["mail"], names["call"]]

    assert run("--propensity propensity --learners none --policy kept/best.zip") == 0
    assert "best.zip was trained on these very rows" in capsys.readouterr().out
    with pytest.raises(InputError, match="from `cbjax logs`"):
        sweep.run("quickstart", "out")


def test_the_command_saves_nothing_from_a_thin_log_unless_told_what(run, tmp_path, capsys):
    logged(60).to_csv("log.csv", index=False)
    line = "--fixed-propensities call=0.35,mail=3/10 none=.35 --drop propensity --learners none"
    assert run(f"{line} --save best.zip") == 1 and not (tmp_path / "best.zip").exists()
    assert "Nothing is saved" in capsys.readouterr().err
    assert run(f"{line} --save best.zip --save-row 'always mail'") == 0
    assert policy.load("best.zip").choose({"x": 0})["action"].tolist() == ["mail"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--propensity propensity --learners squarcb", "Did you mean 'squarecb'"),
        ("--propensity propensity --seeds 1", "seeds must be"),
        ("--propensity propensity --clip nan", "clip"),
        ("--propensity propensity --save log.csv", "cannot name a policy"),
        ("--propensity propensity --save a.zip --save-row mail", "row to save"),
        ("--propensity propensity --policy log.csv", "no saved policy"),
        ("--propensity propensity --out log.csv", "needs a folder"),
        ("--propensity propensity --out .", "already holds report.html"),
        ("--fixed-propensities call=1/0", "expected NAME=P"),
    ],
)
def test_the_command_refuses_before_any_work(run, tmp_path, line, message):
    logged(60).to_csv("log.csv", index=False)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=message):
        run(line)
    assert {path.name for path in tmp_path.iterdir()} == {"log.csv", "report.html"}


def test_the_plot_takes_the_callers_axes():
    ranking, axes = evaluate(logged(3000)).ranking, Figure().subplots()
    assert plotting.plot_values(ranking, axes, reference="logged") is axes.figure
    assert [label.get_text() for label in axes.get_yticklabels()] == ranking["policy"].tolist()
    assert list(axes.lines[0].get_xdata()) == [ranking["low"][0], ranking["high"][0]]
