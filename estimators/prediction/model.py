"""A trained Cox-based predictor: it predicts, and is stored as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.accuracy.cohort import window_end
from estimators.arrays import Floats
from estimators.cox.tables import Printable, wald_columns
from estimators.errors import InputError, listing
from estimators.joint.cohort import windows
from estimators.joint.history import SAME_TIME
from estimators.prediction.features import Features, Known, landmark_terms, rows_of
from estimators.prediction.hazards import (
    FITTED,
    NO_EVENTS,
    NO_TERMS,
    PENALISED,
    CauseHazard,
    cumulative_incidence,
)
from estimators.stored import read_model_file, write_model_file

FORMAT_VERSION = 1
KIND = "landmark"
MAX_DEGREE = 3
UNUSED = "with the marker had too few events, so the marker is not used"


@dataclass(frozen=True, eq=False)
class Part:
    """Each cause's hazard, for the landmarks from `first` to `last`.

    A part without the marker serves the subjects who have had no visit.
    """

    first: float
    last: float
    with_marker: bool
    hazards: Mapping[int, CauseHazard]

    def serves(self, landmark: float) -> bool:
        return self.first * (1 - SAME_TIME) <= landmark <= self.last * (1 + SAME_TIME)

    def usable(self, cause: int) -> bool:
        """False if so few subjects had a visit that the part without the marker is better."""
        return not self.with_marker or self.hazards[cause].status not in (NO_EVENTS, NO_TERMS)

    @property
    def landmarks(self) -> str:
        if self.last == np.inf:
            return "any"
        return f"{self.first:g}" + ("" if self.first == self.last else f" to {self.last:g}")

    def to_dict(self) -> dict[str, Any]:
        return {
            "landmarks": [self.first, None if self.last == np.inf else self.last],
            "with_marker": self.with_marker,
            "hazards": {str(cause): hazard.to_dict() for cause, hazard in self.hazards.items()},
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Part":
        first, last = stored["landmarks"]
        hazards = {int(key): CauseHazard.from_dict(item) for key, item in stored["hazards"].items()}
        last = np.inf if last is None else float(last)
        return cls(float(first), last, bool(stored["with_marker"]), hazards)


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkModel(Printable):
    """Cox models that turn what is known at a landmark into a risk.

    Attributes
    ----------
    horizon
        The longest window that the models were trained for; None for any.
    degree
        The highest power of the landmark in a term.
    """

    title: str
    features: Features
    parts: tuple[Part, ...]
    cause: int
    horizon: float | None
    degree: int = 0

    def predict_risk(
        self, subjects: pd.DataFrame, visits: pd.DataFrame, *, landmarks: ArrayLike, horizon: float
    ) -> Floats:
        """P(the event in (s, s + horizon], given none by s and the visits up to s).

        The result is subjects x landmarks. Outcomes are not read, so everyone gets a risk.
        """
        starts, _ = windows(landmarks, horizon)
        if np.ndim(horizon):
            raise InputError(f"horizon must be one time, not {horizon}.")
        if self.horizon is not None and horizon > self.horizon * (1 + SAME_TIME):
            raise InputError(
                f"The model was trained for horizons up to {self.horizon:g}, not {horizon:g}."
            )
        known = self.features.at(subjects, visits, starts)
        risks = [self._risk(*at, horizon) for at in zip(known, starts.tolist(), strict=True)]
        return np.column_stack(risks)

    def _risk(self, known: Known, landmark: float, horizon: float) -> Floats:
        parts = [part for part in self.parts if part.serves(landmark) and part.usable(self.cause)]
        risk, waiting = np.empty(known.measured.size), np.ones(known.measured.size, dtype=bool)
        for part in sorted(parts, key=lambda part: not part.with_marker):
            rows = waiting & known.measured if part.with_marker else waiting
            columns = rows_of({**known.covariates, **known.marker}, rows)
            columns |= landmark_terms(columns, landmark, self.degree)
            risk[rows] = cumulative_incidence(
                part.hazards,
                self.cause,
                columns,
                rows.sum(),
                landmark,
                window_end(landmark, horizon),
            )
            waiting = waiting & ~rows
        if waiting.any():
            trained = listing(dict.fromkeys(part.landmarks for part in self.parts), 20)
            raise InputError(
                f"The model was trained for the landmarks {trained}, not {landmark:g}."
            )
        return risk

    @property
    def coefficients(self) -> pd.DataFrame:
        """Log hazard ratios by landmark and cause, with the marker and without it."""
        tables = [
            pd.DataFrame(
                {
                    "landmark": part.landmarks,
                    "with_marker": part.with_marker,
                    "cause": cause,
                    "term": np.array(hazard.names, dtype=str),
                    **wald_columns(hazard.beta, hazard.se, 0.95),
                    "n_events": hazard.n_events,
                    "penalised": hazard.status == PENALISED,
                }
            )
            for part in self.parts
            for cause, hazard in part.hazards.items()
        ]
        return pd.concat(tables, ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """One sentence for each way in which the data fell short of the model."""
        found: dict[tuple[int, str], dict[str, None]] = {}
        for part in self.parts:
            statuses = {cause: hazard.status for cause, hazard in part.hazards.items()}
            for cause, status in (
                statuses if part.usable(self.cause) else {self.cause: UNUSED}
            ).items():
                if status != FITTED:
                    found.setdefault((cause, status), {})[part.landmarks] = None
        several = len(self.parts[0].hazards) > 1
        return [
            f"A Cox model{f' for cause {cause}' * several} {status} "
            f"(landmark{'s' * (len(where) > 1)}: {listing(where, 12)})."
            for (cause, status), where in found.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """The model as values that JSON can hold."""
        return {
            "model": KIND,
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "cause": self.cause,
            "horizon": self.horizon,
            "degree": self.degree,
            **self.features.to_dict(),
            "parts": [part.to_dict() for part in self.parts],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "LandmarkModel":
        """The model that `to_dict` described."""
        try:
            features = Features.from_dict(stored)
            parts = tuple(map(Part.from_dict, stored["parts"]))
            cause, degree = int(stored["cause"]), int(stored["degree"])
            horizon = None if stored["horizon"] is None else float(stored["horizon"])
            if not (parts and 0 <= degree <= MAX_DEGREE):
                raise ValueError("it has no parts, or an impossible degree")
            for part in parts:
                names = [*features.design.names, *features.marker_names * part.with_marker]
                names += landmark_terms(dict.fromkeys(names, np.empty(0)), 0.0, degree)
                used = {name for hazard in part.hazards.values() for name in hazard.names}
                if cause not in part.hazards or not used <= set(names):
                    raise ValueError("its hazards do not belong to its formula")
            return cls(str(stored["title"]), features, parts, cause, horizon, degree)
        except InputError:
            raise
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"The stored landmark model is damaged ({error!r}).") from None

    def save(self, path: str | Path) -> None:
        """Write the model as JSON."""
        write_model_file(self.to_dict(), Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "LandmarkModel":
        """Read a saved model. No code is executed."""
        return cls.from_dict(read_model_file(Path(path), KIND, FORMAT_VERSION))

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = self.coefficients.set_index(["landmark", "with_marker", "cause", "term"])
        return self.title, table[["estimate", "se", "n_events"]], self.notes
