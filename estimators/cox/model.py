"""A fitted Cox model without its data: it predicts, and is stored as JSON."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.arrays import Floats, Ints
from estimators.columns import Table, column, crossed_columns, known_levels, numeric_column
from estimators.cox.baseline import Baseline
from estimators.cox.follow_up import check_follow_up, just_after
from estimators.cox.tables import Printable, coefficient_table, log_limits
from estimators.errors import InputError
from estimators.formulas import Design
from estimators.stored import read_model_file, write_model_file

FORMAT_VERSION = 1
MAX_PREDICTIONS = 50_000_000


@dataclass(frozen=True, eq=False, repr=False)
class CoxModel(Printable):
    """Coefficients and baseline hazards, which belong to covariates equal to ``centre``.

    Attributes
    ----------
    baselines
        One per stratum, by label. A model without strata has one, labelled "".
    strata, offset
        The columns that new data must have for these, if any.
    last_time
        The end of follow-up in the training data.
    """

    design: Design
    beta: Floats
    covariance: Floats
    centre: Floats
    baselines: dict[str, Baseline]
    last_time: float
    strata: str | list[str] | None = None
    offset: str | None = None

    def predict_risk(self, data: Table, until: ArrayLike, since: ArrayLike = -np.inf) -> Floats:
        """Each row's probability of an event in (since, until], with its covariates fixed."""
        _, risk, strata = self._read(data)
        try:
            begin, end, _ = np.broadcast_arrays(np.asarray(since, float), self._times(until), risk)
        except ValueError:
            raise InputError("since and until must each be one time, or one per row.") from None
        if not (begin <= end).all():
            raise InputError("since must not be after until.")
        hazard = np.empty(risk.size)
        for baseline, rows in self._by_stratum(strata):
            total = baseline.accumulated(baseline.hazard)
            hazard[rows] = total[baseline.count(end[rows])] - total[baseline.count(begin[rows])]
        return np.asarray(-np.expm1(-risk * hazard))

    def predict_survival(
        self, profiles: Table, times: ArrayLike | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """Cumulative hazard and survival for each row of fixed covariates, numbered in ``profile``.

        ``times`` defaults to the event times of the profile's stratum. Standard errors include
        the coefficients' uncertainty, and the limits of survival are symmetric on the log scale.
        """
        x, risk, strata = self._read(profiles)
        asked = None if times is None else self._times(times)
        tables = []
        for baseline, rows in self._by_stratum(strata):
            when = baseline.time if asked is None else asked
            if rows.size * when.size > MAX_PREDICTIONS:
                raise InputError(f"That is over {MAX_PREDICTIONS:,} predictions. Give fewer times.")
            upto = baseline.count(when)
            hazard = baseline.accumulated(baseline.hazard)[upto]
            drift = baseline.accumulated(baseline.drift)[upto]
            spread = x[rows] @ self.covariance
            variance = (
                baseline.accumulated(baseline.variance)[upto]
                + np.outer(np.vecdot(spread, x[rows]), hazard**2)
                - 2 * hazard * (spread @ drift.T)
                + np.vecdot(drift @ self.covariance, drift)
            )
            scale = risk[rows, None]
            curve = _curve((scale * hazard).ravel(), (scale**2 * variance).ravel(), level)
            keys = {"profile": np.repeat(rows, when.size), "time": np.tile(when, rows.size)}
            tables.append(pd.DataFrame(keys | curve))
        return pd.concat(tables).sort_values("profile", kind="stable", ignore_index=True)

    def predict_path(
        self,
        path: Table,
        times: ArrayLike | None = None,
        *,
        start: str = "start",
        stop: str = "stop",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """As `predict_survival`, for one subject whose covariates change from row to row.

        The curve is conditional on survival to the first start. It is a probability only if the
        path is set from outside, like a treatment plan, and not a marker of the subject's health.
        """
        x, risk, strata = self._read(path)
        intervals = {"start": column(path, start), "stop": column(path, stop)}
        rows = check_follow_up({**intervals, "event": np.zeros(risk.size)})
        order = np.argsort(rows.stop)
        if (just_after(rows.entry[order[1:]]) < rows.stop[order[:-1]]).any():
            raise InputError("The path's rows overlap in time. Give the rows of one subject.")
        baselines, pieces = list(self.baselines.values()), []
        for i in order:
            baseline = baselines[strata[i]]
            jumps = slice(*baseline.count(np.array([rows.entry[i], rows.stop[i]])))
            hazard = risk[i] * baseline.hazard[jumps]
            drift = risk[i] * baseline.drift[jumps] - np.outer(hazard, x[i])
            pieces.append(
                (baseline.time[jumps], hazard, risk[i] ** 2 * baseline.variance[jumps], drift)
            )
        own = Baseline(*(np.concatenate(part) for part in zip(*pieces, strict=True)))
        when = own.time if times is None else self._times(times)
        if (when > just_after(rows.stop).max()).any():
            raise InputError(f"The path ends at {rows.stop.max():g}. Extend it to predict later.")
        hazard, variance, drift = (
            own.accumulated(part)[own.count(when)] for part in (own.hazard, own.variance, own.drift)
        )
        variance = variance + np.vecdot(drift @ self.covariance, drift)
        return pd.DataFrame({"time": when} | _curve(hazard, variance, level))

    def baseline_hazard(self, *, centred: bool = False) -> pd.DataFrame:
        """The cumulative hazard at each event time, for covariates of 0 or at their means."""
        shift = 0.0 if centred else -float(self.centre @ self.beta)
        if abs(shift) > 600:
            raise InputError("Covariates of 0 are too far from the data. Use centred=True.")
        parts = self.baselines.values()
        table = {
            "stratum": np.repeat(list(self.baselines), [part.time.size for part in parts]),
            "time": np.concatenate([part.time for part in parts]),
            "cumulative_hazard": np.exp(shift) * np.concatenate([p.hazard.cumsum() for p in parts]),
        }
        return pd.DataFrame(table).drop(columns=[] if self.strata else "stratum")

    def to_dict(self) -> dict[str, Any]:
        """The model as values that JSON can hold."""
        return {
            "model": "cox",
            "format_version": FORMAT_VERSION,
            "coefficients": dict(zip(self.design.names, self.beta.tolist(), strict=True)),
            "centre": dict(zip(self.design.names, self.centre.tolist(), strict=True)),
            "covariance": self.covariance.tolist(),
            "design": self.design.to_dict(),
            "strata": self.strata,
            "offset": self.offset,
            "last_time": self.last_time,
            "baselines": {label: part.to_dict() for label, part in self.baselines.items()},
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "CoxModel":
        """The model that `to_dict` described."""
        try:
            design = Design.from_dict(stored["design"])
            size = len(design.names)
            beta, centre = (
                np.array([stored[part][name] for name in design.names], dtype=float)
                for part in ("coefficients", "centre")
            )
            covariance = np.array(stored["covariance"], dtype=float).reshape(size, size)
            parts = stored["baselines"].items()
            baselines = {str(label): Baseline.from_dict(part, size) for label, part in parts}
            if not baselines or not np.isfinite([*beta, *centre, covariance.sum()]).all():
                raise ValueError("a value is missing")
            strata, offset = stored["strata"], stored["offset"] and str(stored["offset"])
            if strata is not None and not isinstance(strata, str):
                strata = [str(name) for name in strata] or None
            last_time = float(stored["last_time"])
        except InputError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The stored Cox model is damaged ({error!r}).") from None
        return cls(design, beta, covariance, centre, baselines, last_time, strata, offset)

    def save(self, path: str | Path) -> None:
        """Write the model as JSON."""
        write_model_file(self.to_dict(), Path(path))

    @classmethod
    def load(cls, path: str | Path) -> "CoxModel":
        """Read a saved model. No code is executed."""
        return cls.from_dict(read_model_file(Path(path), "cox", FORMAT_VERSION))

    def _read(self, data: Table) -> tuple[Floats, Floats, Ints]:
        """Centred covariates, relative risks and stratum numbers."""
        x = self.design.matrix(data)
        if len(x) == 0:
            raise InputError("The data have no rows.")
        x -= self.centre
        offset = 0.0 if self.offset is None else numeric_column(data, self.offset)
        strata = np.zeros(len(x), dtype=np.int64)
        if self.strata is not None:
            strata = known_levels(
                crossed_columns(data, self.strata), str(self.strata), list(self.baselines)
            )
        return x, np.exp(np.minimum(x @ self.beta + offset, 300.0)), strata

    def _by_stratum(self, strata: Ints) -> list[tuple[Baseline, Ints]]:
        baselines = list(self.baselines.values())
        order = np.argsort(strata, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
        return [(baselines[strata[rows[0]]], rows) for rows in groups]

    def _times(self, times: ArrayLike) -> Floats:
        when = np.asarray(times, dtype=float).ravel()
        if np.isnan(when).any():
            raise InputError("A time to predict at is missing.")
        if (when > just_after(np.array(self.last_time))).any():
            warnings.warn(
                f"Follow-up ended at {self.last_time:g}. Later predictions assume no further "
                "hazard, and so understate the risk.",
                stacklevel=3,
            )
        return when

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = coefficient_table(self.design.names, self.beta, self.covariance, 0.95)
        return f"Cox model: {self.design.formula}", table[["estimate", "se"]], []


def _curve(hazard: Floats, variance: Floats, level: float) -> dict[str, Floats]:
    survival, se = np.exp(-hazard), np.sqrt(np.maximum(variance, 0.0))
    lower, upper = log_limits(survival, se, level)
    return {
        "cumulative_hazard": hazard,
        "cumulative_hazard_se": se,
        "survival": survival,
        "se": survival * se,
        "lower": lower,
        "upper": np.minimum(upper, 1.0),
    }
