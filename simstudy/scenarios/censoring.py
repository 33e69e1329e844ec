"""Censoring by the closing date of a study with staggered entry, and by dropout."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, refuse
from simstudy.scenarios.cohort import Subjects
from simstudy.scenarios.covariates import linear_predictor
from simstudy.scenarios.draws import Draws


@dataclass(frozen=True)
class Censoring:
    """Censoring at a closing date after staggered entry, by dropout, by both or by neither.

    Attributes
    ----------
    closing, min_follow_up
        Entry is uniform, so the time to the closing date is uniform between ``min_follow_up``
        and ``closing``. None means no closing date.
    rate
        The hazard of dropout when every term of ``effects`` is zero.
    effects
        Log hazard ratios of dropout. The marker's name stands for its latest measured value.
    marker_until
        Visits after this time no longer move the hazard of dropout. 0 means the first visit only.
    proportion
        The share of subjects to be censored. It sets the dropout rate; or, when there is a
        closing date and ``rate`` is 0, it stretches ``closing`` and ``min_follow_up``.
    """

    closing: float | None = None
    min_follow_up: float = 0.0
    rate: float = 0.0
    effects: dict[str, float] = field(default_factory=dict)
    marker_until: float | None = None
    proportion: float | None = None

    def __post_init__(self) -> None:
        problems = []
        if self.closing is None:
            if self.min_follow_up:
                problems.append("censoring.min_follow_up needs a closing date: give closing.")
        elif not (0 < self.closing < math.inf and 0 <= self.min_follow_up <= self.closing):
            problems.append(
                "censoring.closing must be positive and at least min_follow_up, which cannot be "
                f"negative; they are {self.closing} and {self.min_follow_up}."
            )
        if not 0 <= self.rate < math.inf:
            problems.append(f"censoring.rate must be 0 or more, not {self.rate}.")
        if self.proportion is not None and not 0 < self.proportion < 1:
            problems.append(
                f"censoring.proportion must lie strictly between 0 and 1, not {self.proportion}."
            )
        if self.marker_until is not None and not self.marker_until >= 0:
            problems.append(f"censoring.marker_until must be 0 or more, not {self.marker_until}.")
        if self.effects and not self.rate and not self._tunes_dropout:
            problems.append("censoring.effects act on dropout: give a positive censoring.rate.")
        refuse(problems)

    @property
    def _tunes_dropout(self) -> bool:
        return self.proportion is not None and (self.rate > 0 or self.closing is None)

    @property
    def tunes_closing(self) -> bool:
        return self.proportion is not None and not self._tunes_dropout

    @property
    def informative(self) -> bool:
        """Whether censoring depends on the subject."""
        return any(self.effects.values())

    def uses(self, name: str) -> bool:
        return any(name in term.split(":") for term in self.effects)

    def times(self, subjects: Subjects, draws: Draws) -> Floats:
        """Draw the censoring times, which are infinite for those never censored."""
        times = self._closing_times(draws)
        if self.rate:
            exposure = draws.exponential("dropout") / self.rate
            times = np.minimum(times, self._dropout(subjects).time_to_reach(exposure))
        return times

    def uncensored(self, subjects: Subjects, times: Floats) -> Floats:
        """P(C > time) given a subject's covariates and visits, for times (K,) or (n, K)."""
        chance = np.ones((len(subjects), times.shape[-1]))
        if self.closing == self.min_follow_up:
            chance *= times < self.min_follow_up
        elif self.closing is not None:
            chance *= np.clip((self.closing - times) / (self.closing - self.min_follow_up), 0, 1)
        if self.rate:
            dropout = self._dropout(subjects)
            chance *= np.exp(-self.rate * np.column_stack([dropout.exposure(t) for t in times.T]))
        return chance

    def tuned(self, subjects: Subjects, event_times: Floats, draws: Draws) -> "Censoring":
        """The censoring that meets ``proportion`` among these subjects.

        Each subject is censored once the rate passes, or the closing date falls below, a
        threshold of their own, so the answer is a quantile of the thresholds. An infinite event
        time stands for an event that follow-up never reaches.
        """
        if self.proportion is None:
            return self
        closing_times = self._closing_times(draws)
        censored_anyway = np.isinf(event_times)
        if self._tunes_dropout:
            censored_anyway |= closing_times < event_times
        if censored_anyway.mean() >= self.proportion:
            raise InputError(
                f"censoring.proportion={self.proportion} is out of reach: "
                f"{censored_anyway.mean():.1%} of subjects have no event by the end of follow-up. "
                "Ask for more than that, or raise the hazard or the length of follow-up."
            )
        if self._tunes_dropout:
            exposure = self._dropout(subjects).exposure(np.where(censored_anyway, 1, event_times))
            rates = np.where(censored_anyway, 0, draws.exponential("dropout") / exposure)
            return replace(self, rate=float(np.quantile(rates, self.proportion)), proportion=None)
        assert self.closing is not None
        stretch = 1 / float(np.quantile(closing_times / event_times, self.proportion))
        return Censoring(self.closing * stretch, self.min_follow_up * stretch)

    def _closing_times(self, draws: Draws) -> Floats:
        if self.closing is None:
            return np.full(draws.n, np.inf)
        return self.min_follow_up + (self.closing - self.min_follow_up) * draws.uniform("entry")

    def _dropout(self, subjects: Subjects) -> "_Steps":
        n, visits = len(subjects), subjects.visits
        if not self.uses(visits.marker):
            ratio = np.exp(linear_predictor(self.effects, subjects.covariates, n))
            return _Steps(np.zeros((n, 1)), ratio[:, None])
        if self.marker_until is not None:
            visits = visits.until(self.marker_until)
        if not (visits.times[:, 0] == 0).all():
            raise InputError("Dropout that follows the marker needs a visit at time 0 for all.")
        ratios = np.empty(visits.times.shape)
        latest = visits.values[:, 0]
        for visit, values in enumerate(visits.values.T):
            latest = np.where(np.isnan(values), latest, values)
            columns = {**subjects.covariates, visits.marker: latest}
            ratios[:, visit] = np.exp(linear_predictor(self.effects, columns, n))
        # A missed visit repeats the one before it, which adds a step of no length.
        return _Steps(np.fmax.accumulate(visits.times, axis=1), ratios)


@dataclass(frozen=True, eq=False)
class _Steps:
    """Hazard ratios that hold from each start to the next, one row per subject."""

    starts: Floats
    ratios: Floats

    def exposure(self, time: float | Floats) -> Floats:
        """The integral of the ratio from 0 to a time."""
        lengths = np.diff(self.starts, axis=1, append=np.inf)
        spent = np.clip(np.reshape(time, (-1, 1)) - self.starts, 0, lengths)
        return np.asarray((spent * self.ratios).sum(axis=1))

    def time_to_reach(self, exposure: Floats) -> Floats:
        reached = np.zeros(self.starts.shape)
        reached[:, 1:] = np.cumsum(np.diff(self.starts, axis=1) * self.ratios[:, :-1], axis=1)
        step = np.arange(len(exposure)), (reached <= exposure[:, None]).sum(axis=1) - 1
        return np.asarray(self.starts[step] + (exposure - reached[step]) / self.ratios[step])
