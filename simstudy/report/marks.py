"""Drawing steps that the study figures share."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simstudy.report.measures import COVERAGES, REJECTIONS
from simstudy.report.style import GREY, SHADE, colours, markers, panels, shared_legend
from simstudy.report.view import MOST_PANELS, View

Z = 1.96


def facets(
    rows: pd.DataFrame, by: str = "panel", *, most: int = MOST_PANELS, **layout: Any
) -> tuple[Figure, list[tuple[Axes, pd.DataFrame]]]:
    """A titled panel for each of the first values of a column, with its rows."""
    groups = list(rows.groupby(by, sort=False))
    shown = groups[:most]
    layout.setdefault("columns", 2 if len(shown) == 4 else 3 if len(shown) <= 15 else 4)
    layout.setdefault("width", 2.7 if layout["columns"] == 4 else 3.4)
    layout.setdefault("height", 2.2 if len(shown) > 3 else 3.0)
    figure, axes = panels(len(shown), **layout)
    for panel, (title, _) in zip(axes, shown, strict=True):
        whole = str(title).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
        panel.set_title(textwrap.fill(whole, int(12 * layout["width"]), break_long_words=False))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    note_omitted(figure, panels=(most, len(groups)))
    return figure, [(panel, part) for panel, (_, part) in zip(axes, shown, strict=True)]


def note_omitted(figure: Figure, **counts: tuple[int, int]) -> None:
    """Say so where a figure shows only the first so many of its panels, rows or columns."""
    cut = [f"{most} of {total} {name}" for name, (most, total) in counts.items() if total > most]
    if cut:
        note = f"The first {' and '.join(cut)}"
        right = any(text.get_text().startswith("The first") for text in figure.texts)
        figure.text(right, 0, note, ha="right" if right else "left", va="bottom", color=GREY)


def finish(figure: Figure, x: str, y: str) -> Figure:
    """Label the axes once for all panels, and add the legend."""
    figure.supxlabel(x, size="medium")
    figure.supylabel(y, size="medium")
    shared_legend(figure)
    return figure


def by_method(
    view: View, rows: pd.DataFrame
) -> Iterator[tuple[pd.DataFrame, dict[str, Any], float]]:
    """Each method's rows, its style, and an offset between -1/2 and 1/2 that keeps it apart."""
    colour, marker = colours(view.methods), markers(view.methods)
    groups = sorted(rows.groupby("method"), key=lambda group: view.methods.index(group[0]))
    for place, (method, part) in enumerate(groups):
        style = {"color": colour[method], "marker": marker[method], "label": method}
        # Earlier methods are drawn larger, so that they show where results coincide.
        size = 5.2 - 2.4 * place / max(len(groups) - 1, 1)
        yield part, {**style, "markersize": size}, (place + 0.5) / len(groups) - 0.5


def ideal(view: View, measure: str) -> float | None:
    """The value that a measure should have, on its shown scale."""
    if measure in COVERAGES or measure in REJECTIONS:
        return 100 * (view.level if measure in COVERAGES else 1 - view.level)
    return 0.0 if measure in ("bias", "relative_bias", "relative_error") else None


def mark_ideal(
    axes: Axes, view: View, measure: str, rows: pd.DataFrame, *, upright: bool = False
) -> None:
    """A line at the ideal value; for a rate, also the range that chance alone would give."""
    value = ideal(view, measure)
    if value is None:
        return
    line, span = (axes.axvline, axes.axvspan) if upright else (axes.axhline, axes.axhspan)
    line(value, color=GREY, linewidth=0.8, linestyle="--", label="nominal" if value else None)
    if value:
        margin = Z * math.sqrt(value * (100 - value) / rows["replicates"].max())
        limits = (max(value - margin, 0), min(value + margin, 100))
        span(*limits, color=SHADE, linewidth=0, zorder=0, label="95% Monte Carlo limits")
