"""What a report shows of a result: its summary, narrowed to a selection, with readable names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.errors import InputError, suggestion
from simstudy.report.cells import exact
from simstudy.report.overview import is_degenerate, varying
from simstudy.results import StudyResult, SweepResult

MOST_PANELS = 24
_NAMES = {"pe": "PE", "pe0": "PE0", "r2": "R²", "auc": "AUC"}


@dataclass(frozen=True, eq=False)
class View:
    """A run, or a sweep with the columns ``factors``, seen alike."""

    summary: pd.DataFrame
    comparisons: pd.DataFrame
    keys: list[str]
    axis: str | None
    factors: list[str]
    runs: Sequence[tuple[Mapping[str, Any], StudyResult]]
    select: Mapping[str, Any]

    @classmethod
    def of(cls, result: StudyResult | SweepResult, select: Mapping[str, Any] | None) -> "View":
        """Keep the rows whose columns take the selected values."""
        runs: list[tuple[Mapping[str, Any], StudyResult]]
        if isinstance(result, SweepResult):
            factors, names = result.factors, result.columns
            runs = [({names[k]: v for k, v in c.values.items()}, r) for c, r in result.finished]
        else:
            factors, runs = [], [({}, result)]
        select, known = select or {}, ["method", *factors, *result.keys]
        for name in select:
            if name not in known:
                raise InputError(f"select: there is no column '{name}'. {suggestion(name, known)}")
        summary = _selected(result.summary, select, result.axis)
        if summary.empty:
            raise InputError(f"select={dict(select)} matches no row of the summary.")
        runs = [run for run in runs if len(_selected(pd.DataFrame([run[0]]), select, None))]
        comparisons = _selected(result.comparisons, select, None)
        return cls(summary, comparisons, list(result.keys), result.axis, factors, runs, select)

    @property
    def level(self) -> float:
        """The nominal level."""
        return self.runs[0][1].level

    @property
    def methods(self) -> list[str]:
        """The methods, in order."""
        return list(dict.fromkeys(self.summary["method"]))

    @property
    def counts(self) -> list[int]:
        """The distinct numbers of replicates."""
        return sorted({count for _, run in self.runs for count in run.attempted.values()})

    @property
    def replicates(self) -> str:
        """The number of replicates, or its range, in words."""
        return " to ".join(f"{n:,}" for n in dict.fromkeys([self.counts[0], self.counts[-1]]))

    @cached_property
    def curve_keys(self) -> list[str]:
        """The keys that name a curve or, without curves, an estimand."""
        others = [key for key in self.keys if key != self.axis]
        return varying(self.summary, others) or others[:1]

    def names(self, frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
        """A label for each row, from these columns."""

        def part(column: str, value: Any) -> str:
            if isinstance(value, str) and column not in self.factors:
                return _NAMES.get(value, value) if column == "metric" else value
            return f"{column.rpartition('.')[2]} = {exact(value)}" if exact(value) else ""

        parts = [[part(column, value) for value in frame[column].tolist()] for column in columns]
        rows = zip(*parts, strict=True) if parts else [()] * len(frame)
        return [", ".join(filter(None, row)) for row in rows]

    def rows(self, measure: str) -> pd.DataFrame:
        """One measure's rows that are worth drawing, labelled by ``panel`` and ``cell``."""
        rows = self.summary[self.summary["measure"] == measure]
        rows = rows[~is_degenerate(rows) & rows["value"].notna()]
        return self.labelled(rows)

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the labels, and order the rows so that like panels stand together."""
        rows = rows.assign(
            panel=self.names(rows, self.curve_keys), cell=self.names(rows, self.factors)
        )
        if len(self.curve_keys) < 2 or rows.empty:
            return rows
        families = rows.groupby(self.curve_keys[0], sort=False, dropna=False)
        size = families["panel"].transform("nunique").to_numpy()
        return rows.iloc[np.lexsort((families.ngroup().to_numpy(), -size))]

    def first_replicates(self, run: int, count: int) -> pd.DataFrame:
        """The selected rows of a run's first replicates, with its factors' columns."""
        values, result = self.runs[run]
        chunks, seen = [result.schema.empty_table()], 0
        for chunk in result.chunks():
            chunks.append(chunk)
            seen += len(chunk["replicate"].unique())
            if seen >= count or sum(map(len, chunks)) > 500_000:
                break
        table = pa.concat_tables(chunks).to_pandas().assign(**values)
        table = table[pd.factorize(table["replicate"])[0] < count]
        return _selected(table, self.select, None)


def _selected(frame: pd.DataFrame, select: Mapping[str, Any], axis: str | None) -> pd.DataFrame:
    for name, wanted in select.items():
        if name in frame:
            texts = [exact(value) for value in (wanted if isinstance(wanted, list) else [wanted])]
            # A whole curve's measures belong to each of its points.
            frame = frame[frame[name].map(exact).isin([*texts, *([""] if name == axis else [])])]
    return frame
