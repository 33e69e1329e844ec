"""The tables of a finished run or sweep."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from simstudy.performance.summary import Chunks, Performance, measure_performance
from simstudy.report.cells import exact
from simstudy.report.overview import overview
from simstudy.runner.study import DRAW
from simstudy.storage.blocks import BlockReader
from simstudy.storage.columns import RESERVED
from simstudy.storage.folder import read_manifest, safe_name
from simstudy.storage.runs import (
    REPLICATES,
    RunRecord,
    failure_table,
    open_blocks,
    read_prepared,
    read_record,
    warning_table,
    write_replicates,
)
from simstudy.tables.write import write_csv


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The results of one run.

    Attributes
    ----------
    summary, comparisons
        The performance of each method, and of each against the earlier ones.
    failures, warnings
        What went wrong, and what the methods warned of.
    tables
        The truth and any other tables of the experiment's preparation.
    attempted
        The number of replicates that each method was given.
    record
        The run's design and versions; None for a table that was made elsewhere.
    """

    summary: pd.DataFrame
    comparisons: pd.DataFrame
    failures: pd.DataFrame
    warnings: pd.DataFrame
    keys: Sequence[str]
    axis: str | None
    level: float
    attempted: Mapping[str, int]
    schema: pa.Schema
    chunks: Chunks
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    record: RunRecord | None = None
    folder: Path | None = None

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """The whole replicate table, read into memory on first use."""
        return pa.concat_tables([self.schema.empty_table(), *self.chunks()]).to_pandas()

    def in_memory(self) -> "StudyResult":
        """The same result, no longer tied to its folder."""
        return replace(self, chunks=list(self.chunks()).copy, folder=None)

    def overview(self) -> pd.DataFrame:
        """The main measures as text, one row per method and estimand or curve."""
        return overview(self.summary, self.keys, self.axis)[0]

    def __repr__(self) -> str:
        return str(self.overview().to_string(index=False))

    def _repr_html_(self) -> str:
        return str(self.overview().to_html(index=False))

    def write_tables(self, folder: Path) -> None:
        """Write the replicates, the summary and the other tables."""
        write_replicates(folder / REPLICATES, self.schema, self.chunks())
        write_measures(self, folder)
        for name, table in self.tables.items():
            write_csv(table, folder / "experiment" / f"{safe_name(name)}.csv")


