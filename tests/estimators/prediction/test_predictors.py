import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from estimators import (
    BaselineCox,
    InputError,
    LandmarkModel,
    LastValue,
    Supermodel,
    Training,
    predict_at_risk,
)
from estimators.prediction import hazards
from estimators.prediction.catalogue import LEARNERS
from estimators.prediction.rivals import stacking_grid
from simstudy import load_example

DATA = Path(__file__).parents[2] / "data" / "prediction"
SUBJECTS, VISITS = load_example("pbc_subjects"), load_example("pbc_visits")
NEW = SUBJECTS[SUBJECTS["id"] % 3 == 0]
WINDOWS = {"landmarks": [0.0, 1.0, 2.0, 3.0, 4.0], "horizon": 3.0}
RIVALS = [name for name in LEARNERS if name != "joint"]
every_predictor = pytest.mark.parametrize("name", LEARNERS)
every_rival = pytest.mark.parametrize("name", RIVALS)


def training(subjects=SUBJECTS, visits=VISITS, **changes):
    settings = {"marker": "log_bili ~ age + time", "hazard": "age + drug", **WINDOWS} | changes
    return Training(subjects[subjects["id"] % 3 != 0], visits[visits["id"] % 3 != 0], **settings)


@cache
def trained(name):
    return LEARNERS[name].fit(training())


@every_rival
def test_risks_match_r(name):
    expected = pd.read_csv(DATA / "risks.csv").query("model == @name")
    expected = expected.pivot(index="id", columns="landmark", values="risk").loc[NEW["id"]]
    risks = predict_at_risk(trained(name), NEW, VISITS, **WINDOWS)
    # nlme stops a little short of the mixed model's maximum.
    np.testing.assert_allclose(risks, expected, atol=1e-5 if name == "two_stage" else 1e-8)


def test_supermodel_has_the_clustered_errors_of_r():
    ours = trained("supermodel").coefficients.query("with_marker")[["estimate", "se"]]
    expected = pd.read_csv(DATA / "supermodel.csv")[["estimate", "se"]]
    np.testing.assert_allclose(ours, expected, atol=1e-7)


@every_predictor
@pytest.mark.parametrize("k", [0, 2])
def test_nothing_after_the_landmark_changes_a_prediction(name, k):
    model, later = trained(name), VISITS["time"] > WINDOWS["landmarks"][k]
    visits = VISITS[later | (VISITS["id"] % 2 == 0)]  # half have their first visit later
    later = later[visits.index]
    risks = model.predict_risk(NEW, visits, **WINDOWS)
    changed = visits.assign(log_bili=visits["log_bili"] + 3 * later)
    for subjects, others in [
        (NEW.assign(time=99.0, event=1 - NEW["event"]), changed),
        (NEW.drop(columns=["time", "event"]), visits[~later]),
    ]:
        moved = model.predict_risk(subjects, others, **WINDOWS)
        np.testing.assert_array_equal(moved[:, k], risks[:, k])
        assert np.abs(moved[:, -1] - risks[:, -1]).max() > 0.05


def test_a_model_is_shown_neither_outcomes_nor_later_visits():
    class Spy:
        def predict_risk(self, subjects, visits, landmarks, horizon):
            assert not {"time", "event"} & set(subjects)
            assert visits["time"].max() <= landmarks[0]
            assert set(visits["id"]) == set(subjects["id"])
            return np.full((len(subjects), 1), 0.5)

    risks = predict_at_risk(Spy(), NEW, VISITS, **WINDOWS)
    np.testing.assert_array_equal(risks == 0.5, NEW[["time"]].to_numpy() > WINDOWS["landmarks"])


@every_predictor
def test_nobody_vanishes_without_a_visit(name):
    for visits in (VISITS[VISITS["time"] > 4], VISITS[:0]):
        risks = trained(name).predict_risk(NEW, visits, **WINDOWS)
        assert risks.shape == (len(NEW), 5)
        assert ((risks > 0) & (risks < 1)).all()
        assert np.corrcoef(risks[:, 0], NEW["age"])[0, 1] > 0.5


@every_predictor
def test_training_without_visits_at_the_first_landmark(name):
    visits = VISITS[(VISITS["time"] > 0) | (VISITS["id"] == 2)]
    model = LEARNERS[name].fit(training(visits=visits))
    risks = model.predict_risk(NEW, VISITS, **WINDOWS)
    assert 0.1 < risks[:, 0].mean() < 0.35
    assert risks.min() > 0


