from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax

from estimators import InputError
from estimators.joint.baselines import Exponential, Gompertz, Piecewise, Spline, Weibull
from estimators.joint.history import History
from estimators.joint.model import Hazard, JointModel, Marker
from estimators.joint.time_basis import TimeBasis
from tests.estimators.joint.brute import Subject

KIDNEY = JointModel(
    Marker("y", {"intercept": 4.95, "time": 0.025}, (0.28, 0.055), 0.12, 0.1),
    Hazard(Weibull(1.3), {"intercept": -18.5}, 2.8, 3.0),
)
WIDE = Marker("y", {"intercept": 0.5, "time": 0.2}, (1.0, 0.19), 0.35, 0.5)
CURVED = Marker(
    "y",
    {"time": 0.3, "spline_1": -0.3},
    (0.5, 0.1, 0.1),
    0.3,
    (0.3, 0, -0.4),
    TimeBasis(knots=(0, 2, 8)),
)
DEATH = Hazard(Weibull(0.6), {"intercept": -1.0}, -0.3)
MODELS = {
    "kidney": KIDNEY,
    "shape 0.3": JointModel(WIDE, Hazard(Weibull(0.3), {"intercept": -3}, 1.1, 2.4)),
    "steps": JointModel(WIDE, Hazard(Piecewise((1, 4), (1, 0, 9)), {"intercept": -5}, -1.0, 1.0)),
    "slope only": JointModel(WIDE, Hazard(Gompertz(0.2), {"intercept": -5}, 0.0, 8.0)),
    "intercept only": JointModel(
        replace(WIDE, random_sd=(4.0,)), Hazard(Exponential(), {"intercept": -3}, 1.0)
    ),
    "few survive": JointModel(WIDE, Hazard(Weibull(1.5), {"intercept": -1}, 1.0, 1.0)),
    "curved": JointModel(CURVED, Hazard(Spline((1, 3, 6), (0, 1, 0)), {"intercept": -4}, 1.0, 2.0)),
    "competing": replace(KIDNEY, competing=(DEATH,)),
}
TIMES = np.array([0.0, 1.0, 2.5, 4.0])


def simulated(model, n, seed=1):
    rng, cohort = np.random.default_rng(seed), model.cohort({}, n)
    b = model.marker.random_effects(rng.normal(size=(n, model.marker.n_random)))
    values = cohort.trajectory(b, TIMES) + model.marker.sigma * rng.normal(size=(n, TIMES.size))
    return cohort, b, values


@pytest.mark.parametrize("case", MODELS)
@pytest.mark.parametrize(("visits", "landmark"), [(0, 5.0), (1, 0.0), (4, 3.0)])
def test_risks_match_brute_force(case, visits, landmark):
    model = MODELS[case]
    cohort, _, values = simulated(model, 1)
    history = History.from_grid(TIMES[:visits], values[:, :visits])
    size = {1: 401, 2: 41 if model.competing else 101, 3: 27}[model.marker.n_random]
    subject = Subject.without_covariates(model, panels=3)

    expected = subject.risk(TIMES[:visits], values[0, :visits], landmark, landmark + 5, size=size)

    for tabulate in (True, False):
        found = cohort.risk(history, [landmark], 5, tabulate=tabulate)
        assert found[0, 0] == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("case", ["kidney", "curved", "competing"])
def test_oracle_risks_match_brute_force(case):
    cohort, b, _ = simulated(MODELS[case], 30)
    subject, landmarks = Subject.without_covariates(MODELS[case]), [3.0, 0.0, 0.1]
    for cause in range(MODELS[case].n_causes):
        expected = np.column_stack([subject.incidence(b, s, s + 5, cause) for s in landmarks])
        found = cohort.oracle_risk(b, landmarks, 5, cause + 1)
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("case", ["kidney", "curved", "competing"])
def test_simulated_events_follow_the_risks(case):
    model, n = MODELS[case], 6000
    cohort, b, values = simulated(model, n)
    time, cause = cohort.event_times(
        b, np.random.default_rng(2).exponential(size=(n, model.n_causes))
    )
    risk = cohort.risk(History.from_grid(TIMES, values), [2.5], 5)[time > 2.5, 0]
    outcome = ((time <= 7.5) & (cause == 1))[time > 2.5]

    for group in np.array_split(np.argsort(risk), 5):
        variance = (risk[group] * (1 - risk[group])).sum()
        assert abs((outcome[group] - risk[group]).sum()) < 3.5 * np.sqrt(variance)


