"""Lasso and elastic-net paths for the Cox model, and their cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from estimators.arrays import Floats, Ints
from estimators.columns import Table, as_numbers, column, group_codes, row_listing
from estimators.cox.descent import Descent
from estimators.cox.follow_up import FollowUp
from estimators.cox.inputs import read_inputs
from estimators.cox.likelihood import PartialLikelihood
from estimators.cox.risk_sets import RiskSets, Ties
from estimators.cox.solve import Covariates, FitError, check_size, solve
from estimators.cox.tables import Printable
from estimators.errors import InputError, suggestion
from estimators.formulas import Design

MAX_LAMBDAS = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class ElasticNetPath(Printable):
    """Penalised fits, from the largest penalty to the smallest.

    Attributes
    ----------
    coefficients
        One line per lambda and one column per term, on the covariates' own scales.
    summary
        By lambda: ``n_selected``, ``loglik``, the minimised ``objective`` and, if cross-validated,
        ``cv_loglik``, ``cv_deviance`` per row and its ``cv_se``.
    """

    coefficients: pd.DataFrame
    summary: pd.DataFrame
    alpha: float
    design: Design

    @property
    def lambda_min(self) -> float:
        """The penalty with the best cross-validated likelihood."""
        if "cv_loglik" not in self.summary:
            raise InputError("This path was not cross-validated. Fit it with folds=10.")
        return float(self.summary["cv_loglik"].idxmax())

    @property
    def lambda_1se(self) -> float:
        """The largest penalty whose deviance is within one standard error of the best."""
        limit = self.summary.loc[self.lambda_min, ["cv_deviance", "cv_se"]].sum()
        return float((self.summary["cv_deviance"] <= limit).idxmax())

    def at(self, penalty: float | Literal["min", "1se"] = "min") -> pd.Series:
        """The coefficients at a lambda of the path, or at one chosen by cross-validation."""
        if penalty in ("min", "1se"):
            penalty = self.lambda_min if penalty == "min" else self.lambda_1se
        if isinstance(penalty, str):
            raise InputError(f"The penalty is 'min', '1se' or a number, not '{penalty}'.")
        found = np.isclose(self.coefficients.index, penalty, rtol=1e-6, atol=0)
        if not found.any():
            raise InputError(f"The path has no lambda {penalty:g}. Refit with it among lambdas=.")
        return self.coefficients.iloc[found.argmax()]

    def linear_predictor(
        self, data: Table, penalty: float | Literal["min", "1se"] = "min"
    ) -> Floats:
        """x beta for new rows."""
        return np.asarray(self.design.matrix(data) @ self.at(penalty).to_numpy())

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        notes = []
        if "cv_loglik" in self.summary:
            notes = [f"lambda_min {self.lambda_min:.4g}, lambda_1se {self.lambda_1se:.4g}."]
        return f"Elastic-net Cox path, alpha = {self.alpha:g}", self.summary, notes


def elastic_net_cox(
    formula: str,
    data: Table,
    *,
    alpha: float = 1.0,
    lambdas: int | ArrayLike = 100,
    lambda_ratio: float | None = None,
    penalty_factors: Mapping[str, float] | Sequence[float] | None = None,
    standardize: bool = True,
    folds: int | str | None = None,
    rng: int | np.random.Generator = 1,
    tolerance: float = 1e-8,
    ties: Ties = "efron",
    **columns: str | Sequence[str] | None,
) -> ElasticNetPath:
    """Minimise ``-loglik / rows + lambda sum v (alpha |s b| + (1 - alpha) (s b)² / 2)``.

    s is a covariate's standard deviation over rows, or 1 without ``standardize``, and v its
    penalty factor, rescaled so that the factors average 1.

    Parameters
    ----------
    alpha
        1 is the lasso and 0 is ridge regression.
    lambdas, lambda_ratio
        The penalties, or how many to take from the smallest that selects nothing down to
        ``lambda_ratio`` times that: by default 0.001, or 0.01 with fewer events than covariates.
    penalty_factors
        One per column, or by term or column name with 1 for the rest. 0 leaves a term unpenalised.
    folds, rng
        To cross-validate: a column of fold labels, or how many folds to draw. The rows of one
        cluster, or else of one subject, stay together.
    tolerance
        The largest violation of the optimality conditions, for standardised covariates.
    columns
        ``start, stop, event, strata, cluster, weights, offset, id``, as for `fit_cox`.
    """
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must be from 0 (ridge) to 1 (lasso), not {alpha}.")
    if not 1e-12 <= tolerance <= 1e-2:
        raise InputError(f"tolerance must be from 1e-12 to 0.01, not {tolerance}.")
    inputs = read_inputs(formula, data, **columns)
    inputs.refuse_splines("The elastic net")
    rows, x = inputs.rows, inputs.x
    fold = None if folds is None else _folds(folds, data, rows, rng)
    penalty = _Penalty(alpha, _factors(penalty_factors, inputs.design), standardize, tolerance)
    sets = RiskSets.of(rows.without("cluster"), ties)  # clusters only shape the folds
    problem = _Problem(sets, x.values, x.names, penalty)
    grid = _grid(lambdas, lambda_ratio, problem)
    beta, loglik, objective = problem.path(grid)
    summary = {
        "n_selected": np.count_nonzero(beta, axis=1),
        "loglik": loglik,
        "objective": objective,
    }
    if fold is not None:
        summary |= _cross_validate(sets, x, fold, penalty, grid, ties)
    index = pd.Index(grid, name="lambda")
    coefficients = pd.DataFrame(beta, index=index, columns=pd.Index(x.names, name="term"))
    return ElasticNetPath(coefficients, pd.DataFrame(summary, index=index), alpha, inputs.design)


@dataclass(frozen=True, eq=False)
class _Penalty:
    alpha: float
    factors: Floats
    standardize: bool
    tolerance: float


class _Problem:
    """One data set, standardised, and solved for its unpenalised covariates."""

    def __init__(
        self, sets: RiskSets, x: Floats, names: tuple[str, ...], penalty: _Penalty
    ) -> None:
        free = np.flatnonzero(penalty.factors == 0)
        check_size(sets.rows, free.size)
        shares = sets.row_weights / sets.row_weights.sum()
        mean = x @ shares
        z = x - mean[:, None]
        spread = np.sqrt(np.einsum("ji,ji,i->j", z, z, shares))
        varies = spread > 1e-12 * np.abs(mean)
        self.scale = np.divide(1.0, spread, out=np.zeros_like(spread), where=varies)
        z *= self.scale[:, None]
        unit = 1.0 if penalty.standardize else np.where(varies, self.scale, 1.0)
        self.alpha, self.lasso = penalty.alpha, penalty.factors * unit
        self.ridge = self.lasso * unit
        beta = np.zeros(len(z))
        if free.size:
            unpenalised = Covariates(z, names, mean, varies.astype(float)).select(free)
            beta[free] = solve(sets, unpenalised).beta
        self.descent = Descent(sets, z, beta, penalty.tolerance)

    def largest_lambda(self) -> float:
        """The smallest penalty that selects nothing. Ridge has none: take alpha as 0.001."""
        penalised = self.lasso > 0
        pull = np.abs(self.descent.score[penalised]) / self.lasso[penalised]
        return float(pull.max() / max(self.alpha, 1e-3))

    def path(self, grid: Floats) -> tuple[Floats, Floats, Floats]:
        """The coefficients, log-likelihood and objective at each penalty."""
        descent = self.descent
        beta, (loglik, objective) = np.empty((grid.size, self.scale.size)), np.empty((2, grid.size))
        b = before = descent.beta.copy()
        steps = np.diff(np.log(grid))
        for k, strength in enumerate(grid):
            # The path is smooth, so continuing the last move comes close to the next solution.
            guess = b + (b - before) * (min(steps[k - 1] / steps[k - 2], 2.0) if k > 1 else 0.0)
            guess[guess * b <= 0] = 0.0
            l1, l2 = strength * self.alpha * self.lasso, strength * (1 - self.alpha) * self.ridge
            before, b = b, descent.minimise(l1, l2, guess).copy()
            beta[k], loglik[k] = b * self.scale, descent.point.loglik
            objective[k] = l1 @ np.abs(b) + l2 @ (b * b) / 2 - loglik[k] / descent.size
        return beta, loglik, objective


def _grid(lambdas: int | ArrayLike, ratio: float | None, problem: _Problem) -> Floats:
    counted = isinstance(lambdas, int | np.integer)
    count = np.asarray(lambdas).item() if counted else np.size(lambdas)
    if not 1 <= count <= MAX_LAMBDAS:
        raise InputError(f"A path has from 1 to {MAX_LAMBDAS:,} lambdas, not {count}.")
    if not counted:
        grid = np.unique(as_numbers(np.ravel(lambdas), "lambdas"))[::-1]
        if grid[-1] <= 0:
            raise InputError("lambdas must be positive. For no penalty, use fit_cox.")
        return grid
    if ratio is None:
        ratio = 0.01 if problem.descent.sets.event_rows.size < problem.scale.size else 0.001
    if not 0 < ratio < 1:
        raise InputError(f"lambda_ratio must lie between 0 and 1, not {ratio}.")
    if (largest := problem.largest_lambda()) == 0:
        raise FitError("No penalised covariate varies among those at risk.")
    return largest * ratio ** np.linspace(0, 1, count)


def _factors(given: Mapping[str, float] | Sequence[float] | None, design: Design) -> Floats:
    factors = np.ones(len(design.names))
    if isinstance(given, Mapping):
        places = {name: slice(j, j + 1) for j, name in enumerate(design.names)} | design.terms
        for name, factor in given.items():
            if name not in places:
                raise InputError(f"The formula has no term '{name}'. {suggestion(name, places)}")
            factors[places[name]] = factor
    elif given is not None:
        if np.shape(given) != factors.shape:
            raise InputError(f"penalty_factors needs {factors.size} values, one per column.")
        factors[:] = given
    if not (np.isfinite(factors).all() and (factors >= 0).all() and factors.any()):
        raise InputError("Penalty factors must be finite and at least 0, and one must be positive.")
    return factors / float(factors.mean())


def _folds(folds: int | str, data: Table, rows: FollowUp, rng: int | np.random.Generator) -> Ints:
    """Each row's fold. Drawn folds share the units with events evenly."""
    unit = rows.independent_units
    of_unit = np.empty(unit.max() + 1, dtype=np.int64)
    if isinstance(folds, str):
        fold = group_codes(column(data, folds), folds)[0]
        of_unit[unit] = fold
        if (split := of_unit[unit] != fold).any():
            raise InputError(f"'{folds}' splits a subject between folds, in {row_listing(split)}.")
        if fold.max() == 0:
            raise InputError(f"'{folds}' must have at least two different values.")
        return fold
    if rows.start is not None and rows.subject is None and rows.cluster is None:
        raise InputError("Folds must keep a subject's rows together. Name its column with id=.")
    if not isinstance(folds, int | np.integer) or not 2 <= folds <= of_unit.size:
        raise InputError(f"folds must be a whole number from 2 to {of_unit.size}, not {folds}.")
    has_event = np.bincount(unit, rows.event) > 0
    order = np.argsort(has_event + np.random.default_rng(rng).random(of_unit.size))
    of_unit[order] = np.arange(order.size) % folds
    return of_unit[unit]


