"""How much a simulated cohort looks like the real one that it imitates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.cox.curves import kaplan_meier
from estimators.cox.tables import Printable
from estimators.joint.history import History

MOST_PERIODS = 10
CURVE_POINTS = 201


@dataclass(frozen=True, eq=False)
class Observed:
    """What a real cohort shows: follow-up time, the event code, and the marker's measurements."""

    time: Floats
    event: Ints
    history: History


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """Descriptions of the real and the simulated cohort.

    Attributes
    ----------
    summary
        ``statistic, real, simulated``.
    curves
        ``cohort, curve, time, value, lower, upper``. The curves ``event_free`` and ``uncensored``
        are Kaplan-Meier's, with 95% limits; ``marker`` is the median, with the 10th and 90th
        percentiles; ``visits`` is the number so far, per subject still followed.
    """

    marker: str
    summary: pd.DataFrame
    curves: pd.DataFrame

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        return "The real cohort and a simulated one", self.summary.set_index("statistic"), []


def compare(real: Observed, simulated: Observed, marker: str) -> Comparison:
    """Describe both cohorts alike."""
    cohorts = {"real": real, "simulated": simulated}
    causes = range(1, int(real.event.max()) + 1)
    summary = pd.DataFrame({name: _statistics(c, marker, causes) for name, c in cohorts.items()})
    grid = np.linspace(0, real.time.max(), CURVE_POINTS, endpoint=False)
    shares = np.arange(1, MOST_PERIODS) / MOST_PERIODS
    periods = np.unique(np.quantile(np.append(real.history.time, 0.0), shares, method="lower"))
    curves = [
        curve.assign(cohort=name, curve=kind)
        for name, cohort in cohorts.items()
        for kind, curve in {
            "event_free": _survival(cohort.time, cohort.event > 0, grid),
            "uncensored": _survival(cohort.time, cohort.event == 0, grid),
            "marker": _marker(cohort.history, periods),
            "visits": _visits(cohort, grid),
        }.items()
    ]
    table = pd.concat(curves, ignore_index=True)
    table = table[["cohort", "curve", "time", "value", "lower", "upper"]]
    return Comparison(marker, summary.rename_axis("statistic").reset_index(), table)


def _statistics(cohort: Observed, marker: str, causes: range) -> pd.Series:
    history = cohort.history
    first, counts = pd.Series(history.first().value), np.diff(history.starts)
    changes = pd.Series(np.diff(history.value)[np.diff(history.subject) == 0])
    event = "the event" if len(causes) == 1 else "cause {}"
    return pd.Series(
        {
            **{f"share with {event.format(c)}": np.mean(cohort.event == c) for c in causes},
            "share censored": np.mean(cohort.event == 0),
            "median follow-up": np.median(cohort.time),
            "visits per subject": counts.mean(),
            "share without a visit": np.mean(counts == 0),
            f"first {marker}: mean": first.mean(),
            f"first {marker}: sd": first.std(),
            "change between visits: mean": changes.mean(),
            "change between visits: sd": changes.std(),
        }
    )


def _survival(time: Floats, event: Bools, grid: Floats) -> pd.DataFrame:
    curve = kaplan_meier({"time": time, "event": event})
    step = np.searchsorted(curve["time"], grid, side="right")
    names = {"value": "survival", "lower": "lower", "upper": "upper"}
    values = {ours: np.append(1.0, curve[theirs])[step] for ours, theirs in names.items()}
    return pd.DataFrame({"time": grid, **values})


def _marker(history: History, periods: Floats) -> pd.DataFrame:
    visits = pd.DataFrame({"time": history.time, "value": history.value})
    groups = visits.groupby(np.searchsorted(periods, history.time))
    values = groups["value"]
    return groups.median().assign(lower=values.quantile(0.1), upper=values.quantile(0.9))


def _visits(cohort: Observed, grid: Floats) -> pd.DataFrame:
    when, ends = np.sort(cohort.history.time), np.sort(cohort.time)
    followed = np.maximum(ends.size - np.searchsorted(ends, when), 1)
    total = np.append(0.0, np.cumsum(1 / followed))
    return pd.DataFrame({"time": grid, "value": total[np.searchsorted(when, grid, side="right")]})
