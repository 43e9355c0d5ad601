"""Regions of a picture, as arrays of flags."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinestream.arrays import BoolArray, Float32Array

Box = tuple[int, int, int, int]  # left, top, width and height


def opened(mask: BoolArray, radius: int) -> BoolArray:
    """Without what is thinner than the disc."""
    return _morphed(mask, cv2.MORPH_OPEN, radius)


def closed(mask: BoolArray, radius: int) -> BoolArray:
    """Without the gaps that are thinner than the disc. It does not grow toward the picture's edge."""
    margin = radius + 1
    padded = np.asarray(cv2.copyMakeBorder(mask.view(np.uint8), margin, margin, margin, margin, cv2.BORDER_REPLICATE))
    return _morphed(padded.view(bool), cv2.MORPH_CLOSE, radius)[margin:-margin, margin:-margin]


def grown(mask: BoolArray, radius: int) -> BoolArray:
    return _morphed(mask, cv2.MORPH_DILATE, radius)


def parts(mask: BoolArray, least_share: float = 0.0, most: int = 8) -> list[BoolArray]:
    """Its connected parts with their holes filled, largest first, down to a share of the largest one's area."""
    ranked = sorted(_outlines(mask), key=cv2.contourArea, reverse=True)[:most]
    kept = [outline for outline in ranked if cv2.contourArea(outline) >= least_share * cv2.contourArea(ranked[0])]
    return [filled(np.asarray(outline, np.float32), mask.shape) for outline in kept]


def solid(mask: BoolArray) -> BoolArray:
    """With its holes filled."""
    whole = np.zeros(mask.shape, np.uint8)
    cv2.drawContours(whole, _outlines(mask), -1, [1], cv2.FILLED)
    return whole.view(bool)


def reached(mask: BoolArray, seeds: BoolArray) -> BoolArray:
    """The connected parts of a mask that hold a seed."""
    count, numbered = cv2.connectedComponents(mask.view(np.uint8))
    labels, seeded = np.asarray(numbered, np.int32), np.zeros(count, bool)
    seeded[labels[seeds & mask]] = True
    return seeded[labels]


def hull_of(mask: BoolArray) -> Float32Array:
    """(corners, 2): x and y around the convex hull of a mask that is not empty."""
    return np.asarray(cv2.convexHull(np.concatenate(_outlines(mask))), np.float32).reshape(-1, 2)


def filled(outline: Float32Array, shape: tuple[int, ...]) -> BoolArray:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.rint(outline).astype(np.int32)], [1])
    return mask.view(bool)


def box_of(mask: BoolArray) -> Box:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return left, top, width, height


def around(box: Box, margin: float) -> tuple[slice, slice]:
    """The rows and columns of a box, and of so many pixels on each side."""
    (left, top, width, height), extra = box, round(margin)
    return np.s_[
        max(top - extra, 0) : max(top + height + extra, 0), max(left - extra, 0) : max(left + width + extra, 0)
    ]


def rim(shape: tuple[int, ...], width: int = 1) -> BoolArray:
    """The edge of a picture."""
    mask = np.ones(shape[:2], bool)
    mask[width:-width, width:-width] = False
    return mask


def thickness(mask: BoolArray) -> float:
    """The radius of the largest disc that fits in it."""
    return float(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3).max())


def _outlines(mask: BoolArray) -> Sequence[cv2.typing.MatLike]:
    return cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _morphed(mask: BoolArray, operation: int, radius: int) -> BoolArray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), operation, disc)).view(bool)
