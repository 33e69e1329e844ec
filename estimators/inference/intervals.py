"""Pointwise intervals, simultaneous bands and tests for curves with influence functions."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from estimators.arrays import Floats
from estimators.errors import refuse, suggestion
from estimators.inference.curves import Curves
from estimators.inference.maxima import (
    Multiplier,
    largest_errors,
    multiplier_maxima,
    normal_maxima,
    symmetric_root,
)
from estimators.inference.scales import Scales

Interval = Literal["adjusted", "wald"]

MAX_DRAWS = 1_000_000


@dataclass(frozen=True)
class Options:
    """How intervals and bands are made.

    ``wald`` is estimate +/- q se. ``adjusted`` works on the scale on which the estimate has no
    bounds, and replaces the normal quantile q by the t quantile of the same probability.
    """

    interval: Interval = "adjusted"
    level: float = 0.95
    multiplier: Multiplier = "normal"
    draws: int = 4000

    def __post_init__(self) -> None:
        problems = [
            f"Unknown {name} '{value}'. {suggestion(str(value), get_args(choices))}"
            for name, value, choices in [
                ("interval", self.interval, Interval),
                ("multiplier", self.multiplier, Multiplier),
            ]
            if value not in get_args(choices)
        ]
        if not 0 < self.level < 1:
            problems.append(f"level must lie between 0 and 1, such as 0.95, not {self.level}.")
        elif not (fewest := round(5 / (1 - self.level))) <= self.draws <= MAX_DRAWS:
            problems.append(
                f"draws must lie between {fewest:,} and {MAX_DRAWS:,} at level {self.level}, "
                f"not {self.draws:,}."
            )
        refuse(problems)


@dataclass(frozen=True, eq=False)
class Inference:
    """Limits and tests, curves x points; the last two have one value per curve.

    `critical_value` is the band's q on the normal scale.
    """

    lower: Floats
    upper: Floats
    band_lower: Floats
    band_upper: Floats
    p_value: Floats
    curve_p_value: Floats
    critical_value: Floats


def infer(curves: Curves, options: Options, rng: np.random.Generator) -> Inference:
    """Give every curve its intervals, band and tests.

    A point whose standard error is 0 gets limits equal to its estimate and stays out of the
    maximum and the tests. An estimate on one of its bounds gets no limits.
    """
    pivot, count = _Pivot(curves, options), curves.usable.sum(axis=1)
    if options.multiplier == "normal":
        maxima = normal_maxima(curves, options.draws, rng)
    else:
        maxima = multiplier_maxima(curves, options.multiplier, options.draws, rng)
        count = np.full_like(count, 10**12)  # independent points bound normal maxima only
    critical = _critical_values(maxima, count, options.level)
    pointwise = np.full_like(critical, ndtri((1 + options.level) / 2))
    p_value = pivot.p_values()
    smallest = np.fmin.reduce(p_value, axis=1)
    exceeded = (maxima >= -ndtri(smallest / 2)[:, None]).sum(axis=1)
    (lower, upper), (band_lower, band_upper) = pivot.limits(pointwise), pivot.limits(critical)
    return Inference(
        lower=lower,
        upper=upper,
        band_lower=band_lower,
        band_upper=band_upper,
        p_value=p_value,
        curve_p_value=_joint_p_values(smallest, exceeded, count, options.draws),
        critical_value=critical,
    )


def infer_family(
    curves: Curves, members: list[int], options: Options, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Lower limits, upper limits and p-values that hold jointly over several differences.

    This is the single-step maximum test over all points of the member curves, by normal draws.
    Each result is members x points.
    """
    rows, pairs = np.unique(curves.rows[members], return_inverse=True)
    points = curves.estimate.shape[1]
    covariance = np.block(
        [[curves.influence[one] @ curves.influence[other].T for other in rows] for one in rows]
    )
    root = symmetric_root(covariance).reshape(rows.size, points, -1)
    normals = rng.standard_normal((rows.size * points, options.draws))
    pivot, usable = _Pivot(curves, options), curves.usable
    maxima = np.zeros(options.draws)
    for member, (plus, minus) in zip(members, pairs.reshape(-1, 2), strict=True):
        loadings = root[plus] - root[minus]
        norms = np.where(usable[member], np.linalg.norm(loadings, axis=1), 0)
        loadings /= np.where(norms > 0, norms, np.inf)[:, None]
        maxima = np.maximum(maxima, largest_errors(loadings, normals))
    count = usable[members].sum(keepdims=True)[0]
    critical = _critical_values(maxima[None], count, options.level)
    lower, upper = pivot.limits(critical)
    p_value = pivot.p_values()[members]
    exceeded = options.draws - np.searchsorted(np.sort(maxima), -ndtri(p_value / 2))
    return lower[members], upper[members], _joint_p_values(p_value, exceeded, count, options.draws)


def _sidak(p_value: Floats | float, power: Floats) -> Floats:
    """1 - (1 - p)^power, accurate for tiny p."""
    joint: Floats = -np.expm1(power * np.log1p(-np.minimum(p_value, 1 - 1e-16)))
    return joint


def _critical_values(maxima: Floats, count: Floats, level: float) -> Floats:
    """The draws' quantile, kept between the exact values for one and for independent points."""
    rank = math.ceil(level * (maxima.shape[1] + 1)) - 1
    drawn = np.partition(maxima, rank, axis=1)[:, rank]
    independent = -ndtri(_sidak(1 - level, 1 / np.maximum(count, 1)) / 2)
    critical: Floats = np.maximum(np.minimum(drawn, independent), ndtri((1 + level) / 2))
    return critical


def _joint_p_values(p_value: Floats, exceeded: Floats, count: Floats, draws: int) -> Floats:
    """The share of larger maxima, kept between the same two exact values as the band."""
    return np.clip((exceeded + 1) / (draws + 1), p_value, _sidak(p_value, count))


class _Pivot:
    """Turns normal quantiles into limits, and null values into the tests that match them."""

    def __init__(self, curves: Curves, options: Options) -> None:
        self._curves = curves
        self._scales = Scales(curves) if options.interval == "adjusted" else None

    def limits(self, critical: Floats) -> Floats:
        """Lower and upper limits, at one normal quantile per curve."""
        curves, sides = self._curves, np.array([-1.0, 1.0])[:, None, None]
        se = np.where(curves.on_bound, np.nan, curves.se)
        if self._scales is None:
            limits: Floats = curves.estimate + sides * critical[:, None] * se
            return limits
        quantile = -stdtrit(curves.degrees_of_freedom, ndtr(-critical[:, None]))
        return self._scales.move(sides * quantile * se)

    def p_values(self) -> Floats:
        curves = self._curves
        se = np.where(curves.usable, curves.se, np.nan)
        if self._scales is None:
            tail = ndtr(-np.abs(curves.null[:, None] - curves.estimate) / se)
        else:
            tail = stdtr(curves.degrees_of_freedom, -np.abs(self._scales.steps_to_null()) / se)
        p_value: Floats = 2 * tail
        return p_value
