"""Inputs that trouble scoring software."""

import numpy as np
import pandas as pd
import pytest

from estimators import (
    CoxCensoring,
    GivenWeights,
    InputError,
    KaplanMeierCensoring,
    dynamic_accuracy,
)
from estimators.accuracy.metrics import METRICS
from tests.estimators.accuracy.cases import rows, simulate

TIME = np.array([1.0, 2, 2, 3, 3, 4, 5, 6])
EVENT = np.array([1, 1, 0, 1, 0, 1, 0, 0])
RISK = np.array([0.8, 0.6, 0.5, 0.4, 0.3, 0.6, 0.2, 0.1])
LIMITS = ["lower", "upper", "band_lower", "band_upper"]


def score(time=TIME, event=EVENT, risk=RISK, landmarks=(0,), horizon=3, **options):
    risks = {"m": np.tile(np.array(risk)[:, None], len(landmarks))}
    return dynamic_accuracy(time, event, risks, landmarks=landmarks, horizon=horizon, **options)


def test_the_example_on_paper():
    # G falls to 5/6 at time 2 (7 at risk, 1 event first) and to 5/8 at time 3.
    result = score()

    weights = result.estimates.windows[0].weights.values
    np.testing.assert_allclose(weights, [1, 1, 0, 6 / 5, 0, 8 / 5, 8 / 5, 8 / 5])
    np.testing.assert_allclose(result.scores["estimate"], [0.24, 0.161, 79 / 240, 79 / 96])
    window = result.windows.iloc[0]
    assert (window["n_at_risk"], window["n_events"], window["n_censored"]) == (8, 3, 2)
    assert window["min_censoring_survival"] == pytest.approx(5 / 8)
    assert window["max_weight"] == pytest.approx(8 / 5)


def test_a_window_that_reaches_the_end_of_follow_up_is_missing_and_others_are_given():
    pe = rows(score(landmarks=[0, 3 - 1e-9, 3, 4, 6]), "pe", "m")

    assert pe["estimate"].notna().tolist() == [True, True, False, False, False]
    assert pe.loc[:1, LIMITS].notna().all(axis=None)
    assert "censored at time 6" in pe["note"][2]
    assert "nobody is at risk" in pe["note"][4]


@pytest.mark.parametrize(
    ("event", "horizon", "reason"), [(EVENT, 0.5, "no case"), (np.ones(8), 7, "no control")]
)
def test_without_cases_or_controls_pe_is_given_and_the_rest_has_a_reason(event, horizon, reason):
    result = score(event=event, horizon=horizon, metrics=METRICS)

    expected = np.mean(((horizon >= TIME) - RISK) ** 2)
    assert rows(result, "pe", "m")["estimate"][0] == pytest.approx(expected)
    for metric in ("r2", "auc", "calibration_slope", "ici"):
        row = rows(result, metric, "m").iloc[0]
        assert np.isnan(row["estimate"])
        assert reason in row["note"]


@pytest.mark.parametrize(("landmark", "horizon", "end"), [(0.1, 0.7, 0.8), (7 / 12, 1, 19 / 12)])
def test_an_event_at_the_windows_end_counts_despite_rounding(landmark, horizon, end):
    time = [end, end + 1e-12, 5, 6]

    result = score(time, [1, 1, 0, 0], RISK[:4], [landmark], horizon)

    assert result.scores["n_events"][0] == 1


def test_what_happens_after_the_window_does_not_matter():
    data, _ = simulate(200, 1, landmarks=[0])
    moved = data["time"].copy()
    moved[np.where(moved > 3, moved, np.inf).argmin()] = 1000

    before = dynamic_accuracy(**data).scores
    after = dynamic_accuracy(**data | {"time": moved}).scores

    pd.testing.assert_frame_equal(before, after, rtol=1e-10)


def test_without_censoring_the_scores_are_the_plain_binary_ones():
    result, case = score(event=np.ones(8)), TIME <= 3

    errors = (case - RISK) ** 2
    pe = rows(result, "pe", "m").iloc[0]
    assert (pe["estimate"], pe["se"]) == pytest.approx((errors.mean(), errors.std(ddof=1) / 8**0.5))
    assert rows(result, "auc", "m")["estimate"][0] == pytest.approx(11.5 / 15)


