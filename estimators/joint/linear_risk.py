"""A short cut to the risk for one cause and a straight trajectory, by two tables.

The cumulative hazard to time u is exp(level) times an integral that depends on the slope alone:
the first table. Given the slope, the level is normal with a spread that depends only on the number
of visits, so the average over it is a function of one number: the second table. What remains is a
short trapezoid sum over the slope. Cells that the tables cannot serve are left to `risk_integral`.
"""

import math
from functools import lru_cache

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel
from estimators.joint.baselines import Baseline
from estimators.joint.hazard_integral import walk
from estimators.joint.history import Posterior

SPAN = 32.0  # both tables cover -SPAN to SPAN
SLOPE_CELLS = 8  # per unit
LEVEL_CELLS = 32
MAX_SPREAD = 3.0  # of the level; beyond it the second table would need a wider span
MAX_VISITS = 100
REACH = 5.3  # the sum's range, in standard deviations
LOG_ACCURACY = 14.0
# The sum is not centred on the survivors, and its error is divided by their proportion.
MIN_SURVIVAL = 0.2


def linear_risk(
    baseline: Baseline,
    alpha: tuple[float, float],
    offset: Floats,
    expected: Floats,
    given: Posterior,
    intercept_spread: tuple[float, float],
    start: Floats,
    end: Floats,
    wanted: Bools,
) -> Floats:
    """Risks as subjects x landmarks, NaN where unwanted or out of the tables' reach.

    `alpha` is the association with value and slope, `expected` the mean intercepts and slopes, and
    `intercept_spread` the sd of the random intercept given the slope, and of a measurement.
    """
    most = min(int(given.visits.max(initial=0)), MAX_VISITS)
    prior, sigma = intercept_spread
    spreads = abs(alpha[0]) * prior / np.sqrt(1 + np.arange(most + 1) * (prior / sigma) ** 2)
    risk = np.full(wanted.shape, np.nan)
    _sum_over_slope(
        _slope_tables(baseline, (*start, *end)), _level_tables(tuple(spreads)),
        int((spreads > MAX_SPREAD).sum()), float(alpha[0]), float(alpha[1]), np.array(offset),
        np.array(expected, order="C"), given.state, given.mean, given.factor, given.visits,
        np.array(start), np.array(end), np.array(wanted, order="C"), risk,
    )  # fmt: skip
    return risk


def _grid(cells: int) -> Floats:
    """The points of a table, with the neighbours that its first and last cells need."""
    return np.arange(-SPAN * cells - 1, SPAN * cells + 2) / cells


def _cubic_cells(values: Floats) -> Floats:
    """For each cell, the coefficients of the cubic through its ends and their two neighbours."""
    a, b, c, d = values[:-3], values[1:-2], values[2:-1], values[3:]
    twist = (d - a) / 6 + (b - c) / 2
    return np.stack([b, (c - a) / 2 - twist, (a + c) / 2 - b, twist], axis=-1)


@lru_cache(maxsize=8)
def _slope_tables(baseline: Baseline, times: tuple[float, ...]) -> Floats:
    """For each time u, log of the integral of h0(t) exp(x t / u) up to u, as a function of x."""
    power, log_baseline = baseline.form()
    x = _grid(SLOPE_CELLS)
    tables = {0.0: _cubic_cells(np.full(x.size, -1e6))}
    for time in set(times) - {0.0}:
        cubics = np.repeat(log_baseline.coefficients, x.size, axis=0)
        cubics[..., 0] += x[:, None] * log_baseline.breaks / time
        cubics[..., 1] += x[:, None] / time
        area = walk(cubics, log_baseline.breaks, power, np.full((x.size, 1), time))[0][:, 0]
        usable = area.min() > 1e-300 and area.max() < 1e300
        tables[time] = _cubic_cells(np.log(area) if usable else np.full(x.size, np.nan))
    return np.stack([tables[time] for time in times])


@lru_cache(maxsize=16)
def _level_tables(spreads: tuple[float, ...]) -> Floats:
    return np.stack([_level_table(min(spread, MAX_SPREAD)) for spread in spreads])


