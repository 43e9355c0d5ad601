"""Finds the separator and the header in a table's first lines, and makes one name for each column.

A header has a row of names. Rows above it may name groups of columns, and rows under it may give units or descriptions.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

from kinestream.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
MISSING = {"", ".", "na", "n/a", "#n/a", "null", "none"}  # The ways in which a cell says that it has no value.
MAX_HEADER_ROWS = 7  # OptiTrack's Motive writes up to six.
MAX_SHORTFALL = 3  # A row of group names may stop this many cells short, at the first column of its last group.
MAX_NAMES_LISTED = 40  # A message lists no more column names than this.

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|nan", re.IGNORECASE)
_DATE_OR_TIME = re.compile(r"\d+[-:/.]\d+[-:/.]\d|\d+:\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[mµμun]?s|m?secs?|(milli|micro|nano)?seconds?|min(ute)?s?|h|hours?|frames"
    r"|[mµμuck]?m|microns?|met(er|re)s?|px|pixels?|deg(rees)?|°|rad",
    re.IGNORECASE,
)

HeaderTest = Callable[[list[str]], bool]  # Whether a list of names has the columns that the caller needs.
Rows = list[list[str]]  # The cells of each line, with none for an empty line.


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int  # How many lines come before the data.
    names: list[str] | None = None
    header_rows: Rows = field(default_factory=list)  # As they are in the file.


def find_layout(head: list[str], is_header: HeaderTest, wanted: str, has_numbers: bool = True) -> Layout:
    """`wanted` describes the header, for the message when there is none."""
    comments = {number for number, line in enumerate(head) if line.lstrip().startswith("#")}
    texts = [line.lstrip("# ") if n in comments else line for n, line in enumerate(head)]  # NumPy's header is one.
    splits = {separator: [_split(text, separator) for text in texts] for separator in SEPARATORS}

    # 1. Look for a row that has the wanted names, above the first row of nothing but numbers.
    headless = None
    for number in range(len(head)):
        for separator, rows in splits.items():
            if _has_names(rows[number], is_header):
                first_line = _end_of_header(rows, number) if has_numbers else number + 1
                return _named_layout(separator, rows, [number], first_line, is_header, wanted)
        if number not in comments and (headless := _headless_layout(splits, number)):
            break

    # 2. The wanted columns may be given by joined names or by number, so take the rows just above the data.
    for separator in (";", "\t", "|", ",", " "):
        rows = [[] if number in comments else row for number, row in enumerate(splits[separator])]
        if data_line := _start_of_data(rows, headless.first_line if headless else len(rows)):
            last = max(number for number in range(data_line) if rows[number])
            upward = range(last, last - len(_rows_above(rows, last)) - 1, -1)
            name_rows = sorted(upward, key=lambda number: _has_units(rows[number]))
            return _named_layout(separator, rows, name_rows, data_line, is_header, wanted)

    if headless:
        rows = splits[headless.separator]
        above = next((rows[n] for n in reversed(range(headless.first_line)) if rows[n] and n not in comments), [])
        if len(above) == _width(rows[headless.first_line]) and _is_data(above):
            raise InputError(f"its header does not name {wanted}")  # It may be a header or data, but it is no title.
        return headless
    raise InputError(f"it has no header that names {wanted}" if any(splits[" "]) else "it is empty")


def split_rows(lines: Iterable[str], separator: str, lines_before: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is not empty."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield lines_before + reader.line_num, cells


def _split(line: str, separator: str) -> list[str]:
    return next((cells for _, cells in split_rows([line], separator, 0)), [])


def _has_names(row: list[str], is_header: HeaderTest) -> bool:
    """Columns that are chosen by number fit any row, which says nothing about where the header is."""
    return bool(row) and is_header(row) and not is_header(["?"] * len(row))


def _headless_layout(splits: dict[str, Rows], number: int) -> Layout | None:
    for separator in (";", "\t", " ", "|", ","):  # The comma is last, since it may be a decimal comma.
        cells = [cell.strip() for cell in splits[separator][number] if cell.strip()]
        if len(cells) > 1 and all(map(NUMBER.fullmatch, cells)):
            return Layout(separator, number)
    return None


def _is_data(row: list[str]) -> bool:
    return any(NUMBER.fullmatch(cell.strip()) or _DATE_OR_TIME.match(cell) for cell in row)


def _has_units(row: list[str]) -> bool:
    return any(_UNIT.fullmatch(cell.strip()) for cell in row)


def _end_of_header(rows: Rows, name_row: int) -> int:
    """Rows under the names belong to the header while they have only words, some of them above the data's numbers."""
    data = next((row for row in rows[name_row + 1 :] if _is_data(row)), [])
    end = name_row + 1
    for number, row in enumerate(rows[end : end + MAX_HEADER_ROWS], end):
        words = [cell for cell, below in zip(row, data, strict=False) if _is_data([below])]
        if _is_data(row) or (row and all(word.strip().lower() in MISSING for word in words)):
            break
        end = number + 1 if row else end
    return end


