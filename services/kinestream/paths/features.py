"""Feature extraction: turns a trace into a volley, a binary feature vector with one bit for each neuron.

Three population codes describe the shape. Each is a soft joint histogram of where a segment is and which way it points:

1. progress along the path × direction, which depends on the order of strokes;
2. position × direction, which tolerates parts that are drawn too long or too short;
3. position × orientation without sign, with the pen down, which tolerates any order and direction of strokes.

Each bin, or cell, drives three neurons of rising threshold. The last neurons of a volley carry its rejection features.
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise, product
from math import ceil, exp, sqrt
from typing import NamedTuple

import numpy as np

from kinestream.arrays import BoolArray, Floats, Integers, Packed
from kinestream.kernel import kernel
from kinestream.paths.examples import PEN_DOWN
from kinestream.paths.geometry import TINY, resample_shape
from kinestream.paths.rejection_features import REJECTION_NEURONS, rejection_activations
from kinestream.spiking.coding import pack

FEATURE_VERSION = 1  # Sent as `Spikes.code`. Raise it whenever a neuron changes its meaning.


class Grid(NamedTuple):
    """Cells with Gaussian tuning to position, the same along every axis. Lengths are in radii of the path."""

    cells: int  # Along each axis.
    reach: float  # How far the outermost cell is from the center.
    width: float  # The standard deviation of each cell's tuning.


class VolleyTuning(NamedTuple):
    segments: int = 32  # A path is resampled to this many. `_joint_histogram` needs a multiple of four.
    smoothing: float = 0.1  # The weight of each of its two neighbors when a point is smoothed.
    whitening: float = 0.2  # 0 would keep the aspect ratio, and 0.5 would stretch every path to a square.
    sharpness: float = 8.0  # The concentration κ of the direction cells' von Mises tuning.
    progress_cells: int = 10  # The cells along the path, in the first code.
    progress_width: float = 0.09  # The standard deviation of their tuning, as a share of the path's length.
    position_grid_2d: Grid = Grid(5, 1.2, 0.42)  # For the second code.
    orientation_grid_2d: Grid = Grid(7, 1.2, 0.32)  # For the third code.
    grid_3d: Grid = Grid(3, 1.1, 0.5)  # For both in 3-D, where the number of cells grows with the cube.
    thresholds: tuple[float, float, float] = (0.5, 1.1, 1.8)  # Of a cell's neurons, over its code's root mean square.
    max_offset: float = 25.0  # Offsets are clipped to this many widths, which keeps `exp` in range.


FEATURES = VolleyTuning()


@kernel()
def _normalize(shape: Floats) -> None:
    """In place: smooths a resampled trace, centers what was drawn, partly whitens it and scales it to radius 1."""
    axes = shape.shape[1] - 1
    weights = shape[1:, PEN_DOWN] + 1e-6  # The constant gives a weight to a path that has only dots.
    weights /= weights.sum()
    variances = np.zeros(axes)
    for axis in range(1, axes + 1):
        before = shape[0, axis]
        for i in range(1, FEATURES.segments):
            here = shape[i, axis]
            shape[i, axis] += FEATURES.smoothing * (before - 2 * here + shape[i + 1, axis])
            before = here
        center = 0.0
        for i in range(FEATURES.segments):
            center += weights[i] * (shape[i, axis] + shape[i + 1, axis]) / 2
        for i in range(FEATURES.segments + 1):
            shape[i, axis] -= center
        for i in range(FEATURES.segments):
            variances[axis - 1] += weights[i] * ((shape[i, axis] + shape[i + 1, axis]) / 2) ** 2

    scales, squared_radius = np.empty(axes), TINY
    for axis in range(axes):
        scales[axis] = (axes * variances[axis] / (variances.sum() + TINY) + 0.1) ** -FEATURES.whitening
        squared_radius += variances[axis] * scales[axis] ** 2
    for axis in range(axes):
        for i in range(FEATURES.segments + 1):
            shape[i, axis + 1] *= scales[axis] / sqrt(squared_radius)


@kernel()
def _direction_drives(shape: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Each segment's drive exp κ(cos − 1) to the direction cells and, if the pen is down, to the orientation cells."""
    pairs = len(directions) // 2  # Cell c and cell −1 − c point in opposite directions.
    signed, unsigned = np.empty((FEATURES.segments, 2 * pairs)), np.empty((FEATURES.segments, pairs))
    for i in range(FEATURES.segments):
        for cell in range(pairs):
            along, squared_length = 0.0, TINY
            for axis in range(1, shape.shape[1]):
                step = shape[i + 1, axis] - shape[i, axis]
                along += step * directions[cell, axis - 1]
                squared_length += step * step
            forward = exp(FEATURES.sharpness * (along / sqrt(squared_length) - 1))
            backward = exp(-2 * FEATURES.sharpness) / forward
            signed[i, cell], signed[i, -1 - cell] = forward, backward
            unsigned[i, cell] = max(forward, backward) * shape[i + 1, PEN_DOWN]
    return signed, unsigned


