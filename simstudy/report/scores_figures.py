"""Figures of a validation. Each takes tables that hold one horizon."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimators.accuracy.metrics import Metric
from estimators.accuracy.views import TREAT_ALL
from simstudy.report.style import GREY, PALETTE, colours, markers, panels, shared_legend, theme

_THIN: dict[str, Any] = {"color": GREY, "linewidth": 0.9}


def score_curves(
    scores: pd.DataFrame, metrics: Mapping[str, Metric], models: Sequence[str]
) -> Figure:
    """One panel per metric: each model's estimates over landmarks, with its band.

    More than three bands would hide each other, so then the last model's alone is drawn.
    """
    figure, axes = panels(len(metrics), columns=len(metrics), width=10.2 / len(metrics))
    colour, marker = colours(models), markers(models)
    with theme():
        for panel, (name, metric) in zip(axes, metrics.items(), strict=True):
            for model in models:
                rows = _rows(scores, metric=name, model=model).sort_values("landmark")
                _curve(panel, rows, model, colour, marker, band=len(models) <= 3)
                if len(models) > 3 and model == models[-1]:
                    _band(panel, rows, colour[model], f"band of {model}")
            if name == "pe":
                null = _rows(scores, metric="pe0").sort_values("landmark")
                label = "PE0: the same risk for all"
                panel.plot(null["landmark"], null["estimate"], "--", label=label, color=GREY)
            if np.isfinite(metric.null):
                panel.axhline(metric.null, ls=":", label="perfect calibration", **_THIN)
            panel.set(xlabel="Landmark", ylabel=metric.label)
    shared_legend(figure)
    return figure


def difference_curves(
    scores: pd.DataFrame, metrics: Mapping[str, Metric], pairs: Sequence[str]
) -> Figure:
    """One row of panels per pair of models, with pointwise intervals and the band."""
    figure, axes = panels(len(metrics) * len(pairs), columns=len(metrics), height=2.3)
    blue = PALETTE[0]
    cells = [(pair, name) for pair in pairs for name in metrics]
    with theme():
        for panel, (pair, name) in zip(axes, cells, strict=True):
            rows = _rows(scores, metric=name, model=pair).sort_values("landmark")
            _band(panel, rows, blue, "simultaneous band")
            _points(panel, rows["landmark"], rows, "estimate", color=blue, marker="o")
            label = "difference, with pointwise interval"
            panel.plot(rows["landmark"], rows["estimate"], "o-", color=blue, ms=4, label=label)
            panel.axhline(0, ls=":", label="no difference", **_THIN)
            panel.set(
                xlabel="Landmark", ylabel=f"Difference in {_short(name, metrics)}", title=pair
            )
    shared_legend(figure)
    return figure


def calibration_plot(groups: pd.DataFrame, curves: pd.DataFrame, models: Sequence[str]) -> Figure:
    """Observed against predicted risk at each landmark: risk groups and the smooth curve."""
    figure, cells = _by_landmark(groups, most=12)
    colour, marker = colours(models), markers(models)
    top = min(1.0, 1.05 * groups[["predicted", "observed", "upper"]].max(axis=None))
    with theme():
        for panel, landmark in cells:
            panel.plot([0, 1], [0, 1], ls=":", label="perfect calibration", **_THIN)
            for model in models:
                curve = _rows(curves, model=model, landmark=landmark)
                panel.plot(curve["predicted"], curve["observed"], color=colour[model], lw=1.2)
                rows = _rows(groups, model=model, landmark=landmark)
                style = {"color": colour[model], "marker": marker[model], "label": model}
                _points(panel, rows["predicted"], rows, "observed", **style)
            limits = (-0.02 * top, 1.02 * top)
            panel.set(xlabel="Predicted risk", ylabel="Observed risk", xlim=limits, ylim=limits)
    shared_legend(figure)
    return figure


def roc_plot(curves: pd.DataFrame, models: Sequence[str]) -> Figure:
    """Each model's ROC curve, at up to six landmarks."""
    figure, cells = _by_landmark(curves)
    with theme():
        for panel, landmark in cells:
            panel.plot([0, 1], [0, 1], ls=":", label="chance", **_THIN)
            for model, style in _line_styles(models):
                rows = _rows(curves, model=model, landmark=landmark)
                panel.plot(1 - rows["specificity"], rows["sensitivity"], **style)
            panel.set(xlabel="1 − specificity", ylabel="Sensitivity")
    shared_legend(figure)
    return figure


