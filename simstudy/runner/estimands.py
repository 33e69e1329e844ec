"""Check the tables that a method returns, and join them to the truth."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.arrays import Floats, Ints
from estimators.errors import InputError, listing
from simstudy.storage.columns import VALUES

Key = tuple[Any, ...]
MOST_ESTIMANDS = 100_000
_PAIRS = (("lower", "upper"), ("band_lower", "band_upper"))


class Estimands:
    """A numbering of the estimands: the truth table's rows, then any that methods add."""

    def __init__(self, keys: Sequence[str], truth: pd.DataFrame | None) -> None:
        self.keys = list(keys)
        self.rows: list[Key] = []
        self._exact: dict[Key, int] = {}
        self._rounded: dict[Key, int] = {}
        self._numeric: list[bool | None] = [None] * len(keys)
        self.has_truth = truth is not None
        self.known = 0 if truth is None else len(truth)
        self.truth: dict[str, Floats] = {}
        if truth is None:
            return
        if missing := [name for name in (*keys, "truth") if name not in truth]:
            raise InputError(f"The experiment's truth table lacks the columns {listing(missing)}.")
        self._numeric = [
            all(isinstance(value, Real) for value in truth[key].dropna()) for key in keys
        ]
        numbers = self.numbers([truth[key].tolist() for key in keys], len(truth))
        if repeated := self.repeated(numbers):
            raise InputError(f"The experiment's truth table repeats {repeated}.")
        try:
            names = [name for name in ("truth", "truth_se") if name in truth]
            self.truth = {name: truth[name].to_numpy(float, na_value=np.nan) for name in names}
        except (TypeError, ValueError) as error:
            raise InputError("The experiment's true values must be numbers.") from error

    def numbers(self, columns: Sequence[list[Any]], rows: int) -> list[int]:
        """The number of each row's estimand, from one list of values per key."""
        keys = zip(*columns, strict=True) if columns else [()] * rows
        exact = self._exact
        return [exact[key] if key in exact else self._add(key) for key in keys]

    def _add(self, given: Key) -> int:
        key = tuple(_normal(*pair) for pair in zip(given, self._numeric, strict=True))
        # To 12 digits, so that 0.1 + 0.2 finds 0.3.
        rounded = tuple(float(f"{v:.12g}") if isinstance(v, float) else v for v in key)
        number = self._rounded.setdefault(rounded, len(self.rows))
        if number == len(self.rows):
            self.rows.append(key if number < self.known else rounded)
            if number >= MOST_ESTIMANDS:
                raise InputError(f"A study can have up to {MOST_ESTIMANDS:,} estimands.")
        if not any(value != value for value in given if isinstance(value, float)):
            self._exact[given] = number  # NaN never equals itself, and would only pile up here
        return number

    def repeated(self, numbers: list[int]) -> str:
        """The estimands that occur more than once, in words; empty if there are none."""
        if len(set(numbers)) == len(numbers):
            return ""
        values, counts = np.unique(numbers, return_counts=True)
        return self.describe(values[counts > 1].tolist())

    def describe(self, numbers: Sequence[int]) -> str:
        """Name the first few of these estimands."""
        pairs = (zip(self.keys, self.rows[number], strict=True) for number in numbers)
        return listing((f"({', '.join(f'{k}={v}' for k, v in pair)})" for pair in pairs), 2)

    def columns(self, numbers: Ints) -> dict[str, pa.Array]:
        """The key columns of these estimands."""
        used, positions = np.unique(numbers, return_inverse=True)
        try:
            return {
                key: pa.array([self.rows[number][i] for number in used]).take(positions)
                for i, key in enumerate(self.keys)
            }
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(f"A key column holds both text and numbers: {error}") from error


def _normal(value: Any, numeric: bool | None) -> float | str | None:
    if value is None or value is pd.NA or (isinstance(value, float) and math.isnan(value)):
        return None
    if numeric or (numeric is None and isinstance(value, Real)):
        try:
            return float(value)
        except (TypeError, ValueError):
            pass
    return str(value)


