"""Lollipop and zip plots."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.performance.pointwise import interval
from simstudy.report.marks import Z, by_method, facets, finish, ideal, mark_ideal, note_omitted
from simstudy.report.measures import label, scale
from simstudy.report.overview import varying
from simstudy.report.style import GREY, PALETTE, panels, shared_legend
from simstudy.report.view import MOST_PANELS, View

_MOST_ROWS = 40
_ZIP_REPLICATES = 1000
_ZIP_PANELS = 12


def _lollipops(
    axes: Axes, view: View, measure: str, rows: pd.DataFrame, names: Sequence[str]
) -> None:
    """``rows["row"]`` names each value's place among ``names``."""
    rows = rows[rows["row"].isin(names)]
    if len(rows):
        mark_ideal(axes, view, measure, rows, upright=True)
    for part, style, offset in by_method(view, rows):
        y, x = part["row"].map(list(names).index) + 0.7 * offset, part["value"] * scale(measure)
        axes.hlines(y, ideal(view, measure) or 0, x, color=style["color"], linewidth=0.7, alpha=0.5)
        margin = Z * part["mcse"].fillna(0) * scale(measure)
        axes.errorbar(x, y, xerr=margin, linestyle="", linewidth=1.3, capsize=2, **style)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False, axis="y")
    axes.locator_params(axis="x", nbins=4)


def _height(view: View, names: Sequence[str]) -> float:
    return 0.7 + len(names) * min(0.12 + 0.08 * len(view.methods), 0.6)


def lollipop(view: View, measures: Sequence[str]) -> Figure | None:
    """One panel per measure, one row per estimand or curve."""
    drawn = {m: rows.assign(row=rows["panel"]) for m in measures if len(rows := view.rows(m))}
    if not drawn:
        return None
    names = list(dict.fromkeys(name for rows in drawn.values() for name in rows["row"]))[
        :_MOST_ROWS
    ]
    width = 3.4 if len(drawn) > 2 else 4.6 if len(drawn) == 2 else 6.5
    figure, axes = panels(len(drawn), width=width, height=_height(view, names), sharey=True)
    for number, (panel, (measure, rows)) in enumerate(zip(axes, drawn.items(), strict=True)):
        _lollipops(panel, view, measure, rows, names)
        panel.set_xlabel(label(measure))
        panel.tick_params(labelleft=number % 3 == 0)
    note_omitted(figure, rows=(len(names), max(r["row"].nunique() for r in drawn.values())))
    figure.supylabel("Curve" if view.axis else "Estimand", size="medium")
    shared_legend(figure)
    return figure


def lollipop_by_cell(view: View, measure: str, rows: pd.DataFrame) -> Figure:
    """One panel per estimand or curve, one row per cell of the sweep."""
    names = list(dict.fromkeys(rows["cell"]))[:_MOST_ROWS]
    height = _height(view, names)
    most = 3 * max(1, int(16 / height))
    figure, parts = facets(rows, most=most, columns=3, height=height, sharey=True)
    for number, (axes, part) in enumerate(parts):
        _lollipops(axes, view, measure, part.assign(row=part["cell"]), names)
        axes.tick_params(labelleft=number % 3 == 0)
    note_omitted(figure, scenarios=(len(names), rows["cell"].nunique()))
    return finish(figure, label(measure), "Scenario")


def zip_plot(view: View) -> Figure | None:
    """Each replicate's interval around the truth, ranked by how far it is from covering."""
    covered = view.rows("coverage")
    if covered.empty:
        return None
    if view.axis and covered[view.axis].notna().any():
        points = covered[view.axis].dropna().unique()
        covered = covered[covered[view.axis] == points[len(points) // 2]]
    methods = covered["method"].nunique()
    # One estimand across a sweep's cells; in a single run, one from each family of estimands.
    family = view.curve_keys[:1] or ["panel"]
    estimands = covered.drop_duplicates(family).head(
        1 if view.factors else MOST_PANELS // min(methods, 4)
    )
    shown = [*view.factors, *view.curve_keys, *([view.axis] if view.axis else [])]
    tables = []
    for run in np.unique(
        np.linspace(0, len(view.runs) - 1, max(2, _ZIP_PANELS // methods)).round()
    ):
        table = view.first_replicates(int(run), _ZIP_REPLICATES)
        table = table.merge(estimands[view.keys]) if view.keys else table
        tables.append(_intervals(table, view.level))
    rows = pd.concat(tables, ignore_index=True)
    if rows.empty:
        return None
    named = varying(rows, shown)
    rows["panel"] = view.names(rows, [*named, "method"])
    common = view.names(rows.head(1), [name for name in shown if name not in named])[0]
    columns = methods if 2 < methods <= 4 else 2 if rows["panel"].nunique() <= 4 else 4
    figure, parts = facets(rows, columns=columns, height=2.6, sharex=bool(view.factors))
    for axes, part in parts:
        part = part.sort_values("distance")
        rank = 100 * (np.arange(len(part)) + 0.5) / len(part)
        covers = ((part["lower"] <= 0) & (part["upper"] >= 0)).to_numpy()
        width = min(2.0, max(0.35, 130 / len(part)))
        for name, chosen, colour in (("covers", covers, 5), ("misses", ~covers, 1)):
            limits = (part["lower"][chosen], part["upper"][chosen])
            axes.hlines(rank[chosen], *limits, color=PALETTE[colour], linewidth=width)
            axes.plot([], [], color=PALETTE[colour], label=name)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.axhline(100 * view.level, color=GREY, linewidth=0.8, linestyle="--", label="nominal")
        axes.set_ylim(0, 101)
        axes.locator_params(axis="x", nbins=3)
    return finish(
        figure,
        "Interval minus truth" + (f" ({common})" if common else ""),
        "Centile of the distance from the truth",
    )


def _intervals(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Limits relative to the truth, and a distance that passes 1 where an interval misses."""
    limits = interval(table.reindex(columns=["estimate", "se", "lower", "upper"]), level)
    lower, upper = (limit - table["truth"] for limit in limits)
    centre = (table["estimate"] - table["truth"]).fillna((lower + upper) / 2)
    distance = (centre / (centre - lower.where(centre > 0, upper))).fillna(0)
    table = table.assign(lower=lower, upper=upper, distance=distance)
    return table[np.isfinite(lower) & np.isfinite(upper)]
