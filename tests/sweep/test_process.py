"""The command in unfriendly surroundings."""

import errno
import fcntl
import re
import subprocess
import sys
import tomllib

import pytest
from sweep_commands import ROOT, command, environment

from cbjax import InputError, sweep

BASE = 'seeds = 2\nhorizon = 10\nenv = { kind = "bandit" }\n'
UNIFORM = BASE + 'learners.mine.kind = "uniform"\n'
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def write(folder, text):
    (folder / "sweep.toml").write_text(text, encoding="utf-8")
    return folder / "sweep.toml"


def test_an_encoding_without_greek_letters():
    assert "squarecb" in command(
        "--list", env=environment(PYTHONIOENCODING="cp1252"), errors="replace"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UNIFORM + "title = " + "[" * 5000 + "]" * 5000, "nested at most"),
        (UNIFORM + "over." + "env." * 900 + "gap = [0.1]", "nested at most"),
        (BASE + 'learners."a\\u0000b".kind = "uniform"', "NUL"),
        (UNIFORM + 'title = "a\\u0000b"', "NUL"),
        (UNIFORM + "checkpoints = " + "9" * 5000, "not valid TOML"),
        (UNIFORM + "checkpoints = 0x" + "f" * 5000, "63 bits"),
        (UNIFORM + "over.horizon = { geomspace = [1, " + "9" * 30 + ", 3] }", "63 bits"),
    ],
    ids=range(7),
)
def test_toml_that_nothing_could_hold_is_refused_before_any_work(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep.run(write(tmp_path, text), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_users_text_cannot_steer_the_terminal_and_a_damaged_cache_mends_itself(tmp_path):
    file = write(tmp_path, BASE + 'learners."a\\u001b[2Jb".kind = "uniform"')
    cache = environment(JAX_COMPILATION_CACHE_DIR=str(tmp_path / "cache"))
    output = command(file, "--out", tmp_path / "first", "--engine", "xla", env=cache)
    assert "a\\x1b[2Jb" in output and "\x1b" not in output

    entry = max((tmp_path / "cache").iterdir(), key=lambda path: path.stat().st_size)
    entry.write_bytes(entry.read_bytes()[:100])
    assert "cache" not in command(file, "--dry-run", "--engine", "xla", env=cache)
    assert entry.stat().st_size > 100


def test_a_file_system_without_flock(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    assert sweep.run(write(tmp_path, UNIFORM), tmp_path / "out", outputs=False).regret.size
    # Earlier versions of filelock do not fall back, and would fail the line above.
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    [least] = (need.removeprefix("filelock>=") for need in needs if need.startswith("filelock"))
    assert tuple(map(int, least.split("."))) >= (3, 24)


@pytest.mark.slow
def test_a_dry_run_foresees_the_memory_of_a_large_class(tmp_path):
    def foreseen_and_peak(functions):
        env = f'env = {{ kind = "finite_class", num_functions = {functions} }}'
        file = write(tmp_path, f'seeds = 1\nhorizon = 10\n{env}\nlearners.mine.kind = "squarecb"')
        sizes = re.search(r"memory:.*?([\d,.]+) MiB", command(file, "--dry-run"))
        # A child's peak starts at its parent's size, so the parent must be small.
        line = [sys.executable, "-m", "cbjax.sweep", file, "--out", tmp_path / str(functions)]
        peak = subprocess.check_output([sys.executable, "-c", PEAK, *line], env=environment())
        return float(sizes[1].replace(",", "")), int(peak.split()[-1]) / 1024

    (_, python_alone), (foreseen, peak) = foreseen_and_peak(4), foreseen_and_peak(64_000)
    assert 0.7 * foreseen < peak - python_alone < 1.3 * foreseen
