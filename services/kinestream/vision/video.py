"""A recording from a camera."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinestream.arrays import Floats, ImageArray
from kinestream.errors import InputError, about
from kinestream_schemas.frames import Frame

SPACING_S = 0.06  # an action needs no two frames closer than this
LONGEST_STEP_S = 0.5  # and no movement can be followed between frames that are further apart
SLOW_FRAMES = "its frames need rising times, at least 2 to a second; check that they are in seconds"

TimedFrame = tuple[float, ImageArray]  # seconds, and an upright picture


@dataclass(frozen=True, eq=False, kw_only=True)
class VideoSource(ABC):
    stream: str | None = None  # whose settings apply to it, and that its events name
    recording: str | None = None  # where it came from

    @abstractmethod
    def timed_frames(self) -> Iterator[TimedFrame]: ...

    @property
    def stream_id(self) -> str:
        return self.stream or "default"

    def messages(self, end: bool = True) -> Iterator[Frame]:
        """The recording as a camera would publish it. To mark the `end`, it reads one frame ahead."""
        from kinestream.vision.pictures import encode

        frames = (Frame(image=encode(picture), t=t, time_unit="s") for t, picture in self.timed_frames())
        if end and (last := next(frames, None)):
            for frame in frames:
                yield last
                last = frame
            yield last.model_copy(update={"end": True})
        yield from frames


@dataclass(frozen=True, eq=False)
class Clip(VideoSource):
    """Footage in memory: a time in seconds for each frame, and frames as uint8 arrays, RGB or gray."""

    t: Floats
    frames: Sequence[ImageArray]

    def __post_init__(self) -> None:
        with about("t"):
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
    """Footage as a camera published it: a time in seconds for each JPEG or PNG file."""

    t: Floats
    images: Sequence[bytes]

    def __getitem__(self, frames: slice) -> "EncodedClip":
        return self.replace(t=self.t[frames], images=self.images[frames])

    def replace(self, **changes: Any) -> "EncodedClip":
        return replace(self, **changes)

    def timed_frames(self) -> Iterator[TimedFrame]:
        """Without the frames that cannot be read, which the services pass over too."""
        from kinestream.vision.pictures import decode

        for t, image in zip(self.t.tolist(), self.images, strict=True):
            with suppress(InputError):
                yield t, decode(image, "RGB")
