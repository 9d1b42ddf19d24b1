"""The experiments' protocol and files, and the comparison behind `--data`."""

import types

import jax
import numpy as np
import pandas as pd
import pytest
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import InputError, cli
from cbjax.datasets import from_frame
from cbjax.learners.recommendation import recommended
from cbjax.papers import bakeoff, fastcb, quality
from cbjax.papers.output import compared
from cbjax.papers.sources import OPENML_IDS, load_all
from cbjax.papers.trials import Method, Study, tuned_and_fixed
from cbjax.sweep import spec
from cbjax.sweep.comparison import comparison

POINTS = np.random.default_rng(0).normal(size=(600, 2))
EASY = pd.DataFrame({"u": POINTS[:, 0], "v": POINTS[:, 1], "y": POINTS[:, 0] > 0})


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    EASY.to_csv(tmp_path / "data" / "easy.csv.gz", index=False)
    EASY[["y", "u"]].to_csv(tmp_path / "data" / "scores.csv", index=False)
    (tmp_path / "data" / "README.md").write_text("Some data")
    return tmp_path / "data"


def test_a_file_that_is_no_dataset_is_skipped_aloud(folder, capsys):
    assert list(load_all(folder, None)) == ["easy"]
    assert "scores.csv: the label column 'u'" in capsys.readouterr().err
    assert list(load_all(folder, "*.gz")) == ["easy"]
    assert not capsys.readouterr().err
    with pytest.raises(InputError, match="found no dataset"):
        load_all(folder, "*.arff")
    EASY.to_parquet(folder / "easy.parquet")
    with pytest.raises(InputError, match="share a name"):
        load_all(folder, None)


def test_without_a_folder_the_ids_go_to_openml(monkeypatch, capsys):
    asked = []

    def fetch_openml(*, data_id, as_frame, parser):
        asked.append(data_id)
        return types.SimpleNamespace(frame=EASY, target_names=["y"])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch_openml)
    assert len(load_all(None, None)) == 15
    assert asked == [data_id for data_id in OPENML_IDS.values() if data_id]
    assert "covertype_15k: it has no OpenML id" in capsys.readouterr().err


def test_settings_are_chosen_on_some_seeds_and_reported_on_others():
    losses = {
        ("one", "lucky"): [0.1, 0.1, 0.9, 0.8],
        ("one", "steady"): [0.2, 0.2, 0.3, 0.4],
        ("one", "fails"): [0.0, np.nan, 0.0, 0.0],
        ("two", "lucky"): [0.9, 0.9, 0.0, 0.0],
        ("two", "steady"): [0.2, 0.2, 0.5, 0.6],
        ("two", "fails"): [0.3, 0.3, 0.0, 0.0],
    }
    trials = pd.DataFrame(
        {"dataset": dataset, "learner": "a", "setting": setting, "seed": seed, "loss": loss}
        for (dataset, setting), values in losses.items()
        for seed, loss in enumerate(values)
    )
    chosen = tuned_and_fixed(trials)
    assert chosen["tuned"]["loss"].tolist() == [0.9, 0.8, 0.5, 0.6]
    assert chosen["fixed"]["loss"].tolist() == [0.3, 0.4, 0.5, 0.6]
    with pytest.raises(InputError, match="non-finite on one, seed 2"):
        tuned_and_fixed(trials.replace(0.9, np.nan))


def test_each_trial_carries_the_name_of_its_own_setting(tmp_path):
    env, learner = from_frame(EASY).env, recommended(linear=True)
    method = Method(learner, {"gamma": [0, 1000], "oracle.regularizer": [1, 1e9]})
    trials = Study({"easy": env}, 2, tmp_path).play("stage", {"a": method})
    losses = trials.groupby("setting")["loss"].mean()
    # With γ = 0 play is uniform, and a huge regularizer keeps all predictions level.
    assert losses.pop("gamma=1000, oracle.regularizer=1") < 0.1
    assert len(losses) == 3
    assert (losses > 0.4).all()


