"""What the search finds: linear regret where there is some, and no violation of a true bound."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import slips
from matplotlib.figure import Figure
from scipy.stats import binom
from wrong_learners import NoWeights

import cbjax
from cbjax import audit, environments, learners, oracles, plotting, rules, simulate
from cbjax.audit import climbing, request
from cbjax.audit.behaviour import watch
from cbjax.audit.explanation import explain
from cbjax.audit.results import Case, Probe
from cbjax.audit.words import answer
from cbjax.search.families import ignores_contexts, setting_of
from cbjax.search.hardest import Hardest
from cbjax.search.hunt import Found
from cbjax.search.sizes import Sizes

GREEDY = learners.SquareCB(rule=rules.Greedy())
TRAP = environments.GivenTables(functions=[[[0.5, 0.1]], [[0.5, 1.0]], [[0.5, 1.0]]])


def test_the_explanation_names_the_action_that_greedy_gives_up():
    seen = watch(GREEDY, TRAP, 200, np.arange(4), "float32")
    assert seen.regret.sum(1) == pytest.approx([0.4 * 200] * 4)
    text = " ".join(explain(TRAP, seen))
    assert "Action 1 is best, with mean loss 0.1, and gets 0.0% of the plays" in text
    assert "In 4 of 4 runs it has all but given up action 1" in text
    assert "has not learned that it is wrong" in text and "Function 1 fits" in text
    axes = Figure().subplots()
    assert plotting.plot_instance(TRAP, axes) is axes.figure
    assert [text.get_text() for text in axes.texts[:2]] == [".50", ".10"]


@pytest.mark.parametrize(
    ("learner", "ignores", "setting"),
    [
        (learners.UCB1(), True, "outside"),
        (learners.Uniform(), True, "unknown"),
        (learners.Thompson(), False, "outside"),
    ],
)
def test_what_is_read_off_a_learner(learner, ignores, setting):
    assert ignores_contexts(learner, TRAP) == ignores
    assert setting_of(learner, "adversary", False) == setting


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "sound", "broken"),
    [
        ("tables", learners.Exp4(), GREEDY),
        ("linear", learners.LinUCB(), GREEDY),
        ("adversary", learners.Exp3(), NoWeights()),
    ],
)
def test_the_search_tells_sound_from_broken(family, sound, broken):
    found = audit.run(
        {"sound": sound, "broken": broken}, families=family, horizon=[1024, 4096], budget=1
    )
    first, second = found.table.itertuples()
    assert first.slope_low < 0.65 and not first.bound_violated and second.slope >= 0.8
    axes = Figure().subplots()
    plotting.plot_growth(found.sizes, axes)
    assert axes.lines[2].get_ydata()[-1] == second.regret
    assert f"{second.slope:.2f}" in plotting.plot_audit(found.table).axes[0].texts[1].get_text()


@pytest.mark.slow
def test_it_finds_at_least_the_needle_at_every_size():
    learner = learners.SquareCB(oracle=oracles.Vovk())
    found = audit.run(
        learner, families="tables", x="num_actions", num_actions=[2, 8], horizon=1024, budget=2
    )
    for row in found.sizes.itertuples():
        needle = environments.Needle(num_actions=row.value, num_functions=8)
        over = {"env.gap": 2.0 ** -np.arange(1, 7)}
        run = simulate(
            needle, learner, horizon=1024, seeds=64, over=over, checkpoints=1, regrets=()
        )
        assert row.regret_high >= run.regret.mean(0).max()


def test_regret_that_is_mostly_noise_has_no_slope_and_is_not_called_linear():
    def case(spread):
        probes = []
        for horizon in 2**10, 2**12, 2**14:
            found = Hardest(
                env=TRAP,
                horizon=horizon,
                rounds=np.array([horizon]),
                regret=horizon * (0.02 + spread * np.linspace(-1, 1, 16))[:, None],
                bound=np.array([2 * horizon**0.5]),
                failed_at=np.zeros(16, int),
            )
            probes.append(Probe("horizon", Sizes(horizon=horizon), found))
        winner = Found([TRAP], 1, 0, 2, 0, np.ones((4, 2)), [], 0, False, 1)
        named = {"name": "mine", "learner": GREEDY, "family": "adversary", "setting": "inside"}
        searched = {"x": "horizon", "uses": ("horizon",), "failures": 0, "stops": []}
        return Case(**named, **searched, probes=probes, winners=[winner] * 3)

    assert "nearly linear" in answer([case(0.001)])
    assert np.isnan(case(0.2).fit.slope) and "too noisy" in answer([case(0.2)])
    assert "128% of the bound, which noise can explain" in answer([case(0.2)])


@pytest.mark.slow
@pytest.mark.parametrize("slip", slips.BY_HAND, ids=lambda slip: slip.__name__)
def test_each_slip_breaks_its_bound_on_an_instance_made_by_hand(slip):
    env, horizon = slips.BY_HAND[slip]
    run = simulate(env, slip(), horizon=horizon, seeds=16, checkpoints=1, regrets=())
    assert cbjax.analysis.mean_interval(run.regret[:, -1])[1] > run.bound[0, -1]


@pytest.mark.slow
def test_the_climb_finds_what_only_a_large_size_shows_and_goes_on_while_the_share_rises(
    monkeypatch,
):
    monkeypatch.setitem(request.RANGES, "horizon", (2**12, 2**14))
    monkeypatch.setattr(climbing, "_SIDES", {"num_actions": [(64,)]})
    monkeypatch.setattr(climbing, "_FURTHER", 40)

    class Floored(slips.Hedge):
        """The floor costs at most 0.015·¾·T, which is a third of the bound at T = 2¹⁴."""

        def act(self, totals, t, context, key):
            probs = super().act(totals, t, context, key).probs
            return cbjax.Decision(0.985 * probs + 0.015 / context.num_actions)

    options = {"families": "tables", "budget": 2, "seeds": 16}
    wide = audit.run(slips.FiveBitActions(), **options)
    assert wide.sizes.query("bound_violated")["num_actions"].tolist() == [64]
    assert wide.table["bound_violated"][0] and "at K = 64 and T = 16,384" in wide.answers[0]
    narrow = audit.run(slips.FiveBitActions(), num_actions=4, **options)
    assert not narrow.table["bound_violated"][0]
    long = audit.run(Floored(), num_actions=4, **options)
    assert long.sizes.query("bound_violated")["horizon"].min() > 2**14


class LostBrackets(learners.Exp4IX):
    def update(self, state, t, context, feedback):
        estimate = feedback.loss / feedback.probs[feedback.action] + self._rate / 2
        return state.add(jnp.where(self._advice(context) == feedback.action, estimate, 0))


@pytest.mark.slow
def test_a_tail_bound_is_tested_where_the_mean_is_fine():
    both = {"right": learners.Exp4IX(), "wrong": LostBrackets()}
    found = audit.run(both, families="adversary", horizon=[4096, 16384], budget=4)
    right, wrong = found.table.itertuples()
    assert not right.bound_violated and right.tail_rate_05 <= 0.05
    assert wrong.bound_violated and wrong.ratio_to_bound < 1
    assert "runs exceed its tail bound for δ" in found.answers[1]


class Commits(cbjax.Learner):
    """Explore-then-commit, with 32 pulls of each of two arms."""

    def init(self, problem, key):
        return jnp.zeros(2)

    def act(self, losses, t, context, key):
        return cbjax.Decision(jax.nn.one_hot(jnp.where(t <= 64, t % 2, losses.argmin()), 2))

    def update(self, losses, t, context, feedback):
        return losses + jnp.where((t <= 64) & (jnp.arange(2) == feedback.action), feedback.loss, 0)


@pytest.mark.slow
def test_it_finds_the_exact_worst_case_of_explore_then_commit():
    def exact(first, second):
        counts = np.arange(33)
        keeps = binom.pmf(counts, 32, second) @ binom.cdf(counts, 32, first)
        return abs(first - second) * (32 + 4032 * (keeps if first > second else 1 - keeps))

    worst = max(exact(a, b) for a in np.linspace(0, 1, 51) for b in np.linspace(0, 1, 51))
    found = audit.search(Commits(), "tables", 4096, num_actions=2, num_contexts=1)
    assert exact(*np.asarray(found.env.means)[0, 0]) >= 0.9 * worst


@pytest.mark.slow
def test_every_value_that_is_tuned_faces_every_instance(tmp_path):
    options = {"families": "tables", "horizon": 1024, "budget": 1, "values": [0.1, 0.5, 2, 8]}
    found = audit.tune("squarecb", "gamma_multiplier", tmp_path, **options)
    table = found.table.set_index("value")
    assert table["regret"].tolist() == found.instances.groupby("value")["regret"].max().tolist()
    assert table.index[table["is_best"]].item() in (0.5, 1) and table["is_default"][1]
    assert table["regret_low"][8] > table["regret_high"][1] < table["regret_low"][0.1]
    assert (
        (tmp_path / "tuned.csv")
        .read_text()
        .startswith("value,regret,regret_low,regret_high,is_best")
    )
    [hardest] = found.hardest.values()
    assert hardest.regret[:, -1].mean() == pytest.approx(table["regret"].min())