@pytest.mark.parametrize("case", ["kidney", "few survive", "curved", "competing"])
def test_the_same_information_gives_the_same_bits(case):
    cohort, _, values = simulated(MODELS[case], 60)
    history = History.from_grid(TIMES, values)
    risk = cohort.risk(history, [0, 0.5, 3], 5)

    np.testing.assert_array_equal(cohort.risk(history.first(), [0, 0.5], 5), risk[:, :2])
    alone = MODELS[case].cohort({}, 1).risk(history.between(7, 8), [3], 5)
    assert alone[0, 0] == risk[7, 2]
    wanted = risk > np.median(risk)
    some = cohort.risk(history, [0, 0.5, 3], 5, where=wanted)
    np.testing.assert_array_equal(some, np.where(wanted, risk, np.nan))


def test_the_short_cut_agrees_with_the_general_integral_on_random_models():
    rng = np.random.default_rng(3)
    for _ in range(25):
        sd = rng.uniform(0, 1.5), rng.choice([0, 0.05, 0.3])
        marker = Marker(
            "y", {"time": rng.normal(0, 0.2)}, sd, rng.uniform(0.05, 1), rng.choice([-1, 0.3])
        )
        hazard = Hazard(
            Weibull(rng.uniform(0.3, 3)), {"intercept": rng.uniform(-8, -2)}, *rng.normal(0, 1.5, 2)
        )
        cohort, _, values = simulated(JointModel(marker, hazard), 40)
        history = History.from_grid(TIMES, values, rng.random(values.shape) < 0.5)
        quick, general = (cohort.risk(history, [0, 1, 6], 4, tabulate=t) for t in (True, False))
        np.testing.assert_allclose(quick, general, atol=3e-6)


def test_constant_competing_hazards_share_the_risk_in_proportion():
    first, second = (Hazard(Exponential(), {"intercept": np.log(rate)}) for rate in (0.1, 0.3))
    cohort = JointModel(WIDE, first, (second,)).cohort({}, 1)
    risk = cohort.risk(History.empty(1), [0, 2], 5, cause=2)
    np.testing.assert_allclose(risk, 0.75 * (1 - np.exp(-2)), rtol=1e-9)


def test_a_visit_at_the_landmark_counts_despite_rounding():
    cohort = KIDNEY.cohort({}, 1)
    rounded, exact = (History.from_grid([t], np.array([[6.0]])) for t in (3 * 0.1, 0.3))
    np.testing.assert_allclose(cohort.risk(rounded, [0.3], 5), cohort.risk(exact, [0.3], 5))


def test_chunks_do_not_change_the_result(monkeypatch):
    cohort, _, values = simulated(MODELS["few survive"], 50)
    history = History.from_grid(TIMES, values, values > 0)
    whole = cohort.risk(history, [1, 3], 2)
    monkeypatch.setattr("estimators.joint.cohort.CHUNK_CELLS", 14)
    np.testing.assert_array_equal(cohort.risk(history, [1, 3], 2), whole)


def test_too_many_risks_are_refused_before_any_work():
    with pytest.raises(InputError, match="Predict in parts"):
        KIDNEY.cohort({}, 100_000).risk(History.empty(100_000), np.arange(5_000), 5)


@pytest.mark.parametrize("case", ["kidney", "curved", "competing"])
def test_days_given_to_a_model_in_years_end_in_a_risk_or_a_clear_error(case):
    cohort, _, values = simulated(MODELS[case], 5)
    try:
        risk = cohort.risk(History.from_grid(365 * TIMES, values), [0, 730], 1825)
    except InputError as error:
        assert "in the model's units" in str(error)
    else:
        assert ((risk >= 0) & (risk <= 1)).all()


@pytest.mark.parametrize("value", [8.0, 12.0, 25.0])
def test_survival_against_all_odds_moves_the_integral_with_it(value):
    # So high a marker makes H(1) up to 1e20: survivors lie far out in the tail of the visit's law.
    subject, times, values = Subject.without_covariates(KIDNEY, 2), np.zeros(1), np.array([value])
    precision = np.linalg.inv(KIDNEY.marker.covariance)

    def log_density(b):
        error = (values - subject.marker(b, times))[:, 0] / 0.12
        return -((b @ precision * b).sum(axis=1) + error**2) / 2 - subject.cumulative(b, 0, 1)

    mode = minimize(lambda b: -log_density(b[None])[0], [0, 0], method="Nelder-Mead").x
    b = mode + np.array(list(product(np.linspace(-7, 7, 141), repeat=2))) * [0.11, 0.055]
    weight = softmax(log_density(b))
    expected = weight @ subject.incidence(b, 1, 1.02, 0)

    found = KIDNEY.cohort({}, 1).risk(History.from_grid(times, values[None]), [1], 0.02)

    assert found[0, 0] == pytest.approx(expected, abs=2e-6)
