from functools import cache

import numpy as np
import pandas as pd
import pytest

from estimators import InputError, fit_joint_model
from estimators.joint.history import History
from simstudy import (
    Estimands,
    fitted_scenario,
    load_example,
    simulate,
    simulate_cohort,
    true_accuracy,
)
from simstudy.scenarios.fitted import CohortCensoring, CohortVisits

VISITS = load_example("pbc_visits").assign(bili=lambda table: np.exp(table["log_bili"]))
SUBJECTS = load_example("pbc_subjects")
SUBJECTS["sex"] = SUBJECTS["sex"].map({0: "male", 1: "female"})


@cache
def model():
    return fit_joint_model(SUBJECTS, VISITS, "log(bili) ~ sex + time", "age").model


def test_reverse_kaplan_meier_by_hand():
    # At time 2 the event leaves first, so 1 of 3 is censored; at time 3, 1 of 2.
    censoring = CohortCensoring.of(np.array([1.0, 2, 2, 3, 4]), np.array([0, 0, 1, 1, 0], bool))
    chance = censoring.uncensored([None], np.array([1.9, 2, 3, 9]))
    np.testing.assert_allclose(chance, [[1, 2 / 3, 1 / 3, 1 / 3]])


def test_visits_go_on_as_for_those_who_stayed():
    times = np.array([0, 0.9, 0, 1.1, 2.1, 0.1, 1.2, 2.2, 3.2])
    history = History.from_long(np.repeat([0, 1, 2], [2, 3, 4]), times, times, 3)
    schedules = CohortVisits.of(history, np.array([1.5, 2.5, 4.0]), np.arange(3)).schedules
    assert schedules[0].tolist() in ([0, 0.9, 2.1, 3.2], [0, 0.9, 2.2, 3.2])
    assert schedules[1:].tolist() == [[0, 1.1, 2.1, 3.2], [0.1, 1.2, 2.2, 3.2]]


def test_the_simulated_cohort_is_like_the_real_one():
    comparison = fitted_scenario(model(), SUBJECTS, VISITS).side_by_side()
    summary = comparison.summary.set_index("statistic")
    assert summary.loc["share with the event", "real"] == 169 / 312
    assert summary.loc["visits per subject", "real"] == 1945 / 312
    chosen = summary.loc[["share with the event", "visits per subject", "median follow-up"]]
    np.testing.assert_allclose(chosen["simulated"], chosen["real"], rtol=0.07)
    curves = (
        comparison.curves.query("time < 12").set_index(["curve", "cohort"])["value"].sort_index()
    )
    np.testing.assert_allclose(*(curves["uncensored", c] for c in ("real", "simulated")), atol=0.02)
    np.testing.assert_allclose(*(curves["visits", c] for c in ("real", "simulated")), rtol=0.04)


def test_covariates_are_whole_real_rows_whatever_their_order():
    first, second = (
        simulate_cohort(fitted_scenario(model(), subjects, VISITS), 300, 1).subjects_table()
        for subjects in (SUBJECTS, SUBJECTS[::-1])
    )
    pd.testing.assert_frame_equal(first, second)
    rows = {tuple(row) for row in SUBJECTS[["age", "sex", "drug"]].to_numpy()}
    assert {tuple(row) for row in first[["age", "sex", "drug"]].to_numpy()} <= rows


def test_simulated_events_follow_the_true_values():
    scenario, window = fitted_scenario(model(), SUBJECTS, VISITS), {"landmarks": (2,), "horizon": 3}
    table = simulate(scenario, 20_000, **window)["subjects"].query("uncensored_time > 2")
    estimands = Estimands(**window, metrics=("event_risk",))
    truth = true_accuracy(scenario, ["true_risk"], estimands).curves["truth"].item()
    assert (table["uncensored_time"] <= 5).mean() == pytest.approx(truth, abs=0.012)


def test_a_saved_model_is_a_scenario_of_the_commands(cli, tmp_path):
    model().save("model.json")
    SUBJECTS.to_csv("s.csv", index=False)
    VISITS.to_csv("v.csv", index=False)
    scenario = ["scenario=fitted", "scenario.model=model.json", "scenario.subjects=s.csv"]
    scenario += ["scenario.visits=v.csv", "landmarks=[1]", "horizon=3"]
    small = ["n=300", "replicates=3", "n_jobs=1", "report=false", "tolerance=0.01"]
    result = cli("run", *scenario, *small, "scenario.censoring=dropout", "out=run")
    assert result.code == 0, result.err
    assert pd.read_csv(tmp_path / "run" / "failures.csv").empty
    result = cli("plan", *scenario, "width=0.2", "replicates=0", "out=plan")
    assert result.code == 0, result.err


def test_a_cohort_that_does_not_fit_the_model_is_refused():
    with pytest.raises(InputError, match="'age'"):
        fitted_scenario(model(), SUBJECTS.drop(columns="age"), VISITS)
    with pytest.raises(InputError, match="'other'"):
        fitted_scenario(model(), SUBJECTS.assign(sex="other"), VISITS)
    with pytest.raises(InputError, match="event codes are 0, 2"):
        fitted_scenario(model(), SUBJECTS.assign(event=2 * SUBJECTS["event"]), VISITS)
