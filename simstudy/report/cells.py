"""Numbers and labels as a reader should see them."""

import math
from numbers import Integral, Real
from typing import Any

import pandas as pd


def show(value: Any) -> str:
    """Any cell as text: four significant digits, and nothing for a missing value."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    if isinstance(value, Integral) or 1e4 <= abs(number) < 1e12:
        return f"{number:.0f}"
    return f"{number + 0.0:.4g}"


def exact(value: Any) -> str:
    """A key's value as text, with all the digits that tell it from its neighbours."""
    return f"{value:.12g}" if isinstance(value, float) and not math.isnan(value) else show(value)


def with_error(value: float, error: float) -> str:
    """``value (error)``, both rounded to the error's first digit, or second if the first is 1."""
    if not (math.isfinite(value) and math.isfinite(error)):
        return show(value)
    if error <= 1e-13 * abs(value):
        return f"{show(value)} (0)"
    exponent = math.floor(math.log10(error))
    decimals = -exponent + (error < 1.95 * 10.0**exponent)
    if decimals > 8:
        return f"{value:.2g} ({error:.1g})"
    first, second = (round(x, decimals) + 0.0 for x in (value, error))
    return f"{first:.{max(decimals, 0)}f} ({second:.{max(decimals, 0)}f})"


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers, formatted or not, and so aligns right."""
    if pd.api.types.is_numeric_dtype(column):
        return True
    return all(text[:1] in "-0123456789" for text in map(show, column.head(50)))
