"""From a coarse saliency map to a mask that follows the picture's own edges."""

import cv2
import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import expit

from kinestream.arrays import BoolArray, Float32Array, Floats, ImageArray
from kinestream.vision import masks
from kinestream.vision.palettes import SHADES, shades_of
from kinestream.vision.resizing import resized, scaled

SIDE, CELL = 160, 32  # the picture's size for this work, and how far a color's vote carries
ROUNDS = 4
SALIENCY_WEIGHT, COLOR_WEIGHT, NEIGHBOR_WEIGHT = 2.0, 1.8, 1.5
NEIGHBORHOOD, DOUBT = 1.5, 0.03
SPECK = 2  # the radius of what morphology removes and fills
LEAST_PART = 0.3  # of the largest part's area


def outlined(picture: ImageArray, saliency: Float32Array) -> list[BoolArray]:
    """The salient regions, largest first, at the picture's size.

    This is mean-field inference in a dense random field (Krähenbühl and Koltun, 2011): a pixel sides with its
    saliency, with the pixels of its color nearby, and with its neighbors.
    """
    small = scaled(picture, SIDE)
    prior = SALIENCY_WEIGHT * resized(saliency, small.shape[1], small.shape[0])
    votes = _Votes(small)
    belief = expit(2 * prior)
    for _ in range(ROUNDS):
        alike = votes.mean_of(belief)
        neighbors = 2 * cv2.GaussianBlur(belief, (0, 0), NEIGHBORHOOD) - 1
        belief = expit(
            prior + COLOR_WEIGHT * np.log((alike + DOUBT) / (1 - alike + DOUBT)) + NEIGHBOR_WEIGHT * neighbors
        )
    mask = resized(belief, picture.shape[1], picture.shape[0]) > 0.5
    return masks.parts(masks.closed(masks.opened(mask, SPECK), SPECK), LEAST_PART)


class _Votes:
    """Averages over the pixels that are near in place and in color, on a bilateral grid."""

    def __init__(self, picture: ImageArray) -> None:
        rows, columns = np.indices(picture.shape[:2]) // CELL
        axes = [rows, columns, *(bins - bins.min() for bins in np.unravel_index(shades_of(picture), SHADES))]
        self._shape = tuple(int(axis.max()) + 1 for axis in axes)
        self._cells = np.ravel_multi_index(axes, self._shape)
        self._counts = self._sums(np.ones(picture.shape[:2]))

    def mean_of(self, values: Float32Array) -> Float32Array:
        return self._sums(values) / self._counts

    def _sums(self, values: Float32Array | Floats) -> Float32Array:
        grid = np.bincount(self._cells.ravel(), values.ravel(), int(np.prod(self._shape))).astype(np.float32)
        grid = grid.reshape(self._shape)
        for axis in range(grid.ndim):
            grid = correlate1d(grid, [0.5, 1, 0.5], axis, mode="constant")
        return np.asarray(grid.ravel()[self._cells])
