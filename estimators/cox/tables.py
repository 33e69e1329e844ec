"""The layouts shared by the results of this package."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, ndtri

from estimators.arrays import Floats
from estimators.errors import InputError


class Printable:
    """Shows a result as a headline, a table and closing lines, in a terminal or a notebook."""

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        raise NotImplementedError

    def __repr__(self) -> str:
        headline, table, notes = self._display()
        body = table.to_string(float_format=_number, na_rep="", max_rows=60)
        return "\n".join([headline, *([body] if len(table) else []), *notes])

    def _repr_html_(self) -> str:
        headline, table, notes = self._display()
        body = table.to_html(float_format=_number, na_rep="", max_rows=60)
        closing = "".join(f"<p>{escape(note)}</p>" for note in notes)
        return f"<p><b>{escape(headline)}</b></p>{body}{closing}"


def _number(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e5 else f"{value:.2e}"


def normal_quantile(level: float) -> float:
    """The multiple of a standard error that gives a two-sided interval of this level."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    return float(ndtri((1 + level) / 2))


def wald_columns(estimate: Floats, se: Floats, level: float) -> dict[str, Floats]:
    """Estimates with their limits and two-sided p-values."""
    margin = normal_quantile(level) * se
    return {
        "estimate": estimate,
        "se": se,
        "lower": estimate - margin,
        "upper": estimate + margin,
        "p_value": 2 * ndtr(-np.abs(estimate / se)),
    }


def coefficient_table(
    names: Sequence[str], beta: Floats, covariance: Floats, level: float
) -> pd.DataFrame:
    """Log hazard ratios with Wald limits and tests, and the hazard ratios themselves."""
    columns = wald_columns(beta, np.sqrt(np.diag(covariance)), level)
    with np.errstate(over="ignore"):  # a covariate in tiny units has a huge ratio per unit
        columns |= {"z": beta / columns["se"], "hazard_ratio": np.exp(beta)}
    values = np.array(list(columns.values())).T
    return pd.DataFrame(values, _index(tuple(names), "term").copy(), _index(tuple(columns)).copy())


@lru_cache(maxsize=64)
def _index(labels: tuple[str, ...], name: str | None = None) -> pd.Index:
    """Building an index of text takes as long as a small fit, and studies repeat the same one."""
    return pd.Index(labels, name=name)


def chi_squared_table(
    labels: Sequence[str], chisq: ArrayLike, df: ArrayLike, index: str = "term"
) -> pd.DataFrame:
    """Chi-squared tests. One without degrees of freedom has no p-value."""
    p_value = np.where(np.asarray(df) > 0, chdtrc(df, np.maximum(chisq, 0.0)), np.nan)
    columns = {"chisq": chisq, "df": df, "p_value": p_value}
    return pd.DataFrame(columns, index=pd.Index(labels, name=index))


def quadratic_form(values: Floats, covariance: Floats) -> float:
    """``values' covariance^-1 values``, which is missing if the covariance is singular."""
    try:
        return float(values @ np.linalg.solve(covariance, values))
    except np.linalg.LinAlgError:
        return np.nan


def log_limits(estimate: Floats, relative_se: Floats, level: float) -> tuple[Floats, Floats]:
    """Limits that are symmetric on the log scale, as far as exp can hold them."""
    margin = np.exp(np.minimum(normal_quantile(level) * relative_se, 700.0))
    return estimate / margin, estimate * margin
