"""The baseline hazard of a Cox model, with what its standard errors need."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.cox.follow_up import TIE_TOLERANCE
from estimators.cox.likelihood import PartialLikelihood


@dataclass(frozen=True, eq=False)
class Baseline:
    """The jumps of one stratum's cumulative hazard.

    Attributes
    ----------
    time, hazard, variance
        The event times, the jumps there, and their variances were the coefficients known.
    drift
        Times by covariates: minus the derivative of each jump in the coefficients.
    """

    time: Floats
    hazard: Floats
    variance: Floats
    drift: Floats

    def count(self, times: Floats) -> Ints:
        """The number of jumps up to and including each time."""
        return np.searchsorted(self.time - TIE_TOLERANCE * np.abs(self.time), times, side="right")

    @staticmethod
    def accumulated(jumps: Floats) -> Floats:
        """The totals after 0, 1, 2, ... jumps."""
        return np.concatenate([np.zeros((1, *jumps.shape[1:])), np.cumsum(jumps, axis=0)])

    def to_dict(self) -> dict[str, Any]:
        """The jumps as lists, with one list of ``drift`` per covariate."""
        lists = {name: getattr(self, name).tolist() for name in ("time", "hazard", "variance")}
        return lists | {"drift": self.drift.T.tolist()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], covariates: int) -> "Baseline":
        """The baseline that `to_dict` described. Raises ValueError if it is not a valid one."""
        lines = [stored["time"], stored["hazard"], stored["variance"], *stored["drift"]]
        table = np.array(lines, dtype=float).reshape(3 + covariates, len(stored["time"]))
        if not np.isfinite(table).all() or (table[1:3] < 0).any() or (np.diff(table[0]) <= 0).any():
            raise ValueError("the baseline hazard needs rising times and jumps of at least 0")
        return cls(table[0], table[1], table[2], table[3:].T)


def baselines_at(point: PartialLikelihood, x: Floats) -> dict[str, Baseline]:
    """Each stratum's baseline, under the rule for ties of the likelihood's risk sets."""
    sets, steps = point.sets, point.hazard_steps
    hazard, variance = sets.by_time(steps), sets.by_time(steps / point.denominators)
    drift = sets.by_time(point.means(x) * steps).T
    labels = sets.rows.stratum_labels or ("",)
    edges = np.searchsorted(sets.time_strata, np.arange(len(labels) + 1))
    return {
        label: Baseline(sets.times[a:b], hazard[a:b], variance[a:b], drift[a:b])
        for label, (a, b) in zip(labels, pairwise(edges), strict=True)
    }
