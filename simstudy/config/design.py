"""The cells of a sweep."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Literal, TypeVar

from estimators.errors import InputError, refuse

MOST_CELLS = 10_000
Design = Literal["factorial", "one_at_a_time"]
Value = TypeVar("Value")


def combinations(factors: Mapping[str, Sequence[Value]], design: Design) -> list[dict[str, Value]]:
    """Every combination; or each key's values in turn, with the others at their first value."""
    if design not in ("factorial", "one_at_a_time"):
        raise InputError(f"The design is factorial or one_at_a_time, not '{design}'.")
    refuse([f"The sweep of {key} has no values." for key in factors if not len(factors[key])])
    sizes = [len(values) for values in factors.values()]
    count = math.prod(sizes) if design == "factorial" else sum(sizes) - len(sizes) + 1
    if count > MOST_CELLS:
        raise InputError(f"The sweep has {count:,} cells; the limit is {MOST_CELLS:,}.")
    if design == "factorial":
        return [dict(zip(factors, values, strict=True)) for values in product(*factors.values())]
    base = {key: values[0] for key, values in factors.items()}
    return [base, *({**base, key: value} for key in factors for value in factors[key][1:])]
