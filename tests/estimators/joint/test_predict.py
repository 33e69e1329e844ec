import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from estimators import InputError, JointModel, fit_joint_model
from estimators.joint.baselines import Weibull
from estimators.joint.history import History
from estimators.joint.layout import Layout
from estimators.joint.model import Hazard, Marker

DATA = Path(__file__).parents[2] / "data" / "joint"


def reference_model():
    stored = json.loads((DATA / "fit_b_value_slope_weibull.json").read_text())["parameters"]
    p = {name: entry["estimate"] for name, entry in stored.items()}
    beta, gamma = (
        {name.removeprefix(kind).replace("_", ":"): p[name] for name in p if name.startswith(kind)}
        for kind in ("beta_", "gamma_")
    )
    sd = np.sqrt([p["D_00"], p["D_11"]])
    return JointModel(
        Marker("log_bili", beta, tuple(sd), p["sigma"], p["D_01"] / sd.prod()),
        Hazard(Weibull(p["weibull_shape"]), gamma, p["alpha_value"], p["alpha_slope"]),
    )


def test_reference_predictions(pbc, fit_b):
    expected = pd.read_csv(DATA / "predictions.csv")
    cells = expected["id"] - 1, (expected["landmark"] // 2).astype(int)
    for model, tolerance in [(reference_model(), 1e-6), (fit_b.model, 1e-4)]:
        risk = model.predict_risk(*pbc, landmarks=[1, 3, 5], horizon=3)
        np.testing.assert_allclose(risk[cells], expected["risk_exact"], atol=tolerance)


def test_nothing_after_the_landmark_changes_a_prediction(pbc, fit_b):
    subjects, visits = pbc
    risk = fit_b.model.predict_risk(subjects, visits, [3], 2)
    later = visits["time"] > 3
    changed = subjects.assign(time=3.0, event=1), visits.assign(log_bili=visits["log_bili"] + later)
    deleted = subjects.drop(columns=["time", "event"]), visits[~later]
    for tables in (changed, deleted):
        np.testing.assert_array_equal(fit_b.model.predict_risk(*tables, [3], 2), risk)


def test_without_a_visit_the_risk_comes_from_covariates_and_survival(pbc, fit_b):
    subjects, visits = pbc
    expected = fit_b.model.cohort(subjects).risk(History.empty(312), [2], 3)
    assert np.isfinite(expected).all()
    for kept in (visits[visits["time"] > 2], visits[:0]):
        np.testing.assert_array_equal(fit_b.model.predict_risk(subjects, kept, [2], 3), expected)


def test_rows_follow_the_subjects_table(pbc, fit_b):
    subjects, visits = pbc
    risk = fit_b.model.predict_risk(subjects, visits, [1, 5], 3)
    some = fit_b.model.predict_risk(subjects.iloc[[40, 7]], visits[::-1], [5, 1], 3)
    np.testing.assert_array_equal(some, risk[[40, 7], ::-1])


def test_a_missing_level_works_and_a_new_one_is_refused_by_name(pbc):
    subjects, visits = pbc
    subjects["site"] = np.array(["a:1", "b", "c"])[subjects["id"] % 3]
    model = fit_joint_model(subjects, visits, "log_bili ~ site * time", "site").model
    risk, one = model.predict_risk(subjects, visits, [2], 3), subjects["site"] == "c"

    np.testing.assert_array_equal(model.predict_risk(subjects[one], visits, [2], 3), risk[one])
    with pytest.raises(InputError, match=r"'site' has a level .* 'Lyon'"):
        model.predict_risk(subjects.assign(site="Lyon"), visits, [2], 3)


def test_intervals_agree_with_drawing_the_parameters(pbc, fit_b):
    subjects, visits = pbc[0].iloc[[1, 7, 14]], pbc[1]
    model = fit_b.model
    layout = Layout.of(model.marker, model.hazards, model.uncertainty.association)
    centre = layout.vector(model.marker, model.hazards)
    history = History.from_grid(
        [0.0], visits.groupby("id").first().loc[subjects["id"], ["log_bili"]].to_numpy()
    )
    draws = []
    for vector in np.random.default_rng(1).multivariate_normal(
        centre, model.uncertainty.covariance, 600
    ):
        marker, (hazard,) = layout.parts(vector)
        cohort = JointModel(marker, hazard).cohort(subjects)
        draws.append(cohort.risk(history, [0.2], 3, tabulate=False)[:, 0])

    found = model.predict_intervals(subjects, visits, [0.2], 3, level=0.8)

    assert found["id"].tolist() == [2, 8, 15]
    np.testing.assert_allclose(
        found[["lower", "upper"]].T, np.quantile(draws, [0.1, 0.9], axis=0), rtol=0.05
    )


def test_a_saved_model_predicts_the_same(pbc, tmp_path):
    subjects, visits = pbc[0][:120], pbc[1].query("id <= 120")
    visits = visits.assign(bili=np.exp(visits["log_bili"]))
    marker = "log(bili) ~ C(sex) + ns(time, df=2)"
    model = fit_joint_model(subjects, visits, marker, "scale(age)", baseline="spline").model
    model.save(tmp_path / "model.json")

    loaded = JointModel.load(tmp_path)

    arguments = subjects[:5], visits, [0, 4], 3
    pd.testing.assert_frame_equal(
        loaded.predict_intervals(*arguments), model.predict_intervals(*arguments), check_exact=True
    )
    assert JointModel.from_dict(reference_model().to_dict()) == reference_model()


def test_a_model_of_format_version_1_still_opens(pbc):
    model = JointModel.load(DATA / "model_v1.json")
    found = model.predict_intervals(pbc[0].iloc[[7]], pbc[1], [3], 3)
    np.testing.assert_allclose(
        found[["risk", "lower", "upper"]], [[0.076306, 0.048853, 0.118196]], atol=1e-5
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "format version 2"),
        ('"model": "joint"', '"model": "cox"', "not a joint model"),
        ('"kind": "piecewise"', '"kind": "os.system"', "damaged"),
        ('"sigma": ', '"sigma": -', "sigma must be positive"),
        ('"formula": "age + drug"', "\"formula\": \"age + open('ran', 'w')\"", "open"),
        ('"name": "log_bili"', "\"name\": \"open('ran', 'w')\"", "open"),
        ('"drug": -', '"dose": -', "damaged"),
        ('"value", "slope"', '"value"', "damaged"),
    ],
)
def test_a_tampered_model_is_refused_and_runs_nothing(
    pbc, tmp_path, monkeypatch, old, new, message
):
    monkeypatch.chdir(tmp_path)
    text = (DATA / "model_v1.json").read_text()
    assert old in text
    Path("model.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=message):
        JointModel.load("model.json").predict_risk(*pbc, [1], 3)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("landmarks", "horizon"), [([-1], 3), ([], 3), ([1], 0), ([1], np.inf), (["a"], 3)]
)
def test_impossible_windows_are_refused(pbc, fit_b, landmarks, horizon):
    with pytest.raises(InputError, match=r"landmarks|horizon"):
        fit_b.model.predict_risk(*pbc, landmarks, horizon)
