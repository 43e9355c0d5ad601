"""Saliency with no model: an object is walled off from the picture's edge, and has other colors than it.

The first is geodesic saliency (Wei, Wen, Zhu and Sun, 2012).
"""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.splitting import about_split
from kinestream.vision.masks import rim
from kinestream.vision.resizing import scaled

SIDE = 48
NEAREST_SHARE = 0.08  # a cell's color is compared with this share of the edge's, the most like it
LEAST_CONTRAST = 6.0  # in Lab
CENTER_SPREAD = 0.6  # of the picture's sides


class Contrast:
    name = "contrast"

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        cells = cv2.cvtColor(scaled(picture, SIDE).astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
        colors, edge = cells.reshape(-1, 3), rim(cells.shape).ravel()
        distances = cdist(colors, colors[edge])
        nearest = max(round(NEAREST_SHARE * edge.sum()), 1)
        foreign = np.partition(distances, nearest - 1, axis=1)[:, :nearest].mean(axis=1)
        walled = _walled_off(np.asarray(cells, np.float32))
        if walled.max() < LEAST_CONTRAST:
            return None
        down, across = (np.exp(-((np.linspace(-0.5, 0.5, n) / CENTER_SPREAD) ** 2)) for n in cells.shape[:2])
        saliency = (np.sqrt(walled / walled.max()) + np.sqrt(foreign / foreign.max())).reshape(cells.shape[:2])
        evidence = about_split(saliency * np.outer(down, across))
        return np.asarray(cv2.GaussianBlur(evidence, (0, 0), 1), np.float32)


def _walled_off(cells: Float32Array) -> Float32Array:
    """(cells,): the least change of color on any way from the edge, not counting steps that texture explains."""
    number = np.arange(cells.shape[0] * cells.shape[1]).reshape(cells.shape[:2])
    starts, ends = np.r_[number[:, :-1].ravel(), number[:-1].ravel()], np.r_[number[:, 1:].ravel(), number[1:].ravel()]
    colors = cells.reshape(-1, 3)
    steps = np.linalg.norm(colors[starts] - colors[ends], axis=1)
    costs = np.maximum(steps - np.median(steps), 1e-6)
    graph = coo_array((costs, (starts, ends)), shape=(number.size,) * 2)
    return np.asarray(dijkstra(graph, directed=False, indices=number[rim(cells.shape)], min_only=True), np.float32)
