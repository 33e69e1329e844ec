"""Summaries of the curves, and the tables behind the figures."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import estimators
from estimators import dynamic_accuracy
from estimators.accuracy.calibration import population_calibration
from estimators.accuracy.metrics import CALIBRATION
from tests.estimators.accuracy.cases import rows, score_case, simulate


def standard_error(influence):
    return np.sqrt(influence.var(ddof=1) / influence.size)


def test_the_mean_over_landmarks_allows_for_their_correlation():
    result = score_case("pbc")

    mean = rows(result.averages(), "mean_auc", "full - baseline").iloc[0]

    assert mean["estimate"] == pytest.approx(
        rows(result, "auc", "full - baseline")["estimate"].mean()
    )
    influence = result.influence("auc", "full - baseline").mean(axis=1)
    assert mean["se"] == pytest.approx(standard_error(influence))


def test_several_horizons_are_scored_as_each_alone_and_integrate_by_trapezoids():
    horizons = [3, 1, 1.5]
    each = [simulate(300, 1, horizon=t)[0] for t in horizons]
    risks = {m: np.stack([d["predictions"][m] for d in each], axis=2) for m in ("noisy", "true")}
    alone = {t: dynamic_accuracy(**data) for t, data in zip(horizons, each, strict=True)}

    result = dynamic_accuracy(**each[0] | {"predictions": risks, "horizon": horizons})

    for t in horizons:
        part = result.scores[result.scores["horizon"] == t].reset_index(drop=True)
        pd.testing.assert_frame_equal(part, alone[t].scores)
    shares = {1: 0.75 / 3, 1.5: 1 / 3, 3: 0.75 / 3}
    for metric, model in [("pe0", "marginal"), ("pe", "true"), ("pe", "true - noisy")]:
        ibs = rows(result.integrated(), "ibs", model)
        estimate = sum(w * rows(alone[t], metric, model)["estimate"] for t, w in shares.items())
        influence = sum(w * alone[t].influence(metric, model) for t, w in shares.items())
        np.testing.assert_allclose(ibs["estimate"], estimate)
        assert ibs["se"][0] == pytest.approx(standard_error(influence[:, 0]))


def test_family_limits_use_the_maximum_over_all_pairs_and_landmarks():
    result = score_case("pbc", interval="wald", draws=20_000)
    family = result.comparisons().query("metric == 'auc' and se > 0")

    influence = np.hstack([result.influence("auc", pair) for pair in family["model"].unique()])
    influence = influence[:, influence.any(axis=0)]
    sums = np.random.default_rng(0).normal(size=(20_000, 312)) @ influence
    critical = np.quantile(np.abs(sums / np.linalg.norm(influence, axis=0)).max(axis=1), 0.95)

    widths = (family["family_upper"] - family["estimate"]) / family["se"]
    np.testing.assert_allclose(widths, critical, atol=0.04)
    assert ((family["family_p_value"] <= 0.05) == (family["family_lower"] > 0)).all()


def test_the_area_under_the_roc_curve_is_the_auc():
    result = score_case("ties")

    curves = estimators.roc_curves(result)

    for (model, landmark), curve in curves.groupby(["model", "landmark"]):
        area = np.trapezoid(curve["sensitivity"], 1 - curve["specificity"])
        expected = rows(result, "auc", model).set_index("landmark")["estimate"][landmark]
        assert area == pytest.approx(expected)


def test_decision_curves_hold_the_net_benefit_of_each_model_and_of_treating_all():
    result = score_case("competing", metrics=["event_risk"], thresholds=[0.05])

    curves = estimators.decision_curves(result, [0.05]).set_index("model")

    expected = rows(result, "net_benefit_0.05", "labs")
    np.testing.assert_allclose(curves.loc["labs", "net_benefit"], expected["estimate"])
    np.testing.assert_allclose(curves.loc["labs", "se"], expected["se"], rtol=1e-3)
    risk = rows(result, "event_risk", "marginal")["estimate"]
    np.testing.assert_allclose(curves.loc["treat all", "net_benefit"], risk - (1 - risk) / 19)


def test_risk_groups_are_compared_with_their_own_kaplan_meier_and_greenwood():
    data, _ = simulate(200, 1, landmarks=[0], step=0.5)
    risk = data["predictions"]["true"][:, 0]
    high = risk > np.median(risk)
    time, event = data["time"][high], data["event"][high]
    deaths = np.array([(event[time == u] == 1).sum() for u in np.arange(1, 7) / 2])
    at_risk = np.array([(time >= u).sum() for u in np.arange(1, 7) / 2])
    survival = np.prod(1 - deaths / at_risk)

    groups = estimators.calibration_groups(dynamic_accuracy(**data), groups=2)

    row = groups.query("model == 'true'").iloc[1]
    assert (row["predicted"], row["observed"]) == pytest.approx((risk[high].mean(), 1 - survival))
    assert row["se"] == pytest.approx(
        survival * np.sum(deaths / at_risk / (at_risk - deaths)) ** 0.5
    )


def test_calibration_recovers_a_known_distortion_under_dependent_censoring():
    data, x = simulate(20_000, 3, landmarks=[0], dropout=0.6)
    true = data["predictions"]["true"][:, 0]
    risk = expit(0.4 + 1.5 * logit(true))
    data["predictions"] = {"bold": risk}

    result = dynamic_accuracy(
        **data, metrics=CALIBRATION, censoring=estimators.CoxCensoring({"x": x})
    )

    truth = population_calibration(true, risk, np.ones_like(true))
    assert truth["calibration_slope"] == pytest.approx(1 / 1.5, abs=1e-3)
    assert truth["ici"] == pytest.approx(np.abs(true - risk).mean(), abs=1e-3)
    for row in result.scores.itertuples():
        assert abs(row.estimate - truth[row.metric]) < np.nan_to_num(3 * row.se, nan=0.015)
    curve = estimators.calibration_curves(result)
    expected = expit((logit(curve["predicted"]) - 0.4) / 1.5)
    assert ((curve["observed"] - expected).abs() < curve["upper"] - curve["lower"]).all()
    groups = estimators.calibration_groups(result, groups=5)
    expected = np.sort(true).reshape(5, -1).mean(axis=1)
    assert ((groups["observed"] - expected).abs() < 3.5 * groups["se"]).all()


def test_a_subgroup_is_scored_as_if_it_were_alone():
    data, x = simulate(400, 1, dropout=0.5)
    centre = np.where(np.arange(400) % 3, "Lyon", "Nantes")
    here = centre == "Nantes"
    part = data | {"time": data["time"][here], "event": data["event"][here]}
    part["predictions"] = {model: risk[here] for model, risk in data["predictions"].items()}

    result = dynamic_accuracy(**data, censoring=estimators.CoxCensoring({"x": x}))
    scores = estimators.subgroup_accuracy(result, centre).set_index("group")

    alone = dynamic_accuracy(**part, censoring=estimators.CoxCensoring({"x": x[here]}))
    pd.testing.assert_frame_equal(scores.loc["Nantes"].reset_index(drop=True), alone.scores)


def test_results_print_and_keep_names_as_text():
    data, _ = simulate(100, 1)
    data["predictions"] = {"<b>": data["predictions"]["true"]}

    result = dynamic_accuracy(**data, censoring=estimators.CoxCensoring({"<i>": np.ones(100)}))

    assert "100 subjects" in repr(result)
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<i>" not in result._repr_html_()
