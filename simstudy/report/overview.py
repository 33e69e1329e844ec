"""The summary as tables for reading."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from estimators.errors import listing
from simstudy.report.cells import exact, show
from simstudy.report.measures import LABELS, label, scale, shown

_MOST_ROWS = 45


def varying(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that tell rows apart."""
    return [name for name in columns if frame[name].nunique() > 1]


def further_measures(summary: pd.DataFrame) -> list[str]:
    """The means of the methods' own columns."""
    return [name for name in dict.fromkeys(summary["measure"]) if name not in LABELS]


def is_degenerate(summary: pd.DataFrame) -> pd.Series:
    """The rows whose intervals all have zero width."""
    return summary["note"].str.startswith("degenerate")


def grouped(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the rows by these columns' values, in order of appearance."""
    by = list(columns) or np.zeros(len(frame))
    return np.asarray(frame.groupby(by, sort=False, dropna=False).ngroup())


def wide(summary: pd.DataFrame, rows: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """One column of text per measure, and the failure rate beside them.

    Where several summary rows share a cell, as the points of a curve do, it shows their range.
    """
    chosen = summary[summary["measure"].isin([*measures, "failure_rate"])]
    # Methods stand next to each other, below their estimand.
    chosen = chosen.iloc[
        np.argsort(grouped(chosen, [r for r in rows if r != "method"]), kind="stable")
    ]
    row = grouped(chosen, rows)
    first = chosen.iloc[np.unique(row, return_index=True)[1]]
    table = pd.DataFrame({name: [exact(value) for value in first[name]] for name in rows})
    if "note" in chosen:
        degenerate = is_degenerate(chosen).to_numpy()
    else:
        degenerate = np.zeros(len(chosen), bool)
    values, mcses = chosen["value"].to_numpy(), chosen["mcse"].to_numpy()
    for measure in measures:
        members: dict[int, list[int]] = {}
        for position in np.flatnonzero(chosen["measure"] == measure).tolist():
            members.setdefault(row[position], []).append(position)
        if members:
            cells = (members.get(number, []) for number in range(len(table)))
            table[label(measure)] = [
                _cell(measure, values[i], mcses[i], degenerate[i]) for i in cells
            ]
    if "failure_rate" in first:
        table[label("failure_rate")] = [f"{100 * rate:.3g}" for rate in first["failure_rate"]]
    return table


def _cell(measure: str, values: np.ndarray, mcses: np.ndarray, degenerate: np.ndarray) -> str:
    usable = ~degenerate & ~np.isnan(values)
    if not usable.any():
        return "degenerate" if degenerate.any() else ""
    values, mcses = values[usable], mcses[usable]
    if measure == "truth" and len(values) == 1:
        return show(values[0] * scale(measure))
    if len(values) == 1:
        return shown(measure, values[0], mcses[0])
    low, high = (
        shown(measure, end, mcses.max()).split(" ")[0] for end in (min(values), max(values))
    )
    return f"{low} to {high}"


def overview(
    summary: pd.DataFrame, keys: Sequence[str], axis: str | None, factors: Sequence[str] = ()
) -> tuple[pd.DataFrame, str]:
    """The main measures, one row per method and estimand or curve; and how to read them.

    A sweep with too many such rows gets one per cell and method.
    """
    if axis is None:
        measures = ["bias", "empirical_se", "model_se", "coverage", "rejection_rate"]
        measures += further_measures(summary)[:3]
    else:
        measures = ["bias", "coverage", "band_coverage", "curve_rejection_rate"]
        curve = ["method", *factors, *(key for key in keys if key != axis)]
        along = summary.groupby(curve, dropna=False)[axis].transform("count") > 0
        # An average over the axis is an estimand of its own, and no point of its curve.
        summary = summary[~along | summary[axis].notna() | summary["measure"].isin(measures[2:])]
    named = varying(summary, [key for key in keys if key != axis])
    pooled = varying(summary, [axis] if axis else [])
    if (
        factors
        and named
        and len(summary.drop_duplicates([*factors, *named, "method"])) > _MOST_ROWS
    ):
        pooled, named = [*named, *pooled], []
    ranges = f"; ranges are over {listing(pooled)}" if pooled else ""
    caption = f"Performance, with Monte Carlo SEs in brackets{ranges}"
    return wide(summary, [*factors, *named, "method"], measures), caption


def cautions(failures: pd.DataFrame, warnings: pd.DataFrame) -> list[str]:
    """One sentence per method that failed or warned."""
    lines = [
        f"{method} failed in {len(rows):,} replicates ({listing(rows['replicate'], 3)}), which its "
        f"measures leave out. See failures.csv. First: {rows['error'].iloc[0][:200]}"
        for method, rows in failures.groupby("method", sort=False)
    ]
    return lines + [
        f"{method} gave {rows['replicates'].sum():,} warnings. "
        f"See warnings.csv. First: {rows['warning'].iloc[0][:200]}"
        for method, rows in warnings.groupby("method", sort=False)
    ]
