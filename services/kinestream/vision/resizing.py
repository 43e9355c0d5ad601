"""Arrays of pixels at other sizes."""

from typing import Any, TypeVar, cast

import cv2
from numpy.typing import NDArray

Plane = TypeVar("Plane", bound=NDArray[Any])


def resized(picture: Plane, width: int, height: int) -> Plane:
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = width * height < picture.shape[0] * picture.shape[1]
    return cast(
        Plane, cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    )


def scaled(picture: Plane, side: int) -> Plane:
    """With that many pixels on its longer side."""
    height, width = (max(round(length * side / max(picture.shape[:2])), 1) for length in picture.shape[:2])
    return resized(picture, width, height)
