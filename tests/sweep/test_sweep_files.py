import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from cbjax import InputError, environments, learners, simulate, sweep
from cbjax.simulator.grid import Devices
from cbjax.sweep import catalog, listing, local, spec
from cbjax.sweep.plan import make_plan

BASE = """
seeds = 3
horizon = 200
env = { kind = "needle", num_functions = 8, num_contexts = 16 }
[learners.mine]
kind = "squarecb"
"""
PLUG_IN = """
import jax.numpy as jnp
import cbjax

class Biased(cbjax.learners.Uniform):
    def act(self, state, t, context, key):
        return cbjax.Decision(jnp.array([{0}, 1 - {0}]))
"""


def write(folder, text):
    (folder / "sweep.toml").write_text(text, encoding="utf-8")
    return folder / "sweep.toml"


@pytest.fixture
def played(monkeypatch):
    """The number of trials that each run has played."""
    counts, play = [], local.play_tiles

    def counting(plan, tiles, *rest):
        counts.append(sum(tile.size for tile in tiles))
        play(plan, tiles, *rest)

    monkeypatch.setattr(local, "play_tiles", counting)
    return counts


def test_axes_cross_move_together_or_belong_to_one_learner(tmp_path):
    path = write(
        tmp_path,
        BASE
        + """over = { gamma = { geomspace = [10, 1000, 3] } }
[learners.baseline]
kind = "uniform"
[over]
env.gap = [0.1, 0.2]
[[together]]
horizon = [100, 4e2]
"env.epsilon" = [0.1, 0.05]
""",
    )
    results = sweep.run(path, tmp_path / "out")
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    swept = ["env.gap", "env.epsilon", "learners.mine.gamma"]
    numbers = ["regret", "regret_low", "regret_high", "loss", "bound"]
    columns = ["learner", "horizon", "num_actions", *swept, "seeds", "failed", "regret_kind"]
    assert list(summary) == columns + numbers
    assert list(summary.learner) == ["mine"] * 12 + ["baseline"] * 4
    assert set(zip(summary.horizon, summary["env.epsilon"], strict=True)) == {
        (100, 0.1),
        (400, 0.05),
    }
    assert summary.bound.notna().tolist() == [True] * 12 + [False] * 4

    env = environments.Needle(num_functions=8, num_contexts=16, epsilon=0.05)
    over = {"env.gap": [0.1, 0.2], "learner.gamma": [10, 100, 1000]}
    direct = simulate(env, learners.SquareCB(), horizon=400, seeds=3, over=over)
    mine = results.isel(point=(results.learner == "mine") & (results.horizon == 400))
    np.testing.assert_array_equal(mine.regret, direct.regret.reshape(3, 6, -1).swapaxes(0, 1))
    np.testing.assert_allclose(mine.bound, direct.bound[0].reshape(6, -1), rtol=1e-6)
    assert mine["resolved.gamma"].values.tolist() == [10, 100, 1000] * 2
    assert json.loads(mine.settings.values[0])["env"]["num_actions"] == 4
    assert sweep.load(tmp_path / "out").equals(results)


def test_a_rerun_skips_a_sweep_grows_and_new_settings_get_new_numbers(tmp_path, played):
    def run(gammas, seeds=3, gap=0.1):
        text = BASE + f'[over]\n"learners.mine.gamma" = {gammas}\n"env.gap" = [{gap}]'
        return sweep.run(write(tmp_path, text), tmp_path / "out", seeds=seeds, outputs=False)

    first = run([10, 20])
    assert run([10.0, 20.0]).regret.equals(first.regret)
    np.testing.assert_array_equal(run([10, 20], seeds=5).regret[:, :3], first.regret)
    np.testing.assert_array_equal(run([20, 10], seeds=2).regret, first.regret[::-1, :2])
    np.testing.assert_array_equal(run([10, 30]).regret[0], first.regret[0])
    assert (run([10, 20], gap=0.3).regret[..., -1] != first.regret[..., -1].values).all()
    assert played == [6, 4, 3, 6]


