"""The one exception that bad input raises, and helpers to word it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the fix."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one `InputError` that lists every problem, if there are any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        raise InputError("\n  - ".join([f"{len(problems)} problems:", *problems]))


def listing(items: Iterable[object], limit: int = 5) -> str:
    """Name the first few items and count the rest: ``3, 8, 9 and 40 more``."""
    every = list(items)
    shown = ", ".join(str(item) for item in every[:limit])
    return shown if len(every) <= limit else f"{shown} and {len(every) - limit:,} more"


def suggestion(name: str, known: Iterable[object]) -> str:
    """A sentence offering the known name nearest to a wrong one, or else the known names."""
    names = [str(item) for item in known]
    close = get_close_matches(name, names, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Known: {listing(names, 20) or 'none'}."
