"""A frame at the tracker's fixed resolution, with the images that are derived from it."""

from functools import cached_property

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream.vision.arm_removal import skin_mask
from kinestream.vision.color_histograms import ColorBins, color_bins
from kinestream.vision.resizing import scaled

WORKING_SIDE = 160  # The number of pixels on the longer side. The tuned lengths, and those in snapshots, depend on it.


class WorkingFrame:
    """The derived images are computed when they are first needed, because a still scene needs none of them."""

    def __init__(self, picture: ImageArray) -> None:
        self.picture = scaled(picture, WORKING_SIDE)
        self.shape = self.picture.shape[:2]

    @cached_property
    def gray(self) -> ImageArray:
        return np.asarray(cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY), np.uint8)

    @cached_property
    def skin(self) -> BoolArray:
        return skin_mask(self.picture)

    @cached_property
    def bins(self) -> ColorBins:
        return color_bins(self.picture)


def color_difference(before: ImageArray, after: ImageArray) -> ImageArray:
    """(height, width): the largest absolute difference among each pixel's channels, averaged over 3 × 3 pixels."""
    red, green, blue = cv2.split(cv2.absdiff(before, after))
    return np.asarray(cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)), np.uint8)
