"""Names of the columns of predictions: ``model@landmark``, with ``+horizon`` if needed."""

import re
from typing import NamedTuple

import numpy as np

from estimators.errors import InputError

PATTERN = "{model}@{landmark}"
_NUMBER = r"\d+(?:[.,_]\d+)?(?:[eE][+-]?\d+)?"


class RiskColumn(NamedTuple):
    """What a column predicts. Without a horizon of its own it has the one that the user gives."""

    model: str
    landmark: float
    horizon: float | None = None


def prediction_column(model: str, landmark: float, horizon: float | None = None) -> str:
    """The name that is written: ``true_risk@0``, ``true_risk@2.5`` or ``true_risk@2.5+5``."""
    numbers = [landmark] if horizon is None else [landmark, horizon]
    labels = [np.format_float_positional(float(number), trim="-") for number in numbers]
    return f"{model}@{'+'.join(labels)}"


def parse_names(names: list[str], pattern: str = PATTERN) -> dict[str, RiskColumn]:
    """The names that fit a pattern such as ``risk_{model}_{landmark}``, and their meaning.

    Models whose names differ in letter case alone are one model.
    """
    if pattern.count("{landmark}") != 1 or max(map(pattern.count, ["{model}", "{horizon}"])) > 1:
        raise InputError(f"pattern={pattern} needs {{landmark}} once, as in {PATTERN}.")
    expression = re.escape(pattern).replace("@", r"\s*@\s*")
    if pattern == PATTERN:
        expression += r"(?:\+\{horizon\})?"
    for field, text in [("model", ".+?"), ("landmark", _NUMBER), ("horizon", _NUMBER)]:
        expression = expression.replace(rf"\{{{field}\}}", f"(?P<{field}>{text})")
    parsed: dict[str, RiskColumn] = {}
    spelling: dict[str, str] = {}
    for name in names:
        if match := re.fullmatch(expression, name, re.IGNORECASE):
            fields = match.groupdict()
            model = fields.get("model", "risk")
            horizon = _number(fields["horizon"]) if fields.get("horizon") else None
            model = spelling.setdefault(model.casefold(), model)
            parsed[name] = RiskColumn(model, _number(fields["landmark"]), horizon)
    return parsed


def _number(text: str) -> float:
    return float(re.sub("[,_]", ".", text))
