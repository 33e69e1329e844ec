"""Simulated cohorts against the stated model, written out by hand."""

import itertools

import numpy as np
import pytest
from scipy import stats

from estimators.errors import InputError
from simstudy.scenarios.cohort import simulate_cohort
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import RegularVisits, Visits
from tests.simstudy.scenarios import by_hand
from tests.simstudy.scenarios.by_hand import assert_mean_zero, scenario

UNCENSORED = "scenario.censoring=none"


def test_covariates_effects_and_errors_have_the_stated_laws():
    subjects = scenario().subjects(Draws(40_000, np.random.default_rng(1)), until=3)
    x, b = subjects.covariates, subjects.effects

    assert stats.kstest(x["age"], stats.truncnorm(-32 / 13, 35 / 13, 50, 13).cdf).pvalue > 0.001
    assert_mean_zero(x["sex"] - 0.62, x["cv"], x["age"], b[:, 0])
    assert_mean_zero(x["cv"] - 0.33, x["age"], b[:, 1])
    whitened = np.linalg.solve(np.linalg.cholesky(by_hand.COVARIANCE), b.T)
    start, slope = by_hand.line(x, b)
    errors = (subjects.visits.values.T - start - np.outer([0, 1, 2, 3], slope)) / 0.12
    np.testing.assert_allclose(np.cov([*whitened, *errors]), np.eye(6), atol=0.03)
    np.testing.assert_allclose(errors.mean(axis=1), 0, atol=0.02)


@pytest.mark.parametrize(
    ("overrides", "baseline", "knots"),
    [
        (["scenario.hazard.baseline=weibull"], lambda t: 1.3 * t**0.3, []),
        (["scenario.hazard.baseline.shape=0.3"], lambda t: 0.3 * t**-0.7, []),
        (["scenario.hazard.baseline=exponential"], lambda t: 1.0, []),
        (["scenario.hazard.baseline=gompertz"], lambda t: np.exp(0.1 * t), []),
        (
            ["scenario.hazard.baseline=piecewise"],
            lambda t: np.select([t < 2, t < 5], [1.2, 1.9], 2.4),
            [2, 5],
        ),
    ],
)
def test_events_minus_cumulative_hazard_is_a_martingale(overrides, baseline, knots):
    cohort = simulate_cohort(scenario(*overrides), 30_000, 2, visits_until=0)
    x, b, time = cohort.subjects.covariates, cohort.subjects.effects, cohort.outcomes.time
    edges = [np.minimum(time, edge) for edge in (0, *knots, np.inf)]
    exposure = sum(
        by_hand.integral(lambda u: by_hand.hazard(x, b, u, baseline), lower, upper)
        for lower, upper in itertools.pairwise(edges)
    )
    residuals = cohort.outcomes.event - exposure

    assert_mean_zero(residuals, x["age"] - 50, x["cv"], x["sex"], b[:, 0], b[:, 1])
    assert_mean_zero(residuals**2 - exposure)


@pytest.mark.parametrize("name", ["divat", "competing"])
@pytest.mark.parametrize("information", ["oracle", "true_risk", "baseline", "covariates"])
def test_event_frequencies_follow_each_true_risk(name, information):
    mechanism = scenario(f"scenario={name}", UNCENSORED, "scenario.visits.missed=0.3")
    cohort = simulate_cohort(mechanism, 30_000 if name == "divat" else 8_000, 3, visits_until=4)
    subjects, time = cohort.subjects, cohort.outcomes.time
    risk = mechanism.risk(subjects, information, np.array([3.5]), 5.0)[:, 0]
    case = (time <= 8.5) & (cohort.outcomes.event == 1)
    known = {
        "oracle": subjects.effects[:, 1],
        "true_risk": subjects.visits.last_value(np.array([3.5]))[:, 0] - 5,
        "baseline": subjects.visits.values[:, 0] - 5,
        "covariates": subjects.covariates["cv"],
    }[information]

    features = [known, subjects.covariates["age"] - 50, risk, risk > np.median(risk)]
    assert_mean_zero((case - risk)[time > 3.5], *(f[time > 3.5] for f in features))


