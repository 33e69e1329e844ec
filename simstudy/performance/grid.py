"""Lay the replicate table out as arrays of replicates x series.

A series is one method's results for one estimand.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError
from simstudy.storage.columns import VALUES

_MOST_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class Grid:
    """One chunk: where a row is present, and each numeric column, missing where it is not."""

    present: Bools
    columns: dict[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        return self.columns.get(name, np.broadcast_to(np.nan, self.present.shape))


class Layout:
    """The series of a table, found in a first pass, with what the second pass must know of them.

    Attributes
    ----------
    series
        One row per series: ``method`` and the keys.
    bias
        The mean error, which bias-eliminated coverage removes.
    tested
        Whether the series' method gives p-values of its own.
    extras
        The further numeric columns.
    """

    def __init__(self, chunks: Iterable[pa.Table], keys: Sequence[str]) -> None:
        self._names = ["method", *keys]
        self._numbers: dict[tuple[Any, ...], int] = {}
        self.extras: list[str] = []
        totals = np.zeros((3, 0))
        for chunk in chunks:
            known = ("replicate", *self._names, *VALUES)
            self.extras = [name for name in chunk.column_names if name not in known]
            series = self._series_of(chunk)
            with np.errstate(invalid="ignore"):
                error = _floats(chunk, "estimate") - _floats(chunk, "truth")
            usable = np.isfinite(error)
            parts = (np.where(usable, error, 0), usable, np.isfinite(_floats(chunk, "p_value")))
            size = len(self._numbers)
            totals = np.pad(totals, ((0, 0), (0, size - totals.shape[1])))
            totals += [np.bincount(series, part, size) for part in parts]
        self.series = pd.DataFrame(list(self._numbers), columns=self._names)
        self.bias: Floats = totals[0] / np.maximum(totals[1], 1)
        method = self.series["method"]
        self.tested: Bools = method.isin(method[totals[2] > 0]).to_numpy()

    def _series_of(self, chunk: pa.Table) -> Ints:
        combined = np.zeros(len(chunk), np.int64)
        for name in self._names:
            encoded = pc.dictionary_encode(chunk[name].combine_chunks(), "encode")
            combined = combined * len(encoded.dictionary) + encoded.indices.to_numpy()
            if combined.max() > 2**31:
                combined = pd.factorize(combined)[0]
        local, distinct = pd.factorize(combined)
        first = np.empty(len(distinct), np.int64)
        first[local[::-1]] = np.arange(len(local))[::-1]
        labels = zip(*(chunk[name].take(first).to_pylist() for name in self._names), strict=True)
        numbers = [self._numbers.setdefault(label, len(self._numbers)) for label in labels]
        series: Ints = np.array(numbers)[local]
        return series

    def grid(self, chunk: pa.Table) -> Grid:
        """Spread a chunk of whole replicates."""
        rows, replicates = pd.factorize(chunk["replicate"].to_numpy())
        shape = (len(replicates), len(self.series))
        if shape[0] * shape[1] > _MOST_CELLS:
            raise InputError(
                f"The table has {shape[1]:,} estimands, most of them in few replicates. "
                "Is an estimate among the key columns?"
            )
        cells = rows * shape[1] + self._series_of(chunk)
        present = np.zeros(shape, bool)
        present.ravel()[cells] = True
        columns = {}
        for name in (*VALUES, *self.extras):
            if name in chunk.column_names:
                columns[name] = np.full(shape, np.nan)
                columns[name].ravel()[cells] = _floats(chunk, name)
        return Grid(present, columns)


def _floats(chunk: pa.Table, name: str) -> Floats:
    if name not in chunk.column_names:
        return np.full(len(chunk), np.nan)
    return np.asarray(chunk[name].to_numpy(), dtype=np.float64)
