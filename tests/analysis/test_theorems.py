"""Claims that say what theorems say: directions, formulas, quantiles, bends and bounds."""

import json

import numpy as np
import pandas as pd
import pytest
from reports import write_outputs
from synthetic_results import synthetic

from cbjax import InputError
from cbjax.analysis import Claim, bound_ratios, check_claims, claims_table, verdict
from cbjax.analysis.intervals import resampled
from cbjax.analysis.rates import read_rate
from cbjax.analysis.violations import FALSE_ALARMS, violated
from cbjax.report.verdicts import verdicts

HORIZONS = {"horizon": [2**10, 2**12, 2**14, 2**16]}
WOBBLE = np.linspace(0.98, 1.02, 16)


def check(results, **claim):
    return check_claims(results, [Claim(learner="a", **claim)])


def following(law, over=HORIZONS, **options):
    return synthetic(lambda point, seeds: law(point) * WOBBLE, over, **options)


def through(*regrets):
    horizons = HORIZONS["horizon"][: len(regrets)]
    return following(lambda p: regrets[horizons.index(p["horizon"])], {"horizon": horizons})


def on_the_needle(results, **settings):
    text = json.dumps({"env": {"kind": "needle", **settings}, "learner": {}})
    return results.assign_coords(settings=("point", [text] * results.sizes["point"]))


@pytest.mark.parametrize(
    ("slope", "reach", "at_most", "at_least"),
    [
        (0.2, 0.3, "holds", "inconclusive"),
        (0.3, 0.05, "holds", "grows slower"),
        (0.5, 0.1, "holds", "holds"),
        (0.6, 0.05, "inconclusive", "holds"),
        (0.9, 0.05, "grows faster", "holds"),
        (0.2, np.nan, "inconclusive", "inconclusive"),
    ],
)
def test_a_direction_forbids_one_side(slope, reach, at_most, at_least):
    for sign in (1, -1):  # Against 1/Δ, growth is as Δ falls.
        measured = sign * 0.5, sign * slope, sign * slope - reach, sign * slope + reach
        assert verdict(*measured, "at most") == at_most
        assert verdict(*measured, "at least") == at_least


def test_a_flatter_fall_in_the_gap_grows_slower():
    results = following(lambda p: p["env.gap"] ** -0.83, {"env.gap": [0.4, 0.2, 0.1]})
    [both] = check(results, x="env.gap", exponent=-1)
    [upper] = check(results, rate="1/Δ", direction="at most")
    assert (both.verdict, both.refuted) == ("grows slower", True)
    assert (upper.exponent, upper.verdict, upper.refuted) == (-1, "holds", False)
    results = following(lambda p: p["horizon"] ** -0.3)  # A large size grows, whatever the sign.
    assert check(results, rate="1/√T", direction="at most")[0].verdict == "grows faster"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("√(KT ln N)", np.sqrt(4 * 100 * np.log(8))),
        ("sqrt(K * T * log(N))", np.sqrt(4 * 100 * np.log(8))),
        ("T^(2/3) (K ln N)**(1/3)", 100 ** (2 / 3) * (4 * np.log(8)) ** (1 / 3)),
        ("2√((K − 1)T) + 1e-1 T", 2 * np.sqrt(300) + 10),
        ("K√T·ln(1 + T/K)", 40 * np.log(26)),
        ("a + b·ln T", np.log(100)),
        ("a + ln(horizon)^2 / env.gap", np.log(100) ** 2 * 4),
        ("√(K L* ln N) - T^-1", np.sqrt(4 * 9 * np.log(8)) - 0.01),
    ],
)
def test_formulas(text, value):
    sizes = {"T": 100, "K": 4, "N": 8, "env.gap": 0.25, "L*": 9}
    assert read_rate(text)(sizes) == pytest.approx(value)


