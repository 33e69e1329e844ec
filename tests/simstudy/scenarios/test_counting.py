"""The simulators against martingale theory, with compensators worked out on paper."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import hyp1f1

from estimators import InputError, check_start_stop
from estimators.joint.baselines import Gompertz, Piecewise, Weibull
from simstudy import load_study
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.counting.intensity import Intensity
from simstudy.scenarios.counting.process import CountingProcess, Features
from simstudy.scenarios.counting.steps import Count, Switch
from simstudy.scenarios.covariates import Normal

N = 6000


def shipped(name):
    return load_study("cox_recovery", f"scenario={name}").experiment.scenario


def draw(process, n=N):
    tables = process.tables(n, np.random.default_rng(1))
    subjects = tables["subjects"].set_index("id")
    rows = tables["start_stop"]
    return rows.assign(
        frailty=rows.id.map(subjects.get("frailty", 1.0 + 0 * subjects.time))
    ), subjects


def poisson(baseline, **options):
    return CountingProcess(Intensity(baseline=baseline), recurrent=True, max_follow_up=3, **options)


def spiked(t):
    return np.interp(t, [0, 1, 1.001, 2, 3], [0, 0.5, 2.5, 2.5, 3.5])


POISSON = {
    "homogeneous": (CountingProcess(recurrent=True, max_follow_up=3), lambda t: t),
    "weibull": (poisson(Weibull(0.3)), lambda t: t**0.3),
    "dying_out": (poisson(Gompertz(-2)), lambda t: -np.expm1(-2 * t) / 2),
    "spiked": (poisson(Piecewise((1, 1.001, 2), (0.5, 2000, 0, 1))), spiked),
}

# Each scenario's integral from 0 to t of the intensity that row r has.
COMPENSATORS = {
    **{name: (lambda p=p: p, lambda r, t, h=h: h(t)) for name, (p, h) in POISSON.items()},
    "filtered": (
        lambda: poisson(Weibull(2), at_risk=Switch(1, 2, 0.5), censoring=Censoring(rate=0.3)),
        lambda r, t: t**2,
    ),
    "trend": (
        lambda: CountingProcess(
            Intensity({"x": 1}, Weibull(1.5), {"x": -1}),
            {"x": Normal()},
            recurrent=True,
            max_follow_up=2,
        ),
        lambda r, t: np.exp(r.x) * t**1.5 * hyp1f1(1.5, 2.5, -r.x * t),
    ),
    "large_frailty": (
        lambda: CountingProcess(Intensity(baseline=Weibull(0.3), frailty_variance=8)),
        lambda r, t: r.frailty * t**0.3,
    ),
    "transplant": (
        lambda: shipped("transplant"),
        lambda r, t: np.exp(-0.2 + 0.03 * r.age - 0.7 * r.surgery) * t**0.7,
    ),
    "monetization": (
        lambda: shipped("monetization"),
        lambda r, t: (
            r.frailty
            * t**0.7
            * np.exp(-2.5 - 0.3 * r.mobile + 0.4 * r.engagement + 0.1 * r.level + 0.7 * r.promotion)
        ),
    ),
    "step_covariates": (
        lambda: shipped("step_covariates"),
        lambda r, t: (
            t**1.3 * np.exp(-2 - 0.5 * r.treated + 0.4 * r.marker + 0.3 * r.dose - 0.2 * r.dose**2)
        ),
    ),
    "many_covariates": (
        lambda: shipped("many_covariates"),
        lambda r, t: t**1.3 * np.exp(-2 + 0.4 * (r.x1 - r.x6 + r.x11 - r.x16)),
    ),
    "changing_effect": (
        lambda: shipped("changing_effect"),
        lambda r, t: np.exp(-0.7 + 0.5 * r.x + 0.5 * r.z) * -np.expm1(-0.5 * r.x * t) / (0.5 * r.x),
    ),
}


def assert_mean_zero(values):
    assert abs(values.mean()) <= 3.5 * values.std() / np.sqrt(len(values))


@pytest.mark.parametrize("name", COMPENSATORS)
def test_count_minus_compensator_is_a_martingale_with_the_compensator_as_variance(name):
    process, integral = COMPENSATORS[name]
    rows, _ = draw(process())
    check_start_stop(rows)
    whole = integral(rows, rows.stop) - integral(rows, rows.start)
    np.testing.assert_allclose(rows.cumulative_intensity, whole, rtol=1e-7, atol=1e-9)
    for t in rows.stop.quantile([0.3, 0.7, 1.0]):
        so_far = integral(rows, rows.stop.clip(upper=t)) - integral(rows, rows.start.clip(upper=t))
        compensator = rows.assign(so_far=so_far).groupby("id").so_far.sum()
        martingale = (rows.event * (rows.stop <= t)).groupby(rows.id).sum() - compensator
        assert_mean_zero(martingale)
        assert_mean_zero(martingale**2 - compensator)


@pytest.mark.parametrize("name", POISSON)
def test_poisson_arrivals_given_their_number_follow_the_normalised_intensity(name):
    process, integral = POISSON[name]
    rows, subjects = draw(process)
    arrivals = rows[rows.event == 1]
    counts = arrivals.id.map(subjects.n_events)
    assert_mean_zero((subjects.n_events == 0) - np.exp(-integral(3.0)))
    for count in (1, 2, 3):
        shares = integral(arrivals.stop[counts == count].to_numpy()).reshape(-1, count) / integral(
            3.0
        )
        for k in range(count):  # the k-th of that many ordered uniforms
            assert stats.kstest(shares[:, k], stats.beta(k + 1, count - k).cdf).pvalue > 0.001


def test_frailty_inflates_the_variance_of_counts_as_theory_says():
    process = CountingProcess(Intensity(frailty_variance=0.5), recurrent=True, max_follow_up=3)
    counts = draw(process)[1].n_events
    assert_mean_zero((counts - 3) ** 2 - (3 + 0.5 * 3**2))


def test_step_covariates_follow_their_laws():
    steps = {"on": Switch(2, 1), "count": Count(1.5)}
    rows, subjects = draw(CountingProcess(steps=steps, recurrent=True, max_follow_up=8))
    at_half = rows[(rows.start < 0.5) & (rows.stop >= 0.5)]
    assert_mean_zero(at_half.on - 2 / 3 * -np.expm1(-3 * 0.5))
    assert_mean_zero(at_half["count"] - 0.75)
    assert stats.kstest(2 * subjects.on_time, "expon").pvalue > 0.001


def test_features_have_their_correlation_or_prevalence():
    features = Features(5, correlation=0.6)
    subjects = draw(CountingProcess(features=features))[1]
    assert_mean_zero(subjects.x3 * subjects.x5 - 0.36)
    sparse = draw(CountingProcess(features=replace(features, prevalence=0.05)))[1]
    assert_mean_zero(sparse.x4 - 0.05)


def test_nobody_at_risk_gives_no_rows_but_keeps_the_subjects():
    rows, subjects = draw(CountingProcess(at_risk=Switch(0)), 5)
    assert (len(rows), len(subjects)) == (0, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hazard": Intensity({"intercept": 30}), "recurrent": True}, "the limit is"),
        ({"steps": {"x": Count(1e9)}}, "the limit is"),
        ({"hazard": Intensity({"agee": 1}), "covariates": {"age": Normal()}}, "Did you mean 'age'"),
        ({"covariates": {"stop": Normal()}}, "stop is already taken"),
        ({"hazard": Intensity({"scale(x)": 1}), "covariates": {"x": Normal()}}, "the sample"),
    ],
)
def test_bad_scenario_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        draw(CountingProcess(**options), 10)
