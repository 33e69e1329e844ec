"""Residuals and the test of proportional hazards."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.cox.curves import event_counts
from estimators.cox.follow_up import just_after
from estimators.cox.risk_sets import RiskSets
from estimators.cox.solve import CoxSolution
from estimators.cox.tables import chi_squared_table, quadratic_form
from estimators.errors import InputError, suggestion

ResidualKind = Literal[
    "martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled_schoenfeld"
]
TimeTransform = Literal["km", "identity", "rank", "log"]


def residuals(solution: CoxSolution, kind: ResidualKind) -> Floats:
    """Residuals by row, or for the Schoenfeld kinds by step. Only ``dfbeta`` is weighted."""
    point, x, event = solution.point, solution.x.values, solution.sets.rows.event
    expected = point.risk * point.cumulative_hazard
    match kind:
        case "martingale":
            return event - expected
        case "deviance":
            half_deviance = expected - event - np.log(np.where(event, expected, 1.0))
            return np.asarray(np.sign(event - expected) * np.sqrt(2 * half_deviance.clip(min=0)))
        case "score":
            return point.score_residuals(x).T
        case "dfbeta":
            return solution.influence.copy()
        case "schoenfeld":
            return point.schoenfeld_residuals(x).T
        case "scaled_schoenfeld":
            scaled = event.sum() * point.schoenfeld_residuals(x).T @ solution.model_covariance
            return np.asarray(solution.beta + scaled)
    raise InputError(
        f"No residuals are called '{kind}'. {suggestion(kind, get_args(ResidualKind))}"
    )


def transformed_times(sets: RiskSets, transform: TimeTransform) -> Floats:
    """The time of each step, on the scale against which a trend is tested."""
    times = sets.by_step(sets.times)
    match transform:
        case "identity":
            return times
        case "log":
            if times.min() <= 0:
                raise InputError("The log transform needs positive event times. Use 'km'.")
            return np.log(times)
        case "rank":  # among all rows' stop times, ties sharing their mean rank
            stops = np.sort(sets.rows.stop)
            below, up_to = (
                np.searchsorted(stops, times),
                np.searchsorted(stops, just_after(times), "right"),
            )
            return (below + 1 + up_to) / 2
        case "km":  # one minus the pooled, unweighted Kaplan-Meier curve just before the time
            pooled = sets if sets.rows.strata is None else RiskSets.of(sets.rows.without("strata"))
            at_risk, events = event_counts(pooled)
            before = np.append(1.0, np.cumprod(1 - events / at_risk))
            return np.asarray(1 - before[pooled.last[sets.event_rows] - 1])
    known = get_args(TimeTransform)
    raise InputError(f"No time transform is called '{transform}'. {suggestion(transform, known)}")


def proportional_hazards_test(
    solution: CoxSolution, directions: dict[str, Floats], transform: TimeTransform
) -> pd.DataFrame:
    """The score test for adding g(t) x to the fit (Grambsch and Therneau 1994).

    ``directions`` holds, for each term, the combinations of covariates whose trend is tested.
    With clusters the statistic still uses the model's variance, as R's ``cox.zph`` does.
    """
    if not directions:
        raise InputError("A model without covariates has no proportional hazards to test.")
    sets, point, x = solution.sets, solution.point, solution.x.values
    g = transformed_times(sets, transform)
    if g.min() == g.max():
        raise InputError("Proportional hazards cannot be tested when all events share one time.")
    g = (g - g.mean()) / g.std()
    score = point.schoenfeld_residuals(x) @ (g * sets.row_weights[sets.event_rows])
    mixed = point.information(x, g)
    variance = point.information(x, g**2) - mixed @ solution.model_covariance @ mixed
    directions = directions | {"GLOBAL": np.vstack(list(directions.values()))}
    chisq = [quadratic_form(d @ score, d @ variance @ d.T) for d in directions.values()]
    return chi_squared_table(list(directions), chisq, [len(d) for d in directions.values()])
