"""Decodes the frames of video and image files. FFmpeg does it, except for the kinds of image that only Pillow reads."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import av
import numpy as np
from av import VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL import Image as Pillow
from PIL import ImageOps, ImageSequence, UnidentifiedImageError

from kinestream.errors import InputError

MAX_PIXELS = 64_000_000  # A small file could otherwise decode to a picture that fills the memory.
MAX_ENCODER_DELAY_S = 0.25  # A first timestamp up to this late comes from reordered frames, and is left as it is.
MAX_SHORTFALL_S = 1.0  # A video that ends this long before the length in its header was cut short.
UNTIMED_FORMATS = {"mpjpeg", "mjpeg", "jpeg_pipe", "png_pipe"}  # These carry no timestamps, so FFmpeg invents them.
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # Both byte orders, of TIFF and of BigTIFF.
TIFF_BITS_TAG = 258  # The bits in each sample.
HEAD_BYTES = 256  # This much of a file's start tells its format, and whether a PNG file is animated.

log = logging.getLogger(__name__)


@contextmanager
def open_container(file: Path) -> Iterator[InputContainer]:
    """Whatever goes wrong while it is open is raised as an InputError that names the file."""
    # FFmpeg gets an open file and no protocols, so that it never takes the name, or a playlist in the file, for a URL.
    with _errors_naming(file), file.open("rb") as opened:
        try:
            container = av.open(opened, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace")
        except (av.InvalidDataError, av.EOFError):
            if _is_iso_media(_head(file)):
                raise InputError("its index is missing or damaged, as when a recording is cut off") from None
            raise
        with container:
            yield container


def video_of(container: InputContainer) -> VideoStream:
    if not container.streams.video:
        raise InputError("it holds no picture")
    video = container.streams.video[0]
    video.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return video


def playing_time_s(container: InputContainer, stamp_s: float) -> float:
    """The time that a player shows for a timestamp. A camcorder's clock, for one, does not start at 0."""
    start_s = (container.start_time or 0) / av.time_base
    return round(stamp_s - start_s, 6) if start_s > MAX_ENCODER_DELAY_S else stamp_s  # The start is in microseconds.


def is_raw(container: InputContainer) -> bool:
    """Whether it is a bare stream of frames, whose times are at best FFmpeg's inference."""
    flags = av.format.Flags(container.format.flags)
    return container.format.name in UNTIMED_FORMATS or av.format.Flags.no_timestamps in flags


def recorded_frames(container: InputContainer, video: VideoStream, name: str | None = None) -> Iterator[VideoFrame]:
    """The frames that can be decoded. If the recording is damaged and has a `name`, a warning says so at its end."""
    errors: list[av.FFmpegError] = []
    last, corrupt_packets = None, 0
    for packet in _packets(container, video, errors):
        corrupt_packets += bool(packet and packet.is_corrupt)
        try:
            frames = video.decode(packet)
        except av.FFmpegError as error:
            errors.append(error)
            continue
        for last in frames:
            corrupt_packets += last.is_corrupt
            yield last
    if last is None:
        raise errors[0] if errors else InputError("it holds no picture")
    if name and (errors or corrupt_packets or _ends_early(container, video, last)):
        log.warning("%s is damaged or cut short; only the frames that could be decoded were used", name)


def image_frames(file: Path) -> Iterator[VideoFrame]:
    """An image, and then any further pages of a stack. Its content tells its format, whatever its ending is."""
    with _errors_naming(file):
        if _is_for_pillow(_head(file)) and not _is_one_deep_color_page(file):
            yield from _pillow_frames(file)
            return
    with open_container(file) as container:
        yield next(recorded_frames(container, video_of(container)))


def is_stack(file: Path) -> bool:
    """Whether it is a TIFF, WebP or AVIF file with several pages."""
    with _errors_naming(file):
        if not _is_for_pillow(_head(file)):
            return False
        with _open_with_pillow(file) as image:
            pages = _pages(image)
            return next(pages, None) is not None and next(pages, None) is not None


