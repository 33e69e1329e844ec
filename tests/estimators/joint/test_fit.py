import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from estimators import InputError, fit_joint_model, fit_mixed_model
from estimators.formulas import build_design
from estimators.joint.fit import refit
from estimators.joint.layout import Layout
from estimators.joint.likelihood import Likelihood
from estimators.joint.sample import TimeRule, standardise
from estimators.joint.tables import read_follow_up
from tests.estimators.joint.brute import Subject

DATA = Path(__file__).parents[2] / "data" / "joint"
MARKER = "log_bili ~ age + time"


def first(pbc, n):
    return pbc[0][:n], pbc[1][pbc[1]["id"] <= n]


def with_second_cause(subjects):
    return subjects.assign(event=subjects["event"] * (1 + (subjects["id"] % 3 == 0)))


@pytest.mark.parametrize("file", sorted(DATA.glob("fit_*.json")), ids=lambda file: file.stem)
def test_reference_fits(pbc, file):
    reference = json.loads(file.read_text())
    model, expected = reference["model"], pd.DataFrame(reference["parameters"]).T
    options = {key: model.get(key) for key in ("association", "baseline", "knots")}

    fit = fit_joint_model(*pbc, model["marker_formula"], "age + drug", **options)

    assert fit.converged
    assert set(fit.coefficients.index) == set(expected.index)
    found = fit.coefficients.loc[expected.index]
    assert fit.loglik == pytest.approx(reference["loglik"], abs=0.01)
    np.testing.assert_allclose((found.estimate - expected.estimate) / expected.se, 0, atol=0.01)
    np.testing.assert_allclose(found.se, expected.se, rtol=0.005)
    np.testing.assert_allclose((found.estimate - expected.jm_estimate) / expected.se, 0, atol=0.1)
    np.testing.assert_allclose(found.se, expected.jm_se, rtol=0.05)
    assert fit.aic == pytest.approx(-2 * fit.loglik + 2 * len(expected))
    assert fit.bic == pytest.approx(-2 * fit.loglik + np.log(312) * len(expected))


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("sex * ns(time, df=2)", {"random": "ns(time, df=2)", "baseline": "gompertz"}),
        ("bs(time, df=4)", {"baseline": "spline"}),
        ("time + pmax(time - 2, 0)", {"random": "1", "competing": True, "association": "value"}),
    ],
)
def test_the_likelihood_of_curves_and_splines_matches_brute_force(pbc, terms, options):
    subjects, visits = first(pbc, 40)
    subjects = with_second_cause(subjects) if "competing" in options else subjects
    fit = fit_joint_model(subjects, visits, f"log_bili ~ {terms}", "age", **options)
    model, long = fit.model, visits.merge(subjects[["id", "sex"]])
    fixed = build_design(terms, long)[0]
    random = build_design(options.get("random", "time"), long)[0]
    beta = np.array(list(model.marker.coefficients.values()))

    class Smooth(Subject):  # these hazards need few panels, which keeps the test quick
        def edges(self, start, end, count):
            every = super().edges(start, end, count)
            return every[(every == 0) | (every > end * (1e-7 if model.competing else 0.1))]

    total = 0.0
    for row in subjects.itertuples():
        own = visits[visits["id"] == row.id]
        subject = Smooth(
            model,
            lambda t, sex=row.sex: fixed.matrix({"time": t, "sex": 0 * t + sex}) @ beta,
            lambda t: random.matrix({"time": t}),
            [h.coefficients["intercept"] + h.coefficients["age"] * row.age for h in model.hazards],
            model.marker.basis.breaks,
            panels=1,
        )
        measured = own["time"].to_numpy(), own["log_bili"].to_numpy()
        total += subject.loglik(*measured, row.time, row.event, 25 if "df=2" in terms else 41)

    assert fit.can_predict
    assert fit.loglik == pytest.approx(total, abs=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"baseline": "weibull", "random": "time + pmax(time - 2, 0)"},
        {"baseline": "spline", "association": "slope"},
        {"baseline": "piecewise", "competing": True},
    ],
)
def test_gradient_and_information_are_the_derivatives(pbc, options):
    subjects, visits = first(pbc, 100)
    subjects = with_second_cause(subjects) if "competing" in options else subjects
    fit = fit_joint_model(subjects, visits, "log_bili ~ sex * time", "age", **options)
    model = fit.model
    layout = Layout.of(model.marker, model.hazards, model.uncertainty.association)
    in_marker, in_hazard = model.term_columns(subjects, 100)
    follow_up = read_follow_up(subjects, visits, "log_bili", competing=True)
    rows = np.array([in_marker(term) for term in layout.marker_terms]), in_hazard("age")[None]
    sample, to_user, shift = standardise(layout, follow_up, *rows)
    likelihood = Likelihood(layout, sample, 13 if "random" in options else 25, TimeRule(layout, 1))
    best = np.linalg.solve(to_user, layout.vector(model.marker, model.hazards) - shift)
    root = np.linalg.solve(to_user, model.uncertainty.root())
    rng = np.random.default_rng(1)
    point = likelihood(best + 0.3 * root @ rng.normal(size=best.size))

    for step in 1e-3 * rng.normal(size=(3, best.size)) @ root.T:
        up, down = likelihood(point.theta + step), likelihood(point.theta - step)
        assert (up.loglik - down.loglik) / 2 == pytest.approx(point.gradient @ step, abs=2e-6)
        change = (down.gradient - up.gradient) / 2 - point.information @ step
        np.testing.assert_allclose(root.T @ change, 0, atol=1e-5)


