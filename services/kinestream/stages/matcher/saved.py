"""A fitted model in a file, so that the next command need not learn it again. The file can be deleted at any time."""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import cv2
import numpy as np
from pydantic import ConfigDict, TypeAdapter

from kinestream.library.private_files import make_private_folder, replacing
from kinestream.stages.matcher.model import Model

_MODEL: TypeAdapter[Model | None] = TypeAdapter(Model | None, config=ConfigDict(arbitrary_types_allowed=True))


def saved_or_fitted(file: Path, examples: Collection[str], fit: Callable[[], Model | None]) -> Model | None:
    """The file's model if this very code made it from these examples; otherwise a new one, which replaces it."""
    package = Path(__file__).parents[2]
    code = [
        source.read_text("utf-8")
        for part in ("stages/matcher", "vision")
        for source in sorted(package.glob(f"{part}/*.py"))
    ]
    key = sha256(json.dumps([*examples, *code, cv2.__version__, np.__version__]).encode()).hexdigest()
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), file.open("rb") as opened:
        stored = np.load(opened, allow_pickle=False)
        if stored["key"] == key:
            fields = json.loads(
                str(stored["fields"]), object_hook=lambda node: stored[node["@"]] if "@" in node else node
            )
            return _MODEL.validate_python(fields)
    if model := fit():
        with suppress(OSError):  # a folder that cannot be written costs only time
            _save(file, key, examples, model)
    return model


def _save(file: Path, key: str, examples: Collection[str], model: Model) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: object) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"@": name}

    fields = json.dumps(asdict(model), default=set_aside)
    make_private_folder(file.parent)
    with replacing(file) as draft:
        np.savez(draft, key=key, clips=list(examples), fields=fields, **arrays)
