"""Reads a column of dates or of times of day, in the spellings that loggers and spreadsheets use."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from kinestream.arrays import Floats
from kinestream.files.tables import Table
from kinestream.times import ISO_DATE, epoch_seconds

DAY_S = 86_400
HOUR_S = 3_600
WRAP_SHARE = 0.95  # A clock with no date has wrapped around when it jumps by this share of its period.
MAX_DATE_LENGTH = 80  # A longer cell is no date, and the patterns could be slow on it.
# The orders of a date's parts, once its punctuation has been made spaces.
UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y")
DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
ACCEPTED = "is not a date or a time such as 2026-03-04 14:30:10.5, 3/4/2026 2:30:10.5 PM, 4.3.2026 14:30 or 14:30:10.5"

_CLOCK = re.compile(
    r"(?:(?<=\d)[T_])?(?<!\d)(?P<first>\d+):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d|60)(?::(?P<millis>\d{3}))?)?(?:[.,](?P<fraction>\d+))?(?!\d)(?:\s*(?P<half>[AP])M)?"
    r"\s*(?:UTC|GMT|Z)?\s*(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2\d\d")
_ELAPSED_DAYS = re.compile(r"(\d+) days?")  # pandas writes a duration as `0 days 00:00:01.5`.
# A weekday adds nothing. A zone's name, such as CET, is ambiguous, and would shift all times alike.
_IGNORED = re.compile(r"\(.*\)|\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|\b(?:utc|at|(?!oct|sept)[a-z]{2,3}t)\b")


def is_date(cell: str) -> bool:
    return len(cell) < MAX_DATE_LENGTH and bool(
        ISO_DATE.match(cell) or _CLOCK.search(cell) or _NUMERIC_DATE.match(cell)
    )


class DateColumn:
    """A date becomes seconds since 1970, and a time of day seconds since midnight. `first` is the first chunk."""

    def __init__(self, first: list[str]) -> None:
        self.notes: list[str] = []
        dates = {(int(m[1]), m[2], int(m[3])) for m in map(_NUMERIC_DATE.match, first) if m}
        lefts, rights = {date[0] for date in dates}, {date[2] for date in dates}
        if not dates or max(lefts | rights) > 12:
            self._day_first = max(lefts, default=0) > 12
        else:  # The day is the part that changes more often. Dates with points have it first by convention.
            self._day_first = len(lefts) > len(rights) or any(date[1] == "." for date in dates)
            self.notes.append(f"The dates are read with the {'day' if self._day_first else 'month'} first.")
        clock = _CLOCK.fullmatch(first[0].strip())
        self._period_s = clock and (DAY_S if clock["third"] or clock["half"] else HOUR_S)
        self._last: float | None = None
        self._wraps = 0

    def read(self, table: Table, column: int) -> Floats:
        t = np.empty(len(table.lines))
        for row, cell in enumerate(table.columns[column]):
            try:
                t[row] = _seconds(cell, self._day_first)
            except (ValueError, OverflowError):
                raise table.cell_error(row, column, ACCEPTED) from None
        if not self._period_s:
            return t
        turns = np.diff(t, prepend=t[0] if self._last is None else self._last) / self._period_s
        wraps = self._wraps - np.cumsum(np.sign(turns) * ((abs(turns) > WRAP_SHARE) & (abs(turns) <= 1)))
        self._last, self._wraps = float(t[-1]), int(wraps[-1])
        return np.asarray(t + wraps * self._period_s)


def _seconds(cell: str, day_first: bool) -> float:
    if ISO_DATE.match(cell):
        try:  # Most dates are plain ISO ones, which are far quicker to parse.
            return epoch_seconds(cell)
        except ValueError:
            pass
    if len(cell) >= MAX_DATE_LENGTH:
        raise ValueError(cell)
    if not (clock := _CLOCK.search(cell)):
        return _midnight(cell, day_first)
    date = f"{cell[: clock.start()]} {cell[clock.end() :]}".strip()
    hours, minutes, seconds = int(clock["first"]), int(clock["second"]), int(clock["third"] or 0)
    if not (clock["third"] or date or clock["half"]):  # A stopwatch shows minutes and seconds.
        hours, minutes, seconds = 0, hours, minutes
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"].upper() == "P")
    whole = hours * HOUR_S + minutes * 60 + seconds
    if clock["sign"]:
        whole -= int(clock["sign"] + "1") * (int(clock["zone_hours"]) * HOUR_S + int(clock["zone_minutes"] or 0) * 60)
    return (_midnight(date, day_first) if date else 0) + whole + float(f"0.{clock['fraction'] or clock['millis'] or 0}")


@lru_cache(maxsize=1024)
def _midnight(date: str, day_first: bool) -> float:
    if elapsed := _ELAPSED_DAYS.match(date):
        return int(elapsed[1]) * DAY_S
    parts = " ".join(re.findall(r"\d+|[a-z]+", _IGNORED.sub("", date.lower())))
    for form in (*UNAMBIGUOUS_FORMATS, *(DAY_FIRST_FORMATS if day_first else MONTH_FIRST_FORMATS)):
        with suppress(ValueError):
            return datetime.strptime(parts, form).replace(tzinfo=UTC).timestamp()
    raise ValueError(date)
