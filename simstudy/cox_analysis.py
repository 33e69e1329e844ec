"""A Cox fit to a user's file, with the tables that check it."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.cox.fit import CoxFit, fit_cox
from estimators.cox.follow_up import AUTO
from estimators.cox.inputs import outcome_and_covariates
from estimators.cox.risk_sets import Ties
from estimators.cox.stepwise import Selection, stepwise_cox
from estimators.cox.time_varying import ConvergenceWarning, TimeVaryingFit, fit_time_varying_cox
from estimators.errors import InputError
from estimators.formulas import formula_variables
from simstudy.tables.read import read_table
from simstudy.tables.write import write_csv


@dataclass(frozen=True)
class TimeVarying:
    """Whether to estimate time-varying coefficients too, and how."""

    fit: bool = True
    bandwidth: float = 0.5
    max_time: float | None = None
    seed: int = 1

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"time_varying.seed must be 0 or more, not {self.seed}.")
        if not self.fit and (self.bandwidth, self.max_time, self.seed) != (0.5, None, 1):
            raise InputError("The time_varying settings need time_varying.fit=true.")


@dataclass(frozen=True, eq=False)
class CoxAnalysis:
    """A fit, and the stepwise search and time-varying fit if those were asked for."""

    fit: CoxFit
    selection: Selection | None = None
    time_varying: TimeVaryingFit | None = None

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The results, by file name."""
        fit = self.fit
        kinds = {kind: fit.residuals(kind).to_numpy() for kind in ("martingale", "deviance")}
        tables = {
            "coefficients": fit.coefficients.reset_index(),
            "terms": fit.test_terms().reset_index(),
            "tests": fit.tests.reset_index(),
            "baseline_hazard": fit.model.baseline_hazard(centred=True).rename(
                columns={"cumulative_hazard": "cumulative_hazard_at_means"}
            ),
            "residuals": pd.DataFrame({"row": np.arange(1, len(fit.index) + 1), **kinds}),
        }
        if fit.df and np.ptp(fit.solution.times) > 0:
            tables["proportional_hazards"] = fit.test_proportional_hazards().reset_index()
        if self.selection is not None:
            tables["selection"] = self.selection.steps
        if self.time_varying is not None:
            tests = self.time_varying.tests.assign(converged=self.time_varying.converged)
            tables["time_varying_tests"] = tests.reset_index()
            tables["time_varying_curves"] = self.time_varying.curves
        return tables

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before using the results."""
        found = list(self.fit.cautions)
        if self.selection is not None:
            found.append("Limits and p-values take no account of the stepwise search.")
        if self.time_varying is not None and not self.time_varying.converged:
            found.append(f"Time-varying coefficients: {self.time_varying.status}")
        return found

    def save(self, folder: Path) -> None:
        """Write each table as CSV, and ``model.json``."""
        for name, table in self.tables.items():
            write_csv(table, folder / f"{name}.csv")
        self.fit.model.save(folder / "model.json")


def analyse_cox(
    formula: str,
    data: str | Path | pd.DataFrame,
    *,
    ties: Ties = "efron",
    select: Literal["aic", "bic"] | None = None,
    time_varying: TimeVarying | None = None,
    level: float = 0.95,
    **columns: Any,
) -> CoxAnalysis:
    """Read a table and fit it. ``columns`` are named as for `estimators.fit_cox`."""
    outcome, formula = outcome_and_covariates(formula)
    columns = {"event": "event"} | columns | outcome
    table = _read(data, formula, columns)
    selection = varying = None
    if select is not None:
        selection = stepwise_cox(formula, table, criterion=select, ties=ties, **columns)
        formula = selection.fit.inputs.design.formula
    fit = fit_cox(formula, table, ties=ties, level=level, **columns)
    if time_varying is not None and time_varying.fit:
        named: dict[str, Any] = {"start": None, "id": None} | fit.inputs.columns
        if named.get("cluster", named["id"]) == named["id"]:
            named.pop("cluster", None)  # its standard errors are clustered by subject anyway
        if extra := sorted(named.keys() - {"start", "stop", "event", "id"}):
            raise InputError(f"Time-varying coefficients cannot be fitted with {extra[0]}=.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it is among the cautions
            varying = fit_time_varying_cox(
                formula,
                table,
                bandwidth=time_varying.bandwidth,
                max_time=time_varying.max_time,
                rng=time_varying.seed,
                level=level,
                **named,
            )
    return CoxAnalysis(fit, selection, varying)


def _read(data: str | Path | pd.DataFrame, formula: str, columns: dict[str, Any]) -> pd.DataFrame:
    """The table, with the usual names spelt in lower case whatever the file has."""
    named = {role: name for role, name in columns.items() if name not in (None, AUTO)}
    variables = formula_variables(formula)
    numbers = [named[role] for role in ("start", "stop", "weights", "offset") if role in named]
    groups = [named[role] for role in ("id", "cluster") if role in named]
    strata = named.pop("strata", [])
    strata = [strata] if isinstance(strata, str) else strata
    table = read_table(
        data,
        numbers=numbers,
        events=[named["event"]],
        labels=[name for name in dict.fromkeys(groups) if name not in variables],
        required=[*variables, *strata],
    )
    usual = {"start", "stop", "time", "id"} - set(table.columns)
    taken = {*variables, *strata, *named.values()}
    spelt = {name: str(name).lower() for name in table.columns if name not in taken}
    return table.rename(columns={name: lower for name, lower in spelt.items() if lower in usual})
