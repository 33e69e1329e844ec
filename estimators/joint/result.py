"""The result of fitting a joint model."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.cox.tables import Printable, log_limits, wald_columns
from estimators.joint.layout import Layout
from estimators.joint.model import JointModel

Status = Literal["converged", "boundary", "unidentified", "not converged"]

_POSITIVE = ("sigma", "weibull_shape", "level_")
_VARIANCES = ("D_00", "D_11", "D_22")
_TESTED = ("beta_", "gamma_", "alpha_", "gompertz_rate")


@dataclass(frozen=True, eq=False, repr=False)
class JointFit(Printable):
    """A fitted joint model, or a fitted mixed model of the marker alone.

    Attributes
    ----------
    model
        The model at the estimates, which predicts, simulates and can be saved.
    coefficients
        Indexed by term: ``estimate, se, lower, upper, p_value``. Only ``estimate`` is given
        unless the fit converged.
    covariance
        The covariance of those estimates.
    status, message
        ``converged``, at a verified optimum; ``boundary``, at an optimum where the random effects'
        covariance is singular; ``unidentified``, when the data cannot determine a parameter; or
        ``not converged``. The message names the cause and what to try.
    notes
        Anything else that a reader should know.
    """

    model: JointModel
    coefficients: pd.DataFrame
    covariance: pd.DataFrame
    loglik: float
    status: Status
    message: str
    n_subjects: int
    n_events: int
    n_visits: int
    notes: tuple[str, ...] = ()

    @property
    def converged(self) -> bool:
        """Whether the estimates are at a verified optimum inside the parameter space."""
        return self.status == "converged"

    @property
    def can_predict(self) -> bool:
        """Whether the likelihood is at its maximum, if perhaps on the boundary."""
        return self.status in ("converged", "boundary")

    @property
    def aic(self) -> float:
        """Akaike's criterion."""
        return 2 * len(self.coefficients) - 2 * self.loglik

    @property
    def bic(self) -> float:
        """The Bayesian criterion, with the number of subjects as the sample size."""
        return math.log(self.n_subjects) * len(self.coefficients) - 2 * self.loglik

    def headline(self) -> list[str]:
        """The fit in a few lines."""
        return [
            f"{self.model.marker.name}: {self.n_subjects:,} subjects, {self.n_events:,} events, "
            f"{self.n_visits:,} visits.",
            f"Log-likelihood {self.loglik:.2f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}.",
            f"Status: {self.status}. {self.message}".strip(),
            *self.notes,
        ]

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        first, *rest = self.headline()
        return first, self.coefficients, rest


def coefficient_tables(
    layout: Layout, vector: Floats, covariance: Floats | None, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reported parameters with their Wald inference, and their covariance.

    Limits for a variance are found for its square root, and those for any other parameter that
    must be positive on the log scale.
    """
    with np.errstate(all="ignore"):  # a piecewise level can lie beyond the range of a float
        reported = layout.reported(vector)
        terms, estimate = pd.Index(reported, name="term"), np.array(list(reported.values()))
        if covariance is None:
            covariance = np.full((terms.size, terms.size), np.nan)
        else:  # the complex step gives derivatives that are exact to rounding
            moved = [
                list(layout.reported(vector + 1e-30j * e).values()) for e in np.eye(vector.size)
            ]
            jacobian = np.imag(moved).T * 1e30
            covariance = jacobian @ covariance @ jacobian.T
        se = np.sqrt(np.diag(covariance))
        columns = wald_columns(estimate, se, level)
        positive = [term.startswith(_POSITIVE) for term in reported]
        for side, on_log in zip(
            ("lower", "upper"), log_limits(estimate, se / estimate, level), strict=True
        ):
            on_root = estimate * np.maximum(1 + columns[side] / estimate, 0) ** 2 / 4
            columns[side] = np.select(
                [positive, terms.isin(_VARIANCES)], [on_log, on_root], columns[side]
            )
    tested = [term.startswith(_TESTED) and not term.startswith("gamma_intercept") for term in terms]
    columns["p_value"] = np.where(tested, columns["p_value"], np.nan)
    return pd.DataFrame(columns, index=terms), pd.DataFrame(covariance, terms, terms)
