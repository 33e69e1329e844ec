"""Augmented weighting, which is consistent if the censoring model or the outcome model is right.

Let W(u) be a subject's censoring weight at time u, frozen at their event and 0 once they are
censored, and m(u) the outcome model's risk of becoming a case for someone event-free at u. Then

    D* = W(s + t) D + m(s) + integral of W(u) dm(u)

stands in for D. The outcome model's hazard is gathered into at most `LUMPS` jumps, each at the
middle one of a run of event times. That makes the cost linear in n. It changes nothing when the
censoring model is right, and leaves an error of order 1 / LUMPS^2 when only the outcome model is.
"""

from dataclasses import dataclass, replace
from math import exp, expm1

import numpy as np

from estimators.accuracy.censoring import Weigher, product_limit_weights
from estimators.accuracy.cohort import Cohort
from estimators.accuracy.cox_censoring import (
    Covariates,
    CoxWeights,
    Hazard,
    Regressors,
    censoring_fitter,
    describe,
    time_ranks,
)
from estimators.accuracy.window import RiskSet, Weights
from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel
from estimators.inference.estimate import Estimate, sample_mean

LUMPS = 32


@dataclass(frozen=True, eq=False)
class DoublyRobust:
    """Augmented estimates of the event risk, PE, PE0 and R². Other metrics use the Cox weights.

    `covariates` enter a Cox model for censoring, as in `CoxCensoring`. `outcome_covariates` enter
    Cox models, fitted in each window, for the event of interest and for any competing events.
    Standard errors allow for estimating all the models, and so hold when one is wrong.
    """

    covariates: Covariates
    outcome_covariates: Covariates

    @property
    def description(self) -> str:
        return (
            f"doubly robust estimates (censoring model: {describe(self.covariates)}; "
            f"outcome model: {describe(self.outcome_covariates)})"
        )

    def weigher(self, cohort: Cohort) -> Weigher:
        fit_censoring = censoring_fitter(cohort, self.covariates)
        regressors = Regressors.build(cohort, self.outcome_covariates, "outcome")

        def weigh(subjects: RiskSet) -> Weights:
            if not subjects.lost.any():
                return product_limit_weights(subjects)  # all 1, with no model needed
            censoring = CoxWeights(subjects, fit_censoring(subjects))
            if not subjects.case.any():
                return censoring.weights
            return replace(censoring.weights, augmentation=_augment(censoring, regressors))

        return weigh


@dataclass(frozen=True, eq=False)
class _Augmented:
    """One window's models.

    Attributes
    ----------
    outcomes
        The model for the event of interest, then that for competing events if there are any.
    lump_of
        For each model, the lump that each of its event times belongs to.
    middle
        The position of the subject at whose event each lump is placed.
    """

    censoring: CoxWeights
    outcomes: list[Hazard]
    lump_of: list[Ints]
    middle: Ints

    def mean(self, factor: Floats) -> Estimate:
        censoring, subjects = self.censoring, self.censoring.subjects
        jumps, risks = np.zeros((2, self.middle.size)), np.zeros((2, subjects.size))
        for cause, outcome in enumerate(self.outcomes):
            jumps[cause] = np.bincount(
                self.lump_of[cause], outcome.solution.hazard, self.middle.size
            )
            risks[cause] = outcome.solution.risk
        terms, by_baseline, by_censoring_risk, by_jump, by_outcome_risk = _augmentation(
            factor,
            subjects.lost,
            censoring.reach,
            censoring.baseline,
            np.array(censoring.hazard.solution.risk),
            self.middle,
            jumps,
            risks,
        )
        through_models = censoring.influence(by_baseline, by_censoring_risk)
        for cause, outcome in enumerate(self.outcomes):
            by_increment = by_jump[cause, self.lump_of[cause]]
            through_models += outcome.influence(by_increment, by_outcome_risk[cause])
        weighted = censoring.weights.values * subjects.case * factor
        through_models += censoring.weights.differentiate(weighted) - weighted
        direct = sample_mean(weighted + terms)
        return Estimate(direct.value, direct.influence + through_models / subjects.size)


def _augment(censoring: CoxWeights, regressors: Regressors) -> _Augmented:
    subjects = censoring.subjects
    ranks = time_ranks(subjects)
    events = np.flatnonzero(~subjects.censored[: subjects.inside])
    competing = np.zeros(subjects.size, dtype=bool)
    competing[events] = ~subjects.case[events]
    outcomes = [regressors.fit(subjects, ranks, subjects.case, "outcome")]
    if competing.any():
        outcomes.append(regressors.fit(subjects, ranks, competing, "competing outcome"))

    earlier = np.searchsorted(ranks[events], ranks[events])  # tied events share a lump
    _, starts, sizes = np.unique(
        earlier * LUMPS // events.size, return_index=True, return_counts=True
    )
    edges = ranks[events[starts]]
    lump_of = [np.searchsorted(edges, fit.solution.times, side="right") - 1 for fit in outcomes]
    return _Augmented(censoring, outcomes, lump_of, events[starts + sizes // 2])


@kernel
def _augmentation(
    factor: Floats,
    lost: Bools,
    reach: Ints,
    baseline: Floats,
    censoring_risk: Floats,
    middle: Ints,
    jumps: Floats,
    risks: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Each subject's factor x (m(s) + sum of W dm), then the gradients of their total.

    The gradients are in `baseline`, the log censoring risks, `jumps` and the log outcome risks.
    """
    size, lumps = factor.size, middle.size
    terms, by_censoring_risk, by_baseline = np.zeros(size), np.zeros(size), np.zeros(baseline.size)
    by_jump, by_outcome_risk = np.zeros((2, lumps)), np.zeros((2, size))
    remaining = np.zeros(lumps + 1)  # m, before each lump and after the last
    leaving = np.zeros(lumps)  # the chance of any event at a lump
    for i in range(size):
        for g in range(lumps - 1, -1, -1):
            own = risks[0, i] * jumps[0, g]
            total = own + risks[1, i] * jumps[1, g] + 1e-100
            leaving[g] = -expm1(-total)
            remaining[g] = leaving[g] * own / total + (1 - leaving[g]) * remaining[g + 1]

        terms[i] = factor[i] * remaining[0]
        previous, by_remaining = 1.0, 0.0
        for g in range(lumps):
            step = min(reach[i], reach[middle[g]])
            log_weight = censoring_risk[i] * baseline[step]
            weight = 0.0 if lost[i] and i < middle[g] else exp(log_weight)
            term = factor[i] * weight * (remaining[g + 1] - remaining[g])
            terms[i] += term
            by_baseline[step] += term * censoring_risk[i]
            by_censoring_risk[i] += term * log_weight

            by_remaining += factor[i] * (previous - weight)
            own = risks[0, i] * jumps[0, g]
            total = own + risks[1, i] * jumps[1, g] + 1e-100
            share = own / total
            by_total = (1 - leaving[g]) * (share - remaining[g + 1]) - leaving[g] * share / total
            for cause in range(2):
                by_hazard = by_remaining * (by_total + (cause == 0) * leaving[g] / total)
                by_jump[cause, g] += by_hazard * risks[cause, i]
                by_outcome_risk[cause, i] += by_hazard * risks[cause, i] * jumps[cause, g]
            by_remaining *= 1 - leaving[g]
            previous = weight
    return terms, by_baseline, by_censoring_risk, by_jump, by_outcome_risk
