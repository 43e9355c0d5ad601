"""Local motion descriptors of cuboids: small volumes of space and time, placed where the actor moves most.

A block is the mean of 2×2 neighboring cells of `flow_histograms`. A cuboid is 2×2 blocks at each of three times, and
its descriptors are their HOG, HOF and MBH channels. Each frame stores its blocks once, and cuboids are gathered from
several frames when they are needed. Training can thus flip or reverse a clip without computing its flow again.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from kinestream.arrays import Float32Array, Floats, Packed
from kinestream.kernel import kernel
from kinestream.stages.matcher.flow_histograms import GRID_SIDE, HOF, HOG, MBH


@dataclass(frozen=True)
class CuboidTuning:
    max_per_frame: int = 32  # Only this many of a frame's most active positions get a cuboid.
    lags_s: tuple[float, float, float] = (0.32, 0.16, 0.0)  # How long before its frame a cuboid takes its blocks.
    max_lag_frames: int = 6  # Thinned frames are far enough apart that the longest lag is within this many.
    activity_blur: float = 0.7  # Activity is the square root of the speed, smoothed with this sigma in cells.
    min_activity: float = 0.15  # A position with less activity gets no cuboid.
    min_activity_share: float = 0.3  # Nor does one with less than this share of the frame's highest activity.
    strength_weight: float = 0.1  # How much a descriptor's length before normalization counts, as a logarithm.
    position_weight: float = 0.06  # How much a cuboid's position counts, for each cell from the crop's center.
    harmonics: int = 3  # The roll-invariant descriptor keeps this many Fourier coefficients of each histogram.
    byte_gains: tuple[int, ...] = (400, 80, 120, 120)  # These scale the roots of HOG, HOF and both MBH to bytes.


TUNING = CuboidTuning()

# numba compiles a global number into a kernel, but cannot read a dataclass.
_STRENGTH_WEIGHT = TUNING.strength_weight
_POSITION_WEIGHT = TUNING.position_weight
_BYTE_GAINS = np.repeat(np.array(TUNING.byte_gains, np.float32), 8)

EXTRAS = 3  # A descriptor is a unit vector followed by three numbers: its strength, its row and its column.

# Each kind of descriptor is made from these channels, at these of the three lags.
_UPRIGHT_KINDS = ((HOG, slice(1, 2)), (HOF, slice(0, 3)), (MBH, slice(0, 3)))
_ANY_ROLL_KINDS = ((HOG, slice(0, 3)), (HOF, slice(0, 3)))

# The axes along which a frame can be flipped.
UPSIDE_DOWN = 0
MIRRORED = 1

# These permute a histogram's directions. In MBH a flip also negates the flow's component along the flipped axis.
_NEGATE_Y = (8 - np.arange(8)) % 8
_NEGATE_X = (4 - np.arange(8)) % 8
_FLIPPED_CHANNELS = [
    np.concatenate([flip, 8 + flip, 16 + _NEGATE_Y, 24 + _NEGATE_X]) for flip in (_NEGATE_Y, _NEGATE_X)
]
_REVERSED_CHANNELS = np.concatenate([np.arange(8), *(first + (np.arange(8) + 4) % 8 for first in (8, 16, 24))])


class BlockGrid(NamedTuple):
    """What one frame contributes to cuboids."""

    blocks: Packed  # (17, 17, 32): the square roots of every block's histograms, within a border of zeros.
    positions: Packed  # (max_per_frame, 2): the rows and columns of the most active blocks, not counting the border.
    weights: Float32Array  # (max_per_frame,): each position's weight, which is 0 if it is not active enough.

    @classmethod
    def from_cells(cls, cells: Float32Array) -> "BlockGrid":
        rows = cells[1:, :, : MBH.stop] + cells[:-1, :, : MBH.stop]
        means = (rows[:, 1:] + rows[:, :-1]) / 4
        blocks = np.zeros((len(means) + 2, len(means) + 2, MBH.stop), np.uint8)
        blocks[1:-1, 1:-1] = np.minimum(np.sqrt(means) * _BYTE_GAINS + 0.5, 255)

        smoothed = cv2.GaussianBlur(np.sqrt(means[:, :, HOF].sum(axis=2)), (5, 5), TUNING.activity_blur)
        activity = np.asarray(smoothed, np.float32).ravel()
        activity[activity < max(TUNING.min_activity, TUNING.min_activity_share * activity.max())] = 0
        activity[1::2] = 0  # This leaves a checkerboard, because neighboring cuboids would mostly overlap.
        chosen = np.argsort(-activity, kind="stable")[: TUNING.max_per_frame]
        weights = activity[chosen] / np.sqrt(max(activity[chosen].sum(), 1e-6))
        return cls(blocks, np.column_stack(np.divmod(chosen, len(means))).astype(np.uint8), weights)

    def flipped(self, axis: int) -> "BlockGrid":
        """The grid that the frame would have if it were MIRRORED or UPSIDE_DOWN."""
        positions = self.positions.copy()
        positions[:, axis] = len(self.blocks) - 3 - positions[:, axis]
        return BlockGrid(np.flip(self.blocks, axis).take(_FLIPPED_CHANNELS[axis], axis=2), positions, self.weights)

    def time_reversed(self) -> "BlockGrid":
        """The grid that the frame would have if the clip ran backward, which negates all flow."""
        return self._replace(blocks=self.blocks.take(_REVERSED_CHANNELS, axis=2))


EMPTY_GRID = BlockGrid.from_cells(np.zeros((GRID_SIDE, GRID_SIDE, MBH.stop), np.float32))


@kernel("f4[:, ::1](u1[:, :, :, ::1], u1[:, ::1], i8, i8)")
def _gather(blocks: Packed, positions: Packed, first: int, stop: int) -> Float32Array:
    """A descriptor for each position: channels first..stop of the four blocks around it at each lag, and the EXTRAS."""
    size = len(blocks) * 4 * (stop - first)
    descriptors = np.zeros((len(positions), size + EXTRAS), np.float32)
    middle = (blocks.shape[1] - 3) / 2
    for cuboid in range(len(positions)):
        row, column = positions[cuboid, 0], positions[cuboid, 1]
        at, squares = 0, 1.0
        for lag in range(len(blocks)):
            for corner in range(4):
                for channel in range(first, stop):
                    level = np.float64(blocks[lag, row + 2 * (corner // 2), column + 2 * (corner % 2), channel])
                    descriptors[cuboid, at] = level
                    at, squares = at + 1, squares + level * level
        descriptors[cuboid, :size] *= np.float32(squares**-0.5)
        descriptors[cuboid, size] = _STRENGTH_WEIGHT * np.log(squares)
        descriptors[cuboid, size + 1] = _POSITION_WEIGHT * (row - middle)
        descriptors[cuboid, size + 2] = _POSITION_WEIGHT * (column - middle)
    return descriptors


def describe_cuboids(
    t: Floats, grids: Sequence[BlockGrid], i: int, any_roll: bool
) -> tuple[list[Float32Array], Float32Array]:
    """The cuboids that end at frame `i`: a (cuboids, size) array for each kind of descriptor, and their weights.

    With `any_roll` there is one kind, which does not change when the camera is turned about its axis.
    """
    earliest = max(i - TUNING.max_lag_frames, 0)
    lagged = [grids[earliest + int(np.abs(t[earliest : i + 1] - (t[i] - lag_s)).argmin())] for lag_s in TUNING.lags_s]
    _, positions, weights = lagged[1]  # The middle one of the three frames places the cuboids.
    count = np.count_nonzero(weights)
    blocks = np.stack([grid.blocks for grid in lagged])
    kinds = _ANY_ROLL_KINDS if any_roll else _UPRIGHT_KINDS
    descriptors = [_gather(blocks[lags], positions[:count], channels.start, channels.stop) for channels, lags in kinds]
    return [_roll_invariant(*descriptors)] if any_roll else descriptors, weights[:count]


def _roll_invariant(hog: Float32Array, hof: Float32Array) -> Float32Array:
    """Describes how each cuboid's six histograms, HOG and HOF at three lags, are oriented relative to each other.

    Turning the picture by φ multiplies the kth Fourier coefficient z of every histogram by exp(ikφ). That factor
    cancels in z · conj(z′). Of the cuboid's position, only the distance from the center is kept.
    """
    count = len(hof)
    histograms = np.hstack([hog[:, :-EXTRAS], hof[:, :-EXTRAS]]).reshape(count, 6, 4, 8).sum(axis=2)
    harmonics = np.fft.rfft(histograms)[:, :, : TUNING.harmonics]
    one, other = np.triu_indices(6)
    products = (harmonics[:, one] * harmonics[:, other].conj()).real.reshape(count, len(one) * TUNING.harmonics)
    roots = np.copysign(np.sqrt(np.abs(products)), products) / 8
    strength, row, column = hof[:, -EXTRAS:].T
    return np.column_stack([roots, np.hypot(column, row), strength]).astype(np.float32)
