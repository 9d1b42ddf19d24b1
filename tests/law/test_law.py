"""A planted law comes back, and the decision-estimation coefficient has its exact values."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import cbjax
from cbjax import InputError, cli, dec, law, rules
from cbjax.law import design, formulas
from cbjax.search.sizes import Sizes


class Planted(cbjax.Learner):
    """It sees every loss and follows the best function, but first plays the worst for a while."""

    full_information = True
    functions: cbjax.FunctionClass | None = cbjax.derived()
    wait: cbjax.Scalar = cbjax.derived(default=0.0)

    def bind(self, problem):
        functions = problem.require_functions(self)
        wait = problem.horizon**0.6 * problem.num_actions**0.25 * np.log(functions.size)
        return self.replace(functions=functions, wait=wait)

    def init(self, problem, key):
        return jnp.zeros(self.functions.size)

    def act(self, errors, t, context, key):
        losses = self.functions(context)[errors.argmin()]
        action = jnp.where(t <= self.wait, losses.argmax(), losses.argmin())
        return cbjax.Decision(jax.nn.one_hot(action, context.num_actions))

    def update(self, errors, t, context, feedback):
        return errors + ((self.functions(context) - feedback.losses) ** 2).sum(1)

    def bound(self, problem, t):
        return None


@pytest.mark.slow
def test_a_planted_law_comes_back_and_a_false_one_is_refuted(tmp_path, monkeypatch):
    monkeypatch.setitem(design._LADDERS, "horizon", ({}, (2**10, 2**12, 2**14)))
    monkeypatch.setitem(design._LADDERS, "num_actions", ({"horizon": 2**12}, (2, 4, 8)))
    monkeypatch.setitem(design._LADDERS, "num_functions", ({"horizon": 2**12}, (2, 16, 256)))
    monkeypatch.setattr(design, "_JOINT", [Sizes(horizon=2**13, num_actions=8)])
    options = {"families": "tables", "budget": 0.5, "seeds": 16}
    found = law.run(Planted(), tmp_path, **options)
    assert found.table["x"].tolist() == ["horizon", "num_actions", "log(num_functions)"]
    assert found.table["slope"].tolist() == pytest.approx([0.6, 0.25, 1], abs=0.05)
    assert set(found.table["verdict"]) == {"no claim"} and (tmp_path / "law.pdf").is_file()

    monkeypatch.setattr("cbjax.search.playing.play_batch", lambda *_: pytest.fail("played again"))
    options["outputs"] = False
    true = law.run(Planted(), tmp_path, rate="2 T^0.6 K^0.25 ln N", **options)
    [row] = true.constants.itertuples()
    assert set(true.table["verdict"]) == {"matches"}
    assert 0.47 < row.constant_low <= row.constant <= row.constant_high < 0.53
    assert "is c·2 T^0.6 K^0.25 ln N, with c from 0." in true.answers[0]
    false = law.run(Planted(), tmp_path, rate="√(KT ln N)", **options)
    # In T it is wrong by 0.1, too near the 0.08 that is allowed to tell on so short a range.
    assert false.table["verdict"].tolist() == ["inconclusive", "grows slower", "grows faster"]
    false = law.run(Planted(), tmp_path, rate="T^(1/3) K^0.25 ln N", **options)
    assert false.table["verdict"].tolist() == ["grows faster", "matches", "matches"]
    assert "does not follow T^(1/3)" in false.answers[0]
    summed = law.run(Planted(), tmp_path, rate="T^0.6 K^0.25 ln N + T", **options)
    assert summed.constants["constant"].tolist() == pytest.approx([1, 0], abs=0.03)
    assert set(summed.table["verdict"]) == {"matches"}


class LateViolation(cbjax.learners.Uniform):
    """On four actions its regret can be 3t/4, which passes this bound from t = 5,689."""

    def bound(self, problem, t):
        return cbjax.Bound(value=20 * jnp.sqrt(problem.num_actions * t * 2), theorem="false")


@pytest.mark.slow
def test_a_violation_counts_only_along_the_size_that_has_it(monkeypatch):
    monkeypatch.setitem(design._LADDERS, "horizon", ({}, (2**10, 2**12, 2**14)))
    monkeypatch.setitem(design._LADDERS, "num_actions", ({"horizon": 2**6}, (2, 4)))
    monkeypatch.setitem(design._LADDERS, "num_functions", ({"horizon": 2**6}, (4, 16)))
    monkeypatch.setattr(design, "_JOINT", [Sizes(horizon=2**7, num_actions=8)])
    table = law.run(LateViolation(), families="adversary", budget=0.1, seeds=16).table
    along_t = (table["x"] == "horizon").tolist()
    assert table["bound_violated"].tolist() == along_t == (table["ratio_to_bound"] > 1).tolist()
    assert len(along_t) > 1


def test_a_bound_is_named_only_by_a_formula_that_it_equals():
    sizes = [
        Sizes(horizon=t, num_actions=k, num_functions=n) for t, k, n in [(9, 2, 5), (99, 7, 9)]
    ]
    plain = np.sqrt([9 * 2 * np.log(5), 99 * 7 * np.log(9)])
    assert formulas.formula_of_bound(2**0.5 * plain, sizes) == "√(2KT ln N)"
    assert formulas.formula_of_bound(plain + 1, sizes) == "bound"


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        ("√(dT)", "tables has only T, K, N"),
        ("a + b ln T", "constant term"),
        ("T^", "cannot read"),
        ("√(T/2K)", "unclear"),
        ("-T", "positive"),
        ("√(T ln(K - 1))", "is 0 at .*K = 2"),
    ],
)
def test_a_bad_rate_is_refused_before_any_work(tmp_path, rate, message):
    with pytest.raises(InputError, match=message):
        law.run("exp4", tmp_path / "out", families="tables", rate=rate)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("gamma", [0.5, 8, 30, 100])
def test_the_coefficient_of_needles_is_exact_and_the_rule_agrees_with_it(gamma):
    """Against K needles the opponent is uniform, which leaves Δ(1 − 1/K)(1 − γΔ/4K)."""
    gap, count = 0.3, 4
    needles = 0.5 - gap * np.eye(count)
    value, reference = dec.coefficient(needles, gamma)
    exact = gap * (1 - 1 / count) * (1 - gamma * gap / (4 * count))
    assert value == pytest.approx(max(exact, 0), abs=1e-6)
    with jax.enable_x64(True):
        assert float(rules.minimax(reference, gamma, needles).value) == pytest.approx(
            value, abs=1e-4
        )


def test_the_search_over_references_beats_a_grid_of_them():
    losses, axis = np.random.default_rng(1).random((6, 2)), np.linspace(0, 1, 41)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    with jax.enable_x64(True):
        values = np.asarray(jax.vmap(lambda y: rules.minimax(y, 10.0, losses).value)(grid))
    assert (
        0
        < values.max() - 1e-4
        <= dec.coefficient(losses, 10).value
        <= min(values.max() + 0.01, 0.1)
    )


def test_at_a_large_gamma_no_member_of_the_class_is_a_harder_reference():
    losses = np.random.default_rng(2).random((40, 3))
    with jax.enable_x64(True):
        values = np.asarray(jax.vmap(lambda y: rules.minimax(y, 1024.0, losses).value)(losses))
    assert 0 < values.max() - 1e-5 <= dec.coefficient(losses, 1024).value <= 2 / 1024


@pytest.mark.slow
def test_the_minimax_rule_stays_under_the_regret_that_is_predicted(tmp_path):
    (tmp_path / "class.toml").write_text(f"functions = {(0.5 - 0.1 * np.eye(3)).tolist()}")
    assert cli.run(["dec", str(tmp_path / "class.toml"), "--out", str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out/regret.csv")
    assert len(table) == 5 and (table["regret"] > 0).all()
    assert (table["regret_low"] <= table["predicted"]).all()


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ([[0.1, 2]], "outside"),
        ([[0.1, 0.2], [0.3]], "rows differ"),
        (cbjax.environments.Linear(), "no finite class"),
        (cbjax.environments.Needle(epsilon=0.1), "Set epsilon to 0"),
        ("nowhere.toml", "is no file"),
    ],
)
def test_a_bad_class_is_refused(functions, message):
    with pytest.raises(InputError, match=message):
        dec.run(functions)
