"""Censoring weights described by the names of a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

import estimators
from estimators.accuracy.censoring import Censoring
from estimators.errors import InputError, suggestion
from simstudy.tables.risk_columns import prediction_column


@dataclass(frozen=True)
class CensoringColumns:
    """Which censoring weights to use, and the columns that they need.

    A covariate is a column, or a marker with one column ``name@landmark`` for each landmark.
    So are the weights.
    """

    method: Literal["km", "cox", "stratified", "weights", "doubly_robust"] = "km"
    covariates: tuple[str, ...] = ()
    outcome_covariates: tuple[str, ...] = ()
    strata: tuple[str, ...] | str = ()
    weights: str = ""

    @property
    def columns(self) -> list[str]:
        """Every name that `build` looks up."""
        weights = [self.weights] if self.weights else []
        return list(
            dict.fromkeys([*self.covariates, *self.outcome_covariates, *self._strata, *weights])
        )

    @property
    def _strata(self) -> list[str]:
        return [self.strata] if isinstance(self.strata, str) else list(self.strata)

    def build(
        self, table: pd.DataFrame, landmarks: Sequence[float], horizons: Sequence[float] = ()
    ) -> Censoring:
        """The ``censoring=`` argument of `dynamic_accuracy`, from a table with a row per subject.

        With several `horizons`, weights are in the columns ``name@landmark+horizon``.
        """

        def covariates(names: Sequence[str]) -> dict[str, np.ndarray]:
            return {name: _values(table, name, landmarks) for name in names}

        if self.method == "cox":
            return estimators.CoxCensoring(covariates(self.covariates))
        if self.method == "doubly_robust":
            outcome = covariates(self.outcome_covariates)
            return estimators.DoublyRobust(covariates(self.covariates), outcome)
        if self.method == "weights":
            windows = horizons if len(horizons) > 1 else [None]
            weights = [_values(table, self.weights, landmarks, t) for t in windows]
            return estimators.GivenWeights(np.stack(weights, axis=-1))
        if self.method == "stratified" and self._strata:
            return estimators.KaplanMeierCensoring(combined_labels(table, self._strata))
        return estimators.KaplanMeierCensoring()


def combined_labels(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """One label per row from some columns, such as ``sex=1, centre=Lyon``; missing if any is."""
    parts = []
    for name in names:
        if name not in table:
            raise InputError(f"There is no column '{name}'. {suggestion(name, table.columns)}")
        text = table[name].astype("string")
        if pd.api.types.is_float_dtype(table[name]):
            text = text.str.removesuffix(".0")
        parts.append(f"{name}=" + text)
    return parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0]


def _values(
    table: pd.DataFrame, name: str, landmarks: Sequence[float], horizon: float | None = None
) -> np.ndarray:
    by_landmark = [prediction_column(name, landmark, horizon) for landmark in landmarks]
    absent = [column for column in by_landmark if column not in table]
    if not absent:
        return np.asarray(table[by_landmark])
    if len(absent) < len(by_landmark):
        raise InputError(f"'{name}' is given at some landmarks, but there is no '{absent[0]}'.")
    if name not in table:
        raise InputError(
            f"There is no column '{name}' or '{absent[0]}'. {suggestion(name, table.columns)}"
        )
    return np.asarray(table[name])
