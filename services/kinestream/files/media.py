"""Reads images, video files and folders of frames, with FFmpeg.

Commands import this module to tell videos from tables. So PyAV and Pillow are imported only where a picture is decoded.
"""

import errno
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinestream.arrays import ImageArray
from kinestream.errors import InputError
from kinestream.vision.video import Clip, TimedFrame, VideoSource

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer
    from av.video.stream import VideoStream

MAX_PIXELS = 64_000_000  # A small file could otherwise decode to a picture that fills the memory.
MAX_VIDEO_FRAMES = 18_000  # `read_video` holds at most ten minutes at 30 frames a second in memory.
POLL_S = 0.005  # How often a device is asked whether its next frame is ready.
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpg", ".mjpeg", ".y4m"),
    *(".mxf", ".vob", ".dv", ".dav"),
}


@dataclass(frozen=True, eq=False)
class VideoFile(VideoSource):
    file: Path
    fps: float | None = None  # For a file whose frames have no times.

    def timed_frames(self) -> Iterator[TimedFrame]:
        for number, (stamp, picture) in enumerate(_decode(self.file)):
            if stamp is None and self.fps is None:
                raise InputError(f"{self.file} has no timestamps; give --fps, or put it in a container such as MP4")
            yield number / (self.fps or 1) if stamp is None else stamp, picture


@dataclass(frozen=True, eq=False)
class ImageFolder(VideoSource):
    files: list[Path]
    fps: float

    def timed_frames(self) -> Iterator[TimedFrame]:
        return ((number / self.fps, _first_picture(file, downsized=True)) for number, file in enumerate(self.files))


def is_video(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def has_pictures(path: Path) -> bool:
    return is_video(path) or is_image(path)


def open_video(source: str | PathLike[str], fps: float | None = None, stream: str | None = None) -> VideoSource:
    """A video file, or a folder of images in the order of their numbers. It is read as it is used, however long.

    Frames are upright, timed by their timestamps, and no more than 320 pixels on the longer side.
    """
    path = Path(source)
    name = path.resolve().name
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be more than 0, not {fps}")
    if not path.is_dir() and is_image(path):
        return ImageFolder([path], 1.0, stream=stream, recording=name)
    if not path.is_dir():
        return VideoFile(path, fps, stream=stream, recording=name)
    files = [f for f in path.iterdir() if is_image(f) and not f.name.startswith(".")]
    if not files:
        raise InputError(f"the folder {path} holds no images; to read the files in it, name them, as in {path / '*'}")
    if fps is None:
        raise InputError(f"the images in {path} have no times; give --fps")
    return ImageFolder(sorted(files, key=_natural_key), fps, stream=stream, recording=name)


def read_video(file: str | PathLike[str], fps: float | None = None) -> Clip:
    """Reads all the frames of `open_video` into memory."""
    video = open_video(file, fps)
    frames = list(islice(video.timed_frames(), MAX_VIDEO_FRAMES + 1))
    if len(frames) > MAX_VIDEO_FRAMES:
        raise InputError(f"{file} has more than {MAX_VIDEO_FRAMES:,} frames; cut it, or use open_video")
    return Clip(np.array([t for t, _ in frames]), [picture for _, picture in frames], recording=video.recording)


def read_image(file: str | PathLike[str]) -> ImageArray:
    """An image, upright and at its own size."""
    return _first_picture(Path(file), downsized=False)


def decode_pictures(
    container: "InputContainer", downsized: bool = True, wait_s: float = 0.0
) -> Iterator[tuple[float | None, ImageArray]]:
    """Each frame of a container's video with its timestamp, upright and in RGB.

    If a device has no frame ready, this waits up to `wait_s` for one, and then raises `TimeoutError`.
    """
    from av.video.reformatter import VideoReformatter

    from kinestream.vision.pictures import fitted_size

    if not container.streams.video:
        raise InputError("it holds no picture")
    video = container.streams.video[0]
    video.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    converter = VideoReformatter()
    for frame in _frames(container, video, wait_s):
        width, height = fitted_size(frame.width, frame.height) if downsized else (frame.width, frame.height)
        pixels = converter.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
        yield frame.time, np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), dtype=np.uint8)


def _frames(container: "InputContainer", video: "VideoStream", wait_s: float) -> Iterator["VideoFrame"]:
    """On macOS a webcam answers EAGAIN between frames. That ends PyAV's iterator, but the device is still open."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            for frame in container.decode(video):
                yield frame
                deadline = time.monotonic() + wait_s
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise TimeoutError(errno.ETIMEDOUT, "it timed out") from None
            time.sleep(POLL_S)


def _first_picture(file: Path, downsized: bool) -> ImageArray:
    return next(_decode(file, downsized))[1]


def _decode(file: Path, downsized: bool = True) -> Iterator[tuple[float | None, ImageArray]]:
    import av

    # FFmpeg gets an open file and no protocols, so that it never takes the name, or a playlist in the file, for a URL.
    try:
        with file.open("rb") as opened, av.open(opened, "r", options={"protocol_whitelist": "none"}) as container:
            decoded = decode_pictures(container, downsized)
            if (first := next(decoded, None)) is None:
                raise InputError("it holds no picture")
            yield first
            yield from decoded
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"cannot read {file}: {error}") from error


def _natural_key(file: Path) -> list[str | int]:
    """A key for natural sorting, in which frame9 comes before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", file.name.lower()))]