def test_without_a_visit_the_risk_is_that_of_the_covariates_alone():
    risks = trained("baseline_cox").predict_risk(NEW, VISITS[:0], **WINDOWS)
    alone = BaselineCox(use_marker=False).fit(training()).predict_risk(NEW, VISITS, **WINDOWS)
    np.testing.assert_array_equal(risks, alone)


@every_predictor
def test_units_centring_and_row_order_change_no_risk(name):
    subjects = SUBJECTS.assign(time=SUBJECTS["time"] * 365.25, age=SUBJECTS["age"] + 1950)
    visits = VISITS.assign(time=VISITS["time"] * 365.25, log_bili=1000 * VISITS["log_bili"])
    visits = visits.sample(frac=1, random_state=1)
    days = {key: np.multiply(value, 365.25) for key, value in WINDOWS.items()}
    model = LEARNERS[name].fit(training(subjects[::-1], visits, **days))
    np.testing.assert_allclose(
        model.predict_risk(subjects.loc[NEW.index], visits, **days),
        trained(name).predict_risk(NEW, VISITS, **WINDOWS),
        atol=1e-4 if name in ("joint", "two_stage") else 1e-8,
    )


@every_predictor
@pytest.mark.parametrize("hazard", ["age + twice", "age + doomed", "age + time"])
def test_collinear_separating_and_future_covariates_are_refused(name, hazard):
    subjects = SUBJECTS.assign(twice=2 * SUBJECTS["age"], doomed=SUBJECTS["event"])
    with pytest.raises(InputError, match=hazard.split()[-1]):
        LEARNERS[name].fit(training(subjects, hazard=hazard))


@every_rival
def test_five_events_give_a_status_and_no_runaway_error(name):
    first = SUBJECTS["event"].where(SUBJECTS["id"] % 3 != 0, 0).cumsum() <= 5
    model = LEARNERS[name].fit(training(SUBJECTS.assign(event=SUBJECTS["event"] * first)))
    assert model.notes
    assert np.isfinite(model.predict_risk(NEW, VISITS, **WINDOWS)).all()


def test_separation_at_one_landmark_is_penalised_and_named():
    late_event = (SUBJECTS["event"] == 1) & (SUBJECTS["time"] > 4)
    subjects = SUBJECTS.assign(drug=SUBJECTS["drug"].mask(late_event, 1))
    model = LastValue().fit(training(subjects))
    table = model.coefficients
    assert set(table.loc[table["penalised"], "landmark"]) == {"4"}
    assert table["se"].isna().equals(table["penalised"])
    assert table["estimate"].abs().max() < 5
    assert "shrunk (landmark: 4)" in model.notes[0]


@pytest.mark.parametrize("name", ["two_stage", "joint"])
def test_zero_slope_variance_still_predicts(name):
    # Each subject's errors are made to have no trend, so the slopes vary less than chance.
    rng, centred = np.random.default_rng(1), VISITS.groupby("id")["time"].transform("mean")
    visits = VISITS.assign(t=VISITS["time"] - centred, e=rng.normal(size=len(VISITS)))
    sums = visits.assign(te=visits.t * visits.e, tt=visits.t**2).groupby("id").transform("sum")
    flat = visits.e - visits.t * (sums.te / sums.tt).fillna(0)
    visits = VISITS.assign(log_bili=VISITS.groupby("id")["log_bili"].transform("first") + flat / 3)
    learner = replace(LEARNERS[name], **({"association": "value"} if name == "joint" else {}))
    model = learner.fit(training(visits=visits))
    assert np.isfinite(model.predict_risk(NEW, visits, **WINDOWS)).all()
    assert name == "two_stage" or (model.fit.status == "boundary" and model.notes)


@every_predictor
def test_a_missing_level_works_and_a_new_one_is_refused(name):
    subjects = SUBJECTS.assign(drug=SUBJECTS["drug"].map({0: "placebo", 1: "treated"}))
    model = LEARNERS[name].fit(training(subjects))
    treated = NEW["drug"].to_numpy() == 1
    np.testing.assert_allclose(
        model.predict_risk(NEW[treated].assign(drug="treated"), VISITS, **WINDOWS),
        trained(name).predict_risk(NEW, VISITS, **WINDOWS)[treated],
        atol=1e-6,
    )
    with pytest.raises(InputError, match="'both'"):
        model.predict_risk(NEW.assign(drug="both"), VISITS, **WINDOWS)


