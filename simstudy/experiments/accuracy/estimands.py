"""What a study of accuracy estimates."""

import math
from dataclasses import dataclass

import numpy as np

from estimators.accuracy.metrics import ACCURACY, choose_metrics
from estimators.arrays import Floats
from estimators.errors import refuse

MAX_WINDOWS = 200
EVERYONE = "all"
"""The ``group`` of the rows for the whole cohort, when there are subgroups."""


@dataclass(frozen=True)
class Estimands:
    """Curves over landmarks, for one horizon or several.

    Attributes
    ----------
    metrics, thresholds
        As in `estimators.dynamic_accuracy`: each threshold adds a net benefit.
    averages
        Add each curve's mean over the landmarks, as ``mean_<metric>``.
    integrated
        Add the integrated Brier score ``ibs`` over the horizons.
    subgroup
        A covariate with a few values. Add the curves within each, under the key ``group``.
    """

    landmarks: tuple[float, ...]
    horizon: float | tuple[float, ...]
    metrics: tuple[str, ...] = ACCURACY
    thresholds: tuple[float, ...] = ()
    averages: bool = False
    integrated: bool = False
    subgroup: str | None = None

    def __post_init__(self) -> None:
        choose_metrics(self.metrics, self.thresholds)
        landmarks, horizons = self.times, self.horizons
        problems = []
        if not (_increasing(landmarks) and landmarks[0] >= 0):
            problems.append(
                f"landmarks must be finite times from 0 on, in increasing order: {self.landmarks}."
            )
        if not (_increasing(np.array(horizons)) and horizons[0] > 0):
            problems.append(
                f"horizon must be a positive time, or several in increasing order: {self.horizon}."
            )
        if len(landmarks) * len(horizons) > MAX_WINDOWS:
            problems.append(f"A study takes up to {MAX_WINDOWS} pairs of landmark and horizon.")
        if self.integrated and (len(horizons) < 2 or "pe" not in self.metrics):
            problems.append("The integrated Brier score needs pe, at two or more horizons.")
        refuse(problems)

    @property
    def times(self) -> Floats:
        """The landmarks, as an array."""
        return np.array(self.landmarks, dtype=float, ndmin=1)

    @property
    def horizons(self) -> list[float]:
        return [float(horizon) for horizon in np.atleast_1d(self.horizon)]

    @property
    def keys(self) -> list[str]:
        return ["group"] * (self.subgroup is not None) + ["metric", "model", "landmark", "horizon"]


def _increasing(times: Floats) -> bool:
    return times.size > 0 and all(map(math.isfinite, times)) and bool((np.diff(times) > 0).all())


def group_label(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
