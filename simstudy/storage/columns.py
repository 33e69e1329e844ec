"""The columns of the replicate table."""

from collections.abc import Iterable, Sequence

VALUES = (
    "truth",
    "estimate",
    "se",
    "lower",
    "upper",
    "band_lower",
    "band_upper",
    "p_value",
    "curve_p_value",
    "truth_se",
)
RESERVED = frozenset(
    {*VALUES, "replicate", "method", "measure", "value", "mcse", "replicates", "failure_rate"}
    | {"note", "reference"}
)


def in_order(columns: Iterable[str], keys: Sequence[str]) -> list[str]:
    """The replicate, the method, the keys, the standard values, and then any others by name."""
    present = {*columns, "truth", "estimate"}
    head = ["replicate", "method", *keys, *(name for name in VALUES if name in present)]
    return [*head, *sorted(present - set(head))]
