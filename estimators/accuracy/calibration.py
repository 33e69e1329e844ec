"""Calibration in one window, by logistic regression of the outcome under censoring weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from estimators.accuracy.window import Unestimable, Window
from estimators.arrays import Floats
from estimators.inference.estimate import Estimate, sample_mean

SMALLEST_RISK = 1e-6
"""Risks nearer than this to 0 or 1 are moved to this distance before their logit is taken."""

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)


def log_odds(risk: Floats) -> Floats:
    odds: Floats = logit(np.clip(risk, SMALLEST_RISK, 1 - SMALLEST_RISK))
    return odds


@dataclass(frozen=True, eq=False)
class Logistic:
    """A weighted logistic regression. `design` is terms x subjects."""

    design: Floats
    coefficients: Floats
    fitted: Floats
    information: Floats

    def influence(self, window: Window, gradient: Floats) -> Floats:
        """The influence of a function of the coefficients, given its gradient."""
        direction = np.linalg.solve(self.information, gradient) @ self.design
        residual = window.weights.values * (window.subjects.case - self.fitted)
        return window.weights.differentiate(direction * residual)


def fit_logistic(
    design: Floats, outcome: Floats, weight: Floats, offset: Floats | float = 0.0
) -> Logistic:
    """Solve the weighted score equations by Newton steps, halved while they overshoot."""
    coefficients = np.zeros(len(design))
    step = np.zeros_like(coefficients)
    gain = np.inf
    for _ in range(60):
        fitted = expit(coefficients @ design + offset)
        score = design @ (weight * (outcome - fitted))
        if score @ step < -0.5 * gain:  # far past the maximum along the last step
            step /= 2
            gain /= 2
            coefficients -= step
            continue
        information = (design * (weight * fitted * (1 - fitted))) @ design.T
        try:
            step = np.linalg.solve(information, score)
        except np.linalg.LinAlgError:
            break
        if np.abs(step).max() < 1e-9 * (1 + np.abs(coefficients).max()):
            if np.linalg.cond(information) > 1e13:
                break
            return Logistic(design, coefficients, fitted, information)
        gain = score @ step
        coefficients += step
    raise Unestimable("the calibration model has no finite fit: too few cases or controls overlap")


@dataclass(frozen=True, eq=False)
class Spline:
    """A natural cubic spline basis with an intercept. Two knots make a line, one a constant."""

    knots: Floats

    def design(self, values: Floats) -> Floats:
        """Terms x values."""
        if self.knots.size == 1:
            return np.ones((1, values.size))
        width = self.knots[-1] - self.knots[0]
        knots, scaled = (self.knots - self.knots[0]) / width, (values - self.knots[0]) / width
        past = np.maximum(scaled - knots[:, None], 0)
        cubes = past * past * past
        slopes = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
        return np.vstack([np.ones(values.size), scaled, slopes[:-1] - slopes[-1]])


@dataclass(frozen=True, eq=False)
class Recalibration:
    """The regressions of an outcome on the logit of its predicted risk.

    `frequency` says how much of the population each point stands for, where that is not equal.
    """

    outcome: Floats
    risk: Floats
    weight: Floats
    frequency: Floats | None = None

    @cached_property
    def log_odds(self) -> Floats:
        return log_odds(self.risk)

    @cached_property
    def shift(self) -> Logistic:
        """An intercept, with the slope held at 1: calibration in the large."""
        return fit_logistic(np.ones((1, self.risk.size)), self.outcome, self.weight, self.log_odds)

    @cached_property
    def line(self) -> Logistic:
        """An intercept and the calibration slope."""
        if np.ptp(self.log_odds) < 1e-9:
            raise Unestimable("the risks are constant")
        design = np.vstack([np.ones(self.risk.size), self.log_odds - self.log_odds.mean()])
        return fit_logistic(design, self.outcome, self.weight)

    @cached_property
    def spline(self) -> Spline:
        knots = self._quantiles(self.log_odds, KNOT_QUANTILES)
        if knots[-1] - knots[0] < 1e-9:  # nearly all risks are equal
            knots = np.array([self.log_odds.min(), self.log_odds.max()])
        return Spline(knots[np.diff(knots, prepend=-np.inf) > 1e-9])

    @cached_property
    def curve(self) -> Logistic:
        """The smooth estimate of the outcome's probability given the risk."""
        return fit_logistic(self.spline.design(self.log_odds), self.outcome, self.weight)

    @cached_property
    def errors(self) -> dict[str, float]:
        """Summaries, over everyone at risk, of the distance from the risks to the curve."""
        distance = np.abs(self.curve.fitted - self.risk)
        median, ninetieth = self._quantiles(distance, (0.5, 0.9))
        return {
            "ici": float(np.average(distance, weights=self.frequency)),
            "e50": median,
            "e90": ninetieth,
            "pe_weak_calibration": float(np.average(distance**2, weights=self.frequency)),
        }

    def _quantiles(self, values: Floats, shares: tuple[float, ...]) -> Floats:
        return np.quantile(values, shares, method="inverted_cdf", weights=self.frequency)


def calibration_intercept(window: Window, fits: Recalibration) -> Estimate:
    return Estimate(fits.shift.coefficients[0], fits.shift.influence(window, np.ones(1)))


def calibration_slope(window: Window, fits: Recalibration) -> Estimate:
    return Estimate(fits.line.coefficients[1], fits.line.influence(window, np.array([0.0, 1.0])))


def squared_miscalibration(window: Window, fits: Recalibration) -> Estimate:
    """The mean of (curve - risk)^2, with the spline's knots treated as fixed."""
    curve = fits.curve
    gap = curve.fitted - fits.risk
    gradient = curve.design @ (2 * gap * curve.fitted * (1 - curve.fitted)) / gap.size
    direct = sample_mean(gap**2)
    return Estimate(direct.value, direct.influence + curve.influence(window, gradient))


def risk_difference(window: Window, risk: Floats) -> Estimate:
    """The mean risk of cases minus that of controls."""
    cases = window.weights.values * window.subjects.case
    controls = window.weights.values - cases
    cases, controls = cases / cases.sum(), controls / controls.sum()
    of_cases, of_controls = cases @ risk, controls @ risk
    terms = cases * (risk - of_cases) - controls * (risk - of_controls)
    return Estimate(of_cases - of_controls, window.weights.differentiate(terms))


def population_calibration(probability: Floats, risk: Floats, weight: Floats) -> dict[str, float]:
    """The true value of every calibration metric, in a population of weighted points.

    Parameters
    ----------
    probability
        Each point's chance of being a case.
    risk
        Its predicted risk.
    weight
        How much of the population at risk it stands for, on any scale.
    """
    share = weight / weight.sum()
    fits = Recalibration(probability, risk, share, share)
    event_risk, mean_risk = share @ probability, share @ risk
    null_error = event_risk * (1 - event_risk)
    variance = share @ (risk - mean_risk) ** 2
    covariance = share @ (probability * (risk - mean_risk))
    error = share @ (probability * (1 - 2 * risk) + risk**2)
    varies = np.ptp(fits.log_odds) >= 1e-9
    return {
        "event_risk": event_risk,
        "oe": event_risk / mean_risk,
        "calibration_intercept": fits.shift.coefficients[0],
        "calibration_slope": fits.line.coefficients[1] if varies else np.nan,
        **fits.errors,
        "pe_weak_discrimination": error - fits.errors["pe_weak_calibration"],
        "r2_variation": variance / null_error,
        "r2_correlation": covariance**2 / (variance * null_error) if varies else np.nan,
        "r2_risk_difference": covariance / null_error,
    }
