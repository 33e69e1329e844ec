"""Censoring weights from a Cox model that is refitted in each landmark's risk set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.accuracy.censoring import Weigher, label_codes, product_limit_weights
from estimators.accuracy.cohort import Cohort, as_numbers
from estimators.accuracy.window import FailedFit, RiskSet, Weights
from estimators.arrays import Bools, Floats, Ints
from estimators.columns import is_numeric
from estimators.cox.solve import CoxSolution, FitError, fit_cox_arrays
from estimators.errors import InputError, listing

Covariates: TypeAlias = Mapping[str, ArrayLike] | pd.DataFrame

MAX_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class CoxCensoring:
    """Weights for censoring that depends on covariates known at the landmark.

    Each covariate has one value per subject, or is subjects x landmarks for a marker's latest
    value. Text is a factor. The model uses all follow-up after the landmark, G is
    exp(-cumulative hazard), tied censorings follow Efron's rule, and tied events leave first.
    Standard errors allow for estimating the model.
    """

    covariates: Covariates

    @property
    def description(self) -> str:
        return f"Cox weights from {describe(self.covariates)}"

    def weigher(self, cohort: Cohort) -> Weigher:
        fit = censoring_fitter(cohort, self.covariates)

        def weigh(subjects: RiskSet) -> Weights:
            if not subjects.lost.any():
                return product_limit_weights(subjects)  # all 1, with no model needed
            return CoxWeights(subjects, fit(subjects)).weights

        return weigh


def describe(covariates: Covariates) -> str:
    return listing(covariates, 10) or "no covariates"


@dataclass(frozen=True, eq=False)
class Regressors:
    """Covariates as numbers, each subjects x landmarks, in the cohort's order."""

    columns: dict[str, Floats]

    @classmethod
    def build(cls, cohort: Cohort, covariates: Covariates, model: str) -> "Regressors":
        if not hasattr(covariates, "items"):
            raise InputError(f"The {model} model's covariates must be a data frame or a mapping.")
        columns: dict[str, Floats] = {}
        for name, given in covariates.items():
            title = f"The {model} model's covariate '{name}'"
            values = cohort.arrange(given, title)
            if is_numeric(values.ravel()):
                columns[name] = _at_each_landmark(cohort, as_numbers(values, title), title)
                continue
            codes, levels = label_codes(cohort, given, title)
            if len(levels) > MAX_COLUMNS:
                raise InputError(f"{title} is text with {len(levels):,} values. Give numbers.")
            for code, level in enumerate(levels[1:], start=1):
                columns[f"{name}[{level}]"] = _at_each_landmark(
                    cohort, 1.0 * (codes == code), title
                )
        return cls(columns)

    def fit(self, subjects: RiskSet, stop: Floats, event: Bools, model: str) -> "Hazard":
        """Fit a Cox model in one risk set, leaving out covariates that are constant there."""
        rows = slice(subjects.first, None), subjects.index[0]
        varying = {name: x[rows] for name, x in self.columns.items() if np.ptp(x[rows]) > 0}
        x = np.array(list(varying.values())).reshape(-1, subjects.size).T
        if event.sum() < len(varying):
            raise FailedFit(
                f"The {model} model has {len(varying)} coefficients but only {event.sum()} "
                "subjects to learn them from. Use fewer covariates."
            )
        try:
            solution = fit_cox_arrays(x, stop, event, ties="efron", names=list(varying))
        except FitError as error:
            raise FailedFit(f"The {model} model cannot be fitted. {error}") from None
        return Hazard(solution, x - solution.centre)


def _at_each_landmark(cohort: Cohort, values: Floats, title: str) -> Floats:
    shape = (cohort.time.size, cohort.landmarks.size)
    if values.shape not in (shape, shape[:1]):
        raise InputError(f"{title} needs one value per subject, or one per subject and landmark.")
    values = np.broadcast_to(values.reshape(shape[0], -1), shape)
    for k, first in enumerate(cohort.first):
        if missing := np.count_nonzero(~np.isfinite(values[first:, k])):
            raise InputError(
                f"{title} is missing for {missing:,} subjects at risk at landmark "
                f"{cohort.landmarks[k]:g}. Fill it in: no subject is left out."
            )
    return values


@dataclass(frozen=True, eq=False)
class Hazard:
    """A fitted Cox model, with the chain rule for functions of it."""

    solution: CoxSolution
    centred: Floats

    def influence(self, by_increment: Floats, by_log_risk: Floats) -> Floats:
        """The influence of a function of the fit, from its gradients.

        They are in the baseline hazard's increments and in each subject's log relative risk.
        """
        through_coefficients = self.solution.influence @ (by_log_risk @ self.centred)
        influence: Floats = self.solution.hazard_influence(by_increment) + through_coefficients
        return influence


def time_ranks(subjects: RiskSet) -> Floats:
    """A time scale on which censorings come just after the events that they tie with."""
    ranks: Floats = 2.0 * np.cumsum(np.diff(subjects.time, prepend=-1) > 0) + subjects.censored
    return ranks


def censoring_fitter(cohort: Cohort, covariates: Covariates) -> Callable[[RiskSet], Hazard]:
    """What fits the censoring model: once per landmark, however many horizons there are."""
    regressors = Regressors.build(cohort, covariates, "censoring")
    fits: dict[int, Hazard] = {}

    def fit(subjects: RiskSet) -> Hazard:
        k = subjects.index[0]
        if k not in fits:
            fits[k] = regressors.fit(subjects, time_ranks(subjects), subjects.censored, "censoring")
        return fits[k]

    return fit


@dataclass(frozen=True, eq=False)
class CoxWeights:
    """A censoring model applied to one window."""

    subjects: RiskSet
    hazard: Hazard

    @cached_property
    def reach(self) -> Ints:
        """How many of the censoring times in the window each subject is exposed to."""
        ranks = time_ranks(self.subjects)
        stop = np.minimum(ranks, ranks[self.subjects.inside - 1])
        reach: Ints = np.searchsorted(self.hazard.solution.times, stop, side="right")
        return reach

    @cached_property
    def baseline(self) -> Floats:
        """The cumulative baseline hazard after 0, 1, 2, ... censoring times."""
        return np.concatenate([[0], np.cumsum(self.hazard.solution.hazard)])

    @cached_property
    def log_weight(self) -> Floats:
        exposure: Floats = self.hazard.solution.risk * self.baseline[self.reach]
        return exposure

    @cached_property
    def weights(self) -> Weights:
        if self.log_weight.max() > 30:
            raise FailedFit("The censoring model gives some subjects no chance of being followed.")
        values = np.where(self.subjects.lost, 0, np.exp(self.log_weight))
        smallest = np.exp(-self.hazard.solution.risk.max() * self.baseline[self.reach[-1]])
        return Weights(values, self._differentiate, float(smallest))

    def influence(self, by_baseline: Floats, by_log_risk: Floats) -> Floats:
        """As `Hazard.influence`, from the gradient in the entries of `baseline`."""
        return self.hazard.influence(np.cumsum(by_baseline[:0:-1])[::-1], by_log_risk)

    def _differentiate(self, terms: Floats) -> Floats:
        exposed = terms * self.hazard.solution.risk
        by_baseline = np.bincount(self.reach, exposed, self.baseline.size).astype(np.float64)
        return np.add(terms, self.influence(by_baseline, terms * self.log_weight))
