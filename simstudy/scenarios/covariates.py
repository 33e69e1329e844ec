"""Baseline covariates: their distributions, and linear predictors in them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from estimators.arrays import Floats
from estimators.errors import InputError, suggestion

Columns = Mapping[str, NDArray[Any]]
"""One value per subject, by covariate name."""

INTERCEPT = "intercept"


@runtime_checkable
class Distribution(Protocol):
    """A covariate's law, given by its quantile function."""

    def quantile(self, probability: Floats) -> Floats: ...


@dataclass(frozen=True)
class Normal:
    """A normal covariate, truncated to [lower, upper] where those are given."""

    mean: float = 0.0
    sd: float = 1.0
    lower: float | None = None
    upper: float | None = None

    def __post_init__(self) -> None:
        if not (0 < self.sd < math.inf and math.isfinite(self.mean)):
            raise InputError(
                f"A normal covariate needs a finite mean and a positive sd, not {self.mean} "
                f"and {self.sd}."
            )
        below, above = self._limits()
        if not above - below > 1e-8:
            raise InputError(
                f"A normal covariate with mean {self.mean} and sd {self.sd} has next to no values "
                f"between lower={self.lower} and upper={self.upper}. Widen the limits."
            )

    def _limits(self) -> tuple[float, float]:
        below = 0.0 if self.lower is None else ndtr((self.lower - self.mean) / self.sd)
        above = 1.0 if self.upper is None else ndtr((self.upper - self.mean) / self.sd)
        return below, above

    def quantile(self, probability: Floats) -> Floats:
        below, above = self._limits()
        return np.asarray(self.mean + self.sd * ndtri(below + probability * (above - below)))


@dataclass(frozen=True)
class Bernoulli:
    """A covariate that is 1 with probability p, and otherwise 0."""

    p: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise InputError(f"A Bernoulli covariate needs p between 0 and 1, not {self.p}.")

    def quantile(self, probability: Floats) -> Floats:
        return (probability > 1 - self.p).astype(float)


@dataclass(frozen=True)
class Uniform:
    """A covariate that is uniform between two limits."""

    lower: float = 0.0
    upper: float = 1.0

    def __post_init__(self) -> None:
        if not -math.inf < self.lower < self.upper < math.inf:
            raise InputError(
                f"A uniform covariate needs lower < upper, not {self.lower} and {self.upper}."
            )

    def quantile(self, probability: Floats) -> Floats:
        return self.lower + probability * (self.upper - self.lower)


def linear_predictor(coefficients: Mapping[str, float], columns: Columns, n: int) -> Floats:
    """Sum coefficient times term. A term is ``intercept``, a covariate, or a product ``a:b``."""
    total = np.zeros(n)
    for term, coefficient in coefficients.items():
        factors = [columns[name] for name in term.split(":") if name != INTERCEPT]
        total += math.prod(factors, start=coefficient)
    return total


def term_problems(key: str, coefficients: Mapping[str, float], known: Collection[str]) -> list[str]:
    """What is wrong with the coefficients given under the config key ``key``."""
    unknown = [
        f"{key} names '{name}', which is not a covariate. {suggestion(name, known)}"
        for term in coefficients
        for name in term.split(":")
        if name != INTERCEPT and name not in known
    ]
    return unknown + [
        f"{key}.{term} must be a finite number, not {value}."
        for term, value in coefficients.items()
        if not math.isfinite(value)
    ]
