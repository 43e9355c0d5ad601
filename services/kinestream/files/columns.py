"""Reads a column of a table that comes in chunks. How it is written is judged from all of it."""

import re
from collections import Counter
from collections.abc import Iterator
from math import nan
from unicodedata import normalize

import numpy as np

from kinestream.arrays import Floats, Integers
from kinestream.errors import InputError
from kinestream.files.tables import MISSING, Table

SUMMARIES = {"total", "sum", "average", "mean"}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Numbers:
    """NaN for an empty cell. A decimal comma is read as a point, unless it may mark thousands."""

    def __init__(self) -> None:
        self._comma: InputError | None = None  # about the first cell that has one
        self._point: InputError | None = None
        self._comma_is_decimal = False

    def read(self, table: Table, column: int) -> Floats:
        cells = table.columns[column]
        if not self._point and "." in "".join(cells):
            self._point = table.fault(
                next(_rows_with(".", cells)), column, "has a point where others have a decimal comma"
            )
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            cells = [cell.strip().replace("−", "-") for cell in cells]
        if with_commas := list(_rows_with(",", cells)):
            doubt = "may have a decimal or a thousands comma; save it with neither"
            self._comma = self._comma or table.fault(with_commas[0], column, doubt)
            self._comma_is_decimal |= table.separator == ";" or not all(
                _THOUSANDS.fullmatch(cells[r]) for r in with_commas
            )
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = nan if cell.lower() in MISSING else float(cell.replace(",", "."))
            except ValueError:
                raise table.fault(row, column, "is not a number") from None
        return values

    def finish(self) -> None:
        if self._comma and (fault := self._point if self._comma_is_decimal else self._comma):
            raise fault


def numbers_in(table: Table, column: int) -> Floats:
    """Of a table that is whole."""
    values = (numbers := Numbers()).read(table, column)
    numbers.finish()
    return values


class Names:
    """Numbers each name, with 0 for none. Where each stands only once, as in merged cells, an empty cell repeats it."""

    def __init__(self) -> None:
        self.codes = {"": 0}
        self.repeats = False  # whether any name stands in two rows running
        self._spellings: dict[str, str] = {}  # an accent can be written in two ways, and the first is kept
        self._last, self._above = 0, 0
        self._summaries: Counter[str] = Counter()
        self._summary: InputError | None = None

    def read(self, table: Table, column: int) -> Integers:
        names = table.texts(column)
        spelt = {name: self._spellings.setdefault(normalize("NFC", name), name) for name in dict.fromkeys(names)}
        names = [spelt[name] for name in names]
        for name in dict.fromkeys(names):
            self.codes.setdefault(name, len(self.codes))
            if name.lower() in SUMMARIES:
                self._summaries[name] += names.count(name)
        codes = np.fromiter(map(self.codes.__getitem__, names), np.int64)
        self.repeats |= bool(((np.diff(codes, prepend=self._last) == 0) & (codes > 0)).any())
        self._last, is_summary = int(codes[-1]), self._summaries[names[-1]] == 1
        self._summary = table.fault(-1, column, "looks like a summary row; delete it") if is_summary else None
        return codes

    def refuse_summary(self) -> None:
        if self._summary:
            raise self._summary

    def filled(self, codes: Integers) -> Integers:
        """Call it on each chunk in turn, once all have been read."""
        if self.repeats:
            return codes
        codes = np.r_[self._above, codes]
        codes = codes[np.maximum.accumulate(np.arange(len(codes)) * (codes > 0))]
        self._above = int(codes[-1])
        return np.asarray(codes[1:])


def _rows_with(mark: str, cells: list[str]) -> Iterator[int]:
    return (row for row, cell in enumerate(cells) if mark in cell)
