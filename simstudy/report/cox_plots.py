"""Figures for Cox models and nonparametric curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from estimators.arrays import Floats
from estimators.columns import is_numeric, numeric_column
from estimators.cox.diagnostics import ResidualKind, transformed_times
from estimators.cox.elastic_net import ElasticNetPath
from estimators.cox.fit import CoxFit
from estimators.cox.lowess import lowess
from estimators.cox.time_varying import TimeVaryingFit
from simstudy.report.style import GREY, PALETTE, colours, panels, shared_legend, theme

MOST_PANELS = 12
MOST_POINTS = 2000
MOST_COEFFICIENTS = 40
_BLUE, _ORANGE = PALETTE[:2]
_DASHES = ("-", "--", "-.", ":")
_CURVES = {
    "survival": "Survival",
    "cumulative_hazard": "Cumulative hazard",
    "mean_count": "Mean number of events",
}


def continuous_variables(fit: CoxFit) -> list[str]:
    """The model's numeric variables that have enough values for a curve."""
    numeric = [name for name, values in fit.variables.items() if is_numeric(values)]
    return [name for name in numeric if np.unique(fit.variables[name][:100_000]).size >= 10]


def linear_coefficients(fit: CoxFit) -> pd.DataFrame:
    """The coefficients but those of penalised splines, which mean nothing one by one."""
    spans = [spline.columns for spline in fit.splines.values()]
    return fit.coefficients.drop(
        index=[name for span in spans for name in fit.solution.x.names[span]]
    )


@theme()
def plot_hazard_ratios(fit: CoxFit) -> Figure:
    """Each coefficient's hazard ratio with its limits."""
    table = linear_coefficients(fit).head(MOST_COEFFICIENTS)
    figure, (axes,) = panels(width=6.5, height=0.28 * len(table) + 0.8)
    lower, ratio, upper = np.exp(table[["lower", "estimate", "upper"]].clip(-30, 30).to_numpy().T)
    places = np.arange(len(table))
    axes.hlines(places, lower, upper, color=_BLUE, label=f"{fit.level:.0%} limits")
    axes.plot(ratio, places, "o", color=_BLUE, label="Estimate")
    axes.axvline(1, color=GREY, linestyle="--", linewidth=1, label="No effect")
    axes.set(
        xscale="log", xlabel="Hazard ratio per unit", ylabel="Term", ylim=(len(table) - 0.5, -0.5)
    )
    axes.set_yticks(places, list(table.index))
    _plain_log_ticks(axes)
    shared_legend(figure)
    return figure


@theme()
def plot_curves(curves: pd.DataFrame, *, label: str = "Estimate") -> Figure:
    """Step curves with limits, from a nonparametric estimator or a model's predictions."""
    value = next(name for name in _CURVES if name in curves)
    by = next((name for name in ("group", "profile") if name in curves), None)
    groups = (
        [(label, curves)]
        if by is None
        else [(f"{by.capitalize()} {key}", part) for key, part in curves.groupby(by, sort=False)]
    )
    figure, (axes,) = panels(width=6.5, height=3.4)
    origin = 1.0 if value == "survival" else 0.0
    for k, (name, part) in enumerate(groups):
        shown = part.iloc[_spaced(len(part))]
        time = np.append(min(0.0, shown["time"].min()), shown["time"])
        estimate, lower, upper = (
            np.append(origin, shown[key]) for key in (value, "lower", "upper")
        )
        colour = PALETTE[k % len(PALETTE)]
        axes.step(time, estimate, where="post", color=colour, linestyle=_DASHES[k % 4], label=name)
        limits = "Pointwise limits" if k == 0 else None
        axes.fill_between(
            time, lower, upper, step="post", color=colour, alpha=0.15, linewidth=0, label=limits
        )
    axes.set(xlabel="Time", ylabel=_CURVES[value], ylim=(0, 1.02 if origin else None))
    shared_legend(figure)
    return figure


@theme()
def plot_schoenfeld(fit: CoxFit) -> Figure:
    """Scaled Schoenfeld residuals over time. Their smooth estimates each coefficient's course."""
    table = linear_coefficients(fit).head(MOST_PANELS)
    sets, residuals = fit.solution.sets, fit.residuals("scaled_schoenfeld")
    places, times = transformed_times(sets, "km"), sets.by_step(sets.times)
    order = np.argsort(times)
    ticks = order[np.searchsorted(places[order], np.linspace(0, places.max(), 6)[:-1])]
    figure, grid = panels(len(table))
    for axes, (term, estimate) in zip(grid, table["estimate"].items(), strict=True):
        values = residuals[term].to_numpy()
        _scatter(axes, places, values, "Scaled Schoenfeld residual")
        _smooth(axes, places, values)
        axes.axhline(estimate, color=_BLUE, linestyle="--", label="Constant coefficient")
        axes.set_xticks(places[ticks], [f"{time:.3g}" for time in times[ticks]])
        axes.set(title=term, xlabel="Time (Kaplan-Meier spacing)", ylabel="Log hazard ratio")
    shared_legend(figure)
    return figure


@theme()
def plot_functional_form(fit: CoxFit, variables: Sequence[str]) -> Figure:
    """The null model's martingale residuals against each variable."""
    figure, grid = panels(len(variables))
    for axes, name in zip(grid, variables, strict=True):
        values = numeric_column(fit.variables, name)
        _scatter(axes, values, fit.null_residuals, "Row")
        _smooth(axes, values, fit.null_residuals)
        axes.set(xlabel=name, ylabel="Null martingale residual")
    shared_legend(figure)
    return figure


