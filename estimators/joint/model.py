"""The joint model: the simulator's truth, the result of a fit and the source of predictions."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, suggestion
from estimators.joint.baselines import Baseline
from estimators.joint.cohort import Cohort
from estimators.joint.cubics import Cubics
from estimators.joint.parameters import Hazard as Hazard
from estimators.joint.parameters import Marker as Marker
from estimators.joint.risk_integral import HazardForms
from estimators.joint.time_basis import FormulaBasis, TimeBasis, split_term


@dataclass(frozen=True)
class JointModel:
    """Joint model of a longitudinal marker and the time to an event."""

    marker: Marker
    hazard: Hazard
    competing: tuple[Hazard, ...] = ()
    """The cause-specific hazards of causes 2, 3, ..., which share the marker."""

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
        terms = [split_term(term, self.marker.basis.names)[1] for term in self.marker.coefficients]
        terms += [term for hazard in self.hazards for term in hazard.coefficients]
        return tuple(dict.fromkeys(name for term in terms for name in _factors(term)))

    def cohort(self, covariates: Any, n: int | None = None) -> Cohort:
        """Apply the model to a table or a mapping of columns; `n` is needed if it has none."""
        if n is None:
            n = len(next((covariates[name] for name in covariates), ()))
        names = self.marker.basis.names
        expected, offsets = np.zeros((n, len(names))), np.zeros((n, self.n_causes))
        for term, value in self.marker.coefficients.items():
            function, rest = split_term(term, names)
            expected[:, function] += value * _product(covariates, rest)
        for c, hazard in enumerate(self.hazards):
            for term, value in hazard.coefficients.items():
                offsets[:, c] += value * _product(covariates, term)
        parts = tuple((h.baseline, h.alpha_value, h.alpha_slope) for h in self.hazards)
        curves, forms = _time_parts(self.marker.basis, parts)
        return Cohort(self.marker, self.hazards, curves, forms, expected, offsets)


def _factors(term: str) -> list[str]:
    return [name for name in term.split(":") if name not in ("", "intercept")]


def _product(covariates: Any, term: str) -> Floats | float:
    product: Floats | float = 1.0
    for name in _factors(term):
        if name not in covariates:
            raise InputError(
                f"The model needs a covariate '{name}'. {suggestion(name, covariates)}"
            )
        product = product * np.asarray(covariates[name], dtype=float)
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
