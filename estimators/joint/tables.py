"""Reading and checking the tables of subjects and of their visits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.columns import Table, as_numbers, column, is_numeric, row_count, row_listing
from estimators.errors import InputError, listing, refuse, suggestion
from estimators.formulas import evaluate_expression, expression_variables
from estimators.joint.history import SAME_TIME, History

MAX_CAUSES = 9


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Checked outcomes and marker histories, in the order of the subjects table."""

    time: Floats
    event: Ints
    history: History
    skipped: int
    """Visits at which the marker is missing."""


def read_follow_up(
    subjects: Table, visits: Table, marker: str, *, competing: bool = False
) -> FollowUp:
    """Check the tables for a fit, listing all problems at once, and join them by id.

    Event codes are 0 and 1, or with `competing` 0, 1, 2, ...
    """
    refuse(
        absent_columns(subjects, "subjects", ["id", "time", "event"])
        + absent_columns(visits, "visits", ["id", "time", *marker_columns(marker, visits)])
    )
    time, event = _numbers(subjects, "subjects", "time"), _numbers(subjects, "subjects", "event")
    owner, when = match_ids(subjects, visits), _numbers(visits, "visits", "time")
    value = marker_values(marker, visits)
    late = (owner >= 0) & (when > np.append(time, np.inf)[owner] * (1 + SAME_TIME))
    if competing:
        wrong_code = f"event is not a whole number from 0 to {MAX_CAUSES} in {{}}."
    else:
        wrong_code = (
            "event is neither 0 (censored) nor 1 in {}. If it is coded 1/2, subtract 1. "
            "If the codes are competing causes, set competing to true."
        )
    in_subjects = {
        "time is missing or negative in {}.": ~(time >= 0),
        "event is missing in {}.": np.isnan(event),
        wrong_code: ~np.isin(event, range(MAX_CAUSES + 1 if competing else 2)) & ~np.isnan(event),
        "an event at time 0 in {}. Events need a positive time.": (time == 0) & (event > 0),
    }
    in_visits = {
        "the id is not among the subjects in {}. Remove those visits.": owner < 0,
        "time is missing or negative in {}.": ~(when >= 0),
        "a visit is after the end of its subject's follow-up in {}. "
        "Check that both tables use one unit of time, or remove those visits.": late,
    }
    refuse(
        _row_problems(subjects, "subjects", in_subjects)
        + _row_problems(visits, "visits", in_visits)
    )
    seen = ~np.isnan(value)
    history = History.from_long(owner[seen], when[seen], value[seen], time.size)
    return FollowUp(time, event.astype(np.int64), history, int((~seen).sum()))


def read_history(subjects: Table, visits: Table, marker: str) -> History:
    """The subjects' marker histories. Outcomes are not read, nor other subjects' visits."""
    refuse(
        absent_columns(subjects, "subjects", ["id"])
        + absent_columns(visits, "visits", ["id", "time", *marker_columns(marker, visits)])
    )
    owner, when = match_ids(subjects, visits), _numbers(visits, "visits", "time")
    value = marker_values(marker, visits)
    seen = (owner >= 0) & ~np.isnan(value)
    untimed = {"time is missing or negative in {}.": seen & ~(when >= 0)}
    refuse(_row_problems(visits, "visits", untimed))
    return History.from_long(owner[seen], when[seen], value[seen], row_count(subjects))


def match_ids(subjects: Table, visits: Table) -> Ints:
    """Each visit's row in `subjects`, or -1. Ids are compared as text: 7 is "7", but not "007"."""
    own, wanted = column(subjects, "id"), column(visits, "id")
    unnamed = {"subjects": np.asarray(pd.isna(own)), "visits": np.asarray(pd.isna(wanted))}
    refuse([f"{k}: id is missing in {row_listing(v)}." for k, v in unnamed.items() if v.any()])
    codes, wanted = pd.factorize(wanted)
    if not (is_numeric(own) and is_numeric(wanted)):
        own, wanted = _as_text(own), _as_text(wanted)
    index = pd.Index(own)
    if not index.is_unique:
        repeated = index.duplicated(keep=False)
        message = "an id is repeated in {}. Give one row per subject."
        refuse(_row_problems(subjects, "subjects", {message: repeated}))
    found = index.get_indexer(wanted)
    if (found < 0).any():
        _refuse_respelt(index.delete(found[found >= 0]), wanted[found < 0])
    return np.asarray(found[codes], dtype=np.int64)


def marker_columns(marker: str, visits: Table) -> tuple[str, ...]:
    """The columns that give a marker, which is a column or an expression such as ``log(bili)``."""
    return (marker,) if marker in visits else expression_variables(marker)


def marker_values(marker: str, visits: Table) -> Floats:
    """The marker at each visit, NaN where it was not measured."""
    if marker in visits:
        return _numbers(visits, "visits", marker)
    parts = {name: _numbers(visits, "visits", name) for name in expression_variables(marker)}
    missing = np.isnan(list(parts.values())).any(axis=0)
    if missing.all():
        return np.full(missing.size, np.nan)
    # A measured visit stands in for the others, so that messages count rows correctly.
    filled = {name: np.where(missing, part[missing.argmin()], part) for name, part in parts.items()}
    return np.where(missing, np.nan, evaluate_expression(marker, filled))


def absent_columns(table: Table, label: str, names: list[str]) -> list[str]:
    """A message for each of the columns that the table lacks."""
    row_count(table)  # refuses what is not a table
    return [
        f"{label} has no column '{name}'. {suggestion(name, table)}"
        for name in dict.fromkeys(names)
        if name not in table
    ]


def _numbers(table: Table, label: str, name: str) -> Floats:
    try:
        return as_numbers(column(table, name), name, allow_missing=True)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def _row_problems(table: Table, label: str, checks: dict[str, Bools]) -> list[str]:
    """The message of each check that marks a row, with the rows and their ids in place of {}."""
    return [
        f"{label}: "
        + message.format(
            f"{row_listing(rows)} (id {listing(pd.unique(column(table, 'id')[rows]))})"
        )
        for message, rows in checks.items()
        if rows.any()
    ]


def _as_text(ids: Any) -> Any:
    if pd.api.types.infer_dtype(ids) == "string":
        return ids
    labels = [int(x) if isinstance(x, float) and x.is_integer() else x for x in ids.tolist()]
    return np.array([str(label) for label in labels], dtype=object)


def _refuse_respelt(unvisited: Any, unclaimed: Any) -> None:
    """Refuse ids that differ only in spelling, whose visits would be lost without a word."""

    def plain(label: str) -> str:
        return label.strip().lower().lstrip("0").removesuffix(".0")

    known = {plain(label): label for label in _as_text(unvisited)}
    pairs = [f"'{known[plain(x)]}' and '{x}'" for x in _as_text(unclaimed) if plain(x) in known]
    if pairs:
        raise InputError(f"subjects and visits spell ids differently: {listing(pairs, 3)}.")
