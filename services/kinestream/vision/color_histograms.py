"""Color histograms in the Lab color space, and histogram backprojection.

The detector and the tracker use them to describe a region by its colors, and to find the other pixels that have those
colors. A picture is quantized once, with `color_bins`, and the other functions work on the result.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from kinestream.arrays import BoolArray, Float32Array, ImageArray
from kinestream.vision.masks import dilated

# The tracker's snapshots hold bin indices, so a change to these three constants needs a migration.
LIGHTNESS_STEP = 24  # The width of a bin in OpenCV's 8-bit L. It is wide because shadows change the lightness.
CHROMA_STEP = 6  # The width of a bin in a (green to red) and in b (blue to yellow).
HISTOGRAM_SHAPE = (256 // LIGHTNESS_STEP + 1, 32, 32)  # The number of bins along L, a and b.

SURROUND_WIDTH = 0.02  # The ring with which a region is compared, as a share of the picture's longer side.

ColorBins = NDArray[np.int32]  # (height, width): each pixel's index into a flattened histogram.

_SMOOTHING_KERNEL = np.array([0.25, 0.5, 0.25], np.float32)


def _index_table() -> NDArray[np.int32]:
    """(1, 256, 3): what each level of L, a and b adds to a pixel's index. Gray is in the middle of its bin."""
    levels, (_, a_bins, b_bins) = np.arange(256), HISTOGRAM_SHAPE
    chroma = np.clip((levels - 128 + CHROMA_STEP // 2) // CHROMA_STEP + a_bins // 2, 0, a_bins - 1)
    return np.dstack([levels // LIGHTNESS_STEP * a_bins * b_bins, chroma * b_bins, chroma]).astype(np.int32)


_INDEX_TABLE = _index_table()


def color_bins(picture: ImageArray) -> ColorBins:
    """Quantizes an RGB picture."""
    terms = np.asarray(cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2LAB), _INDEX_TABLE), np.int32)
    return terms[..., 0] + terms[..., 1] + terms[..., 2]


def color_histogram(pixel_bins: ColorBins, region: BoolArray) -> Float32Array:
    """The share of a region's pixels in each bin, smoothed along all three axes."""
    selected = pixel_bins[region]
    counts = np.bincount(selected, minlength=np.prod(HISTOGRAM_SHAPE)).astype(np.float32)
    kernel, reflect = _SMOOTHING_KERNEL, cv2.BORDER_REFLECT  # Reflection keeps the sum of the counts.
    planes = cv2.sepFilter2D(counts.reshape(-1, HISTOGRAM_SHAPE[2]), -1, kernel, kernel, borderType=reflect)
    smoothed = cv2.filter2D(planes.reshape(HISTOGRAM_SHAPE[0], -1), -1, kernel[:, None], borderType=reflect)
    return np.asarray(smoothed, np.float32).ravel() / np.float32(max(len(selected), 1))


def backprojection(bins: ColorBins, foreground: Float32Array, background: Float32Array) -> Float32Array:
    """(height, width): the probability that each pixel's color comes from the first of two histograms.

    That is foreground / (foreground + background), and it is 0 for a color that is in neither.
    """
    return np.asarray(foreground / (foreground + background + np.float32(1e-5)), np.float32)[bins]


def region_backprojection(bins: ColorBins, foreground: BoolArray, background: BoolArray) -> Float32Array:
    """The `backprojection` of the histograms of two regions of the same picture."""
    return backprojection(bins, color_histogram(bins, foreground), color_histogram(bins, background))


def histogram_distance(first: Float32Array, second: Float32Array) -> float:
    """The total variation distance, which is 0 for equal histograms and 1 for two with no color in common."""
    return min(float(np.abs(first - second).sum(dtype=np.float64)) / 2, 1.0)


def surround_contrast(bins: ColorBins, region: BoolArray) -> float:
    """Center-surround contrast: the `histogram_distance` between a region and a thin ring just outside it."""
    ring = dilated(region, max(round(SURROUND_WIDTH * max(region.shape)), 1)) & ~region
    return histogram_distance(color_histogram(bins, region), color_histogram(bins, ring))
