"""The checks on a library's entries that their schema cannot make. An entry that passes them can be learned from."""

from kinestream.errors import InputError, about
from kinestream_schemas.library import ClipExample, Entry, Example
from kinestream_schemas.names import BACKGROUND

MIN_EXTENT = 1e-150  # The square of a distance much smaller than this is zero, so the path would have no length.
IMAGE_SIGNATURES = (b"\xff\xd8", b"\x89PNG")


def check_learnable(entry: Entry) -> None:
    """The quick checks, which also run whenever a stored entry is loaded."""
    if isinstance(entry, Example) and entry.label != BACKGROUND:
        if all(max(axis) - min(axis) < MIN_EXTENT for axis in (entry.x, entry.y, entry.z) if axis):
            raise InputError("all its points are the same, so it shows no movement")
    elif isinstance(entry, ClipExample) and not all(frame.startswith(IMAGE_SIGNATURES) for frame in entry.frames):
        raise InputError("a frame is not a JPEG or PNG image")


def check_new_entry(entry: Entry) -> None:
    """Every check. `Library.plan` calls this, and nothing enters a library in another way."""
    if not isinstance(entry, Example | ClipExample):
        return
    with about(f"the example {entry.name!r} of {entry.label!r}" if entry.name else f"an example of {entry.label!r}"):
        check_learnable(entry)
        if isinstance(entry, ClipExample):
            from kinestream.vision.pictures import decode

            for frame in entry.frames:
                decode(frame)
