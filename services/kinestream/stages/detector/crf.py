"""Refines a coarse saliency map to a mask that follows the edges in the picture, with a dense CRF.

This is mean-field inference in a fully connected conditional random field (Krähenbühl and Koltun, 2011). Each pixel
has a probability of being foreground. It is updated from three terms: the pixel's own saliency, the probabilities of
the nearby pixels that have a similar color, and the probabilities of its direct neighbors.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import expit

from kinestream.arrays import BoolArray, Float32Array, Floats, ImageArray
from kinestream.vision import masks
from kinestream.vision.color_histograms import HISTOGRAM_SHAPE, color_bins
from kinestream.vision.resizing import resized, scaled


@dataclass(frozen=True)
class CrfTuning:
    side: int = 160  # Inference runs on the picture scaled to this many pixels on its longer side.
    iterations: int = 4  # The number of mean-field updates.
    unary_weight: float = 2.0  # The weight of a pixel's own saliency.
    appearance_weight: float = 1.8  # The weight of the nearby pixels that have a similar color.
    appearance_cell_px: int = 32  # The side of a cell of the bilateral grid, which sets how near those pixels are.
    appearance_epsilon: float = 0.03  # This is added to both sides of their odds, so that the log-odds are bounded.
    smoothness_weight: float = 1.5  # The weight of a pixel's direct neighbors, whatever their color.
    smoothness_sigma_px: float = 1.5  # The standard deviation of the Gaussian that averages those neighbors.
    speck_radius_px: int = 2  # Specks and gaps up to this radius are removed from the full-size mask.
    min_region_share: float = 0.3  # A region is kept if it has at least this share of the largest one's area.


TUNING = CrfTuning()


def segment(picture: ImageArray, saliency: Float32Array) -> list[BoolArray]:
    """The salient regions, largest first, as masks of the picture's size. The saliency map may have any size."""
    small = scaled(picture, TUNING.side)
    unary = TUNING.unary_weight * resized(saliency, small.shape[1], small.shape[0])
    grid, epsilon = _BilateralGrid(small), TUNING.appearance_epsilon
    foreground = expit(2 * unary)
    for _ in range(TUNING.iterations):
        similar = grid.mean_of(foreground)
        appearance = np.log((similar + epsilon) / (1 - similar + epsilon))
        smoothness = 2 * cv2.GaussianBlur(foreground, (0, 0), TUNING.smoothness_sigma_px) - 1
        foreground = expit(unary + TUNING.appearance_weight * appearance + TUNING.smoothness_weight * smoothness)
    mask = resized(foreground, picture.shape[1], picture.shape[0]) > 0.5
    cleaned = masks.closed(masks.opened(mask, TUNING.speck_radius_px), TUNING.speck_radius_px)
    return masks.components(cleaned, TUNING.min_region_share)


class _BilateralGrid:
    """A fast bilateral filter: values are summed on a coarse grid over y, x, L, a and b, blurred, and read back."""

    def __init__(self, picture: ImageArray) -> None:
        rows, columns = np.indices(picture.shape[:2]) // TUNING.appearance_cell_px
        axes = [rows, columns, *(bins - bins.min() for bins in np.unravel_index(color_bins(picture), HISTOGRAM_SHAPE))]
        self._shape = tuple(int(axis.max()) + 1 for axis in axes)
        self._cells = np.ravel_multi_index(axes, self._shape)
        self._counts = self._sums(np.ones(picture.shape[:2]))

    def mean_of(self, values: Float32Array) -> Float32Array:
        """For each pixel, the weighted mean of the values of the pixels that are near it in position and in color."""
        return self._sums(values) / self._counts

    def _sums(self, values: Float32Array | Floats) -> Float32Array:
        grid = np.bincount(self._cells.ravel(), values.ravel(), int(np.prod(self._shape))).astype(np.float32)
        grid = grid.reshape(self._shape)
        for axis in range(grid.ndim):
            grid = correlate1d(grid, [0.5, 1, 0.5], axis, mode="constant")
        return np.asarray(grid.ravel()[self._cells])
