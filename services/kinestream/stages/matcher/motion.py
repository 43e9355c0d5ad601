"""Optical flow on the actor, and its histograms in a grid of cells.

The histograms are of image gradients (HOG), of flow (HOF) and of the flow's own gradients (MBH), after Dalal,
Triggs and Schmid. Flow counts only where the picture changed, so a still background adds nothing.
"""

from math import sqrt

import cv2
import numpy as np

from kinestream.arrays import Float32Array
from kinestream.kernel import kernel
from kinestream.vision.change import Light, as_bytes

CELL = 4  # pixels
UNIT_S = 0.08  # flow is in pixels of the crop for each such time
GATE = (0.004, 0.02)  # the smoothed difference in tone at which flow begins to count, and counts fully
GATE_BLUR, GATE_NOISE = 1.5, 3.0

# A cell's channels. Each histogram has 8 directions, from +x toward +y.
HOG, HOF, MBH = slice(0, 8), slice(8, 16), slice(16, 32)
SCENE_HOG, FLOW = slice(32, 40), slice(40, 42)  # gradients whether or not they moved; the mean flow
CHANNELS = 42


@kernel()
def _vote(bins: Float32Array, first: int, x: float, y: float) -> None:
    """Splits a vector between the axis and the diagonal on either side of it."""
    across, down = abs(x), abs(y)
    axis = (0 if x > 0 else 4) if across > down else (2 if y > 0 else 6)
    diagonal = (1 if x > 0 else 3) if y > 0 else (7 if x > 0 else 5)
    bins[first + axis] += abs(across - down)
    bins[first + diagonal] += sqrt(2.0) * min(across, down)


@kernel("f4[:, :, ::1](f4[:, ::1], f4[:, ::1], f4[:, :, ::1])")
def histograms(tones: Float32Array, gate: Float32Array, flow: Float32Array) -> Float32Array:
    """(cells, cells, CHANNELS), as means over each cell's pixels. The flow is already gated."""
    side = len(tones)
    cells = np.zeros((side // CELL, side // CELL, CHANNELS), np.float32)
    for y in range(side):
        up, down = max(y - 1, 0), min(y + 1, side - 1)
        for x in range(side):
            left, right = max(x - 1, 0), min(x + 1, side - 1)
            bins = cells[y // CELL, x // CELL]
            dx, dy = tones[y, right] - tones[y, left], tones[down, x] - tones[up, x]
            _vote(bins, 32, dx, dy)
            if gate[y, x] > 0:
                _vote(bins, 0, dx * gate[y, x], dy * gate[y, x])
                _vote(bins, 8, flow[y, x, 0], flow[y, x, 1])
                for axis in range(2):
                    along_x = flow[y, right, axis] - flow[y, left, axis]
                    along_y = flow[down, x, axis] - flow[up, x, axis]
                    _vote(bins, 16 + 8 * axis, along_x, along_y)
                    bins[40 + axis] += flow[y, x, axis]
    cells /= CELL * CELL
    return cells


def motion_cells(before: Float32Array, after: Float32Array, elapsed_s: float, light: Light) -> Float32Array:
    """The cells of two crops that were cut with one box."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setGradientDescentIterations(8)
    # Backward, so that the flow lies on the pixels of the later crop.
    backward = search.calc(as_bytes(after), as_bytes(before), np.zeros(0))
    difference = cv2.GaussianBlur(np.abs(after - before - np.float32(light.offset)), (0, 0), GATE_BLUR)
    gate = np.clip((difference - GATE_NOISE * light.noise - GATE[0]) / (GATE[1] - GATE[0]), 0, 1, dtype=np.float32)
    return histograms(after, gate, backward * (gate * np.float32(-UNIT_S / elapsed_s))[:, :, None])
