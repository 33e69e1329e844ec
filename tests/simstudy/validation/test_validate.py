from functools import partial

import numpy as np
import pandas as pd
import pytest

import estimators
from estimators import InputError, LandmarkModel
from estimators.joint.model import JointModel
from simstudy import CensoringColumns, CohortFiles, load_example, load_study, simulate, validate

SUBJECTS, VISITS = load_example("pbc_subjects"), load_example("pbc_visits")
MODEL = {"marker": "log_bili ~ time", "hazard": "age + drug", "landmarks": [1, 3], "horizon": 3}
PBC = ["subjects=example:pbc_subjects", "visits=example:pbc_visits", "marker=log_bili ~ time"]
quick = partial(validate, **MODEL, predictors=["last_value"], draws=200)


def risks(validation):
    table = validation.predictions.set_index("id").sort_index()
    return table[[name for name in table if "@" in name]]


class Constant:
    def __init__(self, risk=0.3):
        self.risk = risk

    def fit(self, training, rng):
        training.subjects["age"] = 0.0
        return self

    def predict_risk(self, subjects, visits, landmarks, horizon):
        return np.full((len(subjects), len(landmarks)), self.risk)


def test_the_command_writes_fits_that_give_its_predictions_and_scores(cli, tmp_path):
    names = {"id": "patient", "time": "futime", "event": "status"}
    SUBJECTS.rename(columns=names).to_csv("s.csv", index=False, sep=";", decimal=",")
    visits = VISITS.assign(bili=np.exp(VISITS["log_bili"]))
    visits.rename(columns={"id": "patient", "time": "day"}).to_csv("v.csv", index=False)
    result = cli(
        "validate", "subjects=s.csv", "visits=v.csv", "marker=log(bili) ~ time", "hazard=age",
        "landmarks=[2]", "horizon=3", "predictors=[two_stage,joint]", "association=value",
        "columns={id:patient,time:futime,event:status}", "visit_columns={time:day}", "out=o",
    )  # fmt: skip
    assert result.code == 0, result.err
    out = tmp_path / "o"
    table, split = pd.read_csv(out / "predictions.csv"), pd.read_csv(out / "split.csv")
    assert set(table["id"]) == set(split.query("sample == 'validation'")["id"])
    assert split["sample"].value_counts().tolist() == [208, 104]
    table = table[table["time"] > 2]
    for name, kind in [("two_stage", LandmarkModel), ("joint", JointModel)]:
        model = kind.load(out / "fits" / name / "model.json")
        again = model.predict_risk(table, visits, landmarks=[2], horizon=3)
        np.testing.assert_allclose(again[:, 0], table[f"{name}@2"], atol=1e-9)
    assert "alpha_slope" not in (out / "fits" / "joint" / "coefficients.csv").read_text()
    scores = pd.read_csv(out / "scores.csv").set_index(["metric", "model"])
    direct = estimators.dynamic_accuracy(
        table["time"], table["event"], {"joint": table["joint@2"]}, landmarks=[2], horizon=3
    ).scores.set_index(["metric", "model"])
    np.testing.assert_allclose(scores.loc[direct.index, "estimate"], direct["estimate"])
    assert ("r2", "joint - two_stage") in scores.index
    assert (out / "figures" / "real_and_simulated.png").exists()


def test_the_split_follows_the_seed_and_not_the_row_order():
    first = quick(SUBJECTS, VISITS)
    shuffled = quick(SUBJECTS.sample(frac=1, random_state=1), VISITS[::-1])
    pd.testing.assert_frame_equal(risks(first), risks(shuffled))
    assert not set(first.training.visits["id"]) & set(first.validation.subjects["id"])
    assert first.sizes["visits"].sum() == len(VISITS)
    assert set(risks(quick(SUBJECTS, VISITS, seed=2)).index) != set(risks(first).index)


def test_validation_outcomes_play_no_part_in_training():
    first = quick(SUBJECTS, VISITS)
    held_out = SUBJECTS["id"].astype(str).isin(first.predictions["id"])
    flipped = SUBJECTS.assign(event=SUBJECTS["event"].mask(held_out, 1 - SUBJECTS["event"]))
    pd.testing.assert_frame_equal(risks(first), risks(quick(flipped, VISITS)))


def test_an_external_cohort_is_scored_whole_and_may_have_other_names():
    first = quick(SUBJECTS, VISITS)
    subjects = first.validation.subjects.rename(columns={"age": "years"})
    external = CohortFiles(subjects, first.validation.visits, columns={"age": "years"})
    second = quick(first.training.subjects, first.training.visits, external=external)
    pd.testing.assert_frame_equal(first.scores, second.scores)
    assert not any("same people" in text for text in second.evaluation.cautions)
    same = quick(SUBJECTS, VISITS, external=CohortFiles(SUBJECTS, VISITS))
    assert any("312 external subjects" in text for text in same.evaluation.cautions)


