"""What a Cox-based predictor knows about each subject at a landmark."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats
from estimators.formulas import Design
from estimators.joint.history import SAME_TIME, History
from estimators.joint.model import JointModel
from estimators.joint.tables import read_history
from estimators.prediction.hazards import Columns

Summary = Literal["none", "first", "last", "mixed"]
"""How visits become columns: not at all; the first value; the latest; or the current value and
slope that a mixed model estimates."""

LANDMARK = "(landmark)"


@dataclass(frozen=True, eq=False)
class Known:
    """Columns with one value per subject. Those of `marker` hold only where `measured`."""

    covariates: Columns
    marker: Columns
    measured: Bools


@dataclass(frozen=True, eq=False)
class Features:
    """The coding of the covariates, and the summary of the marker `response`."""

    design: Design
    response: str
    summary: Summary
    mixed: JointModel | None = None

    @property
    def marker_names(self) -> tuple[str, ...]:
        kinds = {"none": (), "mixed": ("value", "slope")}.get(self.summary, (self.summary,))
        return tuple(f"{kind}({self.response})" for kind in kinds)

    def at(self, subjects: pd.DataFrame, visits: pd.DataFrame, landmarks: Floats) -> list[Known]:
        """What is known at each landmark, from the visits up to it."""
        n = len(subjects)
        covariates = dict(zip(self.design.names, self.design.matrix(subjects).T, strict=True))
        if self.summary == "none":
            return [Known(covariates, {}, np.zeros(n, dtype=bool))] * landmarks.size
        history = read_history(subjects, visits, self.response)
        history = history.first() if self.summary == "first" else history
        latest = [value_at(history, landmark) for landmark in landmarks]
        if self.mixed is None:
            return [Known(covariates, {self.marker_names[0]: x}, ~np.isnan(x)) for x in latest]
        values = self.mixed.predict_marker(subjects, visits, landmarks).T
        slopes = self.mixed.predict_marker(subjects, visits, landmarks, derivative=True).T
        return [
            Known(covariates, dict(zip(self.marker_names, pair, strict=True)), ~np.isnan(x))
            for x, *pair in zip(latest, values, slopes, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "design": self.design.to_dict(),
            "marker": self.response,
            "summary": self.summary,
            "mixed_model": None if self.mixed is None else self.mixed.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Features":
        summary = stored["summary"]
        if summary not in get_args(Summary):
            raise ValueError(f"there is no summary '{summary}'")
        mixed = JointModel.from_dict(stored["mixed_model"]) if summary == "mixed" else None
        return cls(Design.from_dict(stored["design"]), str(stored["marker"]), summary, mixed)


def value_at(history: History, landmark: float) -> Floats:
    """Each subject's latest value at or before the landmark; NaN if there is none."""
    seen = np.append(0, np.cumsum(history.time <= landmark * (1 + SAME_TIME)))
    count = np.diff(seen[history.starts])
    value = np.full(history.n, np.nan)
    value[count > 0] = history.value[(history.starts[:-1] + count - 1)[count > 0]]
    return value


def landmark_terms(varying: Columns, landmark: float | Floats, degree: int) -> dict[str, Any]:
    """The powers of the landmark up to `degree`, and their products with the `varying` columns."""
    terms: dict[str, Any] = {}
    for power in range(1, degree + 1):
        label = LANDMARK if power == 1 else f"{LANDMARK}^{power}"
        terms[label] = landmark**power
        terms |= {f"{name}:{label}": values * terms[label] for name, values in varying.items()}
    return terms


def rows_of(columns: Columns, rows: Bools) -> dict[str, Floats]:
    return {name: values[rows] for name, values in columns.items()}
