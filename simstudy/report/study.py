"""The report of a run or a sweep: its page, figures, publication tables and description."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from estimators.errors import refuse, suggestion
from simstudy.report import predictors, study_curves, study_points, study_sweep
from simstudy.report.ademp import as_markdown, describe
from simstudy.report.cells import exact
from simstudy.report.measures import LABELS, OF_CURVES
from simstudy.report.overview import cautions, further_measures, overview, varying, wide
from simstudy.report.page import Page
from simstudy.report.publication import write_publication_table
from simstudy.report.style import theme
from simstudy.report.view import View
from simstudy.results import StudyResult, SweepResult
from simstudy.storage.files import write_text

Drawing = tuple[Figure | None, str, str]

_TABLES = {
    "estimation": ("Point estimates", ("truth", "bias", "empirical_se", "rmse")),
    "inference": (
        "Standard errors and intervals",
        ("model_se", "coverage", "width", "rejection_rate"),
    ),
    "bands": ("Simultaneous bands and whole-curve tests", OF_CURVES),
}
_COMPARISONS = ("bias_difference", "relative_precision", "coverage_difference", "width_difference")
_BARS = "Bars are 95% Monte Carlo intervals."
_ZIP = (
    "Zip plot: the intervals of up to 1,000 replicates, ranked by their distance from the truth. "
    "With correct coverage the colour changes at the dashed line; a lean to one side shows bias."
)


def write_report(
    result: StudyResult | SweepResult,
    folder: str | Path,
    *,
    select: Mapping[str, Any] | None = None,
    measures: Sequence[str] | None = None,
) -> Path:
    """Write ``report.html``, ``figures/``, ``tables/`` and ``ademp.md``; return the page's path.

    ``select`` keeps the rows whose method, keys or swept keys take given values, as in
    ``{"metric": ["r2", "auc"]}``. ``measures`` asks for one table with these columns.
    """
    folder, view = Path(folder), View.of(result, select)
    known = list(dict.fromkeys(view.summary["measure"]))
    refuse([f"No measure '{m}'. {suggestion(m, known)}" for m in measures or () if m not in known])
    records = [run.record for _, run in view.runs if run.record is not None]
    page = Page(records[0].title if records else "Simulation study", folder)
    scenarios = f" in each of {len(view.runs)} scenarios" if view.factors else ""
    page.text(f"{records[0].aims if records else ''} {view.replicates} replicates{scenarios}.")
    for line in cautions(result.failures, result.warnings):
        page.warning(line)
    if isinstance(result, SweepResult):
        for cell in (cell for cell in result.cells if cell.error):
            page.warning(f"The cell {cell.name} has no results. {cell.error}")

    page.heading("Summary")
    if trained := predictors.true_performance(view):
        page.figure(trained[0], "predictors", predictors.CAPTION)
        page.table(trained[1])
    table, reading = overview(view.summary, view.keys, view.axis, view.factors)
    page.table(table, f"{reading}.")
    page.heading("Figures")
    drawings = _of_sweep if view.factors else _of_curves if view.axis else _of_estimands
    with theme():
        for figure, name, caption in drawings(view):
            if figure is not None:
                page.figure(figure, name, caption)
    page.heading("Tables")
    page.text("These are also in tables/, as LaTeX and Markdown. summary.csv has every measure.")
    for name, table, caption in _tables(view, measures):
        page.table(table, caption)
        write_publication_table(table, caption, folder / "tables" / name)
    if isinstance(result, StudyResult):
        for name, table in result.tables.items():
            page.table(table, f"From the experiment: {name.replace('_', ' ')}.")
    if records:
        sections = describe(view, records)
        write_text(folder / "ademp.md", as_markdown(page.title, sections))
        page.heading("Design (ADEMP)")
        for section in sections:
            page.text(f"{section.heading}. {section.text}")
            if section.table is not None:
                page.table(section.table)
    return page.write()


def _tables(view: View, measures: Sequence[str] | None) -> Iterator[tuple[str, pd.DataFrame, str]]:
    wanted: dict[str, tuple[str, Sequence[str]]] = {"performance": ("Performance", measures or ())}
    if not measures:
        wanted = {**_TABLES, "means": ("Means of further columns", further_measures(view.summary))}
    named = varying(view.summary, view.keys)
    fixed = [key for key in view.keys if key not in named and view.summary[key].notna().any()]
    scope = ", ".join(f"{key} {exact(view.summary[key].dropna().iloc[0])}" for key in fixed)
    ending = f"{f' ({scope})' if scope else ''}, over {view.replicates} replicates, with Monte "
    ending += "Carlo standard errors in brackets."
    for name, (title, columns) in wanted.items():
        rows = view.summary[view.summary["measure"].isin(columns)]
        if len(rows):
            keys = [key for key in named if rows[key].notna().any()]
            yield (
                name,
                wide(view.summary, [*view.factors, *keys, "method"], columns),
                title + ending,
            )
    if len(view.comparisons):
        labels = [*view.factors, *named, "method", "reference"]
        columns = (*_COMPARISONS, "rejection_rate_difference")
        caption = "Each method against a reference on the same data sets" + ending
        yield "comparisons", wide(view.comparisons, labels, columns), caption


def _of_curves(view: View) -> Iterator[Drawing]:
    yield study_curves.true_and_mean(view), "curves", "True curves, and the mean estimates."
    yield study_curves.one_band(view), "band", "The first replicate, with its simultaneous bands."
    yield (
        study_curves.along_axis(view, "bias"),
        "bias",
        "Bias. Shading is the 95% Monte Carlo interval, which includes the truth's own error.",
    )
    yield (
        study_curves.along_axis(view, "coverage"),
        "coverage",
        "Coverage of the pointwise intervals. Degenerate points are left out.",
    )
    yield (
        study_points.lollipop(view, ["band_coverage", "curve_rejection_rate"]),
        "band_coverage",
        f"How often the band holds the whole true curve, and any whole-curve test rejects. {_BARS}",
    )
    if (view.summary["measure"] == "curve_rejection_rate").any():
        yield study_curves.along_axis(view, "rejection_rate"), "rejection_rate", "Pointwise tests."
    yield study_points.zip_plot(view), "zip", _ZIP
    if (table := view.runs[0][1].tables.get("windows")) is not None:
        yield study_curves.windows(table), "at_risk", "Those at risk at each landmark."


def _of_estimands(view: View) -> Iterator[Drawing]:
    measures = ["bias", "relative_bias", "rmse", "relative_error", "coverage", "rejection_rate"]
    measures += further_measures(view.summary)[:6]
    yield study_points.lollipop(view, measures), "lollipop", f"Lollipop plot. {_BARS}"
    yield study_points.zip_plot(view), "zip", _ZIP


def _of_sweep(view: View) -> Iterator[Drawing]:
    ranked = ("band_coverage", "coverage", "bias", "curve_rejection_rate", "rejection_rate")
    found = {m: study_sweep.per_cell(view, m) for m in (*ranked, *further_measures(view.summary))}
    if view.axis and found["curve_rejection_rate"].empty:
        del found["rejection_rate"]  # nobody asked whether such a curve is zero
    # The first measure gets every kind of plot, so it is one that the most methods have.
    order = sorted(found, key=lambda measure: -found[measure]["method"].nunique())
    found = {measure: found[measure] for measure in order if len(found[measure])}
    curved = view.axis is not None and view.summary[view.axis].nunique() > 1
    factors = varying(view.summary, view.factors)
    for place, (measure, rows) in enumerate(list(found.items())[:4]):
        averaged = f", averaged over {view.axis}s" if curved and measure not in OF_CURVES else ""
        what = LABELS.get(measure, measure) + averaged
        for factor in factors if place < 2 or len(factors) == 1 else ():
            first = view.names(rows.head(1), [other for other in factors if other != factor])[0]
            yield (
                study_sweep.against_factor(view, measure, rows, factor),
                f"{measure}_by_{factor}",
                f"{what}, against {factor}{f', at {first}' if first else ''}. {_BARS}",
            )
        if place == 0 or len(factors) > 1:
            figure = study_sweep.nested_loop(view, measure, rows)
            yield figure, f"nested_loop_{measure}", f"{what}: nested-loop plot of all scenarios."
        if place == 0:
            yield study_sweep.heat(view, measure, rows), f"heat_{measure}", f"{what}: heat plot."
            figure = study_points.lollipop_by_cell(view, measure, rows)
            yield figure, f"lollipop_{measure}", f"{what}: lollipop plot. {_BARS}"
    yield study_points.zip_plot(view), "zip", _ZIP
