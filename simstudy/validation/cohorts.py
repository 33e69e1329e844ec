"""A real cohort's two tables: reading, splitting, and the values known at each landmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from estimators.errors import listing, refuse
from estimators.joint.coding import formula_variables, split_marker
from estimators.joint.fit import right_side
from estimators.joint.tables import match_ids, read_history
from estimators.prediction.features import value_at
from estimators.prediction.interface import check_cohort
from simstudy.tables.cohort import read_cohort
from simstudy.tables.delimited import folded
from simstudy.tables.risk_columns import prediction_column
from simstudy.validation.steps import training_size


@dataclass(frozen=True, eq=False)
class RealCohort:
    """Checked tables of subjects and of their visits."""

    subjects: pd.DataFrame
    visits: pd.DataFrame

    @property
    def sizes(self) -> dict[str, int]:
        events = int(np.count_nonzero(self.subjects["event"]))
        return {"subjects": len(self.subjects), "events": events, "visits": len(self.visits)}

    def split(self, fraction: float, rng: np.random.Generator) -> tuple["RealCohort", "RealCohort"]:
        """A simple random sample of the subjects, and the rest. Row order plays no part."""
        n = len(self.subjects)
        by_id = self.subjects["id"].array.argsort()
        chosen = np.zeros(n, dtype=bool)
        chosen[rng.permutation(by_id)[: training_size(n, fraction)]] = True
        theirs = chosen[match_ids(self.subjects, self.visits)]
        return (
            RealCohort(self.subjects[chosen], self.visits[theirs]),
            RealCohort(self.subjects[~chosen], self.visits[~theirs]),
        )

    def at_landmarks(self, names: Sequence[str], landmarks: Sequence[float]) -> pd.DataFrame:
        """The subjects, with each name's column: a marker gets one ``name@landmark`` for each."""
        table = self.subjects
        for name in (name for name in names if name not in table):
            if (covariate := spelling(name, table)) is not None:
                table = table.assign(**{name: table[covariate]})
            elif (marker := spelling(name, self.visits)) is not None:
                history = read_history(table, self.visits, marker)
                latest = {prediction_column(name, s): value_at(history, s) for s in landmarks}
                table = table.assign(**latest)
        return table

    def shared_with(self, other: "RealCohort") -> int:
        """How many subjects have the same id, time and event in both."""
        keys = ["id", "time", "event"]
        return len(self.subjects[keys].merge(other.subjects[keys]))


def spelling(name: str, table: pd.DataFrame) -> str | None:
    """The table's column of this name, in any letter case."""
    return next(
        (own for own in (name, *table) if own in table and folded(own) == folded(name)), None
    )


@dataclass(frozen=True, eq=False)
class CohortFiles:
    """Where a cohort is, as two files or data frames, and what its columns are called there."""

    subjects: Any
    visits: Any
    columns: Mapping[str, str] | None = None
    visit_columns: Mapping[str, str] | None = None

    def named_like(self, other: "CohortFiles") -> "CohortFiles":
        """With the other's names of columns, unless these files have their own."""
        if self.columns is None and self.visit_columns is None:
            return replace(self, columns=other.columns, visit_columns=other.visit_columns)
        return self

    def read(self, marker: str, hazard: str, cause: int | None) -> RealCohort:
        """Read and check both tables, with the columns that the formulas need."""
        response, terms = split_marker(marker)
        used = formula_variables(terms) + formula_variables(right_side(hazard, "hazard"))
        covariates = [name for name in dict.fromkeys(used) if name != "time"]
        subjects, visits = read_cohort(
            self.subjects,
            self.visits,
            covariates=covariates,
            marker=response,
            columns=self.columns,
            visit_columns=self.visit_columns,
        )
        refuse(  # now, while the rows are those of the file
            [
                f"subjects: '{name}' is missing for the ids {listing(subjects['id'][missing])}. "
                "Fill it in, or remove those subjects and their visits."
                for name in covariates
                if (missing := subjects[name].isna()).any()
            ]
        )
        check_cohort(subjects, visits, response, cause)
        first = ["id", "time", "event"]
        return RealCohort(subjects[[*first, *subjects.columns.drop(first)]], visits)
