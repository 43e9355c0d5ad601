"""A whole library as one JSON file."""

from pathlib import Path
from tempfile import NamedTemporaryFile

import orjson

from kinestream.errors import InputError, about
from kinestream.library.contents import Library, check_format
from kinestream_schemas.library import LIBRARY_FORMAT, ClipExample, Entry, Export


def write_export(library: Library, file: Path) -> None:
    """An earlier export at the same path stays whole until the new one is."""
    file = file.resolve()
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InputError(f"cannot export to {file}: name an ordinary file, in a folder that exists")
    export = Export(format=LIBRARY_FORMAT, entries=[entry for _, entry in sorted(library.entries.items())])
    with NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write(export.model_dump_json(exclude_none=True) + "\n")
    Path(draft.name).replace(file)


def read_export(file: Path) -> list[Entry]:
    with about(f"{file} is not a library export"):
        document = orjson.loads(file.read_text(encoding="utf-8-sig"))
        if not isinstance(document, dict):
            raise InputError("it is not a JSON object")
        check_format(document.get("format"), str(file))
        entries = Export.model_validate(document).entries
        for clip in (entry for entry in entries if isinstance(entry, ClipExample)):
            _check_frames(clip)
        return entries


def _check_frames(clip: ClipExample) -> None:
    """A frame that cannot be read would stop every matcher that learns from it."""
    from kinestream.vision.pictures import decode

    with about(f"the clip {clip.name or clip.label!r}"):
        for frame in clip.frames:
            decode(frame)