@theme()
def plot_residuals(fit: CoxFit) -> Figure:
    """Martingale and deviance residuals against the linear predictor, and each row's influence."""
    figure, grid = panels(3)
    predictor = fit.solution.beta @ fit.solution.x.values
    kinds: tuple[ResidualKind, ...] = ("martingale", "deviance")
    for axes, kind in zip(grid, kinds, strict=False):
        values = fit.residuals(kind).to_numpy()
        _scatter(axes, predictor, values, "Row")
        _smooth(axes, predictor, values)
        axes.set(xlabel="Linear predictor", ylabel=f"{kind.capitalize()} residual")
    shifts = np.abs(fit.solution.influence / fit.coefficients["se"].to_numpy()).max(axis=1)
    _scatter(grid[2], np.arange(1.0, shifts.size + 1), shifts, "Row")
    grid[2].set(xlabel="Row", ylabel="Largest |dfbeta|, in SEs")
    shared_legend(figure)
    return figure


@theme()
def plot_term_curves(fit: CoxFit, variables: Sequence[str]) -> Figure:
    """The fitted log hazard ratio as a function of each variable."""
    figure, grid = panels(len(variables))
    for axes, name in zip(grid, variables, strict=True):
        curve = fit.term_curve(name)
        axes.plot(curve["x"], curve["estimate"], color=_BLUE, label="Estimate")
        _ribbon(axes, curve["x"], curve["lower"], curve["upper"], f"{fit.level:.0%} limits")
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=name, ylabel="Log hazard ratio")
    shared_legend(figure)
    return figure


@theme()
def plot_cumulative_coefficients(fit: TimeVaryingFit) -> Figure:
    """Cumulative coefficients, which are straight lines if the effects are constant."""
    terms = list(fit.curves.groupby("term", sort=False))[:MOST_PANELS]
    figure, grid = panels(len(terms))
    for axes, (term, curve) in zip(grid, terms, strict=True):
        time, estimate = curve["time"].to_numpy(), curve["estimate"].to_numpy()
        axes.plot(time, estimate, color=_BLUE, label="Estimate")
        _ribbon(axes, time, curve["lower"], curve["upper"], "Pointwise limits")
        for limit in ("band_lower", "band_upper"):
            axes.plot(time, curve[limit], ":", color=_BLUE, label="Simultaneous band")
        axes.plot(
            [fit.origin, time[-1]], [0, estimate[-1]], "--", color=_ORANGE, label="Constant effect"
        )
        title = term if fit.converged else f"{term} (not converged)"
        axes.set(title=title, xlabel="Time", ylabel="Cumulative coefficient")
    shared_legend(figure)
    return figure


@theme()
def plot_elastic_net(path: ElasticNetPath) -> Figure:
    """The coefficients along the path and, if it was cross-validated, the deviance."""
    summary, coefficients = path.summary, path.coefficients
    validated = "cv_deviance" in summary
    figure, grid = panels(1 + validated, width=4.2, height=3.2)
    entering = (coefficients != 0).sum().sort_values(ascending=False, kind="stable")
    entering = entering.index[entering > 0]
    for term, colour in colours(entering[:6]).items():
        grid[0].plot(coefficients[term], color=colour, label=term, zorder=3)
    if len(entering) > 6:
        grid[0].plot(coefficients[entering[6:]], color="#BBBBBB", linewidth=0.6)[0].set_label(
            "Later terms"
        )
    grid[0].set(xscale="log", xlabel="Penalty lambda", ylabel="Log hazard ratio")
    if validated:
        deviance, se = summary["cv_deviance"], summary["cv_se"]
        grid[1].plot(deviance, color="black", label="Deviance")
        _ribbon(grid[1], summary.index, deviance - se, deviance + se, "One SE")
        grid[1].set(xscale="log", xlabel="Penalty lambda", ylabel="Held-out deviance per row")
        for axes in grid:
            axes.axvline(path.lambda_min, color=GREY, linestyle="--", label="lambda_min")
            axes.axvline(path.lambda_1se, color=GREY, linestyle=":", label="lambda_1se")
    for axes in grid:
        _plain_log_ticks(axes)
    shared_legend(figure)
    return figure


def _plain_log_ticks(axes: Axes) -> None:
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 100 else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _spaced(size: int, most: int = MOST_POINTS) -> Any:
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


def _scatter(axes: Axes, x: Floats, y: Floats, label: str) -> None:
    """Draw the points, or if there are too many an even sample of them and the most extreme."""
    shown = _spaced(x.size)
    if x.size > MOST_POINTS:
        shown = np.union1d(shown, np.argpartition(np.abs(y), -20)[-20:])
    axes.plot(x[shown], y[shown], ".", color=GREY, alpha=0.45, markersize=4, label=label)


def _smooth(axes: Axes, x: Floats, y: Floats) -> None:
    sample = _spaced(x.size, 100_000)
    smooth = lowess(x[sample], y[sample], points=50)
    axes.plot(smooth["x"], smooth["smooth"], color=_ORANGE, linewidth=1.8, label="Lowess")


def _ribbon(axes: Axes, x: Any, lower: Any, upper: Any, label: str) -> None:
    axes.fill_between(x, lower, upper, color=_BLUE, alpha=0.18, linewidth=0, label=label)
