"""What a column's cells mean: numbers in any common spelling, event codes, or labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats
from estimators.errors import listing
from simstudy.tables.sheet import Sheet

# How R, SAS, Stata and Excel write a missing value, and what people type for a missing number.
_MISSING = ["", "NA", ".", "#N/A"]
_NO_NUMBER = [*_MISSING, "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "<NA>", "-"]
_NO_NUMBER += [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
_TRUE, _FALSE = ["true", "t", "yes", "y"], ["false", "f", "no", "n"]

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_OTHER = {".": ",", ",": "."}
_SAMPLE = 1000


def _grouped(mark: str) -> str:
    """The pattern of a number whose thousands are set off by this mark."""
    return rf"^[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{_OTHER[mark]}]\d*)?$"


def _matches(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, pattern)


def _any(marked: pa.ChunkedArray) -> bool:
    return bool(pc.any(marked).as_py())


def _proven_mark(cells: pa.ChunkedArray) -> str:
    """The decimal mark that some cell proves, as 0,25 or 1.234,5 do and 1,234 does not."""
    for part in (cells.slice(0, _SAMPLE), cells):
        for mark in ".,":
            if not _any(pc.match_substring(part, mark)):
                continue
            decimal = _matches(part, rf"^[+−-]?[\d{_OTHER[mark]} ]*[{mark}]\d+([eE][+-]?\d+| ?%)?$")
            if _any(pc.and_not(decimal, _matches(part, _grouped(mark)))):
                return mark
    return ""


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column's values, and what is wrong with it: the ends of sentences about the column."""

    values: Floats | pd.Series
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Cells:
    """Reads the columns of one sheet, which share a decimal mark."""

    sheet: Sheet

    def numbers(self, position: int) -> Parsed:
        """Floats, NaN where missing."""
        return self._numbers(self.sheet.columns[position])

    def events(self, position: int) -> Parsed:
        """Codes 0, 1, 2, ... as floats, where TRUE and yes are 1."""
        cells = self.sheet.columns[position]
        if pa.types.is_string(cells.type):
            lower = pc.utf8_lower(cells)
            cells = pc.if_else(pc.is_in(lower, pa.array(_TRUE)), "1", cells)
            cells = pc.if_else(pc.is_in(lower, pa.array(_FALSE)), "0", cells)
        codes = self._numbers(cells).values
        wrong = ~(np.isfinite(codes) & (codes >= 0) & (codes == np.floor(codes)))
        text = "must be 0 or FALSE (censored), 1 or TRUE, or a further cause 2, 3, ..., but is"
        return Parsed(codes, self._complaint(text, cells, wrong))

    def labels(self, position: int) -> Parsed:
        """Text as it is written, and never empty."""
        cells = self.sheet.columns[position].cast(pa.string()).fill_null("")
        if pc.all(pc.ends_with(cells, ".0")).as_py():  # whole numbers that were stored as floats
            cells = pc.utf8_slice_codeunits(cells, 0, -2)
        empty = self.sheet.rows[pc.equal(cells, "").to_numpy()]
        problems = (f"is empty in row {listing(empty)}",) if empty.size else ()
        return Parsed(_as_series(cells), problems)

    def inferred(self, position: int) -> Parsed:
        """Numbers if every cell is one (TRUE is 1), and otherwise text."""
        cells = self.sheet.columns[position]
        if not pa.types.is_string(cells.type):
            return self._numbers(cells)
        given = pc.if_else(pc.is_in(cells, pa.array(_MISSING)), None, cells)
        sample = given.drop_null().slice(0, _SAMPLE)
        if len(sample) and not _any(_matches(sample, r"^[+−.,-]*\d")):
            truth = pc.index_in(pc.utf8_lower(given), pa.array(["false", "true"]))
            if truth.null_count == given.null_count:
                return self._numbers(truth)
            return Parsed(_as_series(given))
        numbers = self._numbers(cells)
        if not numbers.problems:
            return numbers
        # As a factor, a measurement with one slip in it would get hundreds of levels.
        measured = _matches(pc.unique(sample), r"^[+−-]?[\d.,]+$")
        slipped = len(measured) > 20 and pc.mean(measured).as_py() > 0.8
        return Parsed(_as_series(given), numbers.problems if slipped else ())

    @cached_property
    def _sheet_mark(self) -> str:
        texts = [cells for cells in self.sheet.columns if pa.types.is_string(cells.type)]
        marks = {self.sheet.decimal, *(_proven_mark(cells) for cells in texts)} - {""}
        return marks.pop() if len(marks) == 1 else ""

    def _numbers(self, cells: pa.ChunkedArray) -> Parsed:
        if not pa.types.is_string(cells.type):
            return Parsed(_as_floats(cells))
        given = pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells)
        if self.sheet.separator != ";" and (values := _plain_floats(given)) is not None:
            return Parsed(values)

        mark = _proven_mark(given)
        if not mark:
            unclear = _matches(given, f"{_grouped(',')}|{_grouped('.')}").fill_null(False)
            mark = self._sheet_mark if _any(unclear) else "."
            if not mark and (self.sheet.separator == ";" or _any(_matches(given, _grouped(",")))):
                text = "may have decimals or thousands (save it with neither mark in doubt):"
                return Parsed(np.ones(len(cells)), self._complaint(text, cells, unclear.to_numpy()))
        mark = mark or "."
        thousands = _OTHER[mark]
        if _any(pc.match_substring(given, thousands)):
            bare = pc.replace_substring(given, thousands, "")
            grouped = _matches(given, _grouped(thousands))
            mixed = _any(pc.and_not(pc.match_substring(given, thousands), grouped))
            # Beside a cell that uses the other mark for decimals, 1,234 is anyone's guess.
            given = pc.if_else(grouped, "?" if mixed else bare, given)
        given = pc.replace_substring(given, ",", ".")
        if (values := _plain_floats(given)) is not None:
            return Parsed(values)
        return self._typed_numbers(cells, given)

    def _typed_numbers(self, cells: pa.ChunkedArray, given: pa.ChunkedArray) -> Parsed:
        """Read percentages, the minus sign and spaced thousands, and name what is left."""
        given = pc.replace_substring(given, "−", "-")
        given = pc.replace_substring_regex(given, r"[\pZ'\x{2019}](\d{3}\b)", r"\1")
        given = pc.replace_substring_regex(given, r"\pZ*%$", "e-2")
        readable = _matches(given, _NUMBER).fill_null(True)
        values = _as_floats(pc.if_else(readable, given, None))
        wrong = ~readable.to_numpy()
        return Parsed(values, self._complaint("must hold numbers, but has", cells, wrong))

    def _complaint(self, text: str, cells: pa.ChunkedArray, wrong: Bools) -> tuple[str, ...]:
        positions = np.flatnonzero(wrong)
        if not positions.size:
            return ()
        shown = [
            f"'{str(cells[i].as_py() or '')[:30]}' in row {self.sheet.rows[i]}"
            for i in positions[:3].tolist()
        ]
        more = f" and {positions.size - 3:,} more" if positions.size > 3 else ""
        return (f"{text} {', '.join(shown)}{more}",)


def _as_floats(cells: pa.ChunkedArray) -> Floats:
    values: Floats = cells.cast(pa.float64(), safe=False).to_numpy()
    return values


def _plain_floats(cells: pa.ChunkedArray) -> Floats | None:
    try:
        _as_floats(cells.slice(0, _SAMPLE))  # Arrow is slow to give up on a long column
        return _as_floats(cells)
    except pa.ArrowInvalid:
        return None


def _as_series(cells: pa.ChunkedArray) -> pd.Series:
    """Text, without the apostrophe that keeps a spreadsheet from running it as a formula."""
    if _any(pc.starts_with(cells, "'")):
        cells = pc.replace_substring_regex(cells, r"^'([=@+-])", r"\1")
    return cells.to_pandas()
