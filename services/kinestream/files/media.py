"""Opens images, video files and folders of frames.

Commands import this module to tell videos from tables. So PyAV and Pillow are imported only where a picture is decoded.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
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

MAX_VIDEO_FRAMES = 18_000  # `read_video` holds at most ten minutes at 30 frames a second in memory.
RATE_TOLERANCE = 0.05  # An --fps within this share of a video's own rate agrees with it, as 30 does with 29.97.
EPOCH_DIGITS = 10  # The whole seconds of a Unix time have this many digits.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".png", ".bmp", ".dib", ".tif", ".tiff", ".webp"),
    *(".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k", ".pbm", ".pgm", ".ppm", ".pnm", ".pam", ".qoi"),
}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".gif"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpg", ".mjpeg", ".y4m"),
    *(".mxf", ".vob", ".dv", ".dav", ".264", ".265", ".m2v", ".m2t", ".mod", ".tod", ".3g2", ".f4v", ".qt"),
    *(".divx", ".lrv", ".ivf", ".nut", ".rm", ".rmvb", ".apng"),
}
# These are known to hold pictures, so that they are refused by name and not taken for tables.
UNREAD_FORMATS = {
    **dict.fromkeys((".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"), "camera raw"),
    ".jxl": "JPEG XL",
    ".psd": "Photoshop",
    ".svg": "SVG",
    ".exr": "OpenEXR",
    ".tga": "Targa",
    ".ico": "icon",
    ".dcm": "DICOM",
    ".fits": "FITS",
    ".czi": "Zeiss CZI",
    ".nd2": "Nikon ND2",
    ".lif": "Leica LIF",
    ".seq": "NorPix or FLIR sequence",
    ".cine": "Phantom Cine",
    ".braw": "Blackmagic RAW",
    ".r3d": "RED raw",
}

_NUMBER = re.compile(r"(\d+)")
_DECIMAL = re.compile(r"(\d+(?:\.\d+(?!\.?\d))?)")

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class VideoFile(VideoSource):
    file: Path
    fps: float | None = None  # For a file whose frames have no times.

    def timed_frames(self) -> Iterator[TimedFrame]:
        from kinestream.files import decoding
        from kinestream.files.display import Display

        display = Display(lambda: _video_frames(self.file))
        with decoding.open_container(self.file) as container:
            video = decoding.video_of(container)
            pixel_aspect, own_fps = float(video.sample_aspect_ratio or 1), float(video.average_rate or 0)
            is_untimed = container.format.name in decoding.UNTIMED_FORMATS or (self.fps and decoding.is_raw(container))
            if self.fps and own_fps and not is_untimed and abs(self.fps / own_fps - 1) > RATE_TOLERANCE:
                log.warning("--fps is not used for %s, which has its own timestamps, %.4g a second", self.file, own_fps)
            for number, frame in enumerate(decoding.recorded_frames(container, video, str(self.file))):
                if not is_untimed and frame.time is not None:
                    yield decoding.playing_time_s(container, frame.time), display.show(frame, pixel_aspect)
                elif self.fps:
                    yield number / self.fps, display.show(frame, pixel_aspect)
                else:
                    raise InputError("it has no timestamps; give --fps, or put it in a container such as MP4")


@dataclass(frozen=True, eq=False)
class ImageFolder(VideoSource):
    """Images, and the pages of TIFF stacks, at a steady rate."""

    files: list[Path]
    fps: float

    def timed_frames(self) -> Iterator[TimedFrame]:
        from kinestream.files.display import Display

        display = Display(self._frames)
        return ((number / self.fps, display.show(frame)) for number, frame in enumerate(self._frames()))

    def _frames(self) -> Iterator["VideoFrame"]:
        from kinestream.files.decoding import image_frames

        return (frame for file in self.files for frame in image_frames(file))


def is_video(path: Path) -> bool:
    """A TIFF stack and an animated PNG are videos, though their endings are those of images."""
    if is_image(path) and path.is_file():
        from kinestream.files.decoding import is_animated_png, is_stack

        return is_stack(path) or is_animated_png(path)
    return path.is_dir() or path.suffix.lower() in VIDEO_SUFFIXES


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def has_pictures(path: Path) -> bool:
    return is_image(path) or is_video(path) or path.suffix.lower() in UNREAD_FORMATS


def open_video(source: str | PathLike[str], fps: float | None = None, stream: str | None = None) -> VideoSource:
    """A video file, or a folder of images in the order of their numbers. It is read as it is used, however long.

    Frames are as a player shows them, timed from its start, and no more than 320 pixels on the longer side.
    """
    from kinestream.files.decoding import is_stack

    path = Path(source)
    name = path.resolve().name
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be more than 0, not {fps}")
    if path.is_dir():
        files = [f for f in path.iterdir() if is_image(f) and not f.name.startswith(".")]
    elif is_image(path) and not is_video(path):
        return ImageFolder([path], 1.0, stream=stream, recording=name)
    elif is_image(path) and is_stack(path):
        files = [path]
    else:
        return VideoFile(_check_format(path), fps, stream=stream, recording=name)
    if not files:
        raise InputError(f"the folder {path} holds no images; to read the files in it, name them, as in {path / '*'}")
    if fps is None:
        raise InputError(f"the images in {path} have no times; give --fps")
    return ImageFolder(_in_frame_order(files), fps, stream=stream, recording=name)


def read_video(file: str | PathLike[str], fps: float | None = None) -> Clip:
    """Reads all the frames of `open_video` into memory."""
    video = open_video(file, fps)
    frames = list(islice(video.timed_frames(), MAX_VIDEO_FRAMES + 1))
    if len(frames) > MAX_VIDEO_FRAMES:
        raise InputError(f"{file} has more than {MAX_VIDEO_FRAMES:,} frames; cut it, or use open_video")
    return Clip(np.array([t for t, _ in frames]), [picture for _, picture in frames], recording=video.recording)


def read_image(file: str | PathLike[str]) -> ImageArray:
    """An image, upright and at its own size."""
    from kinestream.files.decoding import image_frames
    from kinestream.files.display import Display

    path = _check_format(Path(file))
    frames = _video_frames(path) if path.suffix.lower() in VIDEO_SUFFIXES else image_frames(path)
    return Display(downsized=False).show(next(frames))


def _video_frames(file: Path) -> Iterator["VideoFrame"]:
    from kinestream.files import decoding

    with decoding.open_container(file) as container:
        yield from decoding.recorded_frames(container, decoding.video_of(container))


def _check_format(file: Path) -> Path:
    if name := UNREAD_FORMATS.get(file.suffix.lower()):
        raise InputError(f"cannot read {file}: {name} files are not read; convert it to JPEG, PNG or MP4")
    return file


def _in_frame_order(files: list[Path]) -> list[Path]:
    """Natural sorting, in which frame9 comes before frame10, and the time 7.08 before 7.8."""
    number = _DECIMAL if _are_named_by_time(files) else _NUMBER

    def key(file: Path) -> list[str | Decimal]:
        return [Decimal(part) if i % 2 else part for i, part in enumerate(number.split(file.name.lower()))]

    return sorted(files, key=key)


def _are_named_by_time(files: list[Path]) -> bool:
    """Whether a dot between digits is a decimal point. In cam1.9 and cam1.10 it comes before a frame number."""
    pairs = [pair for file in files for pair in re.findall(r"(\d+)\.(\d+)", file.stem)[-1:]]
    wholes = {whole for whole, _ in pairs}
    # Frame numbers pass through 10 and 20, whereas a printed fraction has no zero at its end.
    counts_frames = len(wholes) == 1 or any(re.fullmatch(r"[1-9]\d*0", fraction) for _, fraction in pairs)
    return not counts_frames or all(len(whole) == EPOCH_DIGITS for whole in wholes)
