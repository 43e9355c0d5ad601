"""Turns a file into a table of cells, in chunks: separated text, JSON or a workbook, with one name for each column."""

import csv
import logging
import re
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from kinestream.errors import InputError
from kinestream.files.headers import MISSING as MISSING
from kinestream.files.headers import NUMBER, HeaderTest, Layout, find_layout, split_rows
from kinestream.files.json_rows import HalfWrittenError, json_columns
from kinestream.files.table_formats import open_sheets

log = logging.getLogger(__name__)

HEADER_WITHIN_LINES = 50  # Exported tables often have a title and notes above the header.
MAX_LINE_LENGTH = 1_000_000  # This bounds the memory for a file that has no line breaks.
CHUNK_CELLS = 200_000  # How many cells are held as text at once.
MAX_CELLS = 10_000_000  # This bounds the memory for a table that is read whole.
MAX_FIELDS = 10_000  # In JSON, each record may add new fields.

_JSON_START = re.compile(r"\s*(\{|\[\s*[{\[])")
_UNFINISHED_NUMBER = re.compile(r"[-+]|[-+]?[\d.,]+[eE][-+]?")  # Such as `-` or `1.5e`.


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


def read_table(file: Path, is_header: HeaderTest, wanted: str, *, has_numbers: bool = True) -> Table:
    """Reads a small table whole. People type such tables, so an incomplete last line is a mistake and is refused."""
    with closing(read_chunks(file, is_header, wanted, MAX_CELLS, has_numbers=has_numbers, may_be_cut=False)) as chunks:
        table = next(chunks)
        if next(chunks, None):
            raise InputError(f"it has more than {MAX_CELLS:,} cells; split it")
    return table


def read_headed_table(
    file: Path, is_header: HeaderTest, wanted: str, *, has_numbers: bool = True
) -> tuple[list[str], Table]:
    """Reads a table that must have a header. Returns the header and the table."""
    table = read_table(file, is_header, wanted, has_numbers=has_numbers)
    if not (table.header and is_header(table.header)):
        raise InputError(f"it has no header that names {wanted}")
    return table.header, table


def read_chunks(
    file: Path,
    is_header: HeaderTest,
    wanted: str,
    size: int | None = None,
    *,
    has_numbers: bool = True,
    may_be_cut: bool = True,
) -> Generator[Table, None, None]:
    """Reads a table of any length. Titles above the header and empty rows are skipped.

    There is at least one chunk, and each has rows. `wanted` describes the header, for the message when there is none.
    If the table `has_numbers`, rows of words under the header are part of it. If it `may_be_cut`, as when a logger is
    stopped, a half-written last line is left out with a warning.
    """
    size = size or CHUNK_CELLS
    try:
        with open_sheets(file) as sheets:
            text = _choose_sheet(sheets, is_header, wanted)
            lines = iter(partial(text.readline, MAX_LINE_LENGTH), "")
            head = _head(text)
            # Comments are blanked, not removed, so that lines keep their numbers.
            uncommented = ["\n" if line.startswith(("#", "//")) else line for line in head]
            if _JSON_START.match("".join(uncommented)):
                blocks = iter(partial(text.read, MAX_LINE_LENGTH), "")
                yield from _json_chunks(chain(uncommented, blocks), is_header, size)
            else:
                layout = find_layout(head, is_header, wanted, has_numbers)
                yield from _text_chunks(chain(head[layout.first_line :], lines), layout, size)
    except HalfWrittenError as error:
        if not may_be_cut:
            raise
        log.warning("%s: the last line is half-written, and was left out: %s", file, error)
    except UnicodeError:
        raise InputError("it is not all UTF-8, UTF-16 or Windows-1252 text; save it in UTF-8") from None
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from error


def _head(text: IO[str]) -> list[str]:
    """The lines in which a header is looked for. It stops at a very long line, such as a whole JSON array."""
    head = []
    for line in islice(iter(partial(text.readline, MAX_LINE_LENGTH), ""), HEADER_WITHIN_LINES):
        head.append(line)
        if len(line) == MAX_LINE_LENGTH:
            break
    return head


def _choose_sheet(sheets: dict[str, IO[str]], is_header: HeaderTest, wanted: str) -> IO[str]:
    """The one sheet that has the wanted header, or else the first."""

    def has_header(text: IO[str]) -> bool:
        try:
            return find_layout(_head(text), is_header, wanted).names is not None
        except InputError:
            return False
        finally:
            text.seek(0)

    names = [name for name, text in sheets.items() if len(sheets) > 1 and has_header(text)] or [next(iter(sheets))]
    if len(names) > 1:
        raise InputError(f"its sheets {names[0]!r} and {names[1]!r} both hold such a table; save each as a file")
    return sheets[names[0]]


def _text_chunks(text: Iterable[str], layout: Layout, size: int) -> Iterator[Table]:
    header, header_rows = layout.names, layout.header_rows
    cells: list[str] = []
    lines: list[int] = []
    width = 0

    def chunk() -> Table:
        columns = [cells[column::width] for column in range(width)]
        return Table(header and header[:width], columns, lines, layout.separator)

    rows = split_rows(text, layout.separator, layout.first_line)
    for line, row in rows:
        if row in header_rows or (row[0].startswith("#") and len(row) != (width or len(header or row))):
            continue  # A comment, or a header that is repeated because files were concatenated.
        width = width or max(column for column, cell in enumerate(header or row, 1) if cell.strip())
        if len(row) != width:
            fault = f"line {line} has {len(row)} values where {width} are expected"
            if len(row) < width and lines and next(rows, None) is None:
                yield chunk()
                raise HalfWrittenError(fault)
            if len(row) < width or "".join(row[width:]).strip():
                raise InputError(fault)
            del row[width:]
        if len(cells) >= size:
            yield chunk()
            cells, lines = [], []
        cells += row
        lines.append(line)
    if not lines:
        raise InputError("it has a header but no rows")
    if len(lines) > 1 and _UNFINISHED_NUMBER.fullmatch(cells[-1]) and NUMBER.fullmatch(cells[-1 - width].strip()):
        fault = f"line {lines.pop()} ends in {cells[-1]!r}"
        del cells[-width:]
        yield chunk()
        raise HalfWrittenError(fault)
    yield chunk()


def _json_chunks(text: Iterable[str], is_header: HeaderTest, size: int) -> Iterator[Table]:
    columns: dict[str, list[str]] = {}
    lines: list[int] = []
    try:
        for line, count, record in json_columns(text, is_header):
            width = len(columns.keys() | record.keys())
            if width > MAX_FIELDS or width * count > MAX_CELLS:
                raise InputError(f"line {line} brings the fields to {width:,}, which is too many")
            if lines and (len(lines) + count) * width > size:
                yield Table(list(columns), list(columns.values()), lines, ",")
                columns, lines = {name: [] for name in columns}, []
            if width > len(columns):
                columns |= {name: [""] * len(lines) for name in record if name not in columns}
            for name, cells in columns.items():
                cells += record.get(name) or [""] * count
            lines += [line] * count
    except HalfWrittenError as error:
        if not lines:
            raise InputError(str(error)) from None
        yield Table(list(columns), list(columns.values()), lines, ",")
        raise
    if not lines:
        raise InputError("it has no rows")
    yield Table(list(columns), list(columns.values()), lines, ",")
