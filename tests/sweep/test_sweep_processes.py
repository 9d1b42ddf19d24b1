"""Nothing lost and nothing wrong, with real processes."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import distributed
import numpy as np
import pandas as pd
import pytest
from sweep_commands import (
    assert_same_bits,
    cluster,
    command,
    environment,
    finish,
    start,
    wait_until,
)

import cbjax
from cbjax import sweep

SWEEP = """
seeds = 45
horizon = 400_000
env = { kind = "needle", num_functions = 8, num_contexts = 16 }
[learners.mine]
kind = "squarecb"
over = { gamma = [30, 300, 3000] }
"""
LONG_RUN = (
    SWEEP.replace("45", "1").replace("400_000", "2_000_000_000").replace("30, 300, 3000", "300")
)
BROKEN = """
import jax.numpy as jnp
import cbjax

class Brittle(cbjax.learners.Uniform):
    breaks: float = 0.0

    def act(self, state, t, context, key):
        return cbjax.Decision(jnp.where(t == self.breaks, jnp.nan, jnp.full(2, 0.5)))
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A sweep file, with the outputs of one undisturbed run beside it."""
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "sweep.toml").write_text(SWEEP)
    command(folder / "sweep.toml", "--out", folder / "out")
    return folder / "sweep.toml", folder / "out"


def tiles(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("cbjax-tiles/tile-*.npz")}


def trials_in(paths):
    return sum(np.load(path)["failed_at"].size for path in paths)


def snapshot_round(out):
    for path in out.glob("cbjax-tiles/snapshot-*.npz"):
        with np.load(path) as snapshot:
            return int(snapshot["round"])
    return 0


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing(unbroken, tmp_path):
    file, reference = unbroken
    moments = random.Random(0)
    for _ in range(2):
        before, process = tiles(tmp_path), start(file, "--out", tmp_path)
        wait_until(lambda before=before: len(tiles(tmp_path)) > len(before), process)
        time.sleep(moments.uniform(0, 0.1))
        process.kill()
        process.communicate()
    finished = tiles(tmp_path)
    output = command(file, "--out", tmp_path)
    assert f"Ran {135 - trials_in(finished)} trials and reused {trials_in(finished)}" in output
    assert finished.items() <= tiles(tmp_path).items()
    assert_same_bits(tmp_path, reference)


@pytest.mark.slow
def test_one_long_run_goes_on_after_a_kill_and_after_ctrl_c(tmp_path):
    (tmp_path / "long.toml").write_text(LONG_RUN)
    out = tmp_path / "out"
    process = start(tmp_path / "long.toml", "--out", out)
    wait_until(lambda: snapshot_round(out), process)
    process.kill()
    process.communicate()

    # Mark the saved state: a run that started again from round 1 would not carry the mark.
    [path] = out.glob("cbjax-tiles/snapshot-*.npz")
    saved = dict(np.load(path))
    saved["loss"][..., 0] = 77
    np.savez(path, **saved)
    process = start(tmp_path / "long.toml", "--out", out)
    wait_until(lambda: snapshot_round(out) > saved["round"], process)
    process.send_signal(signal.SIGINT)
    assert "run the same command again" in finish(process, status=130)
    resumed = dict(np.load(path))
    assert (resumed["loss"][..., 0] == 77).all()

    env = cbjax.environments.Needle(num_functions=8, num_contexts=16)
    settings = {"horizon": 2_000_000_000, "over": {"learner.gamma": [300]}}
    direct = cbjax.simulate(env, cbjax.learners.SquareCB(), until=int(resumed["round"]), **settings)
    np.testing.assert_array_equal(resumed["expected_regret"][0, 0, :, -1], direct.regret[0, :, -1])


@pytest.mark.slow
def test_two_commands_share_a_folder_and_leave_other_files_alone(unbroken, tmp_path):
    file, reference = unbroken
    (tmp_path / "tiles").mkdir()
    mine = [tmp_path / name for name in ("notes.txt", "plot.png", "tiles/tile-1.npz")]
    for path in mine:
        path.write_text("mine")
    outputs = list(map(finish, [start(file, "--out", tmp_path) for _ in range(2)]))
    assert sorted("Ran 135 trials" in output for output in outputs) == [False, True]
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert_same_bits(tmp_path, reference)


@pytest.mark.slow
def test_damaged_tiles_are_done_again(unbroken, tmp_path):
    file, reference = unbroken
    shutil.copytree(reference, tmp_path, dirs_exist_ok=True)
    truncated, emptied, flipped, *_ = tiles(tmp_path)
    damaged = trials_in([truncated, emptied, flipped])
    truncated.write_bytes(truncated.read_bytes()[:-100])
    emptied.write_bytes(b"")
    numbers = np.load(flipped)["expected_regret"].tobytes("A")
    flipped.write_bytes(flipped.read_bytes().replace(numbers, bytes(len(numbers))))
    assert f"Ran {damaged} trials" in command(file, "--out", tmp_path)
    assert_same_bits(tmp_path, reference)


@pytest.mark.slow
def test_shards_on_three_devices_give_the_same_bits(unbroken, tmp_path):
    file, reference = unbroken
    devices = environment(JAX_NUM_CPU_DEVICES="3")
    assert "remain for the other" in command(file, "--out", tmp_path, "--shard", "1/2", env=devices)
    assert not (tmp_path / "results.nc").exists()
    command(file, "--out", tmp_path, "--shard", "0/2")
    assert_same_bits(tmp_path, reference)


def test_every_device_gets_work():
    script = """
