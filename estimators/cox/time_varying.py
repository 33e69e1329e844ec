"""Coefficients that change over time, in the intensity exp(b0(t) + x(t) b(t))."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from estimators.columns import Table
from estimators.cox.cumulative import TOLERANCE, CumulativeModel
from estimators.cox.follow_up import AUTO, FollowUp
from estimators.cox.inputs import read_inputs
from estimators.cox.risk_sets import RiskSets
from estimators.cox.solve import FitError, solve
from estimators.cox.tables import Printable, normal_quantile
from estimators.errors import InputError

MAX_WORK = 1_000_000_000
"""The limit on rows x event times x terms."""
MAX_DRAWS = 200_000_000


class ConvergenceWarning(UserWarning):
    """An iteration stopped before it settled."""


@dataclass(frozen=True, eq=False, repr=False)
class TimeVaryingFit(Printable):
    """Cumulative coefficients, and tests that each coefficient is constant.

    Attributes
    ----------
    curves
        By term and time: the cumulative coefficient ``estimate``, its robust ``se`` and its
        ``model_se``, pointwise limits, a simultaneous band, and the smoothed ``coefficient``.
    tests
        By term: the Kolmogorov-Smirnov and Cramér-von Mises statistics and their p-values.
    converged, iterations, change
        Whether the last iteration moved the curves by under a millionth of a standard error, the
        number of iterations, and that last move.
    skipped_times
        The number of event times at which too few were at risk to tell the coefficients apart.
        The curves follow the smoothed coefficients there.
    origin
        The first entry time, where the curves start from 0.
    """

    curves: pd.DataFrame
    tests: pd.DataFrame
    converged: bool
    iterations: int
    change: float
    skipped_times: int
    origin: float

    @property
    def status(self) -> str:
        """Whether the results can be trusted, in a sentence or two."""
        if self.converged:
            skipped = f" Too few were at risk at {self.skipped_times} event time(s)."
            return f"Converged in {self.iterations} iterations." + skipped * bool(
                self.skipped_times
            )
        return (
            f"NOT converged in {self.iterations} iterations (the last moved the curves by "
            f"{self.change:.2g} standard errors), so the curves and tests are unreliable. "
            "Lower max_time to where many are still at risk, or raise the bandwidth."
        )

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        return "Time-varying coefficients: tests of a constant effect", self.tests, [self.status]


def fit_time_varying_cox(
    formula: str,
    data: Table,
    *,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
    id: str | None = AUTO,
    bandwidth: float = 0.5,
    max_time: float | None = None,
    iterations: int = 200,
    resamples: int = 1000,
    rng: int | np.random.Generator = 1,
    level: float = 0.95,
    as_timereg: bool = False,
) -> TimeVaryingFit:
    """Estimate every coefficient, and the log baseline ``Intercept``, as a function of time.

    Parameters
    ----------
    bandwidth
        The smoothing window's half-width, as a share of the time up to the last event.
    max_time
        Follow-up is censored here. Late events with few at risk can keep the fit from converging.
    resamples, rng
        The normal multipliers, one per subject, behind the bands and p-values.
    as_timereg
        Follow R's ``timecox``, whose results depend a little on units and row order: widen the
        window by 0.1 time units, start from an uncentred intercept, separate tied events, take
        full steps and resample rows. It stops after ``iterations=20``.
    """
    quantile = normal_quantile(level)
    if not (0 < bandwidth < np.inf and iterations >= 1 and resamples >= 20):
        raise InputError("bandwidth and iterations must be positive, and resamples at least 20.")
    inputs = read_inputs(formula, data, start=start, stop=stop, event=event, id=id)
    inputs.refuse_splines("A time-varying fit")
    rows, covariates = _prepared(inputs.rows, max_time, as_timereg), inputs.x
    constant = solve(RiskSets.of(rows, "efron"), covariates)
    sets, names = constant.sets, ("Intercept", *covariates.names)
    _check_work(sets, len(names), resamples)
    # The work is done on standardised covariates, and `back` returns to the user's scales.
    x = np.vstack([np.ones(len(rows)), covariates.values / covariates.spread[:, None]])
    back = np.diag(np.append(1.0, 1 / covariates.spread))
    back[0, 1:] = -covariates.centre / covariates.spread
    exposure, origin = np.maximum(rows.stop - rows.entry, 0.0), float(rows.entry.min())
    intercept = np.log(rows.event.sum() / (exposure @ constant.risk))
    if as_timereg:
        intercept = np.log(rows.event.sum() / exposure.sum()) + covariates.centre @ constant.beta
    model = CumulativeModel(sets, x, origin)
    window = bandwidth * (model.elapsed[-1] + 0.1 * as_timereg)
    initial = np.append(intercept, constant.beta * covariates.spread)
    step, count, change = model.iterate(initial, window, iterations, 1.0 if as_timereg else 0.5)

    cumulative = step.cumulative @ back.T
    variance, paths = model.resample(step, back, resamples, np.random.default_rng(rng))
    se = np.sqrt(variance)
    model_variance = np.vecdot(back @ step.inverses, back) * model.widths[:, None]
    critical = np.quantile(
        (np.abs(paths) / np.where(se > 0, se, np.inf).astype(paths.dtype)[..., None]).max(axis=0),
        level,
        axis=1,
    )
    by_time = {
        "estimate": cumulative,
        "se": se,
        "model_se": np.sqrt(np.cumsum(model_variance, axis=0)),
        "lower": cumulative - quantile * se,
        "upper": cumulative + quantile * se,
        "band_lower": cumulative - critical * se,
        "band_upper": cumulative + critical * se,
        "coefficient": model.smoothed_slope(step.cumulative, window) @ back.T,
    }
    keys = {"term": np.repeat(names, sets.times.size), "time": np.tile(sets.times, len(names))}
    curves = pd.DataFrame(keys | {name: values.T.ravel() for name, values in by_time.items()})
    tests = pd.DataFrame(model.constancy(cumulative, paths), index=pd.Index(names, name="term"))
    fit = TimeVaryingFit(curves, tests, change < TOLERANCE, count, change, step.skipped, origin)
    if not fit.converged:
        warnings.warn(fit.status, ConvergenceWarning, stacklevel=2)
    return fit


def _prepared(rows: FollowUp, max_time: float | None, as_timereg: bool) -> FollowUp:
    if max_time is not None:
        late = rows.stop > max_time
        rows = replace(rows, stop=np.minimum(rows.stop, max_time), event=rows.event & ~late)
    if as_timereg:
        stop, events = rows.stop.copy(), np.flatnonzero(rows.event)
        rank_in_tie = pd.Series(events).groupby(stop[events]).cumcount().to_numpy()
        stop[events] += 1e-9 * stop.max() * rank_in_tie
        rows = replace(rows, stop=stop, subject=None)
    return rows


def _check_work(sets: RiskSets, terms: int, resamples: int) -> None:
    rows, times = len(sets.rows), sets.times.size
    if times < 5:
        raise FitError(f"Time-varying effects need at least 5 distinct event times, not {times}.")
    if rows * times * terms > MAX_WORK or terms > 50:
        raise InputError(
            f"{rows:,} rows x {times:,} event times x {terms} terms is past the limit of "
            f"{MAX_WORK:,}, or of 50 terms. Round the times more coarsely, or use fewer terms."
        )
    if max(sets.rows.n_subjects, times * terms) * resamples > MAX_DRAWS:
        most = MAX_DRAWS // max(sets.rows.n_subjects, times * terms)
        raise InputError(f"Data of this size allow up to resamples={most}.")
