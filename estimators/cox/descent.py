"""The elastic-net solver: proximal quasi-Newton steps on a working set of covariates.

The exact Hessian of the working set is computed seldom. In between, BFGS updates keep it current
from one penalty to the next, so that most steps cost one gradient. It only chooses directions, so
single precision, which is twice as fast, takes nothing from the accuracy of the solution.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import sger
from scipy.linalg.lapack import spotrf, spotrs

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import vector_kernel
from estimators.cox.likelihood import PartialLikelihood, cross_product
from estimators.cox.newton import FitError
from estimators.cox.risk_sets import RiskSets

_Singles = NDArray[np.float32]

MAX_WORKING_SET = 6_000
_MAX_STEPS = 500
_MAX_HELD = 10
_SWEEPS = 40
_FORCING = 0.1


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
        self.x_working, self.hessian = x[:0], np.zeros((0, 0), dtype=np.float32)

    def minimise(self, l1: Floats, l2: Floats, guess: Floats) -> Floats:
        """The minimum, at which no optimality condition is off by more than the tolerance."""
        if (np.abs(self.score) > l1 + self.tolerance)[self.outside].any() or not self.working.size:
            self._choose_working_set(l1)
        while True:
            self._minimise_within(l1[self.working], l2[self.working], guess[self.working])
            guess = self.beta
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
        point, x = self.point, self.x_working
        self.hessian = cross_product(x.astype(np.float32), point.expected / self.size)
        # Rounding must not leave a direction of negative curvature.
        self.hessian.flat[:: len(x) + 1] *= 1 + 2e-6
        means = point.means(x).astype(np.float32)
        self.hessian -= cross_product(means, self.sets.step_weights / self.size)

    def _minimise_within(self, l1: Floats, l2: Floats, guess: Floats) -> None:
        beta, score = self.beta[self.working], self.score[self.working]
        if (guess != beta).any():
            beta = self._climb(beta, guess, l1, l2, attempts=1)
            score = self.x_working @ self.point.gradient / self.size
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
            target = max(_FORCING * violation, 0.5 * self.tolerance)
            proposal = self._quadratic_minimum(beta.copy(), score.copy(), l1, l2, target)
            proposal = self._climb(beta, proposal, l1, l2, attempts=60)
            new_score = self.x_working @ self.point.gradient / self.size
            self._update_hessian(proposal - beta, score - new_score)
            beta, score = proposal, new_score
        raise FitError(
            "The elastic net did not converge. Raise the smallest penalty or the tolerance."
        )

    def _quadratic_minimum(
        self, beta: Floats, score: Floats, l1: Floats, l2: Floats, tolerance: float
    ) -> Floats:
        """Minimise the penalised quadratic model by coordinate descent.

        When that crawls, as it does for correlated covariates, the signs are mostly settled
        already, and a linear solve does the rest.
        """
        for _ in range(20):
            if _sweep(self.hessian, beta, score, l1, l2, tolerance, _SWEEPS):
                break
            _solve_for_signs(self.hessian, beta, score, l1, l2)
        return beta

    def _climb(
        self, beta: Floats, proposal: Floats, l1: Floats, l2: Floats, attempts: int
    ) -> Floats:
        """Move to the proposal, or as far towards it as improves the objective."""

        def objective(b: Floats) -> float:
            return float(l1 @ np.abs(b) + l2 @ (b * b) / 2 - self.point.loglik / self.size)

        before, point = objective(beta), self.point
        for _ in range(attempts):
            self.point = PartialLikelihood(self.sets, proposal @ self.x_working)
            if objective(proposal) <= before + 1e-12 * (1 + abs(before)):
                return proposal
            proposal = (beta + proposal) / 2
        self.point = point
        return beta

    def _update_hessian(self, step: Floats, change: Floats) -> None:
        predicted = self.hessian @ step.astype(np.float32)
        actual, expected = change @ step, predicted @ step
        if actual > 1e-20 and expected > 1e-20:
            matrix = self.hessian.T  # column-major, so that BLAS updates it in place
            sger(1 / actual, change, change, a=matrix, overwrite_a=True)
            sger(-1 / expected, predicted, predicted, a=matrix, overwrite_a=True)


def _violation(beta: Floats, score: Floats, l1: Floats, l2: Floats) -> float:
    """The largest departure from the conditions for a minimum."""
    gaps = np.abs(score - l2 * beta - l1 * np.sign(beta)) - l1 * (beta == 0)
    return float(gaps.max())


def _solve_for_signs(
    hessian: _Singles, beta: Floats, score: Floats, l1: Floats, l2: Floats
) -> None:
    """Step to the quadratic model's minimum for the present signs, updating in place."""
    active = np.flatnonzero(beta)
    if not active.size:
        return
    now, penalised = beta[active], l1[active] > 0
    system = hessian[active].take(active, axis=1)
    system.flat[:: active.size + 1] += l2[active]
    factor, failed = spotrf(system.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return
    slope = score[active] - l2[active] * now - l1[active] * np.sign(now)
    step = spotrs(factor, slope.astype(np.float32), lower=True)[0].astype(float)
    # Coefficients that would change sign are held at 0, one at a time, using the same factor.
    held: list[int] = []
    responses, free, reached = [], step, np.zeros(active.size)
    for _ in range(_MAX_HELD):
        crossing = np.flatnonzero((now * (now + step) < 0) & penalised)
        if not crossing.size:
            reached = step
            break
        shares = (now + reached)[crossing] / (reached - step)[crossing]
        reached += shares.min() * (step - reached)
        held.append(crossing[shares.argmin()])
        penalised[held[-1]] = False
        unit = (np.arange(active.size) == held[-1]).astype(np.float32)
        responses.append(spotrs(factor, unit, lower=True)[0])
        lines = np.array(responses, dtype=float)
        step = free - np.linalg.solve(lines[:, held].T, (free + now)[held]) @ lines
    reached[held] = -now[held]
    move = np.zeros(beta.size)
    move[active] = reached
    beta += move
    score -= hessian @ move.astype(np.float32)


@vector_kernel
def _sweep(
    hessian: _Singles,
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
