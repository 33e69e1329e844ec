"""The estimators of accuracy, as methods of a study."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

import estimators
from estimators.accuracy.censoring import Censoring, GivenWeights, KaplanMeierCensoring
from estimators.accuracy.dynamic import dynamic_accuracy
from estimators.accuracy.result import Accuracy
from estimators.arrays import Floats
from estimators.errors import InputError, refuse, suggestion
from estimators.inference.intervals import Interval, Options
from estimators.inference.maxima import Multiplier
from simstudy.experiments.accuracy.data import AccuracyData
from simstudy.experiments.accuracy.estimands import EVERYONE, group_label

Weights = Literal["km", "stratified", "cox", "known", "doubly_robust"]
COUNTS = ("n_at_risk", "n_events", "note")
"""Columns of the scores table that a study does not store. Its windows table has the counts."""


@dataclass(frozen=True)
class Scores:
    """Censoring-weighted estimates with influence-function intervals, bands and tests.

    Attributes
    ----------
    weights
        ``km``: Kaplan-Meier. ``stratified``: the same within each combination of
        ``covariates``. ``cox``: a Cox model in ``covariates``. ``doubly_robust``: that, augmented
        by an outcome model in ``outcome_covariates``. ``known``: the scenario's own.
    covariates, outcome_covariates
        The marker's name stands for its latest value at the landmark, and a predictor's name for
        the complementary log-log of its risk.
    """

    interval: Interval = "adjusted"
    level: float = 0.95
    multiplier: Multiplier = "normal"
    draws: int = 4000
    weights: Weights = "km"
    covariates: tuple[str, ...] = ()
    outcome_covariates: tuple[str, ...] = ()

    _reads_only = True  # so the runner need not copy the data

    def __post_init__(self) -> None:
        Options(self.interval, self.level, self.multiplier, self.draws)
        problems = []
        if self.covariates and self.weights in ("km", "known"):
            problems.append(f"weights={self.weights} takes no covariates. Use weights=cox.")
        if not self.covariates and self.weights in ("stratified", "cox"):
            problems.append(f"weights={self.weights} needs covariates.")
        if self.outcome_covariates and self.weights != "doubly_robust":
            problems.append("outcome_covariates are for weights=doubly_robust.")
        refuse(problems)

    def __call__(self, data: AccuracyData, rng: np.random.Generator) -> dict[str, Any]:
        result, estimands = self.score(data, rng), data.estimands
        tables: list[Any] = [result.columns]
        if estimands.averages:
            tables.append(result.averages())
        if estimands.integrated:
            tables.append(result.integrated())
        if estimands.subgroup is not None:
            groups = _column(data, estimands.subgroup).tolist()
            within = estimators.subgroup_accuracy(result, [group_label(g) for g in groups])
            tables = [*(pd.DataFrame(table).assign(group=EVERYONE) for table in tables), within]
        names = [name for name in tables[0] if name not in COUNTS]
        return {name: np.concatenate([table[name] for table in tables]) for name in names}

    def score(self, data: AccuracyData, rng: np.random.Generator) -> Accuracy:
        return dynamic_accuracy(
            data.time,
            data.event,
            data.predictions,
            landmarks=data.landmarks,
            horizon=data.horizon,
            cause=1,
            censoring=self._censoring(data),
            metrics=data.estimands.metrics,
            thresholds=data.estimands.thresholds,
            interval=self.interval,
            level=self.level,
            multiplier=self.multiplier,
            draws=self.draws,
            rng=rng,
        )

    def _censoring(self, data: AccuracyData) -> Censoring:
        covariates = {name: _column(data, name) for name in self.covariates}
        if self.weights == "stratified":
            if any(column.ndim > 1 for column in covariates.values()):
                raise InputError("Strata are formed from baseline covariates only.")
            rows = np.column_stack([pd.factorize(column)[0] for column in covariates.values()])
            return KaplanMeierCensoring(np.unique(rows, axis=0, return_inverse=True)[1].ravel())
        if self.weights == "cox":
            return estimators.CoxCensoring(covariates)
        if self.weights == "doubly_robust":
            outcome = {name: _column(data, name) for name in self.outcome_covariates}
            return estimators.DoublyRobust(covariates, outcome)
        if self.weights == "known":
            return GivenWeights(_true_weights(data))
        return KaplanMeierCensoring()


@dataclass(frozen=True)
class FamilyComparisons(Scores):
    """Differences between models, tested jointly over all pairs and landmarks of a metric.

    The band is the family's, and the whole-curve test rejects when any member of the family
    does. So its rejection rate among equal models is the family-wise error rate.
    """

    def __call__(self, data: AccuracyData, rng: np.random.Generator) -> dict[str, Any]:
        table = self.score(data, rng).comparisons().assign(group=EVERYONE)
        families = table.groupby(["metric", "horizon"])["family_p_value"]
        kept = [*data.estimands.keys, "estimate", "se", "lower", "upper"]
        return {
            **{name: table[name] for name in kept},
            "band_lower": table["family_lower"],
            "band_upper": table["family_upper"],
            "p_value": table["family_p_value"],
            "curve_p_value": families.transform("min"),
        }


def _column(data: AccuracyData, name: str) -> Floats:
    """A covariate; or by landmark, the marker's latest value or a transformed risk."""
    if name in data.covariates:
        return data.covariates[name]
    if name == data.visits.marker:
        return data.visits.last_value(data.landmarks)
    if name in data.predictions:
        risk = np.clip(np.atleast_3d(data.predictions[name])[:, :, -1], 1e-12, 1 - 1e-12)
        return np.asarray(np.log(-np.log1p(-risk)))
    known = [*data.covariates, data.visits.marker, *data.predictions]
    raise InputError(f"'{name}' is not in the cohort. {suggestion(name, known)}")


def _true_weights(data: AccuracyData) -> Floats:
    """1 / P(uncensored at the event or the window's end, given uncensored at the landmark)."""
    uncensored = getattr(data.scenario, "uncensored", None)
    if uncensored is None:
        raise InputError("weights=known needs a scenario with the method uncensored.")
    subjects = data.cohort.subjects
    at_landmark = uncensored(subjects, data.landmarks)
    ends = [np.minimum(data.time[:, None], data.landmarks + t) for t in data.estimands.horizons]
    at_end = np.dstack([uncensored(subjects, end) for end in ends])
    return np.asarray(at_landmark[:, :, None] / np.maximum(at_end, 1e-300))