def test_each_size_of_a_rate_is_held_to_the_rates_own_slope():
    over = HORIZONS | {"env.num_actions": [2, 4, 8], "env.num_functions": [4, 64, 1024]}

    def regret(point):
        actions, size = point["env.num_actions"], point["env.num_functions"]
        return actions * np.sqrt(point["horizon"] * np.log(size))

    table = claims_table(check(following(regret, over), rate="√(KT ln N)", direction="at most"))
    assert table["x"].tolist() == ["horizon", "env.num_actions", "log(env.num_functions)"]
    assert table["exponent"].tolist() == [0.5] * 3
    assert table["verdict"].tolist() == ["holds", "grows faster", "holds"]
    assert table["refuted"].tolist() == [False, True, False]


def test_a_logarithm_may_use_a_size_that_is_not_swept():
    results = following(lambda p: p["horizon"] ** 0.5 * np.log(p["horizon"] / 64))
    results = on_the_needle(results, dimension=64)
    assert check(results, rate="√T")[0].verdict == "grows faster"
    [finding] = check(results, rate="d√T ln(T/d)")
    assert finding.exponent == pytest.approx(finding.slope)
    assert (finding.verdict, finding.scope) == ("matches", "the needle family only")


def test_a_logarithm_with_a_constant_term():
    """The first regrets are UCB1's at a gap of 0.4. Only a claim that asks has a constant."""
    plain = check(through(20.5, 29.5, 39.0, 49.6), x="log(horizon)", exponent=1)
    assert plain[0].verdict == "grows faster"
    claim = {"rate": "a + b·ln T"}
    assert check(through(20.5, 29.5, 39.0, 49.6), **claim)[0].verdict == "matches"
    assert check(through(20, 40, 80, 160), **claim)[0].verdict == "grows faster"
    assert check(through(520, 540, 580, 660), **claim)[0].verdict == "grows faster"
    assert check(through(20, 28, 30, 30.5), **claim)[0].verdict == "grows slower"


@pytest.mark.parametrize(
    ("local", "about", "at_most"),
    [
        ((0.67, 0.35), "grows slower", "holds"),
        ((0.35, 0.67), "grows faster", "grows faster"),
        ((0.66, 0.46), "matches", "holds"),
    ],
)
def test_a_bent_curve_is_named(local, about, at_most):
    results = through(*10 * 4 ** np.cumsum([0, *local]))
    for direction, expected in ("about", about), ("at most", at_most):
        [finding] = check(results, x="horizon", exponent=0.5, direction=direction)
        assert finding.verdict == expected
        assert finding.warnings == (
            "the curve bends: its slope in horizon T goes from {} to {}".format(*local),
        )


def test_a_straight_curve_beside_a_bent_rate_gives_the_slopes_of_both():
    results = through(10, 20, 40)
    knee = results["horizon"].values[1]
    [finding] = check(results, rate=f"(T^0.5 + T^2/{knee**1.5})", direction="at most")
    # At T = knee × (¼, 1, 4), the rate is √knee × (9/16, 2, 18).
    before, after = np.log([2 / (9 / 16), 18 / 2]) / np.log(4)
    assert finding.warnings[0].endswith(
        f"from 0.50 to 0.50, where the rate's goes from {before:.2f} to {after:.2f}"
    )


def test_noise_is_seldom_taken_for_a_bend():
    rng = np.random.default_rng(0)
    exact = following(lambda p: p["horizon"] ** 0.5)
    noisy = (exact.assign(regret=exact.regret * rng.gamma(1, 1, (4, 16, 1))) for _ in range(60))
    warnings = [" ".join(check(each, x="horizon", exponent=0.5)[0].warnings) for each in noisy]
    assert sum("bends" in text for text in warnings) <= 8  # 5%, and three standard errors.


