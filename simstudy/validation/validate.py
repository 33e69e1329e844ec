"""Split a cohort or take a second one, train the predictors, predict, and score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from estimators.accuracy.dynamic import dynamic_accuracy
from estimators.arrays import Floats
from estimators.errors import InputError, listing, refuse
from estimators.joint.fit import ASSOCIATIONS
from estimators.prediction.catalogue import LEARNERS, shipped_learners
from estimators.prediction.interface import Learner, RiskModel, Training, predict_at_risk
from estimators.prediction.joint import Joint
from estimators.prediction.names import by_name
from simstudy.evaluation import Evaluation, evaluate
from simstudy.runner.streams import stream
from simstudy.tables.censoring import CensoringColumns, combined_labels
from simstudy.tables.risk_columns import prediction_column
from simstudy.tables.sheet import Source
from simstudy.validation.cohorts import CohortFiles, RealCohort, spelling
from simstudy.validation.steps import blaming, train


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """Predictors trained on one cohort and scored on another.

    Attributes
    ----------
    fits
        The trained models by name.
    predictions
        The validation subjects with a column ``model@landmark`` of risks, as ``evaluate`` reads.
    evaluation
        Every score and view, and the cautions about the data and the fits.
    """

    training: RealCohort
    validation: RealCohort
    external: bool
    fits: Mapping[str, RiskModel]
    predictions: pd.DataFrame
    evaluation: Evaluation

    @property
    def scores(self) -> pd.DataFrame:
        return self.evaluation.scores

    @property
    def split(self) -> pd.DataFrame:
        """Each subject's ``id``, and the ``sample`` that they are in."""
        parts = [part.subjects[["id"]].assign(sample=name) for name, part in self._samples.items()]
        return pd.concat(parts, ignore_index=True)

    @property
    def sizes(self) -> pd.DataFrame:
        """The numbers of subjects, events and visits in each sample."""
        return pd.DataFrame({"sample": name, **part.sizes} for name, part in self._samples.items())

    @property
    def _samples(self) -> dict[str, RealCohort]:
        return {"training": self.training, "validation": self.validation}

    def __repr__(self) -> str:
        return f"{self.sizes.to_string(index=False)}\n\n{self.evaluation!r}"

    def _repr_html_(self) -> str:
        cautions = "".join(f"<p>{escape(text)}</p>" for text in self.evaluation.cautions)
        sizes = self.sizes.to_html(index=False)
        return f"{sizes}{self.evaluation.accuracy._repr_html_()}{cautions}"


def validate(
    subjects: Source,
    visits: Source,
    *,
    marker: str,
    hazard: str = "1",
    landmarks: Sequence[float] | float,
    horizon: Sequence[float] | float,
    predictors: Mapping[str, Learner | str] | Sequence[str] = tuple(LEARNERS),
    association: str | Sequence[str] = ASSOCIATIONS,
    baseline: str = "weibull",
    knots: Sequence[float] | None = None,
    random: str = "time",
    training_fraction: float | None = None,
    external: CohortFiles | None = None,
    columns: Mapping[str, str] | None = None,
    visit_columns: Mapping[str, str] | None = None,
    cause: int | None = None,
    censoring: CensoringColumns | None = None,
    by: str | None = None,
    seed: int = 1,
    **options: Any,
) -> Validation:
    """Train dynamic predictors, and score them on subjects that they have not seen.

    Parameters
    ----------
    subjects, visits
        Files or data frames: ``id, time, event`` and covariates; ``id, time`` and markers.
    marker, hazard
        Formulas such as ``log(bili) ~ age + time`` and ``age + drug``.
    predictors
        Names of shipped predictors, or a mapping from names to those or to learners of your own.
    association, baseline, knots, random
        Of the predictor ``joint``, as for `fit_joint_model`. ``two_stage`` takes ``random`` too.
    training_fraction, external
        The share of subjects drawn for training (2/3 by default), or else a second cohort to
        validate on, with the whole first one for training.
    columns, visit_columns
        From the names used here to those in the subjects and visits files.
    censoring
        The weights. A covariate may be a column of `visits`: its latest value at the landmark.
    by
        A column of subgroups or centres, each also scored alone.
    seed
        Of the split, the bands and any random numbers in training.
    options
        As for `simstudy.evaluate`: ``thresholds``, ``interval``, ``level`` and so on.
    """
    joint = Joint(association=association, baseline=baseline, knots=knots, random=random)
    learners, weights = _learners(predictors, joint), censoring or CensoringColumns()
    _check_options(landmarks, horizon, seed, weights, options)
    if external is not None and training_fraction is not None:
        raise InputError("With an external cohort, all subjects train: remove training_fraction.")
    starts, horizons = (np.atleast_1d(x).astype(float).tolist() for x in (landmarks, horizon))
    files = CohortFiles(subjects, visits, columns, visit_columns)
    cohort = files.read(marker, hazard, cause)
    if external is None:
        fraction = 2 / 3 if training_fraction is None else training_fraction
        learning, scored = cohort.split(fraction, stream(seed, 0, "split"))
    else:
        with blaming("The external cohort"):
            learning, scored = cohort, external.named_like(files).read(marker, hazard, cause)
    table = scored.at_landmarks(weights.columns, starts)
    censoring_model = weights.build(table, starts, horizons)
    groups = combined_labels(table, [spelling(by, table) or by]) if by else None

    training = Training(
        learning.subjects,
        learning.visits,
        marker=marker,
        hazard=hazard,
        landmarks=starts,
        horizon=max(horizons),
        cause=cause,
    )
    fits = {
        name: train(name, learner, training, stream(seed, 0, f"fit {name}"))
        for name, learner in learners.items()
    }
    risks = {name: _predict(name, fit, scored, starts, horizons) for name, fit in fits.items()}
    evaluation = evaluate(
        table["time"],
        table["event"],
        risks,
        landmarks=starts,
        horizon=horizons,
        cause=cause,
        censoring=censoring_model,
        groups=groups,
        rng=seed,
        **options,
    )
    cautions = _cautions(training, fits, cohort, scored if external else None)
    evaluation = replace(evaluation, cautions=(*cautions, *evaluation.cautions))
    predictions = _with_risks(table, risks, starts, horizons)
    return Validation(learning, scored, external is not None, fits, predictions, evaluation)