def _cross_validate(
    sets: RiskSets, x: Covariates, fold: Ints, penalty: _Penalty, grid: Floats, ties: Ties
) -> dict[str, Floats]:
    """A fold scores loglik(all) - loglik(training) (Verweij and van Houwelingen 1993)."""
    gains, deviances = np.empty((2, fold.max() + 1, grid.size))
    for k in range(len(gains)):
        training = RiskSets.of(sets.rows.subset(fold != k), ties)
        try:
            problem = _Problem(training, x.values.compress(fold != k, axis=1), x.names, penalty)
            beta, loglik, _ = problem.path(grid)
        except FitError as error:
            raise FitError(f"Without fold {k + 1}: {error}") from None
        used = beta.any(axis=0)
        values = x.values[used]
        gains[k] = [PartialLikelihood(sets, b @ values).loglik for b in beta[:, used]] - loglik
        deviances[k] = 2 * (_saturated(sets) - _saturated(training) - gains[k])
    sizes = np.bincount(fold, sets.row_weights)
    mean = deviances.sum(axis=0) / sizes.sum()
    with np.errstate(invalid="ignore"):  # a fit that overflows on a held-out row scores infinity
        variance = np.average((deviances / sizes[:, None] - mean) ** 2, axis=0, weights=sizes)
    se = np.sqrt(variance / (sizes.size - 1))
    return {"cv_loglik": gains.sum(axis=0), "cv_deviance": mean, "cv_se": se}


def _saturated(sets: RiskSets) -> float:
    """The log-likelihood when each risk set holds its events only."""
    totals = sets.by_step(sets.by_time(sets.step_weights))
    return float(-sets.step_weights @ np.log(totals * sets.remaining_shares))