class Rows:
    """One method's checked rows, collected over the replicates of a block."""

    def __init__(self, method: str, estimands: Estimands) -> None:
        self.method = method
        self.estimands = estimands
        self.most = 0
        self._parts: list[tuple[int, Ints, dict[str, Floats]]] = []
        self._latest: tuple[list[list[Any]], Ints] = [], np.empty(0, np.int64)

    def add(self, replicate: int, result: Any) -> int:
        """Check and keep one replicate's table, and return its number of rows."""
        try:
            numbers, values = self._check(result)
        except InputError as error:
            raise InputError(f"Method '{self.method}', replicate {replicate}: {error}") from error
        self._parts.append((replicate, numbers, values))
        self.most = max(self.most, len(numbers))
        return len(numbers)

    def _check(self, result: Any) -> tuple[Ints, dict[str, Floats]]:
        estimands, keys = self.estimands, self.estimands.keys
        columns, rows = _columns(result, keys)
        if not rows:
            return np.empty(0, np.int64), {}
        missing = [key for key in keys if key not in columns]
        values = {
            name: floats
            for name, column in columns.items()
            if name not in keys and (floats := _numbers(name, column)) is not None
        }
        for pair in _PAIRS:
            missing += [b for a, b in (pair, pair[::-1]) if a in values and b not in values]
        if "estimate" not in values and ("se" in values or values.keys() <= {"truth"}):
            missing.append("estimate")
        if not estimands.has_truth and "estimate" in values and "truth" not in values:
            missing.append("truth (the experiment gives none)")
        if missing:
            raise InputError(
                f"its table lacks {listing(missing, 9)}. It has {listing(columns, 20)}; it needs "
                f"{listing([*keys, 'estimate'], 9)}, and may add se, lower and upper, or p_value."
            )
        codes = self._codes([columns[key].tolist() for key in keys], rows)
        if "truth" in values or not estimands.has_truth:
            return codes, values
        if codes.max() >= estimands.known:
            unmatched = estimands.describe(codes[codes >= estimands.known].tolist())
            raise InputError(
                f"the truth has no {unmatched}; it has {estimands.describe(range(estimands.known))}"
                ". Use its keys, or return a `truth` column of your own."
            )
        return codes, values | {name: column[codes] for name, column in estimands.truth.items()}

    def _codes(self, keys: list[list[Any]], rows: int) -> Ints:
        """The estimands' numbers, which are mostly those of the replicate before."""
        with suppress(TypeError, ValueError):  # pandas' NA and arrays are neither equal nor unequal
            if rows == len(self._latest[1]) and keys == self._latest[0]:
                return self._latest[1]
        try:
            numbers = self.estimands.numbers(keys, rows)
        except TypeError as error:
            raise InputError(f"its keys must be single numbers or texts ({error}).") from error
        if repeated := self.estimands.repeated(numbers):
            raise InputError(f"its table repeats {repeated}. Return one row per estimand.")
        self._latest = keys, np.array(numbers)
        return self._latest[1]

    def table(self) -> pa.Table:
        """All rows so far."""
        parts = [part for part in self._parts if len(part[1])]
        if not parts:
            return pa.table({"replicate": pa.array([], pa.int64())})
        replicates, numbers, values = zip(*parts, strict=True)
        sizes = [len(part) for part in numbers]
        columns = {"replicate": np.repeat(replicates, sizes)}
        columns |= self.estimands.columns(np.concatenate(numbers))
        for name in dict.fromkeys(name for part in values for name in part):
            pairs = zip(values, sizes, strict=True)
            columns[name] = np.concatenate(
                [part[name] if name in part else np.full(size, np.nan) for part, size in pairs]
            )
        return pa.table(columns)


def _columns(result: Any, keys: Sequence[str]) -> tuple[dict[str, Any], int]:
    """A table's columns as arrays of one length, and that length."""
    if not isinstance(result, pd.DataFrame | Mapping):
        kind = "None" if result is None else f"a {type(result).__name__}"
        raise InputError(
            f"it returned {kind}. Return a DataFrame, or a dict of columns, with "
            f"{listing([*keys, 'estimate'], 9)}."
        )
    if isinstance(result, pd.DataFrame):
        if not result.columns.is_unique:
            raise InputError("its table has two columns of the same name.")
        if any(name in keys and name not in result for name in result.index.names):
            result = result.reset_index()
    columns = {}
    for name, column in result.items():
        if name in ("replicate", "method", "note"):
            continue
        try:
            # Keys stay Python objects: NumPy would turn NaN beside text into "nan".
            keep = name in keys and not isinstance(column, np.ndarray)
            columns[str(name)] = np.asarray(column, dtype=object if keep else None)
        except ValueError as error:
            raise InputError(f"its column '{name}' must hold one value per row.") from error
    shapes = {column.shape for column in columns.values()}
    if len(shapes) > 1 or () in shapes:
        shapes = shapes - {()} or {(1,)}
        columns = {n: np.full(min(shapes), c) if c.ndim == 0 else c for n, c in columns.items()}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        sizes = listing((f"{name} {column.shape}" for name, column in columns.items()), 12)
        raise InputError(f"its columns must be flat and equally long, but are: {sizes}.")
    return columns, shapes.pop()[0] if shapes else 0


def _numbers(name: str, column: Any) -> Floats | None:
    """A copy of a column as floats, or None for further columns that hold text."""
    if column.dtype.kind in "fiub":
        return np.array(column, dtype=np.float64)
    items = [np.nan if item is None or item is pd.NA else item for item in column.tolist()]
    if all(isinstance(item, Real | np.bool_) for item in items):
        return np.array(items, dtype=np.float64)
    if name in VALUES:
        raise InputError(f"its column '{name}' must hold numbers, but holds {listing(items, 2)}.")
    return None
