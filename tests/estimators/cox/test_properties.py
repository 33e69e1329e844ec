"""Invariances, brute-force checks and refusals of the Cox fit."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from estimators import (
    CoxModel,
    FitError,
    InputError,
    fit_cox,
    fit_piecewise_cox,
    split_follow_up,
)
from estimators.cox.follow_up import check_follow_up
from estimators.cox.likelihood import PartialLikelihood
from estimators.cox.ranges import count_up_to
from estimators.cox.risk_sets import RiskSets
from estimators.cox.solve import fit_cox_arrays

MAIN = "age + surgery + transplant"
close = np.testing.assert_allclose


def random_rows(seed, n=80):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 12, n)
    columns = {"start": start, "stop": start + rng.integers(1, 8, n), "event": rng.random(n) < 0.6}
    return rng, columns | {"strata": rng.integers(0, 3, n), "weights": rng.uniform(0.5, 2, n)}


def brute_force(rows, predictor, x, ties):
    """The log-likelihood, score and information, one risk set at a time and on the log scale."""
    loglik = score = information = 0.0
    for stratum, time in set(zip(rows.strata[rows.event], rows.stop[rows.event], strict=True)):
        at_risk = (rows.strata == stratum) & (rows.start < time) & (time <= rows.stop)
        dying = at_risk & rows.event & (rows.stop == time)
        loglik += rows.weights[dying] @ predictor[dying]
        score += x[:, dying] @ rows.weights[dying]
        for j in range(dying.sum()):
            weights = (rows.weights * (1 - dying * (ties == "efron") * j / dying.sum()))[at_risk]
            log_total = logsumexp(predictor[at_risk], b=weights)
            shares = weights * np.exp(predictor[at_risk] - log_total)
            mean, weight = x[:, at_risk] @ shares, rows.weights[dying].mean()
            deviations = x[:, at_risk] - mean[:, None]
            loglik, score = loglik - weight * log_total, score - weight * mean
            information += weight * (deviations * shares) @ deviations.T
    return loglik, score, information


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("spread", [1, 5, 60])
@pytest.mark.parametrize("seed", range(4))
def test_likelihood_matches_brute_force_even_for_extreme_predictors(seed, spread, ties):
    rng, columns = random_rows(seed)
    rows, x = check_follow_up(columns), rng.normal(size=(2, 80))
    predictor = spread * rng.normal(size=80)
    point = PartialLikelihood(RiskSets.of(rows, ties), predictor)
    loglik, score, information = brute_force(rows, predictor, x, ties)
    assert point.careful or spread < 60
    close(point.loglik, loglik, rtol=1e-8)
    close(x @ point.gradient, score, atol=1e-6)
    close(point.information(x), information, atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
def test_bucket_search_matches_bisection_on_skewed_times(size):
    rng = np.random.default_rng(size)
    ordered = np.sort(rng.lognormal(0, 4, size))
    values = np.concatenate([ordered, rng.lognormal(0, 5, 3000), [-1.0]])
    assert (count_up_to(ordered, values) == np.searchsorted(ordered, values, "right")).all()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_influence_is_the_derivative_in_the_weights(ties):
    rng, columns = random_rows(7, n=40)
    x, weights = rng.normal(size=(40, 2)), columns.pop("weights")
    fit = fit_cox_arrays(x, **columns, weights=weights, ties=ties)
    q = rng.normal(size=fit.times.size)
    for row in range(0, 40, 3):
        up, down = (
            fit_cox_arrays(
                x, **columns, weights=weights * np.exp(h * (np.arange(40) == row)), ties=ties
            )
            for h in (1e-4, -1e-4)
        )
        close(fit.influence[row], (up.beta - down.beta) / 2e-4, atol=1e-6)
        close(fit.hazard_influence(q)[row], (up.hazard - down.hazard) @ q / 2e-4, atol=1e-5)


def test_rows_split_at_arbitrary_times_and_shuffled_give_the_same_fit(heart):
    cuts = np.append(np.random.default_rng(1).uniform(0, 1000, 30), [5, 15, 35])
    pieces = split_follow_up(heart, cuts).sample(frac=1, random_state=1)
    whole, split = fit_cox(MAIN, heart, cluster="id"), fit_cox(MAIN, pieces, cluster="id")
    assert len(pieces) > 3 * len(heart)
    close(split.coefficients, whole.coefficients, rtol=1e-8)
    close(split.model.baseline_hazard(), whole.model.baseline_hazard(), rtol=1e-8)
    close(split.concordance, whole.concordance)
    by_subject = split.residuals("martingale").groupby(pieces.id).sum()
    close(by_subject, whole.residuals("martingale").groupby(heart.id).sum(), atol=1e-9)


@pytest.mark.parametrize("formula", [MAIN, "pspline(age) + surgery"])
def test_units_and_centring_change_nothing(heart, formula):
    other = heart.assign(
        start=heart.start / 365.25, stop=heart.stop / 365.25, age=1e3 * heart.age + 1e9
    )
    days, years = fit_cox(formula, heart), fit_cox(formula, other)
    close(years.coefficients.z, days.coefficients.z, rtol=1e-6)
    close(years.model.predict_risk(other, 1), days.model.predict_risk(heart, 365.25), rtol=1e-6)


def test_times_that_differ_by_rounding_are_tied(heart):
    noise = 1 + 1e-15 * np.random.default_rng(1).integers(-2, 3, len(heart))
    close(fit_cox(MAIN, heart.assign(stop=heart.stop * noise)).loglik, fit_cox(MAIN, heart).loglik)


def test_offset_stands_in_for_a_known_coefficient(heart):
    full = fit_cox(MAIN, heart)
    heart["known"] = full.coefficients.estimate["age"] * heart.age
    fixed = fit_cox("surgery + transplant", heart, offset="known")
    close(fixed.coefficients.estimate, full.coefficients.estimate[1:], rtol=1e-7)
    close(fixed.model.predict_risk(heart, 300), full.model.predict_risk(heart, 300), rtol=1e-7)


def test_r_style_outcome_names_the_columns(table, heart):
    wide = fit_cox("Surv(futime, fustat) ~ surgery + transplant + age", table("jasa"))
    long = fit_cox(f"Surv(start, stop, event) ~ {MAIN}", heart)
    assert round(wide.coefficients.estimate["transplant"], 4) == -1.7171
    assert round(long.coefficients.estimate["transplant"], 4) == 0.0141


def test_robust_spline_tests_do_not_reject_a_covariate_of_noise(table):
    data = table("cgd")
    data["noise"] = np.random.default_rng(1).normal(size=200)[data.id]
    assert (
        fit_cox("treat + pspline(noise)", data, cluster="id").test_terms().p_value[1:].min() > 0.01
    )


def test_full_likelihood_matches_a_general_optimiser(heart):
    fit = fit_piecewise_cox(MAIN, heart, breaks=[30, 200])
    pieces = split_follow_up(heart, [30, 200])
    x = np.column_stack([pieces[["age", "surgery", "transplant"]], np.eye(3)[pieces.period]])
    exposure, event = (pieces.stop - pieces.start).to_numpy(), pieces.event.to_numpy()

    def hessian(theta):
        return (x.T * exposure * np.exp(x @ theta)) @ x

    best = minimize(
        lambda theta: exposure @ np.exp(x @ theta) - event @ x @ theta,
        [0, 0, 0, -5, -5, -5],
        jac=lambda theta: x.T @ (exposure * np.exp(x @ theta) - event),
        hess=hessian,
        method="trust-exact",
        tol=1e-9,
    )
    se = np.sqrt(np.diag(np.linalg.inv(hessian(best.x))))
    close(fit.loglik, -best.fun)
    close([*fit.coefficients.estimate, *np.log(fit.baseline.rate)], best.x, atol=1e-6)
    close([*fit.coefficients.se, *(fit.baseline.se / fit.baseline.rate)], se, rtol=1e-6)
    with pytest.raises(FitError, match=r"no events in \(1500, 1799\]"):
        fit_piecewise_cox(MAIN, heart, breaks=[1500])


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        (lambda d: d.assign(x=d.event), "age + x", "no finite maximum in 'x'"),
        (lambda d: d.assign(x=-d.stop), "x", "no finite maximum in 'x'"),
        (lambda d: d.assign(x=(d.id > 98) & (d.event == 0)), "x + age", "maximum in 'x':"),
        (lambda d: d.assign(x=2 * d.age - 0.1), "age + surgery + x", "'age', 'x' are collinear"),
        (lambda d: d.assign(x=0.1), "age + x", "'x' does not vary"),
        (lambda d: d.assign(event=0), "age", "no events"),
        (lambda d: d.assign(event=d.event + 1), "age", r"1/2 coding.*competing risks"),
        (
            lambda d: d.assign(start=d.start.mask(d.index == 1, 5)),
            "age",
            "not before 'stop' in data row 2",
        ),
        (
            lambda d: d.assign(start=d.start.mask(d.index == 4, 30)),
            "age",
            "overlap in time: data rows 4, 5",
        ),
        (lambda d: d.drop(columns="start"), "age", "overlap in time.*start="),
        (
            lambda d: d.assign(stop=d.stop.mask(d.index == 2)),
            "age",
            "'stop' is missing in data row 3",
        ),
        (lambda d: d, "age + age:stop", "looks into the future"),
        (lambda d: d, "pspline(surgery)", "Lower df"),
        (lambda d: d[:0], "age", "no rows"),
    ],
)
def test_bad_data_are_refused_by_name(heart, change, formula, message):
    with pytest.raises(InputError, match=message):
        fit_cox(formula, change(heart))


@pytest.mark.parametrize("seed", range(20))
def test_five_events_give_an_error_or_a_finite_fit_with_a_caution(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"time": rng.random(12), "event": np.arange(12) < 5})
    data = data.assign(a=rng.normal(size=12), b=rng.permutation(12) < 3)
    try:
        fit = fit_cox("a + b", data)
    except FitError as error:
        assert "'b'" in str(error)
    else:
        assert (fit.coefficients.se < 20).all()
        assert "5 events for 2 degrees of freedom" in repr(fit)


def test_one_wild_covariate_value_is_not_taken_for_separation(table):
    data = table("jasa")
    first_death = data.futime.idxmin()
    data.loc[first_death, "age"] = 5000
    fit, rest = (fit_cox("Surv(futime, fustat) ~ age", d) for d in (data, data.drop(first_death)))
    close(fit.coefficients, rest.coefficients, rtol=1e-6)


def test_saved_model_predicts_as_before(heart, tmp_path):
    heart["era"] = pd.cut(heart.year, 3, labels=["early", "middle", "late"])
    model = fit_cox("pspline(age, df=3) + era + transplant", heart, strata="surgery").model
    model.save(tmp_path / "model.json")
    loaded, new = CoxModel.load(tmp_path / "model.json"), heart[heart.era == "late"]
    pd.testing.assert_frame_equal(loaded.predict_survival(new), model.predict_survival(new))
    curves = model.predict_survival(heart, [30, 300]).pivot(index="profile", columns="time")
    close(loaded.predict_risk(heart, 300, since=30), 1 - curves.survival[300] / curves.survival[30])
    with pytest.raises(InputError, match="'era' has a level that the model has not seen: 'next'"):
        loaded.predict_risk(new.assign(era="next"), 30)
    with pytest.raises(InputError, match=r"'surgery' has a level .* '2'"):
        loaded.predict_risk(new.assign(surgery=2), 30)
    with pytest.warns(UserWarning, match="Follow-up ended at 1799"):
        loaded.predict_risk(new, 5000)


def test_model_of_format_version_1_still_opens(reference):
    model = CoxModel.from_dict(reference("model_format_1"))
    curves = reference("curves")
    predicted = model.predict_survival(pd.DataFrame(curves["profiles"])[:1])
    close(
        predicted.se, curves["cox"]["efron_fit_efron_hazard"]["profiles"][0]["se_surv"], rtol=1e-8
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"format_version": 2}, "version 2"),
        ({"model": "joint"}, "not a cox"),
        ({"centre": 1}, "damaged"),
    ],
)
def test_damaged_model_file_is_refused(reference, tmp_path, damage, message):
    (tmp_path / "model.json").write_text(json.dumps(reference("model_format_1") | damage))
    with pytest.raises(InputError, match=message):
        CoxModel.load(tmp_path / "model.json")


def test_results_print_with_names_as_text(heart):
    fit = fit_cox("`<b>` + surgery", heart.rename(columns={"age": "<b>"}))
    assert "170 rows, 103 subjects, 75 events" in repr(fit)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "Log likelihood" in repr(fit_cox("1", heart))


def test_several_strata_columns_act_as_their_combinations(heart):
    crossed = fit_cox("age", heart, strata=["surgery", "transplant"])
    heart["both"] = 2 * heart.surgery + heart.transplant
    single, loaded = (
        fit_cox("age", heart, strata="both"),
        CoxModel.from_dict(crossed.model.to_dict()),
    )
    close(crossed.loglik, single.loglik)
    close(loaded.predict_risk(heart[5:9], 99), single.model.predict_risk(heart[5:9], 99))


def test_smooth_of_a_binary_covariate_is_its_two_means(heart):
    fit = fit_cox("surgery", heart)
    close(
        fit.functional_form("surgery").smooth,
        heart.assign(m=fit.null_residuals).groupby("surgery").m.mean(),
    )
