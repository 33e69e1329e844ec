import numpy as np
import pandas as pd
import pytest

from estimators import (
    InputError,
    elastic_net_cox,
    fit_cox,
    fit_time_varying_cox,
    split_follow_up,
    stepwise_cox,
)

close = np.testing.assert_allclose


def test_stepwise_keeps_an_interaction_with_its_parts_and_a_factor_whole(table):
    data = table("cgd")
    result = stepwise_cox(
        "treat * age + C(hos_cat) + female", data, keep=["treat:age"], cluster="id"
    )
    assert result.terms[:2] == ("treat", "age") and "treat:age" in result.terms
    assert -result.steps.set_index("step").df.diff()["- C(hos_cat)"] == 3
    assert "naive_se" in result.fit.coefficients


def test_stepwise_reports_a_term_that_cannot_be_added(heart):
    result = stepwise_cox("age + x", heart.assign(x=heart.event), direction="forward")
    assert (result.terms, result.skipped) == (("age",), ("x",))


@pytest.mark.parametrize("alpha", [0.0, 0.3, 1.0])
def test_path_with_more_covariates_than_rows_meets_the_optimality_conditions(alpha):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(60, 150)) + rng.normal(size=(60, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    data = pd.DataFrame(x).add_prefix("x")
    formula = " + ".join(data)
    time = np.ceil(20 * rng.exponential(np.exp(x[:, 0] - x[:, 1])))
    data = data.assign(time=time, event=rng.random(60) < 0.8, group=np.arange(60) % 2)
    path = elastic_net_cox(formula, data, alpha=alpha, lambdas=8, strata="group")
    assert path.summary.n_selected.iloc[0] == (150 if alpha == 0 else 0)
    for strength, beta in path.coefficients.iterrows():
        null = fit_cox("1", data.assign(known=x @ beta), offset="known", strata="group")
        slope = x.T @ null.residuals("martingale") / 60 - strength * (1 - alpha) * beta
        close(slope[beta != 0], strength * alpha * np.sign(beta[beta != 0]), atol=1e-8)
        assert (np.abs(slope[beta == 0]) <= strength * alpha + 1e-8).all()


def test_elastic_net_weights_act_as_repeated_rows_and_constants_stay_out(heart):
    heart = heart.assign(w=1 + heart.id % 3, constant=0.1)
    options = {"lambdas": 5, "ties": "breslow", "penalty_factors": {"age": 0}, "id": None}
    formula = "age + surgery + year + constant"
    weighted = elastic_net_cox(formula, heart, weights="w", **options)
    repeated = elastic_net_cox(formula, heart.loc[heart.index.repeat(heart.w)], **options)
    close(weighted.coefficients, repeated.coefficients, atol=1e-7)
    assert (weighted.coefficients.constant == 0).all() and (weighted.coefficients.age != 0).all()


def test_folds_keep_a_subjects_rows_together(heart):
    # If they did not, cutting the rows would change which subjects are held out.
    pieces = split_follow_up(heart, [10, 50, 200])
    whole, split = (
        elastic_net_cox("age + year", rows, lambdas=[2 / len(rows)], folds=5, standardize=False)
        for rows in (heart, pieces)
    )
    close(whole.summary.cv_loglik.to_numpy(), split.summary.cv_loglik.to_numpy(), atol=0.02)
    close(whole.linear_predictor(heart), heart[["age", "year"]] @ whole.at("min"))
    with pytest.raises(InputError, match="splits a subject"):
        elastic_net_cox("age + year", heart, folds="transplant")
    with pytest.raises(InputError, match="id="):
        elastic_net_cox("age + year", heart.drop(columns="id"), folds=5)


def test_time_varying_band_holds_the_true_curves(table):
    curves = fit_time_varying_cox("x1 + x2", table("timecox_sim")).curves.query("time > 0.1")
    t, term = curves.time, curves.term
    truth = np.select([term == "x1", term == "x2"], [t - t**2 / 2, t / 2], np.log(0.5) * t)
    assert ((curves.band_lower < truth) & (truth < curves.band_upper)).all()
    assert (curves.band_upper > curves.upper).all()


def test_time_varying_fit_ignores_units_centring_and_the_cutting_of_rows(heart):
    other = split_follow_up(heart, [20, 77.7]).sort_values(["id", "stop"], ascending=[True, False])
    other = other.assign(start=other.start / 365, stop=other.stop / 365, age=other.age + 1948)
    days = fit_time_varying_cox("age + surgery", heart, max_time=365)
    years = fit_time_varying_cox("age + surgery", other, max_time=1)
    assert days.converged and years.converged
    columns, slopes = ["estimate", "se", "band_upper"], days.curves.term != "Intercept"
    close(365 * years.curves[slopes][columns], days.curves[slopes][columns], rtol=1e-3, atol=1e-3)
    close(years.tests.ks_p_value[1:], days.tests.ks_p_value[1:], atol=0.002)
