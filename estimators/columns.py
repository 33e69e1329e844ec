"""Reading one column of a user's table, with messages that name the column and the rows."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.errors import InputError, listing, suggestion

Table: TypeAlias = "pd.DataFrame | Mapping[str, Any]"
"""A data frame, or a mapping from column names to arrays of one length."""


def row_count(data: Table) -> int:
    """The number of rows of a table."""
    if isinstance(data, pd.DataFrame):
        return len(data)
    if not isinstance(data, Mapping):
        raise InputError(f"Expected a data frame, not {type(data).__name__}.")
    first = next(iter(data.values()), ())
    if not isinstance(first, Sized):
        raise InputError("Each column must be a list of values, such as {'age': [50]}.")
    return len(first)


def row_listing(mask: Bools) -> str:
    """Name the marked rows, counting from 1 below the header: ``data rows 3, 8``."""
    rows = np.flatnonzero(mask) + 1
    return f"data row{'s' * (rows.size != 1)} {listing(rows.tolist())}"


def column(data: Table, name: str) -> Any:
    """The values of a column: a NumPy array, or a pandas array for text and categories."""
    if name not in data:
        raise InputError(f"The data have no column '{name}'. {suggestion(name, data)}")
    values = data[name]
    if isinstance(values, pd.Series):
        return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if np.ndim(values) != 1:
        raise InputError(f"'{name}' must be one column of values. Is the name repeated?")
    return values if isinstance(values, pd.api.extensions.ExtensionArray) else np.asarray(values)


def is_numeric(values: Any) -> bool:
    """Whether the values are numbers or booleans, as opposed to text, categories or dates."""
    if values.dtype == object:
        kinds = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}
        return pd.api.types.infer_dtype(values, skipna=True) in kinds
    return values.dtype.kind in "biuf"


def _refuse_missing(missing: Bools, name: str) -> None:
    if missing.any():
        raise InputError(
            f"'{name}' is missing in {row_listing(missing)}. Fill in or remove those rows."
        )


def as_numbers(values: Any, name: str, *, allow_missing: bool = False) -> Floats:
    """The values as finite floats. The result may share memory with them."""
    if not is_numeric(values):
        parsed = pd.to_numeric(pd.Series(values).astype(str), errors="coerce").to_numpy(float)
        text = np.isnan(parsed) & ~pd.isna(values)
        if text.any():
            raise InputError(
                f"'{name}' must hold numbers, but has '{values[text.argmax()]}' "
                f"and the like in {row_listing(text)}."
            )
        values = parsed
    elif not isinstance(values, np.ndarray) or values.dtype == object:
        values = pd.Series(values).to_numpy(dtype=float, na_value=np.nan)
    numbers = np.asarray(values, dtype=np.float64)
    if not np.isfinite(numbers).all():
        if not allow_missing:
            _refuse_missing(np.isnan(numbers), name)
        if np.isinf(numbers).any():
            raise InputError(f"'{name}' is infinite in {row_listing(np.isinf(numbers))}.")
    return numbers


def numeric_column(data: Table, name: str) -> Floats:
    """A column as finite floats. The result may share memory with the table."""
    return as_numbers(column(data, name), name)


def group_codes(values: Any, name: str, *, sort: bool = False) -> tuple[Ints, Any]:
    """Number the distinct values from 0. Returns each row's number, and the values."""
    try:
        codes, distinct = pd.factorize(values, sort=sort)
    except TypeError as error:
        raise InputError(f"'{name}' holds values that cannot serve as labels: {error}.") from None
    _refuse_missing(codes < 0, name)
    return codes.astype(np.int64, copy=False), distinct


def as_levels(values: Any, name: str) -> tuple[Ints, list[str]]:
    """Each row's level number, and the sorted levels as text. 1, 1.0 and True are one level."""
    codes, distinct = group_codes(values, name, sort=True)
    labels = [_label(value) for value in distinct]
    if len(set(labels)) < len(labels):
        raise InputError(f"'{name}' mixes numbers and text that read the same. Use one type.")
    return codes, labels


def crossed_columns(data: Table, names: str | Sequence[str]) -> Any:
    """One column, or a factor whose levels combine those of several, as in ``"male, 2"``."""
    if isinstance(names, str):
        return column(data, names)
    factors = [as_levels(column(data, name), name) for name in names]
    codes = np.zeros(row_count(data), dtype=np.int64)
    for own, labels in factors:
        _, examples, codes = np.unique(
            codes * len(labels) + own, return_index=True, return_inverse=True
        )
    levels = [", ".join(labels[own[row]] for own, labels in factors) for row in examples]
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {listing(names)} run together. Remove their commas.")
    return pd.Categorical.from_codes(codes, levels)


def _label(value: Any) -> str:
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if whole or isinstance(value, bool | np.bool_) else str(value)


def known_levels(values: Any, name: str, levels: list[str]) -> Ints:
    """Each row's position in ``levels``. A level that is not there is refused by name."""
    codes, labels = as_levels(values, name)
    position = {level: index for index, level in enumerate(levels)}
    new = [f"'{label}'" for label in labels if label not in position]
    if new:
        raise InputError(
            f"'{name}' has a level that the model has not seen: {listing(new)}. "
            f"Known levels: {listing(levels, 10)}."
        )
    return np.array([position[label] for label in labels], dtype=np.int64)[codes]
