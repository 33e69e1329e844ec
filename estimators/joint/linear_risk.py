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
MAX_STEEPNESS = 10.0  # of the log hazard, per standard deviation of the slope
MAX_NODES = 256  # enough for that steepness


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
    slopes, levels = _slope_tables(baseline, (*start, *end)), _level_tables(tuple(spreads))
    _sum_over_slope(
        slopes.reshape(len(slopes), -1), levels.reshape(len(levels), -1),
        int((spreads > MAX_SPREAD).sum()), float(alpha[0]), float(alpha[1]), np.array(offset),
        np.array(expected, order="C"), given.state, given.mean, given.factor, given.visits,
        np.array(start), np.array(end), np.array(wanted, order="C"),
        np.empty(MAX_NODES), np.empty(MAX_NODES), risk,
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
    weights: Floats,
    places: Floats,
    risk: Floats,
) -> None:
    top, index = 2 * SPAN * LEVEL_CELLS - 1e-6, np.uint64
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
            widest = (abs(rise) + REACH * abs(rise_z)) * end[k]
            if not (widest < SPAN - 1 and steepest < MAX_STEEPNESS):
                continue
            strip = min(math.sqrt(2 * LOG_ACCURACY), math.pi / 2 / steepest)
            step = 2 * math.pi * strip / (LOG_ACCURACY + strip * strip / 2)
            half = int(REACH / step)
            weight, ratio, total = 1.0, math.exp(-step * step / 2), -1.0
            shrink = ratio * ratio
            for node in range(half + 1):
                weights[index(half + node)] = weights[index(half - node)] = weight
                total += 2 * weight
                weight, ratio = weight * ratio, ratio * shrink

            by_start = by_end = 0.0
            for later in range(2):
                time = end[k] if later else start[k]
                if time == 0:
                    continue
                slopes, levels = index(k + later * start.size), index(visits[s])
                x_step, y_step = rise_z * time * step * SLOPE_CELLS, level_z * step
                x, y = (rise * time + SPAN) * SLOPE_CELLS - half * x_step, level - half * y_step
                for node in range(2 * half + 1):
                    place = (_look_up(slope_tables, slopes, x) + y + SPAN) * LEVEL_CELLS
                    places[node] = min(place, top) if place > 0 else 0.0
                    x, y = x + x_step, y + y_step
                failed = 0 * slope_tables[slopes, 0]  # NaN if that time could not be tabulated
                for node in range(2 * half + 1):
                    failed += weights[node] * _look_up(level_tables, levels, places[node])
                by_start, by_end = by_end, failed / total
            if 1 - by_start >= MIN_SURVIVAL and by_end == by_end:
                risk[i, k] = min(max((by_end - by_start) / (1 - by_start), 0.0), 1.0)


@kernel
def _look_up(tables: Floats, table: np.uint64, place: float) -> float:
    """The value of a table's cubics at a place, counted in cells."""
    cell = int(place)
    x, at = place - cell, 4 * cell
    value = tables[table, np.uint64(at + 2)] + x * tables[table, np.uint64(at + 3)]
    value = tables[table, np.uint64(at + 1)] + x * value
    return float(tables[table, np.uint64(at)] + x * value)