@kernel()
def _position_drives(shape: Floats, cells: int, reach: float, width: float) -> Floats:
    """(segments, cells ** axes): each segment's drive to a grid, as a product of one Gaussian for each axis."""
    drive, gains = np.ones((FEATURES.segments, cells ** (shape.shape[1] - 1))), np.empty(cells)
    spacing = 2 * reach / (cells - 1) / width
    narrowing = exp(-(spacing**2))
    for i in range(FEATURES.segments):
        filled = 1
        for axis in range(1, shape.shape[1]):
            # From cell to cell a Gaussian changes by a ratio that shrinks by a constant factor, which saves an `exp`.
            offset = ((shape[i, axis] + shape[i + 1, axis]) / 2 + reach) / width
            offset = min(max(offset, -FEATURES.max_offset), FEATURES.max_offset)
            gain, ratio = exp(-0.5 * offset**2), exp(spacing * (offset - 0.5 * spacing))
            for cell in range(cells):
                gains[cell], gain, ratio = gain, gain * ratio, ratio * narrowing
            for cell in range(cells - 1, -1, -1):  # Cell 0 overwrites what the others read, so it goes last.
                for other in range(filled):
                    drive[i, cell * filled + other] = gains[cell] * drive[i, other]
            filled *= cells
    return drive


@kernel()
def _joint_histogram(location: Floats, heading: Floats, sums: Floats) -> Floats:
    """Writes Σ location × heading over the segments to the start of `sums`, and returns the unused rest of `sums`.

    The histogram is scaled to a mean of 1.
    """
    places, total = location.shape[1], TINY
    for way in range(heading.shape[1]):
        row = sums[way * places : (way + 1) * places]
        row[:] = 0.0
        for i in range(0, FEATURES.segments, 4):  # Four at a time, because storing costs more than multiplying.
            a, b, c, d = heading[i, way], heading[i + 1, way], heading[i + 2, way], heading[i + 3, way]
            for k in range(places):
                row[k] += a * location[i, k] + b * location[i + 1, k] + c * location[i + 2, k] + d * location[i + 3, k]
    count = places * heading.shape[1]
    for cell in range(count):
        total += sums[cell]
    for cell in range(count):
        sums[cell] *= count / total
    return sums[count:]


@kernel("void(f8[:, :], i8[:, :], b1[:, ::1], f8[:, ::1], f8[:, ::1], Tuple((i8, f8, f8)), Tuple((i8, f8, f8)), i8)")
def _activate(
    points: Floats,
    spans: Integers,
    activations: BoolArray,
    progress: Floats,
    directions: Floats,
    position_grid: tuple[int, float, float],
    orientation_grid: tuple[int, float, float],
    cells: int,
) -> None:
    """Sets the shape neurons for each span. A cell's value is the square root of its sum, so thresholds are squared."""
    sums = np.empty(cells)
    for number in range(len(spans)):
        shape = resample_shape(points[spans[number, 0] : spans[number, 1] + 1], FEATURES.segments)
        _normalize(shape)
        signed, unsigned = _direction_drives(shape, directions)
        rest = _joint_histogram(progress, signed, sums)
        rest = _joint_histogram(_position_drives(shape, *position_grid), signed, rest)
        _joint_histogram(_position_drives(shape, *orientation_grid), unsigned, rest)
        for level, threshold in enumerate(FEATURES.thresholds):
            neurons = activations[number, level * cells : (level + 1) * cells]
            for cell in range(cells):
                neurons[cell] = sums[cell] > threshold**2


@cache
def _cell_layout(axes: int) -> tuple[Floats, Floats, tuple[int, float, float], tuple[int, float, float], int]:
    """The last arguments of `_activate`, which end with the number of cells.

    Directions lie along the axes and between each pair of them: 8 in 2-D, and 18 in 3-D.
    """
    position_grid = FEATURES.position_grid_2d if axes == 2 else FEATURES.grid_3d
    orientation_grid = FEATURES.orientation_grid_2d if axes == 2 else FEATURES.grid_3d
    segment, cell = ((np.arange(count) + 0.5) / count for count in (FEATURES.segments, FEATURES.progress_cells))
    progress = np.exp(-0.5 * ((segment[:, None] - cell) / FEATURES.progress_width) ** 2)
    directions = np.array([d for d in product((-1.0, 0.0, 1.0), repeat=axes) if 0 < np.count_nonzero(d) < 3])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    cells = len(directions) * (FEATURES.progress_cells + position_grid.cells**axes)
    cells += len(directions) // 2 * orientation_grid.cells**axes
    return progress, directions, (*position_grid,), (*orientation_grid,), cells


@cache
def shape_neurons(axes: int) -> int:
    """How many neurons describe the shape, with silent ones that fill the last byte."""
    return 8 * ceil(_cell_layout(axes)[-1] * len(FEATURES.thresholds) / 8)


def volley_bytes(axes: int) -> int:
    return (shape_neurons(axes) + REJECTION_NEURONS) // 8


def extract_volleys(traces: Sequence[Floats] | Floats, axes: int) -> Packed:
    """(traces, bytes): a packed XOR-phase volley for each trace. Its rejection features are all 0."""
    bounds = [0, *accumulate(map(len, traces))]
    spans = np.array([(first, stop - 1) for first, stop in pairwise(bounds)], np.int64).reshape(-1, 2)
    return extract_span_volleys(np.concatenate(traces) if len(traces) else np.empty((0, 1 + axes)), spans)


def extract_span_volleys(trace: Floats, spans: Integers, rejection: Floats | None = None) -> Packed:
    """Like `extract_volleys`, for parts of one trace. Each row of `spans` holds a first and a last point."""
    axes = trace.shape[1] - 1
    activations = np.zeros((len(spans), 8 * volley_bytes(axes)), dtype=bool)
    _activate(trace, spans, activations, *_cell_layout(axes))
    if rejection is not None:
        activations[:, -REJECTION_NEURONS:] = rejection_activations(rejection)
    return pack(activations)