def test_a_quantile_sees_the_tail_that_the_median_hides():
    def regret(point, seeds):
        return np.where(np.arange(seeds) % 4, point["horizon"] ** 0.5, point["horizon"])

    results = synthetic(regret, HORIZONS, seeds=128, bound=lambda p: p["horizon"])
    slopes = [check(results, rate="√T", quantile=level)[0].slope for level in (0.5, 0.9)]
    assert slopes == pytest.approx([0.5, 1])
    assert "1.3 seeds lie beyond" in check(results, rate="T", quantile=0.99)[0].warnings[0]
    values = np.random.default_rng(0).random((3, 50))
    values[0, :7] = np.nan
    expected = np.nanquantile(values, 0.9, axis=1, method="inverted_cdf")
    np.testing.assert_array_equal(resampled(values, 0.9)[0], expected)


@pytest.mark.parametrize(
    "claim", [{"x": "horizon", "exponent": 0.5}, {"x": "bound", "exponent": 1}]
)
def test_a_violated_bound_is_no_match(claim):
    def results(factor):
        return following(
            lambda p: p["horizon"] ** 0.5, bound=lambda p: factor * p["horizon"] ** 0.5
        )

    [finding] = check(results(0.7), **claim)
    assert (finding.verdict, finding.bound_violated) == ("violates its bound", True)
    assert "the bound is violated" in finding.warnings[0]
    assert bound_ratios(results(0.7))["bound_violated"].all()
    assert check(results(0.999), **claim)[0].verdict == "matches"  # Within noise.


def test_any_sweep_says_so_first_even_for_an_early_round(tmp_path):
    results = following(lambda p: 10, {}, learners="ab", bound=lambda p: 20)
    results["bound"][1, 2] = 0.5
    outputs = write_outputs(results, [], tmp_path)
    answer = outputs.sentences[0]
    assert answer.startswith("b: the bound is violated") and "after round 16" in answer
    assert outputs.is_refuted
    assert answer in (tmp_path / "report.html").read_text("utf-8").partition("<figure")[0]
    assert pd.read_csv(tmp_path / "ratios.csv")["bound_violated"].tolist() == [False, True]


def test_bounds_that_are_met_exactly_are_seldom_flagged():
    regret = np.random.default_rng(0).normal(50, 10, (2000, 20, 16, 4))
    alarms = np.mean([violated(each, np.full((20, 4), 50.0)).any() for each in regret])
    assert 0 < alarms <= FALSE_ALARMS + 3 * np.sqrt(FALSE_ALARMS / 2000)


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({}, "needs x and exponent, or a rate"),
        ({"rate": "√T", "exponent": 0.5}, "not both"),
        ({"rate": "√(KT"}, "to its end"),
        ({"rate": "__import__('os')"}, "at '_'"),
        ({"rate": "(" * 500}, "at most 200 characters"),
        ({"rate": "√(dT)"}, "gives env.dimension no number"),
        ({"rate": "√K"}, "no size in the rate moves"),
        ({"rate": "T − 2000"}, "must be positive"),
        ({"rate": "a + ln T", "where": {"horizon": [1024, 4096]}}, "three values"),
        ({"rate": "√T", "direction": "at_most"}, "Did you mean 'at most'"),
        ({"rate": "√T", "quantile": 95}, "between 0 and 1"),
    ],
)
def test_bad_theorems_are_refused(claim, message):
    with pytest.raises(InputError, match=message):
        check(through(1, 2, 3, 4), **claim)


def test_a_steep_slope_is_not_settled_only_under_a_bound_of_the_claimed_rate():
    def verdict(bound):
        results = synthetic(
            lambda p, n: p["horizon"] ** 0.7 / 4, {"horizon": [256, 1024, 4096]}, bound=bound
        )
        return check(results, rate="√T", direction="at most")[0].verdict

    assert verdict(lambda p: 9 * p["horizon"] ** 0.5) == "not settled"
    assert verdict(lambda p: p["horizon"] ** 0.5) == "grows faster"  # It is violated.
    assert verdict(lambda p: 9 * p["horizon"] ** 0.7) == verdict(None) == "grows faster"


