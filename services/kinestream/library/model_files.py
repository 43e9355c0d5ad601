"""Erases saved models that were fitted to a clip that has since been forgotten. A model holds features of its clips."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from kinestream.library.private_files import DRAFT_SUFFIX


def erase_models_of_forgotten_clips(folder: Path, clip_ids: Collection[str]) -> None:
    """`clip_ids` are those that the library still has. Drafts that a crash left behind are erased too."""
    drafts = [*folder.glob(f"*{DRAFT_SUFFIX}"), *folder.glob("tmp????????")]
    for file in (*drafts, *(file for file in folder.glob("*.npz") if _is_outdated(file, clip_ids))):
        with suppress(OSError):
            file.unlink()


def _is_outdated(file: Path, clip_ids: Collection[str]) -> bool:
    """A model that does not list its clips, or cannot be read, may hold any. A file of other arrays is left alone."""
    try:
        with file.open("rb") as opened:
            stored = np.load(opened, allow_pickle=False)
            return "fields" in stored and ("clips" not in stored or not set(stored["clips"].tolist()) <= set(clip_ids))
    except (OSError, EOFError, ValueError, BadZipFile):
        return True
