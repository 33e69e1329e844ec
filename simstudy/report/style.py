"""The look that all figures share."""

import math
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import matplotlib
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common colour-vision deficiencies.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#555555"
SHADE = "#E3E3E3"

Label = TypeVar("Label", bound=Hashable)


@contextmanager
def theme() -> Iterator[None]:
    """Apply the style to whatever is drawn or saved inside, and to nothing else."""
    settings: dict[Any, Any] = {
        **sns.axes_style("whitegrid"),
        **sns.plotting_context("paper", font_scale=1.05),
        "axes.prop_cycle": matplotlib.cycler(color=PALETTE),  # type: ignore[attr-defined]
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titley": 1.0,  # placing titles automatically takes a sixth of the drawing time
        "axes.formatter.useoffset": False,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.w_pad": 0.06,
        "font.family": "DejaVu Sans",
        "grid.color": "#ECECEC",
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "text.parse_math": False,
    }
    with matplotlib.rc_context(settings):
        yield


def panels(
    count: int = 1,
    *,
    columns: int = 3,
    width: float = 3.4,
    height: float = 2.7,
    sharex: bool = False,
    sharey: bool = False,
) -> tuple[Figure, list[Axes]]:
    """A figure with ``count`` panels of the given size in inches, filled row by row."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    with theme():
        size = (max(width * columns, 5.5), max(height * rows + 0.5, 3.6))
        figure = Figure(figsize=size, layout="constrained")
        axes: list[Axes] = []
        for index in range(count):
            first = axes[0] if axes else None
            shared = {"sharex": first if sharex else None, "sharey": first if sharey else None}
            axes.append(figure.add_subplot(rows, columns, index + 1, **shared))
    return figure, axes


def colours(labels: Iterable[Label]) -> dict[Label, str]:
    """A colour for each distinct label, in order of appearance."""
    return {label: PALETTE[i % len(PALETTE)] for i, label in enumerate(dict.fromkeys(labels))}


def markers(labels: Iterable[Label]) -> dict[Label, str]:
    """A marker for each distinct label, so that colour is never the only cue."""
    return {label: MARKERS[i % len(MARKERS)] for i, label in enumerate(dict.fromkeys(labels))}


def shared_legend(figure: Figure) -> None:
    """One legend above the panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        artists: list[Any] = [*axes.containers, *axes.lines, *axes.collections, *axes.patches]
        for artist in artists:
            label = str(artist.get_label() or "")
            if label and not label.startswith(("_child", "_nolegend", "_container")):
                entries.setdefault(label, artist)
    if not entries:
        return
    longest = max(len(label) for label in entries)
    columns = max(1, min(len(entries), int(figure.get_figwidth() / (0.075 * longest + 0.6))))
    labels = [f" {label}" if label.startswith("_") else label for label in entries]
    with theme():
        figure.legend(entries.values(), labels, loc="outside upper center", ncols=columns)
