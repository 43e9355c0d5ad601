"""A frame as the tracker looks at it."""

from functools import cached_property

import cv2
import numpy as np

from kinestream.arrays import BoolArray, ImageArray
from kinestream.vision.arms import skin_in
from kinestream.vision.palettes import Shades, shades_of
from kinestream.vision.resizing import scaled

SIDE = 160  # every length in this package is in pixels of a frame with so long a longer side


class View:
    """What is derived from the picture is worked out when first needed: a still scene needs none of it."""

    def __init__(self, picture: ImageArray) -> None:
        self.picture = scaled(picture, SIDE)
        self.shape = self.picture.shape[:2]

    @cached_property
    def gray(self) -> ImageArray:
        return np.asarray(cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY), np.uint8)

    @cached_property
    def skin(self) -> BoolArray:
        return skin_in(self.picture)

    @cached_property
    def shades(self) -> Shades:
        return shades_of(self.picture)


def change_between(before: ImageArray, after: ImageArray) -> ImageArray:
    """(height, width): the largest difference among a pixel's channels, averaged with its neighbors'."""
    red, green, blue = cv2.split(cv2.absdiff(before, after))
    return np.asarray(cv2.blur(cv2.max(cv2.max(red, green), blue), (3, 3)), np.uint8)
