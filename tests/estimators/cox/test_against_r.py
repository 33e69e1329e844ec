"""Agreement with R's survival, glmnet and timereg, at the tolerances in tests/data/cox."""

import numpy as np
import pandas as pd
import pytest

from estimators import (
    elastic_net_cox,
    fit_cox,
    fit_time_varying_cox,
    kaplan_meier,
    mean_event_count,
    nelson_aalen,
    start_stop_from_wide,
    stepwise_cox,
)
from estimators.cox.time_varying import ConvergenceWarning

WITH_RESIDUALS = ["false_model", "start_stop", "aic_model", "strata", "weights_frac", "cgd_cluster"]
OTHERS = ["baseline", "full", "weights_int", "weights_frac_cluster", "cgd_strata_cluster"]
WIDE = {"stop": "futime", "event": "fustat"}
both_ties = pytest.mark.parametrize("ties", ["efron", "breslow"])


def close(actual, expected, tolerance=1e-8):
    expected = list(expected.values()) if isinstance(expected, dict) else expected
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def refit(case, table):
    data = table(case["data"]).eval("w_int = 1 + id % 3").eval("w_frac = 0.5 + (id % 4) / 2")
    options = {key: case[key] for key in ("ties", "strata", "cluster", "weights")}
    outcome = WIDE if case["data"] == "jasa" else {}
    return fit_cox(" + ".join(case["covariates"]), data, **options, **outcome), data


@both_ties
@pytest.mark.parametrize("name", WITH_RESIDUALS + OTHERS)
def test_fit(reference, table, name, ties):
    case = reference("models")[f"{name}_{ties}"]
    fit, _ = refit(case, table)
    close(fit.coefficients.estimate, case["coef"])
    close(fit.coefficients.se, case["se"])
    close(fit.covariance, case["var"])
    for value in ("loglik", "loglik_null", "aic", "bic", "concordance"):
        close(getattr(fit, value), case[value])
    for ours, theirs in {"likelihood_ratio": "lr", "wald": "wald", "score": "score"}.items():
        close(fit.tests.loc[ours], case[theirs])
    if case["cluster"]:
        close(fit.coefficients.naive_se, case["naive_se"])
        close(fit.tests.loc["robust_score"], case["robust_score"])
    for transform, lines in case["zph"].items():
        test = fit.test_proportional_hazards(transform)
        assert list(test.index) == list(lines)
        close(test, pd.DataFrame(lines).T)


@both_ties
@pytest.mark.parametrize("name", WITH_RESIDUALS)
def test_residuals(reference, table, name, ties):
    fit, data = refit(reference("models")[f"{name}_{ties}"], table)
    case = reference("residuals")[f"{name}_{ties}"]
    for kind in ("martingale", "deviance", "score", "schoenfeld", "scaled_schoenfeld"):
        close(fit.residuals(kind), case[kind])
    close(fit.residuals("martingale").groupby(data.id).sum(), case["martingale_by_id"])
    close(fit.residuals("schoenfeld").index.to_frame().T, [case["event_time"], case["event_row"]])


@both_ties
def test_functional_form(reference, heart, ties):
    case = reference("residuals")[f"null_{ties}"]
    close(fit_cox("1", heart, ties=ties).residuals("martingale"), case["martingale"])
    smooth = fit_cox("age", heart, ties=ties).functional_form("age")
    close(np.interp(case["lowess_age"], smooth.x, smooth.smooth), case["lowess_fit"])


def test_information_criteria(reference, heart):
    for case in reference("selection")["subsets"]:
        fit = fit_cox(" + ".join(case["covariates"]), heart)
        ours = [fit.criterion(name) for name in ("aic", "bic", "bic_subjects", "bic_rows")]
        close(ours, [case[name] for name in ("aic", "bic_events", "bic_subjects", "bic_rows")])


def test_stepwise(reference, heart):
    for case in reference("selection")["stepwise"]:
        criterion = "aic" if case["k"] == 2 else "bic"
        scope = " + ".join(case["scope"])
        result = stepwise_cox(scope, heart, criterion=criterion, direction=case["direction"])
        assert list(result.steps.step[1:]) == case["steps"]
        assert set(result.terms) == set(case["chosen"])
        close(result.steps[criterion], case["criterion"])
        close(result.fit.criterion(criterion), case["criterion"][-1])


@pytest.mark.parametrize(
    ("ties", "hazard"), [("breslow", "breslow"), ("efron", "breslow"), ("efron", "efron")]
)
def test_predictions(reference, heart, ties, hazard):
    curves = reference("curves")
    case = curves["cox"][f"{ties}_fit_{hazard}_hazard"]
    model = fit_cox("age + surgery + transplant", heart, ties=ties).with_baseline(hazard)
    profiles = pd.DataFrame(curves["profiles"])
    predicted = model.predict_survival(pd.concat([profiles, profiles[:1] * 0])).groupby("profile")
    for k, expected in enumerate([*case["profiles"], case["baseline_at_zero"]]):
        close(predicted.get_group(k).drop(columns="profile").T, expected)
    close(model.predict_path(pd.DataFrame(curves["path"])).T, case["path"])
    close(model.baseline_hazard().cumulative_hazard, case["baseline_at_zero"]["cumhaz"])


