"""Marker measurements of many subjects, and what they say about the random effects."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel

# A visit this close to a landmark, relatively, is at the landmark: 3 * 0.1 is not 0.3.
SAME_TIME = 1e-12


@dataclass(frozen=True, eq=False)
class History:
    """Subject i's visits are ``starts[i]:starts[i + 1]`` of `time` and `value`, in time order."""

    starts: Ints
    time: Floats
    value: Floats

    @classmethod
    def from_grid(cls, times: ArrayLike, values: Floats, seen: Bools | None = None) -> "History":
        """From subjects x visits arrays, in time order. Unseen and NaN cells are left out."""
        times = np.broadcast_to(np.asarray(times, dtype=float), values.shape)
        kept = ~(np.isnan(times) | np.isnan(values))
        if seen is not None:
            kept &= seen
        return cls(_starts(kept.sum(axis=1)), times[kept], values[kept])

    @classmethod
    def from_long(cls, subject: Ints, time: Floats, value: Floats, n: int) -> "History":
        """From one row per visit, in any order; `subject` counts from 0 to n - 1."""
        step = np.diff(subject)
        in_order = ((step > 0) | ((step == 0) & (np.diff(time) > 0))).all()
        order = np.arange(subject.size) if in_order else np.lexsort((value, time, subject))
        return cls(_starts(np.bincount(subject, minlength=n)), time[order], value[order])

    @classmethod
    def empty(cls, n: int) -> "History":
        """n subjects without a visit."""
        return cls(np.zeros(n + 1, dtype=np.int64), np.empty(0), np.empty(0))

    @property
    def n(self) -> int:
        """The number of subjects."""
        return self.starts.size - 1

    @property
    def subject(self) -> Ints:
        """Whose each visit is."""
        return np.repeat(np.arange(self.n), np.diff(self.starts))

    def first(self) -> "History":
        """Each subject's first visit only."""
        visited = np.diff(self.starts) > 0
        rows = self.starts[:-1][visited]
        return History(_starts(visited), self.time[rows], self.value[rows])

    def between(self, start: int, stop: int) -> "History":
        """The subjects from `start` up to `stop`."""
        starts = self.starts[start : stop + 1]
        rows = slice(starts[0], starts[-1])
        return History(starts - starts[0], self.time[rows], self.value[rows])


def _starts(counts: Ints | Bools) -> Ints:
    return np.concatenate([np.zeros(1, dtype=np.int64), np.cumsum(counts, dtype=np.int64)])


@dataclass(frozen=True, eq=False)
class Posterior:
    """The normal law of the random effects given the visits so far, padded to three effects.

    Subject i at landmark k has b = ``mean[s] + factor[s] @ z``, z standard normal, where
    s = ``state[i, k]``. The factor is upper triangular, so z[0] moves the intercept alone.
    """

    state: Ints
    mean: Floats
    factor: Floats
    visits: Ints
    """How many visits each state has seen."""


def posterior(
    history: History, basis: Floats, expected: Floats, root: Floats, sigma: float, landmarks: Floats
) -> Posterior:
    """Condition on the visits up to each landmark.

    `basis` holds the functions of time at each visit, `expected` each subject's mean coefficients
    of those functions, and `root` the upper triangular root of the random effects' covariance.
    """
    size = min(history.n * landmarks.size, history.n + history.time.size)
    state = np.empty((history.n, landmarks.size), dtype=np.int64)
    mean, factor, visits = np.empty((size, 3)), np.empty((size, 3, 3)), np.empty(size, np.int64)
    loading = np.zeros((3, history.time.size))
    loading[: len(root)] = np.einsum("kj,kv->jv", root / sigma, basis[: len(root)])
    fitted = np.repeat(expected.T, np.diff(history.starts), axis=1) * basis
    residual = (history.value - fitted.sum(axis=0)) / sigma
    padded = np.zeros((3, 3))
    padded[: len(root), : len(root)] = root
    order = np.argsort(landmarks)
    used = _condition(
        np.array(history.starts), np.array(history.time), loading, residual, padded,
        landmarks * (1 + SAME_TIME), order, state, mean, factor, visits,
    )  # fmt: skip
    return Posterior(state, mean[:used], factor[:used], visits[:used])


@kernel
def _condition(
    starts: Ints,
    time: Floats,
    loading: Floats,
    residual: Floats,
    root: Floats,
    landmarks: Floats,
    order: Ints,
    state: Ints,
    mean: Floats,
    factor: Floats,
    visits: Ints,
) -> int:
    """Fill one state for each distinct set of visits, and return how many there are.

    With b = root u, the precision of u is P = I + the sum of loading loading', which is never
    singular. If P = R'R, the factor is root R^-1.
    """
    used = 0
    for i in range(starts.size - 1):
        p00 = p11 = p22 = 1.0
        p01 = p02 = p12 = s0 = s1 = s2 = 0.0
        visit, first_state = starts[i], used
        for k in order:
            before = visit
            while visit < starts[i + 1] and time[visit] <= landmarks[k]:
                a, b, c = loading[0, visit], loading[1, visit], loading[2, visit]
                p00, p01, p02 = p00 + a * a, p01 + a * b, p02 + a * c
                p11, p12, p22 = p11 + b * b, p12 + b * c, p22 + c * c
                error = residual[visit]
                s0, s1, s2 = s0 + a * error, s1 + b * error, s2 + c * error
                visit += 1
            if visit > before or used == first_state:
                inverse0 = 1 / math.sqrt(p00)
                r01, r02 = p01 * inverse0, p02 * inverse0
                inverse1 = 1 / math.sqrt(p11 - r01 * r01)
                r12 = (p12 - r01 * r02) * inverse1
                inverse2 = 1 / math.sqrt(p22 - r02 * r02 - r12 * r12)
                w0 = s0 * inverse0
                w1 = (s1 - r01 * w0) * inverse1
                w2 = (s2 - r02 * w0 - r12 * w1) * inverse2
                for j in range(3):
                    f0 = root[j, 0] * inverse0
                    f1 = (root[j, 1] - f0 * r01) * inverse1
                    f2 = (root[j, 2] - f0 * r02 - f1 * r12) * inverse2
                    factor[used, j, 0], factor[used, j, 1], factor[used, j, 2] = f0, f1, f2
                    mean[used, j] = f0 * w0 + f1 * w1 + f2 * w2
                visits[used] = visit - starts[i]
                used += 1
            state[i, k] = used - 1
    return used
