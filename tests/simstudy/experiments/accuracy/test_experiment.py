from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from estimators import dynamic_accuracy
from estimators.errors import InputError
from simstudy import load_study
from simstudy.experiments.accuracy import experiment as module
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import AccuracyExperiment
from simstudy.experiments.accuracy.methods import FamilyComparisons, Scores
from simstudy.experiments.accuracy.predictors import (
    SHIPPED,
    Distorted,
    OtherParameters,
    PredictorData,
    check_no_look_ahead,
)
from simstudy.experiments.accuracy.truth import true_accuracy
from simstudy.scenarios.draws import Draws
from tests.simstudy.scenarios.by_hand import assert_mean_zero, scenario

STUDIES = [
    *["r2_curve", "model_comparison", "miscalibration", "at_risk_population", "competing_risks"],
    *["censoring", "small_sample", "calibration", "net_benefit", "summaries", "subgroups"],
    "multiple_models",
]


def rng(seed=1):
    return np.random.default_rng(seed)


def experiment(predictors=("baseline", "true_risk"), landmarks=(0, 0.5, 3), n=400, *overrides):
    return AccuracyExperiment(scenario(*overrides), n, predictors, Estimands(landmarks, 5))


def test_the_same_information_gives_the_same_bits():
    data = experiment().draw(rng())
    first, updated = data.predictions.values()

    np.testing.assert_array_equal(first[:, :2], updated[:, :2])
    assert np.nanmax(np.abs(first - updated)) > 0.1
    np.testing.assert_array_equal(np.isnan(first), data.time[:, None] <= data.landmarks)


def test_no_shipped_predictor_looks_ahead():
    mechanism, draws = scenario("scenario.visits.jitter=0.4"), Draws(50, rng())
    data = PredictorData(mechanism, mechanism.subjects(draws, 9), np.arange(3.0), 5, draws)
    check_no_look_ahead({**SHIPPED, "other": OtherParameters(marker={"sigma": 0.3})}, data)


def test_distortions_act_on_the_logit_and_noises_are_independent():
    predictors = {
        "right": "true_risk",
        "wrong": Distorted(shift=0.5, scale=2, pivot=0.2),
        "a": Distorted(noise=0.3),
        "b": Distorted(noise=0.3),
    }
    risks = experiment(predictors, (0,), 5000).draw(rng()).predictions
    right, wrong, a, b = (logit(risk[:, 0]) for risk in risks.values())

    np.testing.assert_allclose(wrong, 0.5 + 2 * right + np.log(4), atol=1e-9)
    np.testing.assert_allclose(np.cov(a - right, b - right), 0.09 * np.eye(2), atol=0.007)


def test_other_parameters_give_the_true_risk_of_that_other_scenario():
    other = OtherParameters(hazard={"alpha_slope": 0, "coefficients": {"cv": 0}})
    changes = ("scenario.hazard.alpha_slope=0", "scenario.hazard.coefficients.cv=0")

    wrong = experiment({"it": other}, (0,)).draw(rng())
    right = experiment({"it": "true_risk"}, (0,), 400, *changes).draw(rng())

    np.testing.assert_array_equal(wrong.predictions["it"], right.predictions["it"])
    with pytest.raises(InputError, match="Did you mean 'alpha_slope'"):
        experiment({"it": OtherParameters(hazard={"alphaslope": 0})}).draw(rng())


def test_writing_into_a_copy_leaves_the_data_alone():
    data = experiment().draw(rng())
    before, twin = data.tables(), deepcopy(data)
    arrays = [twin.time, twin.event, twin.landmarks, twin.visits.values]
    for array in [*arrays, *twin.predictions.values(), *twin.covariates.values()]:
        array[:] = 0

    for name, table in data.tables().items():
        pd.testing.assert_frame_equal(table, before[name])


