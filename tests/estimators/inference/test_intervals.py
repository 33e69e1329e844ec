"""Intervals, bands and tests against their formulas."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from estimators import dynamic_accuracy
from estimators.accuracy.metrics import METRICS
from estimators.inference.maxima import multiplier_maxima, normal_maxima
from tests.estimators.accuracy.cases import rows, score_case, simulate


def t_quantile(result, metric, model, normal_quantile):
    """At the first landmark, where everyone is at risk."""
    squares = result.influence(metric, model)[:, 0] ** 2
    freedom = 2 * squares.sum() ** 2 / ((squares - squares.mean()) ** 2).sum()
    return stats.t.ppf(stats.norm.cdf(normal_quantile), min(freedom, squares.size - 1))


def test_wald_limits_and_tests_are_the_published_ones():
    result = score_case("pbc", interval="wald", level=0.9)

    curve = rows(result, "r2", "full - baseline")

    estimate, se = curve["estimate"], curve["se"]
    np.testing.assert_allclose(curve["lower"], estimate - stats.norm.ppf(0.95) * se)
    critical = result.critical_value("r2", "full - baseline")
    np.testing.assert_allclose(curve["band_upper"], estimate + critical * se)
    np.testing.assert_allclose(curve["p_value"], 2 * stats.norm.sf(estimate.abs() / se))


@pytest.mark.parametrize(
    ("metric", "model", "link", "inverse"),
    [
        ("pe", "full", np.log, np.exp),
        ("r2", "full", lambda r2: -np.log(1 - r2), lambda value: 1 - np.exp(-value)),
        ("auc", "full", logit, expit),
        ("pe", "full - baseline", np.positive, np.positive),
    ],
)
def test_adjusted_limits_are_t_limits_on_an_unbounded_scale(metric, model, link, inverse):
    result = score_case("pbc")
    row = rows(result, metric, model).iloc[0]
    slope = (link(row["estimate"] + 1e-6) - link(row["estimate"] - 1e-6)) / 2e-6

    for prefix, q in [("", stats.norm.ppf(0.975)), ("band_", result.critical_value(metric, model))]:
        step = t_quantile(result, metric, model, q) * row["se"] * slope
        expected = inverse(link(row["estimate"]) + np.array([-step, step]))
        assert [row[f"{prefix}lower"], row[f"{prefix}upper"]] == pytest.approx(expected)


def test_pe0_keeps_a_proper_interval_where_the_event_risk_is_one_half():
    time, risk = np.arange(1, 41), np.linspace(0.9, 0.1, 40)

    result = dynamic_accuracy(time, np.ones(40), {"m": risk}, landmarks=[0], horizon=20)

    row = rows(result, "pe0", "marginal").iloc[0]
    edge = expit(stats.t.ppf(0.975, 39) * 4 * np.sqrt(0.25 / 39))
    assert (row["se"], row["lower"], row["upper"]) == pytest.approx((0, edge * (1 - edge), 0.25))


@pytest.mark.parametrize("interval", ["wald", "adjusted"])
@pytest.mark.parametrize("level", [0.3, 0.8, 0.95, 0.99])
def test_a_test_rejects_exactly_when_its_interval_or_band_leaves_out_the_null(interval, level):
    scores = score_case("pbc", interval=interval, level=level, metrics=METRICS).scores
    tested = scores.dropna(subset="p_value")
    null = tested["metric"].isin(["oe", "calibration_slope"]) * 1.0

    outside = (tested["lower"] > null) | (tested["upper"] < null)
    assert (outside == (tested["p_value"] <= 1 - level)).all()
    outside = (tested["band_lower"] > null) | (tested["band_upper"] < null)
    anywhere = outside.groupby([tested["metric"], tested["model"]]).transform("any")
    assert (anywhere == (tested["curve_p_value"] <= 1 - level)).all()


def test_the_shortcut_and_the_literal_multiplier_algorithm_have_the_same_law():
    curves = score_case("pbc").estimates.curves
    rng = np.random.default_rng(0)

    shortcut = normal_maxima(curves, 10_000, rng)
    literal = multiplier_maxima(curves, "normal", 10_000, rng)

    assert stats.ks_2samp(shortcut, literal, axis=1, method="asymp").pvalue.min() > 1e-3
    gaps = np.quantile(shortcut, 0.95, axis=1) - np.quantile(literal, 0.95, axis=1)
    assert np.abs(gaps).max() < 0.08


@pytest.mark.parametrize("multiplier", ["poisson", "rademacher"])
def test_other_multipliers_give_nearly_the_normal_band_in_a_large_sample(multiplier):
    result = score_case("competing", multiplier=multiplier)

    assert result.critical_value("auc", "age") == pytest.approx(2.425, abs=0.1)


def test_the_seed_alone_decides_the_band():
    first, again, other = (score_case("ties", rng=seed) for seed in (5, 5, 6))
    again.comparisons()

    assert first.scores.equals(again.scores)
    assert first.critical_value("pe", "fine") != other.critical_value("pe", "fine")


def test_the_auc_against_a_constant_inherits_the_models_own_limits():
    data, _ = simulate(200, 1)
    true = data["predictions"]["true"]
    data["predictions"] = {"flat": np.full_like(true, 0.3), "true": true}

    result = dynamic_accuracy(**data)

    limits = ["lower", "upper", "band_lower", "band_upper"]
    own = rows(result, "auc", "true")[limits]
    np.testing.assert_allclose(rows(result, "auc", "true - flat")[limits], own - 0.5)


def test_a_constant_that_hits_the_observed_risk_does_not_get_an_r2_interval_of_no_width():
    time = np.arange(1, 101)

    result = dynamic_accuracy(
        time,
        np.ones(100),
        {"flat": np.full(100, 0.2)},
        landmarks=[0],
        horizon=20,
        metrics=["event_risk", "r2"],
    )

    risk, r2 = result.scores.to_dict("records")
    worst = max((f - 0.2) ** 2 / (f * (1 - f)) for f in (risk["lower"], risk["upper"]))
    assert (r2["se"], r2["lower"], r2["upper"]) == pytest.approx((0, -worst, 0))
