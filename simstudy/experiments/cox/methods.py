"""The analyses that the Cox studies compare. Each fits the scenario's own terms."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from estimators.columns import numeric_column
from estimators.cox.diagnostics import TimeTransform
from estimators.cox.elastic_net import elastic_net_cox
from estimators.cox.fit import Criterion, fit_cox
from estimators.cox.newton import FitError
from estimators.cox.piecewise import fit_piecewise_cox
from estimators.cox.stepwise import Direction, stepwise_cox
from estimators.cox.time_varying import ConvergenceWarning, fit_time_varying_cox
from estimators.formulas import formula_terms
from simstudy.experiments.cox.experiment import CountingData


def _estimates(coefficients: pd.DataFrame) -> pd.DataFrame:
    return coefficients[["estimate", "se", "lower", "upper", "p_value"]].reset_index()


def _selection(estimates: pd.Series) -> pd.DataFrame:
    table = {"estimate": estimates, "selected": (estimates != 0).astype(float)}
    return pd.DataFrame(table).rename_axis("term").reset_index()


@dataclass(frozen=True)
class StartStop:
    """The Cox model on start-stop rows, with model-based or subject-clustered standard errors."""

    robust: bool = False
    level: float = 0.95

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        cluster = "id" if self.robust else None
        fit = fit_cox(data.formula, data.start_stop, cluster=cluster, level=self.level)
        return _estimates(fit.coefficients)


@dataclass(frozen=True)
class EverTreated:
    """The false model, in which a treatment received at any time counts from time 0."""

    treatment: str
    level: float = 0.95

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        rows = data.start_stop
        ever = pd.Series(numeric_column(rows, self.treatment)).groupby(rows["id"]).transform("max")
        fit = fit_cox(data.formula, rows.assign(**{self.treatment: ever}), level=self.level)
        return _estimates(fit.coefficients)


@dataclass(frozen=True)
class FullLikelihood:
    """The full likelihood, with a baseline that is constant on pieces with equally many events."""

    pieces: int = 10
    level: float = 0.95

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        fit = fit_piecewise_cox(data.formula, data.start_stop, breaks=self.pieces, level=self.level)
        return _estimates(fit.coefficients)


@dataclass(frozen=True)
class Stepwise:
    """A stepwise search by an information criterion. A term left out is estimated as 0."""

    criterion: Criterion = "aic"
    direction: Direction = "both"

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        initial = None if self.direction == "backward" else ()
        chosen = stepwise_cox(
            data.formula,
            data.start_stop,
            criterion=self.criterion,
            direction=self.direction,
            initial=initial,
        )
        every = list(formula_terms(data.formula))
        return _selection(chosen.fit.coefficients["estimate"].reindex(every, fill_value=0.0))


@dataclass(frozen=True)
class ElasticNet:
    """The elastic net (the lasso if alpha is 1), at a penalty chosen by cross-validation."""

    alpha: float = 1.0
    rule: Literal["min", "1se"] = "min"
    folds: int = 5
    lambdas: int = 30

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        path = elastic_net_cox(
            data.formula,
            data.start_stop,
            alpha=self.alpha,
            lambdas=self.lambdas,
            lambda_ratio=0.02,
            folds=self.folds,
            rng=rng,
            tolerance=1e-6,
        )
        return _selection(path.at(self.rule))


@dataclass(frozen=True)
class SchoenfeldTest:
    """The score test of proportional hazards, against a trend in transformed time."""

    transform: TimeTransform = "km"

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        test = fit_cox(data.formula, data.start_stop).test_proportional_hazards(self.transform)
        return test["p_value"].reset_index()


@dataclass(frozen=True)
class ConstancyTest:
    """The Kolmogorov-Smirnov or Cramér-von Mises test on cumulative time-varying coefficients."""

    statistic: Literal["ks", "cvm"] = "ks"
    resamples: int = 499

    def __call__(self, data: CountingData, rng: np.random.Generator) -> pd.DataFrame:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # it becomes a recorded failure
            fit = fit_time_varying_cox(
                data.formula, data.start_stop, resamples=self.resamples, rng=rng
            )
        if not fit.converged:
            raise FitError(fit.status)
        p_values = fit.tests[f"{self.statistic}_p_value"].drop("Intercept")
        return p_values.rename("p_value").reset_index()
