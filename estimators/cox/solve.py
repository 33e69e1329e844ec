"""The Cox fit on arrays, with its baseline hazard and the influence of each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Floats, Ints
from estimators.columns import as_numbers
from estimators.cox.follow_up import TIE_TOLERANCE, FollowUp, check_follow_up, sum_by_group
from estimators.cox.likelihood import PartialLikelihood
from estimators.cox.newton import FitError as FitError
from estimators.cox.newton import Maximum, maximise
from estimators.cox.risk_sets import RiskSets, Ties
from estimators.errors import InputError

MAX_COEFFICIENTS = 2_000


@dataclass(frozen=True, eq=False)
class Covariates:
    """Centred covariates, one line each, with their names, means and standard deviations."""

    values: Floats
    names: tuple[str, ...]
    centre: Floats
    spread: Floats

    @classmethod
    def centred(cls, matrix: Floats, names: Sequence[str]) -> "Covariates":
        """Take over a column-major matrix of rows by covariates, and centre it in place."""
        values = matrix.T
        centre = values.mean(axis=1)
        values -= centre[:, None]
        with np.errstate(over="ignore"):
            spread = np.sqrt(np.vecdot(values, values) / values.shape[1])
        if spread.max(initial=0.0) > 1e100:
            raise InputError(f"'{names[spread.argmax()]}' has values beyond 1e100. Rescale it.")
        constant = spread <= 1e-14 * np.abs(centre)  # what is left is rounding error
        values[constant] = spread[constant] = 0.0
        return cls(values, tuple(names), centre, spread)

    def select(self, columns: Ints) -> "Covariates":
        """Some of the covariates."""
        names = tuple(self.names[j] for j in columns)
        return Covariates(self.values[columns], names, self.centre[columns], self.spread[columns])


@dataclass(frozen=True, eq=False)
class CoxSolution:
    """A maximum of the partial likelihood. The baseline hazard is that of covariates `centre`."""

    x: Covariates
    maximum: Maximum[PartialLikelihood]
    penalty: Floats | None = None

    @property
    def beta(self) -> Floats:
        """The coefficients."""
        return self.maximum.beta

    @property
    def point(self) -> PartialLikelihood:
        """The likelihood at the coefficients."""
        return self.maximum.point

    @property
    def sets(self) -> RiskSets:
        """The risk sets."""
        return self.point.sets

    @property
    def loglik(self) -> float:
        """The log partial likelihood, without any penalty."""
        return self.point.loglik

    @property
    def centre(self) -> Floats:
        """The covariates' means over rows."""
        return self.x.centre

    @property
    def risk(self) -> Floats:
        """Each row's exp((x - centre) beta + offset)."""
        return self.point.risk

    @property
    def times(self) -> Floats:
        """The distinct event times, by stratum and then time."""
        return self.sets.times

    @property
    def time_strata(self) -> Ints:
        """The stratum of each of `times`."""
        return self.sets.time_strata

    @cached_property
    def hazard(self) -> Floats:
        """The baseline hazard's jumps at `times`, under the fit's rule for ties."""
        return self.sets.by_time(self.point.hazard_steps)

    @cached_property
    def model_covariance(self) -> Floats:
        """The inverse of the (penalised) information."""
        information = self.maximum.information
        inverse = np.linalg.inv(information if self.penalty is None else information + self.penalty)
        return (inverse + inverse.T) / 2

    @cached_property
    def covariance(self) -> Floats:
        """The sandwich covariance if there are clusters, and otherwise the model's."""
        cluster = self.sets.rows.cluster
        if cluster is None:
            return self.model_covariance
        totals = sum_by_group(self.influence.T, cluster)
        return np.asarray(totals @ totals.T + self.smoothing_covariance)

    @property
    def smoothing_covariance(self) -> Floats:
        """The part of `covariance` that allows for the bias from a penalty."""
        inverse = self.model_covariance
        return np.zeros_like(inverse) if self.penalty is None else inverse @ self.penalty @ inverse

    @cached_property
    def influence(self) -> Floats:
        """Rows by coefficients: the derivative of `beta` in the log of each row's weight."""
        scores = self.point.score_residuals(self.x.values)
        scores *= self.sets.row_weights
        return np.asarray((self.model_covariance @ scores).T)

    def relative_risk(self, x: Floats) -> Floats:
        """exp((x - centre) beta) for new rows."""
        return np.exp((x - self.centre) @ self.beta)

    def cumulative_hazard(self, t: ArrayLike, stratum: int = 0, *, left: bool = False) -> Floats:
        """The cumulative baseline hazard at ``t``, or with ``left`` just before it."""
        mine = self.time_strata == stratum
        when = np.asarray(t, dtype=float)
        when = when * (1 + np.sign(when) * (-TIE_TOLERANCE if left else TIE_TOLERANCE))
        count = np.searchsorted(self.times[mine], when, side="left" if left else "right")
        return np.asarray(np.append(0.0, np.cumsum(self.hazard[mine]))[count])

    def hazard_influence(self, q: Floats) -> Floats:
        """The derivative of ``hazard @ q`` in the log of each row's weight, through `beta` too.

        ``q`` has one row per event time, and the result one row per row of data.
        """
        sets, point = self.sets, self.point
        steps = sets.by_step(np.atleast_2d(q.T))
        shares = steps / point.denominators
        change = -point.weighted_risk * point.integrate(shares)
        events = sets.event_rows
        change[:, events] += sets.mean_over_ties(shares) * sets.row_weights[events]
        through_beta = point.means(self.x.values) @ (steps * point.hazard_steps).T
        total = change.T - self.influence @ through_beta
        return np.asarray(total if q.ndim == 2 else total[:, 0])