def test_the_mixed_model_alone_is_the_multivariate_normal_maximum(pbc):
    subjects, visits = first(pbc, 60)
    fit = fit_mixed_model(subjects, visits, "log_bili ~ time")
    marker = fit.model.marker
    beta = np.array(list(marker.coefficients.values()))

    loglik, score, last = 0.0, np.zeros(2), []
    for _, own in visits.groupby("id"):
        z = np.column_stack([np.ones(len(own)), own["time"]])
        covariance = z @ marker.covariance @ z.T + marker.sigma**2 * np.eye(len(own))
        loglik += multivariate_normal(z @ beta, covariance).logpdf(own["log_bili"])
        pull = z.T @ np.linalg.solve(covariance, own["log_bili"] - z @ beta)
        score += pull
        last.append((beta + marker.covariance @ pull) @ [1, 20])

    assert fit.converged
    assert list(fit.coefficients.index[-4:]) == ["sigma", "D_00", "D_01", "D_11"]
    assert fit.loglik == pytest.approx(loglik, abs=1e-8)
    np.testing.assert_allclose(score, 0, atol=1e-5)
    np.testing.assert_allclose(fit.model.predict_marker(subjects, visits, [20])[:, 0], last)


@pytest.mark.parametrize(
    ("terms", "baseline"), [("age * time", "weibull"), ("age + ns(time, df=2)", "piecewise")]
)
def test_units_and_centring_change_nothing(pbc, terms, baseline):
    subjects, visits = pbc
    other = (
        subjects.assign(time=subjects["time"] * 365.25, age=subjects["age"] + 2000),
        visits.assign(time=visits["time"] * 365.25, log_bili=1000 * visits["log_bili"] + 5000),
    )
    fit, moved = (
        fit_joint_model(*tables, f"log_bili ~ {terms}", "age + drug", baseline=baseline)
        for tables in (pbc, other)
    )

    assert moved.converged
    jacobian = 1945 * np.log(1000) + 169 * np.log(365.25)
    assert moved.loglik + jacobian == pytest.approx(fit.loglik, abs=1e-6)
    scale = pd.Series({"gamma_age": 1, "alpha_value": 1e-3, "alpha_slope": 0.36525, "sigma": 1e3})
    for column in ("estimate", "se"):
        ratio = (moved.coefficients[column] / fit.coefficients[column])[scale.index]
        np.testing.assert_allclose(ratio, scale, rtol=1e-5)
    np.testing.assert_allclose(
        moved.model.predict_risk(*other, 365.25 * np.array([1, 4]), 3 * 365.25),
        fit.model.predict_risk(*pbc, [1, 4], 3),
        atol=1e-6,
    )


def test_row_order_and_the_type_of_ids_change_nothing(pbc, fit_b):
    subjects, visits = (table.sample(frac=1, random_state=1) for table in pbc)
    fit = refit(fit_b.model, subjects, visits.astype({"id": str}))
    pd.testing.assert_frame_equal(fit.coefficients, fit_b.coefficients, rtol=1e-6)


def test_visits_without_the_marker_are_counted_and_subjects_without_visits_stay(pbc):
    subjects, visits = pbc
    gone = visits["id"] % 10 == 0
    fit = fit_joint_model(subjects, visits.assign(log_bili=visits["log_bili"].mask(gone)), MARKER)
    assert (fit.n_subjects, fit.n_visits) == (312, (~gone).sum())
    assert f"{gone.sum()} visits lack the marker" in repr(fit)
    assert fit.loglik == fit_joint_model(subjects, visits[~gone], MARKER).loglik


def test_five_events_are_refused(pbc):
    subjects, visits = pbc
    subjects["event"] *= subjects["event"].cumsum() <= 5
    with pytest.raises(InputError, match="Too few events: 5 events"):
        fit_joint_model(subjects, visits, MARKER, association="value")


