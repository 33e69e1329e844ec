"""The partial likelihood and its derivatives, at one value of the linear predictor."""

from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Floats
from estimators.cox.risk_sets import RiskSets

Real = TypeVar("Real", np.float32, np.float64)

_BLOCK = 2048
"""Rows per block of a cross-product: few enough to stay in the processor's cache."""


class PartialLikelihood:
    """Cox's log partial likelihood. Covariates come centred, one line per covariate.

    Attributes
    ----------
    loglik
        Minus infinity where the linear predictor overflows.
    risk, weighted_risk
        Each row's exp(linear predictor + offset), and that times its weight.
    denominators, hazard_steps
        For each step, the risk set's total risk and the baseline hazard's increment.
    cumulative_hazard
        The baseline hazard accumulated over each row's interval.
    careful
        Whether the risks differ so much that sums must avoid subtraction.
    """

    def __init__(self, sets: RiskSets, predictor: Floats) -> None:
        self.sets = sets
        rows = sets.rows
        if rows.offset is not None:
            predictor = predictor + rows.offset
        with np.errstate(all="ignore"):
            self.risk = np.exp(predictor)
            self.weighted_risk = self.risk if rows.weights is None else self.risk * rows.weights
            self.careful = False
            if self._accumulate():
                self.careful = True
                self._accumulate()
            observed = sets.weighted_events @ predictor
            loglik = float(observed - sets.step_weights @ np.log(self.denominators))
            finite = np.isfinite(loglik + self.weighted_risk @ self.cumulative_hazard)
        self.loglik = loglik if finite else -np.inf

    def _accumulate(self) -> bool:
        """Compute the baseline hazard, and return whether precision was lost."""
        sets = self.sets
        sums, lost = sets.sum_at_risk(self.risk[None], sets.row_weights, self.careful)
        self.denominators: Floats = sums[0]
        self.hazard_steps = sets.step_weights / self.denominators
        sums, lost_too = sets.integrate(self.hazard_steps[None], self.careful)
        self.cumulative_hazard: Floats = sums[0]
        return lost or lost_too

    @cached_property
    def expected(self) -> Floats:
        """Each row's weight times its expected number of events."""
        return self.weighted_risk * self.cumulative_hazard

    @cached_property
    def gradient(self) -> Floats:
        """The derivative in each row's linear predictor. The score is ``x @ gradient``."""
        return self.sets.weighted_events - self.expected

    def means(self, x: Floats) -> Floats:
        """For each step, the risk-weighted mean of the covariates over its risk set."""
        sums, _ = self.sets.sum_at_risk(x, self.weighted_risk, self.careful)
        sums *= 1 / self.denominators
        return sums

    def integrate(self, steps: Floats) -> Floats:
        """For each row, the integral of ``steps`` against the baseline hazard."""
        return self.sets.integrate(steps * self.hazard_steps, self.careful)[0]

    def information(self, x: Floats, multiplier: Floats | None = None) -> Floats:
        """The sum over steps of the risk sets' covariance matrices, times ``multiplier``."""
        per_row, per_step = self.expected, self.sets.step_weights
        if multiplier is not None:
            per_row = self.weighted_risk * self.integrate(multiplier[None])[0]
            per_step = per_step * multiplier
        return cross_product(x, per_row) - cross_product(self.means(x), per_step)

    def schoenfeld_residuals(self, x: Floats) -> Floats:
        """Each event's covariates minus their mean over its risk set."""
        return x.take(self.sets.event_rows, axis=1) - self.sets.mean_over_ties(self.means(x))

    def score_residuals(self, x: Floats) -> Floats:
        """Each row's integral of (x - risk-set mean) against its martingale residual."""
        means, events = self.means(x), self.sets.event_rows
        residuals = self.integrate(means)
        for line, values, mean in zip(residuals, x, self.sets.mean_over_ties(means), strict=True):
            line -= values * self.cumulative_hazard
            line *= self.risk
            line[events] += values[events] - mean
        return residuals


def cross_product(x: NDArray[Real], weights: Floats) -> NDArray[Real]:
    """``(x * weights) @ x.T``, without a temporary as large as ``x``."""
    total = np.zeros((len(x), len(x)), dtype=x.dtype)
    symmetric = len(x) > 32 and weights.min() >= 0  # BLAS then computes one triangle only
    factors = (np.sqrt(weights) if symmetric else weights).astype(x.dtype, copy=False)
    for begin in range(0, weights.size, _BLOCK):
        block = x[:, begin : begin + _BLOCK]
        scaled = block * factors[begin : begin + _BLOCK]
        total += scaled @ (scaled if symmetric else block).T
    return total
