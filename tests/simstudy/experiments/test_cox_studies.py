"""Short runs of the Cox studies, long enough to show what each is about."""

import pytest

from simstudy import load_study, run_study


def summary(name, *overrides, replicates):
    study = load_study(name, *overrides)
    run = run_study(
        study.experiment, study.methods, replicates=replicates, backend="serial", progress=False
    )
    assert run.failures.empty
    return run.summary.set_index(["measure", "method", "term"]).sort_index()


def test_immortal_time_gives_a_false_benefit():
    bias = summary("immortal_time", replicates=20).loc["bias"]
    assert bias.value["ever_treated", "transplant"] < -1.5
    assert (bias.value.abs() < 3.5 * bias.mcse)["start_stop"].all()


def test_recovery_finds_every_term():
    bias = summary("cox_recovery", replicates=20).loc["bias"]
    assert len(bias) == 12
    assert (bias.value.abs() < 3.5 * bias.mcse).all()


def test_naive_errors_are_too_small_under_frailty():
    se = summary("recurrent_events", "n=500", replicates=10).value["model_se"]
    assert se["robust", "engagement"] > 1.4 * se["naive", "engagement"]


def test_selection_finds_the_active_covariates_and_bic_few_others():
    selected = summary("cox_selection", replicates=3).value["selected"].unstack("method")
    active = ["x1", "x6", "x11", "x16"]
    assert selected.loc[active].mean().min() > 0.9
    assert selected.drop(active).mean().idxmin() == "bic"


def test_proportional_hazards_tests_find_a_strong_trend():
    rates = summary("ph_test", "sweep=null", "scenario.hazard.trends.x=-1", replicates=3).value
    assert rates["rejection_rate"].xs("x", level="term").to_numpy() == pytest.approx([1] * 5)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("scenario.censoring.rate=1e12", "no events"),
        ("scenario.steps.transplant.on_rate=0", "'transplant' never varies"),
        ("scenario.steps.transplant.on_rate=1e12", "the limit is"),
    ],
)
def test_a_scenario_that_cannot_be_fitted_is_refused_before_the_run(cli, setting, message):
    refusal = cli("run", "study=immortal_time", "backend=serial", setting)
    assert refusal.code == 2 and message in refusal.err
