"""The cumulative hazard of t^power exp(piecewise cubic), and its inverse.

Both walk along time in panels that are short enough for Gauss's rule to be exact to about 1e-12,
so there is no time grid and no bracket to choose.
"""

import math
from functools import lru_cache

import numpy as np

from estimators.arrays import Floats
from estimators.compiled import kernel

# The most that the log hazard may change over a panel, at its steepest slope.
PANEL_CHANGE = 4.0
NODES = 9
# exp() of anything lower is 0.
LOG_ZERO = -750.0


@lru_cache(maxsize=64)
def gauss_rules(power: float, size: int) -> Floats:
    """Nodes and log weights on (0, 1): row 0 for the weight t^power, row 1 for the weight 1."""
    rules = np.empty((2, 2, size))
    for rule, exponent in zip(rules, (power, 0.0), strict=True):
        # Golub and Welsch (1969), with the recurrence of the Jacobi polynomials.
        k = np.arange(1, size)
        s = 2 * k + exponent
        diagonal = np.concatenate([[exponent / (exponent + 2)], exponent**2 / (s * (s + 2))])
        beside = 2 * k * (k + exponent) / (s * np.sqrt(s**2 - 1))
        nodes, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside, -1))
        rule[:] = (nodes + 1) / 2, 2 * np.log(np.abs(vectors[0])) - math.log(exponent + 1)
    return rules


def walk(
    log_hazard: Floats, breaks: Floats, power: float, stops: Floats, target: Floats | None = None
) -> tuple[Floats, Floats]:
    """Integrate each subject's hazard from 0, through its ascending `stops`, up to its `target`.

    `log_hazard` is subjects x pieces x 4. Returns the integral between successive stops, and the
    time at which the total reaches the target, which is infinite if it does not.
    """
    n = len(log_hazard)
    target = np.full(n, np.inf) if target is None else np.array(target, dtype=float)
    increments, reached = np.zeros(stops.shape), np.full(n, np.inf)
    _walk(
        np.ascontiguousarray(log_hazard), np.append(breaks, np.inf), float(power),
        gauss_rules(power, NODES), np.array(stops, dtype=float, order="C"), target,
        increments, reached,
    )  # fmt: skip
    return increments, reached


@kernel
def _walk(
    log_hazard: Floats,
    breaks: Floats,
    power: float,
    rules: Floats,
    stops: Floats,
    target: Floats,
    increments: Floats,
    reached: Floats,
) -> None:
    for i in range(stops.shape[0]):
        start, remaining, piece, stop = 0.0, target[i], 0, 0
        while stop < stops.shape[1] and start < 1e100:
            if start >= stops[i, stop]:
                stop += 1
                continue
            while start >= breaks[piece + 1]:
                piece += 1
            # The cubic about the panel's start is c0 + c1 x + c2 x^2 + c3 x^3.
            x = start - breaks[piece]
            c3 = log_hazard[i, piece, 3]
            c2 = log_hazard[i, piece, 2] + 3 * x * c3
            c1 = log_hazard[i, piece, 1] + x * (log_hazard[i, piece, 2] + c2)
            c0 = log_hazard[i, piece, 0] + x * (c1 - x * (c2 - x * c3))
            end = min(stops[i, stop], breaks[piece + 1])
            falling = c1 <= 0 and c2 <= 0 and c3 <= 0
            if falling and c0 < LOG_ZERO:
                start = end
                continue
            if falling and breaks[piece + 1] == np.inf and start > 0 and remaining < np.inf:
                # The hazard lies below an exponential decay, whose integral may fall short.
                decay = -c1 - max(power, 0.0) / start
                if decay > 0 and math.exp(c0 + power * math.log(start)) < remaining * decay:
                    break

            # Where the hazard is 0 to the computer, cross in long strides.
            change = max(PANEL_CHANGE, LOG_ZERO - c0)
            width = min(end - start, change / (abs(c1) + 1e-100))
            if start > 0 and power != 0:
                width = min(width, start * min(1.5, 6 / abs(power)))
            while width * (abs(c1) + width * (6 * abs(c2) + 24 * width * abs(c3))) > 1.01 * change:
                width *= 0.6

            rule = 0 if start == 0 else 1
            low, high, x = 0.0, width, width
            for attempt in range(200):
                area = 0.0
                scale = c0 + (power + 1) * math.log(x) if rule == 0 else c0 + math.log(x)
                for node in range(NODES):
                    u = x * rules[rule, 0, node]
                    log_term = scale + rules[rule, 1, node] + u * (c1 + u * (c2 + u * c3))
                    if rule == 1 and power != 0:
                        log_term += power * math.log(start + u)
                    area += math.exp(log_term)
                if attempt == 0 and (area < remaining or remaining == np.inf):
                    break
                # The target lies in this panel. Take Newton steps on log H against log time.
                low, high = (x, high) if area < remaining else (low, x)
                rate = math.exp(c0 + x * (c1 + x * (c2 + x * c3)) + power * math.log(start + x))
                step = math.log(remaining / area) * area / (rate * x)
                x *= math.exp(step)
                if abs(step) < 1e-7 or remaining == 0:
                    reached[i] = start + (x if remaining > 0 else 0.0)
                    break
                if not low < x < high:
                    x = (low + high) / 2 if low > 0 else high / 1000
                reached[i] = start + x
            if reached[i] < np.inf:
                break
            increments[i, stop] += area
            remaining -= area if remaining < np.inf else 0.0
            if increments[i, stop] == np.inf:
                increments[i, stop:] = np.inf
                break
            start = end if width == end - start else max(start + width, start * (1 + 1e-15))