@pytest.mark.parametrize("by", [None, "transplant"])
@pytest.mark.parametrize(("name", "outcome"), [("jasa", WIDE), ("jasa1", {})])
def test_kaplan_meier_and_nelson_aalen(reference, table, name, outcome, by):
    cases = reference("curves")["km"]
    groups = cases[f"{name}_by_transplant"].values() if by else [cases[name]]
    expected = pd.concat(map(pd.DataFrame, groups))
    curve = kaplan_meier(table(name), by=by, **outcome)
    close(curve.loc[:, "time":], expected.loc[:, "time":"upper"])
    hazard = nelson_aalen(table(name), by=by, **outcome)
    close(hazard[["cumulative_hazard", "se"]], expected[["cumhaz", "se_cumhaz"]])


def test_mean_event_count(reference, table):
    close(mean_event_count(table("cgd")).loc[:, :"se"].T, reference("curves")["cgd_mean_count"])


def test_wide_heart_data_become_the_start_stop_table(table, heart):
    changes = {"transplant": "wait_time"}
    built = start_stop_from_wide(table("jasa"), changes, time="futime", event="fustat", nudge=0.5)
    shared = heart.columns.drop("year")
    close(built.eval("age = age - 48")[shared], heart[shared])


@pytest.mark.parametrize(
    ("name", "tolerance"), [("published", 1e-6), ("fixed_theta", 1e-6), ("exact_df4", 1e-5)]
)
def test_penalised_splines(reference, heart, name, tolerance):
    case = reference("pspline")[name]
    given = ["", ""] if name == "exact_df4" else [f", theta={theta}" for theta in case["theta"]]
    fit = fit_cox(f"pspline(age{given[0]}) + surgery + pspline(year{given[1]})", heart)
    close(fit.test_terms(), pd.DataFrame(case["table"]).T, tolerance)
    close([spline.theta for spline in fit.splines.values()], case["theta"], tolerance)
    close(fit.coefficients[["estimate", "se"]].T, [case["coef"], case["se"]], tolerance)
    close(fit.tests.loc["likelihood_ratio"][:2], [case["lr"], sum(case["df"])], tolerance)
    for variable, curve in case["curves"].items():
        close(fit.term_curve(variable, points=25)[["x", "estimate", "se"]].T, curve, tolerance)


def test_time_varying_coefficients(reference, table):
    case = reference("timecox")["simulated"]
    fit = fit_time_varying_cox("x1 + x2", table("timecox_sim"), resamples=5000, as_timereg=True)
    assert fit.converged
    curves = fit.curves.pivot(index="time", columns="term")
    close(curves["estimate"], case["cum"][1:], 1e-6)
    close(curves["model_se"] ** 2, case["var"][1:], 1e-6)
    close(curves["se"] ** 2, case["robust_var"][1:], 1e-6)
    close(fit.tests[["ks", "cvm"]].T, [case["ks"], case["cvm"]], 1e-6)
    p_values = fit.tests[["ks_p_value", "cvm_p_value"]].T
    np.testing.assert_allclose(p_values, [case["ks_p"], case["cvm_p"]], atol=0.04)


def test_published_time_varying_fit_is_reproduced_and_flagged(reference, heart):
    case = reference("timecox")["published"]
    with pytest.warns(ConvergenceWarning, match="NOT converged"):
        fit = fit_time_varying_cox(
            "age + surgery", heart, iterations=20, resamples=5000, as_timereg=True
        )
    assert not fit.converged
    np.testing.assert_allclose(fit.tests[["ks", "cvm"]].T, [case["ks"], case["cvm"]], rtol=1e-3)
    p_values = fit.tests[["ks_p_value", "cvm_p_value"]].T
    np.testing.assert_allclose(p_values, [case["ks_p"], case["cvm_p"]], atol=0.04)


@pytest.mark.parametrize(
    "name",
    [
        *("right_breslow", "right_efron", "right_breslow_raw"),
        *("start_stop_breslow", "start_stop_efron", "start_stop_efron_raw"),
    ],
)
def test_elastic_net(reference, table, name):
    case = reference("enet")[name]
    data = table("enet_right" if name.startswith("right") else "enet_start_stop")
    formula = " + ".join(data.filter(regex="^x"))
    options = {key: case[key] for key in ("ties", "alpha", "standardize")}
    options["penalty_factors"] = case["penalty_factor"]
    close(elastic_net_cox(formula, data, lambdas=1, **options).summary.index, [case["lambda_max"]])
    path = elastic_net_cox(formula, data, lambdas=case["lambda"], folds="fold", **options)
    close(path.coefficients, case["coef"], 1e-6)
    close(path.summary.objective, case["objective"], 1e-9)
    close(path.summary.cv_loglik, case["cv_loglik"], 1e-6)
    if case["ties"] == "breslow":
        glmnet = case["cv_glmnet"]
        close(path.summary[["cv_deviance", "cv_se"]].T, [glmnet["cvm"], glmnet["cvsd"]], 1e-6)
        close([path.lambda_min, path.lambda_1se], [glmnet["lambda_min"], glmnet["lambda_1se"]])
