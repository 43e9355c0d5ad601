"""The kinds of recording that can be taught and recognized. To add one, write its `Modality` and list it here.

`modality.py` is the interface, which `trajectories.py` and `video.py` implement. `thumbnails.py` draws the small
pictures that the console shows.
"""

from typing import Any

from pydantic import BaseModel

from kinestream.errors import InputError
from kinestream.recordings.modality import Modality
from kinestream.recordings.trajectories import TrajectoryModality
from kinestream.recordings.video import VideoModality
from kinestream_schemas.topics import Topic

MODALITIES: tuple[Modality[Any, Any], ...] = (TrajectoryModality(), VideoModality())

BY_TOPIC: dict[Topic[BaseModel], Modality[Any, Any]] = {modality.topic: modality for modality in MODALITIES}
BY_KIND: dict[str, Modality[Any, Any]] = {modality.kind: modality for modality in MODALITIES}


def modality_of(recording: object, only: type | None = None) -> Modality[Any, Any]:
    """Raises an InputError if it is not a recording, or not of the `only` type that the caller takes."""
    allowed = [modality for modality in MODALITIES if only in (None, modality.recording_type)]
    for modality in allowed:
        if isinstance(recording, modality.recording_type):
            return modality
    wanted = " or ".join(modality.type_name for modality in allowed)
    raise InputError(f"this takes one {wanted}, not a {type(recording).__name__}")
