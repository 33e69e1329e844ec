"""The smoother behind the residual plots."""

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from estimators.compiled import vector_kernel
from estimators.errors import InputError


def lowess(x: Floats, y: Floats, *, span: float = 0.6, points: int = 200) -> pd.DataFrame:
    """Cleveland's local linear smoother with tricube weights and no robustness steps.

    It is evaluated at the distinct values of ``x``, or at ``points`` of them if there are more.
    """
    if not 0 < span <= 1:
        raise InputError(f"span is the share of rows in each local fit, up to 1, not {span}.")
    order = np.argsort(x)
    x, y = x[order], y[order]
    grid = np.unique(x)
    if grid.size > points:
        grid = grid[np.linspace(0, grid.size - 1, points).round().astype(int)]
    size = min(x.size, max(2, int(span * x.size + 1e-7)))
    lefts = np.searchsorted((x[: x.size - size] + x[size:]) / 2, grid)
    fitted = np.empty(grid.size)
    _local_lines(x, y, grid, lefts, size, fitted)
    for k in np.flatnonzero(np.isnan(fitted)):  # one value fills the window
        fitted[k] = y[x == grid[k]].mean()
    return pd.DataFrame({"x": grid, "smooth": fitted})


@vector_kernel
def _local_lines(
    x: Floats, y: Floats, grid: Floats, lefts: Ints, size: int, fitted: Floats
) -> None:
    for k in range(grid.size):
        near, values = x[lefts[k] : lefts[k] + size], y[lefts[k] : lefts[k] + size]
        at = grid[k]
        scale = 1 / (at - near[0] if at - near[0] > near[-1] - at else near[-1] - at)
        total = sum_u = sum_uu = sum_y = sum_uy = 0.0
        for i in range(size):
            u = (near[i] - at) * scale
            distance = abs(u)
            weight = 1 - distance * distance * distance * (distance > 0.001)  # Cleveland's cut-offs
            weight *= weight * weight * (distance <= 0.999)
            total += weight
            sum_u += weight * u
            sum_uu += weight * u * u
            sum_y += weight * values[i]
            sum_uy += weight * u * values[i]
        middle = sum_u / total
        spread = sum_uu - middle * sum_u
        slope = (sum_uy - middle * sum_y) / spread if spread > 1e-12 * total else 0.0
        fitted[k] = sum_y / total - middle * slope
