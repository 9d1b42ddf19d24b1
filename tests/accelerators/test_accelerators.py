"""What can be shown of GPUs and TPUs with neither a device nor their compilers."""

import math
import re
import sys

import jax
import jax.export
import numpy as np
import pytest
from built_ins import LEARNERS, LINEAR, NEEDLE, env_for
from numpy.testing import assert_allclose, assert_array_equal
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import learners, oracles, simulate
from cbjax.accelerators import __main__ as command
from cbjax.accelerators import offline, on_device
from cbjax.benchmark import cases
from cbjax.simulator import maps
from cbjax.simulator.grid import Devices, Grid
from cbjax.simulator.lanes import Lanes
from cbjax.simulator.playing import play_grid
from cbjax.simulator.program import Options
from cbjax.simulator.widths import ACCELERATOR_BYTES
from cbjax.sweep import spec
from cbjax.sweep.plan import make_plan

EXTRA = {
    "ball": learners.SquareCB(oracle=oracles.ONS(projection="ball", radius=0.1)),
    "kernel": learners.SquareCB(oracle=oracles.Kernel(budget=8)),
    "fourier": learners.SquareCB(oracle=oracles.FourierFeatures(num_features=8)),
}


def grid_for(env, learner, platform, seeds, rounds=(40, 100), bytes_a_lane=0, count=1, **more):
    devices = Devices(platform, count, lambda grid: bytes_a_lane * math.prod(grid.widths))
    lanes = (Lanes.stack([part], "float32") for part in (env, learner))
    return Grid.of(*lanes, 100, np.array(rounds), Options(), seeds, devices, **more)


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (NEEDLE, learners.Exp4()),
        (LINEAR, learners.FalconPlus()),
        *(pytest.param(LINEAR, learner, marks=pytest.mark.slow) for learner in EXTRA.values()),
        pytest.param(NEEDLE, learners.Corral(oracle=oracles.OGD()), marks=pytest.mark.slow),
    ],
    ids=["exp4", "falcon", *EXTRA, "corral"],
)
def test_a_tpus_forms_give_the_cpus_results_and_resume(env, learner, monkeypatch):
    expected = simulate(env, learner, horizon=100, seeds=3, checkpoints=[40], engine="xla").regret

    def as_on_a_tpu(*arguments, default, tpu=None, cpu=None, vector=None):
        return (tpu or default)(*arguments)

    monkeypatch.setattr(jax.lax, "platform_dependent", as_on_a_tpu)
    monkeypatch.setattr("cbjax.simulator.program._built_in", {})
    grid, seeds = grid_for(env, learner, "tpu", 3), np.arange(3)
    whole = play_grid(grid, seeds)
    assert grid.widths == (3, 1, 1)
    assert_allclose(whole.records["expected_regret"][:, 0, 0], expected, rtol=1e-3)
    stopped = play_grid(grid_for(env, learner, "tpu", 3, rounds=(37, 37)), seeds)
    resumed = play_grid(grid, seeds, 37, stopped.state)
    assert_allclose(resumed.records["loss"], whole.records["loss"], rtol=1e-6)


def lowered_for_a_tpu(env, learner):
    grid = grid_for(env, learner, "tpu", 2)
    code, *inputs = next(grid.tiles(np.arange(2))).inputs()
    leaves, tree = jax.tree.flatten((*inputs, *grid.blank_state(), np.zeros(3, np.int32)))
    advance = jax.jit(lambda *x: jax.tree.leaves(maps.advance_all(code, *tree.unflatten(x))))
    return jax.export.export(advance, platforms=["tpu"])(*leaves).mlir_module()


@pytest.mark.slow
def test_no_environment_takes_a_remainder_of_floats():
    texts = {k: lowered_for_a_tpu(c.env, c.learner) for k, c in cases.of_environments().items()}
    assert [kind for kind, text in texts.items() if re.search(r"remainder.*f32>", text)] == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*LEARNERS, *EXTRA])
def test_every_learner_lowers_without_the_forms_that_went_wrong(kind):
    env, learner = (LINEAR, EXTRA[kind]) if kind in EXTRA else (env_for(kind), LEARNERS[kind])
    text = lowered_for_a_tpu(env, learner)
    assert not re.search(r"remainder.*f32>", text) and "svd" not in text.lower()
    assert kind not in ("linucb", "fourier") or "stablehlo.scatter" not in text


def test_widths_follow_the_compilers_figure_and_the_number_of_devices():
    def lanes(seeds, **facts):
        return math.prod(grid_for(NEEDLE, learners.Uniform(), "gpu", seeds, **facts).widths)

    assert lanes(2**20) == 2**16
    assert 2**11 <= lanes(2**20, bytes_a_lane=2**20) <= ACCELERATOR_BYTES / 2**20
    assert lanes(2**20, bytes_a_lane=2**40) == 1
    assert lanes(4096, count=8) == 512


@pytest.mark.parametrize("seeds", [64, 4096])
def test_million_is_planned_over_all_of_eight_devices(seeds):
    plan = make_plan(spec.read("million", seeds), Devices("gpu", 8, lambda grid: 0))
    assert len(plan.tiles) % 8 == 0
    assert_array_equal([tile.size for tile in plan.tiles], 256 * seeds // len(plan.tiles))


PROGRAM = """
%step (p: s32[]) -> s32[] {{
  %x = s32[] {}
}}

%inner (p: s32[]) -> s32[] {{
  %y = s32[] add(%p, %p)
}}

ENTRY %main (p: s32[]) -> s32[] {{
  %w = s32[] while(%p), condition=%c, body=%step, backend_config={{"known_trip_count":{{"n":"{}"}}}}
}}
"""


def test_a_wait_for_the_host_is_seen():
    assert not offline.waits_each_round(PROGRAM.format("fusion(%p), calls=%inner", 32))
    assert offline.waits_each_round(PROGRAM.format("fusion(%p), calls=%inner", 24))
    assert offline.waits_each_round(PROGRAM.format("while(%p), body=%inner", 32))
    assert offline.waits_each_round(PROGRAM.format("conditional(%p)", 32))


def test_a_device_that_differs_is_seen():
    regrets = np.random.default_rng(0).uniform(10, 20, 64)
    assert on_device.agree(regrets + np.eye(64)[0], regrets)  # One action flipped by rounding.
    assert not on_device.agree(regrets * 1.01, regrets)
    assert not on_device.agree(np.where(np.eye(64)[0], np.nan, regrets), regrets)


@pytest.mark.slow
def test_the_command_for_a_device_runs_on_any(monkeypatch, capsys):
    monkeypatch.setattr(command, "prepare_process", lambda: None)
    monkeypatch.setattr(sys, "argv", ["accelerators", "run", "--only", "ucb1"])
    assert command.main() == 0
    assert "0 of 1 cases have a fault" in capsys.readouterr().out
