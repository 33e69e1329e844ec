"""The joint model as a dynamic predictor."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.arrays import Floats
from estimators.errors import InputError
from estimators.joint.fit import ASSOCIATIONS, fit_joint_model
from estimators.joint.result import JointFit
from estimators.prediction.interface import Formulas, Training


@dataclass(frozen=True, kw_only=True)
class Joint(Formulas):
    """A joint model of the marker and the event, with the options of `fit_joint_model`."""

    association: str | Sequence[str] = ASSOCIATIONS
    baseline: str = "weibull"
    knots: Sequence[float] | None = None
    random: str = "time"

    def fit(self, training: Training, rng: np.random.Generator | None = None) -> "TrainedJoint":
        training = training.with_formulas(self.marker, self.hazard)
        fit = fit_joint_model(
            training.subjects,
            training.visits,
            training.marker,
            training.hazard,
            association=self.association,
            baseline=self.baseline,
            knots=self.knots,
            random=self.random,
            competing=bool((training.event > 1).any()),
        )
        return TrainedJoint(at_maximum(fit), training.cause or 1)


@dataclass(frozen=True, eq=False)
class TrainedJoint:
    """A joint fit, with what a validation reports and saves of it."""

    fit: JointFit
    cause: int

    def predict_risk(
        self, subjects: pd.DataFrame, visits: pd.DataFrame, *, landmarks: ArrayLike, horizon: float
    ) -> Floats:
        return self.fit.model.predict_risk(subjects, visits, landmarks, horizon, cause=self.cause)

    @property
    def coefficients(self) -> pd.DataFrame:
        return self.fit.coefficients.reset_index()

    @property
    def notes(self) -> list[str]:
        return [*([] if self.fit.converged else [self.fit.message]), *self.fit.notes]

    def save(self, path: str | Path) -> None:
        self.fit.model.save(path)


def at_maximum(fit: JointFit) -> JointFit:
    """The fit, unless it is unfit to predict from."""
    if not fit.can_predict:
        raise InputError(f"The fit is {fit.status}. {fit.message}")
    return fit
