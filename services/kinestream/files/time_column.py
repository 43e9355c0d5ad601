"""Reads a trajectory table's times, which may be numbers in any unit, frame numbers or ISO dates."""

import numpy as np

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.files.column_mapping import split_unit
from kinestream.files.columns import NameColumn, NumberColumn
from kinestream.files.tables import Table
from kinestream.times import ISO_DATE, epoch_seconds
from kinestream_schemas.trajectories import TICKS_PER_SECOND, TimeUnit

UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanoseconds"), "ns"),
}
MIXED_UNITS = "differs from the first row's; a file has one unit"


class TimeColumn:
    """The first chunk decides how the table counts time. `at` is always the index of each role's column."""

    def __init__(self, first: Table, at: dict[str, int], fps: float | None, unit: TimeUnit | None) -> None:
        self.role = _role_in(at)
        self.largest = 0.0
        self._numbers, self._units = NumberColumn(), NameColumn()
        self._are_dates = self.role == "t" and bool(ISO_DATE.match(first.columns[at["t"]][0]))
        self._reads_units = self.role == "t" and not self._are_dates and unit is None
        self._first_unit = first.texts(at["time_unit"])[0] if "time_unit" in at else ""
        self._unstated: InputError | None = None  # For the first empty unit, which may be only a merged cell.
        if self.role == "frame" and fps is None:
            raise InputError("it counts frames; say how many there are a second with --fps")
        in_header = split_unit(first.header[at["t"]])[1] if self._reads_units and first.header else None
        if self._reads_units and (stated := self._first_unit.lower() or in_header):
            if stated not in UNITS:
                raise InputError(f"its times are in {stated!r}; --time-unit takes s, ms, us or ns")
            unit = UNITS[stated]
        unit = unit if self.role == "t" and not self._are_dates else "s"
        self.unit: TimeUnit | None = "s" if unit else None  # Of the output. None leaves it to the stream's settings.
        self._ticks = fps if fps and self.role == "frame" else TICKS_PER_SECOND[unit or "s"]

    def read(self, table: Table, at: dict[str, int]) -> Floats | None:
        if _role_in(at) != self.role:  # JSON lines can gain a field in a later chunk.
            raise InputError(f"its rows have times only from about line {table.lines[0]} on")
        if self.role is None:
            return None
        column = at[self.role]
        if self._are_dates:
            t = np.array([_date(table, row, column) for row in range(len(table.lines))])
        else:
            t = self._numbers.read(table, column) / self._ticks
        if self._reads_units and "time_unit" in at:
            self._check_units(table, at["time_unit"])
        if not np.isfinite(t).all():
            raise table.cell_error(int(np.isfinite(t).argmin()), column, "is no time")
        self.largest = max(self.largest, float(np.abs(t).max()))
        return t

    def finish(self) -> None:
        self._numbers.finish()
        if self._unstated and self._units.repeats:
            raise self._unstated

    def _check_units(self, table: Table, column: int) -> None:
        codes = self._units.read(table, column)
        if (differs := codes != self._units.codes[self._first_unit]).any():
            if (named := differs & (codes > 0)).any():
                raise table.cell_error(int(named.argmax()), column, MIXED_UNITS)
            self._unstated = self._unstated or table.cell_error(int(differs.argmax()), column, MIXED_UNITS)


def _role_in(at: dict[str, int]) -> str | None:
    return next((role for role in ("t", "frame") if role in at), None)


def _date(table: Table, row: int, column: int) -> float:
    try:
        return epoch_seconds(table.columns[column][row])
    except ValueError:
        raise table.cell_error(row, column, "is not an ISO date") from None
