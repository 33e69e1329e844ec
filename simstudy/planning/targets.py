"""What a validation study should achieve, and the size that large-sample theory gives for it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from estimators.arrays import Floats
from estimators.errors import InputError

MARGIN = 2.0
"""Monte Carlo SEs by which a simulation has to clear the target."""


@dataclass(frozen=True, eq=False)
class Theory:
    """A curve's estimate as normal, with covariance over landmarks falling as 1 / n.

    Attributes
    ----------
    truth, sd
        The true values, and the standard errors for n = 1.
    errors : ndarray of shape (draws, landmarks)
        Standardised errors, drawn with the correlation of the influence functions.
    """

    truth: Floats
    sd: Floats
    errors: Floats
    level: float

    def quantile(self, simultaneous: bool) -> float:
        if simultaneous:
            return float(np.quantile(np.abs(self.errors).max(axis=1), self.level))
        return float(ndtri((1 + self.level) / 2))


@dataclass(frozen=True)
class Check:
    """One simulation: what it achieved, and by what factor it says that n should change."""

    achieved: float
    mcse: float
    factor: float
    by_landmark: Floats


@dataclass(frozen=True)
class Width:
    """The band, or each pointwise interval, is at most this wide (upper minus lower limit).

    That holds for its widest point on average, or with probability ``assurance`` if given.
    """

    width: float
    simultaneous: bool = True
    assurance: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.width < math.inf:
            raise InputError(f"width must be positive, not {self.width}.")
        if self.assurance is not None and not 0 < self.assurance <= 0.99:
            raise InputError(f"assurance must lie above 0 and up to 0.99, not {self.assurance}.")

    def __str__(self) -> str:
        what = "a band" if self.simultaneous else "intervals"
        how = "on average" if self.assurance is None else f"in {self.assurance:.0%} of cohorts"
        return f"{what} nowhere wider than {self.width:g}, {how}"

    @property
    def value(self) -> float:
        return self.width

    @property
    def measure(self) -> str:
        summary = "mean" if self.assurance is None else f"{self.assurance:g} quantile"
        return f"width at the widest landmark ({summary})"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("band_lower", "band_upper") if self.simultaneous else ("lower", "upper")

    @property
    def replicates(self) -> int:
        return 300 if self.assurance is None else 1000

    @property
    def headroom(self) -> float:
        """How far to aim above a simulation's size, so that the next one is likely to pass."""
        return 1.01

    def expected(self, theory: Theory, n: Floats) -> Floats:
        return np.asarray(2 * theory.quantile(self.simultaneous) * theory.sd.max() / np.sqrt(n))

    def sizes(self, theory: Theory) -> Floats:
        """The n that each landmark needs."""
        return (2 * theory.quantile(self.simultaneous) * theory.sd / self.width) ** 2

    def size(self, theory: Theory) -> tuple[float, int]:
        """The n that the curve needs, and the position of the landmark that decides it."""
        sizes = self.sizes(theory)
        return float(sizes.max()), int(sizes.argmax())

    def check(self, theory: Theory, results: list[Floats]) -> Check:
        """Judge replicates x landmarks arrays of `columns`, none with a missing value."""
        widths = results[1] - results[0]
        widest = widths.max(axis=1)
        if self.assurance is None:
            achieved, mcse = widest.mean(), widest.std(ddof=1) / math.sqrt(len(widest))
        else:
            shift = MARGIN * _binomial_se(self.assurance, len(widest))
            achieved, high = np.quantile(widest, [self.assurance, min(self.assurance + shift, 1)])
            mcse = (high - achieved) / MARGIN
        factor = ((achieved + MARGIN * mcse) / self.width) ** 2
        return Check(float(achieved), float(mcse), float(factor), widths.mean(axis=0))


@dataclass(frozen=True)
class Power:
    """A difference between two models is found with this probability.

    That is by the whole-curve test, or else by the pointwise test at every landmark, each taken
    alone. Landmarks at which the two models are identical are not tested.
    """

    power: float
    simultaneous: bool = True

    def __post_init__(self) -> None:
        if not 0.5 <= self.power <= 0.99:
            raise InputError(f"power must lie between 0.5 and 0.99, not {self.power}.")

    def __str__(self) -> str:
        test = "the whole-curve test" if self.simultaneous else "the test at each landmark"
        return f"power {self.power:.0%} for {test}"

    @property
    def value(self) -> float:
        return self.power

    @property
    def measure(self) -> str:
        return "power" if self.simultaneous else "power at the weakest landmark"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("p_value", "curve_p_value")

    @property
    def replicates(self) -> int:
        return 1000

    @property
    def headroom(self) -> float:
        return 1.04

    def expected(self, theory: Theory, n: Floats) -> Floats:
        signals = np.sqrt(n)[:, None] * theory.truth / theory.sd
        quantile = theory.quantile(self.simultaneous)
        if self.simultaneous:
            largest = (np.abs(signal + theory.errors).max(axis=1) for signal in signals)
            return np.array([np.mean(statistic > quantile) for statistic in largest])
        return np.asarray((ndtr(signals - quantile) + ndtr(-signals - quantile)).min(axis=1))

    def sizes(self, theory: Theory) -> Floats:
        """The n at which each landmark alone passes the test's quantile with this power."""
        signal = theory.quantile(self.simultaneous) + ndtri(self.power)
        return np.asarray((signal * theory.sd / np.maximum(np.abs(theory.truth), 1e-12)) ** 2)

    def size(self, theory: Theory) -> tuple[float, int]:
        sizes = self.sizes(theory)
        binding = int(sizes.argmin() if self.simultaneous else sizes.argmax())
        return float(self._sizes_for(theory, [self.power])[0]), binding

    def check(self, theory: Theory, results: list[Floats]) -> Check:
        pointwise, whole = ((p_value < 1 - theory.level).mean(axis=0) for p_value in results)
        achieved = float(whole[0] if self.simultaneous else pointwise.min())
        replicates = len(results[0])
        wanted = min(self.power + MARGIN * _binomial_se(self.power, replicates), 0.999)
        needed, reached = self._sizes_for(theory, [wanted, min(achieved, 0.9995)])
        return Check(achieved, _binomial_se(achieved, replicates), needed / reached, pointwise)

    def _sizes_for(self, theory: Theory, powers: list[float]) -> Floats:
        sizes = self.sizes(theory)
        grid = (sizes.min() if self.simultaneous else sizes.max()) * np.geomspace(0.02, 8, 120)
        curve = np.maximum.accumulate(self.expected(theory, grid))
        return np.asarray(np.interp(powers, curve, grid))


def _binomial_se(share: float, count: int) -> float:
    return math.sqrt(share * (1 - share) / count)
