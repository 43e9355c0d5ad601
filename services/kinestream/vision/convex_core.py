"""Trims a region to its nearly convex core, such as a sign without its pole, or a box without the wrist behind it.

A thin protrusion adds few pixels to a region, but much empty space to its convex hull, which then has the wrong shape
and the wrong center. The search is greedy. It tries straight cuts in many directions and at every depth. A cut's gain
is the number of empty pixels that it removes from the hull, less the number of the region's own pixels that it
removes. The best cut is made, and the search repeats.
"""

from dataclasses import dataclass

import numpy as np

from kinestream.arrays import BoolArray
from kinestream.vision import masks


@dataclass(frozen=True)
class ConvexCoreTuning:
    directions: int = 72  # Cuts are tried in this many directions, evenly spaced around the circle.
    max_cuts: int = 6  # The search stops after this many cuts.
    sampled_pixels: int = 2500  # A larger region is subsampled to about this many pixels, which bounds the time.
    min_gain: float = 0.002  # A cut must gain at least this share of the hull's area.


TUNING = ConvexCoreTuning()

_ANGLES = np.arange(TUNING.directions) * 2 * np.pi / TUNING.directions
_NORMAL_X = np.cos(_ANGLES)
_NORMAL_Y = np.sin(_ANGLES)


def convex_core(region: BoolArray) -> BoolArray:
    """What is left of a region, which must not be empty, when no cut gains enough."""
    directions = TUNING.directions
    step = max(round((region.sum() / TUNING.sampled_pixels) ** 0.5), 1)
    rows, columns = np.arange(region.shape[0])[:, None], np.arange(region.shape[1])
    for _ in range(TUNING.max_cuts):
        y, x = np.nonzero(masks.hull_filled(region)[::step, ::step])
        pixel_gains, min_gain = np.where(region[::step, ::step][y, x], -1, 1), TUNING.min_gain * len(x)
        if (pixel_gains > 0).sum() <= min_gain:
            break

        # A pixel's depth in a direction is its distance from the hull's farthest point in that direction. One
        # histogram of the gains by direction and depth, summed along the depth, gives the gain of every cut at once.
        projections = x[:, None] * _NORMAL_X + y[:, None] * _NORMAL_Y
        farthest = projections.max(axis=0)
        depths = (farthest - projections).astype(np.int64)
        depth_count = int(depths.max()) + 1
        strips = np.bincount((depths + depth_count * np.arange(directions)).ravel(), pixel_gains.repeat(directions))
        strips = np.pad(strips, (0, directions * depth_count - len(strips)))
        cut_gains = strips.reshape(directions, depth_count).cumsum(axis=1)

        direction, depth = np.unravel_index(cut_gains.argmax(), cut_gains.shape)
        cut_at = (farthest[direction] - depth - 1) * step
        kept = masks.components(region & (columns * _NORMAL_X[direction] + rows * _NORMAL_Y[direction] <= cut_at))
        if cut_gains[direction, depth] < min_gain or not kept:
            break
        region = kept[0]
    return region
