"""Curves of estimates with their influence functions, and the moments that inference needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import vector_kernel

NO_ROW = -1
ROUNDING = 1e-13
"""A standard error, or a distance from a bound, below this is rounding error and stands for 0."""

_BLOCK = 256  # subjects at a time, so that the products of all pairs of points stay in the cache


@dataclass(frozen=True, eq=False)
class Curves:
    """Estimates along a shared axis, such as landmarks.

    Attributes
    ----------
    estimate : curves x points
        NaN where there is none.
    influence : rows x points x subjects
        The derivative of an estimate in each subject's weight.
    rows : curves x 2
        A curve's influence is its first row of `influence` minus its second, so that differences
        take no memory. The second is `NO_ROW` for a plain curve, and both are for a curve that
        has no standard error.
    first : points
        Only the subjects from this one on count at a point. The others' influence is zero.
    bounds : curves x 2
        The lowest and highest value that each curve can take.
    null : curves
        The value to test against, or NaN for no test.
    parts
        For some differences, the two bounded curves that each is made of. Their adjusted limits
        come from moving those two, each on its own scale.
    """

    estimate: Floats
    influence: Floats
    rows: Ints
    first: Ints
    bounds: Floats
    null: Floats
    parts: Mapping[int, tuple[int, int]] = field(default_factory=dict)

    def influence_of(self, curve: int) -> Floats:
        """One curve's influence, points x subjects. It may be a view: do not write into it."""
        plus, minus = self.rows[curve]
        own: Floats = self.influence[plus]
        return own if minus == NO_ROW else own - self.influence[minus]

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        curves, points = self.estimate.shape
        products, fourth = np.zeros((curves, points, points)), np.zeros((curves, points))
        buffer = np.empty((points, _BLOCK))
        _add_moments(self.influence, self.rows, self.first, buffer, products, fourth)
        return products, fourth

    @property
    def covariance(self) -> Floats:
        """Each curve's covariance between points, curves x points x points."""
        return self._sums[0]

    @cached_property
    def variance(self) -> Floats:
        """The sum of squared influences, curves x points."""
        return np.diagonal(self.covariance, axis1=1, axis2=2).copy()

    @cached_property
    def on_bound(self) -> Bools:
        """Where an estimate is the lowest or highest value possible."""
        low, high = self.bounds[:, :1], self.bounds[:, 1:]
        return (self.estimate - low < ROUNDING) | (high - self.estimate < ROUNDING)

    @cached_property
    def usable(self) -> Bools:
        """The points that enter maxima and tests."""
        return (self.se > 0) & ~self.on_bound

    @property
    def _sizes(self) -> Ints:
        sizes: Ints = np.maximum(self.influence.shape[2] - self.first, 2)
        return sizes

    @cached_property
    def se(self) -> Floats:
        """sd(IF) / sqrt(n) over the n subjects who count at a point, with n - 1 in the sd."""
        se: Floats = np.sqrt(self.variance * (self._sizes / (self._sizes - 1)))
        se[se < ROUNDING] = 0
        se[np.isnan(self.estimate) | (self.rows[:, :1] == NO_ROW)] = np.nan
        se[:, self.first >= self.influence.shape[2] - 1] = np.nan
        return se

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """Satterthwaite's 2 (sum IF^2)^2 / sum (IF^2 - mean IF^2)^2, and at most n - 1.

        It is small when a few subjects, such as the only cases, make up the variance.
        """
        squared = np.maximum(self.variance**2, 1e-200)
        spread = self._sums[1] - squared / self._sizes
        freedom: Floats = 2 * squared / np.maximum(spread, 2 * squared / (self._sizes - 1))
        return freedom

    def combine(self, weights: Floats) -> "Curves":
        """Weighted sums along every curve, as curves of one point."""
        influence = np.matmul(weights, self.influence)[:, None, :]
        estimate = (self.estimate * weights).sum(axis=1, keepdims=True)
        first = self.first.min(keepdims=True)
        return replace(self, estimate=estimate, influence=influence, first=first)


@vector_kernel
def _add_moments(
    influence: Floats, rows: Ints, first: Ints, buffer: Floats, products: Floats, fourth: Floats
) -> None:
    points, subjects = influence.shape[1:]
    for start in range(0, subjects, buffer.shape[1]):
        stop = min(start + buffer.shape[1], subjects)
        size = stop - start
        for curve in range(rows.shape[0]):
            plus, minus = rows[curve, 0], rows[curve, 1]
            for k in range(points):
                if plus == NO_ROW or first[k] >= stop:
                    continue
                own = influence[plus, k, start:stop]
                other = influence[plus if minus == NO_ROW else minus, k, start:stop]
                sign = 0.0 if minus == NO_ROW else 1.0
                total = 0.0
                for i in range(size):
                    value = own[i] - sign * other[i]
                    buffer[k, i] = value
                    total += (value * value) * (value * value)
                fourth[curve, k] += total
                for j in range(k + 1):
                    if first[j] < stop:
                        total = 0.0
                        for i in range(size):
                            total += buffer[k, i] * buffer[j, i]
                        products[curve, k, j] += total
                        products[curve, j, k] = products[curve, k, j]