@pytest.mark.parametrize("interval", ["wald", "adjusted"])
def test_a_copy_differs_by_exactly_zero_and_a_constant_has_auc_one_half(interval):
    data, _ = simulate(200, 1)
    true = data["predictions"]["true"]
    data["predictions"] = {"a": true, "copy": true.copy(), "flat": np.full_like(true, 0.3)}

    result = dynamic_accuracy(**data, interval=interval)

    for metric in ("pe", "r2", "auc"):
        assert (rows(result, metric, "copy - a")[["estimate", "se", *LIMITS]] == 0).all(axis=None)
    np.testing.assert_allclose(rows(result, "auc", "flat")[["estimate", *LIMITS]], 0.5)
    assert result.scores[LIMITS].notna().all(axis=None)


def test_a_landmark_where_models_agree_stays_out_of_the_maximum_and_the_tests():
    data, _ = simulate(300, 1, landmarks=[0, 1])
    data["predictions"]["noisy"][:, 0] = data["predictions"]["true"][:, 0]

    same, other = rows(dynamic_accuracy(**data), "r2", "true - noisy").to_dict("records")

    assert [same[name] for name in ["estimate", *LIMITS]] == [0] * 5
    assert np.isnan(same["p_value"])
    assert other["band_upper"] == pytest.approx(other["upper"])
    assert other["curve_p_value"] == pytest.approx(other["p_value"])


@pytest.mark.parametrize("interval", ["wald", "adjusted"])
def test_perfect_predictions_have_estimates_but_no_limits(interval):
    scores = score(risk=1.0 * (TIME <= 3), interval=interval).scores[1:]

    np.testing.assert_allclose(scores["estimate"], [0, 1, 1])
    assert scores[LIMITS].isna().all(axis=None)
    assert scores["note"].str.contains("no interval").all()


def test_survival_probabilities_get_a_warning_and_are_not_flipped():
    with pytest.warns(UserWarning, match="'m' look reversed"):
        result = score(risk=1 - RISK)

    assert rows(result, "auc", "m")["estimate"][0] == pytest.approx(17 / 96)


def test_all_problems_are_named_at_once():
    time, risk = TIME.copy(), RISK.copy()
    time[0], risk[[2, 3, 5]] = -1, [37, -0.2, np.nan]

    with pytest.raises(InputError) as error:
        score(time, risk=risk)

    for part in ("negative in row 1", "m@0 is outside 0 to 1", "rows 3, 4", "missing", "row 6"):
        assert part in str(error.value)


def test_further_event_codes_need_a_cause():
    with pytest.raises(InputError, match=r"competing risks.*cause=1.*R's coding"):
        score(event=EVENT + 1)


def test_any_code_can_be_the_cause():
    data, _ = simulate(200, 1, competing=0.1)
    swapped = data | {"event": np.array([0, 5, 1])[data["event"]], "cause": 5}

    pd.testing.assert_frame_equal(
        dynamic_accuracy(**data).scores, dynamic_accuracy(**swapped).scores
    )


def test_the_order_of_rows_and_of_landmarks_does_not_matter():
    data, x = simulate(200, 1, step=0.5)
    order = np.random.default_rng(0).permutation(200)
    shuffled = data | {"time": data["time"][order], "event": data["event"][order]}
    shuffled["predictions"] = {m: risk[order] for m, risk in data["predictions"].items()}
    backwards = data | {"landmarks": data["landmarks"][::-1]}
    backwards["predictions"] = {m: risk[:, ::-1] for m, risk in data["predictions"].items()}

    result = dynamic_accuracy(**data, censoring=CoxCensoring({"x": x}))
    again = dynamic_accuracy(**shuffled, censoring=CoxCensoring({"x": x[order]}))
    turned = dynamic_accuracy(**backwards, censoring=CoxCensoring({"x": x}))

    pd.testing.assert_frame_equal(result.scores, again.scores, rtol=1e-9)
    np.testing.assert_allclose(
        result.influence("auc", "true")[order], again.influence("auc", "true"), atol=1e-10
    )
    np.testing.assert_allclose(
        rows(turned, "r2", "true")["se"][::-1], rows(result, "r2", "true")["se"]
    )