def test_edited_plug_in_code_is_not_served_old_numbers(tmp_path, played, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = 'seeds = 1\nhorizon = 100\nenv = { kind = "bandit", means = [0.25, 0.75] }\n'
    path = write(tmp_path, text + 'learners.mine.kind = "edited_learner:Biased"')
    regrets = []
    for share in (0.75, 0.75, 0.25):
        (tmp_path / "edited_learner.py").write_text(PLUG_IN.format(share))
        sys.modules.pop("edited_learner", None)
        regrets.append(sweep.run(path, tmp_path / "out", outputs=False).regret.values[0, 0, -1])
    assert regrets == [12.5, 12.5, 37.5]
    assert played == [1, 1]


def test_a_plug_in_is_not_mistaken_for_its_namesake_and_its_errors_are_placed(tmp_path):
    text = 'horizon = 9\nenv = { kind = "bandit" }\nlearners.mine.kind = "namesake:Biased"'
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        (folder / "namesake.py").write_text(PLUG_IN.format("jnp.sofmax"))
    with pytest.raises(InputError, match=r"mine: AttributeError.*sofmax.*namesake.py, line 7"):
        sweep.run(write(tmp_path / "a", text))
    with pytest.raises(InputError, match="already has a module 'namesake'"):
        sweep.run(write(tmp_path / "b", text))


def test_functions_are_named_like_classes(tmp_path):
    model = "init = lambda key, x: 0.0 * x.features()[:, 0]\napply = lambda logits, x: logits"
    (tmp_path / "tiny_model.py").write_text(model)
    oracle = '{ kind = "optax", init_fn = "tiny_model:init", apply_fn = "tiny_model:apply" }'
    assert not sweep.run(write(tmp_path, f"{BASE}oracle = {oracle}")).failed_at.any()


def test_spaced_sizes_are_rounded_and_count_once(tmp_path):
    read = spec.read(write(tmp_path, BASE + "[over]\nenv.num_actions.geomspace = [2, 5, 6]"))
    assert [point.env.num_actions for point in read.points] == [2, 3, 4, 5]


def test_a_folder_stays_ours_without_its_tiles(tmp_path):
    out = tmp_path / "out"
    sweep.run(write(tmp_path, BASE), out)
    shutil.rmtree(out / "cbjax-tiles")
    (out / "notes.csv").write_text("mine")
    sweep.run(write(tmp_path, BASE.replace("0\n", "1\n")), out)
    assert (out / "notes.csv").read_text() == "mine"


def test_a_dataset_is_found_beside_the_file_and_named_by_its_content(tmp_path, played):
    text = 'seeds = 1\nenv = { kind = "dataset", path = "d.csv", label = "y" }\n'
    path = write(tmp_path, text + 'learners.u.kind = "uniform"')
    for shift in (0, 0, 1):
        rows = "".join(f"{'ab'[(n + shift) % 2]},{n % 7}\n" for n in range(30))
        (tmp_path / "d.csv").write_text("y,x\n" + rows)
        assert sweep.run(path, tmp_path / "out", outputs=False).horizon == 30
    assert played == [1, 1]


def test_components_and_whole_tables_can_be_swept_from_python():
    table = {
        "seeds": 1,
        "horizon": 50,
        "env": environments.Bandit(),
        "learners": {"u": learners.Uniform()},
        "over": {"env.num_actions": np.array([2, 3]), "learners.u": ["uniform"]},
    }
    results = sweep.run(table)
    assert results.num_actions.values.tolist() == [2, 3]
    assert results["learners.u"].values.tolist() == ["uniform"] * 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_windows_files_read_as_clean_ones(tmp_path, encoding):
    clean = spec.read(write(tmp_path, BASE))
    (tmp_path / "saved.toml").write_bytes(BASE.replace("\n", "  \r\n\r\n").encode(encoding))
    assert spec.read(tmp_path / "saved.toml").points == clean.points


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "saved.toml").write_bytes(BASE.encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        spec.read(tmp_path / "saved.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Seeds = 2\n" + BASE, "unknown key 'Seeds'. Did you mean 'seeds'"),
        ("My sweep\n" + BASE, "not valid TOML.*line 1"),
        (BASE.replace("seeds = 3", "seeds = 2.5"), "seeds must be a whole number"),
        (BASE.replace("200", "3e9"), "horizon must be a whole number from 1 to"),
        (BASE.replace("horizon = 200", ""), "horizon is missing"),
        (BASE.replace("squarecb", "SquareCB"), "learners.mine: unknown kind.*mean 'squarecb'"),
        (BASE.replace("squarecb", "no_such_module:X"), "cannot import 'no_such_module:X'"),
        (BASE.replace("squarecb", "pathlib:Path"), "not a subclass of cbjax's Learner"),
        (BASE.replace("[learners.mine]", "[learners]"), r"\[learners.NAME\]"),
        (BASE.replace("learners.mine", 'learners."a/b"'), "no dot or slash"),
        (BASE.replace("squarecb", "cbjax:Learner"), "learners.mine: the method init is not def"),
        (
            BASE.replace("squarecb", "uniform")
            + '[over]\nhorizon = [9, 99]\n[[claims]]\nlearner = "mine"\nx = "bound"\nexponent = 1',
            "claim 1: unknown x 'bound'",
        ),
        (BASE + "gama = 3", "setting 'gama'. Did you mean 'gamma'. Allowed: .*oracle"),
        (BASE + "seeds = 3", "'seeds' belongs above the first"),
        (BASE + "gamma = -1", "learners.mine: gamma must be a finite number ≥ 0, got -1"),
        (BASE + 'gamma = "1,5"', "gamma must be a finite number"),
        (BASE + 'oracle = { kind = "ridge", regularizer = nan }', "mine.oracle: regularizer must"),
        (BASE + "oracle = 3", "learners.mine.oracle: expected a table"),
        (BASE + '[over]\n"env.gap" = 0.1', "env.gap must be a list"),
        (BASE + '[over]\n"env.gap" = []', "env.gap must be a list"),
        (BASE + '[over]\n"env.gap" = [0.1, 7]', "env: gap must be"),
        (BASE + '[over]\n"env.gap" = { geomspace = [0, 1, 3] }', "positive ends"),
        (BASE + '[over]\n"env.gap" = { logspace = [0, 1, 3] }', "geomspace"),
        (BASE + '[over]\n"learners.yours.gamma" = [1]', "unknown learner 'yours'"),
        (BASE + "[over]\ngamma = [1]", "unknown path to sweep 'gamma'"),
        (BASE + 'over.gamma = [1]\n[over]\n"learners.mine.gamma" = [2]', "swept twice"),
        (
            BASE + '[[together]]\nhorizon = [1, 2]\n"env.gap" = [0.1]',
            "horizon has 2, env.gap has 1",
        ),
        (
            BASE + "[over]\nenv.gap.linspace = [0, 0.1, 999]\nhorizon.linspace = [1, 999, 999]",
            "998,001 points",
        ),
        (
            BASE.replace("seeds = 3", "seeds = 1e7") + "over.gamma = [1, 2, 3]",
            "Lower.*seeds = 10,000,000",
        ),
        (
            BASE.replace("= 8", "= 60000").replace("= 16", "= 60000"),
            "Lower.*num_functions = 60,000",
        ),
        (
            BASE.replace('"needle", num_functions = 8, num_contexts = 16', '"linear"')
            + 'oracle = "vovk"',
            "needs a finite function class",
        ),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_written(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        sweep.run(write(tmp_path, text), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_someone_elses_summary_is_not_overwritten(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match="already holds summary"):
        sweep.run(write(tmp_path, BASE), tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_shards_split_the_work_exactly(tmp_path):
    plan = make_plan(
        spec.read(write(tmp_path, BASE + "over.gamma = [1, 2]"), seeds=37), Devices.local()
    )
    played = np.zeros((2, 37), int)
    for shard in range(5):
        for tile in plan.remaining(np.zeros((2, 37), bool), (shard, 5)):
            played[np.ix_(plan.points(tile).ravel(), tile.seeds)] += 1
    assert (played == 1).all()


def test_every_bundled_sweep_reads_and_is_listed():
    listed = "\n".join(listing.lines())
    for name in catalog.bundled():
        assert spec.read(name).points
        assert name in listed
    assert "regularizer" in "\n".join(listing.lines("ridge"))
