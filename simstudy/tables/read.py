"""The one reader of users' tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from estimators.errors import listing, refuse, suggestion
from simstudy.tables.cells import Cells, Parsed
from simstudy.tables.sheet import Sheet, Source, open_sheet


def read_table(
    source: Source,
    *,
    numbers: Sequence[str] = (),
    events: Sequence[str] = (),
    labels: Sequence[str] = (),
    required: Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a table as people save it, or name all its problems at once.

    The named columns must exist, in any letter case, and come back spelt as asked. Every other
    column is kept too, as floats if it holds only numbers and otherwise as text. The index is the
    row's number in the file.

    Parameters
    ----------
    source
        A delimited text file, a workbook (``book.xlsx#sheet`` picks a sheet), a Parquet or Stata
        file, ``example:NAME``, or a data frame.
    numbers
        Columns of floats, NaN where missing.
    events
        Columns of integer codes, where TRUE is 1. None may be missing.
    labels
        Columns of text, so that the id 007 is not 7. None may be missing.
    required
        Columns whose type is inferred.
    rename
        From the names used here to those in the file.
    """
    sheet = open_renamed(source, [*numbers, *events, *labels, *required], rename or {})
    table, problems = convert(
        sheet, numbers=numbers, events=events, labels=labels, required=required
    )
    refuse(problems)
    for name in events:
        table[name] = table[name].astype(np.int64)
    return table


def open_renamed(source: Source, wanted: Iterable[str], rename: Mapping[str, str]) -> Sheet:
    """Open a file and give its columns our names. A column that had such a name steps aside."""
    sheet = open_sheet(source, [rename.get(name, name) for name in wanted])
    names = list(sheet.names)
    for ours in rename:
        for position in sheet.find(ours):
            names[position] += " (as in the file)"
    for ours, theirs in rename.items():
        for position in sheet.find(theirs):
            names[position] = ours
    return replace(sheet, names=names, renamed=rename)


def convert(
    sheet: Sheet,
    *,
    numbers: Sequence[str] = (),
    events: Sequence[str] = (),
    labels: Sequence[str] = (),
    required: Sequence[str] = (),
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and the problems of its cells, for a caller with more to check.

    If a column is absent or repeated, all the problems are raised here. Events stay floats.
    """
    cells = Cells(sheet)
    readers: dict[str, Callable[[int], Parsed]] = {
        **dict.fromkeys(required, cells.inferred),
        **dict.fromkeys(labels, cells.labels),
        **dict.fromkeys(numbers, cells.numbers),
        **dict.fromkeys(events, cells.events),
    }
    asked, layout = {}, []
    for name in readers:
        found = sheet.find(name)
        if len(found) == 1:
            asked[found[0]] = name
        elif found:
            layout.append(f"{sheet.title}: {len(found)} columns are named '{name}'. Keep one.")
        else:
            layout.append(_absent(sheet, sheet.renamed.get(name, name)))

    columns, problems = {}, []
    for position, own in enumerate(sheet.names):
        name = asked.get(position, own)
        parsed = (readers[name] if position in asked else cells.inferred)(position)
        if position in asked:
            problems += [f"{sheet.title}: '{name}' {problem}." for problem in parsed.problems]
        elif name in columns or name in readers:
            name = f"{name} (column {position + 1})"
        columns[name] = parsed.values
    if layout:
        refuse(layout + problems)
    table = pd.DataFrame(columns, copy=False)
    table.index = pd.Index(sheet.rows)
    return table, problems


def _absent(sheet: Sheet, name: str) -> str:
    hint = suggestion(name, sheet.names)
    if hint.startswith("Known"):
        hint = f"It has {listing(sheet.names, 12)}."
    return f"{sheet.title} has no column '{name}'. {hint}"
