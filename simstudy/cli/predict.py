"""``simstudy predict``: dynamic risks from a saved joint model."""

from pathlib import Path

import numpy as np
import pandas as pd

from estimators.errors import InputError, listing
from estimators.joint.model import JointModel
from estimators.joint.tables import match_ids
from simstudy.report.terminal import print_note, print_table
from simstudy.tables.cohort import read_cohort
from simstudy.tables.risk_columns import prediction_column
from simstudy.tables.write import write_csv

MOST_PLOTS = 50


def predict(
    *,
    source: str,
    subjects: str,
    visits: str,
    landmarks: float | list[float],
    horizon: float,
    cause: int,
    name: str,
    intervals: bool,
    level: float,
    plot: str | int | list[str | int],
    columns: dict[str, str] | None,
    visit_columns: dict[str, str] | None,
    out: Path,
) -> None:
    model = JointModel.load(source)
    people, seen = read_cohort(
        subjects,
        visits,
        covariates=model.covariates,
        marker=model.marker.name,
        columns=columns,
        visit_columns=visit_columns,
        outcomes=None,
    )
    plotted = _checked_ids(plot, people)
    times = np.unique(landmarks)
    risk = model.predict_risk(people, seen, times, horizon, cause=cause)
    ended = np.zeros(risk.shape, dtype=bool)
    if "time" in people and "event" in people:
        ended = people["time"].to_numpy()[:, None] <= times
    labels = [prediction_column(name, time) for time in times]
    risks = pd.DataFrame(np.where(ended, np.nan, risk), people.index, labels)
    write_csv(people.drop(columns=labels, errors="ignore").join(risks), out / "predictions.csv")
    if intervals:
        limits = model.predict_intervals(people, seen, times, horizon, cause=cause, level=level)
        write_csv(limits[~ended.ravel()], out / "intervals.csv")
    print_table(people[["id"]].join(risks), f"Risk within {horizon:g} of each landmark", most=10)
    _note_unmatched(people, seen)

    if plotted:
        from simstudy.report.joint import add_subjects  # plotting libraries load slowly
        from simstudy.report.page import Page

        page = Page("Dynamic predictions", out)
        add_subjects(page, model, people, seen, plotted, horizon, cause=cause, level=level)
        page.write()


def _checked_ids(plot: str | int | list[str | int], people: pd.DataFrame) -> list[str]:
    ids = [str(item) for item in (plot if isinstance(plot, list) else [plot])]
    if len(ids) > MOST_PLOTS:
        raise InputError(f"plot takes up to {MOST_PLOTS} ids, not {len(ids)}.")
    if unknown := [item for item in ids if not (people["id"] == item).any()]:
        raise InputError(f"plot names ids that are not among the subjects: {listing(unknown)}.")
    return ids


def _note_unmatched(people: pd.DataFrame, seen: pd.DataFrame) -> None:
    owner = match_ids(people, seen)
    if unvisited := len(people) - np.unique(owner[owner >= 0]).size:
        print_note(
            f"{unvisited:,} of the subjects had no visit: their risks do not use the marker."
        )
    if unclaimed := np.count_nonzero(owner < 0):
        print_note(f"{unclaimed:,} of the visits belong to other ids, and were not used.")
