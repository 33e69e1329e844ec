"""Write tables as CSV."""

import re
from pathlib import Path

import pandas as pd

from simstudy.storage.files import atomic

# Spreadsheets run a cell that starts like this as a formula; a plain signed number is harmless.
_FORMULA = r"^(?:[=@\t\r]|[+-](?:$|[^0-9.]|.*[^0-9.eE+-]|.*[0-9.][+-]))"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table atomically, in UTF-8, with all digits and without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    safe = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            text = column.astype("string")
            risky = text.str.contains(_FORMULA, na=False)
            if risky.any():
                safe.isetitem(position, text.mask(risky, "'" + text))
    safe.columns = [f"'{c}" if re.match(_FORMULA, str(c)) else c for c in frame.columns]
    with atomic(path) as temporary:
        safe.to_csv(temporary, index=False, lineterminator="\n")
