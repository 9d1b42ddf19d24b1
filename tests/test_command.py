"""The command `cbjax`, and what all the commands share."""

import importlib
import shlex
import subprocess
import sys
import tomllib

import pytest
from sweep_commands import ROOT

import cbjax
from cbjax.cli import COMMANDS, parser, process
from cbjax.cli import data_flags as flags
from cbjax.cli import sweep as sweep_command
from cbjax.datasets.options import CANDIDATES
from cbjax.sweep import spec

LOG = "logs a.csv --action a --reward r --propensity p"


@pytest.fixture
def typed(monkeypatch, capsys):
    """The exit status and output of a line, through the entry point that pip installs."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    module, name = project["scripts"]["cbjax"].split(":")

    monkeypatch.setattr(process, "prepare_process", lambda: None)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["/bin/cbjax", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            getattr(importlib.import_module(module), name)()
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return run


def test_the_command_lists_its_subcommands_and_refuses_others(typed):
    assert typed("") == typed("--help")
    assert all(f" {name} " in typed("")[1] for name in ("sweep", "audit", "logs", "figures"))
    assert typed("--version") == (0, f"cbjax {cbjax.__version__}")
    status, output = typed("swep quickstart")
    assert status == 2 and "invalid choice: 'swep'" in output


@pytest.mark.parametrize("name", COMMANDS)
def test_a_subcommand_names_itself_as_it_was_typed(name, typed):
    status, output = typed(f"{name} --help")
    assert status == 0 and output.startswith(f"usage: cbjax {name} [-h]")
    assert f"Example: cbjax {name} " in output and "python -m" not in output
    assert typed(f"{name} --version") == typed("--version")


@pytest.mark.parametrize(
    "line",
    [
        "sweep quickstart --out",
        "sweep --data a.csv --out out --save",
        "audit squarecb --out",
        f"{LOG} --out",
        f"{LOG} --out out --save",
        "figures --list --out",
        "figures --list --store",
    ],
)
def test_an_empty_name_is_refused(line, typed):
    name, *_, flag = line.split()
    status, output = typed(f"{line} ''")
    assert status == 2 and f"cbjax {name}: error: argument {flag}: the name is empty" in output


def test_every_option_of_a_dataset_is_a_flag_where_it_applies():
    def lacking(name):
        known = parser(name).format_usage().replace("[", " ").replace("(", " ").split()
        return {option for option in flags.OPTIONS if flags.flag(option) not in known}

    assert lacking("sweep") == set()
    # A log has one action and one reward in a row, and its source is the first argument.
    others = {"openml", "builtin", "label", "losses", "rewards", *CANDIDATES}
    assert lacking("logs") == others - {"action", "reward", "loss"}


def test_the_quickstart_is_one_pass_of_real_data_and_then_a_rate(typed, monkeypatch):
    done = {}

    def fail_the_first(source, out, *_):
        done[out.as_posix()] = spec.read(source)
        return int(len(done) == 1)

    monkeypatch.setattr(sweep_command, "_sweep", fail_the_first)
    assert typed("sweep quickstart --out a")[0] == 1
    assert list(done) == ["a", "a/rate"]
    assert {point.horizon for point in done["a"].points} == {1797}
    assert [claim["x"] for claim in done["a/rate"].claims] == ["horizon"]


def test_the_first_help_waits_for_no_library():
    script = """
import sys
from cbjax import cli
try:
    cli.main("--help")
except SystemExit:
    assert not {"jax", "numpy", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)
