"""Reading a cohort from its two files: one row per subject, and one row per visit."""

from collections.abc import Mapping, Sequence

import pandas as pd

from estimators.errors import InputError, refuse
from estimators.formulas import expression_variables
from simstudy.tables.read import open_renamed, read_table
from simstudy.tables.sheet import Source


def read_cohort(
    subjects: Source,
    visits: Source,
    *,
    covariates: Sequence[str],
    marker: str,
    columns: Mapping[str, str] | None = None,
    visit_columns: Mapping[str, str] | None = None,
    outcomes: bool | None = True,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables, or the problems of both files at once.

    Parameters
    ----------
    marker
        A column of the visits, or an expression such as ``log(bili)``.
    columns, visit_columns
        From our names to those in each file. Where the visits lack ``id`` or ``time``, they are
        looked for under the names that they have among the subjects.
    outcomes
        Whether the subjects need ``time`` and ``event``. None reads them if both are there.
    """
    columns, visit_columns = dict(columns or {}), dict(visit_columns or {})
    tables, problems = [], []
    try:
        if outcomes is None:
            sheet = open_renamed(subjects, ["id"], columns)
            named = "time" in columns or "event" in columns
            outcomes = named or bool(sheet.find("time") and sheet.find("event"))
        numbers, events = (["time"], ["event"]) if outcomes else ([], [])
        tables.append(
            read_table(
                subjects, numbers=numbers, events=events, labels=["id"], required=covariates,
                rename=columns,
            )
        )  # fmt: skip
    except InputError as error:
        problems.append(str(error))
    try:
        tables.append(_read_visits(visits, marker, visit_columns, columns))
    except InputError as error:
        problems.append(str(error))
    refuse(problems)
    return tables[0], tables[1]


def _read_visits(
    source: Source, marker: str, rename: dict[str, str], of_subjects: dict[str, str]
) -> pd.DataFrame:
    inherited = {key: of_subjects[key] for key in ("id", "time") if key in of_subjects}
    if inherited or not marker.isidentifier():
        sheet = open_renamed(source, [inherited.get("id", "id")], {})
        found = {
            ours: theirs
            for ours, theirs in inherited.items()
            if sheet.find(theirs) and (ours == "id" or not sheet.find(ours))
        }
        rename = found | rename
        is_column = marker in rename or bool(sheet.find(marker))
    else:
        is_column = True
    measured = [marker] if is_column else expression_variables(marker)
    return read_table(source, numbers=["time", *measured], labels=["id"], rename=rename)