import threading, jax
from cbjax.simulator.workers import run_jobs
together = threading.Barrier(3)
def work(job, stop):
    together.wait(60)
    return jax.jit(lambda: jax.numpy.zeros(2))().device.id
assert sorted(device for _, device in run_jobs(work, range(3))) == [0, 1, 2]
"""
    devices = environment(JAX_NUM_CPU_DEVICES="3", JAX_PLATFORMS="cpu")
    subprocess.run([sys.executable, "-c", script], check=True, env=devices)


@pytest.mark.slow
def test_a_full_disk_is_reported_and_keeps_the_earlier_results(unbroken, tmp_path):
    file, reference = unbroken
    shutil.copytree(reference, tmp_path, dirs_exist_ok=True)
    # Writes beyond this size fail as they do on a full disk: tiles fit, results.nc does not.
    limited = ["bash", "-c", 'ulimit -f 16; exec "$@"', "-", sys.executable, "-m", "cbjax.sweep"]
    line = [*limited, file, "--out", tmp_path, "--seeds", "46"]
    ended = subprocess.run(line, env=environment(), capture_output=True, text=True, check=False)
    assert ended.returncode == 1, ended.stderr
    assert "error: [Errno 27] File too large" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert trials_in(tiles(tmp_path)) == 138
    assert not list(tmp_path.rglob(".cbjax-partial-*"))
    assert_same_bits(tmp_path, reference)


def test_a_read_only_folder_is_reported(unbroken, tmp_path):
    tmp_path.chmod(0o555)
    # Root ignores permissions unless it gives up that capability.
    prefix = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    line = [*prefix, sys.executable, "-m", "cbjax.sweep", unbroken[0], "--out", tmp_path]
    ended = subprocess.run(line, env=environment(), capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert ended.returncode == 2 and "is read-only" in ended.stderr


@pytest.mark.slow
def test_a_failed_trial_is_named_and_the_rest_complete(tmp_path):
    (tmp_path / "brittle.py").write_text(BROKEN)
    (tmp_path / "sweep.toml").write_text(
        'seeds = 2\nhorizon = 100\nenv = { kind = "bandit", means = [0.25, 0.75] }\n'
        'learners.mine = { kind = "brittle:Brittle", over.breaks = [0, 7] }'
    )
    output = command(tmp_path / "sweep.toml", "--out", tmp_path / "out", status=1)
    assert "learner mine, learners.mine.breaks = 7.0, seed 1, round 7" in output
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert summary.failed.tolist() == [0, 2]
    np.testing.assert_array_equal(summary.regret, [25, np.nan])


@pytest.mark.slow
def test_a_dry_run_and_a_bad_file_write_nothing(unbroken, tmp_path):
    output = command(unbroken[0], "--out", tmp_path / "out", "--dry-run")
    assert all(word in output for word in ("programs: 1", "135 to run", "MiB", "time:"))
    assert "there is no file" in command("missing.toml", "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_cluster_survives_a_worker_killed_in_mid_tile(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "label": rng.choice(["a", "b"], 200)})
    frame.to_csv(tmp_path / "data.csv", index=False)
    file = tmp_path / "sweep.toml"
    file.write_text(
        'seeds = 9\nhorizon = 2_000_000\nenv = { kind = "dataset", path = "data.csv" }\n'
        'learners.mine = { kind = "squarecb", oracle = "ogd" }'
    )
    sweep.run(file, tmp_path / "local", outputs=False)

    with (
        cluster(tmp_path, workers=2) as (address, workers),
        distributed.Client(address, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=200)
        pids = client.run(os.getpid)

        def busy_worker():
            tasks = client.processing()
            return next((name for name in tasks if any("play" in key for key in tasks[name])), None)

        process = start(file, "--out", tmp_path / "out", "--scheduler", address)
        victim = wait_until(busy_worker, process)
        (tmp_path / "data.csv").unlink()  # No worker may need it.
        os.kill(pids[victim], signal.SIGKILL)
        finish(process)
        assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    assert_same_bits(tmp_path / "out", tmp_path / "local")


@pytest.mark.slow
def test_a_lost_scheduler_is_an_error_without_a_traceback(tmp_path):
    (tmp_path / "long.toml").write_text(LONG_RUN)
    with cluster(tmp_path, 1) as (address, _), distributed.Client(address) as client:
        process = start(tmp_path / "long.toml", "--out", tmp_path / "out", "--scheduler", address)
        wait_until(lambda: "play" in str(client.processing()), process)
    assert "scheduler was lost" in finish(process, status=1)