def decision_plot(curves: pd.DataFrame, models: Sequence[str]) -> Figure:
    """Net benefit by threshold, at up to six landmarks, beside treating all and treating none."""
    figure, cells = _by_landmark(curves)
    top = max(curves["net_benefit"].max(), 0.01)
    with theme():
        for panel, landmark in cells:
            everyone = _rows(curves, model=TREAT_ALL, landmark=landmark)
            panel.plot(everyone["threshold"], everyone["net_benefit"], label=TREAT_ALL, **_THIN)
            panel.axhline(0, ls=":", label="treat none", **_THIN)
            for model, style in _line_styles(models):
                rows = _rows(curves, model=model, landmark=landmark)
                panel.plot(rows["threshold"], rows["net_benefit"], **style)
            panel.set(xlabel="Risk threshold", ylabel="Net benefit", ylim=(-0.2 * top, 1.08 * top))
    shared_legend(figure)
    return figure


def subgroup_curves(
    scores: pd.DataFrame, metrics: Mapping[str, Metric], models: Sequence[str]
) -> Figure:
    """One row of panels per model, with a curve for each subgroup."""
    figure, axes = panels(len(metrics) * len(models), columns=len(metrics), height=2.3)
    groups = [str(group) for group in scores["group"].unique()]
    colour, marker = colours(groups), markers(groups)
    cells = [(model, name) for model in models for name in metrics]
    with theme():
        for panel, (model, name) in zip(axes, cells, strict=True):
            for group, rows in _rows(scores, metric=name, model=model).groupby("group", sort=False):
                _curve(panel, rows, str(group), colour, marker, band=len(groups) <= 3)
            panel.set(xlabel="Landmark", ylabel=metrics[name].label, title=model)
    shared_legend(figure)
    return figure


def _short(name: str, metrics: Mapping[str, Metric]) -> str:
    return "PE" if name == "pe" else metrics[name].label


def _rows(table: pd.DataFrame, **keys: object) -> pd.DataFrame:
    return table[np.all([table[name] == value for name, value in keys.items()], axis=0)]


def _by_landmark(table: pd.DataFrame, most: int = 6) -> tuple[Figure, list[tuple[Axes, float]]]:
    """A panel for each landmark, or for an even choice of them when there are many."""
    landmarks = np.unique(table["landmark"])
    shown = np.linspace(0, landmarks.size - 1, min(landmarks.size, most)).round().astype(int)
    columns = 3 if shown.size in (3, 5, 6, 9) else 4
    figure, axes = panels(shown.size, columns=columns, width=10.2 / columns, height=2.6)
    with theme():
        for panel, landmark in zip(axes, landmarks[shown], strict=True):
            panel.set_title(f"Landmark {landmark:g}", y=1)  # a given y spares a slow search
            panel.locator_params(nbins=4)
    return figure, list(zip(axes, landmarks[shown], strict=True))


def _line_styles(models: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    dashes = ("-", "--", "-.")
    for i, (model, colour) in enumerate(colours(models).items()):
        yield model, {"color": colour, "ls": dashes[i % len(dashes)], "label": model, "lw": 1.4}


def _curve(
    panel: Axes,
    rows: pd.DataFrame,
    label: str,
    colour: Mapping[str, str],
    marker: Mapping[str, str],
    band: bool = True,
) -> None:
    rows = rows.sort_values("landmark")
    if band:
        _band(panel, rows, colour[label])
    points = rows["landmark"], rows["estimate"]
    panel.plot(*points, color=colour[label], marker=marker[label], markersize=4, label=label)


def _band(panel: Axes, rows: pd.DataFrame, colour: str, label: str = "") -> None:
    limits = rows["landmark"], rows["band_lower"], rows["band_upper"]
    if len(rows) == 1:
        panel.vlines(*limits, color=colour, alpha=0.25, linewidth=8, label=label)
    else:
        panel.fill_between(*limits, color=colour, alpha=0.15, linewidth=0, label=label)


def _points(panel: Axes, x: pd.Series, rows: pd.DataFrame, y: str, **style: Any) -> None:
    panel.vlines(x, rows["lower"], rows["upper"], color=style["color"], linewidth=0.9, alpha=0.7)
    panel.plot(x, rows[y], ls="", markersize=4, **style)
