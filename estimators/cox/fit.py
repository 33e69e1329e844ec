"""`fit_cox` and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.columns import Table, column, numeric_column
from estimators.cox import diagnostics
from estimators.cox.baseline import baselines_at
from estimators.cox.concordance import concordance
from estimators.cox.diagnostics import ResidualKind, TimeTransform
from estimators.cox.follow_up import AUTO, FollowUp, sum_by_group
from estimators.cox.inputs import ModelInputs, read_inputs
from estimators.cox.likelihood import PartialLikelihood
from estimators.cox.lowess import lowess
from estimators.cox.model import CoxModel
from estimators.cox.risk_sets import RiskSets, Ties
from estimators.cox.solve import CoxSolution, solve
from estimators.cox.splines import Spline, effective_df, solve_with_splines
from estimators.cox.tables import (
    Printable,
    chi_squared_table,
    coefficient_table,
    normal_quantile,
    quadratic_form,
)
from estimators.errors import InputError, suggestion

Criterion = Literal["aic", "bic", "bic_subjects", "bic_rows"]


def fit_cox(
    formula: str,
    data: Table,
    *,
    start: str | None = AUTO,
    stop: str = AUTO,
    event: str = "event",
    ties: Ties = "efron",
    strata: str | Sequence[str] | None = None,
    cluster: str | None = None,
    weights: str | None = None,
    offset: str | None = None,
    id: str | None = AUTO,
    level: float = 0.95,
) -> "CoxFit":
    """Fit the intensity ``baseline(t) exp(x(t) beta)`` by maximum partial likelihood.

    A row is at risk at t when start < t <= stop. Data that do not determine the coefficients
    (no events, collinear terms, separation) raise a `FitError` that names the terms.

    Parameters
    ----------
    formula
        The covariates, such as ``"age * sex + pspline(year)"``. R's ``Surv(...) ~`` may precede.
    start, stop, event
        Column names. By default ``start`` is used if there is such a column, and ``stop`` or else
        ``time``. Events are coded 0 and 1.
    strata, cluster, weights, offset
        Columns for separate baselines, sandwich standard errors, case weights, and a fixed term.
        ``strata`` may list several columns.
    id
        The subject, whose rows must not overlap within a stratum. By default ``id``, if present.
    """
    normal_quantile(level)
    roles = {"strata": strata, "cluster": cluster, "weights": weights, "offset": offset, "id": id}
    inputs = read_inputs(formula, data, start=start, stop=stop, event=event, **roles)
    sets = RiskSets.of(inputs.rows, ties)
    solution, splines = (
        solve_with_splines(sets, inputs) if inputs.splines else (solve(sets, inputs.x), {})
    )
    kept = data.copy(deep=False) if isinstance(data, pd.DataFrame) else dict(data)
    return CoxFit(inputs, solution, splines, ties, level, kept)


def cost_per_coefficient(criterion: Criterion, rows: FollowUp) -> float:
    """What a criterion adds to -2 loglik for each coefficient. ``bic`` counts events, as R does."""
    sizes = {"bic": rows.event.sum(), "bic_subjects": rows.n_subjects, "bic_rows": len(rows)}
    if criterion not in ("aic", *sizes):
        known = suggestion(criterion, ["aic", *sizes])
        raise InputError(f"No criterion is called '{criterion}'. {known}")
    return 2.0 if criterion == "aic" else float(np.log(max(sizes[criterion], 1)))


@dataclass(frozen=True, eq=False, repr=False)
class CoxFit(Printable):
    """A fitted Cox model. Tests, residuals and curves are computed when first asked for."""

    inputs: ModelInputs
    solution: CoxSolution
    splines: dict[str, Spline]
    ties: Ties
    level: float
    data: Table

    @cached_property
    def variables(self) -> dict[str, Any]:
        """The data columns that the formula reads."""
        return {name: column(self.data, name) for name in self.inputs.design.variables}

    @property
    def index(self) -> pd.Index:
        """The rows' labels."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.index
        return pd.RangeIndex(len(self.inputs.rows))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """By term: estimate, se, limits, p-value, z, hazard ratio and, with clusters, naive_se."""
        solution = self.solution
        table = coefficient_table(solution.x.names, solution.beta, solution.covariance, self.level)
        if self.inputs.rows.cluster is not None:
            table["naive_se"] = np.sqrt(np.diag(solution.model_covariance))
        return table

    @property
    def covariance(self) -> pd.DataFrame:
        """The coefficients' covariance matrix, which is the sandwich if there are clusters."""
        names = list(self.solution.x.names)
        return pd.DataFrame(self.solution.covariance, index=names, columns=names)

    @property
    def loglik(self) -> float:
        """The maximised log partial likelihood, without any penalty."""
        return self.solution.loglik

    @property
    def loglik_null(self) -> float:
        """The log partial likelihood at coefficients of 0."""
        return self._null.loglik if self.splines else self.solution.maximum.initial_loglik

    @property
    def n_events(self) -> int:
        """The number of events."""
        return self.solution.sets.event_rows.size

    @cached_property
    def df(self) -> float:
        """The number of coefficients, or with penalised splines the effective number."""
        if self.solution.penalty is None:
            return self.solution.beta.size
        return sum(self._effective_df(span) for span in self.inputs.design.terms.values())

    def criterion(self, name: Criterion) -> float:
        """AIC, or BIC with the number of events (``bic``), subjects or rows as sample size."""
        return -2 * self.loglik + self.df * cost_per_coefficient(name, self.inputs.rows)

    @property
    def aic(self) -> float:
        """-2 loglik + 2 df."""
        return self.criterion("aic")

    @property
    def bic(self) -> float:
        """-2 loglik + log(events) df."""
        return self.criterion("bic")

    @cached_property
    def concordance(self) -> float:
        """Harrell's C of the linear predictor, within strata."""
        rows = self.inputs.rows
        predictor = np.zeros(len(rows)) if rows.offset is None else rows.offset.copy()
        # A matrix product may round equal rows differently, which would break their tie.
        for values, beta in zip(self.solution.x.values, self.solution.beta, strict=True):
            predictor += beta * values
        return concordance(self.solution.sets, predictor)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Tests that all coefficients are 0. ``wald`` and ``robust_score`` allow for clusters."""
        solution, cluster = self.solution, self.inputs.rows.cluster
        chisq = {"likelihood_ratio": 2 * (self.loglik - self.loglik_null)}
        if not self.splines:
            chisq["wald"] = quadratic_form(solution.beta, solution.covariance)
            chisq["score"] = solution.maximum.initial_score_test
        if cluster is not None and not self.splines:
            scores = self._null.score_residuals(solution.x.values) * solution.sets.row_weights
            totals = sum_by_group(scores, cluster)
            chisq["robust_score"] = quadratic_form(totals.sum(axis=1), totals @ totals.T)
        return chi_squared_table(list(chisq), list(chisq.values()), self.df, index="test")

    def test_terms(self) -> pd.DataFrame:
        """A Wald test of each term. A penalised spline gets one for its slope and one for the rest.

        ``se2`` is the frequentist standard error under a penalty; ``se`` allows for its bias too.
        """
        solution = self.solution
        lines: dict[str, list[Any]] = {}
        frequentist = solution.covariance - solution.smoothing_covariance
        for label, span in self.inputs.design.terms.items():
            beta, covariance = solution.beta[span], solution.covariance[span, span]
            chisq, spline = quadratic_form(beta, covariance), self.splines.get(label)
            if spline is None and beta.size > 1:
                lines[label] = [np.nan, np.nan, np.nan, chisq, beta.size]
                continue
            contrast = np.ones(1) if spline is None else spline.slope_contrast(covariance)
            estimate, se = contrast @ beta, np.sqrt(contrast @ covariance @ contrast)
            se2 = np.sqrt(contrast @ frequentist[span, span] @ contrast)
            linear = (estimate / se) ** 2
            lines[label if spline is None else f"{label}, linear"] = [estimate, se, se2, linear, 1]
            if spline is not None:
                rest = [chisq - linear, self._effective_df(span) - 1]
                lines[f"{label}, nonlinear"] = [np.nan, np.nan, np.nan, *rest]
        estimates, ses, ses2, statistics, dfs = np.reshape(list(lines.values()), (-1, 5)).T
        table = chi_squared_table(list(lines), statistics, dfs)
        shown = {"estimate": estimates, "se": ses} | ({"se2": ses2} if self.splines else {})
        return table.assign(**shown)[[*shown, *table.columns]]

    def residuals(self, kind: ResidualKind = "martingale") -> "pd.Series | pd.DataFrame":
        """Residuals in the rows' order and under their index, with a column per term if need be.

        ``schoenfeld`` and ``scaled_schoenfeld`` have one line per event instead, ordered by
        stratum, time and row, and indexed by time and row.
        """
        values, sets, index = (
            diagnostics.residuals(self.solution, kind),
            self.solution.sets,
            self.index,
        )
        if values.ndim == 1:
            return pd.Series(values, index=index, name=kind)
        if kind.endswith("schoenfeld"):
            keys = [sets.by_step(sets.times), index.to_flat_index()[sets.event_rows]]
            index = pd.MultiIndex.from_arrays(keys, names=["time", "row"])
        return pd.DataFrame(values, index=index, columns=list(self.solution.x.names))

    def test_proportional_hazards(self, transform: TimeTransform = "km") -> pd.DataFrame:
        """Score tests for a trend of each term's effect in transformed time, and of all (GLOBAL).

        A penalised spline is tested on one degree of freedom, for a trend in its fitted curve.
        """
        identity, beta = np.eye(self.solution.beta.size), self.solution.beta
        directions = {
            label: beta[None, span] @ identity[span] if label in self.splines else identity[span]
            for label, span in self.inputs.design.terms.items()
        }
        return diagnostics.proportional_hazards_test(self.solution, directions, transform)

    def functional_form(self, variable: str, *, span: float = 0.6) -> pd.DataFrame:
        """The lowess smooth of the null model's martingale residuals against a covariate.

        Its shape suggests how the covariate should enter the model.
        """
        return lowess(self._numbers(variable), self.null_residuals, span=span)

    @cached_property
    def null_residuals(self) -> Floats:
        """The martingale residuals of the model without covariates."""
        return self.inputs.rows.event - self._null.risk * self._null.cumulative_hazard

    def term_curve(self, variable: str, *, points: int = 100) -> pd.DataFrame:
        """The log hazard ratio from the terms in this variable alone, centred over the rows."""
        design, values = self.inputs.design, self._numbers(variable)
        grid = np.linspace(values.min(), values.max(), points)
        own = np.zeros(len(design.names), dtype=bool)
        for label, used in design.term_variables.items():
            own[design.terms[label]] = used == (variable,)
        if not own.any():
            raise InputError(f"No term depends on '{variable}' alone.")
        held = {name: known.take(np.zeros(points, int)) for name, known in self.variables.items()}
        x = (design.matrix(held | {variable: grid}) - self.solution.centre) * own
        estimate, se = x @ self.solution.beta, np.sqrt(np.vecdot(x @ self.solution.covariance, x))
        margin = normal_quantile(self.level) * se
        limits = {"lower": estimate - margin, "upper": estimate + margin}
        return pd.DataFrame({"x": grid, "estimate": estimate, "se": se, **limits})

    @cached_property
    def model(self) -> CoxModel:
        """The model for predictions and storage. Its baseline follows the fit's rule for ties."""
        return self.with_baseline(self.ties)

    def with_baseline(self, ties: Ties) -> CoxModel:
        """The model with Breslow's baseline hazard, or with Efron's correction of it."""
        solution, rows, columns = self.solution, self.inputs.rows, self.inputs.columns
        point = solution.point
        if ties != self.ties:
            point = PartialLikelihood(RiskSets.of(rows, ties), solution.beta @ solution.x.values)
        return CoxModel(
            self.inputs.design,
            solution.beta,
            solution.covariance,
            solution.centre,
            baselines_at(point, solution.x.values),
            last_time=float(rows.stop.max()),
            strata=columns.get("strata"),
            offset=columns.get("offset"),
        )

    @cached_property
    def cautions(self) -> list[str]:
        """Reasons to doubt the standard errors."""
        rows, found = self.inputs.rows, []
        if self.n_events < 10 * self.df:
            found.append(
                f"There are {self.n_events} events for {self.df:.3g} degrees of freedom. "
                "With fewer than 10 for each, limits and p-values are rough."
            )
        if rows.cluster is not None:
            if rows.cluster.max() < 29:
                found.append("With fewer than 30 clusters, robust standard errors are too small.")
            return found
        if rows.recurrent:
            found.append(
                "Subjects have repeated events, which these standard errors take to be "
                f"independent. For robust ones, set cluster to '{self.inputs.columns['id']}'."
            )
        if rows.weights is not None and (rows.weights % 1 != 0).any():
            found.append(
                "These standard errors read the weights as counts. "
                "For sampling weights, set cluster to the subject's id."
            )
        return found

    @property
    def description(self) -> str:
        """The size of the data and the fit's options, in one line."""
        rows, columns = self.inputs.rows, self.inputs.columns
        parts = [f"{len(rows):,} rows"]
        if rows.n_subjects < len(rows):
            parts.append(f"{rows.n_subjects:,} subjects")
        parts += [f"{self.n_events:,} events", f"{self.ties.capitalize()} ties"]
        roles = ("strata", "cluster", "weights", "offset")
        return ", ".join(parts + [f"{role} {columns[role]}" for role in roles if role in columns])

    @cached_property
    def _null(self) -> PartialLikelihood:
        return PartialLikelihood(self.solution.sets, np.zeros(len(self.inputs.rows)))

    def _effective_df(self, span: slice) -> float:
        assert self.solution.penalty is not None
        return effective_df(self.solution.maximum.information, self.solution.penalty, span)

    def _numbers(self, variable: str) -> Floats:
        if variable not in self.variables:
            raise InputError(
                f"'{variable}' is not in the model. {suggestion(variable, self.variables)}"
            )
        return numeric_column(self.variables, variable)

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        chisq, df, p_value = self.tests.loc["likelihood_ratio"]
        test = f"Likelihood ratio {chisq:.2f} on {df:.3g} df, p = {p_value:.3g}. " if df else ""
        table = self.test_terms() if self.splines else self.coefficients
        notes = [f"{test}Log likelihood {self.loglik:.3f}.", *self.cautions]
        return f"Cox model: {self.description}", table, notes