def _start_of_data(rows: Rows, latest: int) -> int | None:
    """The first line on which two rows of data follow a row of words that is as wide as they are."""
    filled = [number for number, row in enumerate(rows) if row]
    for place, number in enumerate(filled[1:], 1):
        above, row = rows[filled[place - 1]], rows[number]
        is_as_wide = len(above) > 1 and _width(above) <= len(row) and _width(row) <= len(above)
        is_words = not _is_data(above) and "=" not in " ".join(above).split()  # MATLAB prints a title such as `A =`.
        if number <= latest and is_as_wide and is_words and all(_is_data(rows[n]) for n in filled[place : place + 2]):
            return number
    return None


def _width(row: list[str]) -> int:
    return max(column for column, cell in enumerate(row, 1) if cell.strip())


def _rows_above(rows: Rows, name_row: int) -> Rows:
    """The rows directly above the names that are about as wide, from the top down."""
    top, narrowest = name_row, max(2, len(rows[name_row]) - MAX_SHORTFALL)
    while top > max(0, name_row - MAX_HEADER_ROWS + 1) and len(rows[top - 1]) >= narrowest:
        top -= 1
    return rows[top:name_row]


def _named_layout(
    separator: str, rows: Rows, name_rows: list[int], first_line: int, is_header: HeaderTest, wanted: str
) -> Layout:
    """Takes the first way to name the columns that has the wanted names. `name_rows` are the rows to try."""
    namings = [
        (number, names)
        for number in name_rows
        for names in _namings(_rows_above(rows, number), rows[number], rows[number + 1 : first_line])
    ]
    for number, names in namings:
        if is_header(names):
            above = [row for row in _rows_above(rows, number) if not _is_data(row)]
            return Layout(separator, first_line, names, [*above, *filter(None, rows[number:first_line])])
    names = [name.strip()[:80] for name in namings[0][1] if name.strip()]
    listed = ", ".join(names[:MAX_NAMES_LISTED]) + (", ..." if len(names) > MAX_NAMES_LISTED else "")
    raise InputError(f"its header does not name {wanted}. Its columns are {listed}")


def _namings(above: Rows, names: list[str], below: Rows) -> Iterator[list[str]]:
    """The ways to name the columns, shortest first. Groups are joined only to repeated names, and then to all.

    >>> next(_namings([["", "nose", "", "tail", ""]], ["t", "x", "y", "x", "y"], [["s", "", "", "", ""]]))
    ['t (s)', 'nose.x', 'nose.y', 'tail.x', 'tail.y']
    """

    def padded(row: list[str]) -> list[str]:
        return ([cell.strip() for cell in row] + [""] * len(names))[: len(names)]

    units = padded(next((row for row in reversed(below) if _has_units(row)), []))
    groups = [_filled_rightward(padded(row)) for row in above]
    stand_ins = padded(above[-1] if above and sum(map(bool, above[-1])) > 1 else [])  # For columns with no name.
    counts = Counter(names)

    def full_name(column: int, levels: tuple[list[str], ...], only_repeated: bool) -> str:
        name = names[column]
        if not name.strip():
            return stand_ins[column]
        if only_repeated and counts[name] == 1:
            return name
        return ".".join([*(level[column] for level in levels if level[column]), name.strip()])

    def joined(levels: tuple[list[str], ...], only_repeated: bool) -> list[str]:
        return [full_name(column, levels, only_repeated) for column in range(len(names))]

    choices = [levels for size in range(len(groups) + 1) for levels in combinations(groups, size)]
    most_distinct = len(set(joined(choices[-1], True)))
    for only_repeated in (True, False):
        for levels in choices:
            if len(set(naming := joined(levels, only_repeated))) >= most_distinct:
                yield [_with_unit(name, unit) for name, unit in zip(naming, units, strict=True)]


def _filled_rightward(row: list[str]) -> list[str]:
    """A group's name is often written only above its first column."""
    name = ""
    return [name := cell or name for cell in row]


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[] ")
    return f"{name.strip()} ({unit})" if name and unit.strip("-") and not name.endswith((")", "]")) else name