@pytest.mark.parametrize("share", [1, 20])
def test_a_covariate_that_separates_is_named(pbc, share):
    subjects, visits = pbc
    subjects["spared"] = (subjects["event"] == 0) & (subjects["id"] % share == 0)
    fit = fit_joint_model(subjects, visits, MARKER, "age + spared")
    assert (fit.converged, fit.status) == (False, "unidentified")
    assert fit.message.startswith("gamma_spared tends to infinity")
    assert fit.coefficients["se"].isna().all()


def test_zero_slope_variance_gets_a_status(pbc):
    subjects, visits = pbc
    rng = np.random.default_rng(1)
    # Errors with no trend within any subject leave even less than chance to the slopes.
    visits["error"] = rng.normal(size=len(visits))
    for _, own in visits.groupby("id"):
        z = np.column_stack([np.ones(len(own)), own["time"]])
        visits.loc[own.index, "error"] -= z @ np.linalg.lstsq(z, own["error"])[0]
    visits["y"] = visits.groupby("id")["log_bili"].transform("first") + 0.3 * visits["error"]

    by_value = fit_joint_model(subjects, visits, "y ~ time", association="value")
    by_slope = fit_joint_model(subjects, visits, "y ~ time")

    assert (by_value.status, by_value.converged, by_value.can_predict) == ("boundary", False, True)
    assert np.isfinite(by_value.model.predict_risk(subjects, visits, [2], 3)).all()
    assert (by_slope.status, by_slope.can_predict) == ("unidentified", False)
    assert "alpha_slope" in by_slope.message


def test_a_search_that_is_cut_short_does_not_claim_convergence(pbc, monkeypatch):
    monkeypatch.setattr("estimators.joint.optimum.RESOLUTIONS", ((3, 0.75),))
    assert fit_joint_model(*pbc, MARKER).status == "not converged"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hazard": "age + months"}, "'months' is constant, or collinear with the baseline, age"),
        ({"marker": "log_bili ~ age + months + time"}, "'months' is constant, or collinear"),
        ({"marker": "log_bili ~ time + I(2 * time)"}, "collinear over the visits"),
        ({"marker": "log_bili ~ time + pmax(time - 50, 0)"}, "constant or collinear"),
        ({"marker": "age + time"}, "needs a response"),
        ({"marker": "log_bili ~ albumin + time"}, "Covariates are read from subjects"),
        ({"marker": "log_bili ~ I(age * time)"}, "age:time"),
        ({"marker": "log_bili ~ log(time + 1)"}, "not made of cubic pieces"),
        ({"marker": "log_bil ~ time"}, "Did you mean 'log_bili'"),
        ({"hazard": "time"}, "'time' cannot be a covariate"),
        ({"random": "age"}, "only functions of time"),
        ({"random": "time | id"}, "takes only terms"),
        ({"random": "ns(time, df=3)"}, "at most 2 functions"),
        ({"association": ["area"]}, "value, slope or both"),
        ({"baseline": "weibul"}, "Did you mean 'weibull'"),
        ({"knots": [2]}, "piecewise or spline"),
        ({"baseline": "piecewise", "knots": [2, 50]}, "No events lie between 50 and inf"),
        ({"level": 95}, "level must lie"),
    ],
)
def test_a_wrong_model_is_refused(pbc, options, message):
    subjects, visits = pbc
    with pytest.raises(InputError, match=message):
        fit_joint_model(
            subjects.assign(months=12 * subjects["age"]), visits, **{"marker": MARKER, **options}
        )


def test_all_problems_of_the_tables_are_named_at_once(pbc):
    subjects, visits = pbc
    subjects.loc[4, "event"] = 2
    visits.loc[1, "time"] = 1.2  # subject 1 died at 1.095
    visits.loc[5, "id"] = 999
    with pytest.raises(InputError, match="3 problems") as refusal:
        fit_joint_model(subjects, visits, MARKER)
    assert "nor 1 in data row 5 (id 5)" in str(refusal.value)
    assert "after the end of its subject's follow-up in data row 2 (id 1)" in str(refusal.value)
    assert "not among the subjects in data row 6 (id 999)" in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, v: (s.assign(id=s["id"].clip(2)), v), "repeated in data rows 1, 2"),
        (
            lambda s, v: (s.assign(age=s["age"].mask(s["id"] == 3)), v),
            "'age' is missing in data row 3",
        ),
        (lambda s, v: (s, v.assign(id=v["id"].map("{:03}".format))), "'1' and '001'"),
        (lambda s, v: (s, v[v["time"] == 0]), "repeated measurements"),
        (lambda s, v: (s, v.assign(log_bili=2.0)), "does not vary"),
    ],
)
def test_unusable_tables_are_refused(pbc, change, message):
    with pytest.raises(InputError, match=message):
        fit_joint_model(*change(*pbc), MARKER)


def test_a_notebook_shows_terms_as_text(fit_b):
    table = fit_b.coefficients.rename(index={"gamma_age": "<b>"})
    assert "&lt;b&gt;" in replace(fit_b, coefficients=table)._repr_html_()
