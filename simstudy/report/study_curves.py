"""Figures of a run whose estimands form curves."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from simstudy.report.marks import Z, by_method, facets, finish, mark_ideal
from simstudy.report.measures import COVERAGES, label, scale
from simstudy.report.style import GREY, PALETTE, colours, panels, shared_legend
from simstudy.report.view import View


def _points(view: View, measure: str) -> pd.DataFrame:
    rows = view.rows(measure)
    return rows[rows[view.axis].notna()]


def true_and_mean(view: View) -> Figure | None:
    """Each true curve as a line, and the mean estimates as points."""
    mean, truth = _points(view, "mean"), _points(view, "truth")
    if mean.empty:
        return None
    family, *members = view.curve_keys or ["method"]
    rows = pd.concat([mean, truth])
    rows["curve"] = [name or "curve" for name in view.names(rows, members)]
    # Differences have a scale of their own, so they get their own panels.
    contrast = rows["curve"].str.contains(" - ", regex=False)
    rows["panel"] = pd.Series(view.names(rows, [family]), rows.index)
    rows["panel"] += contrast.map({True: ", differences", False: ""})
    rows = rows.iloc[contrast.argsort(kind="stable")]
    colour = colours(rows["curve"])
    figure, parts = facets(rows, columns=4 if rows["panel"].nunique() > 6 else 3, height=2.7)
    for axes, part in parts:
        for name, curve in part.groupby("curve", sort=False):
            true = curve[curve["measure"] == "truth"].drop_duplicates(view.axis)
            if len(true):
                sns.lineplot(
                    true,
                    x=view.axis,
                    y="value",
                    color=colour[name],
                    errorbar=None,
                    legend=False,
                    ax=axes,
                )
                axes.lines[-1].set_label(name)
            for rows_of, style, _ in by_method(view, curve[curve["measure"] == "mean"]):
                style.update(color=colour[name], label=None, markerfacecolor="none")
                axes.plot(rows_of[view.axis], rows_of["value"], linestyle="", **style)
        axes.set(xlabel="", ylabel="")
    for _, style, _ in by_method(view, mean):
        style.update(color=GREY, label=f"mean of {style['label']}")
        figure.axes[-1].plot([], [], linestyle="", markerfacecolor="none", **style)
    return finish(figure, str(view.axis).capitalize(), "True value (line) and mean estimate")


def one_band(view: View) -> Figure | None:
    """The first replicate's estimates and bands around the true curves."""
    table = view.first_replicates(0, 1)
    if "band_lower" not in table:
        return None
    rows = view.labelled(table[table[view.axis].notna() & table["band_lower"].notna()])
    if rows.empty:
        return None
    figure, parts = facets(rows)
    for axes, part in parts:
        part = part.sort_values(view.axis, kind="stable")
        for curve, style, _ in by_method(view, part):
            x, colour = curve[view.axis], style["color"]
            limits = (curve["band_lower"], curve["band_upper"])
            axes.fill_between(x, *limits, facecolor=(colour, 0.1), edgecolor=colour, linewidth=0.7)
            axes.plot(x, curve["estimate"], linewidth=0.8, **style)
        true = part.drop_duplicates(view.axis)
        axes.plot(true[view.axis], true["truth"], color="black", linewidth=1.4, label="truth")
    return finish(figure, str(view.axis).capitalize(), "Estimate and simultaneous band")


def along_axis(view: View, measure: str) -> Figure | None:
    """A pointwise measure along each curve."""
    rows = _points(view, measure)
    if rows.empty:
        return None
    figure, parts = facets(rows, sharey=measure in COVERAGES)
    for axes, part in parts:
        mark_ideal(axes, view, measure, part)
        for curve, style, _ in by_method(view, part.sort_values(view.axis, kind="stable")):
            x, y = curve[view.axis], curve["value"] * scale(measure)
            axes.plot(x, y, linewidth=1, **style)
            if measure == "bias":
                margin = Z * curve["mcse"]
                axes.fill_between(x, y - margin, y + margin, color=style["color"], alpha=0.1, lw=0)
    return finish(figure, str(view.axis).capitalize(), label(measure))


def windows(table: pd.DataFrame) -> Figure:
    """The expected numbers at risk at each landmark, by what happens within the window."""
    horizons = list(table.groupby("horizon"))
    figure, axes = panels(len(horizons), width=5 if len(horizons) < 3 else 3.4, sharey=True)
    for panel, (horizon, rows) in zip(axes, horizons, strict=True):
        rows = rows.sort_values("landmark")
        width = 0.8 * rows["landmark"].diff().min() if len(rows) > 1 else 0.8
        stacks = {
            "event in the window": (rows["n_events"], PALETTE[1]),
            "censored in the window": (rows["n_censored"], PALETTE[7]),
            "others at risk": (
                rows["n_at_risk"] - rows["n_events"] - rows["n_censored"],
                PALETTE[5],
            ),
        }
        bottom = 0.0
        for name, (count, colour) in stacks.items():
            panel.bar(rows["landmark"], count, width, bottom=bottom, color=colour, label=name)
            bottom = bottom + count
        panel.set(xlabel="Landmark", ylabel="Expected subjects", title=f"Horizon {horizon:g}")
        panel.grid(False, axis="x")
    shared_legend(figure)
    return figure
