"""Predictors: the true risks, deliberately wrong ones, and the door for users' own."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from estimators.arrays import Bools, Floats
from estimators.errors import InputError, suggestion
from estimators.prediction.names import by_name
from simstudy.runner.streams import substream
from simstudy.scenarios.cohort import Information, Scenario, Subjects
from simstudy.scenarios.covariates import Columns
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.joint import JointScenario
from simstudy.scenarios.visits import Visits
from simstudy.validation.steps import blaming


@dataclass(frozen=True, eq=False)
class PredictorData:
    """What a predictor is given. Its risks at a landmark must not use later visits.

    Predictors share the covariates, visits and true risks, so those are read-only.

    Attributes
    ----------
    at_risk : ndarray of shape (n, landmarks), or None for everyone
        The risks that are needed. It only saves work: a risk must not depend on it.
    """

    scenario: Scenario
    subjects: Subjects
    landmarks: Floats
    horizon: float
    draws: Draws
    at_risk: Bools | None = None
    name: str = ""
    known_risks: dict[Information, Floats] = field(default_factory=dict, repr=False)

    @property
    def covariates(self) -> Columns:
        return {name: _read_only(column) for name, column in self.subjects.covariates.items()}

    @property
    def visits(self) -> Visits:
        visits = self.subjects.visits
        return Visits(_read_only(visits.times), _read_only(visits.values), visits.marker)

    def true_risk(self, information: Information = "true_risk") -> Floats:
        """A true risk, of shape (n, landmarks)."""
        if information not in self.known_risks:
            risks = self.scenario.risk(
                self.subjects, information, self.landmarks, self.horizon, self.at_risk
            )
            self.known_risks[information] = _read_only(risks)
        return self.known_risks[information]

    def noise(self) -> Floats:
        """One standard normal number per subject, for this predictor alone.

        True values need far fewer points with this noise than with noise from ``rng``.
        """
        return self.draws.normal(f"noise of {self.name}")


def _read_only(array: Floats) -> Floats:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


Predictor = Callable[[PredictorData, np.random.Generator], Floats]
"""``(data, rng)`` to risks of shape (n, landmarks).

