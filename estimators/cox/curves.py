"""Nonparametric curves: Kaplan-Meier, Nelson-Aalen and the mean number of recurrent events."""

from typing import Literal

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.columns import Table
from estimators.cox.follow_up import AUTO, FollowUp, column_names, read_follow_up
from estimators.cox.risk_sets import RiskSets
from estimators.cox.tables import log_limits
from estimators.errors import InputError

Curve = Literal["survival", "cumulative_hazard", "mean_count"]


def kaplan_meier(
    data: Table,
    *,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
    by: str | None = None,
    id: str | None = AUTO,
    level: float = 0.95,
) -> pd.DataFrame:
    """The product-limit estimate of survival at each event time, within each level of ``by``.

    A row censored at an event time is still at risk at that time. The standard error is
    Greenwood's, and the limits are symmetric on the log scale. Both are missing once the curve
    reaches 0. The columns are named as for `fit_cox`.
    """
    names = column_names(data, start=start, stop=stop, event=event, strata=by, id=id)
    rows = read_follow_up(data, names)
    if rows.recurrent:
        raise InputError(
            "Some subjects have several events. Keep the rows up to each one's first, "
            "or use mean_event_count."
        )
    return curve_table(rows, "survival", level)


def nelson_aalen(
    data: Table,
    *,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
    by: str | None = None,
    id: str | None = AUTO,
    level: float = 0.95,
) -> pd.DataFrame:
    """The cumulative hazard, the sum of d / n over event times, with variance the sum of d / n²."""
    names = column_names(data, start=start, stop=stop, event=event, strata=by, id=id)
    return curve_table(read_follow_up(data, names), "cumulative_hazard", level)


def mean_event_count(
    data: Table,
    *,
    start: str = "start",
    stop: str = AUTO,
    event: str = "event",
    by: str | None = None,
    id: str = "id",
    level: float = 0.95,
) -> pd.DataFrame:
    """The mean number of recurrent events per subject by each event time (Lawless and Nadeau 1995).

    The standard error allows any dependence between one subject's events. The end of follow-up
    must be independent of the events: if it is death, this is the mean had nobody died.
    """
    names = column_names(data, start=start, stop=stop, event=event, strata=by, id=id)
    return curve_table(read_follow_up(data, names), "mean_count", level)


def event_counts(sets: RiskSets) -> tuple[Floats, Floats]:
    """The numbers of rows at risk and of events at each event time."""
    return sets.count_at_risk(), np.diff(sets.step_edges).astype(float)


def curve_table(rows: FollowUp, curve: Curve, level: float) -> pd.DataFrame:
    """One of the three curves, with the strata as groups. Weights are not used."""
    estimator = {
        "survival": _product_limit,
        "cumulative_hazard": _cumulative_hazard,
        "mean_count": _mean_count,
    }[curve]
    if len(rows.stratum_labels) > 1000:
        raise InputError("by= gives more than 1,000 groups. Use a coarser grouping.")
    tables = []
    for code, label in enumerate(rows.stratum_labels or ("",)):
        sets = RiskSets.of(rows if rows.strata is None else rows.subset(rows.strata == code))
        at_risk, events = event_counts(sets)
        counts = {"n_at_risk": at_risk.astype(int), "n_events": events.astype(int)}
        values = {"time": sets.times, **counts, **estimator(sets, at_risk, events, level)}
        tables.append(pd.DataFrame(({} if rows.strata is None else {"group": label}) | values))
    return pd.concat(tables, ignore_index=True)


def _product_limit(_: RiskSets, at_risk: Floats, events: Floats, level: float) -> dict[str, Floats]:
    survival = np.cumprod(1 - events / at_risk, dtype=np.float64)
    survivors = np.where(at_risk > events, at_risk - events, np.nan)
    relative_se = np.sqrt(np.cumsum(events / (at_risk * survivors)))
    lower, upper = log_limits(survival, relative_se, level)
    limits = {"lower": lower, "upper": np.minimum(upper, 1.0)}
    return {"survival": survival, "se": survival * relative_se, **limits}


def _cumulative_hazard(
    _: RiskSets, at_risk: Floats, events: Floats, level: float
) -> dict[str, Floats]:
    variance = np.cumsum(events / at_risk**2)
    return _with_limits("cumulative_hazard", np.cumsum(events / at_risk), variance, level)


def _mean_count(sets: RiskSets, at_risk: Floats, events: Floats, level: float) -> dict[str, Floats]:
    variance = _robust_variance(sets, at_risk, events)
    return _with_limits("mean_count", np.cumsum(events / at_risk), variance, level)


def _with_limits(name: str, estimate: Floats, variance: Floats, level: float) -> dict[str, Floats]:
    se = np.sqrt(np.maximum(variance, 0.0))
    lower, upper = log_limits(estimate, se / estimate, level)
    return {name: estimate, "se": se, "lower": lower, "upper": upper}


def _robust_variance(sets: RiskSets, at_risk: Floats, events: Floats) -> Floats:
    """The sum over subjects of their squared influence, at every time, without a table of both.

    With G the running sum of d / n², a subject's influence is ``a - y G``, where y says whether it
    is at risk. Both a and y change only when one of its rows enters, has an event or leaves.
    """
    first, last, subject = sets.first, sets.last, sets.rows.independent_units
    running = np.append(0.0, np.cumsum(events / at_risk**2))
    slot = np.concatenate([first, last, sets.event_slots])
    owner = np.concatenate([subject, subject, subject[sets.event_rows]])
    order = np.argsort(owner * running.size + slot)
    a_change = np.concatenate([running[first], -running[last], 1 / at_risk[sets.event_slots]])[
        order
    ]
    y_change = np.repeat([1.0, -1.0, 0.0], [first.size, last.size, sets.event_rows.size])[order]
    a = pd.Series(a_change).groupby(owner[order], sort=False).cumsum().to_numpy()
    y = np.cumsum(y_change)  # returns to 0 after each subject

    def total(after: Floats, before: Floats) -> Floats:
        return np.cumsum(np.bincount(slot[order], after - before, running.size), dtype=float)[:-1]

    a_before, y_before, g = a - a_change, y - y_change, running[1:]
    cross = total(a * y, a_before * y_before)
    return np.asarray(total(a**2, a_before**2) - 2 * g * cross + g**2 * total(y**2, y_before**2))