def test_too_many_censoring_covariates_name_the_censoring_model():
    rng = np.random.default_rng(0)
    event = np.arange(60) % 9 > 0  # seven censored
    covariates = pd.DataFrame(rng.normal(size=(60, 25)))

    with pytest.raises(InputError, match="censoring model has 25 coefficients but only 7"):
        score(np.arange(1, 61) / 10, event, rng.random(60), censoring=CoxCensoring(covariates))


def test_a_text_covariate_is_a_factor():
    data, x = simulate(300, 1, dropout=0.5)
    centre = np.array(["north", "east", "south"])[np.digitize(x, [-0.5, 0.5])]
    dummies = {"north": centre == "north", "east": centre == "east"}

    pd.testing.assert_frame_equal(
        dynamic_accuracy(**data, censoring=CoxCensoring({"centre": centre})).scores,
        dynamic_accuracy(**data, censoring=CoxCensoring(dummies)).scores,
    )


def test_numbers_stored_as_objects_are_not_a_factor():
    data, x = simulate(100, 1, dropout=0.5)

    pd.testing.assert_frame_equal(
        dynamic_accuracy(**data, censoring=CoxCensoring({"x": x.astype(object)})).scores,
        dynamic_accuracy(**data, censoring=CoxCensoring({"x": x})).scores,
    )


def test_a_stratum_whose_follow_up_ends_in_the_window_is_named():
    result = score(censoring=KaplanMeierCensoring(["a", "b", "b", "a", "a", "a", "a", "a"]))

    assert result.scores["estimate"].isna().all()
    assert "in stratum b are censored at time 2" in result.scores["note"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": "wold"}, "Did you mean 'wald'"),
        ({"level": 95}, "level must lie between"),
        ({"draws": 3}, "draws must lie between"),
        ({"metrics": ["acu"]}, "Unknown metric"),
        ({"thresholds": [20]}, "between 0 and 1"),
        ({"horizon": 0}, "horizon must be positive"),
        ({"horizon": [1, 2]}, "subjects x landmarks x horizons"),
        ({"landmarks": [0, 0]}, "repeats"),
        ({"landmarks": np.arange(2000)}, "the limit is 1,000"),
        ({"cause": 3}, "not one of the causes"),
        ({"event": EVENT[:5]}, "one value per subject"),
        ({"event": EVENT / 2}, "event is not 0"),
        ({"time": ["a"] * 8}, "numbers only"),
        ({"censoring": "cox"}, "CoxCensoring"),
        ({"censoring": GivenWeights(RISK)}, "at least 1"),
        ({"censoring": CoxCensoring({"x": [np.nan, *RISK[1:]]})}, "'x' is missing for 1"),
        ({"censoring": KaplanMeierCensoring([None, *"aaaaaaa"])}, "strata is missing"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        score(**options)


@pytest.mark.filterwarnings("ignore:The risks")
def test_tiny_random_cohorts_give_ordered_limits_or_a_reason():
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = rng.integers(1, 15)
        risks = {model: rng.integers(0, 5, (n, 3)) / 4 for model in "ab"}
        scores = dynamic_accuracy(
            rng.integers(0, 7, n),
            rng.integers(0, 3, n),
            risks,
            landmarks=[0, 1, 3],
            horizon=2,
            cause=1,
            metrics=METRICS,
            draws=200,
        ).scores

        assert (scores["note"][scores["estimate"].isna()] != "").all()
        assert (scores["note"][scores["se"].notna() & scores["lower"].isna()] != "").all()
        ordered = scores[["band_lower", "lower", "estimate", "upper", "band_upper"]].dropna()
        assert (np.diff(ordered, axis=1) >= -1e-9).all()
