"""Claims that search, in a user's own environment and in a family."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from quick_compiles import quick_compiles  # noqa: F401

import cbjax
from cbjax import InputError, cli, sweep


class Hill(cbjax.Environment):
    """Uniform play pays most, a quarter a round, at place = 0.03 and weights = (1, 0)."""

    place: float = cbjax.setting(default=1.0)
    weights: np.ndarray = cbjax.setting()

    def problem(self, instance, horizon):
        context = cbjax.Discrete(id=jnp.int32(0), num_contexts=1, num_actions=2)
        return cbjax.Problem(horizon=horizon, context=context)

    def draw(self, instance, t, key):
        height = jnp.exp(-(jnp.log(self.place / 0.03) ** 2)) * (
            1 + self.weights[0] - self.weights[1]
        )
        means = jnp.array([0, 0.25]) * height
        return cbjax.Round(self.problem(None, 1.0).context, means, means)


def hill(**claim):
    search = {"env.place": [0.001, 1], "env": {"weights": [0, 1]}}
    return {
        "seeds": 16,
        "env": Hill(weights=np.zeros(2)),
        "learners": {"a": "uniform"},
        "over": {"horizon": [16, 64]},
        "claims": [{"learner": "a", "rate": "T", "search": search, "budget": 1} | claim],
    }


def test_a_search_over_a_users_own_settings(tmp_path, monkeypatch):
    results = sweep.run(hill(), tmp_path)
    assert results["regret"][:, 0, -1].values == pytest.approx([4, 16], rel=0.03)
    assert results["env.place"].values == pytest.approx(0.03, rel=0.2)
    [claim] = pd.read_csv(tmp_path / "claims.csv").itertuples()
    assert claim.verdict == "matches" and "can refute and never prove" in claim.scope
    # The seeds and the searches all agree here, which leaves the luck that the searches share.
    assert claim.slope_high - claim.slope == pytest.approx(
        2.2 * 0.03 * 2**0.5 / np.log(4), rel=0.15
    )
    assert sorted(path.name for path in tmp_path.glob("hard/*")) == ["a-1.toml", "a-2.toml"]
    monkeypatch.setattr("cbjax.search.playing.play_batch", lambda *_: pytest.fail("played again"))
    assert sweep.run(hill(), tmp_path, outputs=False).identical(results)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"search": "tabels"}, "Did you mean 'tables'"),
        ({"search": ["tables"]}, "must be a family"),
        ({"search": {"env.plaice": [0, 1]}}, "Did you mean 'place'"),
        ({"budget": -1}, "millions of rounds"),
        ({"search": ""}, "the claim has none"),
        ({"y": "regrets"}, "record of a for y"),
        ({"learner": "b"}, "unknown learner"),
    ],
)
def test_bad_searches_are_refused_before_any_work(tmp_path, claim, message):
    with pytest.raises(InputError, match=f"claim 1: .*{message}"):
        sweep.run(hill(**claim), tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_greedy_passes_on_the_needle_and_is_refuted_by_a_search(tmp_path, monkeypatch, capsys):
    (tmp_path / "greedy.toml").write_text(
        """
        seeds = 64
        env = { kind = "needle" }
        learners.greedy = { kind = "squarecb", rule = "greedy" }
        over = { horizon = [256, 1024], "env.gap" = [0.25, 0.125, 0.0625] }
        claims = [
            { learner = "greedy", rate = "√T", direction = "at most", worst_over = "env.gap" },
            { learner = "greedy", rate = "√(KT ln N)", search = "tables", budget = 1 },
        ]
    """,
        "utf-8",
    )
    line = ["sweep", str(tmp_path / "greedy.toml"), "--out", str(tmp_path / "out")]
    for flags, status in ([], 0), (["--strict"], 1):
        assert cli.run(line + flags) == status
    assert "This is about the needle family only" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out/claims.csv")["refuted"].tolist() == [False, True]


class Gamble(cbjax.Environment):
    """Uniform play's regret has its largest mean at risk = 0, and its largest tail at risk = 1."""

    risk: float = cbjax.setting(default=0.5)

    def instance(self, key, horizon):
        return jax.random.uniform(key) < 0.2

    def problem(self, instance, horizon):
        context = cbjax.Discrete(id=jnp.int32(0), num_contexts=1, num_actions=2)
        return cbjax.Problem(
            horizon=horizon, context=context, policies=cbjax.ConstantPolicies(num_actions=2)
        )

    def draw(self, instance, t, key):
        means = jnp.array([0, (1 - self.risk) / 2 + self.risk * instance])
        return cbjax.Round(self.problem(None, 1.0).context, means, means)


def test_a_search_seeks_the_quantile_and_the_record_of_its_claim():
    claim = {"learner": "a", "rate": "T", "search": {"env.risk": [0, 1]}, "budget": 1}
    claims = [claim, claim | {"quantile": 0.9, "y": "realized_regret"}]
    results = sweep.run(hill() | {"env": Gamble(), "claims": claims})
    assert (results["env.risk"].values > 0.5).tolist() == [False, False, True, True]


@pytest.mark.slow
def test_with_best_over_every_setting_faces_every_instance(tmp_path, monkeypatch):
    from cbjax.sweep import searches

    contests, minimax = [], searches.minimax

    def kept(*arguments):
        contests.append((yield from minimax(*arguments)))
        return contests[-1]

    monkeypatch.setattr(searches, "minimax", kept)
    path = "learners.a.gamma_multiplier"
    claim = {"learner": "a", "rate": "√T", "search": "tables", "budget": 0.5, "best_over": path}
    table = {"env": {"kind": "needle", "num_functions": 8}, "learners": {"a": "squarecb"}}
    sweep.run(
        table | {"over": {"horizon": [256, 1024], path: [0.1, 1, 16]}, "claims": [claim]}, tmp_path
    )
    assert [each.scores.shape[:2] for each in contests] == [(3, len(x.envs)) for x in contests]
    assert len(contests) == 2 and pd.read_csv(tmp_path / "claims.csv")["best"][0].endswith("= 1")
