"""The one rule for which stream a recording from a file belongs to, and so for whose settings apply to it."""

from pathlib import Path


def stream_id_of(file: Path, stream: str | None = None, recording: str | None = None) -> str:
    """The stream that was named, or else the recording's name, or else the file's.

    >>> stream_id_of(Path("takes/hand.csv.gz"))
    'hand'
    """
    return stream or recording or (file.resolve().name if file.is_dir() else Path(file.name.removesuffix(".gz")).stem)
