"""Parses a column of numbers or of names, from a table that comes in chunks.

A later chunk can change what an earlier one means, so some errors are kept and raised only after the last chunk.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from math import nan
from unicodedata import normalize

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError
from kinestream.files.tables import MISSING, Table

SUMMARY_NAMES = {"total", "sum", "average", "mean"}  # A last row with such a name is a spreadsheet's, not a point.
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_THOUSANDS_POINT = re.compile(r"\s*[-+−]?[1-9]\d{0,2}\.\d{3}\s*")
_WHOLE = re.compile(r"\s*[-+−]?\d+\s*")


class NumberColumn:
    """An empty cell is NaN. A decimal comma is read as a point, unless it may mark thousands.

    A point may mark thousands too, in the semicolon files of the countries that write decimal commas.
    """

    def __init__(self) -> None:
        self._comma: InputError | None = None  # The error for the first cell with a comma, if that is ambiguous.
        self._point: InputError | None = None  # The error for the first with a point, if commas are decimal.
        self.comma_is_decimal = False
        self._grouped: InputError | None = None  # The error for the first cell like `1.010`.
        self._point_is_decimal = False
        self._has_whole_numbers = False  # This is looked for only in a semicolon file.

    def read(self, table: Table, column: int) -> Floats:
        cells = table.columns[column]
        if not self._point and "." in "".join(cells):
            self._point = table.cell_error(
                next(_rows_with(".", cells)), column, "has a point where others have a decimal comma"
            )
        if not self._point_is_decimal:
            self._look_for_thousands_points(table, column)
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            cells = [cell.strip().replace("−", "-") for cell in cells]
        if with_commas := list(_rows_with(",", cells)):
            ambiguity = "may have a decimal or a thousands comma; save it with neither"
            self._comma = self._comma or table.cell_error(with_commas[0], column, ambiguity)
            self.comma_is_decimal |= table.separator == ";" or not all(
                _THOUSANDS.fullmatch(cells[r]) for r in with_commas
            )
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = nan if cell.lower() in MISSING else float(cell.replace(",", "."))
            except ValueError:
                raise table.cell_error(row, column, "is not a number") from None
        return values

    def finish(self, others: Collection["NumberColumn"] = ()) -> None:
        """`others` are the table's other columns of numbers, whose decimal commas show what a point means."""
        if self._comma and (fault := self._point if self.comma_is_decimal else self._comma):
            raise fault
        is_suspect = self._has_whole_numbers or any(other.comma_is_decimal for other in others)
        if self._grouped and is_suspect and not self._point_is_decimal:
            raise self._grouped

    def _look_for_thousands_points(self, table: Table, column: int) -> None:
        cells = table.columns[column]
        if self._point:
            self._point_is_decimal = not all(_THOUSANDS_POINT.fullmatch(cell) for cell in cells if "." in cell)
            if not self._grouped:
                ambiguity = "may have a decimal or a thousands point; save it with no thousands separator"
                self._grouped = table.cell_error(next(_rows_with(".", cells)), column, ambiguity)
        if table.separator == ";" and not self._has_whole_numbers:
            self._has_whole_numbers = any(map(_WHOLE.fullmatch, cells))


def numbers_in(table: Table, column: int) -> Floats:
    """A column of a table that was read in one chunk."""
    values = (numbers := NumberColumn()).read(table, column)
    numbers.finish()
    return values


class NameColumn:
    """Dictionary encoding: each name gets an integer code, and an empty cell gets 0."""

    def __init__(self) -> None:
        self.codes = {"": 0}
        self.repeats = False  # Whether any name is in two consecutive rows.
        self.has_empty = False
        self.may_be_merged = True  # Whether an empty cell may stand for the name above it.
        self._spellings: dict[str, str] = {}  # Unicode can spell an accent in two ways. The first one seen is kept.
        self._last, self._above = 0, 0
        self._summaries: Counter[str] = Counter()
        self._summary: InputError | None = None

    def read(self, table: Table, column: int) -> Integers:
        names = table.texts(column)
        spelt = {name: self._spellings.setdefault(normalize("NFC", name), name) for name in dict.fromkeys(names)}
        names = [spelt[name] for name in names]
        for name in dict.fromkeys(names):
            self.codes.setdefault(name, len(self.codes))
            if name.lower() in SUMMARY_NAMES:
                self._summaries[name] += names.count(name)
        codes = np.fromiter(map(self.codes.__getitem__, names), np.int64)
        self.has_empty |= not codes.all()
        self.repeats |= bool(((np.diff(codes, prepend=self._last) == 0) & (codes > 0)).any())
        self._last, is_summary = int(codes[-1]), self._summaries[names[-1]] == 1
        self._summary = table.cell_error(-1, column, "looks like a summary row; delete it") if is_summary else None
        return codes

    def refuse_summary(self) -> None:
        if self._summary:
            raise self._summary

    def forward_fill(self, codes: Integers) -> Integers:
        """Gives each empty cell the name above it, if no name repeats. That is how merged cells are exported.

        Call it on each chunk in turn, once all have been read.
        """
        if self.repeats or not self.may_be_merged:
            return codes
        codes = np.r_[self._above, codes]
        codes = codes[np.maximum.accumulate(np.arange(len(codes)) * (codes > 0))]
        self._above = int(codes[-1])
        return np.asarray(codes[1:])


def _rows_with(character: str, cells: list[str]) -> Iterator[int]:
    return (row for row, cell in enumerate(cells) if character in cell)
