"""A cohort as the likelihood reads it: sums over each subject's visits, and nodes in time.

Subjects run along the last axis of every array, in order of follow-up time. Columns are centred
and made orthonormal, so that units and centring cannot affect a fit.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.errors import InputError, listing
from estimators.joint.hazard_integral import gauss_rules
from estimators.joint.layout import Layout
from estimators.joint.tables import FollowUp


@dataclass(frozen=True, eq=False)
class Sample:
    """With f the functions of time at a visit and y the centred marker, sums over the visits."""

    visits: Floats
    ff: Floats
    fy: Floats
    yy: Floats
    marker_columns: Floats
    hazard_columns: Floats
    time: Floats
    event: Ints

    def part(self, rows: slice) -> "Sample":
        """Some of the subjects."""
        return replace(self, **{f.name: getattr(self, f.name)[..., rows] for f in fields(self)})


def standardise(
    layout: Layout, follow_up: FollowUp, in_marker: Floats, in_hazard: Floats
) -> tuple[Sample, Floats, Floats]:
    """The sample, and the matrix and shift that take its parameters to the user's units.

    `in_marker` and `in_hazard` hold the terms' covariate parts, as terms x subjects.
    """
    history, blocks, n = follow_up.history, layout.blocks, follow_up.time.size
    matrix, shift = np.eye(layout.size), np.zeros(layout.size)
    centre = 0.0
    if "intercept" in layout.marker_terms:
        centre = shift[layout.marker_terms.index("intercept")] = history.value.mean()

    in_marker, terms = in_marker.copy(), np.array(layout.marker_terms)
    for function in np.unique(layout.functions):
        rows = np.flatnonzero(layout.functions == function)
        in_marker[rows], matrix[np.ix_(rows, rows)] = orthonormal(in_marker[rows], terms[rows])
    with_one = np.vstack([np.ones(n), in_hazard])
    columns, to_user = orthonormal(with_one, np.array(["the baseline", *layout.hazard_terms]))
    matrix[blocks["gamma"], blocks["gamma"]] = to_user[1:, 1:]
    matrix[blocks["baseline"], blocks["gamma"]] = np.outer(layout.constant, to_user[0, 1:])
    if "value" in layout.association:  # it comes first
        matrix[blocks["baseline"], blocks["alpha"].start] = -centre * layout.constant
    for entries in layout.causes[1:]:
        matrix[np.ix_(entries, entries)] = matrix[: entries.size, : entries.size]

    order = np.argsort(follow_up.time, kind="stable")
    owner = np.argsort(order)[history.subject]
    f, y = layout.basis.curves()(history.time), history.value - centre

    def total(values: Floats) -> Floats:
        return np.bincount(owner, values, minlength=n).astype(float, copy=False)

    sample = Sample(
        visits=total(f[0]),
        ff=np.array([[total(a * b) for b in f] for a in f]),
        fy=np.array([total(a * y) for a in f]),
        yy=total(y * y),
        marker_columns=np.take(in_marker, order, axis=1),
        hazard_columns=np.take(columns[1:], order, axis=1),
        time=follow_up.time[order],
        event=follow_up.event[order],
    )
    return sample, matrix, shift


def orthonormal(rows: Floats, names: np.ndarray) -> tuple[Floats, Floats]:
    """Uncorrelated rows of mean square 1, and the map from their coefficients to the originals'."""
    scale = np.sqrt(np.mean(rows**2, axis=1))
    triangle = np.zeros((len(rows), len(rows)))
    found = np.linalg.qr(rows.T, mode="r") / np.sqrt(rows.shape[1])
    triangle[: len(found)] = found
    redundant = np.abs(np.diag(triangle)) <= 1e-10 * scale
    if redundant.any():
        first = redundant.argmax()
        others = f", or collinear with {listing(names[:first])}" if first else ""
        raise InputError(f"The term '{names[first]}' is constant{others}. Remove it.")
    to_original = np.asarray(np.linalg.inv(triangle), dtype=float)
    return to_original.T @ rows, to_original


class TimeRule:
    """Gauss's rule on each subject's follow-up, in panels between the knots.

    At its nodes it gives the features of time that a hazard is made of: the trajectory's
    functions, their slopes, and the functions of the log baseline.
    """

    def __init__(self, layout: Layout, fineness: float, shape: float = 1.0) -> None:
        curves, baseline = layout.basis.curves(), layout.baseline_curves
        self.breaks = np.union1d(curves.breaks, baseline.breaks)
        parts = (curves, curves.derivative(), baseline)
        self.cubics = np.concatenate([part.split_at(self.breaks).coefficients for part in parts])
        self.weibull = layout.baseline == "weibull"
        size = round(fineness * (6 if self.breaks.size == 1 else 4))
        self.rules = [_legendre(size, 1.0)] * self.breaks.size
        if self.weibull:  # t = u^power smooths the baseline's singularity at 0
            self.rules[0] = _legendre(round(fineness * 8), float(np.clip(2.6 / shape, 1, 20)))

    def nodes(self, time: Floats) -> tuple[Floats, Floats]:
        """Weights (nodes x subjects) and features (features x nodes x subjects)."""
        weights, features = [], []
        ends = np.append(self.breaks[1:], np.inf)
        for piece in range(max(1, int(np.searchsorted(self.breaks, time.max())))):
            width = np.clip(time, self.breaks[piece], ends[piece]) - self.breaks[piece]
            nodes, unit_weights = self.rules[piece]
            weights.append(unit_weights[:, None] * width)
            features.append(self._features(piece, nodes[:, None] * width))
        if len(weights) == 1:
            return weights[0], features[0]
        return np.concatenate(weights), np.concatenate(features, axis=1)

    def at(self, time: Floats) -> Floats:
        """The features (features x subjects) at one time for each subject."""
        pieces = np.searchsorted(self.breaks[1:], time, side="left")
        features = np.empty((len(self.cubics) + self.weibull, time.size))
        for piece in range(pieces.min(), pieces.max() + 1):
            rows = pieces == piece
            features[:, rows] = self._features(piece, time[rows] - self.breaks[piece])
        return features

    def _features(self, piece: int, since: Floats) -> Floats:
        square = since * since
        powers = np.stack([np.ones_like(since), since, square, square * since]).reshape(4, -1)
        features = np.empty((len(self.cubics) + self.weibull, since.size))
        np.matmul(self.cubics[:, piece], powers, out=features[: len(self.cubics)])
        if self.weibull:  # a time of 0 has no weight, but needs a finite logarithm
            time = powers[1] + self.breaks[piece]
            features[-1] = np.log(np.where(time > 0, time, 1.0))
        return features.reshape(len(features), *since.shape)


def _legendre(size: int, power: float) -> tuple[Floats, Floats]:
    nodes, log_weights = gauss_rules(0.0, size)[1]
    return nodes**power, np.exp(log_weights) * power * nodes ** (power - 1)
