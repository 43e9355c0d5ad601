"""Binary masks: morphology, connected components and convex hulls, as thin wrappers around OpenCV.

A mask is a (height, width) array of booleans. The structuring element is always a disc, given by its radius in pixels.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Float32Array

PixelRect = tuple[int, int, int, int]  # Left, top, width and height.
Window = tuple[slice, slice]  # Rows and columns, with which to index an image.


def opened(mask: BoolArray, radius: int) -> BoolArray:
    """Morphological opening, which removes whatever is thinner than the disc."""
    return _morphed(mask, cv2.MORPH_OPEN, radius)


def closed(mask: BoolArray, radius: int) -> BoolArray:
    """Morphological closing, which fills the gaps that are thinner than the disc."""
    # Without padding, OpenCV would also fill the gap between a region and the border of the image.
    margin = radius + 1
    padded = np.asarray(cv2.copyMakeBorder(mask.view(np.uint8), margin, margin, margin, margin, cv2.BORDER_REPLICATE))
    return _morphed(padded.view(bool), cv2.MORPH_CLOSE, radius)[margin:-margin, margin:-margin]


def dilated(mask: BoolArray, radius: int) -> BoolArray:
    return _morphed(mask, cv2.MORPH_DILATE, radius)


def components(mask: BoolArray, min_share: float = 0.0, max_count: int = 8) -> list[BoolArray]:
    """The connected components, largest first, each with its holes filled.

    A component is left out if its area is less than `min_share` of the largest one's.
    """
    ranked = sorted(_contours(mask), key=cv2.contourArea, reverse=True)[:max_count]
    kept = [contour for contour in ranked if cv2.contourArea(contour) >= min_share * cv2.contourArea(ranked[0])]
    return [from_polygon(np.asarray(contour, np.float32), mask.shape) for contour in kept]


def holes_filled(mask: BoolArray) -> BoolArray:
    filled = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(filled, _contours(mask), -1, [1], cv2.FILLED)
    return filled.view(bool)


def connected_to(mask: BoolArray, seeds: BoolArray) -> BoolArray:
    """Morphological reconstruction: the connected components of `mask` that contain a pixel of `seeds`."""
    count, numbered = cv2.connectedComponents(mask.view(np.uint8))
    labels, seeded = np.asarray(numbered, np.int32), np.zeros(count, bool)
    seeded[labels[seeds & mask]] = True
    return seeded[labels]


def convex_hull(mask: BoolArray) -> Float32Array:
    """(vertices, 2): the x and y of each vertex of the convex hull. The mask must not be empty."""
    return np.asarray(cv2.convexHull(np.concatenate(_contours(mask))), np.float32).reshape(-1, 2)


def hull_filled(mask: BoolArray) -> BoolArray:
    """The convex hull as a mask. The given mask must not be empty."""
    return from_polygon(convex_hull(mask), mask.shape)


def from_polygon(vertices: Float32Array, shape: tuple[int, ...]) -> BoolArray:
    """The inside of a polygon, in an image of the given shape."""
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.rint(vertices).astype(np.int32)], [1])
    return mask.view(bool)


def bounding_rect(mask: BoolArray) -> PixelRect:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return left, top, width, height


def window_around(rect: PixelRect, margin: float) -> Window:
    """The window that covers a rectangle and `margin` more pixels on each side, as far as the image reaches."""
    (left, top, width, height), extra = rect, round(margin)
    return np.s_[
        max(top - extra, 0) : max(top + height + extra, 0), max(left - extra, 0) : max(left + width + extra, 0)
    ]


def border(shape: tuple[int, ...], width: int = 1) -> BoolArray:
    """The outermost `width` pixels on all four sides of an image of the given shape."""
    mask = np.ones(shape[:2], bool)
    mask[width:-width, width:-width] = False
    return mask


def inradius(mask: BoolArray) -> float:
    """The radius of the largest disc that fits in the mask, which measures how thick it is."""
    return float(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).max())


def _contours(mask: BoolArray) -> Sequence[cv2.typing.MatLike]:
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _morphed(mask: BoolArray, operation: int, radius: int) -> BoolArray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), operation, disc)).view(bool)
