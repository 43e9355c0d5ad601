"""Which colors a region has."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kinestream.arrays import BoolArray, Float32Array, ImageArray
from kinestream.vision.masks import grown

LIGHT_STEP, CHROMA_STEP = 24, 6  # in OpenCV's 8-bit Lab. Light counts for less, as shade changes it.
SHADES = (256 // LIGHT_STEP + 1, 32, 32)  # the bins of lightness, of green to red, and of blue to yellow

RING = 0.02  # of the picture's longer side

Shades = NDArray[np.int32]  # (height, width): each pixel's bin

_LEVELS = np.arange(256)
_CHROMA_BINS = np.clip((_LEVELS - 128 + CHROMA_STEP // 2) // CHROMA_STEP + SHADES[1] // 2, 0, SHADES[1] - 1)
_BINS = np.dstack([_LEVELS // LIGHT_STEP * SHADES[1] * SHADES[2], _CHROMA_BINS * SHADES[2], _CHROMA_BINS])
_BINS = _BINS.astype(np.int32)
_NEIGHBORS = np.array([0.25, 0.5, 0.25], np.float32)


def shades_of(picture: ImageArray) -> Shades:
    bins = np.asarray(cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2LAB), _BINS), np.int32)
    return bins[..., 0] + bins[..., 1] + bins[..., 2]


def palette(shades: Shades, mask: BoolArray) -> Float32Array:
    """(bins,): the share of a region's pixels in each bin, spread over the bins beside it."""
    chosen = shades[mask]
    counts = np.bincount(chosen, minlength=np.prod(SHADES)).astype(np.float32)
    edge = cv2.BORDER_REFLECT  # which loses nothing
    planes = cv2.sepFilter2D(counts.reshape(-1, SHADES[2]), -1, _NEIGHBORS, _NEIGHBORS, borderType=edge)
    spread = cv2.filter2D(planes.reshape(SHADES[0], -1), -1, _NEIGHBORS[:, None], borderType=edge)
    return np.asarray(spread, np.float32).ravel() / np.float32(max(len(chosen), 1))


def ownership(own: Float32Array, other: Float32Array) -> Float32Array:
    """(bins,): how likely a pixel of each bin is to be of the first palette. 0 if it is in neither."""
    return np.asarray(own / (own + other + np.float32(1e-5)), np.float32)


def difference(first: Float32Array, second: Float32Array) -> float:
    """From 0 for the same palette, to 1 for two with no color in common."""
    return min(float(np.abs(first - second).sum(dtype=np.float64)) / 2, 1.0)


def distinctness(shades: Shades, region: BoolArray) -> float:
    """The difference between a region's colors and those just outside it."""
    outside = grown(region, max(round(RING * max(region.shape)), 1)) & ~region
    return difference(palette(shades, region), palette(shades, outside))
