"""One prediction window (s, s + t]: who is at risk, who is a case, and weighted means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.inference.estimate import Estimate, sample_mean


class Unestimable(Exception):
    """Something cannot be estimated in one window. The message becomes the table's note."""


class FailedFit(Unestimable):
    """A model that the weights need cannot be fitted."""


@dataclass(frozen=True, eq=False)
class RiskSet:
    """The subjects with time > s, in the cohort's order.

    Attributes
    ----------
    index
        The positions of the landmark and of the horizon.
    first
        The position of the first subject in the cohort.
    inside
        How many have time <= s + t. They come first.
    """

    index: tuple[int, int]
    first: int
    inside: int
    time: Floats
    censored: Bools
    of_cause: Bools

    @property
    def size(self) -> int:
        return self.time.size

    @cached_property
    def case(self) -> Bools:
        """Who has the event of interest in the window."""
        return self._within(self.of_cause)

    @cached_property
    def lost(self) -> Bools:
        """Who is censored in the window, so that their outcome is unknown."""
        return self._within(self.censored)

    @cached_property
    def known(self) -> Ints:
        """The positions of the cases and controls."""
        return np.flatnonzero(~self.lost)

    def _within(self, marked: Bools) -> Bools:
        within = marked.copy()
        within[self.inside :] = False
        return within

    def subset(self, members: Ints) -> "RiskSet":
        """Some of the subjects, given by increasing position."""
        inside = int(np.searchsorted(members, self.inside))
        outcomes = self.time[members], self.censored[members], self.of_cause[members]
        return RiskSet(self.index, self.first, inside, *outcomes)

    def check_follow_up(self, who: str = "") -> None:
        """Refuse a window that outlasts everyone's follow-up: nobody can stand for survivors."""
        if not self.size:
            raise Unestimable("nobody is at risk at this landmark")
        if self.lost[-1]:
            raise Unestimable(
                f"all who remain{who} are censored at time {self.time[-1]:.10g}, "
                "so landmark + horizon must be below that"
            )


class Augmentation(Protocol):
    """A replacement for the weighted outcome that also uses those lost to censoring."""

    def mean(self, factor: Floats) -> Estimate:
        """The mean of factor x D."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Inverse probability of censoring weights.

    Attributes
    ----------
    values
        1 / G(T-) for an event of any cause in the window, 1 / G(s + t) past it, and otherwise 0.
    differentiate
        Takes terms that are each proportional to their subject's weight. Gives the derivative of
        their sum in each subject's case weight, through the censoring model too.
    smallest_survival
        The smallest chance, among those at risk, of staying uncensored through the window.
    average_one
        The weights' mean is exactly 1 in any sample, as that of product-limit weights is.
    """

    values: Floats
    differentiate: Callable[[Floats], Floats]
    smallest_survival: float
    average_one: bool = False
    augmentation: Augmentation | None = None


@dataclass(frozen=True, eq=False)
class Window:
    """A risk set with its censoring weights."""

    subjects: RiskSet
    weights: Weights

    def total(self, terms: Floats) -> Estimate:
        """The sum of terms that already hold the censoring weights."""
        return Estimate(float(terms.sum()), self.weights.differentiate(terms))

    def mean(self, values: Floats | Bools) -> Estimate:
        """The weighted sum of values over the number at risk."""
        total = self.total(self.weights.values * values)
        size = self.subjects.size
        influence = total.influence
        influence -= total.value / size
        influence *= 1 / size
        return Estimate(total.value / size, influence)

    def squared_error(self, risk: Floats) -> Estimate:
        """PE, the mean of (D - risk)^2."""
        if augmentation := self.weights.augmentation:
            return augmentation.mean(1 - 2 * risk) + sample_mean(risk**2)
        error = risk - self.subjects.case
        error *= error
        return self.mean(error)

    @cached_property
    def event_risk(self) -> Estimate:
        """F, the weighted share of cases: under Kaplan-Meier weights, the Aalen-Johansen risk."""
        if augmentation := self.weights.augmentation:
            return augmentation.mean(np.ones(self.subjects.size))
        cases = self.mean(self.subjects.case)
        return cases if self.weights.average_one else cases / self._mean_weight

    @cached_property
    def null_error(self) -> Estimate:
        """PE0, the PE of predicting F for everyone. It is F (1 - F) times the mean weight."""
        risk = self.event_risk
        error = Estimate(risk.value * (1 - risk.value), (1 - 2 * risk.value) * risk.influence)
        if self.weights.average_one or self.weights.augmentation:
            return error
        return error * self._mean_weight

    @cached_property
    def _mean_weight(self) -> Estimate:
        return self.mean(np.ones(self.subjects.size))

    @cached_property
    def one_sided(self) -> str:
        """Why cases cannot be compared with controls here, or nothing."""
        cases = np.count_nonzero(self.subjects.case)
        if not cases:
            return "no case in the window"
        return "no control in the window" if cases == self.subjects.known.size else ""

    def check_both_outcomes(self) -> None:
        if self.one_sided:
            raise Unestimable(self.one_sided)
