"""A joint model applied to subjects' covariates: trajectories, event times and risks, on arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError
from estimators.joint.cubics import Cubics, powers
from estimators.joint.hazard_integral import walk
from estimators.joint.history import History, Posterior, posterior
from estimators.joint.linear_risk import linear_risk
from estimators.joint.parameters import Hazard, Marker
from estimators.joint.risk_integral import HazardForms, integrate_risk

# Subject-landmark cells that are worked on at once, to keep memory flat.
CHUNK_CELLS = 40_000
# Beyond this many landmarks, the short cut's tables would outgrow their use.
MAX_TABULATED_LANDMARKS = 200
MAX_RISKS = 200_000_000


@dataclass(frozen=True, eq=False)
class Cohort:
    """Subjects under a joint model. Made by `JointModel.cohort`.

    Methods take the random effects `b` as subjects x effects, and `times` either as one vector
    for everyone or as one row per subject.
    """

    marker: Marker
    hazards: tuple[Hazard, ...]
    curves: Cubics
    forms: HazardForms
    expected: Floats
    """Subjects x functions of time: the coefficients of the mean trajectory."""
    offsets: Floats
    """Subjects x causes: the covariates' part of the log hazard."""

    @property
    def n(self) -> int:
        """The number of subjects."""
        return len(self.expected)

    def trajectory(self, b: Floats, times: ArrayLike, *, derivative: bool = False) -> Floats:
        """The error-free marker m(t), or its slope."""
        basis = (self.curves.derivative() if derivative else self.curves)(np.atleast_2d(times))
        return np.asarray((self._coefficients(b).T[:, :, None] * basis).sum(axis=0))

    def at_visits(self, b: Floats, history: History) -> Floats:
        """The error-free marker at each visit of a history."""
        terms = self._coefficients(b)[history.subject].T * self.curves(history.time)
        return np.asarray(terms.sum(axis=0))

    def cumulative_hazard(self, b: Floats, times: ArrayLike, cause: int | None = None) -> Floats:
        """H(t given b) of one cause, or of all together."""
        times = np.atleast_2d(np.asarray(times, dtype=float))
        if not (times >= 0).all():
            raise InputError("A cumulative hazard needs times that are 0 or more.")
        order = np.argsort(times, axis=1)
        increments = self._increments(b, np.take_along_axis(times, order, axis=1), cause)
        return np.take_along_axis(increments.cumsum(axis=1), np.argsort(order, axis=1), axis=1)

    def survival(self, b: Floats, times: ArrayLike) -> Floats:
        """P(T > t given b)."""
        return np.exp(-self.cumulative_hazard(b, times))

    def event_times(
        self, b: Floats, exponentials: Floats, until: ArrayLike = np.inf
    ) -> tuple[Floats, Ints]:
        """Solve H(T) = a unit exponential for each cause; return the first time and its cause.

        The time is infinite and the cause 0 if no H gets there by `until`.
        """
        targets = np.reshape(exponentials, (self.n, len(self.hazards)))
        cubics = self.forms.log_hazards(self.offsets, self._coefficients(b))
        time, cause = np.full(self.n, np.inf), np.zeros(self.n, dtype=np.int64)
        for c, power in enumerate(self.forms.powers):
            stops = np.minimum(time, until)[:, None]
            reached = walk(cubics[:, c], self.forms.breaks, power, stops, targets[:, c])[1]
            cause[reached < time] = c + 1
            time = np.minimum(time, reached)
        return time, cause

    def oracle_risk(
        self, b: Floats, landmarks: ArrayLike, horizon: ArrayLike, cause: int = 1
    ) -> Floats:
        """P(s < T <= s + horizon, cause given T > s and b), as subjects x landmarks."""
        start, end = windows(landmarks, horizon)
        self._check_cause(cause)
        if len(self.hazards) > 1:
            marker = replace(self.marker, random_sd=(0.0,), random_correlation=0.0)
            known = replace(self, marker=marker, expected=self._coefficients(b))
            return known.risk(History.empty(self.n), landmarks, horizon, cause)
        times = np.union1d(start, end)
        increments = self._increments(b, times[None], None).T.copy()
        bounds = zip(np.searchsorted(times, start), np.searchsorted(times, end), strict=True)
        within = [increments[first + 1 : last + 1].sum(axis=0) for first, last in bounds]
        return np.asarray(-np.expm1(-np.stack(within, axis=1)))

    def risk(
        self,
        history: History,
        landmarks: ArrayLike,
        horizon: ArrayLike,
        cause: int = 1,
        where: Bools | None = None,
        *,
        tabulate: bool = True,
    ) -> Floats:
        """P(s < T <= s + horizon, cause given T > s and the visits up to s), to within 1e-5.

        The result is subjects x landmarks, with NaN outside `where`. A cell depends on its own
        subject's information only. ``tabulate=False`` skips tables that take some milliseconds to
        make, which suits a model that will serve only a few subjects.
        """
        start, end = windows(landmarks, horizon)
        self._check_cause(cause)
        if self.n * start.size > MAX_RISKS:
            raise InputError(
                f"{self.n:,} subjects at {start.size:,} landmarks exceed the limit of "
                f"{MAX_RISKS:,} risks. Predict in parts."
            )
        risk = np.full((self.n, start.size), np.nan)
        wanted = np.broadcast_to(True if where is None else where, risk.shape)
        for rows, given in self._posteriors(history, start):
            if tabulate and self._is_linear() and start.size <= MAX_TABULATED_LANDMARKS:
                hazard = self.hazards[0]
                risk[rows] = linear_risk(
                    hazard.baseline, (hazard.alpha_value, hazard.alpha_slope),
                    self.offsets[rows, 0], self.expected[rows], given,
                    (self.marker.root[0, 0], self.marker.sigma), start, end, wanted[rows],
                )  # fmt: skip
            i, k = np.nonzero(wanted[rows] & np.isnan(risk[rows]))
            if i.size:
                state = given.state[i, k]
                coefficients = self.expected[rows][i]
                coefficients[:, : self.marker.n_random] += given.mean[state, : self.marker.n_random]
                cubics = self.forms.log_hazards(self.offsets[rows][i], coefficients)
                risk[rows][i, k] = integrate_risk(
                    self.forms, cubics, given.factor[state], start[k], end[k], cause - 1
                )
        return risk

    def expected_effects(self, history: History, landmarks: ArrayLike) -> Floats:
        """The best linear unbiased predictions of b from the visits up to each landmark.

        The result is subjects x landmarks x effects. Survival to the landmark is not used.
        """
        start = windows(landmarks, 1.0)[0]
        effects = np.empty((self.n, start.size, self.marker.n_random))
        for rows, given in self._posteriors(history, start):
            effects[rows] = given.mean[given.state, : self.marker.n_random]
        return effects

    def _posteriors(self, history: History, start: Floats) -> Iterator[tuple[slice, Posterior]]:
        if history.n != self.n:
            raise InputError(f"The history has {history.n} subjects, but the cohort has {self.n}.")
        size = max(1, CHUNK_CELLS // start.size)
        root, sigma = self.marker.root, self.marker.sigma
        for first in range(0, self.n, size):
            rows, part = slice(first, first + size), history.between(first, first + size)
            basis = self.curves(part.time)
            yield rows, posterior(part, basis, self.expected[rows], root, sigma, start)

    def _is_linear(self) -> bool:
        straight = np.array_equal(self.curves.coefficients, powers(1).coefficients)
        return straight and len(self.hazards) == 1

    def _coefficients(self, b: Floats) -> Floats:
        coefficients = self.expected.copy()
        coefficients[:, : self.marker.n_random] += b
        if not np.isfinite(coefficients).all():
            raise InputError("Random effects must be finite numbers.")
        return coefficients

    def _increments(self, b: Floats, stops: Floats, cause: int | None) -> Floats:
        """The cumulative hazard between successive ascending stops."""
        if cause is not None:
            self._check_cause(cause)
        cubics = self.forms.log_hazards(self.offsets, self._coefficients(b))
        stops = np.broadcast_to(stops, (self.n, stops.shape[1]))
        total = np.zeros(stops.shape)
        for c in range(len(self.hazards)) if cause is None else [cause - 1]:
            total += walk(cubics[:, c], self.forms.breaks, self.forms.powers[c], stops)[0]
        return total

    def _check_cause(self, cause: int) -> None:
        if cause not in range(1, len(self.hazards) + 1):
            raise InputError(f"There is no cause {cause}: the model has {len(self.hazards)}.")


def windows(landmarks: ArrayLike, horizon: ArrayLike) -> tuple[Floats, Floats]:
    """The checked start and end of each prediction window."""
    try:
        start = np.atleast_1d(np.asarray(landmarks, dtype=float))
        length = np.asarray(horizon, dtype=float)
    except (TypeError, ValueError):
        raise InputError("landmarks and horizon must be numbers.") from None
    if start.ndim != 1 or start.size == 0 or not (np.isfinite(start) & (start >= 0)).all():
        raise InputError(
            f"landmarks must be a list of times that are 0 or more, not {landmarks!r}."
        )
    if length.size not in (1, start.size) or not (np.isfinite(length) & (length > 0)).all():
        raise InputError(
            f"horizon must be one positive time, or one for each landmark, not {horizon!r}."
        )
    return start, start + length
