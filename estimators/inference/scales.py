"""The scales on which adjusted limits are symmetric.

A curve's link is log(x - low) - log(high - x), leaving out the term of an infinite bound. So it is
a log, a logit or, with no finite bound, the identity. A *step* is a distance on the estimate's own
scale, such as q se. It is taken on the link's scale, after multiplying it by the link's slope.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.inference.curves import Curves


@dataclass(frozen=True, eq=False)
class _Link:
    """Estimates, with their reciprocal distances to their bounds, which add up to the slope."""

    estimate: Floats
    below: Floats
    above: Floats

    def __getitem__(self, curves: Ints) -> "_Link":
        return _Link(self.estimate[curves], self.below[curves], self.above[curves])

    @property
    def slope(self) -> Floats:
        return self.below + self.above

    def move(self, steps: Floats) -> Floats:
        linked = np.clip(steps * self.slope, -100, 100)
        denominator = self.below + self.above * np.exp(linked)
        change = np.divide(np.expm1(linked), denominator, out=steps.copy(), where=linked != 0)
        moved: Floats = self.estimate + change
        return moved

    def distance(self, target: Floats) -> Floats:
        """link(target) - link(estimate)."""
        gap = target - self.estimate
        return np.log1p(gap * self.below) - np.log1p(-gap * self.above)


class Scales:
    """Moves every curve by given steps, and finds the step that reaches its null value.

    A difference with `parts` shares its step between them in proportion to their covariance with
    it, kept between 0 and 1. Against a constant it thus inherits the other curve's limits, and
    between two curves that nearly coincide it stays narrow.
    """

    def __init__(self, curves: Curves) -> None:
        self._null = curves.null[:, None]
        estimate = np.where(curves.on_bound, np.nan, curves.estimate)
        low, high = curves.bounds[:, :1], curves.bounds[:, 1:]
        self._own = _Link(estimate, 1 / (estimate - low), 1 / (high - estimate))

        self._split = np.array(list(curves.parts), dtype=np.int64)
        first, second = np.array(list(curves.parts.values()), dtype=np.int64).reshape(-1, 2).T
        self._first, self._second = self._own[first], self._own[second]
        variance = np.where(curves.usable, curves.variance, np.nan)[self._split]
        excess = curves.variance[first] - curves.variance[second]
        self._share = np.clip(0.5 + 0.5 * excess / variance, 0, 1)

    def move(self, steps: Floats) -> Floats:
        """The values after steps of shape ... x curves x points."""
        moved = self._own.move(steps)
        shared = steps[..., self._split, :]
        first = self._first.move(shared * self._share)
        self._overlay(moved, first - self._second.move(shared * (self._share - 1)))
        return moved

    def steps_to_null(self) -> Floats:
        own, first, second = self._own, self._first, self._second
        steps: Floats = self._null - own.estimate
        np.divide(own.distance(self._null), own.slope, out=steps, where=own.slope > 0)
        closing_speed = self._share * first.slope + (1 - self._share) * second.slope
        self._overlay(steps, first.distance(second.estimate) / closing_speed)
        return steps

    def _overlay(self, values: Floats, split: Floats) -> None:
        """Put in the differences' values, except where a part is on its bound and has no link."""
        values[..., self._split, :] = np.where(np.isnan(split), values[..., self._split, :], split)
