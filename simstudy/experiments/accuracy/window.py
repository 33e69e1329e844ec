"""The true accuracy in one window, from weighted subjects whose risks are known.

No outcome is simulated: each subject counts as a case with their own risk p, and as a control
with 1 - p.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from estimators.accuracy.calibration import population_calibration
from estimators.accuracy.cohort import MARGINAL
from estimators.accuracy.metrics import ACCURACY, METRICS
from estimators.accuracy.window import Unestimable
from estimators.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Window:
    """The population at risk at a landmark. Every array has one value per subject.

    Attributes
    ----------
    weight
        Proportional to the chance of being at risk; sums to one.
    risk
        The chance of the event in the window, given everything about the subject.
    predictions
        The predicted risks, by predictor.
    """

    weight: Floats
    risk: Floats
    predictions: Mapping[str, Floats]

    def mean(self, values: Floats) -> float:
        return float(self.weight @ values)

    def reweighted(self, factor: Floats | Bools) -> "Window":
        """The population in which each subject counts ``factor`` times as much."""
        weight = self.weight * factor
        return Window(weight * ratio(1.0, weight.sum()), self.risk, self.predictions)


Values = dict[tuple[str, str], float]
"""True values by metric and model."""


def true_values(window: Window, metrics: Sequence[str], thresholds: Sequence[float]) -> Values:
    """The metrics of each predictor, and their differences (later minus earlier)."""
    marginal = window.mean(window.risk)
    null_error = marginal * (1 - marginal)
    unavoidable = window.mean(window.risk * (1 - window.risk))
    benefits = {f"net_benefit_{threshold:g}": threshold for threshold in thresholds}
    by_model = {}
    for name, predicted in window.predictions.items():
        error = unavoidable + window.mean((window.risk - predicted) ** 2)
        scores = by_model[name] = {"pe": error, "r2": 1 - ratio(error, null_error)}
        if "auc" in metrics:
            scores["auc"] = auc(window, predicted)
        for metric, threshold in benefits.items():
            gain = (window.risk - threshold) / (1 - threshold)
            scores[metric] = window.mean(gain * (predicted >= threshold))
        if not set(metrics) <= {*ACCURACY, "event_risk"}:
            with suppress(Unestimable):
                scores |= population_calibration(window.risk, predicted, window.weight)

    values: Values = {}
    for metric in [*metrics, *benefits]:
        if metric in ("pe0", "event_risk"):
            values[metric, MARGINAL] = null_error if metric == "pe0" else marginal
            continue
        values |= {(metric, name): scores.get(metric, np.nan) for name, scores in by_model.items()}
        if metric in benefits or METRICS[metric].compared:
            for earlier, later in combinations(by_model, 2):
                difference = values[metric, later] - values[metric, earlier]
                # The same ranking gives a band of [0, 0], which rounding must not make a miss.
                values[metric, f"{later} - {earlier}"] = (
                    0.0 if abs(difference) < 1e-10 else difference
                )
    return values


def auc(window: Window, predicted: Floats) -> float:
    """P(a case's prediction is above a control's), ties counting one half."""
    order = np.argsort(predicted)
    weight = window.weight[order]
    cases = weight * window.risk[order]
    controls = weight - cases
    ranked = predicted[order]
    rises = ranked[1:] != ranked[:-1]
    if not rises.all():
        starts = np.flatnonzero(np.concatenate([[True], rises]))
        cases, controls = np.add.reduceat(cases, starts), np.add.reduceat(controls, starts)
    below = np.cumsum(controls) - controls / 2
    return ratio(float(cases @ below), float(cases.sum() * controls.sum()))


def split(window: Window, predicted: Floats, own_risk: Floats) -> dict[str, float]:
    """PE's two parts, and R2 beside the three readings that equal it under strong calibration.

    ``own_risk`` is the true risk given the predictor's own information. It stands in for the
    outcome throughout, so the parts add up exactly.
    """
    marginal = window.mean(own_risk)
    null_error = marginal * (1 - marginal)
    inseparability = window.mean(own_risk * (1 - own_risk))
    calibration = window.mean((own_risk - predicted) ** 2)
    centred = predicted - window.mean(predicted)
    variance = window.mean(centred**2) if np.ptp(predicted) else 0.0
    covariance = window.mean(centred * own_risk)
    return {
        "pe": inseparability + calibration,
        "inseparability": inseparability,
        "calibration": calibration,
        "r2": 1 - ratio(inseparability + calibration, null_error),
        "explained_variation": ratio(variance, null_error),
        "squared_correlation": ratio(covariance**2, variance * null_error),
        "mean_risk_difference": ratio(covariance, null_error),
    }


def ratio(numerator: float, denominator: float) -> float:
    """NaN where the denominator is zero, as when nobody can have the event."""
    return numerator / denominator if denominator > 0 else np.nan
