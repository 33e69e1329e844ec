"""Baseline hazards. Each is h0(t) = t^power exp(a piecewise cubic in t).

A baseline gives the shape over time; the hazard's ``intercept`` coefficient scales it.
"""

import math
from dataclasses import dataclass

import numpy as np

from estimators.errors import InputError
from estimators.joint.cubics import Cubics, checked_knots, natural_splines, powers, steps


@dataclass(frozen=True)
class Exponential:
    """Constant baseline hazard."""

    def form(self) -> tuple[float, Cubics]:
        """The power of t, and the logarithm of the rest."""
        return 0.0, powers(0).combined([0.0])


@dataclass(frozen=True)
class Weibull:
    """Weibull baseline hazard, shape t^(shape - 1)."""

    shape: float

    def __post_init__(self) -> None:
        if not 0.01 <= self.shape <= 100:
            raise InputError(f"The Weibull shape must be between 0.01 and 100, not {self.shape}.")

    def form(self) -> tuple[float, Cubics]:
        """The power of t, and the logarithm of the rest."""
        return self.shape - 1.0, powers(0).combined([math.log(self.shape)])


@dataclass(frozen=True)
class Gompertz:
    """Gompertz baseline hazard, exp(rate t)."""

    rate: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.rate):
            raise InputError(f"The Gompertz rate must be a finite number, not {self.rate}.")

    def form(self) -> tuple[float, Cubics]:
        """The power of t, and the logarithm of the rest."""
        return 0.0, powers(1).combined([0.0, self.rate])


@dataclass(frozen=True)
class Piecewise:
    """Piecewise-constant baseline hazard, which steps just after each knot."""

    knots: tuple[float, ...]
    levels: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", checked_knots(self.knots, at_least=0, from_zero=False))
        object.__setattr__(self, "levels", tuple(float(level) for level in self.levels))
        if len(self.levels) != len(self.knots) + 1:
            raise InputError(
                f"{len(self.knots)} knots need {len(self.knots) + 1} levels, "
                f"not {len(self.levels)}."
            )
        if not all(0 <= level < math.inf for level in self.levels):
            raise InputError(f"levels must be finite and 0 or more, not {list(self.levels)}.")

    def form(self) -> tuple[float, Cubics]:
        """The power of t, and the logarithm of the rest."""
        never = -1e30  # log 0, kept finite so that it can be multiplied by 0
        logs = [math.log(level) if level > 0 else never for level in self.levels]
        return 0.0, steps(self.knots).combined(logs)


@dataclass(frozen=True)
class Spline:
    """Baseline hazard whose logarithm is the natural cubic spline through given values."""

    knots: tuple[float, ...]
    coefficients: tuple[float, ...]
    """log h0 at each knot."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "knots", checked_knots(self.knots, at_least=2, from_zero=True))
        object.__setattr__(self, "coefficients", tuple(float(c) for c in self.coefficients))
        if len(self.coefficients) != len(self.knots) or not np.isfinite(self.coefficients).all():
            raise InputError("A spline baseline needs one finite coefficient for each knot.")

    def form(self) -> tuple[float, Cubics]:
        """The power of t, and the logarithm of the rest."""
        return 0.0, interpolating_splines(self.knots).combined(self.coefficients)


def interpolating_splines(knots: tuple[float, ...]) -> Cubics:
    """The natural splines that are 1 at one knot and 0 at the others."""
    splines = natural_splines(knots)
    return splines.combined(np.linalg.inv(splines(knots)))


Baseline = Exponential | Weibull | Gompertz | Piecewise | Spline
BASELINES: dict[str, type[Baseline]] = {
    "exponential": Exponential,
    "weibull": Weibull,
    "gompertz": Gompertz,
    "piecewise": Piecewise,
    "spline": Spline,
}
