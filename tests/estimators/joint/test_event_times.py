import numpy as np
import pytest
from scipy.special import hyp1f1

from estimators import InputError
from estimators.joint.baselines import Exponential, Gompertz, Piecewise, Spline, Weibull
from estimators.joint.model import Hazard, JointModel, Marker
from estimators.joint.time_basis import TimeBasis
from tests.estimators.joint.brute import Subject

STRAIGHT = Marker("y", {"intercept": 1.0, "time": 0.1}, (0.5, 0.2), 0.3, 0.2)
FRAIL = Marker("y", {"intercept": 0.0}, (5.0, 0.5), 0.3)
CURVED = Marker(
    "y", {"time": 0.3, "spline_1": -0.5}, (0.5, 0.2, 0.3), 0.3, 0.1, TimeBasis(knots=(0, 2, 6))
)
CUBIC = Marker("y", {"time^2": 0.1, "time^3": -0.02}, (0.5, 0.2, 0.05), 0.3, 0.0, TimeBasis(3))
HAZARDS = {
    "shape 0.3": (STRAIGHT, Weibull(0.3)),
    "shape 8": (STRAIGHT, Weibull(8)),
    "large frailty": (FRAIL, Weibull(1.3)),
    "spike": (STRAIGHT, Piecewise((1, 1.001, 3), (0.1, 5000, 0, 1))),
    "dies out": (STRAIGHT, Gompertz(-1)),
    "constant": (STRAIGHT, Exponential()),
    "splines": (CURVED, Spline((0.5, 2, 4, 7), (0, 1, -1, 0))),
    "cubic": (CUBIC, Weibull(0.7)),
}


def draw(marker, baseline, n):
    model = JointModel(marker, Hazard(baseline, {"intercept": -3.0}, 1.0, 2.0))
    rng = np.random.default_rng(1)
    b = marker.random_effects(rng.normal(size=(n, marker.n_random)))
    return model, b, rng.exponential(size=n)


@pytest.mark.parametrize("case", HAZARDS)
def test_the_cumulative_hazard_at_the_event_is_the_exponential_draw(case):
    model, b, target = draw(*HAZARDS[case], 25)
    time, cause = model.cohort({}, 25).event_times(b, target)

    subject = Subject.without_covariates(model, panels=25)
    for i in range(25):
        reached = subject.cumulative(b[[i]], 0, min(time[i], 60))[0]
        assert (
            reached == pytest.approx(target[i], rel=1e-6) if time[i] < 60 else reached < target[i]
        )
    np.testing.assert_array_equal(cause, np.isfinite(time))


def test_the_time_is_infinite_exactly_when_the_whole_hazard_falls_short():
    model, b, target = draw(STRAIGHT, Gompertz(-0.3), 5000)
    time, _ = model.cohort({}, 5000).event_times(b, target)

    slope = 0.1 + b[:, 1]
    whole = np.exp(-3 + 1 + b[:, 0] + 2 * slope) / (0.3 - slope)
    never = (slope < 0.3) & (whole < target)
    assert 0.2 < never.mean() < 0.8
    np.testing.assert_array_equal(np.isinf(time), never)


@pytest.mark.parametrize("shape", [0.3, 1.3, 4.0])
def test_weibull_cumulative_hazard_is_kummers_function(shape):
    model, b, _ = draw(STRAIGHT, Weibull(shape), 50)
    times, slope = np.array([7.0, 0.0, 0.01, 30.0]), 0.1 + b[:, [1]]
    scale = np.exp(-3 + 1 + b[:, [0]] + 2 * slope)
    expected = scale * times**shape * hyp1f1(shape, shape + 1, slope * times)

    found = model.cohort({}, 50).cumulative_hazard(b, times)

    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_until_only_hides_later_events():
    model, b, target = draw(STRAIGHT, Weibull(1.3), 200)
    cohort = model.cohort({}, 200)
    time, _ = cohort.event_times(b, target)
    expected = np.where(time <= 3, time, np.inf)
    np.testing.assert_allclose(cohort.event_times(b, target, until=3.0)[0], expected, rtol=1e-10)


def test_terms_are_products_of_columns_and_one_function_of_time():
    marker = Marker("y", {"intercept": 1, "a:b": 2, "time": 3, "a:time": 4}, (1, 1), 1)
    cohort = JointModel(marker, Hazard(Exponential())).cohort({"a": [2.0], "b": [5.0]})
    b = np.array([[0.5, -1.0]])

    # m(t) = 1 + 20 + 0.5 + (3 + 8 - 1) t
    np.testing.assert_allclose(cohort.trajectory(b, [0, 2]), [[21.5, 41.5]])
    np.testing.assert_allclose(cohort.trajectory(b, [0, 2], derivative=True), [[10, 10]])


@pytest.mark.parametrize("sd", [(0.5, 0.2, 0.3), (0.5, 0.0, 0.3)])
@pytest.mark.parametrize("correlation", [(0.3, -0.2, 0.5), 1.0])
def test_random_effects_have_their_covariance_even_if_it_is_singular(sd, correlation):
    marker = Marker("y", {}, sd, 1.0, correlation, TimeBasis(2))
    b = marker.random_effects(np.eye(3))
    np.testing.assert_allclose(b.T @ b, marker.covariance, atol=1e-14)
    assert marker.covariance[0, 2] == pytest.approx(0.15 * np.resize(correlation, 3)[1])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Weibull(0), "shape"),
        (lambda: Piecewise((2, 1), (1, 1, 1)), "increasing"),
        (lambda: Piecewise((1,), (1,)), "2 levels"),
        (lambda: Marker("y", {}, (1, 1), 0), "sigma"),
        (lambda: Marker("y", {}, (1, 1), 1, 1.2), "impossible"),
        (lambda: Marker("y", {}, (1, 1, 1), 1), "1 to 2 values"),
        (lambda: Hazard(Exponential(), {"age": np.nan}), "age"),
    ],
)
def test_impossible_parameters_are_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