def test_subjects_without_visits_are_scored_by_every_predictor():
    validation = validate(SUBJECTS, VISITS[VISITS["id"] % 4 != 0], **MODEL, draws=200)
    at_risk = validation.predictions.set_index("id").sort_index()["time"] > 1
    assert risks(validation).filter(like="@1").notna().eq(at_risk, axis=0).all(axis=None)
    assert risks(validation).shape == (104, 10)


def test_the_options_of_evaluate_work_with_a_marker_as_censoring_covariate():
    weights = CensoringColumns("cox", ("age", "albumin"))
    options = {"horizon": [2, 4], "censoring": weights, "by": "drug", "thresholds": [0.2]}
    validation = quick(SUBJECTS, VISITS, **options)
    table, tables = validation.predictions, validation.evaluation.tables
    latest = VISITS[VISITS["time"] <= 3].groupby("id")["albumin"].last()
    np.testing.assert_array_equal(table["albumin@3"], latest[table["id"].astype(int)])
    assert (table["last_value@1+2"] < table["last_value@1+4"])[table["time"] > 1].all()
    assert {"net_benefit_0.2", "calibration_slope"} <= set(validation.scores["metric"])
    assert set(tables["subgroups"]["group"]) == {"drug=0", "drug=1"}
    assert "integrated" in tables
    assert "Cox" in validation.evaluation.accuracy.estimates.censoring.description


@pytest.mark.parametrize("cause", [1, 2])
def test_competing_risks_are_calibrated_for_every_predictor(cause):
    tables = simulate(load_study("competing_risks").experiment.scenario, 3000, landmarks=[0])
    subjects, visits = tables["subjects"], tables["visits"]
    model = {"marker": "log_creatinine ~ sex + time", "hazard": "age + cv", "cause": cause}
    external = CohortFiles(subjects, visits)  # in sample, a right model has O/E very near 1
    scores = validate(subjects, visits, **model, landmarks=[0], horizon=9, external=external).scores
    np.testing.assert_allclose(scores.query("metric == 'oe'")["estimate"], [1] * 5, atol=0.06)


def test_an_own_predictor_joins_and_cannot_disturb_the_others():
    both = quick(SUBJECTS, VISITS, predictors={"mine": Constant(), "last_value": "last_value"})
    alone = risks(quick(SUBJECTS, VISITS))
    pd.testing.assert_frame_equal(risks(both)[alone.columns], alone)
    assert (both.scores.query("metric == 'auc' and model == 'mine'")["estimate"] == 0.5).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"predictors": {"mine": Constant(np.nan)}}, "'mine': At landmark 1 it returned nan"),
        ({"predictors": {"mine": print}}, "fit"),
        ({"predictors": ["jiont"]}, "Did you mean 'joint'"),
        ({"training_fraction": 1}, "training_fraction"),
        ({"training_fraction": 0.5, "external": CohortFiles(SUBJECTS, VISITS)}, "remove"),
        ({"external": CohortFiles(SUBJECTS.drop(columns="age"), VISITS)}, "external.*'age'"),
        ({"hazard": "age + event"}, "outcome 'event'"),
        ({"by": "centre"}, "no column 'centre'"),
        ({"landmarks": [1, 1]}, "repeats"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        quick(SUBJECTS, VISITS, **changes)


def test_a_missing_covariate_is_named_before_the_split():
    with pytest.raises(InputError, match="'age' is missing for the ids 200"):
        quick(SUBJECTS.assign(age=SUBJECTS["age"].mask(SUBJECTS["id"] == 200)), VISITS)


def test_competing_events_need_a_cause():
    with pytest.raises(InputError, match="cause=1"):
        quick(SUBJECTS.assign(event=SUBJECTS["event"] + 1), VISITS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["external.subjects=a.csv"], "both external.subjects and external.visits"),
        (["predictors=[last_value]", "baseline=spline"], "baseline has no effect"),
        (["baseline=wiebull"], "weibull"),
    ],
)
def test_the_command_refuses_and_leaves_no_folder(cli, tmp_path, arguments, message):
    result = cli("validate", *PBC, "landmarks=[1]", "horizon=3", "out=o", *arguments)
    assert result.code == 2
    assert message in result.err
    assert not (tmp_path / "o").exists()
