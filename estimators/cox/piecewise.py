"""The full counting-process likelihood, with a piecewise-constant baseline intensity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.columns import Table, as_numbers
from estimators.cox.follow_up import AUTO, FollowUp, just_after
from estimators.cox.inputs import read_inputs
from estimators.cox.likelihood import cross_product
from estimators.cox.newton import FitError, maximise
from estimators.cox.solve import check_size
from estimators.cox.tables import Printable, coefficient_table, log_limits
from estimators.errors import InputError, listing

MAX_PIECES = 200
MAX_CELLS = 500_000_000


@dataclass(frozen=True, eq=False, repr=False)
class PiecewiseFit(Printable):
    """A proportional-intensity model fitted by full likelihood.

    Attributes
    ----------
    coefficients
        As for `fit_cox`.
    baseline
        For each piece (start, stop], its events and its intensity ``rate`` at covariates of 0.
    loglik
        The sum of the log intensity at the events, minus the integral of the intensity.
    """

    coefficients: pd.DataFrame
    baseline: pd.DataFrame
    loglik: float

    @property
    def aic(self) -> float:
        """-2 loglik + 2 parameters, those of the baseline included."""
        return -2 * self.loglik + 2 * (len(self.coefficients) + len(self.baseline))

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        headline = f"Piecewise-constant intensity model with {len(self.baseline)} pieces"
        return headline, self.coefficients, [f"Log likelihood {self.loglik:.3f}."]


class _Profile:
    """The likelihood at one linear predictor, with each rate at its best: events / exposure."""

    def __init__(self, exposure: Floats, events: Floats, rows: FollowUp, predictor: Floats) -> None:
        if rows.offset is not None:
            predictor = predictor + rows.offset
        with np.errstate(all="ignore"):
            self.risk = np.exp(predictor)
            self.rates = events / (exposure @ self.risk)
            observed = (rows.row_weights * rows.event) @ predictor
            loglik = float(observed + events @ (np.log(self.rates) - 1))
        self.loglik = loglik if np.isfinite(loglik) else -np.inf


def fit_piecewise_cox(
    formula: str,
    data: Table,
    *,
    breaks: int | Sequence[float] = 5,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
    weights: str | None = None,
    offset: str | None = None,
    id: str | None = AUTO,
    level: float = 0.95,
) -> PiecewiseFit:
    """Maximise the full likelihood of the intensity ``rate(t) exp(x(t) beta)``.

    ``breaks`` lists the times at which the rate may change. A number asks for that many pieces,
    with about equal numbers of events. The other options are those of `fit_cox`.
    """
    roles = {"weights": weights, "offset": offset, "id": id}
    inputs = read_inputs(formula, data, start=start, stop=stop, event=event, **roles)
    inputs.refuse_splines("The full likelihood")
    rows, x = inputs.rows, inputs.x
    check_size(rows, len(x.names))
    edges, events = _pieces(rows, breaks)
    exposure = np.empty((events.size, len(rows)))
    for line, low, high in zip(exposure, edges, edges[1:], strict=False):
        line[:] = (rows.stop.clip(low, high) - rows.entry.clip(low, high)) * rows.row_weights

    def means(point: _Profile) -> Floats:
        return np.asarray((x.values * point.risk) @ exposure.T * (point.rates / events))

    def derivatives(point: _Profile) -> tuple[Floats, Floats]:
        expected = point.risk * (point.rates @ exposure)
        information = cross_product(x.values, expected) - cross_product(means(point), events)
        return x.values @ (rows.row_weights * rows.event - expected), information

    best = maximise(
        lambda beta: _Profile(exposure, events, rows, beta @ x.values),
        derivatives,
        np.zeros(len(x.names)),
        names=x.names,
        spread=x.spread,
        events=float(events.sum()),
    )
    covariance = np.asarray(np.linalg.inv(best.information), dtype=float)
    from_zero = means(best.point).T + x.centre
    relative_se = np.sqrt(1 / events + np.vecdot(from_zero @ covariance, from_zero))
    with np.errstate(over="ignore"):  # covariates of 0 may lie very far from the data
        rates = best.point.rates * np.exp(-x.centre @ best.beta)
        lower, upper = log_limits(rates, relative_se, level)
    pieces = {"start": edges[:-1], "stop": edges[1:], "n_events": events, "rate": rates}
    baseline = pd.DataFrame(pieces | {"se": rates * relative_se, "lower": lower, "upper": upper})
    coefficients = coefficient_table(x.names, best.beta, covariance, level)
    return PiecewiseFit(coefficients, baseline, best.point.loglik)


def _pieces(rows: FollowUp, breaks: int | Sequence[float]) -> tuple[Floats, Floats]:
    """The edges of the pieces, and the weighted number of events in each."""
    times, low, high = rows.stop[rows.event], rows.entry.min(), rows.stop.max()
    breaks = int(breaks) if isinstance(breaks, np.integer) else breaks
    count = breaks if isinstance(breaks, int) else np.size(breaks) + 1
    if not 1 <= count <= min(MAX_PIECES, MAX_CELLS // len(rows)):
        limit = min(MAX_PIECES, MAX_CELLS // len(rows))
        raise InputError(f"breaks must give from 1 to {limit} pieces, not {count}.")
    if isinstance(breaks, int):
        inner = np.unique(np.quantile(times, np.arange(1, count) / count, method="inverted_cdf"))
        inner = inner[(inner > low) & (inner < times.max())]
    else:
        inner = as_numbers(np.ravel(breaks), "breaks")
    edges = np.concatenate([[low], inner, [high]])
    if (np.diff(edges) <= 0).any():
        raise InputError(f"breaks must rise, strictly between {low:g} and {high:g}.")
    piece = np.searchsorted(just_after(inner), times)
    events = np.bincount(piece, rows.row_weights[rows.event], inner.size + 1).astype(float)
    if (events == 0).any():
        empty = [f"({edges[j]:g}, {edges[j + 1]:g}]" for j in np.flatnonzero(events == 0)]
        raise FitError(f"There are no events in {listing(empty)}. Remove a break.")
    return edges, events
