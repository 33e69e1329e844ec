"""The risk in a window, averaged over normal random effects, for any trajectory and causes.

With b = mean + factor z, the average over z uses the trapezoid rule on a lattice centred at the
mode of z given survival to the landmark. That law is log-concave and no wider than a standard
normal, which fixes the lattice's range. The integrand is analytic in a strip, which fixes its step
(Trefethen and Weideman 2014). Time is cut into panels that follow each subject's own hazard.
"""

import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.compiled import kernel, vector_kernel
from estimators.errors import InputError
from estimators.joint.hazard_integral import gauss_rules

REACH = 5.5  # the lattice's range, in standard deviations
LOG_ACCURACY = 15.0  # the step keeps the trapezoid rule's error below exp(-15)
NODES = 8  # in each panel of time
PANEL_CHANGE = 9.0  # the most that a log hazard may change over a panel
MAX_PANELS = 2_000
MAX_CELLS = 20_000_000  # in one subject's work array


@dataclass(frozen=True, eq=False)
class HazardForms:
    """Every cause's log hazard as piecewise cubics on shared breaks.

    For cause c it is offset + ``powers[c]`` log t + ``baselines[c]`` + the sum over k of the
    subject's k-th trajectory coefficient times ``loadings[c, k]``.
    """

    breaks: Floats
    powers: Floats
    baselines: Floats
    loadings: Floats

    def log_hazards(self, offsets: Floats, coefficients: Floats) -> Floats:
        """The cubics, as rows x causes x pieces x 4."""
        cubics = np.repeat(self.baselines[None], len(offsets), axis=0)
        cubics[..., 0] += offsets[:, :, None]
        for k in range(coefficients.shape[1]):
            cubics += coefficients[:, k, None, None, None] * self.loadings[:, k]
        return cubics


def integrate_risk(
    forms: HazardForms, log_hazards: Floats, factor: Floats, start: Floats, end: Floats, cause: int
) -> Floats:
    """P(start < T <= end, cause | T > start) for each row. Causes count from 0.

    `log_hazards` holds each row's cubics at z = 0, and `factor` its 3 x 3 upper triangular matrix.
    """
    cubics = np.zeros((len(start), 4, *log_hazards.shape[1:]))  # at z = 0, then per unit of z[j]
    cubics[:, 0] = log_hazards
    for k in range(min(3, forms.loadings.shape[1])):
        cubics[:, 1:] += factor[:, k, :, None, None, None] * forms.loadings[:, k]
    rules = np.stack([gauss_rules(power, NODES) for power in forms.powers])
    risk = np.empty(len(start))
    _risks(
        cubics, np.append(forms.breaks, np.inf), np.array(forms.powers), rules,
        _partial_integrals(rules[0, 1]), np.array(start), np.array(end), cause, risk,
    )  # fmt: skip
    if np.isnan(risk).any():
        raise InputError(
            "The hazard changes too steeply for a risk to be computed. Check that time and the "
            "marker are in the model's units, and that the association is of the intended size."
        )
    return risk


def _partial_integrals(rule: Floats) -> Floats:
    """The matrix that takes a panel's weighted values to their integral up to each node."""
    nodes, degree = rule[0] - 0.5, np.arange(NODES)
    areas = (nodes[:, None] ** (degree + 1) - (-0.5) ** (degree + 1)) / (degree + 1)
    return np.array(areas @ np.linalg.inv(nodes[:, None] ** degree) / np.exp(rule[1]))


@kernel
def _risks(
    cubics: Floats,
    breaks: Floats,
    powers: Floats,
    rules: Floats,
    partial: Floats,
    start: Floats,
    end: Floats,
    cause: int,
    risk: Floats,
) -> None:
    terms = np.empty((powers.size, 3, MAX_PANELS * NODES))
    centre, step = np.empty(3), np.empty(3)
    for row in range(risk.size):
        past, total = _time_nodes(cubics[row], breaks, powers, rules, start[row], end[row], terms)
        shifts = cubics[row, 1]  # z[0] moves the intercept, so its effect is constant in time
        _place_lattice(terms, shifts, past, total, centre, step)
        risk[row] = _average(terms, shifts, past, total, centre, step, partial, cause)


