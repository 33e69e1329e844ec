"""When the marker is measured, and the measurements."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.errors import InputError, refuse
from simstudy.scenarios.draws import Draws

MAX_VISITS = 200_000_000
"""Scheduled visits over all subjects of one cohort: about 8 GB at the peak."""


@dataclass(frozen=True, eq=False)
class Visits:
    """Marker measurements, one row per subject, in order of time along the row.

    Attributes
    ----------
    times, values : ndarray of shape (n, visits)
        NaN in both where a visit did not take place.
    marker
        The marker's name.
    """

    times: Floats
    values: Floats
    marker: str = "marker"

    @classmethod
    def none(cls, n: int) -> "Visits":
        """For a scenario without a marker."""
        return cls(np.empty((n, 0)), np.empty((n, 0)))

    def keep(self, kept: Bools) -> "Visits":
        times, values = np.where(kept, self.times, np.nan), np.where(kept, self.values, np.nan)
        return Visits(times, values, self.marker)

    def until(self, time: float | Floats) -> "Visits":
        """The visits up to and including a time, common or one per subject."""
        return self.keep(self.times <= np.reshape(time, (-1, 1)))

    def first(self) -> "Visits":
        """Each subject's first visit."""
        held = ~np.isnan(self.times)
        if held[:, :1].all():
            return Visits(self.times[:, :1], self.values[:, :1], self.marker)
        return self.keep(held & (held.cumsum(axis=1) == 1))

    def last_value(self, landmarks: Floats) -> Floats:
        """The latest value at or before each landmark: (n, landmarks), NaN before any visit."""
        latest = np.full((len(self.times), len(landmarks)), np.nan)
        for times, values in zip(self.times.T, self.values.T, strict=True):
            np.copyto(latest, values[:, None], where=times[:, None] <= landmarks)
        return latest


@runtime_checkable
class Schedule(Protocol):
    """When subjects would be seen if they stayed under observation."""

    def times(self, draws: Draws, until: float) -> Floats:
        """Visit times up to ``until``, as `Visits.times`. A later ``until`` only adds visits."""


@dataclass(frozen=True)
class RegularVisits:
    """A visit at time 0, then visits at regular times, which may be jittered or missed."""

    every: float = 1.0
    jitter: float = 0.0
    missed: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.every < math.inf:
            raise InputError(f"visits.every must be positive, not {self.every}.")
        problems = []
        if not 0 <= self.jitter <= self.every / 2:
            problems.append(
                f"visits.jitter must lie between 0 and half of visits.every ({self.every / 2:g}), "
                f"so that visits stay in order, not {self.jitter}."
            )
        if not 0 <= self.missed <= 1:
            problems.append(f"visits.missed is a probability, not {self.missed}.")
        refuse(problems)

    def times(self, draws: Draws, until: float) -> Floats:
        later = math.floor((until + self.jitter) / self.every + 1e-9)
        if draws.n * (later + 1) > MAX_VISITS:
            raise InputError(
                f"{draws.n:,} subjects with {later + 1:,} visits each is past the limit of "
                f"{MAX_VISITS:,} visits. Lower n or scenario.max_follow_up, or raise visits.every."
            )
        # Rounding puts the third visit of every=0.1 at the landmark 0.3, not just after it.
        planned = np.round(self.every * np.arange(later + 1, dtype=np.float64), 12)
        times = np.tile(planned, (draws.n, 1))
        if self.jitter:
            times[:, 1:] += self.jitter * (2 * draws.uniform("visit jitter", later) - 1)
        if self.missed:
            times[:, 1:][draws.uniform("missed visits", later) < self.missed] = np.nan
        times[times > until] = np.nan
        return times
