"""Finds the table in a text file: it detects the separator and the header, and yields the cells as text, in chunks."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import orjson

from kinestream.errors import InputError

SEPARATORS = (",", ";", "\t", "|", " ")
HEADER_WITHIN_LINES = 50  # Exported tables often have a title and notes above the header.
MAX_LINE_LENGTH = 1_000_000  # This bounds the memory for a file that has no line breaks.
CHUNK_CELLS = 200_000  # How many cells are held as text at once.
MAX_CELLS = 10_000_000  # This bounds the memory for a table that is read whole.
MAX_FIELDS = 10_000  # In JSON lines, each line may add new fields.
MISSING = {"", "na", "n/a", "#n/a", "null", "none"}  # The ways in which a cell says that it has no value.

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|nan", re.IGNORECASE)

NumberedRows = Iterator[tuple[int, list[str]]]  # Each row's line number and cells.


@dataclass(frozen=True)
class Table:
    header: list[str] | None
    columns: list[list[str]]
    lines: Sequence[int]  # Each row's line number in the file.
    separator: str

    def texts(self, column: int) -> list[str]:
        """A column's cells, stripped, and with each run of white space made one space."""
        tidy = {cell: " ".join(cell.split()) for cell in set(self.columns[column])}
        return [tidy[cell] for cell in self.columns[column]]

    def cell_error(self, row: int, column: int, what: str) -> InputError:
        name = self.header[column].strip() if self.header else column + 1
        return InputError(f"line {self.lines[row]}, column {name}: {self.columns[column][row][:40]!r} {what}")


def read_table(file: Path, is_header: Callable[[list[str]], bool], wanted: str) -> Table:
    with closing(read_chunks(file, is_header, wanted, MAX_CELLS)) as chunks:
        table = next(chunks)
        if next(chunks, None):
            raise InputError(f"it has more than {MAX_CELLS:,} cells; split it")
    return table


def read_chunks(
    file: Path, is_header: Callable[[list[str]], bool], wanted: str, size: int | None = None
) -> Generator[Table, None, None]:
    """Reads separated text or JSON lines, gzipped or not. Titles above the header and empty rows are skipped.

    There is at least one chunk, and each has rows. `wanted` describes the header, for the message when there is none.
    """
    size = size or CHUNK_CELLS
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding="utf-8-sig", newline="") as text:
            lines = iter(lambda: text.readline(MAX_LINE_LENGTH), "")
            head = list(islice(lines, HEADER_WITHIN_LINES))
            if "".join(head).lstrip().startswith("{"):
                yield from _json_lines(chain(head, lines), size)
                return
            if re.match(r"\s*\[\s*[{\[]", "".join(head)):
                raise InputError("it is a JSON array; save it as JSON lines, one object on each")
            separator, first_line, header = _detect_layout(head, is_header, wanted)
            yield from _in_chunks(
                header, _rows(chain(head[first_line:], lines), separator, first_line), separator, size
            )
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from error


def read_headed_table(file: Path, is_header: Callable[[list[str]], bool], wanted: str) -> tuple[list[str], Table]:
    """Reads a table that must have a header. Returns the header and the table."""
    table = read_table(file, is_header, wanted)
    if not (table.header and is_header(table.header)):
        raise InputError(f"it has no header that names {wanted}")
    return table.header, table


def _detect_layout(
    head: list[str], is_header: Callable[[list[str]], bool], wanted: str
) -> tuple[str, int, list[str] | None]:
    """The separator, how many lines come before the rows, and the header if there is one."""
    above: dict[str, list[str]] = {}  # The last line that was not empty, split by each separator.
    for number, line in enumerate(head):
        is_comment = line.lstrip().startswith("#")  # NumPy writes its header as a comment.
        text = line.lstrip("# ") if is_comment else line
        splits = {separator: cells for separator in SEPARATORS for _, cells in _rows([text], separator, 0)}
        for separator, cells in splits.items():
            if is_header(cells):
                return separator, number + 1, cells
        if is_comment:
            continue
        for separator in (";", "\t", " ", "|", ","):  # The comma is last, since it may be a decimal comma.
            cells = [cell.strip() for cell in splits.get(separator, []) if cell.strip()]
            if len(cells) > 1 and all(_NUMBER.fullmatch(cell) for cell in cells):
                # A line above with as many cells is a header that was not understood, not a title.
                if len(above.get(separator, [])) == len(cells) and "=" not in above[" "]:
                    raise InputError(f"its header does not name {wanted}")
                return separator, number, None
        above = splits or above
    raise InputError(f"it has no header that names {wanted}" if above else "it is empty")


def _rows(lines: Iterable[str], separator: str, lines_before: int) -> NumberedRows:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if cells and (cells[0].strip() or "".join(cells).strip()):
            yield lines_before + reader.line_num, cells


def _in_chunks(header: list[str] | None, rows: NumberedRows, separator: str, size: int) -> Iterator[Table]:
    cells: list[str] = []
    lines: list[int] = []
    width = 0

    def chunk() -> Table:
        return Table(header and header[:width], [cells[column::width] for column in range(width)], lines, separator)

    for line, row in rows:
        if row == header or (row[0].startswith("#") and len(row) != (width or len(header or row))):
            continue  # A comment, or a header that is repeated because files were concatenated.
        width = width or max(column for column, cell in enumerate(header or row, 1) if cell.strip())
        if len(row) != width:
            if len(row) < width or "".join(row[width:]).strip():
                raise InputError(f"line {line} has {len(row)} values where {width} are expected")
            del row[width:]
        if len(cells) >= size:
            yield chunk()
            cells, lines = [], []
        cells += row
        lines.append(line)
    if not lines:
        raise InputError("it has a header but no rows")
    yield chunk()


def _json_lines(lines: Iterable[str], size: int) -> Iterator[Table]:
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
        record = {name: value for name, value in record.items() if name not in ("end", "silent")}
        counts = {len(value) for value in record.values() if isinstance(value, list)} or {1}
        if len(counts) > 1:
            raise InputError(f"line {number} has columns that differ in length")
        if not record or counts == {0}:
            continue
        count, width = counts.pop(), len(columns.keys() | record.keys())
        if width > MAX_FIELDS or width * count > MAX_CELLS:
            raise InputError(f"line {number} brings the fields to {width:,}, which is too many")
        if numbers and (len(numbers) + count) * width > size:
            yield Table(list(columns), list(columns.values()), numbers, ",")
            columns, numbers = {name: [] for name in columns}, []
        columns |= {name: [""] * len(numbers) for name in record if name not in columns}
        for name, cells in columns.items():
            values = record[name] if isinstance(record.get(name), list) else [record.get(name)] * count
            cells += ["" if value is None else str(value) for value in values]
        numbers += [number] * count
    if not numbers:
        raise InputError("it has no rows")
    yield Table(list(columns), list(columns.values()), numbers, ",")
