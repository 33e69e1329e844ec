import pytest

from estimators import InputError
from simstudy import load_study, run_study


def run(*overrides):
    study = load_study("joint_recovery", *overrides)
    options = {"replicates": 8, "backend": "serial", "progress": False}
    return run_study(study.experiment, study.methods, **options)


@pytest.mark.parametrize("baseline", ["weibull", "gompertz", "piecewise"])
def test_estimates_centre_on_the_scenarios_parameters(baseline):
    result = run("n=800", f"scenario.hazard.baseline={baseline}")
    rows = result.replicates

    assert result.failures.empty
    truth = rows.groupby("term")["truth"].first()
    assert truth[["beta_time_age", "alpha_slope", "D_01"]].tolist() == pytest.approx(
        [-0.0006, 3.0, 0.1 * 0.28 * 0.055]
    )
    rows = rows[~rows["term"].str.startswith("level_")]  # too skewed to standardise
    z = ((rows["estimate"] - rows["truth"]) / rows["se"]).groupby(rows["term"]).mean()
    assert z.abs().max() < 3.5 / 8**0.5


def test_a_fit_that_does_not_converge_is_a_recorded_failure():
    result = run("n=400", "scenario.marker.random_sd=[0.28,0.008]")
    assert 0 < len(result.failures) < 8
    assert result.failures["error"].str.contains("unidentified|boundary|not converged").all()


def test_causes_of_different_forms_are_refused_before_the_run():
    with pytest.raises(InputError, match="same terms and kind of baseline"):
        load_study("joint_recovery", "scenario=competing")
