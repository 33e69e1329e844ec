"""Censoring weights that need no regression: Kaplan-Meier, within strata or not, and given ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.accuracy.cohort import Cohort, as_numbers
from estimators.accuracy.window import RiskSet, Weights
from estimators.arrays import Bools, Floats, Ints
from estimators.compiled import kernel
from estimators.errors import InputError, listing

Weigher = Callable[[RiskSet], Weights]


class Censoring(Protocol):
    """A way to weight the subjects whose outcome is known."""

    @property
    def description(self) -> str:
        """A few words for a report."""

    def weigher(self, cohort: Cohort) -> Weigher:
        """Check the input against a cohort, and return what weights each of its risk sets."""


@dataclass(frozen=True, eq=False)
class KaplanMeierCensoring:
    """Product-limit weights, for censoring that is independent of outcomes and risks.

    With `strata`, one label per subject, it need be independent only within each stratum.
    At a tied time, events leave before censorings.
    """

    strata: ArrayLike | None = None

    @property
    def description(self) -> str:
        return "Kaplan-Meier weights" + ("" if self.strata is None else " within strata")

    def weigher(self, cohort: Cohort) -> Weigher:
        if self.strata is None:
            return product_limit_weights
        return partial(_stratified_weights, *label_codes(cohort, self.strata, "strata"))


@dataclass(frozen=True, eq=False)
class GivenWeights:
    """Weights from the user's own censoring model, shaped like the risks and treated as known.

    Give 1 / G(T- | s) for an event in the window and 1 / G(s + t | s) for a subject followed past
    it. The values of those censored in the window, or not at risk, are ignored.
    """

    weights: ArrayLike

    @property
    def description(self) -> str:
        return "weights given by the user, treated as known"

    def weigher(self, cohort: Cohort) -> Weigher:
        weights = cohort.arrange(as_numbers(self.weights, "weights"), "weights")
        shape = (cohort.landmarks.size, cohort.horizons.size)
        if (*weights.shape[1:], 1, 1)[:2] != shape or weights.ndim > 3:
            raise InputError(f"weights has shape {weights.shape}; it needs that of the risks.")
        weights = weights.reshape(-1, *shape)

        def weigh(subjects: RiskSet) -> Weights:
            values = np.where(subjects.lost, 0, weights[subjects.first :, *subjects.index])
            wrong = ~subjects.lost & ~(np.isfinite(values) & (values >= 1 - 1e-6))
            if wrong.any():
                raise InputError(
                    f"At landmark {cohort.landmarks[subjects.index[0]]:g}, {wrong.sum():,} "
                    f"subjects with a known outcome have weights such as {listing(values[wrong])}. "
                    "A weight is 1 over the chance of staying uncensored, so it is at least 1."
                )
            if not 0.5 < values.mean() < 2:
                raise InputError(
                    f"At landmark {cohort.landmarks[subjects.index[0]]:g} the weights average "
                    f"{values.mean():.3g} over those at risk. Censoring weights average about 1, "
                    "if they are conditional on being uncensored at the landmark."
                )
            return Weights(values, np.copy, 1 / values.max())

        return weigh


def label_codes(cohort: Cohort, labels: ArrayLike, name: str) -> tuple[Ints, list[object]]:
    """Number one label per subject, in the cohort's order, and list the labels."""
    arranged = cohort.arrange(labels, name)
    if arranged.ndim != 1:
        raise InputError(f"{name} must hold one label per subject.")
    codes, levels = pd.factorize(arranged, sort=True)
    if (codes < 0).any():
        raise InputError(f"{name} is missing for {(codes < 0).sum():,} subjects. Label them all.")
    return codes, list(levels)


def product_limit_weights(subjects: RiskSet) -> Weights:
    """Kaplan-Meier weights with the exact derivative of the product-limit estimate."""
    values = np.empty(subjects.size)
    survival = _fill_weights(subjects.lost, values)

    def differentiate(terms: Floats) -> Floats:
        influence = np.empty(terms.size)
        _fill_derivative(subjects.lost, subjects.inside, terms, terms.sum(), influence)
        return influence

    return Weights(values, differentiate, survival, average_one=True)


def _stratified_weights(codes: Ints, labels: list[object], subjects: RiskSet) -> Weights:
    values = np.empty(subjects.size)
    strata = []
    at_risk = codes[subjects.first :]
    order = np.argsort(at_risk, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(at_risk[order])) + 1):
        stratum = subjects.subset(members)
        stratum.check_follow_up(f" in stratum {labels[at_risk[members[0]]]}")
        weights = product_limit_weights(stratum)
        values[members] = weights.values
        strata.append((members, weights))

    def differentiate(terms: Floats) -> Floats:
        influence = np.empty(terms.size)
        for members, weights in strata:
            influence[members] = weights.differentiate(terms[members])
        return influence

    smallest = min(weights.smallest_survival for _, weights in strata)
    return Weights(values, differentiate, smallest, average_one=True)


# Tied censorings may leave one by one: their factors 1 - 1/Y multiply to 1 - c/Y, and the same
# holds under any case weights. So the two loops below are exact on tied data.


@kernel
def _fill_weights(lost: Bools, values: Floats) -> float:
    weight = 1.0
    for i in range(lost.size):
        later = lost.size - i - 1
        weight *= 1 + lost[i] / max(later, 1)
        values[i] = weight * (1 - lost[i])
    return 1 / weight


@kernel
def _fill_derivative(lost: Bools, inside: int, terms: Floats, rest: float, out: Floats) -> None:
    """A censored subject stands to gain the mean of the later terms, and all at risk pay for it."""
    paid = 0.0
    for i in range(inside):
        later = max(lost.size - i - 1, 1)
        rest -= terms[i]
        share = rest * (lost[i] / (later * (later + 1.0)))
        paid += share
        out[i] = terms[i] + share * (later + 1.0) - paid
    survivors, theirs = terms[inside:], out[inside:]
    for i in range(survivors.size):
        theirs[i] = survivors[i] - paid