def test_normalised_loss():
    losses = pd.DataFrame(
        {
            "tuning": "tuned",
            "dataset": ["one", "one", "two", "two"],
            "rows": 100,
            "learner": ["greedy", "supervised"] * 2,
            "loss": [0.3, 0.2, 0.05, 0],
        }
    )
    assert bakeoff.normalised(losses)["normalised_loss"].tolist() == pytest.approx([0.5, 5])


def test_a_win_is_one_by_the_bake_off_s_threshold():
    # Against 0.3 on 100 rows, z is −1.47 for 0.21 and −1.29 for 0.22.
    runs = pd.DataFrame({"learner": ["a", "b", "c"], "loss": [0.3, 0.21, 0.22]})
    runs = runs.assign(dataset="one", rows=100, setting="")
    tables, _, said = compared({"tuned": runs, "fixed": runs}, "some")
    assert tables["some_wins"]["a"].tolist() == [0, 1, 0] * 2
    printed = "".join(said.values()).splitlines()
    assert printed[0].index("|z| > 1.386") < printed[0].index("|z| > 1.96")
    assert printed[3].split() == ["b", "0.21", "1", "0"]


def losses_from(experiment, folder, figures):
    """Run the command, check its figures, and return its table of losses."""
    out, store = folder.parent / "out", folder.parent / "store"
    options = [f"--data={folder}", f"--out={out}", f"--store={store}", "--seeds=2"]
    assert cli.run(["papers", experiment, *options]) == 0
    for name in figures:
        assert (out / f"{experiment}_{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (out / f"{experiment}_{name}.pdf").read_bytes().startswith(b"%PDF")
    return pd.read_csv(out / f"{experiment}_losses.csv")


@pytest.mark.parametrize(
    ("experiment", "learners", "figure"),
    [
        ("fastcb", fastcb.METHODS, "curves"),
        pytest.param("bakeoff", bakeoff.METHODS, "normalised", marks=pytest.mark.slow),
    ],
)
def test_the_papers_commands(folder, experiment, learners, figure):
    losses = losses_from(experiment, folder, ["wins", figure])
    assert list(losses["learner"].unique()) == list(learners)
    assert losses["loss"].between(0, 0.15).all()


@pytest.mark.slow
def test_the_quality_run_shows_what_no_linear_model_can_fit(folder):
    jax.config.update("jax_disable_most_optimizations", False)  # Here the rounds cost the most.
    EASY.assign(y=POINTS.prod(1) > 0).to_csv(folder / "easy.csv.gz", index=False)
    losses = losses_from("quality", folder, ["losses"])
    assert list(losses) == ["dataset", "learner", "half", "loss", "loss_low", "loss_high"]
    assert list(losses["learner"]) == list(quality.CANDIDATES) == ["fourier", "linear", "kernel"]
    fourier, linear, kernel = losses["loss"]
    assert max(fourier, kernel) < 0.2 < 0.3 < linear


@pytest.mark.parametrize("flag", ["--out", "--store", "--data"])
def test_an_empty_name_is_not_the_current_folder(folder, flag, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match="2"):
        cli.run(["papers", "quality", f"--data={folder}", "--only=nothing", flag, ""])
    assert f"{flag}: the name is empty" in capsys.readouterr().err


def test_one_seed_cannot_both_tune_and_report(folder):
    with pytest.raises(InputError, match="--seeds"):
        cli.run(["papers", "fastcb", f"--data={folder}", "--seeds=1"])


def test_the_comparison_has_a_row_for_each_learner(folder):
    sweep = spec.read(comparison(folder / "scores.csv", "Y"))
    assert [point.name for point in sweep.points[:7]] == [
        *("fourier", "squarecb", "fastcb", "linucb", "epsilon_greedy", "greedy", "kernel")
    ]
    assert (sweep.seeds, sweep.points[0].horizon) == (5, 600)
    assert "label column 'y'" in sweep.readings[0]
    assert comparison("openml:6", None)["env"] == {"kind": "dataset", "openml": 6}
    with pytest.raises(InputError, match="by its number"):
        comparison("openml:letter", None)


def test_the_recommended_learner_is_the_kernel_one():
    assert recommended() == recommended(kernel=True) == quality.CANDIDATES["kernel"].learner
    assert recommended().oracle.kind == "kernel" and recommended(linear=True).oracle.kind == "ridge"
