"""From a file of any supported kind to named columns of cells. No cell is interpreted here."""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice, zip_longest
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineWorkbook

from estimators.arrays import Ints
from estimators.errors import InputError, listing
from simstudy.examples import PREFIX, example_path

Source: TypeAlias = str | Path | pd.DataFrame

MAX_BYTES = 2_000_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = (".rds", ".rda", ".rdata", ".sas7bdat", ".xpt", ".sav", ".json", ".zip", ".pkl")
_SEPARATORS = ",;\t| "
_HEAD_ROWS = 100  # the header is looked for among these


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table as its file holds it.

    Attributes
    ----------
    title
        What messages call the file.
    columns
        Arrow arrays: trimmed text, or the numbers of a typed file.
    rows
        Each row's number, as a spreadsheet would show it.
    separator
        That of a text file. It hints at the decimal mark.
    renamed
        From the names that columns were given here to those that they should have in the file.
    """

    title: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: Ints
    separator: str = ""
    renamed: Mapping[str, str] = field(default_factory=dict)

    def find(self, name: str) -> list[int]:
        """The columns of this name, or failing that, of this name in another letter case."""
        exact = [i for i, own in enumerate(self.names) if own == name]
        return exact or [i for i, own in enumerate(self.names) if folded(own) == folded(name)]


def folded(name: object) -> str:
    """A name without the differences that people overlook."""
    return str(name).strip().casefold()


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
    with pa.input_stream(path, compression="detect") as stream:
        content = stream.read(MAX_BYTES + 1) if path.suffix == ".gz" else stream.read()
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} unpacks to above the limit of {MAX_BYTES / 1e9:g} GB.")
    # With next to no sample to judge by, the first encoding that decodes the whole file wins. A
    # larger sample makes the library take some valid UTF-8 for Windows-1252.
    decoded = charset_normalizer.from_bytes(
        content, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if decoded is None:
        raise InputError(f"{title} is not text in UTF-8, UTF-16 or Windows-1252.")
    text = str(decoded).rstrip("\x1a\r\n")  # Ctrl-Z ends the files of some Windows programs
    del content, decoded

    heads = {mark: _head(text[:1_000_000], mark) for mark in _SEPARATORS}
    merits = {mark: _header(head, wanted)[0] for mark, head in heads.items()}
    merits[" "] = merits[" "][0], 1  # spaces split every title and label: width proves nothing
    separator = max(merits, key=merits.__getitem__)
    head = heads[separator]
    if not any(head):
        raise InputError(f"{title} is empty.")
    top = _header(head, wanted)[1]
    names, sample = head[top], [row for row in head[top + 1 : -1] or head[top + 1 :] if row]
    quoted_start = re.search(r'[\r\n]"[^"]*",', text[:1_000_000]) is not None
    one_more = all(len(row) == len(names) + 1 for row in sample) and any(row[-1] for row in sample)
    if one_more and (separator != "," or quoted_start):
        names = ["", *names]  # R's write.table gives the row names no heading
    columns = _split(text, separator, top + 1, len(names))
    sheet = _tidy(title, names, columns, top + 2, separator)
    if '"' in text:
        _refuse_open_quotes(sheet)
    return sheet


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _head(text: str, separator: str) -> list[list[str]]:
    head: list[list[str]] = []
    try:
        head.extend(islice(_rows(text, separator), _HEAD_ROWS))
    except csv.Error:  # an endless cell: the rows before it may still hold the header
        head.append([])
    return head


def _header(rows: Sequence[Sequence[str]], wanted: set[str]) -> tuple[tuple[int, int], int]:
    """How good the best header is (its wanted names, then its width), and its position."""
    merits = [
        (len(wanted & {folded(cell) for cell in row}), sum(bool(cell.strip()) for cell in row))
        for row in rows[:_HEAD_ROWS]
    ] or [(0, 0)]
    best = max(merits)
    if best[0]:
        return best, merits.index(best)
    widths = [width for _, width in merits]  # no name to go by: the first row of full width
    usual = int(np.median([width for width in widths if width] or [0]))
    return (0, usual), next(i for i, width in enumerate(widths) if width >= usual)


def _split(text: str, separator: str, skip: int, width: int) -> list[pa.ChunkedArray]:
    """The cells below the header. Arrow reads regular files; the csv module reads any."""
    if separator != " " and f'{separator} "' not in text:
        names = [str(i) for i in range(width)]
        head = io.StringIO(text[:1_000_000], newline="")
        above = csv.reader(head, delimiter=separator)
        list(islice(above, skip))
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=above.line_num),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            return list(table.columns)
        except pa.ArrowInvalid:  # rows of unequal length
            pass
    return _transpose(islice(_rows(text, separator), skip, None), width)


def _transpose(rows: Iterator[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows as columns. Short rows are padded, and cells past the header share one last column."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width + 1)]
    while block := list(islice(rows, 20_000)):
        cut = (row if len(row) <= width else [*row[:width], "".join(row[width:])] for row in block)
        columns = zip_longest([""] * (width + 1), *cut, fillvalue="")
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pa.array(cells[1:], pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def _refuse_open_quotes(sheet: Sheet) -> None:
    """A cell that holds a line break and a row's worth of separators has swallowed other rows."""
    swallowed = f"[\r\n]([^\r\n]*[{sheet.separator}]){{{min(len(sheet.names) - 1, 500)}}}"
    for column in sheet.columns:
        if not pc.any(pc.greater(pc.binary_length(column), len(sheet.names))).as_py():
            continue
        position = pc.index(pc.match_substring_regex(column, swallowed), True).as_py()
        if position >= 0:
            row = sheet.rows[position]
            raise InputError(f'{sheet.title}: a quote (") in row {row} is not closed in that row.')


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
        name: _header([_as_text(row) for row in grid[:_HEAD_ROWS]], wanted)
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
    columns = _transpose(map(_as_text, grid[top + 1 :]), len(grid[top]))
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
    separator: str = "",
) -> Sheet:
    """Trim the cells, and drop what is empty: whole rows, and columns without a name."""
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
    return Sheet(title, headings, kept, rows, separator)


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Doubles and integers as they are, and all else as text.

    Single precision goes through text too, so that Stata's 0.8 is read as 0.8.
    """
    if pa.types.is_float64(column.type) or pa.types.is_integer(column.type):
        return column
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([[str(cell) for cell in column.to_pylist()]], pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
