"""The files and the report of ``simstudy validate``."""

from pathlib import Path

import pandas as pd

from estimators.errors import InputError
from estimators.prediction.interface import RiskModel
from estimators.prediction.joint import TrainedJoint
from estimators.prediction.model import LandmarkModel
from simstudy.report.cohorts import add_comparison
from simstudy.report.page import Page
from simstudy.report.scores import write_evaluation
from simstudy.scenarios.fitted import fitted_scenario
from simstudy.storage.folder import safe_name
from simstudy.tables.write import write_csv
from simstudy.validation.steps import blaming
from simstudy.validation.validate import Validation


def write_validation(validation: Validation, folder: str | Path) -> Path:
    """Write the fits, predictions, scores and ``report.html``; return the page's path."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(validation.predictions, folder / "predictions.csv")
    write_csv(validation.split, folder / "split.csv")
    page = Page("Validation of dynamic predictors", folder)
    page.text(
        "The predictors were trained on one cohort and scored on an external one."
        if validation.external
        else "The subjects were split at random. The predictors were trained on one sample and "
        "scored on the other, so intervals describe these fits, and another split gives others."
    )
    page.table(validation.sizes)
    write_evaluation(validation.evaluation, page, folder)
    for name, fit in validation.fits.items():
        with blaming(f"Saving predictor '{name}'"):
            table = _save(fit, folder / "fits" / safe_name(name))
        if table is not None:
            page.heading(f"The fit of {name}")
            text, shown = _described(fit, table)
            page.text(text)
            page.table(shown, f"The whole fit is in fits/{safe_name(name)}/.")
    joint = [(name, fit) for name, fit in validation.fits.items() if isinstance(fit, TrainedJoint)]
    for name, fit in joint[-1:]:
        page.heading(f"The training sample beside a cohort simulated from {name}")
        sample = validation.training
        try:
            scenario = fitted_scenario(fit.fit.model, sample.subjects, sample.visits)
            add_comparison(page, scenario.side_by_side())
        except InputError as error:  # a size limit here must not cost the validation
            page.warning(f"No cohort was simulated. {error}")
    return page.write()


def _save(fit: RiskModel, folder: Path) -> pd.DataFrame | None:
    """Save what a model offers to save, and return its coefficients if it has any."""
    table = getattr(fit, "coefficients", None)
    if hasattr(fit, "save"):
        folder.mkdir(parents=True, exist_ok=True)
        fit.save(folder / "model.json")
    if not isinstance(table, pd.DataFrame):
        return None
    folder.mkdir(parents=True, exist_ok=True)
    table = table.reset_index(drop=table.index.name is None)
    write_csv(table, folder / "coefficients.csv")
    return table


def _described(fit: RiskModel, table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """A line about a fit, and the part of its coefficients that is worth a reader's time."""
    if isinstance(fit, TrainedJoint):
        return " ".join(fit.fit.headline()), table
    if not isinstance(fit, LandmarkModel):
        return "Its coefficients, as it reports them.", table
    if table["with_marker"].any():
        table = table[table["with_marker"]]
    usual = {"cause": 1, "penalised": False}
    idle = [name for name, value in usual.items() if (table[name] == value).all()]
    return (
        f"{fit.title}: log hazard ratios, with 95% limits. Anyone without a visit by the landmark "
        "gets the risk from the same model without the marker.",
        table.drop(columns=["with_marker", *idle]),
    )
