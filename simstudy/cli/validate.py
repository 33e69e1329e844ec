"""``simstudy validate``: train predictors on a cohort's files, and score them."""

from pathlib import Path
from typing import Any

from estimators.errors import InputError
from estimators.inference.intervals import Interval
from estimators.inference.maxima import Multiplier
from simstudy.tables.censoring import CensoringColumns
from simstudy.validation.cohorts import CohortFiles
from simstudy.validation.validate import validate


def external_cohort(
    *,
    subjects: str | None,
    visits: str | None,
    columns: dict[str, str] | None,
    visit_columns: dict[str, str] | None,
) -> CohortFiles | None:
    """The files of a second cohort, if any of its keys is set."""
    if subjects and visits:
        return CohortFiles(subjects, visits, columns, visit_columns)
    if subjects or visits or columns or visit_columns:
        raise InputError("give both external.subjects and external.visits.")
    return None


def validate_files(
    *,
    subjects: str,
    visits: str,
    marker: str,
    hazard: str,
    landmarks: tuple[float, ...] | float,
    horizon: float | tuple[float, ...],
    association: str | tuple[str, ...],
    baseline: str,
    knots: tuple[float, ...] | None,
    random: str,
    predictors: Any,
    training_fraction: float | None,
    external: CohortFiles | None,
    columns: dict[str, str] | None,
    visit_columns: dict[str, str] | None,
    cause: int | None,
    censoring: CensoringColumns,
    by: str | None,
    thresholds: tuple[float, ...],
    risk_groups: int | None,
    interval: Interval,
    level: float,
    multiplier: Multiplier,
    draws: int,
    seed: int,
    out: Path,
) -> None:
    """Validate and report. conf/validate.yaml describes the arguments."""
    validation = validate(
        subjects,
        visits,
        marker=marker,
        hazard=hazard,
        landmarks=landmarks,
        horizon=horizon,
        predictors=predictors,
        association=association,
        baseline=baseline,
        knots=knots,
        random=random,
        training_fraction=training_fraction,
        external=external,
        columns=columns,
        visit_columns=visit_columns,
        cause=cause,
        censoring=censoring,
        by=by,
        seed=seed,
        thresholds=thresholds,
        risk_groups=risk_groups,
        interval=interval,
        level=level,
        multiplier=multiplier,
        draws=draws,
    )

    # Plotting libraries load slowly, and bad input should not wait for them.
    from simstudy.report.scores import print_evaluation
    from simstudy.report.terminal import print_table
    from simstudy.report.validation import write_validation

    print_table(validation.sizes, "Samples")
    print_evaluation(validation.evaluation)
    write_validation(validation, out)
