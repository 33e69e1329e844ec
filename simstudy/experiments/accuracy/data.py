"""One simulated validation cohort, as a method sees it."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.predictors import Predictor, PredictorData, predict
from simstudy.scenarios.cohort import Cohort, Scenario
from simstudy.scenarios.covariates import Columns
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import Visits
from simstudy.tables.risk_columns import prediction_column


@dataclass(frozen=True, eq=False, repr=False)
class AccuracyData:
    """Outcomes and predicted risks.

    Attributes
    ----------
    time, event
        Follow-up time, and 0 for censoring or else the cause. Cause 1 is predicted.
    predictions
        By model, subjects x landmarks, NaN where time <= s. Several horizons add a third axis.
    landmarks, horizon
        An array, and a number (a list, if the study has several).
    cohort, scenario
        The whole simulated cohort and its mechanism, for methods that are told the truth.
    """

    time: Floats
    event: Ints
    predictions: dict[str, Floats]
    landmarks: Floats
    horizon: float | list[float]
    estimands: Estimands
    cohort: Cohort
    scenario: Scenario

    @property
    def covariates(self) -> Columns:
        return self.cohort.subjects.covariates

    @property
    def visits(self) -> Visits:
        """The marker's measurements, up to the end of follow-up or of the last window."""
        return self.cohort.subjects.visits

    def tables(self) -> dict[str, pd.DataFrame]:
        """The subjects, visits and predictions tables. Several horizons give a table each."""
        subjects = self.cohort.subjects_table()
        tables = {"subjects": subjects, "visits": self.cohort.visits_table()}
        horizons = self.estimands.horizons
        for index, horizon in enumerate(horizons):
            risks = {
                prediction_column(model, landmark): np.atleast_3d(risk)[:, column, index]
                for model, risk in self.predictions.items()
                for column, landmark in enumerate(self.landmarks)
            }
            name = "predictions" if len(horizons) == 1 else f"predictions_horizon_{horizon:g}"
            observed = subjects.drop(columns="uncensored_time")
            tables[name] = pd.concat([observed, pd.DataFrame(risks)], axis=1)
        return tables

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy all but the settings, which are frozen."""
        memo.update({id(part): part for part in (self.scenario, self.estimands)})
        twin = copy(self)
        vars(twin).update(deepcopy(vars(self), memo))
        return twin

    def __repr__(self) -> str:
        return (
            f"{self.cohort!r}\nRisks of {', '.join(self.predictions)} at "
            f"{len(self.landmarks)} landmarks, horizon {self.horizon}"
        )


def accuracy_data(
    scenario: Scenario,
    cohort: Cohort,
    predictors: Mapping[str, Predictor],
    estimands: Estimands,
    rng: np.random.Generator,
) -> AccuracyData:
    """Predict for a simulated cohort, at every landmark and horizon."""
    time, landmarks, horizons = cohort.outcomes.time, estimands.times, estimands.horizons
    draws, at_risk = Draws(len(time), rng), time[:, None] > landmarks
    risks = [
        predict(
            predictors, PredictorData(scenario, cohort.subjects, landmarks, horizon, draws, at_risk)
        )
        for horizon in horizons
    ]
    if len(horizons) > 1:
        risks[0] = {name: np.dstack([each[name] for each in risks]) for name in predictors}
    horizon = horizons if len(horizons) > 1 else horizons[0]
    return AccuracyData(
        time, cohort.outcomes.event, risks[0], landmarks, horizon, estimands, cohort, scenario
    )
