"""No command overwrites or removes a file that is the user's."""

import errno
import hashlib
import os
import shlex
import stat
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reports import undrawn  # noqa: F401

from cbjax import InputError, audit, cli, datasets, learners, policy, sweep
from cbjax.report import OutputFolder, Report, files

ROOT = Path(__file__).parents[2]
SWEEP = {"seeds": 2, "env": {"kind": "bandit"}, "learners": {"u": "uniform"}}
SWEEP |= {"over": {"horizon": [8, 16]}, "claims": [{"learner": "u", "x": "horizon", "exponent": 1}]}
LOGS = "logs log.csv --action a --reward r --fixed-propensities uniform --learners none --out out"

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    columns = {"x": rng.random(200), "a": rng.integers(2, size=200), "r": rng.integers(2, size=200)}
    pd.DataFrame(columns).to_csv("log.csv", index=False)
    return Path("out")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def write(out, keep_others=False, **texts):
    report = Report(title="", files={k: v.encode() for k, v in texts.items()}, has_page=False)
    with OutputFolder(out, "sweep", texts) as folder:
        folder.write(report, keep_others=keep_others)


@pytest.mark.parametrize("name", ["claims.csv", "summary.csv", "results.nc", "report.html"])
def test_a_sweep_refuses_a_file_that_was_put_in_place_of_its_own(name, out, monkeypatch):
    sweep.run(SWEEP, out)
    (out / name).write_text("mine")
    before = contents(out)
    monkeypatch.setattr("cbjax.sweep.local.play_tiles", lambda *_: pytest.fail("it began work"))
    with pytest.raises(InputError, match=f"{name}, which someone has edited"):
        sweep.run(SWEEP | {"seeds": 3}, out)
    assert contents(out) == before


def test_a_sweep_without_outputs_leaves_the_report(out):
    sweep.run(SWEEP, out)
    before = contents(out)
    sweep.run(SWEEP | {"seeds": 3}, out, outputs=False)
    assert all(path.read_bytes() == data for path, data in before.items() if path.suffix != ".nc")
    assert sweep.load(out).sizes["seed"] == 3
    sweep.run(SWEEP | {"seeds": 3}, out)
    assert pd.read_csv(out / "summary.csv")["seeds"].tolist() == [3, 3]


def test_an_audit_keeps_an_edited_instance_of_the_one_before(out):
    options = {"families": "adversary", "horizon": [16, 32], "seeds": 2, "budget": 0.001}
    audit.run("uniform", out, **options)
    [edited] = out.glob("hard/uniform-adversary.toml")
    edited.write_text("# mine")
    with pytest.raises(InputError, match=r"hard/uniform-adversary\.toml"):
        audit.run("uniform", out, **options)
    audit.run("exp3", out, **options)
    assert edited.read_text() == "# mine" and (out / "hard/exp3-adversary.toml").exists()


@pytest.mark.parametrize("words", ["{}", "exp3 --start {}"])
def test_a_command_keeps_the_file_that_it_reads(words, out):
    audit.run("uniform", out, families="adversary", horizon=[16, 32], seeds=2, budget=0.001)
    before, named = contents(out), words.format(out / "hard/uniform-adversary.toml").split()
    with pytest.raises(InputError, match=r"uniform-adversary\.toml belongs to the report"):
        cli.run(["audit", *named, "--horizon", "16", "32", "--budget", "0.001", "--out", "out"])
    assert contents(out) == before


@pytest.mark.parametrize("name", ["figures/rules.png", "docs/theory-checks.md"])
def test_figures_refuses_to_replace_what_it_did_not_write(name):
    Path(name).parent.mkdir()
    Path(name).write_text("mine")
    with pytest.raises(InputError, match=f"{Path(name).name}, which cbjax did not write"):
        cli.run(["figures", "rules"])
    assert Path(name).read_text() == "mine"


@pytest.mark.parametrize(
    ("folder", "command"), [("figures", "figures"), ("figures/papers", "papers")]
)
def test_the_manuals_own_figures_can_be_rebuilt(folder, command):
    OutputFolder(ROOT / folder, command, ["*.png", "*.pdf", "*.csv"])
    OutputFolder(ROOT / "figures", "figures", ["../docs/theory-checks.md"])


def test_logs_waits_for_a_sweep_in_its_folder_and_then_refuses(out, capsys):
    refusals = []

    def evaluate():
        with pytest.raises(InputError, match="from `cbjax sweep`"):
            cli.run(shlex.split(LOGS))
        refusals.append(True)

    with OutputFolder(out, "sweep", ["summary.csv"]) as folder:
        (other := threading.Thread(target=evaluate)).start()
        while other.is_alive() and "Waiting" not in capsys.readouterr().err:
            other.join(0.05)
        folder.write(Report(title="", files={"summary.csv": b"sweep"}, has_page=False))
    other.join()
    assert refusals and contents(out) == {out / "summary.csv": b"sweep"}


def test_a_full_disk_leaves_the_earlier_report_whole(out, monkeypatch):
    assert cli.run(shlex.split(LOGS)) == 0
    before, write_bytes = contents(out), Path.write_bytes

    def fills_up(path, data):
        if data.startswith(b"<!doctype"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(OSError, match="No space"):
        cli.run([*shlex.split(LOGS), "--clip", "1.5"])
    assert contents(out) == before


def test_a_move_that_fails_is_taken_back(out, monkeypatch):
    write(out, a="1", b="2", stale="3")
    before, replace = contents(out), Path.replace

    def locked(path, target):
        if path.name == "b":  # As Windows does while a spreadsheet has it open.
            raise PermissionError(errno.EACCES, "in use")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError):
        write(out, a="4", b="5", c="6")
    assert contents(out) == before


def test_stale_files_go_unless_they_were_edited_and_links_are_never_followed(out):
    write(out, a="1", b="2", c="3")
    (out / "b").write_text("mine")
    write(out, c="4")
    assert contents(out) == {out / "b": b"mine", out / "c": b"4"}
    (out / "d").symlink_to("../log.csv")
    with pytest.raises(InputError, match="d, which cbjax did not write"):
        write(out, d="5")


def test_a_folder_of_version_0_2_is_still_ours(out):
    (out / "cbjax-tiles").mkdir(parents=True)
    for name in "summary.csv", "results.nc":
        (out / name).write_text("old")
    ledger = f"{'0' * 64}\n{hashlib.sha256(b'old').hexdigest()} summary.csv\n"
    (out / ".cbjax-outputs").write_text(ledger)
    assert sweep.run(SWEEP, out).sizes["seed"] == 2


def test_a_saved_policy_keeps_its_files_mode_and_its_link():
    trained = policy.train(datasets.load("log.csv", label="a"), learners.Uniform())
    trained.save("real.zip")
    Path("real.zip").chmod(0o600)
    Path("link.zip").symlink_to("real.zip")
    trained.save("link.zip")
    assert Path("link.zip").is_symlink()
    assert stat.S_IMODE(Path("real.zip").stat().st_mode) == 0o600


def test_no_cell_starts_a_formula_or_a_row():
    text = files.to_csv(pd.DataFrame({"action": ["a\r=1+1", " =2"]})).decode()
    assert text == 'action\n"a\n=1+1"\n\' =2\n'


def test_a_name_that_is_not_utf_8_is_refused_before_any_work(capsys):
    with pytest.raises(SystemExit):
        cli.run(["sweep", os.fsdecode(b"caf\xe9.toml"), "--out", "out"])
    assert "is not UTF-8" in capsys.readouterr().err
