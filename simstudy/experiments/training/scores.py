"""Scoring trained predictors, against outcomes and against the true risk."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from simstudy.experiments.accuracy.data import AccuracyData
from simstudy.experiments.accuracy.estimands import EVERYONE
from simstudy.experiments.accuracy.methods import Scores
from simstudy.scenarios.cohort import Cohort

RISK_ERROR = "risk_error"
"""The mean squared distance from the true risk given the visits so far, among all with T > s."""


@dataclass(frozen=True, eq=False, repr=False)
class TrainedData(AccuracyData):
    """A validation cohort.

    Attributes
    ----------
    trained
        The names of the predictors that were trained.
    training, truth
        This replicate's training cohort, and the true values of its fits. None if trained once.
    """

    trained: tuple[str, ...]
    training: Cohort | None
    truth: pd.DataFrame | None

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = super().tables()
        if self.training is not None:
            tables["training_subjects"] = self.training.subjects_table()
            tables["training_visits"] = self.training.visits_table()
        return tables

    def with_truth(self, table: pd.DataFrame | Mapping[str, Any]) -> pd.DataFrame:
        """A method's table, with the column ``truth`` where the replicate has its own."""
        frame = pd.DataFrame(table)
        if self.truth is None:
            return frame
        return frame.merge(self.truth, how="left", on=self.estimands.keys)


@dataclass(frozen=True)
class TrainedScores(Scores):
    """Censoring-weighted scores of trained predictors, and their distance from the true risk.

    ``contrasts`` keeps the differences between the last predictor and each other, or all.
    """

    contrasts: Literal["last", "all"] = "last"

    def __call__(self, data: AccuracyData, rng: np.random.Generator) -> dict[str, Any]:
        assert isinstance(data, TrainedData), "these scores are for a TrainingExperiment"
        table = pd.DataFrame(super().__call__(data, rng))
        if self.contrasts == "last":
            model, last = table["model"].str, list(data.predictions)[-1]
            table = table[~model.contains(" - ", regex=False) | model.startswith(f"{last} - ")]
        return dict(data.with_truth(pd.concat([table, _risk_errors(data)], ignore_index=True)))


def _risk_errors(data: TrainedData) -> pd.DataFrame:
    """Means over the validation cohort, in which the simulation knows each true risk."""
    scenario, subjects, landmarks = data.scenario, data.cohort.subjects, data.landmarks
    at_risk = data.time[:, None] > landmarks
    weight = at_risk.astype(float)
    if getattr(scenario, "informative_censoring", False):
        weight[at_risk] /= scenario.uncensored(subjects, landmarks)[at_risk]  # type: ignore[attr-defined]
    total = np.where(at_risk.any(axis=0), weight.sum(axis=0), np.nan)
    rows = []
    for index, horizon in enumerate(data.estimands.horizons):
        true = scenario.risk(subjects, "true_risk", landmarks, horizon, at_risk)
        for model in data.trained:
            risks = np.atleast_3d(data.predictions[model])[:, :, index]
            errors = np.nansum(weight * (risks - true) ** 2, axis=0)
            rows += [(model, s, horizon, e) for s, e in zip(landmarks, errors / total, strict=True)]
    table = pd.DataFrame(rows, columns=["model", "landmark", "horizon", "estimate"])
    return table.assign(metric=RISK_ERROR, group=EVERYONE)[[*data.estimands.keys, "estimate"]]


def risk_error_rows(split: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """The true `RISK_ERROR`: the calibration part of PE, given the visits up to the landmark."""
    rows = split[split["information"] == "true_risk"]
    rows = rows.rename(columns={"calibration": "truth", "largest_se": "truth_se"})
    return rows.assign(metric=RISK_ERROR, group=EVERYONE)[[*keys, "truth", "truth_se"]]
