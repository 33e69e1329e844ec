"""The report of ``simstudy fit model=cox``."""

from pathlib import Path

import numpy as np
import pandas as pd

from estimators.cox.curves import curve_table
from estimators.cox.fit import CoxFit
from simstudy.cox_analysis import CoxAnalysis
from simstudy.report import cox_plots as plots
from simstudy.report.page import Page
from simstudy.report.terminal import print_note, print_table


def print_analysis(analysis: CoxAnalysis) -> None:
    """Show the main tables in the terminal."""
    fit, tables = analysis.fit, analysis.tables
    print(f"Cox model: {fit.description}\n{_summary(fit)}")
    if len(ratios := _hazard_ratios(fit)):
        print_table(ratios, "Coefficients")
    titles = {
        "selection": "Stepwise search",
        "terms": "Wald tests of the terms" if _has_blocks(fit) else "",
        "proportional_hazards": "Tests of proportional hazards",
        "time_varying_tests": "Tests of constant effects",
    }
    for name, title in titles.items():
        if title and name in tables:
            print_table(tables[name], title)
    for caution in analysis.cautions:
        print_note(caution)


def write_report(analysis: CoxAnalysis, folder: Path) -> Path:
    """Write ``report.html`` and its figures."""
    fit, page = analysis.fit, Page("Cox model", folder)
    page.text(f"Covariates: {fit.inputs.design.formula}. Data: {fit.description}.")
    page.text(_summary(fit))
    for caution in analysis.cautions:
        page.warning(caution)
    if analysis.selection is not None:
        page.heading("Selection")
        page.table(analysis.tables["selection"], "The starting model and each move.")
    if fit.df:
        _effects(page, analysis)
    _outcome(page, fit)
    if "proportional_hazards" in analysis.tables:
        _proportional_hazards(page, analysis)
        _residuals(page, fit)
    return page.write()


def _summary(fit: CoxFit) -> str:
    return (
        f"Log partial likelihood {fit.loglik:.2f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}, "
        f"concordance {fit.concordance:.3f}."
    )


def _has_blocks(fit: CoxFit) -> bool:
    return len(fit.inputs.design.terms) < len(fit.inputs.design.names)


def _hazard_ratios(fit: CoxFit) -> pd.DataFrame:
    table = plots.linear_coefficients(fit)
    limits = np.exp(table[["lower", "upper"]].clip(upper=700)).add_prefix("ratio_")
    errors = table.filter(["estimate", "se", "naive_se", "hazard_ratio"])
    return pd.concat([errors, limits, table["p_value"]], axis=1).reset_index()


def _effects(page: Page, analysis: CoxAnalysis) -> None:
    fit = analysis.fit
    page.heading("Effects")
    if len(ratios := _hazard_ratios(fit)):
        page.table(ratios, f"Log hazard ratios, and hazard ratios with {fit.level:.0%} limits.")
        caption = "Hazard ratios." + _first(len(ratios), plots.MOST_COEFFICIENTS)
        page.figure(plots.plot_hazard_ratios(fit), "hazard_ratios", caption)
    if _has_blocks(fit):
        page.table(analysis.tables["terms"], "Wald tests of each term as a whole.")
    terms = fit.inputs.design.term_variables.items()
    transformed = {used[0] for label, used in terms if len(used) == 1 and label != used[0]}
    if curved := [name for name in plots.continuous_variables(fit) if name in transformed]:
        caption = "Each curve is centred on its mean over the rows." + _first(len(curved))
        page.figure(
            plots.plot_term_curves(fit, curved[: plots.MOST_PANELS]), "term_curves", caption
        )
    caption = "Tests that every coefficient is 0."
    if fit.inputs.rows.cluster is not None:
        caption += " The likelihood-ratio and plain score tests ignore the clusters."
    page.table(analysis.tables["tests"], caption)


def _outcome(page: Page, fit: CoxFit) -> None:
    rows = fit.inputs.rows
    page.heading("Outcome")
    caption = "Unadjusted and unweighted."
    if len(rows.stratum_labels) > 8:
        rows = rows.without("strata")
    elif rows.strata is not None:
        caption += f" The groups are the strata of {fit.inputs.columns['strata']}."
    curves = curve_table(rows, "mean_count" if rows.recurrent else "survival", fit.level)
    label = "Mean count" if rows.recurrent else "Kaplan-Meier"
    page.figure(plots.plot_curves(curves, label=label), "outcome", caption)


def _proportional_hazards(page: Page, analysis: CoxAnalysis) -> None:
    page.heading("Proportional hazards")
    caption = "A small p-value suggests that the effect changes over time."
    if analysis.fit.inputs.rows.cluster is not None:
        caption += " These tests ignore the clusters."
    page.table(analysis.tables["proportional_hazards"], caption)
    if count := len(plots.linear_coefficients(analysis.fit)):
        caption = "Under proportional hazards the smooth is flat." + _first(count)
        page.figure(plots.plot_schoenfeld(analysis.fit), "schoenfeld", caption)
    if (varying := analysis.time_varying) is not None:
        page.heading("Time-varying coefficients")
        (page.text if varying.converged else page.warning)(varying.status)
        caption = "Kolmogorov-Smirnov and Cramér-von Mises tests that each effect is constant."
        page.table(varying.tests.reset_index(), caption)
        caption = "The slope of a curve is the coefficient at that time." + _first(
            len(varying.tests)
        )
        page.figure(plots.plot_cumulative_coefficients(varying), "cumulative_coefficients", caption)


def _residuals(page: Page, fit: CoxFit) -> None:
    page.heading("Residuals")
    if len(fit.index) > plots.MOST_POINTS:
        page.text(
            f"The figures show {plots.MOST_POINTS:,} evenly spaced rows and the 20 most extreme."
        )
    if variables := plots.continuous_variables(fit):
        figure = plots.plot_functional_form(fit, variables[: plots.MOST_PANELS])
        caption = "The smooth suggests the form in which a covariate should enter."
        page.figure(figure, "functional_form", caption + _first(len(variables)))
    caption = "Poorly fitted rows, and how far leaving a row out would move any coefficient."
    page.figure(plots.plot_residuals(fit), "residuals", caption)


def _first(count: int, most: int = plots.MOST_PANELS) -> str:
    return f" The first {most} of {count} are drawn." if count > most else ""