def test_a_visit_after_follow_up_is_refused_by_row():
    with pytest.raises(InputError, match=r"after the end .* row 2"):
        training(visits=VISITS.assign(time=VISITS["time"].mask(VISITS.index == 1, 30)))


def test_competing_risks_by_hand():
    # Hazard jumps: cause 1 has 1/5 at t=1 and 1/2 at t=4; cause 2 has 1/4 at t=2.
    subjects = pd.DataFrame({"id": range(5), "time": [1, 2, 3, 4, 5], "event": [1, 2, 0, 1, 0]})
    visits = pd.DataFrame({"id": [], "time": [], "y": []})
    first = 1 - np.exp(-1 / 5) + np.exp(-1 / 5 - 1 / 4) * (1 - np.exp(-1 / 2))
    second = np.exp(-1 / 5) * (1 - np.exp(-1 / 4))
    for cause, expected in [(1, first), (2, second)]:
        cohort = Training(
            subjects, visits, marker="y ~ time", hazard="1", landmarks=[0], horizon=4, cause=cause
        )
        for learner in (BaselineCox(), LastValue(), Supermodel()):
            risks = learner.fit(cohort).predict_risk(subjects, visits, landmarks=[0], horizon=4)
            np.testing.assert_allclose(risks, expected)


def test_competing_risks_follow_the_truth_and_merging_steps_costs_little(monkeypatch):
    rng, n = np.random.default_rng(2), 6000
    x = rng.normal(size=n)
    rates = np.array([0.1 * np.exp(0.7 * x), 0.2 * np.exp(-0.5 * x)])
    times = rng.exponential(1 / rates)
    subjects = pd.DataFrame(
        {"id": range(n), "time": times.min(axis=0), "event": times.argmin(axis=0) + 1, "x": x}
    )
    visits, window = pd.DataFrame({"id": [], "time": [], "y": []}), {"landmarks": [1], "horizon": 4}
    model = LastValue().fit(
        Training(subjects, visits, marker="y ~ time", hazard="x", cause=1, **window)
    )
    risks = model.predict_risk(subjects[:200], visits, **window)[:, 0]
    true = rates[0] / rates.sum(axis=0) * -np.expm1(-4 * rates.sum(axis=0))
    assert np.abs(risks - true[:200]).mean() < 0.015
    monkeypatch.setattr(hazards, "MOST_STEPS", n)
    exact = model.predict_risk(subjects[:200], visits, **window)[:, 0]
    assert 0 < np.abs(risks - exact).max() < 1e-4


def test_windows_outside_the_training_are_refused():
    with pytest.raises(InputError, match=r"landmarks 0, 1, 2, 3, 4, not 2\.5"):
        trained("last_value").predict_risk(NEW, VISITS, landmarks=[2.5], horizon=3)
    with pytest.raises(InputError, match="landmarks 0 to 4, not 5"):
        trained("supermodel").predict_risk(NEW, VISITS, landmarks=[2.5, 5], horizon=3)
    with pytest.raises(InputError, match="horizons up to 3"):
        trained("two_stage").predict_risk(NEW, VISITS, landmarks=[2], horizon=4)


def test_a_supermodel_stacks_enough_landmarks_for_windows_to_overlap():
    np.testing.assert_allclose(stacking_grid((0, 0.5, 3.5), 2), [0, 0.5, 1.5, 2.5, 3.5])
    model = Supermodel(varying="all").fit(training(landmarks=[0, 4], horizon=2))
    assert not model.notes
    assert "age:(landmark)^2" in set(model.coefficients["term"])


@every_rival
def test_a_saved_model_gives_the_same_risks(name, tmp_path):
    trained(name).save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        LandmarkModel.load(tmp_path / "model.json").predict_risk(NEW, VISITS, **WINDOWS),
        trained(name).predict_risk(NEW, VISITS, **WINDOWS),
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [('"cause": 1', '"cause": 2'), ('"summary": "last"', '"summary": "first"'), ("jumps", "j")],
)
def test_a_damaged_model_is_refused(old, new):
    text = json.dumps(trained("last_value").to_dict()).replace(old, new)
    with pytest.raises(InputError, match="damaged"):
        LandmarkModel.from_dict(json.loads(text))


def test_a_model_of_format_version_1_still_opens():
    model = LandmarkModel.load(DATA / "supermodel_version_1.json")
    expected = trained("supermodel").predict_risk(NEW, VISITS, **WINDOWS)
    np.testing.assert_allclose(model.predict_risk(NEW, VISITS, **WINDOWS), expected, atol=1e-8)