@kernel
def _time_nodes(
    cubics: Floats,
    breaks: Floats,
    powers: Floats,
    rules: Floats,
    landmark: float,
    end: float,
    terms: Floats,
) -> tuple[int, int]:
    """Write the cumulative hazard as a sum of exp(terms[c, 0] + terms[c, 1:] z[1:] + shift z[0]).

    Returns the number of nodes before the landmark, and in all, which is 0 if they do not fit.
    """
    start, piece, past, total = 0.0, 0, 0, 0
    while start < end:
        if total == terms.shape[2]:
            return 0, 0
        while start >= breaks[piece + 1]:
            piece += 1
        stop = min(landmark if start < landmark else end, breaks[piece + 1])
        x, width = start - breaks[piece], stop - start
        # Causes share out the failures of a panel, so survival must not collapse within it.
        sharing = powers.size > 1 and start >= landmark
        for c in range(powers.size):
            level = slope = bend = twist = 0.0  # for random effects 3 sd from their mean
            for j in range(4):
                c3 = cubics[j, c, piece, 3]
                c2 = cubics[j, c, piece, 2] + 3 * x * c3
                c1 = cubics[j, c, piece, 1] + x * (cubics[j, c, piece, 2] + c2)
                c0 = cubics[j, c, piece, 0] + x * (c1 - x * (c2 - x * c3))
                size = 3.0 if j else 1.0
                level += size * abs(c0) if j else c0
                slope, bend = slope + size * abs(c1), bend + size * abs(c2)
                twist += size * abs(c3)
            if start > 0 and powers[c] != 0:
                width = min(width, start * min(3.0, 6 / abs(powers[c])))
            while True:
                change = width * (slope + width * (4 * bend + 12 * width * twist))
                fits = not change > PANEL_CHANGE
                if fits and sharing and width > 2 * (start - landmark) and width > 1e-12 * end:
                    limit = -5.0 if start == 0 and powers[c] != 0 else 2.5
                    log_area = level + math.log(width) + powers[c] * math.log(start + width)
                    fits = not log_area + change / 2 > limit
                if fits:
                    break
                width *= 0.7
        rule = 0 if start == 0 else 1
        for c in range(powers.size):
            for node in range(NODES):
                u = width * rules[c, rule, 0, node]
                for j in range(3):
                    source, value = j + 1 if j else 0, 0.0
                    for degree in range(3, -1, -1):
                        value = value * (x + u) + cubics[source, c, piece, degree]
                    terms[c, j, total + node] = value
                terms[c, 0, total + node] += rules[c, rule, 1, node] + math.log(width)
                if powers[c] != 0:
                    terms[c, 0, total + node] += powers[c] * math.log(start + u if rule else width)
        total += NODES
        past = total if start < landmark else past
        start = stop if width == stop - start else start + width
    return past, total


@kernel
def _place_lattice(
    terms: Floats, shifts: Floats, past: int, total: int, centre: Floats, step: Floats
) -> None:
    """Find the mode of z given survival by Newton's method, and a step for each coordinate."""
    z0 = z1 = z2 = 0.0
    h00 = h11 = h22 = 1.0
    for _ in range(1000):
        g0, g1, g2 = z0, z1, z2
        h00 = h11 = h22 = 1.0
        h01 = h02 = h12 = 0.0
        for c in range(terms.shape[0]):
            l0 = shifts[c, 0, 0]
            for node in range(past):
                l1, l2 = terms[c, 1, node], terms[c, 2, node]
                area = math.exp(min(terms[c, 0, node] + l0 * z0 + l1 * z1 + l2 * z2, 20.0))
                g0, g1, g2 = g0 + area * l0, g1 + area * l1, g2 + area * l2
                h00, h01, h02 = h00 + area * l0 * l0, h01 + area * l0 * l1, h02 + area * l0 * l2
                h11, h12, h22 = h11 + area * l1 * l1, h12 + area * l1 * l2, h22 + area * l2 * l2
        a11, a12 = h11 - h01 * h01 / h00, h12 - h01 * h02 / h00
        b1, b2 = g1 - h01 * g0 / h00, g2 - h02 * g0 / h00
        d2 = (b2 - a12 * b1 / a11) / (h22 - h02 * h02 / h00 - a12 * a12 / a11)
        d1 = (b1 - a12 * d2) / a11
        d0 = (g0 - h01 * d1 - h02 * d2) / h00
        z0, z1, z2 = z0 - d0, z1 - d1, z2 - d2
        if not g0 * d0 + g1 * d1 + g2 * d2 > 0.05:
            break
    centre[0], centre[1], centre[2] = z0, z1, z2
    step[0], step[1], step[2] = h00, h11, h22
    for j in range(3):
        steepest = 0.0
        for c in range(terms.shape[0]):
            for node in range(total):
                steepest = max(steepest, abs(terms[c, j, node] if j else shifts[c, 0, 0]))
        curvature = 2 * step[j] - 1  # the mode's, with room for its growth toward higher hazards
        strip = min(math.sqrt(2 * LOG_ACCURACY / curvature), math.pi / 2 / steepest)
        spacing = 2 * math.pi * strip / (LOG_ACCURACY + curvature * strip * strip / 2)
        step[j] = spacing if steepest > 0 else 2 * REACH


@vector_kernel
def _exponentiate(values: Floats) -> None:
    """exp in place, to 1e-9 up to exp(60), as a short series and squarings, which vectorise."""
    for i in range(values.size):
        x = min(max(values[i], -300.0), 300.0) / 256
        y = 1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x / 362880)))
        y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * y))))
        for _ in range(8):
            y *= y
        values[i] = y