@pytest.mark.parametrize(("information", "visits"), [("true_risk", 6), ("baseline", 1)])
def test_true_risks_equal_a_sum_over_a_grid_of_random_effects(information, visits):
    subjects = scenario().subjects(Draws(3, np.random.default_rng(4)), until=9)
    risks = scenario().risk(subjects, information, np.array([5.0]), 5.0)[:, 0]
    grid = np.stack(np.meshgrid(np.linspace(-2, 2, 161), np.linspace(-0.4, 0.4, 161)), axis=-1)

    for i, risk in enumerate(risks):
        x = {name: column[i] for name, column in subjects.covariates.items()}
        start, slope = by_hand.line(x, grid)
        density = stats.multivariate_normal([0, 0], by_hand.COVARIANCE).pdf(grid)
        for year, value in enumerate(subjects.visits.values[i, :visits]):
            density *= stats.norm.pdf(value, start + slope * year, 0.12)
        at_start, at_end = ((density * by_hand.survival(x, grid, t)).sum() for t in (5, 10))
        assert risk == pytest.approx(1 - at_end / at_start, abs=1e-5)


def test_a_hazard_that_dies_out_leaves_some_without_an_event():
    outcomes = simulate_cohort(scenario(UNCENSORED), 2000, 5, visits_until=0).outcomes
    never = np.isinf(outcomes.uncensored_time)

    assert 0.05 < never.mean() < 0.5
    assert (outcomes.time[never] == 100).all()
    assert not outcomes.event[never].any()
    np.testing.assert_array_equal(outcomes.event == 1, outcomes.time == outcomes.uncensored_time)


def test_changing_one_part_leaves_the_draws_of_the_others():
    plain = simulate_cohort(scenario(), 300, 6)
    other = simulate_cohort(
        scenario("scenario.censoring=dropout", "scenario.visits.missed=0.5"), 300, 6, visits_until=2
    )

    np.testing.assert_array_equal(plain.outcomes.uncensored_time, other.outcomes.uncensored_time)
    both = plain.visits_table().merge(other.visits_table(), on=["id", "time"])
    assert len(both) > 450
    np.testing.assert_array_equal(both["log_creatinine_x"], both["log_creatinine_y"])


def test_visits_are_jittered_and_missed_but_never_the_first():
    times = RegularVisits(2, jitter=0.5, missed=0.3).times(
        Draws(20_000, np.random.default_rng(7)), until=4
    )

    assert (times[:, 0] == 0).all()
    assert np.isnan(times[:, 1]).mean() == pytest.approx(0.3, abs=0.015)
    assert np.isnan(times[:, 2]).mean() == pytest.approx(0.65, abs=0.015)  # half come after 4
    second = times[~np.isnan(times[:, 1]), 1]
    assert stats.kstest(second, stats.uniform(1.5, 1).cdf).pvalue > 0.001


def test_a_visit_at_a_landmark_is_known_there_despite_rounding():
    times = RegularVisits(0.1).times(Draws(1, np.random.default_rng(0)), until=0.3)
    assert times.tolist() == [[0, 0.1, 0.2, 0.3]]


def test_first_and_last_values_skip_missed_visits():
    nan = np.nan
    visits = Visits(np.array([[nan, 1, 2], [0, nan, 2]]), np.array([[nan, 5, 6], [7, nan, 8]]))

    latest = visits.last_value(np.array([0, 1.5, 2]))
    np.testing.assert_array_equal(latest, [[nan, 5, 6], [7, 7, 8]])
    np.testing.assert_array_equal(visits.first().values, [[nan, 5, nan], [7, nan, nan]])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("scenario.covariates.age.sd=0", "positive sd"),
        ("scenario.covariates.age.lower=90", "Widen the limits"),
        ("scenario.covariates.cv.p=1.5", "between 0 and 1"),
        ("+scenario.hazard.coefficients.agee=1", "Did you mean 'age'"),
        ("+scenario.covariates.bmi=3", "needs a _target_"),
        ("scenario.marker.name=age", "name is taken"),
        ("scenario.visits.jitter=0.7", "half of visits.every"),
        ("scenario.max_follow_up=0", "must be positive"),
    ],
)
def test_impossible_settings_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        scenario(override)


def test_too_many_visits_are_refused_before_they_are_made():
    with pytest.raises(InputError, match="past the limit"):
        simulate_cohort(scenario("scenario.visits.every=1e-6"), 100, 1)
