"""Reads a trajectory table's times, which may be numbers in any unit, frame numbers, dates or times of day."""

import numpy as np

from kinestream.arrays import Floats
from kinestream.errors import InputError
from kinestream.files.column_names import split_unit, words
from kinestream.files.columns import NameColumn, NumberColumn
from kinestream.files.dates import DAY_S, DateColumn, is_date
from kinestream.files.tables import Table
from kinestream.paths.trajectory import NOMINAL_RATE_HZ
from kinestream_schemas.trajectories import TICKS_PER_SECOND, TimeUnit

UNITS: dict[str, TimeUnit] = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nanos", "nanoseconds"), "ns"),
}
MIXED_UNITS = "differs from the first row's; a file has one unit"
EXCEL_1970 = 25_569  # Excel counts days, and this is its number for 1 January 1970.
EXCEL_DATES = (30_000, 80_000)  # Its numbers for the years from 1982 to 2119.
EXCEL_TIMES_OF_DAY = (0.01, 1)  # A time with no date is a fraction of a day. One nearer 0 is more likely seconds.
MAX_EXCEL_STEP = 2.4e-5  # Two seconds, as days. As seconds it would be over 40,000 rows a second, which no tracker has.


class TimeColumn:
    """The first chunk decides how the table counts time. `at` is always the index of each role's column."""

    def __init__(self, first: Table, at: dict[str, int], fps: float | None, unit: TimeUnit | None) -> None:
        self.role = _role_in(at)
        self.largest = 0.0
        self.numbers, self._units = NumberColumn(), NameColumn()
        are_dates = self.role == "t" and is_date(first.columns[at["t"]][0])
        self._dates = DateColumn(first.columns[at["t"]]) if are_dates else None
        self.notes = self._dates.notes if self._dates else []
        self._reads_units = self.role == "t" and not are_dates and unit is None
        self._first_unit = first.texts(at["time_unit"])[0] if "time_unit" in at else ""
        self._unstated: InputError | None = None  # For the first empty unit, which may be only a merged cell.
        if self.role == "frame" and fps is None:
            raise InputError("it counts frames; say how many there are a second with --fps")
        if self.role is None and fps is None:
            if unit:
                raise InputError("--time-unit needs a column of times; name it with --fields t=..., or give --fps")
            self.notes.append(
                f"No column of times was found, so {NOMINAL_RATE_HZ:g} rows a second are assumed. "
                "Name one with --fields t=..., or give the rate with --fps."
            )
        in_header = _unit_in(first.header[at["t"]]) if self._reads_units and first.header else None
        if self._reads_units and (stated := self._first_unit.lower() or in_header):
            if stated not in UNITS:
                raise InputError(f"its times are in {stated!r}; --time-unit takes s, ms, us or ns")
            unit = UNITS[stated]
        self._excel_origin: int | None = None
        if self._reads_units and unit is None:
            t = NumberColumn().read(first, at["t"])
            self._excel_origin = _excel_origin(t)
            if self._excel_origin is not None:
                unit = "s"
                self.notes.append("The times are read as days, which is how Excel counts them.")
            elif (t == np.round(t)).all():
                self.notes.append(
                    "The times are whole numbers with no unit. If they are not seconds, give --time-unit."
                )
        unit = unit if self.role == "t" and not are_dates else "s"
        self.unit: TimeUnit | None = "s" if unit else None  # Of the output. None leaves it to the stream's settings.
        self._ticks = fps if fps and self.role == "frame" else TICKS_PER_SECOND[unit or "s"]

    def read(self, table: Table, at: dict[str, int]) -> Floats | None:
        if _role_in(at) != self.role:  # JSON lines can gain a field in a later chunk.
            side, rest = ("until", "") if self.role == "t" else ("from", " on")
            raise InputError(f"its rows have times only {side} about line {table.lines[0]}{rest}")
        if self.role is None:
            return None
        column = at[self.role]
        if self._dates:
            t = self._dates.read(table, column)
        elif self._excel_origin is not None:  # Its 15 digits give a date to some microseconds, and the rest is noise.
            t = np.round((self.numbers.read(table, column) - self._excel_origin) * DAY_S, 4)
        else:
            t = self.numbers.read(table, column) / self._ticks
        if self._reads_units and "time_unit" in at:
            self._check_units(table, at["time_unit"])
        if not np.isfinite(t).all():
            raise table.cell_error(int(np.isfinite(t).argmin()), column, "is no time")
        self.largest = max(self.largest, float(np.abs(t).max()))
        return t

    def finish(self) -> None:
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


def _unit_in(cell: str) -> str | None:
    """The unit in a header such as `time (ms)`, `elapsedMillis` or `seconds`."""
    return split_unit(cell)[1] or next((word for word in words(cell) if word in UNITS), None)


def _excel_origin(t: Floats) -> int | None:
    """The day from which to count seconds, if these numbers are Excel's serial days."""
    distinct = np.unique(t[np.isfinite(t)])
    if len(distinct) > 2 and np.median(np.diff(distinct)) < MAX_EXCEL_STEP:
        for (low, high), origin in ((EXCEL_DATES, EXCEL_1970), (EXCEL_TIMES_OF_DAY, 0)):
            if low < distinct[0] < high:
                return origin
    return None
