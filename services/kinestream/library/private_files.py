"""Writes files and folders that only their owner can read, because a library may hold video of people."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IRWXG, S_IRWXO
from tempfile import NamedTemporaryFile
from typing import IO

DRAFT_SUFFIX = ".draft"  # It marks a temporary file, so that one left by a crash can be found and erased.


def make_private(path: Path) -> None:
    """Takes away other users' access. What is missing, is another user's or is on a read-only disk is left alone."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & (S_IRWXG | S_IRWXO):
            path.chmod(mode & ~(S_IRWXG | S_IRWXO))


def make_private_folder(folder: Path) -> None:
    """Makes the folder, and any parents that it lacks, for its owner alone."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def atomic_write(file: Path) -> Iterator[IO[bytes]]:
    """Writes a file atomically, through a private temporary file. If writing fails, the old file is untouched."""
    draft = NamedTemporaryFile(dir=file.parent, suffix=DRAFT_SUFFIX, delete=False)  # noqa: SIM115
    try:
        with draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(file)
    finally:
        Path(draft.name).unlink(missing_ok=True)