@vector_kernel
def _average(
    terms: Floats,
    shifts: Floats,
    past: int,
    total: int,
    centre: Floats,
    step: Floats,
    partial: Floats,
    cause: int,
) -> float:
    """Sum over the lattice. Hazards are needed at its outer nodes (z[1], z[2]) only."""
    causes = terms.shape[0]
    side0, side1, side2 = 2 * REACH / step[0] + 1, 2 * REACH / step[1] + 1, 2 * REACH / step[2] + 1
    if total == 0 or not side1 * side2 * causes * max(side0, total) < MAX_CELLS:
        return np.nan
    half0, half1, half2 = int(REACH / step[0]), int(REACH / step[1]), int(REACH / step[2])
    z = np.empty((2, (2 * half1 + 1) * (2 * half2 + 1)))
    outer = 0
    for k1 in range(-half1, half1 + 1):
        for k2 in range(-half2, half2 + 1):
            if (k1 * step[1]) ** 2 + (k2 * step[2]) ** 2 <= (REACH + 0.3) ** 2:
                z[0, outer], z[1, outer] = centre[1] + k1 * step[1], centre[2] + k2 * step[2]
                outer += 1
    areas = np.empty((causes, outer, total))
    for c in range(causes):
        for o in range(outer):
            z1, z2 = z[0, o], z[1, o]
            for m in range(total):
                areas[c, o, m] = terms[c, 0, m] + terms[c, 1, m] * z1 + terms[c, 2, m] * z2
    _exponentiate(areas.reshape(-1))

    # Lattice node (o, i) is cell o * inner + i of the flat arrays below.
    inner = 2 * half0 + 1
    cells = outer * inner
    z0, lift = np.empty(inner), np.empty((causes, inner))
    for i in range(inner):
        z0[i] = centre[0] + (i - half0) * step[0]
        for c in range(causes):
            lift[c, i] = math.exp(shifts[c, 0, 0] * z0[i])
    alive, spared = np.empty(cells), np.empty(cells)
    for o in range(outer):
        for i in range(inner):
            alive[o * inner + i] = -(z[0, o] ** 2 + z[1, o] ** 2 + z0[i] ** 2) / 2
    _subtract_hazard(areas, lift, 0, past, alive)
    highest = -np.inf
    for cell in range(cells):
        highest = max(highest, alive[cell])
    for cell in range(cells):
        alive[cell] -= highest
    _exponentiate(alive)
    at_risk = failed = 0.0
    for cell in range(cells):
        at_risk += alive[cell]

    # The failures in a panel are exact; the causes share them by their integrals of h S.
    width = NODES if causes > 1 else total - past
    share = np.ones(cells)
    for first in range(past, total, width):
        if causes > 1:
            _share(areas, lift, first, partial, cause, share)
        for cell in range(cells):
            spared[cell] = 0.0
        _subtract_hazard(areas, lift, first, first + width, spared)
        _exponentiate(spared)
        for cell in range(cells):
            failed += alive[cell] * (1 - spared[cell]) * share[cell]
            alive[cell] *= spared[cell]
    return min(max(failed / at_risk, 0.0), 1.0)


@vector_kernel
def _subtract_hazard(areas: Floats, lift: Floats, first: int, last: int, out: Floats) -> None:
    """Subtract the cumulative hazard over a run of time nodes, at every lattice node."""
    inner = lift.shape[1]
    for c in range(areas.shape[0]):
        for o in range(areas.shape[1]):
            area = 0.0
            for m in range(np.uint64(first), np.uint64(last)):
                area += areas[c, o, m]
            for i in range(inner):
                out[np.uint64(o * inner + i)] -= area * lift[c, i]


@vector_kernel
def _share(
    areas: Floats, lift: Floats, first: int, partial: Floats, cause: int, share: Floats
) -> None:
    """The part of one panel's failures that is due to `cause`, at every lattice node."""
    inner = lift.shape[1]
    survival = np.zeros((areas.shape[1], inner, NODES))
    so_far = np.empty(NODES)
    for c in range(areas.shape[0]):
        for o in range(areas.shape[1]):
            for m in range(NODES):
                area = 0.0
                for other in range(NODES):
                    area += partial[m, other] * areas[c, o, np.uint64(first + other)]
                so_far[m] = max(area, 0.0)
            for i in range(inner):
                for m in range(NODES):
                    survival[o, i, m] -= so_far[m] * lift[c, i]
    _exponentiate(survival.reshape(-1))
    for o in range(areas.shape[1]):
        for i in range(inner):
            own = every = 0.0
            for c in range(areas.shape[0]):
                area = 0.0
                for m in range(NODES):
                    area += areas[c, o, np.uint64(first + m)] * survival[o, i, m]
                every += area * lift[c, i]
                own = area * lift[c, i] if c == cause else own
            share[np.uint64(o * inner + i)] = own / every
