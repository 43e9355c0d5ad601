"""Opens a file as text, whether it is gzipped, in a Windows encoding or a workbook. Other binary formats are named."""

import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO, cast

from kinestream.errors import InputError

ENCODINGS = ("utf_8", "utf_32", "utf_16", "cp1252")  # In order of preference, since almost any bytes are cp1252.
SAMPLE_BYTES = 65_536  # The encoding is judged from about this many bytes.
SIGNATURE_BYTES = 512  # The format is judged from this many bytes at the start.
WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")  # Text has zero bytes only after these byte-order marks.
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # The containers of .xlsx and .ods, and of .xls.

# How each binary format that is often mistaken for a table begins.
SIGNATURES = {
    b"\x89HDF": "an HDF5 file",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\0": "an Arrow or Feather file",
    b"\x93NUMPY": "a NumPy array",
    b"MATLAB 5.0 MAT": "a MATLAB file",
    b"MATLAB 7.3 MAT": "a MATLAB file",
    b"SQLite format 3\0": "an SQLite database",
    b"#ROSBAG": "a ROS bag",
    b"\x89MCAP": "an MCAP recording",
    b"\x02\x50": "a C3D file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"%PDF-": "a PDF document",
    b"\x1f\x8b": "gzipped, but its name does not end in .gz",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
}
READABLE = "a table can be CSV or other separated text, JSON, or an Excel or OpenDocument workbook"


@contextmanager
def open_sheets(file: Path) -> Iterator[dict[str, IO[str]]]:
    """The text of each sheet that is not empty, by name. A text file is one sheet with no name."""
    with cast(io.BufferedReader, gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb")) as raw:
        start = raw.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
        if start.startswith(WORKBOOK_SIGNATURES):
            yield _workbook_sheets(raw)
            return
        _refuse_binary(start, file)
        encoding = _encoding_of(_sample(raw) if file.is_file() else start)  # A pipe can be read only once.
        yield {"": io.TextIOWrapper(raw, "utf-8-sig" if encoding == "utf_8" else encoding, newline="")}


def _refuse_binary(start: bytes, file: Path) -> None:
    for signature, name in SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"it is {name}; {READABLE}")
    if b"\0" in start and not start.startswith(WIDE_MARKS):
        ending = f" ({file.suffix})" if file.suffix else ""
        raise InputError(f"it is in a binary format{ending} that is not known; {READABLE}")


def _sample(raw: IO[bytes]) -> bytes:
    """The first lines that are not all ASCII, since only they tell encodings apart."""
    blocks = iter(lambda: raw.read(SAMPLE_BYTES) + raw.readline(SAMPLE_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    raw.seek(0)
    return sample


def _encoding_of(sample: bytes) -> str:
    if sample.isascii():
        return "utf_8"
    from charset_normalizer import from_bytes

    sample += b"\0" * (-len(sample) % 4)  # This completes a line break of two or four bytes.
    # A table looks nothing like prose, so no encoding is ruled out for giving unlikely text.
    matches = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=float("inf"), preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return min(possible & set(ENCODINGS), key=ENCODINGS.index, default="utf_8")


def _workbook_sheets(raw: IO[bytes]) -> dict[str, IO[str]]:
    from python_calamine import CalamineError, load_workbook

    sheets: dict[str, IO[str]] = {}
    try:
        workbook = load_workbook(io.BytesIO(raw.read()))
        for name in workbook.sheet_names:
            if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False):
                sheets[name] = text = io.StringIO(newline="")
                csv.writer(text, delimiter="\t").writerows(map(_cell_text, row) for row in rows)
                text.seek(0)
    except CalamineError as error:
        raise InputError(f"it is a ZIP archive or an Office file, but no readable workbook ({error})") from error
    if not sheets:
        raise InputError("it is empty")
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return str(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).split())
