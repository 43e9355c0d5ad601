"""Resizes images and maps of any element type with OpenCV."""

from typing import Any, TypeVar, cast

import cv2
from numpy.typing import NDArray

Raster = TypeVar("Raster", bound=NDArray[Any])


def resized(picture: Raster, width: int, height: int) -> Raster:
    """Shrinks by area averaging, which avoids aliasing, and enlarges by bicubic interpolation."""
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = width * height < picture.shape[0] * picture.shape[1]
    return cast(
        Raster, cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    )


def scaled(picture: Raster, side: int) -> Raster:
    """Shrinks or enlarges a picture so that its longer side has `side` pixels, and keeps its aspect ratio."""
    height, width = (max(round(length * side / max(picture.shape[:2])), 1) for length in picture.shape[:2])
    return resized(picture, width, height)
