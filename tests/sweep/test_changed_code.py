"""No result is stored under the name of code that did not produce it."""

import sys

import distributed
import jax
import jax.numpy as jnp
import pytest
from sweep_commands import cluster

import cbjax
from cbjax import InputError, sweep

ARMS = cbjax.environments.Bandit(means=[0, 1])
THIS = sys.modules[__name__]
P = 0.9
KEY = jax.random.key(3)


class Biased(cbjax.learners.Uniform):
    """Plays (P, 1 − P), for a regret of 100·(1 − P) in 100 rounds."""

    def chance(self):
        return P

    def act(self, state, t, context, key):
        return cbjax.Decision(jnp.array([self.chance(), 1 - self.chance()]))


class Derives(Biased):
    """P reaches the program as an argument, and is no setting."""

    p: float = cbjax.derived()

    def __post_init__(self):
        object.__setattr__(self, "p", P)

    def chance(self):
        return self.p


class CallsBack(Biased):
    def chance(self):
        shape = jax.ShapeDtypeStruct((), jnp.float32)
        return jax.pure_callback(lambda: jnp.float32(P), shape)


class Keyed(Biased):
    key: jax.Array | None = cbjax.setting(default=None)

    def chance(self):
        return jax.random.uniform(KEY if self.key is None else self.key)


def table(learner, **more):
    return {"seeds": 1, "horizon": 100, "env": ARMS, "learners": {"mine": learner}} | more


def swept(learner, out, scheduler=None, **more):
    results = sweep.run(table(learner, **more), out, outputs=False, scheduler=scheduler)
    return round(results.regret[0, 0, -1].item(), 2)


@pytest.mark.parametrize("cls", [Biased, Derives, CallsBack])
@pytest.mark.slow
def test_an_edit_in_one_process_takes_effect_and_keeps_its_own_name(cls, tmp_path, monkeypatch):
    for p, regret, checkpoints in (0.9, 10, 24), (0.5, 50, 24), (0.5, 50, 3), (0.9, 10, 3):
        monkeypatch.setattr(THIS, "P", p)
        assert swept(cls(), tmp_path, checkpoints=checkpoints) == regret
        assert cbjax.simulate(ARMS, cls(), horizon=100).regret[0, -1] == pytest.approx(regret)
        if checkpoints == 24:
            assert cbjax.rollout(ARMS, cls(), 0, 100).regret[-1] == pytest.approx(regret)


def test_an_edit_between_naming_and_running_changes_nothing(tmp_path, monkeypatch):
    play = sweep.local.play_tiles

    def edit_then_play(*arguments):
        monkeypatch.setattr(THIS, "P", 0.5)
        play(*arguments)

    monkeypatch.setattr(sweep.local, "play_tiles", edit_then_play)
    assert swept(Biased(), tmp_path, checkpoints=5) == 10
    assert swept(Biased(), tmp_path, checkpoints=5) == 50


def test_a_state_does_not_go_on_under_other_code(monkeypatch):
    state = cbjax.simulate(ARMS, Biased(), horizon=100, until=50).state
    resumed = cbjax.simulate(ARMS, Biased(), horizon=100, state=state, checkpoints=1, trace=True)
    assert resumed.regret[0, -1] == pytest.approx(10)
    monkeypatch.setattr(THIS, "P", 0.5)
    with pytest.raises(InputError, match="other code"):
        cbjax.simulate(ARMS, Biased(), horizon=100, state=state)


def test_keys_are_named_like_any_other_constant_or_setting(tmp_path, monkeypatch):
    first, other = swept(Keyed(), tmp_path), jax.random.key(4)
    assert swept(Keyed(key=KEY), tmp_path) == first
    monkeypatch.setattr(THIS, "KEY", other)
    assert swept(Keyed(key=other), tmp_path) == swept(Keyed(), tmp_path) != first


PLUG_IN = """
import jax.numpy as jnp
import cbjax

P = 0.9

class Biased(cbjax.learners.Uniform):
    def act(self, state, t, context, key):
        return cbjax.Decision(jnp.array([P, 1 - P]))
"""


@pytest.mark.slow
def test_a_worker_with_other_code_or_versions_refuses(tmp_path, monkeypatch):
    (tmp_path / "on_a_worker.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(tmp_path)
    learner, out = {"kind": "on_a_worker:Biased"}, tmp_path / "out"
    with cluster(tmp_path, workers=1) as (address, _):
        assert swept(learner, out, address) == 10
        monkeypatch.setattr("on_a_worker.P", 0.5)
        with pytest.raises(InputError, match="other code for Biased"):
            swept(learner, out, address)
        assert swept(learner, out) == 50

        with pytest.raises(InputError, match="outside JAX"):
            swept(CallsBack(), out, address)
        with distributed.Client(address, set_as_default=False) as client:
            client.run(exec, "import jax; jax.__version__ = '0.0.1'", {})
        with pytest.raises(InputError, match=r"a worker has .*0\.0\.1"):
            swept(cbjax.learners.Uniform(), out, address)
