"""Predictors as users list them: by name, or by a mapping from names to their own."""

from collections.abc import Mapping, Sequence
from typing import Any

from estimators.accuracy.cohort import MARGINAL
from estimators.errors import InputError, suggestion


def by_name(
    chosen: Mapping[str, Any] | Sequence[str], shipped: Mapping[str, Any]
) -> dict[str, Any]:
    """Check the names of predictors, and look up those that are given as text."""
    if isinstance(chosen, str):
        chosen = [chosen]
    if not isinstance(chosen, Mapping):
        if len(set(map(str, chosen))) < len(chosen):
            raise InputError("A predictor is listed twice. Give each one once.")
        chosen = {str(name): name for name in chosen}
    if not chosen:
        raise InputError(f"Give at least one predictor. {suggestion('', shipped)}")
    for name, item in chosen.items():
        if name == MARGINAL or "@" in name or " - " in name:
            raise InputError(
                f"A predictor cannot be named '{name}': the tables use 'marginal', '@' and ' - '."
            )
        if isinstance(item, str) and item not in shipped:
            raise InputError(f"No predictor '{item}'. {suggestion(item, shipped)}")
    return {name: shipped[item] if isinstance(item, str) else item for name, item in chosen.items()}
