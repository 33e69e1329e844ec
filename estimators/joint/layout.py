"""A model's parameters as one unconstrained vector, and as the table that a fit reports."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.errors import InputError
from estimators.joint.baselines import (
    BASELINES,
    Baseline,
    Exponential,
    Gompertz,
    Piecewise,
    Spline,
    Weibull,
    interpolating_splines,
)
from estimators.joint.cubics import Cubics, powers, steps
from estimators.joint.parameters import Hazard, Marker
from estimators.joint.time_basis import FormulaBasis, TimeBasis, split_term

_OWN_BLOCKS = ("baseline", "gamma", "alpha")


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The covariance of a fit's parameters, in the order of its `Layout`."""

    association: tuple[str, ...]
    covariance: Floats

    def root(self) -> Floats:
        """A matrix R with R R' = the covariance."""
        se = np.sqrt(np.diag(self.covariance))
        values, vectors = np.linalg.eigh(self.covariance / np.outer(se, se))
        return np.asarray(se[:, None] * vectors * np.sqrt(np.maximum(values, 0)))


@dataclass(frozen=True)
class Layout:
    """The form of a model, which says what each entry of its parameter vector means.

    In order: ``beta``, the marker's terms; ``root``, the upper triangle of U, where D = U U';
    ``log_sigma``; ``baseline``, the coefficients of log h0; ``gamma``, the hazard's terms; and
    ``alpha``. The last three are repeated for each further cause. For a Weibull baseline, log h0
    is a constant plus a coefficient times log t.
    """

    marker_name: str
    marker_terms: tuple[str, ...]
    basis: TimeBasis | FormulaBasis
    n_random: int
    baseline: str = "exponential"
    knots: tuple[float, ...] = ()
    hazard_terms: tuple[str, ...] = ()
    association: tuple[str, ...] = ()
    n_causes: int = 1

    @classmethod
    def of(
        cls, marker: Marker, hazards: Sequence[Hazard], association: tuple[str, ...]
    ) -> "Layout":
        """The layout of an existing model, whose causes must be alike in form."""
        forms = {
            (
                type(h.baseline),
                getattr(h.baseline, "knots", ()),
                frozenset(h.coefficients) | {"intercept"},
            )
            for h in hazards
        }
        if len(forms) > 1:
            raise InputError("To be fitted, all causes need the same terms and kind of baseline.")
        hazard = hazards[0]
        return cls(
            marker.name,
            tuple(marker.coefficients),
            marker.basis,
            marker.n_random,
            next(name for name, kind in BASELINES.items() if isinstance(hazard.baseline, kind)),
            getattr(hazard.baseline, "knots", ()),
            tuple(term for term in hazard.coefficients if term != "intercept"),
            association,
            len(hazards),
        )

    @cached_property
    def triangle(self) -> tuple[Ints, Ints]:
        """The rows and columns of U's entries."""
        rows, columns = np.triu_indices(self.n_random)
        return rows, columns

    @cached_property
    def functions(self) -> Ints:
        """The function of time in each of the marker's terms."""
        found = [split_term(term, self.basis.names)[0] for term in self.marker_terms]
        return np.array(found, dtype=np.int64)

    @cached_property
    def baseline_curves(self) -> Cubics:
        """The functions of which log h0 is a combination, but for Weibull's log t."""
        if self.baseline == "piecewise":
            return steps(self.knots)
        if self.baseline == "spline":
            return interpolating_splines(self.knots)
        return powers(1 if self.baseline == "gompertz" else 0)

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Where each block lies in the vector, or in the entries of one of the `causes`."""
        sizes = {
            "beta": len(self.marker_terms),
            "root": self.triangle[0].size,
            "log_sigma": 1,
            "baseline": len(self.baseline_curves.coefficients) + (self.baseline == "weibull"),
            "gamma": len(self.hazard_terms),
            "alpha": len(self.association),
        }
        ends = np.cumsum(list(sizes.values())).tolist()
        return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}

    @property
    def size(self) -> int:
        """The number of parameters."""
        return int(self.causes[-1][-1]) + 1

    @cached_property
    def causes(self) -> list[Ints]:
        """For each cause, the entries of the marker's parameters and then of its own."""
        first, last = self.blocks["baseline"].start, self.blocks["alpha"].stop
        own = np.arange(first, last)
        return [np.r_[:first, own + cause * own.size] for cause in range(self.n_causes)]

    @property
    def constant(self) -> Floats:
        """The baseline coefficients that give log h0 = 1."""
        span = self.blocks["baseline"]
        size = span.stop - span.start
        return np.ones(size) if self.baseline in ("piecewise", "spline") else np.eye(size)[0]

    def root(self, vector: Any) -> Any:
        """The matrix U."""
        root = np.zeros((self.n_random, self.n_random), dtype=vector.dtype)
        root[self.triangle] = vector[self.blocks["root"]]
        return root

    def vector(self, marker: Marker, hazards: Sequence[Hazard]) -> Floats:
        """The vector of a model."""
        beta = [marker.coefficients[term] for term in self.marker_terms]
        shared = [*beta, *marker.root[self.triangle], math.log(marker.sigma)]
        return np.concatenate([shared, *map(self._hazard_vector, hazards)])

    def _hazard_vector(self, hazard: Hazard) -> Floats:
        phi = hazard.coefficients.get("intercept", 0.0) * self.constant
        match hazard.baseline:
            case Weibull(shape):
                phi += [math.log(shape), shape - 1]
            case Gompertz(rate):
                phi[1] = rate
            case Piecewise(levels=levels):
                phi += np.log(np.maximum(levels, np.finfo(float).tiny))
            case Spline(coefficients=coefficients):
                phi += coefficients
        gamma = [hazard.coefficients[term] for term in self.hazard_terms]
        alpha = [getattr(hazard, f"alpha_{kind}") for kind in self.association]
        return np.concatenate([phi, gamma, alpha])

    def parts(self, vector: Floats) -> tuple[Marker, tuple[Hazard, ...]]:
        """The model of a vector."""
        beta, log_sigma = (vector[self.blocks[name]].tolist() for name in ("beta", "log_sigma"))
        root = self.root(vector)
        sd = np.linalg.norm(root, axis=1)
        unit = root / np.where(sd > 0, sd, 1)[:, None]
        correlations = tuple((unit @ unit.T)[np.triu_indices(self.n_random, 1)].tolist())
        marker = Marker(
            name=self.marker_name,
            coefficients=dict(zip(self.marker_terms, beta, strict=True)),
            random_sd=tuple(sd),
            sigma=math.exp(log_sigma[0]),
            random_correlation=correlations or 0.0,
            basis=self.basis,
        )
        return marker, tuple(self._hazard(vector[entries]) for entries in self.causes)

    def _hazard(self, vector: Floats) -> Hazard:
        phi, gamma, alpha = (vector[self.blocks[name]].tolist() for name in _OWN_BLOCKS)
        baseline, intercept = self._baseline(phi)
        coefficients = {"intercept": intercept, **dict(zip(self.hazard_terms, gamma, strict=True))}
        alphas = {f"alpha_{kind}": a for kind, a in zip(self.association, alpha, strict=True)}
        return Hazard(baseline, coefficients, **alphas)

    def _baseline(self, phi: list[float]) -> tuple[Baseline, float]:
        if self.baseline == "weibull":
            return Weibull(phi[1] + 1), phi[0] - math.log(phi[1] + 1)
        if self.baseline == "gompertz":
            return Gompertz(phi[1]), phi[0]
        if self.baseline == "piecewise":  # relative to the highest, so that none overflows
            return Piecewise(self.knots, tuple(np.exp(np.subtract(phi, max(phi))))), max(phi)
        if self.baseline == "spline":
            return Spline(self.knots, tuple(phi)), 0.0
        return Exponential(), phi[0]

    def reported(self, vector: Any) -> dict[str, Any]:
        """The parameters as a fit's table names and scales them. The vector may be complex."""
        beta, root = vector[self.blocks["beta"]], self.root(vector)
        covariance = root @ root.T
        reported = {
            **dict(zip(_labels("beta", self.marker_terms), beta, strict=True)),
            "sigma": np.exp(vector[self.blocks["log_sigma"]][0]),
            **{f"D_{j}{k}": covariance[j, k] for j, k in zip(*self.triangle, strict=True)},
        }
        for cause, entries in enumerate(self.causes):
            own = self._reported_hazard(vector[entries])
            reported |= {name + cause_suffix(cause): value for name, value in own.items()}
        return reported

    def _reported_hazard(self, vector: Any) -> dict[str, Any]:
        phi, gamma, alpha = (vector[self.blocks[name]] for name in _OWN_BLOCKS)
        if self.baseline == "weibull":
            shape = phi[1] + 1
            baseline = {"gamma_intercept": phi[0] - np.log(shape), "weibull_shape": shape}
        elif self.baseline == "piecewise":
            baseline = {f"level_{j + 1}": np.exp(value) for j, value in enumerate(phi)}
        elif self.baseline == "spline":
            baseline = {f"log_baseline_{j + 1}": value for j, value in enumerate(phi)}
        else:
            baseline = dict(zip(("gamma_intercept", "gompertz_rate"), phi, strict=False))
        return {
            **baseline,
            **dict(zip(_labels("gamma", self.hazard_terms), gamma, strict=True)),
            **{f"alpha_{kind}": value for kind, value in zip(self.association, alpha, strict=True)},
        }


def cause_suffix(cause: int) -> str:
    """What ends the names of a cause's parameters. Causes count from 0 here."""
    return f"_cause{cause + 1}" if cause else ""


def _labels(prefix: str, terms: tuple[str, ...]) -> list[str]:
    """``time:age`` is ``beta_time_age``, unless another term would get that label too."""
    plain = [term.replace(":", "_") for term in terms]
    uses = Counter(plain)
    return [f"{prefix}_{a if uses[a] == 1 else b}" for a, b in zip(plain, terms, strict=True)]