def is_animated_png(file: Path) -> bool:
    with _errors_naming(file):
        return (head := _head(file)).startswith(b"\x89PNG") and b"\0\0\0\x08acTL" in head


def _packets(
    container: InputContainer, video: VideoStream, errors: list[av.FFmpegError]
) -> Iterator["av.Packet[VideoStream] | None"]:
    """The packets up to the end, or up to damage that hides the rest. Then None flushes the decoder."""
    try:
        yield from container.demux(video)
    except (av.InvalidDataError, av.EOFError) as error:
        errors.append(error)
        yield None


def _ends_early(container: InputContainer, video: VideoStream, last: VideoFrame) -> bool:
    if is_raw(container) or last.pts is None or not video.time_base:
        return False
    end_s = float((last.pts + last.duration - (video.start_time or 0)) * video.time_base)
    if video.duration:
        return end_s < video.duration * video.time_base - MAX_SHORTFALL_S
    # The container's length is that of its longest stream, which may be the sound.
    return len(container.streams) == 1 and last.time < (container.duration or 0) / av.time_base - MAX_SHORTFALL_S


def _pillow_frames(file: Path) -> Iterator[VideoFrame]:
    with _open_with_pillow(file) as image:
        for page in _pages(image):
            if page.width * page.height > MAX_PIXELS:
                raise InputError(f"it has more than {MAX_PIXELS:,} pixels")
            yield _as_frame(ImageOps.exif_transpose(page))


def _pages(image: Pillow.Image) -> Iterator[Pillow.Image]:
    """A page of another size is only a preview, and the other images in a HEIC file are no sequence."""
    if image.format == "HEIF":
        return iter([image])
    size = image.size
    return takewhile(lambda page: sorted(page.size) == sorted(size), ImageSequence.Iterator(image))


def _as_frame(image: Pillow.Image) -> VideoFrame:
    if image.mode.startswith("I;16"):
        return VideoFrame.from_ndarray(np.asarray(image).astype(np.uint16), "gray16le")
    if image.mode in ("I", "F"):
        return VideoFrame.from_ndarray(np.asarray(image).astype(np.float32), "grayf32le")
    mode, pixel_format = ("L", "gray") if image.mode == "L" else ("RGB", "rgb24")
    if image.has_transparency_data:
        mode, pixel_format = "RGBA", "rgba"
    return VideoFrame.from_ndarray(np.asarray(image.convert(mode)), pixel_format)


def _is_one_deep_color_page(file: Path) -> bool:
    """Pillow would drop the low 8 bits of such a TIFF file, which hold most of a 12-bit picture."""
    with _open_with_pillow(file) as image:
        is_deep_color = image.format == "TIFF" and image.getexif().get(TIFF_BITS_TAG) == (16, 16, 16)
    return is_deep_color and not is_stack(file)


@contextmanager
def _open_with_pillow(file: Path) -> Iterator[Pillow.Image]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    try:
        with Pillow.open(file, formats=("TIFF", "WEBP", "AVIF", "HEIF")) as image:
            yield image
    except UnidentifiedImageError:
        raise InputError("it is damaged, or of a kind that is not read; convert it to JPEG or PNG") from None
    except InputError:
        raise
    except Exception as error:  # Pillow raises many kinds of error for a damaged file.
        raise InputError(f"it is damaged: {error}") from error


@contextmanager
def _errors_naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"cannot read {file}: {error}") from error


def _head(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(HEAD_BYTES)


def _is_for_pillow(head: bytes) -> bool:
    """FFmpeg misreads or refuses many TIFF, HEIC and AVIF files, and every animated WebP file."""
    return head.startswith(TIFF_SIGNATURES) or _is_iso_media(head) or (head[8:12] == b"WEBP" and b"ANIM" in head)


def _is_iso_media(head: bytes) -> bool:
    """MP4, QuickTime, HEIC and AVIF files all start in this way."""
    return head[4:8] == b"ftyp"
