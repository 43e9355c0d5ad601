"""Finds the table in a text file: its separator, its header and its cells."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import nan
from pathlib import Path

import numpy as np
import orjson

from kinestream.arrays import Floats
from kinestream.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN_LINES = 50
MAX_LINE_LENGTH = 1_000_000
MAX_CELLS = 100_000_000
MISSING = {"", "na", "n/a", "#n/a", "null", "none"}

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Rows = Iterator[tuple[int, list[str]]]  # line number and cells


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    columns: list[list[str]]
    lines: Sequence[int]  # where each row is in the file
    separator: str

    def numbers(self, column: int) -> Floats:
        """NaN for an empty cell. A decimal comma is read as a point, unless it may mark thousands."""
        cells = self.columns[column]
        try:
            return np.array(cells, dtype=np.float64)
        except ValueError:
            cells = [cell.strip().replace("−", "-") for cell in cells]
        with_commas = [row for row, cell in enumerate(cells) if "," in cell]
        if with_commas and self.separator != ";" and all(_THOUSANDS.fullmatch(cells[row]) for row in with_commas):
            raise self.fault(with_commas[0], column, "may have a decimal or a thousands comma; save it with neither")
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                values[row] = nan if cell.lower() in MISSING else float(cell.replace(",", "."))
            except ValueError:
                raise self.fault(row, column, "is not a number") from None
        if with_commas and (with_points := [row for row, cell in enumerate(cells) if "." in cell]):
            raise self.fault(with_points[0], column, "has a point where others have a decimal comma")
        return values

    def texts(self, column: int) -> list[str]:
        """With spaces tidied."""
        tidy = {cell: " ".join(cell.split()) for cell in set(self.columns[column])}
        return [tidy[cell] for cell in self.columns[column]]

    def fault(self, row: int, column: int, what: str) -> InputError:
        name = self.header[column].strip() if self.header else column + 1
        return InputError(f"line {self.lines[row]}, column {name}: {self.columns[column][row][:40]!r} {what}")


def read_table(file: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    """Reads separated text or JSON lines, gzipped or not. Titles above the header and empty rows are skipped.

    `wanted` describes the header, for the message when there is none.
    """
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", newline="") as text:
            lines = iter(lambda: text.readline(MAX_LINE_LENGTH), "")
            head = list(islice(lines, HEADER_WITHIN_LINES))
            if "".join(head).lstrip().startswith("{"):
                return _json_lines(chain(head, lines))
            if re.match(r"\s*\[\s*[{\[]", "".join(head)):
                raise InputError("it is a JSON array; save it as JSON lines, one object on each")
            separator, first_line, header = _layout(head, is_header, wanted)
            return _gather(header, _rows(chain(head[first_line:], lines), separator, first_line), separator)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from error


def read_headed_table(file: Path, is_header: Callable[[list[str]], bool], wanted: str) -> tuple[list[str], Table]:
    """For a table that means nothing without its header, which comes first."""
    table = read_table(file, is_header, wanted)
    if not (table.header and is_header(table.header)):
        raise InputError(f"it has no header that names {wanted}")
    return table.header, table


def _layout(head: list[str], is_header: Callable[[list[str]], bool], wanted: str) -> tuple[str, int, list[str] | None]:
    """The separator, how many lines come before the rows, and the header if there is one."""
    above: dict[str, list[str]] = {}  # the last line that held anything, split each way
    for number, line in enumerate(head):
        is_comment = line.lstrip().startswith("#")  # numpy writes its header as one
        text = line.lstrip("# ") if is_comment else line
        splits = {separator: cells for separator in SEPARATORS for _, cells in _rows([text], separator, 0)}
        for separator, cells in splits.items():
            if is_header(cells):
                return separator, number + 1, cells
        if is_comment:
            continue
        for separator in (";", "\t", " ", "|", ","):  # a comma last, as it may be a decimal one
            cells = [cell.strip() for cell in splits.get(separator, []) if cell.strip()]
            if len(cells) > 1 and all(_NUMBER.fullmatch(cell) for cell in cells):
                # A line above with as many cells is a header that was not understood, not a title.
                if len(above.get(separator, [])) == len(cells) and "=" not in above[" "]:
                    raise InputError(f"its header does not name {wanted}")
                return separator, number, None
        above = splits or above
    raise InputError(f"it has no header that names {wanted}" if above else "it is empty")


def _rows(lines: Iterable[str], separator: str, lines_before: int) -> Rows:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield lines_before + reader.line_num, cells


def _gather(header: list[str] | None, rows: Rows, separator: str) -> Table:
    cells: list[str] = []
    lines: list[int] = []
    width = 0
    for line, row in rows:
        if row == header or (row[0].startswith("#") and len(row) != (width or len(header or row))):
            continue  # files joined end to end, or a comment
        width = width or max(column for column, cell in enumerate(header or row, 1) if cell.strip())
        if len(row) != width:
            if len(row) < width or "".join(row[width:]).strip():
                raise InputError(f"line {line} has {len(row)} values where {width} are expected")
            del row[width:]
        cells += row
        lines.append(line)
        if len(cells) > MAX_CELLS:
            raise InputError(f"it has more than {MAX_CELLS:,} cells; split it")
    if not lines:
        raise InputError("it has a header but no rows")
    return Table(header and header[:width], [cells[column::width] for column in range(width)], lines, separator)


def _json_lines(lines: Iterable[str]) -> Table:
    """Each line is one point, or columns of points, as on the `trajectories` topic."""
    columns: dict[str, list[str]] = {}
    numbers: list[int] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = orjson.loads(re.sub(r"(?<=[:,\[])\s*NaN(?=\s*[,\]}])", "null", line))
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"line {number} is not a JSON object; put one on each line")
        record.pop("end", None)
        counts = {len(value) for value in record.values() if isinstance(value, list)} or {1}
        if len(counts) > 1:
            raise InputError(f"line {number} has columns that differ in length")
        count = counts.pop() if record else 0
        columns |= {name: [""] * len(numbers) for name in record if name not in columns}
        if (len(numbers) + count) * len(columns) > MAX_CELLS:
            raise InputError(f"it has more than {MAX_CELLS:,} cells; split it")
        for name, cells in columns.items():
            values = record[name] if isinstance(record.get(name), list) else [record.get(name)] * count
            cells += ["" if value is None else str(value) for value in values]
        numbers += [number] * count
    return Table(list(columns), list(columns.values()), numbers, ",")
