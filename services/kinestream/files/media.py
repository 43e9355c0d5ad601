"""Reads images and video files."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from kinestream.arrays import Floats
from kinestream.errors import InputError

if TYPE_CHECKING:
    from av import VideoFrame

Image = NDArray[np.uint8]  # (height, width, 3), RGB

VIDEO_SIDE = 320
MAX_PIXELS = 64_000_000
MAX_VIDEO_FRAMES = 18_000  # ten minutes at 30 a second


@dataclass(frozen=True, eq=False)
class Clip:
    t: Floats  # seconds
    frames: list[Image]


def read_image(file: str | PathLike[str]) -> Image:
    """An image, upright and at its own size."""
    for frame in _decode(Path(file)):
        return _upright(frame, scale=1.0)
    raise InputError(f"{file} holds no image")


def read_video(file: str | PathLike[str]) -> Clip:
    """A video's frames: upright, timed by their stamps, and no more than 320 pixels on the longer side."""
    times: list[float] = []
    frames: list[Image] = []
    for frame in _decode(Path(file)):
        if frame.time is None:
            raise InputError(f"{file} has no timestamps; put it in a container such as MP4")
        if len(frames) == MAX_VIDEO_FRAMES:
            raise InputError(f"{file} has more than {MAX_VIDEO_FRAMES:,} frames; cut it")
        times.append(frame.time)
        frames.append(_upright(frame, scale=min(VIDEO_SIDE / max(frame.width, frame.height), 1.0)))
    return Clip(np.array(times), frames)


def _decode(file: Path) -> Iterator["VideoFrame"]:
    import av

    try:
        # An open file, so that its name is never taken for a URL or a pattern.
        with file.open("rb") as opened, av.open(opened, mode="r") as container:
            if not container.streams.video:
                raise InputError(f"{file} holds no picture")
            container.streams.video[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield from container.decode(video=0)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def _upright(frame: "VideoFrame", scale: float) -> Image:
    width, height = (max(round(side * scale), 1) for side in (frame.width, frame.height))
    pixels = frame.to_ndarray(format="rgb24", width=width, height=height, interpolation="AREA")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), dtype=np.uint8)
