"""The claim checker, on power laws with known exponents."""

import numpy as np
import pytest
from synthetic_results import synthetic

from cbjax import InputError
from cbjax.analysis import Claim, check_claims, claims_table, verdict
from cbjax.analysis.claims import parse_claims
from cbjax.analysis.points import point_table

HORIZONS = {"horizon": [2**8, 2**10, 2**12, 2**14]}
GAPS = {"env.gap": [2.0**-k for k in range(1, 10)]}


def check(results, **claim):
    return check_claims(
        results, [Claim(**{"learner": "a", "x": "horizon", "exponent": 0.5} | claim)]
    )


def needle(point, seeds=None):
    """Largest at a gap of 1/√T, where it is √T."""
    return min(point["env.gap"] * point["horizon"], 1 / point["env.gap"])


@pytest.mark.parametrize(
    ("slope", "reach", "expected"),
    [
        (0.5, 0.1, "matches"),
        (0.57, 0.02, "matches"),
        (2 / 3, 0.05, "grows faster"),
        (0.3, 0.05, "grows slower"),
        (0.6, 0.05, "inconclusive"),
        (0.5, 0.3, "inconclusive"),
        (0.5, np.nan, "inconclusive"),
        (np.nan, np.nan, "inconclusive"),
    ],
)
def test_verdicts(slope, reach, expected):
    assert verdict(0.5, slope, slope - reach, slope + reach) == expected


def test_no_slope_matches_both_a_half_and_two_thirds():
    for slope in np.linspace(0.4, 0.8, 401):
        assert {verdict(e, slope, slope, slope) for e in (1 / 2, 2 / 3)} != {"matches"}


@pytest.mark.parametrize(("seeds", "envelope"), [(4, False), (32, False), (16, True)])
@pytest.mark.slow
def test_interval_covers_the_truth_95_times_in_100(seeds, envelope):
    """Skewed noise, partly shared by a seed's points. The band is ±3 binomial standard errors."""
    rng, repeats = np.random.default_rng(1), 300
    law, over = (needle, HORIZONS | GAPS) if envelope else (lambda p: p["horizon"] ** 0.5, HORIZONS)
    exact = synthetic(lambda p, n: law(p), over, seeds=seeds)
    covered = 0
    for _ in range(repeats):
        noise = rng.gamma(4, 1 / 4, (exact.sizes["point"], seeds, 1)) * rng.gamma(
            9, 1 / 9, (seeds, 1)
        )
        noisy = exact.assign(regret=exact["regret"] * noise)
        [finding] = check(noisy, worst_over=["env.gap"] * envelope)
        covered += finding.slope_low <= 0.5 <= finding.slope_high
    assert 0.912 <= covered / repeats <= 0.988


def test_the_envelope_shows_the_rate_that_fixed_instances_hide():
    results = synthetic(needle, HORIZONS | GAPS, bound=lambda p: 4 * p["horizon"] ** 0.5)
    [worst] = check(results, worst_over="env.gap")
    assert (worst.slope, worst.ratio_to_bound) == pytest.approx((0.5, 0.25))
    assert (worst.verdict, worst.warnings) == ("matches", ())
    assert worst.curve["local_slope"][1:].tolist() == pytest.approx([0.5] * 3)
    assert check(results, where={"env.gap": 0.5})[0].verdict == "grows slower"
    assert check(results, where={"env": {"gap": 0.001953}})[0].verdict == "not settled"
    unbounded = synthetic(needle, HORIZONS | GAPS)
    assert check(unbounded, where={"env.gap": 0.001953})[0].verdict == "grows faster"


def test_a_tuning_is_chosen_without_knowing_the_instance():
    def regret(point, seeds):
        gamma = point["learners.a.gamma"]
        return point["horizon"] / gamma if point["env.gap"] == 1 else gamma

    own = {"a": {"gamma": [2.0**k for k in range(10)]}}
    results = synthetic(regret, HORIZONS | {"env.gap": [1, 2]}, own=own)
    [finding] = check(results, worst_over="env.gap", best_over="learners.a.gamma")
    assert finding.curve["y"].tolist() == pytest.approx([16, 32, 64, 128])


def test_the_bootstrap_redoes_the_worst_case():
    """The worst instance is free of noise, so all the width comes from its close, noisy rival."""

    def regret(point, seeds):
        noisy = point["env.gap"] == 2 and point["horizon"] == 2**10
        return point["horizon"] ** 0.5 * (1 if point["env.gap"] == 1 else 0.99 + noisy * wobble)

    wobble = np.resize([-0.5, 0.5], 16)
    [finding] = check(synthetic(regret, HORIZONS | {"env.gap": [1, 2]}), worst_over="env.gap")
    assert finding.slope == pytest.approx(0.5)
    assert finding.slope_high - finding.slope_low > 0.02


