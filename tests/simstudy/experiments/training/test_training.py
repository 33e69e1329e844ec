from dataclasses import replace

import numpy as np
import pytest

from estimators import InputError
from simstudy import TrainedScores, load_study, run_study
from simstudy.experiments.training.summary import ranking

SMALL = ("n=900", "landmarks=[0,3]", "points=512", "tolerance=0.01")


def experiment(*overrides):
    return load_study("divat_application", *SMALL, *overrides).experiment


def run(experiment, replicates, **options):
    methods = {"scores": TrainedScores(draws=200)}
    settings = {"backend": "serial", "progress": False, "report": False, **options}
    return run_study(experiment, methods, replicates=replicates, **settings)


class LastVisit:
    """Looks ahead: it reads the last visit, whenever that is."""

    def fit(self, training, rng):
        return self

    def predict_risk(self, subjects, visits, landmarks, horizon):
        last = visits.groupby("id")["log_creatinine"].last().to_numpy()
        return np.tile(last[:, None] / 20, len(landmarks))


class Unseeded:
    def __init__(self, risk=None):
        self.risk = risk

    def fit(self, training, rng):
        return Unseeded(np.random.default_rng().random())

    def predict_risk(self, subjects, visits, landmarks, horizon):
        return np.full((len(subjects), len(landmarks)), self.risk)


def test_each_replicate_has_the_truth_of_its_own_fits():
    # Poor fits from 75 subjects differ widely, and 29,925 others measure each of them closely.
    study = experiment(
        "n=30000", "training_fraction=0.0025", "predictors=[last_value]", "points=4096"
    )
    table = run(study, 4).replicates
    r2 = table.query("metric == 'r2'")
    assert ((r2["estimate"] - r2["truth"]).abs() < 3.5 * r2["se"]).all()
    assert np.ptp(r2.query("landmark == 3")["truth"]) > 4 * r2["se"].max()
    errors = table.query("metric == 'risk_error'")
    np.testing.assert_allclose(errors["estimate"], errors["truth"], rtol=0.1)


def test_training_once_shares_one_truth_and_resumes(tmp_path):
    study = experiment("training=once", "predictors=[baseline_cox,true_risk]")
    run(study, 1, out=tmp_path / "a")
    result = run(study, 2, out=tmp_path / "a")
    assert result.failures.empty
    truth = result.replicates.groupby(["metric", "model", "landmark"], observed=True)["truth"]
    assert (truth.nunique() == 1).all()
    truth = truth.first()
    # PE exceeds that of the true risk by the mean squared distance from it.
    excess = -truth["pe", "true_risk - baseline_cox"]
    np.testing.assert_allclose(truth["risk_error", "baseline_cox"], excess, atol=2e-4)


def test_a_resumed_run_never_scores_other_models_against_the_stored_truth():
    study = replace(experiment("training=once", "metrics=[pe]"), predictors={"mine": Unseeded()})
    state = study.prepare(np.random.default_rng(1)).state
    study.draw(np.random.default_rng(2), state)
    study.prepare(np.random.default_rng(1))
    with pytest.raises(InputError, match="random numbers from rng"):
        study.draw(np.random.default_rng(2), state)


@pytest.mark.parametrize("training", ["once", "each"])
def test_a_predictor_that_looks_ahead_is_refused_before_the_run(training):
    study = replace(experiment(f"training={training}"), predictors={"mine": LastVisit()})
    with pytest.raises(InputError, match="'mine' looks ahead"):
        study.prepare(np.random.default_rng(1))


@pytest.mark.parametrize(
    ("setting", "better", "worse"),
    [
        ("correct", "joint", "last_value"),
        ("wrong_association", "two_stage", "joint"),
        ("curved", "last_value", "joint"),
        ("sparse_visits", "joint", "supermodel"),
    ],
)
def test_each_setting_shows_what_it_is_for(setting, better, worse):
    overrides = ("landmarks=[3,5]", "points=512", f"predictors=[{worse},{better}]")
    study = load_study("joint_vs_landmark", f"setting={setting}", *overrides).experiment
    distance = ranking(run(study, 1).summary).set_index("model")["true distance"]
    assert distance[better] < 0.8 * distance[worse]