An attribute ``information`` says what it knows (``true_risk`` if absent), for the split of PE.
"""


@dataclass(frozen=True)
class TrueRisk:
    """The true risk, given some information and survival to the landmark."""

    information: Information = "true_risk"

    def __call__(self, data: PredictorData, rng: np.random.Generator) -> Floats:
        return data.true_risk(self.information)


@dataclass(frozen=True)
class Distorted:
    """A true risk made wrong on the logit scale: by a shift, a change of scale, or noise.

    The logit becomes ``shift + centre + scale * (logit - centre) + noise * z``, where ``centre``
    is the logit of ``pivot``, and z is one standard normal number per subject.
    """

    information: Information = "true_risk"
    shift: float = 0.0
    scale: float = 1.0
    pivot: float = 0.5
    noise: float = 0.0

    def __post_init__(self) -> None:
        finite = all(map(math.isfinite, (self.shift, self.scale, self.noise)))
        if not (finite and self.noise >= 0 and 0 < self.pivot < 1):
            raise InputError(
                "A distorted risk needs a finite shift and scale, a noise of 0 or more, and a "
                "pivot strictly between 0 and 1."
            )

    def __call__(self, data: PredictorData, rng: np.random.Generator) -> Floats:
        logits = logit(np.clip(data.true_risk(self.information), 1e-300, 1 - 1e-16))
        logits = self.scale * logits + (self.shift + (1 - self.scale) * logit(self.pivot))
        if self.noise:
            logits += self.noise * data.noise()[:, None]
        return np.asarray(expit(logits))


@dataclass(frozen=True)
class OtherParameters:
    """The risk from the scenario's joint model with some parameters changed.

    ``marker`` and ``hazard`` hold the changes, keyed as in the scenario's config.
    """

    information: Information = "true_risk"
    marker: dict[str, Any] = field(default_factory=dict)
    hazard: dict[str, Any] = field(default_factory=dict)

    def __call__(self, data: PredictorData, rng: np.random.Generator) -> Floats:
        scenario = data.scenario
        if not isinstance(scenario, JointScenario):
            raise InputError("A predictor with other parameters needs a joint-model scenario.")
        model = _changed(scenario.model, {"marker": self.marker, "hazard": self.hazard})
        return replace(scenario, model=model).risk(
            data.subjects, self.information, data.landmarks, data.horizon, data.at_risk
        )


def _changed(old: Any, new: Any) -> Any:
    if isinstance(new, Mapping) and isinstance(old, Mapping):
        return {**old, **new}
    if isinstance(new, Mapping) and is_dataclass(old) and not isinstance(old, type):
        names = [item.name for item in fields(old)]
        for key in new:
            if key not in names:
                raise InputError(f"There is no parameter '{key}'. {suggestion(key, names)}")
        return replace(old, **{key: _changed(getattr(old, key), new[key]) for key in new})
    return tuple(new) if isinstance(new, list) else new


SHIPPED: Mapping[str, Predictor] = {
    "oracle": TrueRisk("oracle"),
    "true_risk": TrueRisk("true_risk"),
    "baseline": TrueRisk("baseline"),
    "covariates": TrueRisk("covariates"),
    "shifted": Distorted(shift=0.7),
    "overconfident": Distorted(scale=1.8, pivot=0.25),
    "noisy": Distorted(noise=1.0),
}

Predictors = Mapping[str, Predictor | str] | Sequence[str]
"""Predictors by name, in order. Text stands for the shipped predictor of that name."""


def named_predictors(predictors: Predictors) -> dict[str, Predictor]:
    """Check the predictors, and look up those given as text."""
    named = by_name(predictors, SHIPPED)
    for name, predictor in named.items():
        if not callable(predictor):
            raise InputError(f"predictors.{name} needs a _target_, or a shipped predictor's name.")
    return named


def information_of(predictor: Predictor) -> Information:
    return getattr(predictor, "information", "true_risk")


def predict(predictors: Mapping[str, Predictor], data: PredictorData) -> dict[str, Floats]:
    """Each predictor's risks, checked, in an array of its own with NaN where not at risk."""
    shape = (len(data.subjects), len(data.landmarks))
    predictions = {}
    for name, predictor in predictors.items():
        rng = substream(data.draws.rng, f"predictor {name}")
        with blaming(f"Predictor '{name}'"):
            risks = np.array(predictor(replace(data, name=name), rng), dtype=float)
        if risks.shape != shape:
            raise InputError(
                f"Predictor '{name}' returned shape {risks.shape}. It must return one row per "
                f"subject and one column per landmark: {shape}."
            )
        wrong = ~((risks >= 0) & (risks <= 1))
        if data.at_risk is not None:
            wrong &= data.at_risk
            np.putmask(risks, ~data.at_risk, np.nan)
        if wrong.any():
            raise InputError(
                f"Predictor '{name}' returned {risks[wrong][0]}. Risks must lie between 0 and 1."
            )
        predictions[name] = risks
    return predictions


def check_no_look_ahead(predictors: Mapping[str, Predictor], data: PredictorData) -> None:
    """Refuse a predictor whose risk at a landmark changes when later visits are deleted.

    A subject has later visits only by surviving, so such a predictor has no true accuracy here.
    """
    with_every_visit = predict(predictors, data)
    for column, landmark in enumerate(data.landmarks):
        subjects = replace(data.subjects, visits=data.visits.until(landmark))
        for name, risks in predict(
            predictors, replace(data, subjects=subjects, known_risks={})
        ).items():
            if not np.allclose(risks[:, column], with_every_visit[name][:, column], 0, 1e-5):
                raise InputError(
                    f"Predictor '{name}' looks ahead: its risks at landmark {landmark:g} change "
                    "when later visits are deleted. Use data.visits.until(s) or "
                    "data.visits.last_value(data.landmarks), and draw random numbers from rng."
                )
