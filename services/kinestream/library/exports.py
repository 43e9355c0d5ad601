"""Writes a whole library as one JSON file, and reads such a file back, for backups and for moving a library."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import orjson

from kinestream.errors import InputError, KinestreamError, LibraryError, error_context
from kinestream.library.entries import Unusable, check_format, digest, dump_entry, key_of, load_entry
from kinestream.library.library import Library
from kinestream.library.private_files import atomic_write
from kinestream_schemas.library import LIBRARY_FORMAT, Entry, Export

SQLITE_HEADER = b"SQLite format 3\0"  # Every SQLite file begins with this.

AnyExport = TypeVar("AnyExport", bound=Export)


def dump_export(library: Library, kind: str | None = None) -> str:
    entries = [entry for _, entry in sorted(library.entries.items()) if kind in (None, entry.kind)]
    return Export(format=LIBRARY_FORMAT, entries=entries).model_dump_json(exclude_none=True) + "\n"


def write_export(library: Library, file: Path) -> None:
    """Replaces the file atomically, so that an earlier export stays whole until the new one is."""
    file = file.resolve()
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InputError(f"cannot export to {file}: name an ordinary file, in a folder that exists")
    if file.exists():
        _check_replaceable(file, library)
    try:
        with atomic_write(file) as draft:
            draft.write(dump_export(library).encode())
    except OSError as error:
        raise LibraryError(f"cannot export to {file}: {error.strerror}") from error


def read_export(file: Path) -> list[Entry]:
    with error_context(f"{file} is not a library export"):
        return load_export(file.read_text(encoding="utf-8-sig"), str(file), Export).entries


def load_export(text: str | bytes, where: str, model: type[AnyExport]) -> AnyExport:
    document = orjson.loads(text)
    if not isinstance(document, dict):
        raise InputError("it is not a JSON object")
    check_format(document.get("format"), where)
    return model.model_validate(document)


def _check_replaceable(file: Path, library: Library) -> None:
    """Refuses to overwrite a database, anything with an empty library, or a sound copy of a damaged entry."""
    with file.open("rb") as opened:
        is_database = opened.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    if is_database:
        raise InputError(f"{file} is a database, and an export would destroy it; name another file")
    if not library.entries and file.stat().st_size:
        raise InputError(f"the library is empty, so {file} was not replaced; check --data, --broker and --prefix")
    earlier: list[Entry] = []
    if library.unusable:
        with suppress(KinestreamError):
            earlier = read_export(file)
    for entry in earlier:
        if key_of(entry) in library.unusable and not isinstance(
            load_entry(key_of(entry), dump_entry(entry), digest(entry)), Unusable
        ):
            raise InputError(f"{file} has a sound copy of the damaged {key_of(entry)}; import it, or name another file")
