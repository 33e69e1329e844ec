"""The true intensity of a counting process, and exact event times from it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, refuse, suggestion
from estimators.formulas import build_design, formula_terms
from estimators.joint.baselines import Baseline, Exponential
from estimators.joint.hazard_integral import walk
from simstudy.scenarios.covariates import INTERCEPT, Columns

_CHUNK = 200_000


@dataclass(frozen=True)
class Intensity:
    """frailty x baseline(t) x exp(the sum over terms of (coefficient + trend t) x term).

    Attributes
    ----------
    coefficients, trends
        By term: ``intercept``, a covariate, or a formula term such as ``a:b`` or ``I(age**2)``.
    frailty_variance
        Of a gamma factor with mean 1, drawn once per subject.
    """

    coefficients: dict[str, float] = field(default_factory=dict)
    baseline: Baseline = field(default_factory=Exponential)
    trends: dict[str, float] = field(default_factory=dict)
    frailty_variance: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.frailty_variance <= 1000:
            raise InputError(
                f"frailty_variance must be from 0 to 1000, not {self.frailty_variance}."
            )
        for term, value in (*self.coefficients.items(), *self.trends.items()):
            if not math.isfinite(value):
                raise InputError(f"The effect of {term} must be a finite number, not {value}.")

    def check_terms(self, covariates: Collection[str]) -> None:
        """Refuse terms that use anything but these covariates."""
        refuse(
            [
                f"The hazard's term '{term}' uses '{name}', which is not a covariate. "
                + suggestion(name, covariates)
                for term in {*self.coefficients, *self.trends} - {INTERCEPT}
                for factor in formula_terms(term)[term_label(term)]
                for name in factor.variables
                if name not in covariates
            ]
        )

    def frailties(self, n: int, rng: np.random.Generator) -> Floats:
        """One frailty per subject."""
        variance = self.frailty_variance
        return rng.gamma(1 / variance, variance, n) if variance > 1e-12 else np.ones(n)

    def integrate(
        self, level: Floats, slope: Floats, stops: Floats, target: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """For each line's baseline(t) exp(level + slope t): the integral from 0 to each of its
        rising ``stops``, and the time at which the integral reaches its ``target``."""
        power, shape = self.baseline.form()
        totals, reached = np.empty(stops.shape), np.empty(level.size)
        for begin in range(0, level.size, _CHUNK):
            part = slice(begin, begin + _CHUNK)
            cubics = np.tile(shape.coefficients.reshape(-1, 4), (level[part].size, 1, 1))
            cubics[:, :, 0] += level[part, None] + np.outer(slope[part], shape.breaks)
            cubics[:, :, 1] += slope[part, None]
            goal = None if target is None else target[part]
            totals[part], reached[part] = walk(cubics, shape.breaks, power, stops[part], goal)
        return np.cumsum(totals, axis=1), reached


def term_label(term: str) -> str:
    """The name that a fit gives to this term."""
    labels = list(formula_terms(term))
    if len(labels) != 1:
        raise InputError(f"'{term}' must be one term, such as age, a:b or I(age**2).")
    return labels[0]


def linear_combination(effects: dict[str, float], columns: Columns, rows: int) -> Floats:
    """The sum of effect times term, for each row."""
    total = np.full(rows, float(effects.get(INTERCEPT, 0.0)))
    for term, effect in effects.items():
        if term != INTERCEPT and effect and rows:
            design, values = build_design(term, columns, intercept=False)
            if design.states or design.levels:
                raise InputError(f"The true term '{term}' must not depend on the sample drawn.")
            total += effect * values[:, 0]
    return total