@lru_cache(maxsize=2 * MAX_VISITS)
def _level_table(spread: float) -> Floats:
    """E[1 - exp(-exp(level + spread Z))] as a function of the level."""
    step = 0.4 / max(spread, 0.5)
    z = step * np.arange(-int(8 / step), int(8 / step) + 1)
    weights = np.exp(-(z**2) / 2)
    failure = -np.expm1(-np.exp(_grid(LEVEL_CELLS))[:, None] * np.exp(spread * z))
    return _cubic_cells((failure * weights).sum(axis=1) / weights.sum())


@kernel
def _sum_over_slope(
    slope_tables: Floats,
    level_tables: Floats,
    fewest_visits: int,
    alpha_value: float,
    alpha_slope: float,
    offset: Floats,
    expected: Floats,
    state: Ints,
    mean: Floats,
    factor: Floats,
    visits: Ints,
    start: Floats,
    end: Floats,
    wanted: Bools,
    risk: Floats,
) -> None:
    top = 2 * SPAN * LEVEL_CELLS - 1e-6
    for k in range(start.size):
        for i in range(offset.size):
            s = state[i, k]
            if not (wanted[i, k] and fewest_visits <= visits[s] < level_tables.shape[0]):
                continue
            # The log hazard is log h0(t) + level + level_z z + (rise + rise_z z) t.
            slope = expected[i, 1] + mean[s, 1]
            level = offset[i] + alpha_value * (expected[i, 0] + mean[s, 0]) + alpha_slope * slope
            level_z = alpha_value * factor[s, 0, 1] + alpha_slope * factor[s, 1, 1]
            rise, rise_z = alpha_value * slope, alpha_value * factor[s, 1, 1]
            steepest = max(abs(level_z), abs(level_z + rise_z * end[k]))
            if not ((abs(rise) + REACH * abs(rise_z)) * end[k] < SPAN - 1 and steepest < 50):
                continue
            strip = min(math.sqrt(2 * LOG_ACCURACY), math.pi / 2 / steepest)
            step = 2 * math.pi * strip / (LOG_ACCURACY + strip * strip / 2)
            half = int(REACH / step)
            shrink = math.exp(-step * step)
            by_start = by_end = total = 0.0
            for later in range(2):
                time = end[k] if later else start[k]
                if time == 0:
                    continue
                slopes, levels = np.uint64(k + later * start.size), np.uint64(visits[s])
                x0, dx = (rise * time + SPAN) * SLOPE_CELLS, rise_z * time * step * SLOPE_CELLS
                weight, ratio, failed, total = 1.0, math.sqrt(shrink), 0.0, 0.0
                for node in range(half + 1):
                    for side in (-1.0, 1.0):
                        x = x0 + side * node * dx
                        cell = np.uint64(np.int64(x))
                        x -= np.int64(x)
                        y = slope_tables[slopes, cell, 2] + x * slope_tables[slopes, cell, 3]
                        y = slope_tables[slopes, cell, 1] + x * y
                        y = slope_tables[slopes, cell, 0] + x * y
                        y = (y + level + SPAN + side * node * step * level_z) * LEVEL_CELLS
                        y = min(y, top) if y > 0 else 0.0
                        cell = np.uint64(np.int64(y))
                        y -= np.int64(y)
                        f = level_tables[levels, cell, 2] + y * level_tables[levels, cell, 3]
                        f = level_tables[levels, cell, 1] + y * f
                        f = level_tables[levels, cell, 0] + y * f
                        failed += f * (weight if node else 0.5)
                    total += 2 * weight if node else 1.0
                    weight, ratio = weight * ratio, ratio * shrink
                # A table of NaN marks a time at which the baseline's integral is 0 or overflows.
                by_start, by_end = by_end, failed / total + 0 * slope_tables[slopes, 0, 0]
            if 1 - by_start >= MIN_SURVIVAL and by_end == by_end:
                risk[i, k] = min(max((by_end - by_start) / (1 - by_start), 0.0), 1.0)
