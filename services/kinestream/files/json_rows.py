"""Turns JSON lines, or the items of a JSON array, into columns of cells with dotted names."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from kinestream.errors import InputError
from kinestream.files.dotted_names import ABSENT, MAX_VECTOR_LENGTH, field_at, names_in
from kinestream.files.headers import HeaderTest

MAX_RECORD_LENGTH = 64_000_000  # This bounds the memory for one record, which is parsed whole.
MAX_INDEXED_LENGTH = 1_000  # A longer array gets no column for each item. A face mesh has 478 landmarks.
MAX_TOKEN_LENGTH = 8  # A fault this near the end of the text is a number or a word such as `false` that was cut off.
IGNORED_FIELDS = ("end", "silent")  # They control a live stream, and say nothing about a point.
POINT_FIELDS = {"t", "time", "timestamp", "x", "y", "z", "stroke"}  # A batch has one of these for each point.

_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)  # Cells are text, and NaN is no value.
_BETWEEN_RECORDS = re.compile(r"[\s,\]\0]*")

Fields = dict[str, Any]
NamesTest = Callable[[tuple[str, ...]], bool]


class HalfWrittenError(InputError):
    """The file stops in the middle of its last row. Every row before it has been read."""


def json_columns(text: Iterable[str], is_header: HeaderTest) -> Iterator[tuple[int, int, dict[str, list[str]]]]:
    """Each record's line number, how many rows it makes, and its columns.

    A record is one point, or a batch of points as on the `trajectories` topic. It is a batch only if the columns that
    `is_header` wants are lists, so an unrelated list changes nothing.
    """
    suffices: NamesTest = lru_cache(lambda names: is_header(list(names)))
    is_batched = False
    for line, record in _records(text):
        if isinstance(record, dict):
            for name in IGNORED_FIELDS:
                record.pop(name, None)
        is_flat = isinstance(record, dict) and {dict, list}.isdisjoint(map(type, record.values()))
        fields = record if is_flat else _fields(record, 0)
        count = None
        if not is_flat:
            lengths = {name: len(value) for name, value in fields.items() if isinstance(value, list)}
            if suffices(tuple(name for name in fields if name not in lengths)):
                fields = fields | _fields(record, MAX_VECTOR_LENGTH) if lengths else fields
            elif (count := _batch_size(fields, lengths, suffices, line)) is not None:
                is_batched = True
            elif is_batched and 0 in lengths.values():
                continue  # A batch with no points has no names for their fields either.
            else:
                fields = _fields(record, MAX_INDEXED_LENGTH)
        if count:
            yield line, count, {name: _batch_cells(value, count) for name, value in fields.items()}
        elif count is None and fields:
            yield line, 1, {name: [_cell(value)] for name, value in fields.items()}


def _fields(record: Any, longest_indexed: int) -> Fields:
    found = ((name, field_at(record, name)) for name in names_in(record, longest_indexed))
    return {name: value for name, value in found if value is not ABSENT}


def _batch_size(fields: Fields, lengths: dict[str, int], suffices: NamesTest, line: int) -> int | None:
    """How long the wanted lists are, or None if the wanted fields are not lists."""
    if not suffices(tuple(fields)):
        return None
    for count in dict.fromkeys(lengths.values()):
        fitting = tuple(name for name in fields if lengths.get(name, count) == count)
        if suffices(fitting) and POINT_FIELDS.isdisjoint(fields.keys() - fitting):
            return count
    raise InputError(f"line {line} has columns that differ in length")


def _batch_cells(value: Any, count: int) -> list[str]:
    return list(map(_cell, value)) if isinstance(value, list) and len(value) == count else [_cell(value)] * count


def _cell(value: Any) -> str:
    return "" if value is None else str(value)


def _records(text: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each record and the line on which it starts. Only a piece of the text is in memory at once."""
    pieces = iter(text)
    buffer = ""
    while not buffer.strip():
        buffer += next(pieces, "]")
    is_array = buffer.lstrip().startswith("[")
    buffer = buffer.replace("[", " ", 1) if is_array else buffer
    line, at = 1, 0
    while True:
        start = gap.end() if (gap := _BETWEEN_RECORDS.match(buffer, at)) else at
        line += buffer.count("\n", at, start)
        try:
            record, at = _DECODER.raw_decode(buffer, start)
        except json.JSONDecodeError as error:
            rest = buffer[error.pos :].rstrip("\0")
            is_cut = len(rest) <= MAX_TOKEN_LENGTH or error.msg.startswith("Unterminated string")
            if not is_cut:
                raise _not_a_record(line) from None
            if len(buffer) - start > MAX_RECORD_LENGTH:
                raise InputError(f"line {line} starts a record that is too long; put one point on each line") from None
            if piece := next(pieces, ""):
                buffer, at = buffer[start:] + piece, 0
                continue
            if start == len(buffer):
                return
            raise HalfWrittenError(f"line {line} is not a whole JSON object") from None
        except (RecursionError, ValueError):
            raise _not_a_record(line) from None
        if not isinstance(record, (dict, list) if is_array else dict):
            raise _not_a_record(line)
        yield line, record
        line += buffer.count("\n", start, at)


def _not_a_record(line: int) -> InputError:
    return InputError(f"line {line} is not a JSON object; put one on each line, or all in one array")
