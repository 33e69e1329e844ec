"""Each estimate equals its definition, and its influence function a numerical derivative."""

import numpy as np
import pytest

from estimators import (
    CoxCensoring,
    DoublyRobust,
    GivenWeights,
    KaplanMeierCensoring,
    dynamic_accuracy,
)
from estimators.accuracy.metrics import METRICS
from tests.estimators.accuracy import definitions
from tests.estimators.accuracy.cases import rows, simulate


@pytest.mark.parametrize("step", [None, 0.5], ids=["untied", "tied"])
@pytest.mark.parametrize("method", ["km", "strata", "given", "cox", "doubly_robust"])
def test_estimates_and_influences_follow_their_definitions(method, step):
    data, x = simulate(61, 4, landmarks=[0], competing=0.06, step=step, dropout=0.5)
    time, event, end = data["time"], data["event"], data["horizon"]
    risk, case = data["predictions"]["noisy"][:, 0], (event == 1) & (time <= end)
    rng = np.random.default_rng(0)
    z, given = x + rng.normal(size=x.size), 1 + rng.random(x.size)
    strata = (z > 0) & (method == "strata")
    censoring = {
        "km": KaplanMeierCensoring(),
        "strata": KaplanMeierCensoring(strata),
        "given": GivenWeights(given),
        "cox": CoxCensoring({"x": x}),
        "doubly_robust": DoublyRobust({"x": x}, {"z": z}),
    }[method]

    def define(case_weight):
        pseudo = None
        if method in ("km", "strata"):
            weight = definitions.product_limit(time, event, end, case_weight, strata)
        elif method == "given":
            weight = given * ((event > 0) | (time > end))
        else:
            weight = definitions.cox_weight_process(time, event, x, case_weight)(end)
        if method == "doubly_robust":
            pseudo = definitions.pseudo_outcome(time, event, end, x, z, case_weight)
        return definitions.metrics(case, risk, weight, case_weight, pseudo)

    result = dynamic_accuracy(**data, censoring=censoring, metrics=METRICS, thresholds=[0.3])

    # A random direction involves every subject's derivative at once.
    directions = rng.normal(size=(3, x.size))
    moved = [(define(1 + 1e-5 * d), define(1 - 1e-5 * d)) for d in directions]
    for metric, value in define(np.ones(x.size)).items():
        model = "marginal" if metric in ("pe0", "event_risk") else "noisy"
        row = rows(result, metric, model).iloc[0]
        assert row["estimate"] == pytest.approx(value, abs=1e-7), metric
        if metric in METRICS and not METRICS[metric].has_se:
            assert np.isnan(row["se"])
            continue
        numerical = [(up[metric] - down[metric]) / 2e-5 for up, down in moved]
        analytic = directions @ result.influence(metric, model)[:, 0] / x.size
        np.testing.assert_allclose(analytic, numerical, atol=1e-6, err_msg=metric)


def test_a_later_landmark_is_the_same_analysis_of_those_still_at_risk():
    data, x = simulate(300, 1, dropout=0.5)
    marker = x[:, None] + np.random.default_rng(0).normal(size=(300, 3))
    left = data["time"] > 2
    marker[~left, 2] = np.nan

    whole = dynamic_accuracy(**data, censoring=DoublyRobust({"marker": marker}, {"x": x}))
    alone = dynamic_accuracy(
        data["time"][left] - 2,
        data["event"][left],
        {"true": data["predictions"]["true"][left, 2]},
        landmarks=[0],
        horizon=3,
        censoring=DoublyRobust({"marker": marker[left, 2]}, {"x": x[left]}),
    )

    influence = whole.influence("r2", "true")[:, 2]
    assert not influence[~left].any()
    np.testing.assert_allclose(
        influence[left] * left.mean(), alone.influence("r2", "true")[:, 0], atol=1e-8
    )


def test_augmentation_mends_a_wrong_censoring_model_and_weights_a_wrong_outcome_model():
    data, x = simulate(40_000, 2, landmarks=[0], competing=0.05, dropout=0.9)
    truth = data["predictions"]["true"].mean()

    def errors_away(censoring):
        scores = dynamic_accuracy(**data, censoring=censoring, metrics=["event_risk"]).scores
        return abs(scores["estimate"][0] - truth) / scores["se"][0]

    assert errors_away(CoxCensoring({"x": x})) < 3
    assert errors_away(DoublyRobust({"x": x}, {})) < 3
    assert errors_away(DoublyRobust({}, {"x": x})) < 3
    assert errors_away(DoublyRobust({}, {})) > 5
    assert errors_away(KaplanMeierCensoring()) > 5
