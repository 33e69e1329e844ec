"""What a dynamic predictor is trained on, what it returns, and how it is asked for risks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.accuracy.cohort import outcome_problems
from estimators.arrays import Floats, Ints
from estimators.columns import numeric_column
from estimators.errors import InputError, refuse
from estimators.joint.coding import split_marker
from estimators.joint.cohort import windows
from estimators.joint.history import SAME_TIME
from estimators.joint.tables import FollowUp, match_ids, read_follow_up

OUTCOMES = ("time", "event", "uncensored_time")
"""Columns of the subjects table that are not known when a prediction is made."""


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """A cohort to learn from, and the predictions that will be asked for.

    Attributes
    ----------
    subjects, visits
        ``id, time, event`` and covariates; ``id, time`` and markers.
    marker, hazard
        Formulas such as ``log(bili) ~ age + time`` and ``age + drug``.
    landmarks, horizon
        The times of prediction, and the longest window after them.
    cause
        The event of interest. Needed when there are competing events.
    """

    subjects: pd.DataFrame
    visits: pd.DataFrame
    _: KW_ONLY
    marker: str
    hazard: str
    landmarks: Sequence[float]
    horizon: float
    cause: int | None = None

    def __post_init__(self) -> None:
        starts, _ = windows(self.landmarks, self.horizon)
        object.__setattr__(self, "landmarks", tuple(np.unique(starts).tolist()))
        check_cohort(self.subjects, self.visits, self.response, self.cause)

    @property
    def time(self) -> Floats:
        return numeric_column(self.subjects, "time")

    @property
    def event(self) -> Ints:
        return numeric_column(self.subjects, "event").astype(np.int64)

    @property
    def response(self) -> str:
        """The marker: the left side of its formula."""
        return split_marker(self.marker)[0]

    def with_formulas(self, marker: str | None, hazard: str | None) -> "Training":
        """The same cohort under other formulas, where they are given."""
        return replace(self, marker=marker or self.marker, hazard=hazard or self.hazard)

    def __repr__(self) -> str:
        return (
            f"Training cohort of {len(self.subjects):,} subjects: "
            f"{np.count_nonzero(self.event):,} events, {len(self.visits):,} visits"
        )


def check_cohort(
    subjects: pd.DataFrame, visits: pd.DataFrame, response: str, cause: int | None
) -> FollowUp:
    """Refuse impossible outcomes and visits, and return the follow-up."""
    time, codes = numeric_column(subjects, "time"), numeric_column(subjects, "event")
    refuse(outcome_problems(time, codes, cause, range(1, time.size + 1)))
    return read_follow_up(subjects, visits, response, competing=True)


@dataclass(frozen=True, kw_only=True)
class Formulas:
    """A predictor's own formulas, in place of those of the training cohort."""

    marker: str | None = None
    hazard: str | None = None


@runtime_checkable
class RiskModel(Protocol):
    """A trained predictor. It may also have ``coefficients``, ``notes`` and ``save(path)``."""

    def predict_risk(
        self, subjects: pd.DataFrame, visits: pd.DataFrame, *, landmarks: ArrayLike, horizon: float
    ) -> Floats:
        """P(the event in (s, s + horizon], given none by s): subjects x landmarks."""


@runtime_checkable
class Learner(Protocol):
    """A way to train a dynamic predictor."""

    def fit(self, training: Training, rng: np.random.Generator) -> RiskModel:
        """Learn from a cohort. Any random numbers come from ``rng``."""


def predict_at_risk(
    model: RiskModel,
    subjects: pd.DataFrame,
    visits: pd.DataFrame,
    *,
    landmarks: ArrayLike,
    horizon: float,
) -> Floats:
    """Subjects x landmarks of risks, NaN where time <= s, from a model that cannot look ahead.

    The model is asked once for each landmark. It is shown only the subjects then at risk, without
    their outcomes, and their visits up to then.
    """
    starts, _ = windows(landmarks, horizon)
    time, visit_time = numeric_column(subjects, "time"), numeric_column(visits, "time")
    owner = match_ids(subjects, visits)
    known = subjects.drop(columns=list(OUTCOMES), errors="ignore")
    risks = np.full((len(subjects), starts.size), np.nan)
    for k, landmark in enumerate(starts.tolist()):
        at_risk = time > landmark
        if not at_risk.any():
            continue
        seen = (owner >= 0) & at_risk[owner] & (visit_time <= landmark * (1 + SAME_TIME))
        given = model.predict_risk(
            known[at_risk], visits[seen], landmarks=[landmark], horizon=horizon
        )
        risks[at_risk, k] = _checked(np.asarray(given, dtype=float), int(at_risk.sum()), landmark)
    return risks


def _checked(risks: Floats, n: int, landmark: float) -> Floats:
    if risks.shape not in ((n, 1), (n,)):
        raise InputError(
            f"At landmark {landmark:g} it returned shape {risks.shape}. It must return one row "
            f"per subject and one column per landmark: {(n, 1)}."
        )
    wrong = ~((risks >= 0) & (risks <= 1))
    if wrong.any():
        raise InputError(
            f"At landmark {landmark:g} it returned {risks[wrong][0]}. Every subject needs a risk "
            "between 0 and 1, those without a visit too."
        )
    return risks.ravel()
