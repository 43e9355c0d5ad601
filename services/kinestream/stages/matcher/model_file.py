"""Caches a fitted model in a file, so that the next process need not fit it again. It can be deleted at any time.

The file has a key, which is a digest of all that a fit depends on: the examples, the source code and the versions
of the numeric libraries. A file with another key is replaced. The source code is found by following imports
from the module that fits the model, so no list of files needs to be kept up to date.
"""

import ast
import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from hashlib import sha256
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import cv2
import numba
import numpy as np
import PIL
import scipy
from pydantic import ConfigDict, TypeAdapter

from kinestream.library.private_files import atomic_write, make_private_folder
from kinestream.stages.matcher import training
from kinestream.stages.matcher.model import ActionModel

_OWN_PACKAGES = ("kinestream", "kinestream_schemas")
_LIBRARIES = (cv2, numba, np, PIL, scipy)
_MODEL: TypeAdapter[ActionModel | None] = TypeAdapter(
    ActionModel | None, config=ConfigDict(arbitrary_types_allowed=True)
)


def load_or_fit(file: Path, examples: Collection[str], fit: Callable[[], ActionModel | None]) -> ActionModel | None:
    """The file's model if this very code fitted it to the examples with these ids. Otherwise a new one replaces it."""
    key = sha256(json.dumps([*examples, _code_digest()]).encode()).hexdigest()
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), file.open("rb") as opened:
        stored = np.load(opened, allow_pickle=False)
        if stored["key"] == key:
            fields = json.loads(
                str(stored["fields"]), object_hook=lambda node: stored[node["@"]] if "@" in node else node
            )
            return _MODEL.validate_python(fields)
    if model := fit():
        with suppress(OSError):  # A folder that cannot be written costs only time.
            _save(file, key, examples, model)
    return model


def _save(file: Path, key: str, examples: Collection[str], model: ActionModel) -> None:
    """Writes the model as JSON in `fields`, in which {"@": name} refers to another array of the file.

    `library/model_files.py` reads `fields` and `clips`, to erase a model when one of its clips is forgotten.
    """
    arrays: dict[str, Any] = {}

    def refer_to(array: object) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {"@": name}

    fields = json.dumps(asdict(model), default=refer_to)
    make_private_folder(file.parent)
    with atomic_write(file) as draft:
        np.savez(draft, key=key, clips=list(examples), fields=fields, **arrays)


@cache
def _code_digest() -> str:
    versions = [library.__version__ for library in _LIBRARIES]
    return sha256(json.dumps([keyed_sources(), versions], sort_keys=True).encode()).hexdigest()


def keyed_sources() -> dict[str, str]:
    """The source text of each module that the key covers: this one, and all of ours that it imports, however deeply.

    That includes `training`. A module whose source cannot be read raises an error, so none is left out in silence.
    """
    sources: dict[str, str] = {}
    waiting = {__name__, training.__name__}
    while waiting:
        spec = find_spec(name := waiting.pop())
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(f"cannot find the source of {name}, on which a saved model depends")
        sources[name] = Path(spec.origin).read_text("utf-8")
        waiting |= set(_own_imports(ast.parse(sources[name]), spec.parent or "")) - sources.keys()
    return sources


def _own_imports(node: ast.AST, package: str) -> Iterator[str]:
    """The names of this project's modules that a syntax tree imports, even inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names if _is_own(alias.name))
    elif isinstance(node, ast.ImportFrom):
        parent = resolve_name("." * node.level + (node.module or ""), package)
        if _is_own(parent):
            yield from (_defining_module(parent, alias.name) for alias in node.names)
    elif not isinstance(node, ast.expr):  # Expressions hold no imports, and are most of the tree.
        for child in ast.iter_child_nodes(node):
            yield from _own_imports(child, package)


def _is_own(module: str) -> bool:
    return module.partition(".")[0] in _OWN_PACKAGES


def _defining_module(parent: str, name: str) -> str:
    """In `from parent import name`, the name is either a module of a package or something that `parent` defines."""
    spec = find_spec(parent)
    return f"{parent}.{name}" if spec and spec.submodule_search_locations and find_spec(f"{parent}.{name}") else parent
