"""Agreement with R's riskRegression, and with an independent jackknife."""

import numpy as np
import pandas as pd
import pytest

from tests.estimators.accuracy.cases import DATA, score_case

KEYS = ["metric", "model", "landmark", "horizon"]


def beside(scores, case, file):
    expected = pd.read_csv(DATA / case / file)
    both = expected.merge(scores, on=KEYS, suffixes=("_expected", ""), validate="1:1")
    assert len(both) == len(expected)
    return both


@pytest.mark.parametrize("case", ["tiny", "ties", "pbc", "competing"])
def test_kaplan_meier_weights_match(case):
    scores = score_case(case).scores

    r = beside(scores, case, "expected.csv")
    assert len(r) == len(scores)
    np.testing.assert_allclose(r["estimate"], r["estimate_expected"], rtol=0, atol=1e-10)
    np.testing.assert_array_equal(r["n_at_risk"], r["n_at_risk_expected"])
    jackknife = beside(scores, case, "jackknife.csv")
    np.testing.assert_allclose(jackknife["se"], jackknife["se_expected"], rtol=1e-9, atol=1e-12)


def test_cox_weights_match():
    scores = score_case("cox-censoring").scores

    r = pd.concat(
        [
            beside(scores, "cox-censoring", "expected.csv").query("metric in ['pe', 'auc']"),
            beside(scores, "cox-censoring", "expected-weighted-null.csv"),
        ]
    )
    assert len(r) == len(scores)
    np.testing.assert_allclose(r["estimate"], r["estimate_expected"], rtol=0, atol=1e-7)
    np.testing.assert_allclose(r["se"], r["se_expected"], rtol=1e-6)


@pytest.mark.parametrize("case", ["ties", "pbc", "competing", "cox-censoring"])
@pytest.mark.parametrize(("draws", "tolerance"), [(4000, 0.12), (100_000, 0.025)])
def test_critical_values_match(case, draws, tolerance):
    result = score_case(case, interval="wald", draws=draws)

    for band in pd.read_csv(DATA / case / "bands.csv").itertuples():
        critical = result.critical_value(band.metric, band.model)
        assert critical == pytest.approx(band.critical_value, abs=tolerance)


def test_weights_match():
    result = score_case("tiny")
    expected = pd.read_csv(DATA / "tiny" / "weights.csv")

    for window, (_, weights) in zip(
        result.estimates.windows, expected.groupby("landmark"), strict=True
    ):
        ids = result.estimates.cohort.order[window.subjects.first :] + 1
        np.testing.assert_allclose(window.weights.values, weights.set_index("id")["weight"][ids])
