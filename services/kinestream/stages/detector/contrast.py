"""Saliency from color contrast alone, which needs no model. It assumes that the picture's border is background.

Two cues are added, and weighted toward the center of the picture:

- Geodesic saliency (Wei, Wen, Zhu and Sun, 2012): every path from the border to an object crosses a change of color.
- Border contrast: an object's colors are far from the colors on the border.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.isodata import isodata_normalized
from kinestream.vision import masks
from kinestream.vision.resizing import scaled


@dataclass(frozen=True)
class ContrastTuning:
    side: int = 48  # The picture is scaled to this many pixels on its longer side.
    nearest_share: float = 0.08  # A pixel is compared with this share of the border's pixels, those most like it.
    min_geodesic_distance: float = 6.0  # If no pixel is this far from the border, in Lab units, the scene is empty.
    center_prior_width: float = 0.6  # The weight falls to 1/e at this share of the picture's side from its center.


TUNING = ContrastTuning()


class ContrastSaliency:
    name = "contrast"

    def __call__(self, picture: ImageArray) -> Float32Array | None:
        lab = cv2.cvtColor(scaled(picture, TUNING.side).astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
        shape, colors, border = lab.shape[:2], lab.reshape(-1, 3), masks.border(lab.shape).ravel()
        distances = cdist(colors, colors[border])
        nearest = max(round(TUNING.nearest_share * border.sum()), 1)
        contrast = np.partition(distances, nearest - 1, axis=1)[:, :nearest].mean(axis=1)
        geodesic = _geodesic_distances(np.asarray(lab, np.float32))
        if geodesic.max() < TUNING.min_geodesic_distance:
            return None
        prior_y, prior_x = (np.exp(-((np.linspace(-0.5, 0.5, n) / TUNING.center_prior_width) ** 2)) for n in shape)
        cues = (np.sqrt(geodesic / geodesic.max()) + np.sqrt(contrast / contrast.max())).reshape(shape)
        saliency = isodata_normalized(cues * np.outer(prior_y, prior_x))
        return np.asarray(cv2.GaussianBlur(saliency, (0, 0), 1), np.float32)


def _geodesic_distances(lab: Float32Array) -> Float32Array:
    """(pixels,): the smallest total change of color along any path from the border to each pixel.

    The median step is subtracted from every step, so that the small steps of a texture do not add up.
    """
    index = np.arange(lab.shape[0] * lab.shape[1]).reshape(lab.shape[:2])
    starts, ends = np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    colors = lab.reshape(-1, 3)
    steps = np.linalg.norm(colors[starts] - colors[ends], axis=1)
    costs = np.maximum(steps - np.median(steps), 1e-6)
    graph = coo_array((costs, (starts, ends)), shape=(index.size,) * 2)
    sources = index[masks.border(lab.shape)]
    return np.asarray(dijkstra(graph, directed=False, indices=sources, min_only=True), np.float32)
