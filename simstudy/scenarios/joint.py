"""Cohorts from a joint model of a marker and the time to an event."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError, refuse, suggestion
from estimators.joint.history import History
from estimators.joint.model import Hazard, JointModel, Marker
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.cohort import Information, Outcomes, Subjects
from simstudy.scenarios.covariates import Columns, Distribution, term_problems
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import RegularVisits, Schedule, Visits

TUNING_SUBJECTS = 200_000
"""The fixed cohort on which a censoring proportion is met: to about 0.001."""
RESERVED_NAMES = ("id", "time", "event", "uncensored_time", "intercept")


@dataclass(frozen=True, eq=False)
class JointScenario:
    """A linear mixed marker whose current value and slope drive the hazard of the event.

    Attributes
    ----------
    model
        The truth. A fitted model serves as well as one written by hand.
    covariates
        Independent distributions by name, or a function from `Draws` to the columns.
    max_follow_up
        Everyone still followed is censored here. A hazard can die out, so some never have an event.
    """

    model: JointModel
    covariates: Mapping[str, Distribution] | Callable[[Draws], Columns]
    visits: Schedule = field(default_factory=RegularVisits)
    censoring: Censoring = field(default_factory=Censoring)
    max_follow_up: float = 100.0

    def __post_init__(self) -> None:
        if not 0 < self.max_follow_up < math.inf:
            raise InputError(f"max_follow_up must be positive, not {self.max_follow_up}.")
        if callable(self.covariates):
            return
        names = [*self.covariates, self.model.marker.name]
        problems = [
            f"The model uses '{name}', which is not under covariates. "
            + suggestion(name, self.covariates)
            for name in self.model.covariates
            if name not in self.covariates
        ]
        problems += [
            f"covariates.{name} needs a _target_, such as simstudy.scenarios.covariates.Normal."
            for name, distribution in self.covariates.items()
            if not isinstance(distribution, Distribution)
        ]
        problems += [
            f"A covariate or marker cannot be named '{name}': that name is taken."
            for name in dict.fromkeys(names)
            if name in RESERVED_NAMES or names.count(name) > 1
        ]
        refuse(problems + term_problems("censoring.effects", self.censoring.effects, names))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    @property
    def informative_censoring(self) -> bool:
        return self.censoring.informative

    def subjects(self, draws: Draws, until: float) -> Subjects:
        marker = self.model.marker
        effects = marker.random_effects(draws.normal("random effects", marker.n_random))
        covariates = self._covariates(draws)
        times = self.visits.times(draws, min(until, self._last_time))
        absent = np.isnan(times)
        cohort = self.model.cohort(covariates, draws.n)
        values = cohort.trajectory(effects, np.where(absent, 0.0, times))
        values += marker.sigma * draws.normal("marker errors", times.shape[1])
        values[absent] = np.nan
        return Subjects(covariates, Visits(times, values, marker.name), effects)

    def outcomes(self, subjects: Subjects, draws: Draws) -> Outcomes:
        event_time, cause = self._events(subjects, draws)
        censoring_time = self._censoring.times(self._seen_by_dropout(subjects, draws), draws)
        censoring_time = np.minimum(censoring_time, self.max_follow_up)
        event = np.where(event_time <= censoring_time, cause, 0)
        return Outcomes(np.minimum(event_time, censoring_time), event, event_time)

    def survival(self, subjects: Subjects, times: Floats) -> Floats:
        cohort = self.model.cohort(subjects.covariates, len(subjects))
        return cohort.survival(subjects.effects, times)

    def uncensored(self, subjects: Subjects, times: Floats) -> Floats:
        """P(C > time) given each subject, whose visits must reach the last of the times."""
        return self._censoring.uncensored(subjects, times) * (times < self.max_follow_up)

    def risk(
        self,
        subjects: Subjects,
        information: Information,
        landmarks: Floats,
        horizon: float,
        at_risk: Bools | None = None,
    ) -> Floats:
        cohort = self.model.cohort(subjects.covariates, len(subjects))
        if information == "oracle":
            return cohort.oracle_risk(subjects.effects, landmarks, horizon)
        if information == "covariates":
            history = History.empty(len(subjects))
        elif information == "baseline":
            history = joint_history(subjects.visits.first())
        else:
            history = joint_history(subjects.visits)
        return cohort.risk(history, landmarks, horizon, where=at_risk)

    @property
    def _last_time(self) -> float:
        """A time by which everyone's follow-up has ended."""
        if self.censoring.closing is None or self.censoring.tunes_closing:
            return self.max_follow_up
        return min(self.censoring.closing, self.max_follow_up)

    @cached_property
    def _censoring(self) -> Censoring:
        """The censoring, with any target proportion turned into a rate or a closing date."""
        if self.censoring.proportion is None:
            return self.censoring
        draws = Draws(TUNING_SUBJECTS, np.random.default_rng(0))
        subjects = self._seen_by_dropout(self.subjects(draws, 0.0), draws)
        times, _ = self._events(subjects, draws)
        reached = np.where(times <= self.max_follow_up, times, np.inf)
        return self.censoring.tuned(subjects, reached, draws)

    def _covariates(self, draws: Draws) -> Columns:
        if callable(self.covariates):
            return self.covariates(draws)
        return {
            name: distribution.quantile(draws.uniform(f"covariate {name}"))
            for name, distribution in self.covariates.items()
        }

    def _events(self, subjects: Subjects, draws: Draws) -> tuple[Floats, Ints]:
        exposures = -np.log(draws.uniform("events", self.model.n_causes))
        cohort = self.model.cohort(subjects.covariates, draws.n)
        return cohort.event_times(subjects.effects, exposures)

    def _seen_by_dropout(self, subjects: Subjects, draws: Draws) -> Subjects:
        """The same subjects, with all of their visits if dropout follows the marker."""
        if self.censoring.uses(self.model.marker.name):
            return self.subjects(draws, math.inf)
        return subjects


def joint_scenario(
    *,
    covariates: dict[str, Distribution],
    marker: Marker,
    hazard: Hazard,
    visits: Schedule,
    censoring: Censoring,
    competing: dict[str, Hazard] | None = None,
    max_follow_up: float = 100.0,
) -> JointScenario:
    """A `JointScenario` from the parts of its model. ``competing`` holds causes 2, 3, ..."""
    others = tuple((competing or {}).values())
    if not all(isinstance(other, Hazard) for other in others):
        raise InputError("Each competing cause needs _target_: estimators.joint.model.Hazard.")
    model = JointModel(marker, hazard, others)
    return JointScenario(model, covariates, visits, censoring, max_follow_up)


def joint_history(visits: Visits) -> History:
    """The visits in the form that a joint model reads."""
    return History.from_grid(visits.times, visits.values, seen=~np.isnan(visits.times))
