"""Dense optical flow on the actor's crop, and orientation histograms in a grid of cells.

The histograms are of image gradients (HOG), of the flow (HOF) and of the flow's own gradients (motion boundary
histograms, MBH), after Dalal, Triggs and Schmid. A motion mask limits them to where the picture changed, so that a
still background adds nothing.
"""

from dataclasses import dataclass
from math import sqrt

import cv2
import numpy as np

from kinestream.arrays import Float32Array
from kinestream.kernel import kernel
from kinestream.stages.matcher.motion_roi import CROP_SIDE
from kinestream.vision.frame_difference import Compensation, as_bytes

CELL_SIDE = 4  # In pixels of the crop.
GRID_SIDE = CROP_SIDE // CELL_SIDE  # In cells.

# The channels of a cell. Each histogram has 8 directions, which turn from +x toward +y.
HOG = slice(0, 8)
HOF = slice(8, 16)
MBH = slice(16, 32)  # One histogram for the flow's x component, and one for its y component.
UNMASKED_HOG = slice(32, 40)  # The gradients of the whole crop, whether they moved or not.
MEAN_FLOW = slice(40, 42)
CHANNELS = MEAN_FLOW.stop


@dataclass(frozen=True)
class FlowTuning:
    unit_s: float = 0.08  # Flow is scaled to the pixels moved in this time, so that the frame rate does not matter.
    descent_iterations: int = 8  # The gradient descent steps that DIS optical flow takes for each patch.
    mask_blur_px: float = 1.5  # The sigma of the Gaussian that smooths the frame difference for the motion mask.
    mask_noise_margin: float = 3.0  # This multiple of the frame's noise is subtracted from that difference.
    mask_low: float = 0.004  # Where less of the difference remains, the mask is 0.
    mask_high: float = 0.02  # Where more of the difference remains, the mask is 1.


TUNING = FlowTuning()


@kernel()
def _vote(bins: Float32Array, first: int, x: float, y: float) -> None:
    """Adds a vector to the histogram that starts at `first`, split between the axis and the diagonal beside it."""
    across, down = abs(x), abs(y)
    axis = (0 if x > 0 else 4) if across > down else (2 if y > 0 else 6)
    diagonal = (1 if x > 0 else 3) if y > 0 else (7 if x > 0 else 5)
    bins[first + axis] += abs(across - down)
    bins[first + diagonal] += sqrt(2.0) * min(across, down)


@kernel("f4[:, :, ::1](f4[:, ::1], f4[:, ::1], f4[:, :, ::1])")
def histograms(image: Float32Array, mask: Float32Array, flow: Float32Array) -> Float32Array:
    """(cells, cells, CHANNELS): the means over each cell's pixels. `flow` is already multiplied by `mask`."""
    side = len(image)
    cells = np.zeros((side // CELL_SIDE, side // CELL_SIDE, CHANNELS), np.float32)
    for y in range(side):
        up, down = max(y - 1, 0), min(y + 1, side - 1)
        for x in range(side):
            left, right = max(x - 1, 0), min(x + 1, side - 1)
            bins = cells[y // CELL_SIDE, x // CELL_SIDE]
            dx, dy = image[y, right] - image[y, left], image[down, x] - image[up, x]
            _vote(bins, UNMASKED_HOG.start, dx, dy)
            if mask[y, x] > 0:
                _vote(bins, HOG.start, dx * mask[y, x], dy * mask[y, x])
                _vote(bins, HOF.start, flow[y, x, 0], flow[y, x, 1])
                for axis in range(2):
                    along_x = flow[y, right, axis] - flow[y, left, axis]
                    along_y = flow[down, x, axis] - flow[up, x, axis]
                    _vote(bins, MBH.start + 8 * axis, along_x, along_y)
                    bins[MEAN_FLOW.start + axis] += flow[y, x, axis]
    cells /= CELL_SIDE * CELL_SIDE
    return cells


def motion_cells(
    before: Float32Array, after: Float32Array, elapsed_s: float, compensation: Compensation
) -> Float32Array:
    """The `histograms` of the movement between two crops of the same part of the scene."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)
    estimator.setGradientDescentIterations(TUNING.descent_iterations)
    # The flow is computed backward, so that it lies on the pixels of the later crop.
    backward = estimator.calc(as_bytes(after), as_bytes(before), np.zeros(0))
    difference = cv2.GaussianBlur(np.abs(after - before - np.float32(compensation.offset)), (0, 0), TUNING.mask_blur_px)
    excess = difference - TUNING.mask_noise_margin * compensation.noise - TUNING.mask_low
    mask = np.clip(excess / (TUNING.mask_high - TUNING.mask_low), 0, 1, dtype=np.float32)
    return histograms(after, mask, backward * (mask * np.float32(-TUNING.unit_s / elapsed_s))[:, :, None])
