"""A real cohort and its simulated likeness, side by side."""

from pathlib import Path

from matplotlib.figure import Figure

from simstudy.report.page import Page
from simstudy.report.style import colours, panels, shared_legend, theme
from simstudy.report.terminal import print_table
from simstudy.scenarios.likeness import Comparison
from simstudy.tables.write import write_csv

_LINES = {"real": "-", "simulated": "--"}


def comparison_figure(comparison: Comparison) -> Figure:
    """Events, censoring, the marker and the visits over time, in both cohorts."""
    labels = {
        "event_free": ("Events", "Probability of no event"),
        "uncensored": ("Censoring", "Probability of no censoring"),
        "marker": ("Marker: median, 10th and 90th percentile", comparison.marker),
        "visits": ("Visits", "Visits so far, if still followed"),
    }
    figure, axes = panels(len(labels), columns=2, width=4.2, height=2.9)
    colour, curves = colours(_LINES), comparison.curves
    with theme():
        for panel, (kind, (title, ylabel)) in zip(axes, labels.items(), strict=True):
            for name, rows in curves[curves["curve"] == kind].groupby("cohort"):
                time, limits = rows["time"], rows[["lower", "upper"]]
                panel.plot(time, rows["value"], _LINES[name], color=colour[name], label=name)
                if kind == "marker":
                    panel.plot(time, limits, _LINES[name], color=colour[name], linewidth=0.7)
                elif name == "real" and kind != "visits":
                    panel.fill_between(
                        time, rows["lower"], rows["upper"], color=colour[name], alpha=0.15,
                        linewidth=0, label="real: 95% pointwise interval",
                    )  # fmt: skip
            panel.set(title=title, xlabel="Time", ylabel=ylabel)
    shared_legend(figure)
    return figure


def add_comparison(page: Page, comparison: Comparison) -> None:
    """Add the figure and the table to a page, and save the numbers beside it."""
    page.figure(
        comparison_figure(comparison),
        "real_and_simulated",
        "Covariates, visit times and censoring are taken from the real cohort. Events and marker "
        "values come from the joint model alone, so a gap in those panels is a lack of fit.",
    )
    page.table(comparison.summary)
    write_csv(comparison.summary, page.folder / "real_and_simulated.csv")
    write_csv(comparison.curves, page.folder / "real_and_simulated_curves.csv")


def write_comparison_page(comparison: Comparison, folder: Path) -> None:
    """Show the comparison in the terminal, and write it as a report of its own."""
    title = "The real cohort and a large simulated one"
    print_table(comparison.summary, title)
    page = Page(title, folder)
    add_comparison(page, comparison)
    page.write()
