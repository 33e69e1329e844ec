"""``simstudy evaluate``: score a file of predictions."""

from pathlib import Path

from estimators.errors import InputError
from estimators.inference.intervals import Interval, Options
from estimators.inference.maxima import Multiplier
from simstudy.evaluation import evaluate
from simstudy.tables.censoring import CensoringColumns, combined_labels
from simstudy.tables.predictions import read_predictions


def evaluate_file(
    *,
    data: str,
    horizon: float | tuple[float, ...],
    outcomes: str | None,
    cause: int | None,
    censoring: CensoringColumns,
    models: tuple[str, ...] | str | None,
    landmarks: tuple[float, ...] | float | None,
    columns: dict[str, str] | None,
    outcome_columns: dict[str, str] | None,
    pattern: str,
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
    """Read, score and report. conf/evaluate.yaml describes the arguments."""
    Options(interval, level, multiplier, draws)  # refuse these before a large file is read
    if seed < 0:
        raise InputError("seed cannot be negative.")
    given = read_predictions(
        data,
        horizon=horizon,
        outcomes=outcomes,
        cause=cause,
        models=[models] if isinstance(models, str) else models,
        landmarks=[landmarks] if isinstance(landmarks, float) else landmarks,
        covariates=censoring.columns + ([by] if by else []),
        columns=columns,
        outcome_columns=outcome_columns,
        pattern=pattern,
    )
    evaluation = evaluate(
        given.subjects["time"],
        given.subjects["event"],
        given.risks,
        landmarks=given.landmarks,
        horizon=given.horizons,
        cause=cause,
        censoring=censoring.build(given.subjects, given.landmarks, given.horizons),
        groups=combined_labels(given.subjects, [by]) if by else None,
        risk_groups=risk_groups,
        thresholds=thresholds,
        interval=interval,
        level=level,
        multiplier=multiplier,
        draws=draws,
        rng=seed,
    )

    # Plotting libraries load slowly, and bad input should not wait for them.
    from simstudy.report.page import Page
    from simstudy.report.scores import print_evaluation, write_evaluation

    print_evaluation(evaluation)
    page = Page(f"Validation of {Path(data).name}", out)
    write_evaluation(evaluation, page, out)
    page.write()
