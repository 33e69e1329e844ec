"""The joint model: the simulator's truth, the result of a fit and the source of predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.arrays import Floats
from estimators.columns import Table, column, numeric_column, row_count
from estimators.cox.tables import normal_quantile
from estimators.errors import InputError, refuse
from estimators.joint import storage
from estimators.joint.baselines import Baseline
from estimators.joint.coding import Coding
from estimators.joint.cohort import Cohort, windows
from estimators.joint.cubics import Cubics
from estimators.joint.layout import Layout, Uncertainty
from estimators.joint.parameters import Hazard as Hazard
from estimators.joint.parameters import Marker as Marker
from estimators.joint.risk_integral import HazardForms
from estimators.joint.tables import absent_columns, read_history
from estimators.joint.time_basis import FormulaBasis, TimeBasis, split_term
from estimators.stored import read_model_file, write_model_file

# Risks are differentiated over this many standard errors of the parameters.
DERIVATIVE_STEP = 0.05

Lookup = Callable[[str], Floats]


@dataclass(frozen=True)
class JointModel:
    """Joint model of a longitudinal marker and the time to an event.

    Attributes
    ----------
    competing
        The cause-specific hazards of causes 2, 3, ..., which share the marker.
    coding
        A fitted model's formulas. Without them a term is a product of numeric columns.
    uncertainty
        The covariance of a fitted model's parameters.
    """

    marker: Marker
    hazard: Hazard
    competing: tuple[Hazard, ...] = ()
    coding: Coding | None = field(default=None, repr=False)
    uncertainty: Uncertainty | None = field(default=None, repr=False)

    @property
    def hazards(self) -> tuple[Hazard, ...]:
        """Every cause's hazard."""
        return (self.hazard, *self.competing)

    @property
    def n_causes(self) -> int:
        """The number of causes."""
        return len(self.hazards)

    @property
    def covariates(self) -> tuple[str, ...]:
        """The columns that the model needs from each subject."""
        if self.coding:
            return self.coding.covariates
        terms = [split_term(term, self.marker.basis.names)[1] for term in self.marker.coefficients]
        terms += [term for hazard in self.hazards for term in hazard.coefficients]
        return tuple(dict.fromkeys(name for term in terms for name in _factors(term)))

    def cohort(self, covariates: Table, n: int | None = None) -> Cohort:
        """Apply the model to a table or a mapping of columns; `n` is needed if it has none."""
        n = row_count(covariates) if n is None else n
        refuse(absent_columns(covariates, "subjects", list(self.covariates)))
        names = self.marker.basis.names
        in_marker, in_hazard = self.term_columns(covariates, n)
        expected, offsets = np.zeros((n, len(names))), np.zeros((n, self.n_causes))
        for term, value in self.marker.coefficients.items():
            expected[:, split_term(term, names)[0]] += value * in_marker(term)
        for c, hazard in enumerate(self.hazards):
            for term, value in hazard.coefficients.items():
                offsets[:, c] += value * in_hazard(term)
        parts = tuple((h.baseline, h.alpha_value, h.alpha_slope) for h in self.hazards)
        curves, forms = _time_parts(self.marker.basis, parts)
        return Cohort(self.marker, self.hazards, curves, forms, expected, offsets)

    def predict_risk(
        self,
        subjects: Table,
        visits: Table,
        landmarks: ArrayLike,
        horizon: ArrayLike,
        *,
        cause: int = 1,
    ) -> Floats:
        """P(s < T <= s + horizon given T > s, the covariates and the visits up to s).

        The result has a row for each row of `subjects` and a column for each landmark s. Outcomes
        are not read: every subject gets the risk that would apply if still event-free at s.
        """
        history = read_history(subjects, visits, self.marker.name)
        return self.cohort(subjects).risk(history, landmarks, horizon, cause)

    def predict_intervals(
        self,
        subjects: Table,
        visits: Table,
        landmarks: ArrayLike,
        horizon: ArrayLike,
        *,
        cause: int = 1,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The risks, with confidence limits that carry the uncertainty of the parameters.

        The limits are the delta method's, on the scale of log(-log(1 - risk)). The columns are
        ``id, landmark, horizon, risk, lower, upper``.
        """
        if self.uncertainty is None:
            raise InputError("Intervals need a fit that converged: this model has no covariance.")
        quantile = normal_quantile(level)
        history = read_history(subjects, visits, self.marker.name)
        risk = self.cohort(subjects).risk(history, landmarks, horizon, cause)
        layout = Layout.of(self.marker, self.hazards, self.uncertainty.association)
        estimates = layout.vector(self.marker, self.hazards)

        def scaled_risk(vector: Floats) -> Floats:
            marker, hazards = layout.parts(vector)
            cohort = JointModel(marker, hazards[0], hazards[1:], self.coding).cohort(subjects)
            moved = cohort.risk(history, landmarks, horizon, cause, tabulate=risk.size > 5_000)
            return np.log(-np.log1p(-np.clip(moved, 1e-12, 1 - 1e-12)))

        steps = DERIVATIVE_STEP * self.uncertainty.root().T
        changes = (scaled_risk(estimates + step) - scaled_risk(estimates - step) for step in steps)
        se = np.sqrt(sum(change**2 for change in changes)) / (2 * DERIVATIVE_STEP)
        spread = np.exp(quantile * se)
        start = windows(landmarks, horizon)[0]
        return pd.DataFrame(
            {
                "id": column(subjects, "id").repeat(start.size),
                "landmark": np.tile(start, len(risk)),
                "horizon": np.broadcast_to(np.asarray(horizon, dtype=float), risk.shape).ravel(),
                "risk": risk.ravel(),
                "lower": np.minimum(1 - (1 - risk) ** (1 / spread), risk).ravel(),
                "upper": np.maximum(1 - (1 - risk) ** spread, risk).ravel(),
            }
        )

    def predict_marker(
        self, subjects: Table, visits: Table, landmarks: ArrayLike, *, derivative: bool = False
    ) -> Floats:
        """The error-free marker at each landmark, or its slope, given the visits up to then.

        These are the mixed model's best linear unbiased predictions, as subjects x landmarks.
        """
        cohort, times = self.cohort(subjects), windows(landmarks, 1.0)[0]
        effects = cohort.expected_effects(read_history(subjects, visits, self.marker.name), times)
        at = partial(cohort.trajectory, derivative=derivative)
        return np.hstack([at(effects[:, k], [time]) for k, time in enumerate(times)])

    def to_dict(self) -> dict[str, Any]:
        """The model as values that JSON can hold."""
        return storage.describe(self.marker, self.hazards, self.coding, self.uncertainty)

    @classmethod
    def from_dict(cls, stored: Any) -> "JointModel":
        """The model that `to_dict` described. Nothing in it is executed."""
        marker, hazards, coding, uncertainty = storage.restore(stored)
        return cls(marker, hazards[0], hazards[1:], coding, uncertainty)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON."""
        write_model_file(self.to_dict(), Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "JointModel":
        """Read a saved model from its file, or from the folder that holds ``model.json``."""
        file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
        return cls.from_dict(read_model_file(file, storage.KIND, storage.FORMAT_VERSION))

    def term_columns(self, table: Table, n: int) -> tuple[Lookup, Lookup]:
        """For the marker and the hazard, a function from a term to its covariate part."""
        basis = self.marker.basis
        if self.coding is None:
            product = partial(_product, table, n)
            return lambda term: product(split_term(term, basis.names)[1]), product
        in_hazard = {"intercept": np.ones(n), **self.coding.hazard_columns(table)}
        return self.coding.marker_columns(table, n, basis).__getitem__, in_hazard.__getitem__


def _factors(term: str) -> list[str]:
    return [name for name in term.split(":") if name not in ("", "intercept")]


def _product(table: Table, n: int, term: str) -> Floats:
    product = np.ones(n)
    for name in _factors(term):
        product *= numeric_column(table, name)
    return product


@lru_cache(maxsize=32)
def _time_parts(
    basis: TimeBasis | FormulaBasis, hazards: tuple[tuple[Baseline, float, float], ...]
) -> tuple[Cubics, HazardForms]:
    """What does not depend on the subject, kept because studies apply one model many times."""
    curves = basis.curves()
    powers, baselines = zip(*(baseline.form() for baseline, _, _ in hazards), strict=True)
    breaks = reduce(np.union1d, (baseline.breaks for baseline in baselines), curves.breaks)
    value = curves.split_at(breaks)
    slope = value.derivative()
    return curves, HazardForms(
        breaks,
        np.array(powers),
        np.concatenate([baseline.split_at(breaks).coefficients for baseline in baselines]),
        np.stack([a * value.coefficients + b * slope.coefficients for _, a, b in hazards]),
    )
