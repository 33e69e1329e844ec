"""Cohorts split into a part that trains the predictors and a part that scores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.errors import InputError
from estimators.prediction.catalogue import shipped_learners
from estimators.prediction.interface import Learner, RiskModel, Training
from estimators.prediction.joint import Joint
from estimators.prediction.names import by_name
from simstudy.experiments.accuracy.estimands import Estimands
from simstudy.experiments.accuracy.experiment import (
    PILOT_SUBJECTS,
    AccuracyExperiment,
    window_shares,
)
from simstudy.experiments.accuracy.predictors import (
    SHIPPED,
    Predictor,
    PredictorData,
    check_no_look_ahead,
    named_predictors,
    predict,
)
from simstudy.experiments.accuracy.truth import integrate
from simstudy.experiments.training.scores import TrainedData, risk_error_rows
from simstudy.runner.experiment import Prepared
from simstudy.runner.streams import substream
from simstudy.scenarios.cohort import Cohort, Scenario, simulate_cohort
from simstudy.scenarios.draws import Draws
from simstudy.validation.steps import train, training_size

PILOT_TRAINING = 2_000
"""The fewest subjects on which the formulas are tried out before a run."""


@dataclass(frozen=True, eq=False)
class Trained:
    """A trained model, as a predictor for simulated subjects."""

    model: RiskModel

    def __call__(self, data: PredictorData, rng: np.random.Generator) -> Floats:
        ids, visits = np.arange(1, len(data.subjects) + 1), data.visits
        seen = ~np.isnan(visits.times)
        measured = {"time": visits.times[seen], visits.marker: visits.values[seen]}
        return self.model.predict_risk(
            pd.DataFrame({"id": ids, **data.covariates}),
            pd.DataFrame({"id": ids[np.nonzero(seen)[0]], **measured}),
            landmarks=data.landmarks,
            horizon=data.horizon,
        )


@dataclass(frozen=True, eq=False)
class TrainingExperiment:
    """Predictors trained on one part of a cohort and scored on the rest, with known true accuracy.

    Attributes
    ----------
    n, training_fraction
        The size of the whole cohort, and the share of it that trains.
    predictors
        Learners, and for comparison any predictor that needs no training, such as ``true_risk``.
    training
        ``once``: every replicate validates the same fits. ``each``: every replicate trains anew,
        and the target is the true accuracy of its own fits.
    joint
        What the name ``joint`` stands for. ``two_stage`` takes its random effects.
    tolerance, points
        The largest error of a true value under ``once``, and the number of Sobol points behind
        each replicate's true values under ``each``.
    """

    scenario: Scenario
    n: int
    predictors: Mapping[str, Any] | Sequence[str]
    marker: str
    hazard: str
    estimands: Estimands
    training: Literal["once", "each"] = "each"
    training_fraction: float = 2 / 3
    joint: Joint = field(default_factory=Joint)
    tolerance: float = 3e-4
    points: int = 4096
    fits: dict[str, Predictor] = field(default_factory=dict, init=False, repr=False)
    """Under ``once``, filled by `prepare`. A user's model need not be something JSON can hold."""

    def __post_init__(self) -> None:
        if self.training not in ("once", "each"):
            raise InputError(f"training must be once or each, not {self.training}.")
        if self.points not in [2**power for power in range(8, 21)]:
            raise InputError(f"points must be a power of 2 from 256 to 2^20, not {self.points}.")
        self._validation(dict.fromkeys(self._named, SHIPPED["true_risk"]))

    @property
    def keys(self) -> list[str]:
        return self.estimands.keys

    @property
    def axis(self) -> str:
        return "landmark"

    def prepare(self, rng: np.random.Generator) -> Prepared:
        if self.training == "each":
            fits = self._train(self._cohort(max(self._n_training, PILOT_TRAINING), rng), rng)
            check_no_look_ahead(fits, self._few_subjects())
            pilot = simulate_cohort(self.scenario, PILOT_SUBJECTS, rng, visits_until=0.0)
            shares = window_shares(pilot, self.estimands)
            shares[["n_at_risk", "n_events", "n_censored"]] *= self.n - self._n_training
            return Prepared(None, tables={"windows": shares})
        self.fits.update(self._train(self._cohort(self._n_training, rng), rng))
        prepared = self._validation(self.fits).prepare(rng)
        errors = risk_error_rows(prepared.tables["true_split"], self.keys)
        truth = pd.concat([prepared.truth, errors], ignore_index=True)
        return Prepared(truth, {"checksum": self._checksum()}, prepared.tables)

    def draw(self, rng: np.random.Generator, state: Mapping[str, Any]) -> TrainedData:
        if self.training == "once":
            if not np.isclose(self._checksum(), state["checksum"], rtol=1e-7):
                raise InputError(
                    "Training again from the same seed gave other models than this run began "
                    "with. A predictor must draw its random numbers from rng."
                )
            return self._data(self.fits, rng)
        cohort = self._cohort(self._n_training, rng)
        fits = self._train(cohort, rng)
        # New points in each replicate, so that their error averages out instead of biasing.
        true = integrate(
            self.scenario, fits, self.estimands, self.points // 2, substream(rng, "truth"), 2
        )
        truth = pd.concat([true.curves, risk_error_rows(true.split, self.keys)], ignore_index=True)
        return replace(self._data(fits, rng), training=cohort, truth=truth.drop(columns="truth_se"))

    @property
    def _n_training(self) -> int:
        return training_size(self.n, self.training_fraction)

    @property
    def _named(self) -> dict[str, Any]:
        return by_name(self.predictors, {**shipped_learners(self.joint), **SHIPPED})

    def _validation(self, predictors: Mapping[str, Predictor]) -> AccuracyExperiment:
        n = self.n - self._n_training
        return AccuracyExperiment(self.scenario, n, predictors, self.estimands, self.tolerance)

    def _data(self, fits: Mapping[str, Predictor], rng: np.random.Generator) -> TrainedData:
        trained = tuple(name for name, fit in fits.items() if isinstance(fit, Trained))
        data = self._validation(fits).draw(rng)
        return TrainedData(**vars(data), trained=trained, training=None, truth=None)

    def _cohort(self, n: int, rng: np.random.Generator) -> Cohort:
        return simulate_cohort(self.scenario, n, substream(rng, "training"))

    def _train(self, cohort: Cohort, rng: np.random.Generator) -> dict[str, Predictor]:
        training = Training(
            cohort.subjects_table().drop(columns="uncensored_time"),
            cohort.visits_table(),
            marker=self.marker,
            hazard=self.hazard,
            landmarks=self.estimands.landmarks,
            horizon=self.estimands.horizons[-1],
            cause=1,
        )
        fits = self._named
        for name, item in fits.items():
            if isinstance(item, Learner):
                fits[name] = Trained(train(name, item, training, substream(rng, f"fit {name}")))
        return named_predictors(fits)

    def _checksum(self) -> float:
        """A resumed run trains again. This shows whether it got the same models."""
        return float(
            sum(risks.sum() for risks in predict(self.fits, self._few_subjects()).values())
        )

    def _few_subjects(self) -> PredictorData:
        draws, landmarks = Draws(64, np.random.default_rng(0)), self.estimands.times
        horizon = self.estimands.horizons[-1]
        subjects = self.scenario.subjects(draws, landmarks[-1] + horizon)
        return PredictorData(self.scenario, subjects, landmarks, horizon, draws)
