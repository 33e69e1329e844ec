"""A number that carries its influence function through arithmetic: the delta method."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats


@dataclass(frozen=True, eq=False, slots=True)
class Estimate:
    """An estimate and its derivative in each subject's weight.

    That derivative is the influence function divided by the number of subjects, so its sum of
    squares estimates the variance.
    """

    value: float
    influence: Floats

    @property
    def se(self) -> float:
        return float(np.linalg.norm(self.influence))

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(self.value + other.value, self.influence + other.influence)

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.influence - other.influence)

    def __rsub__(self, number: float) -> Estimate:
        return Estimate(number - self.value, -self.influence)

    def __mul__(self, other: Estimate) -> Estimate:
        influence = other.value * self.influence + self.value * other.influence
        return Estimate(self.value * other.value, influence)

    def __truediv__(self, other: Estimate) -> Estimate:
        ratio = self.value / other.value
        influence = other.influence * -ratio
        influence += self.influence
        influence *= 1 / other.value
        return Estimate(ratio, influence)


def sample_mean(values: Floats) -> Estimate:
    """The plain mean of values that are known for every subject."""
    mean = float(np.mean(values))
    return Estimate(mean, (values - mean) / values.size)
