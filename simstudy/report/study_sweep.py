"""Figures of a measure across the cells of a sweep."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from simstudy.report.cells import exact
from simstudy.report.marks import Z, by_method, facets, finish, ideal, mark_ideal, note_omitted
from simstudy.report.measures import COVERAGES, OF_CURVES, label, scale
from simstudy.report.style import GREY, panels
from simstudy.report.view import View

_MOST_HEAT_ROWS = 64
_MOST_HEAT_COLUMNS = 24
_MOST_LOOP_PANELS = 10


def per_cell(view: View, measure: str) -> pd.DataFrame:
    """A measure's rows, those of a curve averaged. The mean Monte Carlo SE bounds the average's."""
    rows = view.rows(measure)
    if view.axis is None or measure in OF_CURVES:
        return rows
    along = rows.groupby(["panel", "method"])[view.axis].transform("count") > 0
    rows = rows[~along | rows[view.axis].notna()]
    groups = rows.groupby(["panel", "cell", "method", *view.factors], sort=False, dropna=False)
    return groups.agg({"value": "mean", "mcse": "mean", "replicates": "max"}).reset_index()


def _levels(view: View, factor: str) -> list[object]:
    values = view.summary[factor].drop_duplicates()
    return list(values.sort_values() if pd.api.types.is_numeric_dtype(values) else values)


def against_factor(view: View, measure: str, rows: pd.DataFrame, factor: str) -> Figure:
    """A measure against one swept key, with the other keys at their first values."""
    for other in view.factors:
        if other != factor:
            rows = rows[rows[other].map(exact) == exact(rows[other].iloc[0])]
    levels = _levels(view, factor)
    numeric = pd.api.types.is_numeric_dtype(view.summary[factor])
    places = np.array(levels, float) if numeric else np.arange(len(levels), dtype=float)
    rows = rows.assign(x=[places[levels.index(value)] for value in rows[factor]]).sort_values("x")
    rows = rows.iloc[
        np.argsort(rows["panel"].map(list(view.rows(measure)["panel"]).index), kind="stable")
    ]
    figure, parts = facets(rows, sharey=measure in COVERAGES)
    for axes, part in parts:
        mark_ideal(axes, view, measure, part)
        for line, style, _ in by_method(view, part):
            y, margin = line["value"] * scale(measure), Z * line["mcse"].fillna(0) * scale(measure)
            axes.errorbar(line["x"], y, margin, linewidth=1, elinewidth=0.6, capsize=1.5, **style)
        if numeric and places[0] > 0 and places[-1] >= 8 * places[0]:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
        if len(levels) <= 7 or not numeric:
            names = [exact(level) for level in levels]
            tilt = sum(map(len, names)) > 26
            axes.set_xticks(places, names, rotation=25 * tilt, ha="right" if tilt else "center")
    return finish(figure, factor, label(measure))


def nested_loop(view: View, measure: str, rows: pd.DataFrame) -> Figure:
    """All cells in one line, ordered as nested loops (Rücker and Schwarzer, 2014)."""
    levels = {factor: _levels(view, factor) for factor in view.factors}
    cells = rows.drop_duplicates("cell").set_index("cell")
    ranks = pd.DataFrame({f: cells[f].map(levels[f].index) for f in levels}).sort_values(
        view.factors
    )
    edges = np.arange(len(ranks) + 1) + 0.5
    groups = list(rows.groupby("panel", sort=False))[:_MOST_LOOP_PANELS]
    columns = 2 if len(groups) > 1 and len(ranks) <= 40 else 1
    lines = -(-len(groups) // columns)
    height = 1.6 if lines > 2 else 2.4
    figure, axes = panels(
        columns * (lines + 1), columns=columns, width=10.2 / columns, height=height
    )
    axes[0].get_gridspec().set_height_ratios([*[height] * lines, 0.55 * len(levels) + 0.2])  # type: ignore[union-attr]
    for panel, (title, part) in zip(axes, groups, strict=False):
        mark_ideal(panel, view, measure, part)
        for line, style, _ in by_method(view, part):
            y = line.set_index("cell")["value"].reindex(ranks.index) * scale(measure)
            panel.stairs(
                y, edges, baseline=None, color=style["color"], lw=style["markersize"] / 2.8
            )
            panel.plot(edges[:-1] + 0.5, y, linestyle="", **style)
        panel.set(title=title, xticks=[], xlim=edges[[0, -1]])
        panel.use_sticky_edges = False
    note_omitted(figure, panels=(len(groups), rows["panel"].nunique()))
    for panel in axes[len(groups) : -columns]:
        panel.set_visible(False)
    for panel in axes[-columns:]:
        for row, (factor, values) in enumerate(levels.items()):
            steps = 0.36 * ranks[factor] / max(len(values) - 1, 1) - row
            panel.stairs(steps, edges, baseline=None, color=GREY)
            panel.text(0.55, 0.5 - row, f"{factor}: {', '.join(map(exact, values))}", size="small")
        panel.set(xticks=[], yticks=[], xlim=edges[[0, -1]], ylim=(0.85 - len(levels), 0.9))
        panel.spines[:].set_visible(False)
    return finish(figure, "Scenarios, with each key's values from low step to high", label(measure))


def heat(view: View, measure: str, rows: pd.DataFrame) -> Figure:
    """Cells by estimands and methods, coloured by the distance from the ideal value."""
    column = [
        ", ".join(filter(None, pair)) for pair in zip(rows["panel"], rows["method"], strict=True)
    ]
    rows = rows.assign(column=column)
    rows = rows.iloc[np.argsort(pd.factorize(rows["panel"])[0], kind="stable")]
    table = rows.pivot(index="cell", columns="column", values="value") * scale(measure)
    table = table.loc[rows["cell"].unique(), rows["column"].unique()]
    whole = table.shape
    table = table.iloc[:_MOST_HEAT_ROWS, :_MOST_HEAT_COLUMNS]
    centre = ideal(view, measure) or 0.0
    noise = 4 * scale(measure) * rows["mcse"].fillna(0).median()  # chance alone stays pale
    reach = max(float((table - centre).abs().max().max()), noise, 1e-12)
    width = min(11.0, 0.62 * table.shape[1] + 2 + 0.065 * max(map(len, table.index)))
    height = 0.26 * len(table) + 0.8 + 0.045 * max(map(len, table.columns))
    figure, (axes,) = panels(width=width, height=height)
    sns.heatmap(
        table,
        center=centre,
        vmin=max(centre - reach, 0) if centre else -reach,
        vmax=min(centre + reach, 100) if centre else reach,
        cmap="RdBu",
        annot=table.map(lambda v: f"{v:.1f}" if scale(measure) > 1 else f"{v:.2g}"),
        fmt="",
        annot_kws={"size": 7},
        xticklabels=True,
        yticklabels=True,
        linewidths=0.5,
        cbar_kws={"label": label(measure)},
        ax=axes,
    )
    axes.set_xticklabels(table.columns, rotation=40, ha="right", rotation_mode="anchor")
    axes.tick_params(axis="y", rotation=0)
    axes.set(xlabel="Estimand and method", ylabel="Scenario")
    axes.grid(False)
    note_omitted(figure, rows=(len(table), whole[0]), columns=(table.shape[1], whole[1]))
    return figure
