"""Draws of the largest standardised error along a curve, which set the width of its band."""

from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.inference.curves import Curves

Multiplier = Literal["normal", "poisson", "rademacher"]

_CELLS = 2**22  # multipliers held at once


def symmetric_root(covariance: Floats) -> Floats:
    """The symmetric square root of each matrix in a stack.

    Unlike a Cholesky factor it exists for singular matrices, and unlike bare eigenvectors it is
    unique, so that the order of the subjects cannot change the draws.
    """
    values, vectors = np.linalg.eigh(covariance)
    values[values < 1e-12 * values[..., -1:]] = 0
    root: Floats = (vectors * np.sqrt(values)[..., None, :]) @ np.swapaxes(vectors, -1, -2)
    return root


def largest_errors(loadings: Floats, normals: Floats) -> Floats:
    """The largest absolute entry in each column of ``loadings @ normals``."""
    errors = loadings @ normals
    largest: Floats = np.abs(errors, out=errors).max(axis=0)
    return largest


def normal_maxima(curves: Curves, draws: int, rng: np.random.Generator) -> Floats:
    """Curves x draws, for normal multipliers, without drawing one for each subject.

    Given the data, the multiplier process is exactly normal with the influences' correlation.
    """
    scale = _unit_scale(curves)
    roots = symmetric_root(curves.covariance * scale[:, :, None] * scale[:, None, :])
    normals = rng.standard_normal((curves.usable.shape[1], draws))
    return np.array([largest_errors(root, normals) for root in roots])


def multiplier_maxima(
    curves: Curves, multiplier: Multiplier, draws: int, rng: np.random.Generator
) -> Floats:
    """Curves x draws, by the published algorithm: one multiplier per subject and draw."""
    rows, points, subjects = curves.influence.shape
    influence = curves.influence.reshape(rows * points, subjects)
    scale = _unit_scale(curves)[:, :, None]
    plus, minus = curves.rows.T
    block = max(1, _CELLS // max(subjects, curves.usable.size))
    maxima = []
    for done in range(0, draws, block):
        size = min(block, draws - done)
        sums = np.zeros((rows + 1, points, size))  # NO_ROW points at the extra row of zeros
        multipliers = _multipliers(multiplier, (subjects, size), rng)
        sums[:-1] = (influence @ multipliers).reshape(rows, points, size)
        maxima.append(np.abs((sums[plus] - sums[minus]) * scale).max(axis=1))
    return np.concatenate(maxima, axis=1)


def _unit_scale(curves: Curves) -> Floats:
    """What gives each usable point variance 1, and leaves the others out of the maximum."""
    return 1 / np.sqrt(np.where(curves.usable, curves.variance, np.inf))


def _multipliers(kind: Multiplier, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    if kind == "poisson":
        return rng.poisson(1.0, shape).astype(np.float64) - 1
    if kind == "rademacher":
        return (2 * rng.integers(2, size=shape, dtype=np.int8) - 1).astype(np.float64)
    return rng.standard_normal(shape)
