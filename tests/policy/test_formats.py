"""Saved policies of every format keep opening, and keep deciding and learning as they did.

Each folder of `formats` is written once, by running this file, and never again.
"""

import json
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from quick_compiles import quick_compiles  # noqa: F401

from cbjax import InputError, datasets, learners, oracles, policy, rules
from cbjax.policy import storage
from cbjax.policy.training import settled
from cbjax.settings.kinds import built_in

FORMATS = Path(__file__).parent / "formats"
FILES = sorted(FORMATS.glob("*/*.zip"))
QUICK = "kernel", "fourier", "linucb"
# These need a finite class or discrete contexts, which no dataset has, or a function as a setting.
UNSAVED = (
    "exp3_per_context exp3_policies exp4 exp4_ix exp4_tsallis feel_good bayes erm exact hedge vovk "
    "optax spanner_igw"
)


def examples():
    """Small learners that between them have every state. A low γ lets predictions show."""
    soft = {"gamma": 5.0, "gamma_exponent": 0.25}
    online = [
        oracles.Kernel(budget=6),
        oracles.FourierFeatures(num_features=4),
        oracles.MLP(width=4, learning_rate=0.05),
        *(oracles.OGD(), oracles.ONS(), oracles.VAW(), oracles.LogisticOGD()),
    ]
    others = [
        *(learners.ILTCB(num_samples=8, max_support=4), learners.Constant(action=1)),
        *(learners.UCB1(), learners.AdaCB(), learners.Corral(), learners.Cover()),
        *(learners.EpsilonGreedy(), learners.Exp3(), learners.ExploreFirst(), learners.Falcon()),
        *(learners.FalconPlus(), learners.FastCB(**soft), learners.LinUCB(), learners.RegCB()),
        *(
            learners.Supervised(),
            learners.Thompson(),
            learners.TsallisINF(),
            learners.Uniform(),
            learners.SmoothIGW(**soft),
        ),
    ]
    forgetful = oracles.Ridge(forgetting=0.98)
    return (
        {each.kind: learners.SquareCB(oracle=each, **soft) for each in online}
        | {each.kind: each for each in others}
        | {"forgetting": learners.SquareCB(oracle=forgetful, rule=rules.LogBarrier(), **soft)}
    )


def behaviour(saved, rows):
    """Its probabilities, and those after it has learned from the rows."""
    found = {"before": saved.probabilities(rows).to_numpy().round(6).tolist()}
    if saved.learner.kind not in ("corral", "supervised"):
        rewards = rows["played"] == rows["plan"]
        after = saved.learn(rows, rows["played"], rewards, np.full(len(rows), 1 / 3))
        found["after"] = after.probabilities(rows).to_numpy().round(6).tolist()
    return found


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=() if path.stem in QUICK else pytest.mark.slow) for path in FILES],
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_stored_policy_decides_and_learns_as_it_did(path):
    expected = json.loads((path.parent / "probabilities.json").read_text())[path.stem]
    found = behaviour(policy.load(path), pd.read_csv(path.parent / "rows.csv"))
    if path.parent.name == "1" and path.stem in ("thompson", "corral"):
        # Those figures were given one draw of the learner's own. It now averages over its draws.
        for name, probs in expected.items():
            assert (np.array(found[name]) * probs).sum(1).min() > 0.01
        return
    for name, probs in expected.items():
        np.testing.assert_allclose(found[name], probs, atol=2e-4, err_msg=name)


def test_every_format_and_every_kind_with_a_state_has_a_fixture():
    headers = [zipfile.Path(path, "policy.json").read_text() for path in FILES]
    assert {json.loads(text)["version"] for text in headers} == {*range(1, storage.VERSION + 1)}
    kinds = [kind for kind in built_in() if kind.startswith(("learners.", "oracles."))]
    missing = {kind.split(".")[1] for kind in kinds if f'"{kind}"' not in "".join(headers)}
    assert missing <= set(UNSAVED.split()), "add an example, and run this file"


@pytest.mark.slow
def test_filling_in_the_open_settings_changes_nothing():
    problem = policy.load(FILES[0])._stepper.problem
    for name, learner in examples().items():
        first, again = (
            jax.tree.flatten(x.bind(problem)) for x in (learner, settled(learner, problem))
        )
        assert first[1] == again[1], name
        for leaf, other in zip(first[0], again[0], strict=True):
            np.testing.assert_allclose(leaf, other, rtol=1e-6, err_msg=name)
    corral = policy.load(FORMATS / "1" / "corral.zip")
    with pytest.raises(InputError, match="which of its copies"):
        corral.learn({"age": 1, "town": "Bonn"}, "pro", 1)


if __name__ == "__main__":  # Adds the examples that the current format lacks.
    folder, rng = FORMATS / str(storage.VERSION), np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    frame = pd.DataFrame(
        {"age": rng.integers(20, 80, 72), "town": rng.choice(["Bonn", "Metz"], 72)}
    )
    frame["plan"] = np.where(
        frame["town"] == "Metz", "team", np.where(frame["age"] > 50, "pro", "basic")
    )
    if not (folder / "rows.csv").exists():
        frame[60:].assign(played=["basic", "pro", "team"] * 4).to_csv(
            folder / "rows.csv", index=False
        )
    table = folder / "probabilities.json"
    known = json.loads(table.read_text()) if table.exists() else {}
    for name, learner in examples().items():
        if name not in known and name in ("kernel", "thompson", "corral"):  # No state has changed.
            trained = policy.train(datasets.from_frame(frame[:60]), learner)
            trained.save(folder / f"{name}.zip")
            known[name] = behaviour(trained, pd.read_csv(folder / "rows.csv"))
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in known.items())
    table.write_text("{\n" + ",\n".join(lines) + "\n}\n")
