"""The two parts of a joint model: the marker's mixed model and a cause's hazard."""

import math
from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InputError, listing, refuse
from estimators.joint.baselines import Baseline
from estimators.joint.time_basis import FormulaBasis, TimeBasis

MAX_RANDOM_EFFECTS = 3


@dataclass(frozen=True)
class Marker:
    """Linear mixed model for a marker.

    A measurement is y(t) = m(t) + e, with e ~ N(0, sigma^2). The trajectory m(t) is the sum of the
    fixed terms, plus normal random effects on the intercept and the first functions of `basis`.
    """

    name: str
    coefficients: dict[str, float]
    """By term: ``intercept``, ``age``, ``time``, ``time:age``."""
    random_sd: tuple[float, ...]
    sigma: float
    random_correlation: float | tuple[float, ...] = 0.0
    """One for every pair of random effects, or those of pairs (0, 1), (0, 2) and (1, 2)."""
    basis: TimeBasis | FormulaBasis = field(default_factory=TimeBasis)

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_sd", tuple(float(sd) for sd in self.random_sd))
        problems = _not_finite(self.coefficients)
        most = min(MAX_RANDOM_EFFECTS, len(self.basis.names))
        if not 1 <= self.n_random <= most:
            names = listing(self.basis.names[:most])
            problems.append(f"random_sd takes 1 to {most} values ({names}), not {self.n_random}.")
        if not all(0 <= sd < math.inf for sd in self.random_sd):
            problems.append(f"random_sd must be finite and 0 or more, not {list(self.random_sd)}.")
        if not 0 < self.sigma < math.inf:
            problems.append(f"sigma must be positive, not {self.sigma}.")
        refuse(problems)
        pairs = self.n_random * (self.n_random - 1) // 2
        if np.size(self.random_correlation) not in (1, pairs):
            raise InputError(f"{self.n_random} random effects have {pairs} correlations.")
        correlation = self._correlation()
        if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] < -1e-10:
            raise InputError(
                f"random_correlation {self.random_correlation} is impossible: correlations lie "
                "between -1 and 1, and form a positive semi-definite matrix."
            )

    @property
    def n_random(self) -> int:
        """The number of random effects."""
        return len(self.random_sd)

    @property
    def covariance(self) -> Floats:
        """D, the covariance matrix of the random effects."""
        return self._correlation() * np.outer(self.random_sd, self.random_sd)

    @property
    def root(self) -> Floats:
        """The upper triangular U with U U' = D, which exists for a singular D too."""
        rest, root = self._correlation(), np.zeros((self.n_random, self.n_random))
        for j in reversed(range(self.n_random)):
            if rest[j, j] > 1e-14:
                root[: j + 1, j] = rest[: j + 1, j] / math.sqrt(rest[j, j])
                rest -= np.outer(root[:, j], root[:, j])
        return np.asarray(root * np.array(self.random_sd)[:, None])

    def random_effects(self, normals: Floats) -> Floats:
        """Turn subjects x effects standard normal draws into random effects."""
        return np.asarray(np.einsum("ij,kj->ik", normals, self.root))

    def _correlation(self) -> Floats:
        matrix = np.eye(self.n_random)
        pairs = [(0, 1), (0, 2), (1, 2)][: self.n_random * (self.n_random - 1) // 2]
        for (j, k), value in zip(pairs, np.resize(self.random_correlation, 3), strict=False):
            matrix[j, k] = matrix[k, j] = value
        return matrix


@dataclass(frozen=True)
class Hazard:
    """Proportional hazard h0(t) exp(covariate terms + alpha_value m(t) + alpha_slope m'(t))."""

    baseline: Baseline
    coefficients: dict[str, float] = field(default_factory=dict)
    """By term: ``intercept``, ``age``, ``age:sex``."""
    alpha_value: float = 0.0
    alpha_slope: float = 0.0

    def __post_init__(self) -> None:
        alphas = {"alpha_value": self.alpha_value, "alpha_slope": self.alpha_slope}
        refuse(_not_finite({**self.coefficients, **alphas}))


def _not_finite(coefficients: dict[str, float]) -> list[str]:
    return [
        f"The coefficient of {term} must be a finite number, not {value}."
        for term, value in coefficients.items()
        if not math.isfinite(value)
    ]
