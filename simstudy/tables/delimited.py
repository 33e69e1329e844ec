"""Delimited text: where its header is, how its cells are separated, and the cells themselves."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median_low

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from estimators.errors import InputError

MAX_BYTES = 2_000_000_000
HEAD_ROWS = 100  # the header is looked for among these
_SEPARATORS = ",;\t| "
_CERTAIN_DECIMAL = re.compile(r"-?(?:0[.,]\d+|\d+[.,](?:\d\d?|\d{4,}))")  # unlike 1,234


@dataclass(frozen=True)
class Layout:
    """What a file's first rows show.

    Attributes
    ----------
    header, lines_above
        The header's position among the rows, and the number of lines before the data.
    decimal, measured
        The decimal mark, if the rows prove one alone, and the columns in which they do.
    padded
        Spaces stand between separators and quotes.
    """

    separator: str
    names: list[str]
    header: int
    lines_above: int
    decimal: str
    measured: frozenset[int]
    padded: bool


def folded(name: object) -> str:
    """A name without the differences that people overlook."""
    return str(name).strip().casefold()


def read_text(path: Path) -> str:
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
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(decoded)


def find_header(rows: Sequence[Sequence[str]], wanted: set[str]) -> tuple[tuple[int, int], int]:
    """How good the best header is (its wanted names, then its width), and its position.

    With no name to go by, it is the first row of the usual width.
    """

    def width(row: Sequence[str]) -> int:
        return sum(map(bool, map(str.strip, row)))

    found = [len(wanted.intersection(map(str.casefold, map(str.strip, row)))) for row in rows]
    if most := max(found, default=0):
        best = max(
            (i for i, count in enumerate(found) if count == most), key=lambda i: width(rows[i])
        )
        return (most, width(rows[best])), best
    widths = [width(row) for row in rows] or [0]
    usual = median_low([count for count in widths if count] or [0])
    return (0, usual), next(i for i, count in enumerate(widths) if count >= usual)


def find_layout(text: str, wanted: set[str]) -> Layout | None:
    """Choose the separator that gives the best header. None for a file with nothing in it."""
    lines = list(islice(io.StringIO(text[:500_000], newline=""), HEAD_ROWS))
    start = "".join(lines)
    heads = {mark: _head(lines, mark) for mark in _SEPARATORS if mark in start or mark == ","}
    headers = {mark: find_header([row for row, _ in head], wanted) for mark, head in heads.items()}

    def merit(mark: str) -> tuple[int, int]:
        names, width = headers[mark][0]
        return names, 1 if mark == " " else width  # spaces split every title, which proves nothing

    separator = max(heads, key=merit)
    (_, width), header = headers[separator]
    if not width:
        return None
    names, lines_above = heads[separator][header]
    below = [row for row, _ in heads[separator][header + 1 :] if row]
    sample = below[:-1] or below  # the last row may be cut short
    one_more = all(len(row) == len(names) + 1 for row in sample) and any(row[-1] for row in sample)
    if one_more and (separator != "," or lines[lines_above].startswith('"')):
        names = ["", *names]  # R's write.table gives the row names no heading

    proofs = {
        position: "," if "," in cell else "."
        for position, cells in enumerate(zip_longest(*sample[:30], fillvalue=""))
        if (cell := next(filter(_CERTAIN_DECIMAL.fullmatch, cells), None))
    }
    marks = set(proofs.values())
    decimal, measured = (marks.pop(), frozenset(proofs)) if len(marks) == 1 else ("", frozenset())
    padded = separator == " " or f'{separator} "' in start
    return Layout(separator, names, header, lines_above, decimal, measured, padded)


def split(text: str, layout: Layout, wanted: set[str]) -> list[pa.ChunkedArray]:
    """The columns below the header.

    Arrow reads a regular file, and parses its measurements as it goes, unless they are `wanted`
    (an id may look like a number) or some cell is not a plain number. The csv module reads
    any other file.
    """
    text = text.removesuffix("\x1a")  # Ctrl-Z ends the files of some Windows programs
    names = [str(position) for position in range(len(layout.names))]
    as_text = dict.fromkeys(names, pa.string())
    numbers = {
        names[position]: pa.float64()
        for position in layout.measured
        if position < len(names) and folded(layout.names[position]) not in wanted
    }
    for types in [] if layout.padded else [as_text | numbers, as_text]:
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.lines_above),
                pyarrow.csv.ParseOptions(
                    delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    null_values=["", "NA", "."],
                    decimal_point=layout.decimal or ".",
                ),
            )
            return list(table.columns)
    lines = islice(io.StringIO(text, newline=""), layout.lines_above, None)
    return transpose(
        csv.reader(lines, delimiter=layout.separator, skipinitialspace=True), len(names)
    )


def transpose(rows: Iterator[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Rows as columns. Short rows are padded, and cells past the header share one last column."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width + 1)]
    while block := list(islice(rows, 20_000)):
        cut = (row if len(row) <= width else [*row[:width], "".join(row[width:])] for row in block)
        columns = zip_longest([""] * (width + 1), *cut, fillvalue="")
        for chunk, cells in zip(chunks, columns, strict=True):
            chunk.append(pa.array(cells[1:], pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def open_quote(columns: Iterable[pa.ChunkedArray], layout: Layout) -> int | None:
    """The position of a row in which a cell holds what looks like another whole row."""
    separators = min(len(layout.names) - 1, 500)
    swallowed = f"[\r\n]([^\r\n]*[{layout.separator}]){{{separators}}}"
    for column in columns:
        if pa.types.is_string(column.type):
            position = pc.index(pc.match_substring_regex(column, swallowed), True).as_py()
            if position >= 0:
                return int(position)
    return None


def _head(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The rows in these lines, each with the number of lines up to its end."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head = []
    with suppress(csv.Error):  # an endless cell: the rows before it may still hold the header
        for row in reader:
            head.append((row, reader.line_num))
    return head
