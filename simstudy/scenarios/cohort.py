"""What a study asks of a scenario, and the cohort that a scenario simulates."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError
from simstudy.scenarios.covariates import Columns
from simstudy.scenarios.draws import Draws
from simstudy.scenarios.visits import Visits

Information = Literal["oracle", "true_risk", "baseline", "covariates"]
"""What a true risk knows besides the covariates and survival to the landmark: the random
effects, the visits up to the landmark, the first visit, or nothing."""

MAX_SUBJECTS = 10_000_000


@dataclass(frozen=True, eq=False)
class Subjects:
    """Everything about a cohort but its outcomes.

    Attributes
    ----------
    covariates
        An array of shape (n,) by name.
    visits
        The measurements, as if nobody left. ``Visits.none(n)`` when there is no marker.
    effects
        Whatever else the scenario keeps about its subjects, such as their random effects.
    """

    covariates: Columns
    visits: Visits
    effects: Any = None

    def __len__(self) -> int:
        return len(self.visits.times)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Follow-up time, ``event`` (0 censored, else the cause) and the time without censoring."""

    time: Floats
    event: Ints
    uncensored_time: Floats


@runtime_checkable
class Scenario(Protocol):
    """A data-generating mechanism for dynamic prediction of cause 1.

    A scenario whose censoring depends on the subjects also sets ``informative_censoring = True``
    and defines ``uncensored(subjects, times)``: P(C > time) given the subject, (n, times).
    """

    def subjects(self, draws: Draws, until: float) -> Subjects:
        """Draw ``draws.n`` subjects, with their visits up to ``until`` (which may be infinite)."""

    def outcomes(self, subjects: Subjects, draws: Draws) -> Outcomes:
        """Draw event and censoring times."""

    def survival(self, subjects: Subjects, times: Floats) -> Floats:
        """P(no event of any cause by each time), given all about the subject: (n, times)."""

    def risk(
        self,
        subjects: Subjects,
        information: Information,
        landmarks: Floats,
        horizon: float,
        at_risk: Bools | None = None,
    ) -> Floats:
        """P(cause 1 in (s, s + horizon] | T > s, information): (n, landmarks).

        Entries where ``at_risk`` is False are not used, and need not be computed.
        """


@dataclass(frozen=True, eq=False)
class Cohort:
    """A simulated cohort. The visits of ``subjects`` end with each subject's follow-up."""

    subjects: Subjects
    outcomes: Outcomes

    def subjects_table(self) -> pd.DataFrame:
        """``id, time, event``, the covariates and ``uncensored_time``."""
        return pd.DataFrame(
            {
                "id": np.arange(1, len(self.subjects) + 1),
                "time": self.outcomes.time,
                "event": self.outcomes.event,
                **self.subjects.covariates,
                "uncensored_time": self.outcomes.uncensored_time,
            }
        )

    def visits_table(self) -> pd.DataFrame:
        """``id, time`` and the marker."""
        visits = self.subjects.visits
        held = ~np.isnan(visits.times)
        ids = np.nonzero(held)[0] + 1
        return pd.DataFrame(
            {"id": ids, "time": visits.times[held], visits.marker: visits.values[held]}
        )

    def __repr__(self) -> str:
        events = np.count_nonzero(self.outcomes.event)
        visits = np.count_nonzero(~np.isnan(self.subjects.visits.times))
        return f"Cohort of {len(self.subjects):,} subjects: {events:,} events, {visits:,} visits"


def check_size(n: int) -> None:
    if not 1 <= n <= MAX_SUBJECTS:
        raise InputError(f"n must lie between 1 and {MAX_SUBJECTS:,}, not {n:,}.")


def simulate_cohort(
    scenario: Scenario,
    n: int,
    rng: np.random.Generator | int,
    *,
    visits_until: float = math.inf,
) -> Cohort:
    """Simulate ``n`` subjects. ``visits_until`` leaves out later visits and changes nothing else.

    The cohort depends on the seed of ``rng``, not on its state: for a second cohort, pass
    ``substream(rng, "another name")``.
    """
    check_size(n)
    draws = Draws(n, np.random.default_rng(rng))
    subjects = scenario.subjects(draws, visits_until)
    outcomes = scenario.outcomes(subjects, draws)
    return Cohort(replace(subjects, visits=subjects.visits.until(outcomes.time)), outcomes)
