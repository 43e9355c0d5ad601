"""A whole library as one JSON file."""

import os
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeVar

import orjson

from kinestream.errors import InputError, about
from kinestream.library.contents import Library, check_format
from kinestream_schemas.library import LIBRARY_FORMAT, ClipExample, Entry, Export

AnyExport = TypeVar("AnyExport", bound=Export)


def dump_export(library: Library, kind: str | None = None) -> str:
    entries = [entry for _, entry in sorted(library.entries.items()) if kind in (None, entry.kind)]
    return Export(format=LIBRARY_FORMAT, entries=entries).model_dump_json(exclude_none=True) + "\n"


def write_export(library: Library, file: Path) -> None:
    """An earlier export at the same path stays whole until the new one is."""
    file = file.resolve()
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InputError(f"cannot export to {file}: name an ordinary file, in a folder that exists")
    with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write(dump_export(library))
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)


def read_export(file: Path) -> list[Entry]:
    with about(f"{file} is not a library export"):
        return load_export(file.read_text(encoding="utf-8-sig"), str(file), Export).entries


def load_export(text: str | bytes, where: str, model: type[AnyExport]) -> AnyExport:
    document = orjson.loads(text)
    if not isinstance(document, dict):
        raise InputError("it is not a JSON object")
    check_format(document.get("format"), where)
    export = model.model_validate(document)
    for clip in (entry for entry in export.entries if isinstance(entry, ClipExample)):
        _check_frames(clip)
    return export


def _check_frames(clip: ClipExample) -> None:
    """A frame that cannot be read would stop every matcher that learns from it."""
    from kinestream.vision.pictures import decode

    with about(f"the clip {clip.name or clip.label!r}"):
        for frame in clip.frames:
            decode(frame)
