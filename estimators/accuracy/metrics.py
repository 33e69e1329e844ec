"""The list of metrics: how each is computed, its range, and what it is tested against."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf, nan

import numpy as np

from estimators.accuracy import calibration
from estimators.accuracy.discrimination import area_under_curve, net_benefit
from estimators.accuracy.window import Unestimable, Window
from estimators.arrays import Floats
from estimators.errors import refuse, suggestion
from estimators.inference.estimate import Estimate, sample_mean


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's risks in one window, with the pieces that several metrics share."""

    window: Window
    risk: Floats

    @cached_property
    def error(self) -> Estimate:
        return self.window.squared_error(self.risk)

    @property
    def null_error(self) -> Estimate:
        """PE0, where it can serve as a denominator."""
        self.window.check_both_outcomes()
        if self.window.null_error.value <= 0:
            raise Unestimable("the weighted event risk is outside 0 to 1")
        return self.window.null_error

    @cached_property
    def fits(self) -> calibration.Recalibration:
        self.window.check_both_outcomes()
        outcome = self.window.subjects.case.astype(float)
        return calibration.Recalibration(outcome, self.risk, self.window.weights.values)

    @cached_property
    def variance(self) -> Estimate:
        return sample_mean((self.risk - self.risk.mean()) ** 2)

    @cached_property
    def risk_difference(self) -> Estimate:
        self.window.check_both_outcomes()
        return calibration.risk_difference(self.window, self.risk)


@dataclass(frozen=True)
class Metric:
    """One kind of row in the scores table.

    Attributes
    ----------
    label
        Its name on a figure.
    bounds
        Its range, which sets the scale of the adjusted interval.
    null
        The value that it is tested against.
    marginal
        It describes the window, whatever the model.
    compared
        Its differences between models are reported and tested.
    has_se
        False where the estimator is not normal at the value that matters, perfect calibration.
    """

    label: str
    compute: Callable[[Prediction], Estimate | float]
    bounds: tuple[float, float] = (-inf, inf)
    null: float = nan
    marginal: bool = False
    compared: bool = False
    has_se: bool = True


def _observed_over_expected(prediction: Prediction) -> Estimate:
    if not prediction.risk.any():
        raise Unestimable("every risk is 0")
    return prediction.window.event_risk / sample_mean(prediction.risk)


def _squared_correlation(prediction: Prediction) -> Estimate:
    if np.ptp(prediction.risk) < 1e-12:
        raise Unestimable("the risks are constant")
    difference = prediction.risk_difference
    return difference * difference * prediction.null_error / prediction.variance


def _curve_error(name: str, label: str) -> Metric:
    return Metric(label, lambda p: p.fits.errors[name], has_se=False)


METRICS = {
    "pe0": Metric("PE0", lambda p: p.window.null_error, (0, inf), marginal=True),
    "pe": Metric("Prediction error", lambda p: p.error, (0, inf), compared=True),
    "r2": Metric("R²", lambda p: 1 - p.error / p.null_error, (-inf, 1), compared=True),
    "auc": Metric("AUC", lambda p: area_under_curve(p.window, p.risk), (0, 1), compared=True),
    "event_risk": Metric("Event risk", lambda p: p.window.event_risk, (0, 1), marginal=True),
    "oe": Metric("Observed / expected", _observed_over_expected, (0, inf), null=1),
    "calibration_intercept": Metric(
        "Calibration intercept",
        lambda p: calibration.calibration_intercept(p.window, p.fits),
        null=0,
    ),
    "calibration_slope": Metric(
        "Calibration slope", lambda p: calibration.calibration_slope(p.window, p.fits), null=1
    ),
    "ici": _curve_error("ici", "ICI"),
    "e50": _curve_error("e50", "E50"),
    "e90": _curve_error("e90", "E90"),
    "pe_weak_calibration": _curve_error("pe_weak_calibration", "Calibration part of PE"),
    "pe_weak_discrimination": Metric(
        "Discrimination part of PE",
        lambda p: p.error - calibration.squared_miscalibration(p.window, p.fits),
        (0, inf),
    ),
    "r2_variation": Metric("Explained variation", lambda p: p.variance / p.null_error, (0, inf)),
    "r2_correlation": Metric("Squared correlation", _squared_correlation, (0, inf)),
    "r2_risk_difference": Metric("Mean risk difference", lambda p: p.risk_difference, (-1, 1)),
}
ACCURACY = ("pe0", "pe", "r2", "auc")
CALIBRATION = tuple(name for name in METRICS if name not in ACCURACY)


def choose_metrics(names: Iterable[str], thresholds: Iterable[float]) -> dict[str, Metric]:
    """Look up metrics by name, and add a net benefit for each threshold."""
    names, thresholds = [names] if isinstance(names, str) else list(names), list(thresholds)
    problems = [
        f"Unknown metric '{name}'. {suggestion(name, METRICS)}"
        for name in names
        if name not in METRICS
    ]
    if not all(0 < threshold < 1 for threshold in thresholds):
        problems.append("thresholds are risks, and must lie between 0 and 1.")
    if not names and not thresholds:
        problems.append("metrics is empty: name at least one.")
    refuse(problems)
    benefits = {f"net_benefit_{threshold:g}": _net_benefit(threshold) for threshold in thresholds}
    return {name: METRICS[name] for name in names} | benefits


def _net_benefit(threshold: float) -> Metric:
    label = f"Net benefit at {threshold:g}"
    return Metric(label, lambda p: net_benefit(p.window, p.risk, threshold), compared=True)
