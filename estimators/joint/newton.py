"""Newton's method for a log-likelihood that need not be concave. It is blind to units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimators.arrays import Floats

# Below this, an eigenvalue of the information's correlation form counts as 0.
FLAT = 1e-11


@dataclass(frozen=True, eq=False)
class Point:
    """A log-likelihood's value, gradient and observed information at `theta`."""

    theta: Floats
    loglik: float
    gradient: Floats
    information: Floats

    @property
    def finite(self) -> bool:
        """Whether the likelihood could be computed here."""
        return bool(np.isfinite(self.loglik) and np.isfinite(self.information).all())

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats, Floats]:
        """The scale of each parameter, and the scaled information's eigenvalues and vectors."""
        scale = 1 / np.sqrt(np.maximum(np.abs(np.diag(self.information)), 1e-150))
        values, vectors = np.linalg.eigh(self.information * np.outer(scale, scale))
        return scale, values, vectors

    @property
    def concave(self) -> bool:
        """Whether the information is positive definite."""
        return bool(self.spectrum[1][0] > FLAT)

    @cached_property
    def covariance(self) -> Floats:
        """The inverse information, with any eigenvalues that are not positive made so."""
        scale, values, vectors = self.spectrum
        root = scale[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), FLAT))
        return np.asarray(root @ root.T)

    @cached_property
    def step(self) -> Floats:
        """Newton's step, which always leads uphill."""
        return self.covariance @ self.gradient

    @property
    def decrement(self) -> float:
        """The squared length of the step, in standard errors."""
        return float(self.gradient @ self.step)


def maximise(
    evaluate: Callable[[Floats], Point],
    point: Point,
    done: Callable[[Point], bool],
    most_steps: int,
) -> Point:
    """Climb from a finite point until `done`, or until no step helps."""
    reach = np.inf  # the longest step to try, in standard errors
    for _ in range(most_steps):
        if done(point):
            break
        length = np.sqrt(point.decrement) + 1e-300
        fraction = min(1.0, reach / length)
        for _ in range(20 if point.decrement > 1 else 4):
            trial = evaluate(point.theta + fraction * point.step)
            if trial.finite and _better(trial, point):
                break
            fraction /= 3
        else:
            break
        reach = np.inf if fraction == 1 else 3 * fraction * length
        point = trial
    return point


def _better(trial: Point, point: Point) -> bool:
    # Quadrature nodes move with the parameters, so tiny changes in value mean less than the slope.
    close = trial.loglik > point.loglik - 0.05 and point.concave and trial.concave
    return trial.loglik > point.loglik or (close and trial.decrement < point.decrement)