def test_a_rate_checks_growth_and_a_bound_checks_the_level():
    results = synthetic(lambda p, n: 3 * p["horizon"] ** 0.5, {"horizon": [256, 1024, 4096]})
    [growth] = check(results, rate="0.001 √T", direction="at most")
    assert (growth.verdict, growth.checked) == ("holds", "growth")
    assert growth.ratio_to_formula == pytest.approx(3000)
    assert (
        "Only growth was checked" in (said := " ".join(verdicts([growth]))) and "3000 times" in said
    )
    [false], [true] = (check(results, bound=bound) for bound in ("2.9 √T", "3.1 √T"))
    assert (false.verdict, false.refuted, false.checked) == ("violates its bound", True, "level")
    assert (true.verdict, true.refuted) == ("holds", False)
    assert check(results, bound="100")[0].refuted and not check(results, bound="200")[0].refuted
    assert check(results, bound="3.1 √T", direction="at least")[0].refuted


def test_a_bound_from_below_gives_its_least_ratio_and_is_drawn():
    results = synthetic(lambda p, n: p["horizon"] ** 0.25, {"horizon": [16, 256, 4096]})
    [finding] = check(results, bound="√T/4", direction="at least")
    assert finding.refuted and "falls to 0.5 times" in " ".join(verdicts([finding]))
    assert finding.curve["bound"].tolist() == pytest.approx([1, 4, 16])


@pytest.mark.parametrize("claim", [{"bound": "4 √T"}, {"rate": "√T", "direction": "at most"}])
@pytest.mark.parametrize(("seeds", "verdict"), [(58, "inconclusive"), (59, "holds")])
def test_a_quantile_cannot_pass_on_seeds_that_may_not_reach_it(claim, seeds, verdict):
    results = synthetic(lambda p, n: p["horizon"] ** 0.5, {"horizon": [16, 256]}, seeds=seeds)
    assert check(results, quantile=0.95, **claim)[0].verdict == verdict


@pytest.mark.parametrize(
    ("regret", "verdict"),
    [
        (lambda t: 2 * t**0.5 + 0.01 * t, "matches"),
        (lambda t: max(t**0.5, t / 16), "inconclusive"),  # Under the sum, and steeper than its fit.
        (lambda t: t**1.3, "grows faster"),
        (lambda t: t**0.2, "grows slower"),
    ],
)
def test_the_factors_in_a_sum_do_not_decide_its_verdict(regret, verdict):
    over = {"horizon": [4**power for power in range(2, 7)]}
    results = synthetic(lambda p, n: regret(p["horizon"]), over)
    for rate in "√T + T", "√T + 0.001 T":
        assert check(results, rate=rate)[0].verdict == verdict


def test_terms_that_do_not_fit_get_wide_ranges():
    results = synthetic(lambda p, n: p["horizon"] ** 0.9, {"horizon": [256, 4096, 65536]})
    _, term = check(results, rate="√T + T^0.6")[0].coefficients
    assert (term.low, term.high) == pytest.approx((256**0.3, 65536**0.3))


def test_each_term_of_a_sum_gets_its_coefficient():
    over = {"horizon": [256, 1024, 4096], "env.epsilon": [0.01, 0.04, 0.16]}
    results = synthetic(
        lambda p, n: 2 * p["horizon"] ** 0.5 + p["env.epsilon"] * p["horizon"] / 2, over
    )
    terms = check(results, rate="√(T + 0) + εT")[0].coefficients
    assert {each.term: each.value for each in terms} == pytest.approx({"√(T + 0)": 2, "εT": 0.5})


def test_searches_that_differ_widen_the_interval():
    results = synthetic(lambda p, n: p["horizon"] ** 0.5, {"horizon": [256, 1024, 4096]})

    def width(*shortfalls):
        marked = results.assign_coords(
            shortfalls=("point", [str([0, x, 0, x]) for x in shortfalls])
        )
        [finding] = check(marked, rate="√T")
        return finding.slope_high - finding.slope_low

    assert width(-0.3, -0.3, -0.3) < 1e-6 and width(0, 0, -0.3) > 0.2
