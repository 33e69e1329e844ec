"""Means and variances that grow a chunk of replicates at a time."""

import numpy as np

from estimators.arrays import Floats


class Moments:
    """The count, mean and variance of each column, over its finite values.

    Chunks are centred before they are pooled, so a large mean costs the variance no digits.
    """

    def __init__(self, columns: int) -> None:
        self.n: Floats = np.zeros(columns)
        self._mean = np.zeros(columns)
        self._squares = np.zeros(columns)

    def add(self, values: Floats) -> None:
        """Take in a replicates x columns array."""
        usable = np.isfinite(values)
        n = usable.sum(axis=0)
        # Centring on a value that occurs leaves a constant column exactly constant.
        origin = np.where(n > 0, values[usable.argmax(axis=0), np.arange(values.shape[1])], 0.0)
        shifted = np.where(usable, values - origin, 0.0)
        offset = shifted.sum(axis=0) / np.maximum(n, 1)
        squares = np.einsum("ij,ij->j", shifted, shifted) - n * offset**2
        share = n / np.maximum(self.n + n, 1)
        gap = origin + offset - self._mean
        self._squares += np.maximum(squares, 0) + gap**2 * self.n * share
        self._mean += gap * share
        self.n += n

    @property
    def mean(self) -> Floats:
        """Missing without a value."""
        return np.where(self.n > 0, self._mean, np.nan)

    @property
    def variance(self) -> Floats:
        """With divisor n - 1; missing without two values."""
        return np.where(self.n > 1, self._squares / np.maximum(self.n - 1, 1), np.nan)

    @property
    def mcse(self) -> Floats:
        """The Monte Carlo SE of the mean."""
        return np.sqrt(self.variance / np.maximum(self.n, 1))


Measure = tuple[Floats, Floats, Floats]
"""Value, Monte Carlo SE and denominator, for each column."""


def average(moments: Moments) -> Measure:
    """A mean."""
    return moments.mean, moments.mcse, moments.n


def proportion(moments: Moments) -> Measure:
    """A mean of zeros and ones, with the binomial Monte Carlo SE."""
    share = np.round(moments.mean * moments.n) / moments.n
    return share, np.sqrt(share * (1 - share) / moments.n), moments.n


class Tally(dict[str, Moments]):
    """The moments of named quantities."""

    def add(self, quantities: dict[str, Floats]) -> None:
        """Take in one chunk of each."""
        for name, values in quantities.items():
            if name not in self:
                self[name] = Moments(values.shape[1])
            self[name].add(values)
