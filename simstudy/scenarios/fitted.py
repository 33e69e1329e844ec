"""A fitted joint model with a real cohort's covariates, visit pattern and censoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.cox.curves import kaplan_meier
from estimators.errors import InputError, listing, refuse
from estimators.joint.history import History
from estimators.joint.model import JointModel
from estimators.prediction.interface import check_cohort
from simstudy.scenarios.censoring import Censoring
from simstudy.scenarios.cohort import Subjects, simulate_cohort
from simstudy.scenarios.covariates import Columns, term_problems
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.joint import RESERVED_NAMES, JointScenario, joint_history
from simstudy.scenarios.likeness import Comparison, Observed, compare
from simstudy.scenarios.visits import MAX_VISITS
from simstudy.tables.cohort import read_cohort

SHOWN_SUBJECTS = 20_000
"""Simulated for the comparison with the real cohort."""


def _rows(draws: Draws, size: int) -> Ints:
    """Which real subject each simulated one takes after."""
    return (draws.uniform("real subject") * size).astype(np.int64)


def _check_visits(n: int, width: int) -> None:
    if n * width > MAX_VISITS:
        raise InputError(
            f"{n:,} subjects with up to {width:,} visits each is past the limit of "
            f"{MAX_VISITS:,} visits. Use fewer subjects."
        )


@dataclass(frozen=True, eq=False)
class CohortCovariates:
    """Covariates of real subjects, drawn with replacement."""

    columns: Columns
    size: int

    def __call__(self, draws: Draws) -> Columns:
        rows = _rows(draws, self.size)
        return {name: values[rows] for name, values in self.columns.items()}


@dataclass(frozen=True, eq=False)
class CohortVisits:
    """The visit times of real subjects, continued past the end of their follow-up."""

    schedules: Floats

    @classmethod
    def of(cls, history: History, end: Floats, order: Ints) -> "CohortVisits":
        """Whoever leaves takes over the later visits of a random subject who stayed longer.

        As in the Kaplan-Meier estimator, those still followed stand in for those who left, so the
        rate of visits at each time is the one observed then. `order` sorts the subjects by `end`.
        """
        n, rng, ends = end.size, np.random.default_rng(0), end[order]
        owner, donor, since = np.arange(n), order, np.full(n, -1.0)
        owners, times = [], []
        while owner.size:
            counts = np.diff(history.starts)[donor]
            whose = np.repeat(np.arange(owner.size), counts)
            shift = history.starts[donor] - (np.cumsum(counts) - counts)
            when = history.time[np.arange(whose.size) + shift[whose]]
            later = when > since[whose]
            owners.append(owner[whose[later]])
            times.append(when[later])
            unfinished = end[donor] < ends[-1]
            owner, since = owner[unfinished], end[donor[unfinished]]
            donor = order[rng.integers(np.searchsorted(ends, since, side="right"), n)]
        when = np.concatenate(times)
        whole = History.from_long(np.concatenate(owners), when, when, n)
        width = max(int(np.diff(whole.starts).max()), 1)
        _check_visits(n, width)
        schedules, subject = np.full((n, width), np.nan), whole.subject
        schedules[subject, np.arange(subject.size) - whole.starts[subject]] = whole.time
        return cls(schedules)

    def times(self, draws: Draws, until: float) -> Floats:
        width = max(int((self.schedules <= until).sum(axis=1).max()), 1)
        _check_visits(draws.n, width)
        times = self.schedules[_rows(draws, len(self.schedules)), :width]
        times[times > until] = np.nan
        return times


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortCensoring(Censoring):
    """Independent censoring with the law that the reverse Kaplan-Meier estimator gives."""

    steps: Floats
    survival: Floats

    @classmethod
    def of(cls, time: Floats, censored: Bools) -> "CohortCensoring":
        leaving = np.where(censored, time, time * (1 - 1e-9))  # at a tie the event comes first
        curve = kaplan_meier({"time": leaving, "event": censored})
        return cls(steps=curve["time"].to_numpy(), survival=curve["survival"].to_numpy())

    def times(self, subjects: Subjects, draws: Draws) -> Floats:
        step = np.searchsorted(1 - self.survival, draws.uniform("entry"))
        return np.append(self.steps, np.inf)[step]

    def uncensored(self, subjects: Subjects, times: Floats) -> Floats:
        chance = np.append(1.0, self.survival)[np.searchsorted(self.steps, times, side="right")]
        return np.asarray(chance * np.ones((len(subjects), 1)))


@dataclass(frozen=True, eq=False)
class FittedScenario(JointScenario):
    """A fitted joint model, with the covariates, visit times and censoring of a real cohort."""

    real: Observed = field(kw_only=True)

    def side_by_side(self, rng: np.random.Generator | int = 1) -> Comparison:
        """The real cohort beside a large simulated one."""
        cohort = simulate_cohort(self, SHOWN_SUBJECTS, rng)
        outcomes, history = cohort.outcomes, joint_history(cohort.subjects.visits)
        simulated = Observed(outcomes.time, outcomes.event, history)
        return compare(self.real, simulated, self.model.marker.name)


def fitted_scenario(
    model: JointModel | str | Path,
    subjects: Any,
    visits: Any,
    *,
    columns: Mapping[str, str] | None = None,
    visit_columns: Mapping[str, str] | None = None,
    censoring: Censoring | None = None,
    max_follow_up: float | None = None,
) -> FittedScenario:
    """A scenario that imitates a real cohort.

    Each simulated subject takes the covariates and visit times of a random real one. Random
    effects, marker values and events come from the model.

    Parameters
    ----------
    model
        A joint model, its saved file, or the folder of a fit.
    subjects, visits, columns, visit_columns
        The cohort, as for `simstudy.validate`.
    censoring, max_follow_up
        In place of the cohort's own censoring and longest follow-up.
    """
    model = model if isinstance(model, JointModel) else JointModel.load(model)
    marker = model.marker.name
    subjects, visits = read_cohort(
        subjects,
        visits,
        covariates=model.covariates,
        marker=marker,
        columns=columns,
        visit_columns=visit_columns,
    )
    follow_up = check_cohort(subjects, visits, marker, cause=1)
    real = Observed(follow_up.time, subjects["event"].to_numpy(np.int64), follow_up.history)
    if max(real.event.max(), 1) != model.n_causes:
        raise InputError(
            f"The model has {model.n_causes} cause(s), but the cohort's event codes are "
            f"{listing(np.unique(real.event))}. Give the cohort as it was fitted."
        )
    model.cohort(subjects)  # refuses missing covariates and unknown levels
    order = np.lexsort((subjects["id"].array.argsort().argsort(), real.time))
    complete = subjects.drop(columns=[*RESERVED_NAMES, marker], errors="ignore").dropna(axis=1)
    covariates = {
        name: _plain(values)[order] for name, values in complete.items() if "@" not in name
    }
    if censoring is not None:
        refuse(term_problems("censoring.effects", censoring.effects, [*covariates, marker]))
    return FittedScenario(
        model,
        CohortCovariates(covariates, order.size),
        CohortVisits.of(real.history, real.time, order),
        censoring or CohortCensoring.of(real.time, real.event == 0),
        float(real.time.max()) if max_follow_up is None else max_follow_up,
        real=real,
    )


def _plain(values: pd.Series) -> Any:
    return values.to_numpy(float if pd.api.types.is_numeric_dtype(values) else object)