def test_prepare_flags_windows_and_computes_one_truth_for_every_n(monkeypatch):
    calls = []
    monkeypatch.setattr(module, "_latest", {})
    monkeypatch.setattr(
        module, "true_accuracy", lambda *a, **k: calls.append(1) or true_accuracy(*a, **k)
    )
    small = experiment(["oracle"], (0, 9, 14))

    first, second = (replace(small, n=n).prepare(rng()) for n in (400, 800))
    assert len(calls) == 1
    pd.testing.assert_frame_equal(first.truth, second.truth)
    assert first.truth["truth_se"].max() < 1e-4
    assert [prepared.tables["windows"]["n_at_risk"][0] for prepared in (first, second)] == [
        400,
        800,
    ]
    notes = [note.split(":")[0] for note in first.tables["windows"]["note"]]
    assert notes == ["", "nobody is followed past the window", "nobody is at risk"]


def test_the_truth_of_a_users_predictor_is_never_taken_from_memory():
    Flat.risk = 0.5
    mine = replace(experiment({"flat": Flat()}), estimands=Estimands((0,), 5, metrics=("pe",)))
    assert mine.prepare(rng()).truth["truth"][0] == pytest.approx(0.25)
    Flat.risk = 0.2
    assert mine.prepare(rng()).truth["truth"][0] < 0.2


class Flat:
    def __call__(self, data, rng):
        return np.full((len(data.subjects), len(data.landmarks)), self.risk)


def test_known_weights_average_one_among_those_at_risk():
    data = experiment(["oracle"], (2,), 20_000, "scenario=marker_dropout").draw(rng())
    weights = Scores(weights="known")._censoring(data).weights[:, 0, 0]
    known = (data.event > 0) | (data.time > 7)

    assert_mean_zero((weights * known - 1)[data.time > 2])


def test_the_method_is_the_public_estimator():
    data = experiment().draw(rng())
    expected = dynamic_accuracy(
        data.time, data.event, data.predictions, landmarks=[0, 0.5, 3], horizon=5, rng=rng(2)
    )
    table = pd.DataFrame(Scores()(data, rng(2)))

    pd.testing.assert_frame_equal(table, expected.scores[table.columns])


def test_a_family_band_is_wider_than_each_pairs_own():
    data = experiment(["baseline", "true_risk", "noisy"], (2, 3)).draw(rng())
    family = pd.DataFrame(FamilyComparisons()(data, rng()))
    both = family.merge(pd.DataFrame(Scores()(data, rng())), on=data.estimands.keys)

    assert len(both) == 18
    assert (both["band_upper_x"] > both["band_upper_y"]).all()
    assert (both.groupby("metric")["curve_p_value_x"].nunique() == 1).all()


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_estimates_its_truth_in_a_large_cohort(name, monkeypatch):
    monkeypatch.setattr("simstudy.experiments.accuracy.truth.FEWEST_POINTS", 2**10)
    study = load_study(name, "landmarks=[1,3]", "sweep=null")
    large = replace(study.experiment, n=6000)
    truth = true_accuracy(large.scenario, large.predictors, large.estimands, tolerance=1).curves
    data = large.draw(rng())

    for label, method in study.methods.items():
        table = pd.DataFrame(method(data, rng())).merge(truth, how="left", on=large.keys)
        assert table[["estimate", "truth"]].notna().all(axis=None)
        if label not in ("km", "stratified", "dr_both_wrong"):
            error = (table["estimate"] - table["truth"]).abs()
            assert (error < 4.5 * table["se"].fillna(0.02) + 1e-9).all(), label


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: experiment(["true_rsk"]), "Did you mean 'true_risk'"),
        (lambda: experiment(["oracle", "oracle"]), "twice"),
        (lambda: experiment({"a - b": "oracle"}), "cannot be named"),
        (lambda: experiment({"mine": {"shift": 1}}), "needs a _target_"),
        (lambda: experiment(landmarks=(1, 1)), "increasing order"),
        (lambda: experiment(landmarks=()), "landmarks must"),
        (lambda: experiment(n=0), "n must lie"),
        (lambda: experiment(landmarks=tuple(range(100)), n=5_000_000), "past the limit"),
        (lambda: Estimands((0,), 5, integrated=True), "two or more horizons"),
        (lambda: Scores(weights="cox"), "needs covariates"),
        (lambda: Scores(covariates=("age",)), "takes no covariates"),
    ],
)
def test_bad_settings_are_refused_when_built(build, message):
    with pytest.raises(InputError, match=message):
        build()
