from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from estimators import dynamic_accuracy
from estimators.errors import InputError
from simstudy import plan
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import AccuracyExperiment
from simstudy.planning import plan as module
from simstudy.planning.targets import Power, Theory, Width
from tests.simstudy.experiments.accuracy.test_truth import TwoGroups
from tests.simstudy.scenarios.by_hand import scenario

QUICK = ("landmarks=[1,3]", "replicates=50", "n_jobs=1")


@pytest.fixture(autouse=True)
def small_pilot(monkeypatch):
    monkeypatch.setattr(module, "PILOT_SUBJECTS", 30_000)


def independent_landmarks(truth, sd):
    errors = np.random.default_rng(1).standard_normal((50_000, len(truth)))
    return Theory(np.array(truth), np.array(sd), errors, 0.95)


def test_the_formula_is_the_textbook_one_for_a_proportion():
    # The risk is 3/8 among the half who are still at risk at s = 1.
    settings = {"landmarks": [0, 1], "horizon": 1, "metric": "event_risk", "simultaneous": False}
    result = plan(TwoGroups(), width=0.1, replicates=0, **settings)

    assert result.n == pytest.approx(2 * (2 * 1.96 / 0.1) ** 2 * 15 / 64, rel=0.03)
    assert (result.binding_landmark, result.confirmed) == (1, False)
    assert "not checked by simulation" in repr(result)


def test_the_formulas_for_independent_landmarks():
    theory = independent_landmarks([0.1, 0.0], [1.0, 2.0])
    sidak = norm.ppf((1 + np.sqrt(0.95)) / 2)
    signal = sidak - norm.ppf(0.2 / np.sqrt(0.95))  # the second landmark rejects by chance alone

    assert Width(0.5).size(theory) == pytest.approx(((8 * sidak) ** 2, 1), rel=0.02)
    assert Power(0.8).size(theory) == pytest.approx(((signal / 0.1) ** 2, 0), rel=0.02)
    pointwise = Power(0.8, simultaneous=False).size(independent_landmarks([0.1, -0.1], [1, 2]))
    assert pointwise == pytest.approx((7.849 * 400, 1), rel=0.01)


def new_cohorts(result, predictors, count):
    experiment = AccuracyExperiment(scenario(), result.n, predictors, Estimands((2, 4), 5))
    for seed in range(count):
        data = experiment.draw(np.random.default_rng(seed))
        yield dynamic_accuracy(
            data.time, data.event, data.predictions, landmarks=[2, 4], horizon=5, metrics=["r2"]
        ).columns


def test_a_planned_width_holds_in_new_cohorts():
    result = plan(scenario(), landmarks=[2, 4], horizon=5, width=0.3, replicates=60)
    scores = new_cohorts(result, ["true_risk"], 100)
    widest = np.mean([max(table["band_upper"] - table["band_lower"]) for table in scores])

    assert (result.confirmed, result.binding_landmark) == (True, 4)
    assert 0.26 < widest <= 0.3


def test_a_planned_power_holds_in_new_cohorts():
    result = plan(scenario(), landmarks=[2, 4], horizon=5, power=0.8, replicates=100)
    scores = new_cohorts(result, ["baseline", "true_risk"], 200)

    assert result.model == "true_risk - baseline"
    assert 0.8 <= np.mean([table["curve_p_value"][-1] < 0.05 for table in scores]) < 0.97


def test_assurance_asks_for_a_quantile_of_the_widest_point():
    widths = np.column_stack([np.linspace(0, 1, 401), np.full(401, 0.3)])
    theory = independent_landmarks([0, 0], [1, 1])
    check = Width(0.5, assurance=0.8).check(theory, [0 * widths, widths])

    assert (check.achieved, check.mcse) == pytest.approx((0.8, 0.02), abs=1e-4)
    assert check.factor == pytest.approx((0.84 / 0.5) ** 2, abs=1e-3)


def test_a_loose_target_still_gets_enough_events():
    result = plan(scenario(), landmarks=[4], horizon=5, width=5, replicates=0)

    assert result.formula_n < 10
    assert result.landmarks["n_events"].min() == pytest.approx(module.FEWEST_EVENTS, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Give one target"),
        ({"width": 0.1, "power": 0.8}, "Give one target"),
        ({"power": 80}, "between 0.5 and 0.99"),
        ({"power": 0.8, "curve": "true_risk"}, "needs two predictors"),
        ({"power": 0.8, "metric": "oe"}, "not oe"),
        ({"width": 0.1, "metric": "ici"}, "has no interval"),
        ({"width": 0.1, "curve": "truerisk"}, "Did you mean 'true_risk'"),
        ({"width": 0.1, "landmarks": [9]}, "No size is enough at landmark 9"),
        ({"power": 0.8, "landmarks": [0]}, "same in every cohort"),
        ({"width": 1e-4}, "more than 1,000,000"),
        ({"width": 0.007}, "replicates=0"),
    ],
)
def test_a_target_that_cannot_be_planned_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        plan(scenario(), **{"landmarks": [2], "horizon": 5, **settings})


def test_the_command_writes_the_plan_and_its_report(cli):
    result = cli("plan", "width=0.3", "curve=true_risk - baseline", *QUICK, "out=size")

    assert result.code == 0, result.err
    row = pd.read_csv("size/plan.csv").iloc[0]
    assert row["confirmed"]
    assert row["achieved"] <= 0.3
    assert f"n = {row['n']:,} subjects" in result.out
    assert f"n = {row['n']:,} subjects" in Path("size/report.html").read_text(encoding="utf-8")
