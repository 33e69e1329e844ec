"""Summarise a replicate table that was made elsewhere."""

import unicodedata
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.errors import InputError, listing, refuse
from simstudy.performance.summary import measure_performance
from simstudy.report.cells import exact
from simstudy.results import Cell, StudyResult, SweepResult
from simstudy.storage.blocks import Incident
from simstudy.storage.columns import VALUES, in_order
from simstudy.storage.runs import failure_table, warning_table
from simstudy.tables.read import read_table

_USUAL_KEYS = ("metric", "model", "landmark", "horizon", "term", "estimand", "parameter")
_CHUNK_ROWS = 100_000


def summarise(
    replicates: pd.DataFrame | str | Path,
    *,
    truth: float | None = None,
    keys: Sequence[str] | None = None,
    axis: str | None = None,
    factors: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    level: float = 0.95,
) -> StudyResult | SweepResult:
    """The performance measures of a table with one row per replicate, method and estimand.

    Parameters
    ----------
    truth
        The true value of every estimand, for a table without a ``truth`` column.
    keys, axis
        The columns that name an estimand, and the one along which curves run. By default those
        with the usual names, and ``landmark``.
    factors
        The columns that name a scenario. With any, the result is that of a sweep.
    columns
        From our column names to the table's.
    """
    if not 0 < level < 1:
        raise InputError("level must lie between 0 and 1, as in level=0.95.")
    table = _read(replicates, [*(keys or ()), *factors], columns)
    keys = [k for k in _USUAL_KEYS if k in table and k not in factors] if keys is None else keys
    axis = axis or ("landmark" if "landmark" in keys else None)
    if axis is not None and axis not in keys:
        raise InputError(f"axis={axis} must be one of the keys: add it to keys=[...].")
    _check(table, truth, ["replicate", "method", *factors, *keys])
    if truth is not None:
        table["truth"] = float(truth)
    if not factors:
        return _one_scenario(table, keys, axis, level)
    cells = []
    for values, part in table.groupby(list(factors), sort=False, dropna=False):
        result = _one_scenario(part.drop(columns=list(factors)), keys, axis, level)
        cells.append(Cell.of(dict(zip(factors, values, strict=True)), result))
    return SweepResult(cells)


def _read(
    source: pd.DataFrame | str | Path, required: list[str], columns: Mapping[str, str] | None
) -> pd.DataFrame:
    table = read_table(source, required=["replicate", *required], rename=columns)
    # The first reading shows which of the optional columns there are, however they are spelt.
    found = {str(name).strip().lower() for name in table}
    named = [name for name in ("method", *_USUAL_KEYS) if name in found]
    numbers = [name for name in VALUES if name in found]
    table = read_table(table, numbers=numbers, required=["replicate", *required, *named])
    return table.assign(method=table["method"].map(exact) if "method" in table else "method")


def _check(table: pd.DataFrame, truth: float | None, identity: list[str]) -> None:
    problems = []
    if not {"estimate", "p_value", "lower", "selected"} & set(table):
        problems.append(
            f"There is no estimate column among {listing(table, 12)}. "
            "Name it with columns={estimate:NAME}."
        )
    if truth is None and "truth" not in table and "estimate" in table:
        problems.append("There is no truth column. Add one, or give truth=VALUE.")
    if truth is not None and "truth" in table:
        problems.append("The table has a truth column. Remove it, or remove truth=.")
    blank = table["replicate"].isna() | (table["method"] == "")
    if blank.any():
        problems.append(
            f"The replicate or the method is empty in rows {listing(table.index[blank])}."
        )
    if (repeated := table.duplicated(identity)).any():
        others = [name for name in table if name not in (*identity, *VALUES)]
        problems.append(
            f"Rows {listing(table.index[repeated])} repeat an earlier {', '.join(identity)}. Name "
            f"the columns that tell them apart in keys=[...] or factors=[...] ({listing(others)})."
        )
    if "se" in table and (negative := table["se"] < 0).any():
        problems.append(f"se is negative in rows {listing(table.index[negative])}.")
    refuse(problems + _misspelt_methods(table))


def _misspelt_methods(table: pd.DataFrame) -> list[str]:
    """Names that look alike are two methods only if some replicate has both."""
    alike: dict[str, list[str]] = {}
    for name in table["method"].unique():
        plain = unicodedata.normalize("NFKC", name).casefold().strip(" .\0")
        alike.setdefault(plain, []).append(name)
    problems = []
    for names in (names for names in alike.values() if len(names) > 1):
        rows = table[table["method"].isin(names)]
        if rows.groupby("replicate")["method"].nunique().max() == 1:
            rare = rows.index[rows["method"] != rows["method"].mode()[0]]
            problems.append(
                f"One method seems to be spelt in several ways: {listing(map(repr, names))}. "
                f"Correct rows {listing(rare)}."
            )
    return problems


def _one_scenario(
    table: pd.DataFrame, keys: Sequence[str], axis: str | None, level: float
) -> StudyResult:
    numeric = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
    table = table.reindex(columns=in_order(numeric, keys))
    methods = list(dict.fromkeys(table["method"]))
    number, labels = pd.factorize(table["replicate"])
    results = table.drop(columns=["replicate", "method", *keys, "truth"]).notna().any(axis=1)
    failed = {
        method: labels.delete(np.unique(number[results & (table["method"] == method)]))
        for method in methods
    }
    incidents = [
        Incident(r, m, "error", "No result in the table.") for m in methods for r in failed[m]
    ]

    order = np.argsort(number, kind="stable")
    arrow = pa.Table.from_pandas(table.iloc[order], preserve_index=False).replace_schema_metadata()
    step = max(1, _CHUNK_ROWS // np.bincount(number).max())
    bounds = np.searchsorted(number[order], np.arange(0, len(labels) + step, step))
    chunks = [arrow.slice(first, after - first) for first, after in pairwise(bounds)]
    outcomes = {method: (len(failed[method]), len(labels)) for method in methods}
    found = measure_performance(chunks.copy, keys=keys, axis=axis, level=level, outcomes=outcomes)
    return StudyResult(
        found.summary,
        found.comparisons,
        failure_table(incidents),
        warning_table([]),
        keys,
        axis,
        level,
        dict.fromkeys(methods, len(labels)),
        arrow.schema,
        chunks.copy,
    )