def solve(
    sets: RiskSets, x: Covariates, *, penalty: Floats | None = None, start: Floats | None = None
) -> CoxSolution:
    """Maximise the partial likelihood, less ``beta' penalty beta / 2``."""
    check_size(sets.rows, len(x.names))
    maximum = maximise(
        lambda beta: PartialLikelihood(sets, beta @ x.values),
        lambda point: (x.values @ point.gradient, point.information(x.values)),
        np.zeros(len(x.names)) if start is None else start,
        names=x.names,
        spread=x.spread,
        events=float(sets.step_weights.sum()),
        penalty=penalty,
    )
    return CoxSolution(x, maximum, penalty)


def check_size(rows: FollowUp, coefficients: int) -> None:
    """Refuse a model that the events cannot determine."""
    events = int(np.count_nonzero(rows.event))
    if events == 0:
        raise FitError("There are no events, so there is nothing to fit.")
    if coefficients > min(events, MAX_COEFFICIENTS):
        raise FitError(
            f"{coefficients:,} coefficients are too many for {events:,} events (the limit is one "
            f"per event, and {MAX_COEFFICIENTS:,}). Use fewer terms, or an elastic net."
        )
    cluster = rows.cluster
    if cluster is not None and cluster.max() < coefficients:
        raise FitError(
            f"Robust standard errors need more clusters than coefficients, but there are "
            f"{cluster.max() + 1} for {coefficients}. Stratify by a factor with so few levels."
        )


def fit_cox_arrays(
    x: ArrayLike,
    stop: ArrayLike,
    event: ArrayLike,
    *,
    start: ArrayLike | None = None,
    ties: Ties = "efron",
    strata: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> CoxSolution:
    """Fit a Cox model to a matrix of rows by covariates. `fit_cox` describes the options."""
    optional = {"start": start, "strata": strata, "weights": weights, "offset": offset}
    rows = check_follow_up({"stop": stop, "event": event, "cluster": cluster, **optional})
    matrix = np.array(x, dtype=float, order="F")
    if matrix.ndim != 2 or len(matrix) != len(rows):
        raise InputError(f"x must have {len(rows)} rows of covariates, not shape {matrix.shape}.")
    labels = [f"x{j + 1}" for j in range(matrix.shape[1])] if names is None else names
    for values, name in zip(matrix.T, labels, strict=True):
        as_numbers(values, name)
    return solve(RiskSets.of(rows, ties), Covariates.centred(matrix, labels))
