"""Piecewise cubics: the one form in which trajectories and log baseline hazards are held."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Floats
from estimators.errors import InputError


@dataclass(frozen=True, eq=False)
class Cubics:
    """Functions of time that are cubic between shared breaks.

    Function k is the sum over d of ``coefficients[k, piece, d] (t - breaks[piece])^d``.
    ``breaks[0]`` is 0, a piece includes its right end, and the last piece has none.
    """

    breaks: Floats
    coefficients: Floats

    def __call__(self, time: ArrayLike) -> Floats:
        """The functions' values, along a new first axis."""
        time = np.asarray(time, dtype=float)
        if self.breaks.size == 1:
            terms = self.coefficients.reshape(-1, *[1] * time.ndim, 4)
        else:
            piece = np.searchsorted(self.breaks[1:], time, side="left")
            terms, time = self.coefficients[:, piece], time - self.breaks[piece]
        values = np.zeros((len(terms), *time.shape))
        for degree in range(self.degree, 0, -1):
            values += terms[..., degree]
            values *= time
        values += terms[..., 0]
        return values

    @property
    def degree(self) -> int:
        """The highest power in use."""
        return int(np.flatnonzero(self.coefficients.any(axis=(0, 1))).max(initial=0))

    def derivative(self) -> "Cubics":
        """The functions' slopes."""
        slopes = np.zeros_like(self.coefficients)
        slopes[..., :3] = self.coefficients[..., 1:] * [1, 2, 3]
        return Cubics(self.breaks, slopes)

    def combined(self, weights: ArrayLike) -> "Cubics":
        """Linear combinations of the functions, one for each row of `weights`."""
        mixed = np.einsum("jk,kpd->jpd", np.atleast_2d(weights), self.coefficients)
        return Cubics(self.breaks, mixed)

    def split_at(self, breaks: Floats) -> "Cubics":
        """The same functions on finer breaks."""
        piece = np.searchsorted(self.breaks, breaks, side="right") - 1
        shift = breaks - self.breaks[piece]
        a, b, c, d = np.moveaxis(self.coefficients[:, piece], -1, 0)
        shifted = [
            a + shift * (b + shift * (c + shift * d)),
            b + shift * (2 * c + 3 * shift * d),
            c + 3 * shift * d,
            d,
        ]
        return Cubics(breaks, np.stack(shifted, axis=-1))


def powers(degree: int) -> Cubics:
    """1, t, ..., t^degree."""
    return Cubics(np.zeros(1), np.eye(4)[: degree + 1, None, :].copy())


def steps(knots: Sequence[float]) -> Cubics:
    """The indicators of (0, first knot], ..., (last knot, infinity)."""
    coefficients = np.zeros((len(knots) + 1, len(knots) + 1, 4))
    coefficients[..., 0] = np.eye(len(knots) + 1)
    return Cubics(np.array([0.0, *knots]), coefficients)


def natural_splines(knots: Sequence[float]) -> Cubics:
    """1, t and the restricted cubic splines of Harrell (2015): linear outside the knots."""
    breaks = np.union1d(0.0, knots)
    cubes = powers(3).combined([0, 0, 0, 1]).split_at
    truncated = np.zeros((len(knots), breaks.size, 4))  # (t - knot)^3 from the knot on
    for row, knot in enumerate(knots):
        truncated[row, breaks >= knot] = cubes(breaks[breaks >= knot] - knot).coefficients[0]
    share = (knots[-1] - np.array(knots[:-2]))[:, None, None] / (knots[-1] - knots[-2])
    curved = truncated[:-2] - share * truncated[-2] + (share - 1) * truncated[-1]
    curved[:, -1, 2:] = 0  # exactly linear in the tail, where rounding would otherwise grow
    linear = powers(1).split_at(breaks).coefficients
    return Cubics(breaks, np.concatenate([linear, curved / (knots[-1] - knots[0]) ** 2]))


def checked_knots(knots: Sequence[float], *, at_least: int, from_zero: bool) -> tuple[float, ...]:
    """Knots as a tuple, refused unless they are increasing times."""
    values = tuple(float(knot) for knot in np.ravel(knots))
    if len(values) < at_least:
        raise InputError(f"knots needs at least {at_least} times, not {list(values)}.")
    lowest = -np.finfo(float).tiny if from_zero else 0.0
    if not (np.isfinite(values).all() and (np.diff([lowest, *values]) > 0).all()):
        start = "0 or more" if from_zero else "positive"
        raise InputError(f"knots must be increasing and {start}, not {list(values)}.")
    return values
