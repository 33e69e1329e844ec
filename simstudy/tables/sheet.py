"""From a file of any supported kind to named columns of cells. No cell is interpreted here."""

import csv
import re
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from python_calamine import CalamineWorkbook

from estimators.arrays import Ints
from estimators.errors import InputError, listing
from simstudy.examples import PREFIX, example_path
from simstudy.tables.delimited import (
    HEAD_ROWS,
    MAX_BYTES,
    Layout,
    find_header,
    find_layout,
    folded,
    open_quote,
    read_text,
    split,
    transpose,
)

Source: TypeAlias = str | Path | pd.DataFrame

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = (".rds", ".rda", ".rdata", ".sas7bdat", ".xpt", ".sav", ".json", ".zip", ".pkl")


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table as its file holds it.

    Attributes
    ----------
    title
        What messages call the file.
    columns
        Arrow arrays: trimmed text, or numbers where the file leaves no doubt.
    rows
        Each row's number, as a spreadsheet would show it.
    separator, decimal
        Those of a text file, where its first rows show them.
    renamed
        From the names that columns were given here to those that they should have in the file.
    """

    title: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: Ints
    separator: str = ""
    decimal: str = ""
    renamed: Mapping[str, str] = field(default_factory=dict)

    def find(self, name: str) -> list[int]:
        """The columns of this name, or failing that, of this name in another letter case."""
        exact = [i for i, own in enumerate(self.names) if own == name]
        return exact or [i for i, own in enumerate(self.names) if folded(own) == folded(name)]


def open_sheet(source: Source, wanted: Collection[str]) -> Sheet:
    """Read a file. Its header is the first row that holds the most `wanted` names."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("The table", source)
    title, names = str(source), {folded(name) for name in wanted}
    path, tab = _locate(title)
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOKS:
            return _read_workbook(title, path, tab, names)
        if suffix in (".parquet", ".pq"):
            table = pyarrow.parquet.read_table(path)
            return _tidy(title, table.column_names, table.columns, first_row=1)
        if suffix == ".dta":
            return _from_frame(title, pd.read_stata(path, convert_categoricals=False))
        return _read_text(title, path, names)
    except InputError:
        raise
    except csv.Error as error:
        raise InputError(f'{title}: a quote (") is not closed, or a cell is endless.') from error
    except Exception as error:  # each format's library has its own ways to meet a damaged file
        raise InputError(f"{title} cannot be read: {error}") from error


def _locate(source: str) -> tuple[Path, str]:
    """The file, and the worksheet named after a # if there is one."""
    if source.startswith(PREFIX):
        return example_path(source.removeprefix(PREFIX)), ""
    path, tab = Path(source).expanduser(), ""
    if not path.is_file() and Path(source.rpartition("#")[0]).suffix.lower() in _WORKBOOKS:
        book, _, tab = source.rpartition("#")
        path = Path(book).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    if path.suffix.lower() in _UNREAD:
        raise InputError(f"{path}: save it as CSV, xlsx, Parquet or a Stata file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is above the limit of {MAX_BYTES / 1e9:g} GB.")
    return path, tab


def _read_text(title: str, path: Path, wanted: set[str]) -> Sheet:
    text = read_text(path)
    layout = find_layout(text, wanted)
    if layout is None:
        raise InputError(f"{title} is empty.")
    sheet = _tidy(title, layout.names, split(text, layout, wanted), layout.header + 2, layout)
    if '"' in text and (row := open_quote(sheet.columns, layout)) is not None:
        raise InputError(
            f'{title}: a quote (") in row {sheet.rows[row]} is not closed in that row.'
        )
    return sheet


def _read_workbook(title: str, path: Path, tab: str, wanted: set[str]) -> Sheet:
    quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)  # merged cells
    with quiet, CalamineWorkbook.from_path(str(path)) as book:
        if tab and tab not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{tab}', only {listing(book.sheet_names, 20)}.")
        grids = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            for name in ([tab] if tab else book.sheet_names)
        }
    headers = {
        name: find_header([_as_text(row) for row in grid[:HEAD_ROWS]], wanted)
        for name, grid in grids.items()
        if grid
    }
    if not headers:
        raise InputError(f"{title} is empty.")
    most = max(merit[0] for merit, _ in headers.values())
    best = [name for name, (merit, _) in headers.items() if merit[0] == most]
    if len(best) > 1 and most:
        raise InputError(
            f"{path} has tables in the sheets {listing(best)}. Choose one: {path}#{best[0]}"
        )
    grid, top = grids[best[0]], headers[best[0]][1]
    columns = transpose(map(_as_text, grid[top + 1 :]), len(grid[top]))
    return _tidy(title, _as_text(grid[top]), columns, top + 2)


def _as_text(row: Sequence[object]) -> list[str]:
    """A worksheet holds every number as a float; the id 7 must not become 7.0."""
    return [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _from_frame(title: str, frame: pd.DataFrame) -> Sheet:
    columns = [
        pa.chunked_array([pa.array(column.astype("string") if column.dtype == object else column)])
        for _, column in frame.items()
    ]
    return _tidy(title, [str(name) for name in frame.columns], columns, first_row=1)


def _tidy(
    title: str,
    names: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    first_row: int,
    layout: Layout | None = None,
) -> Sheet:
    """Trim the cells, and drop what is empty: whole rows, and columns without a name."""
    separator, decimal = (layout.separator, layout.decimal) if layout else ("", "")
    columns = [_trimmed(column) for column in columns]
    filled = [
        pc.not_equal(column, "") if pa.types.is_string(column.type) else pc.is_valid(column)
        for column in columns
    ]
    used = reduce(pc.or_, filled) if filled else pa.chunked_array([], pa.bool_())
    rows = np.flatnonzero(used.to_numpy()) + first_row
    if not rows.size:
        raise InputError(f"{title} has no rows of data.")
    if len(columns) > len(names) and pc.any(filled[-1]).as_py():
        long = np.flatnonzero(filled[-1].to_numpy()) + first_row
        raise InputError(
            f"{title}: there are more cells than the header's {len(names)} names in row "
            f"{listing(long)}. Put quotes around any text or number that holds a '{separator}'."
        )
    named = [i for i, name in enumerate(names) if name.strip()]
    kept = [columns[i] if rows.size == len(used) else columns[i].filter(used) for i in named]
    headings = [re.sub(r"^'(?=[=@+-])", "", names[i].strip()) for i in named]
    return Sheet(title, headings, kept, rows, separator, decimal)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Doubles and integers as they are, and all else as text.

    Single precision goes through text too, so that Stata's 0.8 is read as 0.8.
    """
    if pa.types.is_float64(column.type) or pa.types.is_integer(column.type):
        return column
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([[str(cell) for cell in column.to_pylist()]], pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