def test_x_may_be_a_logarithm_or_a_record():
    sizes = synthetic(
        lambda p, n: np.log(p["env.num_functions"]) ** 0.5, {"env.num_functions": [4, 64, 999]}
    )
    assert check(sizes, x="log(env.num_functions)")[0].slope == pytest.approx(0.5)
    over = {"env.best_loss": [0.01, 0.1, 0.5]}
    losses = synthetic(
        lambda p, n: p["env.best_loss"] ** 0.5, over, bound=lambda p: p["env.best_loss"]
    )
    assert check(losses, x="L*")[0].curve["x"].tolist() == pytest.approx([10, 100, 500])
    assert check(losses, x="bound")[0].slope == pytest.approx(0.5)
    [other] = check(losses, x="env.best_loss", y="optimal_total_loss")
    assert other.slope == pytest.approx(1)
    assert np.isnan(other.ratio_to_bound)
    rewards = synthetic(lambda p, n: (1 - p["env.best_loss"]) ** 0.3, over)
    assert check(rewards, x="R*")[0].slope == pytest.approx(0.3, abs=1e-5)


def test_joint_fit():
    over = HORIZONS | {"env.num_actions": [2, 4, 8]}
    results = synthetic(lambda p, n: p["horizon"] ** 0.5 * p["env.num_actions"], over)
    findings = check(results, x=["horizon", "env.num_actions"], exponent=[0.5, 0.5])
    table = claims_table(findings)
    assert table["slope"].tolist() == pytest.approx([0.5, 1])
    assert table["verdict"].tolist() == ["matches", "grows faster"]
    assert findings[0].curve["y"].tolist() == pytest.approx([64, 128, 256, 512])


def test_warnings_for_edges_and_saturation():
    results = synthetic(needle, HORIZONS | {"env.gap": [0.5, 0.125, 0.03125]})
    bend, warning = check(results, worst_over="env.gap")[0].warnings
    assert "bends" in bend
    assert "worst env.gap is on the grid's lower edge" in warning
    linear = results.assign(regret=results["regret"] * 0 + results["round"])
    assert "saturated" in check(linear, where={"env.gap": 0.5})[0].warnings[0]


@pytest.mark.parametrize(
    ("regret", "seeds", "warning"),
    [
        (lambda p, n: p["horizon"] - 1024, 4, "no slope"),
        (lambda p, n: np.nan if p["horizon"] == 1024 else 1.0, 4, "no slope"),
        (lambda p, n: p["horizon"] ** 0.5, 1, "no interval"),
        (lambda p, n: [-1, 1.1, -1, 1], 4, "no interval"),
    ],
)
def test_what_cannot_be_fitted_is_inconclusive(regret, seeds, warning):
    [finding] = check(synthetic(regret, HORIZONS, seeds=seeds))
    assert finding.verdict == "inconclusive"
    assert warning in finding.warnings[0]


def test_failed_trials_are_left_out_with_a_warning():
    def regret(point, seeds):
        return np.where(
            np.arange(seeds) < (point["horizon"] == 256), np.nan, point["horizon"] ** 0.5
        )

    [finding] = check(synthetic(regret, HORIZONS))
    assert finding.slope == pytest.approx(0.5)
    assert finding.warnings == ("failed trials are left out: 1",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"worst_over": []}, "also varies env.gap"),
        ({"learner": "c"}, "unknown learner 'c'"),
        ({"worst": 1}, "unknown key 'worst'"),
        ({"x": "horizn"}, "Did you mean 'horizon'"),
        ({"x": "num_actions"}, "has one value"),
        ({"x": "log(env.gap)", "worst_over": "horizon"}, "number above 1"),
        ({"y": "regrets"}, "record of a for y"),
        ({"exponent": "1/2"}, "must be a number"),
        ({"exponent": [0.5, 1]}, "same number of entries"),
        ({"best_over": "learners.b.gamma"}, "unknown swept path of a"),
        ({"best_over": "env.gap"}, "only once"),
        ({"where": {"env.gap": 0.3}}, "unknown value of env.gap"),
        ({"learner": "b"}, "also varies learners.b.gamma"),
    ],
)
def test_bad_claims_are_refused(change, message):
    own = {"b": {"gamma": [1.0, 2.0]}}
    points = point_table(synthetic(needle, HORIZONS | GAPS, learners="ab", own=own))
    good = {"learner": "a", "x": "horizon", "worst_over": "env.gap", "exponent": 0.5}
    with pytest.raises(InputError, match=f"claim 2: .*{message}"):
        parse_claims([good, good | change], points, lambda learner: {"regret"})


def test_axes_that_move_together_count_as_one():
    results = synthetic(lambda p, n: p["horizon"], HORIZONS)
    results = results.assign_coords({"env.epsilon": results["horizon"] ** -0.5})
    results.attrs["axes"] = '["horizon", "env.epsilon"]'
    assert check(results)[0].slope == pytest.approx(1)
    with pytest.raises(InputError, match="move together"):
        check(results, x=["horizon", "env.epsilon"], exponent=[1, 1])
