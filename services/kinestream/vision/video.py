"""Recordings from a camera, and the rules about the time between their frames that all video code shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinestream.arrays import Floats, ImageArray
from kinestream.errors import InputError, error_context
from kinestream_schemas.frames import Frame

MIN_FRAME_SPACING_S = 0.06  # The matcher thins frames to this spacing, because an action needs no more of them.
MAX_FRAME_GAP_S = 0.5  # Movement cannot be followed from one frame to the next across a longer gap.
FRAME_RATE_ADVICE = "its frames need rising times, at least 2 to a second; check that they are in seconds"

TimedFrame = tuple[float, ImageArray]  # A time in seconds, and an upright picture.


def survives_thinning(t: float, last_kept_t: float | None) -> bool:
    """Whether the matcher uses the frame at time `t`. Taught clips and live streams must be thinned alike.

    >>> survives_thinning(0.0, None), survives_thinning(0.04, 0.0), survives_thinning(0.08, 0.0)
    (True, False, True)
    """
    return last_kept_t is None or t - last_kept_t >= MIN_FRAME_SPACING_S


@dataclass(frozen=True, eq=False, kw_only=True)
class VideoSource(ABC):
    """Anything that yields timed frames: a clip in memory, a video file or a live camera."""

    stream: str | None = None  # The stream whose settings apply to it, and which its events name.
    recording: str | None = None  # Where it came from, such as a file's name.

    @abstractmethod
    def timed_frames(self) -> Iterator[TimedFrame]: ...

    @property
    def stream_id(self) -> str:
        return self.stream or "default"

    def messages(self, end: bool = True) -> Iterator[Frame]:
        """The records that a camera would publish. With `end` it marks the last one, and so reads one frame ahead."""
        from kinestream.vision.pictures import encode_jpeg

        frames = (Frame(image=encode_jpeg(picture), t=t, time_unit="s") for t, picture in self.timed_frames())
        if end and (last := next(frames, None)):
            for frame in frames:
                yield last
                last = frame
            yield last.model_copy(update={"end": True})
        yield from frames


@dataclass(frozen=True, eq=False)
class Clip(VideoSource):
    """A video in memory: a time in seconds for each frame, and frames as uint8 arrays, RGB or gray."""

    t: Floats
    frames: Sequence[ImageArray]

    def __post_init__(self) -> None:
        with error_context("t"):
            vars(self)["t"] = np.array(self.t, dtype=np.float64)
        if self.t.shape != (len(self.frames),) or not np.isfinite(self.t).all():
            raise InputError(f"t must hold one finite time for each of the {len(self.frames)} frames")

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, frames: slice) -> "Clip":
        """Some of its frames, as in `clip[100:160]`."""
        return Clip(self.t[frames], self.frames[frames], stream=self.stream, recording=self.recording)

    def timed_frames(self) -> Iterator[TimedFrame]:
        return zip(self.t.tolist(), self.frames, strict=True)


@dataclass(frozen=True, eq=False)
class EncodedClip(VideoSource):
    """A video as a camera published it: a time in seconds for each JPEG or PNG file."""

    t: Floats
    images: Sequence[bytes]

    def __getitem__(self, frames: slice) -> "EncodedClip":
        return self.replace(t=self.t[frames], images=self.images[frames])

    def replace(self, **changes: Any) -> "EncodedClip":
        return replace(self, **changes)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Skips the frames that cannot be decoded, as the services do."""
        from kinestream.vision.pictures import decode_picture

        for t, image in zip(self.t.tolist(), self.images, strict=True):
            with suppress(InputError):
                yield t, decode_picture(image, "RGB")
