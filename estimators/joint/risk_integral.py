"""The risk in a window, averaged over normal random effects, for any trajectory and causes.

With b = mean + factor z, the average over z uses the trapezoid rule on a lattice centred at the
mode of z given survival to the landmark. That law is log-concave and no wider than a standard
normal, which fixes the lattice's range. The integrand is analytic in a strip, which fixes its step
(Trefethen and Weideman 2014).
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.compiled import vector_kernel
from estimators.errors import InputError
from estimators.joint.hazard_integral import gauss_rules
from estimators.joint.risk_nodes import NODES, place_lattices, place_time_nodes

REACH = 5.3  # the lattice's range, in standard deviations
LOG_ACCURACY = 14.0  # its step keeps the trapezoid rule's error below exp(-14)
RESTART = 32  # lattice steps after which areas are computed afresh, in case they were clamped
TIME_NODES = 40_000  # held at once, which is also the most for one row
MAX_CELLS = 30_000_000  # in one row's work array

TOO_STEEP = (
    "The hazard changes too steeply for a risk to be computed. Check that time and the marker are "
    "in the model's units, and that the association is of the intended size."
)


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
    rows, causes = log_hazards.shape[:2]
    cubics = np.zeros((rows, 4, *log_hazards.shape[1:]))
    cubics[:, 0] = log_hazards
    for k in range(min(3, forms.loadings.shape[1])):
        cubics[:, 1:] += factor[:, k, :, None, None, None] * forms.loadings[:, k]
    shifts = cubics[:, 1, :, 0, 0].copy()  # z[0] moves the intercept: the same at all times
    rules = np.stack([gauss_rules(power, NODES) for power in forms.powers])
    breaks, powers = np.append(forms.breaks, np.inf), np.array(forms.powers)
    terms, spans = np.empty((causes, 3, TIME_NODES)), np.empty((rows, 3), dtype=np.int64)
    risk, done = np.empty(rows), 0
    while done < rows:
        count = place_time_nodes(
            cubics[done:], breaks, powers, rules, start[done:], end[done:], terms, spans
        )
        if count == 0:
            raise InputError(TOO_STEEP)
        batch = slice(done, done + count)
        risk[batch] = _lattice_sum(terms, shifts[batch], spans[:count], cause)
        done += count
    if np.isnan(risk).any():
        raise InputError(TOO_STEEP)
    return np.clip(risk, 0, 1)


def _lattice_sum(terms: Floats, shifts: Floats, spans: Ints, cause: int) -> Floats:
    centre, curvature, steepest = np.empty((3, len(spans), 3))
    place_lattices(terms, shifts, spans, centre, curvature, steepest)
    curvature = 2 * curvature - 1  # room for its growth from the mode toward higher hazards
    strip = np.minimum(np.sqrt(2 * LOG_ACCURACY / curvature), math.pi / 2 / (steepest + 1e-300))
    step = 2 * math.pi * strip / (LOG_ACCURACY + curvature * strip * strip / 2)
    half = np.where(steepest == 0, 0, np.floor(REACH / step))

    causes, inner = len(terms), 2 * half[:, 0] + 1
    outer = (2 * half[:, 1] + 1) * (2 * half[:, 2] + 1)
    areas, cells = (causes * outer * (spans[:, 2] - spans[:, 0])).max(), (outer * inner).max()
    if not areas + cells * NODES < MAX_CELLS:
        raise InputError(TOO_STEEP)
    risk = np.empty(len(spans))
    _sum_over_lattice(
        terms, shifts, spans, centre, step, half.astype(np.int64), cause,
        _partial_integrals() if causes > 1 else None, np.empty(int(areas)),
        np.empty(causes * TIME_NODES),
        np.empty((causes, int(inner.max()))), np.empty((4, int(cells))),
        np.empty(int(cells + 1) * NODES), risk,
    )  # fmt: skip
    return risk


@cache
def _partial_integrals() -> Floats:
    """The matrix that takes a panel's weighted values to their integral up to each node."""
    nodes, log_weights = gauss_rules(0.0, NODES)[1]
    x, degree = nodes[:, None] - 0.5, np.arange(NODES)
    areas = (x ** (degree + 1) - (-0.5) ** (degree + 1)) / (degree + 1)
    return np.array(areas @ np.linalg.inv(x**degree) / np.exp(log_weights))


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
def _sum_over_lattice(
    terms: Floats,
    shifts: Floats,
    spans: Ints,
    centre: Floats,
    step: Floats,
    half: Ints,
    cause: int,
    partial: Floats | None,
    areas: Floats,
    ratio: Floats,
    lift: Floats,
    work: Floats,
    survival: Floats,
    risk: Floats,
) -> None:
    """Hazards are needed at the outer nodes (z[1], z[2]) only; z[0] multiplies them by `lift`.

    Outer node o and inner node i make cell o * inner + i, and ``areas`` is laid out by outer node,
    cause and time node. With one cause `partial` is None, and `_share` is not even compiled.
    Unsigned indices spare the compiler the check for negative ones, so that loops vectorise.
    """
    causes, index = terms.shape[0], np.uint64
    zero = int(np.int64(0))  # a literal 0 would have `_share` compiled once more for it
    prior, alive, spared, share = work[0], work[1], work[2], work[3]
    for row in range(risk.size):
        first, nodes = spans[row, 0], spans[row, 2] - spans[row, 0]
        past, inner, outer = spans[row, 1] - first, 2 * half[row, 0] + 1, zero
        lowest, spacing = centre[row, 0] - half[row, 0] * step[row, 0], step[row, 0]
        for c in range(causes):
            for i in range(inner):
                lift[c, i] = math.exp(shifts[row, c] * (lowest + i * spacing))
            for m in range(nodes):
                ratio[index(c * nodes + m)] = terms[c, 1, index(first + m)] * step[row, 1]
        size = causes * nodes
        _exponentiate(ratio[:size])
        for k2 in range(-half[row, 2], half[row, 2] + 1):
            line = outer
            for k1 in range(-half[row, 1], half[row, 1] + 1):
                z1, z2 = k1 * step[row, 1], k2 * step[row, 2]
                if z1 * z1 + z2 * z2 > (REACH + 0.3) * (REACH + 0.3):
                    continue
                z1, z2 = z1 + centre[row, 1], z2 + centre[row, 2]
                here = areas[outer * size : (outer + 1) * size]
                if (outer - line) % RESTART:  # one step along z[1] multiplies each area
                    for m in range(size):
                        here[m] = areas[index((outer - 1) * size + m)] * ratio[m]
                else:
                    for c in range(causes):
                        for m in range(nodes):
                            at = index(first + m)
                            area = terms[c, 0, at] + terms[c, 1, at] * z1 + terms[c, 2, at] * z2
                            here[index(c * nodes + m)] = area
                    _exponentiate(here)
                for i in range(inner):
                    z0 = lowest + i * spacing
                    prior[index(outer * inner + i)] = -(z0 * z0 + z1 * z1 + z2 * z2) / 2
                outer += 1

        # First survive to the landmark, then cross the window: whole, or with causes by panels.
        cells, left, right, at_risk, failed = outer * inner, zero, past, 0.0, 0.0
        while right <= nodes:
            for cell in range(cells):
                spared[cell] = 0.0 if at_risk else prior[cell]
            for o in range(outer):
                for c in range(causes):
                    area = 0.0
                    for m in range(left, right):
                        area += areas[index((o * causes + c) * nodes + m)]
                    for i in range(inner):
                        spared[index(o * inner + i)] -= area * lift[c, i]
            if not at_risk:
                highest = -np.inf
                for cell in range(cells):
                    highest = spared[cell] if spared[cell] > highest else highest
                for cell in range(cells):
                    alive[cell], share[cell] = spared[cell] - highest, 1.0
                _exponentiate(alive[:cells])
                for cell in range(cells):
                    at_risk += alive[cell]
            else:
                _exponentiate(spared[:cells])
                if partial is not None:
                    _share(areas, lift, outer, inner, nodes, left, partial, cause, survival, share)
                for cell in range(cells):
                    failed += alive[cell] * (1 - spared[cell]) * share[cell]
                    alive[cell] *= spared[cell]
            left, right = right, right + NODES if causes > 1 or right == nodes else nodes
        risk[row] = failed / at_risk


