"""True curves against pencil answers, and against outcomes simulated without the package."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import mannwhitneyu

from estimators.errors import InputError
from simstudy.experiments.accuracy import truth
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.predictors import Distorted
from simstudy.experiments.accuracy.truth import true_accuracy
from simstudy.scenarios.cohort import Outcomes, Subjects
from simstudy.scenarios.visits import Visits
from tests.simstudy.scenarios import by_hand
from tests.simstudy.scenarios.by_hand import scenario


@dataclass(frozen=True)
class TwoGroups:
    """Halves that survive each year with probability 3/4 and 1/4."""

    informative_censoring: bool = False

    def subjects(self, draws, until):
        return Subjects({"frail": 1.0 * (draws.uniform("frail") < 0.5)}, Visits.none(draws.n))

    def outcomes(self, subjects, draws):
        time = draws.exponential("events") / -np.log(self.survival(subjects, np.ones(1))[:, 0])
        return Outcomes(time, np.ones(draws.n, dtype=int), time)

    def survival(self, subjects, times):
        return (0.75 - 0.5 * subjects.covariates["frail"][:, None]) ** times

    def risk(self, subjects, information, landmarks, horizon, at_risk=None):
        return 1 - self.survival(subjects, np.full(len(landmarks), horizon))

    def uncensored(self, subjects, times):
        return np.where(subjects.covariates["frail"][:, None], 1.0, 3.0**-times)


def half(data, rng):
    return np.full((len(data.subjects), len(data.landmarks)), 0.5)


def values(result, **keys):
    rows = result.curves
    for key, value in keys.items():
        rows = rows[rows[key] == value]
    return rows["truth"].tolist()


def test_two_groups_by_pencil():
    # The frail are 1/2 of those at risk at s = 0 and 1/4 at s = 1, so F is 1/2, then 3/8.
    estimands = Estimands((0, 1), 1, thresholds=(0.6,), averages=True)
    result = true_accuracy(TwoGroups(), {"half": half, "right": "true_risk"}, estimands)

    for metric, model, expected in [
        ("pe0", "marginal", [1 / 4, 15 / 64]),
        ("pe", "right", [3 / 16, 3 / 16]),
        ("pe", "right - half", [-1 / 16, -1 / 16]),
        ("r2", "right", [1 / 4, 1 / 5]),
        ("r2", "half", [0, -1 / 15]),
        ("auc", "right", [3 / 4, 7 / 10]),
        ("auc", "half", [1 / 2, 1 / 2]),
        ("net_benefit_0.6", "right", [3 / 16, 3 / 32]),
        ("mean_r2", "right", [9 / 40]),
    ]:
        assert values(result, metric=metric, model=model) == pytest.approx(expected, abs=1e-12)
    parts = result.split.set_index(["model", "landmark"])
    assert parts.loc[("half", 1), ["inseparability", "calibration"]].tolist() == [3 / 16, 1 / 16]
    assert result.target_gap is None


def test_the_target_under_informative_censoring_is_those_still_observed():
    # By s = 1 two thirds of the robust have dropped out, which restores equal halves.
    result = true_accuracy(TwoGroups(True), ["true_risk"], Estimands((1,), 1, metrics=("r2",)))

    assert values(result) == pytest.approx([1 / 4])
    gap = result.target_gap[["all_event_free", "still_observed", "gap"]].iloc[0].tolist()
    assert gap == pytest.approx([1 / 5, 1 / 4, 1 / 20])


def test_subgroups_and_the_integrated_brier_score_by_pencil():
    estimands = Estimands((0,), (1, 2), metrics=("pe",), integrated=True, subgroup="frail")
    result = true_accuracy(TwoGroups(), ["true_risk"], estimands)

    assert values(result, group="1") == pytest.approx([3 / 16, 15 / 256])
    assert values(result, group="0") == pytest.approx([3 / 16, 63 / 256])
    assert values(result, metric="ibs") == pytest.approx([(3 / 16 + 39 / 512) / 2])


def test_a_window_without_events_has_no_true_r2():
    nobody = scenario("scenario.hazard.coefficients.intercept=-2000")
    result = true_accuracy(nobody, {"half": half}, Estimands((0,), 1, metrics=("pe", "r2")))

    assert values(result) == pytest.approx([0.25, np.nan], nan_ok=True)


def test_divat_curves_match_outcomes_simulated_by_hand():
    def last_value(data, rng):
        return expit(3 * (data.visits.last_value(data.landmarks) - 5.4))

    rng = np.random.default_rng(1)
    x, b = by_hand.people(250_000, rng)
    start, slope = by_hand.line(x, b)
    risk = expit(3 * (start + 2 * slope + rng.normal(0, 0.12, len(b)) - 5.4))
    luck = rng.random(len(b))
    at_risk = luck < by_hand.survival(x, b, 2.5)
    case, risk = (luck > by_hand.survival(x, b, 7.5))[at_risk], risk[at_risk]
    error = np.mean((case - risk) ** 2)
    auc = mannwhitneyu(risk[case], risk[~case]).statistic / (case.sum() * (~case).sum())

    result = true_accuracy(scenario(), {"last": last_value}, Estimands((2.5,), 5), tolerance=3e-4)

    assert values(result, metric="pe") == pytest.approx([error], abs=0.0015)
    assert values(result, metric="r2") == pytest.approx([1 - error / case.var()], abs=0.007)
    assert values(result, metric="auc") == pytest.approx([auc], abs=0.005)


def test_split_and_readings_in_divat():
    predictors = {"baseline": "baseline", "right": "true_risk", "noisy": Distorted(noise=1)}
    result = true_accuracy(scenario(), predictors, Estimands((3,), 5), tolerance=3e-4)
    parts = result.split.set_index("model")
    readings = parts[["explained_variation", "squared_correlation", "mean_risk_difference"]]

    assert parts["pe"].tolist() == pytest.approx(values(result, metric="pe")[:3], abs=3e-4)
    assert parts.loc[["baseline", "right"], "calibration"].tolist() == [0, 0]
    assert parts.loc["noisy", "calibration"] > 0.01
    assert parts.loc["noisy", "inseparability"] == parts.loc["right", "inseparability"]
    assert parts.loc["baseline", "inseparability"] > parts.loc["right", "inseparability"] + 0.02
    assert readings.loc["right"].tolist() == pytest.approx([parts.loc["right", "r2"]] * 3)
    assert np.ptp(readings.loc["noisy"]) > 0.1


def test_the_same_ranking_gives_an_auc_difference_of_exactly_zero():
    # Risks next to 1 tie after stretching, which once left a truth of 4e-17 outside [0, 0].
    predictors = {"right": "oracle", "stretched": Distorted("oracle", scale=1.8)}
    result = true_accuracy(scenario(), predictors, Estimands((5,), 5), tolerance=1)

    assert values(result, metric="auc", model="stretched - right") == [0]


def test_the_reported_error_is_the_spread_between_seeds():
    estimands = Estimands((4,), 5, metrics=("r2",))
    runs = [
        true_accuracy(scenario(), ["oracle"], estimands, rng=seed, tolerance=1).curves.iloc[0]
        for seed in range(10)
    ]
    spread = np.std([run["truth"] for run in runs], ddof=1)

    assert 0.5 < spread / np.mean([run["truth_se"] for run in runs]) < 2


def test_a_tolerance_out_of_reach_gives_a_warning(monkeypatch):
    monkeypatch.setattr(truth, "MOST_POINTS", 2**13)
    with pytest.warns(UserWarning, match="65,536 points"):
        true_accuracy(scenario(), ["oracle"], Estimands((0,), 5), tolerance=1e-9)


@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (lambda data, rng: half(data, rng)[:, 0], "one column per landmark"),
        (lambda data, rng: 74 * half(data, rng), "returned 37.0"),
        (lambda data, rng: np.nan * half(data, rng), "returned nan"),
        (lambda data, rng: data.covariates["weight"], "failed. KeyError"),
        (lambda data, rng: data.covariates["age"].fill(0), "read-only"),
        (lambda data, rng: expit(data.visits.last_value(data.landmarks + 1)), "looks ahead"),
    ],
)
def test_a_faulty_predictor_is_named(predictor, message):
    with pytest.raises(InputError, match=f"Predictor 'mine'.*{message}"):
        true_accuracy(scenario(), {"mine": predictor}, Estimands((0, 1), 5))