def _learners(
    predictors: Mapping[str, Learner | str] | Sequence[str], joint: Joint
) -> dict[str, Learner]:
    shipped = shipped_learners(joint)
    learners = by_name(predictors, shipped)
    chosen = [item for item in learners.values() if any(item is own for own in shipped.values())]
    refuse(
        [
            f"{key} has no effect on these predictors: it is an option of the one named joint."
            for key, value in vars(joint).items()
            if not np.array_equal(value, getattr(Joint(), key))
            and not any(hasattr(item, key) for item in chosen)
        ]
    )
    refuse(
        [
            f"predictors.{name} must be a shipped predictor's name, or an object (a _target_) "
            "with the method fit(training, rng)."
            for name, learner in learners.items()
            if isinstance(learner, type) or not isinstance(learner, Learner)
        ]
    )
    if len({name.casefold() for name in learners}) < len(learners):
        raise InputError("Two predictors' names differ only in letter case. Rename one.")
    return learners


def _check_options(
    landmarks: Any, horizon: Any, seed: int, weights: object, options: Mapping[str, Any]
) -> None:
    """Refuse bad settings before any training, by scoring a single subject with them."""
    if seed < 0:
        raise InputError("seed cannot be negative.")
    if not isinstance(weights, CensoringColumns):
        raise InputError('censoring must name columns, as in CensoringColumns("cox", ("age",)).')
    risks = {"any": np.zeros((1, np.size(landmarks), np.size(horizon)))}
    scoring = {name: value for name, value in options.items() if name != "risk_groups"}
    dynamic_accuracy([0.0], [0], risks, landmarks=landmarks, horizon=horizon, **scoring)


def _predict(
    name: str, model: RiskModel, cohort: RealCohort, landmarks: list[float], horizons: list[float]
) -> Floats:
    with blaming(f"Predictor '{name}'"):
        risks = [
            predict_at_risk(model, cohort.subjects, cohort.visits, landmarks=landmarks, horizon=t)
            for t in horizons
        ]
    return np.dstack(risks)


def _with_risks(
    table: pd.DataFrame, risks: Mapping[str, Floats], landmarks: list[float], horizons: list[float]
) -> pd.DataFrame:
    columns = {
        prediction_column(name, landmark, horizon if len(horizons) > 1 else None): risk[:, k, h]
        for name, risk in risks.items()
        for k, landmark in enumerate(landmarks)
        for h, horizon in enumerate(horizons)
    }
    known = table.drop(columns=[*columns, "uncensored_time"], errors="ignore")
    return pd.concat([known.reset_index(drop=True), pd.DataFrame(columns)], axis=1)


def _cautions(
    training: Training, fits: Mapping[str, RiskModel], first: RealCohort, second: RealCohort | None
) -> list[str]:
    cautions = [
        f"{name}: {note}" for name, fit in fits.items() for note in getattr(fit, "notes", ())
    ]
    last = training.time.max()
    if late := [f"{s:g}" for s in training.landmarks if s + training.horizon > last]:
        cautions.append(
            f"Follow-up in the training sample ends at {last:g}, inside the window of landmark "
            f"{listing(late, 12)}. Past it the Cox models have no hazard and the joint model "
            "extrapolates."
        )
    if second is not None and (shared := first.shared_with(second)):
        cautions.append(
            f"{shared:,} external subjects have the id, time and event of a training subject. "
            "If they are the same people, the scores are optimistic."
        )
    return cautions
