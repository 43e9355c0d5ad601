"""Turns a decoded frame into the picture that a player would show: opaque 8-bit RGB, upright, with square pixels."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import SideDataContainer, Type
from av.video.reformatter import VideoReformatter

from kinestream.arrays import ImageArray
from kinestream.vision import levels
from kinestream.vision.pictures import fitted_size

SQUARE_TOLERANCE = 0.02  # Rounding a video's size leaves its pixel aspect this close to 1, which is not worth mending.


class Display:
    """Shows the frames of one recording.

    Deep frames need one window of levels, or their brightness would flicker. `all_frames` reads the recording again
    to find it. A live camera cannot be read again, so each of its frames gets a window of its own.
    """

    def __init__(self, all_frames: Callable[[], Iterable[VideoFrame]] | None = None, downsized: bool = True) -> None:
        self._all_frames, self._downsized = all_frames, downsized
        self._window: levels.LevelRange | None = None
        self._converter = VideoReformatter()

    def show(self, frame: VideoFrame, pixel_aspect: float = 1.0) -> ImageArray:
        width, height = _size_in_square_pixels(frame, pixel_aspect)
        if self._downsized:
            width, height = fitted_size(width, height)
        plain = _opaque(self._windowed(frame) if _is_deep(frame) else frame)
        pixels = self._converter.reformat(plain, width, height, "rgb24", interpolation="AREA").to_ndarray()
        return np.ascontiguousarray(_upright(np.asarray(pixels, np.uint8), frame))

    def _windowed(self, frame: VideoFrame) -> VideoFrame:
        window = self._window or levels.display_window(*levels.level_span(_deep_levels(frame)))
        if self._all_frames and not self._window:
            if window != levels.FULL_WINDOW:
                lows, highs = zip(*_spans(self._all_frames()), strict=True)
                window = levels.display_window(min(lows), max(highs))
            self._window = window
        if window == levels.FULL_WINDOW and frame.format.components[0].bits <= 16:  # FFmpeg assumes this window.
            return frame
        pixels = levels.to_eight_bits(_deep_levels(frame), window)
        return VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")


def _is_deep(frame: VideoFrame) -> bool:
    """Whether it may hold a sensor's raw levels. Video in 10-bit color is already scaled for a screen."""
    name = frame.format.name
    return name.startswith(("gray1", "grayf", "rgb48", "gbrp16"))


def _deep_levels(frame: VideoFrame) -> np.ndarray:
    if frame.format.name.startswith("grayf"):
        return frame.to_ndarray()
    return frame.to_ndarray(format="rgb48le" if frame.format.is_rgb else "gray16le")


def _spans(frames: Iterable[VideoFrame]) -> Iterator[levels.LevelRange]:
    return (levels.level_span(_deep_levels(frame)) for frame in frames if _is_deep(frame))


def _opaque(frame: VideoFrame) -> VideoFrame:
    if not (frame.format.has_palette or frame.format.name.startswith("ya") or len(frame.format.components) == 4):
        return frame
    rgba = np.asarray(frame.to_ndarray(format="rgba"), np.uint8)
    return frame if rgba[..., 3].min() == 255 else VideoFrame.from_ndarray(levels.without_transparency(rgba), "rgb24")


def _size_in_square_pixels(frame: VideoFrame, pixel_aspect: float) -> tuple[int, int]:
    """One side is stretched, so that the other loses no detail."""
    if abs(pixel_aspect - 1) <= SQUARE_TOLERANCE:
        return frame.width, frame.height
    return round(frame.width * max(pixel_aspect, 1)), round(frame.height / min(pixel_aspect, 1))


def _upright(pixels: ImageArray, frame: VideoFrame) -> ImageArray:
    """Applies the display matrix, which FFmpeg also makes from EXIF. It shows (x, y) at (a x + c y, b x + d y)."""
    # `frame.side_data` would make a reference cycle, which keeps large frames in memory until the next collection.
    matrix = SideDataContainer(frame).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
    if matrix is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