@vector_kernel
def _share(
    areas: Floats,
    lift: Floats,
    outer: int,
    inner: int,
    nodes: int,
    left: int,
    partial: Floats,
    cause: int,
    survival: Floats,
    share: Floats,
) -> None:
    """The part of one panel's failures that is due to `cause`: the ratio of integrals of h S."""
    causes, index, size = lift.shape[0], np.uint64, outer * inner * NODES
    so_far = survival[size:]
    for at in range(size):
        survival[at] = 0.0
    for o in range(outer):
        for c in range(causes):
            panel = (o * causes + c) * nodes + left
            for m in range(NODES):
                area = 0.0
                for other in range(NODES):
                    area += partial[m, other] * areas[index(panel + other)]
                so_far[m] = max(area, 0.0)
            for i in range(inner):
                scale = lift[c, i]
                for m in range(NODES):
                    survival[index((o * inner + i) * NODES + m)] -= so_far[m] * scale
    _exponentiate(survival[:size])
    for o in range(outer):
        for i in range(inner):
            own = every = 0.0
            for c in range(causes):
                area, panel = 0.0, (o * causes + c) * nodes + left
                for m in range(NODES):
                    area += areas[index(panel + m)] * survival[index((o * inner + i) * NODES + m)]
                every += area * lift[c, i]
                own = area * lift[c, i] if c == cause else own
            share[index(o * inner + i)] = own / every
