"""Descriptors of the busiest small pieces of space and time around the actor."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array, Floats, Packed
from kinestream.kernel import kernel
from kinestream.stages.matcher.motion import HOF, HOG, MBH

COUNT = 32  # in a frame, at most
LAGS_S = (0.32, 0.16, 0.0)  # a cuboid has 2×2 blocks at each of these times before its frame
LEAST_ACTIVITY, LEAST_SHARE = 0.15, 0.3  # the root of the speed at its place: at all, and of the frame's most
REACH = 6  # frames back to the longest lag, at most
# A descriptor has length 1, and then three extras: the log of the length that it had, and its place.
EXTRAS, STRENGTH_WEIGHT, PLACE_WEIGHT = 3, 0.1, 0.06
HARMONICS = 3
# Blocks are kept as bytes: the root of each histogram, times these.
GAINS = np.repeat(np.array([400, 80, 120, 120], np.float32), 8)

# Each kind of descriptor: its channels, and the first and last of the lags that it covers.
KINDS = ((HOG, 1, 1), (HOF, 0, 2), (MBH, 0, 2))

UPSIDE_DOWN, MIRRORED = 0, 1  # the axes of a flip
# Where each direction goes when y or x changes sign. In MBH the flow along that axis changes its sign too.
_NO_Y, _NO_X = (8 - np.arange(8)) % 8, (4 - np.arange(8)) % 8
_FLIPPED = [np.concatenate([same, 8 + same, 16 + _NO_Y, 24 + _NO_X]) for same in (_NO_Y, _NO_X)]
_REWOUND = np.concatenate([np.arange(8), *(first + (np.arange(8) + 4) % 8 for first in (8, 16, 24))])


class Patches(NamedTuple):
    """One frame's part of the cuboids."""

    blocks: Packed  # (17, 17, 32): means of 2×2 cells, at every cell, with an empty border
    places: Packed  # (COUNT, 2): the rows and columns, without the border, of the busiest
    weights: Float32Array  # (COUNT,): 0 where there were too few

    def flipped(self, axis: int) -> "Patches":
        """As if the frame had been mirrored, or turned upside down."""
        places = self.places.copy()
        places[:, axis] = len(self.blocks) - 3 - places[:, axis]
        return Patches(np.flip(self.blocks, axis).take(_FLIPPED[axis], axis=2), places, self.weights)

    def rewound(self) -> "Patches":
        """As if the film had run backward: every flow is turned about."""
        return self._replace(blocks=self.blocks.take(_REWOUND, axis=2))


def patches_of(cells: Float32Array) -> Patches:
    rows = cells[1:, :, : MBH.stop] + cells[:-1, :, : MBH.stop]
    means = (rows[:, 1:] + rows[:, :-1]) / 4
    blocks = np.zeros((len(means) + 2, len(means) + 2, MBH.stop), np.uint8)
    blocks[1:-1, 1:-1] = np.minimum(np.sqrt(means) * GAINS + 0.5, 255)

    activity = np.asarray(cv2.GaussianBlur(np.sqrt(means[:, :, HOF].sum(axis=2)), (5, 5), 0.7), np.float32).ravel()
    activity[activity < max(LEAST_ACTIVITY, LEAST_SHARE * activity.max())] = 0
    activity[1::2] = 0  # a checkerboard, since neighbors mostly overlap
    busiest = np.argsort(-activity, kind="stable")[:COUNT]
    weights = activity[busiest] / np.sqrt(max(activity[busiest].sum(), 1e-6))
    return Patches(blocks, np.column_stack(np.divmod(busiest, len(means))).astype(np.uint8), weights)


NO_PATCHES = patches_of(np.zeros((16, 16, MBH.stop), np.float32))


@kernel("f4[:, ::1](u1[:, :, :, ::1], u1[:, ::1], i8, i8)")
def _gather(blocks: Packed, places: Packed, first: int, stop: int) -> Float32Array:
    """For each place, channels first..stop of the four blocks around it at each time, and the extras."""
    size = len(blocks) * 4 * (stop - first)
    descriptors = np.zeros((len(places), size + EXTRAS), np.float32)
    middle = (blocks.shape[1] - 3) / 2
    for cuboid in range(len(places)):
        row, column = places[cuboid, 0], places[cuboid, 1]
        at, squares = 0, 1.0
        for lag in range(len(blocks)):
            for corner in range(4):
                for channel in range(first, stop):
                    level = np.float64(blocks[lag, row + 2 * (corner // 2), column + 2 * (corner % 2), channel])
                    descriptors[cuboid, at] = level
                    at, squares = at + 1, squares + level * level
        descriptors[cuboid, :size] *= np.float32(squares**-0.5)
        descriptors[cuboid, size] = STRENGTH_WEIGHT * np.log(squares)
        descriptors[cuboid, size + 1] = PLACE_WEIGHT * (row - middle)
        descriptors[cuboid, size + 2] = PLACE_WEIGHT * (column - middle)
    return descriptors


def cuboids(t: Floats, patches: Sequence[Patches], i: int, any_roll: bool) -> tuple[list[Float32Array], Float32Array]:
    """The descriptors that end at frame i, as a (count, size) array for each kind, and their weights."""
    earliest = max(i - REACH, 0)
    lagged = [patches[earliest + int(np.abs(t[earliest : i + 1] - (t[i] - lag_s)).argmin())] for lag_s in LAGS_S]
    _, places, weights = lagged[1]
    count = np.count_nonzero(weights)
    blocks = np.stack([frame.blocks for frame in lagged])
    kinds = ((HOG, 0, 2), (HOF, 0, 2)) if any_roll else KINDS
    found = [_gather(blocks[first : last + 1], places[:count], part.start, part.stop) for part, first, last in kinds]
    return [_without_roll(*found)] if any_roll else found, weights[:count]


def _without_roll(gradients: Float32Array, flows: Float32Array) -> Float32Array:
    """How a cuboid's six histograms lie to one another, which turning the picture does not change.

    A turn by φ multiplies each histogram's kth harmonic by exp(ikφ), and that cancels in z · conj(z′).
    """
    count = len(flows)
    histograms = np.hstack([gradients[:, :-EXTRAS], flows[:, :-EXTRAS]]).reshape(count, 6, 4, 8).sum(axis=2)
    harmonics = np.fft.rfft(histograms)[:, :, :HARMONICS]
    one, other = np.triu_indices(6)
    products = (harmonics[:, one] * harmonics[:, other].conj()).real.reshape(count, len(one) * HARMONICS)
    roots = np.copysign(np.sqrt(np.abs(products)), products) / 8
    return np.column_stack([roots, np.hypot(flows[:, -1], flows[:, -2]), flows[:, -3]]).astype(np.float32)
