"""The convex core of a region: a sign without its pole, a box without the wrist behind it."""

import numpy as np

from kinestream.arrays import BoolArray
from kinestream.vision import masks

DIRECTIONS, CUTS, SAMPLES = 72, 6, 2500
LEAST_GAIN = 0.002  # of the hull's area

_TURNS = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_ACROSS, _DOWN = np.cos(_TURNS), np.sin(_TURNS)


def core_of(region: BoolArray) -> BoolArray:
    """Cuts along straight lines, for as long as that rids the hull of more blank than it takes from the region."""
    step = max(round((region.sum() / SAMPLES) ** 0.5), 1)
    rows, columns = np.arange(region.shape[0])[:, None], np.arange(region.shape[1])
    for _ in range(CUTS):
        y, x = np.nonzero(masks.filled(masks.hull_of(region), region.shape)[::step, ::step])
        gains = np.where(region[::step, ::step][y, x], -1, 1)
        if (gains > 0).sum() <= LEAST_GAIN * len(x):
            break
        heights = x[:, None] * _ACROSS + y[:, None] * _DOWN
        tops = heights.max(axis=0)
        depths = (tops - heights).astype(np.int64)
        deepest = int(depths.max()) + 1
        layers = np.bincount((depths + deepest * np.arange(DIRECTIONS)).ravel(), gains.repeat(DIRECTIONS))
        cuts = np.pad(layers, (0, DIRECTIONS * deepest - len(layers))).reshape(DIRECTIONS, deepest).cumsum(axis=1)
        way, depth = np.unravel_index(cuts.argmax(), cuts.shape)
        kept = masks.parts(region & (columns * _ACROSS[way] + rows * _DOWN[way] <= (tops[way] - depth - 1) * step))
        if cuts[way, depth] < LEAST_GAIN * len(x) or not kept:
            break
        region = kept[0]
    return region
