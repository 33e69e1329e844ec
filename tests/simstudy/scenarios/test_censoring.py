import numpy as np
import pytest
from scipy import stats

from estimators.errors import InputError
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.cohort import Subjects, simulate_cohort
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import Visits
from tests.simstudy.scenarios.by_hand import assert_mean_zero, scenario

N = 20_000


def alike(n):
    """Subjects with x = 1 and marker 0 at time 0, a missed visit, then marker 1 at time 2."""
    times, values = np.tile([0, np.nan, 2], (n, 1)), np.tile([0, np.nan, 1], (n, 1))
    return Subjects({"x": np.ones(n)}, Visits(times, values, "y"))


@pytest.mark.parametrize(
    ("censoring", "survival"),
    [
        (Censoring(closing=13), lambda t: 1 - t / 13),
        (Censoring(closing=9, min_follow_up=4), lambda t: np.minimum((9 - t) / 5, 1)),
        (Censoring(rate=0.2), lambda t: np.exp(-0.2 * t)),
        (Censoring(closing=13, rate=0.2), lambda t: (1 - t / 13) * np.exp(-0.2 * t)),
        (Censoring(rate=0.1, effects={"x": np.log(3)}), lambda t: np.exp(-0.3 * t)),
        (
            Censoring(rate=0.1, effects={"y": np.log(5)}),
            lambda t: np.exp(-0.1 * t - 0.4 * np.maximum(t - 2, 0)),
        ),
        (Censoring(rate=0.1, effects={"y": 3}, marker_until=1), lambda t: np.exp(-0.1 * t)),
    ],
)
def test_censoring_times_and_probabilities_follow_the_stated_law(censoring, survival):
    times = censoring.times(alike(N), Draws(N, np.random.default_rng(1)))
    grid = np.array([0, 1, 2, 3.5, 8])

    assert stats.kstest(times, lambda t: 1 - survival(t)).pvalue > 0.001
    np.testing.assert_allclose(censoring.uncensored(alike(1), grid)[0], survival(grid))


def test_everyone_enters_at_once_when_follow_up_is_fixed():
    censoring = Censoring(closing=5, min_follow_up=5)

    assert (censoring.times(alike(9), Draws(9, np.random.default_rng(1))) == 5).all()
    assert censoring.uncensored(alike(1), np.array([4.9, 5])).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("kind", "share"), [("none", 0.5), ("staggered", 0.6), ("mixed", 0.9), ("covariates", 0.7)]
)
def test_a_target_proportion_is_met(kind, share):
    mechanism = scenario(f"scenario.censoring={kind}", f"scenario.censoring.proportion={share}")
    outcomes = simulate_cohort(mechanism, 40_000, 2, visits_until=0).outcomes

    assert np.mean(outcomes.event == 0) == pytest.approx(share, abs=0.01)


def test_a_proportion_out_of_reach_is_refused():
    mechanism = scenario("scenario.censoring=mixed", "scenario.censoring.proportion=0.3")
    with pytest.raises(InputError, match=r"out of reach: 7\d\.\d%"):
        simulate_cohort(mechanism, 10, 1)


def test_dropout_follows_the_marker_values_that_the_cohort_records():
    mechanism = scenario("scenario=marker_dropout", "scenario.max_follow_up=8")
    cohort = simulate_cohort(mechanism, N, 3)
    time, visits = cohort.outcomes.time, cohort.subjects.visits
    spent = np.clip(time[:, None] - np.arange(9), 0, 1)
    exposure = np.nansum(4e-6 * np.exp(2 * visits.values) * spent, axis=1)
    dropped = (cohort.outcomes.event == 0) & (time < 8)

    assert_mean_zero(dropped - exposure, visits.values[:, 0] - 5)
    few_visits = simulate_cohort(mechanism, N, 3, visits_until=1)
    np.testing.assert_array_equal(few_visits.outcomes.time, time)


@pytest.mark.parametrize(
    "settings",
    [
        {"closing": -1},
        {"closing": 3, "min_follow_up": 4},
        {"min_follow_up": 1},
        {"rate": np.nan},
        {"proportion": 40},
        {"effects": {"age": 1}},
    ],
)
def test_impossible_censoring_is_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Censoring(**settings)
