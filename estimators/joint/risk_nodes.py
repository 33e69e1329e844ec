"""Where the risk integral is evaluated: nodes in time, and a lattice over the random effects.

With b = mean + factor z, each cause's cumulative hazard becomes a sum over time nodes m of
exp(terms[c, 0, m] + shift[c] z[0] + terms[c, 1, m] z[1] + terms[c, 2, m] z[2]).
"""

import math

from estimators.arrays import Floats, Ints
from estimators.compiled import kernel

NODES = 8  # in each panel of time
PANEL_CHANGE = 9.0  # the most that a log hazard may change over a panel


@kernel
def place_time_nodes(
    cubics: Floats,
    breaks: Floats,
    powers: Floats,
    rules: Floats,
    landmarks: Floats,
    ends: Floats,
    terms: Floats,
    spans: Ints,
) -> int:
    """Cut each row's time into panels that follow its own hazard, until `terms` is full.

    ``cubics[row, 0]`` holds the log hazards at z = 0, and ``cubics[row, 1 + j]`` their change per
    unit of z[j]. A row's nodes are ``spans[row, 0]:spans[row, 2]``, and pass the landmark at
    ``spans[row, 1]``. Returns the number of rows that fitted.
    """
    total = 0
    for row in range(landmarks.size):
        landmark, end, start, piece = landmarks[row], ends[row], 0.0, 0
        spans[row, 0] = spans[row, 1] = total
        while start < end:
            if total + NODES > terms.shape[2]:
                return row
            while start >= breaks[piece + 1]:
                piece += 1
            stop = min(landmark if start < landmark else end, breaks[piece + 1])
            x, width = start - breaks[piece], stop - start
            # Causes share out the failures of a panel, so survival must not collapse within it.
            sharing = powers.size > 1 and start >= landmark
            for c in range(powers.size):
                level = slope = bend = twist = 0.0  # for random effects 3 sd from their mean
                for j in range(cubics.shape[1]):
                    c3 = cubics[row, j, c, piece, 3]
                    c2 = cubics[row, j, c, piece, 2] + 3 * x * c3
                    c1 = cubics[row, j, c, piece, 1] + x * (cubics[row, j, c, piece, 2] + c2)
                    c0 = cubics[row, j, c, piece, 0] + x * (c1 - x * (c2 - x * c3))
                    size = 3.0 if j else 1.0
                    level += size * abs(c0) if j else c0
                    slope += size * abs(c1)
                    bend += size * abs(c2)
                    twist += size * abs(c3)
                power = powers[c]
                if start > 0 and power != 0:
                    width = min(width, start * min(3.0, 6 / abs(power)))
                while True:
                    change = width * (slope + width * (4 * bend + 12 * width * twist))
                    too_wide = change > PANEL_CHANGE
                    if sharing and width > 2 * (start - landmark) and width > 1e-60 * end:
                        log_area = level + math.log(width) + power * math.log(start + width)
                        singular = start == 0 and power != 0
                        too_wide |= log_area + change / 2 > (-6.0 if singular else 2.5)
                    if not too_wide:
                        break
                    width *= 0.7
            rule, log_width = 0 if start == 0 else 1, math.log(width)
            for c in range(powers.size):
                for node in range(NODES):
                    u = width * rules[c, rule, 0, node]
                    for j in range(cubics.shape[1] - 1):
                        value = 0.0
                        for degree in range(3, -1, -1):
                            value = value * (x + u) + cubics[row, j + (j > 0), c, piece, degree]
                        terms[c, j, total + node] = value
                    log_weight = rules[c, rule, 1, node] + log_width
                    if powers[c] != 0:
                        log_weight += powers[c] * (math.log(start + u) if rule else log_width)
                    terms[c, 0, total + node] += log_weight
            total += NODES
            if start < landmark:
                spans[row, 1] = total
            start = stop if width == stop - start else start + width
        spans[row, 2] = total
    return landmarks.size


@kernel
def place_lattices(
    terms: Floats, shifts: Floats, spans: Ints, centre: Floats, curvature: Floats, steepest: Floats
) -> None:
    """Find the mode of z given survival to the landmark, by Newton's method.

    Also writes the curvature there along each coordinate, which is NaN if no mode was found, and
    the steepest slope of any log hazard.
    """
    for row in range(spans.shape[0]):
        z0 = z1 = z2 = 0.0
        for _ in range(1000):
            g0, g1, g2 = z0, z1, z2
            h00 = h11 = h22 = 1.0
            h01 = h02 = h12 = 0.0
            for c in range(terms.shape[0]):
                l0 = shifts[row, c]
                for m in range(spans[row, 0], spans[row, 1]):
                    l1, l2 = terms[c, 1, m], terms[c, 2, m]
                    area = math.exp(min(terms[c, 0, m] + l0 * z0 + l1 * z1 + l2 * z2, 20.0))
                    g0 += area * l0
                    g1 += area * l1
                    g2 += area * l2
                    h00 += area * l0 * l0
                    h01 += area * l0 * l1
                    h02 += area * l0 * l2
                    h11 += area * l1 * l1
                    h12 += area * l1 * l2
                    h22 += area * l2 * l2
            a11, a12 = h11 - h01 * h01 / h00, h12 - h01 * h02 / h00
            b1, b2 = g1 - h01 * g0 / h00, g2 - h02 * g0 / h00
            d2 = (b2 - a12 * b1 / a11) / (h22 - h02 * h02 / h00 - a12 * a12 / a11)
            d1 = (b1 - a12 * d2) / a11
            d0 = (g0 - h01 * d1 - h02 * d2) / h00
            z0, z1, z2 = z0 - d0, z1 - d1, z2 - d2
            curvature[row, 0], curvature[row, 1], curvature[row, 2] = h00, h11, h22
            if not g0 * d0 + g1 * d1 + g2 * d2 > 0.05:
                break
        else:
            curvature[row, 0] = curvature[row, 1] = curvature[row, 2] = math.nan
        centre[row, 0], centre[row, 1], centre[row, 2] = z0, z1, z2
        s0 = s1 = s2 = 0.0
        for c in range(terms.shape[0]):
            s0 = max(s0, abs(shifts[row, c]))
            for m in range(spans[row, 0], spans[row, 2]):
                s1, s2 = max(s1, abs(terms[c, 1, m])), max(s2, abs(terms[c, 2, m]))
        steepest[row, 0], steepest[row, 1], steepest[row, 2] = s0, s1, s2
