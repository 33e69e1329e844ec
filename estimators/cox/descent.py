"""The elastic-net solver: proximal quasi-Newton steps on a working set of covariates.

The exact Hessian of the working set is computed seldom. In between, BFGS updates keep it current
from one penalty to the next, so that most steps cost one gradient.
"""

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dposv

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import vector_kernel
from estimators.cox.likelihood import PartialLikelihood
from estimators.cox.newton import FitError
from estimators.cox.risk_sets import RiskSets

MAX_WORKING_SET = 6_000
_MAX_STEPS = 500
_SWEEPS = 25


class Descent:
    """Minimises ``-loglik / rows + sum(l1 |b| + l2 b² / 2)``, each time from the last solution.

    ``x`` holds one standardised covariate per line, and ``beta`` is where to start.
    """

    def __init__(self, sets: RiskSets, x: Floats, beta: Floats, tolerance: float) -> None:
        self.sets, self.x, self.beta, self.tolerance = sets, x, beta, tolerance
        self.size = float(sets.row_weights.sum())
        self.point = PartialLikelihood(sets, beta @ x)
        self.score = x @ self.point.gradient / self.size
        self.working: Ints = np.zeros(0, dtype=np.int64)
        self.outside: Bools = np.ones(beta.size, dtype=bool)
        self.x_working, self.hessian = x[:0], np.zeros((0, 0))

    def minimise(self, l1: Floats, l2: Floats) -> Floats:
        """The minimum, at which no optimality condition is off by more than the tolerance."""
        if (np.abs(self.score) > l1 + self.tolerance)[self.outside].any() or not self.working.size:
            self._choose_working_set(l1)
        while True:
            self._minimise_within(l1[self.working], l2[self.working])
            if not self.outside.any():
                return self.beta
            self.score = self.x @ self.point.gradient / self.size
            if (np.abs(self.score) <= l1 + self.tolerance)[self.outside].all():
                return self.beta
            self._choose_working_set(l1)

    def _choose_working_set(self, l1: Floats) -> None:
        """The covariates in the model, and a margin of those closest to entering it."""
        needed = (self.beta != 0) | (l1 == 0)
        closeness = np.where(needed, np.inf, np.abs(self.score) / np.where(needed, 1.0, l1))
        size = min(int(1.5 * needed.sum()) + 30, closeness.size)
        if size > MAX_WORKING_SET:
            raise FitError(
                f"Over {MAX_WORKING_SET * 2 // 3:,} covariates enter the model. "
                "Raise alpha or the smallest penalty."
            )
        self.working = np.sort(np.argpartition(-closeness, size - 1)[:size])
        self.outside[:] = True
        self.outside[self.working] = False
        self.x_working = self.x[self.working]
        self._compute_hessian()

    def _compute_hessian(self) -> None:
        self.hessian = self.point.information(self.x_working) / self.size

    def _minimise_within(self, l1: Floats, l2: Floats) -> None:
        beta, score = self.beta[self.working], self.score[self.working]
        slow, previous = 0, np.inf
        for _ in range(_MAX_STEPS):
            violation = _violation(beta, score, l1, l2)
            if violation <= self.tolerance:
                self.beta[self.working], self.score[self.working] = beta, score
                return
            slow += violation > 0.5 * previous
            if slow == 2:
                self._compute_hessian()
                slow = 0
            previous = violation
            target = max(0.02 * violation, 0.3 * self.tolerance)
            proposal = self._climb(
                beta, _quadratic_minimum(self.hessian, beta, score, l1, l2, target), l1, l2
            )
            new_score = self.x_working @ self.point.gradient / self.size
            self._update_hessian(proposal - beta, score - new_score)
            beta, score = proposal, new_score
        raise FitError(
            "The elastic net did not converge. Raise the smallest penalty or the tolerance."
        )

    def _climb(self, beta: Floats, proposal: Floats, l1: Floats, l2: Floats) -> Floats:
        """Move to the proposal, or as far towards it as improves the objective."""

        def objective(b: Floats) -> float:
            return float(l1 @ np.abs(b) + l2 @ (b * b) / 2 - self.point.loglik / self.size)

        before = objective(beta)
        for _ in range(60):
            self.point = PartialLikelihood(self.sets, proposal @ self.x_working)
            if objective(proposal) <= before + 1e-12 * (1 + abs(before)):
                break
            proposal = (beta + proposal) / 2
        return proposal

    def _update_hessian(self, step: Floats, change: Floats) -> None:
        predicted = self.hessian @ step
        actual, expected = change @ step, predicted @ step
        if actual > 1e-20 and expected > 1e-20:
            matrix = self.hessian.T  # column-major, so that BLAS updates it in place
            dger(1 / actual, change, change, a=matrix, overwrite_a=True)
            dger(-1 / expected, predicted, predicted, a=matrix, overwrite_a=True)


def _violation(beta: Floats, score: Floats, l1: Floats, l2: Floats) -> float:
    """The largest departure from the conditions for a minimum."""
    gaps = np.abs(score - l2 * beta - l1 * np.sign(beta)) - l1 * (beta == 0)
    return float(gaps.max())


def _quadratic_minimum(
    hessian: Floats, beta: Floats, score: Floats, l1: Floats, l2: Floats, tolerance: float
) -> Floats:
    """Minimise the penalised quadratic model by coordinate descent.

    When that crawls, as it does for correlated covariates, the signs are mostly settled already,
    and one linear solve does the rest.
    """
    beta, score = beta.copy(), score.copy()
    for _ in range(20):
        if _sweep(hessian, beta, score, l1, l2, tolerance, _SWEEPS):
            break
        active = np.flatnonzero(beta)
        lines, now = hessian[active], beta[active]
        system = lines.take(active, axis=1)
        system.flat[:: active.size + 1] += l2[active] + 1e-10
        slope = score[active] - l2[active] * now - l1[active] * np.sign(now)
        _, step, failed = dposv(system.T, slope, overwrite_a=True, lower=True)
        if failed:
            continue
        crossing = (now * (now + step) < 0) & (l1[active] > 0)
        step *= np.min(-now[crossing] / step[crossing], initial=1.0)
        beta[active] += step
        score -= step @ lines
    return beta


@vector_kernel
def _sweep(
    hessian: Floats,
    beta: Floats,
    score: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
    most: int,
) -> bool:
    """Update each coefficient in turn, keeping ``score`` current. Returns whether they settled."""
    for _ in range(most):
        largest = 0.0
        for j in range(beta.size):
            line = hessian[j]
            curvature = line[j] + 1e-10
            pull = score[j] + curvature * beta[j]
            new = 0.0
            if abs(pull) > l1[j]:
                new = (pull - l1[j] if pull > 0 else pull + l1[j]) / (curvature + l2[j])
            change = new - beta[j]
            if change != 0:
                beta[j] = new
                for k in range(beta.size):
                    score[k] -= change * line[k]
                gap = abs(change) * (curvature + l2[j])
                largest = gap if gap > largest else largest
        if largest <= tolerance:
            return True
    return False
