"""Penalised splines (Eilers and Marx 1996), smoothed to given degrees of freedom (Gray 1992)."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.cox.inputs import ModelInputs
from estimators.cox.risk_sets import RiskSets
from estimators.cox.solve import CoxSolution, FitError, check_size, solve


@dataclass(frozen=True, eq=False)
class Spline:
    """A ``pspline`` term: its columns, its distance between knots and its smoothing.

    The penalty is theta / (1 - theta) / 2 times the sum of squared second differences.
    """

    columns: slice
    spacing: float
    theta: float

    def slope_contrast(self, covariance: Floats) -> Floats:
        """Weights that give the generalised least-squares slope of the term's coefficients."""
        size = len(covariance)
        line = np.column_stack([np.ones(size), self.spacing * np.arange(size)])
        weighted = np.linalg.solve(covariance, line)
        return np.asarray(np.linalg.solve(line.T @ weighted, weighted.T)[1])


def effective_df(information: Floats, penalty: Floats, columns: slice) -> float:
    """Gray's degrees of freedom of one term."""
    inverse = np.linalg.inv(information + penalty)[columns]
    return float(np.trace(np.linalg.solve(inverse[:, columns], inverse @ information @ inverse.T)))


def solve_with_splines(
    sets: RiskSets, inputs: ModelInputs
) -> tuple[CoxSolution, dict[str, Spline]]:
    """Fit, alternating with a search for the penalties that give each term its target df."""
    states, spans, x = inputs.splines, inputs.design.terms, inputs.x
    check_size(sets.rows, len(x.names))
    targets = {label: state["df"][0] for label, state in states.items() if "df" in state}
    thetas = {label: state.get("theta", [0.5])[0] for label, state in states.items()}
    penalty = np.zeros((len(x.names), len(x.names)))
    for label, theta in thetas.items():
        _set_penalty(penalty, spans[label], theta / (1 - theta))
    solution = solve(sets, x, penalty=penalty)
    for _ in range(100):
        information = solution.maximum.information
        gaps = [
            effective_df(information, penalty, spans[label]) - df for label, df in targets.items()
        ]
        if np.abs(gaps).max(initial=0.0) < 1e-7:
            return solution, {
                label: Spline(spans[label], state["knots"][1] - state["knots"][0], thetas[label])
                for label, state in states.items()
            }
        for label, df in targets.items():
            thetas[label] = _tune(information, penalty, spans[label], df, label)
        solution = solve(sets, x, penalty=penalty, start=solution.beta)
    raise FitError("The splines' degrees of freedom did not settle. Lower df, or give theta.")


def _set_penalty(penalty: Floats, columns: slice, strength: float) -> None:
    size = columns.stop - columns.start
    differences = np.diff(np.eye(size + 1), 2, axis=0)[:, 1:]  # the dropped coefficient is 0
    penalty[columns, columns] = strength * differences.T @ differences


def _tune(information: Floats, penalty: Floats, columns: slice, df: float, label: str) -> float:
    """Set one term's penalty so that it has ``df`` at this information, and return its theta."""
    from scipy.optimize import brentq  # slow to import, and most models have no spline

    def excess(log_strength: float) -> float:
        _set_penalty(penalty, columns, np.exp(log_strength))
        return effective_df(information, penalty, columns) - df

    typical = np.log(np.diag(information)[columns].mean())
    if not excess(typical - 12) > 0 > excess(typical + 20):
        raise FitError(f"{label} cannot have {df:g} degrees of freedom on these data. Lower df.")
    strength = np.exp(brentq(excess, typical - 12, typical + 20, xtol=1e-10))
    _set_penalty(penalty, columns, strength)
    return float(strength / (1 + strength))
