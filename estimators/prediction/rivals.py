"""The Cox-based rivals of the joint model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from estimators.accuracy.cohort import window_end
from estimators.arrays import Bools, Floats, Ints
from estimators.cox.follow_up import FollowUp
from estimators.errors import InputError
from estimators.formulas import build_design
from estimators.joint.fit import fit_mixed_model, right_side
from estimators.joint.tables import read_history
from estimators.prediction.features import Features, Known, Summary, landmark_terms, rows_of
from estimators.prediction.hazards import Columns, fit_hazard, informative
from estimators.prediction.interface import OUTCOMES, Formulas, Training
from estimators.prediction.joint import at_maximum
from estimators.prediction.model import MAX_DEGREE, LandmarkModel, Part

MAX_STACKED_CELLS = 300_000_000
"""Rows times terms of a supermodel: 2.4 GB for each copy."""


@dataclass(frozen=True, kw_only=True)
class BaselineCox(Formulas):
    """One Cox model in the covariates and the first marker value, never updated.

    A subject enters its risk sets at their first visit, so that no value is used before its time.
    """

    use_marker: bool = True

    def fit(self, training: Training, rng: np.random.Generator | None = None) -> LandmarkModel:
        training = training.with_formulas(self.marker, self.hazard)
        features = _features(training, "first" if self.use_marker else "none")
        (known,) = features.at(training.subjects, training.visits, np.array([np.inf]))
        time, event = training.time, training.event
        everyone = _Rows(time, event).subset(time > 0)
        parts = _parts(training, 0.0, np.inf, everyone, rows_of(known.covariates, time > 0))
        if self.use_marker:
            entry = np.full(time.size, np.inf)
            history = read_history(training.subjects, training.visits, training.response)
            entry[known.measured] = history.first().time
            rows, entered = _Rows(time, event, entry), entry < time
            parts += _marker_parts(training, 0.0, np.inf, rows, known, entered)
        return LandmarkModel("Baseline Cox model", features, parts, training.cause or 1, None)


@dataclass(frozen=True, kw_only=True)
class LastValue(Formulas):
    """A Cox model at each landmark, in the covariates and the latest marker value."""

    def fit(self, training: Training, rng: np.random.Generator | None = None) -> LandmarkModel:
        training = training.with_formulas(self.marker, self.hazard)
        return _by_landmark("Last-value landmarking", training, _features(training, "last"))


@dataclass(frozen=True, kw_only=True)
class TwoStage(Formulas):
    """A Cox model at each landmark, in the marker's value and slope from a mixed model.

    The mixed model is fitted once, to all training visits. Each subject's value and slope are its
    best linear predictions from that subject's visits up to the landmark.
    """

    random: str = "time"

    def fit(self, training: Training, rng: np.random.Generator | None = None) -> LandmarkModel:
        training = training.with_formulas(self.marker, self.hazard)
        features = _features(training, "mixed")
        fit = fit_mixed_model(
            training.subjects, training.visits, training.marker, random=self.random
        )
        mixed = at_maximum(fit).model
        title = "Two-stage mixed-model landmarking"
        return _by_landmark(title, training, replace(features, mixed=mixed))


@dataclass(frozen=True, kw_only=True)
class Supermodel(Formulas):
    """One Cox model for the stacked landmark data sets, with effects smooth in the landmark.

    Standard errors are clustered by subject. It predicts at any landmark within its range.

    Attributes
    ----------
    degree
        Of the polynomial in the landmark.
    varying
        Whether only the marker's effect changes with the landmark, or the covariates' too.
    """

    degree: int = 2
    varying: Literal["marker", "all"] = "marker"

    def __post_init__(self) -> None:
        if self.degree not in range(MAX_DEGREE + 1) or self.varying not in ("marker", "all"):
            raise InputError(
                f"A supermodel takes a degree from 0 to {MAX_DEGREE}, and varying=marker or all."
            )

    def fit(self, training: Training, rng: np.random.Generator | None = None) -> LandmarkModel:
        training = training.with_formulas(self.marker, self.hazard)
        features = _features(training, "last")
        width = (len(features.design.names) + 2) * (self.degree + 1 if self.varying == "all" else 2)
        rows, known = _stacked(training, features, width)
        assert rows.start is not None
        first, last = training.landmarks[0], training.landmarks[-1]
        parts = _parts(training, first, last, rows, self._columns(known.covariates, {}, rows.start))
        if known.measured.any():
            seen = rows.subset(known.measured)
            covariates, marker = (
                rows_of(columns, known.measured) for columns in (known.covariates, known.marker)
            )
            landmarks = rows.start[known.measured]
            columns = self._columns(covariates, marker, landmarks)
            parts += _parts(training, landmarks.min(), last, seen, columns, with_marker=True)
        cause, horizon = training.cause or 1, training.horizon
        return LandmarkModel("Landmark supermodel", features, parts, cause, horizon, self.degree)

    def _columns(self, covariates: Columns, marker: Columns, landmarks: Floats) -> Columns:
        varying = {**covariates, **marker} if self.varying == "all" else marker
        # With nothing that varies, all landmarks share their risk sets and have no effect.
        further = {**marker, **landmark_terms(varying, landmarks, self.degree if varying else 0)}
        return {**covariates, **informative(covariates, further)}


@dataclass(frozen=True, eq=False)
class _Rows:
    """Follow-up that ends in censoring (0) or in one of the causes."""

    stop: Floats
    event: Ints
    start: Floats | None = None
    subject: Ints | None = None

    def subset(self, keep: Bools) -> "_Rows":
        return _Rows(**{name: part[keep] for name, part in vars(self).items() if part is not None})

    def until(self, end: float | Floats) -> "_Rows":
        """Censored at `end`."""
        return replace(self, stop=np.minimum(self.stop, end), event=self.event * (self.stop <= end))

    def of_cause(self, cause: int) -> FollowUp:
        return FollowUp(self.stop, self.event == cause, self.start, cluster=self.subject)


def _features(training: Training, summary: Summary) -> Features:
    """Code the covariates, and refuse a formula that even the whole cohort cannot support."""
    terms = right_side(training.hazard, "hazard")
    design, matrix = build_design(terms, training.subjects, intercept=False)
    for name in design.variables:
        if name in OUTCOMES:
            raise InputError(f"hazard uses the outcome '{name}', which looks into the future.")
    if any("pspline(" in term for term in design.terms):
        raise InputError("hazard cannot hold pspline terms here. Use ns(x, df=4) instead.")
    rows = FollowUp(training.time, training.event == (training.cause or 1))
    fit_hazard(dict(zip(design.names, matrix.T, strict=True)), rows, strict=True)
    return Features(design, training.response, summary)


def _parts(
    training: Training,
    first: float,
    last: float,
    rows: _Rows,
    columns: Columns,
    *,
    with_marker: bool = False,
) -> tuple[Part, ...]:
    causes = np.unique(training.event[training.event > 0]).tolist()
    hazards = {cause: fit_hazard(columns, rows.of_cause(cause)) for cause in causes}
    return (Part(float(first), float(last), with_marker, hazards),)


def _marker_parts(
    training: Training, first: float, last: float, rows: _Rows, known: Known, chosen: Bools
) -> tuple[Part, ...]:
    """The model with the marker, if any of the `chosen` subjects has one."""
    if not chosen.any():
        return ()
    covariates = rows_of(known.covariates, chosen)
    columns = covariates | informative(covariates, rows_of(known.marker, chosen))
    return _parts(training, first, last, rows.subset(chosen), columns, with_marker=True)


def _by_landmark(title: str, training: Training, features: Features) -> LandmarkModel:
    time, landmarks = training.time, np.array(training.landmarks)
    parts: tuple[Part, ...] = ()
    for s, known in zip(
        training.landmarks, features.at(training.subjects, training.visits, landmarks), strict=True
    ):
        at_risk, rows = time > s, _Rows(time, training.event).until(window_end(s, training.horizon))
        parts += _parts(training, s, s, rows.subset(at_risk), rows_of(known.covariates, at_risk))
        parts += _marker_parts(training, s, s, rows, known, at_risk & known.measured)
    return LandmarkModel(title, features, parts, training.cause or 1, training.horizon)


def stacking_grid(landmarks: Sequence[float], horizon: float) -> Floats:
    """The landmarks, and enough between them that each window overlaps half of the next.

    Only where windows overlap do the data tell the landmark's effect from the baseline hazard.
    """
    between = (
        np.linspace(a, b, math.ceil(2 * (b - a) / horizon - 1e-9), endpoint=False)
        for a, b in pairwise(landmarks)
    )
    return np.concatenate([*between, landmarks[-1:]])


def _stacked(training: Training, features: Features, width: int) -> tuple[_Rows, Known]:
    """One row for each subject and landmark at which they are at risk."""
    time, landmarks, horizon = training.time, training.landmarks, training.horizon
    steps = len(landmarks) + 2 * (landmarks[-1] - landmarks[0]) / horizon
    if steps * time.size * width > MAX_STACKED_CELLS:
        raise InputError(
            f"Stacking {time.size:,} subjects at {steps:,.0f} landmarks is past the limit of "
            f"{MAX_STACKED_CELLS:,} values. Use fewer landmarks or terms, or a longer horizon."
        )
    grid = stacking_grid(landmarks, horizon)
    known = features.at(training.subjects, training.visits, grid)
    k, subject = np.nonzero(time > grid[:, None])
    ends = np.array([window_end(s, horizon) for s in grid.tolist()])
    rows = _Rows(time[subject], training.event[subject], grid[k], subject).until(ends[k])
    covariates = {name: values[subject] for name, values in known[0].covariates.items()}
    marker = {
        name: np.array([at.marker[name] for at in known])[k, subject]
        for name in features.marker_names
    }
    return rows, Known(covariates, marker, np.array([at.measured for at in known])[k, subject])
