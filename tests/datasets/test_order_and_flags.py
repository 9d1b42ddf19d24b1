"""Rows in file order, and the options of `load` as flags."""

import re
import shlex
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import cbjax
from cbjax import InputError, cli, datasets, learners
from cbjax.cli import data_flags as flags
from cbjax.cli import sweep as command
from cbjax.core.fields import settings_of
from cbjax.datasets import DatasetFile, from_arrays, from_frame, load


def test_file_order_repeats_and_is_not_iid():
    losses = np.repeat([[0.5], [0.125], [1], [0], [0.25]], 2, axis=1)
    env = from_arrays(np.sin(range(5)), losses=losses, order="file").env
    run = cbjax.simulate(env, learners.Uniform(), horizon=12, checkpoints=range(1, 13), seeds=2)
    expected = np.resize(losses[:, 0], 12).cumsum() / np.arange(1, 13)
    np.testing.assert_allclose(run.loss, [expected] * 2, rtol=1e-6)
    for order, iid in ("file", False), ("shuffled", True):
        rows = env.replace(order=order)
        assert rows.problem(jax.numpy.arange(5), 12.0).iid is iid


def test_every_source_takes_the_order():
    frame = pd.DataFrame({"x": np.sin(range(10)), "y": [0] * 5 + [1] * 5})
    for loaded in from_frame(frame, order="file"), load(builtin="iris", order="file"):
        assert loaded.env.order == "file"
        assert "sorted by label" in loaded.description
    assert from_frame(frame).env.order == "shuffled"
    with pytest.raises(InputError, match="order must be 'shuffled' or 'file'"):
        from_frame(frame, order="time")


def parsed(line):
    return flags.options_from(cli.parse("sweep", shlex.split(line)))


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("", {}),
        ("--value-range -1e3 -.5", {"value_range": [-1000, -0.5]}),
        ("--header False --label 3", {"header": False, "label": "3"}),
        (r"--separator '\t' --decimal ,", {"separator": "\t", "decimal": ","}),
        (
            "--separator ';' --order file --openml 6",
            {"separator": ";", "order": "file", "openml": 6},
        ),
    ],
)
def test_flags_become_options(line, options):
    assert parsed(line) == options
    DatasetFile(**options)


@pytest.mark.parametrize(
    ("line", "actions"),
    [
        ("--rewards a b", ("a", "b")),
        ("--rewards a,b", ("a", "b")),
        ("--rewards a, b", ("a", "b")),
        ("--rewards b --rewards a", ("b", "a")),
        ("--rewards 'b, net' a", ("b, net", "a")),
    ],
)
def test_lists_as_people_type_them(tmp_path, line, actions):
    (tmp_path / "a.csv").write_text('a,b,"b, net"\n0,1,1\n1,0,1\n')
    assert load(tmp_path / "a.csv", **parsed(line)).action_names == actions


@pytest.mark.parametrize("line", ["--header maybe", "--format json", "--target y"])
def test_wrong_flags_and_those_left_out(line, capsys):
    with pytest.raises(SystemExit):
        parsed(line)
    assert line.split()[0] in capsys.readouterr().err.splitlines()[-1]


def test_every_option_that_a_message_names_is_a_flag():
    source = "".join(
        path.read_text("utf-8") for path in Path(datasets.__file__).parent.glob("*.py")
    )
    named = set(re.findall(r"(?:\b[Ss]et|list (?:it|the column) in) (\w+)", source))
    assert {"encoding", "separator", "categorical", "sheet"} <= named <= set(flags.OPTIONS)
    assert set(flags.OPTIONS) == settings_of(DatasetFile).keys() - {"path"}


def test_the_flags_reach_the_sweep_of_data(tmp_path, monkeypatch, capsys):
    (path := tmp_path / "a.txt").write_bytes("größe\ta\tb\n1,5\t-2\t9\n3\t4\t0\n".encode("cp1252"))
    line = r"--rewards a,b --value-range -5e0 20 --encoding cp1252 --separator '\t' --order file"
    sweeps = []
    monkeypatch.setattr(command, "open_job", lambda sweep, *_, **__: sys.exit(sweeps.append(sweep)))
    for source in (
        ["--data", str(path), *shlex.split(line)],
        ["--builtin", "iris"],
        ["quickstart", "--drop", "x"],
    ):
        with pytest.raises(SystemExit):
            cli.run(["sweep", "--dry-run", *source])
    offers, iris = (sweep.datasets[0].env for sweep in sweeps)
    np.testing.assert_allclose(offers.losses, [[22 / 25, 11 / 25], [16 / 25, 20 / 25]])
    assert (offers.order, iris.num_actions) == ("file", 3)
    assert "--drop goes with --data" in capsys.readouterr().err
