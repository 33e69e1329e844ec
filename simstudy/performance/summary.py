"""From the replicate table to the summary, in two passes over its chunks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.arrays import Bools
from simstudy.performance import pointwise
from simstudy.performance.curves import Curves
from simstudy.performance.grid import Layout
from simstudy.performance.moments import Measure, Tally
from simstudy.performance.paired import Pairs

Chunks = Callable[[], Iterable[pa.Table]]
"""Gives the replicate table anew at each call, in tables of whole replicates."""

_RESULT = ["measure", "value", "mcse", "replicates"]


@dataclass(frozen=True, eq=False)
class Performance:
    """The summary of each method, and the paired comparisons between methods."""

    summary: pd.DataFrame
    comparisons: pd.DataFrame


def measure_performance(
    chunks: Chunks,
    *,
    keys: Sequence[str],
    axis: str | None,
    level: float,
    outcomes: Mapping[str, tuple[int, int]],
) -> Performance:
    """Every measure that the table's columns allow, with its Monte Carlo SE and denominator.

    ``outcomes`` gives each method, in order, its numbers of failed and of attempted replicates.
    """
    layout = Layout(chunks(), keys)
    parts = []
    comparisons = pd.DataFrame(columns=["method", "reference", *keys, *_RESULT])
    if len(layout.series):
        tally, pairs = Tally(), Pairs(layout.series, list(outcomes))
        has_curves = axis is not None and layout.series[axis].notna().any()
        curves = Curves(layout.series, axis, level) if axis and has_curves else None
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            for chunk in chunks():
                grid = layout.grid(chunk)
                quantities = pointwise.quantities(grid, layout, level)
                tally.add(quantities)
                pairs.add(quantities)
                if curves:
                    curves.add(grid)
            parts.append(_long(layout.series, pointwise.measures(tally), pointwise.notes(tally)))
            if curves:
                parts.append(_long(curves.labels, curves.measures(), curves.notes()))
            comparisons = _long(pairs.labels, pairs.measures(tally), {}).drop(columns="note")

    rates = {name: failed / max(attempted, 1) for name, (failed, attempted) in outcomes.items()}
    # A method that never gave a result must still be seen.
    silent = [name for name in outcomes if name not in set(layout.series["method"])]
    if silent:
        rows = [(m, "failure_rate", rates[m], 0.0, outcomes[m][1], "no results") for m in silent]
        parts.append(pd.DataFrame(rows, columns=["method", *_RESULT, "note"]))
    summary = pd.concat(parts).reindex(columns=["method", *keys, *_RESULT, "note"])
    summary.insert(len(summary.columns) - 1, "failure_rate", summary["method"].map(rates))
    order = np.argsort(summary["method"].map(list(outcomes).index).to_numpy(), kind="stable")
    return Performance(summary.iloc[order].reset_index(drop=True), comparisons)


def _long(
    labels: pd.DataFrame,
    measures: Mapping[str, Measure],
    notes: Mapping[str, list[tuple[Bools, str]]],
) -> pd.DataFrame:
    """One row per label and measure, for the measures that some replicate contributes to."""
    values, mcses, counts = np.array(list(measures.values())).transpose(1, 2, 0)
    remarks = np.full(values.shape, "", dtype=object)
    for column, name in enumerate(measures):
        for where, text in notes.get(name, ()):
            remarks[where, column] = text
    rows, columns = np.nonzero(counts > 0)
    return (
        labels.iloc[rows]
        .reset_index(drop=True)
        .assign(
            measure=np.array(list(measures))[columns],
            value=values[rows, columns],
            mcse=mcses[rows, columns],
            replicates=counts[rows, columns].astype(np.int64),
            note=remarks[rows, columns].astype(str),
        )
    )
