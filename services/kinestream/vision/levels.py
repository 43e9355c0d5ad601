"""Turns deep and transparent pixels into the opaque 8-bit ones that are analyzed, for live frames and files alike."""

import numpy as np
from numpy.typing import ArrayLike

from kinestream.arrays import ImageArray

SENSOR_BITS = (8, 10, 12, 14, 16)  # Cameras of these depths all save their levels, unscaled, in 16-bit files.
MIN_SHARE_OF_DEPTH = 0.25  # Levels that span less of the sensor's range are stretched, as a thermal camera's must be.
OUTLIER_PERCENT = 0.01  # This share of the pixels at each end may be dead or hot, and does not count toward the span.
NEARLY_WHITE = 215  # A cut-out whose mean level is above this would not show on white.

LevelRange = tuple[float, float]  # The lower and the upper level.
FULL_WINDOW: LevelRange = (0, 2**16)  # The window of a picture that uses all its 16 bits.


def level_span(levels: ArrayLike) -> LevelRange:
    """The darkest and the brightest level of a picture, without its outliers."""
    low, high = np.percentile(np.nan_to_num(levels), (OUTLIER_PERCENT, 100 - OUTLIER_PERCENT))
    return float(low), float(high)


def display_window(low: float, high: float) -> LevelRange:
    """The levels to show as black and as white, for a picture or a recording whose levels have this span.

    >>> display_window(900, 60000), display_window(50, 4000), display_window(7500, 8500)
    ((0, 65536), (0, 4096), (7500, 8500))
    """
    ceiling = next((2**bits for bits in SENSOR_BITS if high < 2**bits), None)
    if ceiling and low >= 0 and (low == high or high - low >= MIN_SHARE_OF_DEPTH * ceiling):
        return 0, ceiling
    return low, high if high > low else low + 1


def to_eight_bits(levels: ArrayLike, window: LevelRange | None = None) -> ImageArray:
    """Maps the window linearly onto 0 to 255. The default is the picture's own `display_window`."""
    black, white = window or display_window(*level_span(levels))
    scaled = (np.nan_to_num(np.asarray(levels, np.float32)) - black) * (256 / (white - black))
    return np.asarray(np.clip(scaled, 0, 255), np.uint8)


def without_transparency(rgba: ImageArray) -> ImageArray:
    """Alpha compositing of (height, width, 4) onto white, or onto black if what is visible is itself nearly white."""
    opacity = rgba[..., 3:].astype(np.float32) / 255
    visible = rgba[..., :3] * opacity
    background = 0 if visible.mean() > NEARLY_WHITE * opacity.mean() else 255
    return np.asarray(np.rint(visible + background * (1 - opacity)), np.uint8)