@dataclass(frozen=True, eq=False)
class Cell:
    """One combination of swept values, with its result or else the reason that it has none."""

    values: Mapping[str, Any]
    name: str
    result: StudyResult | None = None
    error: str = ""

    @classmethod
    def of(cls, values: Mapping[str, Any], result: StudyResult | None = None) -> "Cell":
        """A cell named from its values, so that a sweep can grow or change its order."""
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        shown = {k: v if type(v) in (int, float) else str(v) for k, v in plain.items()}
        name = ",".join(f"{key}={exact(shown[key])}" for key in sorted(shown))
        return cls(shown, safe_name(name), result)


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    """The results of a sweep. Its tables stack the cells', with a column for each swept key."""

    cells: Sequence[Cell]
    folder: Path | None = None

    @cached_property
    def finished(self) -> list[tuple[Cell, StudyResult]]:
        """The cells that have a result."""
        return [(cell, cell.result) for cell in self.cells if cell.result is not None]

    @cached_property
    def columns(self) -> dict[str, str]:
        """Each swept key's column: its own name, unless the tables use that for something else."""

        def clashes(key: str) -> bool:
            return key in RESERVED or any(
                key in result.keys and (result.summary[key].dropna() != cell.values[key]).any()
                for cell, result in self.finished
            )

        return {key: f"swept_{key}" if clashes(key) else key for key in self.cells[0].values}

    @property
    def factors(self) -> list[str]:
        """The swept keys' columns."""
        return list(self.columns.values())

    @property
    def keys(self) -> list[str]:
        """The estimands' key columns, without any that is swept."""
        every = dict.fromkeys(key for _, result in self.finished for key in result.keys)
        return [key for key in every if key not in self.factors]

    @property
    def axis(self) -> str | None:
        """The key along which curves run."""
        return next((r.axis for _, r in self.finished if r.axis in self.keys), None)

    def stack(self, table_of: Callable[[StudyResult], pd.DataFrame]) -> pd.DataFrame:
        """One table of each cell, stacked."""
        frames = [
            table_of(result).assign(**{self.columns[k]: v for k, v in cell.values.items()})
            for cell, result in self.finished
        ]
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        stacked = pd.concat(filled or [pd.DataFrame(columns=self.factors)], ignore_index=True)
        return stacked[[*self.factors, *(name for name in stacked if name not in self.factors)]]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The performance of each method in each cell."""
        return self.stack(lambda result: result.summary)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """The paired comparisons in each cell."""
        return self.stack(lambda result: result.comparisons)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The failed replicates of each cell."""
        return self.stack(lambda result: result.failures)

    @cached_property
    def warnings(self) -> pd.DataFrame:
        """The warnings of each cell."""
        return self.stack(lambda result: result.warnings)

    @cached_property
    def replicates(self) -> pd.DataFrame:
        """Every cell's replicate table, read into memory on first use."""
        return self.stack(lambda result: result.replicates)

    def overview(self) -> pd.DataFrame:
        """The main measures as text, one row per cell, method and estimand or curve."""
        return overview(self.summary, self.keys, self.axis, self.factors)[0]

    __repr__ = StudyResult.__repr__
    _repr_html_ = StudyResult._repr_html_

    def write_tables(self, folder: Path) -> None:
        """Write the stacked tables, and the list of cells."""
        write_measures(self, folder)
        rows = [{**cell.values, "folder": cell.name, "error": cell.error} for cell in self.cells]
        write_csv(pd.DataFrame(rows), folder / "cells.csv")


def write_measures(result: StudyResult | SweepResult, folder: Path) -> None:
    """Write the tables that runs and sweeps have in common."""
    for name in ("summary", "comparisons", "failures", "warnings"):
        write_csv(getattr(result, name), folder / f"{name}.csv")


def stored_performance(reader: BlockReader, record: RunRecord) -> Performance:
    """Summarise stored blocks. A failed draw counts against every method."""
    failed = Counter(item.method for item in reader.incidents if item.kind != "warning")
    outcomes = {
        method: (min(failed[method] + failed[DRAW], attempted), attempted)
        for method, attempted in reader.attempted.items()
    }
    return measure_performance(
        reader.chunks, keys=record.keys, axis=record.axis, level=record.level, outcomes=outcomes
    )


def open_run(folder: Path) -> StudyResult:
    """Summarise the run stored in a folder. Only data are read, and nothing is written."""
    record = read_record(folder)
    reader = open_blocks(folder, record)
    performance = stored_performance(reader, record)
    prepared = read_prepared(folder)
    return StudyResult(
        performance.summary,
        performance.comparisons,
        failure_table(reader.incidents),
        warning_table(reader.incidents),
        record.keys,
        record.axis,
        record.level,
        reader.attempted,
        reader.schema,
        reader.chunks,
        prepared[0] if prepared else {},
        record,
        folder,
    )


def open_sweep(folder: Path, cells: Sequence[Mapping[str, Any]]) -> SweepResult:
    """Summarise the cells that a sweep's manifest lists."""

    def opened(entry: Mapping[str, Any]) -> Cell:
        cell = Cell(entry["values"], Path(entry["name"]).name, error=entry["error"])
        if cell.error or read_manifest(folder / cell.name) is None:
            return replace(cell, error=cell.error or "Not run yet.")
        return replace(cell, result=open_run(folder / cell.name))

    return SweepResult([opened(entry) for entry in cells], folder)


def open_results(folder: str | Path) -> StudyResult | SweepResult:
    """The results of a stored run or sweep, finished or not. No stored code is executed."""
    manifest = read_manifest(Path(folder))
    if manifest is not None and manifest["kind"] == "sweep":
        return open_sweep(Path(folder), manifest["cells"])
    return open_run(Path(folder))
